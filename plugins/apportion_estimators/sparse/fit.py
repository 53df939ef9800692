"""A model of some payoffs, read in their own columns and units."""

from functools import cached_property

import numpy as np

from apportion import Aggregator, Floats, Masks

from ..common import ROUNDING, quantised
from ..threads import on_one_thread
from .model import SparseModel
from .prior import Hint

_DEPENDENT = 1e-5  # of the largest singular value: above the rounding of single precision


class SparseFit:
    """Arrays have a column for each of the game's, and are in units of `scale`."""

    def __init__(
        self,
        masks: Masks,
        payoffs: Floats,
        aggregator: Aggregator,
        *,
        has_parts: bool,
        drafts: SparseFit | None = None,
    ) -> None:
        self.masks, self.has_parts = masks, has_parts
        columns = np.flatnonzero(_varies(payoffs, has_parts))
        gains = payoffs - payoffs[0]
        self.scale = float(np.abs(gains[:, columns]).max())
        outputs, self._units = _standardised(gains[:, columns] / self.scale)
        self.mixing = np.zeros((len(columns), payoffs.shape[1]))
        """From the model's outputs to the game's columns."""
        self.mixing[np.arange(len(columns)), columns] = self._units
        if has_parts:
            self.mixing[:, 0] = self._units
        self._columns = columns
        self.drafted = len(drafts.masks) if drafts else 0
        importance = np.round(self._units**2, 7) + 1e-9
        hint = self._hint(drafts) if drafts else None
        self.model = SparseModel(
            masks, outputs, importance, aggregator, in_order=has_parts, hint=hint
        )

    @cached_property
    def values(self) -> Floats:
        values, outputs = self.model.values, self.model.outputs
        # Outputs that are tied, as probabilities that add up to 1 are, get values that are too.
        axes, lengths, _ = np.linalg.svd(outputs, full_matrices=False)
        axes = axes[:, lengths > _DEPENDENT * lengths[0]]
        if axes.shape[1] < min(len(outputs), len(self.masks) - 1):
            values = axes @ (axes.T @ values)
        return np.asarray(values.T @ self.mixing)

    def _hint(self, drafts: SparseFit) -> Hint:
        """The drafts' weights, in the units of this fit's outputs. Those they lack are zero."""
        hint = drafts.model.hint()
        ratios = drafts.mixing[:, self._columns].T * (drafts.scale / self.scale)
        ratios = (ratios / self._units[:, None]).clip(-1e3, 1e3).round(6)
        return hint._replace(means=ratios @ hint.means, variances=ratios**2 @ hint.variances + 1e-9)


@on_one_thread
def fit_to(
    masks: Masks,
    payoffs: Floats,
    aggregator: Aggregator,
    *,
    has_parts: bool,
    drafts: SparseFit | None = None,
) -> SparseFit | None:
    """The rows start with the empty and grand coalitions. None if no payoff has varied."""
    if not _varies(payoffs, has_parts).any():
        return None
    return SparseFit(masks, payoffs, aggregator, has_parts=has_parts, drafts=drafts)


def _varies(payoffs: Floats, has_parts: bool) -> Masks:
    """Which columns there are to fit: those that differ beyond rounding, except a total."""
    differs = np.ptp(payoffs, axis=0) > ROUNDING * np.abs(payoffs).max(0)
    differs[0] &= not has_parts
    return np.asarray(differs)


def _standardised(gains: Floats) -> tuple[Floats, Floats]:
    """A row of mean 0 and spread 1 for each column, and its signed unit."""
    steps, step_sizes = quantised(gains)
    spreads = steps.std(0)
    return ((steps - steps.mean(0)) / spreads).T, spreads * step_sizes
