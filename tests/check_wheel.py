"""The wheel works wherever pip puts it, and without the build's libraries.

`make check-install` runs this in the build folder, where make has left the wheel.
"""

import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from check_install import BUILD, MODEL, USES_THE_PACKAGE, VERSION, assert_is_the_models_output, run
from harness import F32, floats, make_model, node, save
from PIL import Image
from scipy.io import wavfile

from views.terminal import Terminal

(WHEEL,) = BUILD.glob(f"onnxview-{VERSION}-py3-none-manylinux*.whl")
DEMO = "--demo", "-c", "assert argmax(probabilities) == 7"
SHOWS_PYTHON = "-c", "shell echo $ONNXVIEW_PYTHON"

# What a manylinux wheel may take from the system.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|mvec|z|gcc_s|stdc\+\+|pthread|dl|rt))\.so")

needs_plugin = pytest.mark.skipif(
    not (BUILD / "onnxview-cuda.so").exists(), reason="there is no CUDA Toolkit"
)


def install_alone(folder, python, *options, **variables):
    """Without NumPy and onnx, which the command must not need."""
    command = python, "-m", "pip", "install", "--quiet", "--no-deps", "--no-warn-script-location"
    run(folder, *command, *options, WHEEL, **variables)


@pytest.fixture
def venv(tmp_path):
    folder = tmp_path / "with a space"
    run(tmp_path, sys.executable, "-m", "venv", folder)
    install_alone(tmp_path, folder / "bin/python")
    return folder


def test_in_an_environment_and_through_a_link_as_pipx_makes(venv, tmp_path):
    (tmp_path / "link").symlink_to(venv / "bin/onnxview")
    for command in venv / "bin/onnxview", tmp_path / "link":
        run(tmp_path, command, *DEMO)
        assert run(tmp_path, command, *SHOWS_PYTHON).strip() == str(venv / "bin/python")
    assert (venv / "share/man/man1/onnxview.1").exists()
    assert (venv / "share/bash-completion/completions/onnxview").exists()


def test_for_one_user(tmp_path):
    home = {"PYTHONUSERBASE": str(tmp_path), "PIP_BREAK_SYSTEM_PACKAGES": "1"}
    install_alone(tmp_path, Path(sys.base_prefix, "bin/python3"), "--user", **home)
    assert run(tmp_path, "bin/onnxview", "--version", **home) == f"onnxview {VERSION}\n"
    run(tmp_path, "bin/onnxview", *DEMO, **home)


def test_in_a_target_folder(tmp_path):
    install_alone(tmp_path, sys.executable, "--target", "target")
    found = {"PYTHONPATH": str(tmp_path / "target")}
    assert run(tmp_path, "target/bin/onnxview", "--version", **found) == f"onnxview {VERSION}\n"
    run(tmp_path, "target/bin/onnxview", *DEMO, **found)


def test_nothing_of_nvidias_is_in_it():
    names = zipfile.ZipFile(WHEEL).namelist()
    assert "onnxview_program/onnxview" in names
    assert not [name for name in names if re.search("/lib(cu|nv)", name)]


@needs_plugin
@pytest.mark.parametrize("layout", ["nvidia/cu13/lib", "nvidia/cublas/lib"])
def test_the_plugin_prefers_the_cublas_of_nvidias_pip_packages(layout, venv, tmp_path):
    """The toolkit's own library stands in for theirs, which is a download of 400 MB."""
    name, path = re.search(
        r"(libcublas\.so\S+) => (\S+)", run(BUILD, "ldd", "onnxview-cuda.so")
    ).groups()
    (packages,) = venv.glob("lib/python*/site-packages")
    (packages / layout).mkdir(parents=True)
    (packages / layout / name).symlink_to(path)
    variables = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": "loader", "LD_LIBRARY_PATH": ""}
    run(tmp_path, venv / "bin/onnxview", "-c", "info devices", **variables)
    log = "".join(file.read_text() for file in tmp_path.glob("loader.*"))
    assert f"calling init: {packages}/onnxview_program/../{layout}/{name}" in log
    assert f"calling init: {packages}/onnxview_program/onnxview-cuda.so" in log


class BareSystem:
    """A minimal Debian with Python. Its /venv has the wheel and onnxruntime, and is not active."""

    def __init__(self, root):
        self.root = root
        self.folder = root / "tmp"  # where commands run
        self.enter = (
            shutil.which("unshare"),
            *("--pid", "--kill-child", "--mount-proc", f"--root={root}", "--wd=/tmp"),
            *("env", "-i", "PATH=/usr/bin:/bin", "LC_ALL=C.UTF-8", "TERM=xterm-256color"),
            "ORT_DISABLE_TELEMETRY=1",
        )

    def run(self, *command):
        return run(self.root, *self.enter, *command)

    def onnxview(self, *arguments):
        return self.run("/venv/bin/onnxview", *arguments)

    def install(self):
        release = re.search(r"^VERSION_CODENAME=(.+)", Path("/etc/os-release").read_text(), re.M)[1]
        run(self.root, "debootstrap", "--variant=minbase", "--include=python3-venv", release, ".")
        # pip downloads from outside, where it has its settings and certificates.
        version = self.run("python3", "-c", "import platform; print(platform.python_version())")
        download = "download", "--quiet", "--only-binary=:all:", "--python-version", version.strip()
        run(self.root, sys.executable, "-m", "pip", *download, "-d", "wheels", WHEEL, "onnxruntime")
        self.run("python3", "-m", "venv", "/venv")
        offline = "--quiet", "--no-compile", "--no-index", "--find-links=/wheels"
        self.run("/venv/bin/pip", "install", *offline, "onnxview", "onnxruntime")
        shutil.copytree(MODEL, self.folder / "model")


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("making a minimal system needs root and debootstrap")
    system = BareSystem(tmp_path_factory.mktemp("bare"))
    system.install()
    present = {path.name.split(".")[0] for path in system.root.glob("usr/lib/*/lib*.so*")}
    assert "libc" in present
    assert not present & {"libopenblas", "libgfortran", "libsndfile", "libwebp", "libzip"}
    yield system
    shutil.rmtree(system.root)


def output_of(bare, model, *options):
    """It also checks that the program took from the system only what a wheel may."""
    save(bare.folder, model)
    commands = "-c", "dump y y.npy", "-c", "shell cat /proc/$PPID/maps"
    maps = bare.onnxview(*options, *commands, "model.onnx")
    libraries = set(re.findall(r" (/\S+\.so[.0-9]*)$", maps, re.M))
    outside = [Path(path).name for path in libraries if not path.startswith("/venv/")]
    assert "libc.so.6" in outside and all(map(SYSTEM_LIBRARY.match, outside)), outside
    return np.load(bare.folder / "y.npy")


@pytest.mark.parametrize("kind", ["png", "jpg", "webp", "tiff", "jp2"])
def test_bare_pictures(kind, bare):
    picture = bare.folder / f"picture.{kind}"
    pixels = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    Image.fromarray(pixels).save(picture, lossless=True, subsampling=0)
    encoded = {"x": np.fromfile(picture, np.uint8)}
    decoded = output_of(bare, make_model([node("ImageDecoder", "x", "y")], {}, "y", encoded))
    np.testing.assert_array_equal(decoded, np.asarray(Image.open(picture)))


def test_bare_sound(bare):
    samples = np.int16(8000 * np.sin(np.arange(1600) / 5))
    wavfile.write(bare.folder / "tone.wav", 16000, samples)
    model = make_model([node("Identity", "x", "y")], {"x": (F32, ["n"])}, "y")
    decoded = output_of(bare, model, "-i", "tone.wav")
    np.testing.assert_array_equal(decoded, samples / np.float32(32768))


def test_bare_float64_product(bare):
    x = np.rint(10 * floats(64, 64, dtype=np.float64))
    np.save(bare.folder / "x.npy", x)
    model = make_model([node("MatMul", "x x", "y")], {"x": x}, "y")
    np.testing.assert_array_equal(output_of(bare, model, "-i", "x.npy"), x @ x)
    (devices,) = map(json.loads, bare.onnxview("--json", "-c", "info devices").splitlines())
    assert devices["devices"][0]["blas"].startswith("OpenBLAS")


def test_bare_screen(bare, tmp_path):
    with Terminal([*bare.enter, "/venv/bin/onnxview", "--demo"], tmp_path) as terminal:
        terminal.sees("q quit").press(":print argmax(probabilities) * 1000\r").sees("7000")
        assert terminal.press("quit\r").exit_code() == 0


def test_bare_diff_with_the_environments_onnxruntime(bare):
    said = bare.onnxview("-i", "model/inputs.npz", "-c", "diff ort", "model/model.onnx")
    assert said.startswith("agrees with ort")


def test_bare_python_package(bare):
    bare.run("/venv/bin/python", "-c", USES_THE_PACKAGE, "model/model.onnx", "model/inputs.npz")
    assert_is_the_models_output(bare.folder / "ours.npy")
