"""A chat in no vendor's form: a tree whose nodes know their places in the user's input."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import define, field, frozen

from apportion import SLOT

from .places import Edit, Path, Place


@frozen(eq=False)
class Text:
    text: str
    at: Path


@frozen(eq=False)
class Data:
    """A tool's result that is no text: JSON, or nothing at all."""

    text: str
    at: Path | None


@frozen(eq=False)
class Call:
    id: str | None
    name: str
    arguments: str
    at: Path


@frozen(eq=False)
class Reasoning:
    """An earlier turn's thoughts. Servers want them just as long as the rest of that turn."""

    text: str


@frozen(eq=False)
class Opaque:
    """An image, a file or an unknown part, which is never removed."""

    kind: str
    part: Mapping[str, Any] | None = None
    """As a chat-completions content part, if it can be one."""
    place: Place | None = None
    """Where it is, if that is in a list of parts."""

    @property
    def is_slot(self) -> bool:
        return self.part is not None and self.part.get("type") == SLOT


@frozen(eq=False)
class Group:
    """Parts that leave their container empty once they are all gone."""

    parts: Sequence[Part]
    at: Sequence[Path]
    emptied: Any = field(default=Edit.DELETE, kw_only=True)
    """What then stands in the container's place."""
    title: str = field(default="", kw_only=True)


@frozen(eq=False, kw_only=True)
class Result(Group):
    call_id: str | None = None
    name: str | None = None
    key: str | None = None
    """The result is a JSON object with its text under this one key."""


@frozen(eq=False, kw_only=True)
class Message(Group):
    role: str
    name: str | None = None
    is_openai: bool = False
    """It is a chat-completions message as it stands."""


type Part = Text | Data | Call | Reasoning | Opaque | Group


@define
class Losses:
    """What a log holds that chat-completions messages cannot, by name."""

    left_out: list[str] = field(factory=list)
    """No part of the prompt. A note lists these."""
    refused: list[str] = field(factory=list)
    """Part of the prompt, or may be. A backend that needs such messages refuses the log."""
    unread: list[str] = field(factory=list)
    """Unknown keys of messages. They are refused too, unless messages are sent as they stand."""


def walk(parts: Sequence[Part]) -> Iterator[Part]:
    """Every node, in reading order."""
    for part in parts:
        yield part
        if isinstance(part, Group):
            yield from walk(part.parts)
