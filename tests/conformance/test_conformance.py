"""The test cases of the onnx package pass, but for those that are listed."""

import re

import onnx
import pytest
from harness import onnxview
from onnx import numpy_helper
from onnx_cases import CASES, EXCEPTIONS, NODE_CASES, tolerance_of
from oracle import check_facts

ENDINGS = {
    "differs": (1, r"\d+ of \d+ elements differ"),
    "unsupported": (3, "no implementation|cannot be decoded"),
}


def read_values(folder, stem, ports):
    values = {}
    for index, port in enumerate(ports):
        path = folder / f"{stem}_{index}.pb"
        if path.exists() and port.type.HasField("tensor_type"):
            values[port.name] = numpy_helper.to_array(onnx.load_tensor(path))
        elif path.exists() and port.type.HasField("sequence_type"):
            values[port.name] = numpy_helper.to_list(
                onnx.SequenceProto.FromString(path.read_bytes())
            )
        else:
            values[port.name] = None
    return values


def test_all_cases_are_there():
    assert (len(NODE_CASES), len(CASES)) == (2228, 2368)
    assert set(EXCEPTIONS) <= {case.name for case in CASES}
    assert sum(case.name not in EXCEPTIONS for case in NODE_CASES) >= 2210


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case):
    result = onnxview("-c", f"test {case} {tolerance_of(case)}")
    if case.name in EXCEPTIONS:
        assert result.code != 0, "it passes, so take it off the list of exceptions"
        code, message = ENDINGS[EXCEPTIONS[case.name]]
        assert result.code == code and re.search(message, result.stdout), result.stdout
        return
    assert result.code == 0, result.stdout

    model = onnx.load(case / "model.onnx")
    weights = {weight.name for weight in model.graph.initializer}
    ports = [port for port in model.graph.input if port.name not in weights]
    inputs = read_values(case / "test_data_set_0", "input", ports)
    outputs = read_values(case / "test_data_set_0", "output", model.graph.output)
    facts = check_facts(model, inputs, outputs.values())
    assert all(fact["dtype"] for fact in facts), "an output's type was not inferred"
