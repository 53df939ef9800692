"""Greedy generation."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any, NamedTuple

import torch
from transformers import StoppingCriteriaList

from . import traits
from .loops import loop_length
from .padded import by_length, decoder_start, pad
from .passes import evaluating, replaced
from .products import fast_products
from .tree import PrefixTree
from .trie import Tokens

_TOKENS_AT_ONCE = 8192
_PROMPTS_AT_ONCE = 64
_USUAL_LENGTH = 128
_GUESSED_TOKENS = 8


class Ending(NamedTuple):
    """When to stop writing."""

    limit: int
    end_token: int | None
    """The tokenizer's, besides those that the model declares."""
    at_loop: bool = False
    """Stop where the text has begun to repeat itself, as greedy text may do for ever."""


def generate(
    model: Any, prompts: Sequence[Tokens], ending: Ending, inputs: dict[str, Any] | None = None
) -> Iterator[tuple[int, Tokens]]:
    """Each prompt's position, and what the model writes after it, without the end token.

    `inputs` are a processor's tensors for a lone prompt, such as its pixels.
    """
    ends = _end_tokens(model, ending)
    start = decoder_start(model) if model.config.is_encoder_decoder else ()
    config = _greedy(model, ending.limit + len(start[1:]), ends)
    for members in _batches(model, prompts, ending.limit):
        batch = pad(model, [prompts[member] for member in members], "right" if start else "left")
        batch = inputs or batch
        skipped = len(start) or batch["input_ids"].shape[1]

        def loops(ids: torch.Tensor, _: object, skipped: int = skipped) -> torch.Tensor:
            rows = ids[:, skipped:].tolist()
            return ids.new_tensor([bool(loop_length(row)) for row in rows], dtype=torch.bool)

        with (
            evaluating(model),
            fast_products(traits.device(model)),
            # The model's own penalties would fill in whatever generate() is not told.
            replaced(traits.base(model), "generation_config", config),
        ):
            stops = StoppingCriteriaList([loops] if ending.at_loop else [])
            output = model.generate(**batch, generation_config=config, stopping_criteria=stops)
        for member, row in zip(members, output[:, skipped:].tolist(), strict=True):
            yield member, _kept(row, ends, ending)


def generate_on_tree(tree: PrefixTree, prompt: Tokens, ending: Ending) -> Tokens:
    """The same tokens, from keys and values that then serve the coalitions too.

    Answers quote their context, so each pass also tests a guess at the next few tokens, and keeps
    those that the model would have written.
    """
    ends = _end_tokens(tree.model, ending)
    tokens: Tokens = ()
    while True:
        guess = _continuation(prompt + tokens)[: ending.limit - len(tokens) - 1]
        likeliest = tree.likeliest(prompt + tokens, guess)
        right = next((at for at, token in enumerate(guess) if token != likeliest[at]), len(guess))
        longer = tokens + likeliest[: right + 1]
        tokens = _kept(longer, ends, ending, len(tokens))
        is_looping = ending.at_loop and loop_length(tokens)
        if is_looping or len(tokens) < len(longer) or len(tokens) == ending.limit:
            return tokens


def _continuation(tokens: Tokens) -> Tokens:
    """What followed the last time that these tokens' ending stood among them."""
    for size in (4, 2):
        ending = tokens[-size:]
        for end in range(len(tokens) - 1, size - 1, -1):
            if tokens[end - 1] == ending[-1] and tokens[end - size : end] == ending:
                return tokens[end : end + _GUESSED_TOKENS]
    return ()


def _kept(tokens: Sequence[int], ends: list[int], ending: Ending, checked: int = 0) -> Tokens:
    """Up to an end token, or to where a loop shows. None shows in the first `checked` tokens."""
    kept = tuple(takewhile(lambda token: token not in ends, tokens))
    counts = range(checked + 1, len(kept)) if ending.at_loop else ()
    return next((kept[:count] for count in counts if loop_length(kept[:count])), kept)


def _end_tokens(model: Any, ending: Ending) -> list[int]:
    declared = model.generation_config.eos_token_id
    listed = declared if isinstance(declared, list) else [declared]
    return [token for token in (*listed, ending.end_token) if token is not None]


def _batches(model: Any, prompts: Sequence[Tokens], limit: int) -> Iterator[list[int]]:
    pads_safely = model.config.is_encoder_decoder or traits.only_attends(model)
    pads_safely &= max(map(len, prompts)) + limit <= traits.batchable_length(model)
    for members in by_length(prompts, min(limit, _USUAL_LENGTH), _TOKENS_AT_ONCE, _PROMPTS_AT_ONCE):
        if pads_safely:
            yield members
        else:
            # A recurrent state, for one, would take in the padding.
            yield from (list(run) for _, run in groupby(members, lambda at: len(prompts[at])))


def _greedy(model: Any, limit: int, ends: list[int]) -> Any:
    declared = model.generation_config
    starts = "bos_token_id", "decoder_start_token_id", "forced_bos_token_id"
    kept = starts if model.config.is_encoder_decoder else starts[:1]
    return type(declared)(
        **{name: getattr(declared, name) for name in kept},
        do_sample=False,
        max_new_tokens=limit,
        eos_token_id=ends or None,
        pad_token_id=ends[0] if ends else 0,
    )
