"""Which coalitions to evaluate next."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.blas import dger

from apportion import Floats, Game, Masks, all_coalitions, coalitions_of_size, pack

from .indices import Indices
from .kernel import JITTER
from .posterior import Posterior
from .terms import signs

_SPARE_ROWS = 16


def candidates(game: Game, shares: Floats, count: int, rng: np.random.Generator) -> Masks:
    """Unknown coalitions and their complements, with sizes 0 to n drawn by `shares`."""
    n = game.n
    if 2**n <= game.spent + 2 * count:
        pool = rng.permutation(all_coalitions(n))
        return pool[~game.knows(pool)]
    half = coalitions_of_size(rng, n, rng.choice(n + 1, 2 * count + game.spent, p=shares))
    pool = np.stack([half, ~half], axis=1).reshape(-1, n)
    _, firsts = np.unique(pack(pool), return_index=True)
    pool = pool[np.sort(firsts)]
    return np.asarray(pool[~game.knows(pool)][:count])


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
