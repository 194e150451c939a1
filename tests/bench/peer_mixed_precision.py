"""onnxconverter-common's search for a float16 model of 40 dB. Its last line says how that ended."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxconverter_common.auto_mixed_precision import auto_convert_mixed_precision

MOST_NOISE = 1e-4  # 40 dB
sessions = 0


class CountedSession(onnxruntime.InferenceSession):
    def __init__(self, model, options, **keywords):
        global sessions
        sessions += 1
        options = options or onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        super().__init__(model, options, **keywords)


def is_close(expected, actual):
    return all(
        np.sum(np.square(a - b, dtype="f8")) <= MOST_NOISE * np.sum(np.square(a, dtype="f8"))
        for a, b in zip(expected, actual, strict=True)
    )


def main(folder, saved):
    onnxruntime.InferenceSession = CountedSession
    model, inputs = onnx.load(folder / "model.onnx"), dict(np.load(folder / "inputs.npz"))
    try:
        onnx.save(auto_convert_mixed_precision(model, inputs, is_close, keep_io_types=True), saved)
        print(f"succeeds in {sessions} sessions")
    except Exception as error:
        print(f"fails after {sessions} sessions: {' '.join(str(error).split())[:120]}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
