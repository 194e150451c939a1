"""Scripts, a breakpoint's commands and the shell, at the prompt and on the full screen."""

import signal

import pytest
from harness import F32, make_model, node, save
from terminal import CTRL_C, CTRL_U, TAB

READY = r"\(onnxview\)\s*\Z"


@pytest.mark.parametrize("mode, opening", [("--plain", ""), ("--seed=0", ":")])
def test_commands_and_source(start, tmp_path, mode, opening):
    (tmp_path / "lines.txt").write_text("print 6 * 7\nrun\n")
    t = start("--demo", mode, lines=70).sees(f"q quit|{READY}")
    t.press(opening, "break #1\r", "commands\r").sees("type the commands for breakpoint 1")
    t.press("print $ + 1\r", "end\r", "source lines.txt\r")
    t.sees(r"\$1 = i64\[\]  42", "breakpoint 1, before #1", r"\$2 = i64\[\]  43")
    assert t.press("exit\r").exit_code() == 0


def test_the_plain_prompt_lends_its_terminal(start):
    t = start("--demo", "--plain").sees(READY)
    t.press('!echo a$((1 + 1)); read word; echo "<$word>"\r').sees("^a2")
    t.press("typed\r").sees("<typed>", READY)


def test_a_shell_command_leaves_the_screen_whole(screen):
    t = screen("--demo", lines=50).press(":")
    t.press("!printf '\\033[9J%s\\n' A; echo B$((1 + 1)) >&2; echo C$((1 + 1)) >/dev/tty\r")
    t.sees(r"\\x1b\[9JA", "B2", "status")
    assert b"\x1b[9J" not in t.output and b"C2" not in t.output
    t.press("!sleep 1000\r").sees("Ctrl-C stops").press(CTRL_C).sees("interrupted")


def test_tab_offers_nothing_that_a_shell_would_obey(screen, tmp_path):
    nodes = [node("Neg", "pixels", ["out|touch made"]), node("Neg", "pixels", ["output"])]
    (tmp_path / "page$(touch made)").touch()
    (tmp_path / "plain.txt").touch()
    t = screen(save(tmp_path, make_model(nodes, {"pixels": (F32, [1])}, "output"))).press(":")
    for typed, completed in [
        ("pipe backt", "pipe backtrace"),
        ("pipe print ou", "pipe print output"),
        ("pipe list | grep p", r"pipe list \| grep plain.txt"),
        ("!cat p", "!cat plain.txt"),
        ("watch ou", "watch output"),
    ]:
        t.press(typed, TAB).sees(rf"\(onnxview\) {completed}").press(CTRL_U)
        t.sees(r"\(onnxview\)$")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_the_screen_leaves_no_half_written_file(screen, tmp_path, number):
    nodes = [node("RandomNormal", "", "y", shape=[2000, 2000])]
    t = screen(save(tmp_path, make_model(nodes, "", "y"))).press(":dump y y.csv\r")
    t.until(lambda: list(tmp_path.glob("*.part"))).process.send_signal(number)
    assert t.exit_code() == -number
    assert not list(tmp_path.glob("y.csv*"))
