"""Chat models that also read images or sound."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import torch
from attrs import evolve

from apportion import ConfigError, Floats

from ...conversation import Message, ends_in_reply, messages_of
from .. import traits
from ..generation import Ending, generate
from ..runner import ANSWER_TOKENS
from ..template import MARK, QUESTION, End, Template, Tools
from ..trie import Tokens
from .encodings import Encodings
from .heads import MEDIA_PARTS, clips_of
from .reader import Writer, answer_scores

# `Template` works on text. So parts are written as text between these, and parted again last.
_EDGE = "\ufdd0Zq7part\ufdd0"
_CLIPS = {f"\ufdd1{kind}": {"type": kind, kind: ""} for kind in MEDIA_PARTS}


class _PartsTemplate(Template):
    def _apply(self, turns: Sequence[Message], tools: Tools, end: End, as_parts: bool) -> str:
        def parted(text: str) -> Any:
            pieces = list(filter(None, text.split(_EDGE))) or [""]
            if not as_parts and _CLIPS.keys().isdisjoint(pieces):
                return "\n".join(pieces)
            return [_CLIPS.get(piece) or {"type": "text", "text": piece} for piece in pieces]

        parts = [{**turn, "content": parted(turn["content"])} for turn in turns]
        return super()._apply(parts, tools, end, as_parts=False)


def _flattened(message: Message) -> Message:
    if not clips_of([message]) and message["role"] != "user":
        return message
    if not isinstance(parts := message.get("content"), list | tuple):
        return message
    for part in parts:
        if "text" not in part and not clips_of([{"content": [part]}]):
            raise ConfigError(f"The backend hf cannot read the part {part.get('type')!r}.")
    texts = (part.get("text", f"\ufdd1{part['type']}") for part in parts)
    return {**message, "content": "".join(_EDGE + text + _EDGE for text in texts)}


class ChatModel(Writer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        backend, prompts = self.backend, self.backend.prompts(self.source)
        if not (own := prompts.template) or self.source.kind != "causal":
            raise ConfigError(f"{self.source.name} needs a chat template to place an image in.")
        template = _PartsTemplate(own.tokenizer, own.source, own.options)
        continues = ends_in_reply(messages_of(self.whole))
        self._prompts = evolve(prompts, template=template, continues=continues)
        self.notes += own.adaptations(*self._prompts.conversation(self._flat(self.whole)))
        self.wording = [self._prompts.text("x"), backend.template_options, continues, self.notes[:]]
        self._context = backend.context_length or self.source.context_length(prompts.tokenizer)
        self._whole_ids = tuple(self._batch(self.whole, 1)["input_ids"][0].tolist())
        room = self._context - len(self._whole_ids)
        self.limit = min(backend.max_new_tokens or ANSWER_TOKENS, room)

    def write(self, prompt: Any) -> Tokens:
        batch, end = self._batch(prompt, 1), self._prompts.tokenizer.eos_token_id
        ending = Ending(self.limit, end, self.backend.max_new_tokens is None)
        with self._running() as model:
            ids = tuple(batch["input_ids"][0].tolist())
            return next(generate(model, [ids], ending, self.placed(batch)))[1]

    def score(self, prompt: Any, answers: Sequence[Tokens]) -> list[Floats]:
        batch, scores = self._batch(prompt, max(map(len, answers))), []
        with self._running() as model:
            for answer in answers:
                inputs = _followed(self.placed(batch), answer[:-1])
                inputs |= traits.last_logits(model, len(answer))
                scores.append(answer_scores(model(**inputs, use_cache=False).logits, answer))
        return scores

    def tokens_of(self, text: str) -> Tokens:
        """With the space, if any, that the template puts between the role and a reply."""
        template = self._prompts.template
        assert template
        opening = template.probe([QUESTION])
        closed = template.probe([QUESTION, {"role": "assistant", "content": MARK}], end="closed")
        is_spaced = closed.startswith(f"{opening} {MARK}") and not self._prompts.lead
        if self._prompts.continues:
            is_spaced = text[0].isalnum() and not self._text(self.whole)[-1:].isspace()
        spaced = " " * (is_spaced and not text[0].isspace()) + text
        return self._prompts.encode_answer(spaced, self._flat(self.whole))

    def pieces(self, tokens: Tokens) -> list[str]:
        return self._prompts.pieces(tokens, self._whole_ids)

    def count_tokens(self, prompt: Any) -> int:
        return int(self._batch(prompt, 0)["input_ids"].numel())

    def _flat(self, prompt: Any) -> Any:
        messages = list(map(_flattened, messages_of(prompt)))
        return {**prompt, "messages": messages} if isinstance(prompt, Mapping) else messages

    def _text(self, prompt: Any) -> str:
        return self._prompts.text(self._flat(prompt))

    def _batch(self, prompt: Any, answer_length: int) -> Any:
        batch = self.processor.of_chat(self._text(prompt), clips_of(prompt))
        if (length := batch["input_ids"].numel()) + answer_length > self._context:
            raise ConfigError(
                f"With its images and sound the prompt has {length:,} tokens, and the context of "
                f"{self.source.name} holds {self._context:,} with the answer. Shorten the input."
            )
        return batch

    @contextmanager
    def _running(self) -> Iterator[Any]:
        with self.running() as model, ExitStack() as stack:
            for encodings in self._encodings:
                stack.enter_context(encodings.in_use())
            yield model

    @cached_property
    def _encodings(self) -> list[Encodings]:
        model = traits.base(self.source.model)
        encoders = {model.get_encoder(modality=kind) for kind in MEDIA_PARTS} - {model}
        return [Encodings(encoder, self.backend.cache_megabytes << 20) for encoder in encoders]


def _followed(inputs: dict[str, Any], tokens: Tokens) -> dict[str, Any]:
    """A processor's tensors with tokens of text after the prompt."""
    ids = inputs["input_ids"]
    more = ids.new_tensor([tokens])
    longer = {"input_ids": more, "attention_mask": torch.ones_like(more)}
    longer |= {name: 0 * more for name in inputs if name.endswith("token_type_ids")}
    if (crossing := inputs.get("cross_attention_mask")) is not None:
        longer["cross_attention_mask"] = crossing[:, [-1] * len(tokens)]
    names = longer.keys() & inputs.keys()
    return inputs | {name: torch.cat([inputs[name], longer[name]], 1) for name in names}
