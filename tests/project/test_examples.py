"""The commands in the docs' `console` blocks print what they show."""

import os
import re
import subprocess
import sys

import example_files
import pytest
from harness import PATIENCE, PROGRAM, ROOT

FOLDERS = str(PROGRAM.parent), os.path.dirname(sys.executable), os.environ["PATH"]
ENVIRONMENT = {
    "PATH": os.pathsep.join(FOLDERS),
    "PYTHONPATH": str(ROOT / "python"),
    "LC_ALL": "C.UTF-8",
}


def examples(text):
    """Each command, with the lines that it is shown to print."""
    for block in re.findall(r"```console\n(.*?)```", text, re.S):
        for example in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
            command, *lines = example.splitlines()
            yield command, lines


def sections():
    """Each is run in a folder of its own, since a reader may start at any."""
    for page in ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")):
        for section in re.split(r"^#+ ", page.read_text(), flags=re.M):
            if "```console" in section:
                yield pytest.param(section, id=f"{page.stem}: {section.splitlines()[0]}")


def is_shown(lines, output):
    """Blanks and line breaks do not count, and a line of `...` stands for any lines."""
    parts = re.split(r"^\.\.\.$", "\n".join(lines), flags=re.M)
    pattern = ".*".join(re.escape("".join(part.split())) for part in parts)
    return re.fullmatch(pattern, "".join(output.split()))


def is_shown_but_for_times(lines, output):
    """The times decide a profile's figures, its bounds and the order of its rows."""

    def words(line):
        return re.sub(r"(?<![#\d])[\d.]+( m?s|%)?|compute|memory|threads?", "", line).split()

    rows = [words(line) for line in output.splitlines()]
    return all(words(line) in rows for line in lines if line != "...")


@pytest.mark.parametrize("section", list(sections()))
def test_examples_print_what_they_show(section, tmp_path):
    example_files.write_all(tmp_path)
    for command, lines in examples(section):
        done = subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env=os.environ | ENVIRONMENT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        matches = is_shown_but_for_times if "'profile" in command else is_shown
        assert done.returncode in (0, 1, 3), f"{command}\n{done.stdout}"
        assert lines and matches(lines, done.stdout), f"{command}\n{done.stdout}"
