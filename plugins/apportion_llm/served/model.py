"""One sound reply from a served model: whole, without reasoning, and always from the same model."""

import asyncio
import re
import reprlib
from collections import Counter
from collections.abc import Coroutine, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from attrs import evolve

from apportion import BackendError, ConfigError, Dispatcher

from ..conversation import Prompt
from .alignment import Scored
from .options import Json, ModelOptions
from .replies import Completion, read_completion, read_prompt_tokens, read_usage
from .requests import Dialect
from .server import Rejected, Server
from .throttle import backoff
from .tokens import Allowance

PROBE = "Say OK."
CUT_OFF = "Some replies were cut off at max_tokens, and count as far as they got."
RESHAPED = (
    "The server refused blank prompts or turns out of order, so a full stop stood in for the "
    "user's missing text, and turns of one role were joined."
)
_TOO_MANY_TOKENS = re.compile(
    r"max_(completion_|new_)?tokens.*(too large|less than|at most|<=|>)|context (length|window)",
    re.IGNORECASE | re.DOTALL,
)

abridged = reprlib.Repr()
abridged.maxstring = 160


class Meter(Protocol):
    """Keeps account of the calls whose replies are no payoffs."""

    def count(self, usage: Mapping[str, int], /) -> None: ...

    def affords(self, prompt: Any, /) -> bool: ...


class Generated(NamedTuple):
    text: str
    usage: Counter[str]
    refusal: str | None = None
    """With a refusal, the text is empty."""


class Echoed(NamedTuple):
    tokens: Scored
    usage: Counter[str]
    is_empty: bool


class OverBudget(ConfigError):
    """The cap on cost has no room for a call that the plan did not have."""


class Model:
    """Its coroutines run on its own `dispatcher`."""

    def __init__(self, options: ModelOptions, dialect: Dialect, meter: Meter) -> None:
        self.server, self.dialect = Server(options), dialect
        self.may_adapt = True
        """Whether the dialect may still change, which it must not once replies are stored."""
        self.names: list[str] = []
        """What the server has called the model that answered."""
        self.reasons = False
        self.most_completion_tokens = 0
        self.notes: list[str] = []
        self._options, self._meter = options, meter
        self._allowance = Allowance(options)
        self._begins_in_reasoning = False
        self._answered: Prompt | None = None
        """The shortest prompt that has got some text."""

    @cached_property
    def dispatcher(self) -> Dispatcher:
        return Dispatcher(self.server.close)

    def run[T](self, call: Coroutine[Any, Any, T]) -> T:
        return self.dispatcher.run(call)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def count_extra(self, usage: Counter[str]) -> None:
        self._meter.count(usage + Counter(setup_calls=1))

    def require_room(self, prompt: Prompt) -> None:
        if not self._meter.affords(prompt):
            raise OverBudget(
                "The budget's cost has no room for the most that the next call could cost. Raise "
                "it, or lower max_tokens, and run again: what was paid for is kept."
            )

    async def generate(self, prompt: Prompt, *, is_answer: bool = False) -> Generated:
        """An empty reply counts only if it comes again once the server is seen to give text."""
        failures, was_sound = 0, False
        while True:
            reply, allowance = await self.request(prompt)
            completion, usage = read_completion(reply), read_usage(reply)
            self.reasons |= completion.has_reasoning
            self._begins_in_reasoning |= completion.began_in_reasoning
            if completion.refusal:
                return Generated("", usage, self._no_text(prompt, completion.refusal))
            if completion.is_cut_off and self.dialect.chat:
                text = completion.text or ""
                if self._allowance.grow(allowance, text, is_answer=is_answer):
                    self._discard(usage, prompt)
                    continue
            if not completion.fault and (was_sound or completion.is_cut_off or completion.has_text):
                return Generated(self._final_text(prompt, completion, allowance), usage)
            self._discard(usage, prompt)
            was_sound = not completion.fault and await self._gives_text()
            if not was_sound:
                fault = completion.fault or "its replies are empty, to other prompts too"
                await self._wait_for_healing(prompt, fault, failures)
                failures += 1

    async def echo(self, prompt: Prompt, answer: str, *, may_be_empty: bool = False) -> Echoed:
        """The tokens of the prompt and the answer; none from a sound server that cannot score."""
        failures = 0
        while True:
            # Scoring needs no generation, but to some servers an allowance of 0 means no limit.
            reply, _ = await self.request(prompt, answer, allowance=1)
            completion, usage = read_completion(reply), read_usage(reply)
            tokens = read_prompt_tokens(reply, chat=self.dialect.chat)
            is_empty = not (completion.has_text or completion.is_cut_off or completion.refusal)
            if tokens or not (completion.fault or (is_empty and not may_be_empty)):
                return Echoed(tokens, usage, is_empty and not tokens)
            self._discard(usage, prompt)
            await self._wait_for_healing(prompt, completion.fault or "its reply is empty", failures)
            failures += 1

    async def request(
        self, prompt: Prompt, answer: str | None = None, allowance: int | None = None
    ) -> tuple[Json, int]:
        """A reply and its allowance. Rejected requests cost nothing, so other forms are tried."""
        while True:
            dialect = self.dialect
            tokens = allowance or self._allowance.tokens(dialect)
            try:
                reply = await self.server.post(dialect.path, dialect.body(prompt, tokens, answer))
            except Rejected as error:
                if _TOO_MANY_TOKENS.search(str(error)):
                    if not allowance and self._allowance.shrink(tokens):
                        continue
                elif self.may_adapt and self._adapt(str(error)):
                    continue
                elif (nearest := dialect.conforming(prompt)) != prompt:
                    prompt = nearest
                    self.note(RESHAPED)
                    continue
                if prompt is not PROBE:
                    error.args = (f"{error}\nThe prompt was {abridged.repr(prompt)}",)
                raise
            self._check_name(reply)
            used = read_usage(reply)["completion_tokens"]
            self.most_completion_tokens = max(self.most_completion_tokens, used)
            return reply, tokens

    def _adapt(self, complaint: str) -> bool:
        """Ollama reads only max_tokens, and reasoning models refuse it, so it is tried first."""
        dialect, fields = self.dialect, dict(self.dialect.fields)
        if "max_completion_tokens" in complaint and dialect.limit_field == "max_tokens":
            self.dialect = evolve(dialect, limit_field="max_completion_tokens")
        elif "temperature" in complaint and fields.pop("temperature", None) == 0:
            self.dialect = evolve(dialect, fields=fields)
        return self.dialect is not dialect

    def _check_name(self, reply: Json) -> None:
        name = str(reply.get("model") or "")
        if name and name not in self.names:
            if self.names and not self._options.router:
                raise self.server.error(
                    f"answered with the model {self.names[0]!r} and then with {name!r}, whose "
                    "reply was not kept. Run it again to explain the new model. If this name "
                    "stands for several models on purpose, set the option router to true."
                )
            self.names.append(name)

    def _final_text(self, prompt: Prompt, completion: Completion, allowance: int) -> str:
        if completion.is_cut_off:
            # Where the template opens the reasoning, only its closing tag tells it from an answer.
            is_reasoning = self._begins_in_reasoning and not completion.has_reasoning
            if is_reasoning or not completion.text:
                problem = f"its {allowance:,} tokens ran out first, perhaps on reasoning"
                raise BackendError(self._no_text(prompt, f"{problem}. Raise max_tokens"))
            self.note(CUT_OFF)
        if completion.has_text:
            self._answered = min(self._answered or prompt, prompt, key=lambda p: len(str(p)))
        return completion.text or ""

    async def _gives_text(self) -> bool:
        prompt = PROBE if self._answered is None else self._answered
        reply, _ = await self.request(prompt)
        self._discard(read_usage(reply), prompt)
        completion = read_completion(reply)
        return not completion.fault and (completion.has_text or completion.has_reasoning)

    def _discard(self, usage: Counter[str], next_prompt: Prompt) -> None:
        self.count_extra(usage)
        self.require_room(next_prompt)

    async def _wait_for_healing(self, prompt: Prompt, fault: str, failures: int) -> None:
        if failures >= self._options.max_retries:
            raise BackendError(self._no_text(prompt, fault))
        await asyncio.sleep(backoff(failures))

    def _no_text(self, prompt: Prompt, reason: str) -> str:
        reason = self.server.quote(reason).rstrip(".")
        return str(self.server.error(f"gave no text for {abridged.repr(prompt)}: {reason}."))
