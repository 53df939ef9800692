"""Finds sets of players who repeat each other, or need each other."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from apportion import Floats, Masks

from .features import Rule
from .tuning import TUNING

_BEAM = 3
_MOST_MEMBERS = 6
_MOST_RULES = 24
_FEW_OUTPUTS = 4
_ALIKE = 0.9  # the fit cannot choose between features that correlate more than this


def find_rules(
    masks: Masks, outputs: Floats, weights: Floats, chances: Floats, known: list[Rule]
) -> list[Rule]:
    """New rules that explain some output better than any one player does, best first.

    `outputs` has a standardised row for each, and `weights` its players' latest effects. `chances`
    say who is likely to be a member.
    """
    if len(outputs) <= _FEW_OUTPUTS:
        outputs = np.vstack([outputs, *_without_leaders(masks, outputs, weights)])
    scores: dict[Rule, float] = defaultdict(float)
    for needs_all in (False, True):
        for rule, score in _beam_search(masks, outputs, np.log(chances), needs_all):
            scores[rule] += score
    rules = []
    taken = _directions(np.column_stack([masks, *(rule.holds(masks) for rule in known)]))
    for rule in sorted(scores, key=lambda rule: -scores[rule])[: 3 * _MOST_RULES]:
        direction = _directions(rule.holds(masks))
        if np.abs(direction @ taken).max() < _ALIKE:
            rules.append(rule)
            taken = np.column_stack([taken, direction])
    return rules[:_MOST_RULES]


def _without_leaders(masks: Masks, outputs: Floats, weights: Floats) -> Iterator[Floats]:
    """A lone output holds all of a game's sources, and the strongest hide the others' rules."""
    ranks = np.argsort(np.argsort(-np.abs(weights).round(9), axis=1, kind="stable"), axis=1)
    for count in (1, 2, 4):
        rest = outputs - (weights * (ranks < count)) @ (masks - masks.mean(0)).T
        yield rest / (rest.std(1, keepdims=True) + 1e-9)


def _directions(columns: Masks) -> Floats:
    # The two ends differ in every column, so none is constant.
    return np.asarray((columns - columns.mean(0)) / columns.std(0) / len(columns) ** 0.5)


def _beam_search(
    masks: Masks, outputs: Floats, log_chances: Floats, needs_all: bool
) -> Iterator[tuple[Rule, float]]:
    """Grow each output's best rules by a member at a time, while the fit gains enough.

    "Any is present" is "not all are absent", so both kinds narrow down a set of rows.
    """
    (m, n), count = masks.shape, len(outputs)
    meets, targets = (masks == needs_all) * 1.0, outputs if needs_all else -outputs
    each = np.arange(count)[:, None]
    rows, members = np.ones((count, 1, m)), np.zeros((count, 1, 0), int)
    priors = fits = to_beat = np.zeros((count, 1))
    for size in range(1, _MOST_MEMBERS + 1):
        inside, total = rows @ meets, (rows * targets[:, None]) @ meets
        explained = total.clip(0) ** 2 / (inside * (m - inside))
        new_fits = -(m - 2) / 2 * np.log(1 + TUNING.rule_floor - explained)
        new_priors = priors[..., None] + log_chances
        gains = new_fits > fits[..., None] + (TUNING.rule_gain if size > 1 else -np.inf)
        scores = np.where(gains, new_fits + new_priors, -np.inf).reshape(count, -1)
        best = np.argpartition(-scores.round(6), _BEAM, axis=1)[:, :_BEAM]
        (parent, player), scores = np.divmod(best, n), scores[each, best]
        if np.isinf(scores).all():
            return
        rows = rows[each, parent] * meets.T[player]
        members = np.concatenate([members[each, parent], player[..., None]], axis=2)
        priors = new_priors[each, parent, player]
        fits = np.where(np.isinf(scores), np.inf, new_fits[each, parent, player])
        if size == 1:
            to_beat = scores.max(1, keepdims=True).clip(0) - TUNING.rule_margin
            continue
        found = scores > to_beat
        for some, lead in zip(members[found].tolist(), (scores - to_beat)[found], strict=True):
            yield Rule(needs_all, tuple(sorted(some))), lead
