"""Moving through a run, forwards and back, within a budget."""

import itertools
import random

import numpy as np
import pytest
from harness import BOOL, F32, I64, ask, floats, make_graph, make_model, node, printed, save, show
from onnx import helper


def stops(replies):
    return [
        (r["stop"]["reason"], (r["stop"]["node"] or {}).get("id")) for r in replies if "stop" in r
    ]


@pytest.fixture
def chain(tmp_path):
    """t0 = x + 1, t1 = t0 + 1, and so on to t5, with x = 0."""
    names = ["x", *(f"t{index}" for index in range(6))]
    nodes = [node("Add", [a, "one"], [b], name=f"add{b}") for a, b in itertools.pairwise(names)]
    return save(tmp_path, make_model(nodes, "", "t5", {"x": np.array(0), "one": np.array(1)}))


def make_loop(turns, width=None):
    """start = -x; each turn: sum = v + i, next = -sum; y = -last, and rows stacks the sums."""
    inputs = {"i": (I64, []), "go": (BOOL, []), "v": None}
    body = make_graph(
        [node("Add", "v i", "sum"), node("Neg", "sum", "next")],
        inputs,
        "go next" + " sum" * (not width),
    )
    loop = node("Loop", ["turns", "", "start"], "last" + " rows" * (not width), body=body)
    weights = {"turns": np.array(turns), "x": np.full(width or (), 10)}
    return make_model([node("Neg", "x", "start"), loop, node("Neg", "last", "y")], "", "y", weights)


def loop_sums(turns, v=-10):
    sums = []
    for i in range(turns):
        sums.append(v + i)
        v = -sums[-1]
    return sums


@pytest.fixture
def loop(tmp_path):
    return save(tmp_path, make_loop(4))


def test_forward(chain):
    replies = ask(
        chain, "step", "p $out", "s 2", "p $in0", "until addt5", "next", "step", "restart", "c"
    )
    assert stops(replies) == [
        ("step", "#0"),
        ("step", "#2"),
        ("breakpoint", "#5"),
        ("done", "#5"),
        ("done", "#5"),
        ("step", None),
        ("done", "#5"),
    ]
    assert [reply["ran"] for reply in replies if "ran" in reply] == [1, 2, 2, 1, 0, 0, 6]
    assert printed(replies) == [1, 2]


def test_print_computes_without_moving(chain):
    replies = ask(chain, "step", "p t4", "step", "list")
    assert (printed(replies), stops(replies)[-1]) == ([5], ("step", "#1"))
    assert ["ms" in row for row in replies[-1]["nodes"]] == [True] * 2 + [False] * 4


def test_breakpoints(chain):
    commands = "b #0", "b t3", "b addt4 if $out == 5", "b op:Add if $in0 > 99", "run", "c", "c", "c"
    assert stops(ask(chain, *commands)) == [
        ("breakpoint", "#0"),
        ("breakpoint", "#3"),
        ("breakpoint", "#4"),
        ("done", "#5"),
    ]
    commands = (
        "b #1",
        "b #2",
        "b #3",
        "delete 1",
        "disable 2",
        "run",
        "enable",
        "run",
        "delete",
        "run",
    )
    assert stops(ask(chain, *commands)) == [
        ("breakpoint", "#3"),
        ("breakpoint", "#2"),
        ("done", "#5"),
    ]
    for command in "b #6", "b addt9", "b op:Conv", "b #1 if nothing > 0", "delete 4", "step 0":
        ask(chain, command, code=2)


def test_displays(chain):
    _, stop, _, quiet = ask(chain, "display $out * 10", "step 2", "undisplay 1", "step")
    assert stop["displays"][0]["values"] == 20
    assert "displays" not in quiet


@pytest.mark.parametrize("order", ["pq", "qp"])
@pytest.mark.parametrize("memory", ["1G", "2M"])
def test_run_of_one_output_runs_only_its_nodes(tmp_path, order, memory):
    a, b = floats(100_000), floats(100_000, seed=1)
    nodes = [
        node("Add", "a b", "s"),
        node("Neg", "s", "p"),
        node("Sub", "a b", "d"),
        node("Neg", "d", "q"),
    ]
    np.savez(tmp_path / "in.npz", a=a, b=b)
    commands = [
        line for name in order * 2 for line in (f"run {name}", f"dump {name} {tmp_path}/{name}.npy")
    ]
    path = save(tmp_path, make_model(nodes, {"a": a, "b": b}, "p q"))
    replies = ask(path, *commands, options=["-i", tmp_path / "in.npz", "--memory", memory])
    assert [reply["ran"] for reply in replies[::2]] == [2] * 4
    np.testing.assert_array_equal(np.load(tmp_path / "p.npy"), -(a + b))
    np.testing.assert_array_equal(np.load(tmp_path / "q.npy"), -(a - b))


def test_step_enters_a_loop_and_next_does_not(loop):
    replies = ask(loop, "s 2", "bt", "s", "n", "p $iter", "finish", "p rows", "restart", "n 2")
    assert [node for _, node in stops(replies)] == [
        "#1/body/#0",
        "#1/body/#1",
        "#1/body/#0",
        "#1",
        None,
        "#1",
    ]
    assert [frame["node"]["id"] for frame in replies[1]["frames"]] == ["#1/body/#1", "#1"]
    assert printed(replies) == [1, loop_sums(4)]


def test_step_enters_a_function(tmp_path):
    twice = helper.make_function(
        "local",
        "Twice",
        ["a"],
        ["b"],
        [node("Neg", "a", "n"), node("Sub", "a n", "b")],
        [helper.make_opsetid("", 21)],
    )
    nodes = [node("Twice", "x", "t", domain="local"), node("Twice", "t", "y", domain="local")]
    path = save(
        tmp_path,
        make_model(nodes, "", "y", {"x": np.array(3)}, domains={"local": 1}, functions=[twice]),
    )
    replies = ask(path, "step", "p n", "b #1/#1", "c", "p n", "finish", "p y", "p #0/b")
    assert stops(replies) == [("step", "#0/#0"), ("breakpoint", "#1/#1"), ("done", "#1")]
    assert printed(replies) == [-3, -6, 12, 6]


def test_a_loops_tensors_at_any_time(loop):
    replies = ask(loop, "p sum", "b #1/body/#0 if $iter == 2", "run", "p next", "p y", "p v")
    sums = loop_sums(4)
    assert printed(replies) == [sums[3], -sums[2], sums[3], -sums[1]]


def test_back_and_forth_at_random(tmp_path):
    turns = 60
    trace = [("#0", -10)]
    for value in loop_sums(turns):
        trace += [("#1/body/#0", value), ("#1/body/#1", -value)]
    trace += [("#1", trace[-1][1]), ("#2", -trace[-1][1])]
    chance, at, commands, expected = random.Random(0), 0, [], []
    for _ in range(150):
        target = chance.choice([chance.randint(1, len(trace)), max(at - 1, 1), len(trace)])
        if target != at:
            commands += [f"step {target - at}" if target > at else f"back {at - target}", "p $out"]
            expected.append(trace[target - 1])
            at = target
    for memory in "1G", "12K":
        replies = ask(
            save(tmp_path, make_loop(turns)), *commands, "p rows", options=["--memory", memory]
        )
        assert (
            list(zip([node for _, node in stops(replies)], printed(replies), strict=False))
            == expected
        )
        assert printed(replies)[-1] == loop_sums(turns)


def test_reverse_continue(loop):
    commands = (
        "run",
        "b #1/body/#0 if $iter % 2 == 1",
        "rc",
        "p $iter",
        "rc",
        "p $iter",
        "rc",
        "c",
        "c",
        "p $iter",
    )
    replies = ask(loop, *commands)
    hit = ("breakpoint", "#1/body/#0")
    assert stops(replies)[1:] == [hit, hit, ("step", None), hit, hit]
    assert printed(replies) == [3, 1, 3]
    replies = ask(loop, "b sum if $out > 0", "run", "c", "rc", "p $iter", "rc")
    assert printed(replies) == [1]
    assert stops(replies)[-1] == ("step", None)


def test_set_and_unset(chain):
    commands = (
        "s 4",
        "set t1 = 100",
        "p t3",
        "p t0",
        "c",
        "p t5",
        "run",
        "p t5",
        "set one = 2",
        "p t5",
        "unset t1",
        "p t5",
        "unset",
        "p t5",
    )
    replies = ask(chain, *commands)
    assert printed(replies) == [102, 1, 104, 104, 108, 12, 6]
    assert replies[4]["ran"] == 2


def test_set_of_a_slice_and_from_a_file(tmp_path):
    path = save(
        tmp_path, make_model([node("Neg", "w", "y")], "", "y", {"w": np.zeros((2, 3), np.float32)})
    )
    np.save(tmp_path / "w.npy", np.ones((2, 3)))
    replies = ask(
        path,
        "set w[:, ::2] = [1, 2]",
        "set w[w == 0] = 7",
        "p y",
        f"set w = {tmp_path}/w.npy",
        "p y",
    )
    assert printed(replies) == [[[-1, -7, -2]] * 2, [[-1] * 3] * 2]
    assert replies[-1]["dtype"] == "float32"


def test_set_in_a_loop_changes_that_iteration_only(loop):
    replies = ask(
        loop,
        "b next if $iter == 1",
        "run",
        "set sum = 100",
        "p $iter",
        "delete",
        "c",
        "p rows",
        "back 6",
        "p $out",
        "run",
        "p rows",
    )
    changed = [-10, 100, -98, 101]
    assert printed(replies) == [1, changed, -100, changed]


def test_set_before_a_loop_that_the_run_is_in(loop):
    replies = ask(loop, "s 6", "set start = 0", "p $iter", "p sum", "c", "p rows")
    assert printed(replies) == [2, loop_sums(3, 0)[2], loop_sums(4, 0)]


def test_an_unknown_operator_blocks_only_what_follows(tmp_path):
    nodes = [node("Relu", "x", "a"), node("Warp", "a", "b", domain="acme"), node("Neg", "b", "y")]
    path = save(tmp_path, make_model(nodes, {"x": (F32, [2])}, "y", domains={"acme": 1}))
    replies = ask(
        path,
        "run",
        "p $in0",
        "set b = a * 3",
        "c",
        "p y",
        options=["--keep-going", "-i", "[-1,2]"],
        code=3,
    )
    assert stops(replies) == [("unsupported", "#1"), ("done", "#2")]
    assert printed(replies) == [[0, 2], [0, -6]]


def test_a_failing_node_is_explained_and_leaves_its_inputs(tmp_path):
    nodes = [
        node("Conv", "x w", "down", strides=[2, 2], pads=[1] * 4),
        node("Resize", ["down", "", "scales"], "up"),
        node("Concat", "up x", "y", axis=1, name="/neck/Concat"),
    ]
    weights = {"w": floats(1, 1, 3, 3), "scales": np.float32([1, 1, 2, 2])}
    path = save(tmp_path, make_model(nodes, {"x": (F32, [1, 1, "H", "W"])}, "y", weights))
    np.save(tmp_path / "x.npy", floats(1, 1, 5, 4))
    run, first = ask(
        path, "run", "p shape($in0)", options=["--keep-going", "-i", tmp_path / "x.npy"], code=3
    )
    assert run["error"].startswith('#2 Concat "/neck/Concat": inputs differ on axis 2')
    assert "from x axis 2 (H = 5), 3 after #0 Conv, 6 after #1 Resize" in run["error"]
    assert (run["ran"], first["values"]) == (2, [1, 1, 6, 4])


def test_more_live_tensors_than_the_budget_holds(tmp_path):
    """Twelve branches of 1 MB are alive at once, in 6 MB; the noise must come back to the bit."""
    nodes = [node("RandomNormal", "", "noise", shape=[1 << 18])]
    nodes += [node("Mul", ["noise", f"w{i}"], [f"b{i}"]) for i in range(12)]
    nodes += [node("Add", [f"s{i - 1}" if i else "noise", f"b{i}"], [f"s{i}"]) for i in range(12)]
    path = save(
        tmp_path,
        make_model(nodes, "", "s11", {f"w{i}": floats(1 << 18, seed=i) for i in range(12)}),
    )
    commands = "run", "stats s11", "back 20", "stats b9", "c", "stats s3", "info memory"
    roomy, tight = ask(path, *commands), ask(path, *commands, options=["--memory", "6M"])
    assert tight[1::2] == roomy[1::2]
    assert tight[-1]["peak"] <= 6 << 20 < roomy[-1]["peak"]

    result = show(path, "run", options=["--memory", "2M"])
    assert result.code == 3
    assert "need 3.00 MB" in result.stderr


def test_a_long_loop_keeps_nothing_per_iteration(tmp_path):
    replies = ask(
        save(tmp_path, make_loop(30_000, 16)), "run", "back 20001", "p $iter", "info memory"
    )
    assert printed(replies) == [20_000]
    assert replies[-1]["peak"] < 100_000


def test_profile_leaves_the_run_where_it_was(loop):
    _, profile, grouped, step = ask(loop, "step", "profile 3", "profile op", "step")
    assert [row["node"]["id"] for row in profile["nodes"]] == [
        "#0",
        "#1",
        "#1/body/#0",
        "#1/body/#1",
        "#2",
    ]
    assert [row["calls"] for row in profile["nodes"]] == [1, 1, 4, 4, 1]
    assert {row["device"] for row in profile["nodes"]} == {"cpu"}
    assert profile["total_ms"] > 0
    assert {group["name"]: group["nodes"] for group in grouped["groups"]} == {
        "Neg": 3,
        "Add": 1,
        "Loop": 1,
    }
    assert step["stop"]["node"]["id"] == "#1/body/#0"


def test_set_holds_from_its_pass_on_or_once(tmp_path):
    nodes = [node("Identity", "x", "a"), node("Add", "a one", "y")]
    path = save(tmp_path, make_model(nodes, {"x": (I64, [])}, "y", {"one": np.array(1)}))
    start = "input x=0", "feed x = y", "b #1 if $pass == 3", "run --passes 6", "delete"
    for line, last in ("a = 100", 101), ("--once a = 100", 103), ("one = 10", 33):
        replies = ask(path, *start, f"set {line}", "p x", "c", "p y", "run --passes 3", "p y")
        assert printed(replies) == [3, last, 3]
        assert "set in pass 3, which this run does not reach" in replies[-2]["notes"][0]


def test_set_leaves_a_sibling_that_nothing_reads(tmp_path):
    nodes = [node("Split", "x", "a b", num_outputs=2), node("Neg", "a", "y")]
    path = save(tmp_path, make_model(nodes, "", "y", {"x": np.arange(4)}))
    assert printed(ask(path, "run", "set a = [5, 5]", "p b", "p y")) == [[2, 3], [-5, -5]]


def test_reverse_continue_stops_at_a_loops_own_breakpoint(loop):
    replies = ask(loop, "b #1", "b #1/body/#0", "run", "c", "rc", "rc")
    assert stops(replies)[2:] == [("breakpoint", "#1"), ("step", None)]
