"""A benchmark's rows, and what to conclude from them."""

import math
from os import PathLike
from typing import TYPE_CHECKING

from attrs import frozen
from rich.console import Group

import apportion
from apportion import ConfigError

from . import plots
from .metrics import AGREEMENTS, ERRORS
from .rows import Cell, Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRICS = (*ERRORS, *AGREEMENTS, "faithfulness")


@frozen(kw_only=True)
class Recommendation:
    """The cheapest setting that reached a target or, if none did, the one that came closest."""

    reached: bool
    estimator: str
    budget: int
    fraction: float | None
    calls: float
    metric: str
    target: float
    mean: float
    seeds: int
    seeds_reaching: int

    def __str__(self) -> str:
        amount = f"a fraction of {self.fraction}" if self.fraction else f"a budget of {self.budget}"
        goal = f"{self.metric} {'<=' if self.metric in ERRORS else '>='} {self.target:g}"
        facts = f"{self.estimator} with {amount} ({self.calls:.0f} calls, mean {self.mean:.3g})"
        if not self.reached:
            return f"Nothing reached {goal}. The closest was {facts}. Try larger budgets."
        return (
            f"For {goal}, use {facts}. "
            f"It met the target with {self.seeds_reaching} of {self.seeds} seeds."
        )


@frozen(repr=False)
class Scores(Rows):
    """One row for each estimator, budget and seed."""

    def recommend(self, target: float = 0.01, metric: str = "nmse") -> Recommendation | None:
        """Fewest calls really spent for a mean `metric` as good as `target`.

        A setting that failed with any seed is left out. None means that none was left.
        """
        self._check(metric)
        check_goal(metric, target)
        sign = 1 if metric in ERRORS else -1

        def shortfall(cell: Cell) -> float:
            return sign * (cell.mean(metric) - target)

        usable = [c for c in self.cells() if not c.problems and not math.isnan(shortfall(c))]
        if not usable:
            return None
        best = min(usable, key=lambda c: (max(shortfall(c), 0), c.mean("calls"), shortfall(c)))
        return Recommendation(
            reached=shortfall(best) <= 0,
            estimator=best.estimator,
            budget=best.budget,
            fraction=best.fraction,
            calls=best.mean("calls"),
            metric=metric,
            target=target,
            mean=best.mean(metric),
            seeds=len(best.rows),
            seeds_reaching=int((sign * best.samples(metric) <= sign * target).sum()),
        )

    def plot(self, path: str | PathLike[str] | None = None, metric: str = "nmse") -> Figure:
        """The mean and the band between the quartiles, against budget."""
        self._check(metric)
        return plots.saved(plots.against_budget(self.cells(), metric), path)

    def summary(self, metric: str = "nmse") -> Group:
        """A table for the terminal, of the means of `metric` and the usual others."""
        self._check(metric)
        first = self.rows[0]
        columns = dict.fromkeys([metric, "nmse", "mse", "relative_l1", "coverage"])
        if "faithfulness" in first:
            columns["faithfulness"] = None
        what = {1: "values", 2: "values and pairs"}.get(first["order"], "values and terms")
        return Group(*self._table(f"{first['index']} {what}, means over seeds", list(columns)))

    def __rich__(self) -> Group:
        return self.summary()

    def _check(self, metric: str) -> None:
        check_goal(metric)
        if metric not in self.rows[0]:
            raise ConfigError("These rows have no faithfulness: run with faithfulness=True.")


def check_goal(metric: str, target: float = 0) -> None:
    if metric not in METRICS:
        raise ConfigError(f"Unknown metric {metric!r}. {apportion.suggest(metric, METRICS)}")
    if not math.isfinite(target) or (target < 0 and metric in ERRORS):
        raise ConfigError(f"{target} is not a possible target for {metric}.")
