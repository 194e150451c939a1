"""Scripts' line ends, long JSON, and the names in onnxruntime's profiles."""

import json
import signal
import subprocess

import numpy as np
import pytest
from harness import F32, PROGRAM, ask, make_model, node, onnxview, save, wait_for


def identity(folder, size):
    return save(
        folder, make_model([node("Identity", ["x"], ["y"])], {"x": (F32, [size])}, {"y": None})
    )


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_a_script_may_have_any_line_ends(tmp_path, end):
    (tmp_path / "script").write_bytes(f"# sums{end}print 1+1{end}{end}print 2+2".encode())
    replies = onnxview("--json", identity(tmp_path, 1), "-f", tmp_path / "script").replies
    assert [reply["values"] for reply in replies] == [2, 4]


def test_a_pipe_is_answered_at_each_carriage_return(tmp_path):
    command = [PROGRAM, "--json", identity(tmp_path, 1)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        for number in 1, 2:
            child.stdin.write(b"print %d\r" % number)
            child.stdin.flush()
            assert json.loads(child.stdout.readline())["values"] == number


def test_floats_have_the_digits_that_printf_gives(tmp_path):
    def text(x):
        forms = (f"{float(x):.{digits}g}" for digits in range(6, 10))
        form = next(form for form in forms if np.float32(form) == x)
        return form if {".", "e"} & set(form) else form + ".0"

    random, tens = np.random.default_rng(0), np.float32(10.0 ** np.arange(-9, 9))
    spread = random.normal(size=20000) * 10.0 ** random.integers(-9, 9, 20000)
    edges = [tens, np.nextafter(tens, 0), np.nextafter(tens, np.inf), [0, -0.0]]
    x = np.concatenate([spread, np.arange(9000) / 1024, *edges]).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    arguments = "--json", identity(tmp_path, len(x)), "-i", tmp_path / "x.npy", "-c", "print/a x"
    assert json.loads(onnxview(*arguments).stdout, parse_float=str)["values"] == list(map(text, x))


def test_ctrl_c_stops_a_dump_and_leaves_no_file(tmp_path):
    command = [PROGRAM, identity(tmp_path, 20_000_000), "-i", "x=ones", "-c", "dump x x.json"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as child:
        wait_for(child, lambda: any(tmp_path.glob("*.part")), "the dump to begin")
        child.send_signal(signal.SIGINT)
        assert "interrupted" in child.communicate()[1]
    assert not list(tmp_path.glob("x.json*"))


@pytest.mark.parametrize("escaped", [False, True])
@pytest.mark.parametrize("names", [['a"b', "c\\d", "c\\\\d", "t\tab", "é"], ["dir\\new"]])
def test_a_profile_names_our_nodes_whether_or_not_it_escapes(tmp_path, names, escaped):
    def event(category, name, start, duration):
        written = json.dumps(name, ensure_ascii=False) if escaped else f'"{name}"'
        return (
            f'{{"cat" : "{category}","pid" :1,"tid" :1,"dur" :{duration},"ts" :{start},"ph" : "X",'
            f'"name" :{written},"args" : {{"op_name" : "Sin"}}}}'
        )

    nodes = [node("Sin", [f"v{i}"], [f"v{i + 1}"], name=name) for i, name in enumerate(names)]
    model = save(tmp_path, make_model(nodes, {"v0": (F32, [2])}, {f"v{len(names)}": None}))
    events = [event("Node", f"{x}_kernel_time", 9000 * i, 1000 * i) for i, x in enumerate(names)]
    events.append(event("Session", "model_run", 0, 90000))
    (tmp_path / "p.json").write_bytes(("[\n" + ",\n".join(events) + "\n]\n").encode())
    (reply,) = ask(model, f"profile import {tmp_path / 'p.json'} 1")
    times = {row["node"]["name"]: row["imported_ms"] for row in reply["nodes"]}
    assert times == {name: i for i, name in enumerate(names)}
