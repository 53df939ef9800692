"""Reading a server's reply."""

from collections import Counter

from attrs import frozen

from ..conversation import call_text, split_reasoning
from .alignment import Scored, Unscorable
from .options import Json
from .requests import text_of

# OpenAI's finish reasons, and those of TGI, Together, Mistral and gateways that pass on others'.
_FINISHED = {"", "stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence"}
_FINISHED |= {"end_turn", "tool_use"}
_CUT_OFF = {"length", "max_tokens", "model_length"}
_FILTERED = (
    "content_filter",
    "refusal",
    "safety",
    "recitation",
    "prohibited_content",
    "blocklist",
    "spii",
    "sensitive",
    "guardrail_intervened",
)


@frozen
class Completion:
    """A reply's first choice."""

    text: str | None
    """The final answer with any tool calls, and without reasoning. None if the server sent null."""
    has_reasoning: bool
    began_in_reasoning: bool
    """The text closes reasoning that it did not open, so the chat template opens it."""
    is_cut_off: bool
    refusal: str | None
    fault: str | None
    """Why the server, and not the model, ended the reply."""

    @property
    def has_text(self) -> bool:
        return bool((self.text or "").strip())


def read_completion(reply: Json) -> Completion:
    choice = reply["choices"][0]
    message = choice.get("message") or {}
    content = message.get("content", choice.get("text"))
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    if isinstance(content, list):  # Mistral
        reasoning = reasoning or any(part.get("type") == "thinking" for part in content)
    whole, inline = text_of({"content": content}), ""
    if content is not None:
        inline, content = split_reasoning(whole)
        reasoning = reasoning or inline
    if calls := message.get("tool_calls") or list(filter(None, [message.get("function_call")])):
        content = "\n".join(filter(None, [content, *map(call_text, calls)]))

    given = choice.get("finish_reason")
    reason, refusal, fault = str(given or "").lower(), None, None
    if message.get("refusal"):
        refusal = f"the model refused: {message['refusal']}"
    elif reason.startswith(_FILTERED):
        refusal = f"its content filter stopped the reply ({given})"
    elif error := choice.get("error"):
        fault = str(error)
    elif reason not in _FINISHED | _CUT_OFF:
        fault = f"it broke off the reply (finish_reason {given})"
    elif content is None and reason not in _CUT_OFF:
        fault = f"the content was null (finish_reason {given})"
    has_reasoning = bool(reasoning) or "reasoning_tokens" in read_usage(reply)
    began_in_reasoning = bool(inline) and whole.startswith(inline)
    return Completion(
        content, has_reasoning, began_in_reasoning, reason in _CUT_OFF, refusal, fault
    )


def read_prompt_tokens(reply: Json, *, chat: bool) -> Scored:
    """The prompt's own tokens with their log-probabilities, if the server gave any."""
    try:
        if chat:
            # Each position maps token ids to their details, with the prompt's own token first.
            entries = [next(iter(at.values())) for at in reply.get("prompt_logprobs") or [] if at]
            return [(entry.get("decoded_token") or "", entry.get("logprob")) for entry in entries]
        table = reply["choices"][0].get("logprobs") or {}
        columns = table.get("tokens") or [], table.get("token_logprobs") or []
        scored = list(zip(*columns, strict=False))
        generated = (reply.get("usage") or {}).get("completion_tokens", 1)
        return scored[: max(0, len(scored) - generated)]
    except AttributeError, TypeError:
        raise Unscorable("its log-probabilities are in an unknown form") from None


def read_usage(reply: Json) -> Counter[str]:
    usage = reply.get("usage") or {}
    counts = {
        "prompt_tokens": usage.get("prompt_tokens"),
        "completion_tokens": usage.get("completion_tokens"),
        "total_tokens": usage.get("total_tokens"),
        "reasoning_tokens": (usage.get("completion_tokens_details") or {}).get("reasoning_tokens"),
        "cached_tokens": (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
    }
    used = Counter({name: count for name, count in counts.items() if isinstance(count, int)})
    # Gemini bills thinking as output, but shows it only in the total.
    unlisted = used.pop("total_tokens", 0) - used["prompt_tokens"] - used["completion_tokens"]
    if unlisted > 0 and "prompt_tokens" in used:
        used["completion_tokens"] += unlisted
        used["reasoning_tokens"] = max(used["reasoning_tokens"], unlisted)
    return +used
