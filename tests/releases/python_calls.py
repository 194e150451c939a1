"""The Python package's public functions: their parameters, and what a call of each gives."""

import inspect
import os

import numpy as np
import onnxview
from onnx import helper
from onnxview import backend, capture


def public_functions():
    owners = {
        "onnxview": onnxview,
        "Session": onnxview.Session,
        "backend": backend,
        "Backend": backend.Backend,
        "BackendRep": backend.BackendRep,
        "capture": capture,
    }
    for owner_name, owner in owners.items():
        for name, member in inspect.getmembers(owner, inspect.isroutine):
            is_ours = (getattr(member, "__module__", None) or "").startswith("onnxview")
            if is_ours and (name == "__init__" or not name.startswith("_")):
                yield f"{owner_name}.{name}", member


def signatures():
    return {
        name: [
            [x.name, x.kind.name, "required" if x.default is x.empty else repr(x.default)]
            for x in inspect.signature(function).parameters.values()
        ]
        for name, function in public_functions()
    }


def plain(value):
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "values": value.tolist()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def session_calls(x):
    with onnxview.Session("flow.onnx", ["--threads", "1"]) as session:
        session.set_inputs({"x": x})
        calls = {
            "input_names": session.input_names,
            "output_names": session.output_names,
            "run": session.run({"x": x}),
            "run some": session.run(outputs=["a"]),
            "tensor": session.tensor("a"),
            "evaluate": session.evaluate("max(a, 1)"),
            "command": session.command("run a"),
        }
        try:
            session.command("print nothing")
        except onnxview.CommandError as error:
            calls["CommandError"] = [isinstance(error, onnxview.OnnxviewError), error.reply]
    return calls


def results():
    """In the current folder, which holds a record's files."""
    x = np.load("x.npy")
    prepared = backend.prepare("flow.onnx", "CPU", threads=1, memory="64M", seed=1)
    options = "-i x.npy -o cli.npz --provider cpu --optimize --profile cli.json --batch 1"
    calls = session_calls(x) | {
        "__all__": dict.fromkeys(onnxview.__all__, True),
        "devices": onnxview.devices()[0],
        "find_program": os.path.samefile(onnxview.find_program(), os.environ["ONNXVIEW"]),
        "prepared.run": prepared.run([x]),
        "prepared.run by name": prepared.run({"x": x}, ["y"])["y"],
        "run_model": backend.run_model("flow.onnx", x),
        "run_node": backend.run_node(helper.make_node("Relu", ["x"], ["y"]), [x]),
        "supports_device": [backend.supports_device(name) for name in ("CPU", "TPU")],
        "capture": capture.capture("negate.onnx", {"x": x}, "captured.npz"),
        "captured": np.load("captured.npz")["y"],
        "capture.main": capture.main(["negate.onnx", *options.split()]),
    }
    return {name: plain(value) for name, value in calls.items()}
