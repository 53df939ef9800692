"""Users' own functions as backends."""

import inspect
from annotationlib import Format
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from itertools import chain, compress
from numbers import Integral
from typing import Any, NamedTuple

from attrs import field, frozen, validators

from ..config.settings import Config, read_settings
from ..contracts import Arrival, Evaluator, Masks, Partition, Task
from ..errors import CallFailed, ConfigError
from ..game.budget import check_player_count

CALLERS_LOOP: ContextVar[Any] = ContextVar("callers_loop", default=None)
"""Where async functions run, if `aexplain` has said."""

_VECTORIZED_BATCH = 4096
_BATCH = 256
_ASYNC_CONCURRENCY = 8
_at_least_one = validators.optional(validators.ge(1))
_not_negative = validators.optional(validators.ge(0))


class OnCase(NamedTuple):
    """The two arguments of a function that takes a case."""

    input: Any
    case: Any


@frozen
class FunctionBackend:
    """Your own function of one input, sync or async, that gives a number, a vector or text."""

    function: Callable[..., Any]
    """One whose parameters are `question` and `documents` gets those, and no prompt."""
    fingerprint: str | None = None
    """Name everything that changes a reply, and replies are stored."""
    concurrency: int | None = field(default=None, validator=_at_least_one)
    """Calls at once: by default 8 for an async function, and 1 for any other."""
    answer: str | None = None
    """What text replies are compared with; by default, the reply to the whole input."""
    repeats: int | None = field(default=None, validator=_not_negative)
    """Calls to repeat, to measure randomness: by default a few. 0 says that it is not random."""

    @property
    def form(self) -> str | None:
        return "documents" if {"question", "documents"} <= self._parameters.keys() else None

    @property
    def takes_cases(self) -> bool:
        ordered = [p for p in self._parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
        rest = ordered[2 if self.form else 1 :]
        return any(each.default is each.empty or each.name == "case" for each in rest[:1])

    @property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        with suppress(TypeError, ValueError):  # some built-in functions have no signature
            return inspect.signature(self.function, annotation_format=Format.FORWARDREF).parameters
        return {}

    def prepare(self, task: Task) -> Evaluator:
        if self.form and self.form not in task.partition.forms:
            raise ConfigError(
                "The function takes a question and documents, so the input must be like "
                '{"question": ..., "documents": [...]}.'
            )
        return Evaluator(
            self.evaluate, fingerprint=self.fingerprint, answer=self.answer, repeats=self.repeats
        )

    def evaluate(self, inputs: Sequence[Any]) -> Iterator[Arrival]:
        own = self.function
        function = (lambda named: own(**named)) if self.form else own
        if len(inputs) and type(inputs[0]) is OnCase:
            function = (lambda i: own(**i.input, case=i.case)) if self.form else lambda i: own(*i)
        yield from call_each(function, inputs, self.concurrency)


def call_each(
    function: Callable[[Any], Any], inputs: Iterable[Any], concurrency: int | None
) -> Iterator[Arrival]:
    """One call after another, unless the function is async or `concurrency` asks for threads."""
    numbered = enumerate(inputs)
    if concurrency and concurrency > 1 and not inspect.iscoroutinefunction(function):
        yield from _concurrently(function, numbered, concurrency)
        return
    for position, item in numbered:
        try:
            reply = function(item)
        except Exception as error:
            raise CallFailed(position, error) from error
        if type(reply) is not float and inspect.isawaitable(reply):
            limit = concurrency or _ASYNC_CONCURRENCY
            yield from _concurrently(function, numbered, limit, started=(position, reply))
        else:
            yield _arrival(position, reply)


def _concurrently(
    function: Callable[[Any], Any],
    numbered: Iterator[tuple[int, Any]],
    limit: int,
    started: tuple[int, Awaitable[Any]] | None = None,
) -> Iterator[Arrival]:
    """`started` is a first call that showed the function to be async. Else it runs on threads."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from .dispatch import Dispatcher

    async def call(position: int, begin: Callable[[], Any]) -> Arrival:
        try:
            if started:
                reply = begin()
            else:
                reply = await asyncio.wrap_future(threads.submit(copy_context().run, begin))
            return _arrival(position, await reply if inspect.isawaitable(reply) else reply)
        except Exception as error:
            raise CallFailed(position, error) from error

    first = [call(started[0], lambda: started[1])] if started else []
    rest = (call(at, lambda item=item: function(item)) for at, item in numbered)  # type: ignore[misc]
    threads = ThreadPoolExecutor(limit)
    try:
        yield from Dispatcher(loop=CALLERS_LOOP.get()).as_completed(chain(first, rest), limit)
    finally:
        threads.shutdown(wait=False)


def _arrival(position: int, reply: Any) -> Arrival:
    return reply._replace(position=position) if type(reply) is Arrival else Arrival(position, reply)


@frozen
class PlayerSets:
    """The partitioner of `attribute`: the input is the players themselves."""

    vectorized: bool

    def partition(self, source: Sequence[Hashable], backend: object) -> Partition:
        def members(mask: Masks) -> frozenset[Hashable]:
            return frozenset(compress(source, mask.tolist()))

        return Partition(source, None if self.vectorized else members)


@frozen
class Payoff:
    """The backend of `attribute`. Its fields are the keywords that it describes."""

    function: Callable[[Any], Any]
    vectorized: bool = False
    fingerprint: str | None = None
    batch_size: int | None = field(default=None, validator=_at_least_one)
    cheap: bool = False
    repeats: int | None = field(default=None, validator=_not_negative)

    def prepare(self, task: Task) -> Evaluator:
        # A batch is stored as a whole, so a stored game gets smaller ones.
        large = self.vectorized and self.fingerprint is None
        return Evaluator(
            self.function if self.vectorized else FunctionBackend(self.function).evaluate,
            fingerprint=self.fingerprint,
            batch_size=self.batch_size or (_VECTORIZED_BATCH if large else _BATCH),
            cheap=self.cheap,
            repeats=self.repeats,
        )


def function_config(
    payoff: Callable[[Any], Any], players: int | Iterable[Hashable], **keywords: Any
) -> tuple[tuple[Hashable, ...], Config]:
    """The input and the config that `attribute` makes of its arguments."""
    if not callable(payoff):
        raise ConfigError(f"The payoff must be a function, not {type(payoff).__name__}.")
    if for_text := keywords.keys() & {"partitioner", "scorer", "span"}:
        raise ConfigError(f"A payoff function takes no {min(for_text)}: use `explain` for text.")
    names, vectorized = player_names(players), bool(keywords.pop("vectorized", False))
    if not vectorized and len(set(names)) < len(names):
        [(player, _)] = Counter(names).most_common(1)
        raise ConfigError(f"The player {player!r} is named twice, and a set holds it once.")
    backend = {name: keywords.pop(name, None) for name in ("fingerprint", "batch_size", "repeats")}
    backend |= {"kind": Payoff, "function": payoff, "vectorized": vectorized}
    backend |= {"cheap": bool(keywords.pop("cheap", False))}
    return names, Config(backend, read_settings(keywords | {"partitioner": PlayerSets(vectorized)}))


def player_names(players: int | Iterable[Hashable]) -> tuple[Hashable, ...]:
    if isinstance(players, Integral) and not isinstance(players, bool):
        check_player_count(int(players))
        return tuple(range(int(players)))
    if isinstance(players, str) or not isinstance(players, Iterable):
        raise ConfigError(f"Players are a count or a list of names, not {type(players).__name__}.")
    if isinstance(players, Sequence):
        check_player_count(len(players))
    # A set's order differs between processes, and with it every sample would.
    names = sorted(players, key=repr) if isinstance(players, set | frozenset) else players
    labels = tuple(names.tolist() if hasattr(names, "tolist") else names)
    if not all(isinstance(label, Hashable) for label in labels):
        raise ConfigError("Players' names must be hashable, such as strings or tuples.")
    return labels
