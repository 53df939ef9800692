"""How many coalitions a run will use, settled before any is paid for."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from attrs import evolve

from ..config.settings import Settings
from ..contracts import Aggregator, Problem, is_semivalue
from ..errors import ConfigError, blamed_on
from ..registry.adapters import AdaptedBackend, AdaptedEstimator

MAX_PLAYERS = 100_000
MAX_PAIR_PLAYERS = 2_000
MAX_CELLS = 2**32
REPEATS = 8
_CALLS_FOR_ALL_REPEATS = 160
_FULL_TABLE_PLAYERS = 8
_BYTES_PER_CELL = 2  # a sample of coalitions, and one working copy of it
_WORTH_CHECKING_BYTES = 2**29


class Allowance(NamedTuple):
    """The calls that a run may make."""

    coalitions: int
    repeats: int
    """Further calls, which measure randomness."""
    expected: int
    """The coalitions that the estimator usually needs."""


def check_player_count(n: int) -> None:
    if n < 1:
        raise ConfigError("There are no players, so there is nothing to apportion.")
    if n > MAX_PLAYERS:
        raise ConfigError(f"{n:,} players are more than the limit of {MAX_PLAYERS:,}. Group them.")


def check_problem(settings: Settings, aggregator: Aggregator, n: int) -> None:
    if settings.order == 2 and n > MAX_PAIR_PLAYERS:
        raise ConfigError(f"Pairs are limited to {MAX_PAIR_PLAYERS:,} players; there are {n:,}.")
    if not is_semivalue(aggregator):
        return
    with blamed_on("aggregator", ConfigError):
        chances = np.asarray(aggregator.size_probabilities(n), float)
    if chances.shape != (n,) or not (chances.min() >= 0 and abs(chances.sum() - 1) < 1e-6):
        raise ConfigError(f"The aggregator must give {n} size probabilities that add up to 1.")


def few_repeats(settings: Settings, problem: Problem, estimator: AdaptedEstimator) -> int:
    """For a function of numbers that may be random.

    Under a cap, each repeat is a coalition less. One shows most kinds of noise, and its level
    matters more as the sample nears n ** 2 coalitions, or the whole table. Other values than
    semivalues rest on a few coalitions, so there it always matters.
    """
    if (cap := settings.max_calls) is None:
        return REPEATS
    if estimator.computes and estimator.plan:  # Such as leave-one-out, which leaves calls over.
        with blamed_on("estimator", ConfigError):
            spare = cap - int(estimator.plan(evolve(problem, budget=min(cap, problem.exact_calls))))
        if spare > 0:
            return min(REPEATS, spare)
    share = max(cap / (8 * problem.n**2), cap / problem.exact_calls)
    if not is_semivalue(problem.aggregator, problem.order):
        share = max(share, cap / _CALLS_FOR_ALL_REPEATS)
    # A random sampler's errors hold the noise of a small sample; an adaptive one may learn it.
    needs_one = estimator.adaptive or 2 * cap >= problem.n**2
    return max(int(REPEATS * min(share, 1)), int(needs_one))


def allow(
    settings: Settings,
    problem: Problem,
    estimator: AdaptedEstimator,
    backend: AdaptedBackend,
    repeats: int,
    held_back: int = 0,
) -> Allowance:
    """Where the estimator can spare them, a hard cap leaves room for `repeats`, and a sample for
    `held_back` other coalitions."""
    n, table = problem.n, problem.exact_calls
    limit, cap = 2**settings.max_players, settings.max_calls
    if cap:
        offer = cap if cap >= table else max(cap - repeats, cap - cap // 4)
    elif settings.budget and settings.budget.fraction:
        offer = int(Fraction(str(settings.budget.fraction)) * table)
    else:
        offer = table if n <= _FULL_TABLE_PLAYERS else max(16 * n, 256)
        if backend.default_budget:
            offer = max(offer, int(backend.default_budget(n)))
        offer = min(offer, limit)
    if 10 * held_back <= offer < table:
        offer -= held_back
    # Any offer past the limit is refused alike, and estimators are spared huge integers.
    problem = evolve(problem, budget=max(2, min(offer, table, 4 * limit)))
    # Under the user's own rule, nobody can say when the run will end.
    expects = None if settings.stop else estimator.expected_calls
    with blamed_on("estimator", ConfigError):
        count = (
            max(2, min(int(estimator.plan(problem)), table)) if estimator.plan else problem.budget
        )
        expected = int(expects(problem)) if expects else count
    _check_count(settings, n, count)
    return Allowance(
        count, min(repeats, count, cap - count if cap else count), min(expected, count)
    )


def _check_count(settings: Settings, n: int, count: int) -> None:
    if count > 2**settings.max_players:
        raise ConfigError(
            f"With {n:,} players this plan has more than 2^{settings.max_players} coalitions, the "
            "limit that max_players sets. Use fewer players, or a sampling estimator with a "
            "smaller budget, or raise max_players."
        )
    if (cap := settings.max_calls) and count > cap:
        raise ConfigError(
            f"A budget of {cap} is too small: with {n} players this estimator needs at least "
            f"{count} evaluations."
        )
    cells, reason = MAX_CELLS, "the limit"
    if count < 2**n and count * n * _BYTES_PER_CELL > _WORTH_CHECKING_BYTES:
        from .memory import free_bytes

        cells, reason = min((cells, reason), (free_bytes() // _BYTES_PER_CELL, "memory allows"))
    if count * n > cells:
        raise ConfigError(
            f"{count:,} coalitions of {n:,} players are more than {reason}: their product may be "
            f"{cells:,}. Group the players, or set a budget of at most {cells // n:,}."
        )
