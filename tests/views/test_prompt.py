"""The plain prompt, and the console inside the screen."""

import json
import signal

import numpy as np
import pytest
from harness import F32, make_model, node, save, wait_for_held_signal, wait_for_stalled_write
from screen_models import counting_loop, holding
from terminal import (
    CTRL_C,
    CTRL_D,
    CTRL_R,
    CTRL_U,
    CTRL_X,
    DELETE,
    ENTER,
    ESCAPE,
    LEFT,
    PAGE_UP,
    TAB,
    UP,
)

READY = r"\(onnxview\)\s*\Z"


@pytest.mark.parametrize("option, term", [("--plain", "xterm"), ("--seed=0", "dumb")])
def test_enter_repeats_and_failures_do_not_count(start, option, term):
    t = start("--demo", option, TERM=term).sees(READY)
    t.press("step\r").sees("#0 Conv", READY).press(ENTER).sees("#1 Relu", READY)
    t.press("nonsense\r").sees("there is no command", READY).press(CTRL_D)
    assert t.exit_code() == 0
    assert b"\x1b[?1049h" not in t.output


def test_an_unknown_terminal_gets_the_prompt(start):
    start("--demo", TERM="no-such-terminal").sees("here is the plain prompt", READY)


def test_json_on_a_terminal(start):
    t = start("--demo", "--json").sees(READY).press("print 1 + 2\r").sees(r"^\{.*\}$", READY)
    assert json.loads(next(x for x in t.lines if x.startswith("{")))["values"] == 3


def test_no_model_points_to_the_demo(start):
    assert start().sees("--demo").exit_code() == 2


def test_a_missing_model_is_an_error_before_the_screen(start):
    t = start("absent.onnx").sees("error: .*absent.onnx")
    assert t.exit_code() == 2
    assert b"\x1b[?1049h" not in t.output


def test_history_persists_between_prompt_and_screen(start, screen, tmp_path):
    t = start("--demo", "--plain").sees(READY).press("print 6 * 7\r").sees("42", READY)
    assert t.press("quit\r").exit_code() == 0
    assert (tmp_path / ".local/state/onnxview/history").read_text() == "print 6 * 7\nquit\n"
    t = screen("--demo").press(":", UP, UP).sees(r"\(onnxview\) print 6 \* 7")
    t.press(ESCAPE).sees("q quit").press(":", CTRL_R, "6 *").sees("reverse-i-search.*print 6")
    t.press(ENTER).sees(r"\]  42")


@pytest.mark.parametrize("mode", ["--plain", "--seed=0"])
def test_start_up_commands_run_and_a_failure_stays(start, tmp_path, mode):
    (tmp_path / "settings/onnxview").mkdir(parents=True)
    (tmp_path / "settings/onnxview/init").write_text("# a comment\n\nbreak #3\n")
    home = str(tmp_path / "settings")
    t = start("--demo", mode, "--ex", "nonsense", "--ex", "run", XDG_CONFIG_HOME=home, lines=70)
    t.sees("there is no command", "breakpoint 1, before #3")
    assert t.press("q\r").exit_code() == 0


def test_ctrl_c_drops_the_line_and_stops_a_run(start, tmp_path):
    t = start(counting_loop(tmp_path, 10**15), "--plain", "-ix=[0]").sees(READY)
    t.press("step 9\r").sees("iteration 4", READY)
    t.press("half a line").sees("half a line").press(CTRL_C)
    t.sees(r"^\(onnxview\) half a line\^C\n" + READY)
    t.press("continue\r").sees(r"continue\s*\Z").until(lambda: t.screen.cursor.x == 0)
    t.press(CTRL_C).sees("interrupted", READY).press("print $iter >= 4\r").sees("true")


def test_ctrl_c_during_a_long_answer_keeps_the_session(start, tmp_path):
    t = start(*holding(tmp_path, np.zeros(50_000, np.float32)), "--json").sees(READY)
    t.press("print x\r")
    wait_for_stalled_write(t.process, t.master)
    t.press(CTRL_C)
    wait_for_held_signal(t.process, signal.SIGINT)
    t.sees(r"^(\^C)?\(onnxview\) \^C\n" + READY).press("print 6 * 7\r").sees(":42", READY)


@pytest.mark.parametrize("mode, opening", [("--plain", ""), ("--seed=0", ":")])
def test_a_prefix_key_ends_a_history_search(start, mode, opening):
    t = start("--demo", mode).sees(f"q quit|{READY}").press(opening, "print 6 * 7\r")
    t.sees(r"\]  42\s+\(onnxview\)$").press(CTRL_R, "7").sees("reverse-i-search")
    t.press(CTRL_X, "1", ENTER).sees(r"\]  102")


def test_completion(screen, tmp_path):
    nodes = [node("Relu", ["pixels"], ["odd name"], name="/first/Relu")]
    nodes.append(node("Neg", ["odd name"], ["result"], name="/second/Neg"))
    (tmp_path / "samples").mkdir()
    (tmp_path / "samples/cat.npy").touch()
    t = screen(save(tmp_path, make_model(nodes, {"pixels": (F32, ["batch"])}, "result")))
    t.press(":")
    for typed, completed in [
        ("backt", "backtrace"),
        ("info ini", "info initializers"),
        ("until /s", "until /second/Neg"),
        ("break op:N", "break op:Neg"),
        ("print/x max(res", r"print/x max\(result"),
        ("print od", "print `odd name`"),
        ("print `odd n", "print `odd name`"),
        ("input pi", "input pixels"),
        ("input pixels=sam\tc", "input pixels=samples/cat.npy"),
        ("dim b", "dim batch"),
        ("help rev", "help reverse-continue"),
    ]:
        t.press(typed, TAB).sees(rf"\(onnxview\) {completed}").press(CTRL_U)
        t.sees(r"\(onnxview\)$")
    t.press("until /", TAB).sees("/first/Relu +/second/Neg")


def test_editing_and_scrollback(screen):
    t = screen("--demo").press(":print 1x0 + 5", LEFT * 6, DELETE, ENTER).sees(r"\]  15")
    t.press("help\r").sees("help COMMAND", "lines above").loses(r"\]  15")
    t.press(PAGE_UP * 20).sees(r"\]  15").press(ESCAPE).sees("q quit")
    t.press("o").sees("─ Console", "help COMMAND").press("/10 + 5\r").selects("print 10")


def test_wide_characters_keep_the_cursor_in_place(screen):
    t = screen("--demo").press(":print 漢字", LEFT).sees("漢字")
    t.until(lambda: t.screen.cursor.x == len(" (onnxview) print ") + 2)
