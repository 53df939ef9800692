"""What a backend gets for a coalition on a case, and what its reply is compared with."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from ..contracts import Masks, Partition
from ..errors import BackendError, ConfigError
from ..extra_contracts import Question
from ..game.cases import CaseCode
from ..store.keys import Draw, ReplyKeys, digest, extend
from .calls import Calls
from .functions import OnCase
from .generated import GeneratedText
from .replies import name_coalition

PLACEHOLDER = "{input}"
_TEXT_KEYS = "system", "messages", "content", "parts", "text"


def listed_cases(cases: Any) -> Any:
    """An array stays one, so that a vectorized payoff gets an array of its cases."""
    if isinstance(cases, str | bytes | Mapping) or not hasattr(cases, "__iter__"):
        raise ConfigError(f"Cases are a list, not {type(cases).__name__}.")
    if hasattr(cases, "columns"):
        import narwhals

        cases = narwhals.from_native(cases, eager_only=True).rows(named=True)
    elif isinstance(cases, set | frozenset):
        cases = sorted(cases, key=repr)
    if not len(cases := cases if isinstance(cases, np.ndarray) else list(cases)):
        raise ConfigError("There are no cases. Give at least one.")
    return cases


def text_of(case: Any, name: str) -> str | None:
    """A case's `expected` or `versus`. A number or a tool call is written as a model would."""
    given = case.get(name) if isinstance(case, Mapping) else None
    call = given.get("function", given) if isinstance(given, Mapping) else None
    if isinstance(call, Mapping) and call.keys() >= {"name", "arguments"}:
        return f"{call['name']}({text_of(call, 'arguments') or '{}'})"
    if isinstance(given, float) and math.isnan(given):  # a frame's blank cell
        return None
    if given is None or isinstance(given, str):
        return given or None
    return json.dumps(given, ensure_ascii=False, default=str)


def with_case(prompt: Any, case: Any) -> Any:
    """The case's input takes the place of `{input}`, or else follows the prompt."""
    given = case.get("input") if isinstance(case, Mapping) else case
    if not isinstance(given, str | list) or not given:
        raise ConfigError('A case needs an "input": text, or a list of messages.')
    if isinstance(given, str) and _has_placeholder(prompt):
        return _filled(prompt, given)
    if isinstance(prompt, Mapping) and "messages" in prompt:
        return {**prompt, "messages": with_case(prompt["messages"], case)}
    if isinstance(prompt, str) and isinstance(given, str):
        return prompt + "\n" * bool(prompt and not prompt.endswith("\n")) + given
    if isinstance(prompt, str):
        prompt = [{"role": "system", "content": prompt}] if prompt else []
    if not isinstance(prompt, list | tuple) or not all(isinstance(m, Mapping) for m in prompt):
        raise ConfigError("Cases can follow text or messages. Or give a function (input, case).")
    # An example's reply is only emptied when it is absent, in case it is to be continued.
    is_emptied = prompt and prompt[-1].get("content") == "" and not prompt[-1].get("tool_calls")
    turns = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [*(prompt[:-1] if is_emptied else prompt), *turns]


def _has_placeholder(piece: Any) -> bool:
    """In a text, or in a chat's texts, which may lie in lists of parts."""
    if isinstance(piece, Mapping):
        return any(_has_placeholder(piece.get(key)) for key in _TEXT_KEYS)
    if isinstance(piece, list | tuple):
        return any(map(_has_placeholder, piece))
    return isinstance(piece, str) and PLACEHOLDER in piece


def _filled(piece: Any, text: str) -> Any:
    if not _has_placeholder(piece):
        return piece
    if isinstance(piece, Mapping):
        return {
            key: _filled(each, text) if key in _TEXT_KEYS else each for key, each in piece.items()
        }
    if isinstance(piece, str):
        return piece.replace(PLACEHOLDER, text)
    return [_filled(each, text) for each in piece]


def as_question(prompt: Any, case: Any) -> Question:
    answer = text_of(case, "expected") or ""
    return Question(with_case(prompt, case), answer, text_of(case, "versus"))


@frozen(kw_only=True)
class CasePartition(Partition):
    """Its players are the real ones and then the bits of a case's number."""

    own: Partition
    cases: Sequence[Any] = field(eq=False)
    code: CaseCode
    combine: Callable[[Any, Any], Any] = OnCase

    @classmethod
    def of(cls, own: Partition, cases: Any, combine: Callable[[Any, Any], Any]) -> CasePartition:
        code = CaseCode(len(own.players), len(cases))
        players = [*own.players, *(f"case bit {bit}" for bit in range(code.bits))]
        sizes = {"batch_size": own.batch_size}
        parts = {"own": own, "cases": cases, "code": code, "combine": combine}
        return cls(players, own.render, own.segments, **sizes, **parts)  # type: ignore[arg-type]

    def inputs(self, masks: Masks) -> Any:
        if not self.render:
            return masks.copy()
        coalitions, numbers = self.code.split(masks)
        rendered = zip(self.own.inputs(coalitions), numbers.tolist(), strict=True)
        return [self.combine(each, self.cases[number]) for each, number in rendered]

    def on_first_case(self) -> Partition:
        """What a backend is shown while it gets ready."""
        if not (render := self.own.render):
            return self.own
        return evolve(self.own, render=lambda mask: self.combine(render(mask), self.cases[0]))

    def vectorized(self, evaluate: Callable[..., Any]) -> Callable[[Masks], Any]:
        code = self.code
        cases: Any = self.cases  # an array stays one

        def on_cases(wide: Masks) -> Any:
            masks, at = code.split(wide)
            return evaluate(masks, cases[at] if hasattr(cases, "shape") else [cases[i] for i in at])

        return on_cases


class CaseKeys(ReplyKeys):
    """A reply is found by what its case holds, wherever that stands in the list."""

    partition: CasePartition

    def of(self, masks: Masks, draw: Draw = Draw.FIRST, inputs: Any = None) -> list[bytes]:
        if not self.by_mask:
            return super().of(masks, draw, inputs)
        coalitions, numbers = self.partition.code.split(masks)
        keys = ReplyKeys(self.fingerprint, self.partition.own, by_mask=True).of(coalitions, draw)
        return [extend(key, self._digests[at]) for key, at in zip(keys, numbers, strict=True)]

    @cached_property
    def _digests(self) -> list[bytes]:
        cases = self.partition.cases
        return list(map(digest, cases.tolist() if isinstance(cases, np.ndarray) else cases))


class CaseCalls(Calls):
    """Generated text is scored against its own case's answer."""

    partition: CasePartition
    text: GeneratedText | None = None

    def payoffs(self, masks: Masks, draw: Draw = Draw.FIRST) -> Iterator[tuple[Any, Any]]:
        with closing(self.replies(masks, draw)) as replies:
            yield from self.scored(masks, replies)

    def scored(self, masks: Masks, replies: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        if not self.text:
            for delivery in replies:
                if self.form.shape not in ((), (1,)):
                    raise BackendError("With cases, a payoff must be one number, not a vector.")
                yield delivery
            return
        numbers = self.partition.code.split(masks)[1].tolist()
        for batch in self.text.batches(replies):
            # Two cases may have one prompt, and so one reply, but different answers.
            rows = [(row, text) for same, text in batch for row in np.atleast_1d(same)]
            scores = np.zeros(len(rows))
            for name, sign in ("expected", 1), ("versus", -1):
                answers = [text_of(self.partition.cases[numbers[row]], name) for row, _ in rows]
                given = [at for at, answer in enumerate(answers) if answer is not None]
                pairs = [(rows[at][1], str(answers[at])) for at in given]
                scores[given] += sign * self.text.scores(pairs)
            yield from zip((row for row, _ in rows), scores, strict=True)

    def _name(self, mask: Masks) -> str:
        [coalition], [number] = self.partition.code.split(mask[None])
        return f"{name_coalition(self.partition.own.players, coalition)} on cases[{number}]"
