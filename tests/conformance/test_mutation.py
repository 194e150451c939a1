"""Models that are spoilt at random must give an answer or an error, and never a crash or a hang.

With tests/ on PYTHONPATH, `python test_mutation.py FIRST LAST` tries more seeds. That is best done
on a sanitizer build.
"""

import random
import re
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import PATIENCE, PROGRAM, to_tensor
from onnx_cases import PLAIN, load_with_inputs_as_weights

MODELS_PER_SEED = 100
NUMBERS = [
    0,
    1,
    -1,
    2,
    -2,
    3,
    5,
    17,
    64,
    -100,
    2**31 - 1,
    -(2**31),
    2**40,
    2**62,
    2**63 - 1,
    -(2**63),
]
DTYPES = [np.float32, np.float64, np.float16, np.int64, np.int32, np.uint8, np.int8, bool, str]


def spoil_tensor(tensor, chance):
    array = onnx.numpy_helper.to_array(tensor)
    shape, kind = list(array.shape), chance.randrange(5)
    if kind == 0 and array.size and array.dtype.kind in "iuf":
        array = array.copy()
        odd = chance.choice(
            NUMBERS + [np.nan, np.inf, -np.inf, 1e30, 0.5] * (array.dtype.kind == "f")
        )
        array.reshape(-1)[chance.randrange(array.size)] = np.array(odd).astype(array.dtype)
    elif kind == 1:
        array = np.ones(shape, chance.choice(DTYPES))
    else:
        at = chance.randint(0, len(shape))
        shape[at : at + chance.randint(0, 1)] = [chance.choice([0, 1, 2, 3, 7])] * chance.randint(
            0, 1
        )
        array = np.resize(array, shape) if array.size else np.zeros(shape, np.float32)
    tensor.CopyFrom(to_tensor(array, tensor.name))


def spoil_attribute(node, opset, chance):
    schema = onnx.defs.has(node.op_type, opset, node.domain) and onnx.defs.get_schema(
        node.op_type, opset, node.domain
    )
    if schema and schema.attributes and chance.random() < 0.4:
        name, described = chance.choice(sorted(schema.attributes.items()))
        if all(attribute.name != name for attribute in node.attribute):
            node.attribute.add(name=name, type=int(described.type), ints=[1] * chance.randint(1, 4))
    if not node.attribute:
        return
    attribute = chance.choice(node.attribute)
    if chance.random() < 0.15:
        node.attribute.remove(attribute)
        return
    attribute.i, attribute.f = chance.choice(NUMBERS), chance.choice([0, -1, np.nan, 1e30])
    at = chance.randint(0, len(attribute.ints))
    attribute.ints[at : at + (chance.random() < 0.8)] = [chance.choice(NUMBERS)] * (
        chance.random() < 0.9
    )


def spoil(model, chance):
    node, kind = chance.choice(model.graph.node), chance.random()
    if kind < 0.5 and model.graph.initializer:
        spoil_tensor(chance.choice(model.graph.initializer), chance)
    elif kind < 0.85:
        spoil_attribute(node, model.opset_import[0].version, chance)
    elif kind < 0.9:
        model.opset_import[0].version = chance.randint(1, 29)
    else:
        ports = chance.choice([node.input, node.output])
        at = chance.randint(0, len(ports))
        ports[at : at + chance.randint(0, 1)] = [
            chance.choice(["", "extra", *node.input])
        ] * chance.randint(0, 1)


def mutant(chance):
    case = chance.choice(PLAIN)
    model = load_with_inputs_as_weights(case)
    if chance.random() < 0.1:
        data = bytearray(model.SerializeToString())
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(min(len(data), 600))] = chance.randrange(256)
        return case, bytes(data)
    with np.errstate(all="ignore"):
        for _ in range(chance.randint(1, 3)):
            spoil(model, chance)
    return case, model.SerializeToString()


def play(paths):
    """Gives what went wrong, or None, and how many of the models opened."""
    commands = ["list", "shapes", "info node #0", "cost", "diagnose", "print $output0"]
    script = "".join(f"open {path}\n" + "".join(f"{line}\n" for line in commands) for path in paths)
    seconds = 20 + len(paths)  # of the processor's time, which other programs do not use up
    try:
        command = [PROGRAM, "--keep-going", "--memory", "16M", "--threads", "1"]
        done = subprocess.run(
            command,
            input=script.encode(),
            capture_output=True,
            timeout=PATIENCE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1)),
        )
    except subprocess.TimeoutExpired:
        return "it hangs", 0
    opened = len(re.findall(rb"\.onnx: \d+ nodes?, ", done.stdout))
    if done.returncode == -signal.SIGXCPU:
        return "it computes without end", opened
    text = done.stderr.decode(errors="replace")
    if "internal fault" in text:
        return text[text.index("internal fault") :][:200], opened
    return None if 0 <= done.returncode <= 3 else f"exit {done.returncode}: {text[-6000:]}", opened


def troubles(seed, folder):
    """By path. A fault that only shows with all the models in one session is the folder's."""
    chance, paths = random.Random(seed), []
    for index in range(MODELS_PER_SEED):
        case, data = mutant(chance)
        paths.append(folder / f"{seed}-{index}-{case.name}.onnx")
        paths[-1].write_bytes(data)
    together, opened = play(paths)
    if together:
        return {path: found for path in paths if (found := play([path])[0])} or {folder: together}
    # Only the tenth whose bytes are spoilt may fail to parse.
    return {} if opened >= 0.8 * len(paths) else {folder: f"only {opened} models opened"}


@pytest.mark.parametrize("seed", range(10))
def test_spoilt_models(seed, tmp_path):
    assert not troubles(seed, tmp_path)


if __name__ == "__main__":
    kept = Path(tempfile.mkdtemp(prefix="onnxview-mutants-"))
    for number in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        for where, what in troubles(number, kept).items():
            print(where, what, flush=True)
