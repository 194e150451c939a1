"""The Graph view."""

import numpy as np
from harness import F32, make_graph, make_model, needs_simulator, node, save, show
from onnx import helper
from screen_models import counting_loop
from terminal import BACKSPACE, DOWN, ENTER, ESCAPE, TAB

X = {"x": (F32, [4])}


def test_from_opening_to_a_picture_by_the_hints(screen):
    t = screen("--demo", columns=80, lines=24).sees("s step", "Enter open", r"\? help", "▶ +#0")
    t.press("s").sees("▶ +#1", r"#0 +● .*Conv.*\[1,16,28,28\] +[\d.]+m?s ", "1/16")
    t.press(ENTER).sees("Heat", "▀", "Tab picture")
    assert t.press("q").exit_code() == 0
    assert t.is_restored()


def test_lanes_show_a_skip_connection(screen):
    lanes = ["#3 +├─○ +Conv", "#4 +│ ○ +Relu", "#6 +○─╯ +Add"]
    screen("--demo", columns=140).sees(*lanes)


def test_many_lanes_give_way(screen, tmp_path):
    nodes = [node("Relu", "x", f"r{i}") for i in range(20)]
    nodes.append(node("Sum", [f"r{i}" for i in range(20)], "y"))
    model = save(tmp_path, make_model(nodes, X, "y"))
    screen(model, lines=50).sees("↓.*Relu", "↑.*Sum")
    assert max(line.index("Relu") for line in show(model, "list").stdout.splitlines()[:20]) < 32


def test_scopes_fold_with_totals_and_open_for_the_run(screen):
    t = screen("--demo").press("-").sees("▸ block .*5 nodes, 4.64k params").loses("Add")
    t.press("ssss").sees("▾ block", "▸ stem", "▶ +#4")
    t.press("c").sees("finished", r"● +▸ block.*\d m?s")
    t.press("+g", DOWN).selects("▾ stem").press(" ").selects("▸ stem")


def test_constants_are_tucked_away_until_asked_for(screen, tmp_path):
    nodes = [node("Relu", "x", "r"), node("Shape", "r", "s"), node("Reshape", "r s", "y")]
    t = screen(save(tmp_path, make_model(nodes, X, "y"))).sees("Reshape", "a shows 1 constant")
    assert "Shape" not in t.text
    t.press("a").sees("#1 .*Shape").press("a").loses("Shape").press("s").sees("▶ +#1 .*Shape")


def test_search_by_name_operator_and_shape(screen):
    t = screen("--demo").press("/soft").selects("#15").press(ESCAPE).selects("image")
    t.press("-/gemm\r").selects("#12").press("n").selects("#14").press("N").selects("#12")
    t.press("/16,7,7\r").selects("#8").press("/conv2").selects("#5")
    t.press("zz").sees("nothing matches")


def test_jumps_along_tensors_and_back(screen):
    t = screen("--demo").press("/#6\r").selects("#6")
    t.press(TAB, "[").selects("#2").press("]").selects("#3").press("}").selects("#6")
    t.press(BACKSPACE).loses("end the search")
    t.press(BACKSPACE).selects("#2").press(BACKSPACE).selects("#6")


def test_breakpoints_and_running_to_the_selection(screen):
    t = screen("--demo").press("/#5\r", "b").sees("◆ +#5").press("c").sees("◆▶ +#5")
    t.press("b").loses("◆").press("/#9\r", "u").sees("▶ +#9").press("S").sees("▶ +#8")


def test_details(screen, tmp_path):
    leaky = node("LeakyRelu", "x", "y", name="act", alpha=0.25)
    trace = 'File "/src/net.py", line 12, in forward\n    y = act(x)'
    helper.set_metadata_props(leaky, {"pkg.torch.onnx.stack_trace": trace})
    model = save(tmp_path, make_model([leaky], {"x": (F32, [8])}, "y"))
    t = screen(model, "-ix=[-8,0,1,2,3,4,5,6]").press(DOWN)
    t.sees("alpha +0.25", r"net.py:12 y = act\(x\)", "in +x.* -8 [ ▁-█]{12} 6", "y.*not run yet")
    t.press("s").sees("out +y.* -2 [ ▁-█]{12} 6")


def test_nan_is_marked_also_in_a_folded_scope(screen, tmp_path):
    nodes = [node("Sqrt", "x", "a", name="/bad/Sqrt"), node("Neg", "a", "b", name="/bad/Neg")]
    nodes.append(node("IsNaN", "b", "y"))
    t = screen(save(tmp_path, make_model(nodes, X, "y")), "-ix=[1,-1,4,9]")
    t.press("c").sees("N #0", "N #1", "^ +#2").press("-").sees("N .*▸ bad")
    t.press("+").sees("N #0").press(":set x = abs(x)\r").loses("N #0")


def test_a_loop_opens_in_place(screen, tmp_path):
    t = screen(counting_loop(tmp_path, 5), "-ix=[10]").sees("▾ Loop", "/#0 .*Add")
    t.press("sssss").sees("iteration 2", "out +more.*= 13", "▶ +/#1 [^●]*○")
    t.press("f").sees("out +y.*= 15").press(" ").sees("▸ Loop").loses("Add")


def test_branches_and_functions_open_in_place(screen, tmp_path):
    body = [node("Add", "a a", "b")]
    twice = helper.make_function("own", "Twice", ["a"], ["b"], body, [helper.make_opsetid("", 21)])
    branches = {
        "then_branch": make_graph([node("Twice", "x", "t", domain="own")], {}, "t"),
        "else_branch": make_graph([node("Neg", "x", "e")], {}, "e"),
    }
    nodes = [node("If", "yes", "y", **branches)]
    model = make_model(nodes, X, "y", {"yes": np.True_}, domains={"own": 1}, functions=[twice])
    t = screen(save(tmp_path, model), "-ix=[1,2,3,4]", lines=40)
    t.sees("▾ If", "▾ then_branch", "▾ else_branch", "▾ Twice").press("-").loses("Twice")
    t.press("s").sees("─ #0/then_branch/#0/#0 Add", "= 2, 4, 6, 8", "▸ else_branch")


def test_selecting_computes_nothing(screen, tmp_path):
    """The division would fail if it ran."""
    nodes = [node("Div", "x zero", "y")]
    model = make_model(nodes, {"x": np.ones(99, np.int32)}, "y", {"zero": np.zeros(99, np.int32)})
    t = screen(save(tmp_path, model), columns=140).press(DOWN).sees("not run yet", "all 0")
    t.press(ENTER).sees("#0 Div: .*cannot be divided")


def test_another_model_replaces_all(screen, tmp_path):
    save(tmp_path, make_model([node("Tanh", "x", "y")], X, "y"), "other.onnx")
    t = (
        screen("--demo")
        .press("s2")
        .sees("▀")
        .press(":open other.onnx\r")
        .sees("other.onnx  1 node")
    )
    t.press(ESCAPE).sees("q quit").press("1").sees("#0 .*Tanh").press("3").sees("no initializers")


@needs_simulator
def test_a_node_that_fell_back_from_the_gpu_is_marked(screen, tmp_path):
    nodes = [node("Exp", "x", "a"), node("Hardmax", "a", "b"), node("Log", "b", "y")]
    t = screen(save(tmp_path, make_model(nodes, {"x": (F32, [4, 64])}, "y")), "--device=cuda")
    t.press("s").sees(" cuda +1/3", r"on cuda: \d")
    t.press("s").sees(
        "#1 +● Hardmax .*s cpu ", "on cpu: the device has no kernel for this operator"
    )
    t.press("s").sees("I #2 +● Log")
    t.press("4\r").sees("Device", "#0 +Exp .* cuda", "#1 +Hardmax .* cpu")
