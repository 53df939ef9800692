"""Keeps the estimators' own algebra on one thread."""

import sys
from collections.abc import Callable
from functools import cache, wraps

from threadpoolctl import ThreadpoolController


def on_one_thread[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """numpy, scipy and torch each bring threads, whose spinning slows the others severalfold.

    Payoffs are evaluated outside these functions, and keep all their threads.
    """

    @wraps(function)
    def limited(*arguments: P.args, **keywords: P.kwargs) -> T:
        with _pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
            return function(*arguments, **keywords)

    return limited


@cache
def _pools(has_scipy: bool) -> ThreadpoolController:
    """A controller is slow to make, and knows only the libraries that were loaded before it."""
    return ThreadpoolController()
