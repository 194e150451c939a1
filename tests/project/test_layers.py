"""Each folder includes only those below it, and the engine neither prints nor exits."""

import re

import pytest
from harness import ROOT

# From the bottom up. Folders in one row do not include each other.
LAYERS = [
    ["generated"],
    ["engine/base"],
    ["engine/kernels"],
    ["engine/formats"],
    ["engine/model"],
    ["engine/ops"],
    ["engine/devices", "engine/cuda"],
    ["engine/infer", "engine/expr"],
    ["engine/exec"],
    ["engine/analysis"],
    ["views"],
    ["src"],
]
LEVELS = {folder: level for level, row in enumerate(LAYERS) for folder in row}


def sources(folder):
    return sorted(x for x in (ROOT / folder).rglob("*") if x.suffix in (".c", ".h", ".cu", ".cuh"))


@pytest.mark.parametrize("folder", [folder for folder in LEVELS if folder != "generated"])
def test_includes_point_down(folder):
    assert sources(folder)
    for path in sources(folder):
        for included in re.findall(r'#include "(.+/.+)"', path.read_text()):
            (other,) = (name for name in LEVELS if included.startswith(name + "/"))
            assert other == folder or LEVELS[other] < LEVELS[folder], f"{path} includes {included}"


def test_the_engine_keeps_quiet():
    forbidden = re.compile(r"\b(printf|puts|exit|abort) ?\(|\bstd(out|err)\b|<n?curses|<readline")
    assert not [path for path in sources("engine") if forbidden.search(path.read_text())]
