"""Loading many inputs."""

import json
import signal
import subprocess

import numpy as np
from harness import PROGRAM, ask, make_model, node, printed, process_status, save, wait_for
from onnx import TensorProto


def concatenation(folder, names):
    ports = dict.fromkeys(names, (TensorProto.FLOAT, ["n"]))
    return save(folder, make_model([node("Concat", names, "y", axis=0)], ports, "y"))


def test_a_file_replaces_every_value_that_was_set(tmp_path):
    np.savez(tmp_path / "x.npz", a=np.float32([1]), b=np.float32([2]), c=np.float32([3]))
    load, path = f"input {tmp_path}/x.npz", concatenation(tmp_path, ["a", "b", "c"])
    replies = ask(path, load, "set c = [7]", "p y", load, "p y", "input ones", "p sum(y)")
    assert printed(replies) == [[1, 2, 7], [1, 2, 3], 48]


def test_ctrl_c_stops_the_loading(tmp_path):
    names = [f"x{index}" for index in range(200)]
    (tmp_path / "given").mkdir()
    for name in names:  # sparse files
        np.lib.format.open_memmap(tmp_path / f"given/{name}.npy", "w+", np.float32, (1 << 20,))
    command = [PROGRAM, "--json", "-c", f"input {tmp_path}/given", concatenation(tmp_path, names)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        wait_for(child, lambda: int(process_status(child, "RssAnon")) > 100_000, "some inputs")
        child.send_signal(signal.SIGINT)
        assert "interrupted" in json.loads(child.communicate()[0])["error"]
