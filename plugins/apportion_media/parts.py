"""Finds the images and sounds in a chat of any vendor's form, and puts others in their place."""

import base64
import copy
from collections.abc import Callable, Mapping
from typing import Any, Literal

from attrs import frozen

from .clips import Clip, Kind
from .files import from_base64, is_file

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("image", "image_url", "input_image"), "image"),
    **dict.fromkeys(("audio", "audio_url", "input_audio"), "audio"),
}
_CONTENT = ("content", "parts", "output")
_WRAPPERS = (*_KINDS, "source", "inline_data", "inlineData", "file_data", "fileData")
_ENCODED = ("data", "base64")
_PAYLOADS = (*_ENCODED, *_KINDS, "url", "path", "file_uri", "fileUri")
_MEDIA_TYPES = ("media_type", "mime_type", "mimeType")
_OPENAI_TYPES = ("image_url", "input_audio", "audio_url")


@frozen(eq=False)
class Part:
    """An image or a sound, and the content part that holds it."""

    kind: Kind
    given: Mapping[str, Any]
    wrapper: str | None
    key: str
    """It lies at `given[wrapper][key]`, or at `given[key]`."""

    @classmethod
    def of(cls, item: Any) -> Part | None:
        if not isinstance(item, Mapping):
            return None
        wrapper = next((key for key in _WRAPPERS if _holds_payload(item.get(key))), None)
        holder = item[wrapper] if wrapper else item
        kind = _KINDS.get(str(item.get("type", _media_type(holder).partition("/")[0])))
        key = next((key for key in _PAYLOADS if holder.get(key) is not None), None)
        return cls(kind, item, wrapper, key) if kind and key else None

    @property
    def payload(self) -> Any:
        """An address, a file's bytes, a path or an object."""
        value = self._holder[self.key]
        if self._style == "base64":
            return from_base64(value)
        if self.kind == "audio" and "sampling_rate" in self.given and not is_file(value):
            return value, self.given["sampling_rate"]
        return value

    def holding(self, clip: Clip) -> dict[str, Any]:
        """This part in its own form, with another clip."""
        holder, key = dict(self._holder), self.key
        if self._style == "object":
            holder[key] = clip.for_function()
        else:
            media_type, data = clip.as_file()
            holder |= {name: media_type for name in _MEDIA_TYPES if name in holder}
            holder |= {"format": "wav"} if "format" in holder and self.kind == "audio" else {}
            if self._style == "url" and holder.get("type") == "url":  # Anthropic's source
                holder = {"type": "base64", "media_type": media_type, "data": _base64(data)}
            elif self._style == "url":
                holder[key] = _data_url(media_type, data)
            else:
                holder[key] = _base64(data) if self._style == "base64" else data
        return {**self.given, self.wrapper: holder} if self.wrapper else holder

    def for_server(self, clip: Clip) -> dict[str, Any]:
        """Another clip, as a part of OpenAI's chat completions."""
        if self.given.get("type") in _OPENAI_TYPES and self._style != "object":
            return self.holding(clip)
        return _for_server(self.kind, *clip.as_file())

    def passed_on(self) -> dict[str, Any] | None:
        """This part for a server, if it can be sent without being read."""
        if self._style == "object":
            return None
        if self.given.get("type") in _OPENAI_TYPES:
            return copy.deepcopy(dict(self.given))
        if self._style == "url":
            return {"type": f"{self.kind}_url", f"{self.kind}_url": {"url": self.payload}}
        media_type = _media_type(self._holder)
        return _for_server(self.kind, media_type, self.payload) if media_type else None

    @property
    def _holder(self) -> Mapping[str, Any]:
        return self.given[self.wrapper] if self.wrapper else self.given

    @property
    def _style(self) -> Literal["base64", "url", "bytes", "object"]:
        value = self._holder[self.key]
        if isinstance(value, str):
            return "base64" if self.key in _ENCODED and not value.startswith("data:") else "url"
        return "bytes" if isinstance(value, bytes) else "object"


def _holds_payload(value: Any) -> bool:
    """A data set's `{"array": ..., "path": ...}` is itself a payload."""
    return isinstance(value, Mapping) and "array" not in value and bool(value.keys() & _PAYLOADS)


def _media_type(holder: Mapping[str, Any]) -> str:
    return next((str(holder[key]) for key in _MEDIA_TYPES if key in holder), "")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{_base64(data)}"


def _for_server(kind: Kind, media_type: str, data: bytes) -> dict[str, Any]:
    if kind == "image":
        return {"type": "image_url", "image_url": {"url": _data_url(media_type, data)}}
    suffix = media_type.partition("/")[2].removeprefix("x-").replace("mpeg", "mp3")
    return {"type": "input_audio", "input_audio": {"data": _base64(data), "format": suffix}}


def replaced(value: Any, new_part: Callable[[Any], Any], is_content: bool = False) -> Any:
    """A copy of a chat with `new_part(part)` for each content part. None removes the part.

    A message that is left with nothing goes too, unless it is the result of a tool's call.
    """
    if isinstance(value, Mapping):
        new = {key: replaced(item, new_part, key in _CONTENT) for key, item in value.items()}
        emptied = [
            key for key in _CONTENT if _is_list(new.get(key)) and value[key] and not new[key]
        ]
        if emptied and new.get("role") in ("user", "system", "developer"):
            return None
        return new | {key: "" for key in emptied if key != "parts"}
    if _is_list(value):
        items = (new_part(item) if is_content and item is not None else item for item in value)
        changed = zip(value, items, strict=True)
        pairs = ((old, replaced(new, new_part) if new is old else new) for old, new in changed)
        return type(value)(new for old, new in pairs if new is not None or old is None)
    # A message that is an object, as LangChain's are.
    if _is_list(content := getattr(value, "__dict__", {}).get("content")):
        message = copy.copy(value)
        if vars(message) is vars(value):  # as in pydantic 1
            message = copy.deepcopy(value)
        vars(message)["content"] = replaced(content, new_part, True)
        return message
    return value


def _is_list(value: Any) -> bool:
    return type(value) in (list, tuple)
