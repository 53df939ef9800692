"""Whether a run is offered drafts, and what one costs beside a real call."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from apportion import Floats, Ints, Masks

from .ownership import shared_length, token_owners
from .runner import MODEL_IN_USE, Runner
from .trie import Tokens

if TYPE_CHECKING:
    from .drafts import Drafts

# A draft also moves each kept key, which costs this share of computing its token.
_MOVING = 0.02
# On a GPU it launches small kernels of its own, in the time that a call takes for about this many.
_LAUNCHING_TOKENS = 400
_DEAREST = 0.5


def offer_drafts(
    run: Runner, answers: list[Tokens], payoff: Callable[[Floats], Floats]
) -> dict[str, Any]:
    """The evaluator's `draft` and `draft_cost`, or nothing where drafts would save little."""
    partition, prompts = run.task.partition, run.prompts
    render = partition.render
    is_fit = run.source.kind == "causal" and run.backend.prefix_tree and prompts.tokenizer.is_fast
    if render is None or not is_fit:
        return {}
    longest = max(map(len, answers))
    [empty] = prompts.encode([render(np.zeros(len(partition.players), bool))])
    overhead = 0 if run.source.device.type == "cpu" else _LAUNCHING_TOKENS
    cost = _cost(np.array(run.whole), np.array(empty), answers, overhead)

    def runs_on_tree() -> bool:
        with MODEL_IN_USE:
            return run.tree(longest) is not None

    if cost > _DEAREST or not run.remember(["runs on the tree", longest], runs_on_tree):
        return {}

    @cache
    def owners() -> Ints:
        offsets = prompts.offsets(prompts.text(run.task.input), special=not prompts.template)
        return token_owners(partition, lambda mask: prompts.text(render(mask)), offsets)

    @cache
    def drafts(tree: Any) -> Drafts:
        from .drafts import Drafts

        return Drafts(tree, run.whole, owners())

    def draft(masks: Masks) -> Floats:
        with MODEL_IN_USE:
            if (tree := run.tree(longest)) and (owners() >= 0).any():
                return payoff(drafts(tree)(masks, *answers))
        # The store's verdict came from another device. Real payoffs are the dearest of drafts.
        found = dict(run.score(run.encode([render(mask) for mask in masks], longest), *answers))
        return payoff(np.array([found[position] for position in range(len(masks))]))

    return {"draft": draft, "draft_cost": cost}


def _cost(whole: Ints, empty: Ints, answers: list[Tokens], overhead: int) -> float:
    """In tokens computed. Neither kind of call pays for the fixed beginning."""
    head = shared_length(whole, empty)
    tail = shared_length(whole[head:][::-1], empty[head:][::-1])
    kept = (len(whole) + len(empty)) / 2 - head - tail
    written = sum(map(len, answers))
    drafted = len(answers) * (overhead + tail + _MOVING * (head + kept)) + written
    return round(drafted / (kept + tail + written), 3)
