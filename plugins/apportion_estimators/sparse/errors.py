"""Standard errors of a sparse fit.

Its posterior knows only the explanations that it tried, and is surest where it is most wrong: of
players that it left out. The other terms allow for that.
"""

from collections.abc import Sequence

import numpy as np

from apportion import Estimate, Floats

from ..common import FEWEST_ROWS_FOR_ERRORS
from ..threads import on_one_thread
from .fit import SparseFit
from .stopping import judged
from .tuning import TUNING

_MOST_DOUBT = 0.4
_MOST_SOURCES = 3


@on_one_thread
def estimate_of(
    fit: SparseFit | None, shape: tuple[int, ...], taken_out: Sequence[Floats] = ()
) -> Estimate:
    """Errors are NaN with too few rows, and for payoffs that have never differed."""
    if fit is None:
        return Estimate(np.zeros(shape), np.full(shape, np.nan), method="sparse")
    is_known = fit.mixing.any(0) & (len(fit.masks) >= FEWEST_ROWS_FOR_ERRORS)
    errors = np.where(is_known, np.sqrt(_variances(fit, taken_out)), np.nan)
    return Estimate(fit.scale * fit.values, fit.scale * errors, method="sparse")


def _variances(fit: SparseFit, taken_out: Sequence[Floats]) -> Floats:
    """Shape (n, k): a part of each player's own, and a part that all share."""
    model, mixing, squares = fit.model, fit.mixing, fit.values**2
    m, n = fit.masks.shape
    rows = m + TUNING.draft_worth * fit.drafted * model.draft_trust**2
    posterior = model.value_variances().T @ mixing**2
    swing = ((model.swing.transpose(0, 2, 1) @ mixing) ** 2).mean(0)
    misses = ((model.left_out_misses().T[2:] @ mixing) ** 2).sum(0) / m
    # Weak tokens are mostly noise, so parts take the whole answer's relative variance.
    # In an answer, a set of substitutes counts as if it were merged into a few sources.
    merged = sum((members.sum(0) / fit.scale) ** 2 for members in taken_out if fit.has_parts)
    found = squares.sum(0) + merged / _MOST_SOURCES
    doubt = judged(posterior.sum(0) / (found + 1e-300), fit.has_parts).clip(max=_MOST_DOUBT)

    # Rows must outnumber the bits that name an output's sources. An output that moved in few of
    # them, as where players need each other, has a high kurtosis and tells less.
    powers = (model.values**2).sum(1)
    surplus, kurtosis = rows / np.log2(n), (model.outputs**4).mean(1)
    sources = (powers**2 / ((model.values**4).sum(1) + 1e-300)).clip(1, _MOST_SOURCES)
    mistaken = np.exp(-TUNING.mistaken_decay * (surplus / sources) ** 2 / kurtosis)
    overlooked = np.exp(-TUNING.overlooked_decay * surplus / kurtosis)

    own = (
        TUNING.posterior_error * posterior
        + TUNING.swing_error * swing
        + TUNING.relative_error * squares * doubt**0.5
        + TUNING.mistaken_error * ((model.values.T * mistaken**0.5) @ mixing) ** 2
    )
    # Weak effects show in the misses together, so among many players each has a smaller part.
    shared = (
        TUNING.doubt_error * doubt * posterior.mean(0) * m / rows
        + TUNING.miss_error * misses / (rows + n / 10)
        + TUNING.unclaimed_error * (model.unclaimed() @ mixing) ** 2 / n
        + TUNING.overlooked_error * (powers * overlooked) @ mixing**2 / n
    )
    # Such a fit also reads a screening's small coalitions, which tell far less than halves do.
    sizes = fit.masks.mean(1)
    telling = np.mean(4 * sizes * (1 - sizes)) if taken_out and not fit.has_parts else 1
    return np.asarray((own + shared) / max(telling, 1 / m) ** TUNING.small_rows_error)
