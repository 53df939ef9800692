"""Finds the rules that explain what the smooth terms cannot.

This is stepwise selection by marginal likelihood, after Tipping and Faul (2003). In the whitened
coordinates of a posterior without rules, adding a rule is ordinary regression.
"""

import numpy as np

from apportion import Floats, Ints

from .posterior import Posterior
from .rules import Rules, holding
from .tuning import TUNING, Tuning

_PASSES, _DEPTH, _BEAM = 4, 3, 100
_MOST_ADDED = 50


def find_rules(smooth: Posterior, y: Floats, tuning: Tuning = TUNING) -> Rules:
    x, target = smooth.x, smooth.whiten(y)
    rows, n = x.shape
    literals, columns = np.zeros((0, n)), np.zeros((rows, 0))
    variances: Floats = np.zeros(0)
    bar = 2 * np.log(tuning.rules_tried * n)  # the best score that chance gives so many candidates
    for _ in range(_PASSES if rows > tuning.rule_rows * n and y.any() else 0):
        basis = np.linalg.qr(np.vstack([columns, np.diag(variances**-0.5)])).Q[:rows]
        pull = smooth.whiten(target - basis @ (basis.T @ target), "T")
        offered = _promising(x, pull, literals)
        new = smooth.whiten(holding(x, offered))
        picks, added = _forward(np.column_stack([new, target]), basis, bar)
        if not picks:
            break
        literals = np.vstack([literals, offered[picks]])
        columns = np.hstack([columns, new[:, picks]])
        kept, variances = _backward(
            columns, np.r_[variances, added], target, tuning.rule_keep * bar
        )
        literals, columns = literals[kept], columns[:, kept]
    return Rules(literals, variances)


def _promising(x: Floats, pull: Floats, literals: Floats) -> Floats:
    """A beam search from single players, the rules so far and their parts."""
    rule, player = np.nonzero(literals)
    shorter = literals[rule]
    shorter[np.arange(len(rule)), player] = 0
    singles = 1.0 * (_best(np.abs(pull @ x), _BEAM)[:, None] == np.arange(x.shape[1]))
    parents, found = _distinct(np.vstack([literals, shorter, singles, -singles])), [shorter]
    sides = np.array([1, -1])[:, None, None]
    for _ in range(_DEPTH):
        # Each further literal splits a parent's rows, and is scored as a tree scores a split.
        inside = holding(x, parents).T
        count, total = inside.sum(1, keepdims=True) + 1e-9, (inside @ pull)[:, None]
        part = (count + sides * (inside @ x)) / 2
        excess = (total + sides * ((inside * pull) @ x)) / 2 - total * part / count
        scores = excess**2 / (1 + part * (1 - part / count))
        side, parent, player = np.unravel_index(_best(scores.ravel(), 2 * _BEAM), scores.shape)
        parents = parents[parent]
        parents[np.arange(len(parents)), player] = 1 - 2 * side
        found.append(parents := _distinct(parents))
    return _distinct(np.vstack(found))


def _best(scores: Floats, count: int) -> Ints:
    return np.argsort(-scores, kind="stable")[:count]


def _distinct(literals: Floats) -> Floats:
    keys = literals.astype(np.int8).view(f"V{literals.shape[1]}")
    return literals[np.unique(keys, return_index=True)[1]]


def _forward(columns: Floats, basis: Floats, bar: float) -> tuple[list[int], list[float]]:
    """Add the best column while it passes the bar. The last column is the target."""
    known = basis.T @ columns
    gram = columns.T @ columns - known.T @ known
    floor = 1e-9 * (columns**2).sum(0) + 1e-100
    lengths, pulls = gram.diagonal(), gram[-1].copy()
    factors = np.empty((min(_MOST_ADDED, len(columns) // 16), len(gram)))
    picks: list[int] = []
    variances = []
    for done, factor in enumerate(factors):
        lengths = np.maximum(lengths, floor)
        scores = (pulls**2 / lengths)[:-1] * (len(columns) / lengths[-1])
        scores[picks] = 0
        if scores[best := int(scores.argmax())] < bar:
            break
        picks.append(best)
        variances.append(scores[best] / lengths[best])
        factor[:] = gram[best] - factors[:done, best] @ factors[:done]
        factor /= (lengths[best] + 1 / variances[-1]) ** 0.5
        lengths -= factor**2
        pulls -= factor * factor[-1]
    return picks, variances


def _backward(
    columns: Floats, variances: Floats, target: Floats, bar: float
) -> tuple[Ints, Floats]:
    """Drop the worst column while it is under the bar. Returns the rest, with new variances."""
    root = np.linalg.inv(np.linalg.qr(np.vstack([columns, np.diag(variances**-0.5)]), mode="r"))
    covariance, effects = root @ root.T, root @ (root.T @ (target @ columns))
    misses = target - columns @ effects
    scale = (misses @ misses + effects**2 @ (1 / variances)) / len(target)
    kept = np.arange(len(variances))
    while len(kept):
        scores = effects[kept] ** 2 / np.maximum(covariance.diagonal()[kept], 1e-100) / scale
        if scores.min() >= bar:
            break
        worst = kept[scores.argmin()]
        share = covariance[worst] / covariance[worst, worst]
        effects = effects - share * effects[worst]
        covariance = covariance - np.outer(share, covariance[worst])
        kept = kept[kept != worst]
    return kept, (effects**2 / scale + covariance.diagonal())[kept].clip(1e-100, 1e3)
