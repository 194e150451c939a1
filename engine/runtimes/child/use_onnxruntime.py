"""ONNX Runtime, from version 1.17 on."""

from __future__ import annotations

from typing import Any

import onnxruntime
from protocol import RefusedError
from sessions import Session

_SUFFIX = "ExecutionProvider"
_LEVELS = {
    "off": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_FATAL = 4  # every failure also comes as an exception


def _provider(typed: str) -> str:
    available: list[str] = onnxruntime.get_available_providers()
    for name in available:
        if name.lower() in (typed.lower(), (typed + _SUFFIX).lower()):
            return name
    names = ", ".join(name.replace(_SUFFIX, "").lower() for name in available)
    raise RefusedError(f'this onnxruntime has no provider "{typed}"; it has {names}')


def check(options: dict[str, Any]) -> str:
    _provider(options["provider"])
    return str(onnxruntime.__version__)


def _session_options(folder: str, options: dict[str, Any]) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = _FATAL
    settings.intra_op_num_threads = options["threads"]
    level = _LEVELS[options["optimize"]]
    settings.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    settings.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", folder
    )
    if options["custom_ops"]:
        settings.register_custom_ops_library(options["custom_ops"])
    return settings


class Model(Session):
    def __init__(self, model: bytes, folder: str, options: dict[str, Any]) -> None:
        provider = _provider(options["provider"])
        self.session = onnxruntime.InferenceSession(
            model,
            _session_options(folder, options),
            [provider],
            disabled_optimizers={name for name in options["disable"].split(",") if name},
        )
        # Where a provider cannot start, or a run fails, the CPU would answer in its name.
        self.session.disable_fallback()
        if provider not in self.session.get_providers():
            raise RefusedError(f"{provider} is installed, but could not be started")

    def run(self, inputs: dict[str, Any], outputs: list[str]) -> list[Any]:
        return list(self.session.run(outputs, inputs))
