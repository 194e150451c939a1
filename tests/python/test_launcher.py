"""The `onnxview` command of a wheel, and how the package finds that wheel's program."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from harness import PROGRAM, ROOT

LAUNCH = "import onnxview_program; onnxview_program.main()"


@pytest.fixture
def installed(tmp_path):
    """Both packages and the program, laid out as in a wheel."""
    for package in "onnxview", "onnxview_program":
        shutil.copytree(ROOT / "python" / package, tmp_path / package)
    (tmp_path / "onnxview_program/onnxview").symlink_to(PROGRAM)
    return tmp_path


def python(installed, code, *arguments, **variables):
    kept = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.check_output(command, cwd=installed, env=kept | variables, text=True)


def programs_variables(installed, **variables):
    lines = python(installed, LAUNCH, "-c", "shell env", PATH=os.defpath, **variables).splitlines()
    return dict(line.split("=", 1) for line in lines)


def test_the_program_gets_this_python_and_the_plugin_if_there_is_one(installed):
    variables = programs_variables(installed)
    assert variables["ONNXVIEW_PYTHON"] == sys.executable
    assert variables["TERMINFO_DIRS"] == "/etc/terminfo:/lib/terminfo:/usr/share/terminfo"
    assert "ONNXVIEW_CUDA_PLUGIN" not in variables
    plugin = installed / "onnxview_program/onnxview-cuda.so"
    plugin.touch()
    assert programs_variables(installed)["ONNXVIEW_CUDA_PLUGIN"] == str(plugin)


def test_the_users_variables_win(installed):
    (installed / "onnxview_program/onnxview-cuda.so").touch()
    own = {"ONNXVIEW_PYTHON": "/my/python", "ONNXVIEW_CUDA_PLUGIN": "/my/plugin.so"}
    variables = programs_variables(installed, TERMINFO_DIRS="/my/terminfo", **own)
    assert own.items() <= variables.items()
    assert variables["TERMINFO_DIRS"].startswith("/my/terminfo:/etc/terminfo")


def test_pythons_own_locale_does_not_reach_the_program(installed):
    assert "LC_CTYPE" not in programs_variables(installed, LANG="C")


def test_the_program_ends_quietly_when_its_reader_has_gone(installed):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-c", LAUNCH, "--help"], cwd=installed, stdout=writer)
    os.close(writer)
    assert done.returncode == -signal.SIGPIPE


def test_the_package_prefers_its_own_program_to_that_on_path(installed):
    finds = "import onnxview; print(onnxview.find_program(), end='')"
    own = str(installed / "onnxview_program/onnxview")
    assert python(installed, finds, PATH=str(PROGRAM.parent)) == own
    assert python(installed, finds, ONNXVIEW=str(PROGRAM)) == str(PROGRAM)


def test_a_session_compares_with_this_pythons_runtime(installed):
    compares = (
        "import onnxview, sys; print(onnxview.Session(sys.argv[1]).command('diff ort')['ok'])"
    )
    model = ROOT / "src/demo/digits.onnx"
    assert python(installed, compares, model, PATH="", ORT_DISABLE_TELEMETRY="1") == "True\n"
