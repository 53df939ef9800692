"""What a result's players and columns are, and how users' text is shown safely."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, Literal, NamedTuple

from attrs import field, frozen

# Control codes, the marks that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    """A converter whose argument type checkers can read, as they cannot `tuple`'s."""
    return tuple(items)


class Segment(NamedTuple):
    """A stretch of the input as it was written, and the position of its player if it has one."""

    text: str
    player: int | None = None


class Union(NamedTuple):
    """A group of players: the positions of all of them, and that of the union around it."""

    name: str
    members: tuple[int, ...]
    parent: int | None = None


class Region(NamedTuple):
    """Where a player lies in a medium: closed outlines of (x, y) points. Holes run backwards."""

    player: int
    outlines: Sequence[Sequence[Sequence[float]]]


class Medium(NamedTuple):
    """A picture or a sound of the input, for showing values on."""

    name: str
    kind: Literal["image", "waveform", "spectrogram"]
    size: Sequence[float]
    """The range of x and y: pixels from the top left, or seconds and hertz from the bottom left."""
    preview: str
    """A small WebP picture of it, in base64."""
    regions: Sequence[Region]


def _as_media(media: Iterable[Any]) -> tuple[Medium, ...]:
    """From lists too, as JSON has them."""
    whole = map(Medium._make, media)
    return tuple(each._replace(regions=tuple(map(Region._make, each.regions))) for each in whole)


@frozen
class Axis:
    """One way in which a result's columns differ, such as "row" or "class"."""

    name: str
    labels: tuple[str, ...] = field(converter=as_tuple)
    keys: tuple[Any, ...] = field(default=(), converter=as_tuple, eq=False)
    """What the labels stand for, such as a frame's index, if that is known."""

    def at(self, places: Sequence[int]) -> Axis:
        keys = [self.keys[at] for at in places] if self.keys else ()
        return Axis(self.name, (self.labels[at] for at in places), keys)


@frozen(kw_only=True)
class Subject:
    """What the players are, for whoever shows a result."""

    noun: str = "player"
    title: str | None = None
    base_title: str | None = None
    """What the payoff of no player is called, such as "Baseline"."""
    grand_title: str | None = None
    rank_by: Literal["size", "value"] = "size"
    """By value, the best and the worst players are shown apart."""
    as_shares: bool = False
    """The payoff is an amount, so each player's share of it is worth showing."""
    main_output: str | None = None
    """The label on the axis "output" to show unless another is asked for: the positive class."""
    feature_values: tuple[Sequence[Any], ...] = field(default=(), converter=as_tuple)
    """For each label of the axis "row", each player's own value there, or None."""
    ids: tuple[Any, ...] = field(default=(), converter=as_tuple)
    """For each player, the id that the input gave it, or None."""
    media: tuple[Medium, ...] = field(default=(), converter=_as_media)
    speakers: tuple[Sequence[int], ...] = field(default=(), converter=as_tuple)
    """In a chat, where each lead such as "user: " starts and ends in the segments' joined text."""


def column_labels(axes: Sequence[Axis]) -> tuple[str, ...]:
    """A label for each column, or none if there is only one column."""
    varying = [axis.labels for axis in axes if len(axis.labels) > 1]
    return tuple(map(": ".join, product(*varying))) if varying else ()


def printable(text: str) -> str:
    """Text that cannot steer a terminal. Line feeds and tabs stay."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def label_text(label: object) -> str:
    # JSON turns a tuple into a list, and both must read the same.
    return ", ".join(map(label_text, label)) if isinstance(label, tuple | list) else str(label)


def single_line(label: object) -> str:
    text = label_text(label)
    return printable(" ".join(text.split()) or repr(text))
