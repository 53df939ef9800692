"""The scorer that asks a served model."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from attrs import Attribute, field, frozen

from apportion import Arrival, BackendError

from .model import PROBE, Model, abridged
from .options import ModelOptions
from .replies import read_usage
from .requests import Dialect
from .secrets import without_credentials
from .tokens import FIXED_ALLOWANCE, most_prompt_tokens

_SAME_ANSWER = "Does the reply give the same answer as the reference, whatever its wording?"
_FRAME = "<reference>\n{answer}\n</reference>\n\n<reply>\n{text}\n</reply>\n\n"
_INSTRUCTION = "\nAnswer yes or no."
_PLACEHOLDER = re.compile(r"\{(text|answer)\}")
_OPENING_VERDICT = re.compile(r"\W*(?:(?:answer|verdict)\W+)?(yes|no)\b", re.IGNORECASE)
_CLOSING_VERDICT = re.compile(r"\b(yes|no)\W*$", re.IGNORECASE)


class _ExtraCalls:
    """A scorer reports usage only with a score, so that of other calls waits for the next one."""

    def __init__(self) -> None:
        self._waiting: list[Mapping[str, int]] = []

    def count(self, usage: Mapping[str, int]) -> None:
        self._waiting.append(usage)

    def affords(self, prompt: object) -> bool:
        return True

    def take(self) -> Counter[str]:
        waiting, self._waiting = self._waiting, []
        return sum(map(Counter, waiting), Counter())


@frozen(kw_only=True)
class Judge(ModelOptions):
    """1 if a served model answers yes to a question about the text; else 0."""

    question: str = field(default=_SAME_ANSWER)

    @question.validator
    def _shows_the_text(self, attribute: Attribute[str], question: str) -> None:
        if not question.strip():
            raise ValueError("question is blank")
        if "{answer}" in question and "{text}" not in question:
            raise ValueError("a question with {answer} needs {text} too, for the reply to judge")

    def fingerprint(self) -> str:
        """It has the server's own name for the model, which takes one small call to learn."""
        model = self._model
        model.names.clear()
        reply, _ = model.run(model.request(PROBE))
        model.count_extra(read_usage(reply))
        routing = without_credentials([model.dialect.fields, self.extra_headers])
        names = None if self.router else model.names
        facts = self.address.identity, routing, names, self.revision, self.given_allowance
        return json.dumps(["judge", *facts, self._template], sort_keys=True)

    def most_tokens(self, pair: tuple[str, str]) -> tuple[int, int]:
        allowance = self.given_allowance or FIXED_ALLOWANCE
        return most_prompt_tokens(self, self._prompt(*pair)), allowance

    async def __call__(self, text: str, answer: str) -> Arrival:
        # The model's connections belong to its own event loop, and not to the caller's.
        call = self._model.generate(self._prompt(text, answer))
        said, usage, refusal = await asyncio.wrap_future(self._model.dispatcher.submit(call))
        if refusal:
            raise BackendError(f"The judge did not answer. {refusal}")
        if not (verdict := _OPENING_VERDICT.match(said) or _CLOSING_VERDICT.search(said)):
            raise BackendError(
                f"The judge said neither yes nor no, but {abridged.repr(said)}, about "
                f"{abridged.repr(text)}. Reword the question, or choose a stronger model."
            )
        usage += self._extra_calls.take() + Counter(judge_calls=1)
        return Arrival(0, float(verdict[1].lower() == "yes"), usage)

    @property
    def _template(self) -> str:
        frame = "" if "{text}" in self.question else _FRAME
        return frame + self.question + _INSTRUCTION

    def _prompt(self, text: str, answer: str) -> str:
        """In one pass, so that braces in a reply stay as they are."""
        texts = {"text": text, "answer": answer}
        return _PLACEHOLDER.sub(lambda name: texts[name[1]], self._template)

    @cached_property
    def _model(self) -> Model:
        return Model(self, Dialect.wanted(self, chat=True, system=None), self._extra_calls)

    @cached_property
    def _extra_calls(self) -> _ExtraCalls:
        return _ExtraCalls()
