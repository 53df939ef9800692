"""The kernel that carries interactions of every order."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from apportion import Floats, Ints

from .indices import Indices

_REACH = 6.5  # standard deviations, beyond which a Gaussian is under 1e-9


@frozen(eq=False)
class Product:
    """exp(level + tilt . (x + z) / 2 - sum of rates where x, z differ - (ridge . (x - z))^2 / 2).

    Rates say whose presence changes the others' effects. The tilt lets the game vary more at one
    end. The ridge makes it a function of one weighted sum, as votes and probabilities are.

    The ridge's factor is a mean of waves exp(i f ridge . (x - z)) over Gaussian frequencies f.
    For one wave and one t the kernel is a product over players, and so is its expectation.
    """

    level: Floats
    log_rates: Floats
    tilt: Floats
    ridge: Floats

    def covariance(self, x: Floats, z: Floats) -> Floats:
        rates = np.exp(self.log_rates)
        along_x, along_z = x @ self.ridge, z @ self.ridge
        own_x = self.level + (x @ self.tilt - along_x**2 - rates.sum()) / 2
        own_z = (z @ self.tilt - along_z**2) / 2
        left = np.column_stack([x * (rates / 2), along_x, own_x, np.ones(len(x))])
        exponent = left @ np.column_stack([z, along_z, np.ones(len(z)), own_z]).T
        return np.asarray(np.exp(exponent, out=exponent))

    def variance(self, x: Floats) -> Floats:
        return np.asarray(np.exp(self.level + x @ self.tilt))

    def gradient(self, x: Floats, covariance: Floats, by_entry: Floats) -> list[Floats]:
        weighted = np.multiply(covariance, by_entry, out=covariance)
        rows, mixed, along = weighted.sum(1), weighted @ x, x @ self.ridge
        total = rows.sum(keepdims=True)
        by_rate = (np.einsum("ij,ij->j", mixed, x) - total) / 2 * np.exp(self.log_rates)
        return [total, by_rate, rows @ x, 2 * (along @ mixed - (rows * along) @ x)]

    def index_covariance(self, x: Floats, indices: Indices) -> Floats:
        frequencies, shares = self.waves()
        f, t = (grid.reshape(-1, 1) for grid in np.meshgrid(frequencies, indices.t))
        weights = np.outer(indices.weights, shares).ravel()
        differ, up = np.exp(-np.exp(self.log_rates)), np.exp(self.tilt / 2 - f * self.ridge)
        # Each player's factor when z holds it and when z does not, for x without and with it.
        held, left_out = np.array([up * differ, up]), np.array([1 / up, differ / up])
        mean = t * held + (1 - t) * left_out
        swap, logs = (held - left_out) / mean, np.log(mean)
        slopes = (logs[1] - logs[0] + self.tilt) / 2 + f * self.ridge
        whole = np.exp(_times(x, slopes.T) + self.level + logs.sum((0, 2)) / 2) * weights
        # Only the members' factors are swapped, so one product serves all rows that agree on them.
        swap = np.ascontiguousarray(swap.conj().transpose(0, 2, 1))
        numbers, result = indices.pattern_numbers(x), np.zeros((len(x), len(indices)))
        for number, factors in enumerate(_products_by_pattern(swap, indices.members)):
            # As real numbers, this is the real part of a product with the conjugate.
            np.copyto(result, whole.view(float) @ factors.view(float).T, where=numbers == number)
        return result

    def index_variance(self, indices: Indices) -> Floats:
        frequencies, shares = self.waves()
        both, differ = np.exp(self.tilt), np.exp(-np.exp(self.log_rates))
        wave = np.exp(2 * frequencies[:, None] * self.ridge)
        first, second = differ * wave, differ / wave
        difference = both + 1 / both - first - second
        result = np.zeros(len(indices))
        for node, (t, weight) in enumerate(zip(indices.t, indices.weights, strict=True)):
            # Swapping t and u conjugates a term, so half of the grid is enough.
            u, others = indices.t[: node + 1, None, None], 2 * indices.weights[: node + 1]
            others[node] /= 2
            mean = u * (t * both + (1 - t) * second) + (1 - u) * (t * first + (1 - t) / both)
            whole = (mean.prod(2) * np.outer(weight * others, shares)).ravel()
            swap = (difference / mean).reshape(-1, indices.n)
            if indices.order > 2:
                products = reduce(np.multiply, (swap.T[who] for who in indices.members.T))
                result += (products @ whole).real
                continue
            sums = whole @ swap if indices.order == 1 else (swap.T * whole) @ swap
            result += sums[tuple(indices.members.T)].real
        return np.asarray(np.exp(self.level) * result)

    def waves(self) -> tuple[NDArray[Any], Floats]:
        """i times each frequency, and its share: a trapezoid rule too fine for any gap to alias."""
        if not self.ridge.any():
            return np.zeros(1), np.ones(1)
        step = 2 * math.pi / (2 * np.abs(self.ridge).sum() + _REACH)
        frequencies = np.arange(step / 2, _REACH, step)
        shares = np.exp(-(frequencies**2) / 2)
        return 1j * frequencies, shares / shares.sum()


def _times(real: Floats, other: NDArray[Any]) -> NDArray[Any]:
    """real @ other, without making `real` complex."""
    return np.asarray(real @ np.ascontiguousarray(other).view(float)).view(other.dtype)


def _products_by_pattern(factors: NDArray[Any], members: Ints) -> Iterator[NDArray[Any]]:
    """From `factors[side, player]`, each index's product over its members, pattern by pattern."""
    last = factors[:, members[:, -1]]
    if members.shape[1] == 1:
        yield from last
        return
    for earlier in _products_by_pattern(factors, members[:, :-1]):
        yield from earlier * last
