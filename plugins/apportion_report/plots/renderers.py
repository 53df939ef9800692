"""Renderers that save a plot as PNG, SVG or PDF."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from attrs import asdict, field, frozen, validators

from apportion import ConfigError, Result, require

from ..views import row_count, view_of
from . import heatmaps, overlays, rows, scatter, upset
from .canvas import RESIZABLE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# With no dates and a fixed salt, one result always gives the same bytes.
METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
MAX_TOP = 200


@frozen(kw_only=True)
class _Image:
    draw: ClassVar[Callable[..., Any]]
    top: int | None = field(
        default=None, validator=validators.optional([validators.ge(1), validators.le(MAX_TOP)])
    )
    """How many players to draw."""
    dpi: int = field(default=150, validator=[validators.ge(30), validators.le(600)])

    def __attrs_post_init__(self) -> None:
        require("matplotlib", "plot")

    def check(self, suffix: str) -> None:
        if suffix not in METADATA:
            raise ConfigError(f"A plot is saved as .png, .svg or .pdf, not as '.{suffix}'.")

    def render(self, result: Result, suffix: str) -> bytes:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        self.check(suffix)
        options = asdict(self, filter=lambda key, value: key.name != "dpi" and value is not None)
        # Not pyplot's figure: that would need a display, and would show up in a notebook.
        figure, file = Figure(layout="constrained", gid=RESIZABLE), io.BytesIO()
        type(self).draw(result, figure.add_subplot(), **options)
        with rc_context({"svg.hashsalt": "apportion"}):
            figure.savefig(
                file, format=suffix, dpi=self.dpi, bbox_inches="tight", metadata=METADATA[suffix]
            )
        return file.getvalue()


@frozen(kw_only=True)
class _ImageOfOutput(_Image):
    output: int | str | None = None
    """A column of the values, by position or label; or the name of one output of every row."""


def _fitting_plot(result: Result, ax: Axes, **options: Any) -> Axes:
    if sum(len(medium.regions) for medium in result.subject.media) == len(result.players):
        return overlays.overlay(result, ax, **options)
    is_swarm = row_count(result) >= 10 and view_of(result, options.get("output")).is_mean
    return (rows.beeswarm if is_swarm else rows.bars)(result, ax, **options)


@frozen(kw_only=True)
class FittingPlot(_ImageOfOutput):
    """An overlay for images and sound, a beeswarm for many rows of features, or else bars."""

    draw = _fitting_plot


@frozen(kw_only=True)
class Bars(_ImageOfOutput):
    """A plot of the largest values, with 95% intervals."""

    draw = rows.bars


@frozen(kw_only=True)
class Waterfall(_ImageOfOutput):
    """A plot of the steps from the payoff with no players to the payoff with all."""

    draw = rows.waterfall


@frozen(kw_only=True)
class Beeswarm(_ImageOfOutput):
    """A plot with a dot for each row and feature."""

    draw = rows.beeswarm


def _dependence(result: Result, ax: Axes, top: int | None = None, **options: Any) -> Axes:
    return scatter.dependence(result, ax=ax, **options)


@frozen(kw_only=True)
class Dependence(_ImageOfOutput):
    """A plot of what one feature adds, against its own value."""

    feature: int | str | None = None
    colour: int | str | None = None
    draw = _dependence


@frozen(kw_only=True)
class Interactions(_ImageOfOutput):
    """A heat map of pair interactions."""

    draw = heatmaps.interactions


@frozen(kw_only=True)
class Terms(_ImageOfOutput):
    """A plot of the strongest interactions of any size, over the players that each holds."""

    draw = upset.terms


@frozen(kw_only=True)
class Overlay(_ImageOfOutput):
    """A plot of the values over the input's pictures and sounds."""

    draw = overlays.overlay


@frozen(kw_only=True)
class Heatmap(_Image):
    """A heat map of the input by the answer's tokens, or by outputs."""

    draw = heatmaps.heatmap


@frozen(kw_only=True)
class Convergence(_Image):
    """A plot of the values as the run went on."""

    needs_history: ClassVar[bool] = True
    draw = rows.convergence
