"""Estimators against exact values."""

import math
from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np

import apportion
from apportion import Floats, Masks, Result

from . import metrics
from .catalog import load_game
from .games import BenchGame
from .scores import Scores
from .trials import Budgets, Estimators, Row, Trial, label_of, plan_trials, run_trials

_FAITHFULNESS_SAMPLES = 1024


class Benchmark:
    """A game and its exact values. `cheap` is what estimators are told that a call costs."""

    def __init__(
        self,
        game: BenchGame | str | PathLike[str],
        aggregator: Any = "shapley",
        order: int = 1,
        *,
        cheap: bool = False,
        unions: Any = None,
    ) -> None:
        self.game = game if isinstance(game, BenchGame) else load_game(game)
        self.aggregator, self.order, self.cheap = aggregator, order, cheap
        self.unions = None if unions is None else apportion.read_unions(unions, self.game.players)
        exact = self.game.exact(aggregator, order, self.unions)
        self.terms: dict[tuple[int, ...], float] | None = None
        """As in a result, where `values` and `interactions` do not say all."""
        if exact.terms and order > 1:
            self.terms = dict(zip(exact.terms.members, exact.terms.values[:, 0], strict=True))
        self.values: Floats = exact.values[:, 0]
        self.interactions: Floats | None = None
        """As in a result: pairs, and on the diagonal a value less half of its pairs."""
        if exact.interactions is not None:
            pairs = exact.interactions[..., 0] * ~np.eye(self.game.n, dtype=bool)
            self.interactions = pairs + np.diag(self.values - pairs.sum(1) / 2)

    def run(
        self,
        estimators: Estimators = "auto",
        budgets: Budgets | None = None,
        seeds: int | Iterable[int] = 5,
        *,
        k: int = 5,
        faithfulness: bool = False,
        progress: bool = False,
    ) -> Scores:
        """One row for each estimator, budget and seed, with each estimator built anew."""
        game = self.game
        metrics.check_k(k)
        offered = default_budgets(game.n, self.order) if budgets is None else budgets
        trials = plan_trials(game.n, estimators, offered, seeds)
        names = (*metrics.ERRORS, *metrics.AGREEMENTS, *["faithfulness"] * faithfulness)
        sample = self._sample() if faithfulness else None

        def run_one(trial: Trial) -> Row:
            outcome, result = trial.run(
                game,
                aggregator=self.aggregator,
                order=self.order,
                cheap=self.cheap,
                unions=self.unions,
            )
            row = trial.describe(game, label_of(self.aggregator), self.order) | outcome
            if result is None:
                return row | {"scored_orders": None} | dict.fromkeys(names, math.nan)
            return row | self._score(result, k, sample)

        return Scores(run_trials(trials, run_one, progress))

    def _sample(self) -> tuple[Masks, Floats]:
        n = self.game.n
        if 2**n <= _FAITHFULNESS_SAMPLES:
            masks = apportion.all_coalitions(n)
        else:
            masks = np.random.default_rng(0).random((_FAITHFULNESS_SAMPLES, n)) < 0.5
        return masks, self.game(masks)

    def _score(self, result: Result, k: int, sample: tuple[Masks, Floats] | None) -> Row:
        if self.terms is not None:
            return self._score_terms(self.terms, result, k, sample)
        if self.interactions is None or result.interactions is None:
            orders, terms = "1", result.values
            scores = metrics.score(self.values, terms, result.std_errors, k)
        else:
            orders, terms, once = "1-2", result.interactions, np.triu_indices(self.game.n)
            errors = None if result.interaction_errors is None else result.interaction_errors[once]
            scores = metrics.score(self.interactions[once], terms[once], errors, k)
        if sample:
            scores["faithfulness"] = metrics.faithfulness(*sample, float(result.base_value), terms)
        return {"scored_orders": orders, **scores}

    def _score_terms(
        self,
        exact: dict[tuple[int, ...], float],
        result: Result,
        k: int,
        sample: tuple[Masks, Floats] | None,
    ) -> Row:
        """Over the terms that either lists. Coverage is over those that have an interval."""
        listed, every = result.terms, [*(result.terms | exact)] or [(0,)]  # all may be 0
        truth, found = (np.array([each.get(t, 0) for t in every]) for each in (exact, listed))
        scores = metrics.score(truth, found, None, k)
        if own := len(listed):
            errors = np.array([*result.term_errors.values()])
            scores["coverage"] = metrics.score(truth[:own], found[:own], errors, k)["coverage"]
        if sample:
            masks, payoffs = sample
            holds = np.column_stack([masks[:, term].all(1) for term in every])
            scores["faithfulness"] = metrics.faithfulness(
                holds, payoffs, float(result.base_value), found
            )
        return {"scored_orders": f"1-{self.order}", **scores}


def default_budgets(n: int, order: int = 1) -> list[int]:
    """Doubling from 2 calls a player, or 8 for interactions, up to the whole table."""
    first = 2 * n * min(order, 2) ** 2
    return sorted({min(first << doublings, 2**n) for doublings in range(5)})
