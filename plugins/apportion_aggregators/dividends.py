"""Interaction indices, as ways to share out Harsanyi dividends.

A coalition's dividend, or Moebius coefficient, is what it earns beyond all of its subsets. Each
index gives a term a fixed share of the dividend of every coalition that holds the term.
"""

import math
import sys
from abc import ABC, abstractmethod
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate, combinations, pairwise
from typing import ClassVar

import numpy as np

from apportion import ConfigError, Estimate, Floats, Game, Terms, log_binomials

MAX_TERMS = 2**20
_ROUNDING = 1e-12


class DividendIndex(ABC):
    """A subclass only says what the shares are."""

    max_order: ClassVar[int] = sys.maxsize

    @abstractmethod
    def share(self, size: int, whole: int, order: int) -> Fraction:
        """What a term of `size` players gets of the dividend of `whole` players that hold it."""

    def term_weights(self, n: int, size: int, order: int) -> Floats:
        """The weight of a term's mean difference over coalitions of 0, 1, ... n - size others."""
        return _term_weights(self, n, size, order).copy()

    def exact(self, game: Game) -> Estimate:
        members = listed_terms(game.n, game.order)
        table, n = game.table(), game.n
        sizes = np.bitwise_count(np.arange(2**n, dtype=np.uint32))
        bits, dividends = [1 << player for player in range(n)], table - table[0]
        for player in range(n):
            halves = dividends.reshape(-1, 2, 2**player, table.shape[1])
            halves[:, 1] -= halves[:, 0]

        def terms_of(size: int, order: int) -> Floats:
            shares = [self.share(size, whole, order) for whole in range(size, n + 1)]
            sums = dividends * np.array([0] * size + shares, float)[sizes][:, None]
            for player in range(n):
                halves = sums.reshape(-1, 2, 2**player, table.shape[1])
                halves[:, 0] += halves[:, 1]
            return np.asarray(sums[list(map(sum, combinations(bits, size)))])

        levels = [terms_of(size, game.order) for size in range(1, min(game.order, n) + 1)]
        return self._estimate(game, terms_of(1, 1), members, np.concatenate(levels))

    def _estimate(
        self, game: Game, values: Floats, members: list[tuple[int, ...]], terms: Floats
    ) -> Estimate:
        """Leaves out the terms that are zero but for rounding."""
        kept = (np.abs(terms) > _ROUNDING * game.payoff_range()).any(1)
        members = [members[row] for row in np.flatnonzero(kept)]
        sizes = range(1, min(game.order, game.n) + 1)
        gains = {size: self._noise_gain(game.n, size, game.order) for size in sizes}
        by_term = np.array([gains[len(term)] for term in members]).reshape(-1, 1)
        return Estimate(
            values,
            terms=Terms(members, terms[kept], np.zeros_like(terms[kept])),
            unit_noise=Estimate(
                values,
                np.full_like(values, self._noise_gain(game.n, 1, 1)),
                terms=Terms(members, terms[kept], by_term),
            ),
        )

    def _noise_gain(self, n: int, size: int, order: int) -> float:
        squares = self.term_weights(n, size, order) ** 2 @ np.exp(-log_binomials(n - size))
        return math.sqrt(2**size * squares)


def listed_terms(n: int, order: int) -> list[tuple[int, ...]]:
    """Every set of up to `order` players, the smaller first."""
    sizes = range(1, min(order, n) + 1)
    if any(total > MAX_TERMS for total in accumulate(math.comb(n, size) for size in sizes)):
        raise ConfigError(
            f"{n:,} players have more than {MAX_TERMS:,} terms of order {order:,}, the limit for "
            "exact ones. Lower the order."
        )
    return [term for size in sizes for term in combinations(range(n), size)]


@lru_cache(maxsize=64)
def _term_weights(index: DividendIndex, n: int, size: int, order: int) -> Floats:
    """The shares' repeated differences. In floats they would cancel to nothing, so in integers."""
    shares = [index.share(size, whole, order) for whole in range(size, n + 1)]
    unit, others = math.lcm(*(share.denominator for share in shares)), n - size
    row, weights = [int(share * unit) for share in shares], []
    for present in range(others, -1, -1):
        weights.append(row[-1] * math.comb(others, present) / unit)
        row = [low - high for low, high in pairwise(row)]
    return np.array(weights[::-1])
