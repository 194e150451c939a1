"""Reductions read narrow types as they are, and never widen a whole tensor."""

import numpy as np
import pytest
from harness import ask, make_model, node, save
from oracle import check_op


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.int32, np.float16])
@pytest.mark.parametrize("shape", [(2, 9000, 1), (2, 300, 70), (1, 3, 1100)])
def test_extremes(dtype, shape):
    x = np.random.default_rng(0).integers(-9999, 9999, shape).astype(dtype)
    check_op("ArgMax", [x], [x.argmax(1)], axis=1, keepdims=0)
    check_op("ReduceMin", [x, np.array([1])], [x.min(1)], keepdims=0)


def test_bytes_fit_a_budget_of_twice_their_size(tmp_path):
    x = np.zeros((2000, 2000), np.uint8)
    x[:, 7] = 9
    np.save(tmp_path / "x.npy", x)
    model = save(tmp_path, make_model([node("ArgMax", "x", "y", axis=1)], {"x": x}, "y"))
    commands = f"input {tmp_path / 'x.npy'}", "print max(y)", "print max(x)", "print argmax(x)"
    replies = ask(model, *commands, options=["--memory", "8M"])
    assert [reply["values"] for reply in replies[1:]] == [7, 9, 7]
