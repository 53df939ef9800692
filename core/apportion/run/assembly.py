"""From a run's outcome to the result that users see. A new field of `Result` is filled in here."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve

from ..contracts import Floats
from ..extra_contracts import Terms
from ..game.semivalues import is_efficient
from ..result.metrics import Metrics
from ..result.parts import Parts
from ..result.result import Result
from .finishing import errors_of
from .loop import Outcome
from .totals import total_errors

if TYPE_CHECKING:
    from .job import Job

_OF_PARTITION = "ids", "media", "speakers"


def assemble(job: Job, outcome: Outcome, planned: int, manifest: Mapping[str, Any]) -> Result:
    game, estimate, noise = outcome.game, outcome.estimate, outcome.noise
    evaluator, partition, bill, chosen = job.evaluator, job.partition, job.bill, job.components
    values, errors, (empty, grand) = estimate.values, errors_of(estimate), game.ends()
    has_outputs = bool(job.calls.form.shape) and not evaluator.parts
    is_whole = outcome.stopped_by != "interrupted"

    def shown(array: Floats) -> Floats:
        return array if has_outputs else array[..., 0]

    fields: dict[str, Any] = {"axes": evaluator.axes} if evaluator.axes else {}
    if evaluator.parts:
        pieces = (array[..., 1:] for array in (values, errors, empty, grand))
        fields["parts"] = Parts(evaluator.parts, *pieces)
    if has_outputs:
        fields["outputs"] = evaluator.outputs or map(str, range(values.shape[1]))
    if estimate.interactions is not None and estimate.interaction_errors is not None:
        pairs, pair_errors = estimate.interactions, estimate.interaction_errors
        diagonal = np.diag_indices(game.n)
        pairs[diagonal] = pair_errors[diagonal] = 0
        pairs[diagonal] = values - pairs.sum(1) / 2
        pair_errors[diagonal] = np.hypot(errors, np.hypot.reduce(pair_errors, 1) / 2)
        fields |= {"interactions": shown(pairs), "interaction_errors": shown(pair_errors)}
    if terms := estimate.terms:
        fields["sparse_terms"] = Terms(terms.members, *map(shown, terms[1:]))
    if terms and game.order == 2:
        square = np.zeros((2, game.n, *values.shape))
        first, last = ([term[end] for term in terms.members] for end in (0, -1))
        square[:, first, last] = square[:, last, first] = terms[1:]
        fields |= {"interactions": shown(square[0]), "interaction_errors": shown(square[1])}
    if game.unions:
        if (of_totals := estimate.total_errors) is None:
            adds_up = np.allclose(values.sum(0), grand - empty, 0, 1e-9 * np.abs(values).max())
            if chosen.semivalue:
                adds_up = is_efficient(chosen.semivalue, game.n)
            level = np.nan_to_num(noise.level()) if noise else 0
            of_totals = total_errors(errors, game, adds_up=adds_up, noise=level)
        totals = np.array([values[list(union.members)].sum(0) for union in game.unions])
        fields |= {"union_values": shown(totals), "union_errors": shown(of_totals)}
    if job.text:
        room = planned - game.spent if is_whole else 0
        fields["said_without"] = job.text.said_without(game, values[:, 0], room)
    if evaluator.confirm and is_whole:
        evaluator.confirm()
    details, notes = evaluator.describe(*game.seen()) if evaluator.describe else ({}, ())
    own = {name: given for name in _OF_PARTITION if (given := getattr(partition, name))}
    return Result(
        players=partition.players,
        segments=partition.segments,
        unions=game.unions,
        subject=evolve(evaluator.subject, **own),
        values=shown(values),
        std_errors=shown(errors),
        base_value=shown(empty),
        grand_value=shown(grand),
        index=chosen.own_value or chosen.aggregator.offer.name,
        stopped_by=outcome.stopped_by,
        history=outcome.history,
        answer=job.text.answer if job.text else evaluator.answer,
        versus=evaluator.versus,
        span=job.settings.span,
        notes=[*partition.notes, *evaluator.notes, *notes, *(noise.notes() if noise else ())],
        details={**evaluator.details, **details},
        manifest={**manifest, "method": estimate.method or chosen.estimator.offer.name},
        metrics=Metrics(
            requested=planned,
            evaluated=game.spent,
            executed=0 if evaluator.is_lookup else bill.calls,
            seconds=time.monotonic() - job.started,
            noise=noise.reported() if noise else None,
            usage=dict(bill.usage),
            cost=bill.cost,
            drafts=bill.drafts,
        ),
        **fields,
    ).normalized(job.settings.normalizer)
