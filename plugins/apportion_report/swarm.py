"""Lays out a beeswarm, for the page and for the plot."""

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from apportion import Floats, Ints, Result

from .views import View, as_columns, output_names
from .wording import one_line

BINS = 80
# Okabe and Ito's colours, which colour-blind readers can tell apart.
CATEGORY_COLOURS = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")


class Colours(NamedTuple):
    """What a feature's own values look like, as numbers or as categories."""

    levels: Floats
    """From 0 (low) to 1 (high). NaN where it is not a number."""
    categories: list[str]
    """The commonest, one for each colour."""
    codes: Ints
    """A position among those, or -1."""


class Strip(NamedTuple):
    """One player's dots."""

    player: int
    values: Floats
    offsets: Floats
    """From -1 to 1, across the strip."""
    colours: Colours


def as_numbers(cells: Sequence[Any]) -> Floats:
    return np.array([x if isinstance(x, Real | np.bool_) else np.nan for x in cells], float)


def colours_of(cells: Sequence[Any]) -> Colours:
    counts = Counter(cell for cell in cells if isinstance(cell, str))
    commonest = sorted(name for name, _ in counts.most_common(len(CATEGORY_COLOURS)))
    codes = np.array([commonest.index(cell) if cell in commonest else -1 for cell in cells])
    return Colours(_levels(as_numbers(cells)), [one_line(name, 14) for name in commonest], codes)


def _levels(numbers: Floats) -> Floats:
    if not len(known := numbers[np.isfinite(numbers)]):
        return np.full(len(numbers), np.nan)
    # An outlier must not turn every other dot one colour.
    low, high = np.percentile(known, [5, 95])
    if low == high:
        low, high = known.min(), known.max()
    if low == high:
        return np.where(np.isnan(numbers), np.nan, 0.5)
    return np.asarray(np.clip((numbers - low) / (high - low), 0, 1))


def _offsets(values: Floats, width: float) -> Floats:
    bins = np.round(values / width * BINS)
    order = np.argsort(bins, kind="stable")
    place = np.empty(len(values))
    place[order] = np.arange(len(values)) - np.searchsorted(bins[order], bins[order])
    offsets = np.ceil(place / 2) * (-1.0) ** place
    return np.asarray(offsets / max(4, np.abs(offsets).max()))


def sampled_columns(view: View, most: int) -> Ints:
    return np.random.default_rng(0).permutation(view.columns)[:most]


def feature_of(result: Result, player: int, columns: Ints) -> list[Any]:
    """The player's own value in the row of each column."""
    rows, features = columns // max(1, len(output_names(result))), result.subject.feature_values
    return [features[row][player] if len(features) else None for row in rows]


def strips_of(result: Result, view: View, players: Ints, max_dots: int) -> list[Strip]:
    """A dot for each of the view's columns, or for a fixed random sample of them."""
    columns = sampled_columns(view, max_dots)
    values = as_columns(result.values)[np.ix_(players, columns)]
    width = float(np.ptp(np.append(values, 0))) or 1.0
    return [
        Strip(
            int(player),
            dots,
            _offsets(dots, width),
            colours_of(feature_of(result, player, columns)),
        )
        for player, dots in zip(players, values, strict=True)
    ]
