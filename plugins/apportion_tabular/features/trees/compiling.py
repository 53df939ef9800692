"""numba, with its cache. Compiled code calls only its own file, or that cache would go stale."""

from collections.abc import Callable
from typing import Any, cast

import numba


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True))
    except RuntimeError:  # there is no folder to write a cache to
        return cast(Function, numba.njit(function, nogil=True))
