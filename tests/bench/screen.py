"""Times the full screen on a real pseudo-terminal: its first frame, and its answers to keys."""

import argparse
import os
import select
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(TESTS), str(TESTS / "views")]

from harness import F32, PROGRAM, make_model, node, save  # noqa: E402
from terminal import Terminal  # noqa: E402

NODES, SIDE, REPEATS = 100_000, 10_000, 40
FIRST_SCREEN_MS, KEY_MS = 1000, 16
QUIET = 0.03  # seconds without output, after which a frame is whole


def long_model(folder, scoped=True):
    """Residual blocks of ten nodes, in a hundred scopes or in none."""
    nodes = []
    for i in range(NODES):
        inputs = [f"t{i}", f"t{i - 9}"] if i % 10 == 9 else [f"t{i}"]
        op = "Add" if i % 10 == 9 else "Tanh"
        name = f"/stage{i // 1000}/block{i // 10 % 100}/{op}_{i}"
        nodes.append(node(op, inputs, [f"t{i + 1}"], name=name if scoped else ""))
    return save(folder, make_model(nodes, {"t0": (F32, [1, 16])}, f"t{NODES}"), "long.onnx")


def wide_model(folder):
    axis = np.linspace(-3, 3, SIDE, dtype=np.float32)
    weights = {"a": np.sin(5 * axis)[:, None], "b": np.cos(7 * axis)[None]}
    return save(folder, make_model([node("Mul", "a b", "y")], {}, "y", weights), "wide.onnx")


def answer_time(terminal, key):
    """Until the first frame's last byte. pyte is slow, so it reads the bytes only afterwards."""
    start, data, end = time.perf_counter(), b"", None
    terminal.press(key)
    while select.select([terminal.master], [], [], 0.002 if data else 5)[0]:
        data += os.read(terminal.master, 1 << 16)
        end = time.perf_counter()
    assert end, f"{key!r} changed nothing:\n{terminal.text}"
    terminal.stream.feed(data)
    while terminal.read(QUIET) or "drawing" in terminal.text:
        pass
    return 1000 * (end - start)


def report(what, millis, target, note=""):
    verdict = "" if millis <= target else "  OVER"
    print(f"{what:<52}{millis:7.1f} ms  (target {target}){note}{verdict}", flush=True)
    return millis <= target


def time_keys(terminal, what, keys):
    while terminal.read(0.3):
        pass
    times = sorted(answer_time(terminal, keys[i % len(keys)]) for i in range(REPEATS))
    return report(what, statistics.median(times), KEY_MS, f", worst {times[-1]:.1f}")


def time_long_model(program, folder):
    model = long_model(folder)
    start = time.perf_counter()
    with Terminal([program, model], folder, 200, 60) as t:
        t.sees("q quit")
        results = [
            report(
                "100,000 nodes: first screen", 1000 * (time.perf_counter() - start), FIRST_SCREEN_MS
            )
        ]
        results.append(time_keys(t, "100,000 nodes: fold a scope", ["j ", " k"]))
        t.press("+").sees("▾ block0")
        results.append(time_keys(t, "100,000 nodes, all open: down", "j"))
        results.append(time_keys(t, "100,000 nodes, all open: page down", "\x06"))
        results.append(time_keys(t, "100,000 nodes, all open: step", "s"))
        t.press(":step 90000\r").sees("90040/100000").press("\x1b").sees("q quit")
        results.append(time_keys(t, "100,000 nodes, all open: step, after 90,000", "s"))
    return results


def time_unscoped_model(program, folder):
    model = long_model(folder, scoped=False)
    start = time.perf_counter()
    with Terminal([program, model], folder, 200, 60) as t:
        t.sees("x10000", "q quit")
        millis = 1000 * (time.perf_counter() - start)
    return [report("100,000 nodes without scopes: first screen", millis, FIRST_SCREEN_MS)]


def time_wide_model(program, folder):
    with Terminal([program, wide_model(folder)], folder, 200, 60) as t:
        t.sees("q quit").press("s2").sees("shrunk")
        results = [time_keys(t, "100 million elements: move in the heat map", "jl")]
        t.press("\t").loses("shrunk")
        results.append(time_keys(t, "100 million elements: page through the values", "\x06"))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    program = parser.parse_args().program.resolve()
    print(f"The screen at 200x60; a key's time is the median of {REPEATS}.")
    with tempfile.TemporaryDirectory() as folder:
        timers = time_long_model, time_unscoped_model, time_wide_model
        results = [met for timer in timers for met in timer(program, folder)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
