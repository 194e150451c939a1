"""Plays sessions, and says what a reply has lost since it was recorded."""

import math
import os
import re
import zipfile

from harness import onnxview

# Sentences for people. They may change, and stay strings.
WORDING = {"error", "message", "notes", "help", "summary", "usage", "example", "problem", "reason"}
WORDING_EXCEPT = {("stop", "reason")}

# Times, and what follows from them, from the machine or from how memory is managed.
MEASURED = re.compile(
    r"(.*_)?ms|share|spread|gflops|gb_per_s|of_ceiling|threads|model|instructions|blas|budget|used|checkpoints"
)
MEASURED_IN = {"info": {"peak", "weights", "history"}}

# Keys that a time brings with it only if it is long enough to measure.
IF_MEASURABLE = {"gflops", "gb_per_s", "bound", "of_ceiling"}

# Lists whose order follows times or rounding, and lists to which a release may add.
UNORDERED = {
    "commands",
    "topics",
    "operators",
    "devices",
    "findings",
    "ranking",
    "groups",
    "left_over",
}


def unpack(record, folder):
    with zipfile.ZipFile(record / "files.zip") as files:
        files.extractall(folder)


def play(arguments, stdin, folder):
    no_gpu = os.environ | {"ONNXVIEW_CUDA_PLUGIN": "./absent.so"}
    result = onnxview("--json", *arguments, stdin=stdin, cwd=folder, env=no_gpu)
    return {"exit": result.code, "replies": result.replies}


def command_for(word, folder):
    """The command that a word stands for, or None. No model is open, so little is carried out."""
    reply = play(["-c", word], "", folder)["replies"][0]
    return None if re.search("ambiguous|no command", reply.get("error", "")) else reply["command"]


def option_for(prefix, folder):
    """The option that a prefix stands for, as the complaint about its argument names it."""
    for argument in f"--{prefix}", f"--{prefix}=x":
        complaint = onnxview(argument, cwd=folder).stderr
        if named := re.search(r"option '--([a-z-]+)' (requires|doesn't allow)", complaint):
            return named[1]
    return None


def is_number(x):
    return isinstance(x, int | float) and not isinstance(x, bool)


def losses(then, now, path=()):
    """Yields a line for each recorded key or value that is gone. `path` starts with the command."""
    where = ".".join(map(str, path))
    key = path[-1] if path else None
    if key in WORDING and path[-2:] not in WORDING_EXCEPT:
        if then is not None and type(then) is not type(now):
            yield f"{where} was {then!r}, and is {now!r}"
    elif isinstance(then, dict) and isinstance(now, dict):
        yield from object_losses(then, now, path or (then.get("command"),))
    elif isinstance(then, list) and isinstance(now, list):
        yield from list_losses(then, now, path)
    elif is_number(then) and is_number(now) and float in (type(then), type(now)):
        # Processors differ in the order of their sums; a figure in decibels magnifies that.
        close = {"abs_tol": 6} if str(key).endswith("_db") else {"rel_tol": 1e-4, "abs_tol": 1e-5}
        if not math.isclose(then, now, **close):
            yield f"{where} was {then}, and is {now}"
    elif then != now or type(then) is not type(now):
        yield f"{where} was {then!r}, and is {now!r}"


def object_losses(then, now, path):
    for key, value in then.items():
        if key in IF_MEASURABLE:
            continue
        if key not in now:
            yield f"{'.'.join(map(str, path))} has lost {key}"
        elif not (MEASURED.fullmatch(key) or key in MEASURED_IN.get(path[-1], ())):
            yield from losses(value, now[key], (*path, key))


def list_losses(then, now, path):
    where = ".".join(map(str, path))
    if path[-1] in UNORDERED or path == ("profile", "nodes"):
        for item in then:
            if all(any(losses(item, other, (*path, 0))) for other in now):
                yield f"{where} has lost {item}"
    elif len(then) != len(now):
        yield f"{where} had {len(then)} items, and has {len(now)}"
    else:
        for index, (old, new) in enumerate(zip(then, now, strict=True)):
            yield from losses(old, new, (*path, index))
