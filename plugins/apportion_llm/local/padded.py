"""Ordinary forward passes over batches of similar length, for every kind of model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from attrs import frozen
from torch import Tensor

from apportion import Floats

from . import traits
from .passes import evaluating, head_only_at, log_probabilities
from .products import fast_products
from .trie import Answers, Pair, Tokens

type Scored = Iterator[tuple[int, Floats]]
"""Each prompt's position in the batch, and its numbers for one answer after another."""
type Batch = dict[str, Tensor]
type Forward = Callable[[Any, Batch, Answers], Floats]
"""The model, a right-padded batch and the answers to a row of numbers for each prompt."""


@frozen
class Batches:
    """Runs `forward` on batches of at most `size` tokens. With 0, these are the plain passes."""

    name: str
    model: Any
    forward: Forward
    size: int

    def __call__(self, prompts: Sequence[Tokens], answers: Sequence[Answers]) -> Scored:
        alike: dict[Answers, list[int]] = {}
        for position, own in enumerate(answers):
            alike.setdefault(own, []).append(position)
        for own, positions in alike.items():
            for at, scores in self._scored([prompts[position] for position in positions], own):
                yield positions[at], scores

    def _scored(self, prompts: Sequence[Tokens], answers: Answers) -> Scored:
        model, longest = self.model, max(map(len, answers), default=0)
        most = traits.logit_rows(model) // longest if longest else len(prompts)
        for members in by_length(prompts, longest, self.size, most):
            batch = pad(model, [prompts[member] for member in members], "right")
            with (
                evaluating(model),
                fast_products(traits.device(model)) if self.size else nullcontext(),
            ):
                scores = self.forward(model, batch, answers)
            yield from zip(members, scores, strict=True)


def by_length(prompts: Sequence[Tokens], extra: int, size: int, most: int) -> Iterator[list[int]]:
    """Batches of up to `most` positions and `size` tokens, if each prompt grows by `extra`."""
    order = sorted(range(len(prompts)), key=lambda position: -len(prompts[position]))
    while order:
        count = max(1, min(most, size // (len(prompts[order[0]]) + extra)))
        yield order[:count]
        del order[:count]


def pad(model: Any, prompts: Sequence[Tokens], side: str) -> Batch:
    def stacked(rows: Sequence[Tokens], filler: int) -> Tensor:
        tensors = [torch.tensor(row) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, True, filler, side).to(traits.device(model))

    filler = getattr(model.config.get_text_config(), "pad_token_id", None) or 0
    ids = stacked(prompts, -1)
    batch = {"input_ids": ids.where(ids >= 0, max(filler, 0)), "attention_mask": (ids >= 0).long()}
    if types := [prompt.types for prompt in prompts if isinstance(prompt, Pair)]:
        batch["token_type_ids"] = stacked(types, 0)
    return batch


def causal_alone(model: Any, batch: Batch, answers: Answers) -> Floats:
    """The plain pass that every faster way is checked against."""
    prompt, scores = batch["input_ids"], []
    for answer in answers:
        ids = torch.cat([prompt, prompt.new_tensor([answer])], dim=1)
        if ids.shape[1] >= traits.batchable_length(model):
            # Rescaled positions stay those of the longest pass so far, until a short one.
            _unmasked(model, ids[:, :1])
        logits = _unmasked(model, ids, **traits.last_logits(model, len(answer) + 1))
        scores.append(log_probabilities(logits[:, -len(answer) - 1 : -1], answer))
    return np.hstack(scores)


def causal(model: Any, batch: Batch, answers: Answers) -> Floats:
    lengths, scores = batch["attention_mask"].sum(1, keepdim=True), []
    for answer in answers:
        ids = torch.nn.functional.pad(batch["input_ids"], (0, len(answer) - 1))
        places = lengths - 1 + torch.arange(len(answer), device=ids.device)
        ids.scatter_(1, places[:, 1:], ids.new_tensor(answer[:-1]).expand(len(ids), -1))
        flat = places + ids.shape[1] * torch.arange(len(ids), device=ids.device)[:, None]
        # Padding comes after the answer, where causality hides it.
        with head_only_at(model, flat.flatten()):
            logits = _unmasked(model, ids)
        scores.append(log_probabilities(logits.view(len(ids), len(answer), -1), answer))
    return np.hstack(scores)


def _unmasked(model: Any, ids: Tensor, **options: Any) -> Tensor:
    mask = torch.ones_like(ids)
    output = model(input_ids=ids, attention_mask=mask, use_cache=False, return_dict=True, **options)
    logits: Tensor = output.logits
    return logits


def encoder_decoder(model: Any, batch: Batch, answers: Answers) -> Floats:
    start, scores = decoder_start(model), []
    shared: dict[str, Any] = {}
    for answer in answers:
        ids = batch["input_ids"]
        decoded = ids.new_tensor(start + answer[:-1]).repeat(len(ids), 1)
        output = model(
            **batch, **shared, decoder_input_ids=decoded, use_cache=False, return_dict=True
        )
        shared = {"encoder_outputs": (output.encoder_last_hidden_state,)}
        scores.append(log_probabilities(output.logits[:, len(start) - 1 :], answer))
    return np.hstack(scores)


def decoder_start(model: Any) -> Tokens:
    """The tokens that come before any answer of an encoder-decoder."""
    config = model.generation_config
    first = config.decoder_start_token_id
    start = config.bos_token_id if first is None else first, config.forced_bos_token_id
    return tuple(token for token in start if token is not None)


def class_logits(model: Any, batch: Batch, answers: Answers) -> Floats:
    return np.asarray(model(**batch, return_dict=True).logits.float().cpu().numpy())
