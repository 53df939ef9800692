"""The default estimator."""

import sys
from collections.abc import Iterator
from typing import ClassVar

from attrs import evolve, frozen
from numpy.random import Generator

from apportion import (
    Aggregator,
    ConfigError,
    Estimate,
    Game,
    Problem,
    is_efficient,
    is_semivalue,
    mixing_rule,
)

from ..sparse.estimator import MIN_PLAYERS, General, SparseFirst
from ..sparse.screening import Screening
from ..sparse.stopping import usual_rows
from .groups import Groups
from .leverage import Leverage

MAX_PLAYERS_FOR_BAYES = 1024


@frozen
class Auto:
    """Exact values where they are affordable, else the best estimator for the problem."""

    max_order: ClassVar[int] = sys.maxsize
    any_aggregator: ClassVar[bool] = True
    adaptive: ClassVar[bool] = True

    def plan(self, problem: Problem) -> int:
        if not is_semivalue(problem.aggregator, problem.order):
            return Groups().plan(problem)
        return max(problem.budget, 2)

    def expected_calls(self, problem: Problem) -> int:
        n = problem.n
        if problem.budget_is_default and _suits_sparse(n, problem.order, problem.aggregator):
            return min(usual_rows(n), problem.budget)
        return self.plan(problem)

    def __call__(self, game: Game, aggregator: Aggregator, rng: Generator) -> Iterator[Estimate]:
        if not is_semivalue(aggregator, game.order):
            yield from Groups()(game, aggregator, rng)
        elif game.closed_form and (estimate := game.closed_form(aggregator, game.order)):
            yield _named(estimate, "closed form")
        elif game.covers_table and not game.watched:
            yield _named(game.exact(aggregator), "exact")
        else:
            for estimate in _choice(game, aggregator)(game, aggregator, rng):
                yield _named(estimate, "exact" if game.is_full else "leverage")

    def fit(self, game: Game, aggregator: Aggregator, rng: Generator) -> Estimate:
        if not is_semivalue(aggregator, game.order):
            return Groups().fit(game, aggregator, rng)
        return _named(_choice(game, aggregator).fit(game, aggregator, rng), "leverage")


def _choice(game: Game, aggregator: Aggregator) -> General:
    """The budget plays no part, so a larger one never changes the method or the sample."""
    if not game.cheap and _suits_sparse(game.n, game.order, aggregator):
        return Screening(SparseFirst(lambda: _general(game, aggregator)))
    return _general(game, aggregator)


def _suits_sparse(n: int, order: int, aggregator: Aggregator) -> bool:
    return (
        n >= MIN_PLAYERS and order == 1 and is_semivalue(aggregator) and _is_mixture(aggregator, n)
    )


def _general(game: Game, aggregator: Aggregator) -> General:
    quick = game.cheap or game.n > MAX_PLAYERS_FOR_BAYES or not _is_mixture(aggregator, game.n)
    if quick and game.order == 1:
        return Leverage()
    # Importing scipy takes longer than most of the runs that do not need it.
    from .bayes import Bayes

    bayes = Bayes()
    bayes.plan(Problem(n=game.n, budget=game.budget, aggregator=aggregator, order=game.order))
    return bayes


def _is_mixture(aggregator: Aggregator, n: int) -> bool:
    if is_efficient(aggregator, max(n, 3)):  # Shapley's value is one, and this is far quicker
        return True
    try:
        mixing_rule(aggregator)
    except ConfigError:
        return False
    return True


def _named(estimate: Estimate, name: str) -> Estimate:
    return evolve(estimate, method=estimate.method or name)
