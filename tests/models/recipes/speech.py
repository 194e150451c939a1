"""A Piper voice, and Whisper and Silero's voice detector listening to what it says."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download

from .common import Adapter, Inputs, export, packaged

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
VOICE_RATE = 22050
WHISPER = "openai/whisper-tiny"
WHISPER_RATE = 16000
WORDS = " Hello world, this is a test."
PHONEMES = "həlˈoʊ wˈɜːld, ðɪs ɪz ɐ tˈɛst."


def voice_file(suffix: str = "") -> Path:
    return Path(hf_hub_download("rhasspy/piper-voices", VOICE + suffix))


def utterance() -> Inputs:
    table = json.loads(voice_file(".json").read_bytes())["phoneme_id_map"]
    ids = [table[symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array([0, 1, 0], np.float32),  # noise, length, noise of durations
    }


def piper(path: Path) -> Inputs:
    shutil.copyfile(voice_file(), path)
    return utterance()


def spoken() -> np.ndarray:
    audio = onnxruntime.InferenceSession(voice_file()).run(None, utterance())[0].ravel()
    samples = np.arange(len(audio))
    return np.interp(np.arange(0, len(audio), VOICE_RATE / WHISPER_RATE), samples, audio)


def silero(path: Path) -> Inputs:
    """A chunk of 512 samples from inside the first word, after 64 of context."""
    shutil.copyfile(packaged("silero-vad", "silero_vad/data/silero_vad.onnx"), path)
    return {
        "input": spoken()[None, 3000:3576].astype(np.float32),
        "state": np.zeros((2, 1, 128), np.float32),
        "sr": np.array(WHISPER_RATE, np.int64),
    }


def spectrogram() -> torch.Tensor:
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    return extractor(spoken(), sampling_rate=WHISPER_RATE, return_tensors="pt").input_features


def whisper_encoder(path: Path) -> Inputs:
    encoder = transformers.WhisperModel.from_pretrained(WHISPER).encoder
    model = Adapter(encoder, lambda features: encoder(features).last_hidden_state)
    return export(model, path, {"input_features": spectrogram()}, ["last_hidden_state"])


def whisper_decoder(path: Path) -> Inputs:
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        WHISPER, language="en", task="transcribe"
    )
    with torch.no_grad():
        heard = whisper.model.encoder(spectrogram()).last_hidden_state

    def decode(ids, heard):
        return whisper(decoder_input_ids=ids, encoder_outputs=(heard,), use_cache=False).logits

    ids = torch.tensor([tokenizer.encode(WORDS)[:-1]])
    inputs = {"input_ids": ids, "encoder_hidden_states": heard}
    axes = {"input_ids": {1: "sequence"}, "encoder_hidden_states": {1: "frames"}}
    return export(Adapter(whisper, decode), path, inputs, ["logits"], axes)
