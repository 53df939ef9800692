"""A picture: reading it from any ordinary form, and giving it to each kind of backend."""

import base64
import io
import warnings
from collections.abc import Sequence
from typing import Any, BinaryIO, Self

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from apportion import ConfigError, Medium, Region

from .files import is_file, name_of, opened

MAX_PIXELS = 64_000_000
# Pillow also knows formats that it hands to other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
PREVIEW_SIDE = 640
_MOST_PIXELS_AS_PNG = 2_000_000  # beyond this, servers refuse the size
_LONGEST_JPEG = 65_500
_WIDE_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_CHANNELS = (1, 3, 4)
_USUAL_LEVELS = ((0, 1), (0, 255), (0, 65535))


@frozen(eq=False)
class Picture:
    pixels: NDArray[Any]
    """Shape (height, width, channels)."""
    levels: tuple[float, float] = (0, 255)
    """Black and white."""
    layout: str | None = None
    """The axes of the user's array: "hw", "hwc" or "chw". None for a file or a PIL image."""

    @classmethod
    def read(cls, given: Any, fetch: bool) -> Self:
        if is_file(given):
            return cls(_as_rgb(read_file(given, fetch)))
        if isinstance(given, Image.Image):
            _check_size(*given.size)
            return cls(_as_rgb(ImageOps.exif_transpose(given)))
        array = np.asarray(given)
        layout = _layout(array)
        pixels = np.moveaxis(array, 0, -1) if layout == "chw" else np.atleast_3d(array)
        _check_size(*pixels.shape[1::-1])
        return cls(pixels, _levels(pixels), layout)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes

    def with_pixels(self, pixels: NDArray[Any]) -> Self:
        return evolve(self, pixels=pixels)

    def for_function(self) -> Any:
        if self.layout is None:
            return self.rgb()
        planes = np.moveaxis(self.pixels, -1, 0)
        return {"hw": planes[0], "hwc": self.pixels, "chw": planes}[self.layout].copy()

    def for_model(self) -> dict[str, Any]:
        return {"type": "image", "image": self._true_colours()}

    def as_file(self) -> tuple[str, bytes]:
        image, file = self._true_colours(), io.BytesIO()
        if image.width * image.height > _MOST_PIXELS_AS_PNG and max(self.size) <= _LONGEST_JPEG:
            image.save(file, "JPEG", quality=92)
            return "image/jpeg", file.getvalue()
        image.save(file, "PNG", compress_level=1)
        return "image/png", file.getvalue()

    def whole(self) -> Medium:
        return self.medium([Region(0, [rectangle(0, 0, *self.size)])])

    def medium(self, regions: list[Region]) -> Medium:
        return Medium("image", "image", self.size, as_preview(self.reduced(PREVIEW_SIDE)), regions)

    def reduced(self, side: int) -> Image.Image:
        # Pillow's `thumbnail` would leave a very thin picture with no pixels.
        return self.rgb().resize(size_within(self.size, side), reducing_gap=2)

    def rgb(self) -> Image.Image:
        pixels = _as_bytes(self.pixels, self.levels)
        return _on_white(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))

    def _true_colours(self) -> Image.Image:
        if self.levels not in _USUAL_LEVELS:
            raise ConfigError(
                "The array's values run from {:.3g} to {:.3g}, so its colours are not known. "
                "Give this backend the image before it is normalised.".format(*self.levels)
            )
        return self.rgb()


def read_file(given: Any, fetch: bool) -> Image.Image:
    """Upright. Its size is checked before its pixels are read."""
    with opened(given, fetch) as file:
        try:
            return ImageOps.exif_transpose(_header(file))
        except ConfigError:
            raise
        except UnidentifiedImageError:
            formats = ", ".join(FORMATS)
            raise ConfigError(f"Cannot read {name_of(given)} as an image: {formats}.") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise ConfigError(f"Cannot read {name_of(given)} as an image: {error}.") from error


def is_image(file: BinaryIO) -> bool:
    try:
        _header(file)
    except OSError:
        return False
    return True


def _header(file: BinaryIO) -> Image.Image:
    Image.init()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
    except Image.DecompressionBombError:
        raise _too_large(f"over {2 * (Image.MAX_IMAGE_PIXELS or 0):,}") from None
    _check_size(*image.size)
    return image


def size_within(size: Sequence[int], side: int) -> tuple[int, int]:
    """Scaled down, if need be, so that neither side is longer than this."""
    width, height = (max(1, round(each * min(1, side / max(size)))) for each in size)
    return width, height


def rectangle(left: float, low: float, right: float, high: float) -> list[list[float]]:
    return [[left, low], [right, low], [right, high], [left, high]]


def as_preview(image: Image.Image, lossless: bool = False) -> str:
    file = io.BytesIO()
    image.save(file, "WEBP", lossless=lossless)
    return base64.b64encode(file.getvalue()).decode()


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(f"{width:,} x {height:,}")
    if not width * height:
        raise ConfigError("The image has no pixels.")


def _too_large(size: str) -> ConfigError:
    return ConfigError(
        f"The image is too large: it has {size} pixels, and the limit is {MAX_PIXELS:,}. "
        "Scale it down."
    )


def _layout(array: NDArray[Any]) -> str:
    if array.dtype.kind in "uif":
        if array.ndim == 2:
            return "hw"
        if array.ndim == 3 and (array.shape[2] in _CHANNELS or array.shape[0] in _CHANNELS):
            return "hwc" if array.shape[2] in _CHANNELS else "chw"
    raise ConfigError(
        "An image is a file, a PIL image, or an array of numbers with 1, 3 or 4 channels, first "
        f"or last. This has the shape {array.shape} and the type {array.dtype}."
    )


def _levels(pixels: NDArray[Any]) -> tuple[float, float]:
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise ConfigError("The image has pixels that are not finite.")
    is_float, is_16_bits = pixels.dtype.kind == "f", pixels.dtype.str.endswith("u2")
    for black, white in _USUAL_LEVELS[0 if is_float else 2 if is_16_bits else 1 :]:
        if black <= low and high <= white * 1.001:
            return black, white
    return low, max(high, low + 1)


def _as_bytes(pixels: NDArray[Any], levels: tuple[float, float]) -> NDArray[np.uint8]:
    if pixels.dtype == np.uint8:
        return pixels
    scaled = (pixels.astype(np.float32) - levels[0]) * (255 / (levels[1] - levels[0]))
    return np.asarray(scaled.round().clip(0, 255), np.uint8)


def _as_rgb(image: Image.Image) -> NDArray[np.uint8]:
    if image.mode in _WIDE_MODES:  # Pillow would clip these at 255
        pixels = np.asarray(image)
        image = Image.fromarray(_as_bytes(pixels, _levels(pixels)))
    return np.asarray(_on_white(image))


def _on_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
