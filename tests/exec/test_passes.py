"""Feeds, and runs of several passes."""

import numpy as np
import pytest
from harness import I64, ask, make_model, node, printed, save
from networks import decoder
from oracle import run_onnxruntime


@pytest.fixture
def fibonacci(tmp_path):
    model = make_model(
        [node("Add", "a b", "sum"), node("Neg", "sum", "y")], {"a": (I64, []), "b": (I64, [])}, "y"
    )
    return lambda *commands, **details: ask(
        save(tmp_path, model),
        "input a=0",
        "input b=1",
        "feed a = b",
        "feed b = sum",
        *commands,
        **details,
    )


def test_feeds_apply_together(fibonacci):
    replies = fibonacci(
        "run --passes 10",
        "p sum",
        "p $pass",
        "run",
        "p sum",
        "unfeed a",
        "run --passes 10",
        "p sum",
    )
    assert printed(replies) == [89, 9, 1, 1]
    assert (replies[4]["ran"], replies[4]["stop"]["pass"]) == (20, 9)


def test_breakpoints_and_back_cross_passes(fibonacci):
    commands = (
        "b y if $pass == 30",
        "run --passes 40",
        "p sum",
        "back 42",
        "p $pass",
        "p sum",
        "c",
        "c",
        "p sum",
        "rc",
        "p sum",
    )
    replies = fibonacci(*commands, options=["--memory", "8K"])
    assert printed(replies) == [2178309, 9, 89, 165580141, 2178309]
    assert replies[5]["stop"]["pass"] == 30


def test_set_leaves_earlier_passes_alone(fibonacci):
    assert printed(
        fibonacci("run --passes 4", "set a = 10", "p $pass", "p sum", "unset", "p sum")
    ) == [3, 13, 5]


def test_a_feed_that_does_not_fit(fibonacci):
    assert (
        'the feed of "b" after pass 0'
        in fibonacci("feed b = [1, 2]", "run --passes 2", code=2)[-1]["error"]
    )
    fibonacci("feed c = sum", code=2)
    fibonacci("feed b = nothing", code=2)


def test_one_command_sets_a_decoder_up(tmp_path):
    inputs = {
        "input_ids": np.array([[3, 4]]),
        "attention_mask": np.ones((1, 2), np.int64),
        "position_ids": np.array([[0, 1]]),
    }
    inputs["past_key_values.0.key"] = np.zeros((1, 0, 8), np.float32)
    expected = []
    for total in range(2, 22):
        logits, inputs["past_key_values.0.key"] = run_onnxruntime(decoder(), inputs)
        expected.append(int(logits[0, -1].argmax()))
        inputs |= {
            "input_ids": np.array([expected[-1:]]),
            "attention_mask": np.ones((1, total + 1), np.int64),
        }
        inputs["position_ids"] = np.array([[total]])
    path, options = save(tmp_path, decoder()), ["-i", "input_ids=[[3,4]]"]
    assert ask(path, "feed auto", "run --passes 20", options=options)[1]["tokens"] == expected

    failed = ask(path, "feed auto", "run --passes 40", options=options, code=3)[1]
    assert (failed["stop"]["pass"], failed["stop"]["node"]["id"]) == (23, "#1")
    assert (
        ask(path, "feed past_key_values.* = present.* * 2")[0]["feeds"][0]["expression"]
        == "present.0.key * 2"
    )
