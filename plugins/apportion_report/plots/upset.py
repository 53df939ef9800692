"""Terms of any size: a bar for each, over dots that say which players it holds."""

from typing import TYPE_CHECKING

import numpy as np

from apportion import Z_95, ConfigError, Result

from ..groups import interactions_of
from ..views import Output
from ..wording import count, index_name, player_names
from . import canvas
from .canvas import GREY, LOWERS, NAME_WIDTH, RAISES, SIZE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROW_INCHES, _BAR_INCHES = 0.22, 2.2


def terms(result: Result, ax: Axes | None = None, *, top: int = 20, output: Output = None) -> Axes:
    """The strongest interactions, as an UpSet plot (Lex and others, 2014). It needs `order` > 1."""
    canvas.check_top(top)
    if (sets := interactions_of(result.raw, top, output)) is None:
        raise ConfigError("This result has no interactions: the order is 1, or they are all 0.")
    view, names = sets.view, player_names(result, NAME_WIDTH)
    players = sorted({player for term in sets.members for player in term})
    rows, columns = (
        {player: row for row, player in enumerate(players)},
        np.arange(len(sets.members)),
    )
    height = _ROW_INCHES * len(players)
    ax = canvas.axes(ax, max(6, 3 + 0.3 * len(columns)), height + _BAR_INCHES + 0.7)
    # The bars take the top of the caller's axes, so that the plot stays inside them.
    above = _BAR_INCHES / _ROW_INCHES
    canvas.name_ticks(ax.yaxis, [names[player] for player in players])
    ax.set(xlim=(-0.6, len(columns) - 0.4), ylim=(len(players) - 0.5, -1 - above), xticks=[])
    ax.spines[:].set_visible(False)
    for row in range(0, len(players), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=GREY, alpha=0.12, linewidth=0)
    colours = [SIZE if view.is_mean else LOWERS if each < 0 else RAISES for each in view.values]
    for column, term, colour in zip(columns, sets.members, colours, strict=True):
        ax.plot([column] * len(term), [rows[each] for each in term], "o-", color=colour, ms=6)

    share = above / (above + len(players) + 0.5)
    bars = ax.inset_axes((0, 1 - share, 1, share), xlim=ax.get_xlim(), xticks=[])
    drawn = bars.bar(columns, view.values, 0.66, color=colours)
    for at in np.flatnonzero(view.unsure):
        drawn[at].set(facecolor=(colours[at], 0.15), edgecolor=colours[at], hatch="/////", lw=0)
    facts = [
        canvas.subject(result, view, output),
        f"{count(len(columns), 'interaction')}, strongest first",
    ]
    if len(known := np.flatnonzero(view.errors > 0)):
        ink, reaches = ax.xaxis.label.get_color(), Z_95 * view.errors[known]
        bars.errorbar(known, view.values[known], reaches, fmt="none", ecolor=ink, elinewidth=1)
        note = "Lines are 95% intervals" + ". Hatched: sign not settled" * bool(view.unsure.any())
        ax.set_xlabel(note)
    bars.axhline(0, color=GREY, linewidth=0.8)
    bars.spines[["top", "right", "bottom"]].set_visible(False)
    name = index_name(result)
    bars.set_ylabel(f"Mean |{name}|" if view.is_mean else name, parse_math=False)
    canvas.set_title(ax, " · ".join(filter(None, facts)))
    return ax
