"""The test cases that ship with the onnx package."""

import subprocess
from pathlib import Path

import onnx
from harness import OLD_PYTHON

FIND_ONNX = "import importlib.util; print(importlib.util.find_spec('onnx').origin, end='')"
OLD_ONNX = Path(subprocess.check_output([OLD_PYTHON, "-c", FIND_ONNX], text=True)).parent
DATA = OLD_ONNX / "backend" / "test" / "data"
SUITES = "node", "pytorch-converted", "pytorch-operator", "simple"
CASES = sorted(case for suite in SUITES for case in (DATA / suite).iterdir() if case.is_dir())
PLAIN = [case for case in CASES if "expanded" not in case.name]

# By name: how it ends.
EXCEPTIONS = dict(
    line.split()[:2]
    for line in (Path(__file__).parent / "conformance/exceptions.txt").read_text().splitlines()
    if line and not line.startswith("#")
)


def load_with_inputs_as_weights(case):
    model = onnx.load(case / "model.onnx")
    weights = {weight.name for weight in model.graph.initializer}
    for index, port in enumerate(port for port in model.graph.input if port.name not in weights):
        path = case / "test_data_set_0" / f"input_{index}.pb"
        if port.type.HasField("tensor_type") and path.exists():
            model.graph.initializer.append(onnx.load_tensor(path))
            model.graph.initializer[-1].name = port.name
    return model
