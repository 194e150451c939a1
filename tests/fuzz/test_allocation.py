"""No failed allocation gives a wrong answer, spoils the session or leaks: see fail_alloc.c."""

import os
import subprocess

import pytest
from harness import is_under_asan, needs_simulator
from scripts import SCRIPTS, lines_of

# How many callers tell allocations apart, and how many of each kind fail. ASan forks slowly.
DEPTH = os.environ.get("ONNXVIEW_FAIL_ALLOC", "2 1" if is_under_asan() else "4 1").split()


def fail_each(fail_alloc, files, lines):
    done = subprocess.run(
        [fail_alloc, *DEPTH, *lines], capture_output=True, cwd=files, text=True, errors="replace"
    )
    assert done.returncode == 0, done.stderr[:10000]
    assert int(done.stdout) > len(lines)
    assert not list(files.rglob("*.part"))


@pytest.mark.slow
def test_each_allocation_fails_in_turn(fail_alloc, files):
    lines = [line for script in SCRIPTS.values() for line in ["open flow.onnx", *lines_of(script)]]
    fail_each(fail_alloc, files, lines)


@needs_simulator
@pytest.mark.slow
def test_with_a_gpu(fail_alloc, files):
    lines = ["open flow.onnx", "device cuda", *lines_of(SCRIPTS["step"])]
    fail_each(
        fail_alloc, files, [*lines, "print a[0]", "stats a axis 0", "precision f16", "print y"]
    )
