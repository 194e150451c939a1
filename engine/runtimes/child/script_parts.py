"""The code that a user would write for each runtime, under the name that users type.

Each function gives the import, the loading of model.onnx with the options, and the run that makes
a list `outputs` from a dictionary `inputs`.
"""

from __future__ import annotations

import importlib
import os
from typing import Any


def _library(options: dict[str, Any]) -> str:
    return os.path.abspath(options["custom_ops"]) if options["custom_ops"] else ""


def ort(options: dict[str, Any]) -> list[str]:
    python_lines = importlib.import_module("use_onnxruntime").python_lines
    load = python_lines("model.onnx", {**options, "custom_ops": _library(options)})
    if options["provider"] != "cpu":
        load += "\nsession.disable_fallback()"
    return ["import onnxruntime", load, "outputs = session.run(None, inputs)"]


def openvino(options: dict[str, Any]) -> list[str]:
    lines = ["core = openvino.Core()"]
    if options["custom_ops"]:
        lines.append(f"core.add_extension({_library(options)!r})")
    device = options["provider"].upper()
    settings: dict[str, Any] = {"INFERENCE_PRECISION_HINT": "f32"}
    if device == "CPU":
        settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0
    lines.append(
        f"model = core.compile_model(core.read_model('model.onnx'), {device!r}, {settings})"
    )
    return ["import openvino", "\n".join(lines), "outputs = model(inputs).to_tuple()"]


def reference(options: dict[str, Any]) -> list[str]:
    load = 'model = onnx.reference.ReferenceEvaluator(onnx.load("model.onnx"))'
    return ["import onnx.reference", load, "outputs = model.run(None, inputs)"]
