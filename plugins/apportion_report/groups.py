"""Numbers for sets of players: interactions of any size, and unions' totals."""

from typing import NamedTuple

import numpy as np
from attrs import evolve

from apportion import Floats, Result

from .views import Output, View, columns_for, pairs_of, view_over


class Sets(NamedTuple):
    """Arrays have a row for each set, and the result's own columns."""

    members: list[tuple[int, ...]]
    values: Floats
    errors: Floats
    view: View


def interactions_of(result: Result, top: int, output: Output = None) -> Sets | None:
    """The strongest terms of two players or more, if the result has any."""
    if result.interactions is not None and len(result.players) > 1:
        first, second, view = pairs_of(result, output)
        ends = first[rows := view.strongest(top)], second[rows]
        values, known = result.interactions[ends], result.interaction_errors
        members = list(zip(*(end.tolist() for end in ends), strict=True))
        return _sets(
            result, members, values, values * np.nan if known is None else known[ends], output
        )
    if (terms := result.sparse_terms) is None:
        return None
    larger = [row for row, term in enumerate(terms.members) if len(term) > 1]
    return _strongest(_sets(result, list(terms.members), *terms[1:], output), larger, top)


def totals_of(result: Result, top: int) -> tuple[list[str], Sets] | None:
    """The names and totals of the strongest unions, if any says more than the values do."""
    unions, n = result.unions, len(result.players)
    if result.union_values is None or result.union_errors is None:
        return None
    if not any(1 < len(union.members) < n for union in unions):
        return None
    members = [union.members for union in unions]
    sets = _sets(result, members, result.union_values, result.union_errors, None)
    rows = sets.view.strongest(top).tolist()
    # Each union comes under the one that holds it.
    ranks, paths = np.argsort(sets.view.strongest(len(unions))), list[tuple[int, ...]]()
    for union, rank in zip(unions, ranks.tolist(), strict=True):
        paths.append((*(() if union.parent is None else paths[union.parent]), rank))
    shown = [
        at for at, path in enumerate(paths) if any(paths[r][: len(path)] == path for r in rows)
    ]
    shown.sort(key=paths.__getitem__)
    return ["· " * (len(paths[at]) - 1) + unions[at].name for at in shown], _some(sets, shown)


def _sets(
    result: Result, members: list[tuple[int, ...]], values: Floats, errors: Floats, output: Output
) -> Sets:
    return Sets(members, values, errors, view_over(values, errors, columns_for(result, output)))


def _strongest(sets: Sets, rows: list[int], top: int) -> Sets | None:
    if not rows:
        return None
    sets = _some(sets, rows)
    return _some(sets, sets.view.strongest(top).tolist())


def _some(sets: Sets, rows: list[int]) -> Sets:
    view = evolve(sets.view, values=sets.view.values[rows], errors=sets.view.errors[rows])
    return Sets([sets.members[row] for row in rows], sets.values[rows], sets.errors[rows], view)
