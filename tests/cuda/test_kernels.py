"""The plug-in's kernels on the simulator: against ONNX's cases, and against the CPU."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from cases import GROUPS, bfloat16_conformance, conformance, write_group
from harness import SIMULATOR, make_model, needs_simulator, node, onnxview, save

pytestmark = needs_simulator


def run_group(group, *options):
    script = f"test {' '.join(map(str, group.folders))} {group.tolerance}"
    result = onnxview("--json", "--device", "cuda", *options, "-f", "/dev/stdin", stdin=script)
    tests = result.last["tests"]
    assert not [(test["path"], test["message"]) for test in tests if test["result"] != "passed"]
    assert len(tests) == len(group.folders)
    return [test["path"] for test in tests if test["fell_back"]]


def test_conformance():
    meant, others = conformance()
    assert len(meant.folders) > 1100
    assert not run_group(meant)
    assert run_group(others)


def test_conformance_in_bfloat16():
    fell_back = {Path(path).name.split("_")[1] for path in run_group(bfloat16_conformance())}
    assert fell_back == {"logcumsumexp", "onehot", "range", "unique"}  # in any type


@pytest.mark.parametrize(("family", "dtype"), GROUPS)
@pytest.mark.slow
def test_random_shapes(family, dtype, tmp_path):
    assert not run_group(write_group(tmp_path, family, dtype))


@pytest.mark.parametrize("direction", ["-1", "1"])
@pytest.mark.slow
def test_with_the_math_errors_that_nvidia_allows(direction, tmp_path, monkeypatch):
    """Integer powers must still be exact. The kit's test runs all cases with mixed errors."""
    monkeypatch.setenv("CUDA_SIM_MATH_ERROR", direction)
    assert not run_group(conformance()[0])
    for family, dtype in ("exact", "bfloat16"), ("elementwise", "float32"):
        assert not run_group(write_group(tmp_path, family, dtype))
    weights = {"x": np.float32([3]), "one": np.float32([1])}
    model = save(tmp_path, make_model([node("Pow", "x one", "y")], {}, "y", weights))
    values = onnxview("--json", "--device", "cuda", model, "-c", "run", "-c", "print y").last[
        "values"
    ]
    assert np.float32(values) == [3 + 8 * int(direction) * np.spacing(np.float32(3))]


def test_convolutions_in_pieces(tmp_path):
    """The workspace is an eighth of the budget."""
    assert not run_group(write_group(tmp_path, "products", "float32"), "--gpu-memory", "1M")


def test_indices_are_divided_right():
    right, wrong = subprocess.check_output([SIMULATOR.parent / "cuda/sim/division"]).split()
    assert (int(right), int(wrong)) == (63 * 4 * 63 * 4 + 31 * 4 * 31 * 4, 0)
