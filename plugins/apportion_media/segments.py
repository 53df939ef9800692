"""A picture's segments: finding them, outlining them, and covering those that are absent."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor
from scipy import ndimage
from skimage import measure, segmentation

from apportion import ConfigError, Ints, Masks, Region

from .clips import Split
from .files import is_file
from .image import PREVIEW_SIDE, Picture, read_file, size_within

MAX_SEGMENTS = 4096
_SEGMENTED_SIDE = 512
_PIXELS_PER_SIGMA = 4
_PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)

type Labelled = tuple[Ints, list[str]]
"""Each pixel's player, or -1 where it is fixed; and the players' labels."""


def grid(picture: Picture, rows: int, columns: int) -> Labelled:
    width, height = picture.size
    if rows > height or columns > width:
        raise ConfigError(f"A grid of {rows} x {columns} is finer than the image's pixels.")
    _check_count(rows * columns)
    row, column = np.arange(height) * rows // height, np.arange(width) * columns // width
    names = [f"row {r + 1}, column {c + 1}" for r in range(rows) for c in range(columns)]
    return np.add.outer(row * columns, column, dtype=np.int16), names


def superpixels(picture: Picture, count: int, compactness: float) -> Labelled:
    """SLIC, on a copy of the size that its time and its options suit."""
    _check_count(count)
    small = np.asarray(picture.reduced(_SEGMENTED_SIDE))
    found = segmentation.slic(small, count, compactness=compactness, sigma=1, start_label=0)
    numbers = np.unique(found, return_inverse=True)[1].reshape(found.shape)
    centres = ndimage.center_of_mass(np.ones(found.shape), numbers, range(numbers.max() + 1))
    thirds = ((np.array(centres) + 0.5) * 3 / found.shape).astype(int)
    names = [f"segment {at} ({_PLACES[row][column]})" for at, (row, column) in enumerate(thirds)]
    return _resized(numbers.astype(np.int16), picture.size), names


def label_map(picture: Picture, given: Any, names: Mapping[int, str]) -> Labelled:
    labels = np.asarray(read_file(given, fetch=True) if is_file(given) else given)
    shape = picture.pixels.shape[:2]
    if labels.shape[:2] != shape or labels.ndim > 3 or labels.dtype.kind not in "biu":
        raise ConfigError(
            f"The label map must hold whole numbers in the image's shape {shape}, and it has "
            f"{labels.dtype} in the shape {labels.shape}."
        )
    if labels.ndim == 3:  # a colour for each segment
        labels = labels[..., :3] @ 256 ** np.arange(min(3, labels.shape[2]))[::-1]
    found, numbers = np.unique(labels, return_inverse=True)
    kept = [int(label) for label in found[found >= 0]]
    _check_count(len(kept))
    players = np.maximum(numbers.reshape(shape) - (len(found) - len(kept)), -1)
    return players.astype(np.int16), [names.get(label, f"segment {label}") for label in kept]


def split(picture: Picture, labelled: Labelled, fill: Any, blur: float) -> Split:
    players, names = labelled
    cover = _cover(picture, fill, blur)
    # Runs of pixels with one player are masked and copied several times faster than pixels are.
    flat = players.ravel()
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    owners, lengths = flat[starts], np.diff(starts, append=flat.size) * cover.shape[2]

    def without_absent(mask: Masks) -> Picture:
        is_absent = np.append(~mask, False)[owners].repeat(lengths)
        pixels = picture.pixels.copy()
        np.copyto(pixels, cover, where=is_absent.reshape(cover.shape))
        return picture.with_pixels(pixels)

    return Split(names, without_absent, picture.medium(_regions(players, len(names))))


def _check_count(count: int) -> None:
    if not 0 < count <= MAX_SEGMENTS:
        raise ConfigError(f"An image takes 1 to {MAX_SEGMENTS:,} segments, not {count:,}.")


def _resized(players: Ints, size: Sequence[int]) -> Ints:
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip(size[::-1], players.shape, strict=True)
    )
    return np.asarray(players[np.ix_(rows, columns)])


def _regions(players: Ints, count: int) -> list[Region]:
    size = np.array(players.shape[::-1])
    small = _resized(players, size_within(players.shape[::-1], PREVIEW_SIDE))
    regions = []
    for player, box in enumerate(ndimage.find_objects(small + 1, count)):
        outlines = []
        for contour in measure.find_contours(np.pad(small[box] == player, 1), 0.5) if box else ():
            points = _corners(contour)[:, ::-1]
            points += box[1].start - 0.5, box[0].start - 0.5
            outlines.append((points * size / small.shape[::-1]).round(1).tolist())
        regions.append(Region(player, outlines))
    return regions


def _corners(contour: NDArray[Any]) -> NDArray[Any]:
    """Its ends, and the points at which it turns."""
    turns = np.diff(contour, 2, axis=0).any(1)
    return np.asarray(contour[np.r_[True, turns, True]])


def _cover(picture: Picture, fill: Any, blur: float) -> NDArray[Any]:
    """The picture with every segment absent."""
    pixels = picture.pixels
    planes: Iterable[Any]
    if fill == "blur":
        planes = (_blurred(plane, blur * max(picture.size)) for plane in np.moveaxis(pixels, 2, 0))
    else:
        planes = pixels.mean((0, 1), dtype=float) if fill == "mean" else _colour(picture, fill)
    cover = np.empty(pixels.shape, pixels.dtype)
    for channel, plane in enumerate(planes):
        if pixels.dtype.kind != "f":
            limits = np.iinfo(pixels.dtype)
            if (plane := plane.round()).min() < limits.min or plane.max() > limits.max:
                raise ConfigError(f"The fill {fill!r} is outside {limits.min} to {limits.max}.")
        cover[..., channel] = plane
    return cover


def _blurred(plane: NDArray[Any], sigma: float) -> NDArray[Any]:
    """A wide Gaussian loses nothing by being applied to a small copy."""
    image = Image.fromarray(plane.astype(np.float32))
    factor = max(1, int(sigma / _PIXELS_PER_SIGMA))
    small = ndimage.gaussian_filter(np.asarray(image.reduce(factor)), sigma / factor)
    return np.asarray(Image.fromarray(small).resize(image.size, Image.Resampling.BILINEAR))


def _colour(picture: Picture, fill: Any) -> NDArray[Any]:
    """A colour's name is scaled to the picture's levels. Numbers are in those levels already."""
    channels, (black, white) = picture.pixels.shape[2], picture.levels
    try:
        if isinstance(fill, str):
            named = np.atleast_1d(ImageColor.getcolor(fill, "L" if channels == 1 else "RGB"))
            fill = black + named / 255 * (white - black)
        colour = np.asarray(fill, float)
        if colour.shape != (channels,):
            colour = np.append(np.broadcast_to(colour, min(channels, 3)), [white] * (channels > 3))
        return np.asarray_chkfinite(colour)
    except TypeError, ValueError:
        raise ConfigError(
            f"The fill must be blur, mean, a colour's name, or a number for all or for each of "
            f"the image's {channels} channels, not {fill!r}."
        ) from None
