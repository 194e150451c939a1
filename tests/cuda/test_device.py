"""Debugging on a GPU, which here is the simulated one."""

import os
import shutil

import numpy as np
import pytest
from harness import (
    F32,
    I64,
    PROGRAM,
    SIMULATOR,
    ask,
    floats,
    make_graph,
    make_model,
    needs_simulator,
    node,
    onnxview,
    save,
    show,
)
from kernel_cases import cnn, transformer
from networks import X, attention, loop
from onnx import helper
from oracle import assert_close, run_on

CUDA = ["--device", "cuda"]
SIDE = 512
BYTES = 4 * SIDE * SIDE


def chain(folder, *ops):
    """t1 is the first operator of x, and so on; the last is y."""
    names = ["x", *(f"t{index + 1}" for index in range(len(ops) - 1)), "y"]
    nodes = [node(op, [a], [b]) for op, a, b in zip(ops, names, names[1:], strict=False)]
    return save(folder, make_model(nodes, {"x": (F32, [SIDE, SIDE])}, "y"))


def on_gpu(model, *commands, options=(), code=0):
    return ask(model, *commands, options=[*CUDA, *options], code=code)


def copied(reply):
    (gpu,) = reply["gpus"]
    return gpu["uploaded"], gpu["downloaded"]


def refusal(device="cuda"):
    result = onnxview("--device", device, "--demo", "-c", "run")
    assert (result.code, result.stdout) == (2, "")
    return result.stderr


@pytest.mark.parametrize(
    ("plugin", "words"),
    [
        ("/no/such.so", "there is no CUDA plug-in at /no/such.so"),
        ("onnxview-cuda.so", "must be the path"),
        (__file__, "cannot be loaded"),
    ],
)
def test_without_a_plugin(plugin, words, monkeypatch):
    monkeypatch.setenv("ONNXVIEW_CUDA_PLUGIN", plugin)
    assert words in refusal()
    result = onnxview("--json", "--device", "auto", "--demo", "-c", "device", "-c", "run")
    assert (result.code, result.replies[0]["device"]) == (0, "cpu")
    assert "the CPU is used" in result.stderr and words in result.stderr
    row = ask(None, "info devices")[0]["devices"][1]
    assert (row["name"], row["usable"]) == ("cuda", False) and words in row["reason"]


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:x", "cuda:-1", "cuda+", "cuda:99999999999"])
def test_no_such_name(name):
    assert f'there is no device "{name}"' in refusal(name)


@needs_simulator
class TestOpening:
    @pytest.mark.parametrize(
        ("setting", "value", "words"),
        [
            ("DRIVER", 0, "there is no NVIDIA driver"),
            ("DRIVER", 11040, "driver is too old: it is for CUDA 11.4"),
            ("DEVICES", 0, "there is no CUDA device"),
            ("CAPABILITY", 61, "compute capability 6.1"),
            ("MEMORY", 0, "no memory left"),
        ],
    )
    def test_each_obstacle_has_its_message(self, setting, value, words, monkeypatch):
        monkeypatch.setenv(f"CUDA_SIM_{setting}", str(value))
        assert words in refusal()
        (reply,) = ask("--demo", "device auto")
        assert reply["device"] == "cpu" and words in reply["notes"][0]

    @pytest.mark.slow  # for the time that nvcc takes
    def test_the_real_plugin_loads_and_runs_or_says_why_not(self, monkeypatch):
        monkeypatch.setenv("ONNXVIEW_CUDA_PLUGIN", str(PROGRAM.parent / "onnxview-cuda.so"))
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        assert any(words in refusal() for words in ("NVIDIA driver", "no CUDA device"))

    def test_the_current_folder_is_not_searched(self, tmp_path):
        shutil.copy(SIMULATOR, tmp_path / "onnxview-cuda.so")
        plain = {key: value for key, value in os.environ.items() if key != "ONNXVIEW_CUDA_PLUGIN"}
        result = onnxview("-c", "info devices", cwd=tmp_path, env=plain)
        assert "cuda" in result.stdout and "Simulated" not in result.stdout

    def test_several_gpus(self, tmp_path, monkeypatch):
        monkeypatch.setenv("CUDA_SIM_DEVICES", "2")
        assert "this machine has 2 GPUs" in refusal("cuda:2")
        model = chain(tmp_path, "Abs", "Sqrt", "Neg")
        commands = "info devices", "step", "device cuda:1", "step", "device auto", "continue"
        replies = on_gpu(model, *commands, "list", "stats y")
        assert [row["name"] for row in replies[0]["devices"]] == ["cpu", "cuda:0", "cuda:1"]
        assert [row["device"] for row in replies[-2]["nodes"]] == ["cuda", "cuda:1", "cuda"]
        assert replies[-1]["min"] == ask(model, "stats y")[0]["min"]

    def test_a_gpu_without_memory_pools(self, monkeypatch):
        monkeypatch.setenv("CUDA_SIM_POOLS", "0")
        assert ask("--demo", "diff cuda")[0]["ok"]


@needs_simulator
class TestCopies:
    def test_tensors_stay_there(self, tmp_path):
        model = chain(tmp_path, "Tanh", "Transpose", "Identity", "Softmax")
        _, first, _, second = on_gpu(model, "run", "info memory", "run", "info memory")
        assert copied(first)[0] == copied(second)[0] == BYTES
        assert copied(second)[1] < BYTES / 100

    @pytest.mark.parametrize(
        "command",
        [
            "print y[3, 5:400:7]",
            "print y[::-1][7] * 2 + y[0, 0]",
            "stats y",
            "stats y[1:]",
            "stats y[:3] axis 0",
            "break nan",
        ],
    )
    def test_looking_copies_only_the_answer(self, command, tmp_path):
        model = chain(tmp_path, "Neg", "Relu")
        ours, _, memory = on_gpu(model, command, "run", "info memory")
        theirs = ask(model, command)[0]
        for reply in ours, *ours.get("slices", []):
            for key in {"mean", "std"} & set(reply):
                reply[key] = pytest.approx(reply[key], rel=1e-12)
        assert ours == theirs
        assert 0 < copied(memory)[1] < BYTES / 50

    @pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int8", "int64", "bool"])
    def test_statistics_are_the_cpus(self, dtype, tmp_path):
        x = (20 * floats(70001)).astype(dtype)
        if x.dtype.kind == "f":
            x[[5, 40000, 70000]] = np.nan, -np.inf, np.inf
            x[16384:32768] = np.nan
        np.save(tmp_path / "x.npy", x)
        model = save(tmp_path, make_model([node("Concat", "x x", "y", axis=0)], {"x": x}, "y"))
        options = ["-i", tmp_path / "x.npy"]
        expected = show(model, "stats y", options=options).stdout
        assert show(model, "stats y", options=[*CUDA, *options]).stdout == expected

    def test_the_watch_finds_the_first_nan(self, tmp_path):
        model = chain(tmp_path, "Neg", "Log", "Abs")
        _, run, memory = on_gpu(model, "break nan", "run", "info memory", options=["-i", "ones"])
        assert (run["stop"]["reason"], run["stop"]["node"]["op"]) == ("nan", "Log")
        assert copied(memory)[1] < BYTES / 100

    def test_loops_and_calls_keep_their_tensors_there(self, tmp_path):
        model = loop(0.5)
        model.functions.append(
            helper.make_function(
                "local", "F", ["a"], ["b"], [node("Neg", "a", "b")], model.opset_import
            )
        )
        model.opset_import.append(helper.make_opsetid("local", 1))
        model.graph.node.extend([node("F", "y", "z", domain="local"), node("Abs", "z", "w")])
        model.graph.output[0].name = "w"
        _, memory = on_gpu(save(tmp_path, model), "profile 1", "info memory")
        assert copied(memory)[1] < X.nbytes
        assert_close(*run_on(["cuda", "cpu"], model, {"x": X}))

    def test_a_loop_whose_condition_and_rows_come_from_the_gpu(self):
        nodes = [
            node("Add", "v v", "next"),
            node("ReduceMax", "next", "peak", keepdims=0),
            node("Less", "peak limit", "again"),
            node("Neg", "next", "row"),
        ]
        body = make_graph(nodes, "i go v", "again next row", {"limit": np.float32(100)})
        nodes = [node("Loop", ["", "start", "x"], "y rows", body=body)]
        model = make_model(nodes, {"x": X}, "y rows", {"start": np.bool_(True)})
        assert_close(*run_on(["cuda", "cpu"], model, {"x": X}), 0)


@needs_simulator
class TestMemory:
    def test_a_small_budget_gives_the_same_values(self, tmp_path):
        model = chain(tmp_path, *["Sin", "Transpose"] * 5)
        commands = "run", "back 7", "print t2[5]", "print y[9]", "info memory"
        ample, tight = (on_gpu(model, *commands, options=x) for x in ([], ["--gpu-memory", "4M"]))
        assert ample[2:4] == tight[2:4]
        assert tight[4]["gpus"][0]["peak"] <= 4 << 20 < ample[4]["gpus"][0]["peak"]

    def test_the_memory_option_holds_there_too(self):
        assert (
            on_gpu("--demo", "info memory", options=["--memory", "64M"])[0]["gpus"][0]["budget"]
            == 64 << 20
        )

    def test_a_node_beyond_the_budget_goes_on_with_the_cpu(self, tmp_path):
        options = ["--gpu-memory", "1500K", "--keep-going"]
        failed, _, done = on_gpu(
            chain(tmp_path, "Abs"), "run", "device cpu", "continue", options=options, code=3
        )
        assert "GPU's memory budget is 1.46 MB (see --gpu-memory)" in failed["error"]
        assert done["stop"]["reason"] == "done"

    def test_memory_that_another_program_has_taken(self, tmp_path, monkeypatch):
        model = chain(tmp_path, *["Sin"] * 8)
        monkeypatch.setenv("CUDA_SIM_MEMORY", str(100 * BYTES))
        monkeypatch.setenv("CUDA_SIM_TAKEN", str(96 * BYTES))
        assert on_gpu(model, "run")[0]["stop"]["reason"] == "done"
        monkeypatch.setenv("CUDA_SIM_TAKEN", str(99 * BYTES))
        assert (
            "#0 Sin: the GPU has no memory left for a tensor of 1.00 MB"
            in on_gpu(model, "run", code=3)[0]["error"]
        )


@needs_simulator
class TestFailures:
    @pytest.mark.parametrize("setting", ["SPOIL_LAUNCH", "REFUSE_LAUNCH"])
    def test_a_kernels_failure_is_its_nodes(self, setting, tmp_path, monkeypatch):
        """The first two nodes each launch twice, the first time to warm up."""
        monkeypatch.setenv(f"CUDA_SIM_{setting}", "5")
        model = chain(tmp_path, "Abs", "Sqrt", "Neg", "Floor")
        commands = "run", "print $in0[7]", "device cpu", "continue", "print y[3]", "device cuda"
        failed, seen, _, done, result, again = on_gpu(
            model, *commands, options=["--keep-going"], code=3
        )
        assert failed["stop"]["node"]["op"] == "Neg" and "CUDA failed" in failed["error"]
        assert done["stop"]["reason"] == "done"
        expected = ask(model, "print t2[7]", "print y[3]")
        assert [seen["values"], result["values"]] == [reply["values"] for reply in expected]
        assert again["ok"] == (setting == "REFUSE_LAUNCH")
        assert ("the CPU takes the GPU" in str(failed["notes"])) == (setting == "SPOIL_LAUNCH")

    @pytest.mark.parametrize("launch", range(1, 16, 2))
    def test_a_gpu_that_is_lost_inside_a_loop(self, launch, tmp_path, monkeypatch):
        monkeypatch.setenv("CUDA_SIM_SPOIL_LAUNCH", str(launch))
        model = save(tmp_path, loop(0.5))
        replies = on_gpu(model, "run", "continue", "print y", options=["--keep-going"], code=3)
        assert replies[2]["values"] == ask(model, "print y")[0]["values"]

    def test_a_gpu_that_is_lost_in_a_summary(self, tmp_path, monkeypatch):
        monkeypatch.setenv("CUDA_SIM_SPOIL_LAUNCH", "3")
        step, seen = on_gpu(chain(tmp_path, "Abs", "Neg"), "step", "stats t1")
        assert "a fault that was asked for" in step["notes"][0]
        assert seen["min"] >= 0

    def test_no_memory_for_cublas(self, monkeypatch):
        monkeypatch.setenv("CUDA_SIM_NO_BLAS_MEMORY", "1")
        (reply,) = on_gpu("--demo", "run", code=3)
        assert (
            reply["stop"]["node"]["op"] == "Conv" and "CUBLAS_STATUS_ALLOC_FAILED" in reply["error"]
        )

    def test_an_index_that_the_gpu_computed_is_out_of_range(self, tmp_path):
        nodes = [node("Add", "i i", "twice"), node("Gather", "table twice", "y")]
        model = save(tmp_path, make_model(nodes, {"i": (I64, [3])}, "y", {"table": floats(5, 2)}))
        (failed,) = on_gpu(model, "run", options=["-i", "i=[1,3,2]"], code=3)
        assert failed["error"] == ask(model, "run", options=["-i", "i=[1,3,2]"], code=3)[0]["error"]
        assert "element [1] of input 1 is 6" in failed["error"]


@needs_simulator
class TestCommands:
    def test_the_device_changes_in_the_middle_of_a_run(self, tmp_path):
        model = chain(tmp_path, "Abs", "Sqrt", "Neg", "Floor")
        commands = "step", "device cuda", "step 2", "device cpu", "continue", "list", "print y[8]"
        replies = ask(model, *commands)
        assert [row["device"] for row in replies[5]["nodes"]] == ["cpu", "cuda", "cuda", "cpu"]
        assert replies[6]["values"] == ask(model, "print y[8]")[0]["values"]

    def test_set_and_back(self, tmp_path):
        model = chain(tmp_path, "Abs", "Neg", "Floor")
        commands = (
            "run",
            "set t1[2, 3] = 7.5",
            "back",
            "continue",
            "print y[2]",
            "top y",
            "where y < -7",
        )
        assert on_gpu(model, *commands)[-3:] == ask(model, *commands)[-3:]

    def test_profile_says_where_each_node_ran(self, tmp_path):
        nodes = [
            node("Shape", "x", "s"),
            node("Exp", "x", "a"),
            node("Hardmax", "a", "b"),
            node("Cast", "b", "c", to=11),
            node("Softmax", "c", "d"),
            node("Reshape", "d s", "y"),
        ]
        model = save(tmp_path, make_model(nodes, {"x": X}, "y"))
        (reply,) = on_gpu(model, "profile 3")
        rows = reply["nodes"]
        assert [row["device"] for row in rows] == ["cpu", "cuda", "cpu", "cuda", "cpu", "cuda"]
        assert [row.get("fallback") for row in rows] == [
            "shapes",
            None,
            "operator",
            None,
            "operands",
            None,
        ]
        assert [row["copy_ms"] > 0 for row in rows] == [False, False, True, True, True, True]
        assert reply["fell_back"] == 2 and reply["ceilings"]["gb_per_s"] > 0
        text = show(model, "step 3", "profile 1", options=CUDA).stdout
        assert "on cpu: the device has no kernel for this operator" in text
        assert "on the CPU on both sides" in show(model, "diff cuda").stderr
        assert "2 nodes fell back to the CPU: Hardmax, Softmax" in text

    @pytest.mark.parametrize("network", [cnn, transformer])
    @pytest.mark.parametrize("precision", ["native", "f16"])
    def test_networks_keep_their_floats_there(self, network, precision, tmp_path):
        model, inputs = network(np.random.default_rng(0), np.dtype("float32"))
        np.savez(tmp_path / "x.npz", **inputs)
        commands = f"precision {precision}", "profile 1", "diff cpu --rtol 1e-2 --of-peak 1e-2"
        _, profile, _ = on_gpu(save(tmp_path, model), *commands, options=["-i", tmp_path / "x.npz"])
        on_cpu = {row["node"]["op"] for row in profile["nodes"] if row["device"] == "cpu"}
        assert on_cpu <= {"Shape", "Concat"}

    def test_bench_needs_no_input(self, tmp_path):
        (reply,) = on_gpu(chain(tmp_path, "Tanh"), "bench #0 5")
        assert (reply["device"], reply["runs"], reply["copy_ms"]) == ("cuda", 5, 0)
        assert 0 < reply["min_ms"] <= reply["median_ms"]

    def test_tf32_only_on_request_and_diff_finds_it(self, tmp_path):
        model = save(tmp_path, attention())
        tolerance = "--rtol 1e-5 --of-peak 1e-5"
        assert ask(model, f"diff cuda {tolerance}")[0]["first"] is None
        (reply,) = ask(model, f"diff cuda+tf32 {tolerance}", code=1)
        assert reply["first"]["id"] == "#0"

    def test_diagnose_and_extract(self, tmp_path):
        model = chain(tmp_path, "Neg", "Log", "Abs")
        commands = "diagnose", f"extract #1 {tmp_path}/case"
        found = on_gpu(model, *commands, options=["-i", "ones"], code=1)[0]["findings"]
        assert found == ask(model, "diagnose", options=["-i", "ones"], code=1)[0]["findings"]
        assert on_gpu(None, f"test {tmp_path}/case")[0]["passed"] == 1

    @pytest.mark.parametrize("launch", range(1, 8))
    def test_diff_never_agrees_with_a_gpu_that_was_lost(self, launch, tmp_path, monkeypatch):
        monkeypatch.setenv("CUDA_SIM_SPOIL_LAUNCH", str(launch))
        model = chain(tmp_path, "Tanh", "Exp", "Erf", "Sin")
        diff, other = ask(model, "diff cuda", "print $other:y", options=["--keep-going"], code=3)
        assert "CUDA failed" in diff["error"] and not other["ok"]

    def test_diagnose_does_not_take_a_gpus_failure_for_the_models(self, monkeypatch):
        monkeypatch.setenv("CUDA_SIM_SPOIL_LAUNCH", "9")
        (reply,) = on_gpu("--demo", "diagnose", code=3)
        assert "CUDA failed" in reply["error"] and not reply.get("findings")


@pytest.mark.parametrize(("second", "launches"), [([1, 0, 2], 3), ([0, 2, 1], 4)])
def test_new_attributes_are_warmed_up(second, launches, tmp_path, monkeypatch):
    """Another order of axes takes another kernel, whose loading is no part of a step's time."""
    monkeypatch.setenv("CUDA_SIM_DRY_RUN", "1")
    monkeypatch.setenv("CUDA_SIM_LAUNCH_LOG", str(tmp_path / "log"))
    nodes = [
        node("Transpose", "x", "t", perm=[1, 0, 2]),
        node("Transpose", "t", "u", perm=second),
        node("Shape", "u", "y"),
    ]
    on_gpu(save(tmp_path, make_model(nodes, {"x": (F32, [16] * 3)}, "y")), "run")
    assert len((tmp_path / "log").read_text().splitlines()) == launches
