"""Attention, quantised products and Einsum as models of one node, and two small networks of them.
Sizes lie on both sides of each choice that a kernel makes, as in kernel_cases.py."""

import numpy as np
from harness import make_model, node, to_tensor
from kernel_cases import either, ints, numbers, unaligned
from oracle import one_node

MICROSOFT = {"domain": "com.microsoft"}
BYTES = np.uint8, np.int8


def whole(random, dtype, shape):
    limits = np.iinfo(dtype)
    return np.asarray(random.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def scales_of(random, dtype, shape):
    return np.asarray(random.random(shape) / 20 + 0.01).astype(dtype)


def angles(dtype, rows, pairs):
    turns = np.arange(rows)[:, None] / 100 ** (np.arange(pairs) / pairs)
    return [np.cos(turns).astype(dtype), np.sin(turns).astype(dtype)]


def rotations(random, dtype):
    for index, (size, width) in enumerate([(8, 8), (64, 64), (7, 4), (20, 6)]):
        how = {"interleaved": index % 2, "rotary_embedding_dim": width}
        tables, positions = angles(dtype, 50, width // 2), random.integers(0, 50, (2, 5))
        own = [table[positions] for table in tables]
        for x in numbers(random, dtype, (2, 3, 5, size)), numbers(random, dtype, (2, 5, 3 * size)):
            how["num_heads"] = 3
            yield either(random, "RotaryEmbedding", [x, *tables, positions], opset=23, **how)
            yield one_node("RotaryEmbedding", [x, *own], opset=23, **how)
            start = positions if index < 2 else ints(9)
            yield one_node("RotaryEmbedding", [x, start, *tables], **MICROSOFT, **how)


def grouped(random, dtype, recent, keys, rows, size=16, more=(), packed=False, **how):
    """GroupQueryAttention with `recent` new tokens, after which each entry has its `keys`, and a
    cache of `rows` rows. `more` holds the inputs from the tables of angles on."""
    batch, heads = len(keys), (6, 2, 2)
    parts = [numbers(random, dtype, (batch, recent, count * size)) for count in heads]
    parts = [np.concatenate(parts, 2), None, None] if packed else parts
    shape = batch, 2, rows, size
    past = [
        whole(random, np.int8, shape) if "k_quant_type" in how else numbers(random, dtype, shape)
        for _ in range(2)
    ]
    lengths = [np.int32(keys) - 1, np.int32(max(*keys, recent))]
    how |= {"num_heads": 6, "kv_num_heads": 2, "outputs": 4 if "qk_output" in how else 3}
    return one_node("GroupQueryAttention", [*parts, *past, *lengths, *more], **MICROSOFT, **how)


def grouped_attention(random, dtype):
    def case(*arguments, **details):
        return grouped(random, dtype, *arguments, **details)

    def given(*shape):
        return numbers(random, dtype, shape)

    tables, gaps = angles(dtype, 40, 4), [None] * 3
    yield case(7, [7], 0, packed=True, more=tables, do_rotary=1)
    yield case(5, [5, 2, 2, 4], 0)
    yield case(1, [9, 9, 4], 8, more=tables, do_rotary=1, rotary_interleaved=1)
    yield case(3, [11], 30, size=6, softcap=2.0, scale=0.7)
    yield case(1, [600], 599, size=8)
    yield case(40, [90], 50, local_window_size=9)
    yield case(
        60, [200, 200], 140, size=4
    )  # a small workspace holds less than one matrix of scores
    yield case(2, [7, 5], 6, more=[*tables, random.integers(0, 40, (2, 2))], do_rotary=1)
    yield case(2, [9, 6], 8, more=[*gaps, given(2, 1, 2, 9), given(6)], qk_output=1)
    yield case(2, [9, 6], 8, more=[*gaps, given(1, 6, 2, 9)], qk_output=2, smooth_softmax=1)
    yield case(3, [8], 5, causal=0)
    yield case(2, [7], 5, more=[None] * 7 + [given(16), given(16)])
    for keys in [5, 3], [7, 12], [14, 9]:
        yield case(1, keys, 6, local_window_size=4, sliding_window_cache=1)
    for kind, count in ("PER_TENSOR", 1), ("PER_CHANNEL", 32):
        steps = [scales_of(random, np.float32, count) for _ in range(2)]
        how = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": 8}
        yield case(2, [7, 6], 5, more=[None] * 5 + steps, **how)


def other_attention(random, dtype):
    def given(*shape):
        return numbers(random, dtype, shape)

    qkv, past = (
        [given(2, 5, 24), given(2, 7, 24), given(2, 7, 12)],
        [given(2, 3, 4, 8), given(2, 3, 4, 4)],
    )
    how = {"num_heads": 3, **MICROSOFT}
    masks = [np.int32([7, 3]), np.int32([7, 5, 1, 2]), None]
    masks += [np.int32(random.random(shape) < 0.7) for shape in [(2, 7), (2, 5, 7)]]
    for mask in masks:
        yield one_node("MultiHeadAttention", [*qkv, given(60), mask], **how)
    cached = [*qkv, None, None, given(1, 3, 5, 11), *past]
    yield one_node("MultiHeadAttention", cached, outputs=4, **how)
    yield one_node("MultiHeadAttention", [qkv[0], *past], **how)
    yield one_node("MultiHeadAttention", [qkv[0]] * 3, unidirectional=1, **how)
    projected = [given(2, 5, 16), given(16, 72) / dtype.type(4), given(72), np.int32([9, 6])]
    yield one_node("Attention", [*projected, given(2, 2, 3, 4, 8)], outputs=2, **how)
    codes = [whole(random, np.uint8, (2, 5, 16)), whole(random, np.int8, (16, 72)), given(72)]
    steps = [dtype.type(0.01), scales_of(random, dtype, 72) / dtype.type(10)]
    yield one_node("QAttention", [*codes, *steps, np.int32([5, 3]), np.uint8(128)], **how)
    ids = [np.int32(random.integers(0, top, (2, 5))) for top in (30, 2, 2)]
    tables = [given(30, 16), given(8, 16), given(2, 16), given(16), given(16)]
    yield one_node("EmbedLayerNormalization", [*ids[:2], *tables, ids[2]], outputs=3, **MICROSOFT)
    heads, seen = (
        [given(2, 4, 5, 8), given(2, 2, 7, 8), given(2, 2, 7, 6)],
        random.random((5, 7)) < 0.6,
    )
    seen[2] = False
    for stage, mask in enumerate([None, given(2, 1, 5, 7), given(4, 5, 7), seen]):
        details = {"qk_matmul_output_mode": stage, "softcap": 3.0, "is_causal": stage % 2}
        yield one_node("Attention", [*heads, mask], outputs=4, opset=23, **details)


def attention(random, dtype):
    for part in rotations, grouped_attention, other_attention:
        yield from part(random, dtype)


def einsums(random, dtype):
    sizes = dict(zip("bhijkd", (2, 3, 5, 17, 4, 8), strict=True))
    equations = "bhid,bhjd->bhij bhij,bjhd->bihd ij,jk,kd->di ii->i ii ijk->j i,j->ij bij,k->jb"
    for equation in equations.split():
        terms = equation.split("->")[0].split(",")
        inputs = [numbers(random, dtype, [sizes[letter] for letter in term]) for term in terms]
        yield either(random, "Einsum", inputs, equation=equation)
    yield one_node("Einsum", [np.zeros((3, 0), dtype), np.zeros((0, 2), dtype)], equation="ij,jk")


def packed_weights(random, dtype, depth, columns, bits, block_size, zeros=None):
    """MatMulNBits's inputs 1 to 3 and its attributes. `zeros` is "codes" or "numbers"."""
    blocks = -(-depth // block_size)
    codes = whole(random, np.uint8, (columns, blocks, block_size * bits // 8))
    given = {
        None: None,
        "codes": whole(random, np.uint8, (columns, -(-blocks * bits // 8))),
        "numbers": (random.random((columns, blocks)) * 2**bits).astype(dtype),
    }
    how = {"K": depth, "N": columns, "bits": bits, "block_size": block_size}
    return [codes, scales_of(random, dtype, (columns, blocks)), given[zeros]], how


def packed_product(x, weights, groups=None, bias=None, **how):
    """The codes are a weight, since no product with codes that are fed is rounded to int8."""
    model, feeds = one_node("MatMulNBits", [x, *weights, groups, bias], **MICROSOFT, **how)
    model.graph.initializer.append(to_tensor(feeds.pop("x1"), "x1"))
    del model.graph.input[1]
    return model, feeds


def with_unaligned_codes(x, weights, **how):
    codes, *others = weights
    names = "x", "long", "scales", "zeros"
    inputs = dict(zip(names, [x, np.insert(codes.ravel(), 0, 0), *others], strict=True))
    nodes = [
        node("Slice", "long one end", "part"),
        node("Reshape", "part shape", "codes"),
        node("MatMulNBits", "x codes scales zeros", "y", **MICROSOFT, **how),
    ]
    places = {"one": ints(1), "end": ints(codes.size + 1), "shape": ints(*codes.shape)}
    return make_model(nodes, inputs, "y", places, domains={"com.microsoft": 1}), inputs


# Rows, depth, columns and the size of a block.
PACKED_SIZES = [
    (1, 576, 40, 32),
    (8, 48, 33, 16),
    (19, 300, 7, 128),
    (3, 1100, 70, 512),
    (9, 37, 5, 64),
]


def packed(random, dtype):
    for index, (rows, depth, columns, block_size) in enumerate(PACKED_SIZES * 3):
        bits, zeros = (2, 4, 8)[index // 5], (None, "codes", "numbers")[index % 3]
        weights, how = packed_weights(random, dtype, depth, columns, bits, block_size, zeros)
        x = numbers(random, dtype, (1, rows, depth))
        bias = numbers(random, dtype, columns) if index % 2 else None
        yield packed_product(x, weights, bias=bias, **how)
    weights, how = packed_weights(random, dtype, 64, 9, 4, 16, "codes")
    x = numbers(random, dtype, (2, 64))
    yield packed_product(x, weights, np.int32(random.integers(0, 4, 64)), **how)
    yield packed_product(x, weights, accuracy_level=4, **how)
    yield with_unaligned_codes(x, weights, **how)
    weights, how = packed_weights(
        random, dtype, 300, 200, 4, 32
    )  # more than a small workspace holds
    yield packed_product(numbers(random, dtype, (9, 300)), weights, **how)


def gathered(random, dtype):
    for bits in 2, 4, 8:
        table, steps = whole(random, np.uint8, (20, 10 * bits)), scales_of(random, dtype, (20, 5))
        for zeros in None, whole(random, np.uint8, (20, -(-5 * bits // 8))):
            inputs = [table, random.integers(-20, 20, (2, 3)), steps, zeros]
            yield one_node("GatherBlockQuantized", inputs, bits=bits, block_size=16, **MICROSOFT)
    for kind, low in ("int4", -8), ("uint4", 0):
        table, zeros = (
            random.integers(low, low + 16, (20, width)).astype(kind) for width in (40, 3)
        )
        inputs = [table, ints(3, -1), scales_of(random, dtype, (20, 3)), zeros]
        yield one_node("GatherBlockQuantized", inputs, block_size=16, **MICROSOFT)
    inputs = [whole(random, np.uint8, (40, 6)), ints(39, 0, -20), scales_of(random, dtype, (3, 6))]
    how = {"bits": 8, "block_size": 16, "quantize_axis": 0}
    yield one_node("GatherBlockQuantized", inputs, **how, **MICROSOFT)


def rounded_products(random, dtype):
    for index, (rows, depth, columns, block_size) in enumerate(PACKED_SIZES * 3):
        bits, zeros = (2, 4, 8)[index // 5], (None, "codes")[index % 2]
        block_size = min(max(block_size, 32), 128) if bits == 2 else block_size
        weights, how = packed_weights(random, dtype, depth, columns, bits, block_size, zeros)
        x = numbers(random, dtype, (rows, depth))
        if rows > 3:
            x[0, 5], x[1, -1], x[2], x[3, :32] = np.nan, np.inf, 0, 1e-40
        bias = numbers(random, dtype, columns) if index % 3 else None
        yield packed_product(x, weights, bias=bias, accuracy_level=4, **how)


def integer_products(random):
    # The shapes of the sides, and of their zero points.
    shapes = [
        ((1, 1), (1, 1), None, None),
        ((70, 132), (132, 68), (), ()),
        ((65, 67), (67, 129), (65,), (129,)),
        ((2, 3, 5, 64), (64, 7), (2, 3, 5, 1), None),
        ((2, 1, 5, 9), (3, 9, 4), (5,), (3, 1, 4)),
        ((30,), (2, 30, 8), (1,), (8,)),
        ((4, 30), (30,), None, ()),
        ((3, 0), (0, 5), (), ()),
    ]
    for index, (left, right, *zeros) in enumerate(shapes * 2):
        types = BYTES[index // 8], BYTES[index % 2]
        a, b = whole(random, types[0], left), whole(random, types[1], right)
        p, q = (
            None if z is None else whole(random, t, z) for t, z in zip(types, zeros, strict=True)
        )
        yield (unaligned if index % 5 == 1 else one_node)("MatMulInteger", [a, b, p, q])
    deep = np.full((2, 40000), 255, np.uint8)  # whose sums wrap
    yield one_node("MatMulInteger", [deep, np.full((40000, 3), -128, np.int8), None, np.int8(127)])


def scaled_products(random, dtype):
    for kind in BYTES:
        a, b = whole(random, kind, (2, 9, 40)), whole(random, np.int8, (40, 12))
        zero, zeros = whole(random, kind, ()), whole(random, np.int8, 12)
        step, steps = scales_of(random, dtype, ()), scales_of(random, dtype, 12)
        sides, bias = [a, step, zero, b, steps, zeros], numbers(random, dtype, 12)
        yield one_node("QLinearMatMul", [*sides, dtype.type(2), zero])
        yield one_node("MatMulIntegerToFloat", [a, b, step, steps, zero, zeros, bias], **MICROSOFT)
        if dtype == np.float32:
            x = numbers(random, dtype, a.shape)
            yield one_node("DynamicQuantizeMatMul", [x, b, steps, zeros, bias], **MICROSOFT)
            turned = [a[0], step, zero, b.T, steps, zeros, np.int32(random.integers(-999, 999, 12))]
            yield one_node("QGemm", turned, transB=1, alpha=0.5, **MICROSOFT)
            yield one_node("QGemm", [*turned, dtype.type(2), zero], transB=1, **MICROSOFT)


def integer_convolutions(random):
    windows = [
        ([41], [3], {"pads": [2, 1], "strides": [2]}),
        ([19, 18], [3, 3], {"pads": [1, 0, 1, 2], "dilations": [1, 2]}),
        ([4, 5, 3], [2, 3, 2], {"pads": [1] * 6, "strides": [1, 2, 1]}),
    ]
    for index, (image, kernel, how) in enumerate(windows * 2):
        groups, inputs, kind = 1 + index % 2, 90 if index < 3 else 2, BYTES[index % 2]
        x = whole(random, kind, (3, groups * inputs, *image))
        w = whole(random, np.int8, (groups * 5, inputs, *kernel))
        zero, zeros = whole(random, kind, ()), whole(random, np.int8, groups * 5)
        yield one_node(
            "ConvInteger", [x, w, *([zero, zeros] if index else [])], group=groups, **how
        )
        steps, bias = (
            scales_of(random, np.float32, len(w)),
            np.int32(random.integers(-999, 999, len(w))),
        )
        parts = [x, np.float32(0.1), zero, w, steps, zeros, np.float32(9), zero, bias]
        yield one_node("QLinearConv", parts, group=groups, **how)


def dynamic_scales(random):
    for count in 1, 3, 4096, 4099, 70001:
        x = numbers(random, np.float32, count)
        yield one_node("DynamicQuantizeLinear", [x], outputs=3)
        yield unaligned("DynamicQuantizeLinear", [abs(x) * (-1) ** count], outputs=3)
    for special in 0, np.nan, -np.nan, np.inf:
        x = np.zeros(5000, np.float32)
        x[4500] = special
        yield one_node("DynamicQuantizeLinear", [x], outputs=3)


def quantized(random, dtype):
    """All of these give the CPU's results to the bit."""
    for part in gathered, rounded_products, scaled_products:
        yield from part(random, dtype)
    if dtype == np.float32:
        yield from integer_products(random)
        yield from integer_convolutions(random)
        yield from dynamic_scales(random)


WIDTH, WORDS, HEAD = 64, 50, 16


def decoder(random, dtype, four_bits=False, prompt=6):
    """Two layers of Llama as onnxruntime's builder writes them, with an empty cache."""
    weights = dict(zip(("cos", "sin"), angles(dtype, 300, HEAD // 2), strict=True))
    weights |= {"gain": np.ones(WIDTH, dtype), "axis": ints(1), "one": np.int64(1)}
    int32 = to_tensor(np.int32(0)).data_type

    def product(x, y, depth, columns):
        if not four_bits:
            weights[f"{y}.w"] = numbers(random, dtype, (depth, columns)) / dtype.type(depth**0.5)
            return node("MatMul", f"{x} {y}.w", y)
        (weights[f"{y}.w"], weights[f"{y}.s"], _), how = packed_weights(
            random, dtype, depth, columns, 4, 32
        )
        return node("MatMulNBits", f"{x} {y}.w {y}.s", y, accuracy_level=4, **MICROSOFT, **how)

    def add_and_norm(x, skip, y):
        outputs = [y, "", "", f"{y}.sum"]
        return node("SkipSimplifiedLayerNormalization", f"{x} {skip} gain", outputs, **MICROSOFT)

    if four_bits:
        weights["table"] = whole(random, np.uint8, (WORDS, WIDTH // 2))
        weights["steps"] = scales_of(random, dtype, (WORDS, WIDTH // 32))
        embed = node(
            "GatherBlockQuantized", "table input_ids steps", "x0.sum", block_size=32, **MICROSOFT
        )
    else:
        weights["table"] = numbers(random, dtype, (WORDS, WIDTH))
        embed = node("Gather", "table input_ids", "x0.sum")
    nodes = [
        node("ReduceSum", "attention_mask axis", "keys", keepdims=0),
        node("Sub", "keys one", "last64"),
        node("Cast", "last64", "last", to=int32),
        node("Shape", "attention_mask", "sizes"),
        node("Gather", "sizes one", "total64"),
        node("Cast", "total64", "total", to=int32),
        embed,
        node("SimplifiedLayerNormalization", "x0.sum gain", "x0"),
    ]
    inputs = {
        "input_ids": random.integers(0, WORDS, (1, prompt)),
        "attention_mask": np.ones((1, prompt), np.int64),
    }
    outputs = ["logits"]
    for i in range(2):
        past, present = (
            [f"{name}.{i}.{side}" for side in ("key", "value")]
            for name in ("past_key_values", "present")
        )
        inputs |= {name: np.zeros((1, 2, 0, HEAD), dtype) for name in past}
        outputs += present
        operands = [f"qkv{i}", "", "", *past, "last", "total", "cos", "sin"]
        how = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, **MICROSOFT}
        nodes += [
            product(f"x{i}", f"qkv{i}", WIDTH, 8 * HEAD),
            node("GroupQueryAttention", operands, [f"mixed{i}", *present], **how),
            product(f"mixed{i}", f"attended{i}", WIDTH, WIDTH),
            add_and_norm(f"attended{i}", f"x{i}.sum", f"h{i}"),
            product(f"h{i}", f"up{i}", WIDTH, 96),
            node("Sigmoid", f"up{i}", f"gate{i}"),
            node("Mul", f"up{i} gate{i}", f"bent{i}"),
            product(f"bent{i}", f"down{i}", 96, WIDTH),
            add_and_norm(f"down{i}", f"h{i}.sum", f"x{i + 1}"),
        ]
    nodes.append(product("x2", "logits", WIDTH, WORDS))
    model = make_model(nodes, inputs, " ".join(outputs), weights, domains={"com.microsoft": 1})
    for port, axis in zip(model.graph.input, ["new", "all", *["past"] * 4], strict=True):
        port.type.tensor_type.shape.dim[2 if axis == "past" else 1].dim_param = axis
    return model, inputs


def int8_encoder(random):
    """A layer of BERT as onnxruntime's dynamic quantiser leaves it."""
    weights = {"table": whole(random, np.uint8, (WORDS, WIDTH)), "step": np.float32(0.01)}
    weights |= {"middle": np.uint8(128), "gain": np.ones(WIDTH, np.float32)}

    def product(x, y, depth, columns):
        weights[f"{y}.w"] = whole(random, np.int8, (depth, columns))
        weights[f"{y}.ws"], weights[f"{y}.wz"] = np.float32(0.002), np.int8(3)
        return [
            node("DynamicQuantizeLinear", x, f"{y}.q {y}.s {y}.z"),
            node("MatMulInteger", f"{y}.q {y}.w {y}.z {y}.wz", f"{y}.sums"),
            node("Cast", f"{y}.sums", f"{y}.floats", to=to_tensor(np.float32(0)).data_type),
            node("Mul", f"{y}.s {y}.ws", f"{y}.both"),
            node("Mul", f"{y}.floats {y}.both", y),
        ]

    nodes = [
        node("Gather", "table ids", "codes"),
        node("DequantizeLinear", "codes step middle", "x"),
        *product("x", "qkv", WIDTH, 3 * WIDTH),
        node("Split", "qkv", "q k v", axis=2, num_outputs=3),
        node("MultiHeadAttention", "q k v", "mixed", num_heads=4, **MICROSOFT),
        node("SkipLayerNormalization", "mixed x gain gain", "normal", **MICROSOFT),
        *product("normal", "wide", WIDTH, 100),
        node("Gelu", "wide", "bent"),
        *product("bent", "y", 100, WIDTH),
    ]
    inputs = {"ids": random.integers(0, WORDS, (2, 9))}
    return make_model(nodes, inputs, "y", weights, domains={"com.microsoft": 1}), inputs


def decoders(random, dtype):
    return [decoder(random, dtype)]


FAMILIES = {family.__name__: family for family in (attention, einsums, packed, quantized, decoders)}
