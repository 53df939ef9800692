"""The dependence plot."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from apportion import Z_95, ConfigError, Result, label_text, suggest

from ..swarm import as_numbers, colours_of, feature_of, sampled_columns
from ..views import Output, as_columns, one_output, view_of
from ..wording import one_line, player_names
from . import canvas
from .canvas import GREY, NAME_WIDTH, SIZE
from .rows import MAX_DOTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CATEGORIES = 30


def dependence(
    result: Result,
    feature: Any = None,
    ax: Axes | None = None,
    *,
    colour: Any = None,
    output: Output = None,
) -> Axes:
    """What a feature adds in each row, against its own value there.

    `feature` is a name or a position, by default the most important. `colour` is a second one, by
    default its strongest partner if the result has pairs.
    """
    result, output = result.raw, one_output(result, output)
    view = view_of(result, output)
    if not (view.is_mean and len(result.subject.feature_values)):
        raise ConfigError("A dependence plot needs the features of several rows.")
    player = int(view.strongest(1)[0]) if feature is None else _position(result, feature)
    columns, names = sampled_columns(view, MAX_DOTS), player_names(result, NAME_WIDTH)
    partner = None if colour is None else _position(result, colour)
    if colour is None and result.interactions is not None and len(names) > 1:
        strengths = np.abs(result.interactions[player][:, columns]).sum(1)
        strengths[player] = -1
        partner = int(strengths.argmax())

    ax = canvas.axes(ax, 7, 4.2)
    places = _places(ax, feature_of(result, player, columns))
    values, errors = (
        as_columns(each)[player, columns] for each in (result.values, result.std_errors)
    )
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0.9)
    if (errors > 0).any():
        ax.vlines(places, values - Z_95 * errors, values + Z_95 * errors, GREY, alpha=0.25, lw=0.8)
    dots = ax.scatter(places, values, s=14, color=SIZE, alpha=0.85, linewidths=0, zorder=2)
    if partner is not None:
        colours = colours_of(feature_of(result, partner, columns))
        dots.set_color(canvas.dot_colours(colours))
        if colours.categories:
            canvas.category_key(ax, colours.categories, (1, 1.02), names[partner])
        else:
            canvas.level_key(ax, names[partner])
    (name,), properties = canvas.literal([names[player]])
    ax.set_xlabel(name, **properties)
    ax.set_ylabel(canvas.value_label(result), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    sample = f", {MAX_DOTS:,} drawn" * (len(view.columns) > MAX_DOTS)
    canvas.set_title(ax, canvas.subject(result, view, output) + sample)
    return ax


def _position(result: Result, feature: Any) -> int:
    names = [label_text(player) for player in result.players]
    if label_text(feature) in names:
        return names.index(label_text(feature))
    if isinstance(feature, int | np.integer) and 0 <= feature < len(names):
        return int(feature)
    raise ConfigError(f"There is no feature {feature!r}. {suggest(feature, names)}")


def _places(ax: Axes, cells: list[Any]) -> Any:
    """Where each dot goes along the axis. Missing numbers have a place to the left."""
    if all(cell is None for cell in cells):
        raise ConfigError("This player has no one value in a row to plot against.")
    numbers = as_numbers(cells)
    if len(known := numbers[np.isfinite(numbers)]):
        if len(known) < len(numbers):
            aside = float(known.min() - 0.12 * (np.ptp(known) or 1))
            numbers[~np.isfinite(numbers)] = aside
            ax.text(
                aside, 0, "missing", transform=ax.get_xaxis_transform(), color=GREY, ha="center"
            )
        return numbers
    texts = ["missing" if cell is None or cell != cell else str(cell) for cell in cells]
    shown = sorted(text for text, _ in Counter(texts).most_common(MAX_CATEGORIES))
    ticks = [one_line(text, 16) for text in shown] + ["others"] * (len(set(texts)) > len(shown))
    canvas.name_ticks(ax.xaxis, ticks, rotation=90 * (len(ticks) > 6))
    places = [shown.index(text) if text in shown else len(shown) for text in texts]
    return places + np.random.default_rng(0).uniform(-0.25, 0.25, len(texts))
