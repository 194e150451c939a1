"""`edit f16 auto` finds the nodes to keep in float32."""

import re

import numpy as np
import onnx
import pytest
from edited import run
from harness import BOOL, F32, ask, floats, make_graph, make_model, node, save
from onnx.reference import ReferenceEvaluator

X = floats(4, 32)
ROWS = (F32, [4, 32])


def search(folder, model, inputs, *words, code=0):
    """The reply, and the valid model that it leaves."""
    np.savez(folder / "inputs.npz", **inputs)
    commands = " ".join(["edit f16 auto", *words]), f"save {folder}/saved.onnx"
    options = ["-i", folder / "inputs.npz"] if inputs else []
    reply = ask(save(folder, model), *commands, options=options, code=code)[0]
    if code:
        return reply, None
    onnx.checker.check_model(folder / "saved.onnx", full_check=True)
    return reply, onnx.load(folder / "saved.onnx")


def kept(reply):
    return [item["name"] or item["op"] for item in reply["kept"]]


def sqnr(expected, actual):
    return 10 * np.log10(np.sum(np.square(expected, dtype="f8")) / np.sum((expected - actual) ** 2))


def simple(nodes, weights=None, output=ROWS):
    return make_model(nodes, {"x": X}, {"y": output}, weights, opset=17)


def blocks(count=4):
    """As in T5, each norm squares a residual stream that has grown large."""
    nodes, weights, last = [], {"two": np.float32(2), "eps": np.float32(1e-6)}, "x"
    for i in range(count):
        weights[f"w{i}"] = 40 * floats(32, 32, seed=i)
        for op, scope, inputs, output in [
            ("Pow", "layer_norm", [last, "two"], "square"),
            ("ReduceMean", "layer_norm", [f"square{i}"], "mean"),
            ("Add", "layer_norm", [f"mean{i}", "eps"], "safe"),
            ("Sqrt", "layer_norm", [f"safe{i}"], "size"),
            ("Div", "layer_norm", [last, f"size{i}"], "normed"),
            ("MatMul", "dense", [f"normed{i}", f"w{i}"], "more"),
            ("Add", "residual", [last, f"more{i}"], "sum"),
        ]:
            axes = {"axes": [-1]} if op == "ReduceMean" else {}
            name = f"/block.{i}/{scope}/{op}"
            nodes.append(node(op, inputs, f"{output}{i}", name=name, **axes))
        last = f"sum{i}"
    return simple([*nodes, node("Identity", [last], "y")], weights)


def test_norms_are_kept_by_one_pattern_and_other_inputs_pass(tmp_path):
    reply, saved = search(tmp_path, blocks(), {"x": X})
    assert reply["patterns"] == ["scope:*layer_norm*"]
    assert all("layer_norm" in name for name in kept(reply))
    assert saved.ByteSize() < 0.7 * blocks().ByteSize()
    other = {"x": floats(4, 32, seed=7)}
    (expected,) = run(blocks(), **other)
    assert sqnr(expected, run(saved, **other)[0]) > 45
    assert sqnr(expected, ReferenceEvaluator(saved).run(None, other)[0]) > 45

    by_hand = f"edit f16 except {' '.join(reply['patterns'])}", f"save {tmp_path}/again.onnx"
    ask(tmp_path / "model.onnx", *by_hand)
    assert onnx.load(tmp_path / "again.onnx") == saved


@pytest.mark.parametrize(("peak", "expected"), [(1e4, []), (3e4, ["Mul", "Div"])])
def test_a_margin_is_kept(tmp_path, peak, expected):
    nodes = [node("Tanh", "x", "a"), node("Mul", "a k", "b"), node("Div", "b k", "y")]
    assert kept(search(tmp_path, simple(nodes, {"k": np.float32(peak)}), {"x": X})[0]) == expected


def test_there_is_room_for_the_sum_inside_a_mean(tmp_path):
    nodes = [node("Add", "x k", "a"), node("ReduceMean", "a", "y", keepdims=0)]
    model = simple(nodes, {"k": np.float32(1000)}, (F32, []))
    assert kept(search(tmp_path, model, {"x": X})[0]) == ["ReduceMean"]


def test_there_is_room_for_a_sum_of_products_that_cancel(tmp_path):
    signs = np.repeat(np.float32([64, -64]), 16)[:, None] * np.ones(32, np.float32)
    model = simple([node("Abs", "x", "a"), node("MatMul", "a w", "y")], {"w": signs})
    assert kept(search(tmp_path, model, {"x": np.round(X) + 100})[0]) == ["MatMul"]


def test_a_mask_is_no_overflow(tmp_path):
    nodes = [node("Where", "seen x low", "a"), node("Softmax", "a", "y")]
    model = simple(nodes, {"seen": np.tri(4, 32, dtype=bool), "low": np.finfo(np.float32).min})
    assert kept(search(tmp_path, model, {"x": X})[0]) == []


def cancelling():
    """Nothing overflows, and the offset takes all the digits."""
    nodes = [
        node("MatMul", "x w", "a"),
        node("Tanh", "a", "b"),
        node("Add", "b k", "c"),
        node("Transpose", "c", "d", perm=[0, 1]),
        node("Sub", "d k", "e"),
        node("Relu", "e", "f"),
        node("MatMul", "f w", "y"),
    ]
    return simple(nodes, {"w": floats(32, 32) / 6, "k": np.float32(1000)})


def test_the_set_grows_until_it_passes_and_is_trimmed(tmp_path):
    reply, _ = search(tmp_path, cancelling(), {"x": X})
    assert (kept(reply), reply["patterns"]) == (["Add", "Transpose", "Sub"], ["#2", "#3", "#4"])
    assert (reply["for_range"], reply["for_accuracy"]) == (0, 3)
    assert reply["outputs"][0]["sqnr_db"] >= 40
    assert kept(search(tmp_path, cancelling(), {"x": X}, "--sqnr 5")[0]) == []


def test_a_value_that_underflows_is_found(tmp_path):
    nodes = [node("Tanh", "x", "a"), node("Mul", "a k", "b"), node("Div", "b k", "y")]
    reply, _ = search(tmp_path, simple(nodes, {"k": np.float32(1e-9)}), {"x": X})
    assert kept(reply) == ["Mul", "Div"]


def test_a_tolerance_that_is_too_tight_is_answered_with_ones_that_hold(tmp_path):
    reply, _ = search(tmp_path, blocks(), {"x": X}, "--atol 1e-9 --rtol 0", code=2)
    offers = re.findall(r"--\w+ [\d.e+-]+", reply["error"])
    assert len(offers) == 2
    for offer in offers:
        assert search(tmp_path, blocks(), {"x": X}, offer)[0]["for_accuracy"] == 0


def test_all_samples_count_and_the_loaded_one_stays(tmp_path):
    model = simple([node("Relu", "x", "a"), node("Mul", "a a", "b"), node("Sqrt", "b", "y")])
    (tmp_path / "samples").mkdir()
    for index, scale in enumerate([1, 300, 1]):
        np.savez(tmp_path / f"samples/{index}.npz", x=scale * X)
    commands = "edit f16 auto", "undo", "edit f16 auto --all", "print max(x)"
    replies = ask(save(tmp_path, model), f"samples {tmp_path}/samples", *commands)
    assert (kept(replies[1]), kept(replies[3])) == ([], ["Mul", "Sqrt"])
    assert replies[4]["values"] == pytest.approx(X.max())


def test_made_up_inputs_are_owned_up_to(tmp_path):
    reply, _ = search(tmp_path, blocks(), {})
    assert reply["made_up"] and "Real ones are needed" in " ".join(reply["notes"])
    assert not search(tmp_path, blocks(), {"x": X})[0]["made_up"]


def test_branches_are_searched_and_one_that_did_not_run_is_owned_up_to(tmp_path):
    taken = [node("Mul", "x x", "b"), node("Sqrt", "b", "c"), node("Neg", "x", "d")]
    branches = {
        "then_branch": make_graph([*taken, node("Add", "c d", "e")], {}, {"e": ROWS}),
        "else_branch": make_graph([node("Exp", "x", "f")], {}, {"f": ROWS}),
    }
    inputs = {"x": X, "which": (BOOL, [])}
    model = make_model([node("If", "which", "y", **branches)], inputs, {"y": ROWS})
    reply, _ = search(tmp_path, model, {"x": 300 * X, "which": np.array(True)})
    assert (kept(reply), reply["unseen"]) == (["Mul", "Sqrt"], 1)
    assert "did not run" in " ".join(reply["notes"])


def test_a_model_in_float16_has_nothing_to_convert(tmp_path):
    x = X.astype(np.float16)
    model = make_model([node("Neg", "x", "y")], {"x": x}, {"y": x})
    assert "no node that can be" in search(tmp_path, model, {"x": x}, code=2)[0]["error"]
