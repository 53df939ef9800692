"""`explain_features`: any number of rows, in bounded memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from apportion import Config, ConfigError, Interrupted, Job, Result, Settings, is_semivalue

from .containers import rows_of
from .partitioner import FeaturePartition, Groups
from .shares import split

MAX_VALUES = 2**24
"""Rows times outputs times players; for pairs, times players again."""

_PAYOFFS_AT_ONCE = 2**24


def explain_features(
    predict: Any,
    rows: Any,
    background: Any,
    *,
    groups: Groups | None = None,
    feature_names: Sequence[str] | None = None,
    trees: bool = True,
    margin: bool | None = None,
    fingerprint: str | None = None,
    batch_size: int | None = None,
    cheap: bool = True,
    repeats: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """What each feature adds to each row's prediction, against the background's mean prediction.

    `predict` is a function of a table, or a fitted model. `rows` and `background` are arrays,
    frames, sparse matrices or tensors, and either may be a single row. `settings` are those of
    `apportion.attribute`.
    """
    backend = {
        "kind": "predictions",
        "predict": predict,
        "trees": trees,
        "margin": margin,
        "fingerprint": fingerprint,
        "batch_size": batch_size,
        "cheap": cheap,
        "repeats": repeats,
    }
    partitioner = {"kind": "features", "groups": groups, "names": feature_names}
    wanted = Config(backend, {**settings, "partitioner": partitioner}).explanation
    # Shares of the background are merged before a normalizer may touch them.
    config = Config(backend, evolve(wanted, normalizer="identity"))
    whole, done = Job({"rows": rows, "background": background}, config), list[Result]()
    try:
        for job in _blocks(whole, config):
            _solve(job, done, progress)
    except Interrupted as stop:
        stop.result = _joined(done, wanted) if done else None
        raise
    return _joined(done, wanted)


def _reads_trees(job: Job) -> bool:
    is_auto = job.components.estimator.offer.name == "auto"
    has_closed_form = is_auto and is_semivalue(job.problem.aggregator, job.problem.order)
    return has_closed_form and job.evaluator.closed_form is not None


def _check_size(job: Job, columns: int) -> None:
    if (size := job.n ** min(job.settings.order, 2) * columns) > MAX_VALUES:
        raise ConfigError(
            f"That would be {size:,} values, and the limit is {MAX_VALUES:,}. "
            "Explain the rows in parts."
        )


def _blocks(whole: Job, config: Config) -> Iterator[Job]:
    """Jobs for as many rows as fit in memory."""
    partition = whole.partition
    assert isinstance(partition, FeaturePartition)
    _check_size(whole, partition.stack.rows)  # before the model is asked how many outputs it has
    try:
        plan, evaluator = whole.plan(), whole.evaluator
    except ConfigError:
        if not _reads_trees(whole):
            raise
        # The default sample would be past a limit, but trees need only the two ends.
        settings, evaluator = evolve(config.explanation, budget=2), whole.evaluator
        whole = Job(whole.input, evolve(config, explanation=settings))
        plan, whole.evaluator = whole.plan(), evaluator
    count, columns = len(evaluator.axes[0].labels), max(1, len(evaluator.outputs))
    _check_size(whole, columns)
    step = max(1, _PAYOFFS_AT_ONCE * count // (plan.coalitions * columns))
    if step >= count or _reads_trees(whole):
        yield whole
        return
    if whole.settings.resume:
        raise ConfigError("So many rows take several runs. To resume those, give a fingerprint.")
    for start in range(0, count, step):
        places = np.arange(start, min(start + step, count))
        block = Job(whole.input | {"rows": rows_of(partition.stack.data, places)}, config)
        own_rows = evaluator.axes[0].at(places.tolist())
        block.evaluator = evolve(block.evaluator, axes=[own_rows, *evaluator.axes[1:]])
        yield block


def _solve(job: Job, done: list[Result], progress: bool) -> None:
    """Add the job's result to `done`, or after Ctrl-C its estimate so far."""
    plan, result = job.plan(), None
    is_auto = plan.estimator == "auto"
    shares = split(job.evaluator, job.n, plan.coalitions, job.settings) if is_auto else None
    if shares:
        job.evaluator = evolve(job.evaluator, evaluate=shares, outputs=())
    try:
        result = job.solve(progress=progress)
    except Interrupted as stop:
        result = stop.result
        raise
    finally:
        if result:
            done.append(shares.merge(result) if shares else result)


def _joined(blocks: list[Result], settings: Settings) -> Result:
    result = Result.join(blocks) if len(blocks) > 1 else blocks[0]
    result.manifest["config"]["explanation"]["normalizer"] = settings.normalizer
    return result.normalized(settings.normalizer)
