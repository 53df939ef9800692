"""Plots with a row or a line for each player. Each takes and returns a matplotlib `Axes`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from apportion import Z_95, ConfigError, Floats, Ints, Masks, Result

from ..swarm import CATEGORY_COLOURS, strips_of
from ..views import (
    Output,
    View,
    main_output,
    names_in,
    one_output,
    output_names,
    payoffs_of,
    row_count,
    view_of,
)
from ..wording import count, number, player_names
from . import canvas
from .canvas import GREY, LOWERS, NAME_WIDTH, RAISES, SIZE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DOTS = 2_000
LINE_COLOURS = (*CATEGORY_COLOURS, "#777777")


def bars(result: Result, ax: Axes | None = None, *, top: int = 20, output: Output = None) -> Axes:
    """The largest values with their 95% intervals. Several outputs give mean absolute values."""
    canvas.check_top(top)
    view, raw = view_of(result, output), view_of(result.raw, output)
    chosen, which = _ranked(result, raw, top)
    names = names_in(result, view, player_names(result, NAME_WIDTH))
    ax = canvas.row_axes(ax, [names[i] for i in chosen])
    values, reaches = view.values[chosen], Z_95 * view.errors[chosen]
    colours = [SIZE if view.is_mean else _colour(value) for value in raw.values[chosen]]
    _draw_bars(ax, values, np.zeros(len(chosen)), colours, raw.unsure[chosen])
    label = canvas.value_label(result, is_mean=view.is_mean)
    if len(rows := np.flatnonzero(reaches > 0)):
        ink = ax.xaxis.label.get_color()
        ax.errorbar(values[rows], rows, xerr=reaches[rows], fmt="none", ecolor=ink, elinewidth=1)
        label += ", with 95% intervals"
    ax.axvline(0, color=GREY, linewidth=0.8)
    if view.is_mean:
        ax.set_xlim(left=0)
    elif result.subject.rank_by == "value" and which:
        ax.axhline(top - top // 2 - 0.5, color=GREY, linewidth=0.8, linestyle=":")
    _write_values(ax, [number(value, view.scale, signed=not view.is_mean) for value in values])
    ax.set_xlabel(label + _hatch_note(raw.unsure[chosen]), parse_math=False)
    canvas.set_title(ax, " · ".join(filter(None, [canvas.subject(result, view, output), which])))
    return ax


def _ranked(result: Result, view: View, top: int) -> tuple[Ints, str]:
    """The players to draw, and words for them if they are not all."""
    n = len(view.values)
    everyone = count(n, result.subject.noun)
    if result.subject.rank_by != "value" or view.is_mean:
        return view.strongest(top), f"largest {top} of {everyone}" * (top < n)
    order, low = np.argsort(-view.values, kind="stable"), top // 2
    if n <= top:
        return order, ""
    ends = np.concatenate([order[: top - low], order[n - low :]])
    return ends, f"highest {top - low} and lowest {low} of {everyone}"


def _colour(value: float) -> str:
    return LOWERS if value < 0 else RAISES


def _draw_bars(ax: Axes, widths: Floats, starts: Floats, colours: list[str], unsure: Masks) -> None:
    drawn = ax.barh(range(len(widths)), widths, left=starts, height=0.66, color=colours)
    for bar, colour, is_unsure in zip(drawn, colours, unsure, strict=True):
        bar.sticky_edges.x.clear()
        if is_unsure:
            bar.set(facecolor=(colour, 0.15), edgecolor=colour, hatch="/////", linewidth=0)


def _hatch_note(unsure: Masks) -> str:
    return " (hatched: sign not settled)" * bool(unsure.any())


def _write_values(ax: Axes, texts: list[str]) -> None:
    """A column of numbers to the right, where it cannot run into a bar."""
    width = 6.5 * max(map(len, texts)) + 6
    for row, text in enumerate(texts):
        ax.annotate(
            text,
            (1, row),
            (width, 0),
            xycoords=ax.get_yaxis_transform(),
            textcoords="offset points",
            ha="right",
            va="center",
        )


def waterfall(
    result: Result, ax: Axes | None = None, *, top: int = 15, output: Output = None
) -> Axes:
    """Steps from the payoff with no players to the payoff with all, for one output.

    The default is the positive class, or else the output with the highest payoff, in the first row.
    What the values leave unexplained, as Banzhaf values do, is a step of its own.
    """
    canvas.check_top(top)
    result = result.raw
    if output is None and (main := main_output(result)):
        output = output_names(result).index(main)
    elif output is None:
        first_row = max(1, len(output_names(result))) if row_count(result) else None
        output = int(payoffs_of(result)[1][:first_row].argmax())
    view = view_of(result, output)
    if view.is_mean:
        raise ConfigError(f"A waterfall shows one row, and {output!r} has {len(view.columns):,}.")
    base, grand = (float(payoffs[view.columns[0]]) for payoffs in payoffs_of(result))
    n = len(view.values)
    chosen = view.strongest(n if n <= top + 1 else top)
    labels = names_in(result, view, player_names(result, NAME_WIDTH))
    steps = [(labels[i], view.values[i], _colour(view.values[i]), view.unsure[i]) for i in chosen]
    if len(chosen) < n:
        rest = float(np.delete(view.values, chosen).sum())
        steps.append((f"{n - len(chosen):,} others", rest, _colour(rest), False))
    gap = grand - base - view.values.sum()
    if abs(gap) > 1e-6 * np.abs(view.values).sum() + 1e-12 * max(abs(base), abs(grand)):
        steps.append(("not apportioned", gap, GREY, False))
    names, widths, colours, unsure = map(list, zip(*steps, strict=True))
    first = result.subject.base_title or "With none"
    last = result.subject.grand_title or "With all"
    ax = canvas.row_axes(ax, [first, *names, last])
    ends = base + np.cumsum([0, *widths])
    hatched = np.array([False, *unsure])
    _draw_bars(ax, np.array([0, *widths]), np.append(base, ends[:-1]), [GREY, *colours], hatched)
    rows = np.arange(len(ends))
    ax.vlines(ends, rows - 0.33 * (rows > 0), np.minimum(rows + 1.33, len(ends)), GREY, lw=0.8)
    ax.plot([base, grand], [0, len(ends)], "o", color=ax.xaxis.label.get_color(), markersize=6)
    scale = float(np.abs(widths).max()) or 1.0
    start, finish = (number(payoff, scale, signed=False) for payoff in (base, grand))
    _write_values(ax, [start, *(number(width, scale) for width in widths), finish])
    for label in (ax.get_yticklabels()[0], ax.get_yticklabels()[-1]):
        label.set_color(GREY)
    ax.set_xlabel(
        f"{'Prediction' if row_count(result) else 'Payoff'}, as each "
        f"{canvas.value_label(result)} is added{_hatch_note(hatched)}",
        parse_math=False,
    )
    canvas.set_title(ax, canvas.subject(result, view, output))
    return ax


def beeswarm(
    result: Result, ax: Axes | None = None, *, top: int = 15, output: Output = None
) -> Axes:
    """A dot for each row and feature, coloured by the feature's own value.

    If rows have several outputs, `output` names one; by default the positive class, or the last.
    """
    canvas.check_top(top)
    result, output = result.raw, one_output(result, output)
    view = view_of(result, output)
    if not view.is_mean:
        raise ConfigError("A beeswarm needs values for several rows. Use bars or waterfall.")
    strips = strips_of(result, view, view.strongest(top), MAX_DOTS)
    names = player_names(result, NAME_WIDTH)
    ax = canvas.row_axes(ax, [names[strip.player] for strip in strips], row_height=0.4)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0.9)
    levels = np.concatenate([strip.colours.levels for strip in strips])
    x = np.concatenate([strip.values for strip in strips])
    y = np.concatenate([row + 0.38 * strip.offsets for row, strip in enumerate(strips)])
    codes = np.concatenate([strip.colours.codes for strip in strips])
    style: dict[str, Any] = {"s": 12, "alpha": 0.85, "linewidths": 0, "rasterized": len(x) > 5_000}
    ramp: dict[str, Any] = {"cmap": canvas.level_map(), "vmin": 0, "vmax": 1, "plotnonfinite": True}
    ax.scatter(x[codes < 0], y[codes < 0], c=levels[codes < 0], **ramp, **style)
    if (named := codes >= 0).any():
        ax.scatter(x[named], y[named], c=np.take(CATEGORY_COLOURS, codes[named]), **style)
    if np.isfinite(levels).any():
        canvas.level_key(ax, "Feature value")
    for row, strip in enumerate(strips):
        if strip.colours.categories:
            height = 1 - (row + 0.35) / (len(strips) + 0.2)
            canvas.category_key(ax, strip.colours.categories, (1, height))
    ax.set_xlabel(canvas.value_label(result), parse_math=False)
    sample = f", {MAX_DOTS:,} drawn" * (len(view.columns) > MAX_DOTS)
    canvas.set_title(ax, canvas.subject(result, view, output) + sample)
    return ax


def convergence(result: Result, ax: Axes | None = None, *, top: int = 6) -> Axes:
    """The largest values, and their 95% intervals, as the run went on. It needs `trace=True`."""
    canvas.check_top(top)
    if not result.history and result.stopped_by == "exact":
        raise ConfigError("These values are exact, so there is no convergence to draw.")
    if not result.history:
        raise ConfigError("This result has no history. Run with trace=True.")
    result = result.raw
    view, names = view_of(result), player_names(result, 28)
    chosen = view.strongest(top)
    ax = canvas.axes(ax, 8, 4.2)
    calls = [point.evaluations for point in result.history]
    values = np.array([np.ravel(point.values)[chosen] for point in result.history])
    reaches = Z_95 * np.array([np.ravel(point.std_errors)[chosen] for point in result.history])
    lines = []
    for rank, (line, reach) in enumerate(zip(values.T, reaches.T, strict=True)):
        turn, place = divmod(rank, len(LINE_COLOURS))
        colour, style = LINE_COLOURS[place], ("-", "--", ":")[turn % 3]
        lines += ax.plot(calls, line, style, color=colour, marker="." if len(calls) < 30 else "")
        ax.fill_between(calls, line - reach, line + reach, color=colour, alpha=0.15, linewidth=0)
    # The first intervals can be wide enough to flatten everything else.
    late = slice(len(calls) // 4, None)
    extent = np.vstack([values, (values - reaches)[late], (values + reaches)[late]])
    if (margin := 0.08 * (np.nanmax(extent) - np.nanmin(extent))) > 0:
        ax.set_ylim(np.nanmin(extent) - margin, np.nanmax(extent) + margin)
    # The legend follows the lines' last values, from top to bottom.
    order = np.argsort(-values[-1])
    labels, properties = canvas.literal([names[i] for i in chosen[order]])
    legend = ax.legend(
        [lines[i] for i in order], ["-"] * len(labels), loc="upper left", bbox_to_anchor=(1, 1)
    )
    legend.set_frame_on(False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **properties)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color=GREY, alpha=0.2)
    ax.set_xlabel("Coalitions evaluated")
    ax.set_ylabel(canvas.value_label(result, is_mean=view.is_mean), parse_math=False)
    canvas.set_title(ax, "Bands are 95% intervals" * bool((reaches > 0).any()))
    return ax
