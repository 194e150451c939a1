"""Where the usual size of a made-up input fails, another is tried."""

import numpy as np
import pytest
from harness import ask, floats, make_graph, make_model, node, onnxview, save
from onnx import TensorProto

F32, I64 = TensorProto.FLOAT, TensorProto.INT64


def shapes(path, *options, code=0):
    listed, _ = ask(path, "info inputs", "run", options=options, code=code)
    return [port["actual"]["shape"] for port in listed["inputs"]]


@pytest.mark.parametrize("window", [0, 50])
def test_a_cache_takes_the_size_that_its_reader_needs(tmp_path, window):
    sliding = {"sliding_window_cache": 1, "local_window_size": window} if window else {}
    operands = ["qkv", "", "", "past_key", "past_value", "last", "total"]
    heads = {"num_heads": 1, "kv_num_heads": 1, "domain": "com.microsoft"}
    nodes = [node("GroupQueryAttention", operands, "y k v", **heads, **sliding)]
    cache = (F32, ["batch", 1, "past", "kv_cache_dim"])
    inputs = {"qkv": (F32, [1, 2, 72]), "past_key": cache, "past_value": cache}
    weights = {"last": np.int32([1]), "total": np.int32(2)}
    path = save(tmp_path, make_model(nodes, inputs, "y", weights, domains={"com.microsoft": 1}))
    assert shapes(path)[1:] == [[1, 1, window, 24]] * 2
    assert shapes(path, "-d", "kv_cache_dim=8", code=3)[1][3] == 8


def test_a_voice_detector(tmp_path):
    """As in Silero's, the rate chooses a branch, and no axis has a name."""

    def branch(window):
        nodes = [
            node("Conv", "sound window", "frames"),
            node("Concat", "frames state", "z", axis=0),
        ]
        return make_graph(nodes, {}, "z", {"window": floats(1, 1, window)})

    nodes = [
        node("Equal", "sr rate", "wide"),
        node("If", "wide", "y", then_branch=branch(256), else_branch=branch(128)),
    ]
    inputs = {"sound": (F32, [None, 1, None]), "state": (F32, [2, None, 1]), "sr": (I64, [])}
    path = save(tmp_path, make_model(nodes, inputs, "y", {"rate": np.int64(16000)}))
    assert shapes(path) == [[1, 1, 256], [2, 1, 1], []]
    assert shapes(path, "-i", "sr=8000") == [[1, 1, 128], [2, 1, 1], []]


def test_height_and_width_change_together(tmp_path):
    weights = {"positions": floats(1, 3, 56, 56)}
    model = make_model(
        [node("Add", "x positions", "y")], {"x": (F32, ["n", 3, "h", "w"])}, "y", weights
    )
    assert shapes(save(tmp_path, model)) == [[1, 3, 56, 56]]


def test_the_usual_size_stays_where_none_fits(tmp_path):
    nodes = [node("MatMul", "x a", "y"), node("MatMul", "x b", "z")]
    model = make_model(nodes, {"x": (F32, [1, "n"])}, "y z", {"a": floats(5, 2), "b": floats(7, 2)})
    assert shapes(save(tmp_path, model), code=3) == [[1, 16]]


def test_a_sliding_cache_does_not_lengthen_the_mask(tmp_path):
    inputs = {
        "input_ids": (I64, ["batch", "length"]),
        "attention_mask": (I64, ["batch", "total"]),
        "position_ids": (I64, [3, "batch", "length"]),
        "past_key_values.0.key": (F32, ["batch", 2, "past_sliding_length", 4]),
        "past_key_values.1.key": (F32, ["batch", 2, "past_length", 4]),
    }
    nodes = [node("Identity", "past_key_values.1.key", "present.1.key")]
    path = save(tmp_path, make_model(nodes, inputs, "present.1.key"))
    options = "-d", "past_sliding_length=8", "-d", "past_length=2"
    assert shapes(path, *options)[1] == [1, 18]
    *_, positions = ask(path, "feed auto", "run --passes 2", "p position_ids", options=options)
    assert positions["values"] == [[[18]]] * 3


def test_an_empty_input_is_not_called_random(tmp_path):
    nodes = [node("Concat", "past x", "y", axis=0)]
    path = save(tmp_path, make_model(nodes, {"past": (F32, [0]), "x": (F32, [1])}, "y"))
    result = onnxview("-i", "x=[1]", "-c", "run", "-c", "info inputs", path)
    assert "made up: empty" in result.stdout and "made up" not in result.stderr
