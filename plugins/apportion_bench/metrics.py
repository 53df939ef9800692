"""How far an estimate is from the exact values."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from apportion import Z_95, ConfigError, Floats, Masks

ERRORS = ("mse", "mae", "sse", "sae", "nmse", "relative_l1")
"""Lower is better."""
AGREEMENTS = ("kendall_tau", "spearman", "precision_at_k", "kendall_tau_at_k", "coverage")
"""Higher is better."""

_ROUNDING = 1e-9
_TIE = 1e-6


def score(
    exact: ArrayLike, estimate: ArrayLike, std_errors: ArrayLike | None = None, k: int = 5
) -> dict[str, float]:
    """Every metric of one estimate. NaN stands for one that these values leave undefined."""
    exact, estimate = np.asarray(exact, float), np.asarray(estimate, float)
    if exact.ndim != 1 or not exact.size or estimate.shape != exact.shape:
        raise ConfigError(
            f"Exact and estimated values must be two lists of one length, not of shapes "
            f"{exact.shape} and {estimate.shape}."
        )
    check_k(k)
    miss = np.abs(estimate - exact)
    sse, sae, largest = float(miss @ miss), float(miss.sum()), np.abs(exact).max()
    step = _TIE * largest or 1  # values that differ only by rounding must rank as equal
    coverage = math.nan
    if std_errors is not None and not np.isnan(std_errors).all():
        # An unknown error is no interval, so it covers nothing.
        coverage = float(np.mean(miss <= Z_95 * np.asarray(std_errors) + _ROUNDING * largest))
    return {
        "mse": sse / len(exact),
        "mae": sae / len(exact),
        "sse": sse,
        "sae": sae,
        "nmse": _ratio(sse, exact @ exact),
        "relative_l1": _ratio(sae, np.abs(exact).sum()),
        **_rank_metrics(np.round(exact / step), np.round(estimate / step), k),
        "coverage": coverage,
    }


def check_k(k: object) -> None:
    if not isinstance(k, Integral) or int(k) < 1:
        raise ConfigError(f"k must be 1 or more, not {k!r}.")


def faithfulness(masks: Masks, payoffs: Floats, base: float, terms: Floats) -> float:
    """R ** 2 of the payoffs rebuilt from values (n,), or from k-SII terms (n, n)."""
    rebuilt = masks @ terms if terms.ndim == 1 else (masks @ np.triu(terms) * masks).sum(1)
    return 1 - _ratio(((payoffs - base - rebuilt) ** 2).mean(), payoffs.var())


def _rank_metrics(exact: Floats, estimate: Floats, k: int) -> dict[str, float]:
    k = min(k, int(np.count_nonzero(exact)))
    top = np.abs(exact) >= np.sort(np.abs(exact))[-k]
    return {
        "kendall_tau": _correlation(scipy.stats.kendalltau, exact, estimate),
        "spearman": _correlation(scipy.stats.spearmanr, exact, estimate),
        # When the top k are all there are, any estimate would be perfect.
        "precision_at_k": _precision(top, np.abs(estimate), k) if 0 < k < len(top) else math.nan,
        "kendall_tau_at_k": _correlation(scipy.stats.kendalltau, exact[top], estimate[top]),
    }


def _precision(top: Masks, sizes: Floats, k: int) -> float:
    """The share of the k largest sizes that are in the top, with ties broken at random."""
    cutoff = np.sort(sizes)[-k]
    above, tied = sizes > cutoff, sizes == cutoff
    return float((top[above].sum() + (k - above.sum()) * top[tied].mean()) / k)


def _correlation(test: Callable[..., Any], first: Floats, second: Floats) -> float:
    return float(test(first, second).statistic) if np.ptp(first) and np.ptp(second) else math.nan


def _ratio(top: Any, bottom: Any) -> float:
    return float(top / bottom) if bottom else math.nan
