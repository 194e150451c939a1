import numpy as np
import pytest
from harness import F32, ask, floats, make_graph, make_model, node, save
from oracle import check_model, check_op, one_node, op_error, run_reference, write_inputs

MS = {"domain": "com.microsoft"}
i32 = np.int32


def operands(*shapes, dtype=np.float32):
    return [floats(*shape, seed=seed, dtype=dtype) for seed, shape in enumerate(shapes)]


def flags(*shape):
    seen = floats(*shape) > -0.7
    seen[..., 0] = True
    return seen


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("queries, keys", [(5, 7), (1, 40), (210, 300), (260, 520)])
def test_grouped_heads(dtype, queries, keys):
    inputs = operands((2, 6, queries, 16), (2, 3, keys, 16), (2, 3, keys, 9), dtype=dtype)
    check_op("Attention", [*inputs, flags(2, 1, queries, keys)], run_reference, opset=23)


@pytest.mark.parametrize("mode", [1, 2, 3])
def test_past_and_stages(mode):
    shapes = (2, 9, 32), (2, 9, 16), (2, 9, 10), (4, 9, 20), (2, 2, 11, 8), (2, 2, 11, 5)
    attributes = {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1, "softcap": 1.5, "scale": 0.4}
    check_op(
        "Attention",
        operands(*shapes),
        run_reference,
        outputs=4,
        opset=24,
        qk_matmul_output_mode=mode,
        **attributes,
    )


def test_short_mask_and_lengths():
    inputs = operands((2, 2, 3, 4), (2, 2, 9, 4), (2, 2, 9, 4), (2, 1, 3, 7))
    check_op("Attention", [*inputs, None, None, np.array([7, 2])], run_reference, opset=24)
    message = op_error("Attention", [*inputs, None, None, np.array([7, 10])], opset=24)
    assert "element [1] of input 6 is 10, and there are 9 keys" in message


@pytest.mark.parametrize("batch, queries, keys", [(0, 3, 4), (2, 0, 4), (2, 3, 0)])
def test_empty(batch, queries, keys):
    inputs = operands((batch, 2, queries, 4), (batch, 1, keys, 4), (batch, 1, keys, 5))
    check_op("Attention", inputs, [np.zeros((batch, 2, queries, 5), np.float32)], opset=23)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 150, 24), (2, 150, 72)])
def test_rotary(interleaved, shape):
    x, positions = floats(*shape), np.random.default_rng(0).integers(0, 160, (2, 150))
    for width in 0, 16:
        tables = operands(*[(160, width // 2 or 12)] * 2)
        attributes = {"interleaved": interleaved, "rotary_embedding_dim": width}
        check_op("RotaryEmbedding", [x, *tables, positions], opset=23, num_heads=3, **attributes)
        for given in positions, np.array([7]):
            check_op(
                "RotaryEmbedding",
                [x, given, *tables],
                num_heads=3 if width else 0,
                **attributes,
                **MS,
            )


def flex_model(**modifiers):
    inputs = dict(zip("qkv", operands((2, 4, 5, 8), (2, 2, 7, 8), (2, 2, 7, 3)), strict=True))
    flex = node("FlexAttention", "q k v", "y", domain="ai.onnx.preview", **modifiers)
    return make_model([flex], inputs, "y", opset=25, domains={"ai.onnx.preview": 1}), inputs


SCORE_MOD = make_graph([node("Tanh", "s", "capped")], {"s": (F32, None)}, "capped")
PROB_MOD = make_graph(
    [node("Sqrt", "p", "root"), node("Neg", "root", "minus"), node("Add", "minus p", "mixed")],
    {"p": (F32, None)},
    "mixed",
)


def test_flex_runs_both_subgraphs_as_frames(tmp_path):
    model, inputs = flex_model(score_mod=SCORE_MOD, prob_mod=PROB_MOD)
    check_model(model, inputs, run_reference)
    path, options = save(tmp_path, model), write_inputs(tmp_path, inputs)
    forward = ask(path, *["step"] * 5, options=options)
    assert [reply["stop"]["node"]["op"] for reply in forward] == [
        "Tanh",
        "Sqrt",
        "Neg",
        "Add",
        "FlexAttention",
    ]
    there, again = ask(
        path, "step 3", "print minus", "run", "back 3", "step", "print minus", options=options
    )[1::4]
    assert there["values"] == again["values"]


def test_flex_modifier_must_keep_the_shape(tmp_path):
    flat = make_graph([node("Flatten", "s", "flat")], {"s": (F32, None)}, "flat")
    model, inputs = flex_model(prob_mod=flat)
    reply = ask(save(tmp_path, model), "run", options=write_inputs(tmp_path, inputs), code=3)[0]
    assert "prob_mod gives f32[2,140], and must give f32[2,4,5,7]" in reply["error"]


@pytest.mark.parametrize(
    "rule, decay, beta",
    [("linear", 0, 0), ("gated", 40, 0), ("delta", 0, 1), ("gated_delta", 2, 2)],
)
def test_linear_attention(rule, decay, beta):
    q, k, v, state = operands((2, 30, 80), (2, 30, 40), (2, 30, 38), (2, 2, 20, 19))
    gates = [
        -np.abs(floats(2, 30, decay)) if decay else None,
        np.abs(floats(2, 30, beta)) / 3 if beta else None,
    ]
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule}
    check_op(
        "LinearAttention", [q, k / 5, v, state, *gates], run_reference, outputs=2, opset=27, **heads
    )


@pytest.mark.parametrize("count", [2, 4])
def test_causal_convolution(count):
    inputs = operands((2, 9, 70), (9, 1, 4), (9,), (2, 9, 3))[:count]
    check_op("CausalConvWithState", inputs, run_reference, outputs=2, opset=27, activation="silu")


def masks(length, total):
    seen = [flags(2, total), flags(2, length, total)]
    return [None, i32([total, 3]), i32([total, 5, 0, 2]), *(mask.astype(i32) for mask in seen)]


@pytest.mark.parametrize("kind", range(5))
def test_fused_attention(kind):
    x, w, bias, past, extra = operands(
        (2, 33, 20), (20, 72), (72,), (2, 2, 3, 6, 8), (1, 3, 33, 39)
    )
    inputs = [x, w / 4, bias, masks(33, 33)[kind]]
    check_op("Attention", inputs, num_heads=3, qkv_hidden_sizes=[18, 18, 36], scale=0.3, **MS)
    inputs[3] = masks(33, 39)[kind]
    check_op("Attention", [*inputs, past], outputs=2, num_heads=3, unidirectional=1, **MS)
    inputs[3] = masks(33, 33)[kind]
    check_op(
        "Attention", [*inputs, None, extra[..., :33]], num_heads=3, mask_filter_value=-2.0, **MS
    )


def test_quantized_attention():
    random = np.random.default_rng(0)
    x, w = (
        random.integers(0, 256, (2, 9, 20), np.uint8),
        random.integers(-64, 64, (20, 72), np.int8),
    )
    bias, past = operands((72,), (2, 2, 3, 6, 8))
    scales = [np.float32(0.01), np.abs(floats(72)) / 100]
    inputs = [x, w, bias, *scales, i32([15, 4]), np.uint8(125), w[0] // 9, past]
    check_op("QAttention", inputs, outputs=2, num_heads=3, unidirectional=1, **MS)


@pytest.mark.parametrize("kind", range(5))
def test_multi_head(kind):
    q, k, v, bias, extra = operands((2, 9, 24), (2, 13, 24), (2, 13, 15), (63,), (2, 1, 9, 13))
    mask = masks(9, 13)[kind] if kind != 2 else None
    check_op("MultiHeadAttention", [q, k, v, bias, mask, extra], num_heads=3, **MS)
    inputs = operands(*[(2, 9, 24)] * 3, (72,), *[(2, 3, 4, 8)] * 2)
    inputs[4:4] = mask, None
    check_op("MultiHeadAttention", inputs, outputs=3, num_heads=3, unidirectional=1, **MS)
    model, feeds = one_node("MultiHeadAttention", inputs, outputs=4, num_heads=3, **MS)
    model.graph.output[3].type.tensor_type.elem_type = F32
    check_model(model, feeds)
    cached = operands((2, 9, 24), (2, 3, 13, 8), (2, 3, 13, 8), (72,))
    check_op("MultiHeadAttention", [*cached, mask], num_heads=3, **MS)


def group_inputs(batch, recent, cached, lengths, packed=False):
    q, k, v = operands((batch, recent, 128), *[(batch, recent, 64)] * 2)
    past = operands(*[(batch, 2, cached, 32)] * 2) if cached else [None, None]
    new = [np.concatenate([q, k, v], -1), None, None] if packed else [q, k, v]
    return [*new, *past, i32(lengths) - 1, i32(max(lengths))]


GROUP = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3, **MS}
STEPS = [(2, 40, 0, [40, 40]), (2, 1, 9, [10, 6]), (1, 5, 7, [12]), (2, 1, 30, [8, 11])]


@pytest.mark.parametrize("step", STEPS)
def test_group_query(step):
    batch, recent, _, lengths = step
    inputs, tables = group_inputs(*step), operands((50, 16), (50, 16))
    check_op("GroupQueryAttention", inputs, local_window_size=4, softcap=2.0, **GROUP)
    check_op(
        "GroupQueryAttention",
        group_inputs(*step, packed=True) + tables,
        do_rotary=1,
        smooth_softmax=1,
        **GROUP,
    )
    positions = np.arange(batch * recent).reshape(batch, recent) % 9 + 3
    rest = [
        *(table[:, :8] for table in tables),
        positions,
        floats(1, 4, recent, max(lengths)),
        floats(4),
    ]
    check_op("GroupQueryAttention", inputs + rest, do_rotary=1, rotary_interleaved=1, **GROUP)
    # Beyond a shorter entry's keys, onnxruntime leaves the scores uninitialised.
    for stage in (1, 2) if len(set(lengths)) == 1 else ():
        check_op(
            "GroupQueryAttention",
            inputs,
            qk_output=stage,
            softcap=2.0,
            local_window_size=3,
            **GROUP | {"outputs": 4},
        )


def test_group_query_never_reads_the_unused_cache():
    inputs = group_inputs(2, 1, 30, [8, 11])
    expected = check_op("GroupQueryAttention", inputs, **GROUP)
    inputs[3][:, :, 10:] = inputs[4][:, :, 10:] = np.nan
    check_op("GroupQueryAttention", inputs, expected, **GROUP)


def test_symbolic_cache_length(tmp_path):
    shapes = {"q": ["b", 2, "s", 4], "past": ["b", 2, "p", 4]}
    attention = node("Attention", ["q", "q", "q", "", "past", "past"], "y keys values")
    model = make_model(
        [attention], {name: (F32, shape) for name, shape in shapes.items()}, "keys", opset=23
    )
    facts = {fact["name"]: fact for fact in ask(save(tmp_path, model), "shapes")[0]["tensors"]}
    assert facts["keys"]["shape"] == ["b", 2, "p+s", 4]


Q, X, W = floats(1, 4, 3, 8), floats(1, 3, 8), floats(8, 24)
NEW, TWO = {"opset": 24}, {"num_heads": 2, **MS}


@pytest.mark.parametrize(
    "op, inputs, details, message",
    [
        ("Attention", [Q, Q[:, :3], Q[:, :3]], NEW, "4 heads of queries cannot share 3"),
        ("Attention", [Q, Q[..., :5], Q], NEW, "differ in head size: 8 against 5"),
        ("Attention", [X, X, X], NEW, "an attribute must give its number of heads"),
        ("Attention", [Q, Q, Q, floats(3, 4)], NEW, "the mask covers 4 keys, and there are 3"),
        ("Attention", [Q, Q, Q, floats(2, 3)], NEW, "must broadcast to [1,4,3,3]"),
        ("Attention", [Q, Q, Q, None, Q], NEW, "come together"),
        ("Attention", [X, W], TWO | {"num_heads": 3}, "24 of input 1 does not split"),
        ("Attention", [X, W], TWO | {"do_rotary": 1}, "not implemented"),
        ("Attention", [X, W, None, i32([[1, 1]])], TWO, "[1,2], and must have [1,3]"),
        ("MultiHeadAttention", [X], TWO, "not implemented"),
        ("RotaryEmbedding", [Q, W[:, :4], W[:, :4], [[0, 8, 1]]], NEW, "[0,1] is at position 8"),
        ("RotaryEmbedding", [Q, W, W, [[0, 1, 2]]], NEW, "must have [8,4]"),
        ("GroupQueryAttention", group_inputs(1, 1, 4, [9]), GROUP, "must be from 0 to 4"),
        (
            "GroupQueryAttention",
            group_inputs(1, 1, 4, [5]),
            GROUP | {"do_rotary": 1},
            "needs inputs",
        ),
        (
            "LinearAttention",
            [X, X, X],
            {"opset": 27, "outputs": 2, "q_num_heads": 2, "kv_num_heads": 2},
            "needs decay",
        ),
    ],
)
def test_errors(op, inputs, details, message):
    assert message in op_error(op, inputs, **details)
