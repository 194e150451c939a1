import numpy as np
import pytest
from harness import floats
from oracle import check_facts, check_op, one_node, op_error, run_onnxruntime, run_reference

AUTO_PADS = ["SAME_UPPER", "SAME_LOWER", "VALID"]


def random_case(seed, transposed):
    """Inputs and attributes, for every kind of group and 1 to 3 spatial axes."""
    random = np.random.default_rng(seed)
    rank = seed % 3 + 1

    def pick(*choices):
        return [int(size) for size in random.choice(choices, rank)]

    groups, inputs, outputs = [(1, 33, 19), (5, 1, 1), (3, 4, 7), (4, 1, 2), (2, 3, 1)][seed % 5]
    kernel, strides = pick(1, 2, 3, 3, 4), pick(1, 1, 2, 3)
    attributes = {"group": groups, "strides": strides, "opset": int(random.choice([7, 11, 22]))}
    if seed % 4 == 3:
        attributes["auto_pad"] = AUTO_PADS[seed // 4 % 3]
        kernel = [max(pair) for pair in zip(kernel, strides, strict=True)] if transposed else kernel
    else:
        attributes |= {"pads": pick(0, 1, 2) + pick(0, 1, 3), "dilations": pick(1, 1, 2)}
        if transposed:
            attributes["output_padding"] = [int(random.integers(step)) for step in strides]
    if seed % 2:
        attributes["kernel_shape"] = kernel
    image = pick(*range(7, [900, 45, 12][rank - 1]))
    channels = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    tensors = [floats(1 + seed % 2, groups * inputs, *image), floats(*channels, *kernel)]
    return tensors + [floats(groups * outputs)] * (seed % 7 > 1), attributes


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("seed", range(45))
def test_random(op, seed):
    inputs, attributes = random_case(seed, op == "ConvTranspose")
    (expected,) = run_onnxruntime(*one_node(op, inputs, **attributes))
    check_op(op, inputs, [expected], **attributes)
    if seed < 15:
        wide = [tensor.astype(np.float64) for tensor in inputs]
        check_op(op, wide, [expected.astype(np.float64)], 2e-5, **attributes)


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((1, 70, 30, 31), (300, 70, 1, 1), {}),
        ((2, 300, 7, 7), (130, 300, 3, 3), {"pads": [1] * 4}),
        ((1, 40, 28, 28), (50, 40, 1, 1), {"strides": [2, 2]}),
        ((1, 3, 99, 99), (16, 3, 7, 7), {"strides": [2, 2], "pads": [3] * 4}),
        ((2, 3, 64, 64), (20, 3, 16, 16), {"strides": [16, 16]}),
        ((3, 600, 1, 1), (40, 600, 1, 1), {}),
        ((1, 96, 57, 57), (96, 1, 3, 3), {"group": 96, "pads": [1] * 4, "strides": [2, 2]}),
        ((1, 700, 7, 7), (700, 1, 3, 3), {"group": 700, "pads": [1] * 4}),
        ((1, 4, 9, 2), (4, 1, 3, 3), {"group": 4, "pads": [1] * 4}),
        ((1, 2, 5), (2, 1, 2), {"group": 2, "dilations": [9000], "pads": [9000, 0]}),
        ((1, 2, 4, 5, 4, 3), (3, 2, 2, 3, 1, 2), {"pads": [1, 0] * 4}),
        ((0, 2, 4, 4), (3, 2, 3, 3), {}),
    ],
)
def test_layers(x, w, attributes):
    check_op("Conv", [floats(*x), floats(*w), floats(w[0])], **attributes)


def test_transposed_in_several_spans():
    check_op("ConvTranspose", [floats(2, 8, 50, 50), floats(8, 20, 4, 4)], strides=[2, 2])


@pytest.mark.parametrize("shape", [[10, 9], [11, 8], [1, 3, 9, 9]])
@pytest.mark.parametrize("auto_pad", ["NOTSET", "SAME_UPPER"])
def test_transposed_to_a_given_shape(shape, auto_pad):
    inputs = [floats(1, 2, 5, 4), floats(2, 3, 3, 3)]
    attributes = {"strides": [2, 2], "auto_pad": auto_pad}
    expected = run_onnxruntime(
        *one_node("ConvTranspose", inputs, output_shape=shape[-2:], **attributes)
    )
    check_op("ConvTranspose", inputs, expected, output_shape=shape, **attributes)


def test_same_padding_with_dilation():
    inputs = [floats(1, 2, 9, 8), floats(3, 2, 3, 2)]
    expected = run_onnxruntime(*one_node("Conv", inputs, dilations=[2, 3], pads=[2, 2, 2, 1]))
    check_op("Conv", inputs, expected, dilations=[2, 3], auto_pad="SAME_LOWER")


def test_half_precision():
    inputs = [floats(1, 8, 9, 9, dtype=np.float16), floats(4, 8, 3, 3, dtype=np.float16)]
    check_op("Conv", inputs, run_reference)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_no_channels_leave_the_bias(op):
    weights = floats(2, 0, 1) if op == "Conv" else floats(0, 2, 1)
    bias = np.float32([3, 4])
    check_op(op, [floats(1, 0, 30), weights, bias], [np.tile(bias[:, None], (1, 1, 30))])


@pytest.mark.parametrize("groups", [1, 8])
def test_infinity_reaches_only_its_windows(groups):
    x, w = floats(1, 8, 12, 12), np.zeros((8, 8 // groups, 3, 3), np.float32)
    x[0, :, 5, 11] = np.inf
    expected = np.zeros_like(x)
    expected[0, :, 4:7, 10:] = np.nan
    check_op("Conv", [x, w], [expected], group=groups, pads=[1] * 4)


def test_symbolic_sizes():
    inputs = [floats(1, 2, 9, 9), floats(4, 2, 3, 3)]
    model, feeds = one_node("Conv", inputs, strides=[2, 1], pads=[1] * 4)
    for axis, name in {0: "N", 2: "H", 3: "W"}.items():
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    (fact,) = check_facts(model, feeds, run_onnxruntime(model, feeds))
    assert fact["shape"] == ["N", 4, "floor((H+1)/2)", "W"]


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("Conv", [(1, 3, 5), (2, 4, 3)], {}, "has 3 channels, and the weights take 4"),
        ("Conv", [(1, 4, 5), (3, 2, 3)], {"group": 2}, "which 2 groups do not divide"),
        ("Conv", [(1, 4, 5), (2, 4, 3)], {"group": 2**62}, "channels"),
        ("Conv", [(1, 1, 2), (1, 1, 3)], {}, "the window spans 3 on axis 2, which has 2"),
        ("Conv", [(1, 1, 5), (1, 1, 3), (2,)], {}, "must have [1]"),
        ("Conv", [(1, 1, 5), (1, 1, 3, 3)], {}, "must have rank 3"),
        ("Conv", [(1, 1, 5), (1, 1, 0)], {}, "no usable kernel on axis 2"),
        ("Conv", [(1, 1, 5), (1, 1, 3)], {"kernel_shape": [2]}, "kernel_shape says 2"),
        ("Conv", [(1, 1, 5), (1, 1, 3)], {"strides": [0]}, "strides is [0]"),
        ("Conv", [(1, 1, 5), (1, 1, 3)], {"pads": [1]}, "must have 2 numbers for each"),
        ("Conv", [(1, 1, 5), (1, 1, 3)], {"pads": [2**62, 0]}, "at most 2147483647"),
        ("Conv", [(1, 1, 5), (1, 1, 3)], {"strides": [1], "dilations": [1, 1]}, "has rank 1"),
        ("ConvTranspose", [(1, 3, 5), (2, 4, 3)], {}, "has 3 channels, and the weights take 2"),
        ("ConvTranspose", [(1, 1, 2), (1, 1, 1)], {"pads": [2, 2]}, "the shape [1,1,-2]"),
    ],
)
def test_errors(op, shapes, attributes, message):
    assert message in op_error(op, [floats(*shape) for shape in shapes], **attributes)
