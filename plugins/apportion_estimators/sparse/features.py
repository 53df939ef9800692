"""Functions of a coalition whose values are known, from which each output's game is built."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from attrs import field, frozen

from apportion import Aggregator, Floats, Ints, Masks

_BUMPS = 6
_SMALLEST_SHARE = 0.08  # below this share of the players, sizes count as alike


class Rule(NamedTuple):
    """Players who need each other or, if not `needs_all`, any one of whom is enough."""

    needs_all: bool
    members: tuple[int, ...]

    def holds(self, masks: Masks) -> Masks:
        present = masks[:, self.members]
        return np.asarray(present.all(1) if self.needs_all else present.any(1))


@lru_cache(maxsize=4)
def size_curves(n: int, width: float, count: int = _BUMPS) -> Floats:
    """The main shapes of a smooth function of size, with variance about 1: (n + 1, count).

    Smooth means on a log scale, since the first few players change a context the most.
    """
    scale = np.log1p(np.arange(n + 1) / n / _SMALLEST_SHARE)
    bumps = np.exp(-(((scale[:, None] / scale[-1] - np.linspace(0, 1, _BUMPS)) / width) ** 2))
    bumps /= np.linalg.norm(bumps, axis=1, keepdims=True)
    return np.asarray(bumps @ np.linalg.eigh(bumps.T @ bumps).eigenvectors[:, -count:])


@frozen(eq=False)
class Features:
    """In order: players, rules, curves of size, pairs, and leaders' effects that vary with size."""

    n: int
    trends: Floats
    slopes: Floats
    rules: Sequence[Rule] = ()
    pairs: Ints = field(factory=lambda: np.zeros((2, 0), int))
    leaders: Ints = field(factory=lambda: np.zeros(0, int))

    @classmethod
    def of_players(cls, n: int) -> Features:
        return cls(n, size_curves(n, 0.3), size_curves(n, 0.5, 3))

    def at(self, masks: Masks) -> Floats:
        """Shape (len(masks), features)."""
        sizes, centred = masks.sum(1), masks - 0.5
        relative = masks[:, self.leaders] - sizes[:, None] / self.n
        return np.column_stack(
            [
                centred,
                *(rule.holds(masks) - 0.5 for rule in self.rules),
                self.trends[sizes],
                4 * centred[:, self.pairs[0]] * centred[:, self.pairs[1]],
                *(relative * curve[:, None] for curve in self.slopes[sizes].T),
            ]
        )

    def values(self, aggregator: Aggregator) -> Floats:
        """Each player's value in every feature after the players' own: (features - n, n)."""
        n, chances = self.n, aggregator.size_probabilities(self.n)
        rules = np.zeros((len(self.rules), n))
        for row, (needs_all, members) in zip(rules, self.rules, strict=True):
            row[list(members)] = aggregator.size_probabilities(len(members))[-1 if needs_all else 0]
        trends = np.outer(chances @ np.diff(self.trends, axis=0), np.ones(n))
        pairs = np.zeros((self.pairs.shape[1], n))
        pairs[np.arange(len(pairs)), self.pairs] = 2 * np.diff(aggregator.size_probabilities(2))

        others, before, after = np.arange(n)[:, None], self.slopes[:-1], self.slopes[1:]
        by_size = chances @ (others * before - (others + 1) * after) / n
        own = chances @ after + by_size
        rest = chances @ (others / (n - 1) * (after - before)) + by_size
        is_own = self.leaders[:, None] == np.arange(n)
        slopes = [np.where(is_own, *both) for both in zip(own, rest, strict=True)]
        return np.vstack([rules, trends, pairs, *slopes])
