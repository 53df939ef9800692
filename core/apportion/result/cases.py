"""What a result with cases says about each of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import field, frozen

from ..contracts import Floats, Ints
from ..game.uncertainty import is_settled
from ..labels import as_tuple, single_line
from .parts import as_floats

_LABEL_LENGTH = 80


def _as_counts(counts: Any) -> Ints:
    return np.asarray(counts, int)


@frozen(eq=False)
class CaseValues:
    """Each case's own values, of shape (n, cases). NaN means that it had too few calls."""

    labels: tuple[str, ...] = field(converter=as_tuple)
    values: Floats = field(converter=as_floats)
    std_errors: Floats = field(converter=as_floats)
    calls: Ints = field(converter=_as_counts)
    """How many each case had."""
    answers: tuple[Sequence[str | None], ...] = field(default=(), converter=as_tuple)
    """For generated text, each case's `expected` and `versus`."""

    @property
    def helped(self) -> Ints:
        """For each player, the number of cases where its 95% interval lies above zero."""
        return np.asarray((is_settled(self.values, self.std_errors) & (self.values > 0)).sum(1))

    @property
    def hurt(self) -> Ints:
        return np.asarray((is_settled(self.values, self.std_errors) & (self.values < 0)).sum(1))


def label_of(case: Any, number: int) -> str:
    """Its id or its text. Any other case is known by its position."""
    name = case.get("id", case.get("input")) if isinstance(case, Mapping) else case
    return single_line(name)[:_LABEL_LENGTH] if isinstance(name, str | int) else str(number)
