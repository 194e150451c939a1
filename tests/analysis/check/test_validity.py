"""Each kind of invalid or suspicious model gets its code, its place and words that help."""

import numpy as np
import onnx
import pytest
from harness import (
    BOOL,
    F32,
    ask,
    floats,
    make_graph,
    make_model,
    node,
    port,
    save,
    show,
    to_tensor,
)
from judges import checker_refusal, findings_of, runtime_refusal

F16, BF16 = onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16
INT4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
PAIR = (F32, [2])


def model_of(*nodes, weights=None, x=PAIR, opset=17, ir_version=8, **fields):
    return make_model(nodes, {"x": x}, "y", weights, opset, ir_version=ir_version, **fields)


def branching(then):
    otherwise = make_graph([node("Neg", "x", "n")], {}, {"n": PAIR})
    nodes = [
        node("Abs", "x", "a"),
        node("If", "flag", "y", then_branch=then, else_branch=otherwise),
    ]
    return make_model(nodes, {"x": PAIR, "flag": (BOOL, [])}, "y")


def declared(model, name, like):
    model.graph.value_info.append(port(name, like))
    return model


def convolutions(bias, second=None, through="bias"):
    first = floats(2, 2, 1)
    weights = {"v": first, "w": floats(2, 2, 1, seed=1) if second is None else second(first)}
    return model_of(
        node("Identity", "bias", "alias"),
        node("Conv", "x v bias", "a"),
        node("Conv", ["a", "w", through], "y"),
        weights={**weights, "bias": np.float32(bias)},
        x=(F32, [1, 2, 2]),
    )


def dropout(ratio, on):
    weights = {"ratio": np.float32(ratio), "on": np.bool_(on)}
    return model_of(node("Dropout", "x ratio on", "y"), weights=weights)


def batch_norm(outputs, **fields):
    weights = {name: np.float32([1, 2]) for name in "sbmv"}
    opset = fields.pop("opset", 17)
    norm = node("BatchNormalization", "x s b m v", outputs, **fields)
    return model_of(norm, weights=weights, x=(F32, [3, 2]), opset=opset)


# The model; its first finding's code, node and tensor; and words of the message.
CASES = {
    "half scales": (
        model_of(node("Resize", ["x", "", "s"], "y"), weights={"s": np.float16([2])}, x=(F16, [2])),
        ("type-mismatch", "#0", "s"),
        "is float16, and at opset 17 it must be float32",
    ),
    "early type": (
        model_of(node("Relu", "x", "y"), x=(BF16, [2]), opset=12),
        ("type-mismatch", "#0", "x"),
        "opset 13 allows it",
    ),
    "early result type": (
        make_model([node("Cast", "x", "y", to=BF16)], {"x": PAIR}, {"y": (BF16, [2])}, opset=12),
        ("type-mismatch", "#0", "y"),
        "output 0",
    ),
    "two types": (
        model_of(node("Add", "x w", "y"), weights={"w": np.float16(1)}),
        ("type-mismatch", "#0", "w"),
        "must have one type",
    ),
    "early attribute": (
        model_of(
            node("QuantizeLinear", "x s", "y", axis=0), weights={"s": np.float32(1)}, opset=12
        ),
        ("bad-attribute", "#0", None),
        "it came with opset 13",
    ),
    "stale attribute": (
        model_of(node("Clip", "x", "y", min=0.0), opset=13),
        ("bad-attribute", "#0", None),
        "it has been input 1 since opset 11",
    ),
    "renamed attribute": (
        model_of(node("Pad", "x p", "y", value=1.0), weights={"p": np.int64([1, 1])}),
        ("bad-attribute", "#0", None),
        "it has been input 2 since opset 11",
    ),
    "dropped attribute": (
        model_of(node("Add", "x x", "y", broadcast=1)),
        ("bad-attribute", "#0", None),
        "it was dropped in opset 7",
    ),
    "misspelt attribute": (
        model_of(node("LeakyRelu", "x", "y", alpah=0.1)),
        ("bad-attribute", "#0", None),
        "alpha",
    ),
    "misspelt in com.microsoft": (
        model_of(
            node("QuickGelu", "x", "y", domain="com.microsoft", alfa=1.0),
            domains={"com.microsoft": 1},
        ),
        ("bad-attribute", "#0", None),
        "has no attribute alfa",
    ),
    "split of a raised opset": (
        model_of(node("Split", "x", "y z"), opset=18),
        ("bad-attribute", "#0", None),
        "num_outputs",
    ),
    "early operator": (
        model_of(node("Gelu", "x", "y")),
        ("opset-mismatch", "#0", None),
        "came with opset 20",
    ),
    "removed operator": (
        model_of(node("Upsample", "x s", "y"), weights={"s": np.float32([2])}),
        ("opset-mismatch", "#0", None),
        "removed in opset 10",
    ),
    "misspelt operator": (
        model_of(node("Sigmod", "x", "y")),
        ("opset-mismatch", "#0", None),
        "Sigmoid",
    ),
    "operator of another domain": (
        model_of(node("FastGelu", "x", "y")),
        ("opset-mismatch", "#0", None),
        "there is one in com.microsoft",
    ),
    "branch returns an outer tensor": (
        branching(make_graph([], {}, {"a": PAIR})),
        ("invalid-graph", "#1", "a"),
        "Identity",
    ),
    "IR too new": (
        model_of(node("Relu", "x", "y"), ir_version=14),
        ("ir-version", None, None),
        "needs only 8",
    ),
    "IR too new for a weight": (
        model_of(node("Relu", "x", "y"), weights={"w": np.zeros(2, INT4)}, ir_version=13),
        ("ir-version", None, None),
        "needs only 10",
    ),
    "stale weight type": (
        declared(
            model_of(node("Pow", "x two", "y"), weights={"two": np.float32(2)}), "two", (F16, [])
        ),
        ("nonstandard", None, "two"),
        "goes by the weight itself",
    ),
    "stale constant type": (
        declared(
            model_of(
                node("Constant", "", "two", value=to_tensor(np.float32(2))),
                node("Pow", "x two", "y"),
            ),
            "two",
            (F16, []),
        ),
        ("nonstandard", "#0", "two"),
        "goes by the weight itself",
    ),
    "early constant type": (
        model_of(
            node("Constant", "", "s", value=to_tensor(np.int64([2]))),
            node("Reshape", "x s", "y"),
            opset=8,
        ),
        ("nonstandard", "#0", "s"),
        "opset 9 allows it",
    ),
    "dropout": (dropout(0.5, True), ("training-mode", "#0", "y"), "at random"),
    "batch norm": (batch_norm("y mean var", training_mode=1), ("training-mode", "#0", "y"), "own"),
    "old batch norm": (batch_norm("y a c d e", opset=13), ("training-mode", "#0", "y"), "own"),
    "shared bias": (convolutions([0.3, -0.7]), ("shared-weight", "#2", "bias"), "#1 Conv"),
    "bias behind an Identity": (
        convolutions([0.3, -0.7], through="alias"),
        ("shared-weight", "#2", "bias"),
        "#1 Conv",
    ),
    "bias of two products": (
        model_of(
            *[node("MatMul", "x v", "p"), node("Add", "b p", "h")],
            *[node("MatMul", "h w", "q"), node("Add", "q b", "y")],
            weights={"v": floats(2, 2), "w": floats(2, 2, seed=1), "b": floats(2)},
        ),
        ("shared-weight", "#3", "b"),
        "#1 Add",
    ),
}

HEALTHY = {
    "shared zeros": convolutions([0, 0]),
    "one weight written twice": convolutions([0.3, -0.7], second=np.copy),
    "one weight transposed": convolutions([0.3, -0.7], second=lambda w: w.transpose(1, 0, 2)),
    "dropout that is off": dropout(0.5, False),
    "dropout of nothing": dropout(0, True),
    "batch norm": batch_norm("y"),
    "IR that the opset needs": model_of(node("Relu", "x", "y"), opset=24, ir_version=12),
    "IR that all runtimes read": model_of(node("Relu", "x", "y"), ir_version=10),
    "a tool's own attribute": model_of(node("Relu", "x", "y", __note=1)),
    "an opset of the future": model_of(node("Relu", "x", "y", novel=1), opset=99),
}


@pytest.mark.parametrize("name", CASES)
def test_fault(name, tmp_path):
    model, expected, words = CASES[name]
    ((first, *_),) = findings_of(tmp_path, [model])
    assert (first["code"], first["node"] and first["node"]["id"], first["tensor"]) == expected
    assert words in first["message"]
    # ONNX Runtime holds only a node's inputs to the schema's types.
    judge = checker_refusal if name == "early result type" else runtime_refusal
    assert bool(judge(model)) == (first["severity"] == "error")


def test_healthy_models_get_no_finding(tmp_path):
    found = dict(zip(HEALTHY, findings_of(tmp_path, list(HEALTHY.values())), strict=True))
    assert found == {name: [] for name in HEALTHY}


def test_a_repeated_node_name_is_refused_as_we_say(tmp_path):
    model = model_of(node("Neg", "x", "t", name="n"), node("Abs", "t", "y", name="n"))
    assert "ONNX Runtime refuses" in findings_of(tmp_path, [model])[0][0]["message"]
    assert runtime_refusal(model)


def test_every_run_names_an_ignored_attribute(tmp_path):
    nodes = node("Clip", "x", "t", min=0.0), node("Clip", "t", "y", min=0.0)
    for reply in ask(save(tmp_path, model_of(*nodes)), "run", "run"):
        assert reply["notes"][0].startswith(
            "warning: the attribute min of #0 Clip and 1 more like it is ignored"
        )


def test_the_first_value_comes_with_the_warning(tmp_path):
    first, second = ask(save(tmp_path, CASES["stale attribute"][0]), "print y", "print y")
    assert "the attribute min" in first["notes"][0] and "notes" not in second


def test_a_test_folder_gets_the_warning_too(tmp_path):
    save(tmp_path, CASES["stale attribute"][0])
    (tmp_path / "test_data_set_0").mkdir()
    for name in "input_0.pb", "output_0.pb":
        onnx.save_tensor(to_tensor(np.float32([1, 2])), tmp_path / "test_data_set_0" / name)
    assert "the attribute min" in ask(None, f"test {tmp_path}")[0]["notes"][0]


def test_a_stale_constant_hides_no_error_after_it(tmp_path):
    model = onnx.ModelProto()
    model.CopyFrom(CASES["stale constant type"][0])
    model.graph.output[0].CopyFrom(port("y", (F16, [2])))
    (found,) = findings_of(tmp_path, [model])
    assert [item["code"] for item in found] == ["type-mismatch", "nonstandard"]


def test_a_run_says_that_it_uses_an_early_attribute(tmp_path):
    (reply,) = ask(save(tmp_path, CASES["early attribute"][0]), "run")
    assert "the attribute axis of #0 QuantizeLinear is used, but is not valid" in reply["notes"][0]


def test_inputs_that_disagree_on_an_axis(tmp_path):
    inputs = {"a": (F32, ["n"]), "b": (F32, ["n"])}
    path = save(tmp_path, make_model([node("Concat", "a b", "y", axis=0)], inputs, "y"))
    np.savez(tmp_path / "in.npz", a=floats(5), b=floats(2))
    check, diagnose = ask(path, "check", "diagnose", options=["-i", tmp_path / "in.npz"])[-2:]
    (clash,) = diagnose["findings"]
    assert not check["findings"] and (clash["code"], clash["tensor"]) == ("axis-clash", "b")
    assert 'is 2 in "b" and 5 in "a"' in clash["message"]


def many(folder, op, count, weights, x=PAIR, **attributes):
    nodes = [node(op, ["x", *weights], f"y{i}", **attributes) for i in range(count)]
    outputs = " ".join(f"y{i}" for i in range(count))
    return save(folder, make_model(nodes, {"x": x}, outputs, weights))


@pytest.mark.parametrize(
    ("code", "op", "weights", "attributes"),
    [
        ("fp16-range", "Mul", {"w": np.float32(60000)}, {}),
        ("inf", "Mul", {"w": np.float32(3e38)}, {}),
        ("baked-dimension", "Reshape", {"w": np.int64([2, 1])}, {}),
        ("empty", "Compress", {"w": np.bool_([0, 0])}, {}),
        ("quantization-loss", "QuantizeLinear", {"w": np.float32(1000)}, {}),
        ("bad-attribute", "Relu", {}, {"alpha": 1}),
    ],
)
def test_no_list_is_cut_short_in_silence(tmp_path, code, op, weights, attributes):
    path = many(tmp_path, op, 32, weights, (F32, ["n"]), **attributes)
    np.save(tmp_path / "x.npy", np.float32([2, 3]))
    options = ["-i", tmp_path / "x.npy"]
    reply = show(path, "diagnose", options=["--json", *options]).last
    assert [item["code"] for item in reply["findings"]].count(code) == 32
    text = show(path, "diagnose", options=options).stdout
    assert text.count(f"[{code}] #") == 10 and f"and 22 more of [{code}]" in text
    assert show(path, "diagnose --long", options=options).stdout.count(f"[{code}] #") == 32


def test_a_fault_that_repeats_lists_its_other_places(tmp_path):
    path = many(tmp_path, "Gelu", 6, {}, domain="vendor")
    for finding in ask(path, "check", code=1)[0]["findings"]:
        assert [place["node"]["id"] for place in finding["others"]] == [
            "#1",
            "#2",
            "#3",
            "#4",
            "#5",
        ]
    assert "The same at #1, #2, #3, and 2 more" in show(path, "check").stdout


def test_all_nodes_to_keep_and_the_need_for_real_inputs(tmp_path):
    nodes = [node("Abs", "x", "a"), node("Add", "a big", "b"), node("Add", "b big", "t0")]
    nodes += [node("Abs", f"t{i}", f"t{i + 1}") for i in range(20)]
    path = save(tmp_path, make_model(nodes, {"x": PAIR}, "t20", {"big": np.float32(60000)}))
    (finding,) = ask(path, "diagnose")[0]["findings"]
    assert [item["id"] for item in finding["keep"]] == [f"#{i}" for i in range(2, 23)]
    assert "21 nodes in all" in finding["message"]
    assert finding["made_up"] and "Real inputs are needed" in finding["message"]


def test_an_attribute_that_became_an_input_is_one_finding(tmp_path):
    model = make_model([node("ReduceMean", "x", "y", axes=[0])], {"x": PAIR}, "y", opset=18)
    (finding,) = ask(save(tmp_path, model), "check", code=1)[0]["findings"]
    assert finding["code"] == "bad-attribute"
