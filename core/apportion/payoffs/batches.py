"""Takes in a backend's replies to one batch: counts them, checks them and bills them."""

from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..contracts import Arrival, Masks, Reply
from ..errors import BackendError
from .purchases import Deliveries
from .replies import as_numbers

if TYPE_CHECKING:
    from .calls import Calls


class Batch:
    """Some `rows` of the coalitions and their inputs, which the backend got in one call."""

    def __init__(self, calls: Calls, masks: Masks, inputs: Any, rows: slice) -> None:
        self._calls, self._masks, self._inputs, self._rows = calls, masks, inputs, rows
        self._size = rows.stop - rows.start

    def deliveries(self, replies: Any, *, as_array: bool) -> Deliveries:
        """With `as_array`, an array of numbers is delivered whole, which is far quicker."""
        if isinstance(replies, Iterator):
            return self._one_by_one(replies)
        return self._all_at_once(replies, as_array)

    def _one_by_one(self, replies: Any) -> Deliveries:
        arrived = set()
        try:
            for count, reply in enumerate(replies):
                received = self._receive(count, reply)
                arrived.add(received[0])
                yield [received]
        finally:
            if isinstance(replies, Generator):
                replies.close()
        if len(arrived) != self._size:
            raise self._miscount(len(arrived))

    def _all_at_once(self, replies: Any, as_array: bool) -> Deliveries:
        """The whole batch is paid for already, so its good replies are kept before any error."""
        numbers = as_numbers(replies) if as_array and not self._calls.backend.price else None
        if (
            numbers is not None
            and numbers.shape[:1] == (self._size,)
            and np.isfinite(numbers).all()
        ):
            self._calls.checked(numbers[0], self._masks[self._rows.start])
            self._calls.bill.calls += self._size
            yield [(self._rows, numbers.reshape(self._size, -1))]
            return
        if not isinstance(replies, Sequence) and np.ndim(replies):
            replies = np.asarray(replies)
        if isinstance(replies, str) or not isinstance(replies, Sequence | np.ndarray):
            raise self._miscount(f"one {type(replies).__name__}")
        if len(replies) != self._size:
            raise self._miscount(len(replies))
        good, failures = [], []
        for position, reply in enumerate(replies):
            try:
                good.append(self._receive(position, reply))
            except BackendError as failure:
                failures.append(failure)
        yield good
        if failures:
            raise failures[0]

    def _receive(self, position: int, reply: Any) -> tuple[int, Reply]:
        usage = None
        if isinstance(reply, Arrival):
            position, reply, usage = reply
        if not self._rows.start <= (row := self._rows.start + position) < self._rows.stop:
            raise self._miscount("more")
        self._calls.bill.calls += 1
        self._calls.bill.add(self._calls.backend, self._inputs[row], usage)
        return row, self._calls.checked(reply, self._masks[row])

    def _miscount(self, given: object) -> BackendError:
        return BackendError(
            f"The backend must give a payoff for each of {self._size} coalitions, but gave {given}."
        )
