import io

import numpy as np
import pytest
from oracle import check_op, one_node, op_error, run_ours
from PIL import Image

KINDS = {
    "PNG": "1 L LA P RGB RGBA",
    "JPEG": "L RGB CMYK",
    "BMP": "1 L P RGB RGBA",
    "PPM": "1 L RGB",
    "WEBP": "RGB RGBA",
    "TIFF": "1 L P RGB RGBA",
    "JPEG2000": "L LA RGB RGBA",
}


def encode(kind, mode="RGB", **options):
    pixels = np.random.default_rng(0).integers(0, 256, (19, 21, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


def decode(data, **attributes):
    return run_ours(*one_node("ImageDecoder", [np.frombuffer(data, np.uint8)], **attributes))[0]


def pillow(data, mode="RGB"):
    return np.array(Image.open(io.BytesIO(data)).convert(mode))


@pytest.mark.parametrize(
    ("kind", "mode"), [(k, m) for k, modes in KINDS.items() for m in modes.split()]
)
def test_the_same_pixels_as_pillow(kind, mode):
    data = encode(kind, mode)
    np.testing.assert_array_equal(decode(data), pillow(data))


@pytest.mark.parametrize(
    "data", [b"P1 3 2 010\n110", b"P2\n# note\n2 1 15 0 7", b"P3 1 1 255 1 2 3\n"]
)
def test_pnm_as_text(data):
    np.testing.assert_array_equal(decode(data), pillow(data))


def test_pixel_formats():
    data = encode("JPEG", progressive=True)
    inputs = [np.frombuffer(data, np.uint8)]
    check_op("ImageDecoder", inputs, [pillow(data)[..., ::-1]], pixel_format="BGR")
    check_op("ImageDecoder", inputs, [pillow(data, "L")[..., None]], pixel_format="Grayscale")


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_cut_short_gives_an_empty_image(kind):
    data = encode(kind)
    for length in 0, 9, 30, len(data) - 100:
        assert decode(data[:length]).shape == (0, 0, 3)


def test_errors():
    assert "GIF images cannot" in op_error("ImageDecoder", [np.frombuffer(encode("GIF"), np.uint8)])
    data = bytearray(encode("JPEG"))
    size = data.index(b"\xff\xc0") + 5
    data[size : size + 4] = (60000).to_bytes(2, "big") * 2
    assert "60000x60000, and the limit" in op_error("ImageDecoder", [np.frombuffer(data, np.uint8)])
