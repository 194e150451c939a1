"""Operators that move, cut, join and make tensors."""

import ml_dtypes
import numpy as np
import pytest
from harness import floats, make_model, node, to_tensor
from onnx import TensorProto, helper
from oracle import check_model, check_op, op_error, run_reference

END = np.iinfo(np.int64).max
TYPES = [np.float32, np.uint8, np.float16, np.int64, str]


def ints(*numbers):
    return np.array(numbers, np.int64)


def counting(shape, dtype=np.float32):
    numbers = (np.arange(np.prod(shape, dtype=int)) % 2039).reshape(shape)
    return numbers.astype(str).astype(object) if dtype is str else numbers.astype(dtype)


def random_data(random, least_rank=1):
    shape = random.integers(1, 7, random.integers(least_rank, 5))
    dtype = TYPES[random.integers(len(TYPES))]
    if dtype is not str and random.random() < 0.4:
        shape[random.integers(len(shape))] = 40000 // shape.prod() * 3
    return counting(shape, dtype)


def check_nodes(nodes, x, weights, expected=None, opset=21):
    """Many nodes on one input, in one model."""
    outputs = " ".join(name for each in nodes for name in each.output)
    model = make_model(nodes, {"x": x}, outputs, weights, opset=opset)
    check_model(model, {"x": x}, *([] if expected is None else [expected]))


@pytest.mark.parametrize("seed", range(8))
def test_random_slices(seed):
    random = np.random.default_rng(seed)
    x, nodes, weights = random_data(random), [], {}
    for i in range(20):
        axes = random.permutation(x.ndim)[: random.integers(1, x.ndim + 1)]
        steps = random.choice([1, 1, 1, 2, 3, -1, -2], len(axes))
        starts = random.choice([*range(-7, 8), 0, 0, 0, END, -END - 1], len(axes))
        ends = [random.choice([*range(-7, 8), *[END * np.sign(step)] * 8]) for step in steps]
        lists = {"b": starts, "e": ends, "a": axes - x.ndim * (i % 2), "s": steps}
        weights |= {f"{key}{i}": ints(*numbers) for key, numbers in lists.items()}
        nodes.append(node("Slice", f"x b{i} e{i} a{i} s{i}", f"y{i}"))
    check_nodes(nodes, x, weights)


@pytest.mark.parametrize("seed", range(8))
def test_random_rearrangements(seed):
    random = np.random.default_rng([1, seed])
    x = random_data(random, 2)
    nodes = [node("Transpose", "x", "reversed"), node("Tile", "x repeats", "tiled")]
    nodes += [node("Expand", "x wider", "expanded"), node("Reshape", "x shape", "reshaped")]
    weights = {
        "repeats": random.integers(1, 3, x.ndim),
        "wider": ints(2, *[3 if size == 1 else 1 for size in x.shape]),
        "shape": ints(0, -1, 1),
    }
    for axis, size in enumerate(x.shape):
        cut = random.integers(size + 1)
        weights[f"sizes{axis}"] = ints(cut, size - cut)
        weights[f"indices{axis}"] = random.integers(-size, size, [(), (1,), (5,), (2, 3)][seed % 4])
        nodes += [
            node("Transpose", "x", f"t{axis}", perm=random.permutation(x.ndim).tolist()),
            node("Split", f"x sizes{axis}", f"a{axis} b{axis}", axis=axis),
            node("Concat", f"b{axis} x a{axis}", f"c{axis}", axis=axis - x.ndim),
            node("Gather", f"x indices{axis}", f"g{axis}", axis=axis),
            node("Flatten", "x", f"f{axis}", axis=axis),
        ]
    check_nodes(nodes, x, weights, run_reference)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.float64, np.int16])
def test_large_transposes(dtype):
    orders = [(0, 1, 3, 2), (0, 2, 3, 1), (0, 3, 1, 2), (0, 2, 1, 3), (3, 2, 1, 0), (1, 3, 0, 2)]
    nodes = [node("Transpose", "x", f"y{i}", perm=order) for i, order in enumerate(orders)]
    for x in counting((2, 19, 35, 67), dtype), counting((1, 3, 300, 2), dtype):
        check_nodes(nodes, x, {}, [x.transpose(order) for order in orders])


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("seed", range(3))
def test_random_pads(mode, seed):
    random = np.random.default_rng([2, seed])
    x = counting([(5,), (4, 3, 5), (2, 130, 140)][seed])
    nodes, weights, expected = [], {"filler": np.float32(7)}, []
    for i in range(8):
        pads = random.integers(-1, 9, (2, x.ndim))
        pads[0, np.array(x.shape) < 3] = 0
        kept = x[
            tuple(slice(max(-a, 0), n + min(b, 0)) for a, b, n in zip(*pads, x.shape, strict=True))
        ]
        filler = {"constant_values": 7} if mode == "constant" else {}
        expected.append(np.pad(kept, pads.T.clip(0), mode, **filler))
        weights[f"p{i}"] = pads.ravel()
        nodes.append(node("Pad", f"x p{i} filler", f"y{i}", mode=mode))
    check_nodes(nodes, x, weights, expected)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_scatters(reduction, dtype):
    random = np.random.default_rng(3)
    x = (floats(5, 6, 7) * 3).astype(dtype)
    weights = {"i": random.integers(-6, 6, (4, 9, 5)), "u": (floats(4, 9, 5) * 3).astype(dtype)}
    weights |= {"j": ints([0, -1], [4, 2], [-2, 0]), "v": (floats(3, 7) * 3).astype(dtype)}
    nodes = [
        node("ScatterElements", "x i u", "a", axis=1, reduction=reduction),
        node("ScatterND", "x j v", "b", reduction=reduction),
        node("GatherElements", "x i", "c", axis=-2),
        node("GatherND", "x j", "d"),
    ]
    check_nodes(nodes, x, weights)


X = counting((2, 3, 4))
WORDS = counting((2, 3), str)
EMPTY = counting((0, 3))
SCALAR = np.float32(3)
NAN = np.array([np.nan, 1], np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "details"),
    [
        ("Slice", [X], {"opset": 9, "starts": [1, -3], "ends": [9, -1], "axes": [0, 2]}),
        ("Slice", [EMPTY, ints(-1), ints(-END), ints(0), ints(-1)], {}),
        ("Split", [X], {"opset": 11, "outputs": 2, "axis": 2, "split": [1, 3]}),
        ("Split", [counting((7, 2))], {"outputs": 3, "num_outputs": 3}),
        ("Squeeze", [counting((1, 3, 1))], {"opset": 11, "axes": [-1]}),
        ("Squeeze", [counting((1, 3, 1))], {}),
        ("Unsqueeze", [SCALAR, ints(-1, 0)], {}),
        ("Reshape", [EMPTY, ints(3, 0)], {"allowzero": 1}),
        ("Reshape", [EMPTY, ints(-1, 1, 3)], {}),
        ("Reshape", [counting((1, 1)), ints()], {}),
        ("Flatten", [SCALAR], {"axis": 0}),
        ("Transpose", [SCALAR], {}),
        ("Expand", [SCALAR, ints(2, 0)], {}),
        ("Tile", [X, ints(1, 0, 2)], {}),
        ("Concat", [EMPTY, counting((2, 3)), EMPTY], {"axis": 0}),
        ("Gather", [X, ints()], {"axis": 1}),
        ("GatherND", [X, ints([[2], [0]], [[-1], [1]])], {"batch_dims": 1}),
        ("Compress", [WORDS, np.array([False, True])], {"axis": -1}),
        ("Compress", [X, np.array([True, False, True])], {}),
        ("NonZero", [X % 3], {}),
        ("NonZero", [EMPTY], {}),
        ("OneHot", [ints([0, -1], [7, 2]), np.int64(3), np.float32([2, 5])], {"axis": 1}),
        ("EyeLike", [counting((3, 5))], {"k": -1, "dtype": TensorProto.INT64}),
        ("Trilu", [X, np.int64(-1)], {"upper": 0}),
        ("Trilu", [X, np.int64(2)], {}),
        ("Pad", [X], {"opset": 9, "pads": [0, 1, -1, 0, 2, 1], "value": 2.5}),
        ("Pad", [X, ints(1, 2), None, ints(-2)], {"mode": "edge"}),
        ("Pad", [EMPTY, ints(1, 0, 1, 0)], {}),
        ("CenterCropPad", [X, ints(6, 1)], {"axes": [1, 2]}),
        ("DepthToSpace", [counting((2, 18, 31, 33))], {"blocksize": 3, "mode": "CRD"}),
        ("DepthToSpace", [counting((2, 18, 3, 4))], {"blocksize": 3}),
        ("SpaceToDepth", [counting((2, 3, 64, 98))], {"blocksize": 2}),
        ("ReverseSequence", [X, ints(3, 2)], {"batch_axis": 0, "time_axis": 1}),
        ("ReverseSequence", [X, ints(2, 1, 2)], {}),
        ("Scatter", [X[0], ints([1, 0]), np.float32([[8, 9]])], {"opset": 9}),
        ("Range", [np.int32(10), np.int32(-3), np.int32(-4)], {}),
        ("Range", [np.float32(0), np.float32(0.3), np.float32(0.1)], {}),
        ("Range", [np.int64(5), np.int64(1), np.int64(1)], {}),
        ("ConstantOfShape", [ints()], {"value": to_tensor(ints(4))}),
        ("Shape", [X], {"start": -2, "end": 99}),
        ("Size", [EMPTY], {}),
    ],
)
def test_against_onnxruntime(op, inputs, details):
    check_op(op, inputs, **details)


def strings(*texts):
    return np.array(texts, object)


BIG = 2**53 + 1
E4M3 = ml_dtypes.float8_e4m3fn


@pytest.mark.parametrize(
    ("op", "inputs", "details", "expected"),
    [
        ("Reshape", [X], {"opset": 1, "shape": [0, -1]}, X.reshape(2, 12)),
        ("Concat", [X, X], {"opset": 1}, np.concatenate([X, X], 1)),
        ("Tile", [X, np.float32(2), np.float32(1)], {"opset": 1}, np.tile(X, (1, 2, 1))),
        ("Pad", [NAN], {"opset": 1, "paddings": [1, 0]}, np.float32([0, np.nan, 1])),
        ("Pad", [strings("a"), ints(1, 0)], {}, strings("", "a")),
        ("Pad", [SCALAR, ints()], {}, SCALAR),
        ("Slice", [X, ints(END), ints(-END - 1), ints(0), ints(-END - 1)], {}, X[1:]),
        ("Trilu", [WORDS, np.int64(END)], {}, np.full((2, 3), "", object)),
        ("NonZero", [strings("", "a")], {}, ints([1])),
        (
            "ScatterElements",
            [NAN, ints(0, 1), NAN[::-1]],
            {"reduction": "min"},
            np.float32([np.nan] * 2),
        ),
        ("Range", [np.int64(-END), np.int64(END), np.int64(END)], {}, ints(-END, 0)),
        ("Cast", [X], {"opset": 1, "to": "INT32"}, X.astype(np.int32)),
        ("Cast", [strings(str(BIG), "-2.7", "1e3")], {"to": 7}, ints(BIG, -2, 1000)),
        ("Cast", [strings("-inf", "NaN", ".5")], {"to": 1}, np.float32([-np.inf, np.nan, 0.5])),
        ("Cast", [ints(BIG, -1)], {"to": 8}, strings(str(BIG), "-1")),
        ("Cast", [np.float32([0.1, -np.inf])], {"to": 8}, strings("0.1", "-INF")),
        ("Cast", [np.float32([1e9, -np.inf])], {"to": 17}, np.float32([448, -448]).astype(E4M3)),
        ("CastLike", [X, ints()], {}, X.astype(np.int64)),
        ("BitCast", [np.float32([1])], {"opset": 26, "to": 6}, np.int32([0x3F800000])),
        ("Constant", [], {"value_strings": ["a", "bc"]}, strings("a", "bc")),
        ("Constant", [], {"value_float": 3.0}, SCALAR),
        ("Constant", [], {"value_ints": [BIG, 2]}, ints(BIG, 2)),
        ("Constant", [], {"value": to_tensor(floats(90, 90))}, floats(90, 90)),
        (
            "Constant",
            [],
            {
                "sparse_value": helper.make_sparse_tensor(
                    to_tensor(ints(5)), to_tensor(ints(1)), [3]
                )
            },
            ints(0, 5, 0),
        ),
    ],
)
def test_known_results(op, inputs, details, expected):
    check_op(op, inputs, [expected], **details)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("up", [2, 2, 4, 2.0**127]), ("down", [1, 1, 4, 2.0**127]), ("nearest", [1, 2, 4, 2.0**127])],
)
def test_rounding_to_powers_of_two(mode, expected):
    x = np.float32([1.25, 1.5, 4, np.inf])
    nodes = [node("Cast", "x", "p", to=TensorProto.FLOAT8E8M0, round_mode=mode)]
    model = make_model([*nodes, node("Cast", "p", "y", to=1)], {"x": x}, "y", opset=24)
    check_model(model, {"x": x}, [np.float32(expected)])


@pytest.mark.parametrize(
    ("op", "inputs", "details", "message"),
    [
        ("Reshape", [X, ints(5, 5)], {}, "has 24 elements, and the shape [5,5] needs 25"),
        ("Reshape", [X, ints(-1, 5)], {}, "needs a multiple of 5"),
        ("Reshape", [X, ints(-1, -1)], {}, "may have one -1"),
        ("Reshape", [X, ints(1, 1, 24, 0)], {}, "copies axis 3"),
        ("Reshape", [X, ints(END, END, -1)], {}, "too many"),
        ("Reshape", [EMPTY, ints(0, -1)], {"allowzero": 1}, "could be any"),
        ("Squeeze", [X, ints(1)], {}, "axis 1 has the size 3"),
        ("Unsqueeze", [X, ints(1, -4)], {}, "axis 1 is given twice"),
        ("Transpose", [X], {"perm": [0, 0, 1]}, "each axis from 0 to 2 once"),
        ("Concat", [X, X[:, :2]], {"axis": 0}, "inputs differ on axis 1"),
        ("Split", [X, ints(1, 1)], {"outputs": 2, "axis": 1}, "cannot be cut into [1,1]"),
        ("Split", [X, ints(END, END)], {"outputs": 2}, "cannot be cut"),
        ("Split", [X], {"outputs": 2, "axis": 1, "opset": 13}, "2 equal parts"),
        ("Slice", [X, ints(0), ints(1), ints(0), ints(0)], {}, "the step on axis 0 is 0"),
        ("Slice", [X, ints(0, 0), ints(1)], {}, "must be as long"),
        ("Expand", [X, ints(5)], {}, "[2,3,4] does not broadcast with the shape [5]"),
        ("Tile", [X, ints(END, 1, 1)], {}, "overflows"),
        ("ConstantOfShape", [ints(2, -3)], {}, "[2,-3] has a negative size"),
        ("Range", [SCALAR, np.float32(np.inf), SCALAR], {}, "has no end"),
        ("Range", [SCALAR, SCALAR, np.float32(0)], {}, "the step, is 0"),
        (
            "Gather",
            [X, ints([0, 3])],
            {"axis": 1},
            "[0,1] of input 1 is 3, and must be from -3 to 2",
        ),
        ("Gather", [X, ints(*[0] * 99, -3)], {}, "[99] of input 1 is -3, and must be from -2 to 1"),
        ("Gather", [EMPTY, ints(0)], {}, "axis 0 of input 0 is empty"),
        ("GatherND", [X, ints(1, 3)], {}, "axis 1 of input 0 has the size 3"),
        ("GatherElements", [X, np.zeros((1, 4, 1), int)], {}, "larger than the data on axis 1"),
        ("ScatterND", [X, ints([1]), X], {}, "must have [1,3,4]"),
        ("TensorScatter", [X, X[:, :2], ints(0, 2)], {"opset": 24}, "must be from 0 to 1"),
        ("Compress", [X, np.ones(3, bool)], {"axis": 0}, "only 2 to choose from"),
        ("ReverseSequence", [X, ints(1, 3, 1)], {}, "must be from 0 to 2"),
        ("Pad", [X, ints(1, 1)], {}, "must be 6"),
        ("Pad", [NAN, ints(-2, -1)], {}, "remove more than that"),
        ("Pad", [NAN, ints(-2, 1)], {"mode": "edge"}, "nothing to repeat"),
        ("Pad", [NAN, ints(END, -END)], {}, "cannot be padded"),
        ("DepthToSpace", [X[None]], {"blocksize": 2}, "need a multiple of 4"),
        ("Cast", [strings("1", "one")], {"to": 1}, "element [1] of input 0"),
        ("BitCast", [X], {"to": 7, "opset": 26}, "float32 has 32 bits and int64 has 64"),
        ("Constant", [], {}, "needs exactly one"),
    ],
)
def test_errors(op, inputs, details, message):
    assert message in op_error(op, inputs, **details)
