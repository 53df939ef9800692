"""Keeps the estimators' own algebra on one thread."""

from collections.abc import Callable

from threadpoolctl import threadpool_limits


def on_one_thread[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """numpy, scipy and torch each bring threads, whose spinning slows the others severalfold.

    Payoffs are evaluated outside these functions, and keep all their threads.
    """
    limited: Callable[P, T] = threadpool_limits.wrap(limits=1, user_api="blas")(function)
    return limited
