"""The payoff of training data: the score of a fresh copy of a model that was fitted to it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from attrs import field, frozen, validators

from apportion import (
    REPEATS,
    ConfigError,
    Evaluator,
    Floats,
    Ints,
    Masks,
    Task,
    require,
)

from .identity import fingerprint_of, is_repeatable
from .models import NOT_THE_DATA, fit_quietly, fresh, is_classifier, seeded
from .training_data import TRAINING_DATA, Dataset, training_data_of

_at_least_one = validators.optional(validators.ge(1))


@frozen(eq=False)
class Score:
    """Fits and scores a model for each coalition that is large and varied enough."""

    model: Any
    scorer: Any
    train: Dataset
    test: Dataset
    owners: Ints
    classes: Ints
    """Each row's class, or zeros if the model is no classifier."""
    min_rows: int
    min_classes: int
    default: float

    @property
    def failed(self) -> float:
        """The default score but for its last bit, by which a stored failure can be counted."""
        return math.nextafter(self.default, -math.inf)

    def __call__(self, masks: Masks) -> Iterator[float]:
        for mask in masks:
            rows = np.flatnonzero(mask[self.owners])
            if not self.is_trainable(rows):
                yield self.default
                continue
            try:
                fitted = fit_quietly(fresh(self.model), *self.train.take(rows))
                score = self.scorer(fitted, *self.test.take(np.arange(len(self.test))))
            except Exception as error:
                if mask.all() or isinstance(error, NOT_THE_DATA):
                    raise
                score = math.nan
            yield score if mask.all() or math.isfinite(score) else self.failed

    def is_trainable(self, rows: Ints) -> bool:
        found = np.count_nonzero(np.bincount(self.classes[rows]))
        return len(rows) >= self.min_rows and bool(found >= self.min_classes)

    def describe(self, masks: Masks, payoffs: Floats) -> tuple[dict[str, Any], list[str]]:
        """Counted from the coalitions, so that workers and a warm store change nothing."""
        count = sum(not self.is_trainable(np.flatnonzero(mask[self.owners])) for mask in masks)
        reason = "no rows" if self.min_rows == 1 else f"under {self.min_rows} rows"
        reason += f" or under {self.min_classes} classes" if self.min_classes > 1 else ""
        note = (
            f"{count:,} of {len(masks):,} subsets had {reason}, "
            f"and got the default score of {self.default:.4g}."
        )
        if failed := int((payoffs == self.failed).sum()):
            note += f" So did {failed:,} more, on which the model could not be fitted or scored."
        return {"default_scored": count + failed, "failed_fits": failed}, [note]


@frozen(kw_only=True)
class Refit:
    """The test score of a scikit-learn model fitted anew, for the partitioner `training_data`."""

    model: Any
    test: Any = field(repr=False)  # data stays out of the manifest
    """A pair (X, y)."""
    scoring: Any = None
    """A scikit-learn scoring: a name or a scorer. By default, the model's own `score`."""
    default_score: float | None = None
    """For subsets that cannot be trained on. By default, that of a model which ignores X."""
    min_rows: int | None = field(default=None, validator=_at_least_one)
    """By default 1, or the model's number of neighbours or clusters."""
    min_classes: int | None = field(default=None, validator=_at_least_one)
    """For classifiers: by default 2, or all of them if the scoring needs a score for each."""
    fingerprint: str | None = None
    """A name for this version of your own model or scorer, which turns the store on."""
    repeats: int | None = field(default=None, validator=validators.optional(validators.ge(0)))
    """Fits to repeat, to measure randomness. By default a few, unless all is known to be seeded."""

    def prepare(self, task: Task) -> Evaluator:
        partition, test = training_data_of(task, self.test)
        train, model = partition.train, seeded(self.model)
        try:
            scorer = require("sklearn.metrics", "tabular").check_scoring(model, self.scoring)
        except (TypeError, ValueError, AttributeError) as error:
            raise ConfigError(f"The model or its scoring is not usable: {error}") from error
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ConfigError("scoring must be one name or one scorer.")
        classes = _classes(model, train)
        min_classes = self.min_classes or _classes_needed(model, scorer, classes)
        min_rows = self.min_rows or _rows_needed(model)
        default = self.default_score
        default = _blind_score(model, scorer, train, test) if default is None else default
        if not math.isfinite(default):
            raise ConfigError(f"The default score is {default}. Give a finite default_score.")
        owners = partition.owners
        score = Score(model, scorer, train, test, owners, classes, min_rows, min_classes, default)
        if not score.is_trainable(np.arange(len(train))):
            raise ConfigError(
                f"Even all the training data has under {min_rows} rows or {min_classes} classes."
            )
        data = [(part.inputs, part.targets) for part in (train, test)]
        facts = (model, self.scoring, data, owners, min_rows, min_classes, default)
        usual_repeats = 0 if is_repeatable(model, self.scoring) else REPEATS
        return Evaluator(
            score,
            fingerprint=fingerprint_of(facts, vouched=self.fingerprint),
            repeats=usual_repeats if self.repeats is None else self.repeats,
            describe=score.describe,
            subject=TRAINING_DATA,
            details={"default_score": default},
        )


def _classes(model: Any, train: Dataset) -> Ints:
    if not is_classifier(model) or train.targets is None:
        return np.zeros(len(train), int)
    targets = np.asarray(train.targets).reshape(len(train), -1).astype(str)
    return np.asarray(np.unique(targets, axis=0, return_inverse=True)[1].ravel())


def _classes_needed(model: Any, scorer: Any, classes: Ints) -> int:
    if not is_classifier(model):
        return 1
    reads_labels = getattr(scorer, "_response_method", "predict") == "predict"
    return 2 if reads_labels else max(2, int(classes.max()) + 1)


def _rows_needed(model: Any) -> int:
    counts = [
        int(value)
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] in ("n_neighbors", "n_clusters") and value is not None
    ]
    return max(counts, default=1)


def _blind_score(model: Any, scorer: Any, train: Dataset, test: Dataset) -> float:
    """The score of always predicting the classes' shares, or the mean.

    Zero would not do: under a negated error it is the best score there is.
    """
    from sklearn.dummy import DummyClassifier, DummyRegressor

    blind = DummyClassifier() if is_classifier(model) else DummyRegressor()
    try:
        blind.fit(np.zeros((len(train), 1)), train.targets)
        return float(scorer(blind, *test.take(np.arange(len(test)))))
    except Exception as error:
        raise ConfigError(
            "Give default_score, the score of a subset that is too small to train on. "
            f"Scoring a model that ignores its inputs failed: {error}"
        ) from error
