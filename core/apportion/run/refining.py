"""The setting `refine`: split the strongest players further, with the rest held present."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve, field, frozen

from ..config.settings import Settings
from ..contracts import Ints, Masks, Partition
from ..errors import ConfigError, Interrupted, blamed_on
from ..labels import Segment, Union, label_text
from ..registry.adapters import AdaptedPartitioner, adapt
from ..result.result import Result
from .planning import Plan
from .progress import Progress

if TYPE_CHECKING:
    from .job import Job

_LEAST_SHARE = 0.2  # of the strongest player's value


@frozen
class Within:
    """Some of a partitioner's players. The others are always present."""

    _whole: Partition = field(repr=False)
    partitioner: str
    kept: tuple[int, ...]
    _unions: tuple[Union, ...] = field(repr=False)

    def partition(self, source: Any, backend: Any) -> Partition:
        whole, seats = self._whole, {player: seat for seat, player in enumerate(self.kept)}

        def holding(render: Callable[[Masks], Any]) -> Callable[[Masks], Any]:
            def rendered(mask: Masks) -> Any:
                full = np.ones(len(whole.players), bool)
                full[list(self.kept)] = mask
                return render(full)

            return rendered

        return Partition(
            [whole.players[player] for player in self.kept],
            whole.render and holding(whole.render),
            [
                each._replace(player=None if each.player is None else seats.get(each.player))
                for each in whole.segments
            ],
            forms={name: holding(render) for name, render in whole.forms.items()},
            ids=[whole.ids[player] for player in self.kept] if whole.ids else (),
            unions=self._unions,
            speakers=whole.speakers,
            batch_size=whole.batch_size,
            notes=[
                f"These values belong to a smaller game, in which only the {len(self.kept):,} "
                "pieces of the strongest players come and go, and all else stays. They need not "
                "add up to those players' own values."
            ],
        )


def first_level(settings: Settings) -> Settings:
    """A cap on calls is for all levels together, so each may take its share of what is left."""
    if not (settings.refine and settings.budget and settings.max_calls):
        return settings
    share = max(settings.max_calls // (1 + len(settings.refine)), 1)
    return evolve(settings, budget=evolve(settings.budget, evaluations=share))


def with_finer_levels(job: Job, plan: Plan) -> Plan:
    """At the most: if the strongest players are those with the most pieces."""
    used = plan.coalitions + plan.repeats
    finer = _finer_job(job, None, used).plan()
    sums = {
        name: getattr(plan, name) + getattr(finer, name)
        for name in ("coalitions", "expected", "repeats", "tokens", "cost")
        if getattr(plan, name) is not None
    }
    if job.bill.cap and "cost" in sums:
        sums["cost"] = min(sums["cost"], job.bill.cap)
    return evolve(plan, **sums)


def refine(job: Job, result: Result, used: int, progress: Progress) -> Result:
    if result.stopped_by in ("cost", "time"):
        return evolve(result, notes=[*result.notes, "Nothing was left for the finer values."])
    sizes = result.importance
    strongest = [at for at in result.ranking.tolist() if sizes[at] >= _LEAST_SHARE * sizes.max()]
    finer = _finer_job(job, strongest, used)
    finer.bill = job.bill
    try:
        refined = finer.solve(progress=progress)
    except Interrupted as interruption:
        interruption.result = evolve(result, refined=interruption.result)
        raise
    # The levels share one bill, and each reports what it and the finer ones paid.
    own, whole = result.metrics, refined.metrics
    rest = evolve(
        whole,
        executed=whole.executed - own.executed,
        usage=Counter(whole.usage) - Counter(own.usage),
        cost=whole.cost and whole.cost - (own.cost or 0),
    )
    seconds = own.seconds + whole.seconds
    both = evolve(own, executed=whole.executed, usage=whole.usage, cost=whole.cost, seconds=seconds)
    return evolve(result, refined=evolve(refined, metrics=rest), metrics=both)


def _finer_job(job: Job, strongest: Sequence[int] | None, used: int) -> Job:
    (spec, *later), settings = job.settings.refine, job.settings
    if not job.partition.segments:
        raise ConfigError("These players are no pieces of a text, so there is nothing to refine.")
    partitioner = adapt(AdaptedPartitioner, spec)
    with blamed_on("partitioner", ConfigError):
        whole = partitioner.component.partition(job.input, job.components.backend.component)
    pieces = _pieces(job.partition, whole, name := partitioner.offer.name)
    # One level of several may leave short players as they are.
    is_only = not (later or isinstance(job.components.partitioner.component, Within))
    if 2 * len(pieces) <= job.n or (is_only and max(map(len, pieces.values())) == 1):
        raise ConfigError(f"The partitioner {name} does not split these players any further.")
    order = sorted(pieces, key=lambda at: -len(pieces[at])) if strongest is None else strongest
    chosen = sorted([at for at in order if at in pieces][: settings.refine_top] or pieces)
    kept = sorted(piece for at in chosen for piece in pieces[at])
    names = list(_distinct([label_text(job.partition.players[at]) for at in chosen]))
    unions = tuple(
        Union(name, tuple(np.searchsorted(kept, pieces[at]).tolist()))
        for name, at in zip(names, chosen, strict=True)
    )
    if settings.budget and settings.max_calls:
        left = max(settings.max_calls - used, 1)
        settings = evolve(settings, budget=evolve(settings.budget, evaluations=left))
    components = evolve(
        job.components,
        settings=evolve(settings, refine=later, unions=None),
        partitioner=evolve(partitioner, component=Within(whole, name, tuple(kept), unions)),
    )
    return type(job)(job.input, components, id=job.id)


def _distinct(names: Sequence[str]) -> Iterator[str]:
    for at, name in enumerate(names):
        yield f"{name} ({names[: at + 1].count(name)})" if names.count(name) > 1 else name


def _pieces(coarse: Partition, fine: Partition, name: str) -> dict[int, list[int]]:
    """For each coarse player, the fine ones that lie mostly in its text."""
    texts = ["".join(segment.text for segment in each.segments) for each in (coarse, fine)]
    if not (texts[0] == texts[1] and fine.render):
        raise ConfigError(f"To refine with {name}, both partitioners must split the same text.")
    owners = zip(_owners(fine.segments).tolist(), _owners(coarse.segments).tolist(), strict=True)
    homes = {piece: home for (piece, home), _ in Counter(owners).most_common()[::-1] if home >= 0}
    pieces: dict[int, list[int]] = {}
    for piece in sorted(homes.keys() - {-1}):
        pieces.setdefault(homes[piece], []).append(piece)
    return pieces


def _owners(segments: Sequence[Segment]) -> Ints:
    """Each character's player, or -1."""
    players = [-1 if segment.player is None else segment.player for segment in segments]
    return np.repeat(players, [len(segment.text) for segment in segments])
