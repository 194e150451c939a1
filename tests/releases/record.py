"""Records a release's behaviour in a new folder beside this file, for test_releases.py.

Run it once, in a checkout of the release, with ONNXVIEW naming that release's program:

    PYTHONPATH=tests:tests/fuzz:python build/venv/bin/python tests/releases/record.py COMMIT
"""

import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path

import fixtures
import python_calls
import sessions
import transcripts
from harness import F32, PROGRAM, make_model, node


def files():
    x = {"x": (F32, [2, 3])}
    further = {
        "unused.onnx": make_model([node("Neg", "x", "y")], x | {"z": (F32, [1])}, "y"),
        "negate.onnx": make_model([node("Neg", "x", "y")], x, {"y": (F32, [2, 3])}),
        "names.map": "k = v\n",
    }
    return fixtures.models() | fixtures.tensor_files() | sessions.FURTHER_FILES | further


def in_new_folder(record, action):
    with tempfile.TemporaryDirectory() as folder:
        transcripts.unpack(record, folder)
        os.chdir(folder)
        return action(folder)


def without_measures(data):
    """What belongs to this machine keeps only its key."""
    if isinstance(data, dict):
        measured = transcripts.MEASURED.fullmatch
        return {key: None if measured(key) else without_measures(x) for key, x in data.items()}
    return [without_measures(x) for x in data] if isinstance(data, list) else data


def transcript(record, name, arguments, stdin):
    played = in_new_folder(record, lambda folder: transcripts.play(arguments, stdin, folder))
    return {"name": name, "arguments": arguments, "stdin": stdin, **without_measures(played)}


def abbreviations(folder):
    commands = transcripts.play(["-c", "help"], "", folder)["replies"][0]["commands"]
    words = sessions.prefixes(x["name"] for x in commands) + [x["alias"] for x in commands]
    options = sessions.prefixes(sessions.option_names(PROGRAM))
    found = {
        "commands": {word: transcripts.command_for(word, folder) for word in words if word},
        "options": {prefix: transcripts.option_for(prefix, folder) for prefix in options},
    }
    return {kind: {k: v for k, v in table.items() if v} for kind, table in found.items()}


def main(commit):
    record = Path(__file__).resolve().with_name(commit)
    record.mkdir()
    with zipfile.ZipFile(record / "files.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files().items():
            archive.writestr(name, fixtures.as_bytes(content))
    played = [transcript(record, name, *session) for name, session in sessions.sessions().items()]
    (record / "sessions.jsonl").write_text("".join(json.dumps(x) + "\n" for x in played))
    python = {
        "signatures": python_calls.signatures(),
        "results": in_new_folder(record, lambda _: python_calls.results()),
    }
    (record / "python.json").write_text(json.dumps(python) + "\n")
    (record / "abbreviations.json").write_text(
        json.dumps(in_new_folder(record, abbreviations)) + "\n"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
