"""From coalitions to payoffs: render each, call the backend, and check its reply."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np

from ..contracts import Evaluator, Floats, Masks, Partition, Reply
from ..errors import ApportionError, BackendError, CallFailed, blamed_on
from ..registry.adapters import AdaptedBackend
from ..store.keys import Draw, ReplyKeys
from ..store.store import Store
from .batches import Batch
from .purchases import Bill, Deliveries, Purchases
from .replies import BadReply, ReplyForm, name_coalition


class Calls:
    """A game's source of payoffs.

    `keys` names each input, `purchases` looks those up in the store and has `_buy` call the backend
    for the rest, `bill` counts the cost, and `form` checks that all replies have one shape.
    """

    def __init__(
        self,
        backend: AdaptedBackend,
        evaluator: Evaluator,
        partition: Partition,
        form: ReplyForm,
        keys: ReplyKeys,
        store: Store | None,
        bill: Bill,
    ) -> None:
        self.backend, self.evaluator, self.partition = backend, evaluator, partition
        self.form, self.keys, self.store, self.bill = form, keys, store, bill
        self.to_payoffs: Callable[[Iterator[Any]], Iterator[Any]] = form.to_payoffs
        """From (rows, reply) to (rows, payoff). For generated text, a scorer takes its place."""

    @cached_property
    def purchases(self) -> Purchases:
        return Purchases(self.store, self.keys.scope)

    def payoffs(self, masks: Masks, draw: Draw = Draw.FIRST) -> Iterator[tuple[Any, Any]]:
        """Yield (rows of `masks`, their payoffs) as they become known."""
        with closing(self.replies(masks, draw)) as replies:
            yield from self.to_payoffs(replies)

    def replies(self, masks: Masks, draw: Draw = Draw.FIRST) -> Generator[Any]:
        """Yield (rows, their reply). Another `draw` asks again for the same inputs."""
        inputs = self.partition.inputs(masks)
        if self.keys.by_mask and not self.store:
            # The game has removed duplicates already, and a key for each would slow a cheap game.
            with closing(self._buy(masks, inputs, as_array=True)) as deliveries:
                for delivery in deliveries:
                    yield from delivery
            return

        def buy(rows: list[int]) -> Deliveries:
            some = inputs[rows] if isinstance(inputs, np.ndarray) else [inputs[at] for at in rows]
            return self._buy(masks[rows], some, as_array=False)

        with closing(self.purchases.fetch(self.keys.of(masks, draw, inputs), buy)) as fetched:
            yield from ((rows, self.checked(reply, masks[rows[0]])) for rows, reply in fetched)

    def drafts(self, masks: Masks) -> Floats:
        """For `Game.draft`. They are stored too, so that a resumed run chooses the same way."""

        def buy(rows: list[int]) -> Deliveries:
            assert self.evaluator.draft is not None
            with blamed_on("backend's draft", BackendError):
                drafts = np.reshape(self.evaluator.draft(masks[rows]), (len(rows), -1))
            self.bill.drafts += len(rows)
            yield list(enumerate(np.nan_to_num(drafts.astype(float), posinf=0, neginf=0)))

        keys = self.keys.of(masks, Draw.DRAFT)
        found = {keys[rows[0]]: draft for rows, draft in self.purchases.fetch(keys, buy)}
        return self.form.with_total(np.array([found[key] for key in keys]))

    def _buy(self, masks: Masks, inputs: Any, *, as_array: bool) -> Deliveries:
        for rows in self.bill.batches(self.backend, inputs):
            try:
                replies = self.evaluator.evaluate(inputs[rows])
                yield from Batch(self, masks, inputs, rows).deliveries(replies, as_array=as_array)
            except ApportionError:
                raise
            except Exception as error:
                cause, where = error, ""
                if isinstance(error, CallFailed):
                    cause, where = error.cause, f" on {self._name(masks[rows][error.position])}"
                raise BackendError(
                    f"The backend failed{where}: {type(cause).__name__}: {cause}"
                ) from cause

    def checked(self, reply: Any, mask: Masks) -> Reply:
        try:
            return self.form.check(reply)
        except BadReply as problem:
            raise BackendError(f"For {self._name(mask)}, the backend gave {problem}.") from None

    def _name(self, mask: Masks) -> str:
        return name_coalition(self.partition.players, mask)
