"""Tab in a real bash completes the program's options, their values and files."""

import os
import pty
import re
import select
import subprocess

import pytest
from harness import PATIENCE, PROGRAM, ROOT, ask

SCRIPT = ROOT / "src" / "packaging" / "completion.sh"
ENVIRONMENT = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "TERM": "dumb"}


def after_tab(typed, folder):
    """The line that bash holds after these keys and a Tab."""
    setup = folder / ".bashrc"
    setup.write_text(f"""source '{SCRIPT}'
        bind -x '"\\C-t": echo "<<$READLINE_LINE>>"; exit'; PS1='ready '""")
    terminal, other_end = pty.openpty()
    with subprocess.Popen(
        ["bash", "--rcfile", setup, "-i"],
        stdin=other_end,
        stdout=other_end,
        stderr=other_end,
        cwd=folder,
        env=ENVIRONMENT | {"HOME": str(folder)},
        start_new_session=True,
    ) as shell:

        def read(pattern):
            shown = b""
            while not (found := re.search(pattern, shown)):
                assert select.select([terminal], [], [], PATIENCE)[0], shown
                shown += os.read(terminal, 4096)
            return found

        try:
            read(b"ready ")
            os.write(terminal, f"{typed}\t\x14".encode())
            return read(b"<<(.*)>>")[1].decode()
        finally:
            shell.kill()
            os.close(terminal)
            os.close(other_end)


@pytest.mark.parametrize(
    "typed, added",
    [
        ("--kee", "p-going "),
        ("--imagen", "et "),
        ("--device a", "uto "),
        ("--device=a", "uto "),
        ("--layout nh", "wc "),
        ("--fail-on w", "arning "),
        ("--ignore unu", "sed-input "),
        ("-c diag", "nose "),
        ("--ex 'reve", "rse-continue'"),
        ("--threads ne", ""),
        ("ne", "t.ONNX "),
        ("--json ne", "t.ONNX "),
        ("--seed=1 ne", "t.ONNX "),
        ("-d n=1 ne", "t.ONNX "),
        ("fro", "zen.pb "),
        ("my", r"\ models/"),
        (r"my\ models/", "a.onnx "),
        ("~/my", r"\ models/"),
        ("-i net.n", "pz "),
        ("-i image=net.n", "pz "),
        ("--input=image=ze", "ros "),
        ("-f fro", "zen.pb "),
    ],
)
def test_tab_completes(typed, added, tmp_path):
    (tmp_path / "my models").mkdir()
    for name in "net.ONNX", "net.npz", "frozen.pb", "my models/a.onnx":
        (tmp_path / name).touch()
    assert after_tab(f"onnxview {typed}", tmp_path) == f"onnxview {typed}{added}"


def offers(option, word=""):
    script = """source "$0"; COMP_WORDS=(onnxview "$1" "$2"); COMP_CWORD=2
        _onnxview onnxview "$2" "$1"; printf '%s\\n' "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, SCRIPT, option, word]
    return set(subprocess.check_output(command, env=ENVIRONMENT, text=True).split())


def test_every_option_command_and_code_is_offered():
    source = (ROOT / "src" / "options.c").read_text()
    options = re.findall(r'{ "([a-z-]+)", \w+_argument', source)
    assert offers("--json", "-") == {f"--{name}" for name in options}
    assert offers("-c") == {command["name"] for command in ask(None, "help")[0]["commands"]}
    findings = (ROOT / "docs" / "findings.md").read_text()
    cells = re.findall(r"^\| (?:error|warning|note) \| (.*?) \|", findings, re.M)
    assert offers("--ignore") == set(re.findall(r"[\w-]+", " ".join(cells)))
