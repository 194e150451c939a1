"""Inputs from files, made-up inputs, dumps and test folders."""

import resource
import shutil

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import F32, I64, ask, floats, make_model, node, onnxview, save, show, to_tensor


@pytest.fixture
def pair(tmp_path):
    inputs = {"image": (F32, ["batch", 3]), "ids": (I64, ["batch", "n"])}
    nodes = [node("Neg", "image", "a"), node("Neg", "ids", "b")]
    return save(tmp_path, make_model(nodes, inputs, "a b"))


@pytest.fixture
def anything(tmp_path):
    return save(tmp_path, make_model([node("Identity", "x", "y")], "x", "y"), "anything.onnx")


IMAGE, IDS = floats(2, 3), np.array([[1], [2**60 + 1]])


def assert_bound(model, *sources):
    options = [argument for source in sources for argument in ("-i", source)]
    a, b = ask(model, "p a", "p b", options=options)
    np.testing.assert_array_equal(np.float32(a["values"]), -IMAGE)
    assert b["values"] == (-IDS).tolist()


def test_inputs_by_name_number_and_fit(pair, tmp_path):
    np.save(tmp_path / "one.npy", IMAGE)
    np.save(tmp_path / "two.npy", IDS)
    np.savez_compressed(tmp_path / "named.npz", ids=IDS, image=IMAGE)
    np.savez(tmp_path / "unnamed.npz", IMAGE, IDS)
    (folder := tmp_path / "set").mkdir()
    onnx.save_tensor(to_tensor(IMAGE), folder / "input_0.pb")
    onnx.save_tensor(to_tensor(IDS), folder / "input_1.pb")
    (swapped := tmp_path / "swapped").mkdir()
    onnx.save_tensor(to_tensor(IDS, "ids"), swapped / "input_0.pb")
    onnx.save_tensor(to_tensor(IMAGE, "image"), swapped / "input_1.pb")
    assert_bound(pair, f"image={tmp_path}/one.npy", f"ids={IDS.tolist()}")
    assert_bound(pair, tmp_path / "two.npy", tmp_path / "one.npy")
    for source in tmp_path / "named.npz", tmp_path / "unnamed.npz", folder, swapped:
        assert_bound(pair, source)


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("imgae=zeros", 'did you mean "image"'),
        ("image=[[1,2]]", "axis 1 is 2, not 3"),
        ("image=[[[1,2,3]]]", "ranks differ"),
        ("ids=[[1.5]]", "1.5, which int64 cannot hold"),
        ("image=[[16777217,0,0]]", "which float32 cannot hold"),
        ('image=[["a","b","c"]]', "types differ"),
        ("[[1,2],[3]]", "one shape"),
        ("missing.npy", "no file missing.npy"),
    ],
)
def test_a_wrong_input_is_explained(pair, source, says):
    result = show(pair, "run", options=["-i", source])
    assert result.code == 2
    assert says in result.stderr


def test_a_file_with_one_bad_array_sets_nothing(pair, tmp_path):
    np.savez(tmp_path / "bad.npz", image=IMAGE, idz=IDS)
    failed, listing = ask(
        pair, f"input {tmp_path}/bad.npz", "info inputs", options=["--keep-going"], code=2
    )
    assert 'no input "idz"' in failed["error"]
    assert all(row["made_up"] for row in listing["inputs"])


def test_float64_and_a_missing_batch_axis_are_mended(pair, tmp_path):
    np.save(tmp_path / "row.npy", np.array([0.1, 2, 3]))
    given, value = ask(pair, f"input image={tmp_path}/row.npy", "p image")
    assert "converted from f64[3] to f32[1,3]" in given["notes"][0]
    assert value["values"] == [[0.1, 2, 3]]


ARRAYS = [
    floats(2, 3, 4).astype(">f8"),
    np.asfortranarray(floats(2, 3, 4)),
    np.array(7, np.uint16),
    np.zeros((0, 3), np.float16),
    np.array([True, False]),
    np.array([1 + 2j], np.complex64),
    np.asfortranarray([["a", "ünï"], ["", "中😀"]]).astype(">U3"),
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: str(array.dtype))
@pytest.mark.parametrize("version", [(1, 0), (3, 0)])
def test_arrays_come_back_from_every_format(anything, tmp_path, array, version):
    with open(tmp_path / "in.NPY", "wb") as file:
        np.lib.format.write_array(file, array, version)
    dumps = [f"dump y {tmp_path}/out.{extension}" for extension in ("npy", "npz", "pb")]
    ask(anything, *dumps, options=["-i", tmp_path / "in.NPY"])
    from_pb = onnx.numpy_helper.to_array(onnx.load_tensor(tmp_path / "out.pb"))
    for found in np.load(tmp_path / "out.npy"), np.load(tmp_path / "out.npz")["y"], from_pb:
        assert (found.shape, found.tolist()) == (array.shape, array.tolist())
        assert array.dtype.kind == "U" or found.dtype == array.dtype.newbyteorder("=")


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.int4])
def test_types_that_numpy_lacks_are_widened(anything, tmp_path, dtype):
    onnx.save_tensor(to_tensor(np.array([-3, 0, 5]).astype(dtype)), tmp_path / "in.pb")
    ask(
        anything,
        f"dump y {tmp_path}/out.npy",
        f"dump y {tmp_path}/out.pb",
        options=["-i", tmp_path / "in.pb"],
    )
    assert np.load(tmp_path / "out.npy").tolist() == [-3, 0, 5]
    assert (
        onnx.load_tensor(tmp_path / "out.pb").raw_data
        == onnx.load_tensor(tmp_path / "in.pb").raw_data
    )


def test_damaged_arrays_are_refused(anything, tmp_path):
    np.save(tmp_path / "pickle.npy", np.array([{}]), allow_pickle=True)
    np.save(tmp_path / "cut.npy", floats(100))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-4])
    np.savez(tmp_path / "flipped.npz", x=np.ones(100, np.uint8))
    data = (tmp_path / "flipped.npz").read_bytes()
    (tmp_path / "flipped.npz").write_bytes(data.replace(b"\1" * 100, b"\2" * 100))
    for name, says in {
        "pickle.npy": "never loaded",
        "cut.npy": "truncated",
        "flipped.npz": "CRC",
    }.items():
        assert says in ask(anything, f"input {tmp_path / name}", code=2)[0]["error"]


@pytest.mark.parametrize("name", ["x.npy", "x.pb", "x.json"])
def test_an_empty_file_is_called_so(anything, tmp_path, name):
    (tmp_path / name).touch()
    assert "it is empty" in ask(anything, f"input {tmp_path / name}", code=2)[0]["error"]


def test_made_up_inputs_are_seeded_legal_and_announced(tmp_path):
    inputs = {
        "input_ids": (I64, ["batch", "length"]),
        "attention_mask": (I64, ["batch", "past + length"]),
        "position_ids": (I64, ["batch", "length"]),
        "past_key_values.0.key": (F32, ["batch", 2, "past", 4]),
    }
    nodes = [node("Identity", "input_ids", "moved"), node("Gather", "table moved", "y")]
    path = save(tmp_path, make_model(nodes, inputs, "y", {"table": floats(5, 2)}))
    commands = (
        "run",
        "p input_ids",
        "p attention_mask",
        "p position_ids",
        "p `past_key_values.0.key`",
    )
    run, ids, mask, positions, past = ask(path, *commands)
    assert "made up" in run["notes"][0]
    assert set(ids["values"][0]) <= set(range(5))
    assert (mask["values"], past["shape"]) == ([[1] * 16], [1, 2, 0, 4])
    assert positions["values"] == [list(range(16))]
    assert ask(path, "p input_ids")[0]["values"] == ids["values"]
    assert ask(path, "p input_ids", options=["--seed", "1"])[0]["values"] != ids["values"]

    _, _, mask, positions, past = ask(
        path, *commands, options=["-d", "past=3", "-i", "input_ids=[[1,2],[3,4]]"]
    )
    assert (mask["shape"], past["shape"], positions["values"]) == (
        [2, 5],
        [2, 2, 3, 4],
        [[3, 4]] * 2,
    )


def test_made_up_bfloat16_indices_fit_their_table(tmp_path):
    nodes = [node("Cast", "x", "ids", to=I64), node("Gather", "table ids", "y")]
    inputs = {"x": (onnx.TensorProto.BFLOAT16, [99])}
    (reply,) = ask(save(tmp_path, make_model(nodes, inputs, "y", {"table": floats(5)})), "p ids")
    assert set(reply["values"]) == set(range(5))


def test_dim_fixes_an_axis(pair):
    before, _, after = ask(pair, "shapes b", "dim n = 4", "shapes b")
    assert (before["tensors"][0]["shape"], after["tensors"][0]["shape"]) == (
        ["batch", "n"],
        ["batch", 4],
    )
    assert "they have batch, n" in ask(pair, "dim width=1", code=2)[0]["error"]


def test_dump_takes_patterns_and_expressions(tmp_path):
    ask(
        "--demo",
        f"dump op:Relu {tmp_path}/relus.npz",
        f"dump stem.conv[0, :2] * 2 '{tmp_path}/a b.npy'",
        f"dump * {tmp_path}/all.npz",
    )
    everything = np.load(tmp_path / "all.npz")
    assert len(np.load(tmp_path / "relus.npz")) == 5
    np.testing.assert_array_equal(np.load(tmp_path / "a b.npy"), everything["stem.conv"][0, :2] * 2)
    assert "use .npz" in ask("--demo", f"dump op:Relu {tmp_path}/x.npy", code=2)[0]["error"]


@pytest.mark.parametrize("name", ["kept.npy", "kept.npz", "kept.pb"])
def test_a_dump_that_fails_leaves_the_old_file(tmp_path, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    (tmp_path / name).write_text("old")
    result = onnxview("--demo", "-c", f"dump f64(stem.conv) {name}", cwd=tmp_path, preexec_fn=limit)
    assert result.code == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_a_dump_never_goes_over_the_model(pair, tmp_path):
    model = shutil.copy(pair, tmp_path / "model.pb")
    (tmp_path / "link.npy").symlink_to(model)
    for target in model, tmp_path / "link.npy":
        assert "never written over" in ask(model, f"dump a {target}", code=2)[0]["error"]
    assert model.read_bytes() == pair.read_bytes()


def test_test_folders(pair, tmp_path):
    (data := tmp_path / "test_data_set_0").mkdir()
    onnx.save_tensor(to_tensor(IMAGE), data / "input_0.pb")
    onnx.save_tensor(to_tensor(IDS), data / "input_1.pb")
    ask(None, f"test {tmp_path}", code=2)
    ask(pair, f"dump --outputs {data}/", options=["-i", tmp_path])
    assert ask(None, f"test {tmp_path} {data}")[0]["passed"] == 2

    onnx.save_tensor(to_tensor(-IMAGE * np.float32(1.01)), data / "output_0.pb")
    assert 'the output "a"' in ask(None, f"test {tmp_path}", code=1)[0]["tests"][0]["message"]
    ask(None, f"test {tmp_path} --rtol 0.02")
    onnx.save_tensor(to_tensor(np.full_like(IMAGE, np.nan)), data / "output_0.pb")
    ask(None, f"test {tmp_path} --atol 1e30", code=1)
    onnx.save_tensor(to_tensor(-IMAGE), data / "output_0.pb")
    onnx.save_tensor(to_tensor(-IDS + np.array([[0], [1]])), data / "output_1.pb")
    ask(None, f"test {tmp_path}", code=1)
