"""Small networks with the structures that `diff` must tell apart, and ways to spoil them."""

import numpy as np
import onnx
from harness import BOOL, F32, I64, floats, make_graph, make_model, node, to_tensor

X = floats(6, 32)
IMAGE = floats(1, 3, 8, 8)


def attention():
    """The three projections differ only in their weights and in what follows them."""
    weights = {name: floats(32, 32, seed=i) / 6 for i, name in enumerate(["wq", "wk", "wv", "wo"])}
    weights |= {"mask": np.float32([0] * 5 + [-3e38]), "gain": np.ones(32, np.float32)}
    nodes = [
        node("MatMul", "x wq", "q"),
        node("MatMul", "x wk", "k"),
        node("MatMul", "x wv", "v"),
        node("Transpose", "k", "kt"),
        node("MatMul", "q kt", "scores"),
        node("Add", "scores mask", "masked"),
        node("Softmax", "masked", "p", axis=1),
        node("MatMul", "p v", "mixed"),
        node("MatMul", "mixed wo", "o"),
        node("Add", "o x", "sum"),
        node("LayerNormalization", "sum gain", "y"),
    ]
    return make_model(nodes, {"x": X}, {"y": X}, weights)


def convolutions():
    weights = {
        "w1": floats(8, 3, 3, 3) / 5,
        "w2": floats(8, 8, 3, 3) / 8,
        "w3": floats(4, 8, 1, 1) / 3,
    }
    nodes = [
        node("Conv", "x w1", "c1", name="conv1", pads=[1] * 4),
        node("Relu", "c1", "r1"),
        node("Conv", "r1 w2", "c2", name="conv2", pads=[1] * 4),
        node("Relu", "c2", "r2"),
        node("Conv", "r2 w3", "y", name="conv3"),
    ]
    return make_model(nodes, {"x": IMAGE}, {"y": (F32, [1, 4, 8, 8])}, weights, opset=17)


def loop(step=3.0):
    """It multiplies by `step` six times, and reads a weight inside and one outside its body."""
    nodes = [
        node("Identity", "go", "again"),
        node("Mul", "v step", "m"),
        node("Add", "m bias", "next"),
    ]
    inputs = {"i": (I64, []), "go": (BOOL, []), "v": X}
    body = make_graph(nodes, inputs, {"again": (BOOL, []), "next": X}, {"step": np.float32(step)})
    nodes = [node("Abs", "x", "a"), node("Loop", ["n", "", "a"], "y", body=body)]
    return make_model(nodes, {"x": X}, {"y": X}, {"bias": floats(6, 32, seed=1), "n": np.int64(6)})


def scaled(model, name, factor):
    weight = next(x for x in model.graph.initializer if x.name == name)
    weight.CopyFrom(to_tensor(onnx.numpy_helper.to_array(weight) * np.float32(factor), name))
    return model


def renamed(model):
    """Each result takes the name of the one after it, as between two exports."""
    names = [x.output[0] for x in model.graph.node][:-1]
    others = dict(zip(names, names[1:] + names[:1], strict=True))
    for each in model.graph.node:
        each.input[:] = [others.get(name, name) for name in each.input]
        each.output[:] = [others.get(name, name) for name in each.output]
    return model


def with_nodes(model, nodes):
    nodes = [onnx.NodeProto.FromString(x.SerializeToString()) for x in nodes]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


def decoder():
    """A toy whose logits depend on all tokens so far, their positions and the mask."""
    inputs = {
        "input_ids": (I64, [1, "length"]),
        "attention_mask": (I64, [1, "total"]),
        "position_ids": (I64, [1, "length"]),
        "past_key_values.0.key": (F32, [1, "past", 8]),
    }
    nodes = [
        node("Gather", "words input_ids", "word"),
        node("Gather", "places position_ids", "place"),
        node("Mul", "word place", "key"),
        node("Concat", "past_key_values.0.key key", "present.0.key", axis=1),
        node("Cast", "attention_mask", "mask", to=F32),
        node("MatMul", "mask present.0.key", "context"),
        node("MatMul", "context head", "logits"),
    ]
    return make_model(
        nodes,
        inputs,
        "logits present.0.key",
        {"words": floats(50, 8), "places": floats(24, 8), "head": floats(8, 50)},
    )
