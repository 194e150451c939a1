"""The first inputs of each target, and words for libFuzzer to try."""

import json
import re
from pathlib import Path

import fixtures
import onnx
from harness import ROOT, ask, to_tensor
from onnx_cases import PLAIN, load_with_inputs_as_weights
from scripts import SCRIPTS, lines_of

LONGEST = 8192

# As in targets.c: the extensions of each reader in order, and the number of ways to use a file.
READERS = {
    "numpy": [".npy", ".npz"],
    "pb": [".pb"],
    "binary": [".safetensors", ".wav", ".bin"],
    "json": [".json"],
    "csv": [".csv", ".tsv", ".txt"],
    "image": [".png"],
}
USES = 19
TARGETS = ["model", "commands", *READERS]
SAME_READER = {".jpg": ".png", ".bmp": ".png"}


def model_seeds():
    models = [*fixtures.models().values(), *map(load_with_inputs_as_weights, PLAIN)]
    return [model.SerializeToString() for model in models if model.ByteSize() <= LONGEST]


def command_seeds():
    scripts = ["\n".join(lines_of(script)) for script in SCRIPTS.values()]
    examples = [command["example"] for command in ask(None, "help")[0]["commands"]]
    return [text.encode() for text in scripts + [f"open --demo\n{line}" for line in examples]]


def reader_seeds(extensions):
    seeds = []
    for name, content in fixtures.tensor_files().items():
        extension = SAME_READER.get(Path(name).suffix, Path(name).suffix)
        if extension in extensions:
            seeds += [bytes([extensions.index(extension), use]) + content for use in range(USES)]
    return seeds


def write_seeds(target, folder):
    makers = {"model": model_seeds, "commands": command_seeds}
    seeds = makers[target]() if target in makers else reader_seeds(READERS[target])
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"seed-{index}" for index in range(len(seeds))]
    for path, seed in zip(paths, seeds, strict=True):
        path.write_bytes(seed)
    return paths


def with_inputs_as_weights(model, inputs):
    closed = onnx.ModelProto.FromString(model.SerializeToString())
    tensors = [to_tensor(x, name) for name, x in inputs.items() if not isinstance(x, list)]
    closed.graph.initializer.extend(tensors)
    return closed.SerializeToString()


def dictionary(target):
    """The short strings in the code that a target runs, in libFuzzer's notation."""
    folders = {"model": ["engine/ops"], "commands": ["src/commands", "engine/expr"]}
    words = {"9223372036854775807", "-9223372036854775808", "4294967296", "1e308", "nan"}
    for folder in folders.get(target, ["engine/formats"]):
        for path in (ROOT / folder).rglob("*.[ch]"):
            words.update(re.findall(r'(?<!include )"([^\s"\\%{]{2,24})"', path.read_text()))
    if target == "commands":
        words.update(f" {word}" for script in SCRIPTS.values() for word in script.split())
    return "".join(f"{json.dumps(word)}\n" for word in sorted(words) if word.isascii())
