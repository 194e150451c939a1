import numpy as np
import pytest
from harness import floats, make_model
from onnx.helper import make_node
from oracle import check_model, check_op, one_node, op_error, run_onnxruntime


def random_case(seed):
    random = np.random.default_rng(seed)
    rank = seed % 3 + 1
    kernel = random.integers(2, 5, rank).tolist()
    attributes = {"kernel_shape": kernel, "strides": [int(random.integers(k)) + 1 for k in kernel]}
    if seed % 4 == 3:
        attributes["auto_pad"] = ["SAME_UPPER", "SAME_LOWER", "VALID"][seed // 8 % 3]
    else:
        attributes["pads"] = [int(random.integers(size)) for size in kernel * 2]
        attributes["dilations"] = random.choice([1, 1, 2], rank).tolist()
        attributes["ceil_mode"] = int(random.integers(2))
    image = random.integers(8, [3000, 70, 18][rank - 1], rank)
    return floats(2, 9, *image), attributes


@pytest.mark.parametrize("seed", range(24))
def test_max(seed):
    x, attributes = random_case(seed)
    x = [x, x, x.astype(np.float64), (x * 40).astype(np.int8), x][seed % 5]
    check_op("MaxPool", [x], **attributes)
    check_op("MaxPool", [x], outputs=2, storage_order=seed % 2, **attributes)


@pytest.mark.parametrize("seed", range(24))
def test_average(seed):
    x, attributes = random_case(seed)
    attributes["count_include_pad"] = seed // 2 % 2
    (y,) = check_op("AveragePool", [x], **attributes)
    if seed < 8:
        check_op("AveragePool", [x.astype(np.float64)], [y.astype(np.float64)], 2e-5, **attributes)


@pytest.mark.parametrize("seed", range(8))
def test_norm(seed):
    x, attributes = random_case(seed)
    check_op("LpPool", [x], p=seed // 3 + 1, **attributes)


def test_norm_of_opset_1_takes_a_fraction():
    x = np.float32([[[4, -9]]])
    check_op("LpPool", [x], [np.float32([[[25]]])], opset=1, p=0.5, kernel_shape=[2])


@pytest.mark.parametrize("op", ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
@pytest.mark.parametrize("shape", [(2, 3, 50), (2, 700, 7, 7), (1, 2, 3, 4, 5), (0, 2, 3)])
def test_global(op, shape):
    check_op(op, [floats(*shape)])


@pytest.mark.parametrize("op", ["AveragePool", "MaxPool"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_adaptive_pooling_with_channels_last(op, rank):
    spatial = range(1, rank + 1)
    nodes = [
        make_node("Transpose", ["x"], ["first"], perm=[0, rank + 1, *spatial]),
        make_node(op, ["first"], ["pooled"], kernel_shape=[2] * rank, strides=[2] * rank),
        make_node("Transpose", ["pooled"], ["y"], perm=[0, *(axis + 1 for axis in spatial), 1]),
    ]
    inputs = {"x": floats(2, *[32] * rank, 3)}
    (y,) = check_model(make_model(nodes, inputs, "y"), inputs)
    assert y.shape == (2, *[16] * rank, 3)


def test_max_keeps_nan_and_minus_infinity():
    x = np.float32([[[np.nan, 1, 2, np.nan, -np.inf, -np.inf, 3, 3]]])
    expected = [np.float32([[[np.nan, np.nan, -np.inf, 3]]]), np.int64([[[0, 3, 4, 6]]])]
    for outputs in (1, 2):
        check_op("MaxPool", [x], expected[:outputs], outputs=outputs, kernel_shape=[2], strides=[2])
    check_op("GlobalMaxPool", [x], [np.float32([[[np.nan]]])])


def test_a_window_far_larger_than_the_image():
    big = 2**31 - 1
    attributes = {"kernel_shape": [big] * 3, "strides": [big] * 3, "pads": [9] * 3 + [big - 9] * 3}
    x = floats(1, 1, 2, 2, 2)
    check_op("MaxPool", [x], [x.max(keepdims=True)], **attributes)


@pytest.mark.parametrize("size", [8, 9])
def test_unpool_undoes_a_pool(size):
    x = np.abs(floats(2, 3, size, size))
    attributes = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled = run_onnxruntime(*one_node("MaxPool", [x], outputs=2, **attributes))
    (y,) = check_op("MaxUnpool", [*pooled, np.int64(x.shape)], **attributes)
    assert np.array_equal(y[y != 0], x[y != 0])
    if size == 8:
        check_op("MaxUnpool", pooled, **attributes)


@pytest.mark.parametrize(
    ("op", "more", "attributes", "message"),
    [
        ("MaxPool", [], {}, "kernel_shape is missing"),
        ("MaxPool", [], {"kernel_shape": [2, 2]}, "must have rank 4"),
        ("AveragePool", [], {"kernel_shape": [9]}, "the window spans 9 on axis 2, which has 2"),
        ("LpPool", [], {"kernel_shape": [1], "p": 0}, "p is 0"),
        ("MaxUnpool", [[[[0, 7]]]], {"kernel_shape": [2]}, "is 7, and the unpooled shape [1,1,3]"),
        ("MaxUnpool", [[[[0]]]], {"kernel_shape": [2]}, "must have [1,1,2]"),
        ("MaxUnpool", [[[[0, 1]]], [1, 2, 3]], {"kernel_shape": [2]}, "has 2 on axis 1"),
    ],
)
def test_errors(op, more, attributes, message):
    assert message in op_error(op, [floats(1, 1, 2), *more], **attributes)
