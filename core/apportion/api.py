"""The main functions that users call. Each makes a `Job`: read `run/job.py` next.

`job_for` gives a plain `Job` unless there are cases.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .config.settings import ConfigLike
from .contracts import Floats, Masks
from .errors import ConfigError
from .game.game import Game
from .payoffs.functions import function_config
from .result.result import Result
from .run.case_job import job_for
from .run.job import Job
from .run.planning import Plan


def attribute(
    payoff: Callable[..., Any],
    players: int | Iterable[Hashable],
    *,
    cases: Iterable[Any] | None = None,
    vectorized: bool = False,
    fingerprint: str | None = None,
    batch_size: int | None = None,
    cheap: bool = False,
    repeats: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Share out `payoff` among `players`, a count or a sequence of names.

    Args:
        payoff: from a frozenset of players to a number or a vector; it may be async.
        cases: `payoff` takes one as a second argument, and values are means over them.
        vectorized: `payoff` takes a boolean (m, n) array and gives shape (m,) or (m, k).
        fingerprint: names everything that changes a payoff. With one, payoffs are stored.
        batch_size: the most coalitions that a vectorized payoff gets at once.
        cheap: calls are nearly free, so a quick estimator beats a frugal one.
        repeats: calls to repeat, to measure randomness: up to 8 by default. 0 says there is none.
        progress: show a bar on standard error.
        settings: `estimator`, `aggregator`, `budget`, `seed`, `order`, `stop`, `resume` and the
            other fields of `Settings`.
    """
    settings |= {"vectorized": vectorized, "fingerprint": fingerprint, "batch_size": batch_size}
    names, config = function_config(payoff, players, cheap=cheap, repeats=repeats, **settings)
    return job_for(names, config, cases).solve(progress=progress)


def explain(
    input: Any,
    config: ConfigLike,
    *,
    cases: Iterable[Any] | None = None,
    progress: bool = False,
    id: Any = None,
) -> Result:
    """Share out a backend's payoff among the pieces of `input`.

    `input` is a string, a list of messages or whatever else the partitioner takes. `config` is a
    mapping, a `Config` or the path of a YAML, TOML or JSON file. `id` names the input in
    `apportion runs`. With `cases`, such as `{"input": ..., "expected": ...}`, the input is a prompt
    that they share, and values are means over them.
    """
    return job_for(input, config, cases, id).solve(progress=progress)


async def aexplain(
    input: Any,
    config: ConfigLike,
    *,
    cases: Iterable[Any] | None = None,
    progress: bool = False,
    id: Any = None,
) -> Result:
    """`explain` without blocking. Async functions run on this loop, and the rest on a thread."""
    from .run.awaiting import solve_on_a_thread  # asyncio is slow to import

    return await solve_on_a_thread(lambda: job_for(input, config, cases, id), progress)


def plan(input: Any, config: ConfigLike, *, cases: Iterable[Any] | None = None) -> Plan:
    """What `explain` would cost. It calls no model."""
    return job_for(input, config, cases).plan()


@contextmanager
def open_game(
    input: Any, config: ConfigLike, *, progress: bool = False
) -> Iterator[tuple[tuple[Hashable, ...], Callable[[Masks], Floats]]]:
    """The players, and a function from (m, n) masks to (m, k) payoffs that uses the store.

    Where the backend scores each part of an answer, the one column is their total.
    """
    job = Job(input, config)
    with job.open(2**job.n, progress=progress) as game:
        yield job.partition.players, lambda masks: _without_parts(game, game(masks))


def tabulate(
    input: Any, config: ConfigLike, *, progress: bool = False
) -> tuple[tuple[Hashable, ...], Floats]:
    """The players, and the (2 ** n, k) payoffs of `all_coalitions(n)`."""
    job = Job(input, config)
    if job.n > (limit := job.settings.max_players):
        raise ConfigError(f"A full table is limited to max_players = {limit}; there are {job.n}.")
    with job.open(2**job.n, progress=progress) as game:
        return job.partition.players, _without_parts(game, game.table())


def _without_parts(game: Game, payoffs: Floats) -> Floats:
    return payoffs[:, :1] if game.has_parts else payoffs
