"""Class names, tokens as text, and a decoder's cache as one row."""

import json
import re
import sys

import numpy as np
import pytest
from harness import F32, I64, ask, make_model, node, onnxview, save, show
from onnx import helper
from tokenizers import Tokenizer

NAMES = ["cat", "hen's egg", "Möwe"]
BY_NUMBER = dict(enumerate(NAMES))


def classifier(folder, output="logits", **metadata):
    model = make_model([node("Identity", "x", output)], {"x": (F32, [1, 3])}, output)
    helper.set_model_props(model, metadata)
    return save(folder, model)


def ranked(model, *first):
    top = ask(model, *first, "input x=[[2,1,3]]", "top logits")[-1]["top"]
    return [row.get("label") for row in top]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(NAMES).encode(),
        ("\r\n".join(NAMES) + "\r\n\r\n").encode("utf-8-sig"),
        "\n".join(NAMES).encode("utf-16"),
        json.dumps({"hidden_size": 4, "id2label": dict(reversed(BY_NUMBER.items()))}).encode(),
        json.dumps(NAMES).encode(),
        json.dumps({i: [f"n0{i}", name] for i, name in BY_NUMBER.items()}).encode(),
        repr(BY_NUMBER).encode(),
    ],
)
def test_files_of_labels(tmp_path, content):
    (tmp_path / "given").write_bytes(content)
    labels = ranked(classifier(tmp_path), f"labels {tmp_path}/given", "reload")
    assert labels == ["Möwe", "cat", "hen's egg"]


def test_labels_are_found_in_the_metadata_and_around_the_model(tmp_path):
    (inner := tmp_path / "onnx").mkdir()
    assert ranked(classifier(inner)) == [None] * 3
    (tmp_path / "config.json").write_text(json.dumps({"id2label": dict(enumerate("abc"))}))
    assert ranked(classifier(inner)) == list("cab")
    (inner / "labels.txt").write_text("d\n\nf\n")
    assert ranked(classifier(inner)) == ["f", "d", None]
    assert ranked(classifier(inner, names=repr(BY_NUMBER)))[0] == "Möwe"
    assert ranked(classifier(inner, character="疗\n")) == ["<space>", "<blank>", "疗"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "no class names|empty"),
        ('{"hidden_size": 4}', "no id2label"),
        ('{"id2label": {"0": ', "not JSON"),
        ('{"-1": "a"}', "must be from 0"),
    ],
)
def test_a_bad_file_is_named_and_the_labels_stay(tmp_path, content, message):
    (tmp_path / "bad").write_text(content)
    model = classifier(tmp_path, names=repr(NAMES))
    script = f"labels {tmp_path}/bad", "labels"
    result = onnxview("--json", "--keep-going", "-c", script[0], "-c", script[1], model)
    assert re.search(f"bad.*({message})", result.replies[0]["error"])
    assert result.replies[1]["labels"] == NAMES


def test_labels_of_another_number_are_not_applied(tmp_path):
    (tmp_path / "two").write_text("a\nb\n")
    model = classifier(tmp_path)
    assert "no output has an axis of 2" in ask(model, f"labels {tmp_path}/two")[0]["notes"][0]
    assert ranked(model, f"labels {tmp_path}/two") == [None] * 3


def test_a_run_ends_with_the_top_classes(tmp_path):
    text = show(classifier(tmp_path, names=repr(NAMES)), "input x=[[2,1,3]]", "run").stdout
    assert re.search(r"by softmax\n +66.5% +[█#]+ +2 +Möwe\n +24.5% .* 0 +cat\n", text)


@pytest.mark.parametrize(("output", "x"), [("embedding", "[[2,1,3]]"), ("logits", "[[2,0/0,3]]")])
def test_an_embedding_or_a_nan_is_not_ranked(tmp_path, output, x):
    text = show(classifier(tmp_path, output), f"input x={x}", "run").stdout
    assert "finished" in text and "top classes" not in text


def bpe(tokens, **more):
    return {"type": "BPE", "vocab": {t: i for i, t in enumerate(tokens)}, "merges": [], **more}


PIECES = ["▁", "▁the", "▁é", "re", "a▁b", "."]
BYTES = [chr(c) for c in [*range(33, 127), *range(161, 173), *range(174, 324)]]
WORDS = ["play", "##ing", "##s", ".", ",", "'", "'s", "n't", "do", "not", "é"]
FALLBACK_STEPS = [
    {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
    {"type": "ByteFallback"},
    {"type": "Fuse"},
    {"type": "Strip", "content": " ", "start": 1, "stop": 0},
]
TOKENIZERS = {
    "byte-level": (
        bpe([*BYTES, "Ġthe", "Ã©", "âĤ", "ðŁĺ"]),
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},
    ),
    "byte-fallback": (
        bpe(PIECES + [f"<0x{byte:02X}>" for byte in b"\xc3\xa9\xe2\x82\xac\n A"]),
        {"type": "Sequence", "decoders": FALLBACK_STEPS},
    ),
    "metaspace": (
        {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in PIECES]},
        {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
    ),
    "word-ends": (bpe(["a", "b</w>"]), {"type": "BPEDecoder", "suffix": "</w>"}),
    "word-piece": (
        bpe(WORDS, type="WordPiece", unk_token=".", continuing_subword_prefix="##")
        | {"max_input_chars_per_word": 100},
        {"type": "WordPiece", "prefix": "##", "cleanup": True},
    ),
}


def save_tokenizer(folder, kind):
    """Returns the number of its tokens."""
    model, decoder = TOKENIZERS[kind]
    size = len(model["vocab"])
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [
        {"id": size, "content": "<end>", "special": True, **flags},
        {"id": size + 1, "content": "two words", "special": False, **flags},
    ]
    document = {"version": "1.0", "model": model, "decoder": decoder, "added_tokens": added}
    (folder / "tokenizer.json").write_text(json.dumps(document))
    return size + len(added)


def reciter(folder, script, size):
    """A decoder whose token in pass n is script[:, n], with a cache of four layers."""
    caches = [f"{layer}.{part}" for layer in range(4) for part in ("key", "value")]
    nodes = [
        node("Gather", "script turn", "ids", axis=1),
        node("OneHot", "ids size levels", "logits"),
        *(node("Neg", [f"past_key_values.{name}"], [f"present.{name}"]) for name in caches),
    ]
    inputs = {"input_ids": (I64, [len(script), 1]), "turn": (I64, [1])}
    inputs |= {f"past_key_values.{name}": (F32, [1, 2]) for name in caches}
    weights = {"script": np.int64(script), "size": np.int64(size), "levels": np.float32([0, 9])}
    outputs = " ".join(["logits", *(f"present.{name}" for name in caches)])
    return save(folder, make_model(nodes, inputs, outputs, weights))


def generate(passes):
    feeds = "feed input_ids = argmax(logits, -1)", "feed turn = turn + 1"
    return "input turn=[0]", *feeds, f"run --passes {passes}"


@pytest.mark.parametrize("kind", TOKENIZERS)
def test_text_is_what_the_tokenizers_package_decodes(tmp_path, kind):
    size = save_tokenizer(tmp_path, kind)
    tokenizer = Tokenizer.from_file(str(tmp_path / "tokenizer.json")).compile()
    script = np.random.default_rng(0).integers(size, size=(400, 8)).tolist()
    (inner := tmp_path / "onnx").mkdir()
    reply = ask(reciter(inner, script, size), *generate(8))[-1]
    assert reply["text"] == [tokenizer.decode(ids) for ids in script]


def test_a_decoder_shows_its_text_its_next_tokens_and_its_cache_as_one_row(tmp_path):
    model = reciter(tmp_path, [[1, 3, 2]], save_tokenizer(tmp_path, "metaspace"))
    info, *_, run, top = ask(model, "info", *generate(3), "top 1 logits")
    assert (run["text"], top["top"][0]["label"]) == ("there é", " é")
    assert len(info["inputs"]) == 10 and len(info["outputs"]) == 9
    text = show(model, *generate(3)).stdout.split("tokens", 1)[1] + show(model, "info").stdout
    assert re.search(r'text +"there é"[\s\S]*99.9% .* 2 +" é"', text)
    assert re.search(r"past_key_values\.\* +f32\[1,2\] +8 tensors", text)
    assert len(re.findall(r"present\.\* ", text)) == 2 and "present.1" not in text


def test_a_broken_tokenizer_costs_only_the_text(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{")
    reply = ask(reciter(tmp_path, [[1, 0]], 2), *generate(2))[-1]
    assert reply["tokens"] == [1, 0] and "text" not in reply
    assert any("tokenizer.json: it is not JSON" in note for note in reply["notes"])


def test_the_tokenizer_that_made_the_input_also_reads_the_output(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    save_tokenizer(tmp_path, "metaspace")
    model = reciter(tmp_path, [[0, 1]], save_tokenizer(elsewhere, "word-piece"))
    given = f'input --text "play" --tokenizer {elsewhere}/tokenizer.json'
    replies = ask(model, given, *generate(2), options=["--python", sys.executable])
    assert replies[-1]["text"] == "playing"
