"""What the specification refuses and ONNX Runtime runs, we run as it does, with a finding."""

import random

import numpy as np
import pytest
from harness import F32, ask, floats, make_model, node, onnxview, save, show
from oracle import assert_close, one_node, run_onnxruntime, run_ours, write_inputs

LENIENT = {
    "max pool": ("MaxPool", [floats(1, 2, 1, 4)], dict(kernel_shape=[2, 2], strides=[2, 2])),
    "empty pool": ("MaxPool", [floats(1, 2, 1)], dict(kernel_shape=[2])),
    "wide slope": ("PRelu", [floats(4, 1), floats(3, 4, 5)], {}),
    "vector in Gemm": ("Gemm", [floats(4), floats(3, 4), floats(3)], dict(transB=1)),
    "empty first": ("Concat", [floats(1, 0, 0), floats(2, 3, 4)], dict(axis=1)),
    "empty last": ("Concat", [floats(2, 3, 4), floats(5, 0, 1)], dict(axis=-2)),
    "matrix as a shape": ("Expand", [floats(3, 1), np.int64([[3, 2]])], {}),
    "matrix to fill": ("ConstantOfShape", [np.int64([[3, 2]])], {}),
    "matrix of conditions": ("Compress", [floats(3, 2), np.bool_([[0, 1, 1]])], dict(axis=0)),
    "sum of a scalar": ("ReduceSum", [np.float32(-2)], dict(axes=[-1], opset=11)),
    "norm of a scalar": ("ReduceL2", [np.float32(-2)], dict(axes=[0], keepdims=0, opset=13)),
    "early layer norm": ("LayerNormalization", [floats(2, 4), floats(4)], dict(opset=14)),
}


def findings(folder, model, feeds, command):
    options = ["--json", *write_inputs(folder, feeds)]
    found = show(save(folder, model), command, options=options).last["findings"]
    return [(item["code"], item["node"]["id"]) for item in found if item["code"] != "empty"]


@pytest.mark.parametrize("name", LENIENT)
def test_it_runs_with_one_finding(name, tmp_path):
    op, inputs, attributes = LENIENT[name]
    model, feeds = one_node(op, inputs, **attributes)
    try:
        run_onnxruntime(model, feeds)
        code = "nonstandard"
    except Exception as error:
        assert "ShapeInferenceError" in str(error)
        code = "shape-mismatch"
    for command in "check", "diagnose":
        assert findings(tmp_path, model, feeds, command) == [(code, "#0")]

    for port in model.graph.input:
        port.type.tensor_type.ClearField("shape")
    assert_close(run_ours(model, feeds), run_onnxruntime(model, feeds))
    assert findings(tmp_path, model, feeds, "diagnose") == [("nonstandard", "#0")]


@pytest.mark.parametrize("seed", range(40))
def test_a_window_that_overhangs(seed):
    chance = random.Random(seed)
    op, more = chance.choice(
        [("MaxPool", {}), ("LpPool", {}), ("AveragePool", {})]
        + [("AveragePool", dict(count_include_pad=1))] * 2
    )
    size, stride, pad = chance.randint(1, 3), chance.randint(2, 4), chance.randint(0, 1)
    kernel = size + 2 * pad + chance.randint(1, stride - 1)
    window = dict(kernel_shape=[kernel, 2], strides=[stride, 2], pads=[pad, 0, pad, 0])
    opset = chance.choice([11, 19])
    model, feeds = one_node(op, [floats(2, 3, size, 5)], opset=opset, **window, **more)
    assert_close(run_ours(model, feeds), run_onnxruntime(model, feeds))


def test_a_domain_that_is_not_imported(tmp_path):
    scaler = node("Scaler", "x", "y", domain="ai.onnx.ml", offset=[1.0], scale=[2.0])
    feeds = {"x": floats(1, 2)}
    model = make_model([scaler], feeds, "y")
    assert_close(run_ours(model, feeds), run_onnxruntime(model, feeds))
    (reply,) = ask(save(tmp_path, model), "check", code=1)
    assert [item["code"] for item in reply["findings"]] == ["opset-mismatch", "nonstandard"]


def test_the_blocked_layout_is_explained(tmp_path):
    domain = "com.microsoft.nchwc"
    nodes = [node("ReorderInput", "x", "y", domain=domain)]
    path = save(tmp_path, make_model(nodes, {"x": (F32, [1, 8, 2, 2])}, "y", domains={domain: 1}))
    for command in "check", "run":
        assert "extended level" in onnxview("--json", "-c", command, path).stdout
