"""The process in which onnxview runs other runtimes. It calls what it is asked to, and answers.

It needs Python 3.8, NumPy and the runtime. engine/runtimes/child.c is the other end.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import os
import signal
import socket
from typing import Any

SOCKET = 3
PR_SET_PDEATHSIG = 1
PACKAGES = {"ml_dtypes": "ml-dtypes"}  # where pip's name is not the module's


def answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        import protocol

        function = getattr(importlib.import_module(request["module"]), request["function"])
        try:
            return {"result": protocol.pack(function(**protocol.unpack(request["arguments"])))}
        except protocol.RefusedError as error:
            return {"refused": str(error)}
    except ImportError as error:
        module = (error.name or "it").split(".")[0]
        advice = f"`pip install {PACKAGES.get(module, module)}` adds it"
        return {"missing": f"cannot import {module} ({error}); {advice}"}
    except Exception as error:  # the runtimes' errors have no narrower base
        return {"raised": str(error).strip() or type(error).__name__}


def main() -> None:
    # A runtime that hangs would never see the socket close, so the kernel ends it with onnxview.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")
    connection = socket.socket(fileno=SOCKET)
    connection.set_inheritable(False)
    for line in connection.makefile("rb"):
        connection.sendall(b" ")
        text = json.dumps(answer(json.loads(line)), ensure_ascii=False)
        connection.sendall(text.encode(errors="replace") + b"\n")


main()
