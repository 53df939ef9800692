"""A Gaussian process that picks its own coalitions. docs/bayes.md has the method."""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from apportion import Aggregator, Estimate, Game, Ints, Masks, Problem

from ..bayes.correction import Correction
from ..bayes.design import LARGE_GAME_ROUND, round_size
from ..bayes.indices import Indices
from ..bayes.learner import Learner
from ..bayes.tuning import TUNING, Tuning
from ..common import is_symmetric
from ..regression.additive import regress
from ..sampling.sample import Sample, complements, unseen_share
from ..sampling.spread import SpreadLayers, leverage_layers
from .base import Fitter, planned

MAX_ROWS = 4096
_MAX_CELLS = 2**21
_FIT_STAGES = (0.45, 0.65, 0.85, 1.0)
_MAX_TRIAL_ROWS = 640
_MAX_PLAYERS_FOR_LAST_TRY = 256
_MAX_PREDICTED_CELLS = 2**26
_ROWS_FOR_A_NEARLY_FULL_TABLE = (256, 1024)


@frozen
class Bayes(Fitter):
    """Fits a Gaussian process, and picks the coalitions that most cut its uncertainty."""

    max_order: ClassVar[int] = 2
    adaptive: ClassVar[bool] = True
    tuning: ClassVar[Tuning] = TUNING

    def plan(self, problem: Problem) -> int:
        Indices.of(problem.aggregator, problem.n)  # refuses an aggregator with no mixing law
        return planned(problem)

    def sample(self, game: Game, aggregator: Aggregator, rng: Generator) -> Iterator[Estimate]:
        if self._has_many_players(game):
            yield from self._beside_regression(game, aggregator, rng)
            return
        learner = Learner(game, aggregator, rng, self.tuning)
        # A few pairs of spread sizes come first: the prior alone would look at one end of the game.
        pairs = math.ceil(game.n * self.tuning.opening_pairs)
        opening = min(pairs, _capacity(game.n) // 4, LARGE_GAME_ROUND, game.remaining // 2)
        if game.spent <= 2:  # else `auto` has made an opening of its own
            SpreadLayers(game, rng, learner.shares, paired=True).draw(opening)
        yield from self._chosen_rounds(game, aggregator, rng, learner)

    def solve(self, game: Game, aggregator: Aggregator, rng: Generator) -> Estimate:
        estimate = self._from_given_rows(game, aggregator, rng)
        if not self._has_many_players(game):
            return estimate
        return _or_regression(estimate, game, aggregator, self.tuning.error_ratio_to_win)

    def _chosen_rounds(
        self, game: Game, aggregator: Aggregator, rng: Generator, learner: Learner
    ) -> Iterator[Estimate]:
        capacity = _capacity(game.n)
        pairs_up = self._has_many_players(game) and is_symmetric(aggregator, game.n)
        game.ends()
        while not game.is_full:
            final = game.spent >= min(game.budget, capacity)
            learner.learn(*game.seen(), final=final)
            if final or game.watched:
                yield learner.estimate(thorough=True)
            if final:
                break
            count = min(round_size(game, self.tuning), capacity - game.spent)
            if count > 0 and game.remaining > 0:  # a stopping rule's check also spends calls
                paired = pairs_up and game.spent >= game.n
                game(learner.propose_pairs(count) if paired else learner.propose(count))
        if game.remaining > 0:
            yield from Correction(game, aggregator, rng, learner).sample()

    def _beside_regression(
        self, game: Game, aggregator: Aggregator, rng: Generator
    ) -> Iterator[Estimate]:
        """Among many players the process gains only if a few stand out, so it is put on trial.

        The trial's coalitions are those of `leverage`. If it fails, so are all the others.
        """
        own, cost = rng.spawn(1)[0], 1 + is_symmetric(aggregator, game.n)
        learner = Learner(game, aggregator, own, self.tuning)
        layers = leverage_layers(game, aggregator, rng)
        trial, ratio = min(2 * game.n, _MAX_TRIAL_ROWS), 1.0
        layers.draw(min(LARGE_GAME_ROUND, game.remaining) // cost)
        while game.spent < trial and game.remaining >= cost:
            learner.learn(*game.seen())
            layers.draw(min(round_size(game, self.tuning), game.remaining) // cost)
            earlier, ratio = ratio, learner.miss_ratio(*game.seen())
            if (earlier * ratio) ** 0.5 < self.tuning.miss_ratio_to_win:  # one round may be luck
                for estimate in self._chosen_rounds(game, aggregator, own, learner):
                    yield _or_regression(estimate, game, aggregator)
                return
        for _ in layers.rounds():
            yield _regression(game, aggregator)
        # More rows may show what the trial could not, such as a few rules.
        if game.n <= _MAX_PLAYERS_FOR_LAST_TRY and trial < game.spent <= _capacity(game.n):
            yield self.solve(game, aggregator, own)

    def _from_given_rows(self, game: Game, aggregator: Aggregator, rng: Generator) -> Estimate:
        """Rows are revealed in stages, so that the later ones test the error bars."""
        learner, (masks, payoffs) = Learner(game, aggregator, rng, self.tuning), game.seen()
        order = _learning_order(masks, _rows_worth_learning(masks, aggregator), rng)
        for count in sorted({max(2, math.ceil(share * len(order))) for share in _FIT_STAGES}):
            learner.learn(masks[order[:count]], payoffs[order[:count]], final=count == len(order))
        if len(order) == len(masks):
            return learner.estimate(thorough=True)
        return Correction(game, aggregator, rng, learner).fit()

    def _has_many_players(self, game: Game) -> bool:
        return game.n > self.tuning.many_players and game.order == 1


def _regression(game: Game, aggregator: Aggregator) -> Estimate:
    return evolve(regress(Sample.of(game, aggregator)).estimate(), method="leverage")


def _or_regression(
    estimate: Estimate, game: Game, aggregator: Aggregator, ratio: float = 1
) -> Estimate:
    """Regression's estimate, once it has rows to spare, unless ours has under `ratio` its error."""
    if game.spent <= 2 * game.n:
        return estimate
    plain = _regression(game, aggregator)
    assert estimate.std_errors is not None and plain.std_errors is not None
    ours, theirs = (np.hypot.reduce(one, None) for one in (estimate.std_errors, plain.std_errors))
    return plain if ratio * theirs < ours else estimate


def _capacity(n: int) -> int:
    """The most rows that the Gaussian process holds."""
    return max(min(MAX_ROWS, _MAX_CELLS // n), 16)


def _rows_worth_learning(masks: Masks, aggregator: Aggregator) -> int:
    """The process only has to guess what the table lacks, so a fuller table needs fewer rows."""
    capacity = _capacity(masks.shape[1])
    least = np.clip(_MAX_PREDICTED_CELLS // len(masks), *_ROWS_FOR_A_NEARLY_FULL_TABLE)
    share = unseen_share(masks.sum(1), aggregator, masks.shape[1])
    return min(max(round(capacity * share), int(least)), capacity)


def _learning_order(masks: Masks, count: int, rng: Generator) -> Ints:
    """The two ends, then random rows that favour rare sizes, each beside its complement."""
    sizes = masks.sum(1)
    small, large = complements(masks, sizes)
    priority, position = rng.random((2, len(masks)))
    priority *= np.bincount(sizes)[sizes]
    for keys in priority, position:
        keys[large] = keys[small]
        keys[:2] = -2, -1
    chosen = np.argsort(priority, kind="stable")[:count]
    return np.asarray(chosen[np.argsort(position[chosen], kind="stable")])
