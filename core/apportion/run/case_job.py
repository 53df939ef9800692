"""A job with cases. Below the estimator it is a plain job, whose masks are wider."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
from attrs import evolve

from ..config.settings import ConfigLike
from ..contracts import Evaluator, Ints, Masks, Reply
from ..errors import ConfigError, Interrupted, blamed_on
from ..game.budget import REPEATS, Allowance
from ..game.cases import CaseGame
from ..game.game import Game
from ..game.ledger import pack
from ..payoffs.cases import (
    CaseCalls,
    CaseKeys,
    CasePartition,
    as_question,
    listed_cases,
    text_of,
    with_case,
)
from ..payoffs.functions import OnCase
from ..payoffs.repeats import Noise
from ..payoffs.set_up import prepare
from ..registry.adapters import AdaptedEstimator, adapt
from ..registry.lookup import DEFAULT
from ..result.cases import CaseValues, label_of
from ..result.result import Result
from ..store.keys import digest
from .assembly import assemble
from .case_loops import CallLoop, MeanLoop
from .components import Components
from .job import Job
from .loop import Outcome
from .planning import Plan
from .progress import Progress

DEFAULT_FOR_CASES = "cases"
_CALLS_PER_PLAYER, _LEAST_DEFAULT_CALLS = 100, 600
_CALLS_PER_REPEAT = 128
_COALITIONS_PER_PLAYER = 4  # where an estimator of the mean game cannot afford every case


def job_for(input: Any, config: ConfigLike | Components, cases: Any, id: Any = None) -> Job:
    return Job(input, config, id=id) if cases is None else CaseJob(input, config, cases, id=id)


class CaseJob(Job):
    calls_type, keys_type = CaseCalls, CaseKeys
    calls: CaseCalls
    partition: CasePartition

    def __init__(
        self, input: Any, config: ConfigLike | Components, cases: Any, *, id: Any = None
    ) -> None:
        super().__init__(input, config, id=id)
        if self.settings.refine or self.settings.span is not None:
            raise ConfigError("The settings `refine` and `span` do not go with cases.")
        if self.settings.estimator == DEFAULT:
            estimator = adapt(AdaptedEstimator, DEFAULT_FOR_CASES)
            self.components = evolve(self.components, estimator=estimator)
        self.cases, backend = listed_cases(cases), self.components.backend
        combine = OnCase if self.by_mask or backend.takes_cases else with_case
        self.partition = CasePartition.of(self.partition, self.cases, combine)
        self.prompts = self.partition.on_first_case()
        """The players' own partition, whose inputs hold the first case."""
        self.code, self.n = self.partition.code, len(self.partition.players)
        self.problem = evolve(self.problem, cases=len(self.cases))
        self._answers = [text_of(case, "expected") for case in self.cases]
        if combine is with_case:
            self._check_cases()
        if backend.form == "prompt" and hasattr(backend.component, "answer"):
            self._require_answers()
            first = {"answer": self._answers[0], "versus": text_of(self.cases[0], "versus")}
            self.components = self.components.with_backend_options(**first)

    @property
    def variant(self) -> Sequence[object]:
        return [digest(self.cases).hex()]

    def plan(self) -> Plan:
        return evolve(super().plan(), players=self.partition.own.players)

    @cached_property
    def evaluator(self) -> Evaluator:
        chosen, partition, shown = self.components, self.partition, self.prompts
        wants_text = chosen.scorer is not None
        if wants_text:
            self._require_answers()
        ready = prepare(
            chosen.backend, self.input, shown, self.bill, self.settings, wants_text, cases=True
        )
        if ready.parts or len(ready.outputs) > 1:
            raise ConfigError(
                "This backend gives several numbers for a call, so it takes no cases."
            )
        ready = evolve(ready, closed_form=None, draft=None, describe=None)
        if ready.takes_questions:
            self.partition = evolve(partition, combine=as_question)
        elif not (partition.render or ready.is_lookup):
            return evolve(ready, evaluate=partition.vectorized(ready.evaluate))
        elif not self.by_mask:
            # With an answer, the model is not asked for one of its own.
            return evolve(ready, answer=self._answers[0] or "")
        return ready

    @contextmanager
    def open_cases(self, budget: int, *, progress: Progress = False) -> Iterator[CaseGame]:
        """As `open`, for calls of one's own choosing."""
        with self.open(budget, progress=progress) as wide:
            self._use_answers()
            yield CaseGame(wide, self.code)
        if self.evaluator.confirm:
            self.evaluator.confirm()

    def _solve(self, progress: Progress) -> Result:
        self._allowance(self.components.backend.repeats)
        allowance = self._allowance(self.evaluator.repeats)
        with self.open(allowance.coalitions, progress=progress) as wide:
            self._use_answers()
            self._recorder.begin()
            is_random = self.evaluator.repeats != 0
            noise = Noise(self.calls, wide, allowance.repeats) if is_random else None
            loop = self._loop(wide, noise, self._grid(self._offer()[0]))
            try:
                return self._result(loop, loop.run(), wide, noise)
            except KeyboardInterrupt:
                so_far = loop.interrupted()
                raise Interrupted(so_far and self._result(loop, so_far, wide, noise)) from None

    def fit(self, masks: Masks, repeated: Sequence[tuple[int, Reply]] | None = None) -> Result:
        with self.open(len(masks)) as wide:
            self._use_answers()
            wide(masks)
            self.calls.to_payoffs = partial(self.calls.scored, masks)
            noise = None if repeated is None else Noise.of(self.calls, wide, repeated)
            coalitions, numbers = self.code.split(masks)
            chosen = np.unique(numbers)
            _, first, counts = np.unique(pack(coalitions), return_index=True, return_counts=True)
            whole = coalitions[np.sort(first[counts == len(chosen)])]
            # A run on the mean game may have been cut short in its last batch.
            is_grid = len(whole) > 2 and 2 * len(whole) > len(first)
            if not is_grid and (self.settings.order > 1 or not self.components.semivalue):
                raise ConfigError("The cases met different coalitions, which gives values only.")
            loop = self._loop(wide, noise, (len(whole), chosen) if is_grid else None)
            if isinstance(loop, MeanLoop):
                loop.game(whole)
            return self._result(loop, loop.fit(), wide, noise)

    def _loop(
        self, wide: Game, noise: Noise | None, grid: tuple[int, Ints] | None
    ) -> MeanLoop | CallLoop:
        if grid is None:
            return CallLoop(wide, self.code, self.problem, self.components, noise)
        problem = evolve(self.problem, budget=grid[0])
        repeating = None if noise is None else (noise, self.calls)
        return MeanLoop(wide, self.code, grid[1], problem, self.components, repeating)

    def _result(
        self, loop: MeanLoop | CallLoop, outcome: Outcome, wide: Game, noise: Noise | None
    ) -> Result:
        by_case, narrow = loop.by_case(outcome), copy(self)
        calls = np.bincount(CaseGame(wide, self.code).seen()[1], minlength=len(self.cases))
        vars(narrow).update(partition=self.partition.own, text=None)
        if not calls.all() and outcome.stopped_by in ("exact", "table"):
            outcome = outcome._replace(stopped_by="budget")
        manifest = self._recorder.manifest
        result = assemble(narrow, outcome._replace(noise=noise), wide.budget, manifest).raw
        left_out = f"The budget reached {np.count_nonzero(calls):,} of the {len(calls):,} cases."
        texts = [[text_of(case, name) for name in ("expected", "versus")] for case in self.cases]
        labels = [label_of(case, number) for number, case in enumerate(self.cases)]
        result = evolve(
            result,
            new_case_errors=by_case.new_case_errors,
            cases=CaseValues(
                labels, by_case.case_values, by_case.case_errors, calls, texts if self.text else ()
            ),
            subject=evolve(result.subject, rank_by="value"),
            answer=None,
            versus=None,
            notes=[*result.notes, *[f"{left_out} The errors allow for that."] * (not calls.all())],
            metrics=evolve(result.metrics, evaluated=wide.spent),
        ).normalized(self.settings.normalizer)
        self._recorder.end(result, noise)
        return result

    def _offer(self) -> tuple[int, int]:
        """The calls on offer for values, and those to repeat. More cases need no more calls."""
        budget, cap = self.settings.budget, self.settings.max_calls
        table = self.problem.exact_calls * len(self.cases)
        offer = cap or max(_CALLS_PER_PLAYER * self.code.n, _LEAST_DEFAULT_CALLS)
        if budget and budget.fraction:
            offer = int(budget.fraction * min(table, 2**62))
        known = vars(self).get("evaluator", self.components.backend)
        repeats = known.repeats
        if repeats is None:
            repeats = max(2, min(REPEATS, offer // _CALLS_PER_REPEAT))
        if cap:
            repeats = min(repeats, cap - table if cap >= table else cap // 4)
        return max(2, min(offer - repeats * bool(cap), table)), repeats

    def _grid(self, offer: int) -> tuple[int, Ints] | None:
        """For the mean game: how many coalitions, and on which cases. None if it is not used."""
        estimator, count, n = self.components.estimator, len(self.cases), self.code.n
        table = self.problem.exact_calls

        def planned(coalitions: int) -> int:
            problem = evolve(self.problem, budget=max(2, min(coalitions, table)))
            return min(int(estimator.plan(problem)) if estimator.plan else problem.budget, table)

        with blamed_on("estimator", ConfigError):
            suits = estimator.suits_cases
            if estimator.on_cases and (not suits or suits(evolve(self.problem, budget=offer))):
                return None
            coalitions = planned(offer // count)
            if coalitions * count > offer or offer // count < min(n + 2, table):
                coalitions = planned(min(_COALITIONS_PER_PLAYER * n, offer))
        if coalitions > offer and self.settings.max_calls:
            raise ConfigError(
                f"A budget of {self.settings.max_calls} is too small: with {n} players this "
                f"estimator needs at least {coalitions} calls on each case."
            )
        # Case 0 holds the wide game's ends, which are paid for in any event.
        others = 1 + np.random.default_rng(self.settings.seed).permutation(count - 1)
        return coalitions, np.sort(np.r_[0, others][: max(1, offer // coalitions)])

    def _allowance(self, repeats: int | None, held_back: int = 0) -> Allowance:
        calls, repeats = self._offer()
        if grid := self._grid(calls):
            calls = grid[0] * len(grid[1])
        if calls > 2**self.settings.max_players:
            raise ConfigError(
                f"This plan has more than 2^{self.settings.max_players} calls, the limit that "
                "max_players sets. Give a smaller budget, or raise max_players."
            )
        return Allowance(calls, repeats, calls)

    def _use_answers(self) -> None:
        self.calls.text = self.text
        if self.text:
            self._require_answers()

    def _require_answers(self) -> None:
        if None in self._answers:
            number = self._answers.index(None)
            raise ConfigError(f'cases[{number}] has no "expected" answer to score a reply by.')

    def _check_cases(self) -> None:
        [whole] = self.partition.own.inputs(np.ones((1, self.code.n), bool))
        for number, case in enumerate(self.cases):
            try:
                with_case(whole, case)
            except ConfigError as error:
                raise ConfigError(f"cases[{number}]: {error}") from None
