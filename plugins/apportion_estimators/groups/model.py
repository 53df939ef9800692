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
from ..bayes.learner import Learner, _standardised
from ..bayes.posterior import Posterior
from ..bayes.rules import Rules, holding
from ..bayes.search import find_rules
from ..bayes.terms import Nugget, signs
from ..common import batches
from ..sampling.bounds import PLAYERS_IN_A_RARE_EFFECT
from ..threads import on_one_thread
from .goal import Goal, Reading

_ENSEMBLE_CELLS = 2**23
_ROUNDS_KEPT = 2
_FOLLOWED = 256


@frozen
class _EverySizeAlike:
    """Shapley values tell the kernel who matters, whatever the goal."""

    def size_probabilities(self, n: int) -> Floats:
        return np.full(n, 1 / n)


class Model(Learner):
    """The smooth terms are fitted to what the rules of the round before leave over."""

    whole: Posterior

    def __init__(self, game: Game, goal: Goal, rng: Generator) -> None:
        super().__init__(Game(game, game.n, game.budget), _EverySizeAlike(), rng, goal.tuning)
        self._real, self._goal = game, goal
        self._found: list[Rules] = []
        self._earlier: deque[Posterior] = deque(maxlen=_ROUNDS_KEPT + 1)

    @on_one_thread
    def update(self, masks: Masks, payoffs: Floats, passes: int = 1) -> None:
        x, y = signs(masks), _standardised(self._real.steering_series(payoffs))
        for _ in range(passes):
            explained = np.zeros(len(y))
            if self._found:
                fit = Posterior(self.whole.kernel, x, y[:, None])
                [rules] = self._found
                met = holding(x, rules.literals)
                explained = met @ (rules.variances * (fit.whiten(fit.innovations, "T").T @ met)[0])
            self.learn(masks, (y - explained)[:, None])
            rules = find_rules(self.posterior, y, self._tuning)
            self._found = [rules] if len(rules.variances) else []
            self.whole = Posterior(self._complete(self.posterior.kernel), x, payoffs)
        self._earlier.append(self.whole)

    @on_one_thread
    def best_of(self, pool: Masks, count: int) -> Masks:
        targets = self._goal.targets(self.whole.kernel, self._rng)
        return choose(self.whole, targets, pool, count, self._real.remaining)

    @on_one_thread
    def read(self) -> list[Reading]:
        whole, blocks = self.whole, self._goal.blocks(self.whole.kernel)
        rows = len(whole.x)
        affordable = _ENSEMBLE_CELLS // (rows * (rows + sum(map(len, blocks))))
        picks = np.linspace(0, len(self._path) - 1, min(self._tuning.kernels, affordable))
        others = [
            Posterior(self._complete(self._prior.kernel(latents)), whole.x, whole.payoffs)
            for latents in self._path[np.unique(picks.astype(int))]
        ]
        return [self._reading(block, others) for block in blocks]

    def unit_variances(self, block: Any) -> Floats:
        """The sum of the squared weights of all coalitions in each quantity."""
        noise = Kernel((), Nugget(np.zeros(self._game.n + 1)))
        return self._goal.kernel(noise).index_variance(block)

    def _complete(self, smooth: Kernel) -> Kernel:
        return self._goal.kernel(smooth.plus(self._found))

    def _reading(self, block: Any, others: list[Posterior]) -> Reading:
        whole, n = self.whole, self._game.n
        means, variances = whole.moments(block, whole.kernel.index_variance(block))
        samples = np.array([means, *(other.means(block) for other in others)])
        followed = block[:: len(block) // _FOLLOWED + 1]
        by_round = [earlier.means(followed) for earlier in self._earlier]
        errors = standard_errors(whole, variances, samples, by_round, self._tuning)
        squares = sum(
            (block.payoff_weights(whole.x[rows]) ** 2).sum(0)
            for rows in batches(len(whole.x), len(block) * block.order)
        )
        unseen = (1 - squares / self.unit_variances(block)).clip(1e-12, 1)[:, None]
        if block.order == 1:
            hidden = unidentified_errors(means[:n], self._unidentified, 0, self._tuning)
            errors[:n] = np.hypot(errors[:n], hidden * unseen[:n] ** 0.5)
        # As in `with_bounded_errors`: an effect may hide in 1 / m of the coalitions that are left.
        involved = min(PLAYERS_IN_A_RARE_EFFECT / n, 1) ** block.order
        errors = errors.clip(self._real.payoff_range() * unseen * involved / len(whole.x))
        # The model takes noise for part of the game, and so for known wherever it has looked.
        return Reading(block, samples.mean(0), errors, np.sqrt(squares)[:, None] + 0 * means)
