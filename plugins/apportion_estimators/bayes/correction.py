"""Past the rows that a Gaussian process can hold: regression on what it gets wrong."""

import math
from collections.abc import Iterator

import numpy as np
from attrs import evolve

from apportion import Aggregator, Estimate, Floats, Game, Masks, all_coalitions, log_binomials

from ..common import is_symmetric, with_pairs
from ..methods.kernel import KernelShap
from ..regression.additive import regress, size_deviations
from ..sampling.layers import Layers
from ..sampling.sample import Sample, size_leverage
from .indices import Indices
from .learner import Learner
from .terms import signs

_PILOT_PAIRS_PER_PLAYER = 3
_SPARE_ROWS = 100
_MAX_TABLE_PER_ROW = 8
_HEAVIEST_MISSING = 256


class Correction:
    """Estimates the indices of the residual game, and adds as much of them as is credible."""

    def __init__(
        self, game: Game, aggregator: Aggregator, rng: np.random.Generator, learner: Learner
    ) -> None:
        self._game, self._aggregator, self._rng = game, aggregator, rng
        # From so few rows, a model's curves would only add noise to an additive game.
        self._additive = len(learner.posterior.x) < 2 * game.n
        self._posterior = learner.posterior
        self._estimate = learner.estimate(thorough=self._additive)
        self._learned, budget = len(learner.posterior.x), game.budget + game.spent
        self._residuals = Game(self._residual, game.n, budget, order=game.order)

    def sample(self) -> Iterator[Estimate]:
        """Spend the rest of the budget on coalitions that are drawn at random within each size."""
        game, paired = self._game, is_symmetric(self._aggregator, self._game.n)
        shares = size_leverage(self._aggregator, game.n, game.order)
        layers = Layers(self._residuals, self._rng, shares, paired=paired)
        cost, first = 1 + paired, self._learned // 8
        pilot = _PILOT_PAIRS_PER_PLAYER * game.n if paired and game.order == 1 else math.inf
        for count in game.rounds(cost, first):
            spent, early = game.spent, int(min(count, pilot))
            layers.draw(early)
            pilot -= early
            if pilot == 0:
                layers.shares, pilot = self._towards_large_misses(shares), math.inf
            layers.draw(count - early)
            if game.spent > spent and (game.watched or game.remaining <= paired):
                yield self._corrected()

    def _towards_large_misses(self, shares: Floats) -> Floats:
        """Half of the draws go to sizes by how much the residuals there add to the error."""
        pilot = regress(Sample.of(self._residuals, self._aggregator))
        neyman = shares * size_deviations(pilot, self._residuals)
        smaller = 2 * np.arange(len(shares)) < len(shares)  # a pair counts under its smaller size
        return np.asarray(shares / shares[smaller].sum() + neyman / neyman[smaller].sum())

    def fit(self) -> Estimate:
        """From every known row. The residuals of those that were learned from show no error."""
        masks, _ = self._game.seen()
        self._residuals(masks)
        estimate = self._corrected(widen=len(masks) / (len(masks) - self._learned))
        if 2**self._game.n > _MAX_TABLE_PER_ROW * len(masks):
            return estimate
        return self._with_missing_rows(estimate)

    def _with_missing_rows(self, estimate: Estimate) -> Estimate:
        """Add the doubt about the heaviest rows that a well-filled table lacks.

        Regression cannot see it, since the other rows of their sizes were learned from.
        """
        n, posterior = self._game.n, self._posterior
        table = all_coalitions(n)
        missing = table[~self._game.knows(table)]
        heaviest = np.argsort(log_binomials(n)[missing.sum(1)], kind="stable")[:_HEAVIEST_MISSING]
        z = signs(missing[heaviest])
        variances = posterior.forecast(z)[1]

        def doubt(order: int) -> Floats:
            weights = Indices.of(self._aggregator, n, order).payoff_weights(z)
            return np.outer(np.sqrt(variances @ weights**2), posterior.scale)

        assert estimate.std_errors is not None
        estimate = evolve(estimate, std_errors=np.hypot(estimate.std_errors, doubt(1)))
        if estimate.interactions is None or estimate.interaction_errors is None:
            return estimate
        upper = np.triu_indices(n, 1)
        errors = np.hypot(estimate.interaction_errors[upper], doubt(2))
        return with_pairs(estimate, estimate.interactions[upper], errors)

    def _residual(self, masks: Masks) -> Floats:
        """The game less one whose indices are those of the estimate."""
        payoffs, posterior = self._game(masks), self._posterior
        if self._additive:
            return np.asarray(payoffs - masks @ self._estimate.values)
        return np.asarray((payoffs - posterior.predict(signs(masks))) * ~posterior.holds(masks))

    def _corrected(self, widen: float = 1) -> Estimate:
        """Regression is left out until it has rows to spare: before that it cannot judge itself."""
        old, game = self._estimate, self._residuals
        spare = game.spent - _SPARE_ROWS
        if spare < 2 * game.n:
            return old
        new = KernelShap().solve(game, self._aggregator, self._rng)
        values, errors = _blend(old.values, old.std_errors, new.values, new.std_errors, widen)
        pairs = old.interactions, old.interaction_errors
        if pairs[0] is not None and spare >= game.n * (game.n - 1):
            pairs = _blend(pairs[0], pairs[1], new.interactions, new.interaction_errors, widen)
        return Estimate(values, errors, *pairs, method="bayes, corrected by regression")


def _blend(
    mean: Floats, doubt: Floats | None, shift: Floats | None, noise: Floats | None, widen: float
) -> tuple[Floats, Floats]:
    """Weigh a mean and a measured shift by their precisions, with one weight for all outputs."""
    assert doubt is not None and shift is not None and noise is not None
    unit = np.abs(shift).max() or 1.0

    def power(array: Floats) -> Floats:
        return np.asarray(np.nansum((array / unit) ** 2, axis=-1))

    noise = noise * widen
    stated, found, chance = power(doubt), power(shift), power(noise)
    # A shift that chance cannot explain shows that the mean was less sure than it said.
    excess = found.sum() - (1 + 2 * (2 / found.size) ** 0.5) * chance.sum() - stated.sum()
    expected = np.maximum(stated + max(excess, 0) / found.size, found - 9 * chance)
    trust = expected / np.maximum(expected + chance, 1e-300)
    trust = np.where(np.isnan(noise).all(-1), 0, trust)
    trust = np.where(np.isnan(doubt).all(-1), 1, trust)[..., None]
    doubt = doubt * np.sqrt(expected / np.maximum(stated, 1e-300))[..., None]
    errors = np.hypot(
        np.where(trust < 1, (1 - trust) * doubt, 0), np.where(trust, trust * noise, 0)
    )
    return mean + trust * shift, errors
