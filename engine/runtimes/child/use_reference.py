"""The evaluator of the onnx package, which is written in NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from protocol import RawTensor, RefusedError
from sessions import Session, Source


def check(options: dict[str, Any]) -> str:
    if options["provider"].lower() != "cpu" or options["disable"] or options["custom_ops"]:
        raise RefusedError("onnx.reference has no providers, optimisers or libraries of operators")
    return str(onnx.__version__)


def notes(options: dict[str, Any]) -> list[str]:
    return []


def remedies(options: dict[str, Any]) -> list[dict[str, str]]:
    return []


class Model(Session):
    def __init__(self, source: Source, options: dict[str, Any]) -> None:
        if source.path:
            model = onnx.load(source.path, format="protobuf")
        else:
            model = onnx.load_from_string(source.message)
            onnx.load_external_data_for_model(model, source.folder)
        self.evaluator = ReferenceEvaluator(model)

    def run(self, inputs: dict[str, Any], outputs: list[str]) -> list[Any]:
        given = {
            name: x.to_array() if isinstance(x, RawTensor) else x for name, x in inputs.items()
        }
        with np.errstate(all="ignore"):
            return list(self.evaluator.run(outputs, given))
