"""Opening models: every way of storing one, and files that are none."""

import json
import os
import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import F32, PROGRAM, ask, floats, make_graph, make_model, node, onnxview, save, show
from onnx import helper


def adder(weight):
    model = make_model([node("Add", "x w", "y")], {"x": (F32, ["n", 1])}, {"y": (F32, ["n", None])})
    model.graph.initializer.append(weight)
    return model


def external(shape, location, offset=0, name="w"):
    tensor = onnx.TensorProto(
        name=name, data_type=F32, dims=shape, data_location=onnx.TensorProto.EXTERNAL
    )
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="offset", value=str(offset))
    return tensor


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def test_the_summary(tmp_path):
    (info,) = ask(save(tmp_path, adder(onnx.numpy_helper.from_array(floats(5), "w"))), "info")
    assert (info["nodes"], info["parameters"], info["opsets"]) == (1, 5, {"": 21})
    assert info["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["n", 1]}]
    assert [output["name"] for output in info["outputs"]] == ["y"]


@pytest.mark.parametrize("version", range(1, 14))
def test_every_ir_version(tmp_path, version):
    nodes = [node("Add", "x w", "s"), node("LeakyRelu", "s", "y", alpha=0.5)]
    inputs = {"x": (F32, [2]), **({"w": (F32, [2])} if version < 4 else {})}
    model = make_model(nodes, inputs, "y", {"w": np.float32([1, -8])}, opset=7, ir_version=version)
    if version < 3:
        del model.opset_import[:]
        model.graph.node[1].attribute[0].ClearField("type")
    info, value = ask(save(tmp_path, model), "info", "p y", options=["-i", "[1,2]"])
    assert [port["name"] for port in info["inputs"]] == ["x"]
    assert value["values"] == [2, -3]


TYPES = [
    np.float32,
    np.float64,
    np.float16,
    np.int8,
    np.uint8,
    np.int16,
    np.uint16,
    np.int32,
    np.uint32,
]
TYPES += [np.int64, np.uint64, bool, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4]
TYPES += [ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.float4_e2m1fn, ml_dtypes.float6_e3m2fn]


@pytest.mark.parametrize("count", [5, 5001])
@pytest.mark.parametrize("raw", [False, True])
def test_raw_and_typed_weights(tmp_path, count, raw):
    arrays = [(np.arange(count) % 4 - 2).astype(dtype) for dtype in TYPES]
    model = make_model([], "", "")
    for index, array in enumerate(arrays):
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = (
            onnx.numpy_helper.from_array(array, f"w{index}")
            if raw
            else helper.make_tensor(f"w{index}", kind, [count], array)
        )
        model.graph.initializer.append(tensor)
    replies = ask(save(tmp_path, model), *(f"p w{index}" for index in range(len(arrays))))
    for reply, array in zip(replies, arrays, strict=True):
        assert reply["dtype"] == array.dtype.name
        assert (
            reply["values"]
            == array.astype(array.dtype if array.dtype.kind in "iub" else float).tolist()
        )


def test_sparse_weights(tmp_path):
    model = make_model([], "", "")
    for name, indices in {"flat": [1, 5], "rows": [[0, 1], [1, 2]]}.items():
        values, where = (
            onnx.numpy_helper.from_array(np.float32([7, 8]), name),
            onnx.numpy_helper.from_array(np.array(indices)),
        )
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, where, [2, 3]))
    for reply in ask(save(tmp_path, model), "p flat", "p rows"):
        assert reply["values"] == [[0, 7, 0], [0, 0, 8]]


def test_weights_are_read_on_first_use(tmp_path):
    path = save(tmp_path, adder(onnx.numpy_helper.from_array(floats(100_000), "w")))
    replies = ask(path, "info", "shapes", "info memory", "stats w", "info memory")
    assert replies[2]["used"] == 0
    assert replies[4]["weights"] >= 400_000


def test_external_data_past_4_gigabytes(tmp_path):
    with open(tmp_path / "weights", "wb") as file:
        file.seek(5 << 30)
        file.write(np.float32([1, 2, 3]).tobytes())
    (reply,) = ask(
        save(tmp_path, adder(external([3], "weights", 5 << 30))), "p y", options=["-i", "[[10]]"]
    )
    assert reply["values"] == [[11, 12, 13]]


def test_a_model_file_past_2_gigabytes(tmp_path):
    size = 3 << 30
    huge = (
        onnx.TensorProto(name="huge", data_type=F32, dims=[size // 4]).SerializeToString()
        + b"\x4a"
        + varint(size)
    )
    head = b"\x2a" + varint(len(huge) + size) + huge
    model = adder(onnx.numpy_helper.from_array(np.arange(999, dtype=np.float32), "w"))
    tail = model.graph.SerializeToString()
    model.ClearField("graph")
    with open(tmp_path / "model.onnx", "wb") as file:
        file.write(
            model.SerializeToString() + b"\x3a" + varint(len(head) + size + len(tail)) + head
        )
        file.seek(size, os.SEEK_CUR)
        file.write(tail)
    info, value = ask(tmp_path / "model.onnx", "info", "p y[0, -1]", options=["-i", "[[1]]"])
    assert (info["parameters"], value["values"]) == (size // 4 + 999, 999)


def test_external_data_stays_in_the_models_folder(tmp_path):
    (tmp_path / "secret").write_bytes(bytes(12))
    (folder := tmp_path / "model").mkdir()
    (folder / "link").symlink_to(tmp_path / "secret")
    for location in "../secret", str(tmp_path / "secret"), "link":
        (reply,) = ask(save(folder, adder(external([3], location))), "p w", code=2)
        assert "outside the model's folder" in reply["error"]


def test_a_hugging_face_cache_opens(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshots" / "main").mkdir(parents=True)
    (blobs / "b2").write_bytes(np.float32([4, 5, 6]).tobytes())
    (snapshot / "model.onnx").symlink_to(save(blobs, adder(external([3], "model.onnx_data")), "a1"))
    (snapshot / "model.onnx_data").symlink_to(blobs / "b2")
    assert ask(snapshot / "model.onnx", "p w")[0]["values"] == [4, 5, 6]


def test_a_missing_weight_blocks_only_its_readers(tmp_path):
    model = adder(external([3], "gone"))
    model.graph.node.append(node("Neg", "x", "z"))
    replies = ask(save(tmp_path, model), "p z", "run", options=["-i", "[[2]]"], code=3)
    assert replies[0]["values"] == [[-2]]
    assert "gone" in replies[1]["error"]


def test_a_model_that_is_rewritten_offers_reload(tmp_path):
    def export(number):
        return save(
            tmp_path,
            adder(onnx.numpy_helper.from_array(np.full(1000 + number, number, np.float32), "w")),
        )

    command = [PROGRAM, "--json", "--keep-going", "-i", "[[10]]", export(1)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:

        def say(line):
            print(line, file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        assert say("break y")["ok"]
        export(2)
        assert "reload" in say("p w")["error"]
        assert say("reload")["ok"]
        assert say("run")["stop"]["reason"] == "breakpoint"
        assert say("p y[0, 0]")["values"] == 12


def test_a_model_on_a_pipe(tmp_path):
    data = adder(onnx.numpy_helper.from_array(np.ones(9999, np.float32), "w")).SerializeToString()
    done = subprocess.run(
        [PROGRAM, "--json", "-c", "p sum(w)", "/dev/stdin"], input=data, capture_output=True
    )
    assert json.loads(done.stdout)["values"] == 9999


@pytest.mark.parametrize(
    ("contents", "says"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        (b"\n<!doctype html><html>", "HTML"),
        (b"PK\3\4" + bytes(30), "PyTorch checkpoint"),
        (b"GGUF\3\0\0\0", "GGUF"),
        (b"\x1c\0\0\0TFL3", "TFLite"),
        (b"\x14\0\0\0ORTM", ".ort"),
        (onnx.numpy_helper.from_array(floats(2, 3), "x").SerializeToString(), "one tensor"),
        (
            adder(onnx.numpy_helper.from_array(floats(999), "w")).SerializeToString()[:2000],
            "truncated: it ends after 2000",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model_is_named(tmp_path, contents, says):
    (tmp_path / "model.onnx").write_bytes(contents)
    result = show(tmp_path / "model.onnx", "info")
    assert result.code == 2
    assert says in result.stderr


def test_a_folder_lists_its_models(tmp_path):
    save(tmp_path, make_model([], "", ""), "inner.onnx")
    assert "inner.onnx" in show(tmp_path, "info").stderr


def test_deep_nesting_is_refused(tmp_path):
    data = b""
    for tag in [b"\x32", b"\x2a", b"\x0a"] * 5000 + [b"\x3a"]:
        data = tag + varint(len(data)) + data
    (tmp_path / "model.onnx").write_bytes(data)
    assert "nested too deeply" in show(tmp_path / "model.onnx", "info").stderr


def test_names_stay_text(tmp_path):
    names = ["中間 値", "wipe\x1b[2J", "a\0b", "a\0c"]
    nodes = [node("Neg", [a], [b], name=b) for a, b in zip(["x", *names], names, strict=False)]
    path = save(tmp_path, make_model(nodes, {"x": (F32, [1])}, {names[-1]: None}))
    listing, value = ask(path, "list", "p `中間 値`", options=["-i", "[3]"])
    assert [row["name"] for row in listing["nodes"]] == names
    assert value["values"] == [-3]
    text = show(path, "list", "shapes", "run", "info node #1", "p wipe").stdout
    assert "wipe\\x1b[2J" in text
    assert "\x1b" not in text


def test_a_newer_opset_runs_with_a_warning(tmp_path):
    path = save(tmp_path, make_model([node("Neg", "x", "y")], {"x": (F32, [1])}, "y", opset=99))
    result = onnxview("--json", "-i", "[1]", "-c", "p y", path)
    assert result.last["values"] == [-1]
    assert result.stderr.startswith("warning: opset 99")


def test_scopes_and_sources_of_both_exporters(tmp_path):
    old, new = (
        node("Neg", "x", "a", name="/layer1/layer1.0/act/Neg"),
        node("Neg", "a", "y", name="node_neg"),
    )
    new.metadata_props.add(
        key="namespace", value=": Net/layer2: Sequential/layer2.1: Block/neg: aten.neg.default"
    )
    trace = 'File "/src/main.py", line 1, in forward\n    net(x)\n'
    trace += '  File "/envs/torch/net.py", line 12, in forward\n    y = -a\n'
    trace += '  File "/lib/torch/nn/x.py", line 3, in f\n    pass'
    new.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    path = save(tmp_path, make_model([old, new], {"x": (F32, [1])}, "y"))
    first, second, found = ask(path, "info node #0", "info node y", "find scope:layer1/0")
    assert first["node"]["scope"] == "layer1.0.act"
    assert (second["node"]["scope"], second["node"]["source"], second["code"]) == (
        "layer2.1",
        "net.py:12",
        "y = -a",
    )
    assert [row["id"] for row in found["nodes"]] == ["#0"]


def test_an_ambiguous_name_lists_the_candidates(tmp_path):
    def branch():
        return make_graph([node("Neg", "x", "t", name="twin")], "", "t")

    choice = node("If", "c", "y", then_branch=branch(), else_branch=branch())
    path = save(tmp_path, make_model([choice], {"x": (F32, [1])}, "y", {"c": np.array(True)}))
    replies = ask(
        path,
        "break twin",
        "p t",
        "p #0/then_branch/t",
        "p #0/else_branch/t",
        options=["--keep-going", "-i", "[1]"],
        code=2,
    )
    assert "#0/else_branch/#0" in replies[0]["error"]
    assert "#0/then_branch/t" in replies[1]["error"]
    assert replies[2]["values"] == [-1]
    assert "does not run" in replies[3]["error"]
