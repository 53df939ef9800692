"""Drives an estimator until something stops it.

That is the estimator itself, a user's stopping rule (`Watcher`), or a `Halt` that is raised inside
a call when the budget, the time or the money is used up. The reasons are in `result/metrics.py`.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from attrs import evolve

from ..contracts import Estimate, is_semivalue
from ..errors import ConfigError, Halt, blamed_on
from ..game.game import Game
from ..payoffs.repeats import Noise
from ..registry.adapters import AdaptedEstimator, adapt
from ..registry.lookup import DEFAULT
from ..result.metrics import Checkpoint
from .components import Components
from .finishing import (
    add_up,
    complete,
    errors_of,
    has_blind_spot,
    with_noise,
    with_noise_of_the_sample,
)
from .stopping import Watcher

_IDLE_ESTIMATES = 10_000  # in a row with no new coalition
_CUT_SHORT = ("time", "cost", "interrupted", "data")
"""After these, the game may hold payoffs that the last estimate did not use."""


class Outcome(NamedTuple):
    """What `assemble` makes a result from."""

    game: Game
    estimate: Estimate
    stopped_by: str
    history: tuple[Checkpoint, ...]
    noise: Noise | None


class Loop:
    """One estimator on one game. `noise` repeats calls to measure a random backend."""

    def __init__(self, game: Game, components: Components, noise: Noise | None = None) -> None:
        self._game, self._components, self._noise = game, components, noise
        self._estimator, self._aggregator = components.estimator, components.aggregator.component
        self._settings = components.settings
        # A few estimators, such as leave-one-out, give a value of their own. Only the aggregator's
        # value can be read off a full table, or fitted by another estimator.
        self._follows_aggregator = components.own_value is None
        # A rule checks an adaptive estimator on random coalitions, if the value rests on them all.
        adaptive = self._estimator.adaptive and game.exact_calls == 2**game.n
        self._watcher = Watcher(game, self._settings, adaptive=adaptive)
        self._latest: Estimate | None = None
        self._spent_by_latest = 0

    def run(self) -> Outcome:
        game = self._game
        with blamed_on("estimator", ConfigError):
            try:
                reason = self._drive()
            except Halt as halt:
                reason = halt.reason
            if self._latest is None and game.n == 1:
                game.ends()
            elif self._latest is None and game.spent <= 2 and reason not in _CUT_SHORT:
                cause = f"within a budget of {game.budget}" if reason == "budget" else "at all"
                raise ConfigError(f"The estimator gave no estimate {cause}.")
            return self._finish(reason)

    def fit(self) -> Outcome:
        """From the payoffs that the game has, which are all there are."""
        if not self._follows_aggregator:
            self._game.budget = 2**self._game.n  # so that an error names a coalition that it lacks
            return self.run()
        if self._game.exact_calls <= self._game.spent < 2**self._game.n:
            with suppress(Halt):  # They may not be the coalitions that the value needs.
                self._latest, self._spent_by_latest = self._exact(), self._game.spent
        if not (self._estimator.fit or self._game.is_full or self._latest):
            raise ConfigError(
                f"The estimator {self._estimator.offer.name} chooses its own coalitions, and "
                "cannot work from given ones. Leave it out for the default."
            )
        return self._finish("data")

    def interrupted(self) -> Outcome | None:
        """The best that the payoffs so far allow, with no further call."""
        if self._noise:
            self._noise.repeats_left = 0
        with suppress(ConfigError):
            return self._finish("interrupted") if self._game.knows_ends else None
        return None

    def estimates(self) -> Iterator[Estimate]:
        """The estimator's own estimates, checked, until it ends or stops getting anywhere."""
        game, unchanged = self._game, 0
        given = self._estimator.component(game, self._aggregator, self._generator())
        for estimate in [given] if isinstance(given, Estimate | np.ndarray) else given:
            self._latest = complete(estimate, game)
            unchanged = 0 if game.spent > self._spent_by_latest else unchanged + 1
            self._spent_by_latest = game.spent
            yield self._latest
            if game.is_idle or unchanged > _IDLE_ESTIMATES:
                if game.covers_table and self._follows_aggregator:
                    game.table()
                return

    def _drive(self) -> str:
        """Returns why it stopped."""
        game = self._game
        for estimate in self.estimates():
            if estimate.stopped_by or (game.is_full and self._follows_aggregator):
                return estimate.stopped_by or "table"
            if self._watcher.is_due and (rule := self._watcher.check(self._adjusted(estimate))):
                return rule
        offered = min(self._settings.max_calls or game.budget, 2**game.n)
        # An estimator that draws whole permutations or rounds leaves a little of its budget.
        return "budget" if offered - game.spent <= max(game.n + 1, offered // 4) else "finished"

    def _finish(self, reason: str) -> Outcome:
        """The best final estimate: exact from a full table, else the last, else a fresh fit."""
        game, estimate = self._game, self._latest
        has_table = game.is_full and self._follows_aggregator
        is_stale = reason in _CUT_SHORT and game.spent > self._spent_by_latest
        if has_table and (estimate is None or errors_of(estimate).any()):
            estimate = self._exact()
        elif estimate is None or (is_stale and self._follows_aggregator):
            estimate = self._fitted()
        final = self._watcher.close(self._adjusted(complete(estimate, game)), reason)
        if final.method == "exact" and not is_semivalue(self._aggregator, game.order):
            has_table = True
        is_complete = has_table or not self._follows_aggregator or game.closed_form
        if is_complete and not errors_of(final).any():
            reason = "exact"
        elif has_table:
            reason = "table"
        return Outcome(game, final, reason, self._watcher.trace(), self._noise)

    def _exact(self) -> Estimate:
        return evolve(self._game.exact(self._aggregator), method="exact")

    def _adjusted(self, estimate: Estimate) -> Estimate:
        """With Shapley values that add up, and errors that allow for noise."""
        semivalue = self._components.semivalue
        estimate = add_up(estimate, self._game, semivalue)
        if not (self._noise and (noise := self._noise.level()).any()):
            return estimate
        if semivalue:
            estimate = with_noise_of_the_sample(estimate, self._game, noise)
        return with_noise(estimate, semivalue, noise)

    def _fitted(self) -> Estimate:
        """An estimator that cannot use coalitions as they come hands over to the default one."""
        if not self._follows_aggregator:
            raise ConfigError("The run stopped before this estimator had an estimate.")
        self._game.ends()
        fit = self._estimator.fit or adapt(AdaptedEstimator, DEFAULT).fit
        assert fit is not None
        fitted = fit(self._game, self._aggregator, self._generator())
        if fitted.unit_noise is None and has_blind_spot(self._game.seen()[0]):
            fitted = evolve(fitted, std_errors=None, interaction_errors=None)
        return evolve(fitted, method=f"{fitted.method or 'a fit'}, on the payoffs at hand")

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(self._settings.seed)
