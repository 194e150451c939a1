"""Mixtures of experts, accuracy_level 4, and onnxruntime's forms of ONNX's operators."""

import numpy as np
import pytest
from harness import ask, floats, save, to_tensor
from oracle import (
    assert_close,
    check_model,
    check_op,
    one_node,
    op_error,
    run_onnxruntime,
    run_ours,
)

MS = {"domain": "com.microsoft"}
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "swiglu_limit": 2.0}
SWIGLU |= {"activation_alpha": 1.702, "activation_beta": 1.0}


def codes(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, dtype=np.uint8)


def scales(*shape):
    return np.random.default_rng(shape).uniform(0.01, 0.03, shape).astype(np.float32)


def with_weights(op, inputs, fed=1, **attributes):
    """onnxruntime rounds to int8 only for weights that it could pack beforehand."""
    model, feeds = one_node(op, inputs, **MS, **attributes)
    model.graph.initializer.extend(to_tensor(feeds.pop(name), name) for name in list(feeds)[fed:])
    del model.graph.input[fed:]
    return model, feeds


def product(rows, depth, columns, bits, block, zeros=False):
    blocks = -(-depth // block)
    inputs = [
        floats(rows, depth),
        codes(columns, blocks, block * bits // 8),
        scales(columns, blocks),
    ]
    inputs += [codes(columns, -(-blocks * bits // 8)), None, floats(columns)] if zeros else []
    return inputs, {"K": depth, "N": columns, "bits": bits, "block_size": block}


@pytest.mark.parametrize("bits, block", [(4, 16), (4, 32), (4, 256), (4, 512), (8, 32), (2, 64)])
def test_accuracy_level(bits, block):
    for zeros in False, True:
        rows, depth, columns = np.random.default_rng([block, zeros]).integers(1, [9, 700, 70])
        depth = depth if bits > 2 else 4 * block
        inputs, attributes = product(rows, depth, columns, bits, block, zeros)
        model, feeds = with_weights("MatMulNBits", inputs, accuracy_level=4, **attributes)
        assert_close(run_ours(model, feeds), run_onnxruntime(model, feeds))


def test_more_rows_and_columns_than_a_tile():
    inputs, attributes = product(37, 100, 43, 4, 32, zeros=True)
    check_model(*with_weights("MatMulNBits", inputs, accuracy_level=4, **attributes))


def test_rounding_the_input_keeps_nan_and_yields_to_f64(tmp_path):
    inputs, attributes = product(3, 96, 20, 4, 32, zeros=True)
    inputs[0][1, :32] = 0
    (exact,) = check_op("MatMulNBits", inputs, accuracy_level=4, **attributes, **MS)
    model, feeds = with_weights("MatMulNBits", inputs, accuracy_level=4, **attributes)
    check_model(model, feeds)
    np.savez(tmp_path / "x.npz", **feeds)
    commands = f"input {tmp_path}/x.npz", "p y0", "precision f64", "run", "p y0"
    _, rounded, _, _, wide = ask(save(tmp_path, model), *commands)
    assert np.abs(rounded["values"] - exact).max() > 1e-3
    assert_close(np.float32(wide["values"]), exact)
    feeds["x0"][2, 40] = np.nan
    assert np.isnan(run_ours(model, feeds)[0]).all(1).tolist() == [False, False, True]


def test_a_projection_that_is_left_out():
    inputs, attributes = product(3, 32, 5, 4, 32)
    empty = [inputs[0], codes(0, 1, 16), scales(0, 1), None, None, floats(5)]
    check_op("MatMulNBits", empty, **attributes, **MS)


def dense_experts(fused=1):
    first, second = floats(5, 12 * fused, 8), floats(5, 8, 12)
    return [floats(2, 7, 8), floats(14, 5), first, floats(5, 12 * fused), second, floats(5, 8)]


@pytest.mark.parametrize(
    "index, activation", [(0, "relu"), (1, "gelu"), (2, "silu"), (3, "identity")]
)
def test_experts(index, activation):
    routing = {"k": 1 + index, "normalize_routing_weights": index % 2}
    check_op("MoE", dense_experts(), activation_type=activation, **routing, **MS)


def test_the_layouts_of_swiglu_agree():
    """onnxruntime's CPU has only the interleaved one."""
    x, router, first, bias, *second = inputs = dense_experts(fused=2)
    router[3] = 0
    expected = check_op("MoE", inputs, k=2, **SWIGLU, **MS)
    gate, linear = ([array[:, start::2] for array in (first, bias)] for start in (0, 1))
    halves = [np.concatenate(pair, 1) for pair in zip(gate, linear, strict=True)]
    for fusion, weights in (2, [*halves, *second]), (0, [*gate, *second, *linear]):
        attributes = SWIGLU | {"swiglu_fusion": fusion, "k": 2}
        assert_close(
            run_ours(*one_node("MoE", [x, router, *weights], **attributes, **MS)), expected
        )


def packed_experts(bits, block, zeros):
    inputs, points = [floats(6, 64), floats(6, 4)], []
    for columns, depth in (256, 64), (64, 128):
        blocks = [columns, depth // block] if block else [columns]
        scale = scales(4, *blocks) * 16 / 2**bits
        inputs += [codes(4, columns, depth * bits // 8), scale, floats(4, columns)]
        points.append(codes(4, *blocks[:-1], -(-blocks[-1] * bits // 8)))
    return inputs + ([None] * 3 + points if zeros else [])


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize(
    "bits, block, level", [(4, 0, 0), (8, 0, 0), (4, 32, 0), (4, 32, 4), (8, 32, 0), (2, 16, 0)]
)
def test_quantised_experts(bits, block, level, zeros):
    attributes = {"expert_weight_bits": bits, "accuracy_level": level, "k": 2, **SWIGLU}
    attributes |= {"block_size": block} if block else {}
    model, feeds = with_weights("QMoE", packed_experts(bits, block, zeros), fed=2, **attributes)
    assert_close(run_ours(model, feeds), run_onnxruntime(model, feeds))


@pytest.mark.parametrize("normalize", [0, 1])
def test_experts_mixed_by_other_weights(normalize):
    inputs = [*packed_experts(4, 0, False), *[None] * 6, scales(6, 4)]
    check_op("QMoE", inputs, k=3, normalize_routing_weights=normalize, **SWIGLU, **MS)


@pytest.mark.parametrize(
    "rule, queries, keys",
    [("gated_delta", 2, 2), ("gated", 8, 4), ("delta", 1, 4), ("linear", 4, 2)],
)
def test_linear_attention_with_shared_heads(rule, queries, keys):
    inputs = [floats(2, 5, queries * 8), floats(2, 5, keys * 8, seed=1) / 3, floats(2, 5, 24)]
    inputs += [floats(2, 4, 8, 6), -scales(2, 5, 4) if "gated" in rule else None]
    inputs += [20 * scales(2, 5, 4) if "delta" in rule else None]
    heads = {"q_num_heads": queries, "kv_num_heads": 4}
    check_op("LinearAttention", inputs, outputs=2, update_rule=rule, **heads, **MS)


@pytest.mark.parametrize(
    "x, state, attributes",
    [
        ((2, 6, 5), (2, 6, 3), {"ndim": 1, "activation": "silu", "state_window": 0}),
        ((2, 6, 2), None, {"dilation": 3}),
        ((2, 5, 2, 3), (2, 6, 2, 3), {"dilation": 2, "channels_last": 1}),
    ],
)
def test_causal_convolution(x, state, attributes):
    inputs = [floats(*x), floats(6, 1, 4), floats(6), state and floats(*state)]
    check_op("CausalConvWithState", inputs, outputs=2, **attributes, **MS)


@pytest.mark.parametrize(
    "shape, attributes",
    [
        ((2, 5, 32), {"num_heads": 2}),
        ((2, 3, 5, 16), {"mrope_layout": 1, "interleaved": 1, "scale": 0.5}),
        ((2, 5, 48), {"mrope_layout": 1, "num_heads": 2, "rotary_embedding_dim": 16}),
    ],
)
def test_multimodal_rotation(shape, attributes):
    positions = np.random.default_rng(0).integers(0, 20, (3, 2, 5))
    inputs = [floats(*shape), positions, floats(20, 8), floats(20, 8, seed=1)]
    check_op("MRotaryEmbedding", inputs, mrope_section=[4, 3, 1], **attributes, **MS)


X, OTHER = floats(2, 3, 8), floats(2, 3, 8, seed=1)


@pytest.mark.parametrize(
    "op, inputs, details",
    [
        ("LinearAttentionGate", [X, floats(8), floats(8, seed=1), OTHER], {"outputs": 2}),
        ("GatedRMSNorm", [X, floats(4), OTHER], {"epsilon": 0.1}),
        ("GatedRMSNorm", [X, floats(8), OTHER], {"activation": "sigmoid"}),
        ("GatedAdd", [X, OTHER, floats(2, 3, 1)], {}),
        ("GatherND", [X, np.int32([[1, 2], [0, 1]])], {}),
        ("GridSample", [floats(1, 2, 4, 5), floats(1, 3, 3, 2)], {"mode": "bicubic"}),
        ("Pad", [X, [0, 1, 2, 0, 0, 1], floats(1)], {}),
        ("Trilu", [X], {"upper": 0}),
        ("Trilu", [X, 1], {}),
        ("ExpandDims", [X, np.int32(-2)], {}),
        ("Range", [np.float32(0.5), np.float32(4)], {}),
        ("Range", [9, 2, -3], {}),
        ("Unique", [np.float32([2, 1, 1, 3, 2])], {"outputs": 3}),
    ],
)
def test_small_operators(op, inputs, details):
    check_op(op, inputs, **details, **MS)


PRODUCT, PACKING = product(1, 32, 2, 4, 32)
EXPERTS = packed_experts(4, 0, False)
STATE = {"outputs": 2, "state_window": 2}


@pytest.mark.parametrize(
    "op, inputs, details, name",
    [
        ("MatMulNBits", PRODUCT, PACKING | {"weight_prepacked": 1}, "weight_prepacked=1"),
        ("MoE", dense_experts(), {"use_sparse_mixer": 1}, "use_sparse_mixer=1"),
        ("QMoE", EXPERTS, {"quant_type": "fp4"}, 'quant_type="fp4"'),
        ("QMoE", EXPERTS, {"weights_prepacked": 1}, "weights_prepacked=1"),
        ("QMoE", EXPERTS, {"fc2_expert_weight_bits": 3}, "fc2_expert_weight_bits=3"),
        ("QMoE", [*EXPERTS, *[None] * 7, floats(4)], {}, "fc1_global_scale (input 15)"),
        ("CausalConvWithState", [X, floats(3, 1, 2)], STATE, "state_window=2"),
        (
            "LinearAttention",
            [X] * 3,
            STATE | {"q_num_heads": 1, "kv_num_heads": 1},
            "state_window=2",
        ),
        ("GatedAdd", [X, X, X, floats(8, 1)], {}, "gate_weight (input 3)"),
    ],
)
def test_what_we_lack_is_refused_by_name(op, inputs, details, name):
    assert f"{name} is not implemented" in op_error(op, inputs, **details, **MS)
