"""The toy models and inputs that the docs' examples use."""

import numpy as np
from harness import F32, I64, floats, make_model, node, save
from oracle import run_onnxruntime
from tokenizers import Tokenizer, decoders, models, pre_tokenizers


def write_nan(folder):
    nodes = [
        node("Where", "mask zero low", "bias", name="/attention/Where"),
        node("Add", "scores bias", "masked", name="/attention/Add"),
        node("Softmax", "masked", "weights", name="/attention/Softmax"),
    ]
    inputs = {
        "scores": np.float32([[1, 2, 3], [4, 5, 6]]),
        "mask": np.array([[1, 1, 0], [0, 0, 0]], bool),
    }
    save(
        folder,
        make_model(nodes, inputs, "weights", {"zero": np.float32(0), "low": np.float32(-np.inf)}),
        "attention.onnx",
    )
    np.savez(folder / "batch.npz", **inputs)


def unet(**resize):
    nodes = [
        node("Conv", "x w", "down", strides=[2, 2], pads=[1] * 4),
        node("Resize", ["down", "", "scales"], "up", mode="linear", name="/neck/Resize", **resize),
        node("Concat", "up x", "y", axis=1, name="/neck/Concat"),
    ]
    weights = {"w": np.ones((1, 1, 3, 3), np.float32), "scales": np.float32([1, 1, 2, 2])}
    return make_model(nodes, {"x": (F32, [1, 1, "H", "W"])}, "down up y", weights)


def write_unet(folder):
    image = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    save(folder, unet(), "unet.onnx")
    np.save(folder / "image.npy", image)
    theirs = run_onnxruntime(unet(coordinate_transformation_mode="asymmetric"), {"x": image})
    np.savez(folder / "board.npz", x=image, **dict(zip(["down", "up", "y"], theirs, strict=True)))


def write_traced(folder):
    nodes = [node("Reshape", "x flat", "features"), node("Softmax", "features", "y")]
    ports = {"x": (F32, [1, 2, 2])}, {"y": (F32, [1, 4])}
    save(folder, make_model(nodes, *ports, {"flat": np.array([1, 4])}), "traced.onnx")


def write_refused(folder):
    """Its opset was raised to 18, and its nodes were left as they were."""
    nodes = [
        node("ReduceMean", "x", "mean", name="/pool/ReduceMean", axes=[2, 3], keepdims=0),
        node("MatMul", "mean w", "y", name="/fc/MatMul"),
    ]
    ports = {"x": (F32, [1, 8, 4, 4])}, {"y": (F32, [1, 3])}
    save(folder, make_model(nodes, *ports, {"w": floats(8, 3)}, opset=18), "refused.onnx")


def write_norm(folder):
    nodes = [
        node("Pow", "x two", "squares", name="/norm/Pow"),
        node("ReduceMean", "squares", "variance", name="/norm/ReduceMean"),
        node("Sqrt", "variance", "deviation", name="/norm/Sqrt"),
        node("Div", "x deviation", "normed", name="/norm/Div"),
        node("MatMul", "normed w", "y", name="/dense/MatMul"),
    ]
    x = np.float32([[300, -300, 1, -1]])
    weights = {"two": np.float32(2), "w": np.sin(np.arange(4096.0)).astype("f4").reshape(4, -1)}
    save(folder, make_model(nodes, {"x": x}, {"y": (F32, [1, 1024])}, weights), "norm.onnx")
    np.save(folder / "hidden.npy", x)


def write_detector(folder):
    inputs = {"boxes": np.float32([[10, 20, 300, 630]]), "scores": np.float32([[0.9, 0.3]])}
    quantised = [
        node("Concat", "boxes scores", "joined", axis=1, name="/head/Concat"),
        node("QuantizeLinear", "joined scale zero", "q", name="/head/Quantize"),
        node("DequantizeLinear", "q scale zero", "found"),
    ]
    save(
        folder,
        make_model(quantised, inputs, "found", {"scale": np.float32(2.5), "zero": np.uint8(0)}),
        "int8.onnx",
    )
    np.savez(folder / "head.npz", **inputs)


def write_layers(folder):
    """One large weight of the second layer takes up the range of its scale."""
    x, weights = floats(8, 16), {f"w{i}": floats(16, 16, seed=i) / 4 for i in (1, 2)}
    weights["w2"][:, 0] = -20
    nodes = [
        node("MatMul", "x w1", "hidden", name="/fc1/MatMul"),
        node("Relu", "hidden", "active"),
        node("MatMul", "active w2", "scores", name="/fc2/MatMul"),
        node("Relu", "scores", "y"),
    ]
    save(folder, make_model(nodes, {"x": x}, {"y": x}, weights), "mlp.onnx")
    codes = {}
    for name, weight in weights.items():
        scale = np.abs(weight).max() / np.float32(127)
        codes |= {f"{name}_codes": np.int8(np.rint(weight / scale)), f"{name}_scale": scale}
        nodes.insert(0, node("DequantizeLinear", f"{name}_codes {name}_scale", name))
    save(folder, make_model(nodes, {"x": x}, {"y": x}, codes), "mlp-int8.onnx")
    np.save(folder / "rows.npy", x)


def write_projection(folder):
    """onnxruntime 1.32 fuses a Transpose wrongly into a product with a vector."""
    nodes = [node("Transpose", "x", "t", perm=[1, 0]), node("MatMul", "t v", "y")]
    nodes = [node("Abs", "points", "x"), *nodes, node("Sqrt", "y", "lengths")]
    inputs = {"points": np.arange(16, dtype="f").reshape(4, 4), "v": np.float32([1, 0, 0, 0])}
    save(folder, make_model(nodes, inputs, "lengths"), "project.onnx")
    np.savez(folder / "points.npz", **inputs)


def write_decoder(folder):
    """It has a decoder's inputs and outputs, and knows one sentence."""
    words = ["[UNK]", "The", "capital", "of", "France", "is", "Paris", "on", "the", "Seine", "."]
    tokenizer = Tokenizer(models.WordPiece({word: i for i, word in enumerate(words)}))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
    size = len(words)
    nodes = [
        node("Gather", "embedding input_ids", "key", name="/embed/Gather"),
        node("Concat", "past_key_values.0.key key", "present.0.key", axis=1, name="/cache/Concat"),
        node("MatMul", "key head", "logits", name="/lm_head/MatMul"),
    ]
    inputs = {
        "input_ids": (I64, [1, "length"]),
        "past_key_values.0.key": (F32, [1, "past", size]),
    }
    outputs = {"logits": (F32, [1, "length", size]), "present.0.key": (F32, [1, "total", size])}
    identity = np.eye(size, dtype=np.float32)
    weights = {"embedding": identity, "head": 5 * np.roll(identity, 1, 1) + floats(size, size)}
    (folder / "decoder").mkdir()
    save(folder / "decoder", make_model(nodes, inputs, outputs, weights))
    tokenizer.save(str(folder / "decoder" / "tokenizer.json"))


def write_export(folder):
    """The export has lost a ReLU's slope. The .npz file has the layout of `capture_module`'s."""
    x, first, second = floats(2, 4), floats(4, 4), floats(4, 2)
    nodes = [
        node("MatMul", "x w1", "hidden", name="/fc1/MatMul"),
        node("LeakyRelu", "hidden", "active", name="/act/LeakyRelu"),
        node("MatMul", "active w2", "y", name="/fc2/MatMul"),
    ]
    model = make_model(nodes, {"x": x}, {"y": (F32, [2, 2])}, {"w1": first, "w2": second})
    save(folder, model, "export.onnx")
    active = np.maximum(x @ first, x @ first / 5)
    calls = [("fc1", "Linear", x @ first), ("act", "LeakyReLU", active)]
    calls += [("fc2", "Linear", active @ second)]
    arrays = {f"module:{name}": result for name, _, result in calls}
    arrays["onnxview:modules"] = [
        (f"module:{name}", name, kind, f"net.py:{line}", "")
        for line, (name, kind, _) in enumerate(calls, 11)
    ]
    np.savez(folder / "torch.npz", input_0=x, output_0=active @ second, **arrays)


def write_samples(folder):
    """One sample is all zeros, so its length is 0."""
    nodes = [
        node("ReduceL2", "x", "length", name="/normalize/ReduceL2"),
        node("Div", "x length", "y", name="/normalize/Div"),
    ]
    save(folder, make_model(nodes, {"x": (F32, [1, 4])}, {"y": (F32, [1, 4])}), "embed.onnx")
    rows = floats(1000, 4)
    rows[617] = 0
    np.save(folder / "vectors.npy", rows)


def write_all(folder):
    for name, write in globals().items():
        if name.startswith("write_") and write is not write_all:
            write(folder)
