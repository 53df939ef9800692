"""One partition from the players of an input's text, images and sound."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from attrs import frozen

from apportion import ConfigError, Masks, Medium, Partition, Segment, build, read_unions

from .clips import Clip, Kind, Split
from .files import is_address, is_web_address
from .inputs import is_clip, kind_of, read
from .parts import Part
from .slots import Slot, filled, with_slots

type Form = Literal["given", "server", "model"]
MAX_BYTES = 2**30
"""Of all the decoded images and sounds of one input."""
_BYTES_AT_ONCE = 2**28
_NOT_FETCHED = (
    "is an address, which was not fetched, so it is one player. The option fetch of the "
    "partitioner media would let it be split."
)
_NOUNS = {"image": "an image", "audio": "sound"}


@frozen
class Choices:
    """For text and for each kind of clip: a partitioner, "whole" or "fixed"."""

    clips: Mapping[Kind, Any]
    text: Any
    fetch: bool
    is_strict: bool = False
    """A clip that cannot be split is an error, and does not become one player."""


@frozen(eq=False)
class _Piece:
    """An image or a sound of the input, whose players start at the position `first`."""

    name: str
    part: Part
    first: int
    labels: Sequence[str]
    clip: Clip | None
    split: Split | None
    unread: str = ""
    """Why it is one player, and goes to the backend as it came."""

    @property
    def players(self) -> range:
        return range(self.first, self.first + len(self.labels))

    @property
    def nbytes(self) -> int:
        return self.clip.nbytes if self.clip else 0

    def altered(self, mask: Masks) -> Clip:
        assert self.split
        return self.split.without_absent(mask[self.players])

    def rendered(self, mask: Masks, form: Form) -> Any:
        """A content part, or None if all of it is absent."""
        if not self.split and not mask[self.players].all():
            return None
        if not self.split and form == "given":
            return copy.deepcopy(self.part.given)
        if not self.split and form == "server" and (unread := self.part.passed_on()):
            return unread
        clip = self.altered(mask) if self.split else self.clip
        assert clip
        if form == "model":
            return clip.for_model()
        return self.part.holding(clip) if form == "given" else self.part.for_server(clip)

    def media(self) -> Iterator[Medium]:
        if self.clip and self.labels:
            medium = self.split.medium if self.split else self.clip.whole()
            regions = [each._replace(player=self.first + each.player) for each in medium.regions]
            yield medium._replace(name=self.name, regions=regions)


def partition(source: Any, backend: Any, choices: Choices, kind: Kind | None = None) -> Partition:
    """`kind` is what a lone clip is taken for, in place of what it looks like."""
    if isinstance(source, str) and kind:
        source = source if is_web_address(source) or not is_address(source) else Path(source)
    is_lone = is_clip(source) or (isinstance(source, str) and kind is not None)
    if is_lone:
        kind = kind or kind_of(source, choices.fetch)
        if choices.clips.get(kind) in ("whole", "fixed"):
            raise ConfigError(
                f"The input is {_NOUNS[kind]} alone, and this partitioner does not split it. Use "
                "superpixels or patches for an image, and windows or bands for sound."
            )
        source = [{"role": "user", "content": [{"type": kind, kind: source}]}]
    partitioner = _text_partitioner(choices.text)
    chat, slots = with_slots(source, partitioner)
    if kind and kind not in {slot.part.kind for slot in slots.values()}:
        raise ConfigError(f"This partitioner needs {_NOUNS[kind]}, or a chat with such a part.")
    text: Partition = partitioner.partition(chat, backend)
    n_text = 0 if choices.text == "fixed" else len(text.players)
    form: Form = "model" if getattr(backend, "reads_decoded_media", False) else "server"
    if is_lone:
        slots = {name: slot._replace(is_pinned=False) for name, slot in slots.items()}
    pieces = {piece.name: piece for piece in _pieces(slots, n_text, choices, form)}
    labels = list(text.players[:n_text])
    for name, piece in pieces.items():
        is_plain = len(pieces) == 1 or not piece.split
        labels += (label if is_plain else f"{name}, {label}" for label in piece.labels)
    if not labels:
        raise ConfigError(
            "The input has nothing to remove: all of its parts are fixed, or pinned by pin_roles."
        )

    def rendering(render_text: Any, form: Form) -> Callable[[Masks], Any]:
        def render(mask: Masks) -> Any:
            words = mask[:n_text] if n_text else np.ones(len(text.players), bool)
            return filled(render_text(words), lambda name: pieces[name].rendered(mask, form))

        return render

    def lone_clip(mask: Masks) -> Any:
        return next(iter(pieces.values())).altered(mask).for_function()

    size = sum(piece.nbytes for piece in pieces.values())
    return Partition(
        labels,
        lone_clip if is_lone else rendering(text.render, "given"),
        () if is_lone else _segments(text.segments, pieces, keeps_players=bool(n_text)),
        forms={name: rendering(render, form) for name, render in text.forms.items()},
        speakers=() if is_lone else text.speakers,
        unions=_unions(text, n_text, list(pieces.values())),
        notes=[*text.notes, *_notes(list(pieces.values()), choices)],
        media=[medium for piece in pieces.values() for medium in piece.media()],
        batch_size=max(2, _BYTES_AT_ONCE // max(size, 1)),
    )


def _text_partitioner(choice: Any) -> Any:
    """Text that is fixed is split too, since that is what reads the chat and renders it."""
    if isinstance(choice, str):
        choice = {"fixed": "paragraphs", "whole": "messages"}.get(choice, choice)
    return build("partitioner", choice)


def _pieces(
    slots: Mapping[str, Slot], first: int, choices: Choices, form: Form
) -> Iterator[_Piece]:
    size = 0
    for name, slot in slots.items():
        yield (piece := _piece(name, slot, first, choices, form))
        first, size = first + len(piece.labels), size + piece.nbytes
        if size > MAX_BYTES:
            raise ConfigError(
                f"The input's images and sound take over {MAX_BYTES >> 20:,} MiB once they are "
                f"decoded, by the part [{name}]. Scale them down, or give fewer."
            )


def _piece(name: str, slot: Slot, first: int, choices: Choices, form: Form) -> _Piece:
    part = slot.part
    choice = choices.clips.get(part.kind, "fixed")
    fetch = choices.fetch or getattr(choice, "fetch", False)
    choice = "fixed" if slot.is_pinned else choice
    may_stay_unread = form == "server" and not choices.is_strict and choice != "fixed"
    if may_stay_unread:
        if is_address(part.payload) and not fetch:
            return _Piece(name, part, first, [name], None, None, _NOT_FETCHED)
    elif form == "server" and choice == "fixed" and part.passed_on():
        return _Piece(name, part, first, [], None, None)
    try:
        clip = read(part.payload, part.kind, fetch)
    except ConfigError as error:
        # A server may know a format that is unknown here, and needs no extra to be installed.
        if not (may_stay_unread and not is_address(part.payload) and part.passed_on()):
            raise
        reason = f"could not be read, so it is one player. {error}"
        return _Piece(name, part, first, [name], None, None, reason)
    if isinstance(choice, str):
        return _Piece(name, part, first, [name] * (choice == "whole"), clip, None)
    split = choice.split(clip)
    return _Piece(name, part, first, split.labels, clip, split)


def _notes(pieces: Sequence[_Piece], choices: Choices) -> Iterator[str]:
    if fixed := [piece.name for piece in pieces if not piece.labels]:
        yield f"These parts are fixed, and have no value of their own: {', '.join(fixed)}."
    for piece in pieces:
        if piece.unread and choices.clips[piece.part.kind] != "whole":
            yield f"The part [{piece.name}] {piece.unread}"


def _segments(
    segments: Sequence[Segment], pieces: Mapping[str, _Piece], keeps_players: bool
) -> Iterator[Segment]:
    """The caption of a part that goes whole is its player's."""
    wholes = {f"[{name}]": p.first for name, p in pieces.items() if p.labels and not p.split}
    captions = re.compile(f"({'|'.join(map(re.escape, wholes)) or '(?!)'})")
    for text, player in segments:
        if player is not None:
            yield Segment(text, player if keeps_players else None)
        else:
            yield from (Segment(each, wholes.get(each)) for each in captions.split(text) if each)


def _unions(text: Partition, n_text: int, pieces: Sequence[_Piece]) -> Any:
    """One for each modality, where there is more than one part to tell apart."""
    players = [piece for piece in pieces if piece.labels]
    if len(players) + bool(n_text) < 2 or not players:
        return text.unions if n_text else ()
    unions: dict[str, Any] = {}
    if n_text:
        inner = read_unions(text.unions, text.players, by_label=False)
        rest = set(range(n_text)).difference(*(union.members for union in inner))
        unions["text"] = [*([text.unions] if inner else []), *sorted(rest)]
        if inner and len(inner[0].members) == n_text:  # it would only repeat the union "text"
            [unions["text"]] = text.unions.values()
    for kind in ("image", "audio"):
        if own := {piece.name: piece.players for piece in players if piece.part.kind == kind}:
            unions[kind] = own.get(kind, own)
    return unions
