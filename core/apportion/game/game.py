"""The game as an estimator sees it: coalitions in, payoffs out, within a budget."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from attrs import Factory, define, evolve, field
from numpy.typing import ArrayLike

from ..contracts import Aggregator, ClosedForm, Estimate, Floats, Ints, Masks, is_semivalue
from ..errors import ConfigError, Halt, blamed_on
from ..extra_contracts import TableValue
from ..labels import Union
from .ledger import Keys, Ledger, pack, sizes_of, unpack
from .semivalues import exact_estimate

type Source = Callable[[Masks], Floats | Iterator[tuple[Any, Floats | float]]]
"""Gives (m, k) payoffs, or yields (rows of the masks, their payoffs) as they become known."""

_CELLS_AT_ONCE = 2**23
_ROUND_GROWTH = 1.3
_REPEATS_PER_COALITION = 30
_MAX_PLAYERS_SCATTERED = 15  # larger tables come from cheap games, where the order's cost shows
_GOLDEN_SHARE = (5**0.5 - 1) / 2


@define(eq=False, slots=False, kw_only=True)
class Game:
    """Owns the budget, duplicates, chunking and progress.

    The budget counts the distinct coalitions of this run, whether or not the store has them, so
    a warm store never changes an answer. Asking for a coalition again is free. A call that would
    pass the budget pays for nothing and ends the run with the last estimate.
    """

    _source: Source = field(kw_only=False)
    n: int = field(kw_only=False)
    budget: int = field(kw_only=False)
    budget_is_default: bool = False
    """The user named no budget or rule, so an estimator may stop once the values are settled."""
    order: int = 1
    """1 asks for values, 2 for pairs too, and so on."""
    unions: tuple[Union, ...] = ()
    exact_calls: int = Factory(lambda self: 1 << self.n, takes_self=True)
    """The coalitions that exact values need."""
    watched: bool = False
    """Estimates are read along the way, for a stopping rule or a trace."""
    has_parts: bool = False
    """The first column of the payoffs is the total, and the others are the parts of an answer."""
    cheap: bool = False
    """This and `closed_form` are what the backend declared in its `Evaluator`."""
    closed_form: ClosedForm | None = None
    _draft: Callable[[Masks], Floats] | None = None
    draft_cost: float | None = None
    """A draft's cost as a share of a real call's, or None if there are no drafts."""
    _batch_size: int = 2048
    _seconds: float | None = None
    _on_progress: Callable[[int], None] | None = None

    def __attrs_post_init__(self) -> None:
        self._ledger = Ledger(self.n)  # each coalition so far, packed into a key, and its payoffs
        self._ends = pack(np.array([[False] * self.n, [True] * self.n]))
        self._asked = 0
        self._started = time.monotonic()

    def __call__(self, masks: ArrayLike) -> Floats:
        """Payoffs of shape (m, k) for a boolean (m, n) array. A scalar game has k = 1."""
        keys = pack(self._checked(masks))
        self._asked += len(keys)
        # The two ends go with the first batch, so an estimator can refuse before any call.
        wanted = keys if self.spent else np.concatenate([self._ends, keys])
        fresh = self._ledger.unknown(wanted)
        if self.spent + len(fresh) > self.budget:
            raise Halt("budget")
        self._pay(fresh)
        return self._ledger.payoffs.take(self._ledger.find(keys), axis=0)

    def draft(self, masks: ArrayLike) -> Floats:
        """The backend's cheap approximation of `game(masks)`. It may be far off, and is no call."""
        if self._draft is None:
            raise ConfigError("The estimator asked for drafts, and this backend has none.")
        return self._draft(self._checked(masks))

    @property
    def spent(self) -> int:
        """Distinct coalitions evaluated so far."""
        return len(self._ledger)

    @property
    def remaining(self) -> int:
        """New coalitions that may still be asked for, besides the empty and grand ones."""
        return self.budget - max(self.spent, 2)

    @property
    def covers_table(self) -> bool:
        """Whether the budget allows every coalition."""
        return self.budget >= 1 << self.n

    @property
    def is_full(self) -> bool:
        """Whether every coalition has been evaluated."""
        return self.spent == 1 << self.n

    @property
    def knows_ends(self) -> bool:
        return bool((self._ledger.find(self._ends) >= 0).all())

    @property
    def is_idle(self) -> bool:
        """Whether a sampler has gone on far too long with coalitions that are known."""
        return self._asked > _REPEATS_PER_COALITION * self.spent + 10_000

    def ends(self) -> tuple[Floats, Floats]:
        """The payoffs of the empty and the grand coalition, each of shape (k,)."""
        empty, grand = self(unpack(self._ends, self.n))
        return empty, grand

    def seen(self, rows: slice | Ints = slice(None)) -> tuple[Masks, Floats]:
        """Every coalition so far and its payoffs, starting with the empty and grand ones."""
        keys = np.ascontiguousarray(self._ledger.keys[rows])
        return unpack(keys, self.n), self._ledger.payoffs[rows].copy()

    def seen_sizes(self) -> Ints:
        """The size of each coalition in `seen()`, which is far quicker to get."""
        return sizes_of(self._ledger.keys)

    def payoff_range(self) -> Floats:
        """For each column, the largest payoff so far less the smallest."""
        return np.asarray(np.ptp(self._ledger.payoffs, axis=0))

    def knows(self, masks: ArrayLike) -> Masks:
        """Which of these coalitions have been evaluated."""
        return self._ledger.find(pack(self._checked(masks))) >= 0

    def steering_series(self, payoffs: Floats) -> Floats:
        """The one series in (m, k) payoffs that an adaptive estimator should steer by.

        That is their sum, unless the outputs cancel, as class probabilities do.
        """
        if self.has_parts or payoffs.shape[1] == 1:
            return payoffs[:, 0]
        total, spreads = payoffs.sum(1), payoffs.std(0)
        return total if total.std() > 0.1 * spreads.max() else payoffs[:, spreads.argmax()]

    def rounds(self, cost: int = 1, first: int | None = None) -> Iterator[int]:
        """How many samples to draw next, if each takes up to `cost` coalitions, until none fits.

        Unwatched, it offers all that fit at once, which backends batch best. Watched, it starts
        at `first` samples and grows. What duplicates save is offered again.
        """
        drawn, first = 0, first or math.ceil(2 * self.n / cost) + 2
        # A budget that covers the table cannot be passed, so sampling goes on until it is full.
        while (count := self.remaining // cost or (self.covers_table and self.remaining)) > 0:
            if self.watched:
                count = min(count, math.ceil(drawn * (_ROUND_GROWTH - 1)) or first)
            drawn += count
            yield count

    def exact(self, aggregator: Aggregator) -> Estimate:
        """Evaluate the whole table, or what the aggregator needs of it, for exact values."""
        if is_semivalue(aggregator, self.order):
            return exact_estimate(self.table(), aggregator, self.order)
        with blamed_on("aggregator", ConfigError):
            assert isinstance(aggregator, TableValue), "it has no method `exact`"
            given = aggregator.exact(self)
            estimate = given if isinstance(given, Estimate) else Estimate(given)
            return evolve(estimate, std_errors=np.zeros(np.shape(estimate.values)), method="exact")

    def table(self) -> Floats:
        """Evaluate every coalition: the (2 ** n, k) payoffs of `all_coalitions(n)`."""
        if not self.covers_table:
            raise Halt("budget")
        self._pay(self._ledger.unknown(self._ends))
        step = 2**20
        for start in range(0, 2**self.n, step):
            numbers = np.arange(start, min(start + step, 2**self.n))
            if self.n <= _MAX_PLAYERS_SCATTERED or self._seconds:
                # A run that is cut short must have seen every player, which binary order has not.
                numbers = numbers * (round(_GOLDEN_SHARE * 2**self.n) | 1) % 2**self.n
            self._pay(self._ledger.unknown(numbers.astype(self._ends.dtype)))
        table = np.empty_like(self._ledger.payoffs)
        table[self._ledger.keys] = self._ledger.payoffs
        return table

    def _checked(self, masks: ArrayLike) -> Masks:
        array = np.asarray(masks)
        if array.dtype != bool and not np.isin(array, (0, 1)).all():
            raise ConfigError("The estimator called the game with values other than 0 and 1.")
        if array.ndim != 2 or array.shape[1] != self.n:
            raise ConfigError(
                f"The estimator called the game with shape {array.shape}, not (m, {self.n})."
            )
        return array.astype(bool, copy=False)

    def _pay(self, keys: Keys) -> None:
        while len(keys):
            size = self._chunk_size()
            self._pay_chunk(keys[:size])
            keys = keys[size:]

    def _chunk_size(self) -> int:
        size = min(self._batch_size, _CELLS_AT_ONCE // self.n + 1)
        if self._seconds is None:
            return size
        if self.spent < 2:
            return min(size, 2)
        # Chunks are sized to end on time, since calls that are cut short would be lost.
        elapsed = time.monotonic() - self._started + 1e-9
        if elapsed >= self._seconds:
            raise Halt("time")
        fitting = self.spent / elapsed * (self._seconds - elapsed)
        return math.ceil(min(size, 2 * self.spent, fitting))

    def _pay_chunk(self, keys: Keys) -> None:
        """Whatever arrived is kept, even if the rest of the chunk fails."""
        done, arrived, payoffs = np.zeros(len(keys), bool), self.spent, None
        try:
            given = self._source(unpack(keys, self.n))
            for rows, values in given if isinstance(given, Iterator) else [(slice(None), given)]:
                if payoffs is None:
                    payoffs = np.empty((len(keys), np.atleast_1d(values).shape[-1]))
                payoffs[rows], done[rows] = values, True
                if self._on_progress:
                    arrived += done[rows].size
                    self._on_progress(arrived)
        finally:
            if payoffs is not None and done.any():
                kept = slice(None) if done.all() else done
                self._ledger.add(keys[kept], payoffs[kept])
