"""Lines with quartile bands. matplotlib is imported only when one is drawn."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

import apportion
from apportion import Floats

from .metrics import ERRORS
from .rows import Cell, suffix_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")
_MARKERS = "osD^vPX"

type Series = Mapping[str, Sequence[tuple[float, Floats]]]
"""For each label, points of an x and the samples there."""


def against_budget(cells: Sequence[Cell], metric: str) -> Figure:
    series, measured = defaultdict(list), [cell for cell in cells if len(cell.samples(metric))]
    for cell in sorted(measured, key=_allowed):
        series[cell.estimator].append((_allowed(cell), cell.samples(metric)))
    figure = lines(series, cells[0].rows[0]["game"], "budget (coalitions)", metric)
    axes = figure.axes[0]
    if budgets := sorted(set(map(_allowed, measured))):
        axes.set_xscale("log")
        axes.set_xticks(budgets, [f"{budget:g}" for budget in budgets])
        axes.tick_params("x", which="minor", bottom=False, labelbottom=False)
    means = np.array([cell.mean(metric) for cell in measured])
    if metric in ERRORS and means.any():
        # Exact answers run off the bottom, so that rounding error does not set the scale.
        axes.set_yscale("log")
        axes.set_ylim(means[means > 1e-13 * means.max()].min() / 3, means.max() * 3)
    return figure


def _allowed(cell: Cell) -> float:
    """The budget, or the floor that a fraction was raised to."""
    return max(float(cell.budget), cell.mean("calls"))


def lines(series: Series, title: str, x_label: str, y_label: str) -> Figure:
    figure: Figure = apportion.require("matplotlib.figure", "plot").Figure(
        figsize=(7.5, 4.5), layout="constrained"
    )
    axes = figure.add_subplot(xlabel=x_label, ylabel=f"{y_label} (mean and quartiles)")
    axes.set_title(apportion.printable(title), parse_math=False)
    axes.grid(alpha=0.25)
    for position, points in enumerate(series.values()):
        x, marker = [x for x, _ in points], _MARKERS[position % len(_MARKERS)]
        (line,) = axes.plot(x, [samples.mean() for _, samples in points], marker=marker, ms=4)
        low, high = np.transpose([np.quantile(samples, [0.25, 0.75]) for _, samples in points])
        axes.fill_between(x, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
    labels = [apportion.printable(label) for label in series]
    legend = figure.legend(list(axes.lines), labels, loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def saved(figure: Figure, path: str | PathLike[str] | None) -> Figure:
    if path is not None:
        figure.savefig(buffer := io.BytesIO(), format=suffix_of(path, FORMATS), dpi=150)
        apportion.write_file(path, buffer.getvalue())
    return figure
