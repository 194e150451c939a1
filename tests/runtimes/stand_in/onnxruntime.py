"""Stands in for onnxruntime. At a Softsign it does what STAND_IN says; otherwise it gives zeros."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

__version__ = "0.0"
GraphOptimizationLevel = SimpleNamespace(
    ORT_DISABLE_ALL=0, ORT_ENABLE_BASIC=1, ORT_ENABLE_EXTENDED=2, ORT_ENABLE_ALL=99
)


def get_available_providers():
    return ["CPUExecutionProvider", "CUDAExecutionProvider"]


class SessionOptions:
    def add_session_config_entry(self, name, value):
        pass


class InferenceSession:
    def __init__(self, model, options, providers, provider_options, disabled_optimizers, **_):
        self.is_hit = b"Softsign" in (
            model if isinstance(model, bytes) else Path(model).read_bytes()
        )
        if options.graph_optimization_level and "Pad_Fusion" not in disabled_optimizers:
            self.act("crash in an optimiser")

    def act(self, what):
        if not self.is_hit or os.environ["STAND_IN"] != what:
            return
        if what == "hang":
            Path("pid").write_text(f"{os.getpid()}\n")
            time.sleep(600)
        os.write(2, b"free(): invalid pointer\n")
        os.kill(os.getpid(), 9)

    def disable_fallback(self):
        pass

    def get_providers(self):
        return ["CPUExecutionProvider"]

    def get_outputs(self):
        return []

    def run(self, outputs, inputs):
        self.act("crash")
        self.act("hang")
        return [np.zeros(2, "f") for _ in outputs]
