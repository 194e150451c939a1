"""The Weights, Profile, Diff, Problems and Model views, and the help."""

import sys

import numpy as np
import pytest
from harness import F32, ask, make_model, node, save
from onnx import helper
from terminal import DOWN, ENTER, ESCAPE

X = {"x": (F32, [64])}


def test_weights_sort_filter_and_open(screen):
    t = screen("--demo").press("3").sees("12 weights", r"stem.conv.weight.*-2.33 [ ▁-█]{12} 2.82")
    t.press(">").selects("block.conv1.bias").press(">>>").selects("head.fc1.weight.*18.0 KB")
    t.press("I").selects("head.fc2.bias.*40 B")
    t.press("/conv >1K\r").sees("3 of 12").press(ESCAPE).sees("─ 12 weights")
    t.press("/[16,1,3\r").sees("1 of 12").press(ENTER).sees(r"─ stem.conv.weight f32\[16,1,3,3\]")


def test_only_weights_in_sight_are_read(screen, tmp_path):
    weights = {f"w{i}": np.full(1 << 14, i, np.float32) for i in range(200)}
    t = screen(save(tmp_path, make_model([node("Neg", "x", "y")], X, "y", weights)))
    t.press("3").sees("all 15").press(":info memory\r").sees(r" 1\.\d\d MB of weights")


def test_profile(screen):
    t = screen("--demo", lines=60)  # room for every row, however the times fall
    t.press("4").sees("Press Enter").press(ENTER)
    t.sees("By node", r"#3 +Conv.* m?s +[\d.]+%", "Live memory along the run, up to 98.0 KB")
    t.press("v").sees("By operator", "Relu +5 ").press("v").sees("By scope", "block.conv1")
    t.press("v/softmax\r").selects("#15").press(ENTER).sees("─ #15 Softmax")


def test_diff_and_the_heat_map_of_a_difference(screen, tmp_path):
    def scaled(factor):
        nodes = [node("Relu", "x", "a"), node("Mul", "a k", "b"), node("Neg", "b", "y")]
        return make_model(nodes, X, "y", {"k": np.float32(factor)})

    save(tmp_path, scaled(3), "other.onnx")
    t = screen(save(tmp_path, scaled(2)), "-ix=ones").press("5").sees("diff f16")
    t.press(ENTER, "other.onnx\r").sees(
        "─ Differs from other.onnx", "First over tolerance: #1 Mul", "own error along"
    )
    t.selects("#1 +Mul +b +1 .* 1 ").press(ESCAPE).sees("q quit")
    t.press("v").sees(r"other:b", "all -1")


def test_problems_lead_to_their_nodes(screen, tmp_path):
    nodes = [node("Neg", "x", "a"), node("Log", "a", "y")]
    t = screen(save(tmp_path, make_model(nodes, X | {"spare": (F32, [1])}, "y")), "-ix=ones")
    t.sees(r"Problems \(1\)", "! .*spare").press("6").selects("warning +unused-input")
    t.press("D").selects("error +nan +#1").press(ENTER).selects("N #1 .*Log")


@pytest.mark.parametrize(
    ("command", "caption", "change"),
    [
        ("diagnose", "0 findings in the model and its run", "input x=zeros"),
        ("profile 1", "By node", "precision f64"),
        ("diff f64", "Agrees with f64", "set y[0] = -1"),
    ],
)
def test_a_change_makes_results_stale_and_a_move_does_not(
    screen, tmp_path, command, caption, change
):
    t = screen(save(tmp_path, make_model([node("Neg", "x", "y")], X, "y")), "-ix=ones")
    fresh = f"─ {caption}"
    t.press(f":{command}\r").sees(fresh).press(ESCAPE).sees("q quit")
    t.press("Rr:print 6 * 7\r").sees(r"\b42\b", fresh)
    t.press(f"{change}\r").sees(f"Stale: .* {caption}").press(f"{command}\r").sees(fresh)


def test_model(screen, tmp_path):
    model = make_model([node("Neg", "x", "y")], X, "y", producer_name="maker", opset=19)
    helper.set_model_props(model, {"licence": "free"})
    t = screen(save(tmp_path, model), lines=40).press("7")
    t.sees("producer +maker", "ai.onnx 19", "licence +free", r"x +f32\[64\]", "Neg +1 █")
    t.press("G").selects("Neg").press(ENTER).sees("─ #0 Neg")


def test_help_has_every_command(screen):
    commands = ask(None, "help")[0]["commands"]
    t = screen("--demo", lines=200).press("?")
    t.sees("s +step: run one node", *(rf"^ +:{command['name']} " for command in commands))
    t.press(DOWN, "?").sees("#0 .*Conv")


def test_the_prompt_stays_open_after_a_command_that_opens_a_view(screen):
    t = screen("--demo").press(":diff f16\r").sees("Own SQNR")
    t.press("print 6 * 7\r").sees(r"\b42\b", "Own SQNR")


def test_diff_drops_bars_before_it_shortens_a_name(screen, tmp_path):
    name = "the_result_of_a_rather_long_name"

    def scaled(first, second):
        nodes = [node("Mul", "x k", "a"), node("Mul", "a l", [name])]
        return make_model(nodes, X, name, {"k": np.float32(first), "l": np.float32(second)})

    save(tmp_path, scaled(1.5, 1.05), "other.onnx")
    t = screen(save(tmp_path, scaled(1, 1)), "-ix=ones", "--ex", "diff other.onnx", columns=160)
    t.sees(r"#0 +Mul +a .* dB +█{20}", rf"#1 +Mul +{name} .* dB +█{{2,4}}[^█]")
    t.resize(90, 24)
    t.sees(rf"#1 +Mul +{name} +[\d.]+ +[\d.]+ dB +[\d.]+$")


def test_a_large_model_is_checked_unasked_without_reading_its_weights(screen, tmp_path):
    weights = {"w": np.full((3, 1 << 19), np.nan, np.float32)}
    t = screen(save(tmp_path, make_model([node("MatMul", "x w", "y")], X, "y", weights)))
    t.sees(r"Problems \(1\)").press(":info memory\r").sees(" 0 B of weights")
    t.press(ESCAPE).sees("q quit").press("6").sees(r"Problems \(2\)", "holds NaN")


def test_diff_leads_with_the_cause_where_the_other_side_fails(screen, tmp_path):
    model = make_model([node("Erf", "x", "y")], {"x": np.ones(4, np.float64)}, "y")
    t = screen(save(tmp_path, model), "--python", sys.executable, "--ex", "diff ort")
    t.sees(r"─ Fails: ort .*\n Cause \(missing-kernel\)", "It fails at #0 Erf")


def test_the_runtimes_times_in_the_profile_and_the_graph(screen):
    t = screen("--demo", "--python", sys.executable, lines=50, columns=130)
    t.press("t").sees("By node", r"ORT ?[▼▾↓].*Kernel", r"#1 +Relu.* in #0")
    t.press("1+").sees("t times: onnxruntime", r"#0 +○ +Conv.*\d ?ms ")
    t.press("t").sees("t times: onnxview")
