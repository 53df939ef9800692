"""Terms of any order, of which only the likely ones are ever listed."""

import math
from contextlib import suppress
from itertools import combinations

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from apportion import (
    ConfigError,
    Estimate,
    Floats,
    InteractionIndex,
    Masks,
    Terms,
    coalitions_of_size,
    log_binomials,
    mixing_rule,
)

from ..bayes.indices import Indices
from ..bayes.kernel import Kernel
from ..bayes.product import Product
from ..bayes.rules import Rules
from ..bayes.tuning import TUNING
from .goal import Reading, adding_up

_DEGREE = 22  # of the polynomials in t that a term's rule gets exactly
_RULE_TOLERANCE = 1e-11
_MOST_LISTED = 5000  # of one size, besides the parts of rules
_LISTED_AMONG_MANY = 1500
_TARGETS = 128
_LEAST_SIZE_KEPT = 0.25  # in standard errors; taking less for 0 adds at most 6% to the variance
_NEGLIGIBLE = 1e-4  # of the largest term


class TermsGoal:
    tuning = TUNING

    def __init__(self, index: InteractionIndex, n: int, order: int) -> None:
        self._n = n
        sizes = range(1, min(order, n) + 1)
        self._values = _indices(index, n, 1, 1)
        self._levels = [_indices(index, n, size, order) for size in sizes if order > 1]
        self._adds_up = bool(np.allclose(self._values.chances, 1 / n))
        self.chosen_share = 0.75 if n <= 16 else 0.25 if n <= 64 else 0
        leverage = np.mean([_leverage(each) for each in (self._values, *self._levels)], axis=0)
        # Interactions show best where half are present, whichever sizes the index weighs.
        middle = np.sin(np.linspace(0, np.pi, n + 1)) ** 2
        self._shares = (leverage + leverage[::-1]) / 4 + middle / middle.sum() / 2

    def draw(self, count: int, rng: Generator) -> Masks:
        return coalitions_of_size(rng, self._n, rng.choice(self._n + 1, count, p=self._shares))

    def log_chances(self, masks: Masks) -> Floats:
        by_size = np.log(self._shares.clip(1e-300)) - log_binomials(self._n)
        return np.asarray(by_size[masks.sum(1)])

    def kernel(self, learned: Kernel) -> Kernel:
        return learned

    def blocks(self, kernel: Kernel) -> list[Indices]:
        return [self._values, *(self._listed(level, kernel) for level in self._levels)]

    def targets(self, kernel: Kernel, rng: Generator) -> list[Indices]:
        """Each is weighted for the terms that it stands for."""
        targets = []
        for block in self.blocks(kernel)[bool(self._levels) :]:
            some = block[rng.permutation(len(block))[:_TARGETS]]
            scale = (len(block) / len(some)) ** 0.5
            targets.append(evolve(some, weights=some.weights * scale, chances=some.chances * scale))
        return targets

    def estimate(self, readings: list[Reading], total: Floats) -> Estimate:
        (_, values, errors, gains), *levels = readings
        values = adding_up(values, errors, total) if self._adds_up else values
        estimate = Estimate(values, errors, unit_noise=Estimate(values, gains))
        if not levels:
            return estimate
        members = [tuple(term) for level in levels for term in level.block.members.tolist()]
        means, term_errors, term_gains = map(np.concatenate, [*zip(*levels, strict=True)][1:])
        bar = np.fmax(_LEAST_SIZE_KEPT * term_errors, _NEGLIGIBLE * np.abs(means).max(0))
        kept = np.flatnonzero((np.abs(means) > bar).any(1) | (np.arange(len(means)) < self._n))
        members, means, term_errors = [members[row] for row in kept], means[kept], term_errors[kept]
        if self._adds_up:
            means = adding_up(means, term_errors, total)
        return evolve(
            estimate,
            terms=Terms(members, means, term_errors),
            unit_noise=Estimate(values, gains, terms=Terms(members, means, term_gains[kept])),
        )

    def _listed(self, level: Indices, kernel: Kernel) -> Indices:
        """All terms if they are few. Else the parts of rules, and the most entangled players'."""
        n, size = self._n, level.order
        if size == 1 or math.comb(n, size) <= _MOST_LISTED:
            return evolve(level, members=np.array(list(combinations(range(n), size))))
        entangled, terms = np.zeros(n), set[tuple[int, ...]]()
        for part in kernel.terms:
            if isinstance(part, Product):
                entangled += np.exp(part.level) * (np.exp(part.log_rates) + part.ridge**2)
            elif isinstance(part, Rules):
                for rule in part.literals:
                    terms.update(combinations(np.flatnonzero(rule).tolist(), size))
        count = max(k for k in range(size, n) if math.comb(k, size) <= _LISTED_AMONG_MANY)
        terms.update(combinations(sorted(np.argsort(-entangled)[:count].tolist()), size))
        return evolve(level, members=np.array(sorted(terms)))


def _indices(index: InteractionIndex, n: int, size: int, order: int) -> Indices:
    """For terms of one size. Their members are filled in later, unless they are single players."""
    members = np.arange(n if size == 1 else size).reshape(-1, size)
    chances = np.asarray(index.term_weights(n, size, order), float)
    return Indices(n, members, *_rule(_TermWeights(index, size, order), n - size), chances)


@frozen
class _TermWeights:
    """A term's weights by the number of other players, in the form of an aggregator."""

    index: InteractionIndex
    size: int
    order: int

    def size_probabilities(self, n: int) -> Floats:
        return np.asarray(self.index.term_weights(n - 1 + self.size, self.size, self.order), float)


def _rule(term: _TermWeights, others: int) -> tuple[Floats, Floats]:
    """Points t, the chance that each other player is present, and the weight of each in a term.

    It must give the term's weights for the Bernstein polynomials in t. Where those are a law, as
    for the largest terms, Gauss's points do that. Otherwise twice as many of Chebyshev's do.
    """
    degree = min(others, _DEGREE)
    wanted, present = term.size_probabilities(degree + 1), np.arange(degree + 1)[:, None]

    def bernstein(t: Floats) -> Floats:
        ways = np.exp(log_binomials(degree))[:, None]
        return np.asarray(ways * t**present * (1 - t) ** present[::-1])

    if wanted.min() >= 0:
        with suppress(ConfigError):
            t, weights = mixing_rule(term, degree // 2 + 1)
            if np.abs(bernstein(t) @ weights - wanted).max() < _RULE_TOLERANCE:
                return t, weights
    t = (1 - np.cos(np.linspace(0, np.pi, degree + 1))) / 2
    weights = np.linalg.solve(bernstein(t), wanted)
    used = np.abs(weights) > 1e-9
    return t[used], weights[used]


def _leverage(level: Indices) -> Floats:
    """For each size, the root mean square weight of a coalition in a term, times their count."""
    n, size = level.n, level.order
    squares, logs, own = np.zeros(n + 1), log_binomials(n), log_binomials(n - size)
    for inside in range(size + 1):
        at = slice(inside, inside + n - size + 1)
        squares[at] += math.comb(size, inside) * level.chances**2 * np.exp(logs[at] - own)
    squares[[0, n]] = 0
    return np.asarray(squares**0.5 / (squares**0.5).sum())
