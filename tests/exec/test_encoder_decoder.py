"""Drives a merged encoder-decoder, and chains models with `input GLOB=FILE:GLOB`."""

import numpy as np
import onnxruntime
import pytest
from harness import ask, floats, make_graph, make_model, node, save, to_tensor
from onnx import TensorProto

F32 = TensorProto.FLOAT
OWN, CROSS = "past_key_values.0.decoder.key", "past_key_values.0.encoder.key"
OUTPUTS = ["logits", "present.0.decoder.key", "present.0.encoder.key"]
FIRST = {
    "input_ids": np.array([[3]]),
    "states": floats(1, 5, 4),
    "use_cache_branch": np.array([False]),
}
FIRST |= dict.fromkeys([OWN, CROSS], floats(1, 0, 4))


@pytest.fixture
def merged(tmp_path):
    """As in Optimum's, the cached branch returns an empty cache for the encoder."""

    def branch(cached):
        nodes = [
            node("Concat", [OWN, "token"] if cached else ["token"], "own", axis=1),
            node("Constant", "", "cross", value=to_tensor(floats(0, 1, 4)))
            if cached
            else node("Tanh", "states", "cross"),
            node("Concat", ["own", CROSS if cached else "cross"], "all", axis=1),
            node("ReduceMean", "all one", "mean"),
            node("Sub", "mean token", "hidden"),
            node("MatMul", "hidden head", "scores"),
        ]
        return make_graph(nodes, {}, dict.fromkeys(["scores", "own", "cross"], (F32, None)))

    nodes = [
        node("Gather", "words input_ids", "token"),
        node(
            "If", "use_cache_branch", OUTPUTS, then_branch=branch(True), else_branch=branch(False)
        ),
    ]
    inputs = FIRST | {OWN: (F32, [1, "past", 4]), CROSS: (F32, [1, "encoded", 4])}
    weights = {"words": floats(30, 4), "head": floats(4, 30), "one": np.array([1])}
    np.savez(tmp_path / "first.npz", **FIRST)
    return save(tmp_path, make_model(nodes, inputs, dict.fromkeys(OUTPUTS, (F32, None)), weights))


def decode(path, passes):
    session, inputs, steps = onnxruntime.InferenceSession(path), dict(FIRST), []
    for number in range(passes):
        logits, inputs[OWN], cross = session.run(None, inputs)
        inputs[CROSS] = inputs[CROSS] if number else cross
        inputs |= {"input_ids": logits.argmax(-1), "use_cache_branch": np.array([True])}
        steps.append(logits)
    return steps


def test_feed_auto_keeps_the_encoders_cache(merged, tmp_path):
    commands = f"input {tmp_path}/first.npz", "feed auto", "run --passes 6", "p logits"
    *_, ran, logits = ask(merged, *commands)
    steps = decode(merged, 6)
    assert ran["tokens"] == [step.argmax() for step in steps]
    np.testing.assert_allclose(logits["values"], steps[-1], atol=1e-5)


@pytest.mark.parametrize("dump", ["step:1.npz", "step/"])
def test_outputs_become_inputs_of_other_names(merged, tmp_path, dump):
    steps, commands = decode(merged, 3), [f"input {tmp_path}/first.npz"]
    for step in steps[:2]:
        commands += [f"dump --outputs {tmp_path}/{dump}", "input use_cache_branch=ones"]
        commands += [f"input input_ids=[[{step.argmax()}]]"]
        commands += [f"input past_key_values.*={tmp_path}/{dump}:present.*"]
    *_, bound, logits = ask(merged, *commands, "p logits")
    np.testing.assert_allclose(logits["values"], steps[2], atol=1e-5)
    assert f'is empty, so "{CROSS}" stays as it is' in bound["notes"][0]
    assert bound["inputs"][3]["source"].endswith(":present.0.decoder.key")


def test_one_array_or_only_some(merged, tmp_path):
    file = tmp_path / "out.npz"
    np.savez(file, **{"hidden:0": FIRST["states"], OWN: floats(1, 2, 4)})
    for arrays in "hidden:0", "hid*":
        _, states = ask(merged, f"input states={file}:{arrays}", "p states")
        assert np.array_equal(np.float32(states["values"]), FIRST["states"])
    (bound,) = ask(merged, f"input past*={file}")
    assert [port["name"] for port in bound["inputs"] if not port["made_up"]] == [OWN]
    assert f'no array for 1 input that the pattern matches, such as "{CROSS}"' in bound["notes"][0]
    for line, message in {
        f"states={file}:hiden": 'no array "hiden"; it has hidden:0',
        f"states={file}:*": "matches both",
        f"state={file}:hidden:0": 'no input "state"',
        f"cache.*={file}:present.*": 'no input matches "cache.*"',
        f"past_key_values.*={file}:present.*": 'no array "present.0.decoder.key"',
        f"*.*={file}:*": "may hold one *",
        f"states={tmp_path}/absent.npz:x": "absent.npz",
    }.items():
        assert message in ask(merged, f"input {line}", code=2)[0]["error"]
