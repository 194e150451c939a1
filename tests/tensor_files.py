"""Writes tensors as other tools save them."""

import base64
import io
import json
import struct

import numpy as np
import onnx
from harness import to_tensor


def polygraphy(arrays):
    def encode(array):
        file = io.BytesIO()
        np.save(file, array)
        return {"array": base64.b64encode(file.getvalue()).decode(), "polygraphy_class": "ndarray"}

    outputs = {name: {"values": encode(array)} for name, array in arrays.items()}
    return json.dumps({"lst": [['a "runner"', [{"outputs": outputs, "runtime": 0.1}]]]}, indent=4)


def wav_of(data, bits, tag=1, channels=2, extensible=False):
    frame = channels * bits // 8
    fields = (0xFFFE if extensible else tag, channels, 22050, 22050 * frame, frame, bits)
    form = struct.pack("<HHIIHH", *fields)
    if extensible:
        form += struct.pack("<HHII", 22, bits, 3, tag) + bytes.fromhex("00001000800000aa00389b71")
    chunks = [(b"JUNK", b"odd"), (b"fmt ", form), (b"data", data)]
    body = b"".join(n + struct.pack("<I", len(x)) + x + bytes(len(x) % 2) for n, x in chunks)
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


def write_samples(folder, kind, **stacked):
    rows = [dict(zip(stacked, row, strict=True)) for row in zip(*stacked.values(), strict=True)]
    path = folder / {"files": "all", "folders": "all", "json": "all.json"}.get(kind, "all.npz")
    if kind == "json":
        outputs = [json.loads(polygraphy(row))["lst"][0][1][0] for row in rows]
        path.write_text(json.dumps({"lst": [["runner", outputs]]}))
    elif kind == "fortran":
        np.savez(path, **{name: np.asfortranarray(array) for name, array in stacked.items()})
    elif kind in ("savez", "savez_compressed"):
        getattr(np, kind)(path, **stacked)
    else:
        path.mkdir()
        (path / "README.md").write_text("not a sample")
    for number, row in enumerate(rows):
        if kind == "files":
            np.savez(path / f"s{number}.npz", **row)
        for index, array in enumerate(row.values() if kind == "folders" else []):
            (path / f"set_{number}").mkdir(exist_ok=True)
            onnx.save_tensor(to_tensor(array), path / f"set_{number}" / f"input_{index}.pb")
    return path
