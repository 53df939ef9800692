"""Which coalitions to evaluate next."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg.blas import dger

from apportion import (
    Floats,
    Game,
    Masks,
    all_coalitions,
    coalitions_of_size,
    first_occurrences,
    with_complements,
)

from .indices import Indices
from .kernel import JITTER
from .posterior import Posterior
from .terms import signs
from .tuning import Tuning

LARGE_GAME_ROUND = 64
"""The first rounds grow with the players, up to this many coalitions."""
_SPARE_ROWS = 16


def candidates(game: Game, shares: Floats, count: int, rng: np.random.Generator) -> Masks:
    """Unknown coalitions and their complements, with sizes 0 to n drawn by `shares`."""
    n = game.n
    if 2**n <= game.spent + 2 * count:
        pool = rng.permutation(all_coalitions(n))
        return pool[~game.knows(pool)]
    half = coalitions_of_size(rng, n, rng.choice(n + 1, 2 * count + game.spent, p=shares))
    return unknown_pairs(game, half)[:count]


def unknown_pairs(game: Game, half: Masks) -> Masks:
    """These coalitions, each beside its complement, without repeats and those already known."""
    masks = with_complements(half)
    masks = masks[first_occurrences(masks)]
    return np.asarray(masks[~game.knows(masks)])


def round_size(game: Game, tuning: Tuning) -> int:
    """It does not depend on the budget, so a larger one extends a smaller one's sample."""
    least = min(tuning.least_round * game.n, LARGE_GAME_ROUND)
    return math.ceil(max(least, tuning.growth * game.spent))


def choose(
    posterior: Posterior, targets: Sequence[Indices], pool: Masks, count: int, limit: int
) -> Masks:
    """Greedily, the `count` rows of `pool` that most cut the summed variance of the targets.

    It stops after `limit` of them, so a smaller budget takes a prefix of a larger one's picks.
    """
    kernel, z = posterior.kernel, signs(pool)
    known = posterior.whiten(kernel.covariance(z, posterior.x).T)
    gains = np.hstack(
        [kernel.index_covariance(z, some) - known.T @ posterior.explained(some) for some in targets]
    )
    variances = kernel.variance(z)
    floor = JITTER * variances + kernel.nugget.variance(z)
    variances -= np.einsum("ij,ij->j", known, known)

    picks: list[int] = []
    covariances: dict[int, Floats] = {}
    factors = np.empty((min(count, limit, len(pool)), len(pool)))
    for done, factor in enumerate(factors):
        variances = np.maximum(variances, floor)
        scores = np.einsum("ij,ij->i", gains, gains) / variances
        scores[picks] = -1
        picks.append(best := int(scores.argmax()))
        if best not in covariances:
            # Only the rows of likely picks are worth computing, and they are cheaper together.
            scores[list(covariances)] = -1
            likely = np.argsort(-scores, kind="stable")[: count - done + _SPARE_ROWS]
            rows = kernel.covariance(z[likely], z) - known[:, likely].T @ known
            covariances.update(zip(likely.tolist(), rows, strict=True))
        spread = variances[best] ** 0.5
        factor[:] = (covariances.pop(best) - factors[:done, best] @ factors[:done]) / spread
        gains = dger(-1 / spread, gains[best].copy(), factor, a=gains.T, overwrite_a=True).T
        variances -= factor**2
    return pool[picks]
