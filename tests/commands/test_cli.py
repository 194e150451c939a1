"""Options, scripts and exit codes."""

import json
import signal
import subprocess

import numpy as np
import pytest
from harness import (
    BOOL,
    F32,
    I64,
    PROGRAM,
    ask,
    make_graph,
    make_model,
    node,
    onnxview,
    save,
    show,
    wait_for_stalled_write,
)
from onnxruntime import datasets


def test_the_demo_reads_its_digit():
    run, digit, chance = ask("--demo", "run", "p argmax(probabilities)", "p max(probabilities)")
    assert (run["stop"]["reason"], run["ran"]) == ("done", 16)
    assert digit["values"] == 7
    assert chance["values"] > 0.9
    assert "notes" not in run


def test_onnxruntimes_sample():
    model = datasets.get_example("mul_1.onnx")
    (reply,) = ask(model, "print Y", options=["-i", "[[1,2],[3,4],[5,6]]"])
    assert reply["values"] == [[1, 4], [9, 16], [25, 36]]


def test_help_and_version():
    assert onnxview("--help").stdout.startswith("Usage: onnxview")
    assert onnxview("--version").stdout.startswith("onnxview ")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--nonsense"],
        ["--threads", "0"],
        ["--memory", "lots"],
        ["--seed", "x"],
        ["a.onnx"],
        ["--fail-on", "x"],
    ],
)
def test_bad_usage(arguments):
    result = onnxview("--json", "--demo", "-c", "info", *arguments)
    assert (result.code, result.stdout) == (2, "")
    assert result.stderr


def test_commands_come_alike_from_options_files_and_pipes(tmp_path):
    script = tmp_path / "script"
    script.write_bytes(b"\xef\xbb\xbf# a comment\r\n\r\nbreak #3 # here too\r\nrun\r\np 1 + 1")
    expected = ask("--demo", "break #3", "run", "p 1 + 1")
    assert expected[1]["stop"]["node"]["id"] == "#3"
    assert onnxview("--json", "--demo", "-f", script).replies == expected
    assert onnxview("--json", "--demo", stdin=script.read_text()).replies == expected
    mixed = onnxview("--json", "--plain", "--demo", "--ex", "break #3", stdin="run\np 1 + 1\n")
    assert mixed.replies == expected


def test_the_first_failure_ends_a_script():
    first = ask("--demo", "p nothing", "p 1", code=2)
    assert [reply["ok"] for reply in first] == [False]
    both = ask("--demo", "p nothing", "p 1", options=["--keep-going"], code=2)
    assert [reply["ok"] for reply in both] == [False, True]
    assert len(ask("--demo", "quit", "p 1")) == 1


def test_the_highest_code_wins(tmp_path):
    nodes = [node("Warp", "x", "y", domain="acme")]
    model = save(tmp_path, make_model(nodes, {"x": (F32, [1])}, "y", domains={"acme": 1}))
    assert len(ask(model, "assert 1 > 2", "p 1", code=1)) == 2
    ask(model, "run", "frobnicate", "assert 0", options=["--keep-going"], code=3)


def test_errors_go_to_standard_error():
    result = show("--demo", "prnit image")
    assert (result.code, result.stdout) == (2, "")
    assert 'did you mean "print"' in result.stderr
    assert "step" in show("--demo", "st").stderr


def test_no_model_is_said():
    nothing = onnxview()
    assert (nothing.code, nothing.stderr[:6]) == (2, "Usage:")
    assert onnxview("--json", stdin="help").last["ok"]
    assert "no model" in ask(None, "run", code=2)[0]["error"]


def test_a_reply_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [PROGRAM, "--demo", "-c", "list"], stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 2


def test_ctrl_c_stops_a_run_and_keeps_the_state(tmp_path):
    body = make_graph(
        [node("Identity", "go", "on"), node("Neg", "v", "w")],
        {"i": (I64, []), "go": (BOOL, []), "v": None},
        "on w",
    )
    loop = node("Loop", ["", "yes", "x"], "y", body=body)
    model = save(tmp_path, make_model([loop], {"x": (F32, [2])}, "y", {"yes": np.array(True)}))
    command = [PROGRAM, "--json", "--keep-going", model]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        child.stdin.write("step\ncontinue\nbacktrace\n")
        child.stdin.close()
        assert '"step"' in child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert '"reason":"interrupt"' in child.stdout.readline()
        assert '"graph":"body"' in child.stdout.readline()


def test_ctrl_c_tears_no_reply(tmp_path):
    model = save(tmp_path, make_model([node("Neg", "x", "y")], {"x": (F32, [50_000])}, "y"))
    command = [PROGRAM, "--json", "-c", "print x", "-c", "run", model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        wait_for_stalled_write(child, child.stdout)
        child.send_signal(signal.SIGINT)
        printed, ran = map(json.loads, child.stdout)
    assert len(printed["values"]) == 50_000
    assert ran["stop"]["reason"] == "interrupt"
    assert child.returncode == -signal.SIGINT


@pytest.mark.parametrize(
    "command", ask(None, "help")[0]["commands"], ids=lambda command: command["name"]
)
def test_every_example_in_the_help_works(command, tmp_path):
    needs_setup = {"test", "reload", "predict", "predict-proba", "samples", "sample"}
    needs_setup |= {"source", "condition", "ignore", "commands", "end", "clear", "up", "down"}
    needs_setup |= {"sensitivity", "undo"}
    result = onnxview(
        "--demo", "--json", "-c", f"help {command['name']}", "-c", command["example"], cwd=tmp_path
    )
    assert result.replies[0]["example"] == command["example"]
    assert result.last["command"] == command["name"]
    assert result.last["ok"] or command["name"] in needs_setup, result.stderr
