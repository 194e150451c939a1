"""A signal that ends the program leaves no half-written file, and keeps the old one."""

import signal
import subprocess

import numpy as np
import pytest
from harness import F32, PATIENCE, PROGRAM, make_model, node, save, wait_for


def start_dump(folder, name, **options):
    nodes = [node("RandomNormal", "", "y", shape=[2000, 2000])]
    model = save(folder, make_model(nodes, "", "y", {"unused": np.array(0)}))
    (folder / name).write_text("old")
    child = subprocess.Popen([PROGRAM, "-c", f"dump y {name}", model], cwd=folder, **options)
    wait_for(child, lambda: list(folder.glob("*.part")), "the temporary file")
    return child


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_fatal_signal_removes_what_is_half_written(tmp_path, number):
    child = start_dump(tmp_path, "y.csv")
    child.send_signal(number)
    assert child.wait(PATIENCE) == -number
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "y.csv"]
    assert (tmp_path / "y.csv").read_text() == "old"


def test_an_archive_has_no_second_temporary_file(tmp_path):
    nodes = [node("RandomNormal", "", [f"y{i}"], shape=[1 << 20]) for i in range(200)]
    model = save(tmp_path, make_model(nodes, "", "y0"))
    child = subprocess.Popen([PROGRAM, "-c", "dump y* y.npz", model], cwd=tmp_path)
    wait_for(child, lambda: any(p.stat().st_size for p in tmp_path.glob("y.npz*")), "a member")
    child.terminate()
    assert child.wait(PATIENCE) == -signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


def test_a_model_and_its_data_both_go(tmp_path):
    model = make_model([node("Neg", "w", "y")], "", "y")
    weight = model.graph.initializer.add(name="w", data_type=F32, dims=[1 << 28], data_location=1)
    weight.external_data.add(key="location", value="w.bin")
    with (tmp_path / "w.bin").open("wb") as hollow:
        hollow.truncate(4 << 28)
    child = subprocess.Popen([PROGRAM, "-c", "save copy.onnx", save(tmp_path, model)], cwd=tmp_path)
    wait_for(child, lambda: len(list(tmp_path.glob("*.part"))) == 2, "two temporary files")
    child.terminate()
    assert child.wait(PATIENCE) == -signal.SIGTERM
    assert not list(tmp_path.glob("copy*"))


def test_an_ignored_hangup_stays_ignored(tmp_path):
    child = start_dump(
        tmp_path, "y.csv", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    )
    child.send_signal(signal.SIGHUP)
    child.send_signal(signal.SIGTERM)
    assert child.wait(PATIENCE) == -signal.SIGTERM
