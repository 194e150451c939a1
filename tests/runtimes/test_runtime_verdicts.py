"""`diff RUNTIME` with the real runtimes."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from harness import (
    F32,
    OLD_PYTHON,
    ask,
    floats,
    make_model,
    node,
    onnxview,
    printed,
    save,
    show,
    to_tensor,
)
from runtime_faults import FAULTS

PYTHONS = {
    "1.32": sys.executable,
    "1.26": OLD_PYTHON,
    "1.17": os.environ.get("ONNXVIEW_117_PYTHON"),
}
NEW = "--threads", 1, "--python", sys.executable
OLD = "--threads", 1, "--python", OLD_PYTHON


def ids(reply):
    return " ".join(suspect["id"] for suspect in reply["suspects"])


def opening(folder, name):
    path, _ = FAULTS[name].write(folder)
    return [f"open {path}", f"input {folder}/inputs.npz"]


def diffs(*commands, options=NEW):
    result = onnxview("--json", *options, stdin="".join(f"{line}\n" for line in commands))
    return [reply for reply in result.replies if reply["command"] in ("diff", "print")]


def diff_of(folder, model, *commands, options=NEW):
    return diffs(f"open {save(folder, model)}", *commands, options=options)


@pytest.fixture(scope="module", params=PYTHONS)
def verdicts(request, tmp_path_factory):
    """One process serves all the faults of a version."""
    if not PYTHONS[request.param]:
        pytest.skip("ONNXVIEW_117_PYTHON names no Python with onnxruntime 1.17")
    folders = {
        name: tmp_path_factory.mktemp("fault")
        for name, fault in FAULTS.items()
        if fault.version == request.param
    }
    commands = [x for name, at in folders.items() for x in (*opening(at, name), "diff ort")]
    replies = diffs(*commands, options=("--threads", 1, "--python", PYTHONS[request.param]))
    return PYTHONS[request.param], folders, dict(zip(folders, replies, strict=True))


def test_the_nodes_and_the_cause_are_named(verdicts):
    _, _, replies = verdicts
    found = {name: (x["verdict"], x["cause"]["kind"], ids(x)) for name, x in replies.items()}
    wanted = {
        name: (FAULTS[name].verdict, FAULTS[name].cause, FAULTS[name].suspects) for name in found
    }
    assert found == wanted


CHECK_CURE = """
inputs = dict(numpy.load(folder + "/inputs.npz"))
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
options.enable_mem_reuse = False
plain = onnxruntime.InferenceSession(folder + "/model.onnx", options)
numpy.testing.assert_allclose(session.run(None, inputs), plain.run(None, inputs), atol=1e-4)
"""


def test_a_pasted_cure_works(verdicts):
    python, folders, replies = verdicts
    script = "import numpy, onnxruntime\n"
    for name, reply in replies.items():
        if reply["cause"].get("optimizers") or "cure" in reply["cause"]:
            script += f"folder = '{folders[name]}'\n{reply['cause']['cure']}\n{CHECK_CURE}"
    assert "disabled_optimizers" in script
    subprocess.run([python, "-c", script], check=True)


def test_messages_name_types_axes_and_iterations(tmp_path):
    names = "convolution of doubles", "one name for two lengths", "overhanging average in a loop"
    commands = []
    for i, name in enumerate(names):
        (tmp_path / str(i)).mkdir()
        commands += [*opening(tmp_path / str(i), name), "diff ort"]
    doubles, lengths, loop = diffs(*commands, options=OLD)
    assert "float64 comes from #0 Cast" in doubles["cause"]["message"]
    assert "seq" in lengths["cause"]["message"]
    assert loop["iteration"] == 1


def test_options_and_the_other_sides_values(tmp_path):
    wrong, apart, gone, cured, plain, lax, typo = diffs(
        *opening(tmp_path, "pad into pool"),
        "diff ort",
        "print max(abs(y - $other:y))",
        "print max(abs(p - $other:p))",
        "diff ort --disable Pad_Fusion",
        "diff ort --optimize off",
        "diff ort --atol 100",
        "diff ort --disable PadFusion",
        options=OLD,
    )
    assert wrong["cause"]["optimizers"] == ["Pad_Fusion"] and wrong["version"].startswith("1.26")
    assert apart["values"] == pytest.approx(wrong["outputs"][0]["max_abs"])
    assert "recomputed" in apart["notes"][0]
    assert gone["values"] < 1e-4 and "switch a fusion off" in gone["notes"][0]
    assert [x["verdict"] for x in (cured, plain, lax)] == ["agrees"] * 3
    assert typo["verdict"] == "differs" and "PadFusion" in typo["notes"][0]


def test_the_guilty_sample_and_pass_are_found(tmp_path):
    commands = opening(tmp_path, "overhanging average")
    (tmp_path / "samples").mkdir()
    for i, last in enumerate([0, 0, 5, 0]):
        np.savez(tmp_path / f"samples/{i}.npz", x=np.array([[[1, 2, 3, last]]], "f"))
    swept, loaded, fed = diffs(
        *commands,
        f"samples {tmp_path}/samples",
        "diff ort --all",
        "print max(x)",
        f"input {tmp_path}/samples/0.npz",
        "feed x = x + 1",
        "diff ort --passes 3",
        options=OLD,
    )
    assert (swept["samples"], swept["samples_over"], ids(swept)) == (4, 1, "#1")
    assert loaded["values"] == 5
    assert (fed["pass"], ids(fed)) == (1, "#1")


def test_what_was_set_goes_to_the_runtime(tmp_path):
    nodes = [node("MatMul", "x w", "a"), node("Relu", "a", "y")]
    model = make_model(nodes, {"x": floats(2, 32)}, "y", {"w": floats(32, 32)})
    agreed, theirs, refused = diff_of(
        tmp_path,
        model,
        "set w = w * 0",
        "diff ort",
        "print max($other:y)",
        "set a = a + 1",
        "diff ort",
    )
    assert agreed["verdict"] == "agrees" and theirs["values"] == 0
    assert '"a" has been set' in refused["error"]


def test_rounding_is_no_fault(tmp_path):
    scales = {"fine": np.float32(0.1), "coarse": np.float32(0.2), "zero": np.uint8(3)}
    nodes = [node("QuantizeLinear", f"{x} fine zero", f"q{x}") for x in "ab"]
    nodes += [node("DequantizeLinear", f"q{x} fine zero", f"d{x}") for x in "ab"]
    nodes += [node("Add", "da db", "s"), node("QuantizeLinear", "s coarse zero", "q")]
    nodes += [node("DequantizeLinear", "q coarse zero", "y")]
    inputs = dict.fromkeys("ab", (F32, [4096]))
    (step,) = diff_of(tmp_path, make_model(nodes, inputs, "y", scales), "diff ort")
    assert step["verdict"] == "agrees" and step["outputs"][0]["max_abs"] > 0.1

    nodes = [node("Erf", "x", "e"), node("Mul", "e big", "m"), node("Sin", "m", "y")]
    model = make_model(nodes, {"x": (F32, [4096])}, "y", {"big": np.float32(1e7)})
    (amplified,) = diff_of(tmp_path, model, "diff ort")
    assert (amplified["verdict"], ids(amplified), amplified["first"]["id"]) == ("drifts", "", "#2")


def unusual_models():
    types, x = onnx.TensorProto, {"x": floats(2, 3)}
    yield make_model([node("RandomNormalLike", "x", "r"), node("Add", "r x", "y")], x, "y")
    yield make_model([node("SplitToSequence", "x", "y")], x, "y")
    zipped = node("ZipMap", "x", "y", domain="ai.onnx.ml", classlabels_strings=list("abc"))
    yield make_model([zipped], x, "y", domains={"ai.onnx.ml": 1})
    yield make_model([node("StringConcat", "x x", "y")], {"x": (types.STRING, [2])}, "y")
    yield make_model([node("Transpose", "x", "y")], {"x": (types.BFLOAT16, [2, 3])}, "y")
    nodes = [
        node("DequantizeLinear", "x s", "d"),
        node("QuantizeLinear", "d s", "y", output_dtype=22),
    ]
    yield make_model(nodes, {"x": (types.INT4, [3, 3])}, "y", {"s": np.float32(2)})
    inverse = node("Inverse", "n", "i", domain="com.microsoft")
    nodes = [node("Neg", "x", "n"), inverse, node("Abs", "i", "y")]
    yield make_model(nodes, {"x": floats(3, 3)}, "y", domains={"com.microsoft": 1})


def test_unusual_models_agree(tmp_path):
    paths = [save(tmp_path, model, f"{i}.onnx") for i, model in enumerate(unusual_models())]
    replies = diffs(*(x for path in paths for x in (f"open {path}", "diff ort")))
    assert [reply.get("verdict", reply) for reply in replies] == ["agrees"] * len(paths)
    assert any("random" in note for note in replies[0]["notes"])
    assert any("cannot run #1 Inverse" in note for note in replies[-1]["notes"])


def test_a_refused_model_is_the_cause(tmp_path):
    x = {"x": floats(2, 3)}
    models = [
        make_model([node("Abs", "x", "a"), node("Add", "a w", "y")], x, "y", {"w": floats(4)}),
        make_model([node("Abs", "x", "y")], x, "y", ir_version=14),
        make_model(
            [node("Abs", "x", "a"), node("Mine", "a", "y", domain="my")], x, "y", domains={"my": 1}
        ),
    ]
    paths = [save(tmp_path, model, f"{i}.onnx") for i, model in enumerate(models)]
    replies = diffs(*(x for path in paths for x in (f"open {path}", "diff ort")), options=OLD)
    assert [(x["verdict"], x["cause"]["kind"], ids(x)) for x in replies] == [
        ("fails", "model", "#1"),
        ("fails", "model", ""),
        ("fails", "missing-kernel", "#1"),
    ]


def test_a_fault_that_only_the_schema_shows_is_the_models(tmp_path):
    """onnxview runs both, so its own run does not give them away."""
    x = {"x": floats(2, 3)}
    for model in (
        make_model([node("Clip", "x", "y", min=0.0, max=6.0)], x, "y"),
        make_model([node("Cast", "x", "y", to=F32)], x, {"y": (onnx.TensorProto.FLOAT16, [2, 3])}),
    ):
        result = onnxview("--json", *NEW, "-c", "diff ort", save(tmp_path, model))
        assert (result.last["verdict"], result.last["cause"]["kind"]) == ("fails", "model")
        assert "`fix " in result.stdout + result.stderr


def test_a_model_behind_links_is_searched_and_nothing_is_written(tmp_path):
    """As in Hugging Face's cache."""
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    blobs.mkdir(), snapshot.mkdir(parents=True)
    path, _ = FAULTS["pad into pool"].write(blobs)
    onnx.save(onnx.load(path), blobs / "graph", save_as_external_data=True, location="data")
    (blobs / "data").rename(blobs / "weights")
    (snapshot / "model.onnx").symlink_to("../../blobs/graph")
    (snapshot / "data").symlink_to("../../blobs/weights")
    before = sorted(tmp_path.rglob("*"))
    (reply,) = ask(snapshot / "model.onnx", "diff ort", options=OLD, code=1)
    assert ids(reply) == "#2 #3" and sorted(tmp_path.rglob("*")) == before


def test_the_demo_agrees():
    assert "agrees with ort" in show(None, "diff ort", options=(*NEW, "--demo")).stdout


@pytest.mark.parametrize("runtime", ["openvino", "reference"])
def test_other_runtimes_go_down_to_the_node(tmp_path, runtime):
    """Both divide an overhanging window as onnxruntime 1.26 does."""
    (tmp_path / "loop").mkdir()
    wrong, right, value = diffs(
        *opening(tmp_path / "loop", "overhanging average in a loop"),
        f"diff {runtime}",
        *opening(tmp_path, "pad into pool"),
        f"diff {runtime}",
        "print max(abs(m - $other:m))",
    )
    assert (wrong["cause"]["kind"], ids(wrong)) == ("kernel", "#0/body/#2")
    assert right["verdict"] == "agrees" and printed([value])[0] < 1e-4


def test_a_cure_must_hold_where_quantisation_blurs_the_outputs(tmp_path):
    path, _ = FAULTS["not a layer norm"].write(tmp_path)
    model = onnx.load(path)
    model.graph.node[-1].output[0] = "t0"
    model.graph.initializer.append(to_tensor(np.float32(0.01), "step"))
    model.graph.initializer.append(to_tensor(np.uint8(128), "zero"))
    for i in range(30):
        model.graph.node.append(node("QuantizeLinear", f"t{i} step zero", f"q{i}"))
        model.graph.node.append(node("DequantizeLinear", f"q{i} step zero", f"d{i}"))
        model.graph.node.append(node("Sin", f"d{i}", f"t{i + 1}" if i < 29 else "y"))
    (reply,) = diff_of(tmp_path, model, f"input {tmp_path}/inputs.npz", "diff ort")
    assert ids(reply) == FAULTS["not a layer norm"].suspects
    assert set(reply["cause"]["optimizers"]) == {"LayerNormFusionL1", "SimplifiedLayerNormFusion"}


def test_an_optimiser_is_found_beside_a_node_at_which_we_fail(tmp_path):
    path, _ = FAULTS["relu into a clip of doubles"].write(tmp_path)
    model = onnx.load(path)
    model.graph.initializer.append(to_tensor(np.array([7]), "beyond"))
    model.graph.node.append(node("Gather", "y beyond", "z"))
    model.graph.output.append(onnx.ValueInfoProto(name="z"))
    (reply,) = diff_of(tmp_path, model, "diff ort")
    assert ids(reply) == "#1 #2" and reply["cause"]["optimizers"] == ["FuseReluClip"]


def test_a_fault_as_small_as_a_step_is_not_taken_for_a_tie(tmp_path):
    nodes = [node("Pad", "x pads", "p"), node("MaxPool", "p", "m", kernel_shape=[3])]
    nodes += [node("Sin", "m", "s"), node("QuantizeLinear", "s step zero", "q")]
    nodes += [node("DequantizeLinear", "q step zero", "y")]
    weights = {"pads": np.array([0, 0, 1] * 2), "step": np.float32(1), "zero": np.uint8(9)}
    model = make_model(nodes, {"x": floats(1, 1, 3)}, "y", weights, opset=17)
    (reply,) = diff_of(tmp_path, model, "input x=[[[-1,-1,-1]]]", "diff ort", options=OLD)
    assert ids(reply) == "#0 #1" and reply["outputs"][0]["max_abs"] == 1


def test_notes_tell_of_a_second_fault_and_of_edits(tmp_path):
    path, _ = FAULTS["sum into a norm of two axes"].write(tmp_path)
    model = onnx.load(path)
    model.graph.initializer.append(to_tensor(floats(4), "v"))
    model.graph.input.append(onnx.helper.make_tensor_value_info("square", F32, [4, 4]))
    model.graph.node.extend(
        [node("Transpose", "square", "t", perm=[1, 0]), node("MatMul", "t v", "u")]
    )
    model.graph.output.append(onnx.ValueInfoProto(name="u"))
    commands = f"open {save(tmp_path, model)}\ndiff ort\nedit rename a sum\ndiff ort\n"
    result = onnxview(*NEW, stdin=commands)
    said = result.stdout + result.stderr
    assert said.count("a second fault, at #3 MatMul; `--disable SkipLayerNormFusion`") == 2
    assert said.count("the cure was tried on the edited model") == 1
