"""Effects that need several players present or absent at once, as trees and logic have."""

import numpy as np
from attrs import frozen

from apportion import Floats

from .indices import Indices


def holding(x: Floats, literals: Floats) -> Floats:
    """1 where a coalition meets a rule, else 0: shape (len(x), len(literals))."""
    return np.asarray(x @ literals.T == np.abs(literals).sum(1), float)


@frozen(eq=False)
class Rules:
    """Each rule adds an effect of its own to the coalitions that meet it."""

    literals: Floats
    """A row for each rule: +1 for a player who must be present, -1 absent, 0 either."""
    variances: Floats

    def covariance(self, x: Floats, z: Floats) -> Floats:
        return np.asarray(
            (holding(x, self.literals) * self.variances) @ holding(z, self.literals).T
        )

    def variance(self, x: Floats) -> Floats:
        return np.asarray(holding(x, self.literals) @ self.variances)

    def gradient(self, x: Floats, covariance: Floats, by_entry: Floats) -> list[Floats]:
        return []

    def index_covariance(self, x: Floats, indices: Indices) -> Floats:
        return np.asarray((holding(x, self.literals) * self.variances) @ self._indices(indices))

    def index_variance(self, indices: Indices) -> Floats:
        return np.asarray(self.variances @ self._indices(indices) ** 2)

    def _indices(self, indices: Indices) -> Floats:
        """Zero unless a rule names every member; else, with a sign, the chance of the rest."""
        named = self.literals[:, indices.members]
        inside, outside = (
            (self.literals == side).sum(1)[:, None] - (named == side).sum(2) for side in (1, -1)
        )
        powers = np.arange(np.abs(self.literals).sum(1).max(initial=0) + 1)[:, None]
        chances = (indices.t**powers * indices.weights) @ ((1 - indices.t) ** powers).T
        return np.asarray(named.prod(2) * chances[inside, outside])
