"""Inputs and answers as token ids, and tokens as text again."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from os.path import commonprefix
from typing import Any

from attrs import frozen

from apportion import ConfigError

from ..conversation import Message, messages_of, tools_of
from .source import Kind
from .template import Template, Tools, text_of, transcript
from .trie import Pair, Tokens

_TEXTS_AT_ONCE = 64
_DECODED_TOKENS = 64


@frozen(kw_only=True)
class Prompts:
    tokenizer: Any
    kind: Kind
    template: Template | None
    system: str | None
    tools: Sequence[Any]
    """Fixed ones, besides any that the input has."""
    lead: str = ""
    """Follows the opening of a new reply: a thinking model's reasoning, which may be empty."""
    continues: bool = False
    """The input ends in the start of the assistant's reply."""

    def text(self, source: Any) -> str:
        """All that the model reads."""
        if isinstance(source, str) and not self.template and not self.tools:
            return f"{self.system}\n\n{source}" if self.system else source
        messages, tools = self.conversation(source)
        goes_on = self.continues and bool(messages) and messages[-1]["role"] == "assistant"
        begun = text_of(messages[-1]) if goes_on else ""
        if self.template and self.kind == "classifier":
            return self.template.render(messages, tools, "closed")
        if self.template and begun.strip():
            return self.template.render(messages, tools, "continued reply")
        messages = messages[:-1] if goes_on else messages
        if self.template:
            return self.template.render(messages, tools, "new reply") + self.lead
        opening = "assistant:" if self.kind == "causal" else ""
        return transcript(messages, tools) + (f"assistant: {begun}" if begun else opening)

    def conversation(self, source: Any) -> tuple[list[Message], Tools]:
        """Messages, and tools unless none were on offer."""
        if is_pair(source):
            raise ConfigError("Only a classifier reads a text and a text_pair.")
        is_chat = isinstance(source, Mapping) and "messages" in source
        if not is_chat and not isinstance(source, str | list | tuple):
            raise ConfigError(
                f"The backend hf reads text or messages, not {type(source).__name__}."
            )
        if is_chat and (unknown := sorted(source.keys() - {"messages", "tools"})):
            raise ConfigError(f"The backend hf cannot use the input's {unknown[0]!r}.")
        system: list[Message] = [{"role": "system", "content": self.system}] if self.system else []
        has_tools = self.tools or (is_chat and "tools" in source)
        return system + messages_of(source), [*self.tools, *tools_of(source)] if has_tools else None

    def encode(self, sources: Sequence[Any]) -> list[Tokens]:
        """Each is tokenised whole, since tokens can merge where a word was removed."""
        encoded: list[Tokens] = []
        for start in range(0, len(sources), _TEXTS_AT_ONCE):
            some = sources[start : start + _TEXTS_AT_ONCE]
            if self.kind == "classifier" and is_pair(some[0]):
                found = self._pairs(some)
            else:
                # A chat template writes its own special tokens.
                found = self._ids(list(map(self.text, some)), special=not self.template)
            encoded += (ids or self._nothing() for ids in found)
        return encoded

    def offsets(self, text: str, special: bool) -> list[tuple[int, int]]:
        found = self.tokenizer(
            text, add_special_tokens=special, return_offsets_mapping=True, verbose=False
        )
        return list(found["offset_mapping"])

    def encode_answer(self, answer: str, source: Any) -> Tokens:
        """The answer as written, with no space that the tokenizer would add to a text's start."""
        alone, line, both = self._ids([answer, "\n", "\n" + answer], special=False)
        # After a template that ends in a bracket, as Mistral's does, that space is expected.
        wants_space = self.template and not self.continues and not self.text(source)[-1:].isspace()
        if self.kind != "causal" or wants_space or both[: len(line)] != line:
            return alone
        return both[len(line) :]

    def pieces(self, answer: Tokens, prompt: Tokens) -> list[str]:
        """The text of each token. One that only starts a character has none."""
        # Decoders drop the space of a first token, so another goes before it.
        lead = prompt[-4:] if self.kind == "causal" else ()
        tokens = lead + answer
        whole, ends = self.decode(tokens), []
        first, skipped = 0, 0
        for count in range(len(lead), len(tokens) + 1):
            text = self.decode(tokens[first:count])
            shared = commonprefix([text, whole[skipped : skipped + len(text)]])  # noqa: RUF071
            ends.append(skipped + len(shared))
            # Start afresh between two characters, or the time would grow with the square.
            is_due = count - first >= _DECODED_TOKENS
            if is_due and whole.endswith(rest := self.decode(tokens[count:])):
                first, skipped = count, len(whole) - len(rest)
        return [whole[start:end] for start, end in pairwise(accumulate(ends, max))]

    def decode(self, tokens: Tokens, special: bool = True) -> str:
        return str(
            self.tokenizer.decode(
                tokens, skip_special_tokens=not special, clean_up_tokenization_spaces=False
            )
        )

    def _ids(self, texts: list[str], special: bool) -> list[Tokens]:
        found = self.tokenizer(texts, add_special_tokens=special, verbose=False)
        return list(map(tuple, found["input_ids"]))

    def _pairs(self, sources: Sequence[Mapping[str, str]]) -> list[Tokens]:
        if self.template or self.system or self.tools:
            raise ConfigError("A text and a text_pair take no chat template, system or tools.")
        texts = ([source[key] for source in sources] for key in ("text", "text_pair"))
        found = self.tokenizer(*texts, verbose=False)
        if "token_type_ids" not in found:
            return list(map(tuple, found["input_ids"]))
        pairs = list(map(Pair, found["input_ids"]))
        for pair, types in zip(pairs, found["token_type_ids"], strict=True):
            pair.types = tuple(types)
        return list(pairs)

    def _nothing(self) -> Tokens:
        """What stands for an empty prompt, since a model needs a token to predict from."""
        tokenizer = self.tokenizer
        for token in (tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id):
            if token is not None:
                return (token,)
        return self._ids(["\n"], special=False)[0] or (0,)


def is_pair(source: Any) -> bool:
    return isinstance(source, Mapping) and source.keys() == {"text", "text_pair"}
