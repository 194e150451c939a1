import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import floats
from oracle import check_model, check_op, one_node, op_error, run_onnxruntime, run_reference

MS = {"domain": "com.microsoft"}
BYTES = [np.uint8, np.int8]
PAIRS = [(a, b) for a in BYTES for b in BYTES]
f32 = np.float32


def integers(dtype, *shape, seed=0):
    info = ml_dtypes.iinfo(dtype)
    numbers = np.random.default_rng([seed, *shape]).integers(info.min, info.max + 1, shape)
    return np.asarray(numbers).astype(dtype)


def scales(*shape, size=0.02):
    return np.asarray((np.abs(floats(*shape, seed=7)) + 0.5) * size, f32)


def check_rounded(op, inputs, **details):
    """onnxruntime rearranges the arithmetic, so a value next to a tie may round the other way."""
    expected = run_onnxruntime(*one_node(op, inputs, **details))[0]
    difference = check_op(op, inputs, [expected], 0.02, **details)[0].astype(int) - expected
    assert np.abs(difference).max() <= 1
    assert np.mean(difference != 0) <= 0.01
    assert len(np.unique(expected)) > 3


GRANULARITIES = [
    ((), {}),
    ((1,), {}),
    ((50,), {}),
    ((301,), {"axis": -1}),
    ((3, 4, 301), {"block_size": 16}),
    ((3, 50, 10), {"axis": 2, "block_size": 32}),
]


@pytest.mark.parametrize("dtype", [*BYTES, np.int16, np.uint16])
@pytest.mark.parametrize("shape, attributes", GRANULARITIES)
def test_there_and_back(dtype, shape, attributes):
    rest = [scales(*shape), integers(dtype, *shape)]
    y = check_op("QuantizeLinear", [floats(3, 50, 301), *rest], **attributes)[0]
    check_op("DequantizeLinear", [y, *rest], tolerance=0, **attributes)


@pytest.mark.parametrize(
    "name", ["int4", "uint4", "int2", "uint2", "float8_e4m3fn", "float8_e5m2fnuz", "float4_e2m1fn"]
)
def test_narrow_types(name):
    dtype = getattr(ml_dtypes, name)
    rest = [
        scales(5, 3, size=0.3),
        integers(dtype, 5, 3) if "int" in name else np.zeros((5, 3), dtype),
    ]
    details = {"oracle": run_reference, "opset": 25, "block_size": 8, "tolerance": 0}
    y = check_op("QuantizeLinear", [floats(5, 21), *rest], **details)[0]
    check_op("DequantizeLinear", [y, *rest], **details)


def test_ties_go_to_even_and_the_rest_saturates():
    x = np.array([0.5, 1.5, 2.5, -0.5, 1e30, -1e30, np.inf, -np.inf], f32)
    expected = np.array([1, 3, 3, 1, 127, -128, 127, -128], np.int8)
    for details in {"opset": 10}, MS:
        check_op("QuantizeLinear", [x, f32(1), np.int8(1)], [expected], **details)


@pytest.mark.parametrize("dtype", [*BYTES, np.int16])
def test_nan_becomes_zero_and_leaves_its_neighbours(dtype):
    x = np.tile(f32([np.nan, 3, -np.nan, 4.5]), 50)
    expected = np.tile(np.array([0, 10, 0, 11], dtype), 50)
    check_op("QuantizeLinear", [x, f32(1), dtype(7)], [expected])


def test_precision_of_the_division():
    inputs = [f32([2049]), f32(1), np.int16(0)]
    check_op("QuantizeLinear", inputs, [np.int16([2049])], opset=23)
    check_op("QuantizeLinear", inputs, [np.int16([2048])], opset=23, precision=10)


@pytest.mark.parametrize(
    "x", [floats(70, 501), np.abs(floats(9)), -np.abs(floats(9)), np.zeros(3, f32), f32(2)]
)
def test_dynamic(x):
    check_op("DynamicQuantizeLinear", [x], outputs=3, tolerance=0)


PRODUCTS = [
    ((200, 531), (531, 131)),
    ((2, 1, 7, 33), (3, 33, 18)),
    ((3, 5, 300), (300, 2)),
    ((9,), (2, 9, 5)),
    ((4, 9), (9,)),
    ((3, 0), (0, 4)),
    ((0, 3), (3, 4)),
]


@pytest.mark.parametrize("types", PAIRS)
@pytest.mark.parametrize("shapes", PRODUCTS)
def test_matmul_integer(types, shapes):
    a, b = integers(types[0], *shapes[0]), integers(types[1], *shapes[1])
    a_zero = integers(types[0], *((*a.shape[:-1], 1) if a.ndim > 1 else ()), seed=1)
    b_zero = integers(types[1], *(b.shape[-1:] if b.ndim > 1 else ()), seed=2)
    expected = (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)
    check_op("MatMulInteger", [a, b, a_zero[:, 0] if a.ndim == 2 else a_zero, b_zero], [expected])


@pytest.mark.parametrize("columns", [1, 16])
@pytest.mark.parametrize("depth", [64, 70000])
def test_sums_never_saturate_and_wrap_at_32_bits(depth, columns):
    a, b = np.full((1, depth), 255, np.uint8), np.full((depth, columns), 127, np.int8)
    expected = np.full((1, columns), 255 * 127 * depth).astype(np.int32)
    check_op("MatMulInteger", [a, b], [expected])


# onnxruntime's kernels for int8 weights saturate unless those keep to 7 bits.
def weights(dtype, *shape):
    return integers(dtype, *shape) // 2


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("line", [(), (70,)])
def test_scaled_products(dtype, line):
    a = [integers(np.uint8, 2, 19, 45), scales(), np.uint8(120)]
    b = [weights(dtype, 45, 70), scales(*line), weights(dtype, *line)]
    y = [f32(0.7), np.uint8(128)]
    check_rounded("QLinearMatMul", a + b + y)
    check_op("MatMulIntegerToFloat", [a[0], b[0], a[1], b[1], a[2], b[2], floats(70)], **MS)
    check_op("DynamicQuantizeMatMul", [floats(2, 19, 45), *b, floats(70)], **MS)
    bias = integers(np.int16, 70).astype(np.int32)
    check_op("QGemm", [a[0][0], *a[1:], *b, bias], alpha=0.5, **MS)
    turned = [a[0][0].T, *a[1:], b[0].T, *b[1:], bias, *y]
    check_rounded("QGemm", turned, transA=1, transB=1, **MS)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("line", [(), (28,)])
def test_quantized_lstm(dtype, line):
    w, r = weights(dtype, 2, 10, 28), weights(dtype, 2, 7, 28)
    rest = [scales(2, *line, size=0.01), np.full((2, *line), 0 if dtype == np.int8 else 64, dtype)]
    inputs = [floats(6, 3, 10), w, r, floats(2, 56), None, floats(2, 3, 7), None, None, *rest * 2]
    attributes = {"direction": "bidirectional", "hidden_size": 7, "outputs": 3, **MS}
    check_op("DynamicQuantizeLSTM", inputs, **attributes)
    inputs[8] = scales(2, 5)
    assert "must have [2,28]" in op_error("DynamicQuantizeLSTM", inputs, **attributes)


def test_float8_product():
    e4m3 = ml_dtypes.float8_e4m3fn
    a, b, zero = floats(4, 6).astype(e4m3), floats(6, 5).astype(e4m3), np.zeros((), e4m3)
    expected = (a.astype(f32) @ b.astype(f32) / 4).astype(e4m3)
    check_op("QLinearMatMul", [a, f32(2), zero, b, f32(0.5), zero, f32(4), zero], [expected])


CONVOLUTIONS = [
    ((2, 62, 13, 12), (14, 31, 3, 3), {"group": 2, "pads": [1, 0, 2, 1]}),
    ((1, 64, 9, 12), (20, 64, 3, 3), {"pads": [1, 1, 1, 1]}),
    ((1, 300, 9, 9), (7, 300, 1, 1), {"strides": [2, 1]}),
    ((1, 8, 17, 15), (8, 1, 3, 3), {"group": 8, "auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ((2, 90, 80), (5, 90, 3), {"dilations": [2], "pads": [2, 2]}),
    ((1, 11, 5, 6, 7), (4, 11, 3, 3, 3), {"auto_pad": "SAME_LOWER"}),
]


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("image, kernel, attributes", CONVOLUTIONS)
def test_convolutions(dtype, image, kernel, attributes):
    x, w, filters = integers(dtype, *image), integers(dtype, *kernel), kernel[0]
    x_zero, w_zero = integers(dtype), integers(dtype, filters)
    centered = [x.astype(f32) - x_zero, (w.T.astype(f32) - w_zero).T]
    wide = [side.astype(np.float64) for side in centered]
    expected = run_reference(*one_node("Conv", wide, **attributes))[0].astype(np.int32)
    check_op("ConvInteger", [x, w, x_zero, w_zero], [expected], **attributes)

    x, bias = integers(np.uint8, *image), integers(np.int16, filters).astype(np.int32)
    w = [weights(dtype, *kernel), scales(filters), dtype(0 if dtype == np.int8 else 64)]
    rest = [scales(), np.uint8(125), *w, f32(0.5), np.uint8(128), bias]
    check_rounded("QLinearConv", [x, *rest], **attributes)
    check_rounded(
        "QLinearConv", [np.moveaxis(x, 1, -1), *rest], channels_last=1, **attributes, **MS
    )


@pytest.mark.parametrize("dtype", BYTES)
def test_qlinear_family(dtype):
    middle = dtype(3 if dtype == np.int8 else 120)
    x = [integers(dtype, 2, 6, 11, 12), f32(0.031), middle]
    other = [integers(dtype, 6, 1, 12), f32(0.017), dtype(90)]
    y, unit = [f32(0.0437), middle], [f32(1 / 256), dtype(np.iinfo(dtype).min)]
    check_rounded("QLinearAdd", x + other + y, **MS)
    check_rounded("QLinearMul", x + other + y, **MS)
    check_rounded("QLinearSigmoid", x + unit, **MS)
    check_rounded("QLinearLeakyRelu", x + y, alpha=0.2, **MS)
    check_rounded("QLinearConcat", [*y, *x, x[0][:, :2], *other[1:]], axis=1, **MS)
    check_rounded("QLinearWhere", [floats(11, 1) > 0, *x, *other, *y], **MS)
    for last in 0, 1:
        check_rounded("QLinearGlobalAveragePool", x + y, channels_last=last, **MS)
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
        check_rounded("QLinearAveragePool", x + y, channels_last=last, **window, **MS)

    # onnxruntime has no kernel for the mean, and computes the softmax from a rounded table.
    real = (x[0].astype(np.float64) - middle) * x[1]
    mean = np.rint(real.mean((1, 3)) / y[0]) + middle
    check_op("QLinearReduceMean", x + y, [mean.astype(dtype)], axes=[1, 3], keepdims=0, **MS)
    for opset, axes in (11, (2, 3)), (13, 2):
        shares = np.rint(np.exp(real) / np.exp(real).sum(axes, keepdims=True) * 256) + unit[1]
        model, feeds = one_node("QLinearSoftmax", x + unit, axis=2, **MS)
        model.graph.node[0].attribute.append(onnx.helper.make_attribute("opset", opset))
        check_model(model, feeds, [shares.astype(dtype)])


def nibbles(rows):
    return np.stack([rows & 15, rows >> 4], -1).reshape(len(rows), -1)


def packed_inputs(rows, depth, columns, bits, block):
    blocks = -(-depth // block)
    data = integers(np.uint8, columns, blocks, block * bits // 8)
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block, **MS}
    return [floats(*rows, depth), data, scales(columns, blocks)], blocks, attributes


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(
    "sizes", [((2, 21), 700, 450, 32), ((1,), 75, 9, 16), ((5,), 300, 33, 128)]
)
def test_matmul_nbits(bits, sizes):
    rows, depth, columns, block = sizes
    inputs, blocks, attributes = packed_inputs(rows, depth, columns, bits, block)
    check_op("MatMulNBits", inputs, **attributes)
    zeros = integers(np.uint8, columns, -(-blocks * bits // 8))
    check_op("MatMulNBits", [*inputs, zeros, None, floats(columns)], **attributes)


def test_matmul_nbits_with_float_zeros_and_groups():
    inputs, blocks, attributes = packed_inputs((7,), 96, 20, 4, 32)
    check_op("MatMulNBits", [*inputs, floats(20, blocks) + 8], **attributes)
    groups = np.random.default_rng(0).permutation(np.arange(96, dtype=np.int32) // 32)
    # With groups, onnxruntime misreads packed zero points, so it is given them unpacked.
    packed = integers(np.uint8, 20, 2)
    zeros = nibbles(packed)[:, :blocks].astype(f32)
    expected = check_op("MatMulNBits", [*inputs, zeros, groups], **attributes)
    check_op("MatMulNBits", [*inputs, packed, groups], expected, **attributes)
    groups[5] = 3
    message = op_error("MatMulNBits", [*inputs, None, groups], **attributes)
    assert "element [5] of input 4 is 3, and a column has 3 blocks" in message
    assert "must hold 20 by 3" in op_error("MatMulNBits", [*inputs[:2], scales(20)], **attributes)
    assert "3 bits are not" in op_error("MatMulNBits", inputs, **attributes | {"bits": 3})


@pytest.mark.parametrize("bits", [4, 8])
def test_gather_packed_rows(bits):
    inputs = [integers(np.uint8, 9, 8 * bits), np.array([[8, 0], [-2, 3]]), scales(9, 4)]
    attributes = {"bits": bits, "block_size": 16, **MS}
    check_op("GatherBlockQuantized", inputs, **attributes)
    check_op("GatherBlockQuantized", [*inputs, integers(np.uint8, 9, bits // 2)], **attributes)


def test_each_row_of_packed_zero_points_starts_a_byte():
    """onnxruntime asks for this shape, and then reads it as if the rows ran on."""
    data, scale, zeros = integers(np.uint8, 9, 24), scales(9, 3), integers(np.uint8, 9, 2)
    whole = (nibbles(data).astype(f32) - nibbles(zeros)[:, :3].repeat(16, 1)) * scale.repeat(16, 1)
    check_op(
        "GatherBlockQuantized", [data, [3, 8], scale, zeros], [whole[[3, 8]]], block_size=16, **MS
    )


@pytest.mark.parametrize("along", [0, 1, 2])
def test_gather_int4(along):
    data, zeros = integers(ml_dtypes.int4, 20, 40, 19), integers(ml_dtypes.int4, 20, 3, 19)
    indices, scale = np.array([[18, 0, -1]]), scales(20, 3, 19)
    whole = (data.astype(f32) - zeros.astype(f32).repeat(16, 1)[:, :40]) * scale.repeat(16, 1)[
        :, :40
    ]
    expected = [whole.take(indices, along)]
    check_op(
        "GatherBlockQuantized",
        [data, indices, scale, zeros],
        expected,
        gather_axis=along,
        block_size=16,
        **MS,
    )


U8 = integers(np.uint8, 4, 6)


@pytest.mark.parametrize(
    "op, inputs, details, message",
    [
        ("QuantizeLinear", [floats(4, 6), scales(4)], {}, "[4], and must have [6]"),
        ("QuantizeLinear", [floats(4, 6), scales(4, 3)], {"block_size": 4}, "must have [4,2]"),
        ("QuantizeLinear", [floats(4), scales(4)], {}, "no axis 1"),
        ("QuantizeLinear", [floats(4), f32(1), np.int8(0)], {"output_dtype": 2}, "must be uint8"),
        ("DequantizeLinear", [U8, f32(1), np.int8(0)], {}, "input 2 is int8, and must be uint8"),
        ("MatMulInteger", [U8, U8], {}, "MatMul: "),
        ("MatMulInteger", [U8, U8.T, U8[0]], {}, "[6], and must have [4]"),
        ("MatMulInteger", [U8, U8.T, U8], {}, "must broadcast to [4,1]"),
        ("ConvInteger", [U8[None], U8[None], None, U8[0]], {}, "[6], and must have [1]"),
        ("QLinearAdd", [U8, None, None, U8, f32(1), None, f32(1)], MS, "input 1 is missing"),
        ("QLinearConcat", [f32(1), U8[0, 0], U8, f32(1), U8[0, 0], U8], MS, "3 for each"),
    ],
)
def test_errors(op, inputs, details, message):
    assert message in op_error(op, inputs, **details)
