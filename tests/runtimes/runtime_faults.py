"""Small valid models that some version of ONNX Runtime gets wrong, in ONNX's text format."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from harness import floats, save, to_tensor
from onnx import helper


@dataclass
class Fault:
    version: str  # that shows it
    verdict: str
    cause: str
    suspects: str
    text: str
    weights: dict = field(default_factory=dict)
    inputs: dict = field(default_factory=dict)  # the others are random
    opset: int = 17

    def write(self, folder):
        header = f'<ir_version: 9, opset_import: ["": {self.opset}, "local": 1]>\n'
        model = onnx.parser.parse_model(header + self.text)
        model.graph.initializer.extend(to_tensor(x, name) for name, x in self.weights.items())
        inputs = {
            port.name: self.inputs[port.name] if port.name in self.inputs else random_for(port, i)
            for i, port in enumerate(model.graph.input)
        }
        np.savez(folder / "inputs.npz", **inputs)
        return save(folder, model), inputs


def random_for(port, seed):
    tensor = port.type.tensor_type
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return floats(*(dim.dim_value for dim in tensor.shape.dim), seed=seed, dtype=dtype)


PAD_POOL = """
    pads = Constant <value = int64[8] {0, 0, 1, 1, 0, 0, 1, 1}> ()
    p = Pad (c, pads)
    m = MaxPool <kernel_shape = [3, 3], strides = [2, 2]> (p)"""
AVERAGE = """AveragePool <kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1,
    count_include_pad = 1>"""
TRUE = np.array(True)

# fmt: off
FAULTS = {
    "pad into pool": Fault("1.26", "differs", "optimizer", "#2 #3", f"""
        g (float[1,16,8,8] x) => (float[1,16,4,4] y) {{
            c = Conv <pads = [1, 1, 1, 1]> (x, w, low) {PAD_POOL}
            d = Conv <pads = [1, 1, 1, 1]> (m, w)
            y = Relu (d) }}""",
        {"w": floats(16, 16, 3, 3) / 12, "low": np.full(16, -2, "f")}),
    "pad into pool in a function": Fault("1.26", "differs", "optimizer", "#1/#2 #1/#3", f"""
        g (float[1,2,8,8] x) => (float[1,2,4,4] y) {{ a = Abs (x) y = local.F (a) }}
        <domain: "local", opset_import: ["": 17]>
        F (a) => (y) {{ c = Neg (a) {PAD_POOL} y = Tanh (m) }}"""),
    "not a layer norm": Fault("1.32", "differs", "optimizer", "#1 #2 #3 #4 #5 #6 #7 #8 #9", """
        g (float[3,3] x) => (float[3,3] y)
            <float two = {2}, float eps = {1e-5}, float[3] g = {1, 1, 1}, float[3] b = {0, 0, 0}> {
            a = Neg (x)
            m = ReduceMean <axes = [-1], keepdims = 0> (a)
            d = Sub (a, m)
            p = Pow (d, two)
            v = ReduceMean <axes = [-1], keepdims = 0> (p)
            e = Add (v, eps)
            s = Sqrt (e)
            n = Div (d, s)
            k = Mul (n, g)
            h = Add (k, b)
            y = Tanh (h) }"""),
    "relu into a clip of doubles": Fault("1.32", "fails", "optimizer", "#1 #2", """
        g (double[3] x) => (double[3] y) <double low = {-1}, double high = {2}> {
            n = Neg (x) r = Relu (n) y = Clip (r, low, high) }"""),
    "outer scale in a branch": Fault(
        "1.32", "fails", "optimizer", "#0/else_branch/#1 #0/else_branch/#2", """
        g (float[1,32] x, bool flag) => (float[1,32] y) <float scale = {0.5}> {
            y = If (flag) <
                then_branch = t () => (float[1,32] a) { a = Abs (x) },
                else_branch = e () => (float[1,32] b) {
                    n = Neg (x) w = DequantizeLinear (q, scale) b = MatMul (n, w) }> }""",
        {"q": 2 * np.eye(32, dtype="u1")}, {"flag": TRUE}),
    "overhanging average": Fault("1.26", "differs", "kernel", "#1", f"""
        g (float[1,1,4] x) => (float[1,1,3] y) {{ a = Abs (x) m = {AVERAGE} (a) y = Neg (m) }}""",
        opset=18),
    "overhanging average in a loop": Fault("1.26", "differs", "kernel", "#0/body/#2", f"""
        g (float[1,1,4] x) => (float[3,1,1,3] y) <int64 n = {{3}}, bool go = {{1}}> {{
            y = Loop (n, go) <body = b (int64 i, bool c) => (bool d, float[1,1,3] m) {{
                f = Cast <to = 1> (i) a = Mul (x, f) m = {AVERAGE} (a) d = Identity (c) }}> }}""",
        opset=18),
    "where of bools": Fault("1.32", "fails", "missing-kernel", "#1", """
        g (float[3] x, bool[3] mask) => (bool[3] y) <float one = {1}, bool no = {0}> {
            big = Greater (x, one) w = Where (big, no, mask) y = Not (w) }""",
        inputs={"mask": np.array([True, False, True])}),
    "convolution of doubles": Fault("1.26", "fails", "missing-kernel", "#2", """
        g (float[1,1,4] x) => (double[1,1,3] y) <double[1,1,2] w = {1, 2}> {
            d = Cast <to = 11> (x) n = Neg (d) y = Conv (n, w) }"""),
    "float32 between halves": Fault("1.32", "differs", "precision", "#0 #1", """
        g (float16[2] x) => (float16[2] y) { s = Add (x, big) d = Sub (s, big) y = Abs (d) }""",
        {"big": np.float16(2048)}, {"x": np.array([0.5, 4], "f2")}),
    "one name for two lengths": Fault("1.32", "fails", "model", "#0 #1 #2 #3 #4", """
        g (float[1,seq,4] target, float[1,seq,4] memory) => (float[1,seq,4] y) {
            a = MatMul (memory, w) k = Transpose <perm = [0, 2, 1]> (a) g = MatMul (k, memory)
            q = MatMul (target, g) y = Softmax (q) }""",
        {"w": floats(4, 4)}, {"target": floats(1, 5, 4), "memory": floats(1, 2, 4)}),
    "identity transpose into a gemm": Fault("1.26", "differs", "optimizer", "#1 #2", """
        g (float[4,4] x) => (float[4,5] y) {
            a = Tanh (x) t = Transpose <perm = [0, 1]> (a) g = Gemm (t, w, b) y = Tanh (g) }""",
        {"w": floats(4, 5), "b": floats(5)}),
    "identity transpose that breaks a gemm": Fault("1.26", "fails", "optimizer", "#0 #1 #2", """
        g (float[3,4] x) => (float[3,5] y) {
            t = Transpose <perm = [0, 1]> (x) m = MatMul (t, w) y = Add (m, b) }""",
        {"w": floats(4, 5), "b": floats(5)}),
    "idle cast into a reciprocal": Fault("1.26", "fails", "optimizer", "#0 #1 #2", """
        g (float[4] x, float[4] z) => (float[4] y) <float one = {1}> {
            c = Cast <to = 1> (x) r = Div (one, z) y = Mul (c, r) }"""),
    "reciprocal of integers": Fault("1.26", "differs", "optimizer", "#0 #1", """
        g (int64[2] x, int64[2] z) => (int64[2] y) <int64 one = {1}> {
            r = Div (one, z) y = Mul (r, x) }""",
        inputs={"x": np.array([8, 9]), "z": np.array([2, 3])}),
    "broadcast after a norm": Fault("1.32", "fails", "optimizer", "#0 #1 #2 #3 #4 #5", """
        g (float[1,1] x) => (float[1,2] y) <float two = {2}, float e = {1}, float[2] g = {1, 2}> {
            p = Pow (x, two) v = ReduceMean <axes = [-1]> (p) a = Add (v, e) s = Sqrt (a)
            n = Div (x, s) y = Mul (n, g) }"""),
    "batch norm after a product of rank 3": Fault("1.17", "fails", "optimizer", "#0 #1", """
        g (float[2,4,4] x) => (float[2,4,4] y) {
            m = MatMul (x, w) y = BatchNormalization (m, s, b, b, s) }""",
        {"w": floats(4, 4), "s": np.ones(4, "f"), "b": floats(4)}),
    "pad as wide as the window": Fault("1.26", "fails", "optimizer", "#1 #2", """
        g (float[1,1,4,4] x) => (float[1,1,7,7] y) <int64[8] pads = {0, 0, 2, 2, 0, 0, 2, 2}> {
            a = Abs (x) p = Pad (a, pads) y = MaxPool <kernel_shape = [2, 2]> (p) }"""),
    "casts through integers": Fault("1.17", "differs", "optimizer", "#0 #1", """
        g (float[8] x) => (bool[8] y) { i = Cast <to = 6> (x) y = Cast <to = 9> (i) }"""),
    "transpose beside a vector": Fault("1.32", "differs", "optimizer", "#0 #1", """
        g (float[4,4] x, float[4] v) => (float[4] y) {
            t = Transpose <perm = [1, 0]> (x) y = MatMul (t, v) }"""),
    "two quantisations in a row": Fault("1.26", "differs", "optimizer", "#0 #1 #2 #3", """
        g (float[64] x) => (float[64] y) <float a = {0.5}, float b = {0.01}, uint8 z = {128}> {
            q = QuantizeLinear (x, a, z) d = DequantizeLinear (q, a, z)
            r = QuantizeLinear (d, b, z) y = DequantizeLinear (r, b, z) }"""),
    "scale of higher rank before a product": Fault("1.17", "differs", "optimizer", "#0 #1", """
        g (float[3,4] x, float[4,2] w) => (float[?,?,?] y) <float[1,1,1] s = {2}> {
            a = Mul (x, s) y = MatMul (a, w) }"""),
    "norm of a large mean": Fault("1.26", "differs", "kernel", "#1", """
        g (float[1,2,64] x, float[1,2,64] z) => (float[1,2,64] y) {
            a = Add (x, z) y = LayerNormalization (a, g, b) }""",
        {"g": np.ones(64, "f"), "b": np.zeros(64, "f")}, {"x": floats(1, 2, 64) + 3000}),
    "two quantisations less than a step apart": Fault(
        "1.26", "differs", "optimizer", "#0 #1 #2 #3", """
        g (float[8,8] x) => (float[8,8] y) <float a = {0.05}, float b = {0.3}, uint8 z = {128}> {
            q = QuantizeLinear (x, a, z) d = DequantizeLinear (q, a, z)
            r = QuantizeLinear (d, b, z) e = DequantizeLinear (r, b, z) y = Transpose (e) }"""),
    "two quantisations behind a clip": Fault("1.26", "differs", "optimizer", "#0 #1 #2 #3", """
        g (float[64] x) => (float[64] y) <float a = {0.05}, float b = {0.3}, uint8 z = {128}> {
            q = QuantizeLinear (x, a, z) d = DequantizeLinear (q, a, z)
            r = QuantizeLinear (d, b, z) e = DequantizeLinear (r, b, z) y = Clip (e, a) }"""),
    "float32 between halves in a long chain": Fault("1.32", "differs", "precision", "#0 #1", """
        g (float16[64] x) => (float16[64] y) {
            s = Add (x, big) d = Sub (s, big) a = Cast <to = 1> (d) b = Sin (a) c = Neg (b)
            e = Sin (c) f = Neg (e) h = Sin (f) i = Neg (h) y = Cast <to = 10> (i) }""",
        {"big": np.float16(32)}, {"x": np.linspace(0, 1, 64, dtype="f2")}),
    "long sum that looks like bfloat16": Fault("1.26", "differs", "kernel", "#0", """
        g (float[4000,1000] x) => (float[1,1] y) { y = ReduceSum (x) }""",
        inputs={"x": np.broadcast_to(np.float32(0.1), (4000, 1000))}),
    "reshapes that allow zero": Fault("1.26", "differs", "optimizer", "#0 #1", """
        g (float[0,6,2] x) => (float[?,?,?] y) <int64[3] a = {3, 2, -1}, int64[3] b = {0, 0, 3}> {
            m = Reshape (x, a) y = Reshape <allowzero = 1> (m, b) }"""),
    "sum into a norm of two axes": Fault("1.32", "differs", "optimizer", "#0 #1", """
        g (float[1,4,4] x, float[1,4,4] z) => (float[1,4,4] y) {
            a = Add (x, z) y = LayerNormalization <axis = 1> (a, g, b) }""",
        {"g": np.ones(4, "f"), "b": floats(4)}),
    "relu into a negative scale": Fault("1.32", "differs", "optimizer", "#0 #1", """
        g (float[64] x) => (float[64] y) <float s = {-0.02}, uint8 z = {0}> {
            r = Relu (x) q = QuantizeLinear (r, s, z) y = DequantizeLinear (q, s, z) }"""),
    "dilated pool of the same size": Fault("1.32", "differs", "kernel", "#0", """
        g (float[1,1,5] x) => (float[?,?,?] y) {
            y = MaxPool <kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER"> (x) }"""),
}
# fmt: on
