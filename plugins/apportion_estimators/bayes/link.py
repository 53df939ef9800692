"""Payoffs that saturate, as probabilities do, are smoother on the scale of log-odds.

A process on that scale has no closed form for values. But it is free to evaluate, so regression
on many of its predictions shows how far its values are from those of the plain process.
"""

from collections.abc import Callable

import numpy as np

from apportion import Aggregator, Floats, Game, Masks

from ..methods.leverage import Leverage
from .posterior import Posterior
from .terms import signs
from .tuning import Tuning

_FEWEST_LEVELS = 8
_PREDICTIONS_PER_ROW = 24
_FADING_ROWS = (384, 1280)


def saturates(y: Floats, n: int, tuning: Tuning) -> bool:
    """Whether payoffs crowd at the ends of their range, and are not a handful of levels."""
    if not 2 * n <= len(y) < _FADING_ROWS[1] or len(np.unique(y)) < _FEWEST_LEVELS:
        return False
    return bool(
        np.mean(np.minimum(y - y.min(), y.max() - y) < tuning.odds_edge * np.ptp(y))
        >= tuning.odds_crowd
    )


def saturation_shift(
    plain: Posterior, refit: Callable[[Floats], Posterior], aggregator: Aggregator, tuning: Tuning
) -> Floats | float:
    """What to add to the values of `plain`, which has one column of payoffs.

    `refit` learns other payoffs for the same coalitions.
    """
    y, (rows, n) = plain.payoffs, plain.x.shape
    low, span, padding = y.min(), np.ptp(y), tuning.odds_padding
    shares = ((y - low) / span + padding) / (1 + 2 * padding)
    odds = refit(np.log(shares / (1 - shares)))

    def payoffs(means: Floats, variances: Floats) -> Floats:
        """The mean of the logistic function of a Gaussian (MacKay, 1992)."""
        damping = np.sqrt(1 + np.pi / 8 * variances[:, None] * odds.scale**2)
        chances = (1 + np.tanh(means / damping / 2)) / 2
        return np.asarray(low + span * (chances * (1 + 2 * padding) - padding))

    # The two are mixed in the proportion that best predicts each row from the others.
    expected = plain.left_out()[0]
    change, miss = (payoffs(*odds.left_out()) - expected)[2:], (y - expected)[2:]
    # The cost grows with the cube of the rows. Fading out keeps the error from jumping.
    fade = np.interp(rows, _FADING_ROWS, (1, 0))
    trust = fade * np.clip(np.vdot(change, miss) / np.vdot(change, change), 0, 1)
    if not trust > tuning.odds_least_weight:
        return 0.0

    def difference(masks: Masks) -> Floats:
        z = signs(masks)
        return np.asarray((payoffs(*odds.forecast(z)) - plain.predict(z)) * ~plain.holds(masks))

    free = Game(difference, n, min(_PREDICTIONS_PER_ROW * rows, 2**n))
    *_, estimate = Leverage()(free, aggregator, np.random.default_rng(rows))
    return np.asarray(trust * estimate.values)
