"""The page's tints, the rows of its bar charts, and its beeswarms."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from apportion import Z_95, Ints, Result

from ..groups import interactions_of, totals_of
from ..inputs import Stretch, stretches_of
from ..swarm import CATEGORY_COLOURS, Strip, strips_of
from ..views import View, columns_for, main_output, output_names, row_count, view_of, view_over
from ..wording import error_text, number, one_line, output_name, player_names

NAME_WIDTH = 300
MAX_TERMS = 10
MAX_ROWS = 15
MAX_SWARMS = 6
SWARM_FEATURES = 15
SWARM_DOTS = 400
SWARM_COLOURS = 7


class Row(NamedTuple):
    position: int
    names: Sequence[str]
    value: str
    error: str
    classes: str
    style: str
    suffix: str = ""
    """A feature's own value, which stays in sight when its name is cut."""


@frozen
class Chart:
    """Bars are placed by the style sheet, in units of the largest absolute value."""

    rows: list[Row]
    style: str
    is_mean: bool

    @property
    def has_long_names(self) -> bool:
        return any(len("".join(row.names) + row.suffix) > 14 for row in self.rows)


class Tint(NamedTuple):
    strength: float
    """From -1 to 1."""
    is_unsure: bool

    @property
    def classes(self) -> str:
        return " ".join(["ap-neg"] * (self.strength < 0) + ["ap-unsure"] * self.is_unsure)


def tints(view: View) -> list[Tint]:
    return list(map(Tint, (view.values / view.scale).tolist(), view.unsure.tolist(), strict=True))


def _chart(view: View, chosen: Ints, names: Iterable[Sequence[str]]) -> Chart:
    scale, unsure = view.scale, view.unsure
    values, reaches = np.nan_to_num([view.values / scale, Z_95 * view.errors / scale])
    rows = [
        Row(
            i,
            name,
            number(view.values[i], scale, signed=not view.is_mean),
            error_text(view.errors[i], scale),
            Tint(float(values[i]), bool(unsure[i])).classes,
            f"--v:{values[i]:.3f};--e:{reaches[i]:.3f}",
        )
        for i, name in zip(chosen.tolist(), names, strict=True)
    ]
    low = 0.0 if view.is_mean else (values - reaches)[chosen].min(initial=0)
    high = (values + reaches)[chosen].max(initial=0)
    return Chart(rows, f"--lo:{low:.3f};--hi:{max(high, low + 0.01):.3f}", view.is_mean)


def player_chart(view: View, chosen: Ints, names: list[str], suffixes: list[str]) -> Chart:
    chart = _chart(view, chosen, ([names[i]] for i in chosen))
    return evolve(chart, rows=[row._replace(suffix=suffixes[row.position]) for row in chart.rows])


def term_chart(result: Result, names: list[str]) -> Chart | None:
    if (sets := interactions_of(result, MAX_TERMS)) is None:
        return None
    labels = ([names[player] for player in term] for term in sets.members)
    return _chart(sets.view, np.arange(len(sets.members)), labels)


def term_sizes(result: Result) -> list[tuple[int, float]]:
    """Each size of term with its share of all absolute values, if any is larger than a pair."""
    if (terms := result.sparse_terms) is None or result.interactions is not None:
        return []
    view = view_over(terms.values, terms.std_errors, columns_for(result, None))
    sizes = np.array([len(term) for term in terms.members], int)
    sums = np.bincount(sizes, np.abs(view.values))
    return [(size, total / sums.sum()) for size, total in enumerate(sums.tolist()) if total]


def union_chart(result: Result) -> Chart | None:
    if (totals := totals_of(result, MAX_ROWS)) is None:
        return None
    names, sets = totals
    return _chart(sets.view, np.arange(len(names)), ([one_line(x, NAME_WIDTH)] for x in names))


class Level(NamedTuple):
    """A finer game inside the strongest players."""

    result: Result
    chart: Chart
    tints: list[Tint]
    passages: list[list[Stretch]]
    """For each player that was split, its text."""


def levels(result: Result) -> Iterator[Level]:
    while result.refined:
        result = result.refined.raw
        view, names = view_of(result), player_names(result, NAME_WIDTH)
        chosen, stretches = view.strongest(MAX_ROWS), list(stretches_of(result))
        passages = []
        for members in (set(union.members) for union in result.unions if union.parent is None):
            if own := [at for at, each in enumerate(stretches) if each.player in members]:
                passages.append(stretches[own[0] : own[-1] + 1])
        chart = _chart(view, chosen, ([names[i]] for i in chosen))
        yield Level(result, chart, tints(view), passages)


@frozen
class Swarm:
    output: str | None
    strips: list[tuple[str, list[tuple[int, str]], list[tuple[str, str]]]]
    """A name, an SVG path for each level, and the name and colour of each category.

    Level -1 is for neither a number nor one of those categories, whose levels go down from -2.
    """
    zero: float
    low: str
    high: str
    dots: int


def _paths(strip: Strip, low: float, width: float) -> Iterator[tuple[int, str]]:
    colours = np.nan_to_num(np.round(strip.colours.levels * (SWARM_COLOURS - 1)), nan=-1)
    colours = np.where(strip.colours.codes < 0, colours, -2 - strip.colours.codes)
    places = np.column_stack([(strip.values - low) / width * 1000, strip.offsets * 10])
    for colour in np.unique(colours):
        yield int(colour), "".join(f"M{x:.0f} {y:.1f}h0" for x, y in places[colours == colour])


def _key(strip: Strip) -> list[tuple[str, str]]:
    return list(zip(strip.colours.categories, CATEGORY_COLOURS, strict=False))


def swarms(result: Result, names: list[str]) -> Iterator[Swarm]:
    """One for each output of a features result with several rows."""
    if row_count(result) < 2:
        return
    outputs: list[str | None] = [*output_names(result)[:MAX_SWARMS]] or [None]
    for output in sorted(outputs, key=lambda name: name != main_output(result)):
        view = view_of(result, output)
        strips = strips_of(result, view, view.strongest(SWARM_FEATURES), SWARM_DOTS)
        everything = np.append([strip.values for strip in strips], 0)
        low, high = float(everything.min()), float(everything.max())
        width = high - low or 1.0
        yield Swarm(
            output and output_name(output),
            [
                (names[strip.player], list(_paths(strip, low, width)), _key(strip))
                for strip in strips
            ],
            -low / width * 1000,
            number(low, width),
            number(high, width),
            len(strips[0].values),
        )
