"""check and diagnose: each kind of fault, and healthy models that look like one."""

import numpy as np
import onnx
import pytest
from harness import BOOL, F32, I64, ask, floats, make_graph, make_model, node, onnxview, save

F16 = onnx.TensorProto.FLOAT16
LOWEST = np.finfo(np.float32).min


@pytest.fixture
def findings(tmp_path):
    """Runs a command on a model; `given` are arrays for its inputs."""

    def run(
        command, nodes, given=None, weights=None, inputs=None, outputs="y", options=(), **fields
    ):
        model = make_model(nodes, inputs or given or "", outputs, weights, **fields)
        np.savez(tmp_path / "in.npz", **(given or {}))
        source = ["-i", tmp_path / "in.npz"] if given else []
        result = onnxview("--json", *options, *source, "-c", command, save(tmp_path, model))
        run.result, run.messages = result, [item["message"] for item in result.last["findings"]]
        found = [
            (item["severity"], item["code"], (item["node"] or {}).get("id"))
            for item in result.last["findings"]
        ]
        assert options or result.code == any(severity == "error" for severity, _, _ in found)
        return found

    return run


def layer_norm():
    return [
        node("Pow", "x two", "p", name="pow"),
        node("ReduceMean", "p", "v", name="mean"),
        node("Sqrt", "v", "s", name="sqrt"),
        node("Div", "x s", "y", name="div"),
    ]


def test_an_overflow_comes_before_the_nan_that_it_causes(findings):
    nodes = [node("Add", "x r", "s", name="residual"), node("LayerNormalization", "s g", "y")]
    given = {"x": np.float16([[1, 60000]]), "r": np.float16([[1, 8000]])}
    assert findings("diagnose", nodes, given, {"g": np.float16([1, 1])}) == [
        ("error", "inf", "#0"),
        ("error", "nan", "#1"),
    ]
    assert "60000 + 8000 passes 65504" in findings.messages[0]
    assert "[0,1]" in findings.messages[0]
    assert findings.messages[0].endswith("Keep in fp32: residual, #1")
    assert findings.result.last["stop"]["node"]["id"] == "#0"


def test_an_inf_that_arithmetic_hides(findings):
    assert findings(
        "diagnose", layer_norm(), {"x": np.float16([300, 1])}, {"two": np.float16(2)}
    ) == [("error", "inf", "#0")]
    assert 'vanishes at #3 Div "div"' in findings.messages[0]
    assert "looks finite" in findings.messages[0]


@pytest.mark.parametrize("absorber", ["Tanh", "Sigmoid", "Reciprocal", "Relu"])
def test_an_overflow_is_an_error_whatever_absorbs_it(findings, absorber):
    nodes = [node("Mul", "x k", "m"), node(absorber, "m", "t"), node("Transpose", "t", "y")]
    assert findings("diagnose", nodes, {"x": np.float16([[-300, 1]])}, {"k": np.float16(300)}) == [
        ("error", "inf", "#0")
    ]


def test_what_would_overflow_in_float16(findings):
    assert findings(
        "diagnose", layer_norm(), {"x": np.float32([300, 1])}, {"two": np.float32(2)}
    ) == [("note", "fp16-range", "#0")]
    assert findings.messages[0].endswith("Keep in fp32: pow, mean")


def attention(guarded):
    nodes = [
        node("Where", "mask zero low", "b"),
        node("Add", "s b", "t"),
        node("Softmax", "t", "p" if guarded else "y"),
    ]
    return nodes + [node("IsNaN", "p", "bad"), node("Where", "bad zero p", "y")] * guarded


@pytest.mark.parametrize(
    ("low", "row", "guarded", "expected"),
    [
        (-np.inf, False, False, [("error", "nan", "#2")]),
        (-np.inf, False, True, [("note", "discarded-nonfinite", "#2")]),
        (-np.inf, True, False, []),
        (LOWEST, False, False, []),
    ],
)
def test_masks(findings, low, row, guarded, expected):
    given = {"s": floats(2, 2), "mask": np.array([[True, False], [row, False]])}
    assert (
        findings(
            "diagnose", attention(guarded), given, {"zero": np.float32(0), "low": np.float32(low)}
        )
        == expected
    )


def test_two_masks_may_add_up_to_minus_inf(findings):
    nodes = [
        node("Add", "padding causal", "both"),
        node("Add", "s both", "t"),
        node("Softmax", "t", "y"),
    ]
    given = {"s": floats(1, 2), "padding": np.float32([[0, LOWEST]])}
    assert findings("diagnose", nodes, given, {"causal": np.float32([[0, LOWEST]])}) == []


@pytest.mark.parametrize(
    ("limit", "expected"), [(2, ("note", "discarded-nonfinite", "#1")), (0, ("error", "inf", "#1"))]
)
def test_a_log_of_zero_matters_only_where_it_is_chosen(findings, limit, expected):
    nodes = [
        node("Cast", "d", "f", to=F32),
        node("Log", "f", "l"),
        node("Cast", "l", "whole", to=I64),
        node("Add", "whole limit", "far"),
        node("Less", "d limit", "near"),
        node("Where", "near d far", "y"),
    ]
    assert findings("diagnose", nodes, {"d": np.array([0, 1, 9])}, {"limit": np.array(limit)}) == [
        expected
    ]


@pytest.mark.parametrize(("start", "severity"), [(1, "note"), (0, "error")])
def test_a_nan_that_is_sliced_away(findings, start, severity):
    nodes = [node("Sqrt", "x", "r"), node("Slice", "r start end", "y")]
    found = findings(
        "diagnose",
        nodes,
        {"x": np.float32([-1, 4])},
        {"start": np.array([start]), "end": np.array([2])},
    )
    assert [(item[0], item[2]) for item in found] == [(severity, "#0")]


def test_an_overflow_inside_a_loop(findings):
    body = make_graph(
        [node("Mul", "v v", "w")], {"i": (I64, []), "go": (BOOL, []), "v": None}, "go w"
    )
    nodes = [node("Loop", ["turns", "", "x"], "last", body=body), node("Neg", "last", "y")]
    assert findings("diagnose", nodes, {"x": np.float16([3])}, {"turns": np.array(6)}) == [
        ("error", "inf", "#0/body/#0")
    ]
    assert findings.result.last["stop"]["iteration"] == 3


def test_nan_in_an_input_or_a_weight(findings):
    spoilt = np.float32([1, np.nan])
    for given, weight in (spoilt, floats(2)), (floats(2), spoilt):
        assert findings("diagnose", [node("Add", "x w", "y")], {"x": given}, {"w": weight}) == [
            ("error", "nan", "#0")
        ]
        assert "[1]" in findings.messages[0]


def test_a_value_that_was_set_is_not_blamed_on_arithmetic():
    _, reply = ask("--demo", "set block.sum[0, 0, 0, 0] = inf", "diagnose", code=1)
    assert reply["findings"][0]["message"].startswith("the value that was set is inf")


def test_made_up_values_give_a_warning_at_most(findings):
    assert findings("diagnose", [node("Log", "x", "y")], inputs={"x": (F32, [99])}) == [
        ("warning", "nan", "#0")
    ]


def test_a_node_that_fails_is_a_finding(findings):
    found = findings(
        "diagnose", [node("Gather", "w ids", "y")], {"ids": np.array([[0, 4]])}, {"w": floats(4, 2)}
    )
    assert found == [("error", "index-range", "#0")]
    assert "[0,1]" in findings.messages[0]


def test_nothing_detected(findings):
    nodes = [node("Greater", "s t", "k"), node("Compress", "s k", "c", axis=0)]
    arguments = {"s": np.float32([0.1, 0.2])}, {"t": np.float32(0.5)}
    assert findings("diagnose", [*nodes, node("ReduceMax", "c", "y")], *arguments) == [
        ("warning", "empty", "#1")
    ]
    assert findings("diagnose", [*nodes, node("Concat", "c s", "y", axis=0)], *arguments) == []


def quantised(scale):
    nodes = [node("QuantizeLinear", "c k z", "q"), node("DequantizeLinear", "q k z", "y")]
    return nodes, {"k": np.float32(scale), "z": np.uint8(0)}


def test_scores_that_share_a_scale_with_boxes(findings):
    nodes, weights = quantised(2.5)
    boxes, scores = np.float32([[10, 20, 300, 630]] * 2), np.float32([[0.9, 0.3]] * 2)
    joined = [node("Concat", "b s", "c", axis=1), *nodes]
    assert findings("diagnose", joined, {"b": boxes, "s": scores}, weights) == [
        ("warning", "quantization-loss", "#1")
    ]
    assert '"s"' in findings.messages[0]
    assert findings("diagnose", nodes, {"c": np.hstack([boxes, scores])}, weights) == [
        ("warning", "quantization-loss", "#0")
    ]


def test_a_relu_folded_into_quantisation_is_no_loss(findings):
    nodes, weights = quantised(0.02)
    assert findings("diagnose", nodes, {"c": floats(4, 50) - 1}, weights) == []


@pytest.mark.parametrize(
    ("target", "baked"),
    [
        ([4, 2, 4], True),
        ([0, 8], True),
        ([0, 0, -1], False),
        ([-1, 8], False),
        ([0, -1, 2, 4], False),
    ],
)
def test_a_constant_target_that_pins_an_axis(findings, target, baked):
    found = findings(
        "check",
        [node("Reshape", "x s", "y")],
        weights={"s": np.array(target)},
        inputs={"x": (F32, ["seq", "batch", 8])},
    )
    assert found == [("warning", "baked-dimension", "#0")] * baked


def test_other_constants_that_pin_an_axis(findings):
    inputs, baked = {"x": (F32, ["batch", 4])}, [("warning", "baked-dimension", "#0")]
    assert (
        findings("check", [node("Add", "x w", "y")], weights={"w": floats(3, 4)}, inputs=inputs)
        == baked
    )
    assert (
        findings("check", [node("Add", "x w", "y")], weights={"w": floats(1, 4)}, inputs=inputs)
        == []
    )
    assert (
        findings(
            "check",
            [node("Concat", "w x", "y", axis=1)],
            weights={"w": floats(1, 4)},
            inputs=inputs,
        )
        == baked
    )
    assert (
        findings(
            "check",
            [node("Concat", "w x", "y", axis=0)],
            weights={"w": floats(1, 4)},
            inputs=inputs,
        )
        == []
    )
    flat = [node("Reshape", "x s", "r"), node("MatMul", "r w", "y")]
    assert (
        findings("check", flat, weights={"s": np.array([1, -1]), "w": floats(4, 2)}, inputs=inputs)
        == baked
    )


def shadowing_branch():
    return make_graph([node("Abs", "x", "t")], "", "t")


STATIC = {
    "stale cast": (
        [node("Cast", "x", "c", to=F16), node("Add", "c x", "y")],
        ("error", "type-mismatch", "#1"),
    ),
    "shapes": (
        [node("Concat", "x x", "c", axis=1), node("Add", "c x", "y")],
        ("error", "shape-mismatch", "#1"),
    ),
    "attribute": ([node("Concat", "x x", "y")], ("error", "bad-attribute", "#0")),
    "twice": ([node("Neg", "x", "y"), node("Abs", "x", "y")], ("error", "duplicate-value", "#1")),
    "undefined": ([node("Add", "x typo", "y")], ("error", "undefined-value", "#0")),
    "cycle": ([node("Add", "x y", "t"), node("Neg", "t", "y")], ("error", "cycle", "#1")),
    "unsorted": ([node("Neg", "t", "y"), node("Abs", "x", "t")], ("warning", "unsorted", "#0")),
    "names": (
        [node("Neg", "x", "t", name="n"), node("Abs", "t", "y", name="n")],
        ("warning", "duplicate-node-name", "#1"),
    ),
    "unknown": ([node("Warp", "x", "y", domain="vendor")], ("warning", "unknown-op", "#0")),
}


@pytest.mark.parametrize("command", ["check", "diagnose"])
@pytest.mark.parametrize("case", STATIC)
def test_faults_of_the_graph(findings, command, case):
    nodes, expected = STATIC[case]
    assert findings(command, nodes, inputs={"x": (F32, ["n", 2])}, domains={"vendor": 1}) == [
        expected
    ]


def test_a_shadowed_name(findings):
    other = make_graph([node("Abs", "t", "u")], "", "u")
    nodes = [
        node("Neg", "x", "t"),
        node("If", "c", "y", then_branch=shadowing_branch(), else_branch=other),
    ]
    found = findings("check", nodes, inputs={"x": (F32, [2]), "c": (BOOL, [])})
    assert found == [
        ("error", "invalid-graph", "#1/then_branch/#0"),
        ("warning", "shadowed-value", "#1/then_branch/#0"),
    ]


def test_inputs_and_outputs_that_are_not_connected(findings):
    found = findings(
        "check", [node("Neg", "w", "y")], weights={"w": floats(2)}, inputs={"x": (F32, [2])}
    )
    assert found == [("warning", "constant-output", None), ("warning", "unused-input", None)]
    assert findings("check", [node("Shape", "x", "y")], inputs={"x": (F32, ["n"])}) == []


@pytest.mark.parametrize(
    ("declared", "code"),
    [
        ((F32, ["n"]), "declared-shape"),
        ((F32, [4]), "declared-shape"),
        ((F32, [-1]), "negative-dimension"),
        ((I64, None), "type-mismatch"),
        ((F32, ["m"]), None),
    ],
)
def test_declarations(findings, declared, code):
    found = findings(
        "check",
        [node("Concat", "x x", "y", axis=0)],
        inputs={"x": (F32, ["n"])},
        outputs={"y": declared},
    )
    assert [item[1] for item in found] == [code] * bool(code)


def test_subnormal_weights(findings):
    for dtype, tiny, expected in (
        (np.float32, 1e-40, [("note", "subnormal", "#0")]),
        (np.float16, 1e-6, []),
    ):
        assert (
            findings(
                "diagnose",
                [node("Mul", "x w", "y")],
                {"x": np.ones(2, dtype)},
                {"w": np.full(2, tiny, dtype)},
            )
            == expected
        )


@pytest.mark.parametrize(("size", "code"), [(None, "missing-data"), (100, "short-data")])
def test_bad_external_data_is_one_finding(tmp_path, size, code):
    model = make_model(
        [node("Sum", "x a b", "y")], {"x": floats(500)}, "y", {"a": floats(500), "b": floats(500)}
    )
    onnx.save(
        model, tmp_path / "model.onnx", save_as_external_data=True, location="model.onnx.data"
    )
    data = tmp_path / "model.onnx.data"
    data.write_bytes(bytes(size)) if size else data.rename(tmp_path / "model.onnx_data")
    (finding,) = ask(tmp_path / "model.onnx", "check", code=1)[0]["findings"]
    assert finding["code"] == code
    assert size or "model.onnx_data" in finding["message"]


@pytest.mark.parametrize(
    ("options", "code", "count"),
    [
        (["--fail-on", "error"], 0, 1),
        (["--fail-on", "warning"], 1, 1),
        (["--fail-on", "unused-input"], 1, 1),
        (["--fail-on", "unsorted"], 0, 1),
        (["--fail-on", "note", "--ignore", "unused-input:sp*"], 0, 0),
        (["--fail-on", "note", "--ignore", "unused-input:other"], 1, 1),
    ],
)
def test_fail_on_and_ignore(findings, options, code, count):
    found = findings(
        "check",
        [node("Neg", "x", "y")],
        inputs={"x": (F32, [1]), "spare": (F32, [1])},
        options=options,
    )
    assert (findings.result.code, len(found)) == (code, count)


def test_assert():
    assert ask("--demo", "assert all(probabilities >= 0)")[0]["findings"] == []
    assert (
        "1 of 10"
        in ask("--demo", "assert probabilities < 0.5", code=1)[0]["findings"][0]["message"]
    )


def test_watching_breakpoints_pass_a_mask(tmp_path):
    given = {"s": floats(2, 2), "mask": np.array([[True, False], [False, False]])}
    path = save(
        tmp_path,
        make_model(
            attention(False), given, "y", {"zero": np.float32(0), "low": np.float32(-np.inf)}
        ),
    )
    np.savez(tmp_path / "in.npz", **given)
    stop = ask(
        path, "break inf", "break empty", "break nan", "run", options=["-i", tmp_path / "in.npz"]
    )[-1]["stop"]
    assert (stop["reason"], stop["node"]["id"]) == ("nan", "#2")
