"""What a kernel and the payoffs so far say about other coalitions and about indices."""

from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from apportion import Floats, Masks, pack

from ..common import batches
from .indices import Indices
from .kernel import JITTER, Kernel

_CELLS_AT_ONCE = 2**21


def root_mean_square(array: Floats) -> Floats:
    """Along the first axis, and without squaring, which would overflow for huge payoffs."""
    return np.asarray(np.hypot.reduce(array, initial=0) / len(array) ** 0.5)


class Posterior:
    """Means are linear in the payoffs, column by column. Variances are in the kernel's units."""

    def __init__(self, kernel: Kernel, x: Floats, payoffs: Floats) -> None:
        self.kernel, self.x, self.payoffs = kernel, x, payoffs
        self._lower = cholesky(kernel.gram(x).T, lower=True, overwrite_a=True, check_finite=False)
        # Less the first row, a constant column is exactly zero.
        self._centre = payoffs[0] + (payoffs - payoffs[0]).mean(0)
        self.innovations = self.whiten(payoffs - self._centre)
        """Each payoff's standardised surprise, given the rows before it."""
        self.scale = root_mean_square(self.innovations)
        """For each column, the payoff that is one of the kernel's units."""
        self._explained: dict[Indices, Floats] = {}

    def whiten(self, columns: Floats, trans: str = "N") -> Floats:
        """The inverse Cholesky factor, or its transpose, times `columns`."""
        solved = solve_triangular(self._lower, columns, trans, lower=True, check_finite=False)
        return np.asarray(solved)

    def explained(self, indices: Indices) -> Floats:
        """The covariance of the innovations with the indices, kept for the next caller."""
        if indices not in self._explained:
            self._explained[indices] = self._explain(indices)
        return self._explained[indices]

    def means(self, indices: Indices) -> Floats:
        return self.moments(indices, 0.0)[0]

    def moments(self, indices: Indices, prior: Floats | float) -> tuple[Floats, Floats]:
        """The indices' means (count, k), and what is left of their `prior` variances."""
        parts = list(batches(len(indices), len(self.x), _CELLS_AT_ONCE))
        blocks = (self._explain(indices[part]) for part in parts)
        means, explained = [], []
        for block in [self.explained(indices)] if indices.order == 1 else blocks:
            means.append(block.T @ self.innovations)
            explained.append(np.einsum("ij,ij->j", block, block))
        return np.concatenate(means), np.maximum(prior - np.concatenate(explained), 1e-14 * prior)

    def holds(self, masks: Masks) -> Masks:
        """A column that says which coalitions are among the rows. Predictions are for the rest."""
        return np.isin(pack(masks), pack(self.x > 0))[:, None]

    def predict(self, z: Floats) -> Floats:
        parts = batches(len(z), len(self.x), _CELLS_AT_ONCE)
        means = [self.kernel.covariance(z[part], self.x) @ self.weights for part in parts]
        return np.asarray(np.concatenate(means) + self._centre)

    def forecast(self, z: Floats) -> tuple[Floats, Floats]:
        """Predictions with their variances, which cost far more."""
        known, prior = self.whiten(self.kernel.covariance(z, self.x).T), self.kernel.variance(z)
        variances = np.maximum(prior - np.einsum("ij,ij->j", known, known), JITTER * prior)
        return self._centre + known.T @ self.innovations, variances

    def left_out(self) -> tuple[Floats, Floats]:
        """The forecast of each row from the others."""
        variances = 1 / (self.whiten(np.eye(len(self.x))) ** 2).sum(0)
        return self.payoffs - self.weights * variances[:, None], variances

    @cached_property
    def weights(self) -> Floats:
        """Of each row's covariance in a prediction."""
        return self.whiten(self.innovations, "T")

    def _explain(self, indices: Indices) -> Floats:
        return self.whiten(self.kernel.index_covariance(self.x, indices))
