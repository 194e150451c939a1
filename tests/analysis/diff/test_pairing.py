"""Two models are paired by their structure and weights, however far their values have drifted."""

import numpy as np
import onnx
import pytest
from harness import F32, floats, make_model, node, save, show
from onnxruntime import quantization
from test_diff import against, matches

LAYERS, WIDTH = 40, 64


def chain(quantized):
    """Each layer doubles an error. The names tell nothing."""
    x, nodes, weights, last = floats(4, WIDTH), [], {}, "x"
    for i in range(LAYERS):
        w, product = floats(WIDTH, WIDTH, seed=i) / 2, f"q{i}" if quantized else f"m{i}"
        if quantized:
            blocks = w.T.reshape(WIDTH, 2, 32)
            scales = abs(blocks).max(2) / 7
            codes = (np.round(blocks / scales[..., None]) + 8).astype(np.uint8)
            weights |= {f"w{i}": codes[..., ::2] | codes[..., 1::2] << 4, f"s{i}": scales}
            sizes = {"K": WIDTH, "N": WIDTH, "bits": 4, "block_size": 32}
            inputs = f"{last} w{i} s{i}"
            nodes.append(node("MatMulNBits", inputs, product, domain="com.microsoft", **sizes))
        else:
            weights[f"w{i}"] = w
            nodes.append(node("MatMul", f"{last} w{i}", product))
        nodes.append(node("Tanh", product, last := f"t{product}"))
    return make_model(nodes, {"x": x}, last, weights, domains={"com.microsoft": 1}), x


def test_layers_that_have_drifted_apart(tmp_path):
    (ours, x), (other, _) = chain(False), chain(True)
    (reply,) = against(tmp_path, ours, other, x=x, code=1)
    assert reply["outputs"][0]["sqnr_db"] < 1
    assert reply["unmatched"] == []
    assert all(a.replace("m", "q") == b for a, b in matches(reply).items())
    assert all(row["own_sqnr_db"] > 15 for row in reply["ranking"])
    text = show(tmp_path / "model.onnx", f"diff {tmp_path}/other.onnx").stdout
    assert "the ranking is local" in text and "sensitivity" in text


def test_a_quantised_residual_add_is_not_paired_with_its_input(tmp_path):
    """The skip connection is small, so the sum is much like the Conv's result."""
    x, nodes, weights, last = floats(1, 8, 6, 6), [], {}, "x"
    for i in range(4):
        weights[f"w{i}"] = floats(8, 8, 3, 3, seed=i) * 2 - 0.3
        nodes.append(node("Conv", f"{last} w{i}", f"c{i}", name=f"conv{i}", pads=[1] * 4))
        nodes.append(node("Add", f"c{i} {last}", f"a{i}", name=f"add{i}"))
        nodes.append(node("Relu", f"a{i}", last := f"r{i}", name=f"relu{i}"))
    nodes.append(node("Neg", last, "y"))
    model = make_model(nodes, {"x": x}, {"y": (F32, x.shape)}, weights, opset=17)

    class Reader(quantization.CalibrationDataReader):
        left = iter([{"x": x}])

        def get_next(self):
            return next(self.left, None)

    path = tmp_path / "quantised.onnx"
    quantization.quantize_static(save(tmp_path, model), path, Reader())
    found = matches(against(tmp_path, model, onnx.load(path), x=x, code=1)[0])
    assert {ours: other.split("_")[0] for ours, other in found.items()} == {
        name: name for name in ["y", *(f"{kind}{i}" for kind in "cr" for i in range(4))]
    }
    found = matches(against(tmp_path, onnx.load(path), model, x=x, code=1)[0])
    assert all(found[f"r{i}_DequantizeLinear_Output"] == f"r{i}" for i in range(4))


def siblings(order, prefix, changed=None):
    """They differ only in the weight that comes one node later."""
    x, nodes = floats(2, 4), []
    weights = {f"w{i}": floats(4, seed=i) + (i == changed) for i in order}
    for i in order:
        nodes.append(node("Abs", "x", f"{prefix}a{i}"))
        nodes.append(node("Mul", f"{prefix}a{i} w{i}", f"{prefix}m{i}"))
    nodes.append(node("Concat", [f"{prefix}m{i}" for i in sorted(order)], "y", axis=0))
    return make_model(nodes, {"x": x}, "y", weights), x


@pytest.mark.parametrize("changed", [None, 700])
def test_a_thousand_siblings_in_another_order(tmp_path, changed):
    ours, x = siblings(range(1000), "")
    other, _ = siblings(np.random.default_rng(0).permutation(1000).tolist(), "other_", changed)
    (reply,) = against(tmp_path, ours, other, x=x, code=int(bool(changed)))
    assert reply["unmatched"] == []
    assert [each["id"] for each in reply["suspects"]] == (["#1401"] if changed else [])
