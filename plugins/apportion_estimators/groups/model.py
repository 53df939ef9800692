"""Learns a game as smooth terms plus rules, and reads a goal's quantities off it."""

from collections import deque
from typing import Any

import numpy as np
from attrs import frozen
from numpy.random import Generator

from apportion import Floats, Game, Masks

from ..bayes.design import choose
from ..bayes.errors import standard_errors, unidentified_errors
from ..bayes.kernel import Kernel
from ..bayes.learner import Learner, standardised_series
from ..bayes.posterior import Posterior
from ..bayes.rules import Rules, holding
from ..bayes.search import find_rules
from ..bayes.terms import Nugget, signs
from ..common import batches
from ..sampling.bounds import PLAYERS_IN_A_RARE_EFFECT
from ..threads import on_one_thread
from .goal import Goal, Reading

_ROUNDS_KEPT = 3
_FOLLOWED = 256


@frozen
class _EverySizeAlike:
    """Shapley values tell the kernel who matters, whatever the goal."""

    def size_probabilities(self, n: int) -> Floats:
        return np.full(n, 1 / n)


class GoalModel:
    """The smooth terms are fitted to what the rules of the round before leave over."""

    posterior: Posterior
    """Of the game itself, under the smooth terms and the rules."""

    def __init__(self, game: Game, goal: Goal, rng: Generator) -> None:
        self._game, self._goal, self._rng = game, goal, rng
        of_order_one = Game(game, game.n, game.budget)
        self._smooth = Learner(of_order_one, _EverySizeAlike(), rng, goal.tuning)
        self._rules: Rules | None = None
        self._earlier: deque[Posterior] = deque(maxlen=_ROUNDS_KEPT)

    @on_one_thread
    def update(self, masks: Masks, payoffs: Floats, passes: int = 1) -> None:
        x, y = signs(masks), standardised_series(self._game, payoffs)
        for _ in range(passes):
            self._smooth.learn(masks, (y - self._part_of_rules(x, y))[:, None])
            rules = find_rules(self._smooth.posterior, y, self._goal.tuning)
            self._rules = rules if len(rules.variances) else None
            self.posterior = Posterior(self._complete(self._smooth.posterior.kernel), x, payoffs)
        self._earlier.append(self.posterior)

    @on_one_thread
    def best_of(self, pool: Masks, count: int) -> Masks:
        targets = self._goal.targets(self.posterior.kernel, self._rng)
        return choose(self.posterior, targets, pool, count, self._game.remaining)

    @on_one_thread
    def read(self) -> list[Reading]:
        typical, blocks = self.posterior, self._goal.blocks(self.posterior.kernel)
        others = [
            Posterior(self._complete(kernel), typical.x, typical.payoffs)
            for kernel in self._smooth.sampled_kernels(sum(map(len, blocks)))
        ]
        return [self._reading(block, others) for block in blocks]

    def unit_variances(self, block: Any) -> Floats:
        """The sum of the squared weights of all coalitions in each quantity."""
        noise = Kernel((), Nugget(np.zeros(self._game.n + 1)))
        return self._goal.kernel(noise).index_variance(block)

    def _complete(self, smooth: Kernel) -> Kernel:
        return self._goal.kernel(smooth.plus([self._rules] if self._rules else []))

    def _part_of_rules(self, x: Floats, y: Floats) -> Floats:
        """How much of each payoff the latest kernel puts down to its rules."""
        if self._rules is None:
            return np.zeros(len(y))
        weights = Posterior(self.posterior.kernel, x, y[:, None]).weights
        met = holding(x, self._rules.literals)
        return np.asarray(met @ (self._rules.variances * (weights.T @ met)[0]))

    def _reading(self, block: Any, others: list[Posterior]) -> Reading:
        typical, n = self.posterior, self._game.n
        means, variances = typical.moments(block, typical.kernel.index_variance(block))
        samples = np.array([means, *(other.means(block) for other in others)])
        followed = block[:: len(block) // _FOLLOWED + 1]
        by_round = [earlier.means(followed) for earlier in self._earlier]
        errors = standard_errors(typical, variances, samples, by_round, self._goal.tuning)
        squares = sum(
            (block.payoff_weights(typical.x[rows]) ** 2).sum(0)
            for rows in batches(len(typical.x), len(block) * block.order)
        )
        unseen = (1 - squares / self.unit_variances(block)).clip(1e-12, 1)[:, None]
        if block.order == 1:
            hidden = unidentified_errors(means[:n], self._smooth.unidentified, 0, self._goal.tuning)
            errors[:n] = np.hypot(errors[:n], hidden * unseen[:n] ** 0.5)
        # As in `with_bounded_errors`: an effect may hide in 1 / m of the coalitions that are left.
        involved = min(PLAYERS_IN_A_RARE_EFFECT / n, 1) ** block.order
        errors = errors.clip(self._game.payoff_range() * unseen * involved / len(typical.x))
        # The model takes noise for part of the game, and so for known wherever it has looked.
        noise_gains = np.broadcast_to(np.sqrt(squares)[:, None], means.shape)
        return Reading(block, samples.mean(0), errors, noise_gains)
