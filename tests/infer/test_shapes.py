"""Symbolic shapes: the patterns that exporters write, each formula held to real runs."""

import numpy as np
import pytest
from harness import F32, I64, ask, make_model, node, save, show, to_tensor
from oracle import evaluate_axis

END = np.iinfo(np.int64).max


class Graph:
    """`graph.Add(a, 1)` adds a node and gives its output's name. Numbers become weights."""

    def __init__(self, **inputs):
        self.inputs = {name: (F32, shape) for name, shape in inputs.items()}
        self.nodes, self.weights = [], {}

    def operand(self, value):
        if isinstance(value, str):
            return value
        name = f"w{len(self.weights)}"
        self.weights[name] = np.asarray(value)
        return name

    def __getattr__(self, op):
        def add(*inputs, **attributes):
            name = f"t{len(self.nodes)}"
            self.nodes.append(node(op, [*map(self.operand, inputs)], name, **attributes))
            return name

        return add

    def size(self, tensor, axis):
        return self.Gather(self.Shape(tensor), axis)

    def vector(self, *sizes):
        parts = [self.Unsqueeze(size, [0]) if isinstance(size, str) else [size] for size in sizes]
        return self.Concat(*parts, axis=0)

    def save(self, folder):
        outputs = " ".join(each.output[0] for each in self.nodes)
        return save(folder, make_model(self.nodes, self.inputs, outputs, self.weights))


def inferred(graph, folder, *runs):
    """The inferred shapes by name. Each must hold in a run with each set of sizes."""
    model = graph.save(folder)
    shapes = {tensor["name"]: tensor["shape"] for tensor in ask(model, "shapes")[0]["tensors"]}
    for sizes in runs:
        options = [word for name, size in sizes.items() for word in ("-d", f"{name}={size}")]
        for tensor in ask(model, "run", "shapes", options=options)[1]["tensors"]:
            formulas, actual = shapes[tensor["name"]], tensor.get("actual", tensor)["shape"]
            for formula, size in zip(formulas or [], actual, strict=formulas is not None):
                assert evaluate_axis(formula, sizes) in (size, None), (tensor, formulas, sizes)
    return shapes


def heads(g):
    return g.Reshape("x", g.vector(g.size("x", 0), g.size("x", 1), 2, -1))


def expand_as_torch_does(g, tensor, *sizes):
    shape = g.vector(*sizes)
    ones = g.ConstantOfShape(g.Shape(shape), value=to_tensor([1]))
    return g.Expand(tensor, g.Where(g.Equal(shape, g.Mul(ones, -1)), ones, shape))


def expand_to_a_cropped_size(g):
    cropped = g.Pad(g.Pad("x", [0, 0, 0, 0, 2, 0]), [0, -2, 0, 0, 0, 0])
    shorter = g.Pad(g.Concat("x", "x", cropped, axis=1), [0, -3, 0, 0, 0, 0])
    return expand_as_torch_does(g, np.zeros((1, 4), np.float32), g.size(shorter, 1), -1)


def scaled(g, scale, rounding):
    size = g.Mul(g.Cast(g.size("x", 1), to=F32), np.float32(scale))
    return g.ConstantOfShape(g.vector(g.Cast(rounding(size), to=I64)))


def causal_window(g):
    total = g.size(g.Concat("past", "x", axis=1), 1)
    start = g.Sub(total, g.size("x", 1))
    mask = g.Slice(np.ones((64, 64), np.float32), g.vector(start, 0), g.vector(total, total))
    return g.Add(mask, g.ConstantOfShape(g.vector(g.size("x", 1), total)))


def cut(g, start, end, step=1):
    return g.Slice("x", [start], [end], [1], [step])


PATTERNS = {
    "heads": (heads, ["batch", "seq", 2, 3]),
    "rows": (lambda g: g.Reshape("x", [-1, 6]), ["batch*seq", 6]),
    "rows and back": (
        lambda g: g.Reshape(g.Flatten("x", axis=2), g.vector(g.size("x", 0), -1, 3)),
        ["batch", "2*seq", 3],
    ),
    "zeros copy": (lambda g: g.Reshape("x", [0, 0, -1, 2]), ["batch", "seq", 3, 2]),
    "product of a shape": (
        lambda g: g.Reshape("x", g.ReduceProd(g.Shape("x"))),
        ["6*batch*seq"],
    ),
    "expand": (
        lambda g: expand_as_torch_does(g, np.zeros((1, 1, 4), np.float32), g.size("x", 0), -1, -1),
        ["batch", 1, 4],
    ),
    "expand to a difference": (expand_to_a_cropped_size, ["3*seq-3", 4]),
    "floor of a scale": (lambda g: scaled(g, 1.5, g.Floor), ["floor(3*seq/2)"]),
    "ceiling of a scale": (lambda g: scaled(g, 0.5, g.Ceil), ["floor((seq+1)/2)"]),
    "cast like data": (
        lambda g: g.Range(g.CastLike(0, "x"), g.CastLike(g.size("x", 1), "x"), g.CastLike(1, "x")),
        ["seq"],
    ),
    "positions": (
        lambda g: g.Range(g.size("past", 1), g.Add(g.size("past", 1), g.size("x", 1)), 1),
        ["seq"],
    ),
    "position table": (
        lambda g: g.Add("x", g.Slice(np.ones((64, 6), np.float32), [0], g.vector(g.size("x", 1)))),
        ["batch", "seq", 6],
    ),
    "causal window": (causal_window, ["seq", "old+seq"]),
    "newest": (
        lambda g: g.Slice(
            g.Concat("past", "x", axis=1), g.vector(g.Neg(g.size("x", 1))), [END], [1]
        ),
        ["batch", "seq", 6],
    ),
    "last": (lambda g: cut(g, -1, END), ["batch", 1, 6]),
    "last three": (lambda g: cut(g, -3, END), ["batch", "min(3,seq)", 6]),
    "shifted": (lambda g: cut(g, 0, -1), ["batch", "seq-1", 6]),
    "odd": (lambda g: cut(g, 1, END, 2), ["batch", "floor(seq/2)", 6]),
    "reversed": (lambda g: cut(g, -1, -END, -1), ["batch", "seq", 6]),
    "strides in a chain": (
        lambda g: g.Slice(cut(g, 0, END, 2), [0], [END], [1], [2]),
        ["batch", "floor((seq+3)/4)", 6],
    ),
    "repeat": (lambda g: g.Tile("x", g.vector(1, g.size("x", 0), 2)), ["batch", "batch*seq", 12]),
    "data may be empty": (lambda g: g.Slice(g.NonZero(g.Sub("x", "x")), [0], [1], [1]), [3, None]),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_pattern(tmp_path, name):
    build, expected = PATTERNS[name]
    graph = Graph(x=["batch", "seq", 6], past=["batch", "old", 6])
    result = build(graph)
    runs = {"batch": 2, "seq": 7, "old": 4}, {"batch": 1, "seq": 1, "old": 1}
    assert inferred(graph, tmp_path, *runs)[result] == expected


def random_size(g, random, depth):
    """A scalar computed from the axes of x."""
    if not depth:
        return g.size("x", random.integers(3))
    a = random_size(g, random, depth - 1)
    number = np.int64(random.integers(1, 6))
    b = number if random.random() < 0.5 else random_size(g, random, random.integers(depth))
    op = random.choice(["Add", "Sub", "Mul", "Min", "Max", "Div", "Mod", "scale", "choose", "Abs"])
    if op in ("scale", "Div"):  # or a-3 would be taken to be positive, as for any real size
        a = [g.Abs(a), g.Neg(g.Abs(a)), g.Sub(g.Abs(a), g.Mul(g.size("x", 1), 2))][
            random.integers(3)
        ]
    if op == "scale":
        real = g.Mul(g.Cast(a, to=F32), np.float32(random.choice([0.5, 0.75, -1.25])))
        real = g.Min(real, np.float32(4)) if random.random() < 0.3 else real
        return g.Cast(getattr(g, random.choice(["Floor", "Ceil", "Identity"]))(real), to=I64)
    if op == "choose":
        return g.Where(getattr(g, random.choice(["Less", "Equal", "GreaterOrEqual"]))(a, b), a, b)
    if op in ("Div", "Mod"):
        return getattr(g, op)(a, number if random.random() < 0.7 else g.size("x", 0))
    return g.Abs(a) if op == "Abs" else getattr(g, op)(a, b)


@pytest.mark.parametrize("seed", range(12))
def test_random_arithmetic(tmp_path, seed):
    random = np.random.default_rng(seed)
    g = Graph(x=["a", "b", "c"])
    results = []
    for _ in range(40):
        size = random_size(g, random, random.integers(1, 5))
        results += [g.Range(0, size, 1), g.Range(size, 3, 2)]
    runs = [
        dict(zip("abc", random.integers(1, top, 3).tolist(), strict=True))
        for top in (2, 4, 4, 9, 14)
    ]
    shapes = inferred(g, tmp_path, *runs)
    assert sum(shapes[name] != [None] for name in results) > 0.6 * len(results)


def test_every_slice_of_a_named_axis(tmp_path):
    g = Graph(x=["n"])
    bounds = [-END - 1, -4, -1, 0, 1, 3, END]
    results = [
        g.Slice("x", [start], [end], [0], [step])
        for start in bounds
        for end in bounds
        for step in (1, 2, -1, -3)
    ]
    shapes = inferred(g, tmp_path, *({"n": n} for n in (1, 2, 3, 4, 5, 9)))
    assert all(shapes[name] != [None] for name in results)


def test_a_reshape_that_no_batch_can_mend(tmp_path):
    g = Graph(x=["batch", 10])
    g.Reshape("x", [0, 12])
    problem = ask(g.save(tmp_path), "shapes t0")[0]["tensors"][0]["problem"]
    assert "10*batch elements" in problem and "needs 12*batch" in problem


def test_why_follows_each_axis(tmp_path):
    g = Graph(x=["batch", "seq", 6])
    result = g.Relu(g.Reshape(cut(g, 0, END, 2), [-1, 3]))
    model = g.save(tmp_path)
    rows, width = ask(model, f"why {result}")[0]["axes"]
    assert rows["source"] == "input"
    assert [(step["size"], step["tensor"]) for step in rows["steps"]] == [
        ("batch", "x"),
        ("2*batch*floor((seq+1)/2)", "t1"),
    ]
    assert [(other["size"], other["axis"]) for other in rows["also"]] == [("seq", 1)]
    assert (width["source"], width["steps"][0]["constant"]) == ("constant", "w4")

    text = show(model, "input x=zeros", "run", f"why {result}").stdout
    assert "is axis 0 of the input x" in text and "after #1 Reshape" in text


def test_why_shows_real_sizes_and_computed_shapes(tmp_path):
    g = Graph(x=["n"])
    shape = g.vector(g.Mul(g.size("x", 0), 2), 5)
    reply = ask(g.save(tmp_path), "input x=[1,2,3]", f"why {shape}")[1]
    doubled, five = reply["elements"]
    assert [(step["size"], step["actual"]) for step in doubled["steps"]] == [("n", 3), ("2*n", 6)]
    assert doubled["steps"][1]["node"]["op"] == "Mul"
    assert five["source"] == "constant"


def test_why_names_where_a_shape_is_lost(tmp_path):
    g = Graph(x=[4])
    found, lost = g.Transpose(g.NonZero("x")), g.Relu(g.Mystery("x"))
    model = g.save(tmp_path)
    first, second = ask(model, f"why {found}", f"why {lost}")
    assert first["axes"][0]["source"] == "data"
    assert first["axes"][0]["steps"][0]["node"]["op"] == "NonZero"
    assert second["lost"]["node"]["op"] == "Mystery"
    ask(model, "why nothing", code=2)
