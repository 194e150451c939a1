import numpy as np
import pytest
from harness import floats
from oracle import check_op, op_error, run_reference

SMOOTH = "Abs Atan Asinh Ceil Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish LeakyRelu Mish"
SMOOTH += " Neg Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Tanh ThresholdedRelu Celu"
SHAPES = [
    ((), ()),
    ((5,), ()),
    ((3, 1), (4,)),
    ((0, 3), (1, 3)),
    ((2, 1, 37, 1), (3, 1, 41)),
    ((130, 777), (777,)),
    ((2, 9, 60, 61), (9, 1, 1)),
    ((20011, 3), (3,)),
]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


@pytest.mark.parametrize("op", SMOOTH.split())
def test_unary_over_several_tiles(op):
    check_op(op, [floats(7, 5003) * 3])


@pytest.mark.parametrize("op", ["Acos", "Asin", "Atanh", "Acosh", "Log", "Sqrt", "Reciprocal"])
def test_unary_outside_its_domain(op):
    check_op(
        op, [np.array([-2, -1, -0.5, 0, 0.5, 1, 2, np.inf, np.nan], np.float32)], run_reference
    )


@pytest.mark.parametrize("op", [*SMOOTH.replace(" ThresholdedRelu", "").split(), "Clip", "Shrink"])
def test_nan_passes_through(op):
    x = np.full(19, np.nan, np.float32)
    check_op(op, [x], [x])


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Max", "Less", "Equal"])
@pytest.mark.parametrize("shapes", SHAPES)
def test_broadcasting(op, shapes):
    check_op(op, [floats(*shapes[0]), floats(*shapes[1], seed=1)])
    check_op(op, [floats(*shapes[1]), floats(*shapes[0], seed=1)])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap(dtype):
    info = np.iinfo(dtype)
    x = np.array([info.min, info.max, info.max - 1, 3], dtype)
    for op, function in {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}.items():
        check_op(op, [x[:, None], x], [function(x[:, None], x)])
    check_op("Less", [x[:, None], x], [x[:, None] < x])


def test_integer_division():
    x, y = np.array([7, -7, 7, -7, -(2**63)]), np.array([2, 2, -2, -2, -1])
    check_op("Div", [x, y], [np.array([3, -3, -3, 3, -(2**63)])])
    check_op("Mod", [x, y], [np.array([1, 1, -1, -1, 0])])
    check_op("Mod", [x, y], [np.array([1, -1, 1, -1, 0])], fmod=1)
    assert "element [1] of input 1 is 0" in op_error("Div", [x[:2], np.array([1, 0])])


def test_a_shift_by_the_width_or_more_gives_zero():
    x, by = np.array([255, 255, 255], np.uint8), np.array([1, 8, 200], np.uint8)
    check_op("BitShift", [x, by], [np.array([254, 0, 0], np.uint8)], direction="LEFT")
    check_op("BitShift", [x, by], [np.array([127, 0, 0], np.uint8)], direction="RIGHT")


def test_pow_is_exact_on_integers():
    check_op("Pow", [np.array([3, -1, 2]), np.array([39, -3, -1])], [np.array([3**39, -1, 0])])
    check_op("Pow", [np.float32([-1]), np.array([2**40 + 1])], [np.float32([-1])])


@pytest.mark.parametrize("power", [0.5, 2, 3, -1.5])
def test_pow_of_floats(power):
    check_op("Pow", [floats(3, 1000), np.float32(power)])


def test_float16_overflows_at_the_node():
    x = np.array([60000, 1], np.float16)
    check_op("Add", [x, x], [np.array([np.inf, 2], np.float16)])


@pytest.mark.parametrize("op", ["Min", "Max"])
def test_extremes_keep_nan_from_either_side(op):
    x, y = np.float32([np.nan, 1]), np.float32([1, np.nan])
    check_op(op, [x, y], [np.float32([np.nan, np.nan])])


@pytest.mark.parametrize("op", ["Sum", "Mean", "Min", "Max"])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_variadic(op, count):
    check_op(op, [floats(*[4, 3, 2][i % 3 :], seed=i) for i in range(count)])


def test_old_opsets_broadcast_from_an_axis():
    x, y = floats(2, 3, 4, 5), floats(3, 4)
    check_op("Add", [x, y], [x + y[:, :, None]], opset=6, broadcast=1, axis=1)


def test_clip_by_opset():
    x = floats(50)
    check_op("Clip", [x], opset=10, min=-0.5, max=0.25)
    check_op("Clip", [x, None, np.float32(0.25)])
    check_op("Clip", [x, np.float32(1), np.float32(-1)], [np.full(50, -1, np.float32)])
    ends = np.array([-(2**63), 2**63 - 1])
    check_op("Clip", [ends], [ends])


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64, str])
def test_where(dtype):
    condition, x, y = (
        floats(300, 1, 7) > 0,
        np.arange(70).reshape(10, 7).astype(dtype),
        np.array(5).astype(dtype),
    )
    check_op("Where", [condition, x, y], [np.where(condition, x, y)])


def test_messages_name_the_fault():
    assert "axis 1: 3 against 4" in op_error("Add", [floats(2, 3), floats(4)])
    assert "float32 and input 1 is int64" in op_error("Add", [floats(2), np.array([1, 2])])
    assert "must be a float" in op_error("Exp", [np.array([1])])
    assert "alpha must be a float" in op_error("Elu", [floats(2)], alpha="one")
    assert "came with opset 20" in op_error("Gelu", [floats(2)], opset=17)
