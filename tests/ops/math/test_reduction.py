import numpy as np
import pytest
from harness import F32, I64, ask, floats, make_model, node, save
from oracle import check_op, op_error, run_reference

REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
# Rows and columns, each shorter and longer than a block, and axes that lie apart.
CASES = [
    ((70, 300), [1]),
    ((3, 9001), [-1]),
    ((300, 1100), [0]),
    ((2, 17001, 3), [1]),
    ((5, 131, 1, 4, 45), [0, 1, 4]),
    ((3, 4, 5), [0, 1, 2]),
]
inf, nan = np.inf, np.nan


def f32(*rows):
    return np.array(rows, np.float32)


def reduce(op, x, axes, *oracle, opset=18, **details):
    if opset >= (13 if op == "Sum" else 18):
        return check_op(
            f"Reduce{op}", [x, np.array(axes, np.int64)], *oracle, opset=opset, **details
        )
    return check_op(f"Reduce{op}", [x], *oracle, opset=opset, axes=axes, **details)


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reductions_over_any_axes(op):
    for index, (shape, axes) in enumerate(CASES):
        x = floats(*shape, dtype=np.float64 if index == 5 else np.float32)
        x = 1 + x / 1000 if op == "Prod" else abs(x) if op == "LogSum" else x
        reduce(op, x, axes, opset=[1, 11, 13, 18][index % 4], keepdims=index % 2)


def test_a_long_sum_keeps_its_precision():
    x = np.full((1 << 21, 2), 0.1, np.float32)
    reduce("Sum", x, [0], [x[0] * 2**21], 3e-6, keepdims=0)
    reduce("Mean", x, [0, 1], [x[0, 0]], 3e-6, keepdims=0)


def test_half_precision_sums_are_rounded_once():
    x = np.ones(70000, np.float16)
    reduce("Mean", x, [0], [x[:1]])
    reduce("Sum", x, [0], [np.array([inf], np.float16)])


def test_no_axes_mean_all_or_none():
    x = abs(floats(3, 4))
    reduce("Sum", x, [], [x.sum(keepdims=True)])
    reduce("Max", x, [], [x], noop_with_empty_axes=1)
    reduce("SumSquare", x, [], [x * x], noop_with_empty_axes=1)
    reduce("LogSum", x, [], [np.log(x)], noop_with_empty_axes=1)
    check_op("ReduceL1", [np.float32(-3)], [np.float32(3)])


def test_empty_sets_give_the_identity():
    identities = {"Sum": 0, "Prod": 1, "Max": -inf, "Min": inf, "LogSumExp": -inf, "Mean": nan}
    for op, identity in identities.items():
        reduce(op, floats(2, 0), [1], [f32([identity], [identity])])
    reduce("Sum", floats(0, 2), [1], [floats(0, 1)])
    for dtype in np.int8, np.int32, np.int64, np.uint64:
        reduce("Min", np.zeros(0, dtype), [0], [np.array([np.iinfo(dtype).max], dtype)])
        reduce("Max", np.zeros(0, dtype), [0], [np.array([np.iinfo(dtype).min], dtype)])
    reduce("Min", np.zeros(0, bool), [0], [np.array([True])], opset=20)


def test_integers_are_exact():
    x = np.array([[2**60 + 1, 2], [-(2**60) - 3, -2]])
    for op, function in {"Sum": np.sum, "Prod": np.prod, "Max": np.max, "Min": np.min}.items():
        reduce(op, x, [1], [function(x, 1)], keepdims=0)
    reduce("L1", x, [0], [abs(x).sum(0)], keepdims=0)
    reduce("Mean", x, [1], [np.array([2**59 + 1, -(2**59) - 2])], keepdims=0)
    reduce("L2", np.array([3, -4], np.int32), [0], [np.array([5], np.int32)])
    big = np.array([1, 2**63 + 1, 2**63], np.uint64)
    reduce("Max", big, [0], [big[1:2]])
    check_op("ArgMax", [big], [np.array([1])])


@pytest.mark.parametrize("axis", [0, 1])
def test_extremes_keep_nan(axis):
    x = floats(75, 75)
    np.fill_diagonal(x[:-1], nan)
    for op, function in {"Max": np.max, "Min": np.min}.items():
        reduce(op, x, [axis], [function(x, axis)], keepdims=0)
    check_op("ArgMin", [x], [x.argmin(axis)], axis=axis, keepdims=0)


def test_log_sum_exp_at_the_ends_of_the_range():
    x = f32([1e30, 1e30], [-inf, -inf], [inf, 0], [nan, 0], [-1000, -inf])
    reduce("LogSumExp", x, [1], [f32(1e30, -inf, inf, nan, -1000)], 0, keepdims=0)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_positions_of_extremes_with_ties(op, axis):
    x = floats(9, 70, 61).round()
    check_op(op, [x], axis=axis, opset=11)
    check_op(op, [x.astype(np.int32)], axis=axis, select_last_index=1, keepdims=0)


def test_shapes_pass_through_reductions(tmp_path):
    nodes = [node("Shape", "x", "shape")]
    for op in "Prod", "Sum", "Max":
        nodes += [node(f"Reduce{op}", "shape", op), node("ConstantOfShape", op, f"by{op}")]
    model = make_model(nodes, {"x": (F32, ["n", 3])}, "byProd bySum byMax")
    facts = {x["name"]: x for x in ask(save(tmp_path, model), "shapes")[0]["tensors"]}
    for op, size in {"Prod": 21, "Sum": 10, "Max": 7}.items():
        assert eval(facts[f"by{op}"]["shape"][0], {"n": 7}) == size


def test_unknown_axes_leave_the_rank(tmp_path):
    nodes = [node("ReduceSum", "x axes", "y", keepdims=0)]
    model = make_model(nodes, {"x": (F32, [2, 3, 4]), "axes": (I64, [2])}, "y")
    assert len(ask(save(tmp_path, model), "shapes")[0]["tensors"][-1]["shape"]) == 1


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
def test_softmax_along_any_axis(op):
    for shape, axis in [((300, 197), -1), ((3000, 7), 1), ((2, 9001), 1), ((3, 21, 700), 1)]:
        check_op(op, [floats(*shape) * 5], axis=axis)
    for opset in 1, 11:
        check_op(op, [floats(2, 3, 4)], opset=opset)
    check_op(op, [floats(4, 50, 3, dtype=np.float64)], run_reference, axis=1)
    check_op(op, [floats(4, 0)], [floats(4, 0)])


@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_of_masked_and_broken_rows(axis):
    x = f32([0, -inf, 0], [-3.4e38, 5, -3.4e38], [-inf] * 3, [1, nan, 2], [1, inf, 2], [-3e38] * 3)
    y = f32([0.5, 0, 0.5], [0, 1, 0], [nan] * 3, [nan] * 3, [nan] * 3, [1 / 3] * 3)
    x, y = np.tile(x, 16), np.tile(y, 16) / 16
    check_op("Softmax", [x if axis else x.T], [y if axis else y.T], 0, axis=axis)


def test_small_probabilities_are_accurate_down_to_underflow():
    x = np.linspace(-110, -20, 20001, dtype=np.float32)
    x[0] = 0
    (y,) = check_op("Softmax", [x])
    exact = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(y, exact / exact.sum(), rtol=4e-7, atol=3e-45)


def test_errors():
    x = floats(2, 0)
    assert "no axis 2 at rank 2" in op_error("ReduceSum", [x, np.array([2])])
    assert "axes are an input from opset 18" in op_error("ReduceMax", [x], axes=[0])
    assert "axes are an attribute" in op_error("ReduceMax", [x, np.array([0])], opset=13)
    assert "axis 1 is empty" in op_error("ArgMax", [x], axis=1)
    assert "no axis -3 at rank 2" in op_error("Softmax", [x], axis=-3)
