"""What the kit times: operators at the sizes that models have, awkward ones too, and two whole
models. Weights are inputs, which onnxview and PyTorch each make up, so the files are small."""

import json

import numpy as np
from harness import make_model, node, save, to_tensor


class Graph:
    def __init__(self, name, dtype, target):
        self.name, self.dtype, self.target = name, dtype, target
        self.inputs, self.constants, self.nodes = {}, {}, []

    def add(self, op, *operands, **attributes):
        """An operand is a value's name, a new input's shape as a tuple, or else a constant."""
        names = []
        for operand in operands:
            names.append(
                operand if isinstance(operand, str) else f"in{len(self.nodes)}_{len(names)}"
            )
            if not isinstance(operand, str):
                (self.inputs if isinstance(operand, tuple) else self.constants)[names[-1]] = operand
        self.nodes.append((op, names, f"t{len(self.nodes)}", attributes))
        return self.nodes[-1][2]

    def conv(self, x, inputs, outputs, kernel, stride=1, group=1):
        weights = (outputs, inputs // group, kernel, kernel)
        return self.add("Conv", x, weights, (outputs,), group=group, **window(kernel, stride))

    def linear(self, x, inputs, outputs):
        return self.add("Add", self.add("MatMul", x, (inputs, outputs)), (outputs,))

    def model(self):
        code = to_tensor(np.zeros(1, self.dtype)).data_type
        nodes = [node(op, inputs, output, **how) for op, inputs, output, how in self.nodes]
        inputs = {name: (code, list(shape)) for name, shape in self.inputs.items()}
        constants = {
            name: np.array(x, np.int64 if isinstance(x, list) else self.dtype)
            for name, x in self.constants.items()
        }
        return make_model(nodes, inputs, self.nodes[-1][2], constants)


def window(kernel, stride):
    return {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [kernel // 2] * 4}


def resnet(graph, batch, side, width):
    """ResNet-18. Clip stands for Relu, which keeps what made-up weights give finite."""
    x = graph.add("Clip", graph.conv((batch, 3, side, side), 3, width, 7, 2), 0, 6)
    x, inputs = graph.add("MaxPool", x, **window(3, 2)), width
    for outputs in (width << stage // 2 for stage in range(8)):
        stride = outputs // inputs
        y = graph.add("Clip", graph.conv(x, inputs, outputs, 3, stride), 0, 6)
        y = graph.conv(y, outputs, outputs, 3)
        x = graph.conv(x, inputs, outputs, 1, stride) if stride > 1 else x
        x, inputs = graph.add("Clip", graph.add("Add", x, y), 0, 6), outputs
    x = graph.add("Reshape", graph.add("GlobalAveragePool", x), [batch, inputs])
    graph.linear(x, inputs, 1000)


def encoder(graph, batch, tokens, heads, layers):
    """The layers of ViT-Base."""
    width = 64 * heads
    x = graph.add("Add", (batch, tokens, width), (tokens, width))
    for _ in range(layers):
        y = graph.add("LayerNormalization", x, (width,), (width,))
        parts = []
        for order in [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]:
            part = graph.add("Reshape", graph.linear(y, width, width), [batch, tokens, heads, 64])
            parts.append(graph.add("Transpose", part, perm=order))
        y = graph.add("Softmax", graph.add("MatMul", graph.add("Mul", parts[0], 0.125), parts[1]))
        y = graph.add("Transpose", graph.add("MatMul", y, parts[2]), perm=[0, 2, 1, 3])
        y = graph.add("Reshape", y, [batch, tokens, width])
        x = graph.add("Add", x, graph.linear(y, width, width))
        y = graph.add("LayerNormalization", x, (width,), (width,))
        y = graph.add("Gelu", graph.linear(y, width, 4 * width))
        x = graph.add("Add", x, graph.linear(y, 4 * width, width))


def graphs(dtype, full):
    """A target is "memory", "model", or a multiple of PyTorch's time. At the full size, what is
    bound by memory is larger than a GPU's cache. The other size is for the simulator."""
    made = []

    def new(name, target="memory"):
        made.append(Graph(name, dtype, target))
        return made[-1]

    def size(large, tiny=1):
        return large if full else tiny

    rows, side, channels = (size(8192, 2), 4096), size(56, 8), size(144, 4)
    image, square = (size(96), channels, side, side), size(4096, 16)
    for op in "Add", "Div", "Greater":
        new(op).add(op, rows, rows)
    for op in "Tanh", "Gelu", "Softmax":
        new(op).add(op, rows)
    new("Mul-7x7").add("Mul", (size(1024), size(960, 9), 7, 7), (size(960, 9), 1, 1))
    new("Cast").add("Cast", rows, to=10 if dtype == "float32" else 1)
    new("Quantize").add("QuantizeLinear", rows, 0.02)
    new("Slice").add("Slice", rows, [511], [3584], [1])
    new("Concat").add("Concat", rows, rows, axis=1)
    new("Transpose").add("Transpose", image, perm=[0, 2, 3, 1])
    new("Pad").add("Pad", image, [0, 0, 1, 1] * 2)
    new("ReduceSum").add("ReduceSum", rows, [1])
    new("Softmax-197").add("Softmax", (size(200000, 8), 197))
    new("Softmax-long").add("Softmax", (size(256), size(151936, 99)))
    new("LayerNorm").add("LayerNormalization", (size(49152, 8), 768), (768,), (768,))
    new("InstanceNorm").add("InstanceNormalization", (1, 32, *[size(1024, 4)] * 2), (32,), (32,))
    new("MaxPool").add("MaxPool", image, **window(3, 2))
    new("AveragePool").add("AveragePool", image, **window(3, 1))
    new("Conv-depthwise").conv(image, channels, channels, 3, group=channels)
    new("Conv-stem", "2").conv((size(32), 3, *[size(224, 8)] * 2), 3, 64, 7, 2)
    new("Conv-14x14", "2").conv((size(64), size(256, 4), 14, 14), size(256, 4), size(256, 8), 3)
    new("MatMul", "1.1").add("MatMul", (square, square), (square, square))
    new("MatMul-197", "1.1").add("MatMul", (size(384), size(197, 9), 197), (size(384), 197, 64))
    resnet(new("ResNet-18", "model"), size(32), size(224, 8), size(64, 2))
    encoder(new("ViT-Base", "model"), size(16), size(197, 3), size(12), size(12))
    return made


def write_timed(folder, full):
    folder.mkdir(parents=True)
    every = [*graphs("float32", full), *graphs("float16", full)]
    for graph in every:
        save(folder, graph.model(), f"{graph.name}-{graph.dtype}.onnx")
    (folder / "list").write_text("".join(f"{x.name} {x.dtype} {x.target}\n" for x in every))
    (folder / "graphs.json").write_text(json.dumps([vars(graph) for graph in every]))
