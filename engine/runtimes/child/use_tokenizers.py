"""Text as token ids, by Hugging Face's tokenizers package."""

from __future__ import annotations

from typing import Any

import numpy as np
import tokenizers


def encode(path: str, text: str) -> dict[str, Any]:
    """The whole text, with its special tokens. How to pad it is for the model to say."""
    tokenizer: Any = tokenizers.Tokenizer.from_file(path)
    padding = tokenizer.padding
    if hasattr(tokenizer, "compile"):  # from version 1.0 on
        encoding = tokenizer.compile().encode(text, padding=None, truncation=None)
        pad_id = padding.pad_id if padding else 0
    else:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        encoding = tokenizer.encode(text)
        pad_id = padding["pad_id"] if padding else 0
    return {"ids": np.array([encoding.ids, encoding.type_ids], np.int64), "pad_id": pad_id}
