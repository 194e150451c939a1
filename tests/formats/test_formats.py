"""safetensors, raw, JSON, picture and sound files, against the libraries that users have."""

import ctypes
import json
import struct

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors
import safetensors.numpy
from harness import F32, I64, floats, make_model, node, save, show, to_tensor
from PIL import Image
from scipy.io import wavfile
from tensor_files import wav_of

U8, I16 = onnx.TensorProto.UINT8, onnx.TensorProto.INT16
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
ARRAYS = {
    "floats": np.float32([[0.1, -0.0, np.nan], [np.inf, -np.inf, 1e-45]]),
    "doubles": floats(2, 1, 3, dtype=np.float64),
    "halves": floats(3, dtype=np.float16),
    "long": np.array([2**63 - 1, -(2**63), 2**60 + 1]),
    "unsigned": np.uint64([2**64 - 1, 0]),
    'a "name"/é': np.int8([[-128, 127, 3]]),
    "flags": np.array([True, False]),
    "scalar": np.array(7, np.int32),
    "empty": np.zeros((0, 3), np.float32),
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def taking(inputs):
    nodes = [node("Identity", [name], [f"{name}_out"]) for name in inputs]
    return save(".", make_model(nodes, inputs, {f"{name}_out": None for name in inputs}))


def read(like, source, *options):
    """What an input x gets from a source, and the notes."""
    result = show(taking({"x": like}), "dump x got.npy", options=["-i", source, *options])
    assert result.code == 0, result.stderr
    return np.load("got.npy"), result.stderr


def refusal(like, source, *options):
    result = show(taking({"x": like}), "p x", options=["-i", source, *options])
    assert result.code == 2, result.stdout
    return result.stderr


def write(name, content):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def load_json(name):
    with open(name, encoding="utf-8") as file:
        return json.load(file, parse_constant=pytest.fail)


def assert_same(got, wanted):
    np.testing.assert_array_equal(got, wanted, strict=True)


def test_safetensors_both_ways():
    safetensors.numpy.save_file(ARRAYS, "in.safetensors", metadata={"format": "np"})
    result = show(taking(ARRAYS), "input in.safetensors", "dump --outputs out.safetensors")
    assert result.code == 0, result.stderr
    back = safetensors.numpy.load_file("out.safetensors")
    assert len(back) == len(ARRAYS)
    for name, array in ARRAYS.items():
        assert_same(back[f"{name}_out"], array)


@pytest.mark.parametrize(
    ("dtype", "name", "stored"),
    [
        (ml_dtypes.bfloat16, "BF16", ml_dtypes.bfloat16),
        (ml_dtypes.float8_e4m3fn, "F8_E4M3", ml_dtypes.float8_e4m3fn),
        (ml_dtypes.int4, "I8", np.int8),
        (ml_dtypes.float4_e2m1fn, "F32", np.float32),
        (ml_dtypes.float6_e2m3fn, "F32", np.float32),
    ],
)
def test_narrow_types_in_safetensors_and_raw(tmp_path, dtype, name, stored):
    array = np.array([-2, 1, 3]).astype(dtype)
    onnx.save_tensor(to_tensor(array), "x.pb")
    show(taking({"x": array}), "input x.pb", "dump x x.safetensors", "dump x x.raw")
    [(_, entry)] = safetensors.deserialize((tmp_path / "x.safetensors").read_bytes())
    assert entry["dtype"] == name
    assert entry["data"] == (tmp_path / "x.raw").read_bytes() == array.astype(stored).tobytes()
    for file in "x.safetensors", "x.raw":
        assert read(array, file)[0].tolist() == [-2, 1, 3]


def safetensors_of(data=bytes(8), others=None, **changes):
    entry = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8], **changes}
    header = json.dumps({"x": entry, **dict.fromkeys(others or [], entry)}).encode()
    return struct.pack("<Q", len(header)) + header + data


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "truncated"),
        (b"version https://git-lfs", "does not start as a safetensors file"),
        (safetensors_of()[:20], "truncated within its header"),
        (safetensors_of().replace(b":", b";"), "header is not JSON"),
        (safetensors_of(bytes(7)), "data ends after 7 bytes"),
        (safetensors_of(bytes(9)), "no tensor lies at byte 8"),
        (safetensors_of(others=["y"]), "two tensors overlap"),
        (safetensors_of(shape=[3]), "8 bytes are not the size of F32[3]"),
        (safetensors_of(shape=[2**62, 2**62]), "its shape"),
        (safetensors_of(shape=[1] * 17), "its shape"),
        (safetensors_of(data_offsets=[8, 0]), "data_offsets"),
        (safetensors_of(dtype="F6_E2M3"), "the type F6_E2M3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_safetensors(content, says):
    assert says in refusal(None, write("x.safetensors", content))


def test_raw_files_take_the_shape_of_the_input():
    array = floats(2, 3, 4)
    array.tofile("x.BIN")
    assert_same(read(array, "x.BIN")[0], array)
    assert_same(read((F32, [2, "n", 4]), "x.BIN")[0], array)
    assert "as in `dim batch=1`" in refusal((F32, ["batch", "n", 4]), "x.BIN")
    assert "96 bytes, and f32[5,n] takes a multiple of 20" in refusal((F32, [5, "n"]), "x.BIN")
    assert "96 bytes, and f32[25] takes 100" in refusal((F32, [25]), "x.BIN")
    assert "declared type" in refusal(None, "x.BIN")
    model = taking({"ids": (I64, [5]), "x": (F32, ["batch", "n", 4])})
    assert show(model, "dim batch=2", "input x.BIN", "dump x[1] out.raw").code == 0
    assert_same(np.fromfile("out.raw", np.float32), array[1].ravel())


def test_json_both_ways():
    arrays = {**ARRAYS, "words": np.array(["nan", 'a"\n', "é"])}
    write("in.json", "\ufeff" + json.dumps({name: x.tolist() for name, x in arrays.items()}))
    for source in "in.json", "again.json":
        result = show(
            taking(arrays), f"input {source}", "dump --outputs out.json", "dump long 1.json"
        )
        assert (result.code, result.stderr) == (0, "")
        back = {name.removesuffix("_out"): x for name, x in load_json("out.json").items()}
        for name, array in arrays.items():
            assert np.array(back[name], array.dtype).tobytes() == array.tobytes(), name
        write("again.json", json.dumps(back))
    assert load_json("1.json") == ARRAYS["long"].tolist()


def test_json_types_and_sequences():
    assert_same(read(None, write("x.json", "[[1],[2]]"))[0], np.array([[1], [2]]))
    assert_same(read(None, write("x.json", '[1,null,"-inf"]'))[0], np.array([1, np.nan, -np.inf]))
    assert read((I64, [2]), write("x.json", f"[1.0,{2**60 + 1}]"))[0].tolist() == [1, 2**60 + 1]
    item = onnx.helper.make_tensor_type_proto(F32, ["n"])
    model = taking({"x": onnx.helper.make_sequence_type_proto(item)})
    assert show(model, f"input {write('x.json', '[[1],[2,3]]')}", "dump x out.json").code == 0
    assert load_json("out.json") == [[1], [2, 3]]


@pytest.mark.parametrize(
    ("dtype", "text", "says"),
    [
        (F32, "[[1,2],[3]]", "ragged: [1] does not fit the shape [2,2]"),
        (F32, "[1,[2]]", "ragged"),
        (F32, '[1,"two"]', 'element [1] is "two", not a number'),
        (F32, "[1,2", "not JSON: line 1"),
        (F32, '{"x":[1],"x":[2]}', "duplicate"),
        (F32, "[1e60]", "float32 cannot hold"),
        (F32, "[" * 17 + "]" * 17, "deeper than 16"),
        (I64, "[1.5]", "element [0] is 1.5, not an integer"),
        (I64, f"[{2**63}]", "not an integer in range"),
        (U8, "[256]", "uint8 cannot hold"),
    ],
)
def test_bad_json(dtype, text, says):
    assert says in refusal((dtype, None), write("x.json", text))


def picture(name="a --b.png"):
    pixels = np.random.default_rng(0).integers(0, 256, (45, 70, 3), np.uint8)
    Image.fromarray(pixels).save(name)
    with Image.open(name) as image:
        return image.convert("RGB")


@pytest.mark.parametrize("name", ["a.png", "a.JPG", "a.jpeg", "a.bmp"])
@pytest.mark.parametrize("method", ["bicubic", "bilinear"])
def test_pictures_are_resized_as_in_pillow(name, method):
    image = picture(name)
    for height, width in (45, 70), (7, 9), (100, 33), (45, 161):
        got, _ = read((U8, [height, width, 3]), f"{name} --resize {method}")
        assert_same(got, np.array(image.resize((width, height), Image.Resampling[method.upper()])))


def test_the_layout_follows_the_input():
    image = picture("a.png")
    small, grey = np.array(image.resize((8, 6))), np.array(image.convert("L").resize((8, 6)))
    for shape, wanted in [
        (["batch", 3, 6, 8], small.transpose(2, 0, 1)[None]),
        (["batch", 6, 8, 3], small[None]),
        (["batch", 6, 8, "c"], small[None]),
        ([1, 1, 6, 8], grey[None, None]),
        ([6, 8, 1], grey[..., None]),
        (["batch", 6, 8], grey[None]),
        ([6, 8], grey),
        (["n", "h", "w", 3], np.array(image)[None]),
        ([9, "w", 3], np.array(image.resize((14, 9)))),
    ]:
        assert_same(read((F32, shape), "a.png")[0], np.float32(wanted / 255))
    assert_same(read((U8, ["n"]), "a.png")[0], np.fromfile("a.png", np.uint8))
    got, _ = read((U8, list("nhwc")), "a.png --layout=nhwc")
    assert_same(got, np.array(image)[None])


def test_options_for_pictures():
    pixels, like = np.array(picture().resize((8, 6)))[None], (F32, [1, 6, 8, 3])
    normal = (pixels / 255 - MEAN) / STD
    spelt = "--scale 1/255 --mean 0.485,0.456,0.406 --std=0.229,0.224,0.225"
    for arguments, wanted in [
        ([f"x=a --b.png {spelt}"], normal),
        (["a --b.png", *spelt.split()], normal),
        (["'a --b.png' --imagenet --bgr"], normal[..., ::-1]),
        (["a --b.png", "--mean", "127.5", "--std", "127.5"], pixels / 127.5 - 1),
        (["a --b.png", "--bgr", "--scale", "2", "--mean", "-1"], pixels[..., ::-1] * 2.0 + 1),
    ]:
        np.testing.assert_allclose(read(like, *arguments)[0], wanted, rtol=1e-6, atol=1e-7)
    note = "70x45 resized to 8x6 (bicubic), RGB, channels last, 0 to 255 times 1/255 minus 0.485,"
    assert note in read(like, "a --b.png", "--imagenet")[1]


def test_options_for_a_folder_of_pictures(tmp_path):
    (tmp_path / "a --b").mkdir()
    (tmp_path / "arrays").mkdir()
    picture("a --b/0.png")
    second = picture("a --b/1.png").rotate(180)
    second.save("a --b/1.png")
    model, pixels = taking({"x": (F32, [1, 6, 8, 3])}), np.array(second.resize((8, 6)))[None]
    for options, wanted in ("--imagenet", (pixels / 255 - MEAN) / STD), ("", pixels / 255):
        result = show(
            model, "samples a --b --bgr", f"samples a --b {options}", "run --all", "dump x x.npy"
        )
        assert result.code == 0, result.stderr
        np.testing.assert_allclose(np.load("x.npy"), wanted, rtol=1e-6, atol=1e-7)
    np.save("arrays/0.npy", pixels)
    assert "arrays holds none" in show(model, "samples arrays --bgr").stderr
    assert "only a folder of pictures" in show(model, "samples arrays/0.npy --bgr").stderr


def test_a_picture_finds_its_input():
    picture("a.png")
    inputs = {"ids": (I64, ["b", "n"]), "x": (F32, ["b", 3, "h", "w"]), "size": (F32, ["b", 2])}
    result = show(taking(inputs), "dim h=9", "input a.png", "dump x got.npy")
    assert result.code == 0, result.stderr
    assert np.load("got.npy").shape == (1, 3, 9, 14)
    twins = taking(dict.fromkeys(["left", "right"], inputs["x"]))
    assert "fits several inputs" in show(twins, "input a.png").stderr


@pytest.mark.parametrize(
    ("shape", "source", "says"),
    [
        ([1, 4, 8, 8], "a.png", "1 or 3 channels"),
        ([1, 784], "a.png", "no height and width"),
        ([1, 1, 8, 8], "a.png --imagenet", "is grey"),
        ([1, 3, 8, 8], "a.png --std 0", "other than 0"),
        ([1, 3, 8, 8], "a.png --mean 1,2", "one number or three"),
        ([1, 3, 8, 8], "a.png --zoom", '"--zoom" was not expected'),
        ([1, 3, 8, 8], "a.npy --bgr", "only a picture takes options"),
        ([1, 3, 8, 8], "cut.png", "cut.png: a damaged PNG image"),
    ],
)
def test_bad_pictures_and_options(tmp_path, shape, source, says):
    picture("a.png")
    write("cut.png", (tmp_path / "a.png").read_bytes()[:200])
    assert says in refusal((F32, shape), source)


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize(("tag", "bits"), [(1, 8), (1, 16), (1, 24), (1, 32), (3, 32), (3, 64)])
def test_every_kind_of_wav(tag, bits, extensible):
    noise = np.random.default_rng(0).bytes(20 * bits // 8)
    data = noise if tag == 1 else floats(20, dtype=f"f{bits // 8}").tobytes()
    _, samples = wavfile.read(write("a.wav", wav_of(data, bits, tag, extensible=extensible)))
    if tag == 1:
        samples = samples / 128 - 1 if bits == 8 else samples / -float(np.iinfo(samples.dtype).min)
    got, note = read((F32, ["batch", 2, "time"]), "a.wav")
    assert_same(got, np.float32(samples.T[None]))
    assert "10 samples at 22050 Hz" in note


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000])
def test_wav_that_was_written_to_a_pipe(size):
    samples = np.arange(20, dtype=np.int16).reshape(10, 2)
    whole, unknown = wav_of(samples.tobytes(), 16), struct.pack("<I", size)
    streamed = b"RIFF" + unknown + whole[8:-44] + unknown + whole[-40:]
    assert_same(read((I16, ["n", 2]), write("a.wav", streamed))[0], samples)


def encode(name, form, samples):
    """Writes 16-bit mono at 16 kHz in one of libsndfile's formats."""
    library = ctypes.CDLL("libsndfile.so.1")
    library.sf_open.restype = ctypes.c_void_p
    info = ctypes.create_string_buffer(struct.pack("q6i", 0, 16000, 1, form, 0, 0, 0))
    file = ctypes.c_void_p(library.sf_open(name.encode(), 0x20, info))
    if not file:
        pytest.skip(f"this libsndfile cannot write {name}")
    library.sf_write_short(file, samples.tobytes(), ctypes.c_int64(len(samples)))
    library.sf_close(file)
    return name


TONE = np.int16(16000 * np.sin(np.arange(16000) / 8))


@pytest.mark.parametrize(
    ("name", "form", "loss"),
    [("a.flac", 0x170002, 0), ("a.ogg", 0x200060, 0.02), ("a.mp3", 0x230082, 0.02)],
)
def test_compressed_sound(name, form, loss):
    got, note = read((F32, ["n"]), encode(name, form, TONE))
    assert "16000 samples at 16000 Hz" in note
    assert np.abs(got - TONE / 32768).mean() <= loss
    assert np.abs(read((I16, ["n"]), name)[0] - TONE).mean() <= loss * 32768


def test_flac_that_is_cut_short():
    with open(encode("a.flac", 0x170002, TONE), "r+b") as file:
        file.truncate(file.seek(0, 2) // 2)
    assert "of 16000 samples" in refusal((F32, ["n"]), "a.flac")


def test_sound_takes_the_shape_of_the_input():
    samples = np.arange(-10, 10, dtype=np.int16).reshape(10, 2) * 1000
    wavfile.write("two.wav", 16000, samples)
    wavfile.write("one.wav", 16000, samples[:, 0].copy())
    mean = np.float32(samples.mean(1) / 32768)
    for like, name, wanted, says in [
        ((F32, ["batch", "n"]), "two.wav", mean[None], "2 channels averaged"),
        ((F32, [4]), "two.wav", mean[:4], "cut to 4"),
        ((F32, [1, 12, 1]), "two.wav", np.pad(mean, (0, 2))[None, :, None], "padded with zeros"),
        ((I16, ["n", 2]), "two.wav", samples, "16000 Hz"),
        ((I16, [1, 1, "n"]), "one.wav", samples[None, None, :, 0], "1 channel"),
    ]:
        got, note = read(like, name)
        assert_same(got, wanted)
        assert says in note
    assert "not the shape of a waveform" in refusal((F32, [1, 80, 3000]), "one.wav")


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"ID3" + bytes(40), "cannot be read as sound"),
        (wav_of(bytes(40), 16)[:-3], "9 of 10 samples"),
        (wav_of(bytes(40), 16)[:30], "cannot be read as sound"),
        (wav_of(bytes(40), 8, tag=99), "cannot be read as sound"),
        (wav_of(bytes(40), 16, channels=0), "Channel count is zero"),
        (wav_of(bytes(40), 16).replace(b"fmt ", b"junk"), "cannot be read as sound"),
        (wav_of(b"", 16), "no samples"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_wav(content, says):
    assert says in refusal((F32, ["n"]), write("a.wav", content))
