"""Rescales a result's values for showing, and back."""

from typing import TYPE_CHECKING

import numpy as np
from attrs import evolve

from ..config.settings import Normalizer
from ..contracts import Floats
from ..errors import ConfigError
from ..extra_contracts import Terms
from ..game.uncertainty import ROUNDING

if TYPE_CHECKING:
    from .result import Result

SCALED = (
    "std_errors",
    "interactions",
    "interaction_errors",
    "new_case_errors",
    "union_values",
    "union_errors",
)
"""A result's other arrays that have the units and the columns of its values."""


def normalize[R: Result](result: R, normalizer: Normalizer) -> R:
    if normalizer == result.normalizer:
        return result
    if result.raw_values is not None:
        raise ConfigError(f"These values are already normalized with {result.normalizer}.")
    if normalizer not in ("abs_sum", "min_max"):
        raise ConfigError(f"Unknown normalizer {normalizer!r}: use abs_sum or min_max.")
    shifted = result.values - (result.values.min(0) if normalizer == "min_max" else 0)
    size = _size(result.values, normalizer)
    divisor = np.where(np.isinf(size), 1, size)
    return _rescaled(result, divisor, shifted / size, normalizer, result.values)


def in_raw_units[R: Result](result: R) -> R:
    if (values := result.raw_values) is None:
        return result
    size = _size(values, result.normalizer)
    return _rescaled(result, np.where(np.isinf(size), 1, 1 / size), values, "identity", None)


def _rescaled[R: Result](
    result: R, divisor: Floats, values: Floats, normalizer: Normalizer, raw_values: Floats | None
) -> R:
    arrays, terms = {name: getattr(result, name) for name in SCALED}, result.sparse_terms
    return evolve(
        result,
        **{name: array / divisor for name, array in arrays.items() if array is not None},
        values=values,
        sparse_terms=terms and Terms(terms[0], terms[1] / divisor, terms[2] / divisor),
        normalizer=normalizer,
        raw_values=raw_values,
    )


def _size(values: Floats, normalizer: Normalizer) -> Floats:
    """What a normalizer divides by. Infinity keeps rounding from being stretched to the range."""
    size = np.ptp(values, axis=0) if normalizer == "min_max" else np.abs(values).sum(0)
    return np.where(size > ROUNDING * np.abs(values).max(0), size, np.inf)
