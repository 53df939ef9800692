"""The covariance of the whole game, and how well it explains some payoffs."""

from collections.abc import Iterable

import numpy as np
from attrs import frozen
from scipy.linalg import blas, cholesky, lapack

from apportion import Floats

from .indices import Indices
from .terms import Nugget, Term

JITTER = 1e-11  # of each variance: far above rounding, and far below any error that matters


@frozen(eq=False)
class Kernel:
    """A sum of independent terms. The nugget links no two coalitions, so it is kept apart."""

    terms: tuple[Term, ...]
    nugget: Nugget

    def plus(self, terms: Iterable[Term]) -> Kernel:
        return Kernel((*self.terms, *terms), self.nugget)

    def covariance(self, x: Floats, z: Floats) -> Floats:
        """Between coalitions that differ."""
        first, *rest = self.terms
        result = first.covariance(x, z)
        for term in rest:
            result += term.covariance(x, z)
        return result

    def variance(self, x: Floats) -> Floats:
        shared = np.sum([term.variance(x) for term in self.terms], axis=0)
        return np.asarray(shared * (1 + JITTER) + self.nugget.variance(x))

    def gram(self, x: Floats) -> Floats:
        """Between distinct coalitions and themselves."""
        result = self.covariance(x, x)
        np.fill_diagonal(result, self.variance(x))
        return result

    def index_covariance(self, x: Floats, indices: Indices) -> Floats:
        result = self.nugget.index_covariance(x, indices)
        for term in self.terms:
            result += term.index_covariance(x, indices)
        return result

    def index_variance(self, indices: Indices) -> Floats:
        shared = np.sum([term.index_variance(indices) for term in self.terms], axis=0)
        return np.asarray(shared + self.nugget.index_variance(indices))

    def negative_log_likelihood(self, x: Floats, y: Floats) -> tuple[float, Floats]:
        """The negative log likelihood of `y` at its best scale, and the gradient by each field."""
        parts = [term.covariance(x, x) for term in self.terms]
        gram = parts[0].copy()
        for part in parts[1:]:
            gram += part
        np.fill_diagonal(gram, gram.diagonal() * (1 + JITTER) + self.nugget.variance(x))
        lower = cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        solved, _ = lapack.dpotrs(lower, y, lower=True)
        scale = y @ solved / len(y)
        misfit = len(y) * np.log(scale) / 2 + np.log(lower.diagonal()).sum()

        half, _ = lapack.dpotri(lower, lower=True, overwrite_c=True)
        half = blas.dsyr(-1 / scale, solved, lower=True, a=half, overwrite_a=True)
        by_entry = half.T + half
        np.fill_diagonal(by_entry, half.diagonal())
        gradient = []
        for term, part in zip(self.terms, parts, strict=True):
            gradient += term.gradient(x, part, by_entry)
        gradient += self.nugget.gradient(x, by_entry.diagonal())
        return float(misfit), np.concatenate(gradient) / 2
