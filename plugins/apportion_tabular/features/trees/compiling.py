"""numba, with its cache, which misses a change to code that is called from another file."""

from collections.abc import Callable
from typing import Any, cast

import numba


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True))
    except RuntimeError:  # there is no folder to write a cache to
        return cast(Function, numba.njit(function, nogil=True))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """For short work at each node, where handing arrays over would cost more than the work."""
    return cast(Function, numba.njit(function, inline="always"))
