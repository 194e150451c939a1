"""Writes the onnx package's node cases into a folder, in the layout that `test` reads."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def to_proto(value, port):
    if port.type.HasField("sequence_type"):
        return numpy_helper.from_list(value, port.name)
    if port.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, port.name)
    if port.type.HasField("map_type"):
        return numpy_helper.from_dict(value, port.name)
    if isinstance(value, onnx.TensorProto):
        return value
    return numpy_helper.from_array(np.asarray(value), port.name)


def write_case(case, folder):
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    graph = case.model.graph
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for stem, values, ports in (
            ("input", inputs, graph.input),
            ("output", outputs, graph.output),
        ):
            for index, value in enumerate(values):
                proto = to_proto(value, ports[index])
                (data / f"{stem}_{index}.pb").write_bytes(proto.SerializeToString())


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # cases overflow and divide by zero on purpose
    for collected in collect_testcases(None):
        write_case(collected, Path(sys.argv[1]) / collected.name)
