"""Runs every estimator at every budget and seed, and loses no row."""

import copy
import math
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import product
from numbers import Integral, Real
from typing import Any

from attrs import frozen
from rich.console import Console
from rich.progress import track

import apportion
from apportion import Budget, ConfigError, Floats, Masks, Result

from .games import BenchGame

MAX_TRIALS = 1_000_000
_MAX_BUDGET_BITS = 62

type Row = dict[str, Any]
type Estimators = str | Mapping[str, Any] | Iterable[Any]
"""Anything that `attribute` takes as an estimator, in a list or keyed by labels."""
type Budgets = Iterable[float | str | Budget]
"""Counts, fractions of all coalitions, or calls a player such as "8n"."""


@frozen
class Trial:
    label: str
    estimator: Any
    budget: Budget
    seed: int

    def describe(self, game: BenchGame, index: str, order: int) -> Row:
        share = self.budget.fraction
        count = self.budget.evaluations or Fraction(str(share)) * 2**game.n
        return {
            "game": game.name,
            "n_players": game.n,
            "index": index,
            "order": order,
            "estimator": self.label,
            "budget": int(count),
            "fraction": share,
            "seed": self.seed,
        }

    def run(self, game: BenchGame, **settings: Any) -> tuple[Row, Result | None]:
        """The columns that say how it went, and the result if there is one."""
        calls = 0

        def counted(masks: Masks) -> Floats:
            nonlocal calls
            calls += len(masks)
            return game(masks)

        result, status, message = None, "ok", None
        started = time.perf_counter()
        try:
            result = apportion.attribute(
                counted,
                game.n,
                vectorized=True,
                estimator=copy.deepcopy(self.estimator),
                budget=self.budget,
                seed=self.seed,
                store=False,
                repeats=0,
                **settings,
            )
        except ConfigError as error:
            # A crash arrives as a ConfigError too, but with the estimator's own error as its cause.
            refused = not calls and isinstance(error.__cause__, ConfigError | None)
            status, message = "unsupported" if refused else "failed", str(error)
        except Exception as error:  # No failure may cost the other rows.
            status, message = "failed", apportion.redact(f"{type(error).__name__}: {error}")
        seconds = time.perf_counter() - started
        return {"status": status, "error": message, "runtime_s": seconds, "calls": calls}, result


def plan_trials(
    n: int, estimators: Estimators, budgets: Budgets, seeds: int | Iterable[int]
) -> list[Trial]:
    """Every combination. A name or a number that is wrong stops the run here, before any call."""
    named = _labelled(estimators)
    for estimator in named.values():
        apportion.build("estimator", estimator)
    given = [budgets] if isinstance(budgets, str | Real | Budget | Mapping) else budgets
    amounts = dict.fromkeys(_budget(budget, n) for budget in given)
    numbers = _seeds(seeds)
    if not 0 < len(named) * len(amounts) * len(numbers) <= MAX_TRIALS:
        raise ConfigError(
            f"A benchmark needs at least one estimator, budget and seed, and at most "
            f"{MAX_TRIALS:,} runs."
        )
    return [
        Trial(label, estimator, budget, seed)
        for (label, estimator), budget, seed in product(named.items(), amounts, numbers)
    ]


def run_trials(trials: list[Trial], run: Callable[[Trial], Row], progress: bool) -> list[Row]:
    console = Console(stderr=True)
    hidden = not (progress and console.is_terminal)
    steps = track(trials, "Estimating", console=console, transient=True, disable=hidden)
    return [run(trial) for trial in steps]


def label_of(component: Any) -> str:
    if isinstance(component, str):
        return component
    if isinstance(component, Mapping):
        options = ", ".join(f"{key}={value}" for key, value in component.items() if key != "kind")
        return label_of(component.get("kind", "auto")) + (f"({options})" if options else "")
    return str(getattr(component, "__name__", type(component).__name__))


def _labelled(estimators: Estimators) -> dict[str, Any]:
    if isinstance(estimators, Mapping) and "kind" not in estimators:
        return dict(estimators)
    is_several = isinstance(estimators, Iterable) and not isinstance(estimators, str | Mapping)
    listed = list(estimators) if is_several else [estimators]
    named = {label_of(estimator): estimator for estimator in listed}
    if any(named[label_of(estimator)] != estimator for estimator in listed):
        raise ConfigError("Two estimators have one name. Give a mapping of labels to estimators.")
    return named


def _seeds(given: Any) -> Sequence[int]:
    if isinstance(given, Integral):
        return range(min(int(given), MAX_TRIALS + 1))
    seeds: list[Any] = list(given) if isinstance(given, Iterable) else [None]
    if not all(isinstance(seed, Integral) and int(seed) >= 0 for seed in seeds):
        raise ConfigError("Seeds are a count, or a list of whole numbers from 0 up.")
    return list(dict.fromkeys(map(int, seeds)))


def _budget(given: Any, n: int) -> Budget:
    if per_player := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)[nN]", str(given)):
        return Budget(evaluations=math.ceil(Fraction(per_player[1]) * n))
    budget = apportion.Settings(budget=given).budget
    if budget is None or not (budget.evaluations or budget.fraction):
        raise ConfigError(f"A budget is a count, a fraction or calls a player, not {given!r}.")
    if budget.fraction and n + math.log2(budget.fraction) > _MAX_BUDGET_BITS:
        raise ConfigError(f"{given} of 2 ** {n} coalitions is past any budget. Give a count.")
    return budget
