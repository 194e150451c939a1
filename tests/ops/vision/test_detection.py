"""Suppression, regions of interest, and sampling at given positions."""

import numpy as np
import pytest
from harness import floats
from oracle import check_op, op_error, run_reference


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("limits", [[0], [7, 0.3], [2**62, 0.5, 0.2]])
def test_suppression(centred, limits):
    boxes = np.abs(floats(2, 2100, 4))
    scores = floats(2, 5, 2100).round(1)  # with many ties
    inputs = [np.array([x], np.float32 if i else np.int64) for i, x in enumerate(limits)]
    check_op("NonMaxSuppression", [boxes, scores, *inputs], center_point_box=centred)


def test_suppression_of_no_boxes():
    inputs = [floats(1, 0, 4), floats(1, 2, 0), np.array([5])]
    check_op("NonMaxSuppression", inputs, [np.zeros((0, 3), np.int64)])


def regions(count):
    rng = np.random.default_rng(count)
    corner = rng.uniform(-8, 40, (count, 2))
    return np.hstack([corner, corner + rng.uniform(0, 30, (count, 2))]).astype(np.float32)


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize(("mode", "samples"), [("avg", 0), ("avg", 2), ("max", 1), ("max", 0)])
def test_roi_align(opset, mode, samples):
    inputs = [floats(2, 19, 20, 23), regions(90), np.arange(90) % 2]
    sizes = {"output_height": 3, "output_width": 5, "spatial_scale": 0.5}
    check_op("RoiAlign", inputs, opset=opset, mode=mode, sampling_ratio=samples, **sizes)


def test_roi_align_of_a_vast_region_visits_only_the_image():
    inputs = [np.ones((1, 1, 4, 4)), np.array([[0, 0, 1e12, 1e12]]), np.array([0])]
    check_op("RoiAlign", inputs, [np.full((1, 1, 1, 1), 25e-24)])


def test_max_roi_pool():
    rois = np.hstack([np.arange(40, dtype=np.float32)[:, None] % 2, regions(40)])
    check_op("MaxRoiPool", [floats(2, 7, 20, 23), rois], pooled_shape=[3, 4], spatial_scale=0.5)


@pytest.mark.parametrize("align", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample(mode, padding, align):
    inputs = [floats(2, 3, 7, 9), floats(2, 31, 30, 2) * 1.5]
    check_op("GridSample", inputs, mode=mode, padding_mode=padding, align_corners=align)


def test_grid_sample_in_other_ranks_and_types():
    check_op("GridSample", [floats(1, 2, 3, 4, 5), floats(1, 4, 3, 2, 3)])
    check_op("GridSample", [floats(1, 2, 5), floats(1, 9, 1)], run_reference, mode="cubic")
    check_op("GridSample", [floats(1, 2, 4, 5), floats(1, 3, 2, 2)], opset=16, mode="bilinear")
    grid = np.array([[[1], [-1], [9], [np.nan], [np.inf]]], np.float32) * 0.9
    x = np.array([[[2**62 + 1, 5]]])
    check_op("GridSample", [x, grid], [np.array([[[5, 2**62 + 1, 0, 0, 0]]])], mode="nearest")
    expected = np.array([[[2, 1, 2, np.nan, 2]]])
    check_op("GridSample", [np.array([[[1.0, 2]]]), grid], [expected], padding_mode="border")


@pytest.mark.parametrize("align", [0, 1])
@pytest.mark.parametrize("size", [[2, 3, 5, 4], [2, 1, 3, 4, 5]])
def test_affine_grid(size, align):
    theta = floats(2, len(size) - 2, len(size) - 1)
    check_op("AffineGrid", [theta, np.array(size)], align_corners=align)


def test_errors():
    x = floats(2, 1, 4, 4)
    assert "is 2, and the batch has 2 images" in op_error("RoiAlign", [x, regions(1), [2]])
    assert "no position" in op_error("RoiAlign", [x, regions(1) * np.inf, [0]])
    assert "must have [1,?,5]" in op_error("NonMaxSuppression", [floats(1, 5, 4), floats(1, 1, 6)])
    assert "must have [2,?,?,2]" in op_error("GridSample", [x, floats(2, 4, 4, 3)])
    assert "must have [3,2,3]" in op_error("AffineGrid", [floats(2, 2, 3), [3, 1, 4, 4]])
