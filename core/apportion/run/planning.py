"""What a run is asked, and what it would cost."""

import json
from collections.abc import Hashable

import numpy as np
from attrs import evolve, frozen

from ..contracts import Partition, Problem
from ..errors import BackendError, ConfigError, blamed_on
from ..files import plain
from ..game.budget import Allowance
from ..game.sampling import coalitions_of_size
from ..game.semivalues import all_coalitions
from ..game.unions import read_unions
from .components import Components

_SAMPLE = 64


@frozen(kw_only=True)
class Plan:
    """Tokens and money are for the most calls. Stored replies make a run cheaper than its plan."""

    players: tuple[Hashable, ...]
    coalitions: int
    """The most that the run will use."""
    expected: int
    """How many it usually needs: fewer, if it may stop once the strong players are settled."""
    repeats: int
    """Further calls, at most, that measure a random backend and draw its answer."""
    tokens: int | None
    """Input tokens, estimated from a sample of coalitions, if the backend can count them."""
    cost: float | None
    """Money, if there is a price: those tokens, and replies as long as they may be."""
    estimator: str

    def to_json(self) -> str:
        return json.dumps(plain(self))


def make_problem(components: Components, partition: Partition) -> Problem:
    settings, aggregator, n = components.settings, components.aggregator, len(partition.players)
    is_own = settings.unions is None
    unions = partition.unions if is_own else settings.unions
    problem = Problem(
        n=n,
        budget=2,
        aggregator=aggregator.component,
        order=settings.order,
        budget_is_default=settings.budget_is_default,
        unions=read_unions(unions, partition.players, by_label=not is_own),
    )
    with blamed_on("aggregator", ConfigError):
        needed = aggregator.exact_calls(problem) if aggregator.exact_calls else 2**n
        return evolve(problem, exact_calls=max(int(needed), 2))


def make_plan(components: Components, partition: Partition, allowance: Allowance) -> Plan:
    backend, scorer, n = components.backend, components.scorer, len(partition.players)
    tokens, costs, calls = None, [], allowance.coalitions + allowance.repeats
    partition.inputs(np.ones((1, n), bool))  # refuses an input that has no form for this backend
    if partition.render and backend.count_tokens:
        count = min(_SAMPLE, max(2, partition.batch_size))
        sizes, rng = np.linspace(0, n, count).round(), np.random.default_rng(0)
        sample = all_coalitions(n) if 2**n <= count else coalitions_of_size(rng, n, sizes)
        with blamed_on("backend", BackendError):
            inputs = partition.inputs(sample)
            tokens = round(float(np.mean(backend.count_tokens(inputs))) * calls)
            if backend.price and backend.most_tokens:
                costs.append(
                    backend.price.of_tokens(tokens, calls * backend.most_tokens(inputs[-1])[1])
                )
    if scorer and scorer.price and scorer.most_tokens:
        costs.append(calls * scorer.price.of_tokens(*scorer.most_tokens(("", ""))))
    cap = components.settings.budget and components.settings.budget.cost
    return Plan(
        players=partition.players,
        coalitions=allowance.coalitions,
        expected=allowance.expected,
        repeats=allowance.repeats,
        tokens=tokens,
        cost=min(sum(costs), cap or np.inf) if costs else None,
        estimator=components.estimator.offer.name,
    )
