"""The few pieces that every sampler needs.

Draws use the generator row by row, so a longer draw begins with the shorter one, and a run with
a larger budget finds its earlier coalitions in the store.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..contracts import Estimate, Floats, Ints, Masks

if TYPE_CHECKING:
    from .game import Game

_CELLS_AT_ONCE = 2**22


def permutations(rng: np.random.Generator, n: int, count: int) -> Ints:
    """`count` random orders of the players, one a row."""
    return rng.permuted(np.tile(np.arange(n), (count, 1)), axis=1)


def coalitions_of_size(rng: np.random.Generator, n: int, sizes: ArrayLike) -> Masks:
    """One uniformly random coalition for each entry of `sizes`."""
    return rng.permuted(np.arange(n) < np.reshape(sizes, (-1, 1)), axis=1)


def with_complements(masks: Masks) -> Masks:
    """Each coalition, followed by its complement."""
    return np.hstack([masks, ~masks]).reshape(-1, masks.shape[1])


def marginals_along(game: Game, orders: Ints) -> Floats:
    """What each player adds as the players join in each order: shape (len(orders), n, k)."""
    ranks = orders.argsort(axis=1)
    steps, pieces = np.arange(game.n + 1)[:, None], []
    at_once = max(1, _CELLS_AT_ONCE // game.n**2)
    for block in np.split(ranks, range(at_once, len(ranks), at_once)):
        payoffs = game((block[:, None, :] < steps).reshape(-1, game.n))
        gains = np.diff(payoffs.reshape(len(block), game.n + 1, -1), axis=1)
        pieces.append(gains[np.arange(len(block))[:, None], block])
    return np.concatenate(pieces)


class RunningMean:
    """The mean of independent samples and its standard error (Chan, Golub and LeVeque, 1979)."""

    def __init__(self) -> None:
        self.count = 0
        self.mean: Floats = np.zeros(())
        self._squares: Floats = np.zeros(())

    def add(self, samples: Floats) -> None:
        """Take in samples that are stacked along the first axis."""
        added, mean = len(samples), samples.mean(0)
        shift, total = mean - self.mean, self.count + added
        between = shift**2 * self.count * added / total
        self._squares = self._squares + ((samples - mean) ** 2).sum(0) + between
        self.mean, self.count = self.mean + shift * added / total, total

    @property
    def std_error(self) -> Floats:
        """NaN where the samples have not differed: that shows nothing about those to come."""
        varied = self._squares > self.count * (1e-12 * np.abs(self.mean).max()) ** 2
        variance = self._squares / max(self.count * (self.count - 1), 1)
        return np.where(varied, np.sqrt(variance), np.nan)

    def estimate(self) -> Estimate:
        """The estimate, when each sample is an (n, k) array of marginal contributions."""
        return Estimate(self.mean, self.std_error)
