"""The child process: what it lacks, its crashes and its hangs."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PATIENCE, PROGRAM, floats, make_model, node, onnxview, save, wait_for


@pytest.fixture
def arguments(tmp_path):
    nodes = [node("Abs", "x", "a"), node("Softsign", "a", "s"), node("Neg", "s", "y")]
    model = save(tmp_path, make_model(nodes, {"x": floats(2)}, "y"))
    return ["--json", "--threads", "1", "--python", sys.executable, model]


def stand_in(what):
    return {**os.environ, "PYTHONPATH": str(Path(__file__).parent / "stand_in"), "STAND_IN": what}


def diff_and_go_on(arguments, command, **options):
    _, reply, after = onnxview(
        *arguments, stdin=f"input x=[0,0]\n{command}\nprint y\n", **options
    ).replies
    assert after["values"] == [0, 0]
    return reply


def test_each_thing_that_is_missing_has_its_message(arguments, tmp_path):
    def error(python, command="diff ort", **options):
        return diff_and_go_on([*arguments, "--keep-going", "--python", python], command, **options)[
            "error"
        ]

    (tmp_path / "onnxruntime.py").write_text("import onnxruntime_is_not_here")
    lacking = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert "this needs Python" in error(tmp_path / "nothing")
    assert "does not run as Python" in error("false")
    assert "pip install onnxruntime" in error(sys.executable, env=lacking)
    assert "it has cpu, cuda" in error(sys.executable, "diff ort --provider tpu", env=stand_in(""))
    assert "not be started" in error(sys.executable, "diff ort --provider cuda", env=stand_in(""))
    assert "goes with a runtime" in error(sys.executable, "diff f64 --provider cuda")


def test_nothing_is_imported_from_the_current_folder(arguments, tmp_path):
    for name in "onnxruntime", "numpy", "json", "protocol":
        (tmp_path / f"{name}.py").write_text("raise SystemExit")
    assert diff_and_go_on(arguments, "diff ort", cwd=tmp_path)["verdict"] == "agrees"


@pytest.mark.parametrize(
    ("what", "cause", "words"),
    [
        ("crash", "crash", "running the model, it crashed (Killed): free(): invalid pointer"),
        ("crash in an optimiser", "optimizer", "loading the model, it crashed"),
        ("hang", "crash", "no answer within 0.5 s"),
    ],
)
@pytest.mark.slow
def test_a_crash_or_a_hang_is_traced_to_its_node(arguments, tmp_path, what, cause, words):
    command = "diff ort --timeout 0.5" if what == "hang" else "diff ort"
    reply = diff_and_go_on(arguments, command, env=stand_in(what), cwd=tmp_path)
    assert (reply["verdict"], reply["cause"]["kind"]) == ("fails", cause)
    assert [suspect["id"] for suspect in reply["suspects"]] == ["#1"]
    assert words in reply["message"]
    assert reply["cause"].get("optimizers") == (["Pad_Fusion"] if cause == "optimizer" else None)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_hanging_child_ends_with_ctrl_c_and_with_us(arguments, tmp_path, number):
    pid_file = tmp_path / "pid"
    command = [PROGRAM, *arguments, "-c", "diff ort"]
    with subprocess.Popen(
        command, env=stand_in("hang"), cwd=tmp_path, stdout=subprocess.PIPE
    ) as ours:
        wait_for(ours, lambda: pid_file.exists() and pid_file.read_text(), "the hang")
        ours.send_signal(number)
        output, _ = ours.communicate(timeout=PATIENCE)
    if number == signal.SIGINT:
        assert "interrupted" in json.loads(output)["error"]
    with subprocess.Popen(["sleep", str(PATIENCE)]) as clock:
        wait_for(clock, lambda: not is_running(int(pid_file.read_text())), "the child's end")
        clock.kill()
