"""Attention's windows and masked rows, and what opset 29 gave the operators with a state."""

import numpy as np
import pytest
from harness import floats
from oracle import check_op, op_error, run_reference


@pytest.mark.parametrize("seed", range(24))
def test_windows_with_each_kind_of_cache(seed):
    random = np.random.default_rng(seed)
    queries, keys, past = (int(x) for x in random.integers(1, 12, 3))
    inputs = [floats(2, 4, queries, 8), floats(2, 2, keys, 8), floats(2, 2, keys, 5)] + 4 * [None]
    if seed % 3 == 1:
        inputs[4:6] = floats(2, 2, past, 8, seed=1), floats(2, 2, past, 5, seed=1)
        keys += past
    elif seed % 3 == 2:
        inputs[6] = random.integers(0, keys + 1, 2)
    if seed % 2:
        inputs[3] = random.random((2, 1, queries, keys)) < 0.6
    left, right = (int(x) for x in random.integers(-1, 4, 2))
    attributes = {"left_window_size": left, "right_window_size": right, "is_causal": seed // 12}
    details = {"opset": 25, "outputs": 4, "qk_matmul_output_mode": 3}
    check_op("Attention", inputs, run_reference, **details, **attributes)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_left_padding_gives_zeros_as_in_onnxruntime(dtype):
    q, k, v = (floats(1, 2, 5, 8, seed=seed, dtype=dtype) for seed in range(3))
    mask = np.broadcast_to(np.arange(5) >= 2, (5, 5))
    for given in mask, np.where(mask, 0, -np.inf).astype(dtype):
        (y,) = check_op("Attention", [q, k, v, given], opset=23, is_causal=1)
        assert not y[:, :, :2].any() and y[:, :, 2:].all()


def test_a_nan_in_a_row_that_is_not_masked_stays():
    q, k, v = (floats(1, 1, 2, 4, seed=seed) for seed in range(3))
    q[..., 0] = np.nan
    mask = np.array([[False, False], [True, False]])
    (y,) = check_op("Attention", [q, k, v, mask], run_reference, opset=23)
    assert not y[0, 0, 0].any() and np.isnan(y[0, 0, 1]).all()


@pytest.mark.parametrize(("heads", "value_heads"), [(2, 6), (4, 0)])
@pytest.mark.parametrize("per_element", [False, True])
def test_linear_attention_with_value_heads_and_all_states(heads, value_heads, per_element):
    states = value_heads or 2
    inputs = [floats(2, 7, heads * 4), floats(2, 7, 8, seed=1) / 3, floats(2, 7, states * 5)]
    inputs += [floats(2, states, 4, 5), -abs(floats(2, 7, states * (4 if per_element else 1)))]
    inputs += [abs(floats(2, 7, states if per_element else 1)) / 3]
    attributes = {"q_num_heads": heads, "kv_num_heads": 2, "v_num_heads": value_heads}
    check_op("LinearAttention", inputs, run_reference, opset=29, outputs=3, **attributes)
    attributes["v_num_heads"] = 3
    assert "divide it" in op_error("LinearAttention", inputs, opset=29, outputs=2, **attributes)


@pytest.mark.parametrize("length", [0, 2, 13])
def test_dilated_causal_convolution(length):
    inputs = [floats(2, 3, length), floats(3, 1, 4), floats(3)]
    for given in inputs, [*inputs, floats(2, 3, 9)]:
        check_op("CausalConvWithState", given, run_reference, opset=29, outputs=2, dilation=3)
