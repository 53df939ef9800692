"""An audit from start to finish: the plan, the values, and the pruning with its retest."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from attrs import evolve

from apportion import (
    ApportionError,
    Budget,
    CaseJob,
    Config,
    ConfigError,
    Floats,
    Masks,
    Plan,
    Result,
    label_text,
)

from . import pruning
from .findings import Audit, Part, Pruning, verdict_for
from .prompts import as_system, partitioner_for, tidied
from .reader import read_cases

MARGIN = 0.05
_PRUNING_SHARE = 0.4  # of a hard cap on calls or money
_LEAST_SEARCH_CASES = 4
_CHARACTERS_PER_TOKEN = 4


def audit(
    prompt: Any,
    cases: str | PathLike[str] | Iterable[Any],
    config: Config | Mapping[str, Any] | str | PathLike[str],
    *,
    prune: bool = False,
    margin: float = MARGIN,
    system: bool = False,
    progress: bool = False,
) -> Audit:
    """Say which parts of `prompt` help across `cases`, and with `prune`, find a shorter one.

    Args:
        prompt: text, a list of messages, or `{"messages": ..., "tools": ...}`.
        cases: a file, or records with `input` and `expected`.
        config: as for `apportion.explain`.
        margin: a change in the mean score that is too small to matter.
        system: a text prompt is the system message, and a case's input the user's.
    """
    auditor = Auditor(prompt, cases, config, prune=prune, margin=margin, system=system)
    return auditor.run(progress=progress)


class Auditor:
    """`audit` in two steps. Making one checks all that it can, and `plan` calls no model."""

    def __init__(
        self,
        prompt: Any,
        cases: str | PathLike[str] | Iterable[Any],
        config: Config | Mapping[str, Any] | str | PathLike[str],
        *,
        prune: bool = False,
        margin: float = MARGIN,
        system: bool = False,
    ) -> None:
        if not (isinstance(margin, float | Real) and 0 <= margin < math.inf):
            raise ConfigError(f"The margin must be a number of at least 0, not {margin!r}.")
        self._original, self._is_system, self._margin = prompt, system, float(margin)
        self._prompt = as_system(prompt) if system else prompt
        loaded = Config.load(config)
        partitioner = partitioner_for(self._prompt, loaded.explanation.partitioner)
        settings = evolve(loaded.explanation, partitioner=partitioner, normalizer="identity")
        self._config = evolve(loaded, explanation=settings)
        self._cases = read_cases(cases)
        self._retest: list[dict[str, Any]] = []
        if prune:
            chosen, held = pruning.split(self._cases, settings.seed)
            self._retest = [self._cases[at] for at in held]
            self._cases = [self._cases[at] for at in chosen]
        self._job = CaseJob(self._prompt, self._config, self._cases)
        self._n = self._job.code.n
        self._trials = 0
        self._search: list[dict[str, Any]] = []
        if prune:
            self._share_budget(settings.budget)

    def plan(self) -> Plan:
        """The most that `run` will use. `coalitions` counts calls."""
        plan = self._job.plan()
        calls = plan.coalitions + self._pruning_calls
        growth = (calls + plan.repeats) / (plan.coalitions + plan.repeats)
        budget = self._config.explanation.budget
        return evolve(
            plan,
            coalitions=calls,
            expected=calls,
            tokens=plan.tokens and round(plan.tokens * growth),
            cost=plan.cost and min(plan.cost * growth, (budget and budget.cost) or math.inf),
        )

    def run(self, *, progress: bool = False) -> Audit:
        job = self._job
        result = job.solve(progress=progress)
        parts, notes, pruned = self._parts(result), list(result.notes), None
        if not job.components.backend.count_tokens:
            notes.append(f"Tokens are taken to be {_CHARACTERS_PER_TOKEN} characters each.")
        if self._retest:
            try:
                pruned = self._prune(parts, progress)
            except ApportionError as error:  # The values are paid for, and must still be shown.
                notes.append(f"Pruning did not finish. {error}")
        payoff = "the backend's number"
        if job.text:
            payoff = "what the scorer gives the generated text"
        elif job.evaluator.takes_questions:
            payoff = "the log-probability of the expected answer"
            payoff += ", less that of versus" * any("versus" in case for case in self._cases)
        return Audit(
            parts=parts,
            margin=self._margin,
            payoff=payoff,
            pruning=pruned,
            calls=job.bill.calls,
            cost=job.bill.cost,
            notes=tuple(notes),
            result=result,
        )

    @property
    def _pruning_calls(self) -> int:
        """With the empty prompt on one case, which any game begins with."""
        return self._trials * len(self._search) + 2 * len(self._retest) + bool(self._retest)

    def _share_budget(self, budget: Budget | None) -> None:
        """A hard cap holds for the values and the pruning together."""
        self._trials, count = pruning.most_trials(self._n), pruning.MOST_SEARCH_CASES
        if budget and budget.evaluations:
            room = int(_PRUNING_SHARE * budget.evaluations)
            if 2 * len(self._retest) > room // 2:
                spread = np.linspace(0, len(self._retest) - 1, max(2, room // 4)).astype(int)
                self._retest = [self._retest[at] for at in spread]
            room -= 2 * len(self._retest) + 1
            count = min(count, len(self._cases), room // (self._n + 2))
            if count < _LEAST_SEARCH_CASES:
                least = math.ceil((2 * _LEAST_SEARCH_CASES * (self._n + 2) + 2) / _PRUNING_SHARE)
                raise ConfigError(
                    f"A budget of {budget.evaluations:,} is too small to prune {self._n} parts. "
                    f"Give at least {least:,}."
                )
            self._trials = min(self._trials, room // count)
        self._search = self._cases[:count]
        if budget:
            own = evolve(
                budget,
                evaluations=budget.evaluations and budget.evaluations - self._pruning_calls,
                cost=budget.cost and budget.cost * (1 - _PRUNING_SHARE),
            )
            settings = evolve(self._config.explanation, budget=own)
            self._job = CaseJob(
                self._prompt, evolve(self._config, explanation=settings), self._cases
            )

    def _parts(self, result: Result) -> tuple[Part, ...]:
        assert result.cases and result.new_case_errors is not None
        [whole] = self._tokens(np.ones((1, self._n), bool))
        players = np.arange(self._n)
        without = [self._tokens((players != player)[None])[0] for player in players]
        errors, helped, hurt = result.new_case_errors, result.cases.helped, result.cases.hurt
        return tuple(
            Part(
                text=label_text(player),
                value=float(result.values[at]),
                error=float(errors[at]),
                tokens=max(0, whole - without[at]),
                verdict=verdict_for(result.values[at], errors[at], self._margin),
                helped=int(helped[at]),
                hurt=int(hurt[at]),
            )
            for at, player in enumerate(result.players)
        )

    def _tokens(self, masks: Masks) -> list[int]:
        """Of each coalition's prompt with the first case."""
        prompts = self._job.prompts.inputs(masks)
        if count := self._job.components.backend.count_tokens:
            return list(map(int, count(prompts)))
        return [len(str(prompt)) // _CHARACTERS_PER_TOKEN for prompt in prompts]

    def _prune(self, parts: tuple[Part, ...], progress: bool) -> Pruning:
        settings = evolve(self._config.explanation, resume=None, stop=None)
        components = evolve(self._job.components, settings=settings)
        job = CaseJob(self._prompt, components, self._search + self._retest)
        # One bill goes on, now under the whole cap: the values had only a share of it.
        self._job.bill.cap = job.bill.cap
        job.bill = self._job.bill
        searched, retested = np.split(np.arange(len(job.cases)), [len(self._search)])
        whole = np.ones(self._n, bool)
        with job.open_cases(self._pruning_calls, progress=progress) as game:

            def scores(mask: Masks, cases: Any = searched) -> Floats:
                return game(np.tile(mask, (len(cases), 1)), cases)

            kept = pruning.search(scores, parts, self._margin, self._trials, len(retested))
            before, after = scores(whole, retested), scores(kept, retested)
        bounds = pruning.interval(after - before)
        in_all, in_kept, fixed = self._tokens(np.array([whole, kept, ~whole]))
        candidate, passed = self._written(kept), bounds[0] >= -self._margin
        return Pruning(
            prompt=candidate if passed else self._original,
            candidate=candidate,
            removed=tuple(np.flatnonzero(~kept).tolist()),
            passed=passed,
            cases=len(retested),
            original_score=float(before.mean()),
            pruned_score=float(after.mean()),
            interval=bounds,
            original_tokens=in_all - fixed,
            tokens_saved=in_all - in_kept,
        )

    def _written(self, kept: Masks) -> Any:
        """In the form that the user gave, whichever form the backend read."""
        if kept.all():
            return self._original
        chosen = self._job.components
        partition = chosen.partitioner.component.partition(self._prompt, chosen.backend.component)
        prompt = tidied(partition.render(kept))
        return "".join(message["content"] for message in prompt) if self._is_system else prompt
