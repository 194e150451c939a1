"""The models that are open, by number, and what a runtime's module has to provide.

That module has a class `Model`, and three functions of `options`: `check` gives the runtime's
version, `notes` what the user should know of how it is run, and `remedies` the settings that are
worth trying on a fault, each as {name, cause, message}. Where it has any, or has optimisers,
`python_lines(path, options)` gives the code that loads a model with those options.
"""

from __future__ import annotations

import abc
import contextlib
import dataclasses
import importlib
import itertools
import os
import time
from collections.abc import Iterator
from typing import Any

from protocol import as_value


@dataclasses.dataclass
class Source:
    """A model's file, or else its message, whose external data lie in `folder`."""

    path: str = ""
    message: bytes = b""
    folder: str = ""

    @contextlib.contextmanager
    def in_folder(self) -> Iterator[None]:
        """Runtimes look for a message's external data in the current folder."""
        before = os.open(".", os.O_PATH)
        try:
            os.chdir(self.folder or ".")
            yield
        finally:
            os.fchdir(before)
            os.close(before)


class Session(abc.ABC):
    """`Model(source, options, **further)` loads a model."""

    @abc.abstractmethod
    def run(self, inputs: dict[str, Any], outputs: list[str]) -> list[Any]: ...

    def timed_run(self, inputs: dict[str, Any], outputs: list[str]) -> dict[str, Any]:
        start = time.perf_counter()
        results = self.run(inputs, outputs)
        millis = 1e3 * (time.perf_counter() - start)
        return {"outputs": [as_value(result) for result in results], "millis": millis}

    def run_and_keep(self, inputs: dict[str, Any], outputs: list[str]) -> None:
        self._kept = dict(zip(outputs, self.run(inputs, outputs)))

    def kept(self, name: str) -> Any:
        return as_value(self._kept[name])


_open: dict[int, Session] = {}
_numbers = itertools.count(1)


def open_model(
    module: str, source: dict[str, Any], options: dict[str, Any], further: dict[str, Any] | None
) -> int:
    number = next(_numbers)
    model = importlib.import_module(module).Model
    _open[number] = model(Source(**source), options, **(further or {}))
    return number


def call(number: int, method: str, arguments: dict[str, Any]) -> Any:
    return getattr(_open[number], method)(**arguments)


def close(number: int) -> None:
    del _open[number]
