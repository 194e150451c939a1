"""Values in requests and answers. Their bytes lie in shared memory, and JSON says where.

| JSON | Python |
|---|---|
| {"$bytes": [offset, length]} | bytes |
| {"$tensor": BYTES, "dtype": NAME, "shape": [...]} | an array; a string has its length before it |
| the same, of a type that NumPy lacks | a `RawTensor` |
| {"$sequence": [VALUE...]} | a list, which `as_value` marks |
| {"$optional": [] or [VALUE]} | None or the value |
| {"$map": [KEYS, VALUES]} | a dict |
"""

from __future__ import annotations

import dataclasses
import io
from typing import Any

import numpy as np

# engine/runtimes/child.c has the same numbers.
_REQUEST = io.FileIO(4, "r", closefd=False)
_ANSWER = io.FileIO(5, "w", closefd=False)
_LENGTH = 8  # bytes


class RefusedError(Exception):
    """The request cannot be followed, which says nothing about the model or the runtime."""


@dataclasses.dataclass
class RawTensor:
    """Elements as unsigned integers of their size. Those of under 8 bits take a byte each."""

    bits: Any
    dtype: str

    def to_array(self) -> Any:
        import ml_dtypes

        if self.dtype.startswith(("int", "uint")):
            return self.bits.view("int8").astype(getattr(ml_dtypes, self.dtype))
        return self.bits.view(getattr(ml_dtypes, self.dtype))


def _read(offset: int, length: int) -> Any:
    memory = np.empty(length, np.uint8)
    _REQUEST.seek(offset)
    done = 0
    while done < length:
        done += _REQUEST.readinto(memory[done:].data) or length
    return memory


def _strings(memory: bytes) -> Any:
    strings, at = [], 0
    while at < len(memory):
        end = at + _LENGTH + int.from_bytes(memory[at : at + _LENGTH], "little")
        strings.append(memory[at + _LENGTH : end].decode(errors="surrogateescape"))
        at = end
    return np.array(strings, object)


def _tensor(memory: Any, name: str, shape: list[int]) -> Any:
    if name == "str":
        return _strings(memory.tobytes()).reshape(shape)
    if name in np.sctypeDict and np.dtype(name).type.__module__ == "numpy":
        return memory.view(name).reshape(shape)
    return RawTensor(memory.view("uint16" if name == "bfloat16" else "uint8").reshape(shape), name)


def unpack(data: Any) -> Any:
    if isinstance(data, list):
        return [unpack(item) for item in data]
    if not isinstance(data, dict):
        return data
    if "$bytes" in data:
        return _read(*data["$bytes"]).tobytes()
    if "$tensor" in data:
        return _tensor(_read(*data["$tensor"]["$bytes"]), data["dtype"], data["shape"])
    if "$sequence" in data:
        return unpack(data["$sequence"])
    if "$optional" in data:
        return next(iter(unpack(data["$optional"])), None)
    if "$map" in data:
        keys, values = unpack(data["$map"])
        return dict(zip(keys.tolist(), values.tolist()))
    return {key: unpack(item) for key, item in data.items()}


def as_value(result: Any) -> Any:
    """Marks what a runtime has given as an ONNX value, where plain JSON could be meant too."""
    if result is None:
        return {"$optional": []}
    if isinstance(result, list):
        return {"$sequence": [as_value(item) for item in result]}
    if isinstance(result, dict):
        values = np.array(list(result.values()))
        narrowed = values.astype(np.float32) if values.dtype.kind == "f" else values
        return {"$map": [np.array(list(result)), narrowed]}
    return result if isinstance(result, RawTensor) else np.asarray(result)


def _write(memory: Any) -> dict[str, Any]:
    view = memoryview(memory)
    offset, done = _ANSWER.tell(), 0
    while done < len(view):
        done += _ANSWER.write(view[done:]) or 0
    return {"$bytes": [offset, done]}


def _pack_tensor(array: Any) -> dict[str, Any]:
    if array.dtype.kind in "OUS":
        items = array.ravel().tolist()
        encoded = (x if isinstance(x, bytes) else x.encode(errors="surrogateescape") for x in items)
        name = "str"
        memory: Any = b"".join(len(x).to_bytes(_LENGTH, "little") + x for x in encoded)
    else:
        name = array.dtype.name
        whole = array.astype("int8") if name in ("int2", "int4", "uint2", "uint4") else array
        memory = np.ascontiguousarray(whole).reshape(-1).view(np.uint8).data
    return {"$tensor": _write(memory), "dtype": name, "shape": list(array.shape)}


def _pack(data: Any) -> Any:
    if isinstance(data, np.ndarray):
        return _pack_tensor(data)
    if isinstance(data, RawTensor):
        return {**_pack_tensor(data.bits), "dtype": data.dtype}
    if isinstance(data, bytes):
        return _write(data)
    if isinstance(data, dict):
        return {key: _pack(item) for key, item in data.items()}
    return [_pack(item) for item in data] if isinstance(data, (list, tuple)) else data


def pack(result: Any) -> Any:
    """It takes the place of the answer before."""
    _ANSWER.seek(0)
    _ANSWER.truncate()
    return _pack(result)
