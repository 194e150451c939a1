"""The program as a child process that answers each command with one line of JSON."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from typing import Any

import onnxview_program

Reply = dict[str, Any]


class OnnxviewError(RuntimeError):
    """The program is missing, could not open the model, or has ended."""


class CommandError(OnnxviewError):
    """A command failed, and the session goes on. `reply` is the whole answer."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self.reply = reply

    def __str__(self) -> str:
        return str(self.reply["error"])


def find_program() -> str:
    """The program that $ONNXVIEW names, or the one that came with this package, or that on PATH."""
    chosen = os.environ.get("ONNXVIEW")
    if not chosen and os.path.exists(onnxview_program.PROGRAM):
        return onnxview_program.PROGRAM
    if found := shutil.which(chosen or "onnxview"):
        return found
    if chosen:
        raise OnnxviewError(f"ONNXVIEW is {chosen!r}, which is not a program")
    raise OnnxviewError(
        "onnxview is not on PATH, and this package was installed without the program; "
        "install it, or set ONNXVIEW to its path"
    )


class Process:
    def __init__(self, arguments: Sequence[str]) -> None:
        command = [find_program(), "--json", "--keep-going", *arguments]
        is_ours = command[0] == onnxview_program.PROGRAM
        # Unlike a pipe, a file never fills up while nobody reads it.
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        # In a session of its own, it outlives a Ctrl-C at Python's prompt.
        self._child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._messages,
            env=onnxview_program.environment(os.environb) if is_ours else None,
            start_new_session=True,
        )

    def ask(self, line: str) -> Reply:
        if not line.strip() or line.lstrip().startswith("#") or set(line) & set("\n\r\0"):
            raise ValueError(f"{line!r} is not one command on one line")
        if self._messages.closed:
            raise OnnxviewError("the session is closed")
        answer = self._exchange(os.fsencode(line) + b"\n")
        if not answer.endswith(b"\n"):
            raise self._ended()
        reply: Reply = json.loads(answer)
        if not reply["ok"]:
            raise CommandError(reply)
        return reply

    def _exchange(self, request: bytes) -> bytes:
        assert self._child.stdin and self._child.stdout
        try:
            self._child.stdin.write(request)
            self._child.stdin.flush()
            answer: bytes = self._child.stdout.readline()
            # Commands follow from `source` and from a breakpoint. The first that fails answers, or
            # else the last.
            failure = b""
            while b'"more"' in answer and answer.endswith(b"\n"):
                reply = json.loads(answer)
                if not reply.get("more"):
                    break
                failure = failure or (b"" if reply["ok"] else answer)
                answer = self._child.stdout.readline()
        except BrokenPipeError:
            return b""
        except BaseException:
            # The answer that is on its way would be taken for the next command's.
            self._child.kill()
            self.close()
            raise
        return failure or answer

    def _ended(self) -> OnnxviewError:
        code = self._child.wait()
        self._messages.seek(0)
        said = self._messages.read()[-4000:].decode(errors="replace").strip()
        self.close()
        how = f"was killed by signal {-code}" if code < 0 else f"ended with code {code}"
        return OnnxviewError(f"onnxview {how}: {said}" if said else f"onnxview {how}")

    def close(self) -> None:
        assert self._child.stdin and self._child.stdout
        # A fork of this process may hold the pipe open, so its end is not enough.
        with contextlib.suppress(OSError, ValueError), self._child.stdin as commands:
            commands.write(b"quit\n")
        self._child.wait()
        self._child.stdout.close()
        self._messages.close()
