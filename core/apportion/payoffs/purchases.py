"""Pays for each distinct input once, stores each reply as it arrives, and keeps the bill."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from threading import Lock
from typing import Any

from attrs import define, field

from ..contracts import Reply
from ..errors import Halt
from ..registry.adapters import Callee
from ..store.store import Store

type Deliveries = Generator[list[tuple[Any, Any]]]
"""Lists of (position, reply) that arrive together."""


@define
class Purchases:
    """Replies by key: those of this run, and behind them any in the store."""

    store: Store | None
    scope: bytes
    known: dict[bytes, Reply] = field(factory=dict)

    def fetch(
        self, keys: Sequence[bytes], buy: Callable[[list[int]], Deliveries]
    ) -> Generator[tuple[list[int], Reply]]:
        """Yield (the rows of one key, its reply). `buy` gets the first row of each unknown key."""
        rows: dict[bytes, list[int]] = {}
        for row, key in enumerate(keys):
            rows.setdefault(key, []).append(row)
        if self.store:
            self.known |= self.store.get([k for k in rows if k not in self.known], self.scope)
        yield from ((rows[key], self.known[key]) for key in rows if key in self.known)
        if not (new := [key for key in rows if key not in self.known]):
            return
        with closing(buy([rows[key][0] for key in new])) as deliveries:
            for delivery in deliveries:
                replies = {new[position]: reply for position, reply in delivery}
                if self.store:
                    self.store.put(replies.items(), self.scope)
                self.known |= replies
                yield from ((rows[key], reply) for key, reply in replies.items())


@define
class Bill:
    """What a run has used, and whether it can afford more."""

    cap: float | None = None
    calls: int = 0
    drafts: int = 0
    usage: Counter[str] = field(factory=Counter)
    cost: float | None = None
    kept_calls: int = 0
    """Batches leave room for so many further calls, in which a backend confirms its model."""
    _reserved: float = 0
    """The most that the calls in flight can cost."""
    _lock: Lock = field(factory=Lock)

    def affords(self, callee: Callee, item: Any) -> bool:
        spoken_for = (self.cost or 0) + self._reserved
        return self.cap is None or spoken_for + _most_cost(callee, item) <= self.cap

    def batches(self, callee: Callee, inputs: Sequence[Any]) -> Iterator[slice]:
        """Runs of inputs that cannot pass the cap. When not even one is left, the run ends."""
        start = 0
        while self.cap is not None and start < len(inputs):
            stop, self._reserved = start, self.kept_calls * _most_cost(callee, inputs[start])
            while stop < len(inputs) and self.affords(callee, inputs[stop]):
                self._reserved += _most_cost(callee, inputs[stop])
                stop += 1
                if 2 * self._reserved > self.cap - (self.cost or 0):
                    break  # The rest is for calls that the backend has to make again.
            if stop == start:
                self._reserved = 0
                raise Halt("cost")
            yield slice(start, stop)
            start, self._reserved = stop, 0
        if start < len(inputs):
            yield slice(0, len(inputs))

    def add(self, callee: Callee, item: Any, usage: Mapping[str, int] | None) -> None:
        """A call that counts no tokens is taken to have cost the most that it could."""
        if usage or callee.price:
            with self._lock:
                self.usage.update(usage := usage or {})
                if price := callee.price:
                    cost = price.of(usage) if "prompt_tokens" in usage else _most_cost(callee, item)
                    self.cost = (self.cost or 0) + cost


def _most_cost(callee: Callee, item: Any) -> float:
    price, most_tokens = callee.price, callee.most_tokens
    return price.of_tokens(*most_tokens(item)) if price and most_tokens else 0.0
