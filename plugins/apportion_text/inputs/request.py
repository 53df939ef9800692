"""Reads the body of a request: its system prompt, its tools, its messages and its settings."""

from collections.abc import Callable
from typing import Any

from attrs import frozen

from apportion import ConfigError

from .content import read_content
from .messages import read_messages
from .parts import Group, Losses, Message, Text
from .places import Place, is_empty, is_list, is_record
from .tools import Toolbox, read_tools

CONVERSATIONS = ("messages", "contents", "conversations", "conversation", "input", "prompt")
TEXTS = ("instruction", "contents", "input", "prompt", "text")
ENVELOPES = ("body", "params", "request")
"""Where a line of OpenAI's, Anthropic's or Gemini's batch file has its request."""

_SYSTEM = ("system", "instructions", "system_instruction", "system_prompt")
_TOOLS = ("tools", "functions")
_NESTED = (*ENVELOPES, "config", "generation_config")
_SETTINGS = """
    access_programs anthropic_version automatic_function_calling background background_options
    betas cache_control candidate_count custom_id diagnostics extra_headers frequency_penalty
    http_options include inference_config inference_geo keep_alive key labels logit_bias logprobs
    max_completion_tokens max_output_tokens max_tokens max_tool_calls metadata method min_p
    modalities model model_id moderation n options parallel_tool_calls presence_penalty
    prompt_cache_key prompt_cache_options prompt_cache_retention reasoning reasoning_effort
    repetition_penalty response_logprobs response_modalities safety_identifier safety_settings seed
    service_tier speed stop stop_sequences storage_routing store stream stream_options temperature
    think thinking thinking_config timeout top_k top_logprobs top_p truncation url user
    user_profile_id verbosity workspace_id
""".split()  # noqa: SIM905
# Servers write these into the prompt, or fetch more of it by them.
_STEERING = """
    audio cached_content chat_template_kwargs container context_management conversation format
    function_call media_resolution output_config output_format prediction previous_response_id
    prompt response_format response_json_schema response_mime_type response_schema text tool_choice
    tool_config web_search_options
""".split()  # noqa: SIM905
_AS_BY_DEFAULT = ("auto", "text", "text/plain", "low", "medium", "high")


@frozen
class Request:
    source: Any
    system: list[Message]
    """From outside the list of messages."""
    messages: list[Message]
    listed: Place | None
    """The list of messages, or None if the request has plain text instead."""
    toolbox: Toolbox | None
    losses: Losses


def read_list(items: Any) -> Request:
    listed, losses = Place(list(items)), Losses()
    return Request(listed.value, [], read_messages(listed.items(), losses), listed, None, losses)


def read_body(body: Place) -> Request:
    fields, losses = _flattened(body), Losses()

    def take(names: tuple[str, ...], fits: Callable[[Any], bool] = lambda _: True) -> Place | None:
        found = (name for name in names if name in fields and fits(fields[name].value))
        return fields.pop(name) if (name := next(found, None)) else None

    is_instruction = "instruction" in fields
    if listed := take(CONVERSATIONS, is_list):
        messages = _conversation(listed, losses)
    elif text := take(TEXTS, _is_text):
        texts = [text, take(("input", "context"), _is_text) if is_instruction else None]
        parts = [Group([Text(t.value, t.path)], [t.path], emptied="") for t in texts if t]
        messages = [Message(parts, [], role="user")]
    else:
        key = next((name for name in (*CONVERSATIONS, *TEXTS) if name in fields), "messages")
        raise ConfigError(
            f"The input's {key} must be {'text or ' * (key in TEXTS)}a list of messages."
        )
    system, tools = take(_SYSTEM), take(_TOOLS)
    for name, place in fields.items():
        _set_aside(name, place, losses)
    return Request(
        body.value,
        [_system(system, losses)] if system and not is_empty(system.value) else [],
        messages,
        listed,
        read_tools(tools, losses) if tools and not is_empty(tools.value) else None,
        losses,
    )


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _flattened(body: Place) -> dict[str, Place]:
    fields: dict[str, Place] = {}
    for name, place in body.fields().items():
        inner = _flattened(place) if name in _NESTED and is_record(place.value) else {name: place}
        if twice := fields.keys() & inner.keys() - set(_SETTINGS):
            raise ConfigError(f"The input has {twice.pop()} twice. Keep one.")
        fields |= inner
    return fields


def _conversation(listed: Place, losses: Losses) -> list[Message]:
    # Gemini takes the parts of one turn of the user's in place of a list of turns.
    if listed.path[-1] == "contents" and not any(i.find("parts", "role") for i in listed.items()):
        return [Message([read_content(listed, losses, [])], [], role="user")]
    return read_messages(listed.items(), losses)


def _system(system: Place, losses: Losses) -> Message:
    content = system.find("parts") or system
    if not all(isinstance(item.value, str) or item.string("text") for item in content.items()):
        raise ConfigError(f"The input's {system.path[-1]} must be text, or a list of text parts.")
    return Message([read_content(content, losses)], [system.path], role="system")


def _set_aside(name: str, place: Place, losses: Losses) -> None:
    key, value = str(place.path[-1]), place.value
    is_second_text = name in (*TEXTS, *CONVERSATIONS) and isinstance(value, str | list)
    if is_empty(value):
        return
    if name in _SETTINGS or (name in _STEERING and not is_second_text and _is_default(place)):
        losses.left_out.append(key)
    elif name in _STEERING and (name == "conversation" or not is_second_text):
        losses.refused.append(key)
    else:
        raise ConfigError(
            f"The input has the key {key!r}, which is not read and may be part of the prompt. "
            "Put its text in a message, or remove it. A reply to explain goes in `answer`."
        )


def _is_default(place: Place) -> bool:
    if is_record(place.value):
        return all(map(_is_default, place.fields().values()))
    return isinstance(place.value, str) and place.value.lower() in _AS_BY_DEFAULT
