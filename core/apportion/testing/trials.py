"""Runs an estimator bare. A real run would mend some faults, and so hide them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from attrs import evolve, frozen

from ..contracts import Estimate, Floats, Masks
from ..errors import ConfigError, Halt
from ..game.semivalues import all_coalitions, exact_estimate, log_binomials
from ..payoffs.functions import function_config
from ..registry.adapters import AdaptedEstimator, adapt
from ..registry.lookup import offers
from ..run.finishing import add_up
from ..run.job import Job
from ..run.loop import Loop

PLAYERS = 9


@frozen
class Sizes:
    """An aggregator of the kit's own, so that the checks need no plugin."""

    name: str
    log_weights: Callable[[int], Floats]

    def size_probabilities(self, n: int) -> Floats:
        logs = self.log_weights(n)
        weights = np.exp(logs - logs.max())
        return np.asarray(weights / weights.sum())


AGGREGATORS = (
    Sizes("Shapley values", np.zeros),
    Sizes("Banzhaf values", lambda n: log_binomials(n - 1)),
    Sizes("values that favour small coalitions", lambda n: np.log(n - np.arange(n))),
)


def three_way(masks: Masks) -> Floats:
    """A game that tells weightings apart. With pairs alone, every symmetric one agrees."""
    signs = 2.0 * masks - 1
    triples = signs[:, 0:3].prod(1) - 0.7 * signs[:, 3:6].prod(1) + 2 * masks[:, 5:8].all(1)
    return np.asarray(triples + masks @ np.linspace(-0.2, 0.3, masks.shape[1]))


class Refused(AssertionError):
    """The estimator declined before any call. That fails a check which needs an estimate."""


@frozen
class Trial:
    """One estimator, one game and the settings of a run."""

    estimator: Any
    aggregator: Sizes = AGGREGATORS[0]
    budget: int = 10 * PLAYERS
    n: int = PLAYERS
    payoff: Callable[[Masks], Floats] = three_way
    order: int = 1
    seed: int = 0
    watched: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        names = ("estimator", "budget", "order", "seed")
        # An estimator that names the value that it computes gets the aggregator of that name.
        computes = adapt(AdaptedEstimator, self.estimator).computes
        is_named = computes in {offer.name for offer in offers("aggregator")}
        aggregator = computes if is_named else self.aggregator
        return {"aggregator": aggregator, "repeats": 0} | {
            name: getattr(self, name) for name in names
        }

    @property
    def has_plan(self) -> bool:
        return adapt(AdaptedEstimator, self.estimator).plan is not None

    def exact(self) -> Estimate | None:
        """None if the estimator computes a value of its own that is no semivalue."""
        table = self.payoff(all_coalitions(self.n)).reshape(2**self.n, -1)
        semivalue = self._job().components.semivalue
        return exact_estimate(table, semivalue, self.order) if semivalue else None

    def run(self, **changes: Any) -> Estimate:
        """The estimator's own last estimate, made to add up if it is for Shapley values."""
        if changes:
            return evolve(self, **changes).run()
        latest, game = None, None
        try:
            with (job := self._job()).open() as game, suppress(Halt):
                for estimate in Loop(game, job.components).estimates():
                    latest = estimate
        except ConfigError as error:
            failure = AssertionError if game and game.spent else Refused
            raise failure(f"For {self._case}: {error}") from error
        assert game is not None
        if latest is None:
            # Without a plan, asking for too much at once is an estimator's way to refuse.
            declined = game.spent <= 2 and not self.has_plan
            raise (Refused if declined else AssertionError)(f"It gave no estimate of {self._case}.")
        return add_up(latest, game, job.components.semivalue)

    def served(self) -> Iterator[Trial]:
        """This trial for each aggregator that the estimator serves, of which there must be one.

        An estimator whose plan refuses the budget gets the whole table.
        """
        budgets = (self.budget, 2**self.n) if self.has_plan else (self.budget,)
        refusals, serves_any = [], False
        for aggregator in AGGREGATORS:
            for budget in budgets:
                trial = evolve(self, aggregator=aggregator, budget=budget)
                try:
                    trial.run()
                except Refused as refusal:
                    refusals.append(refusal)
                else:
                    serves_any = True
                    yield trial
                    break
        if not serves_any:
            raise refusals[0]

    @property
    def _case(self) -> str:
        return f"{self.aggregator.name} of {self.n} players on a budget of {self.budget}"

    def _job(self) -> Job:
        options = {"vectorized": True, "store": False, "trace": self.watched, **self.settings}
        return Job(*function_config(self.payoff, self.n, **options))
