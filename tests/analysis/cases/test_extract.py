"""`extract` writes cases that ONNX's checker, onnxruntime and `test` all accept."""

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import F32, ask, floats, make_model, node, save, to_tensor
from networks import X, attention, loop
from onnx import helper, numpy_helper
from oracle import assert_close


def extract(path, nodes, *before, code=0):
    case = path.parent / "case"
    return ask(path, *before, f"extract {nodes} {case}/", code=code)[-1], case


def read(case, prefix, infos):
    values = []
    for index, info in enumerate(infos):
        data = (case / "test_data_set_0" / f"{prefix}_{index}.pb").read_bytes()
        if info.type.HasField("sequence_type"):
            values.append(numpy_helper.to_list(onnx.SequenceProto.FromString(data)))
        else:
            values.append(numpy_helper.to_array(onnx.TensorProto.FromString(data)))
    return values


def check_case(case):
    """Returns the model and its recorded inputs."""
    path = case / "model.onnx"
    onnx.checker.check_model(path, full_check=True)
    model = onnx.load(path)
    graph = model.graph
    inputs = dict(zip(names(graph.input), read(case, "input", graph.input), strict=True))
    actual = onnxruntime.InferenceSession(path).run(None, inputs)
    assert_close(actual, read(case, "output", graph.output))
    assert ask(None, f"test {case}")[0]["passed"] == 1
    return model, inputs


def names(items):
    return [item.name for item in items]


def test_a_range_with_its_weights_and_loose_ends(tmp_path):
    reply, case = extract(save(tmp_path, attention()), "v..#4")
    graph = check_case(case)[0].graph
    assert (reply["nodes"], reply["failing"]) == (3, None)
    assert [names(x) for x in (graph.input, graph.initializer, graph.output)] == [
        ["x", "k", "q"],
        ["wv"],
        ["v", "scores"],
    ]
    extract(tmp_path / "model.onnx", "#6")
    assert sorted(x.name for x in (case / "test_data_set_0").iterdir()) == [
        "input_0.pb",
        "output_0.pb",
    ]
    check_case(case)


def test_a_weight_that_was_set_is_written_as_set(tmp_path):
    _, case = extract(save(tmp_path, attention()), "#0", "set wq[0] = 7")
    assert numpy_helper.to_array(check_case(case)[0].graph.initializer[0])[0, 3] == 7


def test_a_loop_brings_what_its_body_reads(tmp_path):
    _, case = extract(save(tmp_path, loop()), "#1")
    assert sorted(names(check_case(case)[0].graph.initializer)) == ["bias", "n"]


def test_nodes_of_a_body_come_from_the_present_iteration(tmp_path):
    path = save(tmp_path, loop())
    before = "break m if $iter == 2", "run"
    _, case = extract(path, "#1/body/#1..#1/body/#2", *before)
    expected = ask(path, *before, "print v")[-1]["values"]
    np.testing.assert_array_equal(check_case(case)[1]["v"], np.float32(expected))


def with_functions():
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    leaky = node("LeakyRelu", "sum", "out")
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    leaky.attribute[0].ref_attr_name = "slope"
    constant = node("Constant", "", "c", value=to_tensor(floats(*X.shape, seed=2)))
    big = node("Constant", "", "big", value=to_tensor(floats(600)))
    body = [constant, big, node("ReduceMax", "big", "m"), node("Sum", "in c m", "sum"), leaky]
    inner = helper.make_function("local", "Inner", ["in"], ["out"], body, opsets, ["slope"])
    calls = [
        node("Inner", "in", "half", domain="local", slope=0.5),
        node("Inner", "half", "out", domain="local", slope=2.0),
    ]
    outer = helper.make_function("local", "Outer", ["in"], ["out"], calls, opsets)
    nodes = [node("Outer", "x", "a", domain="local"), node("Outer", "a", "y", domain="local")]
    return make_model(nodes, {"x": X}, {"y": X}, domains={"local": 1}, functions=[inner, outer])


@pytest.mark.parametrize(("nodes", "functions"), [("#0..#1", 3), ("#0/#1", 1), ("#1/#0/#4", 0)])
def test_functions_with_their_attributes(tmp_path, nodes, functions):
    _, case = extract(save(tmp_path, with_functions()), nodes)
    assert len(check_case(case)[0].functions) == functions


@pytest.mark.parametrize(("columns", "external"), [(64, False), (140000, True)])
def test_external_weights_are_copied(tmp_path, columns, external):
    weights = {"w": floats(32, columns), "b": floats(columns)}
    model = make_model([node("Gemm", "x w b", "y")], {"x": X}, "y", weights)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    reply, case = extract(tmp_path / "model.onnx", "#0")
    (tmp_path / "weights").unlink()
    assert reply["external_data"] == external == (case / "model.onnx.data").exists()
    check_case(case)


def test_sequences_in_and_out(tmp_path):
    nodes = [node("SplitToSequence", "x", "rows"), node("SequenceErase", "rows", "y")]
    _, case = extract(save(tmp_path, make_model(nodes, {"x": X}, "y")), "#1")
    assert len(check_case(case)[1]["rows"]) == 6


def test_a_node_that_fails_has_inputs_and_no_outputs(tmp_path):
    nodes = [node("Add", "i i", "twice"), node("Gather", "w twice", "g"), node("Neg", "g", "y")]
    path = save(tmp_path, make_model(nodes, {"i": np.int64([0])}, "y", {"w": floats(4)}))
    reply, case = extract(path, "#1", "input [3]")
    assert (reply["failing"]["id"], reply["outputs"]) == ("#1", 0)
    assert [x.name for x in (case / "test_data_set_0").iterdir()] == ["input_0.pb"]
    onnx.checker.check_model(case / "model.onnx", full_check=True)
    assert "6" in ask(None, f"test {case}", code=3)[0]["tests"][0]["message"]
    assert "#1 Gather" in extract(path, "#2", "input [3]", code=3)[0]["error"]


def test_a_precision_does_not_change_the_types(tmp_path):
    reply, case = extract(save(tmp_path, attention()), "#4", "precision f64")
    assert "f64" in reply["notes"][0]
    assert check_case(case)[0].graph.input[0].type.tensor_type.elem_type == F32


@pytest.mark.parametrize("folder", [".", "link", "missing/.."])
def test_the_open_model_is_never_written_over(tmp_path, folder):
    path = save(tmp_path, attention())
    (tmp_path / "link").symlink_to(tmp_path)
    assert "never written over" in ask(path, f"extract #0 {tmp_path}/{folder}", code=2)[0]["error"]
    assert path.read_bytes() == attention().SerializeToString()


@pytest.mark.parametrize(
    ("nodes", "message"),
    [("#1..#0", "comes after"), ("#0..#1/body/#0", "same graph"), ("#0..#9", "#9")],
)
def test_bad_ranges(tmp_path, nodes, message):
    reply, case = extract(save(tmp_path, loop()), nodes, code=2)
    assert message in reply["error"]
    assert not case.exists()
