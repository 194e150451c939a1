"""Many samples: `samples`, `sample`, and --all."""

import json
import os
import pty
import subprocess

import numpy as np
import pytest
from harness import F32, PROGRAM, ask, floats, make_model, node, printed, save, show
from oracle import run_onnxruntime
from tensor_files import write_samples

X, Y = floats(12, 4), np.abs(floats(12, 4, seed=1))
ROOTS = make_model(
    [node("Sqrt", "y", "root"), node("Add", "x root", "z")],
    {"x": (F32, ["n", 4]), "y": (F32, ["n", 4])},
    "z",
)


@pytest.mark.parametrize(
    "kind", ["savez", "savez_compressed", "fortran", "files", "folders", "json"]
)
def test_samples_load_in_any_order(tmp_path, kind):
    order = [10, 2, 2, 11, 0]
    loads = [command for n in order for command in (f"sample {n}", "p z", "p $sample")]
    replies = ask(
        save(tmp_path, ROOTS), f"samples {write_samples(tmp_path, kind, x=X, y=Y)}", *loads
    )
    assert (replies[0]["samples"], replies[0]["sample"]) == (12, 0)
    assert printed(replies)[1::2] == order
    np.testing.assert_array_equal(np.float32(printed(replies)[::2]), (X + np.sqrt(Y))[order, None])


def test_one_sample_in_a_thousand_gives_nan(tmp_path):
    y = np.abs(floats(1000, 4))
    y[[617, 900], 2] = -1
    path = save(tmp_path, ROOTS)
    samples = f"samples {write_samples(tmp_path, 'savez_compressed', x=floats(1000, 4), y=y)}"
    _, found, value = ask(path, samples, "diagnose --all", "p $in0[0, 2]", code=1)
    assert (found["stop"]["sample"], found["samples"], value["values"]) == (617, 618, -1)
    assert (found["findings"][0]["code"], found["findings"][0]["node"]["id"]) == ("nan", "#0")
    assert "sample 617 is loaded" in show(path, samples, "diagnose --all").stdout
    assert ask(path, samples, "diagnose --all", options=["--ignore", "nan"])[1]["samples"] == 1000

    replies = ask(path, samples, "break nan", "run --all", "reload", "run --rest", "run --rest")
    stops = [
        (reply["stop"]["reason"], reply["stop"]["sample"])
        for reply in replies[2:]
        if "ran" in reply
    ]
    assert stops == [("nan", 617), ("nan", 900), ("done", 999)]
    assert ask(path, samples, "b z if $sample == 5", "run --all")[2]["stop"]["sample"] == 5


def test_a_failure_leaves_its_sample_loaded(tmp_path):
    np.save(tmp_path / "ids.npy", np.array([[0], [2], [3], [1]]))
    model = make_model([node("Gather", "w i", "y")], {"i": np.array([0])}, "y", {"w": floats(3)})
    commands = f"samples {tmp_path}/ids.npy", "run --all", "p i"
    _, failed, value = ask(save(tmp_path, model), *commands, options=["--keep-going"], code=3)
    assert (failed["stop"]["reason"], failed["stop"]["sample"]) == ("error", 2)
    assert failed["error"].startswith("in sample 2, #0 Gather")
    assert value["values"] == [3]


def test_nothing_is_left_over_from_the_sample_before(tmp_path):
    (tmp_path / "all").mkdir()
    np.savez(tmp_path / "all" / "0.npz", x=X[0], y=Y[0])
    np.savez(tmp_path / "all" / "1.npz", x=X[1])
    commands = f"samples {tmp_path}/all", "sample 1", "input x=ones", "sample"
    replies = ask(save(tmp_path, ROOTS), *commands)
    assert [port["made_up"] for port in replies[1]["inputs"]] == [False, True]
    assert replies[3]["sample"] is None


@pytest.mark.parametrize("command", ["run --all", "diagnose --all", "diff f64 --all"])
def test_one_sample_is_held_at_a_time(tmp_path, command):
    np.savez_compressed(tmp_path / "all.npz", x=np.ones((256, 4096), np.float32))
    path = save(tmp_path, make_model([node("Neg", "x", "y")], {"x": (F32, [1, 4096])}, "y"))
    replies = ask(path, f"samples {tmp_path}/all.npz", command, options=["--memory", "256K"])
    assert replies[1]["samples"] == 256


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_works(tmp_path):
    np.save(tmp_path / "all.npy", np.zeros((10**9, 0), np.float32))
    path = save(tmp_path, make_model([node("Neg", "x", "y")], {"x": (F32, ["n"])}, "y"))
    ours, theirs = pty.openpty()
    command = [PROGRAM, "--json", "-c", f"samples {tmp_path}/all.npy", "-c", "run --all", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs) as child:
        os.close(theirs)
        seen = b""
        while b" of 1000000000 samples" not in seen:
            seen += os.read(ours, 100)
        child.send_signal(2)
        assert json.loads(child.stdout.readlines()[-1])["stop"]["reason"] == "interrupt"
    os.close(ours)


def classifier(scale=None):
    """With a scale, its hidden layer is quantised."""
    nodes = [node("MatMul", "x a", "h"), node("Relu", "h", "r")]
    weights = {"a": floats(4, 16), "b": floats(16, 5)}
    if scale:
        nodes += [node("QuantizeLinear", "r s", "q"), node("DequantizeLinear", "q s", "d")]
        weights["s"] = np.float32(scale)
    nodes.append(node("MatMul", [nodes[-1].output[0], "b"], "logits"))
    return make_model(nodes, {"x": (F32, ["n", 4])}, "logits", weights)


def test_int8_lost_accuracy(tmp_path):
    x = floats(200, 4) * np.linspace(0.05, 2, 200, dtype=np.float32)[:, None]
    np.save(tmp_path / "x.npy", x)
    clipping = classifier(scale=0.005)
    (good,), (bad,) = (run_onnxruntime(model, {"x": x}) for model in (classifier(), clipping))
    same = good.argmax(1) == bad.argmax(1)
    commands = f"samples {tmp_path}/x.npy", f"diff {save(tmp_path, clipping, 'int8.onnx')} --all"
    _, reply, theirs = ask(save(tmp_path, classifier()), *commands, "p $other:logits", code=1)
    assert (reply["top1"]["agreeing"], reply["top1"]["count"]) == (same.sum(), 200)
    assert reply["ranking"][0]["tensor"] == "r"
    assert reply["rows"][-1]["max_abs"] == pytest.approx(np.abs(good - bad).max(), rel=1e-4)
    assert not same[reply["stop"]["sample"]]
    np.testing.assert_allclose(theirs["values"][0], bad[reply["stop"]["sample"]], atol=1e-4)


@pytest.mark.parametrize("kind", ["savez", "files"])
def test_saved_tensors_for_each_sample(tmp_path, kind):
    root, z = np.sqrt(Y), X + np.sqrt(Y)
    z[7, 1] += 0.5
    stacked = {"x": X, "y": Y, "root": root, "z": z}
    saved = write_samples(
        tmp_path, kind, **{name: array[:, None] for name, array in stacked.items()}
    )
    _, reply = ask(save(tmp_path, ROOTS), f"samples {saved}", f"diff {saved} --all", code=1)
    assert (reply["first"]["id"], reply["stop"]["sample"], reply["samples_over"]) == ("#1", 7, 1)


@pytest.mark.parametrize(
    ("arrays", "command", "message"),
    [
        (None, "run --all", "there are no samples"),
        ({"x": X, "y": Y[:5]}, "run", "the first axes differ"),
        ({"x": X, "y": np.float32(1)}, "run", "no first axis"),
        ({"x": X[:0], "y": Y[:0]}, "run", "holds no tensors"),
        ({"x": X[:, :3], "y": Y}, "run", "its axis 1 is 3, not 4"),
        ({"x": X, "y": Y}, "sample 12", "they go from 0 to 11"),
    ],
)
def test_what_cannot_be_samples(tmp_path, arrays, command, message):
    np.savez(tmp_path / "all.npz", **arrays or {})
    first = [f"samples {tmp_path}/all.npz"] if arrays else []
    assert message in ask(save(tmp_path, ROOTS), *first, command, code=2)[-1]["error"]
