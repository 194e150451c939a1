"""The expression language, against NumPy."""

import numpy as np
import pytest
from harness import ask, floats, make_model, node, save, show

X = floats(3, 4, 5)
N = np.array([[5, -7, 2**53 + 1], [0, 3, -1]])
NAMES = {
    "x": X,
    "n": N,
    "h": np.float16([60000, 60000]),
    "odd": np.float32([1, np.nan, np.inf, 0, -3]),
}
AWKWARD = [
    "/layer1/Conv_output_0",
    "onnx::Add_7",
    "input.1",
    "24",
    "a-b",
    "max",
    "w[0]",
    "two words",
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    weights = NAMES | {name: np.array([index, 100]) for index, name in enumerate(AWKWARD)}
    return save(
        tmp_path_factory.mktemp("model"), make_model([node("Neg", "x", "y")], "", "y", weights)
    )


def evaluate(model, *texts):
    return [reply["values"] for reply in ask(model, *(f"p {text}" for text in texts))]


def test_as_in_numpy(model):
    texts = """
        x[0, :3, ..., -1]; x[..., ::-2]; x[1:, None, -9:9:3]; x[2:0]; x[::-1, 3:0:-1][0]
        x[[2, 0]]; x[x > 1]; x[1, 2, 3] * 2 + 1; -x ** 2; 1 - x / 3; (x + 1) * (x[0] - 2)
        x[0] @ transpose(x[1]); x[n[1, 0]]; n + 1; n // 2; n % 4; n / 2; n * -1; n[0, 2] - 1
        2 ** -1; x >= 0.5; n != 3; n == 9007199254740993; abs(x); max(x); min(x, 1)
        mean(x, axis=-1); sum(n); sum(x > 0, 0); std(x, 2); prod(n[1, 1:]); argmax(x)
        argmin(x, 1); any(x > 2); all(x > -1, 2); maximum(x, 0); where(x > 0, x, 0); shape(x)
        reshape(x, [6, -1]); transpose(x, [1, 0, 2]); isnan(odd); isinf(odd); isfinite(odd)
        sqrt(exp(x))
    """
    texts = [text.strip() for text in texts.replace("\n", ";").split(";") if text.strip()]
    for text, found in zip(texts, evaluate(model, *texts), strict=True):
        expected = np.asarray(eval(text, vars(np) | NAMES))
        if expected.dtype.kind == "f" and expected.size:
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6, err_msg=text)
        else:
            assert found == expected.tolist(), text


def test_beyond_numpy(model):
    cases = {
        "n[1] > 0 or n[1] < 0 and not n[1] == -1": [False, True, False],
        "-1 < n[1] < 3": [True, False, False],
        "concat(n[1], [9], n[1, :1])": [0, 3, -1, 9, 0],
        "concat(n[1:], [[9]], 1)": [[0, 3, -1, 9]],
        "softmax([0, 0])": [0.5, 0.5],
        "reshape(n[1], 3, 1)": [[0], [3], [-1]],
        "sum(h)": 120000,
        "f16(sum(h))": "inf",
        "odd[:3]": [1, "nan", "inf"],
        "-9223372036854775808": -(2**63),
        "n[1,1]*2+1": 7,
    }
    assert dict(zip(cases, evaluate(model, *cases), strict=True)) == cases


def test_names_as_exporters_write_them(model):
    assert evaluate(model, *AWKWARD) == [[index, 100] for index in range(len(AWKWARD))]
    cases = {
        "/layer1/Conv_output_0[1] / input.1[0]": 50,
        "onnx::Add_7[:1] - a-b[0]": [-3],
        "24[0] + 24": 27,
        "@24 * 2": [6, 200],
        "max(max) + w[0][0]": 106,
        "`two words`[0]": 7,
        "$output0[0, 0, 0] + x[0, 0, 0]": 0,
    }
    assert dict(zip(cases, evaluate(model, *cases), strict=True)) == cases


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("x[3]", "index 3 is outside axis 0"),
        ("x[0, 0, 0, 0]", "too many subscripts"),
        ("x[::0]", "step cannot be 0"),
        ("x[0", "expected ]"),
        ("x +", "expected a tensor"),
        ("x n", "expected an operator"),
        ("x + n", "do not broadcast"),
        ("onnx::Add_8", 'did you mean "onnx::Add_7"'),
        ("/layer1/Conv_output_1", "did you mean"),
        ("mena(x)", 'did you mean "mean"'),
        ("max(x, 7)", "no axis 7"),
        ("n // 0", "divided"),
        ("$out", "none has"),
        ("(" * 500 + "1", "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_are_explained(model, text, says):
    assert says in ask(model, f"p {text}", code=2)[0]["error"]


def test_stats(model):
    plain, odd, sliced, exact = ask(model, "stats x", "stats odd", "stats x axis -2", "stats n")
    found = [plain[key] for key in ("min", "max", "mean", "std")]
    np.testing.assert_allclose(found, [X.min(), X.max(), X.mean(), X.std()], rtol=1e-5)
    assert [odd[key] for key in ("min", "max", "nan", "inf", "zeros")] == [-3, 1, 1, 1, 1]
    np.testing.assert_allclose([row["mean"] for row in sliced["slices"]], X.mean((0, 2)), rtol=1e-4)
    assert exact["max"] == 2**53 + 1


def test_stats_of_a_large_tensor(tmp_path):
    big = floats(300_007) + 1000
    (reply,) = ask(save(tmp_path, make_model([], "", "", {"big": big})), "stats big")
    np.testing.assert_allclose(
        [reply["mean"], reply["std"]], [big.mean(dtype=float), big.std(dtype=float)], rtol=1e-9
    )


def test_top_and_where(model):
    top, where = ask(model, "top 2 n", "where n < 0")
    assert top["top"] == [{"index": [0, 2], "value": 2**53 + 1}, {"index": [0, 0], "value": 5}]
    assert where["indices"] == [[0, 1], [1, 2]]


def test_text_is_elided_and_json_is_whole():
    assert len(show("--demo", "p stem.conv").stdout.splitlines()) < 24
    assert "..." not in show("--demo", "p/a stem.conv").stdout
    assert np.shape(ask("--demo", "p stem.conv")[0]["values"]) == (1, 16, 28, 28)
    assert show("--demo", "p/x f32(1)").stdout == "f32[]  0x3f800000\n"
