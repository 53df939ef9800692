"""Games that are defined by a formula, at any number of players."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from numbers import Integral

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from apportion import ConfigError, Floats, Masks

from . import closed_forms
from .games import BenchGame

MAX_PLAYERS = 10_000


def comparison(n: int = 8) -> BenchGame:
    """v(S) = L + 0.2 L ** 2 / n, where L sums i + 1 over the members. From mllm-shap's study."""
    weights, bend = _numbers(n, "player count"), 0.2 / max(n, 1)

    def payoff(masks: Masks) -> Floats:
        total = masks @ weights
        return np.asarray(total + bend * total**2)

    exact = partial(closed_forms.of_square, weights, bend)
    about = "L + 0.2 L^2 / n, where L sums i + 1 over the members"
    return BenchGame(f"comparison:{n}", range(n), payoff, exact, about)


def voting(weights: int | Sequence[int], quota: int | None = None) -> BenchGame:
    """1 if the members' votes reach the quota, by default a simple majority.

    Given a count n instead of weights, player i has n // (i + 1) votes.
    """
    given = _numbers(weights, "weights")
    votes = (len(given) // given if np.isscalar(weights) else given).astype(np.int64)
    if not np.isscalar(weights) and (votes != given).any():
        raise ConfigError("Voting weights must be whole numbers.")
    needed = int(votes.sum()) // 2 + 1 if quota is None else quota
    if not isinstance(needed, Integral) or not 0 < needed <= votes.sum():
        raise ConfigError(f"The quota must be a whole number from 1 to {votes.sum()} votes.")
    return BenchGame(
        f"voting:{len(votes)}",
        range(len(votes)),
        lambda masks: (masks @ votes >= needed).astype(float),
        partial(closed_forms.of_voting, votes, needed),
        "weighted voting: " + ("a majority wins" if quota is None else f"{quota} votes win"),
    )


def airport(costs: int | Sequence[float]) -> BenchGame:
    """The largest cost among the members (Littlechild and Owen, 1973).

    Given a count n instead of costs, player i costs i + 1.
    """
    each = _numbers(costs, "costs")
    levels = np.unique(each)
    # Each stretch of runway is paid for unless everyone who needs it is absent.
    rules, stretches = -(each >= levels[:, None]).astype(np.int8), np.diff(levels, prepend=0)
    return BenchGame(
        f"airport:{len(each)}",
        range(len(each)),
        lambda masks: (masks * each).max(1),
        partial(closed_forms.of_rules, rules, -stretches),
        "the largest cost among the members",
        partial(closed_forms.terms_of_rules, rules, -stretches),
    )


def unanimity(n: int, members: Iterable[int] | None = None) -> BenchGame:
    """1 if all of `members`, by default everyone, are present."""
    everyone = range(len(_numbers(n, "player count")))
    needed = set(everyone if members is None else members)
    if not needed or not needed <= set(everyone):
        raise ConfigError(f"The members must be some of the players 0 to {n - 1}.")
    game = rule_game([[int(player in needed) for player in everyone]], [1.0])
    return evolve(game, name=f"unanimity:{n}", about="1 if every needed player is present")


def rule_game(
    rules: ArrayLike,
    coefficients: ArrayLike,
    players: Sequence[Hashable] | None = None,
    *,
    name: str = "rules",
    about: str = "",
) -> BenchGame:
    """The sum of the coefficients of the rules that hold.

    A rule has an entry for each player: 1 if it must be present, -1 if absent, 0 for either.
    """
    signs, worth = np.array(rules), np.array(coefficients, float)
    if signs.ndim != 2 or not signs.size or not np.isin(signs, (-1, 0, 1)).all():
        raise ConfigError("Rules must be a matrix of -1, 0 and 1, with a column for each player.")
    if worth.shape != signs.shape[:1] or not np.isfinite(worth).all():
        raise ConfigError(f"These {len(signs)} rules need one finite coefficient each.")
    labels = range(signs.shape[1]) if players is None else players
    if len(labels) != signs.shape[1]:
        raise ConfigError(f"The rules are for {signs.shape[1]} players, not {len(labels)}.")
    columns, needed = signs.T.astype(np.float32), (signs > 0).sum(1)
    return BenchGame(
        name,
        labels,
        lambda masks: (masks @ columns == needed) @ worth,
        partial(closed_forms.of_rules, signs, worth),
        about,
        partial(closed_forms.terms_of_rules, signs, worth),
    )


def _numbers(given: int | Sequence[float], what: str) -> Floats:
    """The numbers as given, or 1 to n for a count n."""
    n = np.size(given) if np.ndim(given) else given
    if not isinstance(n, Integral) or not 1 <= int(n) <= MAX_PLAYERS:
        raise ConfigError(f"A game has 1 to {MAX_PLAYERS:,} players, not {n}.")
    numbers = np.array(given, float) if np.ndim(given) else np.arange(1.0, int(n) + 1)
    if numbers.ndim != 1 or not ((numbers >= 0) & (numbers < 1e14)).all():
        raise ConfigError(f"The {what} must be a list of numbers from 0 to 1e14.")
    return numbers
