"""The interventional game: a model's mean prediction, with absent columns from the background."""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import frozen

from apportion import BackendError, Floats, Ints, Masks

from ..alignment import index_conflict
from .containers import from_tensor, rows_of
from .mixtures import Stack


def is_multi_label(reply: Any) -> bool:
    """scikit-learn gives a table of probabilities for each label."""
    return isinstance(reply, list) and bool(reply) and all(np.ndim(part) == 2 for part in reply[:1])


def shown_classes(count: int) -> range:
    """Of one label among several. For yes or no, the chance of yes says it all."""
    return range(1 if count == 2 else 0, count)


@frozen(eq=False)
class Model:
    """A prediction function whose replies are checked."""

    predict: Callable[[Any], Any]
    rows_at_once: int

    def __call__(self, table: Any) -> Floats:
        """Shape (rows, outputs)."""
        count, given = table.shape[0], self.predict(table)
        if conflict := index_conflict(given, table):
            raise BackendError(
                f"The index of the predictions is not that of the rows: {conflict}. "
                "The model must keep the rows' order."
            )
        if is_multi_label(given):
            given = np.hstack([part[:, shown_classes(part.shape[1])] for part in given])
        reply = np.asarray(given.toarray() if hasattr(given, "toarray") else from_tensor(given))
        if reply.dtype.kind not in "biuf":
            raise BackendError(
                f"The model must predict numbers, not {reply.ravel()[:1].tolist()}. "
                "For a classifier, explain predict_proba or decision_function."
            )
        if reply.shape[:1] != (count,) or not reply.size:
            raise BackendError(f"The model gave shape {reply.shape} for {count} rows.")
        return reply.reshape(count, -1).astype(float, copy=False)

    def in_batches(self, table: Any, rows: Ints | None = None) -> Floats:
        """The predictions for a table, or for some of its rows."""
        rows = np.arange(table.shape[0]) if rows is None else rows
        parts = np.split(rows, range(self.rows_at_once, len(rows), self.rows_at_once))
        return np.concatenate([self(rows_of(table, part)) for part in parts])


@frozen(eq=False)
class MeanPrediction:
    """Payoffs with a column for each row and output."""

    model: Model
    stack: Stack
    owners: Ints
    outputs: int
    others: Ints
    """The rows of the stack to average over."""
    is_random: bool
    known: Floats | None = None
    """The predictions for the stack, if they have been made."""

    def _unmixed(self, rows: Ints) -> Floats:
        if self.known is None:
            return self.model.in_batches(self.stack.data, rows)
        return self.known[rows]

    def __call__(self, masks: Masks) -> Floats:
        stack, kept = self.stack, masks[:, self.owners]
        own, others = np.arange(stack.rows), self.others
        payoffs = np.zeros((len(masks), stack.rows, self.outputs))
        # The two ends need no mixing, and the grand payoff is then the prediction to the last bit.
        # A random model's are averaged like the rest, so that all payoffs are as noisy.
        empty, grand = ~kept.any(1) & (not self.is_random), kept.all(1) & (not self.is_random)
        if empty.any():
            each = self._unmixed(others)
            payoffs[empty] = each[0] + (each - each[0]).mean(0)  # exact if all are equal
        if grand.any():
            payoffs[grand] = self._unmixed(own)
        mixed, at_once = np.flatnonzero(~empty & ~grand), self.model.rows_at_once
        jobs, step = len(mixed) * stack.rows, max(1, at_once // len(others))
        for start in range(0, jobs, step):
            coalitions, rows = np.divmod(np.arange(start, min(start + step, jobs)), stack.rows)
            for first in range(0, len(others), at_once):
                table = stack.mix(kept[mixed[coalitions]], rows, others[first : first + at_once])
                replies = self.model(table).reshape(len(rows), -1, self.outputs)
                payoffs[mixed[coalitions], rows] += replies.sum(1) / len(others)
        return payoffs.ravel() if payoffs[0].size == 1 else payoffs.reshape(len(masks), -1)
