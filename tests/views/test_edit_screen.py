"""Edits on the screen."""

from harness import F32, make_model, node, save


def test_a_key_repairs_and_quitting_asks(screen, tmp_path):
    nodes = [node("Clip", "x", "y", min=0.0)]
    t = screen(save(tmp_path, make_model(nodes, {"x": (F32, [2])}, {"y": (F32, [2])})))
    t.press("6").sees("F: give the attribute as an input").press("F").sees("1 unsaved edit")
    t.press("1").sees(r"\*.*Clip").press("q").sees("leave with 1 unsaved edit")
    t.press(":quit\r").sees("Quit again")
