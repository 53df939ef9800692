"""Picks the fastest way of scoring that agrees with plain forward passes on this model."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from attrs import evolve

from apportion import Floats

from . import padded, traits
from .padded import Batches, Scored
from .source import Kind
from .tree import PrefixTree
from .trie import Answers, Tokens

_FORWARDS: dict[Kind, tuple[padded.Forward, padded.Forward]] = {
    "causal": (padded.causal, padded.causal_alone),
    "encoder-decoder": (padded.encoder_decoder, padded.encoder_decoder),
    "classifier": (padded.class_logits, padded.class_logits),
}
_PROBE_TOKENS = 32
_PROBE_ANSWER_TOKENS = 3


class Method(Protocol):
    @property
    def name(self) -> str: ...

    def __call__(self, prompts: Sequence[Tokens], answers: Sequence[Answers]) -> Scored: ...


class Scoring:
    """The choice rests on a short probe, and on a longer one once prompts pass the model's window.

    Nothing else in an architecture depends on length, so no check costs a long prompt's pass.
    """

    def __init__(self, model: Any, kind: Kind, use_tree: bool, cache_bytes: int) -> None:
        self._model = model
        self._use_tree = use_tree and kind == "causal"
        self._cache_bytes = cache_bytes
        together, alone = _FORWARDS[kind]
        self._padded = Batches("padded batches", model, together, traits.pass_tokens(model))
        self._plain = Batches("plain passes", model, alone, 0)
        self._batchable = traits.batchable_length(model)
        self._checked: tuple[Method, str | None] = self._plain, None
        self._holds_up_to: float = 0
        self.method: Method = self._plain
        self.refusal: str | None = None
        """Why the fastest method is not in use."""

    def __call__(self, prompts: Sequence[Tokens], *answers: Tokens) -> Scored:
        return self.each(prompts, [answers] * len(prompts))

    def each(self, prompts: Sequence[Tokens], answers: Sequence[Answers]) -> Scored:
        """With its own answers for each prompt."""
        lengths = (max(map(len, own), default=0) for own in answers)
        longest = max(zip(prompts, lengths, strict=True), key=lambda pair: len(pair[0]) + pair[1])
        return self.choose(*longest)(prompts, answers)

    def choose(self, prompt: Tokens, answer_length: int) -> Method:
        """A method that is right for this prompt with an answer of this length."""
        length, model = len(prompt) + answer_length, self._model
        if length > self._batchable:
            self.method = self._plain
            self.refusal = "its positions depend on the length of the batch"
            return self.method
        if length > self._holds_up_to:
            # Padding is right at any length, so only the tree must be seen to pass a window.
            window = traits.window(model) if self._use_tree else math.inf
            wanted = window + _PROBE_TOKENS if length > window else min(_PROBE_TOKENS, window)
            answer = _cycled(prompt[::-1], _PROBE_ANSWER_TOKENS if answer_length else 0)
            size = min(wanted, self._batchable, traits.positions(model, length)) - len(answer)
            self.refusal = None
            self._checked = self._fastest(_cycled(prompt, max(1, int(size))), answer), self.refusal
            self._holds_up_to = math.inf if length > window else window
        self.method, self.refusal = self._checked
        return self.method

    def _fastest(self, probe: Tokens, answer: Tokens) -> Method:
        # They part after a few tokens, so each lies beside the other's nodes or padding.
        ends = min(4, len(probe) // 3)
        probes = [probe, probe[:ends] + probe[len(probe) - ends :] or probe]
        answers: list[Answers] = [(answer,) if answer else ()] * 2
        check = partial(self._tried, probes, answers, _in_order(self._plain(probes, answers)))
        if self._use_tree and (tree := check(partial(PrefixTree, self._model, self._cache_bytes))):
            return tree
        pair = evolve(self._padded, size=2 * (len(probe) + len(answer)))
        return self._padded if check(lambda: pair) else self._plain

    def _tried(
        self,
        probes: list[Tokens],
        answers: list[Answers],
        expected: Floats,
        make: Callable[[], Method],
    ) -> Method | None:
        try:
            method = make()
            # The tree attends in one way for several short sequences, and in another for one.
            found = (_in_order(method(probes[:count], answers[:count])) for count in (2, 1))
            if all(self._is_rounding(each - expected[: len(each)]) for each in found):
                return method
            refusal = f"the {method.name} gave other numbers than plain passes"
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # Any architecture may turn up, and plain passes do work.
            refusal = str(error)
        self.refusal = self.refusal or refusal
        return None

    def _is_rounding(self, misses: Floats) -> bool:
        """In bfloat16, a batch's shape alone can move a trained model's log-probability by 0.5."""
        sizes = np.abs(misses)
        return bool(sizes.max() <= 5e-4 or sizes.mean() <= 64 * traits.epsilon(self._model))


def _cycled(prompt: Tokens, length: int) -> Tokens:
    """The prompt's start and its end, which a model may need, or else the prompt repeated."""
    if len(prompt) >= length:
        return prompt[: length - length // 2] + prompt[len(prompt) - length // 2 :]
    return (prompt * math.ceil(length / len(prompt)))[:length]


def _in_order(scored: Scored) -> Floats:
    return np.stack([scores for _, scores in sorted(scored, key=lambda pair: pair[0])])
