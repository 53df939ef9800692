"""The rows of the page's bar charts, and its beeswarms."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from attrs import frozen

from apportion import Z_95, Ints, Result

from .groups import interactions_of, totals_of
from .swarm import CATEGORY_COLOURS, Strip, strips_of
from .views import View, main_output, output_names, row_count, view_of
from .wording import error_text, number, one_line, output_name, player_names

MAX_TERMS = 10
MAX_UNIONS = 15
MAX_SWARMS = 6
SWARM_FEATURES = 15
SWARM_DOTS = 400
SWARM_COLOURS = 7


class Row(NamedTuple):
    player: int | None
    names: tuple[str, ...]
    value: str
    error: str
    classes: str
    style: str


@frozen
class Chart:
    """Bars are placed by the style sheet, in units of the largest absolute value."""

    rows: list[Row]
    style: str

    @property
    def has_long_names(self) -> bool:
        return any(len("".join(row.names)) > 14 for row in self.rows)


def _classes(value: float, unsure: bool) -> str:
    return " ".join(["ap-neg"] * bool(value < 0) + ["ap-unsure"] * bool(unsure))


def tints(view: View) -> list[tuple[str, str]]:
    """Each player's classes and style."""
    return [
        (_classes(value, unsure), f"--v:{value:.3f}")
        for value, unsure in zip(
            (view.values / view.scale).tolist(), view.unsure.tolist(), strict=True
        )
    ]


def chart(view: View, chosen: Ints, names: Iterable[tuple[str, ...]], *, players: bool) -> Chart:
    scale, unsure = view.scale, view.unsure
    values, reaches = view.values / scale, np.nan_to_num(Z_95 * view.errors / scale)
    rows = [
        Row(
            int(i) if players else None,
            name,
            number(view.values[i], scale, signed=not view.is_mean),
            error_text(view.errors[i], scale),
            _classes(values[i], unsure[i]),
            f"--v:{values[i]:.3f};--e:{reaches[i]:.3f}",
        )
        for i, name in zip(chosen, names, strict=True)
    ]
    low = 0.0 if view.is_mean else (values - reaches)[chosen].min(initial=0)
    high = (values + reaches)[chosen].max(initial=0)
    return Chart(rows, f"--lo:{low:.3f};--hi:{max(high, low + 0.01):.3f}")


def player_chart(view: View, chosen: Ints, names: list[str]) -> Chart:
    return chart(view, chosen, ((names[i],) for i in chosen), players=True)


def term_chart(result: Result, names: list[str]) -> Chart | None:
    if (sets := interactions_of(result, MAX_TERMS)) is None:
        return None
    labels = (tuple(names[player] for player in term) for term in sets.members)
    return chart(sets.view, np.arange(len(sets.members)), labels, players=False)


def union_chart(result: Result, width: int) -> Chart | None:
    if (totals := totals_of(result, MAX_UNIONS)) is None:
        return None
    names, sets = totals
    labels = ((one_line(name, width),) for name in names)
    return chart(sets.view, np.arange(len(names)), labels, players=False)


def finer_charts(result: Result, width: int) -> Iterator[tuple[Result, Chart]]:
    while result.refined:
        result = result.refined.raw
        view, names = view_of(result), player_names(result, width)
        chosen = view.strongest(MAX_UNIONS)
        yield result, chart(view, chosen, ((names[i],) for i in chosen), players=False)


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
