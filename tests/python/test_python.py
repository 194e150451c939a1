"""The Python package, and ONNX's backend API on it."""

import gc
import os
import unittest
import warnings

import ml_dtypes
import numpy as np
import onnx.backend.test
import onnxview
import pytest
from harness import F32, ROOT, floats, make_model, needs_simulator, node, port, save
from onnx import TensorProto, helper
from onnxview import backend

X = floats(2, 3)


def two_steps():
    nodes = [node("Add", "a b", "sum"), node("Less", "sum a", "less"), node("Neg", "sum", "minus")]
    return make_model(nodes, {"a": (F32, ["n", 3]), "b": (F32, ["n", 3])}, "less minus")


def echo(like, name="x"):
    return make_model([node("Identity", [name], [name + "'"])], {name: like}, {name + "'": like})


def test_inputs_as_a_list_or_a_dict_and_outputs_by_name(tmp_path):
    for model in two_steps(), save(tmp_path, two_steps()), str(tmp_path / "model.onnx"):
        prepared = backend.prepare(model)
        less, minus = prepared.run([X, X])
        np.testing.assert_array_equal(less, X < 0, strict=True)
        np.testing.assert_array_equal(minus, -2 * X, strict=True)
    outputs = prepared.run({"b": X[:1], "a": X[1:]}, ["minus", "sum"])
    np.testing.assert_array_equal(outputs["sum"], X[:1] + X[1:])
    np.testing.assert_array_equal(outputs[0], -outputs[1])
    assert outputs[0].flags.writeable


@pytest.mark.parametrize("inputs", [X, [X], [X, X, X], {"a": X}, {"a": X, "b": X, "c": X}])
def test_wrong_inputs_are_a_value_error(inputs):
    with pytest.raises(ValueError, match="input"):
        backend.run_model(two_steps(), inputs)


@pytest.mark.parametrize(
    "name", ["a b", "`", "a=b", "line\nbreak", "# x", "0", "é/\0", "$out", "*"]
)
def test_names_may_hold_anything(name):
    prepared = backend.prepare(echo(X, name))
    np.testing.assert_array_equal(prepared.run({name: X}, [name + "'"])[0], X)
    np.testing.assert_array_equal(prepared.run(X)[name + "'"], X)


@pytest.mark.parametrize(
    "dtype",
    [
        bool,
        np.uint64,
        np.float16,
        np.complex64,
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e5m2,
        ml_dtypes.int4,
    ],
)
def test_types_are_kept(dtype):
    for value in np.array([[0, 1, 3]]).astype(dtype), np.array(1).astype(dtype):
        np.testing.assert_array_equal(backend.run_model(echo(value), value)[0], value, strict=True)


def test_strings_and_containers():
    words = np.array(["", "é\n", "a b"])
    assert backend.run_model(echo(words), words)[0].tolist() == words.tolist()
    tensor = port("", X).type
    sequence = helper.make_sequence_type_proto(tensor)
    mapping = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(F32, []))
    for like, values in [
        (sequence, [[X, -X], []]),
        (helper.make_optional_type_proto(tensor), [X, None]),
        (helper.make_optional_type_proto(sequence), [[X], None]),
        (mapping, [{"a": 1.5, "": 2}, {}]),
    ]:
        prepared = backend.prepare(echo(like))
        for value in values:
            np.testing.assert_equal(prepared.run([value])[0], value)


def test_a_replaced_weight_lasts_for_one_run():
    model = make_model([node("Add", "x w", "y")], {"x": X, "w": X}, "y", {"w": X})
    prepared = backend.prepare(model)
    np.testing.assert_array_equal(prepared.run({"x": X, "w": -X})[0], 0 * X)
    np.testing.assert_array_equal(prepared.run([X])[0], 2 * X)


def test_run_node():
    (y,) = backend.run_node(node("Clip", ["x", "", "top"], "y"), [X, np.float32(0)])
    np.testing.assert_array_equal(y, np.minimum(X, 0), strict=True)
    np.testing.assert_array_equal(backend.run_node(node("Mul", "x x", "y"), [X, X])[0], X * X)
    old = backend.run_node(node("Softmax", "x", "y"), [np.zeros((1, 2, 2), "f")], opset_version=11)
    assert old[0].max() == 0.25
    zipped = node("ZipMap", "x", "y", domain="ai.onnx.ml", classlabels_strings=["a", "b"])
    assert backend.run_node(zipped, [np.float32([[1, 2]])])[0] == [{"a": 1, "b": 2}]
    with pytest.raises(ValueError, match="2 inputs are needed"):
        backend.run_node(node("Add", "a b", "y"), [X])


def test_devices():
    has_gpu = "cuda:0" in onnxview.devices()
    assert backend.supports_device("CPU")
    assert backend.supports_device("CUDA") == backend.supports_device("GPU") == has_gpu
    assert not backend.supports_device("CUDA:99") and not backend.supports_device("TPU")
    with pytest.warns(UserWarning, match="the CPU is used"):
        prepared = backend.prepare(echo(X), "GPU:99")
    np.testing.assert_array_equal(prepared.run(X)[0], X)
    with pytest.raises(ValueError, match="no device"):
        backend.prepare(echo(X), "TPU")


@needs_simulator
def test_the_backend_on_a_gpu():
    prepared = backend.prepare(make_model([node("Neg", "x", "y")], {"x": X}, {"y": X}), "CUDA")
    np.testing.assert_array_equal(prepared.run(X)[0], -X)
    assert prepared.session.command("list")["nodes"][0]["device"] == "cuda"


def test_a_session_goes_on_after_a_failure():
    with onnxview.Session(two_steps()) as session:
        with pytest.raises(onnxview.CommandError) as failure:
            session.run({"a": X, "b": floats(5, 3)})
        assert failure.value.reply["stop"]["node"]["op"] == "Add"
        session.set_inputs({"b": X})
        assert session.command("step")["stop"]["node"]["id"] == "#0"
        np.testing.assert_array_equal(session.evaluate("minus[0]"), -2 * X[0])
        for line in "", "# a comment", "step\nstep":
            with pytest.raises(ValueError, match="one command"):
                session.command(line)
    with pytest.raises(onnxview.OnnxviewError, match="closed"):
        session.run()


def test_nothing_is_left_behind(tmp_path, monkeypatch):
    folder = tmp_path / "a = b # c"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        np.testing.assert_array_equal(backend.prepare(echo(X)).run(X)[0], X)
        with pytest.raises(onnxview.OnnxviewError, match=r"absent\.onnx"):
            onnxview.Session(tmp_path / "absent.onnx")
        gc.collect()
    assert not list(folder.iterdir())


def test_the_program_is_found_by_variable_and_then_by_path(tmp_path, monkeypatch):
    (tmp_path / "onnxview").symlink_to(onnxview.find_program())
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ONNXVIEW", "/absent")
    with pytest.raises(onnxview.OnnxviewError, match="ONNXVIEW is '/absent'"):
        onnxview.find_program()
    monkeypatch.delenv("ONNXVIEW")
    assert onnxview.find_program() == str(tmp_path / "onnxview")


@pytest.mark.slow
def test_backend_test():
    """A sample of ONNX's own runner; with ONNXVIEW_BACKEND_CASES set to a pattern, those cases."""
    sample = "add|cast_FLOAT_to_BFLOAT16|equal_string|identity_opt|if_seq|loop13_seq|not_2d"
    sample += "|optional_has_element_empty_optional_input|ai_onnx_ml_label_encoder_string_int"
    pattern = os.environ.get("ONNXVIEW_BACKEND_CASES", f"^test_({sample})_cpu$")
    cases = onnx.backend.test.BackendTest(backend).include(pattern).test_cases
    result = unittest.TestResult()
    for name, case in cases.items():
        if name != "OnnxBackendRealModelTest":  # these download their models
            unittest.defaultTestLoader.loadTestsFromTestCase(case).run(result)
    lines = (ROOT / "tests" / "conformance" / "exceptions.txt").read_text().splitlines()
    excepted = {line.split()[0] + "_cpu" for line in lines if line}
    excepted.add("test_loop16_seq_none_cpu")  # the runner takes len() of a scalar in a sequence
    failed = {
        test.id().split(".")[-1]: text[-300:] for test, text in result.failures + result.errors
    }
    assert {name: text for name, text in failed.items() if name not in excepted} == {}
    assert result.testsRun - len(result.skipped) >= 9


def test_a_script_gives_one_answer_and_a_line_break_none(tmp_path):
    (good := tmp_path / "good.txt").write_text("print 1\nprint 2\n")
    (bad := tmp_path / "bad.txt").write_text("print nothing\nprint 3\n")
    with onnxview.Session(two_steps()) as session:
        assert session.command(f"source {good}")["values"] == 2
        with pytest.raises(onnxview.CommandError, match=r"bad\.txt:1"):
            session.command(f"source {bad}")
        with pytest.raises(ValueError, match="one line"):
            session.command("print `a\rshell true`")
        assert session.command("print 4")["values"] == 4
