"""`input --text`."""

import json

import onnx
import pytest
from harness import I64, ask, make_model, node, printed, save

WORDS = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "a", "cat", "##s", "#", "|", "\n"]
NAMES = "input_ids", "attention_mask", "token_type_ids", "position_ids"


def write_tokenizer(path):
    """It pads and truncates, as many that are published do."""
    path.write_text(
        json.dumps(
            {
                "version": "1.0",
                "truncation": {
                    "max_length": 3,
                    "strategy": "LongestFirst",
                    "stride": 0,
                    "direction": "Right",
                },
                "padding": {
                    "strategy": {"Fixed": 20},
                    "direction": "Right",
                    "pad_to_multiple_of": None,
                    "pad_id": 3,
                    "pad_type_id": 0,
                    "pad_token": "[PAD]",
                },
                "added_tokens": [],
                "pre_tokenizer": {"type": "CharDelimiterSplit", "delimiter": " "},
                "post_processor": {
                    "type": "BertProcessing",
                    "sep": ["[SEP]", 2],
                    "cls": ["[CLS]", 1],
                },
                "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
                "model": {
                    "type": "WordPiece",
                    "unk_token": "[UNK]",
                    "continuing_subword_prefix": "##",
                    "max_input_chars_per_word": 100,
                    "vocab": {word: index for index, word in enumerate(WORDS)},
                },
            }
        )
    )
    return path


def model_in(folder, shape=("batch", "length"), names=NAMES, dtype=I64):
    ports = dict.fromkeys(names, (dtype, shape))
    return save(folder, make_model([node("Identity", [names[0]], "y")], ports, "y"))


def values(path, command, names=NAMES):
    return printed(ask(path, command, *(f"print {name}" for name in names)))


def test_ids_masks_and_positions(tmp_path):
    write_tokenizer(tmp_path / "tokenizer.json")
    (tmp_path / "onnx").mkdir()
    ids, mask, types, positions = values(
        model_in(tmp_path / "onnx"), r'input --text "a # | \n cats"'
    )
    assert ids == [[1, 4, 7, 8, 9, 5, 6, 2]]
    assert (mask, types, positions) == ([[1] * 8], [[0] * 8], [list(range(8))])


def test_a_fixed_shape_is_padded_and_filled(tmp_path):
    write_tokenizer(tmp_path / "tokenizer.json")
    path = model_in(tmp_path, (2, 5), dtype=onnx.TensorProto.INT32)
    ids, mask = values(path, "input --text cat", NAMES[:2])
    assert (ids, mask) == ([[1, 5, 2, 3, 3]] * 2, [[1, 1, 1, 0, 0]] * 2)


def test_another_input_and_another_tokenizer(tmp_path):
    file, path = write_tokenizer(tmp_path / "mine.json"), model_in(tmp_path, names=("p", "q"))
    assert values(path, f"input q= --text a --tokenizer {file}", ["q"]) == [[[1, 4, 2]]]
    assert "name the one" in ask(path, f"input --text a --tokenizer {file}", code=2)[0]["error"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ('input --text "a cats a"', 'has 6 tokens, and "input_ids" takes 5'),
        ("input --text a cat", "in quotes"),
        ("input --text a --tokenizer absent.json", "absent.json"),
        ("input zeros --tokenizer tokenizer.json", "goes with --text"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, command, message):
    write_tokenizer(tmp_path / "tokenizer.json")
    path, options = model_in(tmp_path, (1, 5)), ["--keep-going"]
    refused, listed = ask(path, command, "info inputs", options=options, code=2)
    assert message in refused["error"] and all(x["made_up"] for x in listed["inputs"])


def test_without_a_tokenizer(tmp_path):
    assert "no tokenizer.json" in ask(model_in(tmp_path), "input --text a", code=2)[0]["error"]
