"""Conversion paths as a game: a coalition is worth the journeys that lie within it.

Each journey is a small game that needs all of its channels, so any semivalue has a closed form.
"""

from typing import Any

import numpy as np
from attrs import frozen
from scipy import sparse

from apportion import Aggregator, Estimate, Floats, Masks

from ..chances import joining_chances

_CELLS_AT_ONCE = 2**22


@frozen(eq=False)
class Journeys:
    channels: Any
    """A sparse matrix with a row for each distinct set of channels."""
    amounts: Floats

    @classmethod
    def of(cls, masks: Masks, amounts: Floats) -> Journeys:
        return cls(sparse.csr_array(masks).astype(float), amounts)

    def __call__(self, masks: Masks) -> Floats:
        step = _CELLS_AT_ONCE // len(self.amounts) + 1
        blocks = np.split(masks, range(step, len(masks), step))
        return np.concatenate([self.amounts @ (self.channels @ ~b.T == 0) for b in blocks])

    def closed_form(self, aggregator: Aggregator, order: int) -> Estimate:
        n, sizes = self.channels.shape[1], np.diff(self.channels.indptr)

        def shares(members: int) -> Floats:
            """What a channel, or a pair, earns from each journey that it is in."""
            chances = joining_chances(aggregator, max(1, n - members + 1), sizes.max())
            return np.asarray(self.amounts * chances[sizes - members + 2, 2])

        values = (self.channels.T @ shares(1))[:, None]
        if order == 1:
            return Estimate(values, np.zeros_like(values), method="journeys")
        pairs = (self.channels.T @ self.channels.multiply(shares(2)[:, None])).toarray()[..., None]
        return Estimate(values, np.zeros_like(values), pairs, np.zeros_like(pairs), "journeys")
