"""Which parts of a request may be shown. Any text may be a key, unless it is known not to be."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

HIDDEN = "***"
SECRET_NAME = re.compile("key|token|secret|sig|pass|auth|code", re.IGNORECASE)
_CREDENTIAL_NAME = re.compile(
    "(api.?key|subscription.?key|authorization|password|secret|(access|auth).?token|cookie)$",
    re.IGNORECASE,
)
_PLAIN_SEGMENT = re.compile(
    r"|v\d{1,2}((alpha|beta)\d?)?|api|beta|openai|deployments|inference|compat|models|engines"
)
_PLAIN_FIELDS = frozenset({
    "type", "stop", "reasoning_effort", "effort", "thinking_level", "verbosity", "service_tier",
    "tool_choice", "function", "response_format",
})  # fmt: skip
_SHORTEST_KEY = 6


def public_path(path: str) -> str:
    return "/".join(part if _PLAIN_SEGMENT.fullmatch(part) else HIDDEN for part in path.split("/"))


def public_body(value: Any, name: str = "", is_plain: bool = False) -> Any:
    """A request's fields, with text only where it is a known setting or a tool's definition."""
    is_plain = is_plain or name in _PLAIN_FIELDS
    if isinstance(value, Mapping):
        return {key: public_body(item, str(key), is_plain) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [public_body(item, name, is_plain) for item in value]
    is_secret_text = isinstance(value, str) and (not is_plain or SECRET_NAME.search(name))
    return HIDDEN if is_secret_text or _CREDENTIAL_NAME.search(name) else value


def without_credentials(value: Any) -> Any:
    """What may change a reply, without what only opens the door: a new key pays for nothing."""
    if isinstance(value, Mapping):
        kept = (item for item in value.items() if not _CREDENTIAL_NAME.search(str(item[0])))
        return {key: without_credentials(item) for key, item in kept}
    return list(map(without_credentials, value)) if isinstance(value, list | tuple) else value


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from texts_in(item)


def possible_keys(value: Any) -> set[str]:
    """The hidden texts of a body, and their pieces, such as a connection string's password."""
    hidden = set(texts_in(value)) - set(texts_in(public_body(value)))
    pieces = {piece for text in hidden for piece in re.split(r"[\s;:@/=&?\"'\\]", text)}
    return {text for text in hidden | pieces if len(text) >= _SHORTEST_KEY}
