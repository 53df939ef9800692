"""The ranking's further columns. Each is a title, and a text for each player by position."""

import numpy as np

from apportion import Ints, Result

from ..views import View, as_columns, payoffs_of
from ..wording import MINUS, error_text, number

type Columns = dict[str, dict[int, str]]


def scaling_of(result: Result) -> str | None:
    """The normalizer, or "Share" for amounts that add up to their total."""
    if result.raw_values is not None:
        return result.normalizer
    values, (base, grand) = as_columns(result.values), payoffs_of(result)
    # Shares of a total that nearly cancels would be huge, and mean nothing.
    is_clear = np.abs(grand - base) > np.abs(values).max(0) / 10
    adds_up = np.isclose(values.sum(0), grand - base, atol=0)
    return "Share" if result.subject.as_shares and (is_clear & adds_up).all() else None


def scaled(scaling: str | None, view: View, players: Ints) -> Columns:
    """The values in view on that scale. numbers.js matches it."""
    if scaling is None:
        return {}
    values = view.values - (view.values.min() if scaling == "min_max" else 0)
    size = {"Share": values.sum(), "abs_sum": np.abs(values).sum()}.get(scaling, values.max())
    shares = values[players] / size if abs(size) > 1e-12 * view.scale else np.zeros(len(players))
    texts = [
        f"{share:z.1%}".replace("-", MINUS) if scaling == "Share" else number(share, 1)
        for share in shares.tolist()
    ]
    return {scaling: dict(zip(players.tolist(), texts, strict=True))}


def of_cases(result: Result, view: View) -> Columns:
    if result.cases is None or result.new_case_errors is None:
        return {}
    counts = zip(result.cases.helped.tolist(), result.cases.hurt.tolist(), strict=True)
    errors = (error_text(error, view.scale) for error in result.new_case_errors.tolist())
    return {
        "For new cases": dict(enumerate(errors)),
        "Helps / hurts": dict(enumerate(f"{helped} / {hurt}" for helped, hurt in counts)),
    }
