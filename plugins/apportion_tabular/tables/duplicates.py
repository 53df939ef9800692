"""Coalitions that were measured several times: their means, and what the scatter does to values."""

from typing import Any

import numpy as np
from attrs import evolve

from apportion import Floats, Ints, Masks, Result, analyse, student_factor

_EXACT_UP_TO, _DRAWS = 256, 32


def means_of(coalitions: Ints, payoffs: Floats) -> tuple[Floats, Floats]:
    """Each coalition's mean and its standard error. One with a single row is like the others."""
    counts = np.bincount(coalitions)
    means, spare = np.bincount(coalitions, payoffs) / counts, counts - 1
    if not (squares := np.bincount(coalitions, (payoffs - means[coalitions]) ** 2)).any():
        return means, np.zeros(len(means))
    variances = np.where(spare > 0, squares / spare.clip(1), squares.sum() / spare.sum())
    own = variances[spare > 0] / variances.max()
    freedom = own.sum() ** 2 / (own**2 / spare[spare > 0]).sum()  # Welch and Satterthwaite
    return means, np.sqrt(variances / counts) * student_factor(max(1, int(freedom)))


def with_scatter(
    result: Result, masks: Masks, payoffs: Floats, errors: Floats, settings: dict[str, Any]
) -> Result:
    """Wider errors, from how far the values move when each payoff moves by its own error."""
    if len(masks) == 2 ** masks.shape[1] <= _EXACT_UP_TO:
        moves, weight = np.diag(errors), 1
    else:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(masks), _DRAWS))
        moves, weight = signs * errors[:, None], _DRAWS
    columns = np.column_stack([payoffs, payoffs[:, None] + moves])
    moved, raw = analyse(masks, columns, result.players, **settings).raw, result.raw

    def widened(known: Any, values: Any) -> Any:
        if known is None or values is None:
            return known
        return np.sqrt(known**2 + ((values[..., 1:] - values[..., :1]) ** 2).sum(-1) / weight)

    if terms := raw.sparse_terms:
        found = [moved.terms.get(term, np.zeros(columns.shape[1])) for term in terms.members]
        shape = len(found), columns.shape[1]
        terms = terms._replace(std_errors=widened(terms.std_errors, np.reshape(found, shape)))
    return evolve(
        raw,
        std_errors=widened(raw.std_errors, moved.values),
        interaction_errors=widened(raw.interaction_errors, moved.interactions),
        union_errors=widened(raw.union_errors, moved.union_values),
        sparse_terms=terms,
        stopped_by="table" if raw.stopped_by == "exact" else raw.stopped_by,
    ).normalized(result.normalizer)
