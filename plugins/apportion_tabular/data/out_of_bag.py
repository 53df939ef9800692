"""Data-OOB (Kwon and Zou, 2023, arXiv 2304.07718): how well models that never saw a row predict it.

It is no Shapley value, and needs no test data.
"""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

import joblib
import numpy as np
from attrs import evolve, field, frozen

from apportion import (
    Aggregator,
    BackendError,
    ConfigError,
    Estimate,
    Evaluator,
    Floats,
    Game,
    Masks,
    Task,
    require,
)

from .models import NOT_THE_DATA, fit_quietly, fresh, has_classes, last_step, seeded
from .training_data import TRAINING_DATA, DataPartition, Dataset

_BAGS = 100
# Small bags are quick to fit, and less often hold the wrong labels that lie near a row.
_FULL_BAGS_UP_TO, _SHARE_IN_A_BAG, _LARGEST_BAG = 1000, 0.35, 10_000


@frozen(eq=False, slots=False)
class Bags:
    """Models fitted to samples of the rows. As a game, a subset has its rows' mean score."""

    model: Any
    train: Dataset
    has_classes: bool
    count: int
    size: int
    seed: int
    n_jobs: int | None

    def __call__(self, masks: Masks) -> Floats:
        return np.asarray(masks @ self.scores[0] / masks.sum(1).clip(1))

    def closed_form(self, aggregator: Aggregator, order: int) -> Estimate:
        values, errors, _ = self.scores
        return Estimate(values, errors, method="oob", stopped_by="every bag was fitted")

    def describe(self, masks: Masks, payoffs: Floats) -> tuple[dict[str, Any], list[str]]:
        _, errors, failures = self.scores
        score = (
            "how often its label is predicted" if self.has_classes else "minus its squared error"
        )
        notes = [
            f"These are Data-OOB scores, not Shapley values: for each row, {score} under those of "
            f"{self.count:,} models that did not see it. Each model saw {self.size:,} rows."
        ]
        if failures:
            notes.append(f"{len(failures):,} bags failed, and were left out: {failures[0]}")
        if rare := np.isnan(errors).sum():
            notes.append(f"{rare:,} rows were out of fewer than two bags. Use more bags.")
        return {"bags": self.count - len(failures), "bag_size": self.size}, notes

    def seconds(self) -> float:
        """A rough time, from one bag."""
        started = time.perf_counter()
        self._bag(0)
        return (time.perf_counter() - started) * self.count

    @cached_property
    def scores(self) -> tuple[Floats, Floats, list[str]]:
        """Each row's mean score, its standard error, and why any bags failed."""
        (counts, sums, squares), failures = np.zeros((3, len(self.train))), []
        jobs = map(joblib.delayed(evolve(self)._bag), range(self.count))
        for scores in joblib.Parallel(self.n_jobs, return_as="generator")(jobs):
            if isinstance(scores, str):
                failures.append(scores)
                continue
            counts += ~np.isnan(scores)
            sums += (known := np.nan_to_num(scores))
            squares += known**2
        if len(failures) == self.count:
            raise BackendError(f"The model failed on every bag: {failures[0]}")
        means = np.where(counts > 0, sums / counts.clip(1), sums.sum() / counts.sum().clip(1))
        if self.has_classes:  # Agresti and Coull's interval, which is not empty when all agree
            chances = (sums + 2) / (counts + 4)
            variances = chances * (1 - chances) / (counts + 4)
        else:
            variances = (squares / counts.clip(1) - means**2).clip(0) / (counts - 1).clip(1)
        return means, np.where(counts > 1, np.sqrt(variances), np.nan), failures

    def _bag(self, number: int) -> Floats | str:
        """One model's score for each row, with NaN for those that it saw; or why it failed."""
        rng, n = np.random.default_rng([self.seed, number]), len(self.train)
        rows, model = rng.integers(n, size=self.size), seeded(self.model, int(rng.integers(2**31)))
        try:
            fitted = fit_quietly(model, *self.train.take(rows))
            predicted = np.ravel(fitted.predict(self.train.take(np.arange(n))[0]))
        except NOT_THE_DATA:
            raise
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        wanted = self.train.targets
        scores = 1.0 * (predicted == wanted) if self.has_classes else -((predicted - wanted) ** 2.0)
        scores[rows] = np.nan
        return np.asarray(scores)


def _count(_: object, option: Any, value: Any) -> None:
    if value is not None and not (isinstance(value, int | np.integer) and value > 0):
        raise ConfigError(f"{option.name} must be a whole number above 0, not {value!r}.")


@frozen
class Bagging:
    """The backend behind `DataOob`."""

    model: Any
    bags: int | None = field(default=None, validator=_count)
    bag_size: int | None = field(default=None, validator=_count)
    seed: int = 0
    n_jobs: int | None = None

    def prepare(self, task: Task) -> Evaluator:
        assert isinstance(task.partition, DataPartition)
        train = task.partition.train
        n, by_class = len(train), has_classes(self.model, train)
        model, (inputs,) = last_step(self.model, train)
        member, count, size = _member(model, by_class, n)
        usual = max(min(n, _FULL_BAGS_UP_TO), min(int(_SHARE_IN_A_BAG * n), _LARGEST_BAG))
        bags = Bags(
            member,
            Dataset.of((inputs, np.ravel(train.targets)), "training data"),
            by_class,
            self.bags or count,
            self.bag_size or size or usual,
            self.seed,
            self.n_jobs,
        )
        subject = evolve(TRAINING_DATA, grand_title="Mean out-of-bag score")
        return Evaluator(
            bags,
            parallel=False,
            closed_form=bags.closed_form,
            describe=bags.describe,
            subject=subject,
        )


def _member(model: Any, by_class: bool, n: int) -> tuple[Any, int, int | None]:
    """What to fit to each bag, how many times, and to how many rows if the model says.

    A forest is a bagged model already, so its trees are the members.
    """
    tree = require("sklearn.tree", "tabular")
    default = tree.DecisionTreeClassifier() if by_class else tree.DecisionTreeRegressor()
    is_bagged = type(model).__module__.startswith("sklearn.") and hasattr(model, "oob_score")
    if not is_bagged:
        return default if model is None else model, _BAGS, None
    member = default if model.estimator is None else fresh(model.estimator)
    shared = [name for name in model.estimator_params if name != "random_state"]
    member.set_params(**{name: getattr(model, name) for name in shared})
    size = model.max_samples
    return member, model.n_estimators, max(1, int(size * n)) if isinstance(size, float) else size


@frozen
class DataOob:
    """Each row's mean score under the models that did not see it."""

    computes: ClassVar[str] = "data_oob"

    def __call__(
        self, game: Game, aggregator: Aggregator, rng: np.random.Generator
    ) -> Iterator[Estimate]:
        if game.closed_form and (estimate := game.closed_form(aggregator, 1)):
            yield estimate
