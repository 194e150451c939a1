"""`sensitivity` and `edit restore`, with onnxruntime as the quantiser and as the judge."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import (
    F32,
    PROGRAM,
    ask,
    floats,
    make_graph,
    make_model,
    node,
    onnxview,
    save,
    wait_for,
)
from onnxruntime import quantization

X, UNSEEN = floats(16, 32, seed=1), floats(16, 32, seed=2)


def network(spoilt=True):
    """Three layers. One column of the second is large and unused, which ruins its one scale."""
    weights = {f"w{i}": floats(32, 32, seed=i) / 5 for i in (1, 2, 3)} | {"b": floats(32) / 5}
    if spoilt:
        weights["w2"][:, 0] = -60 * abs(weights["w2"][:, 0])
    nodes = [
        node("Gemm", "x w1 b", "h1", name="fc1"),
        node("Relu", "h1", "a1", name="relu1"),
        node("MatMul", "a1 w2", "h2", name="fc2"),
        node("Relu", "h2", "a2", name="relu2"),
        node("MatMul", "a2 w3", "y", name="fc3"),
    ]
    like = (F32, ["n", 32])
    return make_model(nodes, {"x": like}, {"y": like}, weights, opset=17)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.left = iter([{"x": x}])

    def get_next(self):
        return next(self.left, None)


def quantize(folder, form, x=X, **options):
    source, target = folder / "float.onnx", folder / "int8.onnx"
    if form in ("qdq", "qlinear"):
        formats = quantization.QuantFormat
        options["quant_format"] = formats.QDQ if form == "qdq" else formats.QOperator
        quantization.quantize_static(source, target, Calibration(x), **options)
    else:
        quantization.quantize_dynamic(source, target, **options)
    if form == "fused":
        session = onnxruntime.SessionOptions()
        session.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        session.optimized_model_filepath = str(target)
        onnxruntime.InferenceSession(target.read_bytes(), session)
    return target


def twins(folder, form, model=None, **options):
    np.save(folder / "x.npy", X)
    return save(folder, model or network(), "float.onnx"), quantize(folder, form, **options)


def run(path, x):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options).run(None, {"x": x})[0].astype(float)


def decibels(reference, path, x=X):
    expected = run(reference, x)
    return 10 * np.log10(np.sum(expected**2) / (np.sum((run(path, x) - expected) ** 2) + 1e-30))


def measure(model, other, *commands):
    options = ["-i", model.parent / "x.npy"]
    return ask(model, f"sensitivity {other}", *commands, options=options)


def restore(model, source, what, options=None):
    target = model.parent / "restored.onnx"
    options = options or ["-i", model.parent / "x.npy"]
    replies = ask(model, f"edit restore {what} from {source}", f"save {target}", options=options)
    onnx.checker.check_model(target, full_check=True)
    return replies[0], target


def without_names(path):
    model = onnx.load(path)
    kept = {port.name for port in (*model.graph.input, *model.graph.output)} | {""}
    names = {}
    for tensor in model.graph.initializer:
        tensor.name = names.setdefault(tensor.name, f"t{len(names)}")
    for index, each in enumerate(model.graph.node):
        each.name = f"n{index}"
        for ports in each.input, each.output:
            ports[:] = [x if x in kept else names.setdefault(x, f"t{len(names)}") for x in ports]
    del model.graph.value_info[:]
    onnx.save(model, path)


FORMS = ["qdq", "qlinear", "dynamic", "fused"]


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_it_blames_the_weight_and_restoring_gives_what_it_measured(form, named, tmp_path):
    source, model = twins(tmp_path, form)
    if not named:
        without_names(model)
    (reply,) = measure(model, source)
    first = reply["ranking"][0]
    assert (reply["metric"], first["float_name"], reply["unmatched"]) == ("sqnr_db", "fc2", [])
    assert first["weight_gain"] > 6
    assert first["bytes"] == pytest.approx(3 * 32 * 32, abs=40)
    assert reply["restored_loss"] > 100
    (remedy,) = (each for each in reply["remedies"] if each["decisive"])
    assert remedy["kind"] == "per-channel"

    restored, path = restore(model, source, first["node"]["id"])
    assert restored["loss"] == pytest.approx(reply["loss"] + first["gain"], abs=1e-9)
    assert decibels(source, path) == pytest.approx(restored["loss"], abs=0.5)
    _, path = restore(model, source, "*")
    assert decibels(source, path, UNSEEN) > 100


def test_either_model_may_be_open(tmp_path):
    source, model = twins(tmp_path, "qlinear")
    (here,), (there,) = measure(model, source), measure(source, model)
    assert [row["gain"] for row in here["ranking"]] == [row["gain"] for row in there["ranking"]]
    assert here["ranking"][0]["node"]["op"] == "QLinearMatMul"
    assert there["ranking"][0]["node"]["name"] == "fc2"


@pytest.mark.parametrize("form", ["qdq", "qlinear", "dynamic"])
def test_the_quantiser_takes_the_advice(form, tmp_path):
    source, model = twins(tmp_path, form)
    (reply,) = measure(model, source)
    quantize(tmp_path, form, nodes_to_exclude=reply["nodes_to_exclude"])
    assert decibels(source, model, UNSEEN) > reply["loss"] + 6


def test_per_channel_scales_gain_what_it_says(tmp_path):
    source, model = twins(tmp_path, "qdq")
    remedy = measure(model, source)[0]["remedies"][0]
    quantize(tmp_path, "qdq", per_channel=True)
    assert decibels(source, model) == pytest.approx(remedy["loss"], abs=1)
    assert "per-channel" not in [each["kind"] for each in measure(model, source)[0]["remedies"]]


def test_a_gemm_is_excluded_by_the_name_that_dynamic_quantisation_knows(tmp_path):
    spoilt = network(spoilt=False)
    weight = onnx.numpy_helper.to_array(spoilt.graph.initializer[0]).copy()
    weight[0, 0] = 40
    spoilt.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weight, "w1"))
    source, model = twins(tmp_path, "dynamic", spoilt)
    quantize(tmp_path, "dynamic", nodes_to_exclude=measure(model, source)[0]["nodes_to_exclude"])
    assert "w1_quantized" not in [tensor.name for tensor in onnx.load(model).graph.initializer]


@pytest.mark.parametrize("form", ["qdq", "qlinear"])
@pytest.mark.parametrize("factor, kind", [(0.2, "wider-ranges"), (30, "narrower-ranges")])
def test_it_finds_a_bad_calibration(form, factor, kind, tmp_path):
    source, model = twins(tmp_path, form, network(spoilt=False), x=X * np.float32(factor))
    (reply,) = measure(model, source)
    (remedy,) = (each for each in reply["remedies"] if each["decisive"])
    assert remedy["kind"] == kind
    assert reply["float_weights_loss"] < reply["loss"] + 1
    quantize(tmp_path, form)
    assert decibels(source, model) == pytest.approx(remedy["loss"], abs=2)


def test_codes_between_two_operators_go_only_with_both(tmp_path):
    source, model = twins(tmp_path, "qlinear", network(spoilt=False))
    spoilt = onnx.load(model)
    for tensor in spoilt.graph.initializer:
        if tensor.name in ("h2_scale", "a2_scale"):
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.float32(1), tensor.name))
    onnx.save(spoilt, model)
    reply, path = restore(model, source, "best 2")
    assert {row["float_name"] for row in reply["restored"]} == {"fc2", "fc3"}
    assert decibels(source, path, UNSEEN) > decibels(source, model, UNSEEN) + 10


def test_best_does_not_pay_twice_for_one_tensor(tmp_path):
    """Both layers around the coarsest tensor gain most alone, and the same."""
    weights = {f"w{i}": np.linalg.qr(floats(32, 32, seed=i))[0] for i in range(4)}
    steps = {0: 1.0, 2: 0.3}
    plain, rounded, last = [], [], "x"
    for i in range(4):
        plain.append(node("MatMul", [f"h{i - 1}" if i else "x", f"w{i}"], f"h{i}", name=f"fc{i}"))
        rounded.append(node("DequantizeLinear", f"q{i} fine", f"w{i}"))
        rounded.append(node("MatMul", [last, f"w{i}"], f"h{i}", name=f"fc{i}"))
        last = f"d{i}" if i in steps else f"h{i}"
        if i in steps:
            rounded.append(node("QuantizeLinear", f"h{i} s{i} zero", f"c{i}"))
            rounded.append(node("DequantizeLinear", f"c{i} s{i} zero", last))
    codes = {f"q{i}": np.int8(np.rint(weights[f"w{i}"] * 127)) for i in range(4)}
    codes |= {f"s{i}": np.float32(step) for i, step in steps.items()}
    codes |= {"fine": np.float32(1 / 127), "zero": np.int8(0)}
    source = save(tmp_path, make_model(plain, {"x": X}, {"h3": X}, weights), "float.onnx")
    model = save(tmp_path, make_model(rounded, {"x": X}, {"h3": X}, codes))
    np.save(tmp_path / "x.npy", X)
    ranking = measure(model, source)[0]["ranking"]
    assert {row["float_name"] for row in ranking[:2]} == {"fc0", "fc1"}
    assert ranking[0]["activation_gain"] > 10 * abs(ranking[0]["weight_gain"])
    reply, path = restore(model, source, "best 2")
    assert reply["restored"][1]["float_name"] in ("fc2", "fc3")
    assert decibels(source, path, UNSEEN) > 30


def packed(weight):
    """Rows in symmetric 4-bit codes, two to a byte, and a scale for each row."""
    scales = np.abs(weight).max(1, keepdims=True) / 7
    codes = np.uint8(np.rint(weight / scales) + 8)
    return codes[:, ::2] | codes[:, 1::2] << 4, scales


def test_int4_with_a_tied_table_inside_a_branch(tmp_path):
    table, ids = floats(64, 32) / 2, np.arange(0, 64, 4).reshape(1, 16)
    codes, scales = packed(table)
    contrib = {"domain": "com.microsoft", "bits": 4, "block_size": 32}
    like = {"logits": (F32, [1, 16, 64])}

    def branching(nodes, weights):
        taken = make_graph(nodes, "", {"scores": like["logits"]}, name="taken")
        zeros = {"none": np.zeros((1, 16, 64), "f")}
        other = make_graph([node("Identity", "none", "z")], "", {"z": like["logits"]}, zeros)
        choice = node("If", "yes", "logits", then_branch=taken, else_branch=other)
        weights["yes"] = np.array(True)
        return make_model([choice], {"x": ids}, like, weights, domains={"com.microsoft": 1})

    plain = [
        node("Gather", "table x", "h", name="embed"),
        node("Transpose", "table", "columns"),
        node("MatMul", "h columns", "scores", name="head"),
    ]
    int4 = [
        node("GatherBlockQuantized", "rows x scales", "h", name="embed_Q4", **contrib),
        node("MatMulNBits", "h blocks scales", "scores", name="head_Q4", K=32, N=64, **contrib),
    ]
    source = save(tmp_path, branching(plain, {"table": table}), "float.onnx")
    weights = {"rows": codes, "blocks": codes[:, None], "scales": scales}
    model = save(tmp_path, branching(int4, weights))
    np.save(tmp_path / "x.npy", ids)
    (reply,) = measure(model, source)
    p, q = (
        x - np.log(np.exp(x).sum(-1, keepdims=True)) for x in (run(source, ids), run(model, ids))
    )
    assert reply["metric"] == "kl"
    assert reply["loss"] == pytest.approx((np.exp(p) * (p - q)).sum(-1).mean(), rel=1e-3)
    assert {row["float_name"] for row in reply["ranking"]} == {"embed", "head"}
    _, path = restore(model, source, "embed head")
    assert decibels(source, path, ids) > 100
    assert [tensor.name for tensor in onnx.load(path).graph.initializer] == ["yes", "table"]


def test_all_samples_count_and_the_loaded_one_stays(tmp_path):
    source, model = twins(tmp_path, "qdq")
    commands = f"samples {tmp_path / 'x.npy'}", "sample 3", f"sensitivity {source} --all"
    *_, reply, loaded = ask(model, *commands, "print $sample")
    assert (reply["samples"], reply["made_up"], loaded["values"]) == (16, False, 3)
    assert reply["loss"] == pytest.approx(decibels(source, model), abs=0.05)


def test_made_up_inputs_are_called_so(tmp_path):
    source, model = twins(tmp_path, "qdq")
    for command in f"sensitivity {source}", f"edit restore best 1 from {source}":
        assert "Real inputs are" in onnxview("-c", command, model).stdout


def test_a_twin_with_another_operator_is_noticed(tmp_path):
    _, model = twins(tmp_path, "dynamic")
    other = network()
    other.graph.node[3].op_type = "Tanh"
    assert "differ in more" in onnxview("-c", f"sensitivity {save(tmp_path, other)}", model).stdout


def test_undo_and_refusals(tmp_path):
    source, model = twins(tmp_path, "dynamic")
    commands = "print y", f"edit restore fc2 from {source}", "print y", "undo", "print y"
    before, _, changed, _, after = ask(model, *commands)
    assert before["values"] == after["values"] != changed["values"]
    for opened, command, words in [
        (source, f"sensitivity {source}", "neither model is quantised"),
        (source, f"edit restore fc2 from {model}", "open that"),
        (model, f"edit restore relu1 from {source}", "no quantised node"),
        (model, f"edit restore nothing* from {source}", "no quantised node"),
        (model, f"edit restore best from {source}", "usage"),
        (model, f"sensitivity {source} --all", "no samples"),
        (model, f"sensitivity {source} --metric top1", "kl or sqnr_db"),
    ]:
        assert words in ask(opened, command, code=2)[0]["error"]


def test_ctrl_c_leaves_a_ranking(tmp_path):
    source, model = twins(tmp_path, "qdq")
    np.save(tmp_path / "many.npy", np.tile(X, (2000, 1)))
    commands = ["-c", f"samples {tmp_path / 'many.npy'}", "-c", f"sensitivity {source} --all"]
    with subprocess.Popen([PROGRAM, "--json", *commands, model], stdout=subprocess.PIPE) as child:

        def reads():
            return int(Path(f"/proc/{child.pid}/io").read_text().split()[5])

        child.stdout.readline()
        before = reads()
        wait_for(child, lambda: reads() > before + 200, "some samples to be read")
        child.send_signal(signal.SIGINT)
        reply = json.loads(child.stdout.readline())
    assert not reply["complete"]
    assert 0 < reply["ranking"][0]["samples"] < reply["samples"]
    assert [row["gain"] for row in reply["ranking"]] == sorted(
        (row["gain"] for row in reply["ranking"]), reverse=True
    )
