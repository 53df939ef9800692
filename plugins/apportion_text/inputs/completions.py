"""Writes what is left of a chat as OpenAI's chat-completions messages."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from attrs import frozen

from .calls import Pairs
from .parts import Call, Data, Group, Message, Opaque, Part, Result, Text
from .places import as_json

_Piece = str | Mapping[str, Any] | Call | Result


@frozen
class Writer:
    pairs: Pairs
    texts: Mapping[Text | Data, str]
    gone: Collection[Part]

    def messages(self, messages: Sequence[Message]) -> list[dict[str, Any]]:
        written = (new for old in messages if old not in self.gone for new in self._message(old))
        runs = groupby(written, key=lambda message: message["role"] == "tool")
        return [new for is_tool, run in runs for new in (_text_only(run) if is_tool else run)]

    def text(self, messages: Sequence[Message]) -> str:
        return "\n".join(piece for piece in self._pieces(messages) if isinstance(piece, str))

    def _message(self, message: Message) -> Iterator[dict[str, Any]]:
        """A result is a message of its own, and must come straight after its call."""
        pieces = list(self._pieces(message.parts))
        if message.role != "assistant":
            pieces.sort(key=lambda piece: not isinstance(piece, Result))
        run: list[_Piece] = []
        for piece in pieces:
            if isinstance(piece, Result):
                yield from [self._turn(message, run)] if run else []
                yield self._result(piece)
                run = []
            else:
                run.append(piece)
        if run or not pieces:
            yield self._turn(message, run)

    def _turn(self, message: Message, pieces: Sequence[_Piece]) -> dict[str, Any]:
        calls = [
            {
                "id": self.pairs.id_of[call],
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in pieces
            if isinstance(call, Call)
        ]
        content = _content(pieces)
        turn = {"role": message.role, "content": (content or None) if calls else content}
        return turn | {k: v for k, v in {"name": message.name, "tool_calls": calls}.items() if v}

    def _result(self, result: Result) -> dict[str, Any]:
        content = _content(list(self._pieces(result.parts)))
        content = content if result.key is None else as_json({result.key: content})
        call = self.pairs.call_of.get(result)
        if call_id := self.pairs.id_of[call] if call else result.call_id:
            return {"role": "tool", "tool_call_id": call_id, "content": content}
        return {"role": "user", "content": content}  # no server takes a result without a call

    def _pieces(self, parts: Sequence[Part]) -> Iterator[_Piece]:
        for part in parts:
            if part in self.gone or part in self.pairs.original_of:
                continue
            if isinstance(part, Call | Result):
                yield part
            elif isinstance(part, Group):
                yield from [part.title] if part.title else []
                yield from self._pieces(part.parts)
            elif isinstance(part, Text | Data) and self.texts[part]:
                yield self.texts[part]
            elif isinstance(part, Opaque) and part.part:
                yield part.part


def _text_only(results: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """OpenAI takes only text from a tool, so its images follow in a turn of the user's."""
    attached = []
    for result in results:
        if isinstance(parts := result["content"], list):
            attached += [part for part in parts if part["type"] != "text"]
            texts = (part["text"] for part in parts if part["type"] == "text")
            result = result | {"content": "\n".join(texts)}
        yield result
    if attached:
        yield {"role": "user", "content": attached}


def _content(pieces: Sequence[_Piece]) -> Any:
    """A string where that will do, as some servers take nothing else."""
    parts = [piece for piece in pieces if not isinstance(piece, Call | Result)]
    if len(texts := [part for part in parts if isinstance(part, str)]) == len(parts):
        return "\n".join(texts)
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
