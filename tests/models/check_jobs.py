"""The jobs of docs/questions.md that need PyTorch or a real model, for `make check-models`."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from check_models import FOLDER, NAMES
from harness import ROOT, ask


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    script = Path(__file__).with_name("disagree.py")
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    subprocess.run([os.environ["ONNXVIEW_TORCH"], script, folder], env=environment, check=True)
    return folder


@pytest.mark.parametrize("exporter", ["script", "export"])
def test_pytorch_and_the_export_disagree(exports, exporter):
    path = exports / f"{exporter}.onnx"
    (healthy,) = ask(path, f"diff {exports}/healthy.npz")
    assert not [item for item in healthy["unmatched"] if item["side"] == "other"]
    for capture, prefix in ("faulty", "model"), ("rewrapped", "0"):
        module = ask(path, f"diff {exports}/{capture}.npz", code=1)[0]["module"]
        assert (module["name"], module["class"]) == (f"{prefix}.layer3.0.bn2", "BatchNorm2d")
        assert module["source"].startswith("resnet.py:")


@pytest.mark.skipif("distilgpt2" not in NAMES, reason="distilgpt2 was not asked for")
def test_a_decoder_gives_onnxruntimes_tokens(tmp_path):
    path = FOLDER / "distilgpt2" / "model.onnx"
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    inputs = {name: array[:1] for name, array in np.load(path.with_name("inputs.npz")).items()}
    tokens = []
    for number in range(32):
        outputs = dict(zip(names, session.run(names, inputs), strict=True))
        np.savez(tmp_path / f"pass_{number}.npz", **inputs, **outputs)
        tokens.append(int(outputs.pop("logits")[0, -1].argmax()))
        inputs |= {name.replace("present", "past_key_values"): x for name, x in outputs.items()}
        inputs["input_ids"] = np.array([tokens[-1:]])
        inputs["attention_mask"] = np.pad(inputs["attention_mask"], [(0, 0), (0, 1)], "edge")
        if "position_ids" in inputs:
            inputs["position_ids"] = inputs["position_ids"][:, -1:] + 1
    _, compared, ran = ask(path, "feed auto", f"diff {tmp_path}", "run --passes 32")
    assert ran["tokens"] == tokens
    assert (compared["passes"], compared["first"]) == (32, None)


def only_if_asked(*names):
    absent = pytest.mark.skip(reason="it was not asked for")
    return [pytest.param(name, marks=[] if name in NAMES else absent) for name in names]


DECODERS = "llama-fp32", "llama-int4", "smollm2-fp32", "smollm2-int4", "t5-small-decoder-merged"


@pytest.mark.parametrize("name", only_if_asked(*DECODERS))
def test_greedy_tokens_are_onnxruntimes(name):
    path = FOLDER / name / "model.onnx"
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    inputs, tokens = dict(np.load(path.with_name("inputs.npz"))), []
    for _ in range(16):
        outputs = dict(zip(names, session.run(names, inputs), strict=True))
        tokens.append(int(outputs.pop("logits")[0, -1].argmax()))
        inputs |= {k.replace("present", "past_key_values"): x for k, x in outputs.items() if x.size}
        inputs["input_ids"] = np.array([tokens[-1:]])
        if "use_cache_branch" in inputs:
            inputs["use_cache_branch"] = np.array([True])
        else:
            inputs["attention_mask"] = np.pad(inputs["attention_mask"], [(0, 0), (0, 1)], "edge")
    _, ran = ask(path, "feed auto", "run --passes 16", options=["-i", path.with_name("inputs.npz")])
    assert ran["tokens"] == tokens


@pytest.mark.skipif(
    not {"whisper-tiny-encoder", "whisper-tiny-decoder"} <= set(NAMES), reason="it needs Whisper"
)
def test_whispers_encoder_feeds_its_decoder(tmp_path):
    encoder, decoder = (FOLDER / f"whisper-tiny-{half}" for half in ("encoder", "decoder"))
    heard = tmp_path / "heard.npz"
    ask(encoder / "model.onnx", f"dump --outputs {heard}", options=["-i", encoder / "inputs.npz"])
    inputs = dict(np.load(decoder / "inputs.npz"))
    given = [f"input_ids={inputs['input_ids'].tolist()}"]
    given += [f"encoder_hidden_states={heard}:last_hidden_state"]
    commands = *(f"input {source}" for source in given), "p argmax(logits, -1)"
    (logits,) = onnxruntime.InferenceSession(decoder / "model.onnx").run(None, inputs)
    assert ask(decoder / "model.onnx", *commands)[-1]["values"] == logits.argmax(-1).tolist()


@pytest.mark.parametrize("name", NAMES)
def test_made_up_inputs_bring_no_finding_of_their_own(name):
    def findings(*options):
        (reply,) = ask(FOLDER / name / "model.onnx", "diagnose", options=options)
        assert reply["ran"] and not reply["blocked"]
        return {x["code"] for x in reply["findings"] if x["severity"] != "note"}

    made_up = findings()
    assert not made_up or made_up <= findings("-i", FOLDER / name / "inputs.npz")
