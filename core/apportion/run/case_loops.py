"""The two ways to run an estimator on cases: on the mean game, or call by call."""

from typing import Any

import numpy as np
from attrs import evolve

from ..contracts import Estimate, Floats, Ints, Masks, Problem
from ..errors import ConfigError, Halt, blamed_on
from ..game.cases import CaseCode, CaseEstimate, CaseGame
from ..game.game import Game
from ..game.uncertainty import student_factor
from ..payoffs.repeats import Noise
from .components import Components
from .finishing import errors_of, with_noise
from .loop import Loop, Outcome
from .stopping import Watcher

_CALLS_AT_ONCE = 256


def between_cases(values: Floats) -> Floats:
    """The standard error of a mean along the last axis, as an estimate for all such cases."""
    if (count := values.shape[-1]) < 2:
        return np.full(values.shape[:-1], np.nan)
    spread = np.hypot.reduce(values - values.mean(-1, keepdims=True), -1) / (count - 1) ** 0.5
    return np.asarray(spread / count**0.5 * student_factor(count - 1))


class MeanNoise:
    """The noise of single calls, as the columns of a mean game have it."""

    def __init__(self, of_calls: Noise, of_game: Noise, count: int) -> None:
        self._of_calls, self._of_game = of_calls, of_game
        self._shares = np.array([count**-0.5, *[1 / count] * count])
        self.repeats_left, self.rows = of_calls.repeats_left, of_calls.rows

    def level(self) -> Floats:
        self._of_calls.repeats_left = min(self._of_calls.repeats_left, self.repeats_left)
        level = self._of_calls.level()
        return level * self._shares if self._of_calls.rows else self._of_game.level()


class MeanLoop(Loop):
    """Any estimator serves if each coalition meets the same cases. It sees their mean payoff,
    and each case's share of that as a part."""

    def __init__(
        self,
        wide: Game,
        code: CaseCode,
        chosen: Ints,
        problem: Problem,
        components: Components,
        noise: tuple[Noise, Any] | None,
    ) -> None:
        """`problem.budget` counts coalitions. `noise` comes with the calls that it repeats."""
        self._count, self._chosen, calls = code.count, chosen, CaseGame(wide, code)

        def payoffs(masks: Masks) -> Floats:
            flat = calls(masks.repeat(len(chosen), axis=0), np.tile(chosen, len(masks)))
            each = flat.reshape(len(masks), -1)
            return np.column_stack([each.mean(1), each / len(chosen)])

        shared = {name: getattr(problem, name) for name in ("order", "unions", "exact_calls")}
        shared |= {"watched": wide.watched, "cheap": wide.cheap, "has_parts": True}
        size = max(2, _CALLS_AT_ONCE // len(chosen))
        self.game = game = Game(payoffs, code.n, problem.budget, batch_size=size, **shared)
        of_mean: Any = noise and MeanNoise(noise[0], Noise(noise[1], game, 0), len(chosen))
        super().__init__(game, components, of_mean)

    def by_case(self, outcome: Outcome) -> CaseEstimate:
        estimate, used = outcome.estimate, len(self._chosen)
        each = np.full((2, self._game.n, self._count), np.nan)
        each[..., self._chosen] = np.stack([estimate.values, errors_of(estimate)])[..., 1:] * used
        errors = errors_of(estimate)[:, 0]
        # The errors hold the cases that were left out already.
        rest = between_cases(each[0][:, self._chosen]) * (used / self._count) ** 0.5
        ends = np.array(self._game.ends())[:, 0]
        return CaseEstimate(estimate.values[:, 0], errors, np.hypot(errors, rest), ends, *each)

    def _adjusted(self, estimate: Estimate) -> Estimate:
        estimate, used = super()._adjusted(estimate), len(self._chosen)
        if used == self._count:
            return estimate

        def widened(values: Any, errors: Any) -> Any:
            if errors is None:
                return None
            errors, left_out = errors.copy(), (1 - used / self._count) ** 0.5
            spread = between_cases(values[..., 1:] * used) * left_out
            errors[..., 0] = np.hypot(errors[..., 0], spread)
            return errors

        terms, unions = estimate.terms, self._game.unions
        totals = np.array([estimate.values[list(union.members)].sum(0) for union in unions])
        return evolve(
            estimate,
            std_errors=widened(estimate.values, estimate.std_errors),
            interaction_errors=widened(estimate.interactions, estimate.interaction_errors),
            total_errors=widened(totals, estimate.total_errors),
            terms=terms and terms._replace(std_errors=widened(*terms[1:])),
        )


class CallLoop:
    """Drives an estimator that chooses a case for each call, with the methods of `Loop`."""

    def __init__(
        self, wide: Game, code: CaseCode, problem: Problem, chosen: Components, noise: Noise | None
    ) -> None:
        self._wide, self._game, self._problem = wide, CaseGame(wide, code), problem
        self._chosen, self._noise, settings = chosen, noise, chosen.settings
        if settings.stop and settings.stop.top_k:
            top_k = min(settings.stop.top_k, code.n - 1) or None
            settings = evolve(settings, stop=evolve(settings.stop, top_k=top_k))
        self._watcher = Watcher(wide, settings, adaptive=False)
        self._arguments = self._game, chosen.aggregator.component
        self._latest: CaseEstimate | None = None

    def run(self) -> Outcome:
        assert self._chosen.estimator.on_cases
        with blamed_on("estimator", ConfigError):
            try:
                for latest in self._chosen.estimator.on_cases(*self._arguments, self._generator()):
                    self._latest = latest
                    if self._watcher.is_due and (rule := self._watcher.check(self._mean())):
                        return self._finish(rule)
            except Halt as halt:
                return self.fit(halt.reason)
            return self._finish("budget") if self._latest else self.fit("budget")

    def fit(self, reason: str = "data") -> Outcome:
        if not (fit := self._chosen.estimator.fit_cases):
            raise ConfigError("This estimator cannot work from calls that were chosen by another.")
        if not self._wide.knows_ends:
            raise Halt(reason)
        self._latest = fit(*self._arguments, self._generator())
        return self._finish(reason)

    def interrupted(self) -> Outcome | None:
        if self._noise:
            self._noise.repeats_left = 0
        can_fit = self._wide.knows_ends and self._chosen.estimator.fit_cases
        return self.fit("interrupted") if can_fit else None

    def by_case(self, outcome: Outcome) -> CaseEstimate:
        latest = self._latest
        assert latest is not None
        errors = errors_of(outcome.estimate)[:, 0]
        added = (errors - latest.std_errors).clip(0) ** 0.5 * (errors + latest.std_errors) ** 0.5
        new_case_errors = np.hypot(latest.new_case_errors, added)
        return latest._replace(std_errors=errors, new_case_errors=new_case_errors)

    def _mean(self) -> Estimate:
        latest = self._latest
        assert latest is not None
        mean = Estimate(latest.values[:, None], latest.std_errors[:, None], method=latest.method)
        level = self._noise.level() / self._game.cases**0.5 if self._noise else np.zeros(1)
        return with_noise(mean, self._chosen.semivalue, level)

    def _finish(self, reason: str) -> Outcome:
        final = self._watcher.close(self._mean(), reason)
        latest = self._latest
        assert latest is not None
        # A result reads the two ends off a game, and here they are estimates.
        ends = Game(lambda _: latest.ends[:, None], self._game.n, 2, unions=self._problem.unions)
        return Outcome(ends, final, reason, self._watcher.trace(), self._noise)

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(self._chosen.settings.seed)
