"""Saving loses nothing."""

import resource

import numpy as np
import onnx
import pytest
from harness import F32, ask, floats, make_model, node, onnxview, save, to_tensor
from onnx import helper
from onnx_cases import CASES


def saved_again(path, folder):
    (reply,) = ask(path, f"save {folder / 'copy.onnx'}")
    return reply, onnx.load(folder / "copy.onnx")


def sum_of(*names):
    return make_model([node("Sum", list(names), "y")], "", {"y": (F32, [300])})


def test_every_conformance_case_is_saved_as_it_was(tmp_path):
    paths = {case / "model.onnx": tmp_path / f"{i}.onnx" for i, case in enumerate(CASES)}
    script = "".join(f"open {original}\nsave {copy}\n" for original, copy in paths.items())
    assert onnxview(stdin=script).code == 0
    assert not [x for x, copy in paths.items() if onnx.load(x) != onnx.load(copy)]


def test_fields_that_we_do_not_read_are_kept(tmp_path):
    model = sum_of("raw", "typed", "sparse")
    graph = model.graph
    graph.initializer.extend([to_tensor(floats(300), "raw")])
    graph.initializer.append(helper.make_tensor("typed", F32, [300], floats(300)))
    graph.initializer.append(to_tensor(np.array(["a\0b"] * 400), "words"))
    values, places = to_tensor(floats(300), "sparse"), to_tensor(np.arange(300))
    graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [300]))
    for message in model, graph, graph.node[0], graph.output[0], *graph.initializer:
        message.doc_string = "with a \0 in it"
        message.metadata_props.add(key="k", value="")
        message.MergeFromString(b"\xf8\x3f\x07\xf2\x3f\x02hi")  # the fields 1023 and 1022
    graph.output[0].type.tensor_type.shape.dim[0].denotation = "DATA_FEATURE"
    graph.quantization_annotation.add(tensor_name="y")
    model.training_info.add().algorithm.CopyFrom(graph)
    assert saved_again(save(tmp_path, model), tmp_path)[1] == model


def test_a_tensor_whose_values_lie_on_both_sides_of_its_name(tmp_path):
    halves = onnx.TensorProto(float_data=range(150)), onnx.TensorProto(float_data=range(150, 300))
    rest = onnx.TensorProto(name="w", data_type=F32, dims=[300])
    tensor = b"".join(x.SerializeToString() for x in (halves[0], rest, halves[1]))
    model = sum_of("w")
    graph = model.graph.SerializeToString() + field(5, tensor)
    model.ClearField("graph")
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString() + field(7, graph))
    assert ask(path, "print y[299]")[0]["values"] == 299
    assert saved_again(path, tmp_path)[1] == onnx.load(path)


def field(number, content):
    """For content of 128 to 16383 bytes."""
    return bytes([number << 3 | 2, len(content) & 127 | 128, len(content) >> 7]) + content


@pytest.fixture
def external(tmp_path):
    model = sum_of("a", "b")
    model.graph.initializer.extend([to_tensor(floats(300), "a"), to_tensor(floats(1), "b")])
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="other.onnx.data")
    return path


def test_external_weights_stay_external(external, tmp_path):
    reply, copy = saved_again(external, tmp_path)
    assert reply["external_data"] and copy == onnx.load(external)
    bare = onnx.load(tmp_path / "copy.onnx", load_external_data=False)
    assert [x.data_location for x in bare.graph.initializer] == [1, 0]


@pytest.mark.parametrize("name", ["model.onnx", "other.onnx.data", "other.onnx"])
def test_the_open_model_and_its_weights_are_never_written_over(external, tmp_path, name):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "never written over" in ask(external, f"save {tmp_path / name}", code=2)[0]["error"]
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_full_disk_leaves_neither_file(tmp_path):
    model = make_model([node("Neg", "w", "y")], "", "y", {"w": floats(100_000)})
    onnx.save(model, path := tmp_path / "model.onnx", save_as_external_data=True)
    before = set(tmp_path.iterdir())

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    result = onnxview("-c", f"save {tmp_path}/copy.onnx", path, preexec_fn=limit)
    assert result.code == 2 and "File too large" in result.stderr
    assert set(tmp_path.iterdir()) == before
