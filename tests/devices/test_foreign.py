"""`device ort` and `device cpu+ort`."""

import networks
import numpy as np
import pytest
from fixtures import flow
from harness import F32, ask, floats, make_model, needs_simulator, node, printed, save, show
from oracle import run_onnxruntime

X = floats(3, 3)
MICROSOFT = {"domain": "com.microsoft"}


def with_unknown(op="Inverse"):
    """ONNX Runtime has Inverse, and we do not."""
    nodes = [node("Mul", "x x", "a"), node(op, "a", "b", **MICROSOFT), node("Add", "b w", "y")]
    ports = {"x": (F32, [3, 3])}, {"y": (F32, [3, 3])}
    return make_model(nodes, *ports, {"w": floats(3)}, domains={"com.microsoft": 1})


def given(folder, x=X):
    np.save(folder / "x.npy", x)
    return ["-i", folder / "x.npy"]


def devices(reply):
    return [row["device"] for row in reply["nodes"]]


def test_every_node_runs_there_with_the_runtimes_own_bits(tmp_path):
    model = networks.attention()
    path = save(tmp_path, model)
    name = model.graph.input[0].name
    replies = ask(path, "device ort", "run", "list", f"print {name}", "print $output0")
    x, y = (np.float32(values) for values in printed(replies))
    assert set(devices(replies[2])) == {"ort"}
    np.testing.assert_array_equal(y, run_onnxruntime(model, {name: x})[0])


def test_loops_calls_and_sequences(tmp_path):
    commands = "run", "print y", "print all[2]"
    path = save(tmp_path, flow())
    there = printed(ask(path, "device ort", *commands))
    np.testing.assert_allclose(there, printed(ask(path, *commands)), rtol=1e-6)


@pytest.mark.parametrize("own", ["cpu", pytest.param("cuda", marks=needs_simulator)])
def test_only_what_we_lack_is_borrowed(tmp_path, own):
    path = save(tmp_path, with_unknown())
    commands = f"device {own}+ort", "run", "list", "print y", "diagnose"
    chosen, _, listed, y, diagnosed = ask(path, *commands, options=given(tmp_path))
    assert (chosen["device"], devices(listed)) == (f"{own}+ort", [own, "ort", own])
    np.testing.assert_allclose(y["values"], run_onnxruntime(with_unknown(), {"x": X})[0], 1e-5)
    assert (diagnosed["blocked"], diagnosed["stop"]["reason"]) == (0, "done")
    assert "device cpu+ort" in diagnosed["findings"][0]["message"]


def test_a_weight_that_was_set_reaches_the_runtime(tmp_path):
    path = save(tmp_path, with_unknown())
    commands = "device ort", "print y - b", "set w = [1, 2, 3]", "print y - b"
    replies = ask(path, *commands, options=given(tmp_path))
    np.testing.assert_allclose([x[0] for x in printed(replies)], [floats(3), [1, 2, 3]], atol=1e-4)
    assert "same bits" in replies[1]["notes"][0]


def test_an_operator_that_neither_has(tmp_path):
    _, reply = ask(save(tmp_path, with_unknown("Nonesuch")), "device cpu+ort", "run", code=3)
    assert (reply["stop"]["reason"], reply["stop"]["node"]["id"]) == ("unsupported", "#1")
    assert "no implementation" in reply["error"] and "ONNX Runtime" in reply["error"]


def test_what_the_runtime_lacks_runs_on_our_cpu(tmp_path):
    model = make_model([node("Where", "c c c", "y")], {"c": np.array([True])}, "y")
    _, reply = ask(save(tmp_path, model), "device ort", "profile 1")
    assert (reply["nodes"][0]["device"], reply["nodes"][0]["fallback"]) == ("cpu", "operands")


def test_a_failure_there_is_the_nodes(tmp_path):
    model = make_model([node("Gather", "x i", "y")], {"x": X}, "y", {"i": np.int64([7])})
    _, reply = ask(save(tmp_path, model), "device ort", "run", code=3)
    assert reply["error"].startswith("#0 Gather: ONNX Runtime:")


@pytest.mark.parametrize(
    ("options", "command", "message"),
    [
        ([], "device ort --provider tpu", "has no provider"),
        ([], "device cpu --provider cuda", "goes with a runtime"),
        (["--python", "/nonexistent"], "device cpu+ort", "needs Python"),
    ],
)
def test_a_device_that_cannot_be_had_changes_nothing(options, command, message):
    result = show(None, command, "device", options=["--demo", "--keep-going", *options])
    assert result.code == 2 and message in result.stderr and "on cpu in" in result.stdout
