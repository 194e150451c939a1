"""Control flow, local functions, sequences and optionals."""

import numpy as np
import onnx
import pytest
from harness import BOOL, F32, I64, ask, floats, make_graph, make_model, node, save
from onnx import helper
from oracle import check_model, check_op, op_error, run_reference

COUNTERS = {"i": (I64, []), "go": (BOOL, [])}
TENSOR = (F32, None)
SEQUENCE = helper.make_sequence_type_proto(helper.make_tensor_type_proto(F32, None))
GO_ON = node("Identity", "go", "again")


def body(nodes, inputs, outputs, weights=None):
    """A loop's body; `inputs` and `outputs` are those after the counters."""
    return make_graph(nodes, COUNTERS | inputs, {"again": (BOOL, [])} | outputs, weights)


def branch(op, inputs, output):
    return make_graph([node(op, inputs, output)], {}, {output: TENSOR})


def check(nodes, feeds, outputs, *oracle, **details):
    feeds = {name: np.asarray(value) for name, value in feeds.items()}
    return check_model(make_model(nodes, feeds, outputs, **details), feeds, *oracle)


def shapes(folder, nodes, inputs, outputs, weights=None):
    reply = ask(save(folder, make_model(nodes, inputs, outputs, weights)), "shapes")[0]
    return {tensor["name"]: tensor["shape"] for tensor in reply["tensors"]}


@pytest.mark.parametrize("count", [0, 1, 5, -3])
def test_loop_with_outer_values_and_rows(count):
    nodes = [GO_ON, node("Add", "a w", "b"), node("Mul", "b x", "row")]
    inner = body(nodes, {"a": TENSOR}, {"b": TENSOR, "row": (F32, [2, 3])})
    feeds = {"n": count, "x": floats(2, 3), "w": floats(3)}
    check([node("Loop", ["n", "", "x"], "y rows", body=inner)], feeds, "y rows")


@pytest.mark.parametrize("start", [True, False])
def test_loop_until_a_condition(start):
    nodes = [node("Add", "a a", "b"), node("Less", "b limit", "again")]
    loop = node("Loop", ["", "c", "x"], "y", body=body(nodes, {"a": TENSOR}, {"b": TENSOR}))
    check([loop], {"c": start, "x": np.float32(1), "limit": np.float32(100)}, "y")


def test_nested_loops_and_branches():
    choice = node(
        "If",
        "odd",
        "d",
        then_branch=branch("Add", "c x", "t"),
        else_branch=branch("Mul", "c a", "e"),
    )
    nodes = [node("Less", "j one", "odd"), choice, node("Identity", "on", "more")]
    inputs = {"j": (I64, []), "on": (BOOL, []), "c": TENSOR}
    innermost = make_graph(nodes, inputs, {"more": (BOOL, []), "d": TENSOR})
    nodes = [GO_ON, node("Loop", ["i", "", "a"], "b", body=innermost), node("Neg", "b", "row")]
    inner = body(nodes, {"a": TENSOR}, {"b": TENSOR, "row": TENSOR}, {"one": np.array(1)})
    check([node("Loop", ["n", "", "x"], "y rows", body=inner)], {"n": 4, "x": floats(3)}, "y rows")


@pytest.mark.parametrize("declared", [None, [2, 3]])
def test_a_carried_shape_grows_whatever_is_declared(declared):
    nodes = [GO_ON, node("Concat", "a x", "b", axis=0), node("Shape", "b", "size")]
    inner = body(nodes, {"a": (F32, declared)}, {"b": (F32, declared), "size": (I64, [2])})
    x = floats(2, 3)
    expected = [np.tile(x, (4, 1)), np.array([[4, 3], [6, 3], [8, 3]])]
    check([node("Loop", ["n", "", "x"], "y s", body=inner)], {"n": 3, "x": x}, "y s", expected)


def test_a_body_that_declares_its_counter_a_vector():
    nodes = [GO_ON, node("Concat", "a i", "b", axis=0)]
    inputs = {"i": (I64, [1]), "go": (BOOL, [1]), "a": (I64, None)}
    inner = make_graph(nodes, inputs, {"again": (BOOL, [1]), "b": (I64, None)})
    check([node("Loop", ["n", "", "x"], "y", body=inner)], {"n": 3, "x": [7]}, "y")


def gathering_loop():
    nodes = [GO_ON, node("Cast", "i", "f", to=F32), node("Mul", "x f", "item")]
    nodes.append(node("SequenceInsert", "s item", "t"))
    inner = body(nodes, {"s": SEQUENCE}, {"t": SEQUENCE})
    return [node("SequenceEmpty", [], "none"), node("Loop", ["n", "", "none"], "all", body=inner)]


@pytest.mark.parametrize("count", [0, 3])
def test_a_carried_sequence_starts_empty(count):
    check(gathering_loop(), {"n": count, "x": floats(2, 3)}, "all")


def test_facts_of_a_sequence_that_starts_empty(tmp_path):
    nodes = [*gathering_loop(), node("ConcatFromSequence", "all", "y", axis=0, new_axis=1)]
    assert shapes(tmp_path, nodes, {"n": (I64, []), "x": (F32, ["b", 3])}, "y")["y"] == [
        None,
        "b",
        3,
    ]


def test_facts_in_a_loop(tmp_path):
    nodes = [GO_ON, node("Concat", "a x", "b", axis=0), node("Identity", "size", "same")]
    nodes.append(node("Reshape", "x size", "row"))
    inner = body(nodes, dict.fromkeys(["a", "size"]), dict.fromkeys(["b", "same", "row"]))
    loop = node("Loop", ["n", "", "x", "flat"], "y kept rows", body=inner)
    weights = {"n": np.array(4), "flat": np.array([-1])}
    found = shapes(tmp_path, [loop], {"x": (F32, ["b", 3])}, "y rows", weights)
    assert (found["y"], found["rows"]) == ([None, 3], [4, "3*b"])


def test_rows_of_different_shapes_are_an_error(tmp_path):
    nodes = [GO_ON, node("Concat", "a a", "b", axis=0), node("Neg", "b", "row")]
    loop = node(
        "Loop", ["n", "", "x"], "y z", body=body(nodes, {"a": None}, {"b": None, "row": None})
    )
    model = make_model([loop], {}, "z", {"n": np.array(2), "x": floats(1)})
    error = ask(save(tmp_path, model), "run", code=3)[0]["error"]
    assert "f32[4] in iteration 1, and cannot be stacked on f32[1,2]" in error


@pytest.mark.parametrize("truth", [True, False])
def test_branches_with_different_shapes(truth):
    choice = node(
        "If",
        "c",
        "y",
        then_branch=branch("Transpose", "x", "t"),
        else_branch=branch("Neg", "w", "e"),
    )
    check([choice], {"x": floats(2, 3), "w": floats(4), "c": [truth]}, "y")


def test_a_branch_that_is_not_taken_may_be_wrong(tmp_path):
    """PyTorch exports squeeze() so: the branch that squeezes is invalid for other sizes."""
    nodes = [node("Shape", "x", "size", start=1), node("Equal", "size one", "c")]
    nodes.append(
        node(
            "If",
            "c",
            "y",
            then_branch=branch("Squeeze", "x one", "t"),
            else_branch=branch("Neg", "x", "e"),
        )
    )
    x = floats(2, 3)
    check(nodes, {"x": x}, "y", [-x], weights={"one": np.array([1])})


def scan_body():
    nodes = [node("Add", "s p", "t"), node("Mul", "t q", "u"), node("Neg", "p", "v")]
    return make_graph(nodes, dict.fromkeys("spq", TENSOR), dict.fromkeys("tuv", TENSOR))


@pytest.mark.parametrize("seed", range(6))
def test_scan_axes_and_directions(seed):
    rng = np.random.default_rng(seed)
    axes = rng.integers(-3, 3, 4).tolist()
    scanned = [np.moveaxis(floats(5, 2, 3, seed=i), 0, axes[i]).copy() for i in range(2)]
    check_op(
        "Scan",
        [floats(2, 3), *scanned],
        outputs=3,
        body=scan_body(),
        num_scan_inputs=2,
        scan_input_axes=axes[:2],
        scan_output_axes=axes[2:],
        scan_input_directions=rng.integers(0, 2, 2).tolist(),
        scan_output_directions=rng.integers(0, 2, 2).tolist(),
    )


def test_scan_of_nothing():
    state, empty = floats(3), floats(0, 3)
    check_op(
        "Scan",
        [state, empty, empty],
        [state, empty, empty],
        outputs=3,
        body=scan_body(),
        num_scan_inputs=2,
    )


@pytest.mark.parametrize("lengths", [None, np.array([4, 1, 3])])
def test_scan_with_a_batch(lengths):
    inputs = [lengths, floats(3, 2), floats(3, 4, 2), floats(3, 4, 2, seed=1)]
    check_op(
        "Scan", inputs, outputs=3, opset=8, body=scan_body(), num_scan_inputs=2, directions=[0, 1]
    )


def test_scan_errors():
    details = {"outputs": 3, "body": scan_body(), "num_scan_inputs": 2}
    error = op_error("Scan", [floats(2), floats(4, 2), floats(5, 2)], **details)
    assert "input 2 is 5 long, and those before it are 4" in error
    inputs = [np.array([5]), floats(1, 2), floats(1, 4, 2), floats(1, 4, 2)]
    assert "is 5, and must be from 0 to 4" in op_error("Scan", inputs, opset=8, **details)


def function(name, inputs, outputs, nodes, opset=21, **fields):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function(
        "local", name, inputs.split(), outputs.split(), nodes, opsets, **fields
    )


def referring(target, name, reference, kind=onnx.AttributeProto.FLOAT):
    target.attribute.add(name=name, ref_attr_name=reference, type=kind)
    return target


def call(name, inputs, outputs, **attributes):
    return node(name, inputs, outputs, domain="local", **attributes)


def check_calls(nodes, functions, feeds, outputs, *oracle):
    check(nodes, feeds, outputs, *oracle, domains={"local": 1}, functions=functions)


def test_attribute_references_and_defaults():
    leak = [referring(node("LeakyRelu", "a", "b"), "alpha", "slope")]
    functions = [
        function("Leak", "a", "b", leak, attribute_protos=[helper.make_attribute("slope", 0.5)]),
        function("Bare", "a", "b", leak, attributes=["slope"]),
        function(
            "Outer", "a", "b", [referring(call("Leak", "a", "b"), "slope", "k")], attributes=["k"]
        ),
    ]
    nodes = [call("Leak", "x", "p"), call("Leak", "x", "q", slope=3.0), call("Bare", "x", "r")]
    nodes += [call("Outer", "x", "s", k=2.0), call("Outer", "x", "t")]
    x = -np.abs(floats(4))
    check_calls(nodes, functions, {"x": x}, "p q r s t", [x * k for k in (0.5, 3, 0.01, 2, 0.5)])


def test_overloads_and_omitted_ports():
    functions = [
        function(
            "F",
            "a low high",
            "b c",
            [node("Clip", "a low high", "b"), node("Neg", "b", "c")],
            overload="clip",
        ),
        function("F", "a", "b", [node("Abs", "a", "b")], overload="abs"),
    ]
    nodes = [
        call("F", ["x", "", "m"], ["", "p"], overload="clip"),
        call("F", "x m", "q", overload="clip"),
    ]
    nodes.append(call("F", "x", "r", overload="abs"))
    x, m = floats(9), np.float32(0.1)
    check_calls(
        nodes, functions, {"x": x, "m": m}, "p q r", [-np.minimum(x, m), np.maximum(x, m), abs(x)]
    )


def test_a_function_has_its_own_opset():
    functions = [function("F", "a", "b", [node("Clip", "a", "b", min=0.0)], opset=6)]
    check_calls([call("F", "x", "y")], functions, {"x": floats(9)}, "y", [floats(9).clip(0)])


def test_a_reference_inside_a_functions_loop():
    nodes = [GO_ON, referring(node("LeakyRelu", "a", "b"), "alpha", "slope")]
    loop = node("Loop", ["m", "", "v"], "w", body=body(nodes, {"a": TENSOR}, {"b": TENSOR}))
    functions = [function("F", "m v", "w", [loop], attributes=["slope"])]
    check_calls([call("F", "n x", "y", slope=0.5)], functions, {"n": 3, "x": floats(9)}, "y")


@pytest.mark.parametrize("split", [None, 3, 20, [2, 0, 5]])
@pytest.mark.parametrize("axis", [0, -2])
def test_split_edit_and_join(split, axis):
    feeds = {"x": floats(7, 7, 3), "at": -1} | ({} if split is None else {"split": split})
    nodes = [
        node("SplitToSequence", ["x"] if split is None else ["x", "split"], "s", axis=axis),
        node("SequenceAt", "s at", "last"),
        node("SequenceInsert", "s x at", "t"),
        node("SequenceErase", "t", "u"),
        node("SequenceLength", "u", "n"),
        node("ConcatFromSequence", "u", "y", axis=axis),
    ]
    check(nodes, feeds, "s last t n y")


@pytest.mark.parametrize("x", [floats(4, 3, 2), np.array([["a", "bc"], ["", "d"]], object)])
def test_unstack_and_stack(x):
    nodes = [node("SplitToSequence", "x", "s", axis=1, keepdims=0)]
    nodes.append(node("ConcatFromSequence", "s", "y", axis=-1, new_axis=1))
    check(nodes, {"x": x}, "y", [np.moveaxis(x, 1, -1)])


def test_sequence_map():
    inner = make_graph([node("Add", "a b", "c")], {"a": TENSOR, "b": TENSOR}, {"c": TENSOR})
    nodes = [node("SequenceConstruct", "x w", "s"), node("SequenceMap", "s w", "y", body=inner)]
    check(nodes, {"x": floats(2, 3), "w": floats(3)}, "y", run_reference)


def test_optionals():
    nodes = [node("Optional", [], "none", type=helper.make_tensor_type_proto(F32, [2]))]
    nodes += [node("Optional", "x", "some"), node("OptionalGetElement", "some", "y")]
    nodes += [node("OptionalHasElement", name, f"has_{name}") for name in ("none", "some", "x")]
    check(nodes, {"x": floats(2)}, "y has_none has_some has_x")


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (node("SequenceAt", "s two", "y"), "no position 2 in a sequence of 2 items"),
        (node("SequenceInsert", "s two", "y"), "must have one type"),
        (node("ConcatFromSequence", "s", "y", axis=0), "item 1 is f32[2,4], and cannot be joined"),
        (node("SplitToSequence", "a parts", "y"), "add up to 3, and the axis has 2"),
        (node("OptionalGetElement", "none", "y"), "the optional is empty"),
    ],
)
def test_container_errors(tmp_path, last, message):
    nodes = [
        node("SequenceConstruct", "a b", "s"),
        node("Optional", [], "none", type=SEQUENCE),
        last,
    ]
    weights = {"a": floats(2, 3), "b": floats(2, 4), "two": np.array(2), "parts": np.array([1, 2])}
    model = save(tmp_path, make_model(nodes, {}, "y", weights))
    assert message in ask(model, "run", code=3)[0]["error"]
