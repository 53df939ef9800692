"""From the model's draws to values and their errors."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from apportion import CaseEstimate, Floats, Ints, RunningMean, student_factor

from .kernels import covariances
from .model import FactorModel
from .quadrature import Quadrature

_WARM_UP_STEPS, _STEPS_PER_STRENGTHS = 16, 4
# Draws come in spells, between which the variances move, so that errors allow for those too.
_SPELLS, _TUNING_STEPS, _DRAWS_PER_SPELL = 6, 3, 10
_STEPS_PER_DRAW_OF_PASSES = 4  # hidden payoffs move slowly
_WIDENING, _WIDENING_OF_PASSES = 1.15, 1.25  # for games that are not of the model's kinds
_LEAST_CALLS_SHOWN = 6
_JITTER = 1e-9


def warm_up(model: FactorModel) -> None:
    for step in range(1, _WARM_UP_STEPS * (1 + model.is_binary) + 1):
        model.step(tune=True)
        if step % _STEPS_PER_STRENGTHS == 0:
            model.learn_strengths()


def chances_of_passing(model: FactorModel, rng: Generator) -> Floats:
    """For each case and each of the model's coalitions."""
    kernels = np.array([*covariances(model.masks, model.masks, model.strengths)])
    passes = [drawn > 0 for drawn in _draws(model, kernels, rng, spells=2)]
    return np.asarray((np.sum(passes, axis=0) + 0.5) / (len(passes) + 1))


def estimate(
    model: FactorModel, rule: Quadrature, numbers: Ints, calls: Ints, rng: Generator
) -> CaseEstimate:
    """The model's cases are `numbers`, a random sample of all. `calls` has a count for each."""
    size, used, count = len(model.masks), len(numbers), len(calls)
    means, spreads, each = [], [], RunningMean()
    for drawn in _draws(model, _joint_kernels(model, rule), rng, _SPELLS):
        values = (drawn[:, size:] > 0) @ rule.weights.T if model.is_binary else drawn[:, size:]
        each.add(values[None])
        means.append(values.mean(0))
        spreads.append(values.var(0, ddof=1) if used > 1 else values[0] * np.nan)
    widening = _WIDENING_OF_PASSES if model.is_binary else _WIDENING
    within = np.var(means, axis=0)[:-2] * widening**2
    between = np.mean(spreads, axis=0)[:-2] / used * student_factor(used - 1) ** 2
    shown = np.full((2, count, len(within)), np.nan)
    shown[0, numbers] = each.mean[:, :-2]
    shown[1, numbers] = np.nan_to_num(each.std_error[:, :-2]) * len(means) ** 0.5 * widening
    shown[:, calls < _LEAST_CALLS_SHOWN] = np.nan
    mean = np.mean(means, axis=0)
    if np.allclose(rule.weights[:-2].sum(0), rule.weights[-1] - rule.weights[-2]):
        # Such values add up but for the jitter.
        mean[:-2] += (mean[-1] - mean[-2] - mean[:-2].sum()) / len(within)
    own, new = model.unit * np.sqrt([within + between * (1 - used / count), within + between])
    mean, shown = model.unit * mean, model.unit * shown
    return CaseEstimate(mean[:-2], own, new, mean[-2:] + model.offset, shown[0].T, shown[1].T)


def _joint_kernels(model: FactorModel, rule: Quadrature) -> Floats:
    """Among the model's coalitions and then the outputs.

    Values are linear in a payoff, and so can be the outputs themselves. They are not linear in
    what hides behind a pass, so that is drawn for every coalition of the rule.
    """
    masks, size = np.vstack([model.masks, rule.masks]), len(model.masks)
    kernels = covariances(masks, masks, model.strengths)
    if model.is_binary:
        return np.array([*kernels])

    def projected(matrix: Floats) -> Floats:
        return np.vstack([matrix[:size], rule.weights @ matrix[size:]])

    return np.array([projected(projected(kernel).T) for kernel in kernels])


def _draws(model: FactorModel, kernels: Floats, rng: Generator, spells: int) -> Iterator[Floats]:
    """Each case's game at the kernels' points, the first of which are the model's coalitions.

    A draw from the prior, moved to fit what is known, is one from the posterior (Matheron's rule).
    """
    size, points = len(model.masks), kernels.shape[1]
    for _ in range(spells):
        for _ in range(_TUNING_STEPS):
            model.step(tune=True)
        priors = np.tensordot([*model.variances, model.own_variances], kernels, 1)
        jitter = _JITTER * priors.max((1, 2), keepdims=True) * np.eye(points)
        roots = np.linalg.cholesky(priors + jitter)
        for _ in range(_DRAWS_PER_SPELL):
            for _ in range(_STEPS_PER_DRAW_OF_PASSES if model.is_binary else 1):
                model.step()
            shared = roots[:-1] @ rng.normal(size=(len(roots) - 1, points, 1))
            gaps = model.shared[..., None] - shared[:, :size]
            shared += priors[:-1, :, :size] @ (model.precisions @ gaps)
            own = rng.normal(size=(len(model.scales), points)) @ roots[-1].T
            own *= model.scales[:, None] ** 0.5
            own += model.own_weights(own[:, :size]) @ priors[-1, :size]
            yield model.loadings @ shared[..., 0] + own
