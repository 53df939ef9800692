"""Tells a chat from a lone picture or sound, and reads either kind of clip."""

import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from apportion import ConfigError, require

from .clips import Clip, Kind
from .files import is_file, name_of, opened


def is_clip(source: Any) -> bool:
    if isinstance(source, Mapping):
        return "array" in source and "sampling_rate" in source
    if isinstance(source, tuple):
        return len(source) == 2 and sum(isinstance(each, Real) for each in source) == 1
    if hasattr(source, "__array__") and not hasattr(source, "index"):  # a table is no picture
        return np.asarray(source).dtype.kind in "uif"
    return isinstance(source, bytes | os.PathLike) or hasattr(source, "getbands")


def kind_of(source: Any, fetch: bool) -> Kind:
    """Of a lone clip: by a file's contents, or an array's shape."""
    if not is_file(source):
        is_paired = isinstance(source, Mapping | tuple) or hasattr(source, "sampling_rate")
        if hasattr(source, "getbands"):
            return "image"
        shape = () if is_paired else np.shape(source)
        return "image" if len(shape) > 2 or (len(shape) == 2 and min(shape) > 2) else "audio"
    _require_libraries()
    import soundfile

    from .image import is_image

    with opened(source, fetch) as file:
        if is_image(file):
            return "image"
        file.seek(0)
        try:
            soundfile.info(file)
        except soundfile.LibsndfileError:
            raise ConfigError(
                f"Cannot read {name_of(source)} as an image, such as JPEG or PNG, or as sound in "
                "WAV, FLAC, MP3 or OGG. Give text as a string."
            ) from None
    return "audio"


def read(given: Any, kind: Kind, fetch: bool) -> Clip:
    _require_libraries()
    from .image import Picture
    from .sound import Recording

    return Picture.read(given, fetch) if kind == "image" else Recording.read(given, fetch)


def _require_libraries() -> None:
    for module in ("PIL", "skimage", "soundfile"):
        require(module, "media")
