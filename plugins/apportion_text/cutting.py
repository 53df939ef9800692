"""From a source and the spans of its passages to a partition."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, Literal

from attrs import frozen

from apportion import ConfigError, Masks, Partition, Segment

from .breaks.spans import Frame, Span, Split, whole
from .layout import Layout, Owner
from .passages import Assemble, Passage, Source
from .pins import find_pins, overlaps, without
from .unions import Stretches, natural_unions

type Unit = Literal["span", "passage", "turn"]
"""What one player is. A span is labelled by its text, and the others by their passages' names."""
type _Owned = list[tuple[int, int, int]]
"""The start, the end and the player of each removable piece of a passage."""


@frozen
class _Render:
    assemble: Assemble
    layouts: list[Layout]
    replacement: str | None

    def __call__(self, mask: Masks) -> Any:
        present = list(map(bool, mask))
        deletes = self.replacement is None
        texts = [
            None
            if deletes and layout.is_gone(present)
            else layout.render(present, self.replacement)
            for layout in self.layouts
        ]
        return self.assemble(texts)


def cut(
    source: Source,
    splits: Sequence[Split],
    *,
    unit: Unit,
    pins: Sequence[str],
    replacement: str | None,
    keeps_lines: bool,
    stretches: Stretches,
) -> Partition:
    """A player for each unit, less what is pinned. There is a split for each passage."""
    passages = source.passages
    pinned = find_pins(["" if each.kind == "caption" else each.text for each in passages], pins)
    labels, ids, owned = _players(passages, splits, pinned, unit)
    if not labels and not source.has_slots:
        raise ConfigError("The input has nothing to remove: it is empty, or all of it is pinned.")
    layouts = []
    for passage, split, holes, pieces in zip(passages, splits, pinned, owned, strict=True):
        frames = [(*frame.span, _framed(frame, pieces, holes)) for frame in split.frames]
        layouts.append(Layout.of(passage.text, sorted([*pieces, *frames]), keeps_lines))
    for position, passage in enumerate(passages):
        # A result that is replaced is still there, and so is its call.
        is_fixed = pinned[position] or (passage.kind == "caption" and replacement is not None)
        if passage.follows and not is_fixed:
            owner = _followed([layouts[other] for other in passage.follows])
            spans = [(*span, owner) for span in whole(passage.text)]
            layouts[position] = Layout.of(passage.text, spans, keeps_lines)
    return Partition(
        labels,
        _Render(source.assemble, layouts, replacement),
        _segments(passages, layouts),
        forms={name: _Render(form, layouts, replacement) for name, form in source.forms.items()},
        unions=natural_unions(passages, owned, stretches) if unit == "span" else (),
        speakers=_speakers(passages),
        notes=source.notes,
        ids=ids if source.kind == "documents" else (),
    )


def _players(
    passages: Sequence[Passage], splits: Sequence[Split], pinned: Sequence[list[Span]], unit: Unit
) -> tuple[list[str], list[Any], list[_Owned]]:
    """Each player's label and its document's id, and each passage's removable pieces."""
    labels: list[list[str]] = []
    ids: list[Any] = []
    owned: list[_Owned] = []
    turn = None
    for passage, split, holes in zip(passages, splits, pinned, strict=True):
        owned.append([])
        text, is_split = passage.text, passage.kind == "text"
        for span in split.spans if is_split or not holes else ():
            if not (pieces := without(text, span, holes)):
                continue
            if unit != "turn" or passage.turn != turn:
                labels.append([])
                ids.append(passage.id)
                turn = passage.turn
            name = None if unit == "span" and is_split else passage.name
            labels[-1].append(name or " … ".join(text[start:end] for start, end in pieces))
            owned[-1] += ((start, end, len(labels) - 1) for start, end in pieces)
    return ["\n".join(names) for names in labels], ids, owned


def _framed(frame: Frame, pieces: _Owned, holes: Sequence[Span]) -> Owner:
    """The players in a frame's scope, or None if something there never leaves."""
    first, end = (bisect_left(pieces, (offset,)) for offset in frame.scope)
    if first == end or overlaps(frame.span, holes) or overlaps(frame.scope, holes):
        return None
    return range(pieces[first][2], pieces[end - 1][2] + 1)


def _followed(layouts: Sequence[Layout]) -> Owner:
    """The players of these texts, or None if something there never leaves."""
    owners = [piece.owner for layout in layouts for piece in layout.pieces]
    if not owners or None in owners:
        return None
    return sorted({owner for owner in owners if isinstance(owner, int)})


def _speakers(passages: Sequence[Passage]) -> Iterator[tuple[int, int]]:
    end = 0
    for passage in passages:
        end += len(passage.lead)
        if passage.speaker:
            yield end - len(passage.speaker), end
        end += len(passage.text)


def _segments(passages: Sequence[Passage], layouts: Sequence[Layout]) -> Iterator[Segment]:
    segments = [
        segment
        for passage, layout in zip(passages, layouts, strict=True)
        for segment in (Segment(passage.lead), *layout.segments())
        if segment.text
    ]
    # White space inside a player, as between a title and its text, is that player's.
    for at in range(1, len(segments) - 1):
        before, (text, player), after = segments[at - 1], segments[at][:2], segments[at + 1]
        if player is None and before.player == after.player and text.isspace():
            segments[at] = Segment(text, before.player)
    for player, run in groupby(segments, key=lambda segment: segment.player):
        yield Segment("".join(segment.text for segment in run), player)
