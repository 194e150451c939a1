"""The models and tensor files that the fuzz targets and the scripts find in their folder."""

import io
import json
import struct

import networks
import numpy as np
import onnx
import safetensors.numpy
from harness import BOOL, F32, I64, floats, make_graph, make_model, node, to_tensor
from onnx import helper, numpy_helper
from PIL import Image
from tensor_files import polygraphy, wav_of

X = floats(2, 3)
TENSOR = helper.make_tensor_type_proto(F32, None)
SEQUENCE = helper.make_sequence_type_proto(TENSOR)
STRING = onnx.TensorProto.STRING
PORTS = {
    "rows": (F32, ["n", 3]),
    "ids": (I64, [1, "length"]),
    "words": (STRING, ["count"]),
    "flags": (BOOL, None),
    "nibbles": (onnx.TensorProto.INT4, ["half"]),
    "bytes": (onnx.TensorProto.UINT8, ["size"]),
    "picture": (F32, [1, 3, 4, "width"]),
    "grey": (onnx.TensorProto.UINT8, [5, 4, 1]),
    "stereo": (onnx.TensorProto.INT16, [1, "time", 2]),
    "sequence": SEQUENCE,
    "optional": helper.make_optional_type_proto(SEQUENCE),
    "map": helper.make_map_type_proto(STRING, helper.make_tensor_type_proto(F32, [])),
}


def flow(step=0.5):
    """A call, a branch inside a loop that fills a sequence, and a scan."""
    branches = {
        "then_branch": make_graph([node("Mul", "v step", "less")], "", "less"),
        "else_branch": make_graph([node("Add", "v bias", "more")], "", "more"),
    }
    turn = [
        node("Cast", "i", "later", to=BOOL),
        node("If", "later", "next", **branches),
        node("SequenceInsert", "items next", "longer"),
    ]
    carried = {"i": (I64, []), "go": (BOOL, []), "v": TENSOR, "items": SEQUENCE}
    row = make_graph([node("Add", "s p", "t"), node("Neg", "t", "u")], "s p", "t u")
    leak = node("LeakyRelu", "in", "out")
    leak.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    opsets = [helper.make_opsetid("", 21)]
    nodes = [
        node("Leak", "x", "a", name="/net/act/Leak", domain="local", slope=0.25),
        node("SequenceEmpty", [], "none"),
        node(
            "Loop",
            ["n", "", "a", "none"],
            "last all",
            body=make_graph(turn, carried, "go next longer"),
        ),
        node("Scan", "bias last", "total y", name="/net/Scan", body=row, num_scan_inputs=1),
    ]
    return make_model(
        nodes,
        {"x": (F32, ["batch", 3])},
        {"y": TENSOR, "all": SEQUENCE},
        {"bias": floats(3), "step": np.float32(step), "n": np.int64(3)},
        domains={"local": 1},
        functions=[
            helper.make_function("local", "Leak", ["in"], ["out"], [leak], opsets, ["slope"])
        ],
    )


def frozen():
    """Traced at a batch of 1."""
    branch = make_graph([node("Abs", "n", "t")], "", {"t": (F32, None)})
    nodes = [
        node("Concat", "token x", "c", axis=1),
        node("Reshape", "c flat", "r"),
        node("Neg", "r", "n"),
        node("If", "on", "y", then_branch=branch, else_branch=branch),
    ]
    weights = {"token": floats(1, 1), "flat": np.array([1, -1]), "on": np.array(True)}
    return make_model(nodes, {"x": (F32, [1, 2])}, {"y": (F32, [1, 3])}, weights)


def invalid():
    nodes = [node("Squeeze", "a", "y", axes=[0]), node("Mul", "x two", "a")]
    return make_model(nodes, {"x": (F32, [1, 2])}, {"y": (F32, [2])}, {"two": np.float64(2)})


def classifier():
    """It has an input per column."""
    labels = {"classlabels_strings": ["no", "yes"], "domain": "ai.onnx.ml"}
    nodes = [
        node(
            "LabelEncoder",
            "c",
            "code",
            domain="ai.onnx.ml",
            keys_strings=["u"],
            values_floats=[1.0],
        ),
        node("Cast", "b", "real", to=F32),
        node("Concat", "a real code", "row", axis=1),
        node("LinearClassifier", "row", "label scores", coefficients=X.ravel(), **labels),
        node("ZipMap", "scores", "probabilities", **labels),
    ]
    inputs = {"a": (F32, [2, 1]), "b": (I64, [2, 1]), "c": (STRING, [2, 1])}
    return make_model(nodes, inputs, "label probabilities", domains={"ai.onnx.ml": 3})


def faulty():
    """A NaN, a loss to quantisation, and nodes that cannot run."""
    nodes = [
        node("QuantizeLinear", "x scale", "q"),
        node("DequantizeLinear", "q scale", "back"),
        node("Log", "x", "log"),
        node("Shape", "x", "size"),
        node("Reshape", "log size", "same"),
        node("Concat", "same wide", "joined", axis=0),
        node("Unknown", "back nowhere", "y"),
    ]
    weights = {"scale": np.float32(1e-3), "wide": floats(1, 300)}
    return make_model(nodes, {"x": (F32, ["batch", 3]), "unused": (I64, [1])}, "joined y", weights)


def with_stored_weights():
    """One weight is external, one sparse, and one large enough to stay in the file."""
    model = make_model([node("Sum", "outer sparse large", "y")], "", "y")
    outer = model.graph.initializer.add(name="outer", data_type=F32, dims=[3], data_location=1)
    outer.external_data.add(key="location", value="x.bin")
    outer.external_data.add(key="offset", value="4")
    model.graph.initializer.append(helper.make_tensor("large", F32, [100, 3], floats(300)))
    values, places = to_tensor(np.float32([7]), "sparse"), to_tensor([1])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [3]))
    return model


def two_layers(quantised):
    """The first layer is in QDQ with a folded Relu, and the second computes on codes."""
    ports = {"x": X}, {"y": X}
    codes = np.int8(floats(3, 3) * 20)
    if not quantised:
        nodes = [node("MatMul", "x w", "h"), node("Relu", "h", "a"), node("MatMul", "a w", "y")]
        return make_model(nodes, *ports, {"w": codes / np.float32(20)})
    nodes = [
        node("DequantizeLinear", "codes step", "w"),
        node("MatMul", "x w", "first"),
        node("QuantizeLinear", "first narrow zero", "q"),
        node("QLinearMatMul", "q narrow zero codes step middle step half", "second"),
        node("DequantizeLinear", "second step half", "y"),
    ]
    scales = {"step": np.float32(0.05), "narrow": np.float32(0.001)}
    zero_points = {"zero": np.uint8(0), "half": np.uint8(128), "middle": np.int8(0)}
    return make_model(nodes, *ports, {"codes": codes} | scales | zero_points)


def models():
    return {
        "any.onnx": make_model([node("Identity", "x", "y")], "x", "y"),
        "ports.onnx": make_model([], PORTS, ""),
        "flow.onnx": flow(),
        "frozen.onnx": frozen(),
        "invalid.onnx": invalid(),
        "other.onnx": flow(0.75),
        "float.onnx": two_layers(quantised=False),
        "int8.onnx": two_layers(quantised=True),
        "columns.onnx": classifier(),
        "faulty.onnx": faulty(),
        "stored.onnx": with_stored_weights(),
        "attention.onnx": networks.attention(),
        "renamed.onnx": networks.renamed(networks.scaled(networks.attention(), "wk", 2)),
    }


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def picture(mode, kind, **options):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)
    return written(Image.fromarray(pixels).convert(mode).save, kind, **options)


def profile():
    """In onnxruntime's own layout."""
    events = [
        ("Node", "/net/Scan_kernel_time", '"op_name" : "Scan","provider" : "CUDA"'),
        ("Kernel", "add", '"parent_name" : "/net/Scan"'),
        ("Node", "Loop_2_kernel_time", '"op_name" : "Loop","provider" : "CPU"'),
        ("Session", "model_run", ""),
    ]
    lines = [
        f'{{"cat" : "{category}","pid" :1,"tid" :1,"dur" :5,"ts" :{10 * index},"ph" : "X",'
        f'"name" :"{name}","args" : {{{arguments}}}}}'
        for index, (category, name, arguments) in enumerate(events * 2)
    ]
    return "[\n" + ",\n".join(lines) + "\n]"


def tensor_files():
    optional = numpy_helper.from_optional([X], "optional")
    mapping = helper.make_map(
        "map", STRING, [b"one", b"two"], numpy_helper.from_list(list(X[0, :2]))
    )
    files = {
        "x.npy": written(np.save, X),
        "fortran.npy": written(np.save, np.asfortranarray(X.astype(">f8"))),
        "samples.npy": written(np.save, floats(3, 2, 3)),
        "words.npy": written(np.save, np.array(["one", "é"])),
        "x.npz": written(np.savez, x=X),
        "saved.npz": written(np.savez_compressed, a=X, y=X),
        "x.pb": to_tensor(X, "x").SerializeToString(),
        "ids.pb": helper.make_tensor("ids", I64, [1, 300], range(2**40, 2**40 + 300)),
        "words.pb": to_tensor(["one", "é"], "words"),
        "nibbles.pb": helper.make_tensor("nibbles", onnx.TensorProto.INT4, [3], [1, -2, 3]),
        "sequence.pb": numpy_helper.from_list([X, X[0]], "sequence"),
        "optional.pb": optional,
        "map.pb": mapping,
        "x.safetensors": safetensors.numpy.save({"x": X}, {"format": "np"}),
        "two.safetensors": safetensors.numpy.save({"rows": X, "flags": X > 0}),
        "x.bin": X.tobytes(),
        "pcm.wav": wav_of(struct.pack("<6h", *range(6)), 16),
        "wide.wav": wav_of(bytes(range(18)), 24, extensible=True),
        "float.wav": wav_of(X.tobytes(), 32, tag=3),
        "x.json": json.dumps(X.tolist()),
        "named.json": '\ufeff{"rows": [[NaN, "-inf", null]], "words": ["a\\n"], "flags": [true]}',
        "polygraphy.json": polygraphy({"a": X, "y": X}),
        "profile.json": profile(),
        "events.json": json.dumps({"traceEvents": json.loads(profile())}),
        "x.csv": "1.5,-2,3e1\n4,nan,6\n",
        "columns.csv": 'A title\r\n\r\n;a;b;c\r\n0;1,5;2;"u ""v"""\r\n1;;3;u\r\n2;−1;4;w\r\n',
        "wide.tsv": "a\tb\tc\n1,5\t2\t3\n".encode("utf-16"),
        "classes.txt": "cat\ndog\nhen\n",
        "classes.json": '{"id2label": {"0": "cat", "2": "hen"}}',
        "classes.py": "{0: 'cat', 1: 'dog', 2: 'hen'}",
        "x.txt": b"# gr\xf6\xdfe\n1 2  3\n4 5  6\n",
        "rgb.png": picture("RGBA", "PNG"),
        "palette.png": picture("P", "PNG"),
        "rgb.jpg": picture("RGB", "JPEG", optimize=True),
        "inks.jpg": picture("CMYK", "JPEG", progressive=True),
        **{f"{mode}.bmp": picture(mode, "BMP") for mode in ("1", "P", "RGB", "RGBA")},
        **{f"portable-{mode}.png": picture(mode, "PPM") for mode in ("1", "L", "RGB")},
    }
    return {name: as_bytes(content) for name, content in files.items()}


def as_bytes(content):
    if isinstance(content, str):
        return content.encode()
    return content if isinstance(content, bytes) else content.SerializeToString()


def write_fixtures(folder):
    folder.mkdir(parents=True, exist_ok=True)
    script = "break #1\ncommands\nsilent\nprint a\ncontinue\nend\n# Runs them.\nrun\n"
    texts = {"names.map": "k = v\n", "commands.txt": script}
    for name, content in {**models(), **tensor_files(), **texts}.items():
        (folder / name).write_bytes(as_bytes(content))
    return folder
