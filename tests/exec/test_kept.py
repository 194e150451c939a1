"""Results that depend on weights alone are computed once."""

import numpy as np
import pytest
from harness import F32, ask, floats, make_model, node, printed, save

X, W = floats(2, 300), floats(200, 300)


@pytest.fixture
def model(tmp_path):
    nodes = [node("Neg", "w", "n"), node("Transpose", "n", "t"), node("MatMul", "x t", "y")]
    np.save(tmp_path / "x.npy", X)
    path = save(tmp_path, make_model(nodes, {"x": (F32, [2, 300])}, "y", {"w": W}))
    return lambda *commands, options=(): ask(
        path, *commands, options=["-i", tmp_path / "x.npy", *options]
    )


def test_profile_marks_them_and_counts_them_apart(model):
    reply, alone = model("profile 2", "bench #1 2")
    rows = {row["node"]["id"]: row for row in reply["nodes"]}
    assert [rows[key].get("kept") for key in ("#0", "#1", "#2")] == [True, True, None]
    assert rows["#1"]["ms"] == 0 < rows["#1"]["once_ms"] < reply["once_ms"]
    assert reply["kept"] == 2 and alone["median_ms"] > 0


@pytest.mark.parametrize("memory", ["1G", "800K"])
@pytest.mark.parametrize(("name", "factor"), [("w", -3), ("n", 3), ("t", 3)])
def test_set_drops_them_and_unset_brings_them_back(model, name, factor, memory):
    look = "run", "print y"
    commands = *look, f"set {name} = 3", *look, "unset", *look
    before, changed, after = printed(model(*commands, options=["--memory", memory]))
    np.testing.assert_allclose(before, X @ -W.T, atol=1e-4)
    np.testing.assert_allclose(changed, X @ np.full((300, 200), factor), atol=1e-3)
    assert after == before


def test_a_precision_neither_uses_nor_spoils_them(model):
    look = "print t[0, 0]"
    commands = "run", look, "precision f16", "run", look, "restart", "step", "precision native"
    values = printed(model(*commands, "continue", look, "run", look))
    exact, rounded = -W[0, 0], np.float32(np.float16(-W[0, 0]))
    np.testing.assert_array_equal(np.float32(values), [exact, rounded, rounded, exact])
