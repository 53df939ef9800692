"""What is wanted of a game: some linear functions of it, and coalitions that bear on them."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from apportion import Estimate, Floats, Masks

from ..bayes.kernel import Kernel
from ..bayes.tuning import Tuning


class Reading(NamedTuple):
    """For one block of quantities. Arrays have a row for each."""

    block: Any
    means: Floats
    errors: Floats
    noise_gains: Floats
    """The errors that noise of variance 1 in each payoff would add."""


class Goal(Protocol):
    """A block of quantities is what a kernel's `index_covariance` takes."""

    tuning: Tuning
    chosen_share: float
    """The share of each round that is chosen by the model. The rest is drawn at random."""

    def draw(self, count: int, rng: Generator) -> Masks:
        """Independent random coalitions. A coalition and its complement are equally likely."""

    def log_chances(self, masks: Masks) -> Floats:
        """Of each coalition in one draw."""

    def kernel(self, learned: Kernel) -> Kernel:
        """One that can take this goal's blocks."""

    def blocks(self, kernel: Kernel) -> list[Any]:
        """The quantities that are worth working out under this kernel."""

    def targets(self, kernel: Kernel, rng: Generator) -> list[Any]:
        """A few that stand for all of those, when coalitions are chosen."""

    def estimate(self, readings: list[Reading], total: Floats) -> Estimate:
        """`total` is v(all) - v(empty)."""


def adding_up(means: Floats, errors: Floats, total: Floats) -> Floats:
    """What is missing goes to the least certain, in one way for all outputs."""
    known = np.nan_to_num(errors)
    shares = ((known / known.max()) ** 2).sum(1) if known.any() else np.ones(len(means))
    return np.asarray(means + np.outer(shares / shares.sum(), total - means.sum(0)))
