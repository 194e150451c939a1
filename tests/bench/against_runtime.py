"""`diff ort` against a plain script on a healthy model; it and `reduce ort` against Polygraphy."""

import os
import sys
from pathlib import Path

import numpy as np
import onnx
from measure import Failure, fastest, run_process
from onnx import helper, numpy_helper

HEALTHY_TARGET = 3
PLANTED = {"planted/Pad", "planted/MaxPool"}

PLAIN_SCRIPT = """
import sys, numpy, onnxruntime
onnxruntime.InferenceSession(sys.argv[1]).run(None, dict(numpy.load(sys.argv[2])))
"""

# It fails while optimising changes the outputs. Polygraphy gives no values for a cut's inputs.
CHECK_SCRIPT = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
plain, usual = (onnxruntime.InferenceSession("polygraphy_debug.onnx", x) for x in (options, None))
random = numpy.random.default_rng(0)
inputs = {x.name: random.standard_normal(x.shape, "f") for x in plain.get_inputs()}
pairs = zip(plain.run(None, inputs), usual.run(None, inputs))
sys.exit(any(abs(a - b).max() > 1e-3 * abs(a).max() for a, b in pairs))
"""


def old_python():
    if "ONNXVIEW_OLD_PYTHON" not in os.environ:
        raise Failure("ONNXVIEW_OLD_PYTHON names no Python with onnxruntime 1.26")
    return os.environ["ONNXVIEW_OLD_PYTHON"]


def plant(source, scratch):
    """Zero padding and a MaxPool after a residual sum, whose values may be negative."""
    model = onnx.load(source / "model.onnx")
    graph = model.graph
    sums = [i for i, node in enumerate(graph.node) if node.op_type == "Add"]
    at = sums[1]
    result, graph.node[at].output[0] = graph.node[at].output[0], "unpooled"
    graph.initializer.append(numpy_helper.from_array(np.array([0, 0, 1, 1] * 2), "planted_pads"))
    pad = helper.make_node("Pad", ["unpooled", "planted_pads"], ["padded"], "planted/Pad")
    pool = helper.make_node("MaxPool", ["padded"], [result], "planted/MaxPool", kernel_shape=[3, 3])
    graph.node.insert(at + 1, pool)
    graph.node.insert(at + 1, pad)
    inputs = np.load(source / "inputs.npz")
    for port in graph.input:
        for dim, size in zip(port.type.tensor_type.shape.dim, inputs[port.name].shape, strict=True):
            dim.dim_value = size
    onnx.save(model, scratch / "planted.onnx")
    return scratch / "planted.onnx"


def ours(program, python, model, inputs, command):
    """Finding a fault is no failure, so exit code 1 passes."""
    words = program, "--json", "--python", python, "-i", inputs, "-c", command, model
    return run_process("sh", "-c", '"$@"; [ $? -le 1 ]', "sh", *words)


def polygraphy_reduce(model, scratch):
    (scratch / "check.py").write_text(CHECK_SCRIPT)
    tool = sys.executable, Path(sys.executable).with_name("polygraphy"), "debug", "reduce", model
    words = "-o", "reduced.onnx", "--mode=bisect", "--check", old_python(), "check.py"
    return run_process("env", "-C", scratch, *tool, *words)


def check_diff(reply):
    if {x["name"] for x in reply["suspects"]} != PLANTED:
        raise Failure(f"diff ort suspects {reply['suspects']}")
    if reply["cause"]["optimizers"] != ["Pad_Fusion"]:
        raise Failure(f"diff ort gives the cause {reply['cause']}")


def check_reduce(reply):
    left = {node.name for node in onnx.load(Path(reply["path"]) / "model.onnx").graph.node}
    if left != PLANTED:
        raise Failure(f"reduce ort leaves {sorted(left)}")


# Each command that is timed on the planted fault, and the check of its reply. {} is a new folder.
SEARCHES = {"diff ort": check_diff, "reduce ort {}": check_reduce}


def planted_fault(args, scratch):
    source = args.models.resolve() / "mobilenetv2"
    model, inputs = plant(source, scratch), source / "inputs.npz"
    searches = [
        lambda line=line: ours(
            args.program, old_python(), model, inputs, line.format(scratch / "x")
        )
        for line in SEARCHES
    ]
    peer, *results = fastest(args.rounds, lambda: polygraphy_reduce(model, scratch), *searches)
    left = len(onnx.load(scratch / "reduced.onnx").graph.node)
    print("planted: a Pad and a MaxPool in MobileNetV2, with onnxruntime 1.26")
    print(f"  polygraphy debug reduce  {peer.ms / 1e3:5.2f} s, and leaves {left} nodes")
    for (line, check), result in zip(SEARCHES.items(), results, strict=True):
        check(result.replies[-1])
        ratio, met = result.ms / peer.ms, "meets" if result.ms < peer.ms else "MISSES"
        print(f"  {line.removesuffix(' {}'):24} {result.ms / 1e3:5.2f} s {ratio:6.2f}  {met} 1")


def healthy_model(args, _scratch):
    model, inputs = (args.models / "bert-base" / name for name in ("model.onnx", "inputs.npz"))
    diff, plain = fastest(
        args.rounds,
        lambda: ours(args.program, sys.executable, model, inputs, "diff ort"),
        lambda: run_process(sys.executable, "-c", PLAIN_SCRIPT, model, inputs),
    )
    if diff.replies[-1].get("verdict") != "agrees":
        raise Failure(f"diff ort does not agree: {diff.output}")
    ratio = diff.ms / plain.ms
    met = "meets" if ratio <= HEALTHY_TARGET else "MISSES"
    print("healthy: diff ort on BERT-base, against a script that loads and runs it")
    print(
        f"  {diff.ms / 1e3:.2f} s against {plain.ms / 1e3:.2f} {ratio:6.2f}  {met} {HEALTHY_TARGET}"
    )
