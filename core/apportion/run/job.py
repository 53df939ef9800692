"""One input and one config, from a plan to a result. Every entry point goes through a `Job`."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from attrs import evolve

from ..config.settings import ConfigLike
from ..contracts import Evaluator, Masks, Partition, Reply
from ..errors import ConfigError, Interrupted, blamed_on
from ..game.budget import REPEATS, Allowance, allow, check_player_count, check_problem, few_repeats
from ..game.game import Game
from ..payoffs.calls import Calls
from ..payoffs.functions import PlayerSets
from ..payoffs.generated import EXAMPLES, GeneratedText
from ..payoffs.purchases import Bill
from ..payoffs.repeats import Noise
from ..payoffs.replies import ReplyForm
from ..payoffs.set_up import prepare
from ..payoffs.workers import on_workers
from ..result.result import Result
from ..store.keys import ReplyKeys
from ..store.store import Store
from .assembly import assemble
from .components import Components
from .loop import Loop, Outcome
from .planning import Plan, make_plan, make_problem
from .progress import Progress, reporting
from .recording import Recorder
from .refining import first_level, refine, with_finer_levels

_BATCH_UNDER_A_COST_CAP = 32  # so that a paid scorer is not left with a large batch and no money


class Job:
    """Making one checks the config and splits the input, and calls nothing. Solve it once."""

    calls_type, keys_type = Calls, ReplyKeys  # `CaseJob` has others

    # These are there while the job is open.
    calls: Calls
    text: GeneratedText | None
    """Scores the replies, if they are text."""
    _recorder: Recorder
    """Writes the run's entry in the store."""

    def __init__(self, input: Any, config: ConfigLike | Components, *, id: Any = None) -> None:
        """`id` is the user's name for the input, which `apportion runs` shows."""
        self.input, self.id, self.started = input, id, time.monotonic()
        self.components = config if isinstance(config, Components) else Components.of(config)
        self.settings = self.components.settings
        self.partition = self._split()
        self.n = len(self.partition.players)
        self.problem = make_problem(self.components, self.partition)
        self.bill = Bill(self.settings.budget.cost if self.settings.budget else None)
        is_function = isinstance(self.components.partitioner.component, PlayerSets)
        self.by_mask = is_function or self.partition.render is None
        """The backend gets coalitions themselves, and no text that is made from them."""

    @property
    def variant(self) -> Sequence[object]:
        """What goes into the run's id besides the input and the config. Cases do."""
        return ()

    def plan(self) -> Plan:
        """What solving would cost. It calls no model."""
        allowance = self._allowance(self.components.backend.repeats)
        plan = make_plan(self.components, self.partition, allowance)
        return with_finer_levels(self, plan) if self.settings.refine else plan

    @cached_property
    def evaluator(self) -> Evaluator:
        """The backend, made ready for this input. It may be replaced before the job is opened."""
        wants_text, backend = self.components.scorer is not None, self.components.backend
        return prepare(backend, self.input, self.partition, self.bill, self.settings, wants_text)

    @contextmanager
    def open(self, budget: int | None = None, *, progress: Progress = False) -> Iterator[Game]:
        """The game, with the store and any workers behind it. An error loses nothing paid for.

        `budget` is a count of coalitions to use in place of the plan's.
        """
        settings, evaluator = self.settings, self.evaluator
        with ExitStack() as stack:
            store = stack.enter_context(Store()) if settings.store else None
            self._recorder = recorder = Recorder(self, store)
            self.calls = self.calls_type(
                self.components.backend,
                on_workers(evaluator, settings.n_jobs, stack),
                self.partition,
                ReplyForm(evaluator, settings, may_be_text=not self.by_mask),
                recorder.keys,
                recorder.reply_store,
                self.bill,
            )
            stack.enter_context(recorder.rescuing(self.calls))
            is_random = budget is None and self._allowance(evaluator.repeats).repeats > 0
            self.text = GeneratedText.detect(self.calls, self.components.scorer, store, is_random)
            expected = budget or 0
            if budget is None:  # For text, a few calls are kept for `result.said_without`.
                budget, _, expected = self._allowance(
                    evaluator.repeats, EXAMPLES if self.text else 0
                )
            on_progress = stack.enter_context(reporting(progress, expected, budget))
            recorder.game = self._game(budget, on_progress)
            yield recorder.game

    def solve(self, *, progress: Progress = False) -> Result:
        """Run the estimator until something stops it, and record the result."""
        if not self.settings.refine:
            return self._solve(progress)
        self.plan()  # refuses a bad plan for a finer level before any call
        result, repeats = self._solve(progress), self._allowance(self.evaluator.repeats).repeats
        return refine(self, result, result.metrics.evaluated + repeats, progress)

    def _solve(self, progress: Progress) -> Result:
        self._allowance(self.components.backend.repeats)  # refuses a bad plan before a model loads
        with self.open(progress=progress) as game:
            self._recorder.begin()
            allowance = self._allowance(self.evaluator.repeats)
            is_random = self.evaluator.repeats != 0
            noise = Noise(self.calls, game, allowance.repeats) if is_random else None
            loop = Loop(game, self.components, noise)
            try:
                return self._conclude(loop.run(), allowance.coalitions)
            except KeyboardInterrupt:
                so_far = loop.interrupted()
                raise Interrupted(so_far and self._conclude(so_far, allowance.coalitions)) from None

    def fit(self, masks: Masks, repeated: Sequence[tuple[int, Reply]] | None = None) -> Result:
        """In place of `solve`, for `analyse` and `reanalyse`: values from these coalitions alone.

        For a random backend, `repeated` has the second replies that some rows got.
        """
        with self.open(len(masks) + 2) as game:
            game(masks)
            game.budget = game.spent
            noise = None if repeated is None else Noise.of(self.calls, game, repeated)
            return self._conclude(Loop(game, self.components, noise).fit(), game.spent)

    def _conclude(self, outcome: Outcome, planned: int) -> Result:
        result = assemble(self, outcome, planned, self._recorder.manifest)
        self._recorder.end(result, outcome.noise)
        return result

    def _split(self) -> Partition:
        partitioner, backend = self.components.partitioner.component, self.components.backend
        with blamed_on("partitioner", ConfigError):
            partition: Partition = partitioner.partition(self.input, backend.component)
            check_player_count(n := len(partition.players))
        check_problem(self.settings, self.components.aggregator.component, n)
        if backend.form and backend.form in partition.forms:
            return evolve(partition, render=partition.forms[backend.form])
        return partition

    def _allowance(self, repeats: int | None, held_back: int = 0) -> Allowance:
        """How the budget divides into coalitions and repeats. None is for "it may be random"."""
        if repeats is None:
            few = few_repeats(self.settings, self.problem, self.components.estimator)
            repeats = few if self.by_mask else REPEATS
        chosen, settings = self.components, first_level(self.settings)
        return allow(settings, self.problem, chosen.estimator, chosen.backend, repeats, held_back)

    def _game(self, budget: int, on_progress: Any) -> Game:
        evaluator, stop = self.calls.evaluator, self.settings.stop
        most_at_once = _BATCH_UNDER_A_COST_CAP if self.bill.cap else evaluator.batch_size
        has_rule = bool(stop and stop.reads_estimates)
        return Game(
            self.calls.payoffs,
            self.n,
            budget,
            budget_is_default=self.settings.budget_is_default and not has_rule,
            order=self.settings.order,
            unions=self.problem.unions,
            exact_calls=self.problem.exact_calls,
            watched=stop is not None or self.settings.trace,
            has_parts=bool(evaluator.parts),
            cheap=evaluator.cheap,
            closed_form=evaluator.closed_form,
            draft=self.calls.drafts if evaluator.draft else None,
            draft_cost=evaluator.draft_cost if evaluator.draft else None,
            batch_size=min(evaluator.batch_size, most_at_once, self.partition.batch_size),
            seconds=stop.seconds if stop else None,
            on_progress=on_progress,
        )
