"""`python -m onnxview.capture` records onnxruntime's tensors for `diff`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import ROOT, ask, make_model, node, save
from networks import IMAGE, X, attention, convolutions, scaled
from onnxview import capture


def record(folder, path, *options, x=X):
    np.save(folder / "x.npy", x)
    arguments = [path, "-i", folder / "x.npy", "-o", folder / "theirs.npz", *options]
    return capture.main([str(argument) for argument in arguments])


def test_the_command_feeds_diff(tmp_path):
    np.savez(tmp_path / "inputs.npz", x=X.astype(np.float64))
    faulty = save(tmp_path, scaled(attention(), "wo", 1.05), "faulty.onnx")
    command = [
        sys.executable,
        "-m",
        "onnxview.capture",
        faulty,
        "-i",
        "inputs.npz",
        "-o",
        "all.npz",
    ]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert ask(faulty, f"diff {tmp_path}/all.npz")[0]["unmatched"] == []
    (reply,) = ask(save(tmp_path, attention()), f"diff {tmp_path}/all.npz", code=1)
    assert reply["first"]["id"] == "#8"
    assert "using the inputs recorded" in reply["notes"][0]


def test_batches_stay_within_their_size(tmp_path, monkeypatch):
    held, record_batch = [], capture._Recorder.record

    def watched(recorder, names):
        batch = list(record_batch(recorder, names))
        held.append(sum(array.nbytes for _, array in batch))
        return batch

    monkeypatch.setattr(capture._Recorder, "record", watched)
    path = tmp_path / "model.onnx"
    onnx.save(attention(), path, save_as_external_data=True)
    names, _ = capture.capture(path, {"x": X}, tmp_path / "theirs.npz", batch_bytes=2000)
    assert len(held) > 2
    assert max(held) <= 2000
    assert list(np.load(tmp_path / "theirs.npz")) == ["x", *names]
    assert len(ask(path, f"diff {tmp_path}/theirs.npz")[0]["rows"]) == 11


def test_a_large_model_runs_with_its_weights_aside(tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "_LARGE_MODEL", 0)
    path = save(tmp_path, attention())
    assert record(tmp_path, path) == 0
    assert ask(path, f"diff {tmp_path}/theirs.npz")[0]["unmatched"] == []


def test_optimize_records_the_fused_graph_and_a_profile(tmp_path):
    path = save(tmp_path, convolutions())
    assert record(tmp_path, path, "--optimize", "--profile", tmp_path / "p.json", x=IMAGE) == 0
    (reply,) = ask(path, f"diff {tmp_path}/theirs.npz")
    assert {"tensor": "c1", "side": "ours"} in reply["unmatched"]
    assert any(event["cat"] == "Node" for event in json.loads((tmp_path / "p.json").read_text()))


def test_what_npz_cannot_hold_is_left_out(tmp_path, capsys):
    nodes = [
        node("SplitToSequence", "x", "rows"),
        node("ConcatFromSequence", "rows", "y", axis=0),
        node("Cast", "x", "words", to=onnx.TensorProto.STRING),
    ]
    assert record(tmp_path, save(tmp_path, make_model(nodes, {"x": X}, "y"))) == 0
    assert list(np.load(tmp_path / "theirs.npz")) == ["x", "y", "words"]
    assert "1 more" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "x", "message"),
    [(["--provider", "abacus"], X, "no provider abacus"), ([], X.T, "dimensions")],
)
def test_a_failure_leaves_no_file(tmp_path, capsys, options, x, message):
    assert record(tmp_path, save(tmp_path, attention()), *options, x=x) == 2
    assert message in capsys.readouterr().err
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.onnx", "x.npy"]


@pytest.mark.parametrize("options", [[], ["--optimize"]])
def test_a_model_in_hugging_faces_cache(tmp_path, options):
    """The model and its data are links to blobs, whose names are hashes."""
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    path = snapshot / "model.onnx"
    onnx.save(attention(), path, save_as_external_data=True, location="model.onnx_data")
    for number, file in enumerate(list(snapshot.iterdir())):
        file.rename(blobs / f"{number:040}")
        file.symlink_to(f"../../blobs/{number:040}")
    assert record(tmp_path, path, *options) == 0
    assert ask(path, f"diff {tmp_path}/theirs.npz")[0]["verdict"] == "agrees"


def with_a_gpu(monkeypatch, takes):
    """onnxruntime as it is with a CUDA provider that takes so many of the nodes."""
    runtime = capture._onnxruntime()

    class Session(runtime.InferenceSession):
        def __init__(self, model, options, providers, **more):
            super().__init__(model, options, providers=["CPUExecutionProvider"], **more)

        def get_providers(self):
            return ["CUDAExecutionProvider", "CPUExecutionProvider"]

        def run(self, *arguments):
            assert not self._enable_fallback, "a failure would be tried again on the CPU"
            return super().run(*arguments)

        def end_profiling(self):
            path = Path(super().end_profiling())
            path.write_text(path.read_text().replace("CPUExecution", "CUDAExecution", takes))
            return str(path)

    available = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(runtime, "get_available_providers", lambda: available)
    monkeypatch.setattr(runtime, "InferenceSession", Session)
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)


def test_the_cpus_results_are_not_recorded_as_a_gpus(tmp_path, monkeypatch, capsys):
    with_a_gpu(monkeypatch, takes=0)
    assert record(tmp_path, save(tmp_path, attention()), "--provider", "cuda") == 2
    assert "takes none of the nodes" in capsys.readouterr().err
    assert not (tmp_path / "theirs.npz").exists()


def test_a_gpus_capture_tells_of_tf32_and_of_the_cpus_share(tmp_path, monkeypatch, capsys):
    with_a_gpu(monkeypatch, takes=9)
    assert record(tmp_path, save(tmp_path, attention()), "--provider", "cuda") == 0
    notes = capsys.readouterr().err
    assert "2 of 11 nodes ran on the CPU" in notes
    assert "TF32" in notes


def test_telemetry_is_off_before_onnxruntime_is_imported(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(
        "import os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT / 'python'}"}
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    command = [sys.executable, "-c", "from onnxview import capture; capture._onnxruntime()"]
    assert subprocess.check_output(command, env=environment, text=True) == "1\n"
