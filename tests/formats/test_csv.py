"""CSV, TSV and numpy.savetxt text, as people save them."""

import numpy as np
import pandas as pd
import pytest
from harness import F32, I64, floats, make_model, node, onnxview, save
from onnx import TensorProto

TEXT = TensorProto.STRING
CLEAN = [[1.5, -2.0, 30.0], [4.0, 0.25, 6.0]]


def read(folder, data, name="rows.csv", then=(), **inputs):
    """The reply to `input`, and each input's values where it worked."""
    inputs = inputs or {"x": (F32, ["n", 3])}
    nodes = [node("Identity", [x], [x + "'"]) for x in inputs]
    model = save(folder, make_model(nodes, inputs, {x + "'": None for x in inputs}))
    if data is not None:
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    commands = [f"input {name}", *(f"print $input{i}" for i in range(len(inputs))), *then]
    replies = onnxview("--json", model, stdin="\n".join(commands), cwd=folder).replies
    return replies[0], *(reply["values"] for reply in replies[1:] if "values" in reply)


@pytest.mark.parametrize(
    "data",
    [
        "1.5,-2,30\n4,.25,6",
        "\ufeffa,b,c\r\n1.5,-2,30\r\n4,0.25,6\r\n",
        "a,b,c\r1.5,-2,30\r4,0.25,6\r",
        "a;b;c\n1,5;-2;30\n4;0,25;6\n",
        "1,5;-2,0;30,000\n4,0;0,25;6,0\n",
        "sep=|\n1.5|-2|3e1\n4|0.25|+6\n",
        "a\tb\tc\n1,5\t−2\t30\n4\t0,25\t6\n".encode("utf-16"),
        "größe,b,c\n1.5,-2,30\n4,0.25,6\n".encode("cp1252"),
        "Measured in May\nby A, B\n\na,b,c\n1.5,-2,30\n4,0.25,6\n",
        "Measured in May,,\n,,\na,b,c\n1.5,-2,30\n\n,,\n4,0.25,6\n,,\n",
        "A title\n1.5,-2,30\n4,0.25,6\n",
        ",a,b,c\n7,1.5,-2,30\n9,4,0.25,6\n",
        ",0,1,2\nfirst,1.5,-2,30\nsecond,4,0.25,6\n",
        "0,1,2\n1.5,-2.0,30.0\n4.0,0.25,6.0\n",
        "index,a,b,c\n0,1.5,-2,30\n1,4,0.25,6\n",
        '"a, left","b\nmore","c ""x"""\n"1.5","-2","30"\n"4","0.25","6"\n',
        'a,b,c\n"1,5",-2,30\n4,"0,25",6\n',
        "a, b, c\n 1.5 , -2, 30,\n4, 0.25, 6,\n",
        "# from numpy\n# a b c\n1.5e+00 -2.0e+00 3.0e+01\n4.0e+00 2.5e-01 6.0e+00\n# end\n",
        "  a     b   c\n  1.5  -2  30 \n  4  0.25   6 \n",
    ],
)
def test_every_dialect_gives_the_same(tmp_path, data):
    assert read(tmp_path, data, "Rows.CSV")[1:] == (CLEAN,)


@pytest.mark.parametrize(
    ("data", "dtype", "message"),
    [
        ("", F32, "it has no rows"),
        ("a,b,c\n", F32, "it has a header and no rows"),
        ("1,2,3\n4,5\n7,8,9\n", F32, "line 2 has 2 cells, and most have 3"),
        ("1,2\n4,5,6\n7,8,9\n", F32, "line 1 has 2 cells"),
        ("1,x,3\n4,5,6\n", F32, 'line 1, column 2, read as float32: "x" is not a number'),
        ("a,b,c\n1,2,0x10\n", F32, "line 2, column 3 (c)"),
        ("1,234\t2\t3\n", F32, "may group thousands"),
        ("1,5;2.5;3\n1,5;2;3\n", F32, "may group thousands"),
        ('1,2,3\n"4,5,6\n', F32, "line 2 opens a quote"),
        (
            "a,b,c,label\n1,2,3,4\n",
            F32,
            'has 4 columns, and the input "x" takes 3; its columns are a',
        ),
        ("1,2,1e39\n", F32, '"1e39" does not fit'),
        ("1,2,3.5\n", I64, '"3.5" does not fit'),
        ("1,2,9223372036854775808\n", I64, "does not fit"),
        ("1,,3\n", I64, "is a missing value"),
        (b"PK\3\4\0\0", F32, "workbook"),
        (b"1,2\0,3", F32, "not text"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, data, dtype, message):
    error = read(tmp_path, data, x=(dtype, ["n", 3]))[0]["error"]
    assert message in error and "rows.csv" in error


@pytest.mark.parametrize(
    ("data", "like", "expected"),
    [
        ("NA,,nan\n1,inf,TRUE\n", (F32, ["n", 3]), [["nan"] * 3, [1, "inf", 1]]),
        ("0,1,2\n3,4,5\n", (I64, ["n", "m"]), [[0, 1, 2], [3, 4, 5]]),
        ("9007199254740993,1.0e+02\n", (I64, [2]), [2**53 + 1, 100]),
        ("1\n2\n3\n", (F32, ["n", 3]), [[1, 2, 3]]),
        ("1\n2\n3\n", (F32, ["n"]), [1, 2, 3]),
        ('size\n1\n""\n3\n', (F32, ["n", 1]), [[1], ["nan"], [3]]),
        ("A title\nof two lines\n\nsize\n1\n3\n", (F32, ["n"]), [1, 3]),
        ('A title\n""\nsize\n1\n3\n', (F32, ["n"]), [1, 3]),
        ("7\n", (F32, []), 7),
        ("1,2,3,4\n", (F32, ["n", 2, 2]), [[[1, 2], [3, 4]]]),
        ("1,2\n3,4\n", (F32, ["n", 2, 2]), [[[1, 2], [3, 4]]]),
        ("y,x\n1,2\n3,4\n", (F32, ["n", 1]), [[2], [4]]),
        ("x\nred wine\n#fff\n", (TEXT, ["n"]), ["red wine", "#fff"]),
    ],
)
def test_types_and_shapes_follow_the_input(tmp_path, data, like, expected):
    assert read(tmp_path, data, x=like)[1:] == (expected,)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("size\nabout 1\n2\n3\n", 'line 2, column 1 (size), read as float32: "about 1" is not'),
        ("size\n1\nabout 2\n3\n", 'line 3, column 1 (size), read as float32: "about 2" is not'),
        ("#DIV/0!\n2\n3\n", 'line 1, column 1, read as float32: "#DIV/0!" is not'),
        ("A title\nsize\n2\n3\n", "needs an empty line above it to be the header"),
    ],
)
def test_a_bad_cell_in_a_lone_column_is_never_taken_for_its_header(tmp_path, data, message):
    assert message in read(tmp_path, data, x=(F32, ["n", 1]))[0]["error"]


def test_columns_go_by_name_or_else_in_order(tmp_path):
    inputs = {"zip_code": (TEXT, ["n", 1]), "age": (I64, ["n"])}
    expected = [["007"], [" NA "]], [30, 41]
    assert read(tmp_path, 'Age,other,zip code\n30,x,007\n41,y," NA "\n', **inputs)[1:] == expected
    reply, *values = read(tmp_path, '007,30\n" NA ",41\n', **inputs)
    assert tuple(values) == expected and "in order" in reply["notes"][0]
    assert "several columns" in read(tmp_path, "age,age,zip_code\n1,2,3\n", **inputs)[0]["error"]


@pytest.mark.parametrize("header", ["", "name,a,b,c,species\n"])
def test_a_name_and_a_label_beside_the_numbers_are_left_out(tmp_path, header):
    reply, values = read(tmp_path, header + "one,1.5,-2,30,setosa\ntwo,4,0.25,6,virginica\n")
    assert values == CLEAN
    assert reply["notes"] == [f"column {n} holds text, and was left out" for n in (1, 5)]
    assert '"one" is not a number' in read(tmp_path, header + "one,1,2,3,4\n")[0]["error"]


def test_rows_that_were_left_out_are_told(tmp_path):
    assert "from line 2 on" in read(tmp_path, "1,2,3\n,,\n4,5,6\n")[0]["notes"][0]


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ("1\n\n3\n", 2),
        ("size\r\n\r\n1\r\n3\r\n", 2),
        ("1\n\n# and then\n3\n", 2),
        ("1\n3\n\n\n", None),
        ("A title\n\nsize\n1\n3\n", None),
    ],
)
def test_an_empty_line_in_a_lone_column_is_told(tmp_path, data, line):
    reply, values = read(tmp_path, data, x=(F32, ["n"]))
    told = [note for note in reply.get("notes", []) if "left out" in note]
    assert values == [1, 3]
    assert [f"from line {line} on" in note for note in told] == ([True] if line else [])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16le", "utf-16be"])
@pytest.mark.parametrize("word", ["München", "café", "µ", '"Big" Apple'])
def test_short_text_keeps_its_letters_and_quotes(tmp_path, word, encoding):
    assert read(tmp_path, f"{word}\nb\n".encode(encoding), x=(TEXT, ["n"]))[1] == [word, "b"]


@pytest.mark.parametrize(("name", "delimiter"), [("x.csv", ","), ("x.tsv", "\t"), ("x.txt", None)])
def test_a_dump_reads_back_to_the_bit(tmp_path, name, delimiter):
    x = floats(4, 3)
    x[:2] = [[0, 1, 2], [np.nan, -np.inf, 1e-40]]
    np.save(tmp_path / "x.npy", x)
    _, values = read(tmp_path, None, "x.npy", then=[f"dump x {name}"])
    np.testing.assert_array_equal(np.loadtxt(tmp_path / name, np.float32, delimiter=delimiter), x)
    assert read(tmp_path, None, name)[1] == values


def test_dumped_strings_are_never_formulas(tmp_path):
    words = ["=1+1", "@SUM(A1)", "+cmd", " -x", "-1.5", 'a,"b"\nc']
    pd.DataFrame({"x": words}).to_csv(tmp_path / "rows.csv", index=False, quoting=1)
    read(tmp_path, None, then=["dump x out.csv"], x=(TEXT, ["n"]))
    written = pd.read_csv(tmp_path / "out.csv", header=None)[0].tolist()
    assert written == ["'" + word for word in words[:4]] + words[4:]
