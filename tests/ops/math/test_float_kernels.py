"""The float32 products and convolutions on seeded random shapes, with each set of instructions.

ONNXVIEW_SEEDS=0:100 runs more of them.
"""

import os

import numpy as np
import pytest
from harness import ask, make_model, node, save
from oracle import assert_close, read_outputs, run_onnxruntime, write_inputs

SEEDS = range(*map(int, os.environ.get("ONNXVIEW_SEEDS", "0:1").split(":")))
CASES = 40  # nodes in one model


def product(random):
    m, n, k = (
        int(random.choice(sizes))
        for sizes in (
            [1, 1, 2, 3, 5, 8, 9, 17, 33, 70, 530],
            [1, 7, 16, 24, 47, 48, 49, 100, 215, 500],
            [1, 3, 4, 17, 64, 130, 385, 800],
        )
    )
    if random.random() < 0.5:
        a, b = [((), ()), ((2,), ()), ((2,), (2,)), ((), (3,))][random.integers(4) if m < 99 else 0]
        return "MatMul", [(*a, m, k), (*b, k, n)], {}
    transposed = int(random.integers(2))
    shapes = [(m, k), (n, k) if transposed else (k, n), (n,)]
    return "Gemm", shapes, {"transB": transposed, "alpha": 0.5, "beta": float(random.integers(3))}


def convolution(random):
    rank = int(random.choice([1, 2, 2, 2, 3]))
    kernel = (
        random.integers(1, 4 if rank == 3 else 6, rank) if random.random() < 0.7 else [1] * rank
    )
    strides, dilations = random.choice([1, 1, 1, 2, 3], (2, rank))
    image = (np.array(kernel) - 1) * dilations + random.integers(1, [0, 300, 24, 6][rank], rank)
    pads = random.integers(0, 3, 2 * rank) * random.integers(2)
    groups, inputs, outputs = (int(random.choice(x)) for x in ([1, 2], [2, 3, 70], [1, 5, 8, 37]))
    shapes = [(random.integers(1, 3), groups * inputs, *image), (groups * outputs, inputs, *kernel)]
    shapes += [(groups * outputs,)] * random.integers(2)
    lists = {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads.tolist()}
    return "Conv", shapes, {"group": groups, **lists}


def depthwise(random):
    kernel, stride, groups, each = (int(random.choice(x)) for x in ([3, 5], [1, 2], [3, 9], [1, 2]))
    pads = random.integers(0, kernel, 4)
    image = np.maximum(
        random.integers(1, [random.choice([8, 45]), 70]), kernel - pads[:2] - pads[2:]
    )
    shapes = [(2, groups, *image), (groups * each, 1, kernel, kernel)]
    shapes += [(groups * each,)] * random.integers(2)
    return "Conv", shapes, {"group": groups, "strides": [stride] * 2, "pads": pads.tolist()}


def make_cases(kind, seed):
    """Nodes, their first inputs, which hold a NaN or an Inf here and there, and their others."""
    random = np.random.default_rng(seed)
    nodes, inputs, weights = [], {}, {}
    for index in range(CASES):
        op, shapes, attributes = kind(random)
        x, *others = (random.standard_normal(shape, np.float32) for shape in shapes)
        if index % 2:
            x.flat[random.integers(x.size, size=2)] = np.nan, np.inf
        names = [f"w{index}_{place}" for place in range(len(others))]
        nodes.append(node(op, [f"x{index}", *names], f"y{index}", **attributes))
        inputs[f"x{index}"] = x
        weights |= dict(zip(names, others, strict=True))
    return nodes, inputs, weights


def third_pass(folder, model, inputs, *options):
    """By then, all that is kept of the weights is in use."""
    (folder / "out").mkdir(parents=True)
    options = [*options, *write_inputs(folder, inputs)]
    commands = ["run", "run", "run", "shapes", f"dump --outputs {folder / 'out'}"]
    tensors = ask(save(folder, model), *commands, options=options)[3]["tensors"]
    return read_outputs(model, folder / "out", tensors)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("instructions", ["plain", "avx2", "avx512"])
@pytest.mark.parametrize("kind", [product, convolution, depthwise])
def test_results_are_right_and_the_same_packed_or_not(
    tmp_path, monkeypatch, kind, instructions, seed
):
    monkeypatch.setenv("ONNXVIEW_INSTRUCTIONS", instructions)
    nodes, inputs, weights = make_cases(kind, seed)
    outputs = " ".join(only.output[0] for only in nodes)
    stored = make_model(nodes, inputs, outputs, weights)
    given = make_model(nodes, inputs | weights, outputs)  # only a weight is kept packed
    actual = third_pass(tmp_path / "stored", stored, inputs, "--threads", 1)
    assert_close(actual, run_onnxruntime(stored, inputs))
    for folder, model, feeds in [("threads", stored, inputs), ("given", given, inputs | weights)]:
        assert_close(third_pass(tmp_path / folder, model, feeds, "--threads", 3), actual, 0)


def test_a_packed_weight_gives_way_to_the_budget_and_to_set(tmp_path):
    random = np.random.default_rng(0)
    x, *matrices = random.standard_normal((5, 400, 400), np.float32)
    weights = {f"w{index}": matrix for index, matrix in enumerate(matrices)}
    nodes = [node("MatMul", f"t{index} w{index}", f"t{index + 1}") for index in range(4)]
    inputs = {"t0": x[:20]}
    model = make_model(nodes, inputs, "t4", weights)
    roomy = third_pass(tmp_path / "roomy", model, inputs)
    for budget in ["2M", "5M", "8M"]:
        tight = third_pass(tmp_path / budget, model, inputs, "--memory", budget, "--threads", 1)
        assert_close(tight, roomy, 0)
    commands = ["run", "run", "run", "set w3 = 0", "run", "print max(abs(t4))"]
    assert ask(save(tmp_path, model), *commands)[-1]["values"] == 0
