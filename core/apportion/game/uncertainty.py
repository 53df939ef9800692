"""How errors become intervals, and when a sign is settled."""

import numpy as np
from numpy.typing import ArrayLike

from ..contracts import Floats, Masks

Z_95 = 1.96
"""Standard errors to each side of a 95% interval."""
ROUNDING = 1e-12
"""A difference under this share of the numbers involved is no difference."""


def student_factor(freedom: ArrayLike) -> Floats:
    """Student's 97.5% point over the normal's: few samples widen an error by this much."""
    inverse = 1 / np.maximum(freedom, 1)
    return np.asarray(1 + inverse * (1.21 + inverse * (1.44 + inverse * 2.6)))


def is_settled(values: Floats, errors: Floats) -> Masks:
    """Where the 95% interval leaves out zero. An unknown value or error settles nothing."""
    sizes = np.abs(values)
    return np.asarray(sizes > Z_95 * errors + ROUNDING * np.fmax.reduce(sizes))
