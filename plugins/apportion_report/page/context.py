"""All that the template needs to show one result."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from apportion import Result

from .. import regions
from ..answer import answer_of, pieces_of, rival_start, sentence_starts
from ..inputs import stretches_of
from ..views import View, names_in, view_of
from ..wording import index_name, one_line, output_name, player_names, value_name
from . import charts, choices, columns, sources

SHOW_ALL_UP_TO = 25
FIRST_ROWS = 15
LOWEST_ROWS = 10
MAX_ANSWER_CELLS = 500_000
"""Players times pieces of the answer. It holds their numbers to about 5 MB."""


def context_of(given: Result, cells: int) -> dict[str, Any]:
    """`cells` is the most values, over all choices, that the page may hold."""
    # Signs and sums mean nothing after some normalizers, so those values get a column of their own.
    result = given.raw
    view, n, answer = view_of(result), len(result.players), answer_of(result)
    pieces = None
    if result.parts and result.parts.labels:
        pieces = pieces_of(result.parts, answer, max(1, min(cells, MAX_ANSWER_CELLS) // n))
    offered = (
        choices.of_answer(result, pieces) if pieces else choices.of_columns(result, cells // n)
    )
    names = player_names(result, charts.NAME_WIDTH)
    suffixes = names_in(result, view, [""] * n, 60)
    shown = n if n <= SHOW_ALL_UP_TO else FIRST_ROWS
    # Training data is valued to find the best and the worst, so its two ends are kept apart.
    by_sign = result.subject.rank_by == "value" and not view.is_mean
    order = np.argsort(-view.values, kind="stable") if by_sign else view.strongest(n)
    lowest = order[::-1][: min(LOWEST_ROWS, n - shown) * by_sign]
    scaling, case_columns = columns.scaling_of(given), columns.of_cases(result, view)
    modalities, claims = regions.modalities(result), sources.claims_of(result, pieces)
    return {
        "result": result,
        "view": view,
        "names": names,
        "noun": result.subject.noun,
        "value_name": value_name(result),
        "index_name": index_name(result),
        "is_exact": not (result.std_errors.any() or offered.errors.any()),
        "notes": [*result.notes, *offered.omissions],
        "scope": _scope(result, view, has_answer=pieces is not None),
        "menus": offered.menus,
        "payoffs": None if view.is_mean else offered.payoffs[_opening(offered.menus)].tolist(),
        "pieces": pieces.labels if pieces else (),
        "rival_start": rival_start(pieces, answer) if pieces else 0,
        "span": sources.span_of(result, pieces),
        "claims": claims,
        "stretches": list(stretches_of(result)),
        "tints": charts.tints(view),
        "figures": list(map(regions.figure, result.subject.media)),
        "shares": regions.shares(modalities, view.values),
        "by_sign": by_sign,
        "ranking": charts.player_chart(view, order[:shown], names, suffixes),
        "lowest": charts.player_chart(view, lowest, names, suffixes),
        "columns": columns.scaled(scaling, view, order[:shown]) | case_columns,
        "terms": charts.term_chart(result, names),
        "term_sizes": charts.term_sizes(result),
        "unions": charts.union_chart(result),
        "levels": list(charts.levels(result)),
        "swarms": list(charts.swarms(result, names)),
        "data": {
            **offered.packed(cells),
            "names": names,
            "featureValues": choices.feature_values(result, offered.menus),
            "scaling": scaling,
            "caseColumns": [list(cells.values()) for cells in case_columns.values()],
            "modalities": list(modalities.values()),
            "sentences": sentence_starts(pieces, answer).tolist() if pieces else [],
            "isSpan": result.span is not None,
        },
    }


def _opening(menus: list[choices.Menu]) -> int:
    position = 0
    for menu in menus:
        position = position * len(menu.options) + menu.chosen
    return position


def _scope(result: Result, view: View, *, has_answer: bool) -> str:
    """What the page opens on, if that needs saying."""
    if result.span is not None:
        return f"“{one_line(result.span, 80)}”"
    if has_answer:
        return "the whole answer" if result.versus is None else "the whole contrast"
    return ", ".join(_columns_in_words(result, view))


def _columns_in_words(result: Result, view: View) -> Iterator[str]:
    if not result.axes:
        yield from ["all outputs"] * view.is_mean
        return
    places = np.unravel_index(view.columns, [len(axis.labels) for axis in result.axes])
    for axis, own in zip(result.axes, places, strict=True):
        if np.ptp(own):
            yield f"all {axis.name}s"
        elif (label := str(axis.labels[own[0]])) != "row 0":
            yield output_name(label, axis.name)
