"""Values laid over the input's pictures and sounds."""

import base64
import io
from typing import TYPE_CHECKING

import numpy as np

from apportion import ConfigError, Medium, Result

from ..regions import aspect_of, modalities, shares
from ..views import Output, View, view_of
from ..wording import number
from . import canvas
from .canvas import GREY, LOWERS, RAISES, SIZE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH, _TALLEST, _GAP = 6.0, 5.0, 0.6
"""Inches."""
_STRONGEST_TINT = 0.75


def overlay(result: Result, ax: Axes | None = None, *, top: int = 3, output: Output = None) -> Axes:
    """Each picture or sound, tinted by its players' values. The `top` strongest are written on."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    canvas.check_top(top)
    if not (media := result.subject.media):
        raise ConfigError("This result has no picture or sound to draw on.")
    result = result.raw
    view = view_of(result, output)
    heights = np.array([min(_WIDTH / aspect_of(medium), _TALLEST) for medium in media])
    total = heights.sum() + _GAP * (len(media) - 1)
    ax = canvas.axes(ax, _WIDTH + 1.2, total + 0.9)
    panels = [ax]
    if len(media) > 1:
        ax.set_axis_off()
        bottoms = total + _GAP - np.cumsum(heights + _GAP)
        boxes = zip(bottoms / total, heights / total, strict=True)
        panels = [ax.inset_axes((0, bottom, 1, height)) for bottom, height in boxes]
    for panel, medium in zip(panels, media, strict=True):
        _draw(panel, medium, view, view.strongest(top).tolist())
    colours = ("#f4f4f5", SIZE) if view.is_mean else (LOWERS, "#f4f4f5", RAISES)
    scale = Normalize(0 if view.is_mean else -view.scale, view.scale)
    key = ScalarMappable(scale, canvas.colour_map(*colours))
    bar = ax.figure.colorbar(key, cax=ax.inset_axes((1.02, 0, 0.025, 1)))
    note = "\n(outlined: sign settled)" * bool(view.unsure.any())
    bar.set_label(canvas.value_label(result, is_mean=view.is_mean) + note, parse_math=False)
    bar.ax.spines[:].set_visible(False)
    split = [f"{name} {share:.0%}" for name, _, share in shares(modalities(result), view.values)]
    canvas.set_title(ax, " · ".join(filter(None, [canvas.subject(result, view, output), *split])))
    return ax


def _draw(ax: Axes, medium: Medium, view: View, written: list[int]) -> None:
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path
    from PIL import Image

    picture = Image.open(io.BytesIO(base64.b64decode(medium.preview)), formats=["WEBP"])
    width, height = medium.size
    if medium.kind == "image":
        # In pale grey, so that the picture's own colours are not read as values.
        ax.imshow(picture.convert("L"), "gray", vmin=-60, vmax=255, extent=(0, width, height, 0))
        ax.set(xticks=[], yticks=[])
    else:
        ax.imshow(picture, extent=(0, width, 0, height), aspect="auto")
        ax.set(xlabel="Seconds", ylabel="Hz")
        ax.yaxis.set_visible(medium.kind == "spectrogram")
    ax.spines[:].set_visible(False)
    unsure, scale = view.unsure, view.scale
    for player, outlines in medium.regions:
        if not outlines:
            continue
        value, rings = view.values[player], [np.array(ring, float) for ring in outlines]
        colour = SIZE if view.is_mean else LOWERS if value < 0 else RAISES
        strength = float(np.nan_to_num(abs(value) / scale)) ** 0.75
        path = Path.make_compound_path(*(Path([*ring, ring[0]], closed=True) for ring in rings))
        edge = (GREY, 0.25) if unsure[player] else (colour, 0.4 + 0.6 * strength)
        face, line = (colour, _STRONGEST_TINT * strength), 0.4 if unsure[player] else 1
        ax.add_patch(PathPatch(path, facecolor=face, edgecolor=edge, linewidth=line))
        if player in written and value:
            largest = max(rings, key=lambda ring: np.ptp(ring, axis=0).prod())
            ax.annotate(
                number(value, scale, signed=not view.is_mean),
                (largest.min(0) + largest.max(0)) / 2,
                ha="center",
                va="center",
                rotation=90 * bool(np.ptp(largest[:, 0]) < width / 10 and medium.kind != "image"),
                fontsize="x-small",
                color="black",
                bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
            )
