"""One input's use of a model. Weights load only when a reply is missing from the store."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from attrs import evolve

from apportion import ConfigError, Floats, Task

from ..conversation import ends_in_reply, messages_of
from . import reasoning
from .checkpoint import Checkpoint
from .prompts import is_pair
from .trie import Answers, Tokens

if TYPE_CHECKING:
    from .backend import HuggingFace
    from .scoring import Scoring
    from .tree import PrefixTree

type Remember = Callable[[str, Callable[[], str]], str]

MODEL_IN_USE = threading.RLock()
"""Backends share a model, and a pass changes its hooks and its cache."""

UNSTORED = (
    "Nothing was stored, since the model has hooks of your own, or weights that cannot be read "
    "here, so a change to it would not show."
)
ANSWER_TOKENS, _REASONING_TOKENS = 1024, 8192


class Runner:
    def __init__(self, backend: HuggingFace, task: Task) -> None:
        self.backend, self.task, self.source = backend, task, backend.source()
        self.prompts = backend.prompts(self.source)
        self.notes: list[str] = []
        self.details: dict[str, Any] = {"dtype": self.source.dtype}
        self._context = backend.context_length or self.source.context_length(self.prompts.tokenizer)
        self._wording: list[Any] = []
        self.text_opening = ""
        """Begins an answer that is text and no tool call, if the prompt cannot end with it."""
        template = self.prompts.template
        self.reasoning_ends = reasoning.endings(template) if template else []
        if not is_pair(task.input):
            self._read_conversation()
        self.whole = self.encode([task.input], 0)[0]
        if self._version is None:
            self.note(UNSTORED)

    def _read_conversation(self) -> None:
        source, template = self.task.input, self.prompts.template
        messages, tools = self.prompts.conversation(source)
        if self.source.kind != "classifier" and ends_in_reply(messages_of(source)):
            self.prompts = evolve(self.prompts, continues=True)
            self._wording.append("continued")
        if template:
            self.notes += (adaptations := list(template.adaptations(messages, tools)))
            self._wording += adaptations
            self._wording += template.habits(messages)
        elif tools or not isinstance(source, str):
            self.note("With no chat template, messages were written as 'role: text'.")

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def lead_with(self, lead: str) -> None:
        """Put this text between the opening of the reply and the answer."""
        self.prompts = evolve(self.prompts, lead=lead)
        self.whole = self.encode([self.task.input], 0)[0]

    def encode(self, inputs: Sequence[Any], answer_length: int) -> list[Tokens]:
        """Token ids, if each prompt fits in the model with an answer of this length."""
        prompts = self.prompts.encode(inputs)
        self.check_fits(max(map(len, prompts)), answer_length)
        return prompts

    def check_fits(self, longest: int, answer_length: int) -> None:
        shares = self.source.kind == "causal"
        if (longest + answer_length if shares else max(longest, answer_length)) > self._context:
            answer = f" and the answer up to {answer_length:,}" if answer_length else ""
            raise ConfigError(
                f"The prompt has {longest:,} tokens{answer}, but the context of "
                f"{self.source.name} holds {self._context:,}. Shorten the input."
            )

    def limit(self, thinks: bool) -> int:
        """The most tokens to write after the whole input."""
        wanted = self.backend.max_new_tokens or (_REASONING_TOKENS if thinks else ANSWER_TOKENS)
        return max(1, min(wanted, self.room([self.whole])))

    @property
    def stops_at_loop(self) -> bool:
        return self.backend.max_new_tokens is None

    def room(self, prompts: Sequence[Tokens]) -> int:
        # A decoder's own context also holds the tokens that start it.
        return self._context - (max(map(len, prompts)) if self.source.kind == "causal" else 2)

    def score(self, prompts: Sequence[Tokens], *answers: Tokens) -> Iterator[tuple[int, Floats]]:
        return self.score_each(prompts, [answers] * len(prompts))

    def score_each(
        self, prompts: Sequence[Tokens], answers: Sequence[Answers]
    ) -> Iterator[tuple[int, Floats]]:
        with MODEL_IN_USE:
            self.tree(max(map(len, answers[0]), default=0))
            scored = _in_turn((scoring := self._scoring).each(prompts, answers))
            self.details["method"] = name = scoring.method.name
            if scoring.refusal:
                self.note(f"This model was run on {name}, which is slower: {scoring.refusal}.")
        return scored

    def tree(self, answer_length: int) -> PrefixTree | None:
        """The prefix tree, if the model runs on it. Call this with the model in use."""
        method = self._scoring.choose(self.whole, answer_length)
        from .tree import PrefixTree

        if not isinstance(method, PrefixTree):
            return None
        method.trie.pin(self.whole)
        return method

    def write(self, prompts: Sequence[Tokens], limit: int) -> Iterator[tuple[int, Tokens]]:
        """Greedily. The whole input alone is run on the tree, where its keys serve again."""
        with MODEL_IN_USE:
            model = self.source.model
            from .generation import Ending, generate, generate_on_tree

            limit = max(1, min(limit, self.room(prompts)))
            ending = Ending(limit, self.prompts.tokenizer.eos_token_id, self.stops_at_loop)
            if list(prompts) == [self.whole] and (tree := self.tree(limit)):
                return iter([(0, generate_on_tree(tree, self.whole, ending))])
        return _in_turn(generate(model, prompts, ending))

    def remember(self, key: list[Any], compute: Callable[[], Any]) -> Any:
        """Set-up work on the whole input, as JSON types."""
        return remembered(self.task.remember, self.fingerprint([*key, self.whole]), compute)

    def fingerprint(self, payoff: list[Any]) -> str | None:
        if self._version is None:
            return None
        backend, source = self.backend, self.source
        # The text around an input is included, since a template may write today's date.
        around = self.prompts.text("x")
        wording = [bool(self.prompts.template), around, backend.template_options, *self._wording]
        name = backend.model if isinstance(backend.model, str) else source.name
        # Half precision on a Mac was wrong before torch 2.13, so what was stored then is not used.
        is_apart = source.device.type == "mps" and source.dtype != "float32"
        dtype = f"{source.dtype} on mps" if is_apart else source.dtype
        return json.dumps(["hf", name, self._version, dtype, wording, payoff], default=described)

    @cached_property
    def _version(self) -> object:
        """Of the model, and of the tokenizer unless the model's files cover it."""
        with MODEL_IN_USE:
            version = self.source.version
        is_covered = isinstance(self.source, Checkpoint) and self.backend.tokenizer is None
        is_covered &= self.backend.processor is None
        if version is None or is_covered:
            return version
        tokenizer, template = self.prompts.tokenizer, self.prompts.template
        rules = tokenizer.backend_tokenizer.to_str() if tokenizer.is_fast else tokenizer.get_vocab()
        facts = rules, tokenizer.special_tokens_map, template and template.source
        return version, hashlib.sha256(repr(facts).encode()).hexdigest()

    @property
    def _scoring(self) -> Scoring:
        return self.source.scoring(self.backend.prefix_tree, self.backend.cache_megabytes * 2**20)


def remembered(remember: Remember, name: str | None, compute: Callable[[], Any]) -> Any:
    """From the store, which holds text. What has no name is not stored."""
    if name is None:
        return compute()
    return json.loads(remember(name, lambda: json.dumps(compute())))


def described(value: Any) -> Any:
    """Such as a quantisation config, whose text may leave out some of its fields."""
    return value.to_dict() if hasattr(value, "to_dict") else str(value)


def _in_turn[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Take the model for each step, but never hold it while the caller works."""
    while True:
        with MODEL_IN_USE:
            item = next(items, None)
        if item is None:
            return
        yield item
