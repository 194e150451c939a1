"""The registry of models. A recipe writes its model to the given path and returns its inputs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import decoders, minilm, speech, t5, text, vision
from .common import Inputs

RECIPES: dict[str, Callable[[Path], Inputs]] = {
    "resnet18-script": vision.resnet18_script,
    "resnet18-export": vision.resnet18_export,
    "minilm": minilm.original,
    "resnet50": vision.resnet50,
    "mobilenetv2": vision.mobilenetv2,
    "bert-base": text.bert_base,
    "distilgpt2": text.distilgpt2,
    "whisper-tiny-encoder": speech.whisper_encoder,
    "whisper-tiny-decoder": speech.whisper_decoder,
    "vit-base": vision.vit_base,
    "detector": vision.detector,
    "lstm": text.lstm,
    "piper": speech.piper,
    "minilm-fp16": minilm.fp16,
    "minilm-int8": minilm.int8,
    "minilm-qdq": minilm.qdq,
    "minilm-4bit": minilm.four_bit,
    "minilm-optimised": minilm.optimised,
    "resnet18-qdq": vision.resnet18_qdq,
    "llama-fp32": partial(decoders.llama, precision="fp32"),
    "llama-int4": partial(decoders.llama, precision="int4"),
    "smollm2-fp32": partial(decoders.smollm2, precision="fp32"),
    "smollm2-int4": partial(decoders.smollm2, precision="int4"),
    "t5-small-encoder": t5.encoder,
    "t5-small-decoder-merged": t5.merged_decoder,
    "silero": speech.silero,
}

# Not every mirror of Hugging Face has these, so they are obtained only when they are named.
ON_REQUEST = {"smollm2-fp32", "smollm2-int4"}
