"""What pip calls to build this package: setuptools, and then the program is added to its wheel.

The program is built from the folder above this one. Where `configure` fails, the wheel has the
Python part alone. ONNXVIEW_BUILD may name a configured build folder to use instead, or be `none`.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from setuptools import build_meta
from setuptools.build_meta import build_editable, build_sdist

__all__ = ["build_editable", "build_sdist", "build_wheel"]

SOURCE = Path(__file__).resolve().parent.parent
ENTRY_POINTS = "[console_scripts]\nonnxview = onnxview_program:main\n"


def say(message: str) -> None:
    """pip hides what a build prints unless it is given -v, so this goes to the terminal too."""
    print(f"onnxview: {message}", file=sys.stderr, flush=True)
    with contextlib.suppress(OSError), open("/dev/tty", "w") as terminal:
        print(f"\nonnxview: {message}", file=terminal)


def configure(build: Path) -> str | None:
    """Gives the reason why the program cannot be built here, if there is one."""
    if not (SOURCE / "configure.ac").exists():
        return f"its source is not in {SOURCE}"
    commands = [[str(SOURCE / "configure"), "--quiet", "--disable-dependency-tracking"]]
    if not (SOURCE / "configure").exists():
        commands.insert(0, ["autoreconf", "--install", str(SOURCE)])
    for command in commands:
        try:
            subprocess.run(command, cwd=build, check=True, capture_output=True, text=True)
        except FileNotFoundError:
            return f"there is no {command[0]}"
        except subprocess.CalledProcessError as failure:
            return f"{Path(command[0]).name} failed:\n{failure.stderr.strip()}"
    return None


def install_program(build: Path, tree: Path) -> None:
    """Into an unpacked wheel. pip puts the manual under the environment's `share/`."""
    share = f"/{tree.name}.data/data/share"
    folders = {
        "bindir": "/onnxview_program",
        "plugindir": "/onnxview_program",
        "datadir": share,
        "mandir": f"{share}/man",
        "docdir": f"{share}/doc/onnxview",
    }
    settings = [f"{name}={folder}" for name, folder in folders.items()]
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    command = ["make", "-s", jobs, "install-strip", f"DESTDIR={tree}", *settings]
    subprocess.run(command, cwd=build, check=True)


def describe_program(tree: Path) -> None:
    """The wheel now has a command, and is for this processor, though still for any Python."""
    metadata = tree / f"{tree.name}.dist-info"
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
    text = (metadata / "WHEEL").read_text().replace("py3-none-any", f"py3-none-{platform}")
    (metadata / "WHEEL").write_text(text.replace("Purelib: true", "Purelib: false"))


def add_program(wheel: Path, build: Path) -> Path:
    """Replaces the wheel with one of another name."""
    tool = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as work:
        subprocess.run([*tool, "unpack", "--dest", work, str(wheel)], check=True)
        (tree,) = Path(work).iterdir()
        install_program(build, tree)
        describe_program(tree)
        subprocess.run([*tool, "pack", "--dest-dir", work, str(tree)], check=True)
        (packed,) = Path(work).glob("*.whl")
        wheel.unlink()
        return Path(shutil.move(packed, wheel.with_name(packed.name)))


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str | list[str]] | None = None,
    metadata_directory: str | None = None,
) -> str:
    wheel = Path(wheel_directory, build_meta.build_wheel(wheel_directory, config_settings))
    chosen = os.environ.get("ONNXVIEW_BUILD")
    if chosen == "none":
        return wheel.name
    if chosen:
        return add_program(wheel, Path(chosen)).name
    with tempfile.TemporaryDirectory() as build:
        if reason := configure(Path(build)):
            say(f"installing the Python part alone, without the program, since {reason}")
            return wheel.name
        say("building the program, which takes a few minutes")
        return add_program(wheel, Path(build)).name
