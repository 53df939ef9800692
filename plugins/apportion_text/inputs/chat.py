"""A chat as passages, and put back together so that its vendor's server would accept it."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

from apportion import ConfigError

from ..passages import Source, Texts
from .calls import pair_calls
from .completions import Writer
from .options import InputOptions
from .parts import Call, Data, Group, Opaque, Part, Reasoning, Result, Text, walk
from .places import Edit, Path, edited
from .request import Request
from .tools import Tool
from .transcript import Transcript


def _ends_in_call(part: Part) -> bool:
    if isinstance(part, Call | Result):
        return True
    return isinstance(part, Group) and bool(part.parts) and _ends_in_call(part.parts[-1])


class Chat:
    """A call goes when its result does, and a message when nothing is left in it."""

    def __init__(self, request: Request, options: InputOptions) -> None:
        self._request = request
        self._messages = messages = [*request.system, *request.messages]
        self._tools = request.toolbox.tools if request.toolbox else []
        self._parts = list(walk(messages))
        self._pairs = pair_calls(messages)
        self._is_openai = all(message.is_openai for message in request.messages)
        self._needs = {part: texts for part in self._parts if (texts := self._texts_of(part))}
        is_reply = messages and messages[-1].role == "assistant" and not _ends_in_call(messages[-1])
        self._reply = messages[-1] if is_reply else None
        # The reply keeps its place even when empty, or a backend would go on with an earlier one.
        for part in walk([self._reply] if self._reply else []):
            if isinstance(part, Group) and not isinstance(part, Result):
                self._needs.pop(part, None)
        self._transcript = Transcript(self._pairs, self._needs, options)
        self._transcript.write(messages, self._tools, self._reply)
        self._refused = self._unsendable()

    def source(self) -> Source:
        return Source(
            "chat" if self._request.listed else "text",
            self._transcript.passages(),
            self._as_given,
            {"prompt": self._as_prompt},
            list(self._notes()),
            {"prompt": list(self._prompt_notes())},
            attachments=self._transcript.attachments,
            given=self._request.source,
            has_slots=any(isinstance(part, Opaque) and part.is_slot for part in self._parts),
        )

    def _texts_of(self, part: Part) -> list[Text | Data] | None:
        """The texts that this part stays with, or None if it always stays."""
        if isinstance(part, Call):
            result = self._pairs.result_of.get(self._pairs.original_of.get(part, part))
            return self._texts_of(result) if result else None
        if isinstance(part, Group):
            inner = [self._texts_of(each) for each in part.parts]
            return None if None in inner else [text for texts in inner for text in texts or ()]
        if isinstance(part, Data) or (isinstance(part, Text) and part.text.strip()):
            return [part]
        return None if isinstance(part, Opaque) else []

    def _notes(self) -> Iterator[str]:
        opaque = (part for part in self._parts if isinstance(part, Opaque))
        if fixed := Counter(part.kind for part in opaque if not part.is_slot):
            kinds = ", ".join(f"{kind} ({count})" for kind, count in fixed.items())
            yield f"Parts that are not text are fixed, and have no value of their own: {kinds}."
        if self._transcript.has_fixed_reply:
            yield (
                "The last message is the assistant's, so it is fixed as the start of the reply. "
                "To explain that message, take it out and give it as the answer."
            )

    def _prompt_notes(self) -> Iterator[str]:
        left_out = self._request.losses.left_out.copy()
        if not self._is_openai and any(isinstance(part, Reasoning) for part in self._parts):
            left_out.append("earlier reasoning")
        if left_out:
            names = ", ".join(dict.fromkeys(left_out))
            yield f"This backend does not take these from the input: {names}."

    def _coalition(self, texts: Texts) -> tuple[Writer, list[Tool]]:
        """What is left of the messages, and of the tools."""
        position = self._transcript.position
        gone = {
            part
            for part, needed in self._needs.items()
            if all(texts[position[text]] is None for text in needed)
        }
        new = {
            part: self._transcript.unshown(part, texts[at])
            for part, at in position.items()
            if isinstance(part, Text | Data)
        }
        tools = [tool for tool in self._tools if texts[position[tool]] is not None]
        return Writer(self._pairs, new, gone), tools

    def _edited(self, left: Writer, tools: list[Tool]) -> Any:
        toolbox = self._request.toolbox
        edits: dict[Path, Any] = toolbox.edits(tools) if toolbox else {}
        for part, text in left.texts.items():
            if text != part.text and part.at is not None:
                edits[part.at] = {"output": text} if isinstance(part, Data) and part.text else text
        for each in reversed(self._parts):  # so that the outer of two with one place decides
            if isinstance(each, Call) and each in left.gone:
                edits[each.at] = Edit.DELETE
            elif isinstance(each, Group) and each in left.gone:
                edits |= dict.fromkeys(each.at, each.emptied)
        return edited(self._request.source, edits)

    def _as_given(self, texts: Texts) -> Any:
        return self._edited(*self._coalition(texts))

    def _as_prompt(self, texts: Texts) -> Any:
        request, (left, tools) = self._request, self._coalition(texts)
        if self._refused:
            raise ConfigError(
                f"This backend cannot pass on {self._refused[0]}, which may be part of the prompt."
                " Remove it from the input, or use a function of your own as the backend."
            )
        if not (request.listed or request.system or request.toolbox):
            return left.text(request.messages)
        if self._is_openai and request.listed:
            own = reduce(getitem, request.listed.path, self._edited(left, tools))
            messages = [*left.messages(request.system), *own]
        else:
            messages = left.messages(self._messages)
        definitions = edited([tool.definition for tool in tools], {})
        return {"messages": messages, "tools": definitions} if request.toolbox else messages

    def _unsendable(self) -> list[str]:
        opaque = (part for part in self._parts if isinstance(part, Opaque) and not part.part)
        losses = self._request.losses
        unread = [] if self._is_openai else losses.unread
        return [*losses.refused, *unread, *(f"the part {part.kind}" for part in opaque)]
