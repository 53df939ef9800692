"""The simple parts of the kernel. Coalitions are rows of +1 (present) and -1 (absent)."""

from functools import lru_cache
from typing import Protocol

import numpy as np
from attrs import frozen

from apportion import Floats, Ints, Masks

from .indices import Indices


class Term(Protocol):
    """One independent part of the game."""

    def covariance(self, x: Floats, z: Floats) -> Floats:
        """Between the payoffs of two sets of coalitions."""

    def variance(self, x: Floats) -> Floats:
        """The diagonal of `covariance(x, x)`."""

    def gradient(self, x: Floats, covariance: Floats, by_entry: Floats) -> list[Floats]:
        """Of sum(by_entry * covariance(x, x)), field by field. It may overwrite `covariance`."""

    def index_covariance(self, x: Floats, indices: Indices) -> Floats:
        """Between payoffs and indices: shape (len(x), len(indices))."""

    def index_variance(self, indices: Indices) -> Floats:
        """Of each index."""


def signs(masks: Masks) -> Floats:
    return masks * 2.0 - 1


def sizes_of(x: Floats) -> Ints:
    return np.asarray((x > 0).sum(1))


@frozen(eq=False)
class Linear:
    """A constant, and an effect for each player with a variance of its own."""

    log_variances: Floats
    CONSTANT = 4.0

    def covariance(self, x: Floats, z: Floats) -> Floats:
        return np.asarray((x * np.exp(self.log_variances)) @ z.T + self.CONSTANT)

    def variance(self, x: Floats) -> Floats:
        return np.full(len(x), np.exp(self.log_variances).sum() + self.CONSTANT)

    def gradient(self, x: Floats, covariance: Floats, by_entry: Floats) -> list[Floats]:
        return [np.einsum("ij,ij->j", by_entry @ x, x) * np.exp(self.log_variances)]

    def index_covariance(self, x: Floats, indices: Indices) -> Floats:
        return np.asarray(x[:, indices.members[:, 0]] * self.index_variance(indices) / 2)

    def index_variance(self, indices: Indices) -> Floats:
        variances = np.exp(self.log_variances[indices.members[:, 0]])
        return np.asarray(4 * variances * (indices.order == 1))


@lru_cache(maxsize=8)
def _hats(n: int) -> Floats:
    """Piecewise linear functions of size, finest at the two ends: shape (n + 1, knots)."""
    knots = np.unique(np.r_[1, 2, np.linspace(0, n, 5).round(), n - 2, n - 1].clip(0, n))
    return np.column_stack([np.interp(np.arange(n + 1), knots, one) for one in np.eye(len(knots))])


@frozen(eq=False)
class BySize:
    """A function of the coalition's size, and for each player an effect that changes with size."""

    level: Floats
    log_variances: Floats

    def covariance(self, x: Floats, z: Floats) -> Floats:
        (hats_x, centred_x), (hats_z, centred_z) = self._features(x), self._features(z)
        result = (centred_x * np.exp(self.log_variances)) @ centred_z.T
        result += np.exp(self.level)
        result *= hats_x @ hats_z.T
        return np.asarray(result)

    def variance(self, x: Floats) -> Floats:
        hats, centred = self._features(x)
        effects = centred**2 @ np.exp(self.log_variances)
        return np.asarray((hats**2).sum(1) * (effects + np.exp(self.level)))

    def gradient(self, x: Floats, covariance: Floats, by_entry: Floats) -> list[Floats]:
        hats, centred = self._features(x)
        weighted = np.multiply(by_entry, hats @ hats.T, out=covariance)
        by_player = np.einsum("ij,ij->j", weighted @ centred, centred)
        return [weighted.sum() * np.exp(self.level), by_player * np.exp(self.log_variances)]

    def index_covariance(self, x: Floats, indices: Indices) -> Floats:
        hats, centred = self._features(x)
        plain, member, outsider = (hats @ index for index in self._indices_of_hats(indices))
        effects = centred * np.exp(self.log_variances)
        shared = np.exp(self.level) * plain + outsider * effects.sum(1)
        own = effects[:, indices.members].sum(2)
        return np.asarray(shared[:, None] + (member - outsider)[:, None] * own)

    def index_variance(self, indices: Indices) -> Floats:
        plain, member, outsider = (self._indices_of_hats(indices) ** 2).sum(1)
        variances = np.exp(self.log_variances)
        own = variances[indices.members].sum(1)
        shared = np.exp(self.level) * plain + outsider * variances.sum()
        return np.asarray(shared + (member - outsider) * own)

    @staticmethod
    def _features(x: Floats) -> tuple[Floats, Floats]:
        return _hats(x.shape[1])[sizes_of(x)], (x - x.mean(1, keepdims=True)) / 2

    @staticmethod
    def _indices_of_hats(indices: Indices) -> Floats:
        """The index of each hat alone, times a member's centred presence, and an outsider's."""
        n, others = indices.n, np.arange(len(indices.chances))
        result = np.zeros((3, _hats(n).shape[1]))
        for pattern, sign in indices.patterns():
            size = others + sum(pattern)
            presence = [1 + 0 * size, pattern[0] - size / n, others / max(others[-1], 1) - size / n]
            result += sign * (np.array(presence) * indices.chances) @ _hats(n)[size]
        return result


@frozen(eq=False)
class Nugget:
    """What is peculiar to each coalition, with a variance that depends on its size.

    It is part of the game, not noise: the values of a full table come out exact.
    """

    log_variances: Floats
    """For sizes 0 to n."""

    def variance(self, x: Floats) -> Floats:
        return np.asarray(np.exp(self.log_variances)[sizes_of(x)])

    def gradient(self, x: Floats, by_diagonal: Floats) -> list[Floats]:
        by_size = np.bincount(sizes_of(x), by_diagonal * self.variance(x), x.shape[1] + 1)
        return [np.asarray(by_size, float)]

    def index_covariance(self, x: Floats, indices: Indices) -> Floats:
        return np.asarray(self.variance(x)[:, None] * indices.payoff_weights(x))

    def index_variance(self, indices: Indices) -> Floats:
        squares, variances = indices.chances * indices.coalition_weights, np.exp(self.log_variances)
        shifts = (sum(pattern) for pattern, _ in indices.patterns())
        total = sum(squares @ variances[shift : shift + len(squares)] for shift in shifts)
        return np.full(len(indices), total)
