"""Stretches of a text, as pairs of offsets."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

type Span = tuple[int, int]

_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")


class Frame(NamedTuple):
    """Text that is no player, such as a heading. It stays while any player in its scope does."""

    span: Span
    scope: Span


class Split(NamedTuple):
    """Where the players of one text lie, in order."""

    spans: Sequence[Span] = ()
    frames: Sequence[Frame] = ()


def has_word(text: str) -> bool:
    return any(map(str.isalnum, text))


def trimmed(text: str, spans: Iterable[Span]) -> list[Span]:
    """The spans without their outer white space, and without those that have nothing else."""
    return [
        (end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip()))
        for start, end in spans
        if text[start:end].strip()
    ]


def between(text: str, cuts: Iterable[int]) -> list[Span]:
    """From each cut to the next, and from the last to the text's end."""
    return trimmed(text, pairwise([*cuts, len(text)]))


def paragraphs(text: str) -> list[Span]:
    """Stretches between blank lines."""
    return between(text, [0, *(blank.end() for blank in _BLANK_LINE.finditer(text))])


def whole(text: str) -> list[Span]:
    return between(text, [0])


def disjoint(offsets: Iterable[Span]) -> list[Span]:
    """Ordered spans, with those that overlap joined and empty ones left out."""
    spans: list[Span] = []
    for start, end in offsets:
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        elif start < end:
            spans.append((start, end))
    return spans
