"""Each folder includes only those below it, and the engine neither prints nor exits."""

import re

import pytest
from harness import ROOT

# From the bottom up. Folders in one row do not include each other.
LAYERS = """
    generated
    engine/base
    engine/tensor
    engine/report
    engine/kernels
    engine/kernels/gpu
    engine/kernels/array
    engine/kernels/product
    engine/kernels/window engine/kernels/quantized
    engine/formats
    engine/formats/arrays engine/formats/protobuf
    engine/formats/text engine/formats/media
    engine/report/pictures
    engine/model
    engine/model/write
    engine/schema
    engine/ops
    engine/ops/math engine/ops/layout engine/ops/control engine/ops/text engine/ops/ml
    engine/ops/nn engine/ops/attention engine/ops/vision
    engine/ops/quantized
    engine/ops/recurrent engine/ops/fused
    engine/runtimes
    engine/devices engine/cuda
    engine/infer engine/expr
    engine/edit
    engine/edit/axes engine/edit/precision engine/edit/repairs engine/edit/restore
    engine/exec
    engine/debugger
    engine/analysis
    engine/analysis/pairing
    engine/analysis/check engine/analysis/diff
    engine/analysis/edits
    engine/analysis/precision
    engine/analysis/runtime
    engine/analysis/profile
    engine/analysis/diagnose engine/analysis/cases
    engine/analysis/reduce
    views/draw
    views/terminal
    views/shared
    views/tensor
    views/tables
    views/graph
    views
    src/commands
    src/commands/scripting
    src/commands/run src/commands/tensors src/commands/time
    src/commands/look src/commands/diagnose src/commands/edit
    src
"""
LEVELS = {
    folder: level for level, row in enumerate(LAYERS.strip().splitlines()) for folder in row.split()
}
SUFFIXES = ".c", ".h", ".cu", ".cuh"


def sources(top):
    return sorted(path for path in (ROOT / top).rglob("*") if path.suffix in SUFFIXES)


def folder_of(path):
    return path.parent.relative_to(ROOT).as_posix()


SOURCES = [path for top in ("engine", "views", "src") for path in sources(top)]


def test_every_folder_has_its_place():
    assert {folder_of(path) for path in SOURCES} == set(LEVELS) - {"generated"}


@pytest.mark.parametrize("folder", sorted({folder_of(path) for path in SOURCES}))
def test_includes_point_down(folder):
    upward = [
        f"{path.name} includes {other}/{name}"
        for path in SOURCES
        if folder_of(path) == folder
        for other, name in re.findall(r'#include "(.+)/(.+)"', path.read_text())
        if other != folder and LEVELS[other] >= LEVELS[folder]
    ]
    assert not upward


def test_no_tag_is_defined_twice_in_the_headers():
    headers = [path.read_text() for path in SOURCES if path.suffix == ".h"]
    tags = [
        tag
        for text in headers
        for tag in re.findall(r"^(?:struct|enum|union) (\w+) \{", text, re.M)
    ]
    assert not {tag for tag in tags if tags.count(tag) > 1}


def test_the_engine_keeps_quiet():
    forbidden = re.compile(r"\b(printf|puts|exit|abort) ?\(|\bstd(out|err)\b|<n?curses|<readline")
    assert not [path for path in sources("engine") if forbidden.search(path.read_text())]


def test_the_build_lists_no_file_twice():
    for path in (
        path for top in ("engine", "views", "src") for path in (ROOT / top).rglob("*.inc")
    ):
        lists = [line for line in path.read_text().splitlines() if "_SOURCES +=" in line]
        names = [name for line in lists for name in line.split()[2:]]
        assert not {name for name in names if names.count(name) > 1}, path
