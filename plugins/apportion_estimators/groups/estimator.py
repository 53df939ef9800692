"""Rounds of coalitions for a goal, and its estimate."""

import math
from collections.abc import Iterator

import numpy as np
from attrs import evolve
from numpy.random import Generator

from apportion import Estimate, Game, Hierarchy, InteractionIndex, Ints, Masks, first_occurrences

from ..bayes.design import LARGE_GAME_ROUND, round_size, unknown_pairs
from .correction import corrected
from .goal import Goal, Reading
from .model import GoalModel
from .owen import OwenGoal
from .terms import TermsGoal

_MOST_ROWS, _MOST_CELLS = 4096, 2**22
_STAGES = (0.5, 0.75, 1.0)
_PASSES_TO_SETTLE = 2  # the second fits the smooth terms beside the rules that the first found
_MOST_DRAWS = 50  # for each distinct coalition, before the rest count as out of reach


class GoalEstimator:
    """Samples Owen values, or the terms of an interaction index."""

    def __init__(self, game: Game, aggregator: object, rng: Generator) -> None:
        self._game, self._rng = game, rng
        self._goal: Goal
        if isinstance(aggregator, InteractionIndex):
            self._goal = TermsGoal(aggregator, game.n, game.order)
        else:
            self._goal = OwenGoal(Hierarchy.of(game.unions, game.n))
        self._model = GoalModel(game, self._goal, rng.spawn(1)[0])
        self._capacity = max(min(_MOST_ROWS, _MOST_CELLS // game.n), 16)

    def sample(self) -> Iterator[Estimate]:
        """No round depends on the budget, so a larger one extends a smaller one's sample."""
        game, model, goal = self._game, self._model, self._goal
        last = min(game.budget, game.exact_calls, self._capacity)
        game.ends()
        game(self._unknown(min(game.n // 2 + 2, LARGE_GAME_ROUND))[: last - game.spent])
        while game.spent < last:
            count = round_size(game, goal.tuning)
            chosen, spent = round(goal.chosen_share * count), game.spent
            if chosen or game.watched:
                model.update(*game.seen())
            if game.watched:
                yield self._estimate(model.read())
            if chosen and len(pool := self._unknown(max(goal.tuning.pool, 3 * chosen))):
                game(model.best_of(pool, chosen)[: max(last - game.spent, 0)])
            game(self._unknown(count - chosen)[: max(last - game.spent, 0)])
            if game.spent == spent:
                break
        if goal.chosen_share or game.watched:
            model.update(*game.seen(), _PASSES_TO_SETTLE)
        else:
            self._learn_in_stages(np.arange(game.spent))
        yield self._estimate(readings := model.read())
        if game.spent >= self._capacity:
            yield from self._beyond_the_model(readings)

    def fit(self) -> Estimate:
        masks, payoffs = self._game.seen()
        # Rare sizes weigh the most in any value, so the model gets those.
        sizes = masks.sum(1)
        priority = self._rng.random(len(masks)) * np.bincount(sizes)[sizes]
        priority[:2] = -2, -1
        learned, rest = np.split(np.argsort(priority), [self._capacity])
        self._rng.shuffle(learned[2:])
        self._learn_in_stages(learned)
        readings = self._model.read()
        if len(rest):
            readings = corrected(readings, self._model, masks[rest], payoffs[rest], None)
        return self._estimate(readings)

    def _learn_in_stages(self, rows: Ints) -> None:
        """The later ones show how far the estimates still move."""
        passes = _PASSES_TO_SETTLE
        for count in sorted({max(2, math.ceil(share * len(rows))) for share in _STAGES}):
            self._model.update(*self._game.seen(rows[:count]), passes)
            passes = 1

    def _beyond_the_model(self, readings: list[Reading]) -> Iterator[Estimate]:
        game, learned, draws = self._game, self._game.spent, 0
        for count in game.rounds(first=learned // 4):
            wanted = min(game.spent + count, game.exact_calls)
            while game.spent < wanted and draws < _MOST_DRAWS * game.spent:
                masks = self._goal.draw(_MOST_ROWS, self._rng)
                fresh = first_occurrences(masks)
                fresh = fresh[~game.knows(masks[fresh])][: wanted - game.spent]
                game(masks[fresh])
                draws += len(masks) if game.spent < wanted else fresh[-1] + 1
            masks, payoffs = game.seen(slice(learned, None))
            if len(masks):
                expected = draws * np.exp(self._goal.log_chances(masks))
                chances = (-np.expm1(-expected)).clip(1e-150)  # of being drawn at least once
                yield self._estimate(corrected(readings, self._model, masks, payoffs, chances))
            if game.spent < wanted or game.spent == game.exact_calls:
                return

    def _unknown(self, count: int) -> Masks:
        """Up to so many new coalitions, each beside its complement."""
        game = self._game
        half = self._goal.draw(2 * (count + min(game.spent, 2 * _MOST_ROWS)), self._rng)
        return unknown_pairs(game, half)[:count]

    def _estimate(self, readings: list[Reading]) -> Estimate:
        empty, grand = self._game.ends()
        copies = [each._replace(errors=each.errors.copy()) for each in readings]
        return evolve(self._goal.estimate(copies, grand - empty), method="bayes")
