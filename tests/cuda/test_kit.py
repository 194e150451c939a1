"""The kit for a machine with a GPU, run against the simulator."""

import os
import re
import shutil
import subprocess

import pytest
from harness import PROGRAM, SIMULATOR, needs_simulator
from make_kit import make_kit
from timed_graphs import graphs

# A sanitizer's runtime is large, and must be the first library to load.
pytestmark = [
    needs_simulator,
    pytest.mark.skipif(b"__asan_init" in PROGRAM.read_bytes(), reason="the build is sanitized"),
]


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def run(kit, **environment):
    environment = os.environ | {"PYTHON": "no-python", "CUDA_HOME": "/none"} | environment
    done = subprocess.run(
        [kit / "run.sh"], capture_output=True, text=True, env=environment, cwd=kit.parent
    )
    return done.returncode, done.stdout + done.stderr


def kernels_never_launched(log):
    """nvcc keeps each kernel's mangled name in the plug-in, to register it with the driver."""
    plugin = PROGRAM.parent / "onnxview-cuda.so"
    symbols = subprocess.check_output(["nm", plugin], text=True)
    registered = set(re.findall(rb"\0(_Z\w+)(?=\0)", plugin.read_bytes()))
    stubs = set(re.findall(r"__device_stub_(_Z\w+)", symbols))
    mangled = [
        name for name in map(bytes.decode, registered) if any(x.startswith(name) for x in stubs)
    ]
    plain = subprocess.check_output(["c++filt", "-p"], input="\n".join(mangled), text=True)
    kernels = set(plain.splitlines())
    assert len(kernels) > 300
    offsets = {int(line.split()[0], 16) for line in log.read_text().splitlines()}
    listing = subprocess.check_output(["nm", "--defined-only", SIMULATOR], text=True).splitlines()
    names = [line.split()[2] for line in listing if int(line.split()[0], 16) in offsets]
    launched = subprocess.check_output(["c++filt", "-p"], input="\n".join(names), text=True)
    return sorted(kernels - set(launched.splitlines()))


def keep_only(kit, groups):
    cases = kit.parent / "cases"
    cases.mkdir()
    patterns = [f"{group}*" for group in (*groups, "session", "large", "timed/tiny")]
    subprocess.check_call(
        ["tar", "-xzf", kit / "cases.tar.gz", "--wildcards", *patterns], cwd=cases
    )
    for name in "corners", "movers", "reductions", "normalisations", "packed", "quantized":
        (cases / f"{name}-float32.commands").touch()
    (cases / "conformance.commands").touch()
    for stage in "wide", "tf32":
        (cases / stage).mkdir()
        shutil.copy(cases / "networks-float16.commands", cases / stage / "commands")
    timed = cases / "timed" / "tiny" / "list"
    timed.write_text("MatMul float32 1.1\n")
    shutil.make_archive(kit / "cases", "gztar", cases)


@pytest.mark.slow
def test_the_kit(tmp_path):
    """One test, since making the kit takes longer than all that follows."""
    make_kit(PROGRAM.parent / "onnxview-cuda.so", tmp_path / "made")
    kit = (tmp_path / "made").rename(tmp_path / "moved here")
    assert sum(path.stat().st_blocks * 512 for path in kit.rglob("*")) < 50e6
    found = subprocess.check_output(
        ["ldd", kit / "lib" / "onnxview"],
        text=True,
        env={"LD_LIBRARY_PATH": f"{kit}/lib:{kit}/lib/glibc"},
    )
    assert all(str(kit) in line for line in found.splitlines() if "=>" in line)

    # The math functions are as far off as a GPU's may be.
    log, report = tmp_path / "launches", tmp_path / "onnxview-gpu-report.txt"
    code, text = run(kit, CUDA_SIM_LAUNCH_LOG=str(log), CUDA_SIM_MATH_ERROR="2")
    assert code == 0, text
    assert report.read_text().startswith(text[: text.index("The report is in")])
    assert not kernels_never_launched(log)
    assert int(re.search(r"(\d+) of \1 cases passed on the GPU", text)[1]) > 2500
    for graph in graphs("float32", False):
        assert len(re.findall(rf"^{graph.name} float\d\d +\d+\.\d+ ", text, re.M)) == 2

    code, text = run(kit, ONNXVIEW_CUDA_PLUGIN="", CUDA_VISIBLE_DEVICES="", KIT_GLIBC="1")
    assert code == 2 and re.search("NVIDIA driver|no CUDA device", text)

    keep_only(kit, ("networks", "movers-float32"))
    code, text = run(kit, CUDA_SIM_SPOIL_LAUNCH="9")
    assert code == 1 and "a fault that was asked for" in text
    assert "a fault that was asked for" in report.read_text().split("==== Log: cases")[1]

    code, text = run(kit, KIT_START_SECONDS="0.001")
    assert code == 2 and "did not start within" in text

    # Stand-ins for the two programs that only a machine with a GPU has.
    script(
        tmp_path / "compute-sanitizer",
        'tool=$2; shift 4; [ -z "$HANGS" ] || exit 124; "$@" && [ "$tool" = memcheck ] || exit 99',
    )
    python = script(tmp_path / "python", "echo MatMul float32 1e6")
    code, text = run(
        kit,
        PATH=f"{tmp_path}:{os.environ['PATH']}",
        PYTHON=str(python),
        ONNXVIEW_CUDA_PLUGIN=str(SIMULATOR),
    )
    assert code == 1
    assert re.search(
        r"memcheck\n(\d+) of \1 cases passed.*racecheck\n.*exit code was 99", text, re.S
    )
    assert "1.1 times PyTorch: met" in text

    code, text = run(kit, PATH=f"{tmp_path}:{os.environ['PATH']}", HANGS="1")
    assert code == 1 and "memcheck\nIt did not finish within" in text
