import numpy as np
import pytest
from harness import floats
from oracle import check_op, op_error, run_reference


@pytest.mark.parametrize("length", [1, 2, 3, 64, 400, 100003])
@pytest.mark.parametrize("inverse", [0, 1])
def test_dft_of_any_length(length, inverse):
    check_op("DFT", [floats(2, length, 2, dtype=np.float64)], run_reference, inverse=inverse)


@pytest.mark.parametrize("length", [None, 5, 12, 33])
@pytest.mark.parametrize("inverse", [0, 1])
def test_onesided_dft_pads_and_cuts(length, inverse):
    inputs = [floats(3, 9, 4, 1 + inverse), length, -3]
    check_op("DFT", inputs, run_reference, onesided=1, inverse=inverse)


def test_the_default_axis_changed_in_opset_20():
    for opset in 17, 20:
        check_op("DFT", [floats(2, 4, 8, 1)], opset=opset)


@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (1, 0), (2, 0)])
def test_stft(parts, onesided):
    x, window = floats(2, 4000, parts), floats(400)
    signal = x[..., 0] + (1j * x[..., 1] if parts == 2 else 0)
    frames = np.lib.stride_tricks.sliding_window_view(signal, 400, axis=1)[:, ::160]
    for inputs, weights in ([x, 160, window], window), ([x, 160, None, 400], 1):
        y = np.fft.fft(frames * weights)[..., : 201 if onesided else 400]
        check_op(
            "STFT", inputs, [np.stack([y.real, y.imag], -1).astype(np.float32)], onesided=onesided
        )


def test_stft_of_a_signal_without_its_last_axis():
    check_op("STFT", [floats(2, 100), 8, floats(16), 16])


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(op, periodic):
    check_op(op, [np.int32(37)], periodic=periodic)


@pytest.mark.parametrize("sizes", [(80, 400, 16000), (13, 2048, 44100)])
def test_mel_weights(sizes):
    check_op("MelWeightMatrix", [*sizes, np.float32(20), np.float32(7600)])


def test_errors():
    assert "must be 1 (real) or 2" in op_error("DFT", [floats(1, 4, 3)])
    assert "length is 0" in op_error("DFT", [floats(1, 4, 1), 0])
    assert "real and imaginary" in op_error("DFT", [floats(1, 4, 1), None, -1])
    assert "step is 0" in op_error("STFT", [floats(1, 9, 1), 0, None, 4])
    assert "the signal only 9" in op_error("STFT", [floats(1, 9, 1), 1, None, 16])
    assert "half the sample rate" in op_error("MelWeightMatrix", [8, 16, 100, 0.0, 90.0])
