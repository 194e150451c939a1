"""Whole decoders and quantised encoders on the simulated GPU."""

import numpy as np
import pytest
from cases import write_group
from harness import ask, needs_simulator, save
from test_device import copied, on_gpu
from test_kernels import run_group
from transformer_cases import HEAD, decoder, int8_encoder

pytestmark = needs_simulator

FLOAT32 = np.dtype("float32")
NETWORKS = {
    "decoder": lambda random: decoder(random, FLOAT32),
    "int4 decoder": lambda random: decoder(random, FLOAT32, four_bits=True),
    "int8 encoder": int8_encoder,
}
# The least that a node's own result may stand above its error, in dB: about a last bit of the type.
LEAST_SQNR = {"native": 120, "f16": 66, "bf16": 48}


def saved(folder, network):
    model, inputs = network
    np.savez(folder / "inputs.npz", **inputs)
    return save(folder, model), ["-i", folder / "inputs.npz"]


def small_decoder(folder, **details):
    return saved(folder, decoder(np.random.default_rng(0), FLOAT32, **details))


@pytest.mark.parametrize("precision", LEAST_SQNR)
@pytest.mark.parametrize("name", NETWORKS)
def test_only_shapes_are_left_to_the_cpu_and_each_node_agrees(name, precision, tmp_path):
    model, inputs = saved(tmp_path, NETWORKS[name](np.random.default_rng(0)))
    commands = f"precision {precision}", "profile 1", "diff cpu --of-peak 0.1"
    _, profile, diff = on_gpu(model, *commands, options=inputs)
    assert profile["fell_back"] == 0
    on_cpu = [row["node"]["op"] for row in profile["nodes"] if row["device"] == "cpu"]
    assert sorted(on_cpu) == ([] if name == "int8 encoder" else ["Cast", "Gather", "Shape"])
    assert len(diff["rows"]) >= len(profile["nodes"])
    for row in diff["rows"]:
        exact = row["node"]["op"] in ("MatMulNBits", "MatMulInteger", "DynamicQuantizeLinear")
        assert row["own_max_abs"] == 0 or (not exact and row["own_sqnr_db"] > LEAST_SQNR[precision])


@pytest.mark.parametrize("precision", ["native", "bf16"])
def test_the_cache_stays_there_between_passes(precision, tmp_path):
    prompt, more = 200, 4
    model, inputs = small_decoder(tmp_path, prompt=prompt)

    def copies(passes):
        commands = f"precision {precision}", "feed auto", f"run --passes {passes}", "info memory"
        return np.array(copied(on_gpu(model, *commands, options=inputs)[-1]))

    # The mask, a token, a row of logits and some lengths go to and fro. The cache has four tensors.
    one_tensor = 2 * prompt * HEAD * FLOAT32.itemsize
    assert max((copies(2 + more) - copies(2)) / more) < one_tensor / 8


class TestPasses:
    LOOK = "print logits", "print present.1.key", "print past_key_values.0.value"

    def assert_as_on_the_cpu(self, model, inputs, replies, passes=4):
        expected = ask(model, "feed auto", f"run --passes {passes}", *self.LOOK, options=inputs)
        for ours, theirs in zip(replies[-3:], expected[-3:], strict=True):
            np.testing.assert_allclose(ours["values"], theirs["values"], atol=1e-4)

    @pytest.mark.parametrize("budget", ["1G", "300K"])
    def test_generation(self, budget, tmp_path):
        model, inputs = small_decoder(tmp_path)
        options = [*inputs, "--gpu-memory", budget]
        replies = on_gpu(model, "feed auto", "run --passes 4", *self.LOOK, options=options)
        self.assert_as_on_the_cpu(model, inputs, replies)

    def test_the_cpu_takes_over_a_cache_and_going_back_finds_it(self, tmp_path):
        model, inputs = small_decoder(tmp_path)
        stop = "break #9 if $pass == 2"
        moves = "feed auto", stop, "run --passes 4", "delete", "device cpu", "continue", "back 60"
        replies = on_gpu(model, *moves, "continue", *self.LOOK, options=inputs)
        self.assert_as_on_the_cpu(model, inputs, replies)

    def test_a_gpu_that_is_lost_with_the_cache(self, tmp_path, monkeypatch):
        model, inputs = small_decoder(tmp_path)
        monkeypatch.setenv("CUDA_SIM_SPOIL_LAUNCH", "150")
        moves = "feed auto", "run --passes 8", "print $pass", "continue"
        replies = on_gpu(model, *moves, *self.LOOK, options=[*inputs, "--keep-going"], code=3)
        assert "CUDA failed" in replies[1]["error"] and replies[2]["values"] > 0
        self.assert_as_on_the_cpu(model, inputs, replies, passes=8)

    def test_diff_over_passes(self, tmp_path):
        model, inputs = small_decoder(tmp_path)
        commands = "feed auto", "diff cpu --passes 3 --of-peak 1e-5"
        diff = on_gpu(model, *commands, options=inputs)[1]
        assert (diff["verdict"], diff["token"]) == ("agrees", None)

    def test_a_feed_that_must_be_converted_is_checked(self, tmp_path):
        model, inputs = small_decoder(tmp_path)
        commands = "feed auto", "feed input_ids = logits[:, -1, :1]", "run --passes 2"
        failed = on_gpu(model, *commands, options=inputs, code=2)[-1]
        assert "which int64 cannot hold" in failed["error"]


@pytest.mark.parametrize("family", ["attention", "packed", "quantized"])
def test_work_in_pieces(family, tmp_path):
    """The workspace is an eighth of the budget."""
    group = write_group(tmp_path, family, "float32")
    assert not run_group(group, "--gpu-memory", "800K")
