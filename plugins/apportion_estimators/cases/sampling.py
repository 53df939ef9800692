"""Spends a budget on cases, and fits the model to what came back."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from apportion import Aggregator, CaseEstimate, CaseGame, Ints, pack

from ..threads import on_one_thread
from . import design, posterior
from .model import FactorModel, is_pass_or_fail
from .quadrature import quadrature

_LEAST_CALLS_PER_CASE = 6
_PAIRS_PER_PLAYER, _PAIRS = 3, (96, 192)
"""The model's cost grows as the cube of the distinct coalitions."""
_CANDIDATES, _RULE_SIZE, _RULE_SIZE_OF_PASSES = 1024, 2048, 512
_ADAPTIVE_STAGES, _OPENING_SHARE = 4, 1 / 3
_GROWTH, _FIRST_CASES = 1.4, 32


class Sampling:
    def __init__(self, game: CaseGame, aggregator: Aggregator, rng: Generator) -> None:
        self._game, self._rng = game, rng
        # A case says most for its calls when it has about one for each player.
        wanted = max(game.budget // game.n, _FIRST_CASES)
        count = min(game.cases, wanted, game.budget // _LEAST_CALLS_PER_CASE)
        # Case 0 has had its ends paid for in any event.
        self._cases = np.r_[0, 1 + rng.permutation(game.cases - 1)][:count]
        self._rounds = rounds = math.ceil(game.budget / count / 2)
        most = min(np.clip(_PAIRS_PER_PLAYER * game.n, *_PAIRS), 2 ** (game.n - 1))
        self._blocks = max(1, min(count // design.LEAST_BLOCK, (most - 1) // rounds))
        rule = quadrature(aggregator, game.n, _CANDIDATES, rng)
        self._masks = design.informative_coalitions(rule, 1 + rounds * self._blocks)
        self._payoffs = np.full((count, len(self._masks)), np.nan)

    def stages(self) -> Iterator[None]:
        """Makes the calls, and yields wherever an estimate would be worth having."""
        count, budget = len(self._cases), self._game.budget
        self._call(np.zeros(2, int), np.arange(2))
        opening = max(2, round(_OPENING_SHARE * self._rounds))
        if self._game.watched and count > 2 * _FIRST_CASES:
            # A round on every case would be too long to wait for.
            done = 0
            while done < count:
                stop = min(count, max(_FIRST_CASES, int(done * _GROWTH)))
                for number in range(self._rounds):
                    self._round(number, np.arange(done, stop))
                done = stop
                yield
            return
        for number in range(self._rounds):
            if number == opening and is_pass_or_fail(self._game.seen()[2]):
                for left in range(_ADAPTIVE_STAGES, 0, -1):
                    self._call(*self._doubtful((budget - self._game.spent) // left))
                    yield
                return
            self._round(number, np.arange(count))
            if number:
                yield

    def _round(self, number: int, cases: Ints) -> None:
        known = np.nan_to_num(self._payoffs[cases, :2])
        # Cases are told apart by their gain from the empty to the grand coalition.
        order = np.lexsort([self._rng.random(len(cases)), known[:, 1] - known[:, 0]])
        blocks = design.dealt(order, self._blocks, self._rng)
        pairs = (1 + (number - 1) * self._blocks + blocks) * (number > 0)
        self._call(cases.repeat(2), (2 * pairs[:, None] + np.arange(2)).ravel())

    @on_one_thread
    def _doubtful(self, count: int) -> tuple[Ints, Ints]:
        cases, coalitions = np.nonzero(known := ~np.isnan(self._payoffs))
        model = FactorModel(self._masks, coalitions, cases, self._payoffs[known], self._rng)
        posterior.warm_up(model)
        chances = posterior.chances_of_passing(model, self._rng)
        return design.most_doubtful(chances, known, count, self._rng)

    def _call(self, cases: Ints, coalitions: Ints) -> None:
        """As many of the new ones as the budget allows, with each coalition's calls together."""
        new = np.flatnonzero(np.isnan(self._payoffs[cases, coalitions]))
        new = new[: self._game.budget - self._game.spent]
        new = new[np.argsort(coalitions[new], kind="stable")]
        cases, coalitions = cases[new], coalitions[new]
        self._payoffs[cases, coalitions] = self._game(self._masks[coalitions], self._cases[cases])


@on_one_thread
def fit(game: CaseGame, aggregator: Aggregator, rng: Generator) -> CaseEstimate:
    masks, cases, payoffs = game.seen()
    _, firsts, coalitions = np.unique(pack(masks), return_index=True, return_inverse=True)
    numbers, examples, positions = np.unique(cases, return_index=True, return_inverse=True)
    if (payoffs == (levels := payoffs[examples])[positions]).all():
        # No player has shown an effect, so nothing says how large an unseen one may be.
        unknown, each = np.full(game.n, np.nan), np.full((game.n, game.cases), np.nan)
        return CaseEstimate(
            np.zeros(game.n), unknown, unknown, np.full(2, levels.mean()), each, each
        )
    model = FactorModel(masks[firsts], coalitions, positions, payoffs, rng)
    posterior.warm_up(model)
    size = _RULE_SIZE_OF_PASSES if model.is_binary else _RULE_SIZE
    rule = quadrature(aggregator, game.n, size, rng)
    return posterior.estimate(model, rule, numbers, np.bincount(cases, minlength=game.cases), rng)
