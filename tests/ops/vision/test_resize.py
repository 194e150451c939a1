import numpy as np
import pytest
from harness import F32, ask, floats, make_model, node, save
from oracle import check_op, op_error, run_onnxruntime, run_reference

TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


def f32(*numbers):
    return np.array(numbers, np.float32)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_modes_by_sizes(mode, transform):
    rng = np.random.default_rng([len(mode), len(transform)])
    sizes = np.array([2, 5, 2 * rng.integers(2, 60), 2 * rng.integers(2, 60)])
    inputs = [floats(2, 5, 47, 53), None, None, sizes]
    check_op("Resize", inputs, run_reference, mode=mode, coordinate_transformation_mode=transform)


def test_nearest_by_sizes_breaks_ties_exactly():
    x, to = floats(400, 53), np.arange(78)
    for transform, rounding, sources in [
        ("asymmetric", "round_prefer_floor", (2 * 53 * to + 77) // 156),
        ("half_pixel", "round_prefer_ceil", (2 * to + 1) * 53 // 156),
        ("align_corners", "floor", to * 52 // 77),
    ]:
        attributes = {"nearest_mode": rounding, "coordinate_transformation_mode": transform}
        check_op("Resize", [x, None, None, np.array([400, 78])], [x[:, sources]], **attributes)


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("transform", ["half_pixel", "asymmetric", "tf_half_pixel_for_nn"])
def test_nearest_with_inexact_scales(rounding, transform):
    inputs = [floats(1, 9, 10, 250), f32(), f32(1, 2, 0.7, 0.6)]
    attributes = {"nearest_mode": rounding, "coordinate_transformation_mode": transform}
    oracle = run_onnxruntime
    if (transform, rounding) == ("tf_half_pixel_for_nn", "round_prefer_ceil"):
        # 4.5 / float32(0.6) is 7.4999997, so pixel 7 is the nearest, as in onnxruntime 1.26.
        # Version 1.32 takes that for a tie, and gives pixel 8.
        oracle = [inputs[0]]
        for axis, scale in enumerate(inputs[2]):
            size = inputs[0].shape[axis]
            positions = (np.arange(int(np.float32(size) * scale), dtype=np.float32) + 0.5) / scale
            sources = np.floor(positions.astype(float) + 0.5).astype(int)
            oracle[0] = oracle[0].take(sources, axis, mode="clip") if scale != 1 else oracle[0]
    check_op("Resize", inputs, oracle, opset=11, **attributes)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_antialias_on_chosen_axes(mode, policy):
    inputs = [floats(3, 2, 61, 90), None, None, np.array([17, 23])]
    attributes = {"keep_aspect_ratio_policy": policy, "exclude_outside": int(mode == "cubic")}
    check_op("Resize", inputs, mode=mode, antialias=1, axes=[3, 2], **attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_crop(mode):
    roi = f32(0, 0, -0.21, 0.33, 1, 1, 0.87, 1.29)
    inputs = [floats(1, 2, 9, 8), roi, None, np.array([1, 2, 7, 11])]
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    check_op("Resize", inputs, mode=mode, **crop)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_versions(mode):
    x = floats(1, 2, 7, 9)
    check_op("Resize", [x, f32(1, 1, 0.6, 1.5)], opset=10, mode=mode)
    check_op("Upsample", [x, f32(1, 1, 2, 1.5)], opset=9, mode=mode)
    expected = check_op("Upsample", [x], opset=7, mode=mode, scales=[1.0, 1.0, 3.0, 2.0])
    check_op("Upsample", [x], expected, opset=1, mode=mode, height_scale=3.0, width_scale=2.0)


def test_other_types():
    inputs = [floats(5, 9, 3, dtype=np.float64), None, f32(1.5, 0.5, 1)]
    check_op("Resize", inputs, run_reference, mode="linear")
    for x in np.array([2**62 + 1, -5]), np.array(["a", "bc"], object), np.array([True, False]):
        check_op("Resize", [x, None, f32(2)], [x.repeat(2)])
    x = np.array([[0, 255, 255, 0, 3]], np.uint8)
    for dtype in np.uint8, np.float16:
        check_op("Resize", [x.astype(dtype), None, f32(1, 3)], run_reference, mode="cubic")


def test_empty_inputs_stand_for_omitted_ones():
    check_op("Resize", [floats(2, 3), f32(), f32(), np.array([4, 5])], opset=11)
    check_op("Resize", [floats(0, 3), None, f32(1, 2)], [floats(0, 6)], opset=11)


def test_symbolic_sizes(tmp_path):
    nodes = [node("Resize", ["x", "", "scales"], "y")]
    model = make_model(nodes, {"x": (F32, ["n", "h", "w"])}, "y", {"scales": f32(1, 2, 0.5)})
    tensors = ask(save(tmp_path, model), "shapes")[0]["tensors"]
    assert [t["shape"] for t in tensors if t["name"] == "y"] == [["n", "2*h", "floor(w/2)"]]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([f32(1, 2), np.array([2, 6])], "has both"),
        ([f32()], "has neither"),
        ([f32(2)], "scales has 1 element, and needs 2"),
        ([f32(1, np.nan)], "a scale is nan"),
        ([f32(1, 1e30)], "too large"),
        ([None, np.array([2, -1])], "axis 1 cannot be resized from 3 to -1"),
    ],
)
def test_errors(inputs, message):
    assert message in op_error("Resize", [floats(2, 3), None, *inputs])
