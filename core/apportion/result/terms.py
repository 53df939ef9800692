"""The terms of a result, however its estimator gave them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..contracts import Floats
from ..extra_contracts import Terms

if TYPE_CHECKING:
    from .result import Result


def terms_of(result: Result) -> Terms:
    """Values and pairs are terms too."""
    if result.sparse_terms is not None:
        return result.sparse_terms
    values, errors = result.values, result.std_errors
    members: list[tuple[int, ...]] = [(player,) for player in range(len(values))]
    pairs, pair_errors = result.interactions, result.interaction_errors
    if pairs is not None and pair_errors is not None:
        if result.index == "shapley":
            values, errors = (np.einsum("ii...->i...", each) for each in (pairs, pair_errors))
        above = np.triu_indices(len(values), 1)
        members += zip(*(side.tolist() for side in above), strict=True)
        values = np.concatenate([values, pairs[above]])
        errors = np.concatenate([errors, pair_errors[above]])
    kept = np.flatnonzero(((values != 0) | (errors != 0)).reshape(len(members), -1).any(1))
    return Terms([members[row] for row in kept], values[kept], errors[kept])


def joined_terms(results: Sequence[Result], join: Callable[[list[Floats]], Floats]) -> Terms:
    """Every term that any result has. Where one lacks it, it is 0: exactly, or with no error."""
    each = [terms_of(result) for result in results]
    members = sorted({term for own in each for term in own.members}, key=lambda t: (len(t), t))
    rows = {term: row for row, term in enumerate(members)}
    values, errors = list[Floats](), list[Floats]()
    for result, own in zip(results, each, strict=True):
        shape, at = (len(members), *own.values.shape[1:]), [rows[term] for term in own.members]
        values.append(np.zeros(shape))
        errors.append(np.full(shape, 0 if result.stopped_by == "exact" else np.nan, float))
        values[-1][at], errors[-1][at] = own.values, own.std_errors
    return Terms(members, join(values), join(errors))
