"""A chat in reading order: a passage for each text, and a caption for all else that it holds."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import evolve

from ..passages import Attachment, Passage
from .calls import Pairs
from .messages import role_named
from .options import InputOptions, listed
from .parts import Call, Data, Group, Message, Opaque, Part, Reasoning, Result, Text
from .places import as_json
from .tools import Tool

_NO_OUTPUT = "(no output)"


class Transcript:
    """`needs` has the texts that each part stays with, unless it always stays."""

    def __init__(
        self, pairs: Pairs, needs: Mapping[Part, Sequence[Text | Data]], options: InputOptions
    ) -> None:
        self.position: dict[Text | Data | Tool, int] = {}
        """Where each node's passage is."""
        self.attachments: list[Attachment] = []
        self.has_fixed_reply = False
        self._pairs, self._needs, self._options = pairs, needs, options
        self._pinned_roles = set(map(role_named, listed(options.pin_roles)))
        self._passages: list[tuple[Passage, Part | None]] = []
        self._turn, self._last_role = 0, ""
        self._speaker: str | None = None

    def write(self, messages: Sequence[Message], tools: list[Tool], reply: Message | None) -> None:
        for tool in tools:
            self.position[tool], self._speaker = len(self._passages), None
            self._add(
                "tool definition",
                as_json(tool.definition),
                None,
                kind="tool",
                name=tool.name,
                pinned=self._options.pin_tools,
                turn=self._turn,
            )
            self._turn += 1
        for message in messages:
            is_reply = message is reply and self._options.pin_reply
            self._speaker = None
            self._write(message, message, message.role, is_reply)

    def passages(self) -> list[Passage]:
        def followed(part: Part | None) -> tuple[int, ...]:
            return tuple(self.position[text] for text in self._needs.get(part, ())) if part else ()

        return [evolve(passage, follows=followed(part)) for passage, part in self._passages]

    @staticmethod
    def unshown(part: Text | Data, text: str | None) -> str:
        """A passage's new text as the input should have it."""
        return "" if text is None or (text == _NO_OUTPUT and not part.text) else text

    def _write(self, part: Part, message: Message, speaker: str, is_reply: bool) -> None:
        if isinstance(part, Result):
            call = self._pairs.call_of.get(part)
            speaker, is_reply = f"tool {call.name if call else ''}".strip(), False
        if isinstance(part, Group):
            if part.title:
                self._add(speaker, part.title, part, kind="caption")
            for inner in part.parts:
                self._write(inner, message, speaker, is_reply)
        elif isinstance(part, Text | Data):
            self._write_text(part, speaker, is_reply)
        elif isinstance(part, Reasoning):
            self._add(speaker, f"[reasoning] {part.text}".strip(), message, kind="caption")
        elif isinstance(part, Opaque):
            self._add(speaker, f"[{part.kind}]", None, kind="caption")
            if part.place:
                is_pinned = self._is_pinned(speaker, is_reply)
                self.attachments.append(Attachment(part.place.value, part.place.path, is_pinned))
        elif isinstance(part, Call) and part not in self._pairs.original_of:
            self._add(speaker, f"{part.name}({part.arguments})", part, kind="caption")

    def _write_text(self, part: Text | Data, speaker: str, is_reply: bool) -> None:
        role = _role_of(speaker)
        is_data = isinstance(part, Data)
        text = part.text or _NO_OUTPUT * is_data
        is_new_question = role == "user" and self._last_role != "user"
        if is_new_question or self._last_role in ("system", "developer"):
            self._turn += 1
        self._last_role = role
        self.has_fixed_reply |= is_reply and bool(text.strip())
        self.position[part] = len(self._passages)
        self._add(
            speaker,
            text,
            None,
            kind="data" if is_data else "text",
            name=f"{speaker}: {text.strip()}",
            pinned=self._is_pinned(speaker, is_reply),
            turn=self._turn,
        )

    def _is_pinned(self, speaker: str, is_reply: bool) -> bool:
        return is_reply or _role_of(speaker) in self._pinned_roles

    def _add(self, speaker: str, text: str, follows: Part | None, **facts: Any) -> None:
        # The parts of one message are one turn.
        label = f"{speaker}: " * (speaker != self._speaker)
        lead = ("\n\n" if label else "\n") * bool(self._passages) + label
        self._speaker = speaker
        self._passages.append((Passage(text, lead, speaker=label, **facts), follows))


def _role_of(speaker: str) -> str:
    return "tool" if speaker.startswith("tool ") else speaker
