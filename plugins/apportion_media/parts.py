"""A content part of any vendor's that holds an image or a sound, and the same with another."""

import base64
import copy
from collections.abc import Mapping
from typing import Any, Literal

from attrs import frozen

from .clips import Clip, Kind
from .files import from_base64, is_file
from .inputs import is_clip

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("image", "image_url", "input_image"), "image"),
    **dict.fromkeys(("audio", "audio_url", "input_audio"), "audio"),
}
_WRAPPERS = (*_KINDS, "source", "inline_data", "inlineData", "file_data", "fileData")
_ENCODED = ("data", "base64")
_PAYLOADS = (*_ENCODED, *_KINDS, "url", "path", "file_uri", "fileUri")
_MEDIA_TYPES = ("media_type", "mime_type", "mimeType")
_OPENAI_TYPES = ("image_url", "input_audio", "audio_url")


@frozen(eq=False)
class Part:
    """An image or a sound, and the content part that holds it."""

    kind: Kind
    given: Any
    """A mapping, or an SDK's object."""
    wrapper: str | None
    key: str | None
    """It lies at `given[wrapper][key]`, or at `given[key]`. With no key, it is `given` itself."""

    @classmethod
    def of(cls, item: Any) -> Part | None:
        if hasattr(item, "getbands"):  # Gemini's SDK takes PIL's images as parts
            return cls("image", item, None, None)
        fields = fields_of(item)
        wrapper = next((key for key in _WRAPPERS if _holds_payload(fields.get(key))), None)
        holder = fields_of(fields[wrapper]) if wrapper else fields
        kind = _KINDS.get(str(fields.get("type", _media_type(holder).partition("/")[0])))
        key = next((key for key in _PAYLOADS if holder.get(key) is not None), None)
        return cls(kind, item, wrapper, key) if kind and key else None

    @property
    def payload(self) -> Any:
        """An address, a file's bytes, a path or an object."""
        if self._style == "base64":
            return from_base64(self._value)
        rate = fields_of(self.given).get("sampling_rate")
        has_rate = self.kind == "audio" and rate is not None and not is_file(self._value)
        return (self._value, rate) if has_rate else self._value

    def holding(self, clip: Clip) -> Any:
        """This part in its own form, with another clip."""
        if self.key is None:
            return clip.for_function()
        if self._style == "object":
            changes = {self.key: clip.for_function()}
        else:
            media_type, data = clip.as_file()
            if self._style == "url" and self._holder.get("type") == "url" and self.wrapper:
                source = {"type": "base64", "media_type": media_type, "data": _base64(data)}
                return with_fields(self.given, {self.wrapper: source})  # Anthropic's
            changes = {name: media_type for name in _MEDIA_TYPES if self._holder.get(name)}
            changes |= (
                {"format": "wav"} if "format" in self._holder and self.kind == "audio" else {}
            )
            if self._style == "url":
                changes[self.key] = _data_url(media_type, data)
            else:
                changes[self.key] = _base64(data) if self._style == "base64" else data
        if self.wrapper:
            changes = {self.wrapper: with_fields(fields_of(self.given)[self.wrapper], changes)}
        return with_fields(self.given, changes)

    def for_server(self, clip: Clip) -> Any:
        """Another clip, as a part of OpenAI's chat completions."""
        if self._is_openais and self._style != "object":
            return self.holding(clip)
        return _for_server(self.kind, *clip.as_file())

    def passed_on(self) -> dict[str, Any] | None:
        """This part for a server, if it can be sent without being read."""
        if self._style == "object":
            return None
        if self._is_openais:
            return copy.deepcopy(dict(self.given))
        if self._style == "url":
            return {"type": f"{self.kind}_url", f"{self.kind}_url": {"url": self.payload}}
        media_type = _media_type(self._holder)
        return _for_server(self.kind, media_type, self.payload) if media_type else None

    @property
    def _is_openais(self) -> bool:
        return isinstance(self.given, Mapping) and self.given.get("type") in _OPENAI_TYPES

    @property
    def _holder(self) -> Mapping[str, Any]:
        fields = fields_of(self.given)
        return fields_of(fields[self.wrapper]) if self.wrapper else fields

    @property
    def _value(self) -> Any:
        return self.given if self.key is None else self._holder[self.key]

    @property
    def _style(self) -> Literal["base64", "url", "bytes", "object"]:
        if isinstance(value := self._value, str):
            return "base64" if self.key in _ENCODED and not value.startswith("data:") else "url"
        return "bytes" if isinstance(value, bytes) else "object"


def fields_of(record: Any) -> Mapping[str, Any]:
    """A mapping's items, or an object's attributes."""
    return record if isinstance(record, Mapping) else getattr(record, "__dict__", {})


def with_fields(record: Any, changes: Mapping[str, Any]) -> Any:
    if isinstance(record, Mapping):
        return {**record, **changes}
    vars(new := copy.copy(record)).update(changes)
    return new


def _holds_payload(value: Any) -> bool:
    """A data set's `{"array": ..., "path": ...}` is itself a payload, and so is an image."""
    fields = {} if is_clip(value) else fields_of(value)
    return "array" not in fields and bool(fields.keys() & _PAYLOADS)


def _media_type(holder: Mapping[str, Any]) -> str:
    return next((str(holder[key]) for key in _MEDIA_TYPES if holder.get(key)), "")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{_base64(data)}"


def _for_server(kind: Kind, media_type: str, data: bytes) -> dict[str, Any]:
    if kind == "image":
        return {"type": "image_url", "image_url": {"url": _data_url(media_type, data)}}
    suffix = media_type.partition("/")[2].removeprefix("x-").replace("mpeg", "mp3")
    return {"type": "input_audio", "input_audio": {"data": _base64(data), "format": suffix}}
