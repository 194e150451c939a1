"""Whole jobs from docs/questions.md, each with a planted fault. test_samples.py has more."""

import numpy as np
import pytest
from harness import F32, I64, ask, floats, make_model, node, save, show
from networks import decoder
from oracle import run_onnxruntime
from tensor_files import write_samples

X, W, V = floats(2, 4), floats(4, 4), floats(4, 4, seed=1)


def exported(folder, prefix, folded_into, v=V):
    """Linear, BatchNorm folded into it, a ReLU that is called twice, and another Linear."""
    nodes = [
        node("Gemm", "x w", "a", name=f"{prefix}/block/{folded_into}/Gemm"),
        node("Relu", "a", "b", name=f"{prefix}/block/relu/Relu"),
        node("MatMul", "b v", "c", name=f"{prefix}/block/mix/MatMul"),
        node("ReduceMax", "c", "aside", name=f"{prefix}/block/mix/ReduceMax"),
        node("Relu", "c", "d", name=f"{prefix}/block/relu_1/Relu"),
        node("Neg", "d", "e", name="unplaced"),
        node("Add", "e aside", "y", name="/Add"),
    ]
    return save(folder, make_model(nodes, {"x": X}, "y", {"w": 2 * W, "v": v}))


def captured(folder, prefix=""):
    """What `capture_module` writes for it."""
    b = np.maximum(2 * X @ W, 0)
    d = np.maximum(b @ V, 0)
    calls = [
        ("block.linear", "Linear", X @ W, ""),
        ("block.bn", "BatchNorm1d", 2 * X @ W, f"module:{prefix}block.linear"),
        ("block.relu", "ReLU", b, ""),
        ("block.mix", "Mixer", b @ V, ""),
        ("block.relu#2", "ReLU", d, ""),
        ("block", "Block", d, ""),
        ("flip", "Flip", -d, ""),
    ]
    arrays = {f"module:{prefix}{name}": result for name, _, result, _ in calls}
    arrays["onnxview:modules"] = [
        (f"module:{prefix}{name}", prefix + name.split("#")[0], kind, f"net.py:{line}", feeder)
        for line, (name, kind, _, feeder) in enumerate(calls)
    ]
    np.savez(folder / "torch.npz", input_0=X, output_0=(b @ V).max() - d, **arrays)
    return folder / "torch.npz"


@pytest.mark.parametrize(("ours", "theirs"), [("", ""), ("/model/net", ""), ("", "wrapped.")])
@pytest.mark.parametrize("folded_into", ["linear", "bn"])
def test_pytorch_and_the_export_disagree(tmp_path, ours, theirs, folded_into):
    command = f"diff {captured(tmp_path, theirs)}"
    (healthy,) = ask(exported(tmp_path, ours, folded_into), command)
    assert {row["tensor"]: row["other_tensor"] for row in healthy["rows"]} == {
        "a": f"module:{theirs}block.bn",
        "b": f"module:{theirs}block.relu",
        "c": f"module:{theirs}block.mix",
        "d": f"module:{theirs}block.relu#2",
        "y": "output_0",
    }
    assert [item["tensor"] for item in healthy["unmatched"] if item["side"] == "other"] == [
        f"module:{theirs}flip"
    ]
    faulty = exported(tmp_path, ours, folded_into, V.T)
    (reply,) = ask(faulty, command, code=1)
    assert reply["module"] == {"name": f"{theirs}block.mix", "class": "Mixer", "source": "net.py:3"}
    assert [item["id"] for item in reply["suspects"]] == ["#2"]
    assert "block.mix (Mixer), called at net.py:3" in show(faulty, command).stdout


def test_a_module_is_not_blamed_for_the_nodes_before_it(tmp_path):
    """The ReLU's result is the first that was recorded after the faulty product."""
    arrays = dict(np.load(captured(tmp_path)))
    index = arrays["onnxview:modules"]
    arrays["onnxview:modules"] = index[index[:, 1] != "block.mix"]
    np.savez(tmp_path / "torch.npz", **arrays)
    faulty, command = exported(tmp_path, "", "bn", V.T), f"diff {tmp_path}/torch.npz"
    (reply,) = ask(faulty, command, code=1)
    assert [item["id"] for item in reply["suspects"]] == ["#2", "#4"]
    assert "within 2 nodes" in show(faulty, command).stdout


def test_a_map_settles_the_other_modules(tmp_path):
    (tmp_path / "map").write_text("e = module:flip\n")
    command = f"diff {captured(tmp_path)} --map {tmp_path}/map"
    (reply,) = ask(exported(tmp_path, "", "bn"), command)
    assert [item["tensor"] for item in reply["unmatched"]] == ["aside"]


def test_scope_patterns_work_wherever_patterns_do(tmp_path):
    v = V.copy()
    v[0, 0] = np.nan
    path, scope = exported(tmp_path, "", "bn", v), "scope:block.mix"
    found, shapes, _, stopped, _, precision = ask(
        path,
        f"find {scope}",
        f"shapes {scope}",
        f"break {scope}",
        "run",
        f"dump {scope} {tmp_path}/mix.npz",
        f"precision f16 except {scope}",
    )
    assert [item["id"] for item in found["nodes"]] == ["#2", "#3"]
    assert [tensor["name"] for tensor in shapes["tensors"]] == ["c", "aside"]
    assert stopped["stop"]["node"]["id"] == "#2"
    assert list(np.load(tmp_path / "mix.npz")) == ["c", "aside"]
    assert precision["excepted"] == 2
    ask(path, "check", code=1)
    ask(path, "check", options=["--ignore", f"nan:{scope}"])
    ask(path, "check", options=["--ignore", "nan:scope:block.relu"], code=1)


def generate(model, passes):
    """The inputs and outputs of each pass, as a generation loop would save them."""
    inputs = {
        "input_ids": np.array([[3]]),
        "attention_mask": np.ones((1, 1), np.int64),
        "position_ids": np.array([[0]]),
        "past_key_values.0.key": np.zeros((1, 0, 8), np.float32),
    }
    sets = []
    for done in range(1, passes + 1):
        logits, present = run_onnxruntime(model, inputs)
        sets.append(inputs | {"logits": logits, "present.0.key": present})
        values = logits[:, -1:].argmax(-1), np.ones((1, done + 1), np.int64), [[done]], present
        inputs = dict(zip(inputs, map(np.array, values), strict=True))
    return {name: [one[name] for one in sets] for name in sets[0]}


@pytest.mark.parametrize("kind", ["files", "json"])
def test_it_goes_wrong_at_token_17(tmp_path, kind):
    saved = write_samples(tmp_path, kind, **generate(decoder(), 20))
    model = decoder()
    healthy = ask(save(tmp_path, model), "feed auto", f"diff {saved}")[1]
    assert (healthy["passes"], healthy["ran"]) == (20, 140)
    assert "only the first of the 20" in ask(save(tmp_path, model), f"diff {saved}")[0]["notes"][0]

    places = floats(24, 8)
    places[17:] = 0
    model.graph.initializer[1].raw_data = places.tobytes()
    commands = "feed auto", f"diff {saved}", "p $pass", "p $other:position_ids"
    _, reply, at, theirs = ask(save(tmp_path, model), *commands, code=1)
    assert (reply["pass"], reply["first"]["op"]) == (17, "Concat")
    assert (at["values"], theirs["values"]) == (17, [[17]])


def test_gate_every_export(tmp_path):
    def gate(nodes, *options, code):
        inputs = {"x": (F32, ["n", 4]), "mask": (F32, ["n", 4])}
        path = save(tmp_path, make_model(nodes, inputs, "p"))
        commands = "diagnose", "assert abs(sum(p, -1) - 1) < 1e-5"
        replies = ask(path, *commands, options=["-d", "n=3", *options], code=code)
        return [finding["code"] for reply in replies for finding in reply["findings"]]

    strict, masked = ("--fail-on", "warning"), node("Mul", "x mask", "m")
    assert gate([masked, node("Softmax", "m", "p")], *strict, code=0) == []
    assert gate([masked, node("Softmax", "m", "p", axis=0)], code=1) == ["assert"]
    forgetful = [node("Softmax", "x", "p")]
    assert gate(forgetful, code=0) == gate(forgetful, *strict, code=1) == ["unused-input"]
    assert gate(forgetful, *strict, "--ignore", "unused-input:mask", code=0) == []


def test_a_fault_is_found_without_knowing_the_inputs(tmp_path):
    assert ask(save(tmp_path, decoder()), "diagnose")[0]["findings"] == []
    nodes = [node("Gather", "words ids", "word"), node("Log", "word", "y")]
    model = make_model(nodes, {"ids": (I64, ["n", "length"])}, "y", {"words": floats(5, 8)})
    (finding,) = ask(save(tmp_path, model), "diagnose")[0]["findings"]
    assert (finding["code"], finding["node"]["op"]) == ("nan", "Log")
    assert finding["severity"] == "warning"
