"""ONNX's test cases: the node cases of the installed onnx package, and the whole models of 1.22,
which is the last version to ship them."""

import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
from harness import OLD_PYTHON, PROGRAM

FIND_ONNX = "import importlib.util; print(importlib.util.find_spec('onnx').origin, end='')"
OLD_ONNX = Path(subprocess.check_output([OLD_PYTHON, "-c", FIND_ONNX], text=True)).parent
DATA = OLD_ONNX / "backend" / "test" / "data"


def written_node_cases():
    """The package makes these in code, so they are written out once for each of its versions: into
    the virtual environment, which is in the build folder unless several builds share it."""
    home = Path(sys.prefix) if sys.prefix != sys.base_prefix else PROGRAM.parent
    folder = home / f"onnx-{onnx.__version__}-node-cases"
    if folder.exists():
        return folder
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = Path(f"{folder}.part")
            shutil.rmtree(unfinished, ignore_errors=True)
            writer = Path(__file__).parent / "conformance" / "write_node_cases.py"
            subprocess.run([sys.executable, writer, unfinished], check=True)
            unfinished.rename(folder)
    return folder


NODE_CASES = sorted(written_node_cases().iterdir())
SUITES = "pytorch-converted", "pytorch-operator", "simple"
CASES = NODE_CASES + sorted(x for suite in SUITES for x in (DATA / suite).iterdir() if x.is_dir())
PLAIN = [case for case in CASES if "expanded" not in case.name]

# By name: how it ends.
EXCEPTIONS = dict(
    line.split()[:2]
    for line in (Path(__file__).parent / "conformance/exceptions.txt").read_text().splitlines()
    if line and not line.startswith("#")
)


TOLERANCE = "--rtol 1e-3 --atol 1e-7"


def tolerance_of(case):
    """The options of `test`. ONNX's own runner also allows bfloat16 two of its steps."""
    outputs = onnx.load(case / "model.onnx").graph.output
    coarse = any(x.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16 for x in outputs)
    return f"--rtol {2**-6} --atol 1e-7" if coarse else TOLERANCE


def load_with_inputs_as_weights(case):
    model = onnx.load(case / "model.onnx")
    weights = {weight.name for weight in model.graph.initializer}
    for index, port in enumerate(port for port in model.graph.input if port.name not in weights):
        path = case / "test_data_set_0" / f"input_{index}.pb"
        if port.type.HasField("tensor_type") and path.exists():
            model.graph.initializer.append(onnx.load_tensor(path))
            model.graph.initializer[-1].name = port.name
    return model
