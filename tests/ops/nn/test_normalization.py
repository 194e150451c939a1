import numpy as np
import pytest
from harness import floats
from oracle import check_op, op_error, run_reference


def normalized(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def statistics(*shape, dtype=np.float32):
    scale, bias, mean, variance = floats(4, *shape, dtype=dtype)
    return [scale, bias, mean, abs(variance)]


@pytest.mark.parametrize("opset", [12, 17])
@pytest.mark.parametrize(("shape", "axis"), [((3, 50, 389), -1), ((5, 70, 71), 1), ((2, 3), 0)])
def test_layer_norm(shape, axis, opset):
    inputs = [floats(*shape), floats(*shape[axis:], seed=1), floats(*shape[axis:], seed=2)]
    check_op("LayerNormalization", inputs, axis=axis, opset=opset, outputs=3, epsilon=0.01)
    check_op("SimplifiedLayerNormalization", inputs[:2], axis=axis, opset=opset)


@pytest.mark.parametrize("scale", [(), (6,), (5, 1), (4, 1, 6), (3, 1, 1, 1), (3, 4, 5, 6)])
def test_layer_norm_broadcasts_its_scale(scale):
    x, scale, bias = floats(3, 4, 5, 6), floats(*scale, seed=1), floats(6)
    y = normalized(x, (2, 3)) * scale + bias
    check_op("LayerNormalization", [x, scale, bias], [y.astype(np.float32)], axis=2)
    check_op("RMSNormalization", [x, scale], run_reference, axis=2, opset=23)


def test_layer_norm_of_a_large_mean_and_of_half_precision():
    x = (floats(4, 512) * 8).round() / 8 + 2048
    check_op("LayerNormalization", [x, np.float32(1)], [normalized(x, 1).astype(np.float32)], 1e-4)
    x = floats(4, 512, dtype=np.float16) * 1000
    check_op("LayerNormalization", [x, np.float16(1)], [normalized(x, 1).astype(np.float16)])


def test_layer_norm_of_empty_rows():
    unknown = np.full((2, 1), np.nan, np.float32)
    inputs = [floats(2, 0), floats(0)]
    check_op("LayerNormalization", inputs, [floats(2, 0), unknown, unknown], outputs=3)


@pytest.mark.parametrize("shape", [(3, 6, 50, 51), (2, 6, 5), (4000, 6)])
def test_norms_by_channel(shape):
    x, (scale, bias, *moments) = floats(*shape), statistics(6)
    check_op("BatchNormalization", [x, scale, bias, *moments], opset=9)
    check_op("BatchNormalization", [x, scale, bias, *moments], outputs=3, training_mode=1)
    check_op("GroupNormalization", [x, scale, bias], num_groups=2)
    grouped = normalized(x.reshape(shape[0], 3, -1), 2) * scale[:3, None] + bias[:3, None]
    expected = [grouped.reshape(shape).astype(np.float32)]
    check_op("GroupNormalization", [x, scale[:3], bias[:3]], expected, num_groups=3, opset=18)
    if len(shape) > 2:
        check_op("InstanceNormalization", [x, scale, bias], epsilon=0.1)


def test_batch_norm_of_old_opsets_and_mixed_types():
    x = floats(5, 3, 4)
    check_op("BatchNormalization", [x, *statistics(3, 4)], opset=7, spatial=0)
    check_op("BatchNormalization", [floats(7), *statistics(1)])
    scale, bias, mean, variance = inputs = statistics(3)
    own = x.mean((0, 2)), x.var((0, 2))
    y = (normalized(x, (0, 2)) * scale[:, None] + bias[:, None]).astype(np.float32)
    expected = [y, (mean + own[0]) / 2, (variance + own[1]) / 2, *own]
    check_op("BatchNormalization", [x, *inputs], expected, opset=9, outputs=5, momentum=0.5)
    check_op("BatchNormalization", [x.astype(np.float16), *inputs], run_reference)


def test_other_norms():
    x = floats(3, 7, 40, 41)
    x[1] = 0
    check_op("LpNormalization", [x], axis=1, p=1)
    check_op("LpNormalization", [x])
    check_op("MeanVarianceNormalization", [x], [normalized(x, (0, 2, 3), 0).astype(np.float32)])
    check_op("MeanVarianceNormalization", [x], axes=[0, 3])
    check_op("LRN", [x], size=5, alpha=2.0)
    check_op("LRN", [x], size=3, alpha=0.5, beta=0.4, bias=2.0)


def test_an_even_lrn_window_reaches_further_up():
    x = np.array([[1, 2, 3]], np.float32)
    expected = x / np.array([1 + 4, 4 + 9, 9], np.float32)
    check_op("LRN", [x], [expected], size=2, alpha=2.0, beta=1.0, bias=0.0)


def test_errors():
    x, five = floats(2, 6, 3), floats(5)
    assert "must broadcast to [2,6,3]" in op_error("LayerNormalization", [x, five])
    assert "must have [6]" in op_error("InstanceNormalization", [x, five, five])
    assert "must have [6]" in op_error("BatchNormalization", [x, *statistics(5)])
    assert "training_mode" in op_error("BatchNormalization", [x, *statistics(6)], outputs=3)
    message = op_error("GroupNormalization", [x, five, five], num_groups=4)
    assert "6 channels do not divide into 4 groups" in message
    assert "size is 0" in op_error("LRN", [x], size=0)
    assert "p is 3" in op_error("LpNormalization", [x], p=3)
