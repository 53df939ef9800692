"""Reads a list of messages, whichever vendor's or framework's they are."""

import json
from collections.abc import Mapping, Sequence

from apportion import ConfigError

from .content import kind_of, read_call, read_content, read_reasoning, read_result
from .parts import Group, Losses, Message, Opaque, Part, Reasoning, walk
from .places import Place, is_empty, is_list, is_record

_ROLES = {
    "human": "user",
    **dict.fromkeys(["ai", "model", "gpt", "chatgpt", "bard", "bing", "bot"], "assistant"),
    **dict.fromkeys(["function", "observation", "function_response"], "tool"),
}
"""Other tools' names for the roles of chat completions."""

_OWN_ROLES = ("system", "developer", "user", "assistant", "tool")
_CONTENT = ("blocks", "content", "parts", "value", "refusal")
_THOUGHTS = ("reasoning_content", "reasoning", "thinking")
_READ = {
    *("role", "from", "type", "name", "tool_name", "images"),
    *("tool_calls", "function_call", "tool_call_id"),
}
_BOOKKEEPING = {
    *("id", "status", "phase", "annotations", "weight", "loss", "markdown", "example", "artifact"),
    *("additional_kwargs", "response_metadata", "usage_metadata", "tool_call_chunks"),
    *("chunk_position", "model", "usage", "stop_reason", "stop_sequence", "stop_details"),
    *("created_at", "timestamp"),
}


def looks_like_message(item: Place) -> bool:
    return _role(item) is not None or _item_type(item) is not None


def read_messages(items: Sequence[Place], losses: Losses) -> list[Message]:
    turns: list[list[Message]] = []
    joins = False
    for number, item in enumerate(items, 1):
        kind = _item_type(item)
        message = _read_item(item, kind, losses) if kind else _read_message(item, number, losses)
        # Responses lists one turn's reasoning, text and calls as items of their own.
        if (kind or joins) and turns and turns[-1][0].role == message.role == "assistant":
            turns[-1].append(message)
        else:
            turns.append([message])
        joins = kind is not None
    return [turn[0] if len(turn) == 1 else _joined(turn) for turn in turns]


def role_named(name: str) -> str:
    """Chat completions' name for a role. One that is not known stays as it is."""
    return name.lower() if name.lower() in _OWN_ROLES else _ROLES.get(name.lower(), name)


def _joined(items: Sequence[Message]) -> Message:
    return Message(items, [path for item in items for path in item.at], role="assistant")


def _role(item: Place) -> str | None:
    if is_list(item.value):  # LangChain's ("human", "Hello")
        role = item.value[0] if len(item.value) == 2 else None
        return role if isinstance(role, str) and role_named(role) in _OWN_ROLES else None
    record = item.unwrapped()
    if role := record.string("role", "from"):
        return role
    # LangChain names the class: human, AIMessageChunk, or [..., "HumanMessage"] under `id`.
    names = item.get("id") if item.get("lc") else [item.string("type")]
    name = str(names[-1] if is_list(names) and names else "").lower().partition("message")[0]
    if role_named(name) in _OWN_ROLES:
        return name
    return "user" if record.find("parts") else None  # Gemini's default


def _item_type(item: Place) -> str | None:
    """The type of a Responses item that is no message."""
    kind = item.string("type")
    is_document = kind in ("Document", "constructor") or item.find("text")
    return None if _role(item) or is_document or kind == "message" else kind


def _read_item(item: Place, kind: str, losses: Losses) -> Message:
    output = item.find("output", "outputs", "results")
    if kind.endswith("_call_output"):
        result = read_result(output, item.path, losses, item.get("call_id", "id"))
        return Message([result], [item.path], role="tool")
    parts: list[Part] = [Opaque(kind)]
    if kind == "reasoning":
        parts = [read_reasoning(item)]
    elif kind.endswith("_call") and (output or item.find("call_id", "arguments")):
        parts = [call := read_call(item, item.path)]
        if output:  # the server ran the tool itself
            parts.append(read_result(output, item.path, losses, call.id))
    return Message(parts, [item.path], role="assistant")


def _read_message(item: Place, number: int, losses: Losses) -> Message:
    if (given := _role(item)) is None:
        raise ConfigError(f'Message {number} must look like {{"role": "user", "content": "..."}}.')
    role, record = role_named(given), item.unwrapped()
    content = item.items()[1] if is_list(item.value) else record.find(*_CONTENT)
    name, calls = record.string("name", "tool_name"), _read_calls(record, number)
    extras = record.find("additional_kwargs")
    parts: list[Part] = [Reasoning(text) for text in map(record.string, _THOUGHTS) if text]
    if content is None and not calls and role != "tool":
        raise ConfigError(f"Message {number} has no content.")
    if given == "function_call" and content:
        role, parts = "assistant", [_call_in_text(content, item, number)]
    elif role == "tool" and not record.find("parts") and not _lists_results(content):
        call_id = record.get("tool_call_id")
        call_id = extras.get("tool_call_id") if call_id is None and extras else call_id
        parts = [read_result(content, item.path, losses, call_id, name)]
    elif content:
        if not _is_content(content):
            raise ConfigError(f"The content of message {number} must be text or a list of parts.")
        # Beside a call, OpenAI has null for no text. LangChain must have a string.
        parts.append(read_content(content, losses, None if record.find("role") else ""))
    parts += calls
    if (images := record.find("images")) and not is_empty(images.value):  # Ollama's own form
        parts.append(Opaque("images"))
    is_openai = given == role and _is_openai(item, content, parts)
    known = {*_READ, *_CONTENT, *_THOUGHTS, *_BOOKKEEPING}
    for key, value in record.fields().items():
        if key not in known and not is_empty(value.value):
            losses.unread.append(f"{key} in message {number}")
    if extras:
        losses.left_out += (key for key in extras.fields() if key not in {*_READ, *_BOOKKEEPING})
    return Message(parts, [item.path], role=role, name=name, is_openai=is_openai)


def _lists_results(content: Place | None) -> bool:
    return content is not None and any(kind_of(part) == "tool_result" for part in content.items())


def _is_content(content: Place) -> bool:
    if is_list(content.value):
        return all(isinstance(part, str) or is_record(part) for part in content.value)
    return isinstance(content.value, str) or (
        content.path[-1] == "parts" and is_record(content.value)
    )


def _read_calls(record: Place, number: int) -> list[Part]:
    """LangChain also keeps the provider's own copy of each call, which must go with it."""
    calls: list[Part] = []
    for holder in filter(None, [record, record.find("additional_kwargs")]):
        if (listed := holder.find("tool_calls")) and not is_empty(listed.value):
            if not is_list(listed.value) or not all(map(is_record, listed.value)):
                raise ConfigError(f"The tool_calls of message {number} must be a list of mappings.")
            calls.append(Group([read_call(c, c.path) for c in listed.items()], [listed.path]))
        if call := holder.find("function_call"):
            calls.append(read_call(call, call.path))
    return calls


def _call_in_text(content: Place, item: Place, number: int) -> Part:
    """ShareGPT writes a call as JSON in a turn of its own."""
    try:
        call = json.loads(content.value) if isinstance(content.value, str) else content.value
    except ValueError:
        call = None
    calls = Place(call).items()
    if len(calls) != 1 or not calls[0].string("name"):
        raise ConfigError(
            f'Message {number} must hold one call, as in {{"name": "find", "arguments": {{}}}}.'
        )
    return read_call(calls[0], item.path)


def _is_openai(item: Place, content: Place | None, parts: Sequence[Part]) -> bool:
    if not isinstance(item.value, Mapping) or not item.find("role"):
        return False
    if item.find("type", "blocks", "parts", "value", "function_call", "additional_kwargs"):
        return False
    if content and content.path[-1] != "content":
        return False
    calls = item.find("tool_calls")
    passed_on = [id(part.part) for part in walk(parts) if isinstance(part, Opaque)]
    blocks = content.value if content and not isinstance(content.value, str) else []
    return (
        is_list(blocks)
        and not any(
            not isinstance(call.value, Mapping) or "args" in call.value
            for call in (calls.items() if calls else ())
        )
        and all(
            isinstance(block, Mapping) and (block.get("type") == "text" or id(block) in passed_on)
            for block in blocks
        )
    )
