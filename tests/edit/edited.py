"""Saves an edited model, and has onnx.checker and ONNX Runtime judge it."""

import onnx
import onnxruntime
from harness import ask, save


def run(model, **inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def edit(folder, model, *commands, code=0):
    """The replies to the commands, and the valid model that they leave."""
    replies = ask(save(folder, model), *commands, f"save {folder}/saved.onnx", code=code)
    saved = onnx.load(folder / "saved.onnx")
    onnx.checker.check_model(saved, full_check=True)
    return replies[:-1], saved


def refusal(folder, model, command):
    """The reason for an edit that is refused, and changes nothing."""
    commands = command, f"save {folder}/saved.onnx"
    reply, _ = ask(save(folder, model), *commands, options=["--keep-going"], code=2)
    assert onnx.load(folder / "saved.onnx") == model
    return reply["error"]


def axes(port):
    return [x.dim_param or x.dim_value or None for x in port.type.tensor_type.shape.dim]
