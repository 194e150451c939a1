import numpy as np
import pytest
from harness import floats
from oracle import check_model, check_op, one_node, op_error

MS = {"domain": "com.microsoft"}


@pytest.mark.parametrize(
    "name, numbers",
    [
        ("Relu", []),
        ("Tanh", []),
        ("LeakyRelu", [0.3]),
        ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.1, 0.4]),
    ],
)
def test_conv(name, numbers):
    inputs = [floats(2, 6, 19, 18), floats(8, 3, 3, 3) / 3, floats(8), floats(2, 8, 10, 18)]
    attributes = {"activation_params": numbers} if numbers else {}
    attributes |= {"activation": name, "group": 2, "pads": [1] * 4, "strides": [2, 1]}
    for count in 2, 4:
        check_op("FusedConv", inputs[:count], **attributes, **MS)


@pytest.mark.parametrize(
    "name, numbers",
    [("Relu", {}), ("LeakyRelu", {"alpha": 0.2}), ("Selu", {"alpha": 1.5, "gamma": 0.7})],
)
def test_gemm(name, numbers):
    attributes = {f"activation_{key}": number for key, number in numbers.items()}
    inputs = [floats(40, 70), floats(50, 70), floats(50)]
    check_op(
        "FusedGemm", inputs, activation=name, transB=1, alpha=0.1, beta=2.0, **attributes, **MS
    )


@pytest.mark.parametrize(
    "a, b, flags",
    [
        ((3, 40, 50), (50, 9), ""),
        ((3, 50, 40), (3, 9, 50), "transA transB"),
        ((50,), (9, 50), "transA transB"),
        ((7, 2, 3, 5), (5, 2, 3, 4), "transBatchA transBatchB"),
        ((5, 2, 3, 7), (4, 2, 3, 5), "transBatchA transBatchB transA transB"),
    ],
)
def test_matmul(a, b, flags):
    check_op(
        "FusedMatMul", [floats(*a), floats(*b)], alpha=0.3, **dict.fromkeys(flags.split(), 1), **MS
    )


def test_transpose_matmul():
    check_op("TransposeMatMul", [floats(5, 3), floats(5, 4)], transA=1, **MS)


@pytest.mark.parametrize(
    "op, count", [("Gelu", 1), ("FastGelu", 1), ("FastGelu", 2), ("BiasGelu", 2), ("QuickGelu", 1)]
)
def test_gelu(op, count):
    check_op(op, [floats(3, 70, 99) * 3, floats(99)][:count], **MS)


@pytest.mark.parametrize("skip", [(2, 90, 130), (1, 90, 130), (90, 130)])
@pytest.mark.parametrize("op, count", [("", 3), ("", 5), ("Simplified", 3), ("Simplified", 4)])
def test_skip(op, count, skip):
    inputs = [floats(2, 90, 130, seed=1), floats(*skip), *(floats(130, seed=i) for i in range(3))]
    model, feeds = one_node(
        f"Skip{op}LayerNormalization", inputs[:count], outputs=4, epsilon=0.1, **MS
    )
    model.graph.node[0].output[1:3] = "", ""
    del model.graph.output[1:3]
    check_model(model, feeds)


@pytest.mark.parametrize("centered", [True, False])
def test_skip_statistics(centered):
    x, skip, gamma = floats(2, 3, 8), floats(3, 8), floats(8)
    total = x + skip
    mean = total.mean(-1, keepdims=True) * centered
    inverse = 1 / np.sqrt(((total - mean) ** 2).mean(-1, keepdims=True))
    op = "SkipLayerNormalization" if centered else "SkipSimplifiedLayerNormalization"
    expected = [(total - mean) * inverse * gamma, mean, inverse, total]
    check_op(op, [x, skip, gamma], expected, outputs=4, **MS)


def test_embed():
    random = np.random.default_rng(0)
    ids, segments, positions = (random.integers(0, top, (2, 7), np.int32) for top in (30, 2, 9))
    tables = [floats(30, 12), floats(9, 12), floats(2, 12), floats(12), floats(12, seed=1)]
    mask = (np.arange(7) < [[7], [4]]).astype(np.int32)
    op = "EmbedLayerNormalization"
    check_op(op, [ids, segments, *tables, mask], outputs=3, **MS)
    check_op(op, [ids, None, *tables[:2], None, *tables[3:], None, positions[:1]], outputs=2, **MS)
    ids[1, 2] = -1
    message = op_error(op, [ids, segments, *tables], **MS)
    assert "element [1,2] of input 0 is -1, and its table (input 2) has 30 rows" in message


def test_errors():
    x = floats(1, 1, 3, 3)
    assert '"Loop" is not implemented' in op_error("FusedConv", [x, x], activation="Loop", **MS)
    assert "Clip takes 2" in op_error("FusedConv", [x, x], activation="Clip", **MS)
    assert "must have [1,1,1,1]" in op_error("FusedConv", [x, x, None, x], **MS)
    assert "[2], and must have [3]" in op_error("BiasGelu", [x, floats(2)], **MS)
