"""The one file that asks what a component has.

Each record below lists the optional members of a kind of component, with their defaults. `adapt`
fills one in from a component, so that no other code probes for a member.
"""

from collections.abc import Callable, Sequence
from inspect import iscoroutinefunction
from typing import Any, ClassVar

import attrs
from attrs import frozen

from ..contracts import Estimate, Evaluate, Evaluator, Floats, Problem, Task, is_semivalue
from ..errors import ConfigError
from ..prices import Price
from .discovery import Offer
from .lookup import known_kind, select


@frozen(kw_only=True)
class Adapted:
    """A component that is ready for use, and where it came from."""

    kind: ClassVar[str]
    one_of: ClassVar[tuple[str, ...]] = ("__call__",)
    """It must have one of these methods."""

    component: Any
    offer: Offer


@frozen(kw_only=True)
class AdaptedPartitioner(Adapted):
    kind, one_of = "partitioner", ("partition",)

    takes_path: bool = False
    """It reads a file itself, so the command line hands it the path."""


@frozen(kw_only=True)
class AdaptedAggregator(Adapted):
    kind, one_of = "aggregator", ("size_probabilities", "exact")

    max_order: int = attrs.Factory(lambda self: 1 + is_semivalue(self.component), takes_self=True)
    """The largest terms that it defines."""
    exact_calls: Callable[[Problem], int] | None = None
    """How many coalitions `exact` asks for, if not all. It may refuse with `ConfigError`."""


@frozen(kw_only=True)
class AdaptedEstimator(Adapted):
    kind = "estimator"

    plan: Callable[[Problem], int] | None = None
    """How many coalitions it will use, or its floor if the offer is below that. It raises
    `ConfigError` for a problem that it cannot serve."""
    expected_calls: Callable[[Problem], int] | None = None
    """How many it usually needs, if it may stop before the budget ends."""
    max_order: int = 1
    """2 if it fills in `Estimate.interactions` at that order; more, for `Estimate.terms`."""
    any_aggregator: bool = False
    """It is also given aggregators that are no semivalue. Its `plan` refuses what it must."""
    fit: Callable[..., Estimate] | None = None
    """`fit(game, aggregator, rng)` estimates from `game.seen()` alone, whoever chose those."""
    adaptive: bool = False
    """It chooses coalitions by the payoffs so far, and uses all of `game.seen()`. A stopping rule
    then adds random ones between its rounds."""
    on_cases: Callable[..., Any] | None = None
    """`on_cases(game, aggregator, rng)` gets a `CaseGame`, and yields `CaseEstimate`s. Without it,
    an estimator is run on the mean over the cases."""
    suits_cases: Callable[[Problem], bool] | None = None
    """Whether `on_cases` should be used. The problem's budget counts calls here."""
    fit_cases: Callable[..., Any] | None = None
    """As `fit`, for a `CaseGame`."""
    computes: str | None = None
    """The name of the value that it gives, if it does not follow the aggregator."""
    size_probabilities: Callable[[int], Floats] | None = None
    """Those of the value that it computes, if that is a semivalue."""


@frozen(kw_only=True)
class Callee(Adapted):
    """What backends and scorers have in common: their calls may be worth storing and counting."""

    fingerprint: str | Callable[[], str | None] | None = None
    """Names everything that changes a reply, and turns the store on."""
    price: Price | None = None
    most_tokens: Callable[[Any], tuple[int, int]] | None = None
    """With a price: upper bounds on the prompt and completion tokens of one call."""

    def current_fingerprint(self) -> str | None:
        return self.fingerprint() if callable(self.fingerprint) else self.fingerprint


@frozen(kw_only=True)
class AdaptedBackend(Callee):
    kind, one_of = "backend", ("prepare", "evaluate", "__call__")

    prepare: Callable[[Task], Evaluator] | None = None
    evaluate: Evaluate | None = None
    repeats: int | None = attrs.Factory(lambda self: 0 if self.prepare else None, takes_self=True)
    """As in `Evaluator`, where plans can read it. Without `prepare`, it may be random."""
    form: str | None = None
    """Which of `Partition.forms` it reads."""
    takes_cases: bool = False
    """With cases, it gets pairs (input, case), and not the prompt with the case's input added."""
    default_budget: Callable[[int], int] | None = None
    """For a cheap model and n players, a larger budget when the user names none."""
    count_tokens: Callable[[Sequence[Any]], Sequence[int]] | None = None
    """For plans. It must not call the model."""
    token_offsets: Callable[[str], Sequence[tuple[int, int]]] | None = None
    """Where the model's tokens lie in a text."""


@frozen(kw_only=True)
class AdaptedScorer(Callee):
    kind = "scorer"

    concurrency: int | None = None
    """Calls at once: by default 8 if it is async, else 1."""

    @property
    def is_async(self) -> bool:
        return any(map(iscoroutinefunction, (self.component, self.component.__call__)))


@frozen(kw_only=True)
class AdaptedRenderer(Adapted):
    kind, one_of = "renderer", ("render",)

    check: Callable[[str], None] | None = None
    """Raises `ConfigError` for a suffix that it cannot write, before any call is paid for."""
    needs_history: bool = False
    """Makes the command line trace the run."""
    view: Callable[[Any], Any] | None = None
    """For the renderer `terminal`: a result as something that rich can print."""


@frozen(kw_only=True)
class AdaptedCommand(Adapted):
    kind = "command"

    subcommands: Any = None
    """A `typer.Typer`, if the command is a group."""


_RECORDS: dict[str, type[Adapted]] = {
    record.kind: record
    for record in (*Adapted.__subclasses__(), *Callee.__subclasses__())
    if hasattr(record, "kind")
}


def adapt[A: Adapted](record: type[A], spec: object) -> A:
    """The record for a name, `module:attribute`, `{"kind": ..., option: ...}` or object."""
    component, offer = select(record.kind, spec)
    if not any(callable(getattr(component, method, None)) for method in record.one_of):
        raise ConfigError(
            f"{offer.name} is no {record.kind}: it has no method {' or '.join(record.one_of)}. "
            "Give a name, module:attribute or a component."
        )
    present = (name for name in optional_members(record.kind) if hasattr(component, name))
    members = {name: getattr(component, name) for name in present}
    return record(component=component, offer=offer, **members)


def optional_members(kind: str) -> list[str]:
    return [
        name for name in attrs.fields_dict(_RECORDS[kind]) if name not in ("component", "offer")
    ]


def build(kind: str, spec: object) -> Any:
    """The component for a name, `module:attribute`, `{"kind": ..., option: ...}` or object."""
    return adapt(_RECORDS[known_kind(kind)], spec).component
