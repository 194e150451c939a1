"""Edits, what they keep, and undoing them."""

import random

import numpy as np
import onnx
import pytest
from edited import axes, edit, refusal, run
from harness import F32, ask, floats, make_graph, make_model, node, onnxview, printed, save
from onnx import helper

X = floats(3, 4)


def network():
    """With a shared constant, shape arithmetic, a branch, a function and declared shapes."""
    opsets = [helper.make_opsetid("", 21)]
    body = [node("Neg", "p", "m"), node("Elu", "m", "q", alpha=1.0)]
    branches = {
        "then_branch": make_graph([node("Tanh", "c", "t")], "", {"t": (F32, ["n", 4])}),
        "else_branch": make_graph([node("Mul", "c two", "e")], "", {"e": (F32, ["n", 4])}),
    }
    nodes = [
        node("Mul", "x two", "a", name="/stem/Mul"),
        node("Relu", "a", "b", name="/stem/Relu"),
        node("Transpose", "w", "wt"),
        node("MatMul", "b wt", "c", name="/body/MatMul"),
        node("If", "on", "d", **branches),
        node("Act", "d", "f", domain="my"),
        node("Add", "f two", "g", name="/head/Add"),
        node("Softmax", "g", "y", name="/head/Softmax"),
    ]
    weights = {"two": np.float32(2), "w": floats(4, 4), "on": np.array(True)}
    function = helper.make_function("my", "Act", ["p"], ["q"], body, opsets)
    ports = {"x": (F32, ["n", 4])}, {"y": (F32, ["n", 4])}
    model = make_model(nodes, *ports, weights, domains={"my": 1}, functions=[function])
    return onnx.shape_inference.infer_shapes(model)


@pytest.mark.parametrize(
    "command",
    ["rename c other", "rename w other", "rename #5/m other", "rename y other", "fold", "dim n=3"],
)
def test_outputs_stay(command, tmp_path):
    (reply,), saved = edit(tmp_path, network(), f"edit {command}")
    assert saved != network() and reply["proof"]["outputs"] == "same"
    np.testing.assert_allclose(run(saved, x=X)[0], run(network(), x=X)[0], 1e-6)


def test_two_halves_make_the_whole(tmp_path):
    _, front = edit(tmp_path, network(), "edit outputs stem")
    _, back = edit(tmp_path, network(), "edit inputs b")
    assert [x.name for x in front.graph.initializer] == ["two"] and not front.functions
    assert axes(front.graph.output[0]) == axes(back.graph.input[0]) == ["n", 4]
    np.testing.assert_allclose(run(back, b=run(front, x=X)[0])[0], run(network(), x=X)[0], 1e-6)


def test_removing_keeps_the_outputs_name(tmp_path):
    _, logits = edit(tmp_path, network(), "edit outputs g")
    (reply,), saved = edit(tmp_path, network(), "edit remove op:Softmax")
    assert reply["proof"]["outputs"] == "changed" and saved.graph.node[-1].output == ["y"]
    assert (run(saved, x=X)[0] == run(logits, x=X)[0]).all()


def test_only_one_reader_of_a_constant_changes(tmp_path):
    _, saved = edit(tmp_path, network(), "edit node a $in1=3", "edit outputs a f g")
    a, f, g = run(saved, x=X)
    assert (a == X * 3).all() and (g == f + 2).all()


def test_a_weight_that_was_set_is_saved(tmp_path):
    _, saved = edit(tmp_path, network(), "set two = 5", "edit outputs a")
    assert (run(saved, x=X)[0] == X * 5).all()


@pytest.mark.parametrize(
    "command, reason",
    [
        ("edit node y axis=7", "invalid"),
        ("edit node y axsi=0", "did you mean"),
        ("edit node a $in0=y", "cycle"),
        ("edit rename a t", "already"),
        ("edit outputs t", "lies inside"),
        ("edit dim m=2", "no dynamic axis"),
        ("undo", "no edit"),
    ],
)
def test_a_refusal_changes_nothing(command, reason, tmp_path):
    assert reason in refusal(tmp_path, network(), command)


def test_what_was_set_up_follows_and_comes_back(tmp_path):
    commands = ["input x=[[1,2,3,4]]", "break #3", "break #1", "set b = 7", "edit rename x image"]
    commands += ["edit remove #1", "run", "print image", "undo", "undo", "run", "print b"]
    replies = ask(save(tmp_path, network()), *commands)
    stops = [reply["stop"]["node"] for reply in replies if reply["command"] == "run"]
    assert [(x["id"], x["op"]) for x in stops[:1]] == [("#2", "MatMul")]
    assert printed(replies) == [[[1, 2, 3, 4]], [[7, 7, 7, 7]]]
    listed = ask(tmp_path / "model.onnx", *commands, "info breakpoints")[-1]["breakpoints"]
    assert [x["number"] for x in listed] == [1, 2]


def test_unsaved_edits_are_not_lost_in_silence(tmp_path):
    path = save(tmp_path, network())
    assert "1 unsaved edit" in ask(path, "edit fold", "reload", code=2)[-1]["error"]
    assert not ask(path, "edit fold", "reload --discard", "info edits")[-1]["edits"]
    assert "1 unsaved edit" in onnxview("-c", "edit fold", path).stderr
    assert not onnxview("-c", "edit fold", "-c", f"save {tmp_path}/b.onnx", path).stderr


def test_extract_takes_a_scope_and_leaves_nothing_stale(tmp_path):
    case = tmp_path / "case"
    (case / "test_data_set_1").mkdir(parents=True)
    (case / "test_data_set_1/input_0.pb").touch()
    (case / "model.onnx.data").touch()
    ask(save(tmp_path, network()), f"extract stem {case}")
    assert sorted(x.name for x in case.iterdir()) == ["model.onnx", "test_data_set_0"]
    assert (run(onnx.load(case / "model.onnx"), x=X)[0] == np.maximum(X * 2, 0)).all()


def random_command(rng, step):
    tensor, other = rng.choice("abcdfgy"), rng.choice(["x", "a", "b", "c", "two", "wt", "1.5"])
    place = rng.choice([f"#{rng.randrange(8)}", "#5/#0", "#5/#1", "#4/then_branch/#0"])
    edits = [f"rename {tensor} n{step}", f"remove {place}", f"outputs + {tensor}", "fold"]
    edits += [
        f"outputs {tensor}",
        f"inputs {tensor}",
        f"node {place} $in{rng.randrange(2)}={other}",
    ]
    edits += [f"node {place} axis=0", f"node {place} alpha=2", "dim n=2", "dim *:0=n"]
    return "undo" if rng.random() < 0.25 else f"edit {rng.choice(edits)}"


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_stay_valid_and_undo_exactly(seed, tmp_path):
    rng, lines = random.Random(seed), []
    for step in range(20):
        lines += [random_command(rng, step), f"save {tmp_path}/{step}.onnx"]
    path = save(tmp_path, network())
    replies = onnxview("--json", "--keep-going", path, stdin="\n".join(lines)).replies
    stack = [network()]
    for step, (reply, saving) in enumerate(zip(replies[::2], replies[1::2], strict=True)):
        saved = onnx.load(tmp_path / f"{step}.onnx")
        if saving["edits"] == len(stack):
            stack.append(saved)
            onnx.checker.check_model(saved, full_check=True)
            shapes = {x.name: [2 if n == "n" else n for n in axes(x)] for x in saved.graph.input}
            run(saved, **{name: floats(*shape) for name, shape in shapes.items()})
        elif reply["ok"] and reply["command"] == "undo":
            stack.pop()
        assert saved == stack[-1], lines[: 2 * step + 1 : 2]
    assert any(reply["ok"] for reply in replies[::2])
