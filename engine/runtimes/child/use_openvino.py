"""OpenVINO. Its providers are its devices."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from protocol import RawTensor, RefusedError
from sessions import Session, Source

# Importing the converter, which is not needed, starts a process that reports usage.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

_CORE = openvino.Core()
_PRECISION = "INFERENCE_PRECISION_HINT"


def _device(options: dict[str, Any]) -> str:
    device = str(options["provider"]).upper()
    if device != "CPU" and not any(name.startswith(device) for name in _CORE.available_devices):
        names = ", ".join(_CORE.available_devices).lower()
        raise RefusedError(f'this OpenVINO has no device "{options["provider"]}"; it has {names}')
    return device


def check(options: dict[str, Any]) -> str:
    if options["optimize"] != "all" or options["disable"]:
        raise RefusedError("OpenVINO's optimisers cannot be switched off")
    _device(options)
    return str(openvino.__version__).split("-")[0]


def notes(options: dict[str, Any]) -> list[str]:
    usual = _CORE.get_property(_device(options), _PRECISION).get_type_name()
    advice = f'it was run with {{"{_PRECISION}": "f32"}}, which `compile_model` takes'
    return [] if usual == "f32" else [f"OpenVINO computes in {usual} here by default; {advice}"]


def remedies(options: dict[str, Any]) -> list[dict[str, str]]:
    return []


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    """Without the lines that only say where in its sources an exception passed."""
    try:
        yield
    except RuntimeError as error:
        message = re.sub(r"Exception from \S+:\d+:| at \S+:\d+:", "", str(error))
        raise RuntimeError(" ".join(message.split())) from error


def _to_openvino(value: Any) -> Any:
    if isinstance(value, RawTensor) and value.dtype == "bfloat16":
        return openvino.Tensor(value.bits, list(value.bits.shape), openvino.Type.bf16)
    if not isinstance(value, np.ndarray):
        kind = value.dtype if isinstance(value, RawTensor) else "sequence, map or optional"
        raise RefusedError(f"OpenVINO cannot be given a {kind} input")
    return openvino.Tensor(value.astype(str) if value.dtype == object else value)


def _from_openvino(tensor: Any) -> Any:
    if tensor.element_type == openvino.Type.bf16:
        return RawTensor(tensor.data.view("uint16").copy(), "bfloat16")
    if tensor.element_type == openvino.Type.string:
        return tensor.str_data
    if tensor.element_type.bitwidth < 8 or tensor.element_type.get_type_name().startswith("f8"):
        raise RefusedError(f"OpenVINO cannot give a {tensor.element_type.get_type_name()} output")
    return tensor.data.copy()


class Model(Session):
    def __init__(self, source: Source, options: dict[str, Any]) -> None:
        device = _device(options)
        settings: dict[str, Any] = {_PRECISION: "f32"}
        if device == "CPU":
            settings["INFERENCE_NUM_THREADS"] = options["threads"]
            settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0
        if options["custom_ops"]:
            _CORE.add_extension(options["custom_ops"])
        with source.in_folder(), _plain_errors():
            model = _CORE.read_model(source.path or source.message)
            self.compiled = _CORE.compile_model(model, device, settings)

    def run(self, inputs: dict[str, Any], outputs: list[str]) -> list[Any]:
        """It leaves out unused inputs, and may merge names, but keeps the outputs' order."""
        request = self.compiled.create_infer_request()
        with _plain_errors():
            for port in self.compiled.inputs:
                for name in port.names & inputs.keys():
                    request.set_tensor(port, _to_openvino(inputs[name]))
            request.infer()
        return [_from_openvino(request.get_output_tensor(i)) for i in range(len(outputs))]
