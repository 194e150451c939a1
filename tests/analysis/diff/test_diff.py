"""`diff` finds planted faults, and is calm where there are none."""

import numpy as np
import onnx
import pytest
from harness import ask, floats, make_model, node, save, show, to_tensor
from networks import IMAGE, X, attention, convolutions, loop, renamed, scaled, with_nodes
from onnxruntime import quantization
from oracle import run_onnxruntime
from tensor_files import polygraphy


def run(folder, model, *commands, x=X, code=0, options=()):
    np.save(folder / "x.npy", x)
    return ask(
        save(folder, model), *commands, options=["-i", folder / "x.npy", *options], code=code
    )


def against(folder, model, other, *more, tolerance="", **details):
    path = save(folder, other, "other.onnx")
    return run(folder, model, f"diff {path} {tolerance}", *more, **details)


def recorded(model, x=X):
    """Every result, by onnxruntime."""
    names = [each.output[0] for each in model.graph.node]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return dict(zip(names, run_onnxruntime(model, {"x": x}), strict=True))


def rows(reply):
    return {row["tensor"]: row for row in reply["rows"]}


def matches(reply):
    return {row["tensor"]: row["other_tensor"] for row in reply["rows"]}


def changes(reply):
    return [(change["kind"], change["name"]) for change in reply["changes"]]


@pytest.mark.parametrize("other", ["cpu", "f64", "f16", "bf16"])
def test_a_healthy_model_with_a_mask_is_calm(tmp_path, other):
    (reply,) = run(tmp_path, attention(), f"diff {other}")
    assert (reply["first"], reply["unmatched"], len(reply["rows"])) == (None, [], 11)
    assert reply["stop"]["reason"] == "done"
    assert (rows(reply)["y"]["max_abs"] > 0) == (other != "cpu")
    assert rows(reply)["kt"]["own_max_abs"] == 0


def test_f16_stops_at_the_overflow_and_passes_breakpoints(tmp_path):
    nodes = [node("Abs", "x", "a"), node("Mul", "a a", "square"), node("Sqrt", "square", "y")]
    x = np.float32([1, -300])
    model = make_model(nodes, {"x": x}, "y")
    commands = "break #0", "diff f16", "print $other:$out", "print $out", "step"
    replies = run(tmp_path, model, *commands, x=x, code=1)
    assert replies[1]["first"]["id"] == replies[1]["stop"]["node"]["id"] == "#1"
    assert [rows(replies[1])["y"][key] for key in ("max_abs", "own_max_abs")] == ["inf", 0]
    assert replies[1]["passing_tolerance"] is None
    assert [reply["values"] for reply in replies[2:4]] == [[1, "inf"], [1, 90000]]
    assert replies[4]["stop"]["node"]["id"] == "#2"
    assert run(tmp_path, model, "diff f16 except #1 #2", x=x)[0]["first"] is None


def test_an_operator_whose_subgraphs_are_optional(tmp_path):
    heads = floats(1, 2, 4, 8)
    nodes = [node("FlexAttention", "x x x", "y", domain="ai.onnx.preview")]
    model = make_model(nodes, {"x": heads}, "y", opset=26, domains={"ai.onnx.preview": 1})
    (reply,) = ask(save(tmp_path, model), "diff f64")
    assert (reply["compared"], reply["first"]) == (1, None)


def test_a_float16_mask_may_overflow_and_a_sum_may_not(tmp_path):
    x = np.float16([-20, -6000, 1])
    for addend, code in ([-65504, 0, 0], 0), ([0, -60000, 0], 1):
        model = make_model([node("Add", "x w", "y")], {"x": x}, "y", {"w": np.float16(addend)})
        run(tmp_path, model, "diff f64", x=x, code=code)


def test_cancellation_is_found_where_it_reaches_an_output(tmp_path):
    x = 1000 + floats(8) / 10
    nodes = [node("Abs", "x", "a"), node("Sub", "a w", "y")]
    model = make_model(nodes, {"x": x}, "y", {"w": np.float32(1000)})
    (reply,) = run(tmp_path, model, "diff f16", x=x, code=1)
    assert (reply["first"]["id"], rows(reply)["y"]["own_max_abs"]) == ("#1", 0)
    assert "inherits" in reply["message"]


def test_the_iteration_is_found_and_other_follows_the_run(tmp_path):
    commands = "diff f16", "print $iter", "print $other:m", "back 3", "print $other:m", "print m"
    replies = run(tmp_path, loop(20), *commands, code=1)
    assert (replies[0]["first"]["id"], replies[0]["iteration"]) == ("#1/body/#1", 3)
    assert replies[1]["values"] == 3
    assert np.isinf(np.array(replies[2]["values"], float)).any()
    np.testing.assert_allclose(replies[4]["values"], replies[5]["values"], atol=40)


def write(folder, kind, arrays):
    path = folder / f"saved.{kind}" if kind in ("npz", "json") else folder / "saved"
    if kind == "npz":
        np.savez(path, **arrays)
    elif kind == "json":
        path.write_text(polygraphy(arrays))
    else:
        path.mkdir(exist_ok=True)
        for index, (name, array) in enumerate(arrays.items()):
            if kind == "npy":
                np.save(path / f"{name.replace('/', '_')}.npy", array)
            else:
                onnx.save_tensor(to_tensor(array, name), path / f"{index}.pb")
    return path


@pytest.mark.parametrize("kind", ["npz", "npy", "pb", "json"])
def test_saved_tensors_show_one_weight_off_by_five_percent(tmp_path, kind):
    path = write(tmp_path, kind, recorded(attention()))
    assert run(tmp_path, attention(), f"diff {path}")[0]["first"] is None

    theirs = recorded(scaled(attention(), "wv", 1.05))
    write(tmp_path, kind, theirs)
    reply, other = run(tmp_path, attention(), f"diff {path}", "print $other:v", code=1)
    assert reply["first"]["id"] == "#2"
    np.testing.assert_array_equal(np.float32(other["values"]), theirs["v"])
    v, o = rows(reply)["v"], rows(reply)["o"]
    assert v["sqnr_db"] == pytest.approx(26.02, abs=0.01)
    assert v["cosine"] == pytest.approx(1)
    assert v["max_abs"] == pytest.approx(np.abs(theirs["v"]).max() * 0.05 / 1.05, rel=1e-3)
    assert o["own_max_abs"] < 1e-5 < 0.01 < o["max_abs"]

    share = reply["passing_tolerance"]["of_peak"]
    run(tmp_path, attention(), f"diff {path} --of-peak {share}")
    run(tmp_path, attention(), f"diff {path} --of-peak {share * 0.8}", code=1)


@pytest.mark.parametrize("kind", ["npy", "json"])
def test_large_arrays_and_names_with_slashes(tmp_path, kind):
    x = floats(50001)
    model = make_model([node("Neg", "x", ["/a/b.0"])], {"x": x}, "/a/b.0")
    (reply,) = run(tmp_path, model, f"diff {write(tmp_path, kind, {'/a/b.0': -x})}", x=x)
    assert rows(reply)["/a/b.0"]["max_abs"] == 0


def test_gaps_strays_and_a_map(tmp_path):
    theirs = recorded(scaled(attention(), "wq", 1.05))
    path = write(tmp_path, "npz", {"probabilities": theirs["p"], "y": theirs["y"]})
    (reply,) = run(tmp_path, attention(), f"diff {path}", code=1)
    assert {"tensor": "probabilities", "side": "other"} in reply["unmatched"]
    assert {"tensor": "p", "side": "ours"} in reply["unmatched"]
    for text, encoding in [
        ("# ours, theirs\np = probabilities\n", "utf-8"),
        ("p = probabilities\r\n", "utf-16"),
        ('{"p": "probabilities"}', "utf-8-sig"),
    ]:
        (tmp_path / "map").write_text(text, encoding)
        (reply,) = run(tmp_path, attention(), f"diff {path} --map {tmp_path / 'map'}", code=1)
        assert reply["first"]["op"] == "Softmax"
        assert rows(reply)["y"]["own_max_abs"] < 1e-5


def test_another_shape_is_a_finding(tmp_path):
    path = write(tmp_path, "npz", {"q": X.T})
    (reply,) = run(tmp_path, attention(), f"diff {path}", code=1)
    assert "f32[32,6] there and f32[6,32] here" in reply["message"]
    assert rows(reply)["q"]["max_abs"] is None


def test_recorded_inputs_are_taken_unless_given(tmp_path):
    paths = []
    for seed in (1, 2):
        x = floats(6, 32, seed=seed)
        paths.append(tmp_path / f"{seed}.npz")
        np.savez(paths[-1], x=x, **recorded(attention(), x))
    for reply in ask(save(tmp_path, attention()), *[f"diff {path}" for path in paths]):
        assert "using the inputs recorded" in reply["notes"][0]
    (reply,) = run(tmp_path, attention(), f"diff {paths[0]}", code=1)
    assert "not the one" in reply["notes"][0]


def test_a_tie_that_rounding_breaks_is_no_fault(tmp_path):
    x = np.float32([1, 1, 0])
    nodes = [node("Abs", "x", "a"), node("ArgMax", "a", "i"), node("Gather", "w i", "y")]
    model = make_model(nodes, {"x": x}, "y", {"w": np.float32([5, 6, 7])})
    theirs = {"a": np.float32([1, 1.0000001, 0]), "i": np.int64([1]), "y": np.float32([6])}
    (reply,) = run(tmp_path, model, f"diff {write(tmp_path, 'npz', theirs)}", x=x, code=1)
    assert (reply["verdict"], reply["first"]["op"], reply["suspects"]) == ("drifts", "ArgMax", [])
    theirs |= {"i": np.int64([2])}
    (reply,) = run(tmp_path, model, f"diff {write(tmp_path, 'npz', theirs)}", x=x, code=1)
    assert reply["first"]["id"] == "#1"


def test_nodes_after_a_random_one_are_still_judged(tmp_path):
    model = make_model([node("RandomNormalLike", "x", "r"), node("Add", "r x", "y")], {"x": X}, "y")
    r = floats(6, 32, seed=5)
    run(tmp_path, model, f"diff {write(tmp_path, 'npz', {'r': r, 'y': r + X})}")
    (reply,) = run(tmp_path, model, f"diff {write(tmp_path, 'npz', {'r': r, 'y': r - X})}", code=1)
    assert reply["first"]["id"] == "#1"


def shuffled(model):
    nodes = list(model.graph.node)
    return renamed(with_nodes(model, [nodes[2], nodes[1], nodes[0], *nodes[3:]]))


def test_models_pair_by_structure_against_their_names(tmp_path):
    (reply,) = against(tmp_path, attention(), shuffled(attention()))
    assert (reply["first"], reply["changes"], reply["unmatched"]) == (None, [], [])
    assert [matches(reply)[name] for name in ("q", "k", "v")] == ["kt", "q", "k"]


@pytest.mark.parametrize(("weight", "guilty"), [("wq", "#0"), ("wk", "#1"), ("wo", "#8")])
@pytest.mark.parametrize("factor", [1.05, -1])
def test_a_changed_weight(tmp_path, weight, guilty, factor):
    other = shuffled(scaled(attention(), weight, factor))
    (reply,) = against(tmp_path, attention(), other, code=1, options=["--memory", "24K"])
    assert (reply["first"]["id"], changes(reply)) == (guilty, [("weight", weight)])
    assert [x["node"]["id"] for x in reply["rows"] if x["own_max_abs"] > 1e-4] == [guilty]


@pytest.mark.parametrize(
    ("index", "replacement", "change"),
    [
        (6, node("Softmax", "masked", "p", axis=0), ("attribute", "axis")),
        (9, node("Sub", "o x", "sum"), ("operator", None)),
    ],
)
def test_a_changed_node(tmp_path, index, replacement, change):
    other = attention()
    other.graph.node[index].CopyFrom(replacement)
    (reply,) = against(tmp_path, attention(), renamed(other), code=1)
    assert (reply["first"]["id"], changes(reply)) == (f"#{index}", [change])


def test_a_default_that_is_spelt_out_is_no_change(tmp_path):
    other = attention()
    other.graph.node[10].attribute.append(onnx.helper.make_attribute("epsilon", 1e-5))
    assert against(tmp_path, attention(), other)[0]["changes"] == []


def test_a_weight_that_fits_only_once_does_not_end_the_comparison(tmp_path):
    model = make_model([node("MatMul", "x w", "y")], {"x": X}, "y", {"w": floats(32, 8192)})
    (reply,) = against(tmp_path, model, model, options=["--memory", "1800K"])
    assert reply["first"] is None
    assert '"w" was not compared' in reply["notes"][0]


def test_a_missing_node(tmp_path):
    other = convolutions()
    other.graph.node[2].input[0] = "c1"
    del other.graph.node[1]
    (reply,) = against(tmp_path, convolutions(), other, x=IMAGE, code=1)
    assert (reply["first"]["id"], changes(reply)) == ("#2", [("removed", None)])
    assert reply["unmatched"] == [{"tensor": "r1", "side": "ours"}]
    assert rows(reply)["y"]["own_max_abs"] == 0


def test_a_folded_normalisation_is_calm_both_ways(tmp_path):
    plain = convolutions()
    nodes = list(plain.graph.node)
    nodes[0].output[0] = "raw"
    norm = node("BatchNormalization", "raw gain zero zero one", "c1", epsilon=0.0)
    with_nodes(plain, [nodes[0], norm, *nodes[1:]])
    for name, value in ("gain", 1.2), ("zero", 0), ("one", 1):
        plain.graph.initializer.append(to_tensor(np.full(8, value, np.float32), name))
    folded = scaled(convolutions(), "w1", 1.2)
    assert "raw" not in matches(against(tmp_path, plain, folded, x=IMAGE)[0])
    assert matches(against(tmp_path, folded, plain, x=IMAGE)[0])["c1"] == "c1"


def test_a_fault_inside_a_loop_of_another_model(tmp_path):
    assert against(tmp_path, loop(), loop())[0]["unmatched"] == []
    replies = against(
        tmp_path, loop(), loop(3.3), "print $other:m / m", "print $other:step", code=1
    )
    assert (replies[0]["first"]["id"], replies[0]["iteration"]) == ("#1/body/#1", 0)
    assert changes(replies[0]) == [("weight", "step")]
    np.testing.assert_allclose(replies[1]["values"], 1.1, rtol=1e-6)
    assert replies[2]["values"] == pytest.approx(3.3)


class OneImage(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = [{"x": IMAGE}]

    def get_next(self):
        return self.left.pop() if self.left else None


def test_quantised_is_compared_after_dequantising_and_ranked(tmp_path):
    """An outlier in conv2's weights leaves few steps for the rest. The Relus are folded away."""
    model = convolutions()
    weights = onnx.numpy_helper.to_array(model.graph.initializer[1]).copy()
    weights[0, 0, 1, 1] = -20
    model.graph.initializer[1].CopyFrom(to_tensor(weights, "w2"))
    path = tmp_path / "quantised.onnx"
    quantization.quantize_static(save(tmp_path, model), path, OneImage())
    (reply,) = run(tmp_path, model, f"diff {path}", x=IMAGE, code=1)
    assert set(matches(reply)) == {"r1", "r2", "y"}
    assert "Dequantize" in matches(reply)["r1"]
    assert reply["ranking"][0]["tensor"] == "r2"
    assert rows(reply)["r1"]["sqnr_db"] > 35

    (reply,) = against(tmp_path, onnx.load(path), model, x=IMAGE, code=1)
    assert min(row["sqnr_db"] or 99 for row in reply["rows"]) > 5
    assert matches(reply)["r1_DequantizeLinear_Output"] == "r1"


def test_dynamic_quantisation_pairs_a_product_with_its_rescaled_result(tmp_path):
    path = tmp_path / "quantised.onnx"
    quantization.quantize_dynamic(save(tmp_path, attention()), path)
    (reply,) = run(tmp_path, attention(), f"diff {path}", code=1)
    assert all(ours == theirs for ours, theirs in matches(reply).items())
    assert len(reply["rows"]) == 11
    assert {row["tensor"] for row in reply["ranking"][:4]} == {"q", "k", "v", "o"}


def test_the_text_is_short_and_leads_with_the_answer(tmp_path):
    other = save(tmp_path, scaled(attention(), "wv", 1.05), "other.onnx")
    lines = show(save(tmp_path, attention()), f"diff {other}").stdout.splitlines()
    assert lines[0] == f"diverges from {other} at #2 MatMul"
    assert len(lines) < 12
    assert '  #2 MatMul: the weight "wv": it differs by 5%' in lines


def test_other_lasts_until_the_inputs_change(tmp_path):
    commands = "diff f64", "run", "print $other:q", "input ones", "print $other:q"
    replies = run(tmp_path, attention(), *commands, code=2)
    assert replies[2]["dtype"] == "float64"
    assert "needs a `diff`" in replies[4]["error"]


def test_a_node_that_fails_there_is_named_as_theirs(tmp_path):
    other = attention()
    other.graph.node[6].op_type = "Sparsemax"
    replies = against(tmp_path, attention(), other, "step", code=3, options=["--keep-going"])
    assert "other.onnx: #6 Sparsemax" in replies[0]["error"]
    assert replies[1]["ok"]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("none.npz", None, "there is no file"),
        ("strays.json", polygraphy({"zzz": X}), "nothing in"),
        ("cut.json", polygraphy({"q": X})[:400], "not JSON"),
        ("other.json", '{"q": {"a": 1}}', "as Polygraphy saves"),
        ("damaged.json", polygraphy({"q": X}).replace("A", "!"), "base64"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_files_that_cannot_be_compared(tmp_path, name, contents, message):
    if contents:
        (tmp_path / name).write_text(contents)
    assert message in run(tmp_path, attention(), f"diff {tmp_path / name}", code=2)[0]["error"]


@pytest.mark.parametrize("arguments", ["", "f16 f64", "f16 --map", "cuda:99", "cpu except #0"])
def test_bad_usage(arguments):
    assert not ask("--demo", f"diff {arguments}", code=2)[0]["ok"]


@pytest.mark.parametrize("other", ["f64", "cpu"])
def test_a_value_that_was_set_is_no_fault_of_its_node(other, tmp_path):
    model = save(tmp_path, attention())
    assert ask(model, "set q[0] = 5", f"diff {other}")[1]["first"] is None
