"""profile, bench, trace and profile import. Work and structure are checked, and never speed."""

import csv
import json
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import (
    BOOL,
    F32,
    I64,
    OLD_PYTHON,
    ask,
    floats,
    make_graph,
    make_model,
    node,
    save,
    show,
    to_tensor,
)
from onnx import helper
from pytest import approx

HOSTILE = '=a"b\\n,\nc'
SMALL = ["--memory", "64M"]  # too little for the ceilings, which take a while


def loop_model(trips=3, name="relu"):
    """#3 is a Loop; its #1 is a product of 4x8x8 multiply-adds, and its #2 an If."""
    branches = {
        key: make_graph([node(op, "p", key)], {}, {key: (F32, [4, 8])})
        for key, op in [("then_branch", "Tanh"), ("else_branch", "Neg")]
    }
    body = make_graph(
        [node("Identity", "c", "go"), node("MatMul", "v w", "p"), node("If", "c", "q", **branches)],
        {"i": (I64, []), "c": (BOOL, []), "v": (F32, [4, 8])},
        {"go": (BOOL, []), "q": (F32, [4, 8])},
    )
    nodes = [
        node("Constant", "", "k", value=to_tensor(floats(8, 8))),
        node("MatMul", "x k", "m"),
        node("Relu", "m", "r", name=name),
        node("Loop", "n t r", "y", body=body),
    ]
    weights = {"n": np.int64(trips), "t": np.True_, "w": floats(8, 8)}
    return make_model(nodes, {"x": (F32, [4, 8])}, {"y": (F32, [4, 8])}, weights)


@pytest.fixture
def loop(tmp_path):
    return save(tmp_path, loop_model(name=HOSTILE))


def by_id(profile):
    return {row["node"]["id"]: row for row in profile["nodes"]}


def work(row, time="ms"):
    """Multiply-adds and bytes."""
    return approx((row.get("gflops", 0) * row[time] * 5e5, row["gb_per_s"] * row[time] * 1e6))


def test_speeds_stand_against_ceilings_that_are_measured_once(loop):
    first, second = ask(loop, "profile 1", "profile 1 op")
    ceilings = first["ceilings"]
    assert ceilings == second["ceilings"]
    row = by_id(first)["#3/body/#1"]
    assert work(row) == (3 * 256, 3 * 512)
    shares = {
        "compute": row["gflops"] / ceilings["gflops"],
        "memory": row["gb_per_s"] / ceilings["gb_per_s"],
    }
    assert row["of_ceiling"] == approx(shares[row["bound"]]) == max(shares.values())
    assert by_id(first)["#2"]["bound"] == "memory"


@pytest.mark.parametrize("grouping", ["op", "scope"])
def test_a_subgraphs_time_counts_once(tmp_path, grouping):
    (reply,) = ask(save(tmp_path, loop_model(500)), f"profile 1 {grouping}", options=SMALL)
    total = sum(row["ms"] for row in reply["nodes"])
    assert sum(group["ms"] for group in reply["groups"]) == approx(total)
    assert sum(group["share"] for group in reply["groups"]) == approx(1)
    assert total <= reply["total_ms"]


def test_work_and_memory_follow_shapes_that_depend_on_data(tmp_path):
    nodes = [
        node("Compress", "x keep", "a", axis=0),
        node("MatMul", "a w", "b"),
        node("Flatten", "b", "y", axis=0),
    ]
    weights = {"w": floats(8, 16)}
    model = save(
        tmp_path, make_model(nodes, {"x": floats(3, 8), "keep": (BOOL, [3])}, "y", weights)
    )
    _, reply = ask(model, "input keep=[1,0,1]", "profile 1", options=SMALL)
    assert work(reply["nodes"][1]) == (2 * 8 * 16, 64 + 512 + 128)
    assert [row["live_bytes"] for row in reply["nodes"]] == [64, 192, 128]
    assert (reply["live_bytes"], reply["peak"]["id"]) == (192, "#1")


def test_csv_has_every_row_and_no_formula(loop, tmp_path):
    path = tmp_path / "my times.csv"
    (reply,) = ask(loop, f'profile --csv "{path}" 1', options=SMALL)
    rows = list(csv.DictReader(path.open(newline="")))
    assert [row["id"] for row in rows] == list(by_id(reply))
    assert rows[2]["name"] == "'" + HOSTILE
    times = [row["ms"] for row in reply["nodes"]]
    assert [float(row["onnxview_ms"]) for row in rows] == approx(times, rel=1e-5)
    ask(loop, f'profile 1 op --csv "{path}"', options=SMALL)
    assert {row["name"]: row["nodes"] for row in csv.DictReader(path.open())}["MatMul"] == "2"


@pytest.mark.parametrize("command", ["profile 1 --csv", "trace"])
def test_files_are_whole_or_absent_and_never_the_model(tmp_path, command):
    model = save(tmp_path, make_model([node("Nope", "x", "y")], {"x": floats(2)}, "y"))
    ask(model, f"{command} {tmp_path / 'out'}", code=3)
    ask(model, f"{command} {model}", code=2)
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize(
    ("name", "multiply_adds"), [("#1", 256), ("#3/body/#1", 256), ("y", 3 * 256)]
)
@pytest.mark.parametrize("steps", [1, 7])
def test_bench_leaves_the_run_where_it_was(loop, name, multiply_adds, steps):
    after = ["step", "print p", "continue", "print y"]
    _, bench, *rest = ask(loop, f"step {steps}", f"bench {name} 7", *after, options=SMALL)
    assert bench["runs"] == 7
    assert bench["min_ms"] <= bench["median_ms"] <= bench["max_ms"]
    assert bench["gflops"] * bench["median_ms"] * 5e5 == approx(multiply_adds)
    for ours, plain in zip(rest, ask(loop, f"step {steps}", *after)[1:], strict=True):
        for key in ("ran", "values"):
            assert ours.get(key) == plain.get(key)


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        (["bench"], "usage: bench"),
        (["bench #1 0"], "not a count"),
        (["bench #3/body/#2/else_branch/#0"], "does not run with these inputs"),
        (["set m = x", "bench #1"], "outputs are set"),
        (["profile import"], "usage: profile"),
        (["profile op scope"], "not expected"),
    ],
)
def test_refusals(loop, commands, message):
    assert message in ask(loop, *commands, code=2)[-1]["error"]


def traced(model, folder):
    """The reply, and each event with the names of those around it, by their times alone."""
    (reply,) = ask(model, f"trace {folder / 'trace.json'}")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    stack, paths = [], []
    for event in (x for x in events if x["ph"] == "X"):
        begin, end = (round(x * 1000) for x in (event["ts"], event["ts"] + event["dur"]))
        stack = [outer for outer in stack if outer[0] > begin]
        assert all(end <= outer[0] for outer in stack)
        stack.append((end, event["name"]))
        paths.append("/".join(name for _, name in stack))
    assert reply["events"] == len(paths)
    return reply, paths


def test_trace_nests_subgraphs(loop, tmp_path):
    reply, paths = traced(loop, tmp_path)
    assert paths[:5] == ["Constant", "MatMul", "Relu", "Loop", "Loop/iteration 0"]
    assert paths[-1] == "Loop/iteration 2/If/then_branch/Tanh"
    assert (len(paths), reply["left_out"]) == (4 + 3 * 6, 0)


def test_trace_of_a_long_loop_is_bounded(tmp_path):
    reply, paths = traced(save(tmp_path, loop_model(1000)), tmp_path)
    assert paths[-1] == "Loop/iterations 100 to 999"
    assert (len(paths), reply["left_out"]) == (4 + 100 * 6 + 1, 900 * 4)


PROFILER = """
import sys, numpy, onnxruntime
model, prefix, runs, level = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.enable_profiling = True
options.profile_file_prefix = prefix
options.intra_op_num_threads = 1
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel(int(level))
session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
for _ in range(int(runs)):
    session.run(None, {"x": numpy.ones((4, 8), "float32")})
print(session.end_profiling(), end="")
"""

# onnxruntime 1.26 writes names as they are, and 1.32 escapes them as JSON.
both_versions = pytest.mark.parametrize("python", [OLD_PYTHON, sys.executable], ids=["old", "new"])


def their_profile(model, runs=4, level=0, python=sys.executable):
    command = [python, "-c", PROFILER, model, model.parent / "theirs", str(runs), str(level)]
    return Path(subprocess.check_output(command, text=True))


def test_import_joins_unnamed_nodes_and_subgraphs_without_the_warm_up(tmp_path):
    model = save(tmp_path, loop_model())
    path = their_profile(model)
    events = json.loads(path.read_text())
    (reply,) = ask(model, f"profile import {path} 1", options=SMALL)
    rows = by_id(reply)
    assert [key for key, row in rows.items() if "imported_ms" not in row] == ["#0"]
    assert (reply["imported"]["runs"], reply["imported"]["left_over"]) == (3, [])

    def per_run(name):
        return np.reshape([x["dur"] for x in events if x["name"] == name], (4, -1)).sum(1)[1:] / 1e3

    assert reply["imported"]["total_ms"] == approx(statistics.median(per_run("model_run")))
    times = {
        key: per_run(f"{key}_kernel_time") for key in ["MatMul_0", "MatMul_1", "If_2", "Tanh_0"]
    }
    assert rows["#1"]["imported_ms"] == approx(statistics.median(times["MatMul_0"]))
    assert rows["#3/body/#1"]["imported_ms"] == approx(statistics.median(times["MatMul_1"]))
    own = statistics.median(times["If_2"] - times["Tanh_0"])
    assert rows["#3/body/#2"]["imported_ms"] == approx(own)

    path.write_text(json.dumps(events, indent=1))
    assert ask(model, f"profile import {path} 1", options=SMALL)[0]["imported"] == reply["imported"]


@both_versions
def test_import_reads_names_that_break_the_json_and_a_file_that_is_cut(loop, python):
    path = their_profile(loop, python=python)
    assert (HOSTILE in path.read_text()) == (python == OLD_PYTHON)
    path.write_bytes(path.read_bytes()[:-700])
    (reply,) = ask(loop, f"profile import {path} 1", options=SMALL)
    assert by_id(reply)["#2"]["imported_op"] == "Relu"
    assert reply["imported"]["runs"] == 2


def test_import_finds_renamed_and_inlined_nodes(tmp_path):
    opsets = [helper.make_opsetid("", 21)]
    function = helper.make_function(
        "d", "F", ["p"], ["q"], [node("Sin", "p", "q", name="s")], opsets
    )
    nodes = [
        node("MatMul", "x w", "a", name="long/" * 40),
        node("Add", "a b", "c", name="bias"),
        node("F", "c", "y", domain="d"),
    ]
    ports, weights = (F32, [4, 8]), {"w": floats(8, 8), "b": floats(8)}
    proto = make_model(
        nodes, {"x": ports}, {"y": ports}, weights, 21, {"d": 1}, functions=[function]
    )
    model = save(tmp_path, proto)
    command = f"profile import {their_profile(model, level=1)} 1"
    (reply,) = ask(model, f"{command} op --csv {tmp_path / 'both.csv'}", options=SMALL)
    assert reply["imported"]["left_over"] == []
    joined = {key: row["imported_op"] for key, row in by_id(reply).items() if "imported_ms" in row}
    assert joined == {"#0": "Gemm", "#2/#0": "Sin"}
    rows = {row["name"]: row for row in csv.DictReader((tmp_path / "both.csv").open())}
    assert float(rows["MatMul"]["onnxruntime_ms"]) == approx(by_id(reply)["#0"]["imported_ms"])

    lines = show(model, command, "profile 1", "bench bias 1").stdout.splitlines()
    assert lines[0].split()[:3] == ["onnxview", "share", "onnxruntime"]
    assert max(map(len, lines)) <= 100


@both_versions
def test_import_gives_a_gpus_kernels_to_the_node_that_launched_them(loop, python):
    path = their_profile(loop, runs=2, python=python)
    name = HOSTILE if python == OLD_PYTHON else json.dumps(HOSTILE)[1:-1]
    kernel = (
        '{"cat" : "Kernel","pid" :-1,"tid" :-1,"dur" :700,"ts" :9,"ph" : "X","name" :"relu<float>",'
        f'"args" : {{"parent_name" : "{name}_kernel_time","op_name" : "Relu"}}}},\n'
    )
    start = '{"cat" : "'
    events = path.read_text().split(start)
    path.write_text(start.join(x + 2 * kernel if name in x else x for x in events))
    rows = by_id(ask(loop, f"profile import {path} 1", options=SMALL)[0])
    assert (rows["#2"]["imported_gpu_ms"], rows["#1"]["imported_gpu_ms"]) == (1.4, 0)


@pytest.mark.parametrize("text", ["", "[]", "[1, {}]", "\0junk"])
def test_import_refuses_what_is_no_profile(loop, tmp_path, text):
    (tmp_path / "p.json").write_text(text)
    assert "no whole run" in ask(loop, f"profile import {tmp_path / 'p.json'}", code=2)[0]["error"]
