"""Cheap approximate payoffs, from the keys and values of one pass over the whole prompt.

For a coalition, only the text after the last player and the answer are computed. They attend to
the cached keys of what is kept, moved to close the gaps. Those keys have read the removed text,
so this is near the real payoff and never equal to it.
"""

from collections.abc import Sequence
from functools import cache
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from apportion import Floats, Ints, Masks

from . import traits
from .attention import KEYS_PER_PASS_TOKEN
from .kernels import Sequences
from .passes import log_probabilities, packed_logits
from .products import fast_products
from .rotary import Rotation, rotations
from .tree import PrefixTree
from .trie import Tokens

# The last tokens are computed even if they are a player's, since the answer follows from them.
_LEAST_TAIL = 1


class Drafts:
    def __init__(self, tree: PrefixTree, prompt: Tokens, owners: Ints) -> None:
        """`owners` has each token's player, or -1."""
        self.tree, self._prompt, self._owners = tree, prompt, owners
        self._tokens = np.array(prompt)
        self._rotations = rotations(tree.model, prompt[-4:])
        self._tail = max(_LEAST_TAIL, len(owners) - 1 - int(np.flatnonzero(owners >= 0).max()))

    def __call__(self, masks: Masks, *answers: Tokens) -> Floats:
        """A row for each coalition, with the log-probabilities of one answer after another."""
        is_kept = np.pad(masks, ((0, 0), (0, 1)), constant_values=True)
        # A model needs a token to predict from, so the last stands in if nothing is kept.
        kept = [np.flatnonzero(row[self._owners]) for row in is_kept]
        kept = [places if len(places) else np.array([len(self._prompt) - 1]) for places in kept]
        return np.hstack([self._scores(kept, answer) for answer in answers])

    def _scores(self, kept: Sequence[Ints], answer: Tokens) -> Floats:
        rows = self._tail + len(answer)
        count = max(1, min(self.tree.pass_size // rows, self.tree.logit_rows // len(answer)))
        passes = (self._pass(kept[at : at + count], answer) for at in range(0, len(kept), count))
        return np.concatenate(list(passes))

    def _pass(self, kept: Sequence[Ints], answer: Tokens) -> Floats:
        model, (slots, pools) = self.tree.model, self.tree.cached(self._prompt)
        device = traits.device(model)
        written = np.array(answer[:-1], int)
        tokens = [np.append(self._tokens[places[-self._tail :]], written) for places in kept]
        drafts = [
            (places[: -self._tail], len(own)) for places, own in zip(kept, tokens, strict=True)
        ]
        positions = np.concatenate([len(cached) + np.arange(count) for cached, count in drafts])
        wanted = np.cumsum(list(map(len, tokens)))[:, None] + np.arange(-len(answer), 0)
        # One draft's keys fit in a processor's cache. A GPU wants few, large kernels.
        fitting = KEYS_PER_PASS_TOKEN * self.tree.pass_size // (len(self._prompt) + len(answer))
        size = 1 if device.type == "cpu" else max(1, fitting)

        @cache
        def groups(device: torch.device) -> list[_Group]:
            return [_Group(some, slots, device) for some in batched(drafts, size, strict=False)]

        def attend(
            layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
        ) -> Tensor:
            attended, start = [], 0
            for group in groups(key.device):
                rows = slice(start, start + len(group.fresh))
                start = rows.stop
                keys, values = (pool.index_select(1, group.slots) for pool in pools[layer])
                if rotation := self._rotations[layer]:
                    group.move(keys, rotation)
                keys.index_copy_(1, group.fresh, key[:, rows])
                values.index_copy_(1, group.fresh, value[:, rows])
                attended.append(group.sequences.attend(query[:, rows], keys, values, scale, window))
            return torch.cat(attended, dim=1)

        with fast_products(device, rough=True):
            logits = packed_logits(model, np.concatenate(tokens), positions, wanted.ravel(), attend)
        return log_probabilities(logits.view(len(kept), len(answer), -1), answer)


class _Group:
    """Drafts whose keys lie end to end: for each, the cached ones and then room for fresh ones."""

    def __init__(self, drafts: Sequence[tuple[Ints, int]], slots: Ints, device: torch.device):
        """A draft has its cached tokens' places in the prompt, and a count of fresh ones."""
        lengths = [len(cached) + count for cached, count in drafts]
        places = np.concatenate([np.append(old, np.full(count, -1)) for old, count in drafts])
        self.sequences = Sequences([count for _, count in drafts], lengths, device)
        # Any slot will do where a fresh key is to go.
        self.slots = torch.as_tensor(np.append(slots, 0)[places], device=device)
        self.fresh = torch.as_tensor(np.flatnonzero(places < 0), device=device)
        shifts = np.concatenate(list(map(np.arange, lengths))) - places
        self._shifts = torch.as_tensor(shifts, device=device)
        self._turns: dict[Rotation, tuple[Tensor, Tensor]] = {}

    def move(self, keys: Tensor, rotation: Rotation) -> None:
        if rotation not in self._turns:
            self._turns[rotation] = rotation.turns(self._shifts)
        rotation.move(keys, *self._turns[rotation])
