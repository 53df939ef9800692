"""The belief that few players matter, and that the same ones matter to several outputs.

An output has a spread of 1, and is signed so that the grand coalition beats the empty one. A lone
source's weight is therefore about +2.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from apportion import Floats

from .features import Rule
from .tuning import TUNING

_USUAL_OUTPUTS = 30
_RULE_MEAN, _RULE_SHARE = 2.0, 0.2
_PRIOR_GAMES = 2  # the expected counts of players weigh as much as this many games
_NEIGHBOURS = 8


class Hint(NamedTuple):
    """What drafts say. Weights are those of the players, then the rules: (outputs, n + rules)."""

    means: Floats
    variances: Floats
    classes: Floats
    rules: Sequence[Rule]

    def spreads(self) -> Floats:
        """The variance of the real weights about `means`, where the drafts are right."""
        return np.asarray(self.variances + (TUNING.draft_spread * self.means) ** 2)


class Mixture(NamedTuple):
    """A posterior for each weight, as Gaussian components along the first axis."""

    shares: Floats
    means: Floats
    variances: Floats

    def moments(self) -> tuple[Floats, Floats]:
        mean = (self.shares * self.means).sum(0)
        return mean, (self.shares * (self.variances + (self.means - mean) ** 2)).sum(0)


class PlayerPrior:
    """A player is idle, minor or a source. Its weight in each output is drawn by its class.

    That weight is weak, faint, moderate or strong, or else near what drafts gave. Weak and faint
    weights are on the scale of the output's noise.
    """

    def __init__(self, n: int, outputs: int, *, in_order: bool, hint: Hint | None) -> None:
        self._hint, self._in_order = hint, in_order
        self._expected = np.array([TUNING.minor_players, TUNING.sources])
        self._table = _weights_by_class(n, outputs)
        if hint is not None:
            self._table = np.column_stack([self._table, np.ones(3)])
        self.trust = TUNING.draft_trust
        """The share of the drafts' large weights that real payoffs bear out."""
        self.classes = self._chances = self._with_idle(np.outer(self._expected, np.ones(n)) / n)
        """The posterior chance of each class: (3, n)."""

    def update(self, seen: Floats, doubt: Floats, noise: Floats) -> Mixture:
        """The posterior of weights that were `seen` with variance `doubt`, both (outputs, n)."""
        n, hint, moderate = seen.shape[1], self._hint, TUNING.moderate**2
        weak = TUNING.weak / n * noise[:, None]
        centres: list[Floats | float] = [0.0, 0.0, 0.0, TUNING.strong_mean]
        spreads = [weak, np.minimum(TUNING.faint * weak, moderate), moderate, 1.0]
        if hint is not None:
            centres.append(hint.means[:, :n])
            spreads.append(weak + hint.spreads()[:, :n])
        logs, means, variances = _components(seen, doubt, centres, spreads)
        likelihoods = np.exp(logs - logs.max(0))
        if hint is not None:
            # That a draft finds nothing counts for little, however right it is elsewhere.
            large = np.abs(hint.means[:, :n]) > TUNING.moderate
            trust = np.where(large, self.trust, min(self.trust, TUNING.draft_trust))
            likelihoods[-1] *= trust / (1 - trust)

        by_class = np.tensordot(self._table, likelihoods, 1)
        logs = np.log(by_class).sum(1) + np.log(self._chances)
        self.classes = np.exp(logs - logs.max(0))
        self.classes /= self.classes.sum(0)
        shares = np.tensordot(self._table.T, self.classes[:, None] / by_class, 1) * likelihoods
        if hint is not None:
            borne_out = (shares[-1][large].sum() + TUNING.draft_trust) / (large.sum() + 1)
            self.trust = min(borne_out, TUNING.most_draft_trust)
        self._chances = self._learned_chances()
        return Mixture(shares, means, variances)

    def member_chances(self) -> Floats:
        """Who is likely to be a member of a rule. They add up to 1."""
        chances = self._chances[2] + 0.5 * self.classes[2] + 0.1 * self.classes[1]
        return np.asarray(chances / chances.sum())

    def _learned_chances(self) -> Floats:
        """The counts follow the data. In a text, sources tend to lie near each other."""
        n = self.classes.shape[1]
        counts = (self.classes[1:].sum(1) + _PRIOR_GAMES * self._expected) / (1 + _PRIOR_GAMES)
        where: Floats = np.ones(n)
        if self._in_order:
            distances = np.abs(np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1))
            window = np.exp(-distances / TUNING.reach) * (distances > 0)
            near = np.convolve(self.classes[2] + 0.3 * self.classes[1], window) + 1e-9
            near = near[_NEIGHBOURS:-_NEIGHBOURS]
            where += TUNING.locality * (near / near.mean() - 1)
        return self._with_idle(np.outer(counts / n, where))

    def _with_idle(self, chances: Floats) -> Floats:
        if self._hint is not None:
            chances = np.maximum(chances, self.trust * self._hint.classes[1:])
        chances = chances.clip(max=0.45)
        return np.vstack([1 - chances.sum(0), chances])


class RulePrior:
    """A rule is as likely as the choice of its members, and then serves a share of the outputs.

    The drafts' rules come first. They are as likely as not, with weights like those of the drafts.
    """

    def __init__(
        self, rules: Sequence[Rule], member_chances: Floats, outputs: int, hint: Hint | None
    ) -> None:
        chances = [
            math.factorial(len(members)) * member_chances[list(members)].prod()
            for _, members in rules
        ]
        self._log_odds = np.log(np.minimum(chances, 0.3))
        self._shares = np.full(len(rules), max(_RULE_SHARE, 0.9 / outputs))
        self._means = np.full((outputs, len(rules)), _RULE_MEAN)
        self._spreads = np.ones((outputs, len(rules)))
        if hint is not None:
            n, count = len(member_chances), len(hint.rules)
            self._log_odds[:count], self._shares[:count] = 0, TUNING.most_draft_trust
            self._means[:, :count] = hint.means[:, n:]
            self._spreads[:, :count] = hint.spreads()[:, n:]

    def update(self, seen: Floats, doubt: Floats) -> Mixture:
        logs, means, variances = _components(seen, doubt, [0.0, self._means], [1e-9, self._spreads])
        serves = np.log(self._shares) + logs[1] - logs[0]
        evidence = np.logaddexp(np.log(1 - self._shares), serves)
        share = np.exp(serves - evidence - np.logaddexp(0, -evidence.sum(0) - self._log_odds))
        return Mixture(np.array([1 - share, share]), means, variances)


def _weights_by_class(n: int, outputs: int) -> Floats:
    """For each class of player, the chance of a weak, faint, moderate and strong weight."""
    # A source in a long answer serves a smaller share of it, and a lone output's must serve it.
    spread = min(1, _USUAL_OUTPUTS / outputs)
    moderate = max(TUNING.moderate_share * spread, 0.5 / outputs)
    strong = max(TUNING.strong_share * spread, 0.4 / outputs)
    idle = [0.03, 0.036 / n, 1e-5]
    minor = [0.35, 0.04 * spread, 1e-3]
    source = [0.4 * (1 - moderate - strong), moderate, strong]
    larger = np.array([idle, minor, source])
    return np.column_stack([1 - larger.sum(1), larger])


def _components(
    seen: Floats,
    doubt: Floats,
    centres: Sequence[Floats | float],
    spreads: Sequence[Floats | float],
) -> tuple[Floats, Floats, Floats]:
    """Under each Gaussian prior: the log evidence, and the posterior mean and variance."""
    means, variances = np.empty((2, len(centres), *seen.shape))
    for level, (centre, spread) in enumerate(zip(centres, spreads, strict=True)):
        means[level], variances[level] = centre, spread
    total, miss = variances + doubt, seen - means
    gain = variances / total
    return -(np.log(total) + miss**2 / total) / 2, means + gain * miss, gain * doubt
