"""Models as tracing freezes them, freed and then run by ONNX Runtime at another batch."""

import numpy as np
import pytest
from edited import axes, edit, refusal, run
from harness import F32, floats, make_graph, make_model, node
from onnx import helper


def traced(nodes, x, y, weights, **fields):
    weights = {name: np.asarray(value) for name, value in weights.items()}
    return make_model(nodes, {"x": (F32, x)}, {"y": (F32, y)}, weights, **fields)


def attention(n):
    """As torch.nn.MultiheadAttention: the batch merges with the tokens, and then with the heads."""
    nodes = [
        node("Concat", "token x", "c", axis=1),
        node("Transpose", "c", "t", perm=[1, 0, 2]),
        node("Reshape", "t rows", "r"),
        node("Gemm", "r w", "g"),
        node("Reshape", "g heads", "h"),
        node("Transpose", "h", "q", perm=[1, 0, 2]),
        node("Reshape", "q apart", "a"),
        node("Softmax", "a", "y", axis=2),
    ]
    weights = {"token": floats(1, 1, 6).repeat(n, 0), "w": floats(6, 6), "rows": [5 * n, 6]}
    weights |= {"heads": [5, 2 * n, 3], "apart": [n, 2, 5, 3]}
    return traced(nodes, [n, 4, 6], [n, 2, 5, 3], weights)


def inside_a_branch_and_a_function():
    flat = helper.make_tensor("", 7, [2], [1, 6])
    body = [node("Constant", [], "flat", value=flat), node("Reshape", "p flat", "q")]
    function = helper.make_function("my", "Flat", ["p"], ["q"], body, [helper.make_opsetid("", 21)])
    branches = {
        "then_branch": make_graph([node("Reshape", "x flat", "t")], "", {"t": (F32, [1, 6])}),
        "else_branch": make_graph([node("Reshape", "x flat", "e")], "", {"e": (F32, [1, 6])}),
    }
    nodes = [node("If", "on", "i", **branches), node("Flat", "x", "f", domain="my")]
    nodes.append(node("Add", "i f", "y"))
    weights = {"on": True, "flat": [1, 6]}
    return traced(nodes, [1, 2, 3], [1, 6], weights, domains={"my": 1}, functions=[function])


LSTM = [
    node("Transpose", "x", "t", perm=[1, 0, 2]),
    node("LSTM", ["t", "w", "r", "", "", "h", "h"], ["", "last"], hidden_size=2),
    node("Transpose", "last", "y", perm=[1, 0, 2]),
]
MODELS = {
    "attention": attention(1),
    "attention at 2": attention(2),
    "minus one": traced([node("Reshape", "x s", "y")], [1, 4, 1, 1], [1, 4], {"s": [1, -1]}),
    "resize": traced(
        [node("Resize", ["x", "", "", "s"], "y")], [1, 1, 2, 2], [1, 1, 4, 4], {"s": [1, 1, 4, 4]}
    ),
    "mask": traced([node("GatherND", "x p", "y")], [1, 3], [1, 2], {"p": [[[0, 2], [0, 1]]]}),
    "state": traced(
        LSTM,
        [1, 3, 2],
        [1, 1, 2],
        {"w": floats(1, 8, 2), "r": floats(1, 8, 2), "h": floats(1, 1, 2)},
    ),
    "nested": inside_a_branch_and_a_function(),
}


@pytest.mark.parametrize("name", MODELS)
def test_three_batches_at_once_give_what_each_gave(name, tmp_path):
    model = MODELS[name]
    (reply,), saved = edit(tmp_path, model, "edit dim x:0=batch")
    assert reply["samples"]["result"] == "apart" and reply["proof"]["outputs"] == "same"
    assert axes(saved.graph.output[0])[0] == "batch"
    parts = [floats(*axes(model.graph.input[0]), seed=seed) for seed in range(3)]
    expected = np.concatenate([run(model, x=part)[0] for part in parts])
    np.testing.assert_allclose(run(saved, x=np.concatenate(parts))[0], expected, atol=1e-5)


def test_beside_an_axis_that_is_dynamic(tmp_path):
    model = traced([node("Reshape", "x s", "y")], [1, "n", 4], [1, "n", 2, 2], {"s": [1, -1, 2, 2]})
    _, saved = edit(tmp_path, model, "edit dim x:0=batch")
    assert (run(saved, x=floats(3, 5, 4))[0] == floats(3, 5, 4).reshape(3, 5, 2, 2)).all()


def test_another_fixed_size_and_fixing_an_axis(tmp_path):
    for commands in ["edit dim x:0=4"], ["edit dim x:0=n", "edit dim n=4", "edit fold"]:
        _, saved = edit(tmp_path, attention(1), *commands)
        assert axes(saved.graph.output[0]) == [4, 2, 5, 3]
        assert run(saved, x=floats(4, 4, 6))[0].shape == (4, 2, 5, 3)


def test_the_node_where_samples_mix_is_named(tmp_path):
    nodes = [node("Neg", "x", "a"), node("Softmax", "a", "b", axis=0), node("Add", "b x", "y")]
    (reply,), _ = edit(tmp_path, traced(nodes, [1, 3], [1, 3], {}), "edit dim x:0=batch", code=1)
    assert (reply["samples"]["result"], reply["samples"]["node"]["id"]) == ("mixed", "#1")


def test_rows_that_differ_cannot_be_freed(tmp_path):
    model = traced([node("Add", "x table", "y")], [1, 4], [1, 4], {"table": floats(1, 4)})
    assert "nothing was changed" in refusal(tmp_path, model, "edit dim x:1=length")
