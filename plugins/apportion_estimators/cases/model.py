"""A factor model of the payoffs, fitted by Gibbs sampling.

    payoff(S, case) = shared[0](S) + sum over r of loading[case, r] * shared[r](S) + own[case](S)

All of those games are Gaussian processes, as in the semiparametric latent factor model of Teh,
Seeger and Jordan. A line that pushes every case towards one label is a shared game whose loading
changes sign with the label, so one case's calls speak for the others. Passes and failures are
the signs of such a payoff, which is then sampled too (probit regression by data augmentation).
"""

import numpy as np
from numpy.random import Generator
from scipy.linalg import lapack, solve_triangular
from scipy.sparse import csc_array
from scipy.special import log_ndtr, ndtri, ndtri_exp

from apportion import Floats, Ints, Masks

from .kernels import LINEAR, USUAL_VARIANCES, covariances

_SHARED_SIZES = np.array([0.3, 0.7, 0.2, 0.1])  # the mean game, then ever weaker factors
_OWN_SIZE, _OWN_SIZE_OF_PASSES = 0.3, 0.1
# How many payoffs the usual variances count for. A pass or a failure says less than a number.
_SHARED_PRIOR, _SHARED_PRIOR_OF_PASSES, _OWN_PRIOR = 0.5, 2.0, 0.2
_LEAST_FREEDOM = 4  # of a variance's random step
_SCALE_FREEDOM = 6  # cases differ in size as Student's t with this much freedom does
_LEAST_STRENGTH, _LEAST_VARIANCE = 0.3, 1e-7
_SWEEPS = 2


def is_pass_or_fail(payoffs: Floats) -> bool:
    return len(np.unique(payoffs)) == 2


class FactorModel:
    """The calls of each case are one row of (cases, calls) arrays, padded where it has fewer."""

    def __init__(
        self, masks: Masks, coalitions: Ints, cases: Ints, payoffs: Floats, rng: Generator
    ) -> None:
        """Each call has its row of `masks`, and the number of its case, counted without gaps."""
        self.masks, self._rng = masks, rng
        counts, order = np.bincount(cases), np.argsort(cases, kind="stable")
        self._is_call = np.arange(counts.max()) < counts[:, None]
        self._at, self._y = np.zeros(self._is_call.shape, int), np.zeros(self._is_call.shape)
        self._at[self._is_call] = coalitions[order]
        self._alike = [(count, np.flatnonzero(counts == count)) for count in np.unique(counts)]
        """Cases by their count of calls, so that no matrix is inverted with its padding."""
        self._is_pair = self._is_call[:, :, None] & self._is_call[:, None]
        self._pairs = self._at[:, :, None] * len(masks) + self._at[:, None]
        self._pair_layout = self._pairs[self._is_pair], np.r_[0, np.cumsum(counts**2)]
        self._own_precisions = np.zeros(self._is_pair.shape)
        self._cells = np.arange(len(counts))[:, None] * len(masks) + self._at

        self.is_binary = is_pass_or_fail(payoffs)
        self.offset = float(payoffs.min() if self.is_binary else payoffs.mean())
        self.unit = float(np.ptp(payoffs)) or 1.0
        """A payoff is `offset` plus this times the model's own number."""
        scaled = (payoffs - self.offset) / self.unit  # so that no square overflows or vanishes
        levels = np.bincount(cases, scaled) / counts
        if self.is_binary:
            start = 2 * scaled - 1 + 0.7 * ndtri(levels.clip(0.1, 0.9))[cases]
        else:
            spread = (scaled - levels[cases]).std() or scaled.std() or 1.0
            start, self.unit = scaled / spread, self.unit * spread
        self._y[self._is_call] = start[order]
        self._signs = np.where(self._y < 0, -1, 1)

        self._usual = np.outer(_SHARED_SIZES[: 4 - self.is_binary], USUAL_VARIANCES)
        self._usual[:, 0] = max(1.0, np.var(np.bincount(cases, start) / counts))
        self._usual_own = USUAL_VARIANCES * (_OWN_SIZE_OF_PASSES if self.is_binary else _OWN_SIZE)
        self.variances, self.own_variances = self._usual.copy(), self._usual_own.copy()
        self.loadings = rng.normal(0, 0.5, (len(counts), len(self._usual)))
        self.loadings[:, 0] = 1
        self.loadings[:, 1] = (levels - levels.mean()) / (levels.std() or 1)
        self.scales = np.ones(len(counts))
        self.strengths = np.ones(masks.shape[1])
        self._set_kernels()

    def step(self, *, tune: bool = False) -> None:
        """One pass of the sampler. With `tune`, the variances move too."""
        if tune:
            self._standardise_loadings()
        lower, mean = self._draw_shared()
        if tune:
            self._tune(lower, mean)
        self._draw_loadings()
        if self.is_binary:
            self._draw_hidden_payoffs()
        else:
            residuals = self._residuals()
            misfit = (residuals * self._solve(residuals)).sum(1)
            freedom = _SCALE_FREEDOM + self._is_call.sum(1)
            self.scales = (_SCALE_FREEDOM + misfit) / self._rng.chisquare(freedom)

    def learn_strengths(self) -> None:
        """From the linear effects of the latest draw, on all cases."""
        shared = np.einsum("rij,rj->ri", self.precisions, self.shared) * self.variances[:, [LINEAR]]
        own = self.own_variances[LINEAR] * self._by_coalition(self._solve(self._residuals()))
        effects = (self.loadings @ shared + own) @ (self.masks - 0.5) * self.strengths
        squares = (effects**2).mean(0)
        self.strengths = (squares / (squares.mean() or 1) + _LEAST_STRENGTH) / (1 + _LEAST_STRENGTH)
        self._set_kernels()

    def own_weights(self, guess: Floats) -> Floats:
        """The kernel weights that move a (cases, coalitions) guess at the own games to the data."""
        return self._by_coalition(self._solve(self._residuals() - guess.take(self._cells)))

    def _set_kernels(self) -> None:
        self._kernels = np.array([*covariances(self.masks, self.masks, self.strengths)])
        self._set_precisions()

    def _set_precisions(self) -> None:
        own = np.tensordot(self.own_variances, self._kernels, 1)
        for count, cases in self._alike:
            blocks = own.take(self._pairs[cases, :count, :count])
            self._own_precisions[cases, :count, :count] = np.linalg.inv(blocks)
        self._precisions_by_pair = csc_array(
            (self._own_precisions[self._is_pair], *self._pair_layout), (own.size, len(self._y))
        )
        """The same, with a column for each case and a row for each pair of coalitions."""
        self.precisions = np.linalg.inv(np.tensordot(self.variances, self._kernels, 1))

    def _residuals(self) -> Floats:
        return np.asarray(self._y - (self.loadings @ self.shared).take(self._cells))

    def _solve(self, by_call: Floats) -> Floats:
        return np.asarray((self._own_precisions @ by_call[..., None])[..., 0])

    def _by_coalition(self, by_call: Floats) -> Floats:
        shape = len(by_call), len(self.masks)
        sums = np.bincount(self._cells.ravel(), by_call.ravel(), np.prod(shape))
        return np.asarray(sums, float).reshape(shape)

    def _draw_shared(self) -> tuple[Floats, Floats]:
        """All shared games at once, with the own games summed out.

        Returns the lower Cholesky factor of their precision, and their mean.
        """
        count, size = self.precisions.shape[:2]
        precision, weighted = np.zeros((count, size, count, size)), self.loadings.T / self.scales
        for first, second in zip(*np.triu_indices(count), strict=True):
            sums = self._precisions_by_pair @ (weighted[second] * self.loadings[:, first])
            precision[first, :, second] = sums.reshape(size, size)
        for at, prior in enumerate(self.precisions):
            precision[at, :, at] += prior
        # LAPACK reads columns, so the transpose is factored in place.
        lower, failure = lapack.dpotrf(
            precision.reshape(count * size, -1).T, lower=True, clean=False, overwrite_a=True
        )
        if failure:
            raise np.linalg.LinAlgError("The shared games' precision is not positive definite.")
        pulls = weighted @ self._by_coalition(self._solve(self._y))
        mean = lapack.dpotrs(lower, pulls.ravel(), lower=True)[0].reshape(count, size)
        noise = self._rng.normal(size=mean.size)
        spread = solve_triangular(lower, noise, lower=True, trans="T", check_finite=False)
        self.shared = mean + spread.reshape(count, size)
        return lower, mean

    def _draw_loadings(self) -> None:
        factors = self.shared[1:, self._at].transpose(1, 0, 2)
        weighted = factors @ self._own_precisions / self.scales[:, None, None]
        precision = weighted @ factors.transpose(0, 2, 1) + np.eye(factors.shape[1])
        pulls = weighted @ (self._y - self.shared[0, self._at])[..., None]
        pulls += np.linalg.cholesky(precision) @ self._rng.normal(size=pulls.shape)
        self.loadings[:, 1:] = np.linalg.solve(precision, pulls)[..., 0]

    def _standardise_loadings(self) -> None:
        """The shared games can absorb any shift or scale, and left alone do so only slowly."""
        if len(free := self.loadings[:, 1:]) > 3:
            free -= free.mean(0)
            free /= free.std(0).clip(1e-3)

    def _draw_hidden_payoffs(self) -> None:
        """Each in turn, from a normal that is cut off at 0 on the side that its call showed."""
        residuals, precisions = self._residuals(), self._own_precisions
        variances = 1 / (precisions.diagonal(axis1=1, axis2=2) + ~self._is_call).T
        spreads = self._signs.T * variances**0.5
        for _ in range(_SWEEPS):
            log_uniforms = -self._rng.exponential(size=spreads.shape)
            for call, (y, spread) in enumerate(zip(self._y.T, spreads, strict=True)):
                mean = y - np.vecdot(precisions[:, call], residuals) * variances[call]
                drawn = mean - spread * ndtri_exp(log_ndtr(mean / spread) + log_uniforms[call])
                residuals[:, call] += drawn - y
                y[:] = drawn

    def _tune(self, lower: Floats, mean: Floats) -> None:
        """MacKay's update of each variance, as a draw with the freedom that the data give it."""
        count, size = mean.shape
        half = lapack.dpotri(lower, lower=True, overwrite_c=True)[0].T.reshape(
            count, size, -1, size
        )
        prior = _SHARED_PRIOR_OF_PASSES if self.is_binary else _SHARED_PRIOR
        for at, precision in enumerate(self.precisions):
            covariance = np.triu(half[at, :, at]) + np.triu(half[at, :, at], 1).T
            weights = precision @ mean[at]
            seen = np.outer(weights, weights)
            expected = precision - precision @ covariance @ precision
            self.variances[at] = self._next_variances(
                self.variances[at], self._usual[at], prior, seen, expected
            )
        weights = self._by_coalition(self._solve(self._residuals()))
        seen = weights.T @ (weights / self.scales[:, None])
        expected = (self._precisions_by_pair @ np.ones(len(weights))).reshape(size, size)
        self.own_variances = self._next_variances(
            self.own_variances, self._usual_own, _OWN_PRIOR, seen, expected
        )
        self._set_precisions()

    def _next_variances(
        self, now: Floats, usual: Floats, prior: float, seen: Floats, due: Floats
    ) -> Floats:
        squares = now**2 * np.tensordot(self._kernels, seen, 2).clip(0) + prior * usual
        freedom = now * np.tensordot(self._kernels, due, 2).clip(0) + prior
        step = self._rng.chisquare(freedom + _LEAST_FREEDOM) / (freedom + _LEAST_FREEDOM)
        return np.asarray(np.maximum(squares / freedom / step, _LEAST_VARIANCE))
