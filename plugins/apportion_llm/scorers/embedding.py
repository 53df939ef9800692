"""The scorer that compares meanings."""

import functools
from typing import Any

import numpy as np
from attrs import frozen

from apportion import ConfigError, Floats, require

from .words import encodable


@frozen
class Embedding:
    """The cosine between the sentence embeddings of the text and the answer."""

    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    device: str | None = None

    def __attrs_post_init__(self) -> None:
        # A model that cannot load must fail before any reply is paid for.
        _encoder(self.model, self.device)

    def __call__(self, text: str, answer: str) -> float:
        text, answer = encodable(text).strip(), encodable(answer).strip()
        if text == answer or not (text and answer):
            return float(text == answer)
        return float(_embed(self, text) @ _embed(self, answer))


@functools.lru_cache(maxsize=2)
def _encoder(model: str, device: str | None) -> Any:
    library = require("sentence_transformers", "embeddings")
    try:
        return library.SentenceTransformer(model, device=device)
    except (OSError, ValueError, RuntimeError) as error:
        raise ConfigError(f"The embedding model {model!r} cannot be loaded: {error}") from error


@functools.lru_cache(maxsize=4096)
def _embed(scorer: Embedding, text: str) -> Floats:
    """A unit vector. Text past the model's window is averaged over windows, not cut off."""
    encoder = _encoder(scorer.model, scorer.device)
    tokens = encoder.tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )
    room = encoder.max_seq_length - encoder.tokenizer.num_special_tokens_to_add()
    cuts = [start for start, _ in tokens["offset_mapping"][room::room]]
    windows = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    vectors = encoder.encode(windows, normalize_embeddings=True, show_progress_bar=False)
    mean = np.average(vectors, axis=0, weights=[len(window) for window in windows])
    return np.asarray(mean / np.linalg.norm(mean), float)
