"""What a user of gdb expects: breakpoints' properties, frames, scripts, variables and the shell."""

import signal
import subprocess

import numpy as np
import pytest
from harness import (
    BOOL,
    I64,
    PATIENCE,
    PROGRAM,
    ask,
    make_graph,
    make_model,
    node,
    onnxview,
    printed,
    save,
    show,
    wait_for,
)

GO_ON = ["--keep-going"]


@pytest.fixture
def model(tmp_path):
    """a = 10; each of four turns adds its number: v = 10, 10, 11, 13; last = 16; y = -16."""
    inputs = {"i": (I64, []), "go": (BOOL, []), "a": (I64, [])}
    body = make_graph([node("Add", "a i", "sum")], inputs, "go sum")
    nodes = [
        node("Neg", "x", "a", name="/net/layer1/Neg"),
        node("Loop", ["turns", "", "a"], "last", body=body, name="/net/layer2/Loop"),
        node("Neg", "last", "y", name="/net/layer2/Neg"),
    ]
    return save(tmp_path, make_model(nodes, "", "y", {"turns": np.array(4), "x": np.array(-10)}))


def stops(replies):
    return [reply["stop"].get("breakpoint") for reply in replies if "stop" in reply]


def test_tbreak_ignore_and_condition(model):
    commands = "tbreak sum", "b sum", "ignore 2 1", "condition 2 $iter != 1", "run", "c", "p $iter"
    replies = ask(model, *commands, "condition 2", "rc", "p $iter", "info breakpoints")
    assert (stops(replies), printed(replies)) == ([1, 2, 2], [2, 1])
    (left,) = replies[-1]["breakpoints"]
    assert (left["number"], left["hits"], left["ignore"], left["condition"]) == (2, 3, 0, None)


def test_watch_and_clear(model):
    commands = "watch sum if sum > 10", "b #2", "b nan", "run", "p $out", "clear", "clear nan", "c"
    replies = ask(model, *commands)
    assert (stops(replies), printed(replies)) == ([1, 2], [11])
    for wrong in "watch x", "watch max(y) > 1", "clear #0", "ignore 1 1", "condition", "end":
        ask(model, wrong, code=2)


def test_a_scope_and_a_position_as_names(model):
    replies = ask(model, "b layer2", "b net.layer1", "p #2", "p #0 + #1/body/#0")
    assert replies[0]["breakpoint"]["nodes"] >= 2
    assert replies[1]["breakpoint"]["node"]["id"] == "#0"
    assert printed(replies) == [-16, 26]


def test_properties_survive_a_reload(model):
    commands = "set $k = 1", "tbreak #0", "watch sum if $iter >= $k", "ignore 2 1", "commands"
    replies = ask(model, *commands, "p $iter", "end", "info b", "reload", "info b", "run", "c")
    assert replies[7]["breakpoints"] == replies[9]["breakpoints"]
    assert (stops(replies), printed(replies)) == ([1, 2], [2])


def test_commands_run_at_each_stop(model):
    commands = "watch sum", "commands", "silent", "p sum", "continue", "echo never", "end", "run"
    assert printed(ask(model, *commands)) == [10, 11, 13, 16]
    text = show(model, *commands).stdout.partition("never\n")[2]
    assert "after" not in text and "never" not in text and "finished" in text
    assert printed(ask(model, *commands[:-1], "commands 1", "end", "run")) == []
    assert "has no `end`" in show(model, "b #0", "commands", "run").stderr


def test_names_follow_the_selected_frame(model):
    commands = "b sum if $iter == 3", "run", "p a", "up", "p a", "p $in0", "bt", "down", "p a"
    replies = ask(model, *commands, "frame 1", "step", "p a")
    assert printed(replies) == [13, 10, 4, 13, 13]
    assert [frame["selected"] for frame in replies[6]["frames"]] == [False, True]
    for wrong in "up", "down", "frame 1":
        ask(model, wrong, code=2)


def test_history_and_variables(model):
    commands = "p a", "p y", "p $1 + $", "p $$", "p $$3", "set $v = [1, 2]", "set var $v[0] = $3"
    replies = ask(model, *commands, "set a = $v[1]", "p $v", "p y", "p $2")
    assert printed(replies) == [10, -16, -6, -16, 10, [-6, 2], -8, -16]
    assert replies[-1]["history"] == 8
    for wrong in "p $1", "p $nothing", "set $iter = 1", "set $1 = 1":
        ask(model, wrong, code=2)


def test_the_history_gives_way_to_the_budget(tmp_path):
    path = save(tmp_path, make_model([node("Neg", "w", "y")], "", "y", {"w": np.ones(20_000)}))
    commands = ["p y[0]", *(f"p y + {i}" for i in range(20)), "p $1", "p $2"]
    result = show(path, *commands, options=["--memory", "1M"])
    assert result.stderr.startswith("error: $2 was dropped")


def test_source(model, tmp_path):
    inner, outer = tmp_path / "inner.txt", tmp_path / "outer.txt"
    inner.write_bytes(b"\xef\xbb\xbfwatch y\r\ncommands\r\n  p y\r\n")
    outer.write_text(f"# first\nsource {inner}\n\nrun\np nothing\np a\n")
    replies = ask(model, f"source {outer}", code=2)
    assert printed(replies[:-1]) == [-16]
    assert replies[-1]["error"].startswith(f"{outer}:5: ")
    assert [reply.get("more", False) for reply in replies] == [True] * (len(replies) - 1) + [False]
    assert ask(model, f"source {outer}", options=GO_ON, code=2)[-1]["values"] == 10
    inner.write_text(f"pipe source {outer} | cat\n")
    assert "sources itself" in ask(model, f"source {outer}", code=2)[-1]["error"]


def test_shell_pipe_and_echo(model):
    commands = "!echo 'a # b'; exit 3", "pipe list | grep -c Neg", "| p `a` | cat | tr 1 7"
    replies = ask(model, *commands, "shell cat", "echo a\\tb # c\\n")
    assert [reply["status"] for reply in replies[:4]] == [3, 0, 0, 0]
    assert [reply["output"] for reply in replies[:2]] == ["a # b\n", "2\n"]
    assert replies[2]["output"].split()[-1] == "70"
    assert replies[4]["text"] == "a\tb # c\n"
    script = "echo one\nshell cat; echo two\npipe echo three | cat\nexit 7\necho four\n"
    done = subprocess.run([PROGRAM, model], input=script, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, "one\ntwo\nthree\n")


def test_a_name_never_reaches_the_shell(tmp_path):
    names = ["a|touch made", "$(touch made)", "b\nshell touch made"]
    nodes = [node("Neg", "x", [name]) for name in names]
    path = save(tmp_path, make_model(nodes, "", dict.fromkeys(names), {"x": np.array(1)}))
    commands = [f"pipe print `{name}` | cat" for name in names] + ["pipe list | cat"]
    commands += ["watch *", "commands", f"print `{names[2]}`", "end", "run", "c", "c"]
    arguments = [argument for command in commands for argument in ("-c", command)]
    replies = onnxview("--json", *GO_ON, *arguments, path, cwd=tmp_path).replies
    assert [reply["command"] for reply in replies if not reply["ok"]] == ["commands"]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "endless", [["shell sleep 1000"], ["b #0", "commands", "run", "end", "run"]]
)
def test_ctrl_c_ends_what_would_not(model, tmp_path, endless):
    arguments = [argument for command in ["echo", *endless] for argument in ("-c", command)]
    with (out := tmp_path / "out").open("w") as stream:
        child = subprocess.Popen([PROGRAM, "--json", *arguments, model], stdout=stream)
    wait_for(child, lambda: out.stat().st_size, "a reply")
    for _ in range(PATIENCE * 10):
        child.send_signal(signal.SIGINT)
        try:
            assert child.wait(0.1) == -signal.SIGINT
            return
        except subprocess.TimeoutExpired:
            continue
    pytest.fail("it went on")


def test_logging(model, tmp_path):
    log = tmp_path / "log.txt"
    commands = f"set logging file {log}", "p y", "set logging enabled on", "p a", "p nothing"
    ask(model, *commands, "logging off", "p y", options=GO_ON, code=2)
    text = log.read_text()
    assert "(onnxview) p a\ni64[]  10\n(onnxview) p nothing\nerror: " in text
    assert "-16" not in text
    ask(model, f"logging on {model}", code=2)
