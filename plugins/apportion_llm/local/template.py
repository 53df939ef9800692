"""OpenAI-style messages as the text that a model was trained to see.

Templates drop or refuse what their authors did not expect, each in its own way. So each is asked,
with a marked message, what it shows, and is given the rest in a form that it does show.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

from attrs import field, frozen

from apportion import ConfigError, require

from ..conversation import Message, alternating

type End = Literal["new reply", "continued reply", "closed"]
type CallForm = Literal["mapping", "string", "text"]
type Tools = Sequence[Any] | None

MARK = "Zq7mark"
QUESTION = {"role": "user", "content": "x"}
_CALL_ID = "call12345"  # Mistral's templates insist on nine letters or digits.
_TOOLS_HEADING = (
    "You can call these tools. To call one, reply with a line of JSON: "
    '{"name": ..., "arguments": {...}}'
)
_OURS = ("tokenize", "add_generation_prompt", "continue_final_message", "return_dict")


@frozen(slots=False)
class Template:
    tokenizer: Any
    source: Any
    """Jinja text, or several by name."""
    options: Mapping[str, Any]
    _shown_roles: dict[str, bool] = field(factory=dict, init=False)

    def reads(self, variable: str) -> bool:
        code = " ".join(re.findall(r"\{[{%](.*?)[}%]\}", self.text, re.DOTALL))
        return bool(re.search(rf"(?<![\w.]){re.escape(variable)}(?!\w)", code))

    @property
    def text(self) -> str:
        return "\n".join(self.source.values()) if isinstance(self.source, dict) else self.source

    def check_options(self) -> None:
        for name in self.options:
            if name in _OURS or not self.reads(name):
                raise ConfigError(
                    f"The model's chat template does not read {name!r}. "
                    "Take it out of template_options."
                )

    def render(self, messages: Sequence[Message], tools: Tools, end: End) -> str:
        turns = [_plain(message, self.call_form) for message in messages]
        if tools is not None and not self.shows_tools:
            turns, tools = _with_tools(turns, tools), None
        if not all(self.shows_role(turn["role"]) for turn in turns):
            turns = alternating([self._as_shown(turn) for turn in turns])
        turns = turns or [{"role": "user", "content": ""}]
        # Some write the system message into a user's turn, and lose it if that turn is not there.
        instructions = turns[0]["content"].strip() if turns[0]["role"] == "system" else ""
        in_users_turn = [{**turns[0], "role": "user"}, *turns[1:]] if instructions else turns
        text, refusal = None, None
        for chat in (turns, alternating(turns), alternating(in_users_turn)):
            try:
                text = self._apply(chat, tools, end, self._wants_parts)
            except Exception as error:  # A template is code, and may raise anything.
                refusal = error
                continue
            if not self._may_lose_system or instructions in text:
                break
        if text is None:
            raise ConfigError(
                f"The model's chat template refuses these messages: {refusal}"
            ) from refusal
        return text

    def adaptations(self, messages: Sequence[Message], tools: Tools) -> Iterator[str]:
        """How the model is given what its template would drop, and what it still is not given."""
        if tools and not self.shows_tools:
            yield "The chat template ignores tools, so they were written into the system message."
        for role in dict.fromkeys(_role(message) for message in messages):
            if not self.shows_role(role):
                yield f"The chat template has no role {role!r}, so its text went in a user's turn."
        marked = [{**message, "content": f"{MARK}{at}x"} for at, message in enumerate(messages)]
        shown = self.render(marked, tools, "new reply")
        for at, message in enumerate(messages):
            if message.get("content") and marked[at]["content"] not in shown:
                yield (
                    f"The chat template leaves out the {message['role']}'s "
                    f"{text_of(message)[:40]!r}, so the model never sees it."
                )

    def habits(self, messages: Sequence[Message]) -> Iterator[str]:
        """Those that change the text of these messages' coalitions, and not of a lone question."""
        has_calls = any(message.get("tool_calls") for message in messages)
        if has_calls and self.call_form != "mapping" and "tool_calls" in self.text:
            yield f"calls as {self.call_form}"
        if len(messages) > 2 and _role(messages[0]) == "system" and self._may_lose_system:
            yield "system message moved"

    def reply_text(self, reply: Message, tools: Tools, lead: str) -> str:
        """An assistant's message with tool calls, as the model would write it."""
        if self.call_form == "text":
            return call_lines(reply)
        marked = self.render([QUESTION, {"role": "assistant", "content": MARK}], tools, "closed")
        before, _, after = marked.rpartition(MARK)
        whole = self.render([QUESTION, reply], tools, "closed")
        opening = self.render([QUESTION], tools, "new reply")
        start = next(
            (text for text in (opening + lead, before, opening) if whole.startswith(text)), None
        )
        if start is None:
            raise ConfigError(
                "The model's chat template does not show how it writes a tool call. "
                "Give the answer as the text that the model writes."
            )
        written = whole[len(start) :].removesuffix(after).rstrip()
        # Mistral's calls end in an id, which the model makes up.
        written = written.rpartition(f', "id": "{_CALL_ID}"')[0] or written
        # Some templates end a call with another token than they end text with.
        return written.removesuffix(self.tokenizer.eos_token or "")

    def shows_role(self, role: str) -> bool:
        if role in ("user", "assistant"):
            return True
        if role not in self._shown_roles:
            turn = {"role": role, "content": MARK, "tool_call_id": _CALL_ID, "name": "f"}
            call = _plain(calling("f", {}), self.call_form)
            chat = [turn, QUESTION] if role == "system" else [QUESTION, call, turn]
            self._shown_roles[role] = MARK in self.probe(chat)
        return self._shown_roles[role]

    @cached_property
    def shows_tools(self) -> bool:
        parameters = {"type": "object", "properties": {}, "required": []}
        function = {"name": MARK, "description": "x", "parameters": parameters}
        return MARK in self.probe([QUESTION], [{"type": "function", "function": function}])

    @cached_property
    def call_form(self) -> CallForm:
        """How it takes a call's arguments. With "text" it ignores calls."""
        forms: tuple[CallForm, ...] = "mapping", "string"
        for form in forms:
            call = _plain(calling("f", {"key": MARK}), form)
            text = self.probe([QUESTION, call], end="closed")
            # A template that prints a mapping as it is wants a string.
            if MARK in text and "{'key'" not in text:
                return form
        return "text"

    def probe(self, turns: Sequence[Message], tools: Tools = None, end: End = "new reply") -> str:
        """The text of messages as they are, or none if the template refuses them."""
        with suppress(Exception):
            return self._apply(turns, tools, end, self._wants_parts)
        return ""

    @cached_property
    def _may_lose_system(self) -> bool:
        system, reply = {"role": "system", "content": MARK}, {"role": "assistant", "content": "x"}
        return any(MARK not in self.probe(chat) for chat in ([system], [system, QUESTION, reply]))

    @cached_property
    def _wants_parts(self) -> bool:
        """The templates of image-text models may read content only as a list of parts."""
        for as_parts in (False, True):
            with suppress(Exception):
                turns = [{"role": "user", "content": MARK}]
                if MARK in self._apply(turns, None, "new reply", as_parts):
                    return as_parts
        return False

    def _as_shown(self, turn: Message) -> Message:
        if self.shows_role(turn["role"]):
            return turn
        label = "" if turn["role"] == "system" else f"{turn['role']}: "
        return {"role": "user", "content": label + turn["content"]}

    def _apply(self, turns: Sequence[Message], tools: Tools, end: End, as_parts: bool) -> str:
        if as_parts:
            turns = [{**m, "content": [{"type": "text", "text": m["content"]}]} for m in turns]
        # With several templates, the tokenizer picks one by whether there are tools.
        own = {} if self.source == self.tokenizer.chat_template else {"chat_template": self.source}
        text = self.tokenizer.apply_chat_template(
            list(turns),
            tools=list(tools) if tools else None,
            tokenize=False,
            add_generation_prompt=end == "new reply",
            continue_final_message=end == "continued reply",
            **own,
            **self.options,
        )
        return str(text)


def calling(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """An assistant's message that makes one call."""
    call = {"id": _CALL_ID, "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def call_lines(reply: Message) -> str:
    """A message's words and calls, for a model that has no form of its own for calls."""
    return str(_plain(reply, "text")["content"])


def transcript(messages: Sequence[Message], tools: Tools) -> str:
    """A line for each message, for a model that has no chat template."""
    turns = [_plain(message, "text") for message in messages]
    turns = turns if tools is None else _with_tools(turns, tools)
    return "".join(f"{turn['role']}: {turn['content']}\n" for turn in turns)


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    if others := [part for part in content if not isinstance(part.get("text"), str)]:
        kind = others[0].get("type")
        raise ConfigError(f"The backend hf reads text only, and a message has a part {kind!r}.")
    return "\n".join(part["text"] for part in content)


def _role(message: Message) -> str:
    return "system" if message["role"] == "developer" else str(message["role"])


def _plain(message: Message, form: CallForm) -> Message:
    """With text for content, and any calls in the form that the template takes."""
    turn = {**message, "role": _role(message), "content": text_of(message)}
    calls = [_with_arguments(call, form) for call in turn.pop("tool_calls", None) or ()]
    if calls and form != "text":
        turn["tool_calls"] = calls
    elif calls:
        lines = [json.dumps(call.get("function", call), ensure_ascii=False) for call in calls]
        turn["content"] = "\n".join(filter(None, [turn["content"], *lines]))
    return turn


def _with_arguments(call: Mapping[str, Any], form: CallForm) -> Mapping[str, Any]:
    """OpenAI sends arguments as JSON text. Most templates expect a mapping."""
    with suppress(KeyError, TypeError, ValueError):
        function = call["function"]
        given = function["arguments"]
        if form != "string":
            given = json.loads(given or "{}")
        elif not isinstance(given, str):
            given = json.dumps(given, ensure_ascii=False)
        return {**call, "function": {**function, "arguments": given}}
    return call


def _with_tools(turns: list[Message], tools: Sequence[Any]) -> list[Message]:
    schema_of = require("transformers.utils", "hf").get_json_schema
    schemas = (schema_of(tool) if callable(tool) else tool for tool in tools)
    lines = (json.dumps(schema.get("function", schema), ensure_ascii=False) for schema in schemas)
    text = "\n".join([_TOOLS_HEADING, *lines])
    if turns and turns[0]["role"] == "system":
        return [{**turns[0], "content": f"{turns[0]['content']}\n\n{text}"}, *turns[1:]]
    return [{"role": "system", "content": text}, *turns]
