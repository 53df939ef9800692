"""The `cases` estimator."""

from collections.abc import Iterator

import numpy as np
from attrs import frozen
from numpy.random import Generator

from apportion import Aggregator, CaseEstimate, CaseGame, Problem, is_semivalue

from .auto import Auto

# With more calls a case than this many a player, `auto` does as well on the mean game.
_CALLS_PER_PLAYER = 5.5
_MOST_CALLS_PER_CASE = 94
_PLAYERS = range(4, 97)
_LEAST_CASES, _LEAST_CALLS = 4, 48


@frozen
class Cases(Auto):
    """The default with cases: each meets a few coalitions, and a model learns which move alike."""

    def suits_cases(self, problem: Problem) -> bool:
        n, each = problem.n, problem.budget // problem.cases
        return (
            problem.order == 1
            and is_semivalue(problem.aggregator)
            and n in _PLAYERS
            and problem.cases >= _LEAST_CASES
            and problem.budget >= max(_LEAST_CALLS, 2 * n)
            and each < min(_CALLS_PER_PLAYER * n, 2 ** (n - 1), _MOST_CALLS_PER_CASE)
        )

    def on_cases(
        self, game: CaseGame, aggregator: Aggregator, rng: Generator
    ) -> Iterator[CaseEstimate]:
        # Importing scipy takes longer than most of the runs that do not need it.
        from ..cases.sampling import Sampling

        seed = rng.integers(2**63)
        for _ in Sampling(game, aggregator, rng).stages():
            if game.watched:
                yield self.fit_cases(game, aggregator, np.random.default_rng(seed))
        if not game.watched:
            yield self.fit_cases(game, aggregator, np.random.default_rng(seed))

    def fit_cases(self, game: CaseGame, aggregator: Aggregator, rng: Generator) -> CaseEstimate:
        from ..cases.sampling import fit

        return fit(game, aggregator, rng)._replace(method="factor model")
