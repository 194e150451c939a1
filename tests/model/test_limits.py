"""What is over a stated limit is refused at once, under a cap on memory and on CPU time."""

import json
import os
import resource
import struct
import zlib

import numpy as np
import onnx
import pytest
from harness import BOOL, F32, I64, is_under_asan, make_graph, make_model, node, onnxview, save
from onnx import helper

UNDER_ASAN = is_under_asan()
X = {"x": (F32, [1])}
ANYTHING = make_model([], "x", "x")


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    if not UNDER_ASAN:  # which cannot start under this limit, and has one of its own
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))


def capped(folder, model, *commands):
    """The last reply. It is never the cap that gives it."""
    commands = [f"open {save(folder, model)}", *commands]
    options = f"{os.environ['ASAN_OPTIONS']}:hard_rss_limit_mb=1500"
    result = onnxview(
        *("--json", "--threads", "1", "--memory", "32M"),
        stdin="\n".join(commands),
        cwd=folder,
        preexec_fn=cap,
        env=os.environ | {"ASAN_OPTIONS": options},
    )
    assert "out of memory" not in result.stdout
    return result.last


def calls(depth, width, innermost=None):
    """Each function calls the next one `width` times."""
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    names = ["x", *(f"t{i}" for i in range(1, width)), "y"]
    bodies = [[innermost or node("Neg", "x", "y")]]
    for level in range(depth - 1):
        bodies.append(
            [node(f"F{level}", names[i], names[i + 1], domain="local") for i in range(width)]
        )
    functions = [
        helper.make_function("local", f"F{level}", ["x"], ["y"], body, opsets)
        for level, body in enumerate(bodies)
    ]
    nodes = [node(f"F{depth - 1}", "x", "y", domain="local")]
    return make_model(nodes, X, "y", domains={"local": 1}, functions=functions)


def loops(depth):
    model = make_model([], X, "y", {"once": np.int64(1)})
    graph, given, made = model.graph, "x", "y"
    for level in range(depth):
        loop = graph.node.add(op_type="Loop", input=["once", "", given], output=[made])
        graph = loop.attribute.add(name="body", type=onnx.AttributeProto.GRAPH).g
        given, made, go = f"x{level}", f"y{level}", f"go{level}"
        inputs = {f"i{level}": (I64, []), go: (BOOL, []), given: None}
        graph.CopyFrom(make_graph([], inputs, {go: None, made: None}))
    graph.node.append(node("Neg", given, made))
    return model


@pytest.mark.parametrize("nested", [lambda depth: calls(depth, 1), loops], ids=["calls", "loops"])
def test_nesting(tmp_path, nested):
    assert capped(tmp_path, nested(64), "input [2]", "diagnose", "print y")["values"] == [-2]
    assert "nested over 64 deep" in capped(tmp_path, nested(65))["error"]


@pytest.mark.parametrize(
    ("depth", "innermost", "says"),
    [
        (40, None, "over 4000000 nodes"),
        (18, node("Sum", ["x"] * 9000, "y"), "over 32000000 inputs, outputs and attributes"),
        (18, node("Neg", "x", "y", name="/a" * 20000), "over 2 GB"),
    ],
    ids=["nodes", "ports", "bytes"],
)
def test_calls_that_multiply(tmp_path, depth, innermost, says):
    assert says in capped(tmp_path, calls(depth, 2, innermost))["error"]


def test_calls_inside_a_graph_that_is_passed_to_a_call(tmp_path):
    model = calls(40, 2)
    choice = node("If", "x", "y")
    choice.attribute.add(name="then_branch", ref_attr_name="g", type=onnx.AttributeProto.GRAPH)
    model.functions.add(domain="local", name="Pass", input=["x"], output=["y"], node=[choice])
    passed = make_graph([model.graph.node.pop()], "", "y")
    model.graph.node.append(node("Pass", "x", "y", domain="local", g=passed))
    assert "over 4000000 nodes" in capped(tmp_path, model)["error"]


def test_rank(tmp_path):
    def reshaping(rank):
        return make_model([node("Reshape", "x to", "y")], X, "y", {"to": np.ones(rank, np.int64)})

    assert capped(tmp_path, reshaping(16), "print y")["shape"] == [1] * 16
    assert "17 axes; the limit is 16" in capped(tmp_path, reshaping(17), "run")["error"]
    weight = make_model([], "", "w", {"w": np.ones([1] * 17)})
    assert "over 16 axes" in capped(tmp_path, weight, "print w")["error"]
    declared = make_model([], {"x": (F32, [1] * 17)}, "x")
    assert "17 axes, and the limit is 16" in capped(tmp_path, declared)["notes"][0]


LONG = np.array(["ab" * 5000])


@pytest.mark.parametrize(
    ("nodes", "weights"),
    [
        ([node("Neg", "huge", "y")], {}),
        ([node("ConstantOfShape", "n", "y")], {"n": np.array([2**40])}),
        ([node("Range", "one n one", "y")], {"one": np.array(1), "n": np.array(2**40)}),
        ([node("Expand", "s n", "y")], {"s": LONG, "n": np.array([10**6])}),
        ([node("StringConcat", "s t", "y")], {"s": LONG, "t": np.array([""] * 10**5)}),
    ],
    ids=["input", "constant", "range", "copies of a string", "joined strings"],
)
def test_the_budget_holds(tmp_path, nodes, weights):
    model = make_model(nodes, {"huge": (F32, [2**20, 2**20])}, "y", weights)
    assert "the memory budget is 32" in capped(tmp_path, model, "print y")["error"]


def test_a_name_that_is_defined_again_and_again(tmp_path):
    model = make_model([node("Neg", "x", "x")] * 100_001, X, "x")
    assert capped(tmp_path, model, "input [2]", "print $output0")["values"] == [-2]


def test_many_names_that_are_not_defined(tmp_path):
    model = make_model([node("Neg", f"missing{i}", f"y{i}") for i in range(20_000)], "", "y0")
    findings = capped(tmp_path, model, "check")["findings"]
    assert sum("is not defined" in finding["message"] for finding in findings) == 20_000


def npy_of(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def png_of(side):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT"]
    framed = (struct.pack(">I", len(x) - 4) + x + struct.pack(">I", zlib.crc32(x)) for x in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


FILES = {
    "huge.npy": (npy_of((2**40,)), "truncated"),
    "rank.npy": (npy_of((1,) * 17), "over 16 axes"),
    "huge.pb": (
        onnx.TensorProto(dims=[2**40], data_type=F32).SerializeToString(),
        "its data has 0",
    ),
    "header.safetensors": (struct.pack("<Q", 2**40) + b"{}", "does not start as"),
    "deep.json": (b"[" * 100_000, "depth"),
    "huge.png": (png_of(60_000), "the limit is 268435456 pixels"),
    "large.png": (png_of(12_000), "the memory budget"),
}


@pytest.mark.parametrize("name", FILES)
def test_files_that_claim_too_much(tmp_path, name):
    content, says = FILES[name]
    (tmp_path / name).write_bytes(content)
    assert says in capped(tmp_path, ANYTHING, f"input {name}")["error"]


@pytest.mark.parametrize("part", ["(", "[", "- ", "1 ** ", "abs(", "x["])
def test_deep_expressions(tmp_path, part):
    assert "nested over 64 deep" in capped(tmp_path, ANYTHING, f"print {part * 10_000}")["error"]


def test_a_long_list(tmp_path):
    assert capped(tmp_path, ANYTHING, f"print sum([{'2,-1,' * 30_000}])")["values"] == 30_000


def test_json_of_an_empty_tensor(tmp_path):
    model = make_model([], {"x": (F32, [2, 2**40, 0]), "few": (F32, [2, 1, 0])}, "x")
    reply = capped(tmp_path, model, "dump x x.json", "print x")
    assert reply["shape"] == [2, 2**40, 0]
    assert reply["values"] == json.loads((tmp_path / "x.json").read_text()) == [[], []]
    assert capped(tmp_path, model, "print few")["values"] == [[[]], [[]]]


def test_slices_of_an_empty_tensor(tmp_path):
    model = make_model([], {"x": (F32, [2**40, 0])}, "x")
    assert "over 500000 slices" in capped(tmp_path, model, "stats x axis 0")["error"]
