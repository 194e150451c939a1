"""Terminals of every kind, long work, and leaving the terminal as it was found."""

import os
import random
import re
import signal

import pytest
from harness import F32, PROGRAM, make_model, node, save
from screen_models import counting_loop
from terminal import CTRL_C, CTRL_Z, ENTER, FRAME_BEGINS, FRAME_ENDS


def test_long_work_keeps_the_screen_alive_and_stops(screen, tmp_path):
    t = screen(counting_loop(tmp_path, 10**15), "-ix=[0]").press("c")
    t.sees("continue .*Ctrl-C stops", r"iteration \d\d+").press("7").sees("Operators")
    t.press(CTRL_C).sees("interrupted").loses("Ctrl-C stops")
    t.press(":print $iter > 9\r").sees("true").press("continue\r").sees("Ctrl-C stops")
    t.press(CTRL_C).loses("Ctrl-C stops")


def test_a_tensor_that_takes_long_can_be_left_or_stopped(screen, tmp_path):
    t = screen(counting_loop(tmp_path, 10**15), "-ix=[0]").press("G", ENTER)
    t.sees("computing", r"\d[kM] nodes .*Ctrl-C stops").press(CTRL_C).sees("interrupted")
    t.press("1").sees("▾ Loop").press("2").sees("Ctrl-C stops").press("1").loses("Ctrl-C stops")
    assert t.press("c").sees("Ctrl-C stops").press("q").exit_code() == 0


def test_any_size_and_any_key(screen):
    t = screen("--demo", "--ex", "profile 1", "--ex", "diff f16", "--ex", "step").sees(r"\) step")
    chance = random.Random(0)
    keys = "1234567?o" * 2 + "\t\t\t\r\rjjkhl[]{}<>-+. aAbdJKgGsSnutxyvpFI!"
    for columns, lines in [(1, 1), (20, 6), (21, 9), (300, 7), (24, 90), (80, 24), (150, 20)]:
        t.resize(columns, lines)
        t.press_one_by_one(chance.choices(keys, k=60))
    t.resize(130, 40)
    t.press(CTRL_C * 2, "1").until(lambda: t.lines[-1].endswith("q quit "), "the new size")
    assert t.press("q").exit_code() == 0


@pytest.mark.parametrize(
    "variables, allowed",
    [
        ({"NO_COLOR": "1"}, {"default"}),
        ({"TERM": "vt100"}, {"default"}),
        ({"TERM": "xterm"}, {"default", "black", "blue", "cyan", "green", "brown"}),
    ],
)
def test_few_colours(screen, variables, allowed):
    t = screen("--demo", **variables).selects("image").press(ENTER).sees(r"\[0,0,:,:\]")
    t.until(lambda: len(t.backgrounds) > 3 or "▓" in t.text, "the picture")
    assert t.backgrounds <= allowed


def test_ascii_locale(screen):
    t = screen("--demo", LC_ALL="C", columns=140).press("sssss").sees(r"#3 +\+-\* +Conv", "> +#5")
    t.press("2").sees("Heat").press("3").sees("weights").press("4", ENTER).sees("Live memory")
    assert t.output.isascii()


def test_wide_characters_align_and_control_bytes_stay_text(screen, tmp_path):
    names = ["漢字の名前", "bell\x07\x1b[31m", "plain"]
    inputs = dict.fromkeys(names, (F32, [7]))
    t = screen(save(tmp_path, make_model([node("Sum", names, "y")], inputs, "y")))
    t.sees("漢字の名前", re.escape(r"bell\x07\x1b[31m"), "plain.*f32")
    rows = [t.screen.buffer[y] for y in (3, 4, 5)]
    assert len({min(x for x in row if row[x].data == "7" and x > 25) for row in rows}) == 1
    assert b"\x07" not in t.output


def test_frames_are_marked_to_show_whole(screen):
    t = screen("--demo").press("s").sees("1/16")
    assert t.press("q").exit_code() == 0
    frames = re.findall(re.escape(FRAME_BEGINS) + b"(.*?)" + re.escape(FRAME_ENDS), t.output, re.S)
    assert len(frames) == t.output.count(FRAME_BEGINS) >= 2
    assert b"".join(frames).count(b"Conv") == t.output.count(b"Conv") > 0


def test_the_mouse_is_off_until_asked_for(screen):
    t = screen("--demo")
    assert b"1000h" not in t.output
    t.press("m").until(lambda: b"1000h" in t.output)
    t.press("\x1b[<0;30;7M\x1b[<0;30;7m").selects("#1 .*Relu")
    t.press("\x1b[<0;24;2M\x1b[<0;24;2m").sees("12 weights").press("q").exit_code()
    assert t.output.rfind(b"1000l") > t.output.rfind(b"1000h")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGSEGV, signal.SIGABRT])
def test_signals_restore_the_terminal(screen, number):
    t = screen("--demo")
    os.kill(t.process.pid, number)
    assert t.exit_code() != 0
    assert t.is_restored()


def test_suspending(start):
    t = start("-i", program="/bin/sh", PS1="shell> ").sees("shell>")
    t.press(f"'{PROGRAM}' --demo\r").sees("q quit").press("s").sees("1/16")
    t.press(CTRL_Z).until(lambda: b"Stopped" in t.output and t.is_restored(), "the shell")
    t.press("fg\r").until(lambda: t.output.count(b"\x1b[?1049h") == 2, "the screen")
    t.press("s").sees("2/16").press("q").until(t.is_restored)
