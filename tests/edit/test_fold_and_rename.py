"""Ifs, names that lie outside the nodes, and the slips of a model that was written by hand."""

import numpy as np
import onnx
import pytest
from edited import edit, run
from harness import ask, floats, onnxview, save

X = floats(1, 4)


def parse(text, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}, "my": 1]> {text}')


def branching(size, condition="c", second="r2"):
    """Two Ifs with the same inner names, and one inside another."""
    return parse(f"""
        g (float[{size},4] x, bool given) => (float[{size},4] y)
        <int64 zero = {{0}}, int64 one = {{1}}> {{
            s = Shape(x)  n = Gather(s, zero)  c = Equal(n, one)
            a, b = If({condition}) <
                then_branch = t () => (float[?,4] r, float[?,4] {second}) <float w = {{3}}> {{
                    [same] m = Mul(x, w)
                    r = If(c) <then_branch = tt () => (float[?,4] i) {{ i = Tanh(m) }},
                               else_branch = te () => (float[?,4] i) {{ i = Abs(m) }}>
                    r2 = Identity(r)
                }},
                else_branch = e () => (float[?,4] m, float[?,4] r) {{ m = Neg(x)  r = Exp(m) }}>
            d = If(c) <
                then_branch = u () => (float[?,4] r) <float w = {{5}}> {{
                    [same] m = Mul(a, w)  r = Sin(m) }},
                else_branch = v () => (float[?,4] r) {{ r = Cos(a) }}>
            y = Add(d, b)
        }}""")


def operators(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize("size", [1, 2])
def test_a_constant_if_gives_way_to_its_branch(size, tmp_path):
    model, inputs = branching("n"), {"x": floats(size, 4), "given": np.array(True)}
    twice = branching("n", second="r")  # the same, but ONNX Runtime cannot run it as it is
    (_, reply), saved = edit(tmp_path, twice, f"edit dim n={size}", "edit fold")
    assert "If" not in operators(saved) and reply["proof"]["outputs"] == "same"
    np.testing.assert_allclose(run(saved, **inputs)[0], run(model, **inputs)[0], 1e-6)


def test_an_if_that_may_go_either_way_stays(tmp_path):
    model = branching(1, "given")
    _, saved = edit(tmp_path, model, "edit fold")
    assert operators(saved).count("If") == 1
    for given in np.array(True), np.array(False):
        np.testing.assert_allclose(run(saved, x=X, given=given), run(model, x=X, given=given), 1e-6)


@pytest.mark.parametrize("port, ifs", [("", 0), (", bool c", 1)])
def test_an_if_of_constants_alone(port, ifs, tmp_path):
    model = parse(f"""
        g (float[1,4] x{port}) => (float[1,4] y) <bool c = {{1}}, float w = {{2}}> {{
            k = If(c) <then_branch = t () => (float r) {{ r = Exp(w) }},
                       else_branch = e () => (float r) {{ r = Neg(w) }}>
            y = Mul(x, k)
        }}""")
    _, saved = edit(tmp_path, model, "edit fold")
    assert operators(saved) == ["If"] * ifs + ["Mul"]
    np.testing.assert_allclose(run(saved, x=X), run(model, x=X), 1e-6)


def test_annotations_follow(tmp_path):
    model = parse("""g (float[1,4] x) => (float[1,4] y) <float s = {2}, float t = {3}>
                     { a = Relu(x)  y = Neg(a) }""")
    for tensor, scale in ("a", "s"), ("y", "t"):
        annotation = model.graph.quantization_annotation.add(tensor_name=tensor)
        annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value=scale)
    commands = "edit rename a b", "edit rename s scale", "edit fold", "edit outputs b"
    _, saved = edit(tmp_path, model, *commands)
    (kept,) = saved.graph.quantization_annotation
    assert (kept.tensor_name, kept.quant_parameter_tensor_names[0].value) == ("b", "scale")
    assert [weight.name for weight in saved.graph.initializer] == ["scale"]


def test_files_may_keep_an_inputs_old_name(tmp_path):
    model = parse("g (float[1] x, float[1] z) => (float[1] y) { y = Sub(x, z) }")
    folder = tmp_path / "samples"
    folder.mkdir()
    for i in range(2):
        np.savez(folder / f"{i}.npz", x=np.float32([7 + i]), z=np.float32([2]))
    commands = f"samples {folder}", "edit rename x u", "edit rename u v", "sample 1", "run", "p y"
    assert ask(save(tmp_path, model), *commands)[-1]["values"] == [6]


def test_fix_gives_a_split_its_count(tmp_path):
    text = "g (float[1,4] x) => (float[1,2] y, float[1,2] z) { y, z = Split <axis = 1> (x) }"
    _, saved = edit(tmp_path, parse(text, 18), "fix")
    np.testing.assert_array_equal(run(saved, x=X), run(parse(text, 13), x=X))


def test_fix_mends_slips_of_the_hand(tmp_path):
    text = "g (float[1,4] x) => (float[1,4] y) { y = Elu <alpha = %s> (x) }"
    model = parse(text % "2")
    model.graph.output[0].type.tensor_type.elem_type = 0
    _, saved = edit(tmp_path, model, "fix")
    np.testing.assert_array_equal(run(saved, x=X), run(parse(text % "2.0"), x=X))


def test_branches_must_agree_on_a_type(tmp_path):
    model = parse("""g (float[2] x, bool c) => (float[2] y) {
        y = If(c) <then_branch = t () => (float[2] p) { p = Relu(x) },
                   else_branch = e () => (float16[2] q) { q = Cast <to = 10> (x) }> }""")
    with pytest.raises(onnx.shape_inference.InferenceError):
        onnx.checker.check_model(model, full_check=True)
    (reply,) = ask(save(tmp_path, model), "check", code=1)
    assert [finding["code"] for finding in reply["findings"]] == ["type-mismatch"]


def test_fix_does_not_hide_a_carried_value_of_two_types(tmp_path):
    model = parse("""g (float[2] x, int64 n, bool c) => (float[2] y) {
        y = Loop(n, c, x) <body = b (int64 i, bool k, float[2] v) => (bool l, float16[2] w) {
            l = Identity(k)  w = Cast <to = 10> (v) }> }""")
    with pytest.raises(onnx.shape_inference.InferenceError):
        onnx.checker.check_model(model, full_check=True)
    _, reply = ask(save(tmp_path, model), "fix", "check", options=["--keep-going"], code=1)
    assert any("hands it on" in finding["message"] for finding in reply["findings"])


def test_feeds_of_a_cache_are_one_row(tmp_path):
    ports = [", ".join(f"float[1] {stem}_{i}" for i in range(4)) for stem in ("past", "present")]
    nodes = " ".join(f"present_{i} = Neg(past_{i})" for i in range(4))
    path = save(tmp_path, parse(f"g ({ports[0]}) => ({ports[1]}) {{ {nodes} }}"))
    rows = onnxview("-c", "feed past_* = present_*", "-c", "feed", path).stdout.splitlines()
    assert rows[0].split() == ["past_*", "=", "present_*", "(4", "tensors)"] and len(rows) == 5
