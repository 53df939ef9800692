"""How a prompt is split for an audit, and put together again."""

from collections.abc import Iterator, Mapping
from typing import Any

from apportion import ConfigError

_PLACEHOLDER = "{input}"
# A chat's examples and its tools are on trial too, which they are not when one answer is explained.
_NOTHING_PINNED = {"pin_roles": [], "pin_reply": False, "pin_tools": False}
_BY_TEXT = ("lines", "sentences", "paragraphs", "words")


def partitioner_for(prompt: Any, chosen: Any) -> Any:
    """By default, each line and each tool. A line with the placeholder always stays."""
    spec = dict(chosen) if isinstance(chosen, Mapping) else {"kind": chosen}
    if spec.get("kind", "auto") == "auto":
        spec["kind"] = "lines"
    if spec["kind"] not in _BY_TEXT:
        return chosen
    pins = [spec["pin"]] if isinstance(spec.get("pin"), str) else list(spec.get("pin") or ())
    pins += [line.strip() for line in _lines(prompt) if _PLACEHOLDER in line]
    return ({} if isinstance(prompt, str) else _NOTHING_PINNED) | spec | {"pin": pins}


def as_system(prompt: Any) -> list[dict[str, str]]:
    if not isinstance(prompt, str):
        raise ConfigError("Only a prompt that is plain text can be made the system message.")
    return [{"role": "system", "content": prompt}]


def tidied(prompt: Any) -> Any:
    """Without a last reply that has lost all its text."""
    if isinstance(prompt, Mapping) and "messages" in prompt:
        return {**prompt, "messages": tidied(prompt["messages"])}
    is_chat = isinstance(prompt, list) and prompt and isinstance(prompt[-1], Mapping)
    if is_chat and prompt[-1].get("content") == "" and not prompt[-1].get("tool_calls"):
        return prompt[:-1]
    return prompt


def _lines(prompt: Any) -> Iterator[str]:
    if isinstance(prompt, str):
        yield from prompt.splitlines()
    elif isinstance(prompt, Mapping):
        yield from _lines(prompt.get("messages") or prompt.get("content") or prompt.get("text"))
    elif isinstance(prompt, list | tuple):
        for message in prompt:
            yield from _lines(message)
