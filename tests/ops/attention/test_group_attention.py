"""The forms of GroupQueryAttention that onnxruntime_genai's builder writes."""

import numpy as np
import pytest
from harness import floats
from oracle import assert_close, check_op, one_node, op_error, run_onnxruntime, run_ours

OP = "GroupQueryAttention"
GROUP = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3, "domain": "com.microsoft"}
TABLES = {7: floats(64, 8, seed=7), 8: floats(64, 8, seed=8)}


def step(recent, cached, lengths, new=None, further=None):
    """Heads have size 16. `further` has other inputs, by their positions."""
    batch, new = len(lengths), recent if new is None else new
    shapes = [(batch, recent, 64), *[(batch, new, 32)] * 2, *[(batch, 2, cached, 16)] * 2]
    inputs = dict(enumerate(floats(*shape, seed=seed) for seed, shape in enumerate(shapes)))
    inputs |= {5: np.int32(lengths) - 1, 6: np.int32(max(*lengths, recent))} | (further or {})
    return [inputs.get(index) for index in range(max(inputs) + 1)]


def both(inputs, **attributes):
    model, feeds = one_node(OP, inputs, **GROUP | attributes)
    return run_ours(model, feeds), run_onnxruntime(model, feeds)


@pytest.mark.parametrize("sizes", [(5, 0, [5, 5]), (3, 4, [7]), (1, 9, [10, 6])])
def test_not_causal(sizes):
    check_op(OP, step(*sizes, further=TABLES), causal=0, do_rotary=1, **GROUP)


@pytest.mark.parametrize("sizes", [(1, 6, [6]), (3, 6, [6]), (6, 6, [6]), (1, 9, [5, 7])])
def test_a_layer_that_shares_anothers_cache(sizes):
    inputs = step(*sizes, new=0, further=TABLES)
    check_op(OP, inputs, do_rotary=1, local_window_size=4, **GROUP | {"outputs": 1})


@pytest.mark.parametrize("seed", range(12))
def test_sliding_cache(seed):
    window, spare, recent, past = np.random.default_rng(seed).integers([1, 0, 1, 0], [6, 4, 9, 20])
    capacity, total = window + spare, past + recent
    inputs = step(recent, capacity, [total], further=TABLES | {10: floats(1, 4, recent, total)})
    ours, theirs = both(inputs, sliding_window_cache=1, local_window_size=window, do_rotary=1)
    kept = total - (spare + 1) * -(-max(total - capacity, 0) // (spare + 1))
    assert_close(ours[0], theirs[0])
    assert [x.shape for x in ours] == [x.shape for x in theirs]
    assert_close([x[:, :, :kept] for x in ours[1:]], [x[:, :, :kept] for x in theirs[1:]])


def test_padded_chunks():
    counts, lengths = [4, 2, 0], [9, 3, 6]
    ours, theirs = both(step(4, 12, lengths, further=TABLES | {16: np.int32(counts)}), do_rotary=1)
    for entry, (count, length) in enumerate(zip(counts, lengths, strict=True)):
        assert_close(ours[0][entry, :count], theirs[0][entry, :count])
        assert_close(ours[1][entry, :, :length], theirs[1][entry, :, :length])


def test_norms_come_before_the_rotation():
    """onnxruntime's CPU lacks them, so it is given queries and keys that are normalised."""
    weights = {14: floats(16, seed=1), 15: floats(16, seed=2)}
    inputs = step(3, 4, [7], further=TABLES)
    for index, epsilon in enumerate([0.5, 0.25]):
        heads = inputs[index].reshape(-1, 16)
        heads = heads / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon) * weights[14 + index]
        inputs[index] = heads.reshape(inputs[index].shape)
    expected = run_onnxruntime(*one_node(OP, inputs, do_rotary=1, **GROUP))
    epsilons = {"qk_norm_epsilon": 0.5, "k_norm_epsilon": 0.25}
    check_op(
        OP, step(3, 4, [7], further=TABLES | weights), expected, do_rotary=1, **epsilons, **GROUP
    )


@pytest.mark.parametrize("bits, dtype", [(8, np.int8), (4, np.uint8)])
@pytest.mark.parametrize("scaling, shape", [("PER_TENSOR", [1]), ("PER_CHANNEL", [1, 2, 1, 16])])
def test_quantised_cache(bits, dtype, scaling, shape):
    random = np.random.default_rng(bits)
    further = {i: random.integers(0, 256, (1, 2, 4, 2 * bits)).astype(dtype) for i in (3, 4)}
    further |= {i: np.float32(random.uniform(2, 4, shape) / 2**bits) for i in (12, 13)}
    kinds = {"k_quant_type": scaling, "v_quant_type": scaling, "kv_cache_bit_width": bits}
    check_op(OP, step(3, 4, [7], further=further), **kinds, **GROUP)


@pytest.mark.parametrize(
    "further, attributes, message",
    [
        ({}, {"causal": 0, "local_window_size": 2}, "needs causal=1"),
        ({}, {"sliding_window_cache": 1}, "needs a local_window_size"),
        ({}, {"sliding_window_cache": 1, "local_window_size": 5}, "cannot hold the window of 5"),
        ({}, {"k_quant_type": "PER_TENSOR"}, "needs both"),
        ({12: floats(1)}, {}, "needs k_quant_type"),
        ({14: floats(16)}, {}, "come together"),
        ({16: np.int32([4])}, {}, "must be from 0 to 3"),
    ],
)
def test_group_query_errors(further, attributes, message):
    assert message in op_error(OP, step(3, 4, [7], further=further), **attributes, **GROUP)
