"""How a run went: what it cost, its estimates along the way, and why it stopped."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import evolve, field, frozen

from ..contracts import Floats

STOP_REASONS = {
    "exact": "the values are exact",
    "table": "every coalition was evaluated",
    "budget": "the budget ran out",
    "cost": "another call could have passed the cost limit",
    "settled": "the strong players were settled",
    "finished": "the estimator had nothing more to ask",
    "std_error": "every standard error was under the tolerance",
    "top_k": "the top players were settled",
    "rank_correlation": "the ranking stopped changing",
    "time": "the time limit was reached",
    "interrupted": "it was interrupted",
    "data": "there were no more payoffs to use",
}


@frozen(kw_only=True)
class Metrics:
    """What a run cost."""

    requested: int
    """Coalitions planned."""
    evaluated: int
    """Distinct coalitions that the values rest on."""
    executed: int
    """Backend calls really paid for: stored and duplicate inputs are free, and repeats are not."""
    seconds: float
    noise: float | None = None
    """The standard deviation of a payoff between repeated calls, if any were repeated."""
    usage: Mapping[str, int] = field(factory=dict)
    """What the backend counted, such as tokens."""
    cost: float | None = None
    """Money, if the backend or the scorer has a price."""
    drafts: int = 0
    """Cheap approximations of payoffs that guided the choice of coalitions."""


def combined(each: Sequence[Metrics]) -> Metrics:
    """For runs on the same coalitions: what they spent adds up."""
    costs = [metrics.cost for metrics in each if metrics.cost is not None]
    return evolve(
        each[-1],
        executed=sum(metrics.executed for metrics in each),
        seconds=sum(metrics.seconds for metrics in each),
        usage=dict(sum((Counter(metrics.usage) for metrics in each), Counter())),
        cost=sum(costs) if costs else None,
        drafts=sum(metrics.drafts for metrics in each),
    )


class Checkpoint(NamedTuple):
    """An estimate along the way. With several outputs, these are means of absolute values."""

    evaluations: int
    values: Floats
    std_errors: Floats
