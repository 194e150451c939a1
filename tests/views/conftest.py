import contextlib

import pytest
from harness import PROGRAM
from terminal import Terminal


@pytest.fixture
def start(tmp_path):
    """Starts the program with `tmp_path` for its home and its folder."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, program=PROGRAM, **options):
            return stack.enter_context(Terminal([program, *arguments], tmp_path, **options))

        yield start


@pytest.fixture
def screen(start):
    """The same, once the full screen is up."""
    return lambda *arguments, **options: start(*arguments, **options).sees("q quit")
