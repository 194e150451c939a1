"""ONNX Runtime, from version 1.17 on."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import onnxruntime
import ort_optimizers
import ort_values
from protocol import RefusedError
from sessions import Session, Source

_SUFFIX = "ExecutionProvider"
_CPU, _CUDA = "CPU" + _SUFFIX, "CUDA" + _SUFFIX
_LEVELS = {
    "off": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_INFO, _FATAL = 1, 4  # every failure also comes as an exception


class _Remedy(NamedTuple):
    cause: str
    message: str
    place: str  # of the setting: an attribute or an entry of the options, or the provider's
    value: Any
    provider: str = ""  # the only one that it applies to


_REMEDIES = {
    "use_tf32": _Remedy(
        "precision", "it rounds the inputs of products to TF32", "provider", "0", _CUDA
    ),
    "session.x64quantprecision": _Remedy(
        "precision", "its 8-bit products saturate on this processor", "entry", "1", _CPU
    ),
    "session.qdq_matmulnbits_accuracy_level": _Remedy(
        "precision", "it rounds the input of a product with quantised weights to int8", "entry", "1"
    ),
    "enable_mem_reuse": _Remedy(
        "kernel", "it gives one buffer to tensors that cannot share it", "attribute", False
    ),
    "session.disable_prepacking": _Remedy(
        "kernel", "the fault needs weights that are packed in advance", "entry", "1"
    ),
}


def _provider(typed: str) -> str:
    available: list[str] = onnxruntime.get_available_providers()
    for name in available:
        if name.lower() in (typed.lower(), (typed + _SUFFIX).lower()):
            return name
    names = ", ".join(name.replace(_SUFFIX, "").lower() for name in available)
    raise RefusedError(f'this onnxruntime has no provider "{typed}"; it has {names}')


def _disabled(options: dict[str, Any]) -> list[str]:
    return [name for name in options["disable"].split(",") if name]


def _remedy_at(place: str, options: dict[str, Any]) -> dict[str, Any]:
    remedy = _REMEDIES.get(options["remedy"])
    return {options["remedy"]: remedy.value} if remedy and remedy.place == place else {}


def _session_options(options: dict[str, Any]) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = _FATAL
    settings.intra_op_num_threads = options["threads"]
    level = _LEVELS[options["optimize"]]
    settings.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    for name, value in _remedy_at("attribute", options).items():
        setattr(settings, name, value)
    for name, value in _remedy_at("entry", options).items():
        settings.add_session_config_entry(name, value)
    if options["custom_ops"]:
        try:
            settings.register_custom_ops_library(os.path.abspath(options["custom_ops"]))
        except Exception as error:
            raise RefusedError(_plain(str(error))) from error
    return settings


def _plain(message: str) -> str:
    """Without the status, the file's path, the nodes around the one that failed, and C++."""
    message = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : ", "", message)
    message = re.sub(
        r"^Load model from .*? failed:|^Failed to load model with error: ", "", message
    )
    message = re.sub(r"^.*(?=Non-zero status code returned)", "", message, flags=re.S)
    function = r"(?:[\w:<>*&, {}]+?::[\w~]+(?:<[^()]*>)?\((?:[^()]|\([^()]*\))*\)(?: const)? )"
    place = rf"/\S*/(\w+\.(?:cc|h|cpp):\d+) {function}?(?:\[with [^\]]*\] )?"
    return " ".join(re.sub(place, r"\1: ", message).split())


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except RefusedError:
        raise
    except Exception as error:
        raise RuntimeError(_plain(str(error))) from error


def _load(source: Source, settings: Any, options: dict[str, Any]) -> Any:
    provider = _provider(options["provider"])
    if source.folder:
        settings.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.path.abspath(source.folder)
        )
    with source.in_folder(), _plain_errors():
        session = onnxruntime.InferenceSession(
            source.path or source.message,
            settings,
            [provider],
            [_remedy_at("provider", options)],
            disabled_optimizers=set(_disabled(options)),
            enable_fallback=False,
        )
    # Where a provider cannot start, or a run fails, the CPU would answer in its name.
    session.disable_fallback()
    if provider not in session.get_providers():
        raise RefusedError(f"{provider} is installed, but could not be started")
    return session


def check(options: dict[str, Any]) -> str:
    _provider(options["provider"])
    _session_options(options)
    return str(onnxruntime.__version__)


def optimizers(options: dict[str, Any]) -> list[str]:
    everything = {**options, "optimize": "all", "disable": ""}
    settings = _session_options(everything)
    settings.log_severity_level = _INFO
    source = Source(message=ort_optimizers.SMALLEST_MODEL)
    return ort_optimizers.list_optimizers(lambda: _load(source, settings, everything))


def notes(options: dict[str, Any]) -> list[str]:
    known = optimizers(options) if options["disable"] else []
    return [
        f'this onnxruntime lists no optimiser "{name}", and ignores names that it does not know'
        for name in _disabled(options)
        if name not in known
    ]


def remedies(options: dict[str, Any]) -> list[dict[str, str]]:
    return [
        {"name": name, "cause": remedy.cause, "message": remedy.message}
        for name, remedy in _REMEDIES.items()
        if remedy.provider in ("", _provider(options["provider"]))
    ]


def python_lines(path: str, options: dict[str, Any]) -> str:
    lines = [f"options.{name} = {x}" for name, x in _remedy_at("attribute", options).items()]
    for name, value in _remedy_at("entry", options).items():
        lines.append(f'options.add_session_config_entry("{name}", "{value}")')
    if options["optimize"] != "all":
        level = f"onnxruntime.GraphOptimizationLevel.{_LEVELS[options['optimize']]}"
        lines.append(f"options.graph_optimization_level = {level}")
    if options["custom_ops"]:
        lines.append(f"options.register_custom_ops_library({json.dumps(options['custom_ops'])})")
    arguments = [json.dumps(path, ensure_ascii=False)]
    if lines:
        lines.insert(0, "options = onnxruntime.SessionOptions()")
        arguments.append("options")
    if options["provider"] != "cpu":
        arguments.append(f'providers=["{_provider(options["provider"])}"]')
    if _remedy_at("provider", options):
        arguments.append(f"provider_options=[{json.dumps(_remedy_at('provider', options))}]")
    if options["disable"]:
        arguments.append(f"disabled_optimizers={json.dumps(_disabled(options))}")
    return "\n".join([*lines, f"session = onnxruntime.InferenceSession({', '.join(arguments)})"])


def _field(number: int, payload: bytes) -> bytes:
    """A string or a message in protobuf's encoding."""
    head, length = bytearray([number << 3 | 2]), len(payload)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes(head) + bytes([length]) + payload


class Model(Session):
    def __init__(
        self, source: Source, options: dict[str, Any], saves: str = "", profiles: bool = False
    ) -> None:
        """`saves` keeps the optimised "model" in memory, or its "graph" without large weights."""
        self.options = options
        self.folder = source.folder or os.path.dirname(source.path) or "."
        self.files = contextlib.ExitStack()
        settings = _session_options(options)
        if saves:
            self.saved = self.files.enter_context(os.fdopen(os.memfd_create("optimized"), "rb"))
            settings.optimized_model_filepath = self.saved_path()
        if saves == "graph":
            nowhere = self.files.enter_context(os.fdopen(os.open(os.devnull, os.O_WRONLY), "wb"))
            key = "session.optimized_model_external_initializers_file_name"
            settings.add_session_config_entry(key, str(nowhere.fileno()))
        if profiles:
            self._load_for_profiling(source, settings)
            return
        # Idle threads would spin against ours, and against those of every other open session.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = _load(source, settings, options)

    def _load_for_profiling(self, source: Source, settings: Any) -> None:
        """It opens its profile's file at once, so the file needs no name from then on."""
        with tempfile.TemporaryDirectory(prefix="onnxview-") as folder:
            settings.enable_profiling = True
            settings.profile_file_prefix = os.path.join(folder, "profile")
            self.session = _load(source, settings, self.options)
            (name,) = os.listdir(folder)
            descriptor = os.open(os.path.join(folder, name), os.O_RDONLY)
            self.saved = self.files.enter_context(os.fdopen(descriptor, "rb"))

    def profile_path(self) -> str:
        self.session.end_profiling()
        return self.saved_path()

    def saved_path(self) -> str:
        return f"/proc/{os.getpid()}/fd/{self.saved.fileno()}"

    def expose(self, names: list[str]) -> None:
        """Runs the saved model from now on, as it is, with these as further outputs.

        Exposing them before would switch fusions off. Protobuf merges messages that are joined.
        """
        outputs = b"".join(_field(12, _field(1, name.encode())) for name in names)
        source = Source(message=self.saved.read() + _field(7, outputs), folder=self.folder)
        options = {**self.options, "optimize": "off"}
        self.files.close()
        del self.session
        self.session = _load(source, _session_options(options), options)

    def run_and_keep(self, inputs: dict[str, Any], outputs: list[str]) -> None:
        super().run_and_keep(inputs, [port.name for port in self.session.get_outputs()])

    def run(self, inputs: dict[str, Any], outputs: list[str]) -> list[Any]:
        with _plain_errors():
            return ort_values.run(self.session, inputs, outputs)
