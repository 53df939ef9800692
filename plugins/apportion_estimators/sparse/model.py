"""A sparse regression for each output, fitted by expectation propagation (Minka, 2001).

Each sweep stands a Gaussian, its site, in for every sparse weight's prior, solves the Gaussian
model, and moves each site to match the moments that the true prior gives.
"""

from itertools import compress

import numpy as np
from attrs import evolve

from apportion import Aggregator, Floats, Ints, Masks

from .features import Features, Rule
from .prior import Hint, Mixture, PlayerPrior, RulePrior
from .rules import find_rules
from .tuning import TUNING

_LEADERS, _PAIRS = 12, 32
_LEVEL_VARIANCE = 4.0
_WIDEST = 0.85  # of what the data alone leave: a Gaussian site cannot add variance


class SparseModel:
    """Arrays have a row for each output, and are in units of its spread."""

    def __init__(
        self,
        masks: Masks,
        outputs: Floats,
        importance: Floats,
        aggregator: Aggregator,
        *,
        in_order: bool,
        hint: Hint | None,
    ) -> None:
        """`masks` start with the two ends. `importance` weighs each output's squared error."""
        self.masks, self.outputs, self.importance = masks, outputs, importance
        self.n = masks.shape[1]
        self._chances = aggregator.size_probabilities(self.n)
        self._players = PlayerPrior(self.n, len(outputs), in_order=in_order, hint=hint)
        self._rules: RulePrior | None = None
        self.features = Features.of_players(self.n)
        self._roughness = roughness(masks)
        self.noise: Floats = np.full(len(outputs), 0.2)
        """The variance of what no feature explains, at half the players."""
        self._site_means: Floats = np.zeros((len(outputs), self.n))
        self._site_variances: Floats = np.full((len(outputs), self.n), 3 / self.n)
        self._powers = self._site_variances.copy()
        """The expected square of each sparse weight."""
        if hint is not None:
            self._add_rules(hint)
        self.design = self.features.at(masks)
        self._solve()
        for _ in range(TUNING.first_sweeps):
            self._sweep()
        self._add_rules(hint)
        self._add_interactions()
        self._feature_values = self.features.values(aggregator)
        self._solve()
        trail = []
        for _ in range(TUNING.later_sweeps):
            self._sweep()
            trail.append(self._values())
        # With few rows the sweeps swing between explanations, and their mean is the better guess.
        late = np.array(trail[len(trail) // 4 :])
        self.values, self.swing = late.mean(0), late - late.mean(0)
        self.draft_trust = self._players.trust

    def covariance(
        self, first: Floats, second: Floats, which: slice | Ints = slice(None)
    ) -> Floats:
        """The prior's, between two sets of rows of features, without noise: (outputs, a, b)."""
        return np.asarray((first * self.variances[which, None]) @ second.T + _LEVEL_VARIANCE)

    def to_values(self, weights: Floats) -> Floats:
        """The players' values in games with these weights, which lie along the last axis."""
        return np.asarray(weights[..., : self.n] + weights[..., self.n :] @ self._feature_values)

    def left_out_misses(self) -> Floats:
        """Each payoff less its forecast from the others, with the sites as they are."""
        return np.asarray(self._dual / self.inverse.diagonal(axis1=1, axis2=2))

    def unclaimed(self) -> Floats:
        """The part of the gain from the empty to the grand coalition that no player explains."""
        count = self._site_means.shape[1]
        return np.asarray(self.outputs[:, 1] - self.outputs[:, 0] - self._means[:, :count].sum(1))

    def value_variances(self) -> Floats:
        prior = self.variances[:, : self.n] + self.variances[:, self.n :] @ self._feature_values**2
        shared = self.to_values(self.design * self.variances[:, None])
        explained = np.einsum("tmi,tmi->ti", self.inverse @ shared, shared)
        return np.asarray((prior - explained).clip(0) + self._excess)

    def strong_rules(self) -> list[Rule]:
        powers = self.importance @ self._means**2
        is_strong = powers[self.n :] > TUNING.strong**2 * powers.max()
        return list(compress(self.features.rules, is_strong))

    def hint(self) -> Hint:
        """What a model of drafts tells a model of real payoffs."""
        n, means, rules = self.n, self._means, self.features.rules
        used = np.flatnonzero(np.abs(means[:, n:]).max(0) > TUNING.moderate)
        columns = np.r_[:n, n + used]
        weights, variances = self._weights()[:, columns], (self._powers - means**2).clip(1e-9)
        return Hint(
            weights, variances[:, columns], self._players.classes, [rules[int(i)] for i in used]
        )

    def _weights(self) -> Floats:
        weights = self.variances * (self._dual @ self.design)
        weights[:, : self._site_means.shape[1]] += self._site_means
        return np.asarray(weights)

    def _values(self) -> Floats:
        """What the model misses at the two ends is shared by all players."""
        misses = self.noise[:, None] * self._dual[:, :2] * self._roughness[:2]
        ends = misses @ [-self._chances[0], self._chances[-1]]
        return np.asarray(self.to_values(self._weights()) + ends[:, None])

    def _solve(self) -> None:
        (first, second), powers = self.features.pairs, self._powers
        # Players interact, and change with size, in proportion to their own effects.
        self.variances = np.hstack(
            [
                self._site_variances,
                np.outer(TUNING.trend * self.noise, np.ones(self.features.trends.shape[1])),
                TUNING.pair * powers[:, first] * powers[:, second] / powers.sum(1, keepdims=True),
                *[TUNING.slope * powers[:, self.features.leaders]] * self.features.slopes.shape[1],
            ]
        )
        """Each feature's prior variance."""
        gram, rows = self.covariance(self.design, self.design), np.arange(len(self.masks))
        gram[:, rows, rows] += np.outer(self.noise, self._roughness)
        self.inverse = np.linalg.inv(gram)
        fitted = self._site_means @ self.design[:, : self._site_means.shape[1]].T
        self._dual = (self.inverse @ (self.outputs - fitted)[..., None])[..., 0]

    def _sweep(self) -> None:
        n, means, variances = self.n, self._site_means, self._site_variances
        design = self.design[:, : means.shape[1]]
        length = np.einsum("tmi,mi->ti", self.inverse @ design, design)
        pull = self._dual @ design
        # What the payoffs and all other sites say about each weight.
        seen, doubt = means + pull / length, np.maximum(1 / length - variances, 1e-9 * variances)

        players = self._players.update(seen[:, :n], doubt[:, :n], self.noise)
        mean, variance = players.moments()
        self._excess = (variance - _WIDEST * doubt[:, :n]).clip(0)
        if self._rules is not None:
            rules = self._rules.update(seen[:, n:], doubt[:, n:]).moments()
            mean, variance = np.hstack([mean, rules[0]]), np.hstack([variance, rules[1]])
        self._powers = _step(self._powers, mean**2 + variance)
        self._means = _step(means + variances * pull, mean)
        variance = _step(variances * doubt / (variances + doubt), variance)
        variance = np.minimum(variance, _WIDEST * doubt)
        self._site_variances = variance / (1 - variance / doubt)
        self._site_means = self._means + self._site_variances / doubt * (self._means - seen)
        self._learn_noise(players, doubt[:, :n])
        self._solve()

    def _learn_noise(self, players: Mixture, doubt: Floats) -> None:
        """MacKay's update: the squares of all that scales with the noise, over their freedom."""
        trends = self.features.trends[self.masks.sum(1)]
        shape = np.diag(self._roughness) + TUNING.trend * trends @ trends.T
        shares, means, variances = (part[:2] for part in players)
        gains = variances / doubt
        squares = self.noise * ((self._dual @ shape) * self._dual).sum(1)
        squares += (shares * means**2 * (1 - gains) / variances).sum((0, 2))
        squares = self.noise * squares + TUNING.noise_rows * TUNING.noise
        freedom = self.noise * np.tensordot(self.inverse, shape) + (shares * gains).sum((0, 2))
        self.noise = _step(self.noise, squares / (freedom + TUNING.noise_rows))

    def _add_rules(self, hint: Hint | None) -> None:
        """At the start only the drafts' rules, and later those that the payoffs suggest too."""
        old, chances = list(self.features.rules), self._players.member_chances()
        if hint is not None and self._rules is None:
            new = list(hint.rules)
        else:
            new = find_rules(self.masks, self.outputs, self._means[:, : self.n], chances, old)
        self.features = evolve(self.features, rules=old + new)
        self._rules = RulePrior(old + new, chances, len(self.outputs), hint)
        unused = np.zeros((len(self.outputs), len(new)))
        self._site_means = np.hstack([self._site_means, unused])
        self._site_variances = np.hstack([self._site_variances, unused + 0.02])
        self._powers = np.hstack([self._powers, unused])

    def _add_interactions(self) -> None:
        powers = self._powers[:, : self.n]
        leaders = np.argsort(-(self.importance @ powers).round(9), kind="stable")[:_LEADERS]
        pairs = leaders[np.array(np.triu_indices(len(leaders), 1))]
        joint = self.importance / powers.sum(1) @ (powers[:, pairs[0]] * powers[:, pairs[1]])
        pairs = pairs[:, np.argsort(-joint.round(9), kind="stable")[:_PAIRS]]
        self.features = evolve(self.features, pairs=pairs, leaders=leaders)
        self.design = self.features.at(self.masks)


def roughness(masks: Masks) -> Floats:
    """Each coalition's share of the noise: small ones vary more, and nearly whole ones less."""
    share = masks.mean(1)
    if_small = ((share + 0.03) / 0.53) ** -TUNING.small_noise  # both are 1 at half the players
    if_large = np.clip(2 - 2 * share, 0.01, 1) ** 0.5
    return np.asarray(if_small * if_large * np.where(share, 1, TUNING.empty_noise))


def _step(old: Floats, new: Floats) -> Floats:
    """All sites move at once, and would overshoot with whole steps."""
    return old + TUNING.step * (new - old)
