"""`precision` and `device`, from the start and in the middle of a run."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import BOOL, F32, I64, ask, floats, make_graph, make_model, node, save

TYPES = {"f64": np.float64, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
X, W = floats(5), floats(5, seed=1)


def run(folder, model, inputs, *commands, code=0):
    np.savez(folder / "inputs.npz", **inputs)
    return ask(save(folder, model), *commands, options=["-i", folder / "inputs.npz"], code=code)


def array(reply):
    return np.array(reply["values"], np.float64).astype(reply["dtype"])


def assert_same(reply, expected):
    assert reply["dtype"] == expected.dtype.name
    assert array(reply).tobytes() == expected.tobytes()


def chain():
    nodes = [
        node("Mul", "x w", "a", name="first"),
        node("Add", "a x", "b"),
        node("Mul", "b a", "c"),
        node("Sub", "c w", "y"),
    ]
    return make_model(nodes, {"x": X}, "y", {"w": W})


def loop():
    """It stacks the carried value as it comes in, and a product."""
    nodes = [node("Mul", "v w", "m"), node("Add", "m x", "next")]
    body = make_graph(nodes, {"i": (I64, []), "go": (BOOL, []), "v": X}, "go next v m")
    nodes = [node("Loop", ["n", "", "x"], "y before after", body=body)]
    return make_model(nodes, {"x": X}, "y before after", {"w": W, "n": np.int64(4)})


@pytest.mark.parametrize("name", TYPES)
def test_every_node_rounds_to_the_type(tmp_path, name):
    x, w = X.astype(TYPES[name]), W.astype(TYPES[name])
    replies = run(tmp_path, chain(), {"x": X}, f"precision {name}", "run", "print y", "print w")
    assert_same(replies[2], (x * w + x) * (x * w) - w)
    assert_same(replies[3], W)


@pytest.mark.parametrize("which", ["first", "#0", "a", "fir*", "#0, first"])
def test_except_keeps_a_node_in_its_own_type(tmp_path, which):
    commands = f"precision f16 except {which}", "print a", "print b"
    replies = run(tmp_path, chain(), {"x": X}, *commands)
    assert replies[0]["excepted"] == 1
    assert_same(replies[1], X * W)
    assert_same(replies[2], (X * W).astype(np.float16) + X.astype(np.float16))


def test_a_change_holds_from_its_position_for_every_cursor(tmp_path):
    commands = ["print y", "step", "precision f16", "step", "precision native", "continue"]
    look = ["print a", "print b", "print y"]
    forget = ["set x = x", "back 3"]
    replies = run(tmp_path, chain(), {"x": X}, *commands, *look, *forget, *look, "run", "print y")
    b = (X * W).astype(np.float16) + X.astype(np.float16)
    for first in (6, 11):
        assert_same(replies[first], X * W)
        assert_same(replies[first + 1], b)
        assert_same(replies[first + 2], b.astype(np.float32) * (X * W) - W)
    assert replies[-1]["values"] == replies[0]["values"] != replies[8]["values"]


def test_a_change_replaces_those_beyond_it(tmp_path):
    commands = "step 3", "precision f16", "back 2", "precision f64", "print y", "precision"
    replies = run(tmp_path, chain(), {"x": X}, *commands)
    assert (replies[-2]["dtype"], replies[-1]["precision"]) == ("float64", "f64")


def test_reload_keeps_the_precision(tmp_path):
    commands = "precision f16 except op:Sub", "reload", "print c", "print y"
    replies = run(tmp_path, chain(), {"x": X}, *commands)
    assert [reply["dtype"] for reply in replies[2:]] == ["float16", "float32"]


def test_a_loop_carries_and_stacks_in_the_type(tmp_path):
    x, w = X.astype(np.float16), W.astype(np.float16)
    values = [x]
    for _ in range(4):
        values.append(values[-1] * w + x)
    replies = run(tmp_path, loop(), {"x": X}, "precision f16", "run", "print before", "print after")
    assert_same(replies[2], np.stack(values[:-1]))
    assert_same(replies[3], np.stack(values[:-1]) * w)


def test_a_change_inside_a_loop_is_replayed_in_its_iteration(tmp_path):
    v = (X * W + X) * W
    v = v.astype(np.float64) + X
    for _ in range(2):
        v = v * W + X
    commands = "step 3", "precision f64", "continue", "print y", "set x = x", "print y"
    replies = run(tmp_path, loop(), {"x": X}, *commands, "back 100", "continue", "print y")
    for index in (3, 5, 8):
        assert_same(replies[index], v)


def test_constants_are_clamped_and_results_overflow(tmp_path):
    limits = np.float32([-3e38, 1e-12, 7e4, -np.inf])
    constant = node("Constant", "", "c", value=onnx.numpy_helper.from_array(limits))
    nodes = [constant, node("Mul", "x w", "a"), node("Mul", "x c", "b"), node("Add", "a b", "y")]
    x = np.ones(4, np.float32)
    model = make_model(nodes, {"x": x}, "y", {"w": limits})
    replies = run(tmp_path, model, {"x": x}, "precision f16", "print a", "print b", "print y")
    assert_same(replies[1], np.float16([-65504, 2**-24, 65504, -np.inf]))
    assert replies[2]["values"] == replies[1]["values"]
    assert replies[3]["values"][0] == "-inf"


def test_shape_arithmetic_keeps_its_type(tmp_path):
    """float16 cannot hold 4098, nor half of it."""
    nodes = [
        node("Shape", "x", "shape"),
        node("Cast", "shape", "size", to=F32),
        node("Div", "size two", "half"),
        node("Cast", "half", "end", to=I64),
        node("Slice", "x zero end", "y"),
    ]
    weights = {"two": np.float32(2), "zero": np.int64([0])}
    model = make_model(nodes, {"x": (F32, ["n"])}, "y", weights)
    replies = run(tmp_path, model, {"x": floats(4098)}, "precision f16", "print half", "print y")
    assert replies[1]["dtype"] == "float32"
    assert (replies[2]["dtype"], replies[2]["shape"]) == ("float16", [2049])


@pytest.mark.parametrize("name", TYPES)
def test_scales_keep_their_type(tmp_path, name):
    scale = np.float32(1.00048e-2)
    nodes = [
        node("Constant", "", "scale", value_float=float(scale)),
        node("QuantizeLinear", "x scale zero", "q"),
        node("DequantizeLinear", "q scale zero", "y"),
        node("DynamicQuantizeLinear", "x", "u step offset"),
    ]
    model = make_model(nodes, {"x": X}, "y u", {"zero": np.int16(0)})
    x = np.float32([1, -2, 30, 64, 96])
    replies = run(tmp_path, model, {"x": x}, f"precision {name}", "print y", "print step")
    assert_same(replies[1], (np.rint(x / scale) * scale).astype(TYPES[name]))
    assert replies[2]["dtype"] == "float32"


def test_a_fault_in_the_types_is_not_hidden(tmp_path):
    model = make_model([node("Add", "x w", "y")], {"x": X}, "y", {"w": W.astype(np.float16)})
    assert "one type" in run(tmp_path, model, {"x": X}, "precision f16", "run", code=3)[1]["error"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("precision f8", "there are native, f64"),
        ("precision f16 except", "usage"),
        ("precision f16 except op:Gru", "no node matches"),
        ("device tpu", "there are cpu"),
    ],
)
def test_bad_usage(command, message):
    assert message in ask("--demo", command, code=2)[0]["error"]
