"""Runs an ONNX Runtime session whose inputs or outputs have types that NumPy lacks."""

from __future__ import annotations

import ctypes
import math
from typing import Any

import numpy as np
import onnxruntime
from protocol import RawTensor, RefusedError

# By our name: ONNX Runtime's, ONNX's number, and the bits of an element.
_TYPES = {
    "bfloat16": ("bfloat16", 16, 16),
    "float8_e4m3fn": ("float8e4m3fn", 17, 8),
    "float8_e4m3fnuz": ("float8e4m3fnuz", 18, 8),
    "float8_e5m2": ("float8e5m2", 19, 8),
    "float8_e5m2fnuz": ("float8e5m2fnuz", 20, 8),
    "uint4": ("uint4", 21, 4),
    "int4": ("int4", 22, 4),
    "float4_e2m1fn": ("float4e2m1", 23, 4),
    "float8_e8m0fnu": ("float8e8m0", 24, 8),
    "uint2": ("uint2", 25, 2),
    "int2": ("int2", 26, 2),
}
_OUR_NAMES = {f"tensor({name})": ours for ours, (name, _, _) in _TYPES.items()}


def _to_ort(value: Any) -> Any:
    if not isinstance(value, RawTensor):
        return value
    wrap = getattr(onnxruntime.OrtValue, "ortvalue_from_numpy_with_onnx_type", None)
    if not wrap or value.dtype not in _TYPES:
        raise RefusedError(f"this onnxruntime cannot be given a {value.dtype} tensor from Python")
    _, number, bits = _TYPES[value.dtype]
    memory = value.bits
    if bits < 8:  # it takes the shape from the array, and reads packed elements from its start
        unpacked = np.unpackbits(memory.reshape(-1, 1), axis=1, count=bits, bitorder="little")
        packed = np.packbits(unpacked, bitorder="little")
        memory = np.zeros_like(memory)
        memory.reshape(-1)[: packed.size] = packed
    return wrap(memory, number)


def _from_ort(value: Any) -> Any:
    dtype = _OUR_NAMES.get(value.data_type().lower())
    if not dtype:
        return value.numpy()
    bits, count = _TYPES[dtype][2], math.prod(value.shape())
    memory = ctypes.string_at(value.data_ptr(), (count * bits + 7) // 8)
    elements: Any = np.frombuffer(memory, "uint16" if bits == 16 else "uint8")
    if bits < 8:
        rows = np.unpackbits(elements, count=count * bits, bitorder="little").reshape(count, bits)
        elements = np.packbits(rows, axis=1, bitorder="little")
    if dtype.startswith("int"):
        elements = (elements << (8 - bits)).view("int8") >> (8 - bits)
    return RawTensor(elements.reshape(value.shape()), dtype)


def run(session: Any, inputs: dict[str, Any], outputs: list[str]) -> list[Any]:
    given = {name: _to_ort(value) for name, value in inputs.items() if value is not None}
    raw = {port.name for port in session.get_outputs() if port.type.lower() in _OUR_NAMES}
    if raw.isdisjoint(outputs):
        return list(session.run(outputs, given))
    try:
        wrapped = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(x) if isinstance(x, np.ndarray) else x
            for name, x in given.items()
        }
    except RuntimeError as error:
        raise RefusedError(f"onnxruntime cannot take these inputs from Python: {error}") from error
    results = session.run_with_ort_values(outputs, wrapped)
    if not all(result.is_tensor() for result in results):
        raise RefusedError("onnxruntime cannot give these outputs to Python together")
    return [_from_ort(result) for result in results]
