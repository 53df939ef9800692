"""Models that transcribe one sound or image: encoder-decoders, and CTC models."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby, takewhile
from logging import ERROR
from typing import Any

import numpy as np
import torch
from transformers import logging

from apportion import ConfigError, Floats

from .. import traits
from ..prompts import Prompts
from ..trie import Tokens
from .reader import Writer, answer_scores

_MOST_OPENING_TOKENS = 4
_USUAL_POSITIONS = 448


class _Recogniser(Writer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._tokenizer: Any = self.processor.tokenizer
        if self._tokenizer is None:
            raise ConfigError(f"The processor given for {self.source.name} has no tokenizer.")
        self._batch(self.whole)

    def _batch(self, prompt: Any) -> Any:
        return self.processor.of_clips([self.lone_clip(prompt)])

    def _ids(self, text: str) -> Tokens:
        return tuple(self._tokenizer(text, add_special_tokens=False)["input_ids"])


class EncoderDecoder(_Recogniser):
    """The tokens that open the whole input's transcript, such as its language, stay fixed."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        config = self.source.config.get_text_config(decoder=True)
        names = "max_target_positions", "max_position_embeddings"
        positions = next(filter(None, (getattr(config, n, 0) for n in names)), _USUAL_POSITIONS)
        self._room = positions - _MOST_OPENING_TOKENS
        self.limit = min(self.backend.max_new_tokens or self._room, self._room)
        self._opening: Tokens = tuple(self.remember(["opening"], self._own_opening))
        self.wording = [self._opening]

    def write(self, prompt: Any) -> Tokens:
        written = self._generate(prompt, self.limit, self._opening)[len(self._opening) :]
        return tuple(takewhile(self._tokenizer.eos_token_id.__ne__, written))

    def score(self, prompt: Any, answers: Sequence[Tokens]) -> list[Floats]:
        batch, scores = self._batch(prompt), []
        with self.running() as model:
            inputs = self.placed(batch)
            for answer in answers:
                ids = self._as_ids(self._opening + answer[:-1])
                output = model(**inputs, decoder_input_ids=ids, use_cache=False)
                scores.append(answer_scores(output.logits, answer))
        return scores

    def tokens_of(self, text: str) -> Tokens:
        # Whisper was trained on transcripts that begin with a space.
        is_spaced = self.source.config.model_type == "whisper"
        if len(tokens := self._ids(f" {text.lstrip()}" if is_spaced else text)) > self._room:
            raise ConfigError(f"The answer has {len(tokens):,} tokens, and may have {self._room}.")
        return tokens

    def pieces(self, tokens: Tokens) -> list[str]:
        prompts = Prompts(
            tokenizer=self._tokenizer, kind="encoder-decoder", template=None, system=None, tools=()
        )
        return prompts.pieces(tokens, ())

    def _own_opening(self) -> Tokens:
        first, *rest = self._generate(self.whole, 1, ())
        special = set(self._tokenizer.all_special_ids) - {self._tokenizer.eos_token_id}
        return (first, *takewhile(special.__contains__, rest))

    def _generate(self, prompt: Any, limit: int, opening: Tokens) -> Tokens:
        batch, options = self._batch(prompt), dict(self.processor.for_generation)
        if self.source.config.model_type == "whisper":  # else it drops the opening tokens
            options |= {"force_unique_generate_call": True, "return_timestamps": False}
        with self.running() as model, _quietly():
            inputs = self.placed(batch)
            if opening:
                options["decoder_input_ids"] = self._as_ids(opening)
            options |= {"do_sample": False, "num_beams": 1, "max_new_tokens": limit}
            return tuple(model.generate(**inputs, **options)[0].tolist())

    def _as_ids(self, tokens: Tokens) -> torch.Tensor:
        return torch.tensor([tokens], device=traits.device(self.source.model))


class Ctc(_Recogniser):
    """It labels each frame, and a transcript's probability sums over all ways to spell it."""

    limit = 10**9

    def write(self, prompt: Any) -> Tokens:
        likeliest = self._frames(prompt).argmax(1).tolist()
        return tuple(token for token, _ in groupby(likeliest) if token != self._blank)

    def score(self, prompt: Any, answers: Sequence[Tokens]) -> list[Floats]:
        frames = self._frames(prompt)
        return [prefix_steps(frames, answer, self._blank) for answer in answers]

    def tokens_of(self, text: str) -> Tokens:
        """These vocabularies have letters of one case, and little else."""
        for spelling in (text, text.upper(), text.lower()):
            if self._tokenizer.unk_token_id not in (tokens := self._ids(spelling.strip())):
                return tokens
        raise ConfigError(f"{self.source.name} cannot spell {text!r}. Leave out its punctuation.")

    def pieces(self, tokens: Tokens) -> list[str]:
        gap = getattr(self._tokenizer, "word_delimiter_token", None) or "\u2581"
        return [piece.replace(gap, " ") for piece in self._tokenizer.convert_ids_to_tokens(tokens)]

    @cached_property
    def _blank(self) -> int:
        return int(self.source.config.pad_token_id)

    def _frames(self, prompt: Any) -> Floats:
        batch = self._batch(prompt)
        with self.running() as model:
            logits = model(**self.placed(batch)).logits[0]
        return np.asarray(logits.cpu().double().log_softmax(-1))


@contextmanager
def _quietly() -> Iterator[None]:
    """Whisper's `generate` warns about its own settings at every call."""
    usual = logging.get_verbosity()
    logging.set_verbosity(ERROR)
    try:
        yield
    finally:
        logging.set_verbosity(usual)


def prefix_steps(frames: Floats, tokens: Tokens, blank: int) -> Floats:
    """Each token's log-probability after those before it. The last one's includes the end.

    They add up to minus the CTC loss. These are the prefix probabilities of Graves's decoding.
    """
    ids = np.array(tokens)
    # The probabilities of having spelt 0, 1, ... tokens, and ending in that token or in a blank.
    in_token, in_blank = np.full((2, len(ids) + 1), -np.inf)
    in_blank[0] = 0
    prefixes = np.full(len(ids), -np.inf)
    is_repeat = np.append(False, ids[1:] == ids[:-1])
    for frame in frames:
        either = np.logaddexp(in_token, in_blank)
        entering = np.where(is_repeat, in_blank[:-1], either[:-1]) + frame[ids]
        prefixes = np.logaddexp(prefixes, entering)
        in_token[1:] = np.logaddexp(entering, in_token[1:] + frame[ids])
        in_blank = either + frame[blank]
    prefixes[-1] = np.logaddexp(in_token[-1], in_blank[-1])
    if not np.isfinite(prefixes).all():
        raise ConfigError(f"The sound is too short for an answer of {len(ids):,} letters.")
    return np.diff(prefixes, prepend=0)
