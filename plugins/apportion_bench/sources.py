"""Games from a user's own function, table, model or prompt."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve

import apportion
from apportion import Aggregator, Config, ConfigError, Estimate, Floats, Masks

from .closed_forms import exactly
from .games import MAX_TABLE_PLAYERS, BenchGame, check_table_size, table_game

DEFAULT_MAX_PLAYERS = 14
"""A whole table is 16,384 calls here, and more should be asked for on purpose."""

type ConfigLike = Config | Mapping[str, Any] | str | PathLike[str]


def precompute(
    input: Any,
    config: ConfigLike,
    *,
    name: str = "input",
    output: int = 0,
    max_players: int = DEFAULT_MAX_PLAYERS,
    progress: bool = False,
) -> BenchGame:
    """Pay once for every coalition of what `explain` takes, through the store.

    `output` picks the column of a backend that gives separate payoffs, such as classes.
    """
    config = _payoffs_only(config)
    check_table_size(len(apportion.plan(input, config).players), max_players)
    with live_game(input, config, output=output, progress=progress) as game:
        game(np.ones((1, game.n), bool))  # a wrong `output` shows before the table is paid for
        return table_game(game(apportion.all_coalitions(game.n)), game.players, name=name)


@contextmanager
def live_game(
    input: Any, config: ConfigLike, *, name: str = "input", output: int = 0, progress: bool = False
) -> Iterator[BenchGame]:
    """A game that calls the backend as needed, and never twice for one coalition."""
    with apportion.open_game(input, _payoffs_only(config), progress=progress) as (players, payoffs):
        yield BenchGame(name, players, lambda masks: _column(payoffs(masks), output))


def function_game(
    payoff: Callable[[Any], Any],
    players: int | Iterable[Hashable],
    *,
    name: str | None = None,
    output: int = 0,
    max_players: int = DEFAULT_MAX_PLAYERS,
    progress: bool = False,
    **options: Any,
) -> BenchGame:
    """Precompute a function. `options` are `attribute`'s, such as `vectorized` and `n_jobs`."""
    return precompute(
        *apportion.function_config(payoff, players, **options),
        name=name or str(getattr(payoff, "__name__", "function")),
        output=output,
        max_players=max_players,
        progress=progress,
    )


def file_game(path: Path) -> BenchGame:
    """A full payoff table, as `apportion solve` reads it."""
    config = {"backend": "table", "explanation": {"partitioner": "table", "store": False}}
    return precompute(path, config, name=path.stem, max_players=MAX_TABLE_PLAYERS)


def feature_game(
    predict: Any, row: Any, background: Any, *, name: str = "features", output: int = 0
) -> BenchGame:
    """One row's prediction, with absent features taken from the background.

    For trees, boosted or not, the exact values come from the trees, at any number of features.
    """
    backend = {"kind": "predictions", "predict": predict, "repeats": 0}
    config = Config(backend, {"partitioner": "features", "store": False})
    job = apportion.Job({"rows": row, "background": background}, config)
    closed_form = job.evaluator.closed_form

    def payoff(masks: Masks) -> Floats:
        with job.open(len(masks) + 2) as game:
            return _column(game(masks), output)

    def from_trees(aggregator: Aggregator, order: int) -> Estimate | None:
        exact = closed_form and closed_form(aggregator, order)
        if exact is None:
            return None
        pairs = exact.interactions
        return exactly(
            _column(exact.values, output), None if pairs is None else _column(pairs, output)
        )

    return BenchGame(name, job.partition.players, payoff, from_trees)


def _payoffs_only(config: ConfigLike) -> Config:
    """The config without the settings that the benchmark varies."""
    loaded = Config.load(config)
    kept = evolve(loaded.explanation, estimator="auto", aggregator="shapley", budget=None, order=1)
    return evolve(loaded, explanation=kept)


def _column(payoffs: Floats, output: int) -> Floats:
    if not 0 <= output < payoffs.shape[-1]:
        raise ConfigError(f"The output must be from 0 to {payoffs.shape[-1] - 1}, not {output}.")
    return payoffs[..., output]
