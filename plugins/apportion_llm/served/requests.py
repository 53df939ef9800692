"""What to send to the chat and completions endpoints."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

from ..conversation import Message, Prompt, alternating, ends_in_reply, messages_of, tools_of
from .options import Json, ModelOptions

CONTINUE = {"add_generation_prompt": False, "continue_final_message": True}
"""vLLM's and SGLang's fields for leaving the last message open."""

_LEAST_TEXT = "."
_NEED_TOOLS = ("tool_choice", "parallel_tool_calls")


@frozen
class Dialect:
    """How a server takes requests: its endpoint, and the fields that go beside each prompt."""

    chat: bool
    system: str | None
    fields: Json
    limit_field: str = "max_tokens"
    continues: bool = False
    """A last message of the assistant's is the start of its reply."""

    @classmethod
    def wanted(cls, options: ModelOptions, *, chat: bool, system: str | None) -> Dialect:
        """What the options ask for, before the server has refused any of it."""
        fields = options.fields
        has_limit = fields.pop("max_completion_tokens", None)
        return cls(chat, system, fields, "max_completion_tokens" if has_limit else "max_tokens")

    @property
    def path(self) -> str:
        return "/chat/completions" if self.chat else "/completions"

    def body(self, prompt: Prompt, allowance: int, answer: str | None = None) -> Json:
        """Asks for a reply, or for the log-probabilities of `answer` if there is one."""
        fields = self.fields | {self.limit_field: allowance}
        if not self.chat:
            return fields | self._plain_text(str(prompt), answer)
        if tools := tools_of(prompt):
            fields["tools"] = tools
        elif "tools" not in fields:  # Servers refuse these once the last tool is removed.
            fields = {name: value for name, value in fields.items() if name not in _NEED_TOOLS}
        return fields | self._chat(prompt, answer)

    def conforming(self, prompt: Prompt) -> Prompt:
        """The nearest prompt with no blank turn, the user first and last, and no role twice."""
        if isinstance(prompt, str):
            return prompt if prompt.strip() else _LEAST_TEXT
        earlier, started = self._split(messages_of(prompt))
        turns = alternating([turn for turn in earlier if not _is_blank(turn)], _LEAST_TEXT)
        if turns[-1]["role"] not in ("user", "tool"):
            turns.append({"role": "user", "content": _LEAST_TEXT})
        # Anthropic refuses the start of a reply that ends in white space.
        turns += [{**turn, "content": text_of(turn).rstrip()} for turn in started]
        return {**prompt, "messages": turns} if isinstance(prompt, Mapping) else turns

    def _split(self, messages: list[Message]) -> tuple[list[Message], list[Message]]:
        """The turns that are over, and the start of the reply unless it is blank."""
        if not (self.continues and ends_in_reply(messages)):
            return messages, []
        return messages[:-1], messages[-1:] if text_of(messages[-1]).strip() else []

    def _chat(self, prompt: Prompt, answer: str | None) -> Json:
        """The server applies the chat template. It scores with vLLM's `prompt_logprobs`."""
        earlier, started = self._split(messages_of(prompt))
        opening = [{"role": "system", "content": self.system}] if self.system else []
        # Servers refuse an empty list, which is what removing every message leaves.
        messages = [*opening, *(earlier or messages_of(""))]
        if answer is None:
            needs_fields = started and not started[0].get("prefix")
            return {"messages": messages + started, **(CONTINUE if needs_fields else {})}
        start = text_of(started[0]) if started else ""
        gap = " " if start[-1:].isalnum() and answer[0].isalnum() else ""
        rest = answer if start[-1:].strip() else answer.lstrip()
        reply = {"role": "assistant", "content": start + gap + rest.rstrip()}
        return {"messages": [*messages, reply], **CONTINUE, "prompt_logprobs": 0}

    def _plain_text(self, prompt: str, answer: str | None) -> Json:
        """Text goes to the model as it is. It scores with `echo` and `logprobs`."""
        text = f"{self.system}\n\n{prompt}" if self.system else prompt
        if answer is None:
            return {"prompt": text}
        # Whitespace between the two keeps a token from spanning both ("foot", "ball"). A blank
        # prompt gets a line break, since the first token of all has no probability.
        context = text.rstrip(" ") or "\n"
        gap = "" if context[-1].isspace() or answer[0].isspace() else " "
        return {"prompt": context + gap + answer.rstrip(), "echo": True, "logprobs": 1}


def parts_of(message: Message) -> list[Any]:
    content = message.get("content") or ""
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def text_of(message: Message) -> str:
    return "".join(part.get("text") or "" for part in parts_of(message))


def _is_blank(turn: Message) -> bool:
    is_plain = isinstance(turn.get("content"), str) and not turn.get("tool_calls")
    return is_plain and turn["role"] != "tool" and not text_of(turn).strip()
