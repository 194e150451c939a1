"""Real models, tensor by tensor against onnxruntime: `make check-models` runs this."""

import os
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import ask, needs_simulator, onnxview
from oracle import assert_fact_holds

FOLDER = Path(os.environ["ONNXVIEW_MODELS"]).resolve()
NAMES = os.environ.get("ONNXVIEW_MODEL_NAMES", "").split() or sorted(
    path.parent.name for path in FOLDER.glob("[!.]*/model.onnx")
)

# Each node is given onnxruntime's inputs, so this is what one operator may be off by, as a share of
# the tensor's largest value. A quantised value may fall on the other side of a rounding.
OF_PEAK = {"float32": 2e-5, "float16": 2e-3}
MOST_ROUNDED_OTHERWISE = 1e-3

# The same for the outputs of a whole run, where errors add up and a rounding that flips spreads.
WHOLE_RUN = {"minilm-fp16": 2e-2, "minilm-int8": 0.1, "minilm-qdq": 0.3, "piper": 2e-3}
WHOLE_RUN |= {"resnet18-qdq": 0.05}  # one step of its quantised logits is 0.005
WHOLE_RUN |= {"llama-int4": 0.1, "smollm2-int4": 0.1}  # these too round activations to int8

# Their sizes depend on data or on the branch taken, so that not every axis has a formula.
DATA_DEPENDENT = {"detector", "piper", "silero", "t5-small-decoder-merged"}

ALL_ON_THE_GPU = {
    "resnet18-script",
    "resnet18-export",
    "resnet50",
    "mobilenetv2",
    "bert-base",
    "vit-base",
    "distilgpt2",
    "minilm",
    "minilm-fp16",
    "minilm-int8",
    "minilm-4bit",
    "minilm-optimised",
    "llama-fp32",
    "llama-int4",
    "smollm2-fp32",
    "smollm2-int4",
}

# They round activations to int8, where a last bit that differs between two devices can flip a code.
DRIFTING = {"minilm-int8", "llama-int4", "smollm2-int4"}
DECODERS = {"distilgpt2", "llama-fp32", "llama-int4", "smollm2-fp32", "smollm2-int4"}

pytestmark = pytest.mark.parametrize("name", NAMES)


def files(name):
    return FOLDER / name / "model.onnx", ["-i", FOLDER / name / "inputs.npz"]


def onnxruntime_tensors(name):
    path, _ = files(name)
    model = onnx.load(path)
    outputs = {output.name for output in model.graph.output}
    made = [output for node in model.graph.node for output in node.output if output]
    model.graph.output.extend(
        onnx.ValueInfoProto(name=name) for name in made if name not in outputs
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    values = session.run(made, dict(np.load(FOLDER / name / "inputs.npz")))
    return model.graph, dict(zip(made, values, strict=True)), outputs


def share_of_peak(ours, theirs):
    """The largest difference as a share of the largest value that is not a mask's."""
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    usual = np.abs(theirs) < 1e30
    np.testing.assert_allclose(ours[~usual], theirs[~usual], rtol=1e-6)
    peak = np.abs(theirs[usual]).max(initial=0)
    return np.abs(ours[usual] - theirs[usual]).max(initial=0) / max(peak, 1e-30)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_simulator)])
def test_every_tensor(name, device, tmp_path):
    path, inputs = files(name)
    graph, theirs, outputs = onnxruntime_tensors(name)
    np.savez(tmp_path / "theirs.npz", **theirs)
    commands = [f"dump --outputs {tmp_path}/whole.npz"]
    compared = {}
    for node in graph.node:
        made = [output for output in node.output if output]
        for output in made if not node.op_type.startswith("Random") else []:
            compared[output] = node, tmp_path / f"{len(compared)}.npy"
            commands.append(f"dump `{output}` {compared[output][1]}")
        commands += [f"set `{output}` = {tmp_path}/theirs.npz" for output in made]
    (tmp_path / "script").write_text("\n".join(commands))
    ask(path, options=["--device", device, *inputs, "-f", tmp_path / "script"])

    faults = []
    for output, (node, file) in compared.items():
        ours, expected = np.load(file), theirs[output]
        file.unlink()
        assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape), output
        if expected.dtype.kind == "f":
            error = share_of_peak(ours, expected)
            wrong = not error <= OF_PEAK[expected.dtype.name]
        elif "QuantizeLinear" in node.op_type:
            error = np.mean(ours != expected)
            wrong = error > MOST_ROUNDED_OTHERWISE or np.abs(ours.astype(int) - expected).max() > 1
        else:
            error = wrong = not np.array_equal(ours, expected)
        faults += [f"{node.op_type} {output}: {error:.2g}"] * bool(wrong)
    (tmp_path / "theirs.npz").unlink()
    assert not faults

    whole = np.load(tmp_path / "whole.npz")
    for output in outputs:
        assert whole[output].shape == theirs[output].shape
        assert share_of_peak(whole[output], theirs[output]) <= WHOLE_RUN.get(name, 1e-4), output


def test_shapes_are_formulas_and_true(name):
    path, inputs = files(name)
    info, _, shapes = ask(path, "info", "run", "shapes", options=inputs)
    given = np.load(FOLDER / name / "inputs.npz")
    sizes = {
        axis: size
        for port in info["inputs"]
        for axis, size in zip(port["shape"], given[port["name"]].shape, strict=True)
        if isinstance(axis, str)
    }
    known = 0
    for tensor in shapes["tensors"]:
        known += tensor["shape"] is not None and None not in tensor["shape"]
        if actual := tensor.get("actual"):
            value = np.broadcast_to(np.zeros((), actual["dtype"]), actual["shape"])
            plain = [
                size if axis in sizes else axis
                for axis in tensor["shape"] or []
                for size in [sizes.get(axis)]
            ]
            assert_fact_holds(tensor | {"shape": tensor["shape"] and plain}, value, sizes)
    assert name in DATA_DEPENDENT or known >= 0.99 * len(shapes["tensors"])


def test_no_false_alarm(name):
    path, inputs = files(name)
    (reply,) = ask(path, "diagnose", options=inputs)
    assert reply["ran"] and not reply["blocked"]
    assert not [finding for finding in reply["findings"] if finding["severity"] == "error"]


def test_diff_ort_raises_no_false_alarm(name):
    path, inputs = files(name)
    reply = onnxview("--json", "--python", sys.executable, *inputs, "-c", "diff ort", path).last
    quantised = any(kind in name for kind in ("int8", "int4", "4bit", "qdq"))
    assert reply["verdict"] in (("agrees", "drifts") if quantised else ("agrees",))


@needs_simulator
def test_on_the_simulated_gpu(name):
    if name not in ALL_ON_THE_GPU:
        pytest.skip("it has operators that only the CPU runs")
    path, inputs = files(name)
    compare = f"diff cuda --of-peak {WHOLE_RUN[name]}" if name in DRIFTING else "diff cuda"
    commands = compare, "device cuda", "run", "list", "shapes"
    diff, _, _, listed, shapes = ask(path, *commands, options=inputs)
    assert diff["first"] is None
    if name in DRIFTING:
        assert_each_node_agrees(diff, 100)
    floats = {x["name"] for x in shapes["tensors"] if (x["dtype"] or "").startswith("float")}
    on_cpu = [row for row in listed["nodes"] if row["device"] == "cpu"]
    assert not [row for row in on_cpu if floats & {output["name"] for output in row["outputs"]}]


def assert_each_node_agrees(diff, least_db):
    """Each node on its own, with the same inputs on both devices."""
    assert not [x for x in diff["rows"] if x["own_max_abs"] != 0 and x["own_sqnr_db"] < least_db]


@needs_simulator
def test_a_decoder_in_bfloat16_on_the_simulated_gpu(name):
    if name not in DECODERS:
        pytest.skip("it is no decoder")
    path, inputs = files(name)
    commands = "precision bf16", "profile 1", "diff cpu --of-peak 0.1"
    _, profile, diff = ask(path, *commands, options=["--device", "cuda", *inputs])
    assert diff["first"] is None and profile["fell_back"] == 0
    assert_each_node_agrees(diff, 48)


@needs_simulator
def test_a_cache_stays_on_the_simulated_gpu(name):
    if name not in DECODERS:
        pytest.skip("it has no cache")
    path, inputs = files(name)
    commands = ["feed auto", "run --passes 2", "info memory", "run --passes 3", "info memory"]
    options = ["--device", "cuda", *inputs]
    *_, before, run, after, shapes = ask(path, *commands, "shapes", options=options)
    if name not in DRIFTING:
        on_cpu = ask(path, "feed auto", "run --passes 3", options=inputs)[1]
        assert run["tokens"] == on_cpu["tokens"]
    past = [x["actual"]["shape"] for x in shapes["tensors"] if x["name"].startswith("past_key")]
    uploaded = after["gpus"][0]["uploaded"] - before["gpus"][0]["uploaded"]
    assert uploaded < sum(4 * np.prod(shape) for shape in past) / 10
