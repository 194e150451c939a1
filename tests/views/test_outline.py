"""How the Graph view groups nodes: modules, patterns and repeated blocks."""

import re

import numpy as np
import pytest
from harness import F32, ask, make_model, node, save
from onnx import helper, numpy_helper

X = {"x": (F32, [1, 4])}


def listed(t):
    """The nodes' numbers, from the top down."""
    return [int(number) for number in re.findall(r"^.{4}#(\d+) ", t.text, re.M)]


def test_interleaved_modules_are_listed_once_and_run_as_before(screen, tmp_path):
    nodes = [
        node("Neg", "x", "b0", name="/late/Neg"),
        node("Abs", "x", "a0", name="/early/Abs"),
        node("Exp", "b0", "b1", name="/late/Exp"),
        node("Sin", "a0", "a1", name="/early/Sin"),
        node("Add", "a1 b1", "y", name="/late/Add"),
    ]
    t = screen(save(tmp_path, make_model(nodes, X, "y"))).sees("▾ late")
    assert (t.text.count("▾ early"), t.text.count("▾ late")) == (1, 1)
    assert listed(t) == [1, 3, 0, 2, 4]
    t.press("s").sees("▶ +#1", "#0 [^○]*●")


@pytest.mark.parametrize("seed", range(4))
def test_modules_that_read_each_other_keep_every_node_after_its_sources(screen, tmp_path, seed):
    random = np.random.default_rng(seed)
    sources = [random.integers(-1, i, size=2) if i else [-1, -1] for i in range(60)]
    scopes = random.integers(3, size=(60, 2))
    nodes = [
        node("Add", [f"t{j}" for j in pair], [f"t{i}"], name="/m{}/n{}/Add".format(*scope))
        for i, (pair, scope) in enumerate(zip(sources, scopes, strict=True))
    ]
    model = save(tmp_path, make_model(nodes, {"t-1": (F32, [1])}, "t59"))
    t = screen(model, lines=160).press("d+").sees("#59 ").loses("▸")
    order = [-1, *listed(t)]
    assert sorted(order) == list(range(-1, 60))
    assert all(order.index(j) < order.index(i) for i, pair in enumerate(sources) for j in pair)


def test_a_quantised_weight_counts_in_the_module_that_uses_it(screen, tmp_path):
    nodes = [
        node("DequantizeLinear", "codes scale", "w", name="w_DequantizeLinear"),
        node("Neg", "x", "a", name="/stem/Neg"),
        node("Abs", "a", "b", name="/stem/Abs"),
        node("Identity", "b", "ready", name="dense.weight_scale_node"),
        node("MatMul", "ready w", "c", name="/dense/MatMul"),
        node("Relu", "c", "y", name="/dense/Relu"),
    ]
    weights = {"codes": np.ones((4, 100), np.int8), "scale": np.float32(1)}
    t = screen(save(tmp_path, make_model(nodes, X, "y", weights)))
    t.sees("dense +4 nodes, 401 params", "stem +2 nodes$")


def test_an_exported_node_without_a_namespace_goes_by_its_weight(tmp_path):
    nodes = [node("MatMul", "x layer1.0.fc.weight", "y", name="node_MatMul_7")]
    model = make_model(nodes, X, "y", {"layer1.0.fc.weight": np.ones((4, 4), np.float32)})
    assert ask(save(tmp_path, model), "info node #0")[0]["node"]["scope"] == "layer1.0.fc"


def block(i, divisor="six"):
    steps = [
        ("MatMul", f"t{i} w", "a"),
        ("Add", "a three", "b"),
        ("Clip", "b zero six", "c"),
        ("Mul", "a c", "d"),
        ("Div", f"d {divisor}", "e"),
        ("ReduceMean", "e last", "f"),
        ("Sub", "e f", "g"),
        ("Pow", "g two", "h"),
        ("ReduceMean", "h last", "j"),
        ("Add", "j three", "k"),
        ("Sqrt", "k", "l"),
        ("Div", "g l", "m"),
        ("Mul", "m half", "n"),  # the layer norm's weight
        ("Mul", "n half", "o"),
        ("Div", "n root", "p"),
        ("Erf", "p", "q"),
        ("Add", "q one", "r"),
        ("Mul", "o r", f"t{i + 1}"),
    ]

    def own(names):
        return [f"{name}_{i}" if len(name) == 1 and name != "w" else name for name in names.split()]

    return [node(op, own(inputs), own(output)) for op, inputs, output in steps]


def unscoped(folder, nodes, blocks):
    numbers = {"zero": 0, "half": 0.5, "one": 1, "root": 2**0.5, "two": 2, "three": 3, "six": 6}
    weights = {name: np.float32(number) for name, number in numbers.items()}
    weights |= {"w": np.eye(4, dtype=np.float32), "last": np.int64([-1])}
    return save(folder, make_model(nodes, {"t0": (F32, [1, 4])}, f"t{blocks}", weights))


def test_repeated_blocks_and_patterns_fold(screen, tmp_path):
    t = screen(unscoped(tmp_path, [n for i in range(12) for n in block(i)], 12), lines=50)
    t.sees("x12 MatMul HardSwish LayerNorm .*216 nodes", "▸ HardSwish", "▸ LayerNorm", "▸ GELU")
    t.press("/gelu\r").selects("GELU .*5 nodes").press("b").sees("breakpoint 1: #13 Mul")


def test_other_constants_make_no_pattern(screen, tmp_path):
    t = screen(unscoped(tmp_path, block(0, divisor="two"), 1), lines=50).sees("GELU")
    assert "HardSwish" not in t.text


def test_weights_in_constant_nodes_count_and_name_their_readers(screen, tmp_path):
    def constant(name, array):
        return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))

    nodes = [
        constant("w", np.full((4, 4), 7, np.float32)),
        constant("shape", np.int64([1, 4])),
        node("MatMul", "x w", "a"),
        node("Reshape", "a shape", "b"),
        node("Gemm", "b w", "y"),
    ]
    model = save(tmp_path, make_model(nodes, X, "y"))
    info, cost, weights = ask(model, "info", "cost", "info initializers")
    assert [(x["parameters"], x["weight_bytes"]) for x in (info, cost, weights)] == [(16, 64)] * 3
    assert [row["parameters"] for row in cost["nodes"]] == [0, 0, 16, 0, 0]
    assert [reader["id"] for reader in weights["initializers"][0]["readers"]] == ["#2", "#4"]
    t = screen(model).sees("16 params").press("3")
    t.sees("1 weight,", "all 7", "#2 MatMul, #4 Gemm")
