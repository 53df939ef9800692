"""A prompt's size without the model's tokenizer, and how long a reply may be."""

import json
import zlib

from ..conversation import Prompt, messages_of, tools_of
from .options import ModelOptions
from .requests import Dialect, parts_of

PLAIN_TEXT_ALLOWANCE = 128
"""A model with no chat template has no end to its answer."""
FIXED_ALLOWANCE = 4096
"""With a price: a cap on cost needs to know the most that a call can use."""
_FIRST_ALLOWANCE, _LAST_ALLOWANCE, _LEAST_ALLOWANCE, _GROWTH = 512, 32_768, 32, 4

_BYTES_PER_TOKEN, _PER_MESSAGE, _PER_IMAGE = 4, 4, 1000
_MOST_IN_TEMPLATE, _MOST_ABOUT_TOOLS, _MOST_PER_MESSAGE, _MOST_PER_IMAGE = 256, 1024, 16, 50_000
_LOOP_WINDOW, _LOOP_COMPRESSION = 1000, 6


def estimate_tokens(options: ModelOptions, prompt: Prompt, fixed_text: str = "") -> int:
    size, messages, images = _measure(options, prompt, fixed_text)
    return round(size / _BYTES_PER_TOKEN) + _PER_MESSAGE * messages + _PER_IMAGE * images


def most_prompt_tokens(options: ModelOptions, prompt: Prompt, fixed_text: str = "") -> int:
    """No token is shorter than a byte. The rest is room for what the chat template adds."""
    size, messages, images = _measure(options, prompt, fixed_text)
    has_tools = bool(tools_of(prompt) or options.extra_body.get("tools"))
    template = _MOST_IN_TEMPLATE + _MOST_ABOUT_TOOLS * has_tools + _MOST_PER_MESSAGE * messages
    return size + template + _MOST_PER_IMAGE * images


def _measure(options: ModelOptions, prompt: Prompt, fixed_text: str) -> tuple[int, int, int]:
    """Bytes of text, messages, and parts that are not text."""
    messages = messages_of(prompt)
    parts = [part for message in messages for part in parts_of(message)]
    texts = [part["text"] for part in parts if "text" in part]
    data = [tools_of(prompt), *map(options.extra_body.get, ("tools", "response_format"))]
    data += [message.get("tool_calls") for message in messages]
    whole = "".join([fixed_text, *texts, *(json.dumps(item) for item in data if item)])
    return len(whole.encode(errors="replace")), len(messages), len(parts) - len(texts)


class Allowance:
    """The limit on a reply's tokens. Unless the user set it, it grows until replies are whole."""

    def __init__(self, options: ModelOptions) -> None:
        self._given = options.given_allowance
        self._tokens = FIXED_ALLOWANCE if options.price else _FIRST_ALLOWANCE
        self._ceiling = FIXED_ALLOWANCE if options.price else _LAST_ALLOWANCE

    def tokens(self, dialect: Dialect) -> int:
        # The models that refuse max_tokens are reasoning ones, which need room from the start.
        least = FIXED_ALLOWANCE if dialect.limit_field != "max_tokens" else 0
        wanted = max(self._tokens, least) if dialect.chat else PLAIN_TEXT_ALLOWANCE
        return self._given or min(wanted, self._ceiling)

    def grow(self, tried: int, text: str, *, is_answer: bool) -> bool:
        """After a reply was cut off, say whether another try would get further.

        A model that repeats itself would never end, so only the answer itself gets one more try.
        """
        is_hopeless = _is_looping(text) and not (is_answer and tried == _FIRST_ALLOWANCE)
        if self._given or is_hopeless or tried >= self._ceiling:
            return False
        self._tokens = max(self._tokens, tried * _GROWTH)
        return True

    def shrink(self, tried: int) -> bool:
        """After the server refused so many tokens, say whether to try fewer."""
        if self._given or tried <= _LEAST_ALLOWANCE:
            return False
        self._ceiling = min(self._ceiling, tried // 2)
        return True


def _is_looping(text: str) -> bool:
    """Prose compresses about twofold."""
    end = text.encode(errors="replace")[-_LOOP_WINDOW:]
    return len(end) > _LOOP_COMPRESSION * len(zlib.compress(end))
