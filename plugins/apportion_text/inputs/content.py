"""Reads what is inside a message: text, calls, results, reasoning, documents and the rest."""

import base64
from collections.abc import Mapping
from typing import Any

from apportion import SLOT

from .parts import Call, Data, Group, Losses, Opaque, Part, Reasoning, Result, Text, walk
from .places import Edit, Path, Place, as_json, is_list, is_record

_ARGUMENTS = ("arguments", "args", "input", "tool_kwargs", "action", "operation", "queries", "code")
_REASONING = ("thinking", "redacted_thinking", "reasoning")
_WRAPPED = ("text", "json", "content")
"""The types under which Vercel's SDK wraps a tool's output."""
_TEXT_KINDS = ("text", "input_text", "output_text", "text_plain")
_FILE_KINDS = ("image", "audio", "video", "file", "document")
_FILE_FIELDS = ("image_url", "file_id", "file_data", "file_url", "base64", "mime_type")
_VENDORS_FILES = ("document", "input_file", "input_image", "container_upload")


def read_content(content: Place, losses: Losses, emptied: Any = Edit.DELETE) -> Group:
    """A string, or a list of parts."""
    parts = [_read_part(part, losses) for part in content.items()]
    return Group(parts, [content.path], emptied=emptied)


def _read_part(part: Place, losses: Losses) -> Part:
    if isinstance(part.value, str):
        return Group([Text(part.value, part.path)], [part.path] if _is_item(part) else [])
    kind = kind_of(part)
    if kind in _REASONING or part.get("thought"):
        return read_reasoning(part)
    if (text := part.find("text", "refusal")) and isinstance(text.value, str):
        return Group([Text(text.value, text.path)], [part.path])
    if kind.endswith(("tool_use", "tool_call")):
        return read_call(part, part.path)
    if call := part.find("function_call", "tool_use"):
        return read_call(call, part.path)
    if result := part if kind.endswith("tool_result") else part.find("tool_result"):
        if result.get("is_error"):
            losses.left_out.append("is_error")
        call_id = result.string("tool_use_id", "tool_call_id")
        return read_result(result.find("content", "output"), part.path, losses, call_id)
    if answer := part.find("function_response"):
        if answer.get("parts"):
            losses.refused.append("the parts of a function response")
        call_id, name = answer.string("id"), answer.string("name")
        return read_result(answer.find("response"), part.path, losses, call_id, name)
    if kind in ("document", "search_result") and (body := _document_text(part)):
        title = "\n".join(filter(None, map(part.string, ("title", "source", "context"))))
        return Group([read_content(body, losses)], [part.path], title=title)
    return _opaque(part, kind)


def kind_of(part: Place) -> str:
    """LlamaIndex has a name of its own for the type, and Vercel's SDK writes it with hyphens."""
    return (part.string("type", "block_type") or "").replace("-", "_")


def _is_item(place: Place) -> bool:
    return isinstance(place.path[-1], int)


def _document_text(block: Place) -> Place | None:
    """The text of Anthropic's document or search result, unless it is a PDF or a file."""
    source = block.find("source")
    if source and source.string("type") in ("text", "content"):
        return source.find("data", "content")
    return block.find("content")


def read_reasoning(part: Place) -> Reasoning:
    summary = part.find("summary")
    texts = [item.string("text") for item in summary.items()] if summary else []
    own = part.string("thinking", "reasoning", "text", "content")
    return Reasoning(own or "\n".join(filter(None, texts)))


def read_call(call: Place, at: Path) -> Call:
    function = call.find("function", "custom") or call
    arguments = function.get(*_ARGUMENTS)
    name = function.string("name", "tool_name") or kind_of(call).removesuffix("_call")
    if not isinstance(arguments, str):
        arguments = as_json({} if arguments is None else arguments)
    call_id = call.get("call_id", "tool_call_id", "tool_use_id", "id")
    return Call(None if call_id is None else str(call_id), name, arguments, at)


def read_result(
    output: Place | None, at: Path, losses: Losses, call_id: Any = None, name: str | None = None
) -> Result:
    """`at` is all that goes when the output does."""
    key = None
    parts: list[Part] = []
    if output and kind_of(output) in _WRAPPED and output.fields().keys() == {"type", "value"}:
        output = output.find("value")
    if output and _is_content(output):
        parts = [read_content(output, losses)]
    elif output and isinstance(output.value, Mapping) and _holds_one_text(output.value):
        [(key, text)] = output.value.items()
        parts = [Text(text, (*output.path, key))]
    elif output:
        parts = [Data(as_json(output.value), output.path)]
    if all(
        isinstance(p, Group) or (isinstance(p, Text) and not p.text.strip()) for p in walk(parts)
    ):
        parts = [Data("", output.path if output else None)]
    call_id = None if call_id is None else str(call_id)
    return Result(parts, [at], call_id=call_id, name=name, key=key)


def _holds_one_text(record: Mapping[Any, Any]) -> bool:
    return len(record) == 1 and all(isinstance(v, str) and v.strip() for v in record.values())


def _is_content(output: Place) -> bool:
    """Whether a tool gave text or content parts, and not JSON of its own."""
    is_listed = is_list(output.value) and all(map(_is_part, output.items()))
    return is_listed or isinstance(output.value, str)


def _is_part(item: Place) -> bool:
    """A type does not show it: an entry of a tool's list of files has the type "file" too."""
    kind = kind_of(item)
    if isinstance(item.value, str) or kind in (SLOT, "search_result"):
        return True
    if kind in _TEXT_KINDS or item.fields().keys() == {"text"}:
        return item.string("text") is not None
    if not any(word in kind for word in _FILE_KINDS):
        return False
    has_address = kind in ("image", "audio") and item.fields().keys() <= {"type", "url", "path"}
    return has_address or is_record(item.get("source")) or bool(item.find(kind, *_FILE_FIELDS))


def _opaque(part: Place, kind: str) -> Opaque:
    place = part if _is_item(part) else None
    if kind == SLOT:
        return Opaque(part.string("name") or kind, part.value)
    if kind != "image_url" and (url := _image_url(part, kind)):
        return Opaque("image", {"type": "image_url", "image_url": {"url": url}}, place)
    # Some servers and models take parts of their own, such as videos, so those are passed on.
    passes = isinstance(part.value, Mapping) and "type" in part.value and kind not in _VENDORS_FILES
    name = kind or next(iter(part.fields() if is_record(part.value) else ()), "unknown")
    return Opaque("image" if "image" in name else name, part.value if passes else None, place)


def _image_url(part: Place, kind: str) -> str | None:
    source = part.find("source", "inline_data", "file_data") or part
    media_type = source.string("media_type", "mime_type") or ""
    if "image" not in kind and not media_type.startswith("image/"):
        return None
    data = source.get("data", "base64")
    if isinstance(data, bytes):
        data = base64.b64encode(data).decode()
    if isinstance(data, str):
        # Gemini's SDK writes the alphabet that is safe in URLs.
        return f"data:{media_type};base64,{data.replace('-', '+').replace('_', '/')}"
    return source.string("url", "image_url", "file_uri")
