"""Attention in which each packed node sees its ancestors, whenever they were computed."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from apportion import Ints

from .kernels import Sequences, has_flash, masked_attention
from .passes import Attend
from .trie import Trie, Wave

# Queries in a block, whose mask has a column for each key that any of them sees.
_CPU_BLOCK, _GPU_BLOCK = 96, 1024
# Unmasked, each sequence needs a copy of the keys that it shares. This bounds those copies.
KEYS_PER_PASS_TOKEN = 8


class _Block(NamedTuple):
    """Some queries, and the only slots that any of them may see."""

    rows: Tensor | slice
    slots: Tensor
    sight: Tensor | Sequences
    """A mask, unless the slots are whole sequences and the queries their last tokens."""


class TreeAttention:
    """Holds each layer's keys and values, one slot for each node of a trie."""

    def __init__(self, trie: Trie, layers: int, pass_size: int) -> None:
        self._trie = trie
        self._layers = layers
        self._most_keys = KEYS_PER_PASS_TOKEN * pass_size
        self.pools: dict[int, tuple[Tensor, Tensor]] = {}
        """Each layer's keys and values, as (heads, slots, width)."""
        self.saw_window = False

    def serving(self, wave: Wave, rows: Ints, wanted: Ints) -> Attend:
        """For one forward pass over `rows` of a wave. Only `wanted` of those are read."""

        @cache
        def own_slots(device: torch.device) -> Tensor:
            return torch.as_tensor(wave.slots[rows], device=device)

        @cache
        def plan(
            is_last: bool, window: int | None, flash: bool, device: torch.device
        ) -> list[_Block]:
            # Nothing reads the last layer's output away from the answer.
            places = wanted if is_last else np.arange(len(rows))
            return list(self._plan(wave, rows[places], places, window, flash, device))

        def attend(
            layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
        ) -> Tensor:
            self.saw_window |= window is not None
            pools = self._keep(layer, own_slots(query.device), key, value)
            is_last = layer == self._layers - 1
            blocks = plan(is_last, window, has_flash(query, value), query.device)

            def attended(block: _Block) -> Tensor:
                queries = query[:, block.rows]
                keys, values = (pool.index_select(1, block.slots) for pool in pools)
                if isinstance(block.sight, Sequences):
                    return block.sight.attend(queries, keys, values, scale, window)
                return masked_attention(queries, keys, values, block.sight, scale)

            if len(blocks) == 1 and not is_last:
                return attended(blocks[0])
            output = query.new_zeros(query.shape[1], len(query), value.shape[-1]).transpose(0, 1)
            for block in blocks:
                output[:, block.rows] = attended(block)
            return output

        return attend

    def _keep(self, layer: int, slots: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        old, capacity = self.pools.get(layer), self._trie.capacity
        if old is None or old[0].shape[1] < capacity:
            keys, values = (x.new_empty(len(x), capacity, x.shape[-1]) for x in (key, value))
            if old is not None:
                keys[:, : old[0].shape[1]], values[:, : old[0].shape[1]] = old
            self.pools[layer] = keys, values
        for pool, new in zip(self.pools[layer], (key, value), strict=True):
            pool.index_copy_(1, slots, new)
        return self.pools[layer]

    def _plan(
        self,
        wave: Wave,
        rows: Ints,
        places: Ints,
        window: int | None,
        flash: bool,
        device: torch.device,
    ) -> Iterator[_Block]:
        """`places` are those of the wave's `rows` in the pass."""
        owners, depths = wave.owners[rows], wave.depths[rows]
        ends = np.append(np.flatnonzero(np.diff(owners)) + 1, len(rows))
        counts = np.diff(ends, prepend=0)
        paths = [wave.paths[owners[last]][: depths[last] + 1] for last in ends - 1]
        at_once = flash and sum(map(len, paths)) <= self._most_keys
        size = len(rows) if at_once else _CPU_BLOCK if device.type == "cpu" else _GPU_BLOCK
        for members in _blocks(ends, size):
            block = slice(ends[members][0] - counts[members][0], ends[members][-1])
            own_paths, own_counts = paths[members], counts[members].tolist()
            slots = np.concatenate(own_paths)
            sight: Tensor | Sequences
            if at_once or len(own_paths) == 1:
                sight = Sequences(own_counts, list(map(len, own_paths)), device)
            else:
                slots = np.unique(slots)
                on_path = np.zeros((len(own_paths), len(slots)), bool)
                for row, path in zip(on_path, own_paths, strict=True):
                    row[np.searchsorted(slots, path)] = True
                arrays = (
                    depths[block, None],
                    self._trie.depths[slots],
                    on_path.repeat(own_counts, 0),
                )
                own, seen, sight = (torch.as_tensor(array, device=device) for array in arrays)
                sight &= (seen <= own) & (seen > own - window) if window else seen <= own
            yield _Block(
                _index(places[block], device), torch.as_tensor(slots, device=device), sight
            )


def _index(places: Ints, device: torch.device) -> Tensor | slice:
    """A slice where one will do, since that copies nothing."""
    first, last = places[[0, -1]].tolist()
    is_run = last - first + 1 == len(places)
    return slice(first, last + 1) if is_run else torch.as_tensor(places, device=device)


def _blocks(ends: Ints, size: int) -> Iterator[slice]:
    """Sequences that fill up to `size` rows together, or one that is longer."""
    first = 0
    while first < len(ends):
        start = ends[first - 1] if first else 0
        stop = max(first + 1, int(np.searchsorted(ends, start + size, "right")))
        yield slice(first, stop)
        first = stop
