"""Small things that the methods, the regressions and the Gaussian process share."""

from collections.abc import Iterator

import numpy as np
from attrs import evolve

from apportion import Aggregator, Estimate, Floats

ROUNDING = 1e-10
"""Differences below this share of the largest payoff show nothing about the game."""
ENOUGH_TO_TRUST = 30
"""A perfect fit counts as evidence once this many samples could have spoilt it."""
FEWEST_ROWS_FOR_ERRORS = 6
"""With fewer, a model's errors are NaN."""
GOLDEN_STEP = (5**0.5 - 1) / 2
"""Its multiples, modulo 1, lie evenly however many there are."""
_LEVELS = 2**26


def is_symmetric(aggregator: Aggregator, n: int) -> bool:
    """Whether values depend only on v(S) - v(N - S), as Shapley's and Banzhaf's do."""
    chances = aggregator.size_probabilities(n)
    return bool(np.allclose(chances, chances[::-1], rtol=1e-6, atol=1e-12))


def with_pairs(estimate: Estimate, pairs: Floats, errors: Floats) -> Estimate:
    """Add interactions and their errors, which are in the order of `np.triu_indices`."""
    n, outputs = estimate.values.shape
    first, second = np.triu_indices(n, 1)
    square = np.zeros((2, n, n, outputs))
    square[:, first, second] = square[:, second, first] = pairs, errors
    return evolve(estimate, interactions=square[0], interaction_errors=square[1])


def quantised(gains: Floats) -> tuple[Floats, Floats]:
    """Each column in whole steps, and the size of its step, signed so that it first moves up.

    A scaled or negated game gives the same bits. Greedy choices would otherwise blow rounding
    errors up into another design. No column may be all zeros.
    """
    spans = np.abs(gains).max(0)
    steps = np.round(gains / spans * _LEVELS)
    signs = np.sign(steps[(steps != 0).argmax(0), np.arange(steps.shape[1])])
    return steps * signs + 0.0, signs * spans / _LEVELS  # adding 0 turns -0 into 0


def batches(count: int, width: int, cells: int = 2**24) -> Iterator[slice]:
    """Slices of `count` rows, each small enough to hold at `width` cells a row."""
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
