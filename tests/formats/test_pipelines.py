"""Pictures as the usual pipelines prepare them, and sound as an output."""

import json
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import F32, ask, floats, make_model, node, onnxview, save, show
from PIL import Image, ImageOps


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "onnx").mkdir()
    monkeypatch.chdir(tmp_path / "onnx")


def photo(width=61, height=43):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def identity(shape, dtype=F32):
    return save(".", make_model([node("Identity", "x", "y")], {"x": (dtype, shape)}, "y"))


def read(shape, source, dtype=F32):
    """The first picture of the batch, and the notes."""
    result = show(identity(shape, dtype), f"input {source}", "dump x x.npy")
    assert result.code == 0, result.stderr
    return np.load("x.npy")[0], result.stdout + result.stderr


def refusal(shape, command):
    return ask(identity(shape), command, code=2)[-1]["error"]


@pytest.mark.parametrize(
    ("size", "option", "resized", "corner"),
    [
        ((61, 43), "--crop 0.875", (45, 32), (8, 2)),  # Python rounds 8.5 to 8
        ((43, 64), "--crop 28/32", (32, 47), (2, 10)),  # and 9.5 to 10
        ((61, 43), "--crop", (39, 28), (6, 0)),
    ],
)
def test_a_crop_is_torchvisions(size, option, resized, corner):
    photo(*size).save("a.png")
    box = *corner, corner[0] + 28, corner[1] + 28
    wanted = photo(*size).resize(resized, Image.BILINEAR).crop(box)
    for source in f"a.png {option} --resize bilinear", f"--resize bilinear {option} a.png":
        x, note = read([1, 28, 28, 3], f"{source} --scale 1")
        np.testing.assert_array_equal(x, wanted)
        assert "cropped to 28x28" in note


def test_a_letterbox_is_yolos():
    """At half the size, OpenCV's filter gives the rounded mean of each four pixels."""
    photo(64, 42).save("a.png")
    halved = (np.asarray(photo(64, 42), int).reshape(21, 2, 32, 2, 3).sum((1, 3)) + 2) // 4
    wanted = np.pad(halved, [(5, 6), (0, 0), (0, 0)], constant_values=114)
    np.testing.assert_array_equal(read([1, 32, 32, 3], "a.png --letterbox --scale 1")[0], wanted)


def test_what_cannot_be_fitted():
    photo().save("a.png")
    photo().save("a.gif")
    assert "fix them with `dim`" in refusal([1, 3, "h", "w"], "input a.png --crop")
    assert "from 0.01 to 1" in refusal([1, 3, 8, 8], "input a.png --crop 224")
    assert "exclude" in refusal([1, 3, 8, 8], "input a.png --crop --letterbox")
    assert "and a.gif is none: its name" in refusal([1, 3, 8, 8], "input a.gif --imagenet")
    assert "there is no preprocessor_config" in refusal([1, 3, 8, 8], "input a.png --preprocessor")


@pytest.mark.parametrize(
    ("name", "orientation"), [*(("a.jpg", x) for x in range(1, 10)), ("a.png", 6), ("a.webp", 8)]
)
def test_a_picture_is_turned_upright(name, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    photo().save(name, exif=exif)
    x, note = read([1, "h", "w", 3], f"{name} --scale 1")
    np.testing.assert_array_equal(x, ImageOps.exif_transpose(Image.open(name)))
    assert ("EXIF" in note) == (2 <= orientation <= 8)
    x, note = read([1, "h", "w", 3], f"{name} --scale 1 --no-exif")
    np.testing.assert_array_equal(x, Image.open(name))


def test_a_png_keeps_its_16_bits():
    depth = np.array([[10, 100], [200, 40000]], np.uint16)
    Image.fromarray(depth).save("a.png")
    grey = [1, 1, 2, 2]
    np.testing.assert_array_equal(read(grey, "a.png --scale 1")[0][0], depth)
    np.testing.assert_array_equal(read(grey, "a.png", onnx.TensorProto.INT32)[0][0], depth)
    np.testing.assert_array_equal(read(grey, "a.png", onnx.TensorProto.UINT8)[0][0], depth >> 8)
    for source, wanted in [
        ("a.png", depth / 65535),
        ("a.png --mean 127.5", depth / 257 - 127.5),
        ("a.png --mean 1000", depth - 1000.0),
        ("a.png --imagenet", (depth / 65535 - 0.485) / 0.229),
    ]:
        np.testing.assert_allclose(read([1, 3, 2, 2], source)[0][0], wanted, rtol=1e-6)
    wanted = Image.fromarray(depth).resize((5, 3), Image.BILINEAR)
    x, _ = read([1, 1, 3, 5], "a.png --scale 1 --resize bilinear")
    np.testing.assert_allclose(x[0], wanted, atol=1)


NUMBERS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.25, 0.3], "resample": 3}


@pytest.mark.parametrize(
    ("config", "resized", "box"),
    [
        ({"size": {"height": 20, "width": 24}}, (24, 20), None),
        ({"size": 20}, (20, 20), None),
        ({"size": 22, "do_center_crop": True, "crop_size": 20}, (31, 22), (5, 1, 25, 21)),
        ({"size": {"shortest_edge": 28}, "crop_pct": 0.875}, (45, 32), (8, 2, 36, 30)),
        ({"size": {"shortest_edge": 30, "longest_edge": 40}}, (40, 28), None),
        ({"size": {"height": 24, "width": 24}, "crop_size": [20, 20]}, (24, 24), (2, 2, 22, 22)),
        ({"size": 20, "do_resize": False}, (61, 43), None),
    ],
)
def test_the_models_own_preprocessor(config, resized, box):
    Path("../preprocessor_config.json").write_text(json.dumps(config | NUMBERS))
    photo().save("a.png")
    pixels = np.asarray(photo().resize(resized, Image.BICUBIC).crop(box))
    wanted = (pixels / 255 - NUMBERS["image_mean"]) / NUMBERS["image_std"]
    np.testing.assert_allclose(read([1, "h", "w", 3], "a.png --preprocessor")[0], wanted, atol=1e-6)


def test_a_named_preprocessor_yields_to_options_and_tells_what_it_leaves():
    Path("my config.json").write_text(json.dumps(NUMBERS | {"do_pad": True}), "utf-8-sig")
    photo().save("a.png")
    x, note = read([1, "h", "w", 3], "a.png --mean 0 --preprocessor 'my config.json' --std 2")
    np.testing.assert_allclose(x, np.asarray(photo()) / 510, rtol=1e-6)
    assert "also asks for do_pad" in note
    for text, message in (
        ("{", "not JSON"),
        ("{}", "nothing about"),
        ('{"size":1,"image_std":0}', "image_std"),
    ):
        Path("bad.json").write_text(text)
        assert message in refusal([1, 3, 8, 8], "input a.png --preprocessor bad.json")


@pytest.mark.parametrize(
    ("config", "source", "says"),
    [
        (NUMBERS, "a.png --scale 1", "from 0 to 255, and preprocessor_config.json"),
        (NUMBERS, "a.png", "from -2 to 3, so it was probably"),
        ({"do_rescale": False}, "a.png", "probably"),
        ({"do_rescale": True}, "a.png --imagenet", "from 0 to 1, so it was prepared"),
        (NUMBERS, "a.png --preprocessor", None),
        (NUMBERS, "zeros", None),
        ({"do_rescale": True}, "a.png", None),
        ({"feature_size": 80}, "a.png --scale 1", None),
    ],
)
def test_diagnose_notes_a_range_that_the_preprocessor_does_not_make(config, source, says):
    Path("preprocessor_config.json").write_text(json.dumps(config))
    photo().save("a.png")
    findings = ask(identity([1, 3, 43, 61]), f"input {source}", "diagnose")[-1]["findings"]
    notes = [x["message"] for x in findings if x["code"] == "input-range"]
    assert [says in note for note in notes] == ([True] if says else [])


@pytest.mark.parametrize(
    "options",
    [
        ["--crop"],
        ["--crop", "7/8", "--no-exif"],
        ["--cr=0.5"],
        ["--letterbox", "--l", "nchw"],
        ["--preprocessor"],
        ["--preprocessor", "my config.json"],
    ],
    ids=" ".join,
)
def test_the_command_line_takes_the_same_options(options):
    Path("preprocessor_config.json").write_text(json.dumps(NUMBERS))
    Path("my config.json").write_text('{"do_rescale": false}')
    photo().save("a.png")
    spelt = " ".join(options).replace("--cr=", "--crop ").replace("--l ", "--layout ")
    wanted, _ = read([1, 3, 16, 16], "a.png " + spelt.replace("my config.json", "'my config.json'"))
    result = onnxview("-i", "a.png", *options, "model.onnx", "--c", "dump x given.npy")
    assert result.code == 0, result.stderr
    np.testing.assert_array_equal(np.load("given.npy")[0], wanted)


def test_samples_take_the_same_options():
    Path("photos").mkdir()
    photo().save("photos/a.webp")
    wanted, _ = read([1, 3, 16, 16], "photos/a.webp --crop 0.9")
    ask("model.onnx", "samples photos --crop 0.9", "dump x x.npy")
    np.testing.assert_array_equal(np.load("x.npy")[0], wanted)


@pytest.mark.parametrize("shape", [(1, 5000), (1, 2, 5000), (5000, 2)])
def test_floats_come_back_from_a_sound_file(shape):
    x = floats(*shape)
    np.save("x.npy", x)
    commands = "input x.npy", "dump y y.wav --rate 24000", "input y.wav", "dump y y.npy"
    result = show(identity(shape), *commands)
    assert "5000 samples at 24000 Hz" in result.stdout + result.stderr
    np.testing.assert_array_equal(np.load("y.npy"), x)


def test_int16_is_written_as_it_is():
    x = np.array([[-32768, 0, 32767], [1, 2, 3]], np.int16)
    np.save("x.npy", x)
    result = show(identity(x.shape, onnx.TensorProto.INT16), "input x.npy", "dump y y.wav")
    assert "16000 Hz was taken" in result.stdout + result.stderr
    with wave.open("y.wav") as sound:
        assert (sound.getframerate(), sound.readframes(9)) == (16000, x.T.tobytes())


def test_what_is_no_sound():
    assert "is no waveform" in refusal([2, 3, 4], "dump y y.wav")
    assert "--rate goes with" in refusal([4], "dump y y.npy --rate 8000")
    assert not list(Path().glob("y.*"))
