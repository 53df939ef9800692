"""Learns a game from its payoffs, round by round."""

import math
from collections import deque
from copy import copy
from functools import partial

import numpy as np
from numpy.random import Generator

from apportion import Aggregator, Estimate, Floats, Game, Masks, with_complements

from ..common import quantised, with_pairs
from ..sampling.sample import share_out_of_reach, size_leverage
from ..threads import on_one_thread
from .chain import Chain
from .design import candidates, choose
from .errors import standard_errors, unidentified_errors
from .indices import Indices
from .kernel import Kernel
from .link import saturates, saturation_shift
from .posterior import Posterior
from .prior import Prior
from .search import find_rules
from .terms import Term, signs, sizes_of
from .tuning import TUNING, Tuning

_ENSEMBLE_CELLS = 2**23
_TARGETS = 256
_ROUNDS_KEPT = 3


class Learner:
    """The kernel and the design follow the steering series. All outputs share their weights."""

    posterior: Posterior
    """Under the typical kernel."""
    unidentified: Floats
    """The share of each player's variance that the rows cannot show."""

    def __init__(
        self, game: Game, aggregator: Aggregator, rng: Generator, tuning: Tuning = TUNING
    ) -> None:
        self._tuning = tuning
        self._game, self._aggregator, self._rng = game, aggregator, rng
        orders = range(1, game.order + 1)
        self._indices = [Indices.of(aggregator, game.n, order) for order in orders]
        self._targets = [
            some if len(some) <= _TARGETS else some[rng.permutation(len(some))[:_TARGETS]]
            for some in self._indices
        ]
        self.shares = np.mean([size_leverage(aggregator, game.n, order) for order in orders], 0)
        """How often coalitions of each size are worth a look."""
        self._effects: Floats = np.zeros(game.n)
        self._chain = Chain(Prior(self._effects, self._effects).size, tuning.temperature)
        self._rules: list[Term] = []
        self._by_round: deque[list[Floats]] = deque(maxlen=_ROUNDS_KEPT)

    @on_one_thread
    def propose(self, count: int) -> Masks:
        """The next round's coalitions, or as many of them as the budget allows."""
        size = max(self._tuning.pool, self._tuning.candidates_per_pick * count)
        pool = candidates(self._game, self.shares, size, self._rng)
        return choose(self.posterior, self._targets, pool, count, self._game.remaining)

    def propose_pairs(self, count: int) -> Masks:
        """Like `propose`, but every coalition gets its complement, the known ones first.

        A pair cancels all two-player terms, which among many players are too many to learn.
        """
        game = self._game
        lacking = ~game.seen()[0]
        lacking = lacking[~game.knows(lacking)]
        if len(lacking) < count:
            picks = self.propose(math.ceil((count - len(lacking)) / 2))
            lacking = np.vstack([lacking, with_complements(picks)])
        return lacking[: min(count, game.remaining)]

    @on_one_thread
    def learn(self, masks: Masks, payoffs: Floats, *, final: bool = False) -> None:
        """`masks` begin with those of the last call."""
        x, y = signs(masks), standardised_series(self._game, payoffs)
        values = self._indices[0]
        if not self._effects.any():
            centred = x - x.mean(0)
            self._effects = np.linalg.solve(centred @ centred.T + np.eye(len(x)), y) @ centred
        self._y, self.unidentified = y, _unidentified(x, self._tuning.signal_to_noise)
        self._prior = Prior(self._effects, self.unidentified, self._tuning)
        steps = self._tuning.final_steps if final else self._tuning.steps
        self._path = self._walk(self._chain, x, y, steps, self._rng)
        self.posterior = Posterior(self._prior.kernel(self._path.mean(0)), x, payoffs)
        if final and len((rules := find_rules(self.posterior, y, self._tuning)).variances):
            self._rules = [rules]
            self.posterior = Posterior(self.posterior.kernel.plus(self._rules), x, payoffs)
        self._effects = self.posterior.whiten(y) @ self.posterior.explained(values)
        # Pairs are too many to follow in every round, so the targets stand for them.
        followed = [self.posterior.explained(some) for some in (values, *self._targets[1:])]
        self._by_round.append([block.T @ self.posterior.innovations for block in followed])

    @on_one_thread
    def miss_ratio(self, masks: Masks, payoffs: Floats) -> float:
        """Squared misses on rows that it has not learned, over those if all players were alike.

        A low ratio shows that a few players stand out, and that it has found them.
        """
        x, n, seen = signs(masks), self._game.n, len(self._y)
        y = standardised_series(self._game, payoffs)[:, None]
        flat = Prior(np.zeros(n), np.zeros(n), self._tuning)
        learned, alike = (
            ((Posterior(kernel, x[:seen], y[:seen]).predict(x[seen:]) - y[seen:]) ** 2).sum()
            for kernel in (self.posterior.kernel, flat.kernel(np.zeros(flat.size)))
        )
        return float(learned / alike) if alike else 1.0

    @on_one_thread
    def estimate(self, *, thorough: bool) -> Estimate:
        """From the typical kernel and, if `thorough`, from sampled ones and log-odds too."""
        typical = self.posterior
        kernels = self.sampled_kernels(len(self._indices[-1])) if thorough else []
        others = [Posterior(each.plus(self._rules), typical.x, typical.payoffs) for each in kernels]

        def moments(indices: Indices) -> tuple[Floats, Floats]:
            means, variances = typical.moments(indices, typical.kernel.index_variance(indices))
            samples = np.array([means, *(other.means(indices) for other in others)])
            by_round = [past[indices.order - 1] for past in self._by_round]
            errors = standard_errors(typical, variances, samples, by_round, self._tuning)
            return samples.mean(0), errors

        values, errors = moments(self._indices[0])
        beyond = share_out_of_reach(sizes_of(typical.x), self.shares)
        hidden = unidentified_errors(values, self.unidentified, beyond, self._tuning)
        errors = np.hypot(errors, hidden)
        if thorough and values.shape[1] == 1 and saturates(self._y, self._game.n, self._tuning):
            values += self._saturation_shift()
        estimate = Estimate(values, errors, method="bayes")
        if self._game.order == 1:
            return estimate
        return with_pairs(estimate, *moments(self._indices[1]))

    def sampled_kernels(self, indices: int) -> list[Kernel]:
        """A few along the chain's last walk, and fewer where rows and `indices` are many."""
        rows = len(self._y)
        count = min(self._tuning.kernels, _ENSEMBLE_CELLS // (rows * (rows + indices)))
        picks = np.unique(np.linspace(0, len(self._path) - 1, count).astype(int))
        return [self._prior.kernel(latents) for latents in self._path[picks]]

    def _walk(self, chain: Chain, x: Floats, y: Floats, steps: int, rng: Generator) -> Floats:
        if len(x) <= 2 or not y.any():
            return chain.position[None]
        rows = rng.permutation(len(x))[: self._tuning.fit_rows]
        energy = partial(self._prior.energy, x=x[rows], y=y[rows])
        return chain.walk(energy, self._prior.spreads(len(rows)), steps, rng)

    def _saturation_shift(self) -> Floats:
        typical, y = self.posterior, self._y

        def refit(odds: Floats) -> Posterior:
            # On copies, so that asking for an estimate changes no later round.
            chain, rng = copy(self._chain), np.random.default_rng(len(y))
            series = standardised_series(self._game, odds)
            path = self._walk(chain, typical.x, series, self._tuning.final_steps, rng)
            return Posterior(self._prior.kernel(path.mean(0)), typical.x, odds)

        plain = Posterior(typical.kernel, typical.x, y[:, None])
        unit = y @ (typical.payoffs - typical.payoffs[0]) / len(y)
        return np.asarray(unit * saturation_shift(plain, refit, self._aggregator, self._tuning))


def _unidentified(x: Floats, signal_to_noise: float) -> Floats:
    """The share of each player's variance that these rows leave to a nearly additive game."""
    m, n = x.shape
    rows = (x - x.mean(0)) * (signal_to_noise / n) ** 0.5
    if m >= n:
        return np.linalg.inv(rows.T @ rows + np.eye(n)).diagonal()
    return np.asarray(1 - (rows * np.linalg.solve(rows @ rows.T + np.eye(m), rows)).sum(0))


def standardised_series(game: Game, payoffs: Floats) -> Floats:
    """The steering series with mean 0 and spread 1, or all zeros if it is constant."""
    series = game.steering_series(payoffs)
    if not (gains := series - series[0]).any():
        return np.zeros(len(series))
    steps = quantised(gains[:, None])[0][:, 0]
    return np.asarray((steps - steps.mean()) / steps.std())
