"""The fuzz targets run their seeds, and commands cannot get out of their folder."""

import os
import subprocess

import pytest
import seeds
from harness import PROGRAM, ask, onnxview
from scripts import SCRIPTS, lines_of


def run(replay, target, files, paths):
    (jails := files.parent / "jails").mkdir()
    command = [replay, f"--target={target}", f"--files={files}", *paths]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"TMPDIR": str(jails)})
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    assert not list(jails.iterdir())


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_a_target_survives_its_seeds(replay, files, tmp_path, target):
    paths = seeds.write_seeds(target, tmp_path / "seeds")
    assert paths
    run(replay, target, files, paths[:: 5 if target == "model" else 1])


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_does_what_it_says(files, name):
    script = "\n".join(lines_of(SCRIPTS[name]))
    replies = onnxview("--json", "--keep-going", "flow.onnx", stdin=script, cwd=files).replies
    replies = [reply for reply in replies if not reply.get("more")]
    for line, reply in zip(SCRIPTS[name].strip().splitlines(), replies, strict=True):
        assert reply["ok"] != line.strip().startswith("!"), reply


def test_the_scripts_use_every_command():
    used = {line.split()[0] for script in SCRIPTS.values() for line in lines_of(script)}
    assert {command["name"] for command in ask(None, "help")[0]["commands"]} <= used


def test_commands_stay_in_the_jail(replay, files, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    writers = ["dump y {}/y.npy", "dump y {}/y.npz", "extract #0 {}/case/", "trace {}/pass.json"]
    writers += ["dump --outputs {}/outputs/", "profile 1 --csv {}/times.csv"]
    writers += ["shell touch {}/a", "!touch {}/b", "pipe list | tee {}/c", "logging on {}/log"]
    writers += ["reduce case/ --command 'touch {}/d # {{}}'"]
    paths = []
    for folder in outside, "../../outside":
        for writer in writers:
            paths.append(tmp_path / f"script-{len(paths)}")
            paths[-1].write_text(writer.format(folder))
    run(replay, "commands", files, paths)
    assert not list(outside.iterdir())


def test_the_program_has_no_way_around_the_jail():
    listing = subprocess.check_output(["nm", "-D", "--undefined-only", PROGRAM], text=True)
    calls = {line.split()[-1].partition("@")[0].removesuffix("64") for line in listing.splitlines()}
    assert "zip_open" in calls
    starting = "system popen fork vfork wordexp socket syscall"
    changing = "chdir chmod creat freopen link mkdirat mkstemp openat remove renameat symlink"
    assert not calls & {*starting.split(), *changing.split(), "truncate", "unlinkat"}
    assert not [name for name in calls if name.startswith("exec")]
