"""What opsets 28 and 29 brought to arithmetic."""

import numpy as np
import pytest
from harness import floats
from oracle import check_op, op_error, run_reference

FLOATS = [np.float16, np.float32, np.float64]


def check(op, inputs, oracle=run_reference, **details):
    return check_op(op, inputs, oracle, opset=29, **details)


@pytest.mark.parametrize("dtype", FLOATS)
def test_log1p_and_expm1_keep_small_numbers(dtype):
    x = np.array([1e-4, -0.0, -1, -2, np.inf, -np.inf, np.nan, 3], dtype)
    for op in "Log1p", "Expm1":
        (y,) = check(op, [x])
        assert y[0] == pytest.approx(1e-4, rel=2e-3) and np.signbit(y[1])


@pytest.mark.parametrize("dtype", FLOATS)
def test_gated_activations(dtype):
    inputs = [floats(3, 70, seed=seed, dtype=dtype) for seed in (0, 1)]
    check("SwiGLU", inputs, alpha=1.7)
    check("GeGLU", inputs)
    check("GeGLU", inputs, approximate="tanh")
    assert "must have" in op_error("GeGLU", [inputs[0], inputs[1][:1]], opset=29)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_log_cum_sum_exp(axis):
    x = floats(5, 7, 9) * 100
    x[0, 0, :2], x[1, 1, 1], x[2, 2, 2:4] = -np.inf, np.nan, np.inf
    with np.errstate(invalid="ignore"):
        check("LogCumSumExp", [x], [np.logaddexp.accumulate(x, axis)], axis=axis)


def test_log_softmax_keeps_a_small_loss():
    x = np.array([[0, -20, -21] + [-np.inf] * 70], np.float32)
    (y,) = check("LogSoftmax", [x])
    assert y[0, 0] == pytest.approx(-np.exp(-20) - np.exp(-21), rel=1e-5, abs=0)


@pytest.mark.parametrize("shape", [(6,), (6, 6), (3, 6, 6), (2, 3, 6, 6)])
@pytest.mark.parametrize("transposed", [0, 1])
def test_gemm_of_any_rank(shape, transposed):
    a = floats(*shape)
    a = a if len(shape) == 1 else a[..., :4] if transposed else a[..., :4, :]
    attributes = {"transA": transposed, "transB": 1, "alpha": 0.5, "beta": 2.0}
    check("Gemm", [a, floats(5, 6), floats(5)], **attributes)


def test_gemm_took_only_matrices_before():
    assert "must have rank 2" in op_error("Gemm", [floats(2, 3, 4), floats(4, 5)], opset=28)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_matmul(dtype, transposed):
    weights = floats(6, 9, 33, dtype=dtype) if transposed else floats(6, 33, 9, dtype=dtype)
    choices = np.random.default_rng(0).integers(0, 5, (21, 3))
    inputs = [floats(21, 33, dtype=dtype), weights, choices, floats(6, 9, dtype=dtype)]
    check("GroupedMatMul", inputs, transB=transposed)
    choices[2, 1] = -1
    assert "6 groups" in op_error("GroupedMatMul", inputs, opset=29, transB=transposed)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_signed_shifts(dtype, direction):
    x = np.array([[-128], [-5], [0], [77]], dtype)
    check("BitShift", [x, np.array([-1, 0, 3, 7, 8, 31, 32, 63, 64], dtype)], direction=direction)


def test_a_remainder_of_zero_has_the_divisors_sign():
    (y,) = check("Mod", [np.float32([0, -0.0, 4, -4]), np.float32([-2, 2, -2, 2])])
    assert np.signbit(y).tolist() == [True, False, True, False]


def test_new_attributes():
    check("HammingWindow", [np.array(11)], alpha=0.6, beta=0.3, periodic=0)
    check("MeanVarianceNormalization", [floats(2, 3, 4)], axes=[-1], epsilon=0.5)
    check("SpaceToDepth", [floats(2, 3, 6, 9)], blocksize=3, mode="CRD")


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8, np.uint8, np.int64])
def test_scatter_takes_means(dtype):
    random = np.random.default_rng(0)
    data, updates = (random.integers(-99, 99, (n, 4)).astype(dtype) for n in (6, 9))
    places = random.integers(-3, 3, (9, 4))
    check("ScatterElements", [data, places, updates], reduction="mean")
    check("ScatterND", [data, places[:, :1].astype(np.int32), updates], reduction="mean")
    check(
        "ScatterND", [data, np.zeros((2, 0), int), np.stack([data, data[::-1]])], reduction="mean"
    )


def test_a_mean_does_not_overflow():
    for x in np.array([2**63 - 1]), np.array([2**64 - 1], np.uint64), np.array([1.7e308]):
        check("ScatterElements", [x, np.array([0, 0]), np.repeat(x, 2)], [x], reduction="mean")
