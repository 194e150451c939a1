"""`profile ort`, and the kernels of `profile import`. The mapping is checked, and never speed."""

import json
import subprocess
import sys

import numpy as np
import pytest
from harness import F32, OLD_PYTHON, ask, floats, make_model, node, save, show
from onnx import TensorProto
from pytest import approx

PICTURE = (F32, [1, 16, 8, 8])
both_versions = pytest.mark.parametrize("python", [OLD_PYTHON, sys.executable], ids=["old", "new"])

PROFILER = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.enable_profiling = True
options.profile_file_prefix = sys.argv[1]
session = onnxruntime.InferenceSession(sys.argv[1], options)
for _ in range(3):
    session.run(None, {"x": numpy.ones((1, 16, 8, 8), "float32")})
print(session.end_profiling(), end="")
"""


def blocks(named=True):
    steps = [
        ("Conv", "x w", "a"),
        ("Relu", "a", "b"),
        ("Conv", "b v", "c"),
        ("Tanh", "c", "d"),
        ("Softmax", "d", "y"),
    ]
    nodes = [node(*step, name=f"make_{step[2]}" if named else "") for step in steps]
    weights = {"w": floats(16, 16, 1, 1), "v": floats(16, 16, 1, 1, seed=1)}
    return make_model(nodes, {"x": PICTURE}, {"y": PICTURE}, weights)


def profile(model, command="profile ort 2", python=sys.executable):
    return ask(model, command, options=("--threads", 1, "--python", python))[0]


def groups_of(reply):
    return sorted(
        [x["id"] for x in kernel["nodes"]] for kernel in reply["kernels"] if kernel["nodes"]
    )


@both_versions
@pytest.mark.parametrize("named", [True, False])
def test_each_kernel_has_the_nodes_that_became_it(tmp_path, named, python):
    reply = profile(save(tmp_path, blocks(named)), python=python)
    assert groups_of(reply) == [["#0", "#1"], ["#2", "#3"], ["#4"]]
    assert (reply["imported"]["left_over"], reply["joined_share"]) == ([], approx(1))
    rows = {row["node"]["id"]: row for row in reply["nodes"]}
    assert [key for key, row in rows.items() if "imported_ms" in row] == ["#0", "#2", "#4"]
    assert rows["#1"]["fused_into"]["id"] == "#0"
    on_nodes = sum(row.get("imported_ms", 0) for row in rows.values())
    assert on_nodes == approx(sum(kernel["ms"] for kernel in reply["kernels"]))
    assert not any(kernel["in_float"] or kernel["fell_back"] for kernel in reply["kernels"])


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    model = save(tmp_path_factory.mktemp("imported"), blocks())
    return model, subprocess.check_output([sys.executable, "-c", PROFILER, model], text=True)


def test_a_file_gets_the_same_mapping_from_its_names(imported):
    model, path = imported
    reply = profile(model, f"profile import {path} 1")
    rows = [row["node"]["id"] for row in reply["nodes"] if "imported_ms" in row]
    assert rows == ["#0", "#2", "#4"]
    assert not reply["imported"]["launches_only"]


def test_a_gpu_profile_without_kernel_events_is_said_to_time_launches(imported, tmp_path):
    model, path = imported
    with open(path) as file:
        events = json.load(file)
    for event in events:
        if event["args"].get("op_name") == "Conv" or event["args"].get("op_name") == "FusedConv":
            event["args"]["provider"] = "CUDAExecutionProvider"
    (tmp_path / "gpu.json").write_text(json.dumps(events))
    command = f"profile import {tmp_path / 'gpu.json'} 1"
    reply = profile(model, command)
    assert reply["imported"]["launches_only"]
    assert {x["op"] for x in reply["kernels"] if x["fell_back"] and x["nodes"]} == {"Softmax"}
    result = show(model, command)
    assert "only those of launching" in result.stderr
    assert "ORT launch" in result.stdout


def test_it_says_which_quantised_nodes_run_in_float(tmp_path):
    def through_codes(before, after):
        return [
            node("QuantizeLinear", f"{before} s z", f"{before}_codes"),
            node("DequantizeLinear", f"{before}_codes s z", after),
        ]

    nodes = [
        *through_codes("x", "a"),
        node("DequantizeLinear", "w s z", "weight"),
        node("MatMul", "a weight", "b"),
        *through_codes("b", "c"),
        node("Sin", "c", "d"),
        *through_codes("d", "y"),
    ]
    weights = {"s": np.float32(0.1), "z": np.uint8(128), "w": np.full((8, 8), 130, np.uint8)}
    model = save(tmp_path, make_model(nodes, {"x": (F32, [4, 8])}, {"y": (F32, [4, 8])}, weights))
    reply = profile(model)
    assert [kernel["op"] for kernel in reply["kernels"] if kernel["in_float"]] == ["Sin"]
    assert ["#1", "#2", "#3", "#4"] in groups_of(reply)
    assert (
        next(row for row in reply["nodes"] if row["node"]["id"] == "#3")["imported_op"]
        == "QLinearMatMul"
    )
    text = show(model, "profile ort 1", options=("--python", sys.executable)).stdout
    assert "In float32" in text
    assert (
        "QLinearMatMul from DequantizeLinear + DequantizeLinear + MatMul + QuantizeLinear" in text
    )


def test_a_float16_node_that_runs_in_float32_gets_the_time_of_its_casts(tmp_path):
    half = (TensorProto.FLOAT16, [4, 8])
    model = save(tmp_path, make_model([node("Sinh", "x", "y", name="n")], {"x": half}, {"y": half}))
    kernels = profile(model)["kernels"]
    assert [kernel["op"] for kernel in kernels if kernel["in_float"]] == ["Sinh"]
    assert [kernel["serves"]["id"] for kernel in kernels if kernel["op"] == "Cast"] == ["#0", "#0"]


def test_nodes_that_a_provider_does_not_take_fell_back(tmp_path):
    reply = profile(save(tmp_path, blocks()), "profile ort 1 --provider azure")
    assert {kernel["fell_back"] for kernel in reply["kernels"]} == {True}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("profile openvino", "gives no times"),
        ("profile --optimize off", "goes with a runtime"),
        ("profile ort import x.json", "was not expected"),
    ],
)
def test_what_cannot_be_profiled_is_refused(tmp_path, command, message):
    assert message in ask(save(tmp_path, blocks()), command, code=2)[0]["error"]
