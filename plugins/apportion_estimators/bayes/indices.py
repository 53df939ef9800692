"""The quantities to estimate, as linear functions of the game."""

import itertools
import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from attrs import evolve, frozen

from apportion import Aggregator, Floats, Ints, is_efficient, log_binomials, mixing_rule


@frozen(eq=False)
class Indices:
    """Values (order 1), pair interactions (order 2) or larger terms.

    An index is the expected difference of the game in its members, when each other player is
    present with probability t and t is drawn from the aggregator's mixing distribution.
    """

    n: int
    members: Ints
    """Shape (count, order)."""
    t: Floats
    weights: Floats
    """With `t`, a Gauss rule for the mixing distribution."""
    chances: Floats
    """The chance that 0, 1, ... n - order of the other players are present."""

    @classmethod
    def of(cls, aggregator: Aggregator, n: int, order: int = 1) -> Self:
        # n // 2 + 1 nodes are exact, and the error on t ** n falls as exp(-4 nodes ** 2 / n).
        nodes = min(n // 2 + 1, math.ceil(2 * math.sqrt(n)) + 2, 48)
        t: Floats
        weights: Floats
        if is_efficient(aggregator, max(n, 3)):
            roots, weights = np.polynomial.legendre.leggauss(nodes)
            t, weights = (roots + 1) / 2, weights / 2
        else:
            t, weights = mixing_rule(aggregator, nodes)
        members = np.arange(n)[:, None] if order == 1 else np.column_stack(np.triu_indices(n, 1))
        return cls(n, members, t, weights, np.asarray(aggregator.size_probabilities(n - order + 1)))

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, chosen: slice | Ints) -> Self:
        return evolve(self, members=self.members[chosen])

    @property
    def order(self) -> int:
        return int(self.members.shape[1])

    @property
    def coalition_weights(self) -> Floats:
        """The weight of one coalition that holds 0, 1, ... n - order of the other players."""
        return np.asarray(self.chances * np.exp(-log_binomials(self.n - self.order)))

    def payoff_weights(self, x: Floats) -> Floats:
        """The weight of each coalition's payoff in each index: shape (len(x), len(self))."""
        inside = (x > 0)[:, self.members].sum(2)
        weights = self.coalition_weights[(x > 0).sum(1)[:, None] - inside]
        return np.asarray((1 - 2 * ((self.order - inside) % 2)) * weights)

    def pattern_numbers(self, x: Floats) -> Ints:
        """Which of `patterns` each coalition has for each index: shape (len(x), len(self))."""
        present, numbers = (x > 0).T, np.zeros((len(self), len(x)), np.uint16)
        for who in self.members.T:
            numbers = 2 * numbers + present[who]
        return np.ascontiguousarray(numbers.T)

    def patterns(self) -> Iterator[tuple[tuple[int, ...], int]]:
        """Each way for the members to be absent (0) or present (1), and its sign in the index."""
        for pattern in itertools.product((0, 1), repeat=self.order):
            yield pattern, (-1) ** (self.order - sum(pattern))
