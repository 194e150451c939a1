"""Models that are made here: each function fills a folder as tests/models/obtain.py would."""

import shutil

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT


def port(name, shape, dtype=FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def save(folder, nodes, x, y_shape, weights=()):
    """A model from the input x to the output y."""
    folder.mkdir()
    graph = helper.make_graph(nodes, "made", [port("x", x.shape)], [port("y", y_shape)], weights)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
    np.savez(folder / "inputs.npz", x=x)
    return folder


def series(op, weights):
    """A node for each name in `weights`, from x to y."""
    names = ["x", *(f"t{index}" for index in range(1, len(weights))), "y"]
    return [
        helper.make_node(op, [names[index], weight], [names[index + 1]])
        for index, weight in enumerate(weights)
    ]


def upsampler(folder):
    """The end of a text detector. Its ConvTranspose is the first node to need OpenBLAS."""
    random = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(random.standard_normal(shape, np.float32), name)
        for name, shape in {"mix": (24, 24, 3, 3), "up": (24, 24, 2, 2)}.items()
    ]
    nodes = [
        helper.make_node("Conv", ["x", "mix"], ["a"], pads=[1] * 4),
        helper.make_node("ConvTranspose", ["a", "up"], ["b"], strides=[2, 2]),
        helper.make_node("Sigmoid", ["b"], ["y"]),
    ]
    x = random.standard_normal((1, 24, 40, 40), np.float32)
    return save(folder, nodes, x, [1, 24, 80, 80], weights)


def forest(folder, trees=500, depth=8, rows=10_000, features=30):
    random = np.random.default_rng(0)
    size = 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    leaf = node >= size // 2
    regressor = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=tree.tolist(),
        nodes_nodeids=node.tolist(),
        nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=random.integers(features, size=node.size).tolist(),
        nodes_values=random.normal(0, 0.5, node.size).tolist(),
        nodes_truenodeids=np.where(leaf, 0, 2 * node + 1).tolist(),
        nodes_falsenodeids=np.where(leaf, 0, 2 * node + 2).tolist(),
        target_treeids=tree[leaf].tolist(),
        target_nodeids=node[leaf].tolist(),
        target_ids=[0] * int(leaf.sum()),
        target_weights=random.normal(size=leaf.sum()).tolist(),
    )
    x = random.standard_normal((rows, features), np.float32)
    return save(folder, [regressor], x, [rows, 1])


def decoding_step(folder, source):
    """The decoder in `source` with one new token for one sequence."""
    folder.mkdir()
    for file in source.glob("model.onnx*"):
        shutil.copy(file, folder)
    inputs = {name: value[:1] for name, value in np.load(source / "inputs.npz").items()}
    past = inputs["attention_mask"].shape[1] - inputs["input_ids"].shape[1]
    for name, length in {"input_ids": 1, "position_ids": 1, "attention_mask": past + 1}.items():
        inputs[name] = inputs[name][:, :length]
    np.savez(folder / "inputs.npz", **inputs)
    return folder


def decoder_pass(folder, source, past, tokens):
    """The decoder in `source` with `tokens` new tokens, after `past` made-up ones in its cache."""
    folder.mkdir()
    for file in source.glob("model.onnx*"):
        shutil.copy(file, folder)
    random = np.random.default_rng(0)
    inputs = dict(np.load(source / "inputs.npz"))
    for name, value in inputs.items():
        if name.startswith("past_key_values"):
            _, heads, _, size = value.shape
            inputs[name] = random.standard_normal((1, heads, past, size)).astype(value.dtype)
    inputs["input_ids"] = random.integers(100, 10_000, (1, tokens))
    inputs["attention_mask"] = np.ones((1, past + tokens), np.int64)
    if "position_ids" in inputs:
        inputs["position_ids"] = np.arange(past, past + tokens)[None]
    np.savez(folder / "inputs.npz", **inputs)
    return folder


def chain(folder, count):
    """Every fourth node reads the same weight."""
    nodes = series("Add", ["w"] * count)
    for index, node in enumerate(nodes):
        if index % 4:
            node.op_type = ["Tanh", "Neg", "Relu"][index % 4 - 1]
            del node.input[1]
    x = np.ones(16, np.float32)
    return save(folder, nodes, x, x.shape, [numpy_helper.from_array(x, "w")])


def loop(folder, iterations):
    x = np.ones(256, np.float32)
    go = [port(name, [], TensorProto.BOOL) for name in ("go", "again")]
    body = helper.make_graph(
        [
            helper.make_node("Add", ["a", "x"], ["b"]),
            helper.make_node("Identity", ["go"], ["again"]),
        ],
        "body",
        [port("i", [], TensorProto.INT64), go[0], port("a", x.shape)],
        [go[1], port("b", x.shape)],
    )
    node = helper.make_node("Loop", ["count", "", "x"], ["y"], body=body)
    count = numpy_helper.from_array(np.array(iterations), "count")
    return save(folder, [node], x, x.shape, [count])


def many_inputs(folder, count):
    """Each has an axis with a name of its own."""
    folder.mkdir()
    names = [f"x{index}" for index in range(count)]
    ports = [port(name, [f"{name}_length"]) for name in names]
    node = helper.make_node("Concat", names, ["y"], axis=0)
    graph = helper.make_graph([node], "made", ports, [port("y", [None])])
    opsets = [helper.make_opsetid("", 21)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
    np.savez(folder / "inputs.npz", **dict.fromkeys(names, np.ones(2, np.float32)))
    return folder


def growing_sequence(folder, iterations):
    x = np.ones(4, np.float32)
    go = [port(name, [], TensorProto.BOOL) for name in ("go", "again")]
    lists = [helper.make_tensor_sequence_value_info(name, FLOAT, x.shape) for name in "ab"]
    body = helper.make_graph(
        [
            helper.make_node("SequenceInsert", ["a", "x"], ["b"]),
            helper.make_node("Identity", ["go"], ["again"]),
        ],
        "body",
        [port("i", [], TensorProto.INT64), go[0], lists[0]],
        [go[1], lists[1]],
    )
    nodes = [
        helper.make_node("SequenceEmpty", [], ["empty"]),
        helper.make_node("Loop", ["count", "", "empty"], ["full"], body=body),
        helper.make_node("ConcatFromSequence", ["full"], ["y"], axis=0),
    ]
    count = numpy_helper.from_array(np.array(iterations), "count")
    return save(folder, nodes, x, [x.size * iterations], [count])


def siblings(folder, count, prefix="t"):
    """Nodes that all read x. With another prefix, `diff` cannot pair them by name."""
    names = [f"{prefix}{index}" for index in range(count)]
    weights = [numpy_helper.from_array(np.float32(i), f"{x}_w") for i, x in enumerate(names)]
    nodes = [helper.make_node("Add", ["x", f"{name}_w"], [name]) for name in names]
    nodes.append(helper.make_node("Sum", names, ["y"]))
    return save(folder, nodes, np.ones(4, np.float32), [4], weights)


def layers(folder, count, width):
    """Square matrices of zeros in a sparse file."""
    weights, size = [], width * width * 4
    for index in range(count):
        weight = TensorProto(name=f"w{index}", data_type=FLOAT, dims=[width, width])
        weight.data_location = TensorProto.EXTERNAL
        for key, value in {"location": "weights", "offset": index * size, "length": size}.items():
            weight.external_data.add(key=key, value=str(value))
        weights.append(weight)
    x = np.ones((1, width), np.float32)
    save(folder, series("MatMul", [weight.name for weight in weights]), x, x.shape, weights)
    with open(folder / "weights", "wb") as file:
        file.truncate(count * size)
    return folder
