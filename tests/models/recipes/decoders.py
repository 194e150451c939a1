"""Decoders as onnxruntime_genai's builder writes them, with GroupQueryAttention and MatMulNBits."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import transformers

from .common import Inputs

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"

# PyTorch goes first: conda-forge's needs a newer libstdc++ than the one that genai would load.
BUILDER = """import runpy, torch
runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")"""


def build(path: Path, source: str, precision: str) -> Inputs:
    """A question and an empty cache. The builder leaves tokenizer.json beside the model."""
    with tempfile.TemporaryDirectory() as cache:
        builder = [sys.executable, "-c", BUILDER, "-i" if Path(source).is_dir() else "-m", source]
        options = ["-e", "cpu", "-p", precision, "-o", str(path.parent), "-c", cache]
        subprocess.run([*builder, *options, "--extra_options", "hf_token=false"], check=True)
    config = transformers.AutoConfig.from_pretrained(source)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    prompt = QUESTION
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": QUESTION}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    ids = np.array([tokenizer.encode(prompt)], np.int64)
    empty = np.zeros((1, config.num_key_value_heads, 0, config.head_dim), np.float32)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)} | {
        f"past_key_values.{layer}.{kind}": empty
        for layer in range(config.num_hidden_layers)
        for kind in ("key", "value")
    }


def smollm2(path: Path, precision: str) -> Inputs:
    return build(path, SMOLLM2, precision)


def llama(path: Path, precision: str) -> Inputs:
    """An untrained Llama of SmolLM2-135M's sizes, with GPT-2's tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
    )
    with tempfile.TemporaryDirectory() as source:
        transformers.LlamaForCausalLM(config).save_pretrained(source)
        tokenizer.save_pretrained(source)
        return build(path, source, precision)
