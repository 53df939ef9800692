"""Values as weighted sums over a fixed set of coalitions, for games that cost nothing to read."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from apportion import (
    Aggregator,
    Floats,
    Masks,
    all_coalitions,
    coalitions_of_size,
    first_occurrences,
    log_binomials,
)


class Quadrature(NamedTuple):
    masks: Masks
    """The first half lacks player 0, and the second holds their complements in the same order."""
    weights: Floats
    """A row for each player's value, then one each for the empty and the grand payoff."""


def quadrature(aggregator: Aggregator, n: int, size: int, rng: Generator) -> Quadrature:
    """Exact if the table has at most `size` rows. A sample of it is exact for additive games."""
    if 2**n <= size:
        half = all_coalitions(n)[::2]
    else:
        sizes = 1 + np.arange(size // 2) % (n - 1)
        drawn = np.vstack([np.zeros((1, n), bool), coalitions_of_size(rng, n, sizes)])
        drawn = np.vstack([drawn, np.eye(n, dtype=bool)])
        drawn ^= drawn[:, :1].copy()
        half = drawn[first_occurrences(drawn)]
    masks = np.vstack([half, ~half])
    sizes = masks.sum(1)
    # Each coalition stands for an equal share of those of its size.
    log_shares = log_binomials(n)[sizes] - np.log(np.bincount(sizes)[sizes])
    chances = np.pad(aggregator.size_probabilities(n), 1)
    log_counts = np.pad(log_binomials(n - 1), 1)
    inside, outside = (
        chances[at] * np.exp(log_shares - log_counts[at]) for at in (sizes, sizes + 1)
    )
    weights = np.where(masks.T, inside, -outside)
    # A regression takes out the sampling error of a game's additive part.
    design = np.column_stack([masks, np.ones(len(masks))])
    scale = np.sqrt(inside + outside)
    fit = np.linalg.pinv(design * scale[:, None]) * scale
    weights += (np.eye(n, n + 1) - weights @ design) @ fit
    return Quadrature(masks, np.vstack([weights, sizes == 0, sizes == n]))
