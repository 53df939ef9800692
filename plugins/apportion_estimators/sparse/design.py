"""Which coalitions to evaluate next."""

import numpy as np
from numpy.random import Generator

from apportion import Floats, Ints, Masks, coalitions_of_size

from ..common import GOLDEN_STEP
from ..threads import on_one_thread
from .features import Rule
from .model import SparseModel, roughness
from .tuning import TUNING

_SILVER_STEP = 2**0.5 - 1  # spreads points as the golden step does, and out of step with it
_MOST_OUTPUTS = 24


def splitting(n: int, done: int, count: int, rng: Generator) -> Masks:
    """With no model: each coalition splits every group that the earlier ones left together."""
    masks, groups = np.zeros((count, n), bool), np.zeros(n, int)
    for mask, size in zip(masks, _sizes(n, done, np.zeros(count)), strict=True):
        order = np.lexsort((rng.random(n), rng.permutation(n)[groups]))
        mask[order[((np.arange(size) + rng.random()) * n / size).astype(int)]] = True
        groups = np.unique(2 * groups + mask, return_inverse=True)[1]
    return masks


@on_one_thread
def propose(model: SparseModel, count: int, rng: Generator) -> Masks:
    """For each size that is due, the one of a few random coalitions that most cuts the variance.

    A smaller `count` gives a prefix of the same coalitions.
    """
    n, done = model.n, len(model.masks) - 2
    which = np.argsort(-(model.importance * model.noise).round(9), kind="stable")[:_MOST_OUTPUTS]
    design, inverse = model.design, model.inverse[which]
    variances, rules = model.variances[which, None], model.strong_rules()
    picks: list[Masks] = []
    for size in _sizes(n, done, _leanings(model, count)):
        pool = _candidates(size, rules, np.vstack([model.masks, *picks]), rng)
        features = model.features.at(pool)
        cross = model.covariance(features, design, which)
        known = cross @ inverse
        doubts = model.covariance(features, features, which).diagonal(axis1=1, axis2=2)
        doubts = doubts + np.outer(model.noise[which], roughness(pool)) - np.vecdot(known, cross)
        gains = model.to_values((features - known @ design) * variances)
        scores = model.importance[which] @ (np.vecdot(gains, gains) / doubts)
        best = int((scores / scores.max()).round(6).argmax())
        picks.append(pool[best])
        # The inverse with one more row, which needs no payoff.
        border = np.column_stack([known[:, best], -np.ones(len(which))])
        inverse = np.pad(inverse, ((0, 0), (0, 1), (0, 1)))
        inverse += border[:, :, None] * (border / doubts[:, best, None])[:, None]
        design = np.vstack([design, features[best]])
    return np.array(picks)


def may_lack_a_member(rule: Rule, seen: Masks) -> bool:
    """Whether one more could have gone along with the others in every row that meets the rule."""
    shares = seen[2:][rule.holds(seen[2:]) == rule.needs_all].mean(1)
    return bool(np.prod(shares if rule.needs_all else 1 - shares) > TUNING.hidden_member)


def _candidates(size: int, rules: list[Rule], seen: Masks, rng: Generator) -> Masks:
    """Random coalitions of a size or, now and then, ones that put a doubtful rule to the test.

    A rule shows its members only in the rows that meet it: all present, or for `any`, all absent.
    """
    pool = coalitions_of_size(rng, seen.shape[1], [size] * TUNING.candidates)
    for rule in rules:
        is_rare = (rule.holds(seen[2:]) == rule.needs_all).mean() < TUNING.rule_rows
        if (is_rare or may_lack_a_member(rule, seen)) and rng.random() < TUNING.rule_tests:
            pool[:, rule.members] = rule.needs_all
            if rng.random() < 1 / 3:  # it may also have a member too many
                pool[np.arange(len(pool)), rng.choice(rule.members, len(pool))] ^= True
            break
    return pool


def _leanings(model: SparseModel, count: int) -> Floats:
    """For each new row, how far one output runs ahead of the share of players, in log-odds.

    Players who repeat each other put it ahead, and show themselves in smaller coalitions. Those
    who need each other hold it back, and need larger ones. Outputs take turns, by their
    gains and by how far they are out.
    """
    gains, rows = model.outputs[:, 1:] - model.outputs[:, :1], len(model.masks) - 2
    whole, share = np.maximum(gains[:, :1], 1e-9), model.masks[2:].mean()
    reached = ((gains[:, 1:] / whole).clip(0, 1).sum(1) + 2 * share) / (rows + 2)
    leanings = _log_odds(reached) - _log_odds(share)
    turns = np.cumsum(model.importance * whole[:, 0] ** 2 * (1 + leanings**2))
    due = np.searchsorted(turns, turns[-1] * ((rows + np.arange(count)) * _SILVER_STEP % 1))
    return np.asarray(leanings[due])


def _sizes(n: int, done: int, leanings: Floats) -> Ints:
    """Close to one share of the players at first, and spread more widely as rows come in."""
    rows = done + np.arange(len(leanings))
    centres = 1 / (1 + np.exp(TUNING.steering * leanings - _log_odds(TUNING.density)))
    reach = rows / (rows + TUNING.spreading * np.log2(n))
    shares = centres + reach * (TUNING.largest_share * (rows * GOLDEN_STEP % 1) - centres)
    return np.asarray((n * shares).round().clip(1, n - 1), int)


def _log_odds(share: Floats | float) -> Floats:
    return np.asarray(np.log(share / (1 - share)))
