"""Each repair gives a model that onnx.checker and ONNX Runtime take, with the meant result."""

import numpy as np
import pytest
from edited import edit, run
from harness import BOOL, F32, ask, make_graph, make_model, node, onnxview, port, save
from onnx import TensorProto

F16 = TensorProto.FLOAT16
X = np.float32([[1, -2]])


def model(nodes, weights=None, x=(F32, [1, 2]), y=(F32, [1, 2]), declared=None, **fields):
    made = make_model(nodes, {"x": x}, {"y": y}, weights, **fields)
    made.graph.value_info.extend(port(*item) for item in (declared or {}).items())
    return made


def branching(then):
    otherwise = make_graph([node("Neg", "a", "n")], "", {"n": (F32, [1, 2])})
    branch = node("If", "flag", "y", then_branch=then, else_branch=otherwise)
    return model([node("Abs", "x", "a"), branch], {"flag": np.array(True)})


ABS, NEG = node("Abs", "x", "a"), node("Neg", "a", "y")
HIDING = make_graph([node("Neg", "x", "a")], "", {"a": (F32, [1, 2])})
DROPOUT = [ABS, node("Dropout", "a ratio on", "d"), node("Neg", "d", "y")]
HALVES = [node("Cast", "x", "h", to=F16), node("Cast", "x", "s", to=F32), node("Add", "h s", "a")]
CASES = {
    "order": (model([NEG, ABS]), "unsorted", [[-1, -2]]),
    "node names": (
        model([node("Abs", "x", "a", name="n"), node("Neg", "a", "y", name="n")]),
        "duplicate-node-name",
        [[-1, -2]],
    ),
    "tensor names": (model([ABS, node("Neg", "a", "a"), NEG]), "duplicate-value", [[1, 2]]),
    "hidden name": (branching(HIDING), "shadowed-value", [[-1, 2]]),
    "outer output": (
        branching(make_graph([], "", {"a": (F32, [1, 2])})),
        "invalid-graph",
        [[1, 2]],
    ),
    "stale shape": (model([ABS, NEG], declared={"a": (F32, [1, 5])}), "declared-shape", [[-1, -2]]),
    "stale type": (model([ABS, NEG], declared={"a": (F16, [1, 2])}), "type-mismatch", [[-1, -2]]),
    "negative": (
        model([ABS, NEG], x=(F32, [-1, 2]), y=(F32, [-1, 2])),
        "negative-dimension",
        [[-1, -2]],
    ),
    "declared cast": (
        model([*HALVES, node("Cast", "a", "y", to=F32)], declared={"s": (F16, [1, 2])}),
        "type-mismatch",
        [[2, -4]],
    ),
    "constant": (
        model([node("Mul", "x c", "y")], {"c": np.float64(2)}),
        "type-mismatch",
        [[2, -4]],
    ),
    "half scales": (
        model([node("Resize", ["x", "", "s"], "y")], {"s": np.float16([1, 2])}, y=(F32, [1, 4])),
        "type-mismatch",
        [[1, 1, -2, -2]],
    ),
    "import": (
        model([node("Gelu", "x", "y", domain="com.microsoft")]),
        "opset-mismatch",
        [[0.8413447, -0.0455003]],
    ),
    "IR version": (model([ABS, NEG], ir_version=99), "invalid-graph", [[-1, -2]]),
    "bounds": (model([node("Clip", "x", "y", min=0.0, max=0.5)]), "bad-attribute", [[0.5, 0]]),
    "axes": (model([node("Squeeze", "x", "y", axes=[0])], y=(F32, [2])), "bad-attribute", [1, -2]),
    "dropout": (
        model(DROPOUT, {"ratio": np.float32(0.5), "on": np.array(True)}),
        "training-mode",
        [[-1, -2]],
    ),
}
TWO_CASTS = model([*HALVES, node("Cast", "a", "y", to=F32)])


@pytest.mark.parametrize("name", CASES)
def test_repair(name, tmp_path):
    broken, code, expected = CASES[name]
    before = onnxview("--json", "-c", "check", save(tmp_path, broken)).last
    (fixed, after), saved = edit(tmp_path, broken, "fix", "check")
    assert code in {finding["code"] for finding in before["findings"] if "fix" in finding}
    assert code in {finding["code"] for finding in fixed["fixed"]} and not fixed["left"]
    assert not [finding for finding in after["findings"] if finding["severity"] != "note"]
    np.testing.assert_allclose(run(saved, x=X)[0], expected, 1e-5)


def test_a_note_is_repaired_only_when_it_is_named(tmp_path):
    new = model([ABS, NEG], opset=17, ir_version=13)
    assert edit(tmp_path, new, "fix")[1] == new
    assert edit(tmp_path, new, "fix ir-version")[1].ir_version == 8


@pytest.mark.parametrize("command", ["fix", "edit dim x:0=batch"])
def test_a_baked_axis(command, tmp_path):
    nodes, target = [node("Reshape", "x flat", "y")], {"flat": np.array([1, 4])}
    _, saved = edit(tmp_path, model(nodes, target, (F32, ["n", 2, 2]), (F32, [1, 4])), command)
    x = np.arange(12, dtype=np.float32)
    assert (run(saved, x=x.reshape(3, 2, 2))[0] == x.reshape(3, 4)).all()


@pytest.mark.parametrize(
    "broken",
    [
        TWO_CASTS,
        model([ABS, node("Relu", "x", "a"), NEG]),
        model([node("Add", "x c", "y")], {"c": np.float32(1e9)}, (F16, [2]), (F16, [2])),
        model([node("And", "x c", "y")], {"c": np.float32(0.5)}, (BOOL, [2]), (BOOL, [2])),
    ],
)
def test_it_does_not_guess(broken, tmp_path):
    fixed, edits = ask(save(tmp_path, broken), "fix", "info edits", code=1)
    assert fixed["left"] and not fixed["fixed"] and not edits["edits"]


def test_many_repairs_alike_after_one_that_left_the_model_failing(tmp_path):
    nodes = [node("ReduceMean", f"t{i}", f"t{i + 1}", name="same", axes=[0]) for i in range(5)]
    path = save(tmp_path, make_model(nodes, {"t0": X}, {"t5": X}, opset=18))
    text = onnxview("-c", "fix", path).stdout
    assert text.count("give the attribute as an input") == 3 and "and 2 more alike" in text
    assert "the model runs now" in text
    codes = [row["code"] for row in ask(path, "fix")[0]["fixed"]]
    assert codes.count("bad-attribute") == 5
