"""A free run lets an elementwise result take an input's memory, and nothing may show it."""

import numpy as np
import pytest
from harness import ask, floats, make_model, node, save

X, ROW = floats(64, 512), floats(512)  # large enough to be overwritten
NODES = [
    node("Add", "x row", "a"),
    node("Relu", "a", "b"),
    node("Reshape", "b shape", "view"),
    node("Neg", "b", "c"),  # the last reader of b, whose memory `view` still shows
    node("Mul", "c c", "d"),
    node("Neg", "w", "kept"),
    node("Sub", "kept d", "e"),
    node("Clip", "e low", "f"),
    node("Less", "f view", "mask"),
    node("Sub", "view f", "g"),  # an output
    node("Abs", "g", "h"),
    node("Add", "row h", "y"),
]
WEIGHTS = {"row": ROW, "shape": np.array([1, *X.shape]), "w": floats(64, 512, seed=1)}
WEIGHTS["low"] = np.float32(-1)


def expected_values(x):
    b = np.maximum(x + ROW, 0)
    e = -WEIGHTS["w"] - b * b
    f = np.maximum(e, -1)
    values = {"x": x, "a": x + ROW, "b": b, "view": b[None], "c": -b, "d": b * b, "e": e, "f": f}
    g = b[None] - f
    return values | {"kept": -WEIGHTS["w"], "g": g, "h": abs(g), "y": ROW + abs(g)}


@pytest.mark.parametrize(
    ("commands", "x"),
    [
        (["run"], X),
        (["run", "run", "profile 2"], X),
        (["run", "back 9", "step 2", "continue"], X),
        (["step 2", "continue", "back 3", "continue"], X),
        (["run", "set x = x * 2", "run"], X * 2),
    ],
)
@pytest.mark.parametrize("memory", ["1G", "1M"])
def test_every_value_can_be_seen_afterwards(tmp_path, commands, x, memory):
    model = save(tmp_path, make_model(NODES, {"x": X}, "y g mask", WEIGHTS))
    np.save(tmp_path / "input.npy", X)
    expected = expected_values(x)
    dumps = [f"dump {name} {tmp_path / name}.npy" for name in reversed(expected)]
    ask(model, *commands, *dumps, options=["-i", tmp_path / "input.npy", "--memory", memory])
    for name, value in expected.items():
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), value, name)
