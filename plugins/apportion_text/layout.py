"""One text as fixed and removable pieces, and how white space closes over a removed piece."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from attrs import frozen

from apportion import Segment

_LINE_BREAK = re.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")


type Owner = int | Sequence[int] | None
"""A player; the players that a heading or the like stays with; or None for fixed text."""


class Piece(NamedTuple):
    text: str
    owner: Owner = None

    def stays(self, present: Sequence[bool]) -> bool:
        if isinstance(self.owner, int):
            return present[self.owner]
        return self.owner is None or any(present[player] for player in self.owner)

    def segment(self) -> Segment:
        """What stays with just one player is shown as that player."""
        if self.owner is None or isinstance(self.owner, int):
            return Segment(self.text, self.owner)
        return Segment(self.text, self.owner[0] if len(self.owner) == 1 else None)


@frozen
class Layout:
    """The text is `gaps[0] + pieces[0] + gaps[1] + ... + gaps[-1]`. Gaps are white space."""

    pieces: tuple[Piece, ...]
    gaps: tuple[str, ...]
    keeps_lines: bool
    """Every line break survives. Otherwise a removed piece takes its lines with it."""

    @classmethod
    def of(cls, text: str, owned: Iterable[tuple[int, int, Owner]], keeps_lines: bool) -> Layout:
        """Lay out a text from ordered (start, end, owner). All that is left over is fixed."""
        pieces: list[Piece] = []
        gaps: list[str] = []

        def add_unowned(stretch: str) -> None:
            before, fixed, after = _split_off_space(stretch)
            gaps.append(before)
            if fixed:
                pieces.append(Piece(fixed))
                gaps.append(after)

        position = 0
        for start, end, owner in owned:
            add_unowned(text[position:start])
            pieces.append(Piece(text[start:end], owner))
            position = end
        add_unowned(text[position:])
        return cls(tuple(pieces), tuple(gaps), keeps_lines)

    def segments(self) -> Iterator[Segment]:
        yield Segment(self.gaps[0])
        for piece, gap in zip(self.pieces, self.gaps[1:], strict=True):
            yield from (piece.segment(), Segment(gap))

    def is_gone(self, present: Sequence[bool]) -> bool:
        """Whether the text had something to remove, and all of it is absent."""
        return bool(self.pieces) and not any(piece.stays(present) for piece in self.pieces)

    def render(self, present: Sequence[bool], replacement: str | None) -> str:
        written: list[str] = []
        first_gap = 0
        for index, piece in enumerate(self.pieces):
            text = piece.text
            if not piece.stays(present):
                if replacement is None or not isinstance(piece.owner, int):
                    continue
                # A token carries the space before it.
                text = _split_off_space(text)[0] + replacement
            written += self._close(first_gap, index), text
            first_gap = index + 1
        written.append(self._close(first_gap, len(self.pieces)))
        return "".join(written)

    def _close(self, first: int, last: int) -> str:
        """The one gap that stands for several, once the pieces between them are gone."""
        if first == last:
            return self.gaps[first]
        gaps = self.gaps[first : last + 1]
        at_start, at_end = first == 0, last == len(self.pieces)
        broken = list(filter(_LINE_BREAK.search, gaps))
        if broken and self.keeps_lines:
            indent = "" if at_end else _LINE_BREAK.split(broken[-1])[-1]
            return "".join(found for gap in broken for found in _LINE_BREAK.findall(gap)) + indent
        if at_start or at_end:
            return gaps[0] if at_start else gaps[-1]
        if broken:
            # Of equally strong breaks, the last has the indentation of what follows.
            return max(reversed(broken), key=lambda gap: len(_LINE_BREAK.findall(gap)))
        return min(filter(None, gaps), key=len, default="")


def _split_off_space(text: str) -> tuple[str, str, str]:
    rest = text.lstrip()
    middle = rest.rstrip()
    return text[: len(text) - len(rest)], middle, rest[len(middle) :]
