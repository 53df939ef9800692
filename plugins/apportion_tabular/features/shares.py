"""Lower error from the same predictions, by splitting the background into shares.

A value against the background is the mean of the values against its shares. If all shares see
the same coalitions, their sampling errors are much alike. So each share sees the players in an
order of its own: there is still one design and one solve, but errors are independent and cancel.
"""

import numpy as np
from attrs import evolve, frozen

from apportion import Evaluator, Floats, Ints, Masks, Result, Settings

from .mean_prediction import MeanPrediction

_MAX_SHARES = 10
_MAX_PAYOFFS = 2**23


@frozen(eq=False)
class Shares:
    """A game with the payoff columns of each share side by side."""

    parts: list[MeanPrediction]
    seats: Ints
    """For each share, the position that each player has in its game."""
    outputs: tuple[str, ...]

    def __call__(self, masks: Masks) -> Floats:
        return np.column_stack([part(masks) for part in self.parts])

    def merge(self, result: Result) -> Result:
        """From a result for this game to one for the whole background."""
        (count, n), outputs = self.seats.shape, self.outputs
        weights = np.array([len(part.others) for part in self.parts], float)
        weights /= weights.sum()

        def by_share(array: Floats) -> Floats:
            """Shape (n, outputs, shares), with the players in their own order."""
            return np.moveaxis(array.reshape(n, count, -1)[self.seats.T, np.arange(count)], 1, 2)

        def shaped(array: Floats) -> Floats:
            return array if outputs else array[..., 0]

        # A share whose error is unknown is taken to be like the others.
        variances = np.ma.masked_invalid(by_share(result.std_errors) ** 2).mean(2).filled(np.nan)
        return evolve(
            result,
            values=shaped(by_share(result.values) @ weights),
            std_errors=shaped(np.sqrt(variances * (weights @ weights))),
            base_value=shaped(weights @ np.reshape(result.base_value, (count, -1))),
            grand_value=shaped(np.reshape(result.grand_value, (count, -1))[0]),
            outputs=outputs,
            details={**result.details, "background_shares": count},
        )


def split(whole: Evaluator, n: int, coalitions: int, settings: Settings) -> Shares | None:
    """Shares, if values come from a regression and nothing reads them before they are merged."""
    mean = whole.evaluate
    # With fewer pairs of coalitions than players, shares have a bias in common.
    is_regressed = whole.cheap and not whole.closed_form and 2 * n < coalitions < 1 << n
    is_read = settings.stop or settings.trace or whole.fingerprint is not None
    # Unions and terms name positions, which differ between shares.
    has_sets = settings.order > 1 or settings.unions
    if not is_regressed or is_read or has_sets or not isinstance(mean, MeanPrediction):
        return None
    room = _MAX_PAYOFFS // (coalitions * mean.stack.rows * mean.outputs)
    if (count := min(_MAX_SHARES, len(mean.others), room)) < 2:
        return None
    rng = np.random.default_rng([settings.seed, count])
    seats = np.array([rng.permutation(n) for _ in range(count)])
    parts = [
        evolve(mean, owners=seats[share][mean.owners], others=mean.others[share::count])
        for share in range(count)
    ]
    return Shares(parts, seats, whole.outputs)
