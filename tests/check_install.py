"""Each way of installing gives a program that works on its own: `make check-install` runs this.

It runs in the build folder, where make has left the tarball and the Debian package.
check_wheel.py does the same for the wheel.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from harness import ROOT

BUILD = Path.cwd()
VERSION = os.environ["ONNXVIEW_VERSION"]
MODEL = Path(os.environ["ONNXVIEW_MODEL"]).resolve()
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("ONNXVIEW", "MAKE", "PYTHON"))
}

needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git clone")

USES_THE_PACKAGE = """
import sys, numpy as np, onnxview
from onnxview import backend
assert onnxview.__file__.startswith(sys.prefix)
np.save("ours.npy", backend.run_model(sys.argv[1], dict(np.load(sys.argv[2])))[0])
"""


def run(folder, *command, **variables):
    environment = ENVIRONMENT | variables
    return subprocess.check_output(list(map(str, command)), cwd=folder, env=environment, text=True)


def unpack_tarball(folder):
    run(folder, "tar", "-xf", BUILD / f"onnxview-{VERSION}.tar.gz")
    return folder / f"onnxview-{VERSION}"


def build_and_install(source, prefix):
    """The source goes afterwards, so that nothing can lean on it."""
    run(source, "./configure", "--quiet", f"--prefix={prefix}")
    run(source, "make", "-s", "dist", "PYTHON=false")  # only the tests need Python
    jobs = re.findall(r"-j\d+", os.environ.get("MAKEFLAGS", ""))
    run(source, "make", "-s", *jobs, "install")
    shutil.rmtree(source)
    return prefix


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    return build_and_install(unpack_tarball(folder), folder / "usr")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run(folder, "git", "clone", "--quiet", ROOT, "source")
    run(folder / "source", "autoreconf", "--install")
    return build_and_install(folder / "source", folder / "usr")


def debian_package():
    (path,) = BUILD.glob(f"onnxview_{VERSION}_*.deb")
    return path


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    run(folder, "dpkg-deb", "--extract", debian_package(), ".")
    return folder / "usr"


def assert_is_the_models_output(path):
    session = onnxruntime.InferenceSession(MODEL / "model.onnx")
    theirs = session.run(None, dict(np.load(MODEL / "inputs.npz")))[0]
    np.testing.assert_allclose(np.load(path), theirs, rtol=0, atol=2e-5 * np.abs(theirs).max())


@pytest.mark.parametrize("way", ["tarball", pytest.param("clone", marks=needs_git), "deb"])
def test_the_program(way, request, tmp_path):
    prefix = request.getfixturevalue(way)
    program = prefix / "bin" / "onnxview"
    reply = run(tmp_path, program, "--demo", "--json", "-c", "print argmax(probabilities)")
    assert json.loads(reply)["values"] == 7
    commands = "-c", "diagnose", "-c", "diff f64", "-c", "dump $output0 ours.npy"
    run(tmp_path, program, "-i", MODEL / "inputs.npz", *commands, MODEL / "model.onnx")
    assert_is_the_models_output(tmp_path / "ours.npy")

    (manual,) = prefix.glob("share/man/man1/onnxview.1*")
    text = gzip.decompress(manual.read_bytes()) if way == "deb" else manual.read_bytes()
    assert text.startswith(b".TH ONNXVIEW 1")
    completion = prefix / "share/bash-completion/completions/onnxview"
    assert "_onnxview" in run(tmp_path, "bash", "-c", '. "$0"; complete -p onnxview', completion)
    readme = prefix / "share/doc/onnxview/README.md"
    pages = re.findall(r"\]\((docs/[^)#]+)", readme.read_text())
    assert pages and all((readme.parent / page).exists() for page in pages)


def test_the_debian_package_names_its_libraries_and_none_of_cuda(deb):
    depends = run(BUILD, "dpkg-deb", "--field", debian_package(), "Depends")
    packages = [item.split()[0] for item in depends.split(",")]
    assert not re.search("cuda|cublas|nvidia", depends)
    files = {Path(path).name for path in run(BUILD, "dpkg", "--listfiles", *packages).split()}
    needed = re.findall(r"NEEDED\s+(\S+)", run(deb, "objdump", "-p", "bin/onnxview"))
    assert needed and set(needed) <= files
    assert "libopenblas0" in packages


def pip_install(folder, *arguments, **variables):
    """Into a new environment, `folder`/venv. Gives all that pip and the build printed."""
    run(folder, sys.executable, "-m", "venv", "venv")
    command = "venv/bin/pip", "install", "--verbose", "--no-compile", *arguments
    return run(folder, "sh", "-c", '"$@" 2>&1', "sh", *command, **variables)


def assert_the_package_works(folder, **variables):
    files = MODEL / "model.onnx", MODEL / "inputs.npz"
    run(folder, "venv/bin/python", "-c", USES_THE_PACKAGE, *files, **variables)
    assert_is_the_models_output(folder / "ours.npy")


@pytest.mark.parametrize("way", ["tarball", pytest.param("git", marks=needs_git)])
def test_pip_builds_the_program(way, tmp_path):
    source = unpack_tarball(tmp_path)
    git = f"git+{ROOT.as_uri()}#subdirectory=python"
    assert "building the program" in pip_install(
        tmp_path, git if way == "git" else source / "python"
    )
    shutil.rmtree(source)
    assert run(tmp_path, "venv/bin/onnxview", "--version") == f"onnxview {VERSION}\n"
    assert_the_package_works(tmp_path, PATH="")


def test_pip_installs_the_python_part_alone_where_libraries_are_missing(tarball, tmp_path):
    said = pip_install(tmp_path, unpack_tarball(tmp_path) / "python", PKG_CONFIG_LIBDIR="/absent")
    assert "installing the Python part alone" in said and "libprotobuf-c" in said
    assert not (tmp_path / "venv/bin/onnxview").exists()  # it would hide the one on PATH
    assert_the_package_works(tmp_path, PATH=str(tarball / "bin"))


def test_a_wheel_of_the_python_part_alone_is_for_any_machine(tmp_path):
    command = sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps"
    run(tmp_path, *command, unpack_tarball(tmp_path) / "python", ONNXVIEW_BUILD="none")
    assert (tmp_path / f"onnxview-{VERSION}-py3-none-any.whl").exists()
