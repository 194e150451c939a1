"""The models that are open, by number, and what a runtime's module has to provide.

That module has `check(options)`, which gives the runtime's version, and a class `Model`.
"""

from __future__ import annotations

import abc
import importlib
import itertools
import time
from typing import Any

from protocol import as_value


class Session(abc.ABC):
    """`Model(model, folder, options, **further)` loads a skeleton whose weights lie in `folder`."""

    @abc.abstractmethod
    def run(self, inputs: dict[str, Any], outputs: list[str]) -> list[Any]: ...

    def timed_run(self, inputs: dict[str, Any], outputs: list[str]) -> dict[str, Any]:
        start = time.perf_counter()
        results = self.run(inputs, outputs)
        millis = 1e3 * (time.perf_counter() - start)
        return {"outputs": [as_value(result) for result in results], "millis": millis}


_open: dict[int, Session] = {}
_numbers = itertools.count(1)


def open_model(
    module: str, model: bytes, folder: str, options: dict[str, Any], further: dict[str, Any] | None
) -> int:
    number = next(_numbers)
    _open[number] = importlib.import_module(module).Model(model, folder, options, **(further or {}))
    return number


def call(number: int, method: str, arguments: dict[str, Any]) -> Any:
    return getattr(_open[number], method)(**arguments)


def close(number: int) -> None:
    del _open[number]
