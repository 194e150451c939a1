"""A verdict of `diff` says no more than its experiments have shown."""

import numpy as np
import pytest
from harness import BOOL, F32, ask, floats, make_graph, make_model, node, save, show
from networks import X, attention, decoder, loop, scaled
from oracle import run_onnxruntime
from test_diff import against, recorded, rows, run, write


def saved(folder, model, theirs, x=X, code=1):
    return run(folder, model, f"diff {write(folder, 'npz', theirs)}", x=x, code=code)[0]


def ids(nodes):
    return [each["id"] for each in nodes]


def outcome(reply):
    return reply["verdict"], ids(reply["suspects"]), reply["cause"] and reply["cause"]["kind"]


def test_agreement_has_every_key(tmp_path):
    reply = saved(tmp_path, attention(), recorded(attention()), code=0)
    assert outcome(reply) == ("agrees", [], None)
    (output,) = reply["outputs"]
    assert output["tensor"] == "y" and output["max_abs"] < 1e-5 and "kl" not in output


@pytest.mark.parametrize(
    ("kept", "span"),
    [("y", range(11)), ("q k v o y", range(3, 9)), ("p v o y", [7, 8]), ("mixed o y", [8])],
)
def test_the_suspects_are_what_could_not_be_split(tmp_path, kept, span):
    theirs = recorded(scaled(attention(), "wo", 1.05))
    reply = saved(tmp_path, attention(), {name: theirs[name] for name in kept.split()})
    assert outcome(reply) == ("differs", [f"#{i}" for i in span], None)
    text = show(tmp_path / "model.onnx", f"input {tmp_path}/x.npy", f"diff {tmp_path}/saved.npz")
    assert ("at #8 MatMul" in text.stdout) == (len(span) == 1)


def test_a_fused_span_is_named_on_both_sides(tmp_path):
    weights = {"w": floats(32, 8), "b": floats(8)}
    nodes = [node("Abs", "x", "a"), node("MatMul", "a w", "m"), node("Add", "m b", "y")]
    fused = [nodes[0], node("Gemm", "a w b", "y", beta=0.9)]
    ours, other = (make_model(each, {"x": X}, "y", weights) for each in (nodes, fused))
    (reply,) = against(tmp_path, ours, other, code=1)
    assert outcome(reply) == ("differs", ["#1", "#2"], "model")
    assert [each["op"] for each in reply["other_suspects"]] == ["Gemm"]
    (reply,) = against(tmp_path, other, ours, code=1)
    assert (ids(reply["suspects"]), ids(reply["other_suspects"])) == (["#1"], ["#1", "#2"])


def test_a_changed_weight_in_a_fused_span(tmp_path):
    w, b = floats(32, 8), floats(8)
    nodes = [node("MatMul", "x w", "m"), node("Add", "m b", "y")]
    ours = make_model(nodes, {"x": X}, "y", {"w": w, "b": b})
    other = make_model([node("Gemm", "x v c", "y")], {"x": X}, "y", {"v": w, "c": 2 * b})
    (reply,) = against(tmp_path, ours, other, code=1)
    assert 'in #1 Add, the weight "b"' in reply["cause"]["message"]


def test_float16_rounding_before_the_only_output_is_no_fault(tmp_path):
    nodes = [node("Cast", "x", "h", to=10), node("Exp", "h", "e"), node("Cast", "e", "y", to=1)]
    saved(tmp_path, make_model(nodes, {"x": X}, "y"), {"y": np.exp(X)}, code=0)


def test_the_cause_is_the_change_that_matters(tmp_path):
    """With beta at 0, the other bias changes nothing."""

    def model(factor, bias, **attributes):
        nodes = [node("Gemm", "x w b", "y", beta=0.0, **attributes)]
        return make_model(nodes, {"x": X}, "y", {"w": factor * floats(32, 8), "b": bias})

    ours = model(1, floats(8))
    for other, named in (model(2, -floats(8)), '"w"'), (model(1, -floats(8), alpha=2.0), "alpha"):
        (reply,) = against(tmp_path, ours, other, code=1)
        assert outcome(reply) == ("differs", ["#0"], "model")
        assert named in reply["cause"]["message"] and '"b"' not in reply["cause"]["message"]


def test_a_rewired_node(tmp_path):
    other = attention()
    other.graph.node[9].input[1] = "v"
    (reply,) = against(tmp_path, attention(), other, code=1)
    assert outcome(reply) == ("differs", ["#9"], "model")
    assert '"v" there' in reply["cause"]["message"]


def shortened(array, dropped, nearest=True):
    bits = array.view(np.uint32) + np.uint32(nearest << (dropped - 1))
    return (bits >> dropped << dropped).view(np.float32)


@pytest.mark.parametrize("kept", ["a m y", "y"])
@pytest.mark.parametrize(
    ("dropped", "nearest", "word"),
    [(13, True, "TF32"), (13, False, "TF32"), (16, True, "bfloat16")],
)
def test_shortened_factors(tmp_path, kept, dropped, nearest, word):
    x, w = floats(8, 256), floats(256, 16, seed=1)
    nodes = [node("Neg", "x", "a"), node("MatMul", "a w", "m"), node("Relu", "m", "y")]
    m = shortened(-x, dropped, nearest) @ shortened(w, dropped, nearest)
    theirs = {name: {"a": -x, "m": m, "y": np.maximum(m, 0)}[name] for name in kept.split()}
    reply = saved(tmp_path, make_model(nodes, {"x": x}, "y", {"w": w}), theirs, x)
    assert outcome(reply) == ("differs", ["#1"] if "m" in kept else ["#0", "#1", "#2"], "precision")
    assert word in reply["cause"]["message"]


def test_an_error_of_tf32s_size_is_not_taken_for_it(tmp_path):
    x, w = floats(8, 256), floats(256, 16, seed=1)
    model = make_model([node("MatMul", "x w", "y")], {"x": x}, "y", {"w": w})
    theirs = {"y": x @ w + floats(8, 16, seed=2) / 200}
    assert outcome(saved(tmp_path, model, theirs, x)) == ("differs", ["#0"], None)


@pytest.mark.parametrize("exposed", [False, True])
def test_float32_between_float16_nodes(tmp_path, exposed):
    x = np.float16([1, -300])
    model = make_model([node("Mul", "x x", "s"), node("Sqrt", "s", "y")], {"x": x}, "y")
    theirs = {"y": abs(x)} | ({"s": np.float16([1, np.inf])} if exposed else {})
    reply = saved(tmp_path, model, theirs, x)
    assert outcome(reply) == ("differs", ["#1"] if exposed else ["#0", "#1"], "precision")
    assert "keeps float32" in reply["cause"]["message"]


@pytest.mark.parametrize("op", ["ReduceMean", "MatMul"])
def test_a_float16_sum(tmp_path, op):
    x = np.float16(1 + abs(floats(2, 4096)) / 4)
    total = np.add.accumulate(x, axis=1, dtype=np.float16)[:, -1:]
    w = np.int64([1]) if op == "ReduceMean" else np.ones((4096, 1), np.float16)
    model = make_model([node(op, "x w", "y")], {"x": x}, "y", {"w": w})
    reply = saved(tmp_path, model, {"y": total / np.float16(4096 if w.size == 1 else 1)}, x)
    assert outcome(reply) == ("differs", ["#0"], "precision")
    assert "adds up in float16" in reply["cause"]["message"]


def test_a_precision_of_our_own_is_its_own_cause(tmp_path):
    x = np.float32([1, -300])
    model = make_model([node("Mul", "x x", "y")], {"x": x}, "y")
    assert outcome(run(tmp_path, model, "diff f16", x=x, code=1)[0]) == (
        "differs",
        ["#0"],
        "precision",
    )
    assert outcome(run(tmp_path, loop(20), "diff f16", code=1)[0])[1] == ["#1/body/#1"]


def thresholded():
    """The first element lies on the limit, which the other side passes by its last bit."""
    x = np.float32([0.3, 0.7, 2])
    nodes = [
        node("Mul", "x x", "d"),
        node("Greater", "d limit", "k"),
        node("Compress", "x k", "c"),
        node("Exp", "c", "y"),
    ]
    theirs = {"d": np.nextafter(x * x, np.float32(9)), "k": x > 0, "c": x, "y": np.exp(x)}
    return make_model(nodes, {"x": x}, "y", {"limit": x[0] * x[0]}), theirs, x


@pytest.mark.parametrize("kept", ["d k c y", "d y", "y"])
def test_a_tipped_length_is_named_and_blames_nobody(tmp_path, kept):
    model, theirs, x = thresholded()
    reply = saved(tmp_path, model, {name: theirs[name] for name in kept.split()}, x)
    assert (outcome(reply), reply["first"]["id"]) == (("drifts", [], None), "#1")
    assert reply["outputs"][0]["max_abs"] is None
    if "c" in kept:
        assert rows(reply)["c"]["max_abs"] == 0


def test_a_fault_after_a_tipped_length_is_still_found(tmp_path):
    model, theirs, x = thresholded()
    assert outcome(saved(tmp_path, model, theirs | {"y": x}, x)) == ("differs", ["#3"], None)
    assert saved(tmp_path, model, {"y": x}, x)["verdict"] == "differs"


def test_a_duration_that_is_rounded_up(tmp_path):
    x = np.float32([1.5, 2, 0.2])
    nodes = [
        node("Abs", "x", "a"),
        node("Ceil", "a", "frames"),
        node("ReduceSum", "frames", "total", keepdims=0),
        node("Range", "zero total one", "y"),
    ]
    model = make_model(nodes, {"x": x}, "y", {"zero": np.float32(0), "one": np.float32(1)})
    a = np.nextafter(x, np.float32(9))
    theirs = {"a": a, "frames": np.ceil(a), "total": np.float32(6), "y": np.arange(6, dtype="f")}
    reply = saved(tmp_path, model, theirs, x)
    assert (reply["verdict"], reply["first"]["op"]) == ("drifts", "Ceil")


def test_a_tipped_length_goes_on_through_a_filled_tensor(tmp_path):
    x = np.float32([1.0001, 2, 0])
    nodes = [
        node("Abs", "x", "a"),
        node("Greater", "a one", "k"),
        node("Compress", "a k", "c"),
        node("Shape", "c", "size"),
        node("ConstantOfShape", "size", "zeros"),
        node("Concat", "c zeros", "y", axis=0),
    ]
    model = make_model(nodes, {"x": x}, "y", {"one": np.float32(1)})
    (reply,) = run(tmp_path, model, "diff f16", x=x, code=1)
    assert (outcome(reply), reply["first"]["id"]) == (("drifts", [], None), "#1")


def test_a_branch_is_not_blamed_for_a_tip_inside_it(tmp_path):
    """An earlier tip has put the run inside the branch out of step."""
    x = np.float32([1.0001, 2, 0])
    inside = [node("Add", "c small", "s"), node("Greater", "s c", "b")]
    branch = make_graph(inside, {}, {"b": (BOOL, ["n"])})
    nodes = [
        node("Abs", "x", "a"),
        node("Greater", "a one", "k"),
        node("Compress", "a k", "c"),
        node("If", "yes", "y", then_branch=branch, else_branch=branch),
    ]
    weights = {"one": np.float32(1), "small": np.float32(1e-4), "yes": np.array(True)}
    (reply,) = run(
        tmp_path, make_model(nodes, {"x": (F32, [3])}, "y", weights), "diff f16", x=x, code=1
    )
    assert outcome(reply) == ("drifts", [], None)


def quantized(zero):
    x = np.float32([0.25, -0.3, 1.1, 0.75])
    nodes = [node("Abs", "x", "a"), node("QuantizeLinear", "a scale zero", "q")]
    nodes.append(node("DequantizeLinear", "q scale zero", "y"))
    return make_model(nodes, {"x": x}, "y", {"scale": np.float32(0.5), "zero": zero}), x


def test_rebased_codes_are_the_same_model(tmp_path):
    (ours, x), (other, _) = quantized(np.int8(-7)), quantized(np.uint8(121))
    assert outcome(against(tmp_path, ours, other, x=x)[0]) == ("agrees", [], None)
    assert saved(tmp_path, ours, recorded(other, x), x, code=0)["compared"] == 3


@pytest.mark.parametrize(("steps", "verdict"), [(1, "agrees"), (2, "differs")])
def test_one_step_of_a_scale_is_no_fault(tmp_path, steps, verdict):
    model, x = quantized(np.int8(0))
    y = np.float32([0.5 * steps, 0.5, 1, 1])
    assert saved(tmp_path, model, {"y": y}, x, code=steps - 1)["verdict"] == verdict


def test_the_run_goes_on_from_their_draws(tmp_path):
    nodes = [node("RandomNormalLike", "x", "r"), node("Add", "r x", "s"), node("Tanh", "s", "y")]
    model, r = make_model(nodes, {"x": X}, "y"), floats(6, 32, seed=5)
    reply = saved(tmp_path, model, {"r": r, "y": np.tanh(r + X)}, code=0)
    assert reply["outputs"][0]["max_abs"] < 1e-6
    assert "goes on from the other side's draws" in reply["notes"][0]

    reply = saved(tmp_path, model, {"y": np.tanh(r + X)})
    assert (outcome(reply), reply["first"]["id"]) == (("drifts", [], None), "#0")
    assert "has not kept its draws" in reply["message"]
    assert saved(tmp_path, model, {"r": r[:3]})["verdict"] == "differs"


def test_a_dropout_that_does_not_train_hides_no_fault(tmp_path):
    weights = {"ratio": np.float32(0.5), "trains": np.array(False)}
    nodes = [node("Dropout", "x ratio trains", "d"), node("Neg", "d", "y")]
    assert (
        saved(tmp_path, make_model(nodes, {"x": X}, "y", weights), {"y": X})["verdict"] == "differs"
    )


def test_logits_are_judged_by_kl_and_top1(tmp_path):
    w = floats(32, 10)
    model = make_model([node("MatMul", "x w", "y")], {"x": X}, "y", {"w": w})
    ours, theirs = X @ w, X @ w + 3 * floats(6, 10, seed=3)
    p, q = (np.exp(z) / np.exp(z).sum(1, keepdims=True) for z in np.float64([ours, theirs]))
    (output,) = saved(tmp_path, model, {"y": theirs})["outputs"]
    assert output["kl"] == pytest.approx((p * np.log(p / q)).sum(1).mean(), rel=1e-4)
    assert output["top1"] == pytest.approx((p.argmax(1) == q.argmax(1)).mean())
    noise = ((ours - theirs) ** 2).sum()
    assert output["sqnr_db"] == pytest.approx(10 * np.log10((ours**2).sum() / noise), abs=1e-3)


def tokens_of(model, passes):
    """By onnxruntime."""
    token, past, tokens = 3, np.zeros((1, 0, 8), np.float32), []
    for done in range(passes):
        inputs = {
            "input_ids": np.array([[token]]),
            "attention_mask": np.ones((1, done + 1), np.int64),
            "position_ids": np.array([[done]]),
            "past_key_values.0.key": past,
        }
        logits, past = run_onnxruntime(model, inputs)
        tokens.append(token := int(logits[0, -1].argmax()))
    return tokens


def decode(folder, *commands, code=0):
    start = "input_ids=[[3]] attention_mask=[[1]] position_ids=[[0]]"
    commands = "dim past=0", *(f"input {each}" for each in start.split()), "feed auto", *commands
    return ask(save(folder, decoder()), *commands, code=code)[5:]


@pytest.mark.parametrize("commands", [["diff {} --passes 12"], ["run --passes 12", "diff {}"]])
def test_two_decoders_over_all_passes(tmp_path, commands):
    other = decoder()
    places = floats(24, 8)
    places[5:] *= -9
    other.graph.initializer[1].raw_data = places.tobytes()
    path = save(tmp_path, other, "other.onnx")
    commands = [command.format(path) for command in commands]
    *_, reply, cache = decode(tmp_path, *commands, "print `$other:present.0.key`", code=1)
    pairs = list(zip(tokens_of(decoder(), 12), tokens_of(other, 12), strict=True))
    first = next(i for i, (ours, theirs) in enumerate(pairs) if ours != theirs)
    assert reply["token"] == {"pass": first, "ours": pairs[first][0], "other": pairs[first][1]}
    assert (reply["passes"], reply["pass"], outcome(reply)) == (12, 5, ("differs", ["#1"], "model"))
    assert cache["shape"] == [1, 6, 8]
    text = show(tmp_path / "model.onnx", "feed auto", f"diff {path} --passes 12").stdout
    assert "the output logits" in text.split("diverges")[0]


def test_a_precision_carries_its_own_cache(tmp_path):
    one, many = decode(tmp_path, "diff f16", "diff f16 --passes 8")
    assert (many["verdict"], many["token"], many["passes"]) == ("agrees", None, 8)
    assert many["outputs"][0]["max_abs"] > one["outputs"][0]["max_abs"]
    assert (
        "no input is fed" in run(tmp_path, attention(), "diff f16 --passes 2", code=2)[0]["error"]
    )


def test_an_output_that_was_not_compared_is_told(tmp_path):
    model = make_model([node("Neg", "x", "y"), node("Abs", "x", "z")], {"x": X}, "y z")
    reply = saved(tmp_path, model, {"y": -X}, code=0)
    assert [output["compared"] for output in reply["outputs"]] == [True, False]
    assert '"z" has no match' in reply["notes"][0]
