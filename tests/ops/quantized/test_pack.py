"""Pack, Unpack, DequantizePacked and the 6-bit floats."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import floats, make_model, node
from onnx import helper
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from oracle import check_op, op_error, run_ours, run_reference

CODINGS = [{"bits": bits} for bits in (1, 3, 8)]
CODINGS += [{"radix": radix, "group_size": size} for radix, size in [(3, 5), (3, 39), (255, 7)]]


@pytest.mark.parametrize("coding", CODINGS, ids=str)
@pytest.mark.parametrize(("word", "axis"), [("UINT8", -1), ("UINT32", 1)])
def test_pack_and_unpack(coding, word, axis):
    radix = coding.get("radix") or 2 ** coding["bits"]
    codes = np.random.default_rng(0).integers(0, radix, (2, 43, 11), np.uint8)
    details = {"opset": 29, "axis": axis, **coding}
    word = getattr(onnx.TensorProto, word)
    (words,) = check_op("Pack", [codes], run_reference, output_type=word, **details)
    check_op("Unpack", [words, np.array(codes.shape[axis])], [codes], **details)


def test_what_cannot_be_packed():
    x = np.array([255, 2], np.uint8)
    ternary = {"opset": 29, "radix": 3, "group_size": 5}
    assert "must be below 3" in op_error("Pack", [x], **ternary)
    assert "either bits" in op_error("Pack", [x], bits=2, **ternary)
    assert "over 63 bits" in op_error("Pack", [x], opset=29, radix=256, group_size=8)
    assert "stay below 243" in op_error("Unpack", [x, np.array(10)], **ternary)
    assert "11 codes take 3 words" in op_error("Unpack", [x, np.array(11)], **ternary)


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_gguf_formats(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    blocks = np.random.default_rng(0).integers(0, 256, 300 * size, np.uint8)
    details = {"opset": 29, "format": name, "shape": [100, 3 * elements]}
    if name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3")):
        assert f"no implementation of the format {name}" in op_error(
            "DequantizePacked", [blocks], **details
        )
        return
    model = make_model(
        [node("DequantizePacked", "x", "y", format=name, shape=details["shape"])],
        {"x": blocks},
        "y",
        opset=29,
    )
    np.testing.assert_array_equal(
        run_ours(model, {"x": blocks}), run_reference(model, {"x": blocks})
    )


def test_gguf_blocks_must_fill_the_shape():
    x, details = [np.zeros(18, np.uint8)], {"opset": 29, "format": "gguf:q4_0"}
    assert "must have [36]" in op_error("DequantizePacked", x, shape=[64], **details)
    assert "multiple of 32" in op_error("DequantizePacked", x, shape=[2, 16], **details)


@pytest.mark.parametrize("dtype", [ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn])
def test_six_bit_floats(dtype):
    number = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    every = np.arange(64, dtype=np.uint8).view(dtype)[1:]
    check_op("Cast", [every], [every.astype(np.float32)], 0, opset=28, to=onnx.TensorProto.FLOAT)
    x = np.arange(-40, 40, 1 / 32, np.float32)[1:]
    check_op("Cast", [x], [x.astype(dtype)], 0, opset=28, to=number)
    inputs = [floats(5, 7) * 9, np.float32(0.7)]
    check_op("QuantizeLinear", inputs, run_reference, 0, opset=28, output_dtype=number)

    model = make_model([node("Identity", "w", "y")], {}, "y", opset=28, ir_version=14)
    model.graph.initializer.add(name="w", data_type=number, dims=[63], int32_data=range(1, 64))
    assert run_ours(model, {})[0].tobytes() == every.tobytes()
