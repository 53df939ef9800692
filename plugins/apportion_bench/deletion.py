"""Judges a ranking without exact values: remove the top players, and watch the payoff fall."""

import math
from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen
from rich.console import Group

from apportion import Budget, Floats

from . import plots
from .catalog import load_game
from .games import BenchGame
from .metrics import check_k
from .rows import Rows
from .trials import Budgets, Estimators, Row, Trial, label_of, plan_trials, run_trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POINTS = 21


@frozen(repr=False)
class Curves(Rows):
    """One row for each ranking. `drop_3` is v(all) less the payoff without its top three."""

    k: int
    removed: tuple[int, ...]
    """The counts of removed players at which the payoff was taken."""

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """Each setting's mean drop and its quartiles, against the players removed."""
        series = {
            cell.estimator + (f" ({cell.setting})" if cell.budget else ""): [
                (count, cell.samples(f"drop_{count}")) for count in self.removed
            ]
            for cell in self.cells()
            if len(cell.samples("area"))
        }
        title = self.rows[0]["game"]
        return plots.saved(plots.lines(series, title, "players removed", "drop in payoff"), path)

    def __rich__(self) -> Group:
        columns = dict.fromkeys(["area", "drop_1", f"drop_{self.k}"])
        return Group(*self._table("deletion, means over seeds; higher is better", list(columns)))


def deletion_curves(
    game: BenchGame | str | PathLike[str],
    estimators: Estimators = "auto",
    budgets: Budgets | None = None,
    seeds: int | Iterable[int] = 3,
    *,
    k: int = 5,
    aggregator: Any = "shapley",
    cheap: bool = False,
    progress: bool = False,
) -> Curves:
    """Remove players from the highest value down, beside `loo` and a random order.

    `area` is the mean drop along the curve. A row's `calls` leave out the curve's own, about 25.
    """
    played = game if isinstance(game, BenchGame) else load_game(game)
    check_k(k)
    n, k = played.n, min(k, played.n)
    trials = plan_trials(n, estimators, ["8n"] if budgets is None else budgets, seeds)
    numbers = list(dict.fromkeys(trial.seed for trial in trials))
    if not any(trial.label == "loo" for trial in trials):
        trials += plan_trials(n, "loo", [Budget(evaluations=n + 2)], numbers)
    spread = np.linspace(0, n, _POINTS).round().astype(int)
    removed = np.unique([*range(min(n, 5) + 1), k, *spread])

    def curve(values: Floats | None, seed: int) -> Row:
        drops = np.full(len(removed), math.nan)
        if values is not None:
            # Ties are broken at random, or the order of the input would pass for skill.
            order = np.lexsort([np.random.default_rng(seed).random(n), -values])
            payoffs = played(order.argsort() >= removed[:, None])
            drops = payoffs[0] - payoffs
        columns = {f"drop_{at}": float(drop) for at, drop in zip(removed, drops, strict=True)}
        return {"area": float(np.trapezoid(drops, removed / n)), **columns}

    def run_one(trial: Trial) -> Row:
        outcome, result = trial.run(played, aggregator=aggregator, cheap=cheap)
        described = trial.describe(played, label_of(aggregator), 1)
        return described | outcome | curve(None if result is None else result.values, trial.seed)

    # These come first, so that a backend that is down raises its error at once.
    shuffled = [curve(np.zeros(n), seed) for seed in numbers]
    rows = run_trials(trials, run_one, progress)
    free = {"estimator": "random", "budget": 0, "fraction": None, "runtime_s": 0.0, "calls": 0}
    rows += [
        rows[0] | free | {"seed": seed, "status": "ok", "error": None} | drops
        for seed, drops in zip(numbers, shuffled, strict=True)
    ]
    return Curves(rows, k, tuple(removed.tolist()))
