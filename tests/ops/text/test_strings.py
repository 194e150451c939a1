import numpy as np
import pytest
from oracle import check_op, op_error, run_reference


def strings(*items):
    return np.array(items, object)


def test_concat_broadcasts():
    check_op("StringConcat", [strings(["a"], ["é"], [""]), strings("", "猫", "bc")])


@pytest.mark.parametrize("delimiter", [None, ",", "--"])
@pytest.mark.parametrize("most", [None, 0, 1])
def test_split(delimiter, most):
    x = strings(["a,b,,c", "  x  y z"], [",é---f--", "plain"])
    check_op("StringSplit", [x], outputs=2, delimiter=delimiter, maxsplit=most)


def test_split_of_empty_strings():
    for delimiter in ",", None:
        check_op(
            "StringSplit",
            [strings("", " \t", "a\nb")],
            run_reference,
            outputs=2,
            delimiter=delimiter,
        )


@pytest.mark.parametrize(
    ("action", "sensitive", "expected"),
    [
        ("UPPER", 0, ["ДА", "A B", ""]),
        ("LOWER", 1, ["été", "да", "a b", ""]),
        ("NONE", 0, ["Да", "a B", ""]),
    ],
)
def test_normalizer_ignores_the_locale(monkeypatch, action, sensitive, expected):
    monkeypatch.setenv("LC_ALL", "C")
    x = strings(["ÉTÉ", "été", "Да", "a B", ""])
    attributes = {"case_change_action": action, "is_case_sensitive": sensitive, "locale": "tr_TR"}
    check_op("StringNormalizer", [x], [strings(expected)], stopwords=["été", "a"], **attributes)


@pytest.mark.parametrize(
    "pattern", ["a|ab", r"\p{L}+", r"(?i)É.", r"\w+$", "", "(a+)+", "(a|aa)*c|a*b"]
)
def test_regex(pattern):
    x = strings("", "a", "ab", "ab\n", "é猫", "a" * 60 + "b")
    check_op("RegexFullMatch", [x], pattern=pattern)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize("text", [False, True])
def test_ngrams(mode, text):
    rng = np.random.default_rng(len(mode))
    x, pool = rng.integers(0, 4, (3, 40)), np.array([2, 0, 1, 1, 3, 0, 0, 1, 2, 3, 3, 3])
    pools = {"pool_strings": pool.astype(str).tolist()} if text else {"pool_int64s": pool.tolist()}
    check_op(
        "TfIdfVectorizer",
        [x.astype(str).astype(object) if text else x],
        mode=mode,
        min_gram_length=1 + text,
        max_gram_length=3,
        max_skip_count=2,
        ngram_counts=[0, 2, 6],
        ngram_indexes=list(range(6)),
        weights=rng.random(6).tolist(),
        **pools,
    )


def test_errors():
    assert "invalid at byte 2" in op_error("RegexFullMatch", [strings("a")], pattern="(a")
    assert "back reference" in op_error("RegexFullMatch", [strings("a")], pattern=r"(a)\1")
    assert "must have [1,?]" in op_error("StringNormalizer", [strings(["a"], ["b"])])
    lengths = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0, "mode": "TF"}
    pool = {"pool_int64s": [1, 2], "ngram_counts": [0, 5], "ngram_indexes": [0, 1]}
    assert "does not divide a pool of 2" in op_error("TfIdfVectorizer", [[1]], **lengths, **pool)
