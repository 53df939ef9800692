"""What `auto` does for Owen values, terms of any order and other values of the table."""

from collections.abc import Iterator

from numpy.random import Generator

from apportion import Aggregator, ConfigError, Estimate, Game, InteractionIndex, Problem

from .exact import Exact

MAX_PLAYERS_FOR_TERMS = 1000
MAX_PLAYERS_FOR_OWEN = 4000
MAX_SAMPLED_ORDER = 7
"""A term's cost doubles with each member."""
MAX_PLAYERS_FOR_ANY_ORDER = 12


class Groups:
    """Exact values where they are affordable, else a Gaussian process if the value is linear."""

    def plan(self, problem: Problem) -> int:
        if problem.budget >= problem.exact_calls or not _can_sample(problem.aggregator):
            return Exact().plan(problem)
        _check_limits(problem.aggregator, problem.n, problem.order)
        return max(problem.budget, 2)

    def __call__(self, game: Game, aggregator: Aggregator, rng: Generator) -> Iterator[Estimate]:
        is_affordable = game.budget >= game.exact_calls
        # A stopping rule may end a run long before it is exact.
        may_stop = game.watched and game.n > 3 and not _past_limits(aggregator, game.n, game.order)
        if _can_sample(aggregator) and (may_stop or not is_affordable):
            # Importing scipy takes longer than most of the runs that do not need it.
            from ..groups.estimator import GoalEstimator

            yield from GoalEstimator(game, aggregator, rng).sample()
        if is_affordable:
            yield game.exact(aggregator)

    def fit(self, game: Game, aggregator: Aggregator, rng: Generator) -> Estimate:
        if not _can_sample(aggregator):
            raise ConfigError("This aggregator needs coalitions that have no payoff here.")
        _check_limits(aggregator, game.n, game.order)
        from ..groups.estimator import GoalEstimator

        return GoalEstimator(game, aggregator, rng).fit()


def _check_limits(aggregator: object, n: int, order: int) -> None:
    if refusal := _past_limits(aggregator, n, order):
        raise ConfigError(refusal)


def _past_limits(aggregator: object, n: int, order: int) -> str | None:
    """Why a problem is too large to sample, if it is."""
    is_index = isinstance(aggregator, InteractionIndex)
    if n > (limit := MAX_PLAYERS_FOR_TERMS if is_index else MAX_PLAYERS_FOR_OWEN):
        return (
            f"These values are sampled for at most {limit:,} players, and there are {n:,}. Use "
            "larger players, and `refine` for the strongest."
        )
    if order > MAX_SAMPLED_ORDER and n > MAX_PLAYERS_FOR_ANY_ORDER:
        return (
            f"With over {MAX_PLAYERS_FOR_ANY_ORDER} players, terms are sampled up to order "
            f"{MAX_SAMPLED_ORDER}, not {order:,}. Lower the order, or pay for exact terms."
        )
    return None


def _can_sample(aggregator: object) -> bool:
    return isinstance(aggregator, InteractionIndex) or getattr(aggregator, "follows_unions", False)
