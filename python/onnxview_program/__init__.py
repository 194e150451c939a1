"""The program that a wheel installs into this folder, and the `onnxview` command that starts it.

This is a package of its own because importing `onnxview`, with NumPy and onnx, takes far longer
than the program needs to start. For the same reason it imports as little as it can.
"""

import os
import signal
import sys
from collections.abc import Mapping

FOLDER = os.path.dirname(os.path.abspath(__file__))
PROGRAM = os.path.join(FOLDER, "onnxview")  # absent where only the Python part was installed
CUDA_PLUGIN = os.path.join(FOLDER, "onnxview-cuda.so")

# The wheel's ncurses knows only the folders of the distribution that it was built on.
TERMINFO_FOLDERS = b"/etc/terminfo:/lib/terminfo:/usr/share/terminfo"


def environment(given: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    """The given variables, and those that tie the program to this Python. The user's own win."""
    variables = dict(given)
    if not given.get(b"ONNXVIEW_PYTHON"):
        variables[b"ONNXVIEW_PYTHON"] = os.fsencode(sys.executable)
    if not given.get(b"ONNXVIEW_CUDA_PLUGIN") and os.path.exists(CUDA_PLUGIN):
        variables[b"ONNXVIEW_CUDA_PLUGIN"] = os.fsencode(CUDA_PLUGIN)
    folders = given.get(b"TERMINFO_DIRS"), TERMINFO_FOLDERS
    variables[b"TERMINFO_DIRS"] = b":".join(filter(None, folders))
    return variables


def _variables_at_start() -> dict[bytes, bytes]:
    """In `os.environ`, Python has replaced the C locale, under which the program draws in ASCII."""
    with open("/proc/self/environ", "rb") as file:
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    return {name: value for name, _, value in entries if name}


def main() -> None:
    """Becomes the program."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    os.execve(PROGRAM, sys.argv, environment(_variables_at_start()))
