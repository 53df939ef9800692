"""Small calls that find out what a server does. It may answer 200 and ignore what it is sent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from attrs import evolve

from apportion import ConfigError

from ..conversation import Message, Prompt, messages_of
from .alignment import Unscorable, split_answer
from .memory import Memory, describe
from .model import PROBE, Echoed, Model
from .options import SHORT_ALLOWANCE, Json, ModelOptions
from .replies import read_completion, read_usage
from .requests import Dialect, parts_of
from .server import Rejected, Unavailable

_PROBE_ANSWER = "OK then"
_PADDING = f"{PROBE} " * 4
_STARTED_REPLY = [{"role": "user", "content": PROBE}, {"role": "assistant", "content": "OK"}]
_TOKENS_IN_OK = 2


class Probes:
    """What they find is remembered, so each is paid for once."""

    def __init__(
        self,
        options: ModelOptions,
        model: Model,
        memory: Memory,
        see_server_answer: Callable[[], object],
    ) -> None:
        self._see_server_answer = see_server_answer
        self._options, self._model, self._memory = options, model, memory
        self.first_names: list[str] = []
        """What the server called the model when it was first probed."""
        self._probe_tokens: int | None = None

    def settle_dialect(self, chat: bool | None) -> None:
        """Give the model a dialect that the server takes."""
        model, wanted, options = self._model, self._model.dialect, self._options

        def negotiate() -> Json:
            try:
                reply = self._send(PROBE)
            except Rejected as error:
                if chat is not None or not (error.status == 404 or "template" in str(error)):
                    raise
                model.dialect = evolve(wanted, chat=False)
                try:
                    reply = self._send(PROBE)
                except Rejected:
                    raise error from None
            self._probe_tokens = read_usage(reply)["prompt_tokens"]
            # Only the fields' names are kept, since their values may be keys.
            taken = {*model.dialect.fields.keys() & {"temperature"}, model.dialect.limit_field}
            return {
                "dialect": {"chat": model.dialect.chat, "fields": sorted(taken)},
                "models": model.names,
                "reasons": read_completion(reply).has_reasoning,
            }

        facts = chat, describe(wanted, options.fields), options.max_tokens
        found = self._memory.remember(self._memory.name("dialect", *facts), negotiate)
        taken, fields = found["dialect"]["fields"], dict(wanted.fields)
        if "temperature" not in taken:
            fields.pop("temperature", None)
        limit = "max_completion_tokens" if "max_completion_tokens" in taken else "max_tokens"
        model.dialect = Dialect(found["dialect"]["chat"], wanted.system, fields, limit)
        model.reasons = found.get("reasons", False)
        self.first_names = found["models"]

    def can_score(self, dialect: Dialect, *, afresh: bool = False) -> bool:
        def echo() -> Echoed:
            with self._speaking(dialect):
                echoed = self._model.run(self._model.echo(PROBE, _PROBE_ANSWER, may_be_empty=True))
            self._model.count_extra(echoed.usage)
            return echoed

        def probe() -> bool:
            try:
                if (echoed := echo()).is_empty:  # An outage must not be remembered as a "no".
                    self._see_server_answer()
                    echoed = echo()
                split_answer(_PROBE_ANSWER, echoed.tokens)
            except Rejected, Unscorable:
                return False
            except Unavailable as error:
                if error.status != 500:
                    raise
                # Some servers crash on a field that they do not know. One that is down fails again.
                self._send(PROBE)
                return False
            return True

        described = describe(dialect, dialect.fields | {dialect.limit_field: 1})
        name = self._memory.name("scores", described)
        return probe() if afresh else bool(self._memory.remember(name, probe))

    def require_continuation(self, started: Message) -> None:
        """A server that opens a new turn after the started reply counts more tokens for it."""
        dialect = self._model.dialect
        chat = [_STARTED_REPLY[0], {**started, **_STARTED_REPLY[1]}]

        def probe() -> bool:
            tokens = self._prompt_tokens(chat)
            if tokens - self._prompt_tokens(PROBE) <= _TOKENS_IN_OK:
                return True
            # A template may put more before a reply, such as empty reasoning.
            with self._speaking(evolve(dialect, continues=False)):
                if tokens < self._prompt_tokens(chat):
                    return True
            raise ConfigError(_cannot_continue("it opens a new turn instead"))

        try:
            self._memory.remember(self._memory.name("continues", self._options.model), probe)
        except Rejected as error:
            raise ConfigError(_cannot_continue(str(error))) from None

    def require_whole_prompt(self, prompt: Prompt, tokens: int) -> None:
        """Ollama drops the start of a long prompt, or its oldest turns, and gives no sign.

        So a few words are put at that start. If the count of tokens does not rise, they were lost.
        """

        def probe() -> bool:
            try:
                padded = self._prompt_tokens(_padded(prompt))
            except Rejected:  # It refuses what is too long, and so cuts nothing.
                return True
            # Counted again, in case this server leaves out the tokens that it has cached by now.
            if 0 < padded <= tokens and padded <= self._prompt_tokens(prompt):
                raise self._model.server.error(
                    f"cuts the prompt to fit its context: it read {tokens:,} tokens, and no more "
                    "of a longer prompt. Removing text would bring other text into view. Give "
                    "the model a longer context (for Ollama, start it with OLLAMA_CONTEXT_LENGTH "
                    "set), or shorten the input."
                )
            return True

        # A count that is no higher than the probe's is of a short prompt, or is not a real one.
        if tokens and tokens > self._least_tokens(tokens):
            facts = self._options.model, self._model.dialect.system, prompt, tokens
            self._memory.remember(self._memory.name("read whole", *facts), probe)

    def _least_tokens(self, tokens: int) -> int:
        """The probe's tokens, without a system message that may itself have been cut."""
        dialect = self._model.dialect
        system = dialect.system if len((dialect.system or "").split()) < tokens / 2 else None

        def probe() -> int:
            if self._probe_tokens is not None and system == dialect.system:
                return self._probe_tokens
            with self._speaking(evolve(dialect, system=system)):
                return self._prompt_tokens(PROBE)

        facts = describe(evolve(dialect, system=system), dialect.fields)
        return int(self._memory.remember(self._memory.name("probe tokens", facts), probe))

    def _prompt_tokens(self, prompt: Prompt) -> int:
        """Reasoning models answer a short allowance with an error, so they get the usual one."""
        is_short = self._model.dialect.limit_field == "max_tokens"
        allowance = min(self._options.given_allowance or SHORT_ALLOWANCE, SHORT_ALLOWANCE)
        return read_usage(self._send(prompt, allowance if is_short else None))["prompt_tokens"]

    def _send(self, prompt: Prompt, allowance: int | None = None) -> Json:
        self._model.require_room(prompt)
        reply, _ = self._model.run(self._model.request(prompt, allowance=allowance))
        self._model.count_extra(read_usage(reply))
        return reply

    @contextmanager
    def _speaking(self, dialect: Dialect) -> Iterator[None]:
        usual, self._model.dialect = self._model.dialect, dialect
        try:
            yield
        finally:
            self._model.dialect = usual


def _padded(prompt: Prompt) -> Prompt:
    if isinstance(prompt, str):
        return _PADDING + prompt
    messages = messages_of(prompt)
    at = next((at for at, m in enumerate(messages) if m["role"] != "system"), 0)
    content: Any = messages[at].get("content") or ""
    if isinstance(content, str):
        content = _PADDING + content
    else:
        content = [{"type": "text", "text": _PADDING}, *parts_of(messages[at])]
    messages[at] = {**messages[at], "content": content}
    return {**prompt, "messages": messages} if isinstance(prompt, dict) else messages


def _cannot_continue(reason: str) -> str:
    return (
        "The chat ends in the start of the assistant's reply, and this server cannot continue "
        "one. Remove that message, or pass it as the answer if it is the reply to explain. "
        f"The cause: {reason}"
    )
