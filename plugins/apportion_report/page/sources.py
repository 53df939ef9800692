"""Where on the page an answer's citations, its span and its rival lie."""

import math
import re
from statistics import median
from typing import NamedTuple

from apportion import ConfigError, Parts, Result, label_text

from ..wording import number, one_line

MAX_SOURCES = 3
MAX_CITED_CELLS = 2_000_000
"""Players times tokens. Past it, citing would take longer than all the rest of the page."""
_LEAST_WORDS_CITED = 4


class Source(NamedTuple):
    player: int
    footnote: int
    id: str
    value: str


class Claim(NamedTuple):
    """A sentence of the answer."""

    text: str
    first: int
    last: int
    """The positions of its first and last piece."""
    sources: list[Source]
    more: int
    """How many weaker sources are left out."""


def claims_of(result: Result, pieces: Parts | None) -> list[Claim]:
    """The citations, with footnotes numbered as they come. Single words make no sources."""
    if not (pieces and result.parts and result.versus is None and result.span is None):
        return []
    if result.parts.values.size > MAX_CITED_CELLS or not _has_passages(result):
        return []
    try:
        citations = result.citations()
    except ConfigError:
        return []
    scale = max((value for each in citations for value in each.values), default=1)
    footnotes, claims = dict[int, int](), []
    for each in citations:
        sources = [
            Source(
                player,
                footnotes.setdefault(player, len(footnotes) + 1),
                "" if own_id is None else one_line(label_text(own_id), 60),
                number(value, scale),
            )
            for player, own_id, value in zip(
                each.players[:MAX_SOURCES], each.ids, each.values, strict=False
            )
        ]
        inside = pieces.between(each.start, each.end)
        more = len(each.players) - len(sources)
        claims.append(Claim(each.text, inside.start, inside.stop - 1, sources, more))
    return claims if footnotes else []


def _has_passages(result: Result) -> bool:
    lengths = dict[int, int]()
    for text, player in result.segments:
        if player is not None:
            # Chinese and Japanese have no spaces, and about two characters to a word.
            words = max(len(text.split()), len(re.findall("[\u3040-\u9fff]", text)) // 2)
            lengths[player] = lengths.get(player, 0) + words
    return bool(result.subject.ids) or median(lengths.values() or [0]) >= _LEAST_WORDS_CITED


def span_of(result: Result, pieces: Parts | None) -> range:
    """The pieces that the values are for. Of repeated text, the payoffs say which is meant."""
    if not (result.span and result.parts and pieces):
        return range(0)
    parts = result.parts
    found = re.finditer(f"(?=({re.escape(result.span)}))", "".join(parts.labels))

    def mismatch(place: tuple[int, int]) -> float:
        inside = parts.between(*place)
        base, grand = parts.base_values[inside].sum(), parts.grand_values[inside].sum()
        return math.dist((base, grand), (float(result.base_value), float(result.grand_value)))

    place = min((match.span(1) for match in found), key=mismatch, default=None)
    return pieces.between(*place) if place else range(0)
