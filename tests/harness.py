"""Builds small models and drives the program, for all tests."""

import fcntl
import json
import os
import subprocess
import sys
import termios
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("ONNXVIEW", ROOT / "build" / "onnxview")).resolve()
os.environ["ONNXVIEW"] = str(PROGRAM)  # where the Python package looks first
os.environ["ONNXVIEW_PYTHON"] = sys.executable

# It has what requirements-old.txt names.
OLD_PYTHON = os.environ.get("ONNXVIEW_OLD_PYTHON", str(PROGRAM.parent / "venv-old/bin/python"))

# Both runtimes report their use over the network unless they are told not to.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")

# Tests see the simulated GPU where it was built, and never a real one unless they ask for it.
SIMULATOR = PROGRAM.parent / "tests" / "onnxview-cuda-sim.so"
os.environ["ONNXVIEW_CUDA_PLUGIN"] = str(SIMULATOR)
needs_simulator = pytest.mark.skipif(not SIMULATOR.exists(), reason="there is no CUDA Toolkit")

# A sanitizer's report must not pass for one of the program's own exit codes.
os.environ.setdefault("ASAN_OPTIONS", "exitcode=99:handle_sigill=1")
os.environ.setdefault("UBSAN_OPTIONS", "exitcode=99:print_stacktrace=1")

PATIENCE = 300  # seconds, spent only by a test that fails

F32 = onnx.TensorProto.FLOAT
I64 = onnx.TensorProto.INT64
BOOL = onnx.TensorProto.BOOL


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def replies(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def last(self):
        return self.replies[-1]


def onnxview(*arguments, stdin="", **options):
    """Runs the program. A crash fails the test, whatever it expects."""
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
        **options,
    )
    assert done.returncode in (0, 1, 2, 3), f"exit {done.returncode}\n{done.stderr}"
    return Result(done.returncode, done.stdout, done.stderr)


def is_under_asan():
    return b"__asan_init" in PROGRAM.read_bytes()


def ask(model, *commands, options=(), code=0):
    """The JSON replies to some commands, which must end with this exit code."""
    arguments = [argument for command in commands for argument in ("-c", command)]
    result = onnxview("--json", *options, *arguments, *([model] if model else []))
    assert result.code == code, f"exit {result.code}, not {code}\n{result.stderr}{result.stdout}"
    return result.replies


def show(model, *commands, options=()):
    """The same as text, with no demand on the exit code."""
    arguments = [argument for command in commands for argument in ("-c", command)]
    return onnxview(*options, *arguments, *([model] if model else []))


def wait_for(child, holds, what):
    """Polls a condition that no event announces."""
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert child.poll() is None and time.monotonic() < deadline, f"waited for {what} in vain"
        time.sleep(0.01)


def printed(replies):
    return [reply["values"] for reply in replies if reply["command"] == "print"]


def wait_for_stalled_write(child, reader):
    """Until the child sleeps, since nobody reads the long reply that it has begun."""

    def stalls():
        return bytes_waiting(reader) >= 1000 and process_status(child, "State") == "S"

    wait_for(child, stalls, "a stalled write")


def wait_for_held_signal(child, number):
    """Until it has reached a child that blocks it. A terminal sends its signals with a delay."""
    bit = 1 << (number - 1)
    wait_for(child, lambda: int(process_status(child, "ShdPnd"), 16) & bit, "a held signal")


def bytes_waiting(reader):
    return int.from_bytes(fcntl.ioctl(reader, termios.FIONREAD, bytes(4)), "little")


def process_status(child, field):
    return Path(f"/proc/{child.pid}/status").read_text().partition(f"\n{field}:")[2].split()[0]


def node(op, inputs, outputs, **attributes):
    """Inputs and outputs are lists, or names separated by spaces."""
    inputs, outputs = (x.split() if isinstance(x, str) else x for x in (inputs, outputs))
    return helper.make_node(op, inputs, outputs, **attributes)


def port(name, like=None):
    """A graph's input or output: like an array, a (type, shape) pair or a TypeProto, or untyped."""
    if like is None:
        return helper.make_empty_tensor_value_info(name)
    if isinstance(like, onnx.TypeProto):
        return helper.make_value_info(name, like)
    if isinstance(like, tuple):
        return helper.make_tensor_value_info(name, *like)
    like = np.asarray(like)
    return helper.make_tensor_value_info(name, to_tensor(like).data_type, like.shape)


def to_tensor(array, name=None):
    array = np.asarray(array)
    return numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array, name)


def make_graph(nodes, inputs, outputs, weights=None, name="graph"):
    """`inputs` and `outputs` map names to what `port` takes; a string stands for untyped names."""
    inputs, outputs = (
        dict.fromkeys(x.split()) if isinstance(x, str) else x for x in (inputs, outputs)
    )
    return helper.make_graph(
        nodes,
        name,
        [port(*item) for item in inputs.items()],
        [port(*item) for item in outputs.items()],
        [to_tensor(array, key) for key, array in (weights or {}).items()],
    )


def make_model(nodes, inputs, outputs, weights=None, opset=21, domains=None, **fields):
    opsets = [helper.make_opsetid(*item) for item in {"": opset, **(domains or {})}.items()]
    fields.setdefault("ir_version", 10)
    graph = make_graph(nodes, inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=opsets, **fields)


def save(folder, model, name="model.onnx"):
    path = Path(folder) / name
    path.write_bytes(model.SerializeToString())
    return path


def floats(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)
