"""Heat maps. Each takes and returns a matplotlib `Axes`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from apportion import ConfigError, Floats, Result

from ..answer import answer_of, pieces_of
from ..views import Output, View, as_columns, output_labels, pairs_of
from ..wording import count, one_line, player_names, value_name
from . import canvas
from .canvas import LOWERS, NAME_WIDTH, RAISES, SIZE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_COLUMNS = 40
CELL = 0.32
"""Inches."""


def heatmap(result: Result, ax: Axes | None = None, *, top: int = 30) -> Axes:
    """Players, in input order, by the tokens of the answer or by outputs.

    A long answer is drawn in runs of tokens that keep within its sentences where they can.
    """
    canvas.check_top(top)
    result, notes = result.raw, []
    if result.parts is not None:
        pieces = pieces_of(result.parts, answer_of(result), MAX_COLUMNS)
        values, errors, columns = pieces.values, pieces.std_errors, list(pieces.labels)
    elif result.values.ndim > 1:
        values, errors = (
            as_columns(x)[:, :MAX_COLUMNS] for x in (result.values, result.std_errors)
        )
        columns = output_labels(result)[:MAX_COLUMNS]
        if (width := result.values.shape[1]) > MAX_COLUMNS:
            notes.append(f"first {MAX_COLUMNS} of {width:,} outputs")
    else:
        raise ConfigError(
            "A heat map needs values for each token of an answer, or several outputs."
        )
    chosen = _strongest_in_order(np.abs(values).max(1), top)
    names = player_names(result, NAME_WIDTH)
    return _draw(
        ax,
        View(values[chosen], errors[chosen], np.zeros(1, int)),
        [names[i] for i in chosen],
        [one_line(column, 22) for column in columns],
        value_name(result),
        [_which(result, top), *notes],
        "Output" if result.parts is None else "Answer",
    )


def interactions(
    result: Result, ax: Axes | None = None, *, top: int = 15, output: Output = None
) -> Axes:
    """The interaction of each pair, for the players with the strongest. It needs `order=2`."""
    canvas.check_top(top)
    result = result.raw
    first, second, pairs = pairs_of(result, output)
    values, errors = np.zeros((2, len(result.players), len(result.players)))
    for square, flat in ((values, pairs.values), (errors, pairs.errors)):
        square[first, second] = square[second, first] = flat
    chosen = _strongest_in_order(np.abs(values).max(1), top := max(top, 2))
    # Each pair is drawn once, under the diagonal.
    cells = np.ix_(chosen[1:], chosen[:-1])
    below = np.tri(len(chosen) - 1, dtype=bool)
    names = player_names(result, 30)
    return _draw(
        ax,
        View(np.where(below, values[cells], np.nan), errors[cells] * below, pairs.columns),
        [names[i] for i in chosen[1:]],
        [names[i] for i in chosen[:-1]],
        "Mean |interaction|" if pairs.is_mean else "Interaction",
        [canvas.subject(result, pairs, output), _which(result, top)],
    )


def _strongest_in_order(strengths: Floats, top: int) -> list[int]:
    return sorted(np.argsort(-strengths, kind="stable")[:top].tolist())


def _which(result: Result, top: int) -> str:
    n = len(result.players)
    return f"strongest {top} of {count(n, result.subject.noun)}" * (top < n)


def _draw(
    ax: Axes | None,
    grid: View,
    rows: Sequence[str],
    columns: Sequence[str],
    label: str,
    notes: Sequence[str],
    x_label: str = "",
) -> Axes:
    longest = max(map(len, columns))
    upright = longest <= 9 and len(columns) <= 10
    cell_width = 0.8 if upright else max(CELL, min(0.6, 4 / len(columns)))
    ax = canvas.axes(
        ax,
        max(6.0, 1.8 + 0.085 * max(map(len, rows)) + cell_width * len(columns)),
        max(3.0, 1.3 + CELL * len(rows) + (0 if upright else 0.06 * longest)),
    )
    colours = ("#f4f4f5", SIZE) if grid.is_mean else (LOWERS, "#f4f4f5", RAISES)
    mesh = ax.pcolormesh(
        np.arange(len(columns) + 1) - 0.5,
        np.arange(len(rows) + 1) - 0.5,
        grid.values,
        cmap=canvas.colour_map(*colours).with_extremes(bad=(0, 0, 0, 0)),
        vmin=0 if grid.is_mean else -grid.scale,
        vmax=grid.scale,
        edgecolors=ax.get_facecolor(),
        linewidth=1,
    )
    ax.set_ylim(len(rows) - 0.5, -0.5)
    if grid.unsure.any():
        y, x = np.nonzero(grid.unsure)
        ax.scatter(x, y, s=6, color="#5d6470", linewidths=0)
        x_label = f"{x_label} (dots: sign not settled)" if x_label else "Dots: sign not settled"
    ax.set_xlabel(x_label)
    canvas.name_ticks(ax.yaxis, rows)
    slant = {} if upright else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    canvas.name_ticks(ax.xaxis, columns, **slant)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(mesh, ax=ax, fraction=0.04, aspect=30, pad=0.02)
    bar.set_label(label, parse_math=False)
    bar.ax.spines[:].set_visible(False)
    canvas.set_title(ax, " · ".join(filter(None, notes)))
    return ax
