"""Shapley values of many training rows, by regression along the learning curve.

A row's value is the mean, over sizes, of what it adds to a subset of that size. Scores vary most
between small subsets, so sizes are drawn evenly on a log scale. What a row adds, relative to the
scores' spread, changes slowly on that scale. So one ridge regression, with a few smooth terms for
each row, lets every fit speak for every row at every size. An unbiased estimate from the
residuals then corrects the result, as far as it stands out from its own noise, and gives errors.
"""

from collections.abc import Iterator

import numpy as np
from attrs import frozen
from scipy.sparse.linalg import LinearOperator, cg

from apportion import (
    Aggregator,
    ConfigError,
    Estimate,
    Floats,
    Game,
    Ints,
    Masks,
    Problem,
    coalitions_of_size,
    is_efficient,
)

_GOLDEN = (5**0.5 - 1) / 2
_TERMS = np.array([0.89, 0.42, 0.16, 0.06])
"""The prior sizes of a row's terms, which are cosines of the log size."""
_MAX_KNOTS, _SAMPLES_PER_KNOT = 24, 30
_CELLS_AT_ONCE = 2**21


@frozen
class LearningCurve:
    """Shapley values of training rows, mostly from small subsets, which are also quick to fit."""

    def plan(self, problem: Problem) -> int:
        if not is_efficient(problem.aggregator, problem.n):
            raise ConfigError("LearningCurve estimates Shapley values only. Use auto or leverage.")
        return max(problem.budget, min(_SAMPLES_PER_KNOT, 1 << problem.n))

    def __call__(
        self, game: Game, aggregator: Aggregator, rng: np.random.Generator
    ) -> Iterator[Estimate]:
        if game.covers_table:
            yield game.exact(aggregator)
            return
        reach = np.cumsum(1 / np.arange(4, game.n + 3))
        turn, at_once = rng.random(), _CELLS_AT_ONCE // game.n + 1
        for count in game.rounds():
            for start in range(0, count, at_once):
                turns = (turn + _GOLDEN * np.arange(1, min(at_once, count - start) + 1)) % 1
                game(coalitions_of_size(rng, game.n, 1 + reach.searchsorted(turns * reach[-1])))
                turn = turns[-1]
            if game.watched or not game.remaining or game.is_idle:
                yield self.fit(game, aggregator, rng)

    def fit(self, game: Game, aggregator: Aggregator, rng: np.random.Generator) -> Estimate:
        masks, payoffs = game.seen()
        share = (payoffs[1] - payoffs[0]) / game.n
        if len(masks) < _SAMPLES_PER_KNOT:
            return Estimate(np.tile(share, (game.n, 1)))
        sample = _Sample(masks[2:])
        fits = [sample.differences(column[2:] - column[0]) for column in payoffs.T]
        differences, errors = np.transpose(fits, (1, 2, 0))
        return Estimate(share + differences, errors, method="learning_curve")


class _Sample:
    """Subsets, as memberships that are centred within their size and have length 1."""

    def __init__(self, masks: Masks) -> None:
        count, n = self.count, self.n = masks.shape
        self._masks, self._sizes = masks, masks.sum(1)
        all_sizes = np.arange(1, n)
        self._at = self._sizes - 1
        self._lengths = np.sqrt(all_sizes * (n - all_sizes) / n)
        place = np.log((all_sizes + 1) / 2) / np.log(max(n, 3) / 2)
        self._terms = _TERMS * np.cos(np.pi * place[:, None] * np.arange(len(_TERMS)))
        knots = min(_MAX_KNOTS, count // _SAMPLES_PER_KNOT + 1)
        self._hats = (1 - np.abs(place[:, None] * (knots - 1) - np.arange(knots))).clip(0)
        self._weights = _size_weights(self._sizes, 1 / self._lengths)

    def differences(self, scores: Floats) -> tuple[Floats, Floats]:
        """How each value differs from the mean value, and its standard error."""
        n, hats, terms = self.n, self._hats[self._at], self._terms[self._at]
        noise = scores - hats @ np.linalg.lstsq(hats, scores)[0]
        if (scale := np.abs(noise).max()) <= 1e-10 * np.abs(scores).max():
            return np.zeros(n), np.full(n, np.nan)
        local = (noise / scale) ** 2 @ hats / hats.sum(0).clip(1e-9)
        spread = scale * np.sqrt(self._hats @ local + 1e-6)
        targets = noise / spread[self._at]

        moments = self._gather(terms * targets[:, None])
        ridge = self._ridge(moments, targets, terms)

        def gram_times(flat: Floats) -> Floats:
            slopes = flat.reshape(moments.shape)
            return np.ravel(self._gather(terms * self._fitted(slopes)[:, None]) + ridge * slopes)

        gram = LinearOperator((moments.size, moments.size), gram_times, dtype=float)
        slopes = cg(gram, moments.ravel(), rtol=1e-4, maxiter=100)[0].reshape(moments.shape)
        smooth = slopes @ ((spread / self._lengths) @ self._terms) / (n - 1)

        residuals = (targets - self._fitted(slopes)) * spread[self._at] * self._weights
        correction = self._gather(residuals[:, None])[:, 0]
        variances = self._gather(residuals[:, None] ** 2, power=2)[:, 0]
        trust = max(0, 1 - float(variances.sum()) / max(float((correction**2).sum()), 1e-300))
        # A fit makes its own residuals look smaller than those of new subsets would be.
        strengths = np.linalg.eigvalsh(terms.T @ terms) / n
        used = n * (strengths / (strengths + ridge)).sum()
        variances *= (1 + used / self.count) ** 2
        return smooth + trust * correction, np.sqrt(variances + ((1 - trust) * correction) ** 2)

    def _ridge(self, moments: Floats, targets: Floats, terms: Floats) -> float:
        """Noise over signal, from how far overlapping subsets agree (Haseman and Elston, 1972)."""
        own = (terms**2).sum(1)
        agreement = (moments**2).sum() - own @ targets**2
        signal = agreement * (self.n - 1) / (((terms.T @ terms) ** 2).sum() - own @ own)
        return float(1 / np.clip(signal, 0.1, 0.95) - 1)

    def _blocks(self) -> Iterator[tuple[slice, Floats]]:
        step = _CELLS_AT_ONCE // self.n + 1
        for start in range(0, self.count, step):
            rows = slice(start, start + step)
            block = self._masks[rows] - self._sizes[rows, None] / self.n
            block /= self._lengths[self._at[rows], None]
            yield rows, block

    def _fitted(self, slopes: Floats) -> Floats:
        by_term = np.concatenate([block @ slopes for _, block in self._blocks()])
        return np.asarray((by_term * self._terms[self._at]).sum(1))

    def _gather(self, columns: Floats, power: int = 1) -> Floats:
        return np.asarray(sum((block**power).T @ columns[rows] for rows, block in self._blocks()))


def _size_weights(sizes: Ints, by_size: Floats) -> Floats:
    """Each subset's part of its size's weight. An unseen size passes its own to the nearest."""
    seen, places, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    nearest = np.searchsorted((seen[1:] + seen[:-1]) / 2, np.arange(1, len(by_size) + 1))
    return np.asarray((np.bincount(nearest, by_size) / counts)[places])
