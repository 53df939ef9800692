"""Coalitions drawn without replacement, size by size."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from apportion import Floats, Game, Ints, Masks, coalitions_of_size, log_binomials, with_complements

from ..common import GOLDEN_STEP, batches

_HUGE_LAYER = 2.0**38  # in a layer this large, independent draws hardly ever repeat


def capacities(n: int, paired: bool) -> Floats:
    """How many coalitions have each size, or how many pairs have it as their smaller size."""
    sizes, logs = np.arange(n + 1), log_binomials(n)
    counts = np.exp(logs[np.minimum(sizes, n - sizes)].clip(max=200)).round()
    counts[[0, n]] = 0
    return np.asarray(counts * np.heaviside(n - 2 * sizes, 0.5) if paired else counts)


class Layers:
    """An endless order of coalitions, in which each size turns up in proportion to its share.

    The order depends only on the seed, so a larger budget extends a smaller one's sample. A size
    that runs out leaves its turns to the others.
    """

    def __init__(self, game: Game, rng: Generator, shares: Floats, *, paired: bool) -> None:
        self.shares = shares
        """For sizes 0 to n. A pair counts under its smaller size."""
        self._game, self._rng, self._paired = game, rng, paired
        self._capacity = capacities(game.n, paired)
        self._taken = np.zeros(game.n + 1)
        self._phase = (rng.random() + GOLDEN_STEP * np.arange(game.n + 1)) % 1
        # Small layers are walked by rank, in golden-ratio steps over shuffled players.
        small = np.flatnonzero((self._capacity > 0) & (self._capacity < _HUGE_LAYER))
        self._slot = np.full(game.n + 1, -1)
        self._slot[small] = np.arange(len(small))
        self._lengths = self._capacity[small].astype(np.int64)
        self._starts = rng.integers(self._lengths)
        self._strides = np.array([_stride(length) for length in self._lengths.tolist()])
        self._players = rng.permuted(np.tile(np.arange(game.n), (len(small), 1)), axis=1)

    def exhaust(self, *sizes: int) -> None:
        """Evaluate every coalition of these sizes."""
        counts = np.zeros_like(self._taken)
        counts[list(sizes)] = (self._capacity - self._taken)[list(sizes)]
        self._evaluate(*self._listed(counts))

    def draw(self, count: int) -> None:
        """Evaluate the next `count` coalitions or pairs."""
        self._evaluate(*self._schedule(count))

    def rounds(self) -> Iterator[None]:
        """Spend the rest of the budget, pausing whenever an estimate is due, and at least once."""
        game, cost = self._game, 1 + self._paired
        if game.remaining < cost:
            game.ends()
            yield
        for count in game.rounds(cost):
            self.draw(count)
            if not game.covers_table or game.remaining:
                yield

    def _schedule(self, count: int) -> tuple[Ints, Ints]:
        """The size and turn of the next draws, by highest averages, as seats go to parties."""
        shares = np.maximum(self.shares / self.shares.max(), 1e-30)
        if self._paired:
            shares[len(shares) // 2] /= 1 + len(shares) % 2  # a middle pair holds two of its size
        left = self._capacity - self._taken
        count, horizon = int(min(count, left.sum())), count / shares.sum()
        due = np.zeros_like(left)
        while due.sum() < count:
            due = (np.ceil(horizon * shares - self._phase) - self._taken).clip(0, left)
            horizon *= 2
        sizes, turns = self._listed(due)
        first = np.argsort((turns + self._phase[sizes]) / shares[sizes], kind="stable")[:count]
        return sizes[first], turns[first]

    def _listed(self, counts: Floats) -> tuple[Ints, Ints]:
        """The size of each of the next `counts` draws by size, and its turn within that size."""
        sizes = np.repeat(np.arange(len(counts)), counts.astype(int))
        offsets = (self._taken + counts - counts.cumsum()).astype(int)
        return sizes, np.arange(len(sizes)) + offsets[sizes]

    def _evaluate(self, sizes: Ints, turns: Ints) -> None:
        n = self._game.n
        self._taken += np.bincount(sizes, minlength=n + 1)
        for rows in batches(len(sizes), n):
            masks = self._coalitions(sizes[rows], turns[rows])
            self._game(with_complements(masks) if self._paired else masks)

    def _coalitions(self, sizes: Ints, turns: Ints) -> Masks:
        n, small = self._game.n, self._slot[sizes] >= 0
        masks = np.zeros((len(sizes), n), bool)
        masks[~small] = coalitions_of_size(self._rng, n, sizes[~small])
        rows, slots = np.flatnonzero(small), self._slot[sizes[small]]
        ranks = (self._starts[slots] + turns[small] * self._strides[slots]) % self._lengths[slots]
        for reached, members in _unrank(ranks, np.minimum(sizes, n - sizes)[small], n):
            masks[rows[reached], self._players[slots[reached], members]] = True
        masks[small & (2 * sizes > n)] ^= True
        return masks


def _stride(length: int) -> int:
    """A step that visits every rank once and spreads them evenly."""
    stride = round(length * GOLDEN_STEP)
    while math.gcd(stride, length) != 1:
        stride += 1
    return stride


def _unrank(ranks: Ints, sizes: Ints, n: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield (rows, one more member of each), by the combinatorial number system.

    The first half of a middle layer's ranks leaves out the last player: one of each pair.
    """
    binomials = [np.ones(n)]
    for _ in range(sizes.max(initial=0)):
        binomials.append(binomials[-1].cumsum() - binomials[-1])
    left = ranks.astype(float)
    for size in range(len(binomials) - 1, 0, -1):
        rows = np.flatnonzero(sizes >= size)
        members = binomials[size].searchsorted(left[rows], side="right") - 1
        left[rows] -= binomials[size][members]
        yield rows, members
