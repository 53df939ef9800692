"""A large set of players of whom any one is enough, as when a name runs through a document.

Nearly every coalition of a usual size holds one, so only small coalitions show who they are. That
is group testing: a coalition without the effect clears all of its players.
"""

import math
from typing import Self

import numpy as np
from attrs import frozen
from numpy.random import Generator

from apportion import Aggregator, Floats, Game, Masks

from ..bayes.indices import Indices
from ..common import ROUNDING
from .estimator import MOST_ROWS
from .tuning import TUNING

_SMALL_ROWS_PER_PLAYER = 4
_MOST_MEMBERSHIPS = 2**21
_SWEEPS = 40
_LARGEST_LOG_ODDS = 25


@frozen(eq=False)
class Substitutes:
    """As a game of its own: `gains`, times the chance that a coalition holds a member."""

    column: int
    """The output that shows them most clearly."""
    chances: Floats
    """That each player is a member."""
    worth: Floats
    """Each player's share of the gains if it is one."""
    gains: Floats
    spreads: Floats
    """How much the gains differ from one member to the next."""

    @classmethod
    def find(cls, game: Game, aggregator: Aggregator) -> Self | None:
        """In the coalitions so far, if some output has too many for the search for rules."""
        masks, gains = _telling_rows(game)
        levels = _levels(masks, gains)
        blur = _blur(levels)
        blur[: game.has_parts] = np.inf  # a total may mix several sets
        columns = np.flatnonzero(blur <= TUNING.most_blur)
        counts, fits = _fit_of_counts(masks, levels[:, columns] > 0.5)
        few = fits[counts <= TUNING.few_substitutes].max(0)
        columns = columns[fits.max(0) - few > TUNING.substitutes_evidence]
        if not len(columns):
            return None
        steps = np.abs(_usual(masks, gains[:, columns])) / (blur[columns] + TUNING.most_blur)
        return cls.of(game, aggregator, int(columns[(steps / steps.max()).round(6).argmax()]))

    @classmethod
    def of(cls, game: Game, aggregator: Aggregator, column: int) -> Self | None:
        """None unless that output is either on or off, and some set of players explains when."""
        masks, gains = _telling_rows(game)
        levels = _levels(masks, gains[:, [column]])
        if _blur(levels)[0] > TUNING.most_blur:
            return None
        is_on = levels[:, 0] > 0.5
        chances = _membership(masks, is_on)
        if np.mean((_holds_one(masks, chances) > 0.2) < is_on) > TUNING.most_unexplained:
            return None
        steps, spreads = _steps(masks, gains, is_on, float(chances.mean()), game.has_parts)
        return cls(column, chances, _worth(chances, aggregator), steps, spreads)

    def payoffs(self, masks: Masks) -> Floats:
        return np.outer(_holds_one(masks, self.chances), self.gains)

    @property
    def values(self) -> Floats:
        return np.outer(self.chances * self.worth, self.gains)

    @property
    def doubts(self) -> Floats:
        """The errors of `values` that come from not knowing the members."""
        return np.outer(self.worth * np.sqrt(self.chances * (1 - self.chances)), abs(self.gains))

    @property
    def differences(self) -> Floats:
        """And those that come from taking all members to be alike."""
        return np.outer(self.worth * np.sqrt(self.chances), self.spreads)

    def tests(self, rng: Generator) -> Masks:
        """Disjoint coalitions of doubtful players, each as likely to hold a member as not."""
        chances, n = self.chances, len(self.chances)
        # Suspects of the same coalition have equal chances, so sorting splits them in two.
        order = np.lexsort((rng.random(n), -chances.round(6)))
        doubts = (chances * (1 - chances))[order]
        order = order[doubts >= 0.01 * doubts.max()]
        hazards = np.minimum(-np.log1p(-chances[order]) / math.log(2), 1)
        groups = np.unique((hazards.cumsum() - hazards / 2) // 1, return_inverse=True)[1]
        masks = np.zeros((groups.max() + 1, n), bool)
        masks[groups, order] = True
        # Most doubt first, since a round may have no room for all.
        return masks[np.argsort(-(masks @ (chances * (1 - chances))).round(2), kind="stable")]

    def checks(self) -> Masks:
        """All who seem not to be members, then each of the others alone."""
        is_member = self.chances > 0.5
        alone = np.flatnonzero(is_member)[:, None] == np.arange(len(is_member))
        return np.vstack([~is_member, alone])


def _telling_rows(game: Game) -> tuple[Masks, Floats]:
    """The first coalitions and the smallest, with their gains over the empty one."""
    sizes = game.seen_sizes()
    smallest = np.argsort(sizes, kind="stable")[: _SMALL_ROWS_PER_PLAYER * game.n]
    smallest = smallest[sizes[smallest].cumsum() <= _MOST_MEMBERSHIPS]
    masks, payoffs = game.seen(np.union1d(smallest, np.arange(min(game.spent, MOST_ROWS))))
    gains = payoffs - payoffs[0]
    return masks, gains * (np.abs(gains) > ROUNDING * np.abs(payoffs).max(0))


def _usual(masks: Masks, gains: Floats) -> Floats:
    """Each output's gain in a coalition that is large enough to hold a member."""
    return np.asarray(np.median(gains[masks.mean(1) >= TUNING.saturated_share], axis=0))


def _levels(masks: Masks, gains: Floats) -> Floats:
    """The gains as shares of the usual ones. NaN for an output that has none."""
    usual = _usual(masks, gains)
    return np.asarray(gains / np.where(usual, usual, np.nan))


def _blur(levels: Floats) -> Floats:
    """How far each output is from being either off or on, as a share of the step between them."""
    misses = np.minimum(np.abs(levels - (levels > 0.5)), 1)[1:]
    return np.nan_to_num(np.sqrt((misses**2).mean(0)), nan=np.inf)


def _fit_of_counts(masks: Masks, is_on: Masks) -> tuple[Floats, Floats]:
    """Numbers of members, and how well each explains each output by the coalitions' sizes alone."""
    n = masks.shape[1]
    counts = np.unique(np.geomspace(1, n, 48).round())
    off = (1 - masks.mean(1)) ** counts[:, None]
    off = TUNING.misread + (1 - 2 * TUNING.misread) * off
    return counts, np.log1p(-off) @ is_on + np.log(off) @ ~is_on


def _membership(masks: Masks, is_on: Masks) -> Floats:
    """Belief propagation for noisy group tests. Any order of size is as likely for the set."""
    counts, fits = _fit_of_counts(masks, is_on[:, None])
    count, n = counts[(fits[:, 0] - np.log(counts)).argmax()], masks.shape[1]
    rows, players = masks.nonzero()
    if_member = np.where(is_on[rows], 1 - TUNING.misread, TUNING.misread)
    messages = np.zeros(len(rows))
    for _ in range(_SWEEPS):
        beliefs = math.log(count / (n + 1 - count)) + np.bincount(players, messages, n)
        beliefs = beliefs.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
        clear = -np.logaddexp(0, beliefs[players] - messages)
        others_clear = np.exp(np.bincount(rows, clear)[rows] - clear)
        if_not = if_member + others_clear * (1 - 2 * if_member)
        messages = (messages + np.log(if_member / if_not)) / 2  # whole steps would swing
        chances = 1 / (1 + np.exp(-beliefs))
        count = max(chances.sum() - 1, 1)
    return np.asarray(chances)


def _holds_one(masks: Masks, chances: Floats) -> Floats:
    return np.asarray(-np.expm1(masks @ np.log1p(-chances)))


def _worth(chances: Floats, aggregator: Aggregator) -> Floats:
    """The chance that no other member is there when a player joins."""
    law = Indices.of(aggregator, len(chances))
    absent = np.log1p(-np.outer(chances, law.t))
    return np.asarray(np.exp(absent.sum(0) - absent) @ law.weights)


def _steps(
    masks: Masks, gains: Floats, is_on: Masks, density: float, has_parts: bool
) -> tuple[Floats, Floats]:
    """How much each output gains from a first member, and how much that varies."""
    unit = np.abs(gains).max()
    on, off = gains[is_on] / unit, gains[~is_on] / unit
    # A member adds its gain only where it is alone, so rows count by the chance of that.
    rarity = -masks[is_on].sum(1) * density
    weights = np.exp(rarity - rarity.max())
    level = np.average(on, 0, weights)
    steps = level - off.mean(0)
    spreads = (np.average((on - level) ** 2, 0, weights) - off.var(0)).clip(0) ** 0.5
    # While few rows are off, an output with other sources also seems to step. So a step counts
    # only beyond its error. Outputs other than tokens may be tied, and share one verdict.
    errors, sizes = on.var(0) / len(off) * TUNING.step_errors**2, steps**2 + 1e-300
    shares = np.clip(1 - (errors / sizes if has_parts else errors.sum() / sizes.sum()), 0, 1)
    steps, spreads = unit * steps * shares, unit * spreads * shares
    if has_parts:
        steps[0], spreads[0] = steps[1:].sum(), min(spreads[0], spreads[1:].sum())
    return steps, spreads
