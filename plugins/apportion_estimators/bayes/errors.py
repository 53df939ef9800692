"""The variance of an estimate, as one formula:

    (posterior variance + disagreement between kernels + drift between rounds)
        * heavy tails * steps
        + what the rows cannot identify

The posterior variance would be all of it if the kernel were known. Sampled kernels show what its
parameters leave open, and the latest rounds show what the model's whole form gets wrong. All three
are mean squares, which run low when a few coalitions carry the misses; the kurtosis of the misses
says by how much. They also run low for a payoff that moves in steps, such as a vote, since the
model has no steps. The last part matters with fewer rows than players, where a kernel can explain
every payoff by the wrong few players. The weights are in `Tuning`.
"""

from collections.abc import Sequence

import numpy as np

from apportion import Floats

from ..common import FEWEST_ROWS_FOR_ERRORS
from .posterior import Posterior
from .tuning import Tuning

_NORMAL_KURTOSIS = 3
_NORMAL_MEDIAN_SIZE = 0.6745


def standard_errors(
    posterior: Posterior,
    variances: Floats,
    by_kernel: Floats,
    by_round: Sequence[Floats],
    tuning: Tuning,
) -> Floats:
    """Errors of shape (indices, outputs), from the posterior's `variances` of those indices.

    `by_kernel` has their means under each kernel, and `by_round` those of some of them in each of
    the latest rounds. Both are averaged over the indices: a few kernels or rounds say little about
    any one of them.
    """
    # Payoffs that have never differed show nothing about those to come.
    shown = (posterior.scale > 0) & (len(posterior.x) >= FEWEST_ROWS_FOR_ERRORS)
    unit = np.where(shown, posterior.scale, np.nan)
    within = variances[:, None]
    variance = tuning.posterior_weight * within
    if len(by_kernel) > 1:
        variance = variance + tuning.disagreement_weight * (by_kernel / unit).var(0).mean(0)
    else:
        variance = variance + within  # about what kernels add where they can be afforded
    if len(by_round) > 1:
        moves = np.diff(np.array(by_round) / unit, axis=0)
        variance = variance + tuning.drift_weight * (moves**2).mean((0, 1))
    kurtosis = ((posterior.innovations / unit) ** 4).mean(0)
    heavy_tails = np.maximum(kurtosis / _NORMAL_KURTOSIS, 1) ** tuning.tail_power
    levels = 1 + np.count_nonzero(np.diff(np.sort(posterior.payoffs, axis=0), axis=0), axis=0)
    steps = 1 + tuning.step_weight / levels
    return np.asarray(np.sqrt(variance * heavy_tails * steps) * unit)


def unidentified_errors(values: Floats, shares: Floats, beyond: float, tuning: Tuning) -> Floats:
    """The share of each value that no row shows, times the size of an ordinary player's value.

    The rows fail to tell `shares` of each player from the others, and `beyond` of the weight lies
    at sizes that they do not reach. A trend is a good guide a little way out, so that is squared.
    """
    # Estimates are shrunk by what the rows miss, so true values are larger.
    usual = np.median(np.abs(values), axis=0) / _NORMAL_MEDIAN_SIZE / (1 - shares).mean() ** 0.5
    return np.outer(np.hypot(shares, beyond**2) * tuning.unidentified_weight**0.5, usual)
