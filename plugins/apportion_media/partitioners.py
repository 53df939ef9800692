"""The partitioners of one kind of clip. In a chat, each leaves all else fixed.

The libraries of the extra `media` load only when a clip is read.
"""

import hashlib
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from attrs import field, frozen
from attrs.validators import ge, gt, le, optional

from apportion import Partition

from .clips import Kind, Split
from .files import is_file
from .timestamps import Word, read_words
from .together import Choices, partition

if TYPE_CHECKING:
    from .image import Picture
    from .segments import Labelled
    from .sound import Recording


@frozen(kw_only=True)
class ClipPartitioner:
    kind: ClassVar[Kind]

    fetch: bool = False
    """Whether addresses and file names in the input's text may be read."""

    def partition(self, source: Any, backend: Any = None) -> Partition:
        choices = Choices({self.kind: self}, "fixed", self.fetch, is_strict=True)
        return partition(source, backend, choices, self.kind)

    def split(self, clip: Any) -> Split:
        raise NotImplementedError


def _plain_fill(fill: Any) -> Any:
    return fill.tolist() if hasattr(fill, "tolist") else fill


@frozen(kw_only=True)
class _OfImages(ClipPartitioner):
    kind: ClassVar[Kind] = "image"

    fill: Any = field(default="blur", converter=_plain_fill)
    """What stands for an absent segment: blur, mean, a colour's name, or its numbers."""
    blur: float = field(default=0.1, validator=[gt(0), le(1)])
    """The Gaussian's deviation, as a share of the picture's longer side."""

    def split(self, clip: Picture) -> Split:
        from . import segments

        return segments.split(clip, self._segments(clip), self.fill, self.blur)

    def _segments(self, picture: Picture) -> Labelled:
        raise NotImplementedError


@frozen(kw_only=True)
class Patches(_OfImages):
    """Each cell of a grid over an image is a player, row by row."""

    grid: int | tuple[int, int] = 7
    """Cells along each side, or (rows, columns)."""

    def __attrs_post_init__(self) -> None:
        if np.min(self.grid) < 1:
            raise ValueError("grid must be at least 1")

    def _segments(self, picture: Picture) -> Labelled:
        from .segments import grid

        return grid(picture, *np.broadcast_to(self.grid, 2).tolist())


@frozen(kw_only=True)
class Superpixels(_OfImages):
    """Each stretch of an image that is alike in colour is a player."""

    count: int = field(default=50, validator=ge(1))
    """About how many."""
    compactness: float = field(default=20, validator=gt(0))
    """Higher gives squarer segments, and lower follows edges more closely."""

    def _segments(self, picture: Picture) -> Labelled:
        from .segments import superpixels

        return superpixels(picture, self.count, self.compactness)


def _named_map(labels: Any) -> Any:
    """For manifests, where two maps must not look the same."""
    if is_file(labels) and not isinstance(labels, bytes):
        return labels
    return f"<label map {hashlib.sha256(np.asarray(labels).tobytes()).hexdigest()[:16]}>"


@frozen(kw_only=True, eq=False)
class LabelMap(_OfImages):
    """Each label of your own map of an image, such as a segmentation, is a player."""

    labels: Any = field(repr=_named_map, metadata={"public": _named_map})
    """An array or an image file of the picture's size. Pixels with a negative label are fixed."""
    names: dict[int, str] = field(factory=dict)

    def _segments(self, picture: Picture) -> Labelled:
        from .segments import label_map

        return label_map(picture, self.labels, self.names)


@frozen(kw_only=True)
class _OfSound(ClipPartitioner):
    kind: ClassVar[Kind] = "audio"

    fade: float = field(default=0.01, validator=[ge(0), le(10)])
    """Seconds, at each end of a silence."""


@frozen(kw_only=True)
class Windows(_OfSound):
    """Each window of time in a sound is a player."""

    seconds: float | None = field(default=None, validator=optional([gt(0), le(10**6)]))
    """By default, a round length that gives at most 32 windows."""

    def split(self, clip: Recording) -> Split:
        from .stretches import by_time, windows

        return by_time(clip, windows(clip, self.seconds), self.fade)


@frozen(kw_only=True)
class Bands(_OfSound):
    """Each band of frequency in a sound is a player."""

    count: int = field(default=8, validator=[ge(1), le(256)])
    edges: tuple[float, ...] = ()
    """The frequencies between bands, in place of `count` even steps on the mel scale."""
    seconds: float | None = field(default=None, validator=optional([gt(0), le(10**6)]))
    """Cuts each band into windows of this length."""

    def split(self, clip: Recording) -> Split:
        from .stretches import band_edges, by_frequency

        return by_frequency(clip, band_edges(clip, self.count, self.edges), self.seconds, self.fade)


@frozen(kw_only=True)
class SpokenWords(_OfSound):
    """Each spoken word is a player, by an aligner's timestamps."""

    timestamps: tuple[Word, ...] = field(converter=read_words)
    margin: float = field(default=0.1, validator=ge(0))
    """Seconds of the pause on each side that go with a word. The rest of a pause is fixed."""

    def split(self, clip: Recording) -> Split:
        from .stretches import by_time, words

        return by_time(clip, words(clip, self.timestamps, self.margin), self.fade)
