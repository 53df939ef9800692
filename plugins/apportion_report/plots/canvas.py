"""What the plots share: colours, axes, and labels that are drawn as they were written."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from apportion import ConfigError, Result, require

from ..swarm import CATEGORY_COLOURS, Colours
from ..views import Output, View, main_output, output_labels, row_count
from ..wording import one_line, output_name, value_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.colors import Colormap

RAISES, LOWERS, SIZE, GREY = "#e8700a", "#2b7bd0", "#7f68b8", "#8a909b"
NAME_WIDTH = 44
RESIZABLE = "apportion"
"""The id of a figure that a renderer made, which takes the size that its plot wants."""


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or those of a new pyplot figure of this size in inches."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    elif ax.figure.get_gid() == RESIZABLE:
        ax.figure.figure.set_size_inches(width, height)
    return ax


def row_axes(ax: Axes | None, names: Sequence[str], row_height: float = 0.3) -> Axes:
    """Axes with a named row for each of `names`, the first at the top."""
    ax = axes(ax, 8, 1.3 + row_height * len(names))
    name_ticks(ax.yaxis, names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(GREY)
    ax.grid(axis="x", color=GREY, alpha=0.2)
    ax.set_axisbelow(True)
    return ax


def check_top(top: int) -> None:
    if top < 1:
        raise ConfigError(f"top must be at least 1, not {top}.")


def colour_map(*colours: str) -> Colormap:
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("apportion", colours).with_extremes(bad=GREY)


def level_map() -> Colormap:
    return colour_map(LOWERS, "#b9a3c4", RAISES)


def dot_colours(colours: Colours) -> Any:
    from matplotlib.colors import to_rgba_array

    by_category = to_rgba_array([*CATEGORY_COLOURS, GREY])[colours.codes]
    return np.where(colours.codes[:, None] < 0, level_map()(colours.levels), by_category)


def level_key(ax: Axes, name: str) -> None:
    from matplotlib.cm import ScalarMappable

    bar = ax.figure.colorbar(ScalarMappable(cmap=level_map()), ax=ax, fraction=0.03, aspect=40)
    (text,), properties = literal([name])
    bar.set_label(text, **properties)
    bar.set_ticks([0, 1], labels=["low", "high"])
    bar.ax.spines[:].set_visible(False)


def category_key(ax: Axes, names: Sequence[str], end: tuple[float, float], title: str = "") -> None:
    """Names in their colours, in a line that ends at a point given in shares of the axes."""
    labels, properties = literal([title, *(f"  ● {name}" for name in names)])
    anchor: Any = ax.transAxes
    for label, colour in reversed(list(zip(labels, (GREY, *CATEGORY_COLOURS), strict=False))):
        style: dict[str, Any] = {
            "color": colour,
            "fontsize": "x-small",
            "ha": "right",
            "va": "bottom",
        }
        anchor, end = ax.annotate(label, end, xycoords=anchor, **style, **properties), (0, 0)


@cache
def _characters(family: str) -> frozenset[int]:
    from matplotlib import font_manager

    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return frozenset(font_manager.get_font(path).get_charmap())


def literal(texts: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Texts and the properties that draw them as written: no maths, and fonts for every script.

    A character that no installed font has is spelt out, since boxes would all look alike.
    """
    from matplotlib import font_manager, rcParams

    families = list(rcParams["font.family"])
    missing = set(map(ord, "".join(texts))).difference(*map(_characters, families), [ord("\n")])
    # Last Resort has a placeholder for every character.
    installed = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    }
    for family in sorted(installed, key=lambda name: ("Sans" not in name, name)):
        if not missing:
            break
        if missing & _characters(family):
            families.append(family)
            missing -= _characters(family)
    spelt = {code: f"<U+{code:04X}>" for code in missing}
    properties = {"fontfamily": families, "parse_math": False, "usetex": False}
    return [text.translate(spelt) for text in texts], properties


def name_ticks(axis: Axis, names: Sequence[str], **style: Any) -> None:
    labels, properties = literal(names)
    axis.set_ticks(range(len(labels)), labels, **properties, **style)
    axis.set_tick_params(length=0)


def set_title(ax: Axes, title: str) -> None:
    (text,), properties = literal([title])
    ax.set_title(text, loc="left", fontsize="medium", **properties)


def subject(result: Result, view: View, output: Output) -> str:
    """What the values are for, if that needs saying."""
    if result.span is not None or result.answer:
        rival = "" if result.versus is None else f" and not “{one_line(result.versus, 30)}”"
        return f"For “{one_line(result.span or result.answer or '', 44)}”{rival}"
    if not view.is_mean:
        label = output_labels(result)[view.columns[0]]
        return output_name(label) * bool(result.outputs or (result.axes and label != "row 0"))
    output = main_output(result) if output is None else output
    over = f"{len(view.columns):,} {'outputs' if output is None else 'rows'}"
    if output is None and row_count(result) > 1:
        over = f"{row_count(result):,} rows"
    return over if output is None else f"{output_name(str(output))}, {over}"


def value_label(result: Result, *, is_mean: bool = False) -> str:
    name = f"Mean |{value_name(result)}|" if is_mean else value_name(result)
    return name if result.normalizer == "identity" else f"{name} ({result.normalizer})"
