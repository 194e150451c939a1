"""`hist`, `heat`, PNG files, the lanes of `list` and a profile's live memory."""

import numpy as np
import pytest
from harness import F32, ask, floats, make_model, node, save, show
from PIL import Image


def holding(folder, array):
    return save(folder, make_model([node("Identity", "x", "y")], {}, "y", {"x": array}))


def dumped(folder, array, clause=""):
    ask(holding(folder, array), f"dump x {clause} {folder}/x.png")
    return np.asarray(Image.open(folder / "x.png"))


def test_hist_counts_as_numpy_does(tmp_path):
    x = floats(5000)
    x[:3] = np.nan, np.inf, -np.inf
    reply = ask(holding(tmp_path, x), "hist x bins 17")[0]
    counts, edges = np.histogram(x[3:].astype(np.float64), 17)
    assert (reply["counts"], reply["nan"], reply["inf"]) == (counts.tolist(), 1, 2)
    np.testing.assert_allclose(reply["edges"], edges)


def test_integers_get_whole_bins(tmp_path):
    reply = ask(holding(tmp_path, np.int64([3, 5, 5, 6])), "hist x")[0]
    assert (reply["edges"], reply["counts"]) == ([2.5, 3.5, 4.5, 5.5, 6.5], [1, 0, 2, 1])


def test_heat_keeps_a_nan_and_a_peak_when_it_shrinks(tmp_path):
    x = np.zeros((1000, 1000), np.float32)
    x[1, 1], x[500, 501], x[999, 999] = np.inf, np.nan, 7
    model = holding(tmp_path, x)
    reply = ask(model, "heat x")[0]
    assert [reply[key] for key in ("picture", "low", "high", "nan", "inf")] == ["plane", 0, 7, 1, 1]
    rows = show(model, "heat x").stdout.splitlines()[1:-1]
    assert (rows[0][0], rows[len(rows) // 2].count("N"), rows[-1][-1] in "█#") == ("I", 1, True)


@pytest.mark.parametrize("channels_first", [False, True])
def test_an_image_is_written_pixel_for_pixel(tmp_path, channels_first):
    image = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    x = image.transpose(2, 0, 1)[None] if channels_first else image
    np.testing.assert_array_equal(dumped(tmp_path, x), image)


def test_png_of_a_plane_tiles_and_a_histogram(tmp_path):
    x = np.float32([[[0, 1], [np.nan, np.inf]], [[1, 1], [1, 1]]])
    plane = dumped(tmp_path, x, "as plane")
    assert (plane[-1, 0].tolist(), plane[-1, -1].tolist()) == ([255, 0, 255], [255, 0, 0])
    assert plane[0, 0].sum() < plane[0, -1].sum()
    assert dumped(tmp_path, x).size > 2 * plane.size
    bars = (dumped(tmp_path, x, "as hist") != 255).any(axis=2).sum(axis=0)
    assert bars[-2] == pytest.approx(5 * bars[0], abs=5)


@pytest.mark.parametrize(
    "array", [np.float64([-1.7e308, 1.7e308]), np.float64([0, 5e-324]), np.float32(1), np.True_]
)
def test_extremes_are_drawn(tmp_path, array):
    commands = ["hist x", "heat x", "heat x as tiles", f"dump x as hist {tmp_path}/x.png"]
    assert sum(ask(holding(tmp_path, array), *commands)[0]["counts"]) == array.size


@pytest.mark.parametrize(
    "command, message",
    [
        ("heat x as image", "an axis of length 3"),
        ("heat x as oil", "plane, tiles, image and line"),
        ("heat x[:0]", "numbers in it"),
        ("hist x bins 0", "from 1 to 256"),
    ],
)
def test_errors(tmp_path, command, message):
    assert message in ask(holding(tmp_path, floats(4, 4)), command, code=2)[0]["error"]


@pytest.fixture
def skipping(tmp_path):
    nodes = [node("Relu", "x", "a"), node("Neg", "a", "b"), node("Abs", "b", "c")]
    nodes += [node("Add", "a c", "d"), node("ReduceSum", "d", "y")]
    return save(tmp_path, make_model(nodes, {"x": (F32, [1000])}, "y"))


def test_list_has_lanes(skipping, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    rows = show(skipping, "list").stdout.splitlines()
    assert [row[7:10] for row in rows] == ["o  ", "+-o", "| o", "o-'", "o  "]


def test_profile_has_live_memory(skipping):
    rows = ask(skipping, "profile 1")[0]["nodes"]
    assert [row["live_bytes"] for row in rows] == [4000, 8000, 12000, 12000, 4004]


def test_a_long_vector_is_a_line_and_a_matrix_is_refused_as_one():
    line, plane = ask("--demo", "heat reshape(image, [-1])", "heat reshape(image, [-1]) as plane")
    assert (line["picture"], plane["picture"]) == ("line", "plane")
    assert (line["low"], line["high"]) == (plane["low"], plane["high"])
    assert "needs a vector" in ask("--demo", "heat image as line", code=2)[0]["error"]
