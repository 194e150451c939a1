"""`reduce`, with the real runtimes, the stand-in and a command."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import (
    OLD_PYTHON,
    PATIENCE,
    PROGRAM,
    ask,
    floats,
    make_model,
    node,
    onnxview,
    save,
    wait_for,
)
from runtime_faults import FAULTS

PYTHONS = {"1.32": sys.executable, "1.26": OLD_PYTHON}
WRONG = "gives wrong values"
HAS_NO_SOFTSIGN = "--command '! grep -q Softsign {}/model.onnx'"


def reduced(model, *commands, python=sys.executable, **options):
    lines = "".join(f"{line}\n" for line in commands)
    arguments = "--json", "--threads", 1, "--python", python, model
    return onnxview(*arguments, stdin=lines, **options).replies[-1]


def operators(case):
    graph = onnx.load(case / "model.onnx").graph
    return " ".join(x.op_type for x in graph.node if x.op_type != "Constant")


def first_shape(case):
    return list(onnx.load_tensor(case / "test_data_set_0" / "input_0.pb").dims)


def run_script(reply, python=sys.executable, **options):
    words = [python, reply["script"]]
    return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE, **options)


@pytest.fixture
def chain(tmp_path):
    nodes = [node("Abs", "x", "a"), node("Softsign", "a", "s"), node("Neg", "s", "y")]
    return save(tmp_path, make_model(nodes, {"x": floats(2)}, "y"))


@pytest.mark.parametrize(
    ("name", "left", "failure", "shown"),
    [
        ("pad into pool", "Pad MaxPool", WRONG, "is wrong"),
        ("overhanging average in a loop", "AveragePool", WRONG, "is wrong"),
        ("relu into a clip of doubles", "Relu Clip", "fails to load", "Clip"),
    ],
)
def test_a_real_fault_is_cut_down(tmp_path, name, left, failure, shown):
    model, inputs = FAULTS[name].write(tmp_path)
    python, case = PYTHONS[FAULTS[name].version], tmp_path / "case"
    reply = reduced(model, f"input {tmp_path}/inputs.npz", f"reduce ort {case}", python=python)
    assert (reply["path"], operators(case), reply["failure"]) == (str(case), left, failure)
    assert np.prod(first_shape(case)) <= min(inputs["x"].size, 9)
    onnx.checker.check_model(case / "model.onnx", full_check=True)
    ask(case / "model.onnx", f"test {case}")
    done = run_script(reply, python)
    assert done.returncode == 1
    assert shown in done.stdout + done.stderr
    if name == "pad into pool":
        assert run_script(reply).returncode == 0  # the newer version has mended it


def test_the_script_shows_a_part_of_a_quantisation_step(tmp_path):
    model, _ = FAULTS["two quantisations less than a step apart"].write(tmp_path)
    commands = f"input {tmp_path}/inputs.npz", f"reduce ort {tmp_path}/case"
    done = run_script(reduced(model, *commands, python=OLD_PYTHON), OLD_PYTHON)
    assert (done.returncode, "is wrong" in done.stdout) == (1, True)


def test_the_script_has_the_options(tmp_path):
    model, _ = FAULTS["where of bools"].write(tmp_path)
    reply = reduced(model, f"reduce ort {tmp_path}/case --optimize basic --disable Pad_Fusion")
    script = Path(reply["script"]).read_text()
    assert "ORT_ENABLE_BASIC" in script
    assert "Pad_Fusion" in script
    assert "NOT_IMPLEMENTED" in run_script(reply).stderr


def test_a_node_that_neither_side_can_run(tmp_path):
    nodes = [node("Neg", "i", "n"), node("Gather", "x n", "g"), node("Abs", "g", "y")]
    model = save(tmp_path, make_model(nodes, {"i": np.array([0]), "x": floats(4)}, "y"))
    reply = reduced(model, "input i=[9]", f"reduce ort {tmp_path}/case")
    assert (operators(tmp_path / "case"), reply["failure"]) == ("Gather", "fails to run")
    assert not list((tmp_path / "case").glob("*/output_*.pb"))
    assert "out of" in run_script(reply).stderr


@pytest.mark.parametrize("how", ["ort {}", "{} --command 'test -d {{}}'"])
def test_nothing_is_written_where_nothing_fails(chain, tmp_path, how):
    reply = reduced(chain, "reduce " + how.format(tmp_path / "case"))
    assert (reply["path"], reply["tries"]) == (None, 1)
    assert not (tmp_path / "case").exists()


def test_a_crash_stays_a_crash(chain, tmp_path):
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parent / "stand_in"), "STAND_IN": "crash"}
    reply = reduced(chain, f"reduce ort {tmp_path}/case", env=env)
    assert (operators(tmp_path / "case"), reply["failure"]) == ("Softsign", "crashes")


def test_a_command_judges_and_leaves_no_folder(chain, tmp_path):
    (temporary := tmp_path / "it's here").mkdir()
    env = {**os.environ, "TMPDIR": str(temporary)}
    reply = reduced(chain, "input x=[-3,1]", f"reduce {tmp_path}/case {HAS_NO_SOFTSIGN}", env=env)
    assert (reply["nodes"], operators(tmp_path / "case")) == (1, "Softsign")
    given = onnx.load_tensor(tmp_path / "case" / "test_data_set_0" / "input_0.pb")
    assert onnx.numpy_helper.to_array(given).tolist() == [3]
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("case/", "usage"),
        ("case/ --command false", "needs {}"),
        ("case/ --command './absent {}'", "could not run"),
        ("case/ --command 'false {}' --optimize off", "goes with a runtime"),
        ("ort .", "never"),
    ],
)
def test_bad_requests(chain, tmp_path, arguments, message):
    assert message in json.dumps(reduced(chain, f"reduce {arguments}", cwd=tmp_path)["error"])
    assert not (tmp_path / "case").exists()


def test_ctrl_c_writes_the_best_so_far(chain, tmp_path):
    # It fails on the whole model and on two of its nodes, and waits at one.
    check = "cat {}/model.onnx >seen; grep -q Softsign seen || exit 0; grep -q Neg seen && exit 1"
    command = f"reduce case/ --command '{check}; touch waits; sleep 60'"
    words = [PROGRAM, "--json", "-c", command, chain]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        wait_for(process, (tmp_path / "waits").exists, "the command")
        process.send_signal(signal.SIGINT)
        reply = json.loads(process.communicate(timeout=PATIENCE)[0].splitlines()[-1])
    assert reply["interrupted"]
    assert operators(tmp_path / "case") == "Softsign Neg"
