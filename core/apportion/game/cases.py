"""A game with cases: the same players, and a payoff for each coalition on each case.

A call is a wider mask, with the case's number in extra bits. So a plain `Game` of wide masks
keeps the budget and the ledger, and the store and the workers need not know of cases.
"""

from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from ..contracts import Floats, Ints, Masks
from ..errors import ConfigError
from .game import Game


class CaseEstimate(NamedTuple):
    """What an estimator's `on_cases` yields."""

    values: Floats
    """Shape (n,): the mean over all cases, whether they were called or not."""
    std_errors: Floats
    new_case_errors: Floats
    """For the mean over other cases like these."""
    ends: Floats
    """The mean payoffs of the empty and the grand coalition."""
    case_values: Floats
    """Shape (n, cases), with NaN where the calls say too little."""
    case_errors: Floats
    method: str | None = None


@frozen
class CaseCode:
    """Writes a case's number after a mask of `n` players, and reads it back."""

    n: int
    count: int

    @property
    def bits(self) -> int:
        return (self.count - 1).bit_length()

    def join(self, masks: Masks, cases: Ints) -> Masks:
        # The first player flips the bits, so that both wide ends are ends of the first case.
        digits = (cases[:, None] >> np.arange(self.bits) & 1).astype(bool)
        return np.hstack([masks, digits ^ masks[:, :1]])

    def split(self, wide: Masks) -> tuple[Masks, Ints]:
        numbers = (wide[:, self.n :] ^ wide[:, :1]) @ (1 << np.arange(self.bits))
        return wide[:, : self.n], numbers % self.count


class CaseGame:
    """What `on_cases` sees. The budget counts distinct calls, as a `Game`'s counts coalitions.

    The first batch also pays for the empty and the grand coalition on case 0.
    """

    def __init__(self, wide: Game, code: CaseCode) -> None:
        self._wide, self._code = wide, code
        self.n, self.cases, self.budget, self.watched = (
            code.n,
            code.count,
            wide.budget,
            wide.watched,
        )

    def __call__(self, masks: ArrayLike, cases: ArrayLike) -> Floats:
        """Payoffs of shape (m,) for (m, n) masks, and the number of a case for each."""
        rows, numbers = np.asarray(masks, bool), np.asarray(cases, int)
        is_case = (numbers >= 0) & (numbers < self.cases)
        if rows.shape != (*numbers.shape, self.n) or not is_case.all():
            raise ConfigError("The estimator must give (m, n) masks, and the number of m cases.")
        return self._wide(self._code.join(rows, numbers))[:, 0]

    @property
    def spent(self) -> int:
        return self._wide.spent

    def seen(self) -> tuple[Masks, Ints, Floats]:
        """Each call so far: its coalition, its case and its payoff."""
        wide, payoffs = self._wide.seen()
        return *self._code.split(wide), payoffs[:, 0]
