"""When a run on the default budget has learned enough."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from apportion import Estimate, Floats

from .tuning import TUNING


class Progress(NamedTuple):
    """The values and errors that a run is judged by."""

    values: Floats
    errors: Floats
    rows: int
    has_parts: bool
    taken_out: Sequence[Floats]
    """The values of each set of substitutes that was subtracted from the game."""

    @classmethod
    def of(
        cls, estimate: Estimate, rows: int, has_parts: bool, taken_out: Sequence[Floats] = ()
    ) -> Progress:
        assert estimate.std_errors is not None
        known = ~np.isnan(estimate.std_errors).any(0)
        values, errors = np.array([estimate.values, np.where(known, estimate.std_errors, 0)])
        values, errors, *sets = (judged(x, has_parts) for x in (values * known, errors, *taken_out))
        return cls(values, errors, rows, has_parts, sets)

    def is_clear(self, slack: float = 1) -> bool:
        """Whether no error is large beside the strong players. The fewer they are, the sooner."""
        # Substitutes share one effect, which would seem weak if each were judged alone.
        sizes = [np.hypot.reduce(members, None) for members in self.taken_out]
        n, largest = len(self.values), max([np.abs(self.values).max(), *sizes])
        if not largest or self.rows < least_rows(n):
            return False
        values, errors = self.values / largest, self.errors / largest
        merged = [np.linalg.norm(each.sum(0) / largest) for each in self.taken_out]
        sets = np.maximum(np.divide(sizes, largest), np.divide(merged, TUNING.merged_into**0.5))
        tolerance = slack * TUNING.tolerance
        # Each further call buys less, so a long run asks for a little less.
        tolerance *= max(self.rows / usual_rows(n), 1) ** TUNING.patience
        strong = (np.abs(values) > TUNING.strong).any(1).mean()
        tolerance *= (TUNING.few / max(strong, TUNING.few)) ** 2
        tolerance *= min(n / (TUNING.long_context if self.has_parts else TUNING.long_game), 1)
        return bool(
            strong <= 2 * TUNING.few
            and errors.max() <= tolerance
            and np.linalg.norm(errors)
            <= TUNING.all_errors * tolerance * math.hypot(np.linalg.norm(values), *sets)
        )

    def bears_out(self, earlier: Progress | None) -> bool:
        """Whether both are clear, and the rows in between moved no value beyond its error."""
        if earlier is None or earlier.rows == self.rows:
            return False
        has_held = (np.abs(self.values - earlier.values) <= 3 * earlier.errors).all()
        return bool(has_held) and self.is_clear() and earlier.is_clear()


def judged(columns: Floats, has_parts: bool) -> Floats:
    """The whole answer's, or every output's."""
    return columns[..., :1] if has_parts else columns


def least_rows(n: int) -> int:
    return math.ceil(TUNING.least_rows * math.log2(n))


def usual_rows(n: int) -> int:
    """What a default run takes where the sources are clear."""
    return math.ceil(TUNING.usual_rows * math.log2(n))
