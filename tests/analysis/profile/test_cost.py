"""The command cost."""

import numpy as np
from harness import F32, I64, ask, floats, make_model, node, save, show


def two_layers(folder):
    nodes = [
        node("MatMul", "x w", "a", name="/first/MatMul"),
        node("Reshape", "a shape", "b", name="/first/Reshape"),
        node("Relu", "b", "c", name="/second/Relu"),
        node("MatMul", "c v", "d", name="/second/MatMul"),
        node("MatMul", "d v", "y", name="/second/MatMul_1"),
    ]
    weights = {"w": floats(8, 16), "v": floats(4, 4), "shape": np.array([-1, 4])}
    return save(folder, make_model(nodes, {"x": (F32, ["n", 8])}, "y", weights))


def test_totals(tmp_path):
    reply = ask(two_layers(tmp_path), "dim n=3", "cost")[1]
    assert reply["inputs"][0]["shape"] == [3, 8]
    assert [row["multiply_adds"] for row in reply["nodes"]] == [384, 0, 0, 192, 192]
    assert [row["parameters"] for row in reply["nodes"]] == [128, 2, 0, 16, 0]
    assert [row["bytes"] for row in reply["nodes"]] == [800, 0, 384, 448, 448]
    # The Reshape shares its input's buffer, which lives until the Relu has read it.
    assert [row["live_bytes"] for row in reply["nodes"]] == [288, 192, 384, 384, 384]
    assert (reply["multiply_adds"], reply["parameters"], reply["weight_bytes"]) == (768, 146, 592)
    assert (reply["live_bytes"], reply["peak"]["id"], reply["unknown"]) == (384, "#2", 0)


def test_groups(tmp_path):
    model = two_layers(tmp_path)
    by_op, by_scope = ask(model, "cost op", "cost scope", options=["-d", "n=3"])
    assert (by_op["groups"][0]["name"], by_op["groups"][0]["nodes"]) == ("MatMul", 3)
    assert {group["name"]: group["parameters"] for group in by_scope["groups"]} == {
        "first": 130,
        "second": 16,
    }
    assert "768 multiply-adds" in show(model, "dim n=3", "cost op").stdout
    ask(model, "cost everything", code=2)


def test_a_look_up_reads_only_its_rows(tmp_path):
    nodes = [node("Gather", "table ids", "y")]
    model = make_model(nodes, {"ids": (I64, [2])}, "y", {"table": floats(1000, 4)})
    assert ask(save(tmp_path, model), "cost")[0]["bytes"] == 16 + 32 + 32


def test_sizes_that_depend_on_data_are_said_to_be_left_out(tmp_path):
    nodes = [node("NonZero", "x", "a"), node("Neg", "a", "y"), node("Neg", "x", "z")]
    model = save(tmp_path, make_model(nodes, {"x": (F32, [5])}, "y z"))
    reply = ask(model, "cost")[0]
    assert (reply["unknown"], reply["bytes"]) == (2, 40)
    assert "without 2 nodes" in show(model, "cost").stdout
