"""The Gains view, which `sensitivity` feeds."""

import numpy as np
from harness import floats, make_model, node, save
from terminal import ENTER, ESCAPE


def test_gains_and_bytes(screen, tmp_path):
    x, weights = floats(4, 32), {"a": floats(32, 32), "b": floats(32, 32, seed=1)}
    nodes = [node("MatMul", "x a", "h", name="fine"), node("MatMul", "h b", "y", name="coarse")]
    source = save(tmp_path, make_model(nodes, {"x": x}, "y", weights), "float.onnx")
    codes = {}
    for name, step in ("a", 0.04), ("b", 0.5):
        codes[f"{name}_codes"] = np.int8(np.rint(weights[name] / step))
        codes[f"{name}_step"] = np.float32(step)
        nodes.insert(0, node("DequantizeLinear", f"{name}_codes {name}_step", name))
    t = screen(save(tmp_path, make_model(nodes, {"x": x}, "y", codes)))
    t.press("8").sees("Press Enter").press(ENTER).press(f"{source}\r")
    t.sees("what each node gains", "made-up inputs", "per-channel")
    t.selects(r"coarse +\+2\d\.\d\d dB.*3\.00 KB")
    t.press(ESCAPE).sees("[?] help").press("I").sees(r"fine.*\n.*coarse")
