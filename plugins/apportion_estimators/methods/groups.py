"""What `auto` does for Owen values, terms of any order and other values of the table."""

from collections.abc import Iterator

from numpy.random import Generator

from apportion import Aggregator, ConfigError, Estimate, Game, InteractionIndex, Problem

from .exact import Exact

MAX_PLAYERS_FOR_TERMS = 1000
MAX_PLAYERS_FOR_OWEN = 4000


class Groups:
    """Exact values where they are affordable, else a Gaussian process if the value is linear."""

    def plan(self, problem: Problem) -> int:
        if problem.budget >= problem.exact_calls or not _can_sample(problem.aggregator):
            return Exact().plan(problem)
        is_index = isinstance(problem.aggregator, InteractionIndex)
        if problem.n > (limit := MAX_PLAYERS_FOR_TERMS if is_index else MAX_PLAYERS_FOR_OWEN):
            raise ConfigError(
                f"These values are sampled for at most {limit:,} players, and there are "
                f"{problem.n:,}. Use larger players, and `refine` for the strongest."
            )
        return max(problem.budget, 2)

    def __call__(self, game: Game, aggregator: Aggregator, rng: Generator) -> Iterator[Estimate]:
        is_affordable = game.budget >= game.exact_calls
        # A stopping rule may end a run long before it is exact.
        if _can_sample(aggregator) and (not is_affordable or (game.watched and game.n > 3)):
            # Importing scipy takes longer than most of the runs that do not need it.
            from ..groups.estimator import GoalEstimator

            yield from GoalEstimator(game, aggregator, rng).sample()
        if is_affordable:
            yield game.exact(aggregator)

    def fit(self, game: Game, aggregator: Aggregator, rng: Generator) -> Estimate:
        if not _can_sample(aggregator):
            raise ConfigError("This aggregator needs coalitions that have no payoff here.")
        from ..groups.estimator import GoalEstimator

        return GoalEstimator(game, aggregator, rng).fit()


def _can_sample(aggregator: object) -> bool:
    return isinstance(aggregator, InteractionIndex) or getattr(aggregator, "follows_unions", False)
