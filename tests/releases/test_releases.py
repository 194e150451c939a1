"""What a script or a program could rely on in a release is still there.

Each folder beside this file is one release's record, made by record.py and never changed.
"""

import json
from pathlib import Path

import pytest
import python_calls
from transcripts import command_for, losses, option_for, play, unpack

RECORDS = sorted(path.parent for path in Path(__file__).parent.glob("*/sessions.jsonl"))
SESSIONS = [
    pytest.param(record, session, id=f"{record.name} {session['name']}")
    for record in RECORDS
    for session in map(json.loads, (record / "sessions.jsonl").read_text().splitlines())
]
each_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)


def read(record, name):
    return json.loads((record / name).read_text())


@pytest.mark.parametrize("record, session", SESSIONS)
def test_session(tmp_path, record, session):
    unpack(record, tmp_path)
    now = play(session["arguments"], session["stdin"], tmp_path)
    pairs = zip(session["replies"], now["replies"], strict=True)
    assert not [line for old, new in pairs for line in losses(old, new)]
    assert now["exit"] == session["exit"]


@each_record
def test_the_record_has_every_command_and_exit_code(record):
    sessions = [param.values[1] for param in SESSIONS if param.values[0] == record]
    done = {reply["command"] for session in sessions for reply in session["replies"] if reply["ok"]}
    assert done == set(read(record, "abbreviations.json")["commands"].values())
    assert {session["exit"] for session in sessions} == {0, 1, 2, 3}


@each_record
@pytest.mark.parametrize("kind, meaning", [("commands", command_for), ("options", option_for)])
def test_abbreviations(tmp_path, record, kind, meaning):
    then = read(record, "abbreviations.json")[kind]
    assert then and {word: meaning(word, tmp_path) for word in then} == then


@each_record
def test_python_parameters(record):
    now = python_calls.signatures()
    for name, then in read(record, "python.json")["signatures"].items():
        by_position = [parameter for parameter in then if parameter[1] != "KEYWORD_ONLY"]
        by_position = [parameter for parameter in by_position if parameter[1] != "VAR_KEYWORD"]
        assert now[name][: len(by_position)] == by_position, name
        assert all(parameter in now[name] for parameter in then), name
        assert all(x in then or x[2] != "required" for x in now[name]), name


@each_record
def test_python_results(tmp_path, monkeypatch, record):
    unpack(record, tmp_path)
    monkeypatch.chdir(tmp_path)
    then = read(record, "python.json")["results"]
    assert not list(losses(then, json.loads(json.dumps(python_calls.results())), ("python",)))


@pytest.mark.parametrize(
    "now",
    [
        {"command": "top"},
        {"command": "top", "top": []},
        {"command": "top", "top": [{"index": [2], "value": 0.5}]},
        {"command": "top", "top": [{"index": [1], "value": 0.51}]},
        {"command": "top", "top": [{"index": [1], "value": "0.5"}]},
    ],
)
def test_a_lost_key_or_value_is_noticed(now):
    then = {"command": "top", "top": [{"index": [1], "value": 0.5}]}
    assert list(losses(then, now))
    assert not list(losses(then, then | {"added": 1}))
