"""The Tensor view."""

import numpy as np
import pytest
from screen_models import holding
from terminal import DOWN, ENTER, ESCAPE, RIGHT, TAB

NAN_COLOUR, INF_COLOUR = "ff00ff", "ff0000"


def colours(t):
    """In the picture, without its legend."""
    return {c for y in range(5, 22) for x in t.screen.buffer[y].values() for c in (x.fg, x.bg)}


def test_grid_axes_index_and_formats(screen, tmp_path):
    x = np.arange(2 * 3 * 40 * 50, dtype=np.float32).reshape(2, 3, 40, 50)
    t = screen(*holding(tmp_path, x)).press(ENTER).sees("RGB").press(TAB * 3)
    t.sees("^ +1 +50 +51 +52 ").press(DOWN, RIGHT).sees(r"\[0, 0, ↓1, →1\] = 51$").selects("51")
    t.press("]").sees(r"\[0, 1, ↓1, →1\] = 2051$")
    t.press("i1,2,-1,7\r").sees(r"\[1, 2, ↓39, →7\] = 11957$").selects("11957")
    t.press("t").sees(r"\[1, 2, →39, ↓7\]").press("x").sees(r"\[→1, 2, 39, ↓7\]", " 5957 +11957")
    t.press("FF").sees(r"1\.195700e\+04").press("FF").sees("0x463ad400")
    t.press("i9,9,9,9\r").sees(r"is no index of \[2,3,40,50\]")
    t.press("-").sees(r"\[→0, 0, 0, ↓0\]").press("+").sees(r"\[→1, 2, 39, ↓49\]")


def test_one_nan_and_one_inf_survive_shrinking(screen, tmp_path):
    x = np.ones((700, 900), np.float32)
    x[0, 0], x[345, 678], x[600, 11] = 0, np.nan, np.inf
    t = screen(*holding(tmp_path, x)).press(ENTER).sees("shrunk", "1 NaN .* 1 Inf")
    t.until(lambda: {NAN_COLOUR, INF_COLOUR} <= colours(t), "their colours")
    t.press("!").sees(r"\[↓345, →678\] = nan").press("!").sees(r"\[↓600, →11\] = inf")


def test_image_tiles_and_histogram(screen, tmp_path):
    x = np.zeros((1, 20, 20, 3), np.uint8)
    x[0, :, :10, 1] = x[0, :, 10:, 2] = 255
    t = screen(*holding(tmp_path, x)).press(ENTER).sees("RGB from 0 to 255")
    t.until(lambda: {"00ff00", "0000ff"} <= colours(t), "green and blue")
    t.press(TAB).sees("800 ┤█", "╰┬─").press(TAB * 3).sees("planes 0-2 of 3")


def test_it_follows_the_run_unless_pinned(screen):
    t = screen("--demo").press("s2").sees("from #0 Conv").press("s").sees("from #1 Relu")
    t.press("ps").sees("pinned", "3/16", "from #1 Relu").press(ENTER).selects("#1 .*Relu")


def test_heat_and_hist_open_it(screen):
    t = screen("--demo").press(":heat image * 2\r").sees(r"─ image \* 2", "▀", " 1.83")
    t.press("hist image\r").sees("─ image f32", "╰┬─")


@pytest.mark.parametrize(
    "array, shown",
    [
        (np.float32(2.5), r"\[\] = 2.5"),
        (np.zeros((0, 3), np.float32), r"f32\[0,3\][\s\S]*\[\]"),
        (np.array(["one", "t\x1bo"]), r'1 +"t\\x1bo"'),
        (np.array([2**63 - 1, 1]), "0 +9223372036854775807"),
        (np.full((9, 9), np.nan, np.float32), "nothing finite"),
    ],
)
def test_odd_tensors(screen, tmp_path, array, shown):
    t = screen(*holding(tmp_path, array)).press(ENTER).sees(shown)
    t.press_one_by_one("\t]xyt!+-Gg\t\tjl\t")
    assert t.press("q").exit_code() == 0


def test_a_long_vector_is_a_line(screen, tmp_path):
    x = np.linspace(-1, 3, 5000, dtype=np.float32)[None]
    x[0, 2500] = np.nan
    t = screen(*holding(tmp_path, x)).press(ENTER).sees("from -1 up to 3", "1 NaN")
    inked = [
        [x for x, cell in t.screen.buffer[y].items() if "00d7af" in (cell.fg, cell.bg)]
        for y in range(t.screen.lines)
    ]
    starts = [min(columns) for columns in inked if columns]
    assert len(starts) > 10 and starts == sorted(starts, reverse=True)
    t.press(RIGHT, DOWN).sees(r"\[0, ↓53\]")


def test_a_classifier_ends_with_its_top_classes(screen, tmp_path):
    (tmp_path / "digits").write_text("\n".join(f"digit {i}" for i in range(10)))
    t = screen("--demo", columns=80, lines=24).press("c").sees(r"^ 7 +[\d.]+% █{20}")
    t.press(":labels digits\r").sees(r"^ 7 +digit 7 +[\d.]+% █").press(ESCAPE).sees("q quit")
    t.press("2").sees(" Top ", "digit 7", "digit 0")
