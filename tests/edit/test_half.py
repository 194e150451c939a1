"""`edit f16` and `edit bf16` write what `precision` emulates."""

import os
import random

import numpy as np
import onnx
import onnxruntime
import pytest
from edited import edit, refusal, run
from harness import F32, ask, floats, make_model, node, printed, save, to_tensor
from mixed_models import MixedModel
from onnx import TensorProto, helper

SEEDS = range(*map(int, os.environ.get("ONNXVIEW_SEEDS", "0:100").split(":")))
F16, BF16 = TensorProto.FLOAT16, TensorProto.BFLOAT16
X, W = floats(4, 16), floats(16, 16)


def bits(replies):
    return [
        np.array(values, np.float64).astype(np.float32).tobytes() for values in printed(replies)
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_file_computes_the_bits_of_the_emulation(tmp_path, seed):
    chance = random.Random(seed)
    model = MixedModel(chance)
    kept = chance.sample(model.names, int(len(model.names) * chance.choice([0, 0.1, 0.4])))
    mode = chance.choice(["f16", "f16", "bf16"])
    mode += " except " + " ".join(f"*{name}" for name in kept) if kept else ""
    np.save(tmp_path / "x.npy", model.x)
    options, saved = ["-i", tmp_path / "x.npy"], tmp_path / "saved.onnx"
    look = [f"print {name}" for name in model.outputs]
    commands = f"precision {mode}", *look, f"edit {mode}", f"save {saved}"
    emulated = ask(save(tmp_path, model.proto), *commands, options=options)
    assert bits(ask(saved, *look, options=options)) == bits(emulated)
    converted = onnx.load(saved)
    onnx.checker.check_model(converted, full_check=True)
    assert converted.graph.input == model.proto.graph.input
    assert converted.graph.output == model.proto.graph.output
    if mode.startswith("f16"):
        # Its optimiser can lose a tensor when it inlines an If whose condition is constant.
        plain = onnxruntime.SessionOptions()
        plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        plain.intra_op_num_threads, plain.log_severity_level = 1, 3
        onnxruntime.InferenceSession(saved, plain).run(None, {"x": model.x})


def shaped(nodes, weights=None, outputs="y", x=X, **fields):
    return make_model(nodes, {"x": x}, dict.fromkeys(outputs.split(), x), weights, **fields)


def layout(model):
    """The operators in order, with the type that each Cast gives."""
    names = {F32: "f32", F16: "f16", BF16: "bf16"}
    return " ".join(
        names[item.attribute[0].i] if item.op_type == "Cast" else item.op_type
        for item in model.graph.node
    )


def weight_types(model):
    return {tensor.name: tensor.data_type for tensor in model.graph.initializer}


def chain(**fields):
    nodes = [
        node("MatMul", "x w", "a"),
        node("Exp", "a", "b"),
        node("Log", "b", "c"),
        node("MatMul", "c w", "y", name="last"),
    ]
    return shaped(nodes, {"w": W}, **fields)


def test_weights_are_halved_and_casts_stand_only_at_the_borders(tmp_path):
    (reply,), saved = edit(tmp_path, chain(), "edit f16 except op:Exp op:Log")
    assert layout(saved) == "f16 MatMul f32 Exp Log f16 MatMul f32"
    assert weight_types(saved) == {"w": F16}
    assert [item["op"] for item in reply["kept"]] == ["Exp", "Log"]
    np.testing.assert_allclose(run(saved, x=X)[0], X @ W @ W, atol=0.1)


@pytest.mark.parametrize(
    ("kept", "expected"), [("op:Log", "f16 Exp f32 Log"), ("op:Exp op:Log", "Exp f32 Log")]
)
def test_the_models_own_casts_make_no_pairs(tmp_path, kept, expected):
    nodes = [node("Exp", "x", "a"), node("Cast", "a", "b", to=F32), node("Log", "b", "c")]
    model = shaped([*nodes, node("Neg", "c", "y")])
    _, saved = edit(tmp_path, model, f"edit f16 except {kept}")
    assert layout(saved) == f"{expected} f16 Neg f32"


def test_a_large_weight_that_both_types_need_is_stored_once(tmp_path):
    _, saved = edit(tmp_path, chain(), "edit f16 except last")
    assert weight_types(saved) == {"w": F32}


def test_a_kept_node_reads_a_shared_constant_unrounded(tmp_path):
    nodes = [
        node("Constant", "", "tiny", value_float=1e-10),
        node("Add", "x tiny", "z"),
        node("Mul", "x tiny", "y"),
    ]
    _, saved = edit(tmp_path, shaped(nodes, outputs="y z"), "edit f16 except op:Mul")
    np.testing.assert_array_equal(run(saved, x=X)[0], X * np.float32(1e-10))


def test_operators_that_lack_the_type_have_no_casts_between_them(tmp_path):
    nodes = [node("Neg", "x", "a"), node("Celu", "a", "b"), node("Celu", "b", "y")]
    (reply,), saved = edit(tmp_path, shaped(nodes), "edit f16")
    assert layout(saved) == "f16 Neg f32 Celu Celu"
    assert [item["id"] for item in reply["lacking"]] == ["#1", "#2"]


@pytest.mark.parametrize(("opset", "expected"), [(17, "f32 Conv"), (22, "bf16 Conv f32")])
def test_a_convolution_takes_bfloat16_only_from_opset_22(tmp_path, opset, expected):
    model = shaped(
        [node("Conv", "x w", "y")], {"w": floats(9, 9, 1)}, x=floats(1, 9, 5), opset=opset
    )
    _, saved = edit(tmp_path, model, "edit bf16")
    assert (layout(saved), weight_types(saved)) == (expected, {"w": BF16})


def test_scales_and_shape_arithmetic_keep_their_types(tmp_path):
    nodes = [
        node("Shape", "x", "shape"),
        node("Cast", "shape", "size", to=F32),
        node("Div", "size size", "ones"),
        node("Resize", ["x", "", "ones"], "a"),
        node("QuantizeLinear", "a scale", "q"),
        node("DequantizeLinear", "q scale", "y"),
    ]
    _, saved = edit(tmp_path, shaped(nodes, {"scale": np.float32(0.1)}), "edit f16")
    assert weight_types(saved) == {"scale": F32}
    np.testing.assert_allclose(run(saved, x=X)[0], np.maximum(X, 0), atol=0.06)


def test_an_unknown_operator_gets_its_own_types(tmp_path):
    nodes = [node("Neg", "x", "a"), node("Odd", "a", "y", domain="odd")]
    (reply,), saved = edit(tmp_path, shaped(nodes, domains={"odd": 1}), "edit f16")
    assert layout(saved) == "f16 Neg f32 Odd"
    assert (reply["proof"]["outputs"], reply["outputs"]) == ("unknown", [])


def test_weights_that_are_inputs_too_are_converted(tmp_path):
    model = chain(opset=8, ir_version=3)
    model.graph.input.append(helper.make_tensor_value_info("w", F32, W.shape))
    _, saved = edit(tmp_path, model, "edit f16")
    assert weight_types(saved) == {"w": F16}


def test_one_call_of_a_function_can_be_kept(tmp_path):
    scale = node("Constant", "", "c")
    scale.attribute.append(helper.make_attribute_ref("value", onnx.AttributeProto.TENSOR))
    opsets = [helper.make_opsetid("", 21)]
    inside = [scale, node("Mul", "p c", "q")]
    function = helper.make_function("local", "F", ["p"], ["q"], inside, opsets, ["value"])
    nodes = [
        node("F", "x", "y", domain="local", value=to_tensor(np.float32(1e6))),
        node("F", "x", "z", domain="local", value=to_tensor(np.float32(2))),
    ]
    model = shaped(nodes, outputs="y z", domains={"local": 1}, functions=[function])
    _, saved = edit(tmp_path, model, "edit f16 except #0")
    y, z = run(saved, x=X)
    np.testing.assert_array_equal(y, X * np.float32(1e6))
    np.testing.assert_allclose(z, 2 * X, rtol=1e-3)


def test_the_reply_measures_the_loss_and_undo_takes_it_back(tmp_path):
    np.save(tmp_path / "x.npy", 3 * X)
    commands = "precision bf16", "edit f16", "precision", "undo", "edit f16 except op:Exp op:Log"
    replies = ask(save(tmp_path, chain()), *commands, options=["-i", tmp_path / "x.npy"])
    assert (replies[1]["proof"]["outputs"], replies[1]["made_up"]) == ("changed", False)
    assert replies[1]["outputs"][0]["max_abs"] == "inf"
    assert replies[2]["precision"] == "native"
    assert replies[4]["proof"]["outputs"] == "same" and replies[4]["outputs"][0]["sqnr_db"] > 55


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("edit bf16", "needs opset 13"),
        ("edit f16 except op:Gru", "no node matches"),
        ("edit f16 --atol 1", "goes with `auto`"),
        ("edit f16 auto --no-run", "do not go with"),
        ("edit f16 auto --all", "no samples"),
        ("edit f16 auto except #0", "usage"),
    ],
)
def test_bad_usage(tmp_path, command, message):
    assert message in refusal(tmp_path, chain(opset=12), command)
