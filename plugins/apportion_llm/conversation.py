"""Chats in OpenAI's form, as local and served models both need them: turns, calls and reasoning."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

type Message = Mapping[str, Any]
type Prompt = str | Sequence[Message] | Mapping[str, Any]
"""Text, a list of messages, or {"messages": [...], "tools": [...]}."""

_INSTRUCTIONS = ("system", "developer")
_CALL_START = re.compile(r"^[ \t]*([\w.:-]+)\(\s*(?=[{)])", re.MULTILINE)
_CALL_END = re.compile(r"\s*\)[ \t\r]*$", re.MULTILINE)
_REASONING_PARTS = ("thinking", "redacted_thinking", "reasoning")
_REASONING_START = re.compile(r"\s*(<think>|<thinking>|<thought>|\[THINK\])")
_REASONING_END = re.compile(r"</think>|</thinking>|</thought>|\[/THINK\]")


def messages_of(prompt: Prompt) -> list[Message]:
    """Text is one turn of the user's."""
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    return list(prompt["messages"] if isinstance(prompt, Mapping) else prompt)


def tools_of(prompt: Prompt) -> list[Mapping[str, Any]]:
    return list(prompt.get("tools") or ()) if isinstance(prompt, Mapping) else []


def ends_in_reply(messages: Sequence[Message]) -> bool:
    """Whether the last message is the start of the assistant's reply.

    Ask this of the whole input: a coalition also ends so when it lacks the user's last turn.
    """
    last = messages[-1] if messages else {}
    return last.get("role") == "assistant" and not last.get("tool_calls")


def alternating(messages: Sequence[Message], stand_in: str = "") -> list[Message]:
    """The nearest chat that a strict template takes: the user first, and no role twice running.

    `stand_in` is the user's text where the chat has no opening turn of theirs.
    """
    turns = list(messages)
    opening = next((at for at, m in enumerate(turns) if m["role"] not in _INSTRUCTIONS), len(turns))
    if opening == len(turns) or turns[opening]["role"] != "user":
        turns.insert(opening, {"role": "user", "content": stand_in})
    joined = turns[:1]
    for turn in turns[1:]:
        last = joined[-1]
        if turn["role"] == last["role"] != "tool" and not last.get("tool_calls"):
            joined[-1] = {**last, **turn, "content": _join(last["content"], turn.get("content"))}
        else:
            joined.append(turn)
    return joined


def _join(first: Any, second: Any) -> Any:
    """A message's content is text, a list of parts, or None beside a tool call."""
    contents = [content for content in (first, second) if content is not None]
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(contents)
    lists = ([{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents)
    return [part for parts in lists for part in parts]


class ToolCall(NamedTuple):
    name: str
    arguments: dict[str, Any]


def call_text(call: Mapping[str, Any]) -> str:
    """`name({...})` for a call in any vendor's form."""
    function = _first(call, "function", "custom", "function_call", "functionCall") or call
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise ValueError('a tool call must look like {"name": "find", "arguments": {...}}')
    arguments = _first(function, "arguments", "input", "args")
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments or {}, ensure_ascii=False)
    return f"{function['name']}({arguments})"


def answer_text(answer: Any) -> Any:
    """An option's converter: a logged reply, its parts or its tool calls become text."""
    if isinstance(answer, str | int | float) and not isinstance(answer, bool):
        return str(answer)
    return None if answer is None else "\n".join(filter(None, _reply_lines(answer)))


def _reply_lines(reply: Any) -> Iterator[str]:
    """Its texts and calls, without its reasoning."""
    if hasattr(reply, "model_dump"):  # an SDK's or LangChain's object
        reply = reply.model_dump(exclude_none=True)
    if isinstance(reply, list | tuple) and not any(isinstance(part, str) for part in reply):
        yield from (line for part in reply for line in _reply_lines(part))
    elif not isinstance(reply, Mapping):
        raise ValueError("an answer must be a tool call, or text: put it in quotes")
    elif reply.get("type") in _REASONING_PARTS or reply.get("thought"):
        return
    elif isinstance(reply.get("text"), str):
        yield reply["text"]
    elif reply.keys() & {"role", "content", "parts", "tool_calls"}:
        yield from _message_lines(reply)
    else:
        yield call_text(reply)


def _message_lines(message: Message) -> Iterator[str]:
    calls = message.get("tool_calls") or filter(None, [message.get("function_call")])
    call_lines = list(map(call_text, calls))
    content = _first(message, "content", "parts", "refusal") or []
    for part in content if isinstance(content, list | tuple) else [content]:
        lines = [part] if isinstance(part, str) else _reply_lines(part)
        # LangChain has each call among the content too.
        yield from (line for line in lines if line not in call_lines)
    yield from call_lines


def _first(record: Mapping[str, Any], *keys: str) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def split_calls(answer: str) -> tuple[str, list[ToolCall]]:
    """An answer's own words, and the calls that stand in it on lines of their own."""
    words, calls, done = "", [], 0
    for start in _CALL_START.finditer(answer):
        with suppress(ValueError, RecursionError):
            arguments: dict[str, Any] = {}
            end = start.end()
            if answer[end] == "{":
                arguments, end = json.JSONDecoder().raw_decode(answer, end)
            if close := _CALL_END.match(answer, end):
                words, done = words + answer[done : start.start()], close.end()
                calls.append(ToolCall(start[1], arguments))
    return (words + answer[done:]).strip() if calls else answer, calls


def split_reasoning(text: str) -> tuple[str, str]:
    """A thinking model's reasoning and its final answer, which is empty if it never got there.

    The opening tag may be missing, since many templates put it in the prompt.
    """
    start, end = _REASONING_START.match(text), _REASONING_END.search(text)
    begin = start.end() if start else 0
    if end:
        return text[begin : end.start()], text[end.end() :].lstrip()
    return (text[begin:], "") if start else ("", text)
