"""What strings, chats and documents have in common: texts that can be put back together."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from attrs import field, frozen

from apportion import ConfigError

MAX_CHARACTERS = 2_000_000

type Texts = Sequence[str | None]
"""A new text for each passage, or None where it is gone."""
type Assemble = Callable[[Texts], Any]


@frozen
class Passage:
    """One text of the input."""

    text: str
    lead: str = ""
    """What is shown before it, such as a role."""
    name: str | None = None
    """Its label, if it becomes one player."""
    pinned: bool = False
    kind: Literal["text", "data", "tool", "title", "caption"] = "text"
    """Only `text` is split. `data` and a `tool` definition are JSON, which goes whole or not at
    all. A `title` is no player. A `caption` only shows what is not text, such as a call."""
    follows: tuple[int, ...] = ()
    """The positions of the passages that a title or a caption stays with."""
    turn: int = 0
    """In a chat, a question and its answer have the same number."""
    id: Hashable = None
    """Its document's own id."""
    speaker: str = ""
    """In a chat, the end of the lead that says whose text it is, such as "user: "."""

    @property
    def is_removable(self) -> bool:
        return self.kind in ("text", "data", "tool") and not self.pinned


class Attachment(NamedTuple):
    """A part of a message that is not text, as it was given, and the way to it in the input."""

    part: Any
    path: tuple[Any, ...]
    is_pinned: bool


@frozen
class Source:
    """An input that has been taken apart."""

    kind: Literal["text", "chat", "documents"]
    passages: Sequence[Passage]
    assemble: Assemble
    """The input in the form that the user gave."""
    forms: Mapping[str, Assemble]
    """The forms that backends may ask for instead."""
    notes: Sequence[str] = ()
    form_notes: Mapping[str | None, Sequence[str]] = field(factory=dict)
    """Notes that hold only for a backend that asks for this form, or for none."""
    attachments: Sequence[Attachment] = ()
    given: Any = None
    """What their paths start from."""
    has_slots: bool = False
    """Another partitioner has players in it too, so it needs none of its own."""

    def __attrs_post_init__(self) -> None:
        """Refuse what no tokenizer or word breaker should be given."""
        if (size := sum(len(passage.text) for passage in self.passages)) > MAX_CHARACTERS:
            raise ConfigError(
                f"The input has {size:,} characters. The limit is {MAX_CHARACTERS:,}."
            )
        try:
            for passage in self.passages:
                passage.text.encode()
        except UnicodeEncodeError as error:
            raise ConfigError(f"The input is not valid Unicode text: {error}") from error
