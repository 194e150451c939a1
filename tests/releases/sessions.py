"""What is recorded of a release: every command, option, exit code and abbreviation.

A session is the program's arguments and its standard input. Each runs in a folder of its own, on
the files of the fuzz tests.
"""

import re
import subprocess

from scripts import SCRIPTS, lines_of

OPTIONS = {
    "command": "--demo --command=step -c backtrace",
    "file": "--demo --file script.txt -f script.txt",
    "ex": "--demo --ex step",
    "keep-going": "--demo --keep-going -c nonsense -c step",
    "stop at a failure": "--demo -c nonsense -c step",
    "input": "flow.onnx --input x=x.npy -i x=ones -c run",
    "dim": "flow.onnx --dim batch=3 -d batch=4 -c shapes",
    "device": "--demo --device cpu -c device",
    "threads": "--demo --threads 3 -c continue",
    "memory": "--demo --memory 16M --gpu-memory 16M -c continue",
    "seed": "flow.onnx --seed 5 -f print.txt",
    "screen": "--demo --plain --mouse -c step",
    "fail-on": "unused.onnx --fail-on warning -c check",
    "fail-on a code": "unused.onnx --fail-on unused-input -c check",
    "ignore": "unused.onnx --fail-on warning --ignore unused-input:z -c check",
    "picture": "ports.onnx -i picture=rgb.png --layout nchw --bgr --resize bilinear --scale 1/255 "
    "--mean 0.5 --std 2 -f picture.txt",
    "imagenet": "ports.onnx -i picture=rgb.png --imagenet -f picture.txt",
    "exit 0": "unused.onnx -c check",
    "exit 1": "faulty.onnx -c check",
    "exit 2": "absent.onnx -c info",
    "exit 2 for an option": "--demo --nonsense",
    "exit 3": "faulty.onnx -c run",
}

FURTHER_SCRIPTS = {
    "implemented": "info implemented\nhelp names\nhelp expressions",
    "rest": "samples samples.npy\nrun --rest\nsamples\nrun y --passes 2 --all",
    "stops": "open faulty.onnx\ninput x=[[-1,0,1]]\nbreak nan\nbreak inf\nbreak empty\nrun\nc",
    "differs": "input x.npy\ndiff other.onnx\ndiff f16 except op:Scan --atol=1e-9 --of-peak 0",
    "fails a test": "extract #0 case/\ntest case/ --rtol 1e-2 --atol 1e-3\ntest absent/\nassert 0",
    "formats": "open --demo\nprint/f probabilities\nprint/e 1.5\nprint/g 1.5\nprint/a [1,2]",
}

FURTHER_FILES = {
    "script.txt": "step 2  # a comment\nbacktrace\n",
    "print.txt": "print x\n",
    "picture.txt": "print picture\n",
}


def sessions():
    """By name: the arguments and the standard input."""
    scripts = {name: "\n".join(lines_of(script)) for name, script in SCRIPTS.items()}
    return {
        **{
            f"commands: {name}": (["--keep-going", "flow.onnx"], script + "\n")
            for name, script in (scripts | FURTHER_SCRIPTS).items()
        },
        **{f"options: {name}": (line.split(), "") for name, line in OPTIONS.items()},
    }


def prefixes(names):
    return sorted({name[:length] for name in names for length in range(1, len(name) + 1)})


def option_names(program):
    text = subprocess.run([program, "--help"], capture_output=True, text=True, check=True).stdout
    return sorted(set(re.findall(r"--([a-z][a-z-]+)", text)))
