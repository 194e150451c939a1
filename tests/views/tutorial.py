"""Follows docs/tutorial.md on a terminal, for its test and for the pictures in it.

A row of a table has keys, what they do, and in backticks what the screen then shows. A `text` block
has commands for the prompt, each with lines of its reply, in which `...` stands for anything.
"""

import re
import sys

from harness import ROOT
from terminal import ENTER, ESCAPE, TAB, Terminal

PAGE = ROOT / "docs" / "tutorial.md"
NAMED_KEYS = {"Enter": ENTER, "Tab": TAB}
STEPS = re.compile(
    r"^\| (?!Press )(?P<keys>[^|]+) \| [^|]+ \| `(?P<shown>[^|]+)` \|$"
    r"|^```text\n(?P<commands>.*?)^```"
    r"|^!\[[^]]*\]\((?P<picture>[^)]+)\)",
    re.M | re.S,
)


def pattern_of(line):
    return " +".join(re.escape(word).replace(r"\.\.\.", ".*") for word in line.split())


def press_keys(terminal, keys, shown):
    for typed, name in re.findall(r"`([^`]+)`|(\w+)", keys):
        terminal.press_one_by_one([typed or NAMED_KEYS[name]])
    terminal.sees(pattern_of(shown))


def type_commands(terminal, block):
    terminal.press(":").sees("Esc leave")
    for example in block.split("(onnxview) ")[1:]:
        command, *lines = example.splitlines()
        terminal.press(command, ENTER).sees(*map(pattern_of, lines))
    terminal.press(ESCAPE).sees("q quit")


def open_demo(program, home):
    return Terminal([program, "--demo"], home, 112, 30, ONNXVIEW_PYTHON=sys.executable)


def follow(terminal):
    """Yields each picture's name when the screen has come to it."""
    terminal.sees("q quit")
    for step in STEPS.finditer(PAGE.read_text()):
        if step["keys"]:
            press_keys(terminal, step["keys"], step["shown"])
        elif step["commands"]:
            type_commands(terminal, step["commands"])
        else:
            yield step["picture"]
