"""PyTorch's time for each graph on standard input, taken as `profile` takes ours: the sum over its
operators of the median time between two CUDA events."""

import json
import statistics
import sys

import torch
from torch.nn import functional

# Each takes the node's attributes, and then its inputs. Constants of integers come as lists.
OPERATORS = {
    "Add": lambda _, x, y: x + y,
    "AveragePool": lambda how, x: functional.avg_pool2d(x, *window(how), count_include_pad=False),
    "Cast": lambda how, x: x.to(torch.float32 if how["to"] == 1 else torch.float16),
    "Clip": lambda _, x, low, high: x.clamp(low, high),
    "Concat": lambda how, *parts: torch.cat(parts, how["axis"]),
    "Conv": lambda how, *arrays: functional.conv2d(*arrays, *window(how)[1:], 1, how["group"]),
    "Div": lambda _, x, y: x / y,
    "Gelu": lambda _, x: functional.gelu(x),
    "GlobalAveragePool": lambda _, x: x.mean((2, 3), keepdim=True),
    "Greater": lambda _, x, y: x > y,
    "InstanceNormalization": lambda _, x, w, b: functional.instance_norm(x, weight=w, bias=b),
    "LayerNormalization": lambda _, x, w, b: functional.layer_norm(x, w.shape, w, b),
    "MatMul": lambda _, x, y: x @ y,
    "MaxPool": lambda how, x: functional.max_pool2d(x, *window(how)),
    "Mul": lambda _, x, y: x * y,
    "Pad": lambda _, x, pads: functional.pad(x, [pads[3], pads[7], pads[2], pads[6]]),
    "QuantizeLinear": lambda _, x, scale: (x / scale).round().clamp(0, 255).to(torch.uint8),
    "ReduceSum": lambda _, x, axes: x.sum(axes, keepdim=True),
    "Reshape": lambda _, x, shape: x.reshape(shape),
    "Slice": lambda _, x, start, end, axes: x[:, start[0] : end[0]].contiguous(),
    "Softmax": lambda _, x: x.softmax(-1),
    "Tanh": lambda _, x: x.tanh(),
    "Transpose": lambda how, x: x.permute(how["perm"]).contiguous(),
}


def window(how):
    return how["kernel_shape"], how["strides"], how["pads"][:2]


def timed(function, *arguments):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    result = function(*arguments)
    end.record()
    end.synchronize()
    return result, start.elapsed_time(end)


def graph_millis(graph):
    dtype, values, total = getattr(torch, graph["dtype"]), dict(graph["constants"]), 0
    for name, shape in graph["inputs"].items():
        values[name] = torch.randn(shape, dtype=dtype, device="cuda")
    for op, inputs, output, how in graph["nodes"]:
        times = []
        for _ in range(13):
            values[output], millis = timed(OPERATORS[op], how, *(values[name] for name in inputs))
            times.append(millis)
        total += statistics.median(times[3:])
    return total


def main():
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    for graph in json.load(sys.stdin):
        print(graph["name"], graph["dtype"], graph_millis(graph), flush=True)


if __name__ == "__main__":
    main()
