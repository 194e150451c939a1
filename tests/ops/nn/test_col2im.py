import numpy as np
import pytest
from harness import floats
from oracle import check_op, op_error, run_onnxruntime, run_reference


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_col2im(rank):
    rng = np.random.default_rng(rank)
    image, block = rng.integers(7, 11, rank), rng.integers(2, 4, rank)
    strides, dilations, pads = (
        rng.integers(1, 3, rank),
        rng.integers(1, 3, rank),
        rng.integers(0, 3, 2 * rank),
    )
    counts = (image + pads[:rank] + pads[rank:] - dilations * (block - 1) - 1) // strides + 1
    x = floats(2, 3 * block.prod(), counts.prod())
    # With a batch, onnxruntime gives garbage unless the rank is 2.
    oracle = run_onnxruntime if rank == 2 else run_reference
    check_op("Col2Im", [x, image, block], oracle, strides=strides, dilations=dilations, pads=pads)


def test_col2im_keeps_every_bit_of_an_integer():
    x = np.array([[[2**60, 1], [2**60, -5]]])
    check_op("Col2Im", [x, [3], [2]], [np.array([[[2**60, 2**60 + 1, -5]]])])


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 3)])
def test_deform_conv(groups, offset_groups):
    taps = 6 * offset_groups
    inputs = [floats(2, 6, 5, 7), floats(4, 6 // groups, 3, 2), floats(2, 2 * taps, 3, 6) * 2]
    inputs += [floats(4), floats(2, taps, 3, 6)]
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    check_op(
        "DeformConv", inputs, run_reference, group=groups, offset_group=offset_groups, **window
    )


@pytest.mark.parametrize("image", [(1500,), (40, 30), (9, 10, 11)])
def test_deform_conv_without_offsets_is_conv(image):
    rank = len(image)
    x, weights = floats(2, 4, *image), floats(5, 4, *[2] * rank)
    offsets = np.zeros((2, rank * 2**rank, *np.subtract(image, 1)), np.float32)
    check_op("DeformConv", [x, weights, offsets], check_op("Conv", [x, weights]))


def test_errors():
    assert "must have [1,4,9]" in op_error("Col2Im", [floats(1, 4, 8), [4, 4], [2, 2]])
    assert "block_shape holds 0" in op_error("Col2Im", [floats(1, 4, 9), [4, 4], [2, 0]])
    inputs = [floats(1, 1, 3, 3), floats(1, 1, 2, 2), floats(1, 4, 2, 2)]
    assert "must have [1,8,2,2]" in op_error("DeformConv", inputs)
