"""Exact values without the table, for any aggregator.

A value is a player's mean marginal contribution to a random coalition of the n - 1 others, whose
size follows the aggregator. A pair's interaction is its mean second difference over a coalition
of the n - 2 others, whose size follows the aggregator at n - 1 players.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from itertools import accumulate, combinations, combinations_with_replacement

import numpy as np
from attrs import evolve

from apportion import (
    Aggregator,
    ConfigError,
    Estimate,
    Floats,
    InteractionIndex,
    Ints,
    Terms,
    log_binomials,
)

_MAX_TERMS = 2**20
_MAX_VOTING_CELLS = 1e7
_MAX_VOTING_STEPS = 5e9


def chances(aggregator: Aggregator, others: int) -> Callable[[int, int], float]:
    """The chance that a random coalition of `others` holds some given players and lacks some."""
    sizes, logs = aggregator.size_probabilities(others + 1), log_binomials(others)

    @cache
    def chance(present: int, absent: int) -> float:
        if min(present, absent) < 0:
            return 0.0
        fitting = slice(present, others - absent + 1)
        ways = log_binomials(others - present - absent)
        return float(sizes[fitting] @ np.exp(ways - logs[fitting]))

    return chance


def exactly(values: Floats, pairs: Floats | None) -> Estimate:
    """An estimate of one output that has no error."""
    column = values[:, None]
    if pairs is None:
        return Estimate(column, np.zeros_like(column))
    np.fill_diagonal(pairs, 0)
    return Estimate(column, np.zeros_like(column), pairs[..., None], np.zeros((*pairs.shape, 1)))


def exact_terms(values: Floats, terms: Mapping[tuple[int, ...], float]) -> Estimate:
    """Likewise with terms."""
    column = np.reshape([*terms.values()], (-1, 1))
    return evolve(exactly(values, None), terms=Terms([*terms], column, np.zeros_like(column)))


def of_rules(rules: Ints, coefficients: Floats, aggregator: Aggregator, order: int) -> Estimate:
    """A player, or a pair, decides a rule when the rule's other conditions hold."""
    n, needs, bans = rules.shape[1], rules > 0, rules < 0
    counts = list(zip(needs.sum(1).tolist(), bans.sum(1).tolist(), strict=True))

    def decided(needed: int, banned: int) -> Floats:
        chance = chances(aggregator, n - needed - banned)
        return np.asarray(coefficients * [chance(a - needed, b - banned) for a, b in counts])

    values = decided(1, 0) @ needs - decided(0, 1) @ bans
    if order == 1 or n == 1:
        return exactly(values, None if order == 1 else np.zeros((1, 1)))
    mixed = needs.T * decided(1, 1) @ bans
    alike = needs.T * decided(2, 0) @ needs + bans.T * decided(0, 2) @ bans
    return exactly(values, alike - mixed - mixed.T)


def terms_of_rules(
    rules: Ints, coefficients: Floats, index: InteractionIndex, order: int
) -> Estimate:
    """Only a rule's own players matter, and a term differs in just one coalition of the rest."""
    lengths = Counter(np.count_nonzero(rules, axis=1).tolist())
    counts = (
        times * math.comb(length, size)
        for length, times in lengths.items()
        for size in range(1, min(order, length) + 1)
    )
    if any(total > _MAX_TERMS for total in accumulate(counts)):
        raise ConfigError(
            f"This game's rules have more than {_MAX_TERMS:,} terms of order {order}, the limit. "
            "Lower the order, or the count of players."
        )

    def terms(order: int) -> dict[tuple[int, ...], float]:
        sums: dict[tuple[int, ...], float] = defaultdict(float)
        for rule, coefficient in zip(rules, coefficients, strict=True):
            players = np.flatnonzero(rule).tolist()
            banned = set(np.flatnonzero(rule < 0).tolist())
            for size in range(1, min(order, len(players)) + 1):
                # A term's value follows from how many of its members the rule bans.
                by_bans = _term_values(index, len(players), len(banned), size, order)
                for term in combinations(players, size):
                    sums[term] += coefficient * by_bans[len(banned.intersection(term))]
        return sums

    singles = terms(1)
    values = [singles.get((player,), 0.0) for player in range(rules.shape[1])]
    return exact_terms(np.array(values), terms(order))


def _term_values(
    index: InteractionIndex, length: int, banned: int, size: int, order: int
) -> dict[int, float]:
    """In a rule of `length` players that is worth 1, by the term's count of banned ones."""
    weights, logs = index.term_weights(length, size, order), log_binomials(length - size)
    values = {}
    for bans in range(max(0, size - length + banned), min(size, banned) + 1):
        present = length - banned - (size - bans)
        values[bans] = (-1) ** bans * float(weights[present] * np.exp(-logs[present]))
    return values


def of_square(weights: Floats, bend: float, aggregator: Aggregator, order: int) -> Estimate:
    """For v = L + bend * L ** 2, where L sums the members' weights."""
    n = len(weights)
    company = aggregator.size_probabilities(n) @ np.arange(n) / max(n - 1, 1)
    values = weights * (1 + bend * (weights + 2 * company * (weights.sum() - weights)))
    return exactly(values, 2 * bend * np.outer(weights, weights) if order == 2 else None)


def of_voting(weights: Ints, quota: int, aggregator: Aggregator, order: int) -> Estimate | None:
    """By dynamic programming over size and votes, once for each distinct weight or pair of them."""
    n = len(weights)
    kinds, kind_of = np.unique(weights, return_inverse=True)
    if n * quota > _MAX_VOTING_CELLS or len(kinds) ** order * n**2 * quota > _MAX_VOTING_STEPS:
        return None

    def losing(*leaving: int) -> Callable[[int], float]:
        """The chance that the others lose, when they are given some extra votes."""
        others = weights.tolist()
        for weight in leaving:
            others.remove(weight)
        votes = aggregator.size_probabilities(len(others) + 1) @ _votes_by_size(others, quota)
        return lambda extra: float(votes[: max(quota - extra, 0)].sum())

    values = np.array([(loses := losing(weight))(0) - loses(weight) for weight in kinds])
    if order == 1:
        return exactly(values[kind_of], None)
    pairs = np.zeros((len(kinds), len(kinds)))
    for (i, first), (j, second) in combinations_with_replacement(enumerate(kinds), 2):
        if i != j or (weights == first).sum() > 1:
            loses = losing(first, second)
            both = loses(first) + loses(second) - loses(first + second) - loses(0)
            pairs[i, j] = pairs[j, i] = both
    return exactly(values[kind_of], pairs[np.ix_(kind_of, kind_of)])


def _votes_by_size(weights: list[int], quota: int) -> Floats:
    """[s, w]: the chance that s random voters have w votes, for w under the quota."""
    law = np.zeros((len(weights) + 1, quota))
    law[0, 0] = 1
    for count, weight in enumerate(weights, 1):
        included = np.arange(1, count + 1)[:, None] / count
        joined = included * law[:count, : max(quota - weight, 0)]
        law[1 : count + 1] *= 1 - included
        law[1 : count + 1, weight:] += joined
    return law
