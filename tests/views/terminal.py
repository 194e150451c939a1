"""Runs the program on a real pseudo-terminal, and shows what a user would see."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import pyte
from harness import PATIENCE

UP, DOWN, RIGHT, LEFT = "\x1bOA", "\x1bOB", "\x1bOC", "\x1bOD"
PAGE_UP, PAGE_DOWN, DELETE = "\x1b[5~", "\x1b[6~", "\x1b[3~"
ENTER, TAB, BACKSPACE, CTRL_C, CTRL_D, CTRL_Z = "\r", "\t", "\x7f", "\x03", "\x04", "\x1a"
ESCAPE, CTRL_R, CTRL_U, CTRL_V, CTRL_W, CTRL_X = "\x1b", "\x12", "\x15", "\x16", "\x17", "\x18"
KERNEL_KEYS = BACKSPACE, CTRL_D, CTRL_R, CTRL_U, CTRL_V, CTRL_W
FRAME_BEGINS, FRAME_ENDS = b"\x1b[?2026h", b"\x1b[?2026l"

# Takes the terminal as its controlling one, and becomes the program, with no signal ignored.
LAUNCH = """
import fcntl, os, signal, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
for name in "HUP INT QUIT PIPE TSTP TTIN TTOU".split():
    signal.signal(getattr(signal, "SIG" + name), signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""


class Screen(pyte.Screen):
    """Adds what xterm's terminfo entry uses and pyte lacks."""

    last = " "

    def draw(self, data):
        self.last = data[-1]
        super().draw(data)

    def repeat(self, count=1, **_):
        self.draw(self.last * max(count, 1))

    def scroll(self, count, edge, move):
        y = self.cursor.y
        self.cursor.y = (self.margins or (0, self.lines - 1))[edge]
        for _ in range(max(count, 1)):
            move()
        self.cursor.y = y

    def scroll_up(self, count=1, **_):
        self.scroll(count, 1, self.index)

    def scroll_down(self, count=1, **_):
        self.scroll(count, 0, self.reverse_index)

    def erase_in_display(self, how=0, *arguments, **options):
        """pyte gives the background only to cells that it has seen written."""
        rows = {0: range(self.cursor.y + 1, self.lines), 1: range(self.cursor.y)}
        for y in rows.get(how, range(self.lines)):
            self.buffer[y].update(dict.fromkeys(range(self.columns), self.default_char))
        super().erase_in_display(how, *arguments, **options)


class Stream(pyte.ByteStream):
    csi = pyte.ByteStream.csi | {"b": "repeat", "S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"repeat", "scroll_up", "scroll_down"}


class Terminal:
    def __init__(self, command, home, columns=100, lines=30, **variables):
        self.screen = Screen(columns, lines)
        self.stream = Stream(self.screen)
        self.output = b""
        self.shown = 0  # bytes of the output
        self.master, self.slave = os.openpty()
        self.resize(columns, lines)
        self.first_modes = termios.tcgetattr(self.slave)
        kept = {
            k: v
            for k, v in os.environ.items()
            if k == "PATH" or k.endswith(("SAN_OPTIONS", "CUDA_PLUGIN"))
        }
        usual = {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8", "HOME": str(home)}
        self.process = subprocess.Popen(
            [sys.executable, "-IS", "-c", LAUNCH, *map(str, command)],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            cwd=home,
            env=kept | usual | {"INPUTRC": os.devnull} | variables,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    @property
    def lines(self):
        """The second half of a wide character is left out."""
        buffer, columns = self.screen.buffer, range(self.screen.columns)
        return ["".join(buffer[y][x].data for x in columns) for y in range(self.screen.lines)]

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.lines)

    @property
    def selection(self):
        """The text that has the selection's colour, below the tabs."""
        buffer, columns = self.screen.buffer, range(self.screen.columns)
        cells = (buffer[y][x] for y in range(2, self.screen.lines) for x in columns)
        return "".join(c.data for c in cells if c.bg in ("005faf", "blue") or c.reverse)

    @property
    def backgrounds(self):
        return {cell.bg for line in self.screen.buffer.values() for cell in line.values()}

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def read(self, seconds):
        """Takes what has come, or the first that comes in time. Returns whether any did."""
        came = False
        while select.select([self.master], [], [], 0 if came else seconds)[0]:
            self.output += os.read(self.master, 1 << 16)
            came = True
        self.show_whole_frames()
        return came

    def show_whole_frames(self):
        """As terminals with synchronised output do. So no test sees half of a frame."""
        begins = self.output.rfind(FRAME_BEGINS, self.shown)
        is_open = begins > self.output.rfind(FRAME_ENDS, self.shown)
        end = begins if is_open else len(self.output)
        self.stream.feed(self.output[self.shown : end])
        self.shown = end

    def until(self, holds, what="the condition"):
        deadline = time.monotonic() + PATIENCE
        self.read(0)
        while not holds():
            ended = self.process.poll() is not None
            came = self.read(0 if ended else 0.05)
            in_vain = (ended and not came) or time.monotonic() > deadline
            assert not in_vain or holds(), f"waited for {what} in vain:\n{self.text}"
        return self

    def sees(self, *patterns):
        """Waits until all these regular expressions match at once."""
        return self.until(lambda: all(re.search(p, self.text, re.M) for p in patterns), patterns)

    def loses(self, pattern):
        return self.until(lambda: not re.search(pattern, self.text, re.M), f"the end of {pattern}")

    def selects(self, pattern):
        return self.until(lambda: re.search(pattern, self.selection), f"selecting {pattern}")

    def press(self, *keys):
        """After Esc, wait for its effect: the next key could else be read as part of a sequence.

        While no line editor has the terminal, the kernel takes its editing keys for itself. So
        those wait for one.
        """
        typed = "".join(keys)
        if set(typed) & set(KERNEL_KEYS):
            self.until(self.takes_keys, "a reader of keys")
        os.write(self.master, typed.encode())
        return self

    def press_one_by_one(self, keys):
        """Waits for a frame after each, since keys that come together are drawn only once."""
        for key in keys:
            self.read(0)
            before = len(self.output)
            self.press(key).until(lambda at=before: FRAME_ENDS in self.output[at:], "a frame")
        return self

    def takes_keys(self):
        return not termios.tcgetattr(self.slave)[3] & termios.ICANON

    def exit_code(self):
        self.until(lambda: self.process.poll() is not None, "the exit").read(0)
        return self.process.returncode

    def is_restored(self):
        left_screen = self.output.rfind(b"\x1b[?1049l") > self.output.rfind(b"\x1b[?1049h")
        same_modes = termios.tcgetattr(self.slave) == self.first_modes
        return left_screen and same_modes and not self.screen.cursor.hidden
