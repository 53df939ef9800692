"""Measures a payoff's randomness, so that it does not pass for attribution."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ..contracts import Floats, Ints, Reply
from ..errors import BackendError, Halt, StoreError
from ..game.game import Game
from ..game.semivalues import top_order_terms
from ..game.uncertainty import ROUNDING, student_factor
from ..store.keys import Draw
from .calls import Calls

_ROWS_FITTED = 256
_ENOUGH_FOR_A_LEVEL = 4
_IS_NOT_RANDOM = "If it is not random, say so with repeats=0."


class Noise:
    """Repeats a few calls when it is first asked for the level, on the coalitions seen by then."""

    def __init__(self, calls: Calls, game: Game, repeats: int) -> None:
        # The model's own answer was a draw too, and has used up one of the repeats.
        self._answer_draws = repeats > 0 and calls.form.is_text and calls.evaluator.answer is None
        self._calls, self._game, self.repeats_left = calls, game, repeats - self._answer_draws
        self.rows: list[int] = []
        """The repeated coalitions, as rows of `game.seen()`."""
        self.differences: list[Floats] = []
        """For each of those, the first payoff less the second."""

    @classmethod
    def of(cls, calls: Calls, game: Game, repeated: Sequence[tuple[int, Reply]]) -> Noise:
        """From the second replies that a stored run got for some of its rows."""
        noise = cls(calls, game, 0)
        for row, second in calls.to_payoffs(iter(repeated)):
            first = game.seen(np.array([row]))[1]
            noise.rows.append(row)
            noise.differences.append(_without_rounding(first - second, first)[0])
        return noise

    def level(self) -> Floats:
        """The standard deviation of each column to allow for, or NaN where nothing shows it."""
        if self.repeats_left:
            self._repeat()
        game = self._game
        if self.rows:
            level = self._measured() * student_factor(len(self.rows))
            if level.any():
                bound = self._misfit()[2]
                # A handful of repeats shows that there is noise, but hardly how much.
                is_rough = (len(self.rows) < _ENOUGH_FOR_A_LEVEL) & np.isfinite(bound) & (level > 0)
                level = np.where(is_rough, bound, np.minimum(level, bound))
        elif game.is_full:
            table = game.table()
            terms = _without_rounding(top_order_terms(table), table)
            level = np.hypot.reduce(terms, 0) / len(terms) ** 0.5 * student_factor(len(terms))
        else:
            return np.full(1, np.nan)
        if self._calls.form.is_text:
            level = np.maximum(level, self._rare_changes())
        return np.asarray(level)

    def reported(self) -> float | None:
        """The first column's standard deviation between calls, for the metrics."""
        return float(self._measured()[0]) if self.rows else None

    def notes(self) -> Iterator[str]:
        if self._calls.form.is_text and self.rows and not self._measured().any():
            yield (
                f"{len(self.rows)} repeated calls agreed, and the errors allow for a reply that "
                f"changes more rarely. {_IS_NOT_RANDOM}"
            )
        elif not self.rows and self._game.is_full and self.level().any():
            yield (
                "No call was repeated, so the errors allow for as much randomness as the payoffs "
                f"could hide. {_IS_NOT_RANDOM}"
            )

    def _measured(self) -> Floats:
        return np.asarray(np.sqrt(np.mean(np.square(self.differences), axis=0) / 2))

    def _rare_changes(self) -> Floats:
        """Text may change only now and then, and a change can span the payoffs' whole range.

        By the rule of succession, its chance after r repeats that agree is 1 / (r + 2). Where an
        additive game fits the payoffs better than that allows, they all count as agreeing.
        """
        size = self._game.payoff_range() or 1.0
        chances = 1 / (np.array([len(self.rows), self._game.spent]) + 2)
        by_repeats, by_all = size * np.sqrt(chances * (1 - chances))
        return np.asarray(np.clip(self._misfit()[2], by_all, by_repeats))

    def _repeat(self) -> None:
        calls, rows, self.repeats_left = self._calls, self._chosen(), 0
        (masks, first), paid = self._game.seen(rows), calls.bill.calls
        size = min(calls.evaluator.batch_size, calls.partition.batch_size)
        second = np.full_like(first, np.nan)
        try:
            with suppress(Halt):
                for start in range(0, len(rows), size):
                    for at, payoff in calls.payoffs(masks[start : start + size], Draw.REPEAT):
                        second[start : start + size][at] = payoff
        except BackendError as error:
            # A run whose payoffs all came from the store does not need its backend to work.
            if paid or isinstance(error, StoreError):
                raise
        arrived = ~np.isnan(second).any(1)
        self.rows = rows[arrived].tolist()
        self.differences = list(_without_rounding(first - second, first)[arrived])

    def _chosen(self) -> Ints:
        """Rows that are spread over the run. Where the result would be called exact, half are
        those that an additive game fits worst, since a rare slip hides among them."""
        calls, game, count = self._calls, self._game, self.repeats_left
        suspects: Ints = np.zeros(0, int)
        if calls.evaluator.repeats is None and not calls.form.is_text and game.spent > count:
            fitted, misses, _ = self._misfit()
            sizes = (np.abs(misses) / np.maximum(game.payoff_range(), 1e-300)).max(1)
            # Rounded, so that a tie goes the same way for a shifted or scaled game.
            suspects = fitted[np.argsort(-sizes.round(9), kind="stable")[: (count + 1) // 2]]
        spread = _spread(game.spent, count + self._answer_draws - len(suspects))
        others = np.setdiff1d(np.arange(min(game.spent, 2 * count)), [*suspects, *spread])
        rows = np.concatenate([suspects, spread[~np.isin(spread, suspects)], others])[:count]
        if not calls.keys.by_mask:
            distinct = dict(zip(calls.keys.of(game.seen(rows)[0]), rows.tolist(), strict=True))
            rows = np.array([*distinct.values()])
        return np.sort(rows)

    def _misfit(self) -> tuple[Ints, Floats, Floats]:
        """Some rows, what an additive game misses of each, and so the most that noise can be."""
        rows = np.union1d([0, 1], _spread(self._game.spent, _ROWS_FITTED))
        masks, payoffs = self._game.seen(rows)
        columns = masks if 2 * self._game.n < len(rows) else masks.mean(1)
        design: Floats = np.column_stack([np.ones(len(rows)), columns])
        gram = design.T @ design + 1e-9 * np.eye(design.shape[1])
        payoffs -= payoffs[0].copy()
        misses = payoffs - design @ np.linalg.solve(gram, design.T @ payoffs)
        spare = len(rows) - design.shape[1]
        bound = np.hypot.reduce(misses, 0) / max(spare, 1) ** 0.5 * student_factor(spare)
        return rows, misses, np.where(spare > 2, bound, np.inf)


def _spread(total: int, count: int) -> Ints:
    if total <= count:
        return np.arange(total)
    return np.linspace(0, total - 1, count + 2)[1:-1].round().astype(int)


def _without_rounding(differences: Floats, payoffs: Floats) -> Floats:
    return np.where(np.abs(differences) > ROUNDING * np.abs(payoffs).max(0), differences, 0)
