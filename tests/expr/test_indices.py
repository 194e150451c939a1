"""Lists and masks as indices, against NumPy; and numbers that a tensor's type cannot hold."""

import random

import numpy as np
import pytest
from harness import ask, make_model, node, printed, save

X = np.arange(2 * 3 * 4 * 3).reshape(2, 3, 4, 3)


def model_of(folder, **weights):
    nodes = [node("Identity", [name], [f"{name}_out"]) for name in weights]
    return save(folder, make_model(nodes, "", " ".join(f"{name}_out" for name in weights), weights))


def random_subscripts(chance):
    parts, axis = [], 0
    while axis < X.ndim and (not parts or chance.random() < 0.8):
        size, length = X.shape[axis], chance.choice([1, 2, 2, 2])
        picks = [chance.randrange(-size, size) for _ in range(length)]
        rank = chance.choice([1, 1, 2, 0])
        mask = np.random.default_rng(chance.randrange(99)).random(X.shape[axis : axis + rank]) < 0.5
        part, taken = chance.choice(
            [
                (picks[0], 1),
                (picks, 1),
                (picks, 1),
                ([[pick] for pick in picks], 1),
                ([], 1),
                (mask.tolist(), mask.ndim),
                (chance.choice([":", "1:", "::-1", ":0"]), 1),
                (":", 1),
                (None, 0),
                ("...", chance.randrange(X.ndim - axis)),
            ]
        )
        parts.append(str(part))
        axis += taken
    return "[" + ", ".join(parts) + "]"


def test_random_subscripts_read_and_set_as_in_numpy(tmp_path):
    chance, commands, expected = random.Random(0), [], []
    for _ in range(600):
        subscripts = random_subscripts(chance)
        try:
            part = eval("X" + subscripts)
        except IndexError:
            if "[]" not in subscripts and ":0" not in subscripts:
                commands.append(f"print x{subscripts}")
                expected.append(None)
            continue
        if not part.size and "..." in subscripts:
            continue  # it may hold a wrong index, which NumPy does not check where none is used
        changed = X.copy()
        exec(f"changed{subscripts} = -part", {"changed": changed, "part": part})
        commands += [f"print x{subscripts}", f"set x{subscripts} = -x{subscripts}"]
        commands += ["print x_out", "unset"]
        expected += [part, ..., changed, ...]
    replies = ask(model_of(tmp_path, x=X), *commands, options=["--keep-going"], code=2)
    for command, reply, wanted in zip(commands, replies, expected, strict=True):
        assert reply["ok"] == (wanted is not None), (command, reply)
        if wanted is not None and wanted is not ...:
            assert reply["shape"] == list(wanted.shape), command
            assert reply["values"] == wanted.tolist(), command


def test_masks_from_comparisons_and_strings(tmp_path):
    path = model_of(tmp_path, x=np.array([[1, -2], [-3, 4]]), s=np.array(["a", "bb", "c"]))
    commands = ["p x[x[:, 0] > 0]", "p x[:, x[0] < 0]", "set x[x < 0] = [7, 8]", "p x"]
    commands += ["p s[[2, 0]]", 'set s[[0, 1]] = "z"', "p s"]
    assert printed(ask(path, *commands)) == [
        [[1, -2]],
        [[-2], [4]],
        [[1, 7], [8, 4]],
        ["c", "a"],
        ["z", "z", "c"],
    ]


@pytest.mark.parametrize(
    ("expression", "dtype", "values"),
    [
        ("concat(u, [300, -1], 0)", "int64", [1, 2, 300, -1]),
        ("concat([3], u, [300], 0)", "int64", [3, 1, 2, 300]),
        ("concat(u, [255], 0)", "uint8", [1, 2, 255]),
        ("where(u > 1, u, 1000)", "int64", [1000, 2]),
        ("where(u > 1, -1, u)", "int64", [1, -1]),
        ("where(u > 1, u, 0.5)", "float64", [0.5, 2]),
        ("where(b, b, 5)", "int64", [1, 5]),
        ("where(b, h, 100000)", "float32", [1, 100000]),
        ("where(b, h, 0.5)", "float16", [1, 0.5]),
        ("where(b, f, 1e300)", "float64", [1, 1e300]),
        ("f * 1e300", "float64", [1e300, 2e300]),
        ("f - f < 1e-60", "bool", [True, True]),
        ("maximum(u, 300)", "int64", [300, 300]),
    ],
)
def test_a_number_never_wraps(tmp_path, expression, dtype, values):
    pair = np.array([1, 2])
    path = model_of(tmp_path, u=np.uint8(pair), h=np.float16(pair), f=np.float32(pair), b=pair == 1)
    (reply,) = ask(path, f"print {expression}")
    assert (reply["dtype"], reply["values"]) == (dtype, values)


def test_set_refuses_a_number_that_would_wrap(tmp_path):
    path = model_of(tmp_path, u=np.uint8([1, 2]))
    commands = (
        "set u[0] = 300",
        "set u = [-1, 0]",
        "set u = nan",
        "p u",
        "set u[0] = u8(300)",
        "p u",
    )
    replies = ask(path, *commands, options=["--keep-going"], code=2)
    assert all("cannot hold" in reply["error"] for reply in replies[:3])
    assert printed(replies) == [[1, 2], [44, 2]]


def test_a_format_may_stand_apart(tmp_path):
    path = model_of(tmp_path, **{"x": np.array(3), "/e": np.array(5)})
    assert printed(ask(path, "print /f x", "print /e + 1", "print /e /e", "print /e")) == [
        3,
        6,
        5,
        5,
    ]
