"""Past the rows that the model holds: what it gets wrong on the others."""

import numpy as np

from apportion import Floats, Masks

from ..bayes.terms import signs
from ..common import batches
from .goal import Reading
from .model import GoalModel


def corrected(
    readings: list[Reading], model: GoalModel, masks: Masks, payoffs: Floats, chances: Floats | None
) -> list[Reading]:
    """Each residual counts with its own weight.

    If `chances` has each row's chance of being among the rows, they also speak for those that are
    not (Horvitz and Thompson, 1952), as far as that is surer than the model.
    """
    x = signs(masks)
    residuals = payoffs - model.posterior.predict(x)
    odds = np.zeros((len(x), 1)) if chances is None else (1 / chances - 1)[:, None]
    results = []
    for block, means, errors, gains in readings:
        direct, beyond, scatter, squares = np.zeros((4, *means.shape))
        for rows in batches(len(x), len(block) * block.order, 2**22):
            weights = block.payoff_weights(x[rows]).T
            direct += weights @ residuals[rows]
            beyond += weights @ (residuals[rows] * odds[rows])
            scatter += weights**2 @ (residuals[rows] ** 2 * odds[rows] * (1 + odds[rows]))
            squares += (weights**2).sum(1, keepdims=True)
        unseen = (model.unit_variances(block)[:, None] - gains**2).clip(1e-300)
        doubt = errors**2 * (1 - squares / unseen).clip(1e-12, 1)
        stated = np.nansum(doubt)
        trust = 0 if chances is None else stated / max(stated + scatter.sum(), 1e-300)
        errors = np.sqrt((1 - trust) ** 2 * doubt + trust**2 * scatter)
        means = means + direct + trust * beyond
        results.append(Reading(block, means, errors, np.sqrt(gains**2 + squares)))
    return results
