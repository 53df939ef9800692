"""`value_data`: chooses a method, and runs it or says what it would cost."""

import time
from collections.abc import Mapping
from typing import Any, Literal, overload

import numpy as np
from attrs import frozen

from apportion import ConfigError, Job, Result, build, coalitions_of_size, is_efficient, suggest

from .learning_curve import LearningCurve
from .neighbours import NeighbourGame, is_plain_vote
from .out_of_bag import Bagging, Bags, DataOob
from .training_data import TrainingData

_MANY_PLAYERS = 64
_TIMED_FITS = 4
_REFIT_OPTIONS = ("scoring", "default_score", "min_rows", "min_classes", "fingerprint", "repeats")
_OPTIONS = {"refit": _REFIT_OPTIONS, "knn": (), "oob": ("bags", "bag_size")}


@frozen
class Cost:
    """What `value_data` would do, at most, and a rough time for that on one core."""

    method: str
    players: int
    fits: int
    seconds: float


@overload
def value_data(*data: Any, dry_run: Literal[True], **options: Any) -> Cost: ...
@overload
def value_data(*data: Any, dry_run: Literal[False] = False, **options: Any) -> Result: ...
def value_data(  # type: ignore[misc]
    model: Any,
    train: Any,
    test: Any = None,
    *,
    method: Literal["refit", "knn", "oob"] | None = None,
    sources: Any = None,
    dry_run: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Result | Cost:
    """What each training row, or each source of rows, is worth.

    Args:
        train, test: pairs (X, y). For sources, `train` may be {name: (X, y)}.
        method: "refit" scores the model on subsets, and takes `scoring`, `default_score`,
            `min_rows`, `min_classes`, `fingerprint` and `repeats`. "knn" gives exact values for a
            vote of nearest neighbours, and is the default for such a model. "oob" gives Data-OOB,
            needs no `test`, and takes `bags` and `bag_size`.
        sources: a label for each row.
        dry_run: give the `Cost`, from timing a small part of the work.
        settings: the method's options, and those of `apportion.attribute`.
    """
    named = {name: settings.pop(name, None) for names in _OPTIONS.values() for name in names}
    options = {name: value for name, value in named.items() if value is not None}
    by_row = sources is None and not isinstance(train, Mapping)
    n = len(TrainingData(sources).partition(train, None).players)
    is_shapley = settings.get("estimator") is None and _wants_shapley_values(settings, n)
    has_closed_form = by_row and is_shapley
    if method is None:
        method = "knn" if has_closed_form and not options and is_plain_vote(model) else "refit"
    if method not in _OPTIONS:
        raise ConfigError(f"There is no method {method!r}. {suggest(method, _OPTIONS)}")
    if unused := options.keys() - _OPTIONS[method]:
        raise ConfigError(f"The option {min(unused)} has no use with method={method!r}.")

    if method == "oob":
        if not has_closed_form or "budget" in settings:
            raise ConfigError(
                "Data-OOB scores single rows, and takes no sources, estimator, aggregator, order "
                "or budget. Set its cost with bags and bag_size."
            )
        seed, n_jobs = settings.get("seed", 0), settings.pop("n_jobs", None)
        backend: Any = Bagging(model, **options, seed=seed, n_jobs=n_jobs)
        settings |= {"estimator": DataOob(), "budget": 2}
    else:
        kind = "neighbours" if method == "knn" else "refit"
        backend = {"kind": kind, "model": model, "test": test, **options}
        if method == "knn" and has_closed_form:
            settings["budget"] = 2
        elif is_shapley and n >= _MANY_PLAYERS:
            settings["estimator"] = LearningCurve()
    settings["partitioner"] = {"kind": "training_data", "sources": sources}
    job = Job(train, {"backend": backend, "explanation": settings})
    return _cost(job, method) if dry_run else job.solve(progress=progress)


def _wants_shapley_values(settings: Mapping[str, Any], n: int) -> bool:
    aggregator = build("aggregator", settings.get("aggregator") or "shapley")
    is_semivalue = hasattr(aggregator, "size_probabilities") and settings.get("order", 1) == 1
    return is_semivalue and is_efficient(aggregator, n)


def _cost(job: Job, method: str) -> Cost:
    subsets, game = job.plan().coalitions, job.evaluator.evaluate
    if isinstance(game, Bags):
        return Cost(method, job.n, game.count, game.seconds())
    if isinstance(game, NeighbourGame):
        return Cost(method, job.n, 0, game.seconds(subsets))
    shares = (np.arange(_TIMED_FITS) + 0.5) / _TIMED_FITS
    by_log = isinstance(job.settings.estimator, LearningCurve)
    sizes = np.ceil(job.n**shares if by_log else job.n * shares).astype(int)
    started = time.perf_counter()
    list(game(coalitions_of_size(np.random.default_rng(0), job.n, sizes)))
    fits = subsets + (job.evaluator.repeats or 0)
    return Cost(method, job.n, fits, (time.perf_counter() - started) * fits / _TIMED_FITS)
