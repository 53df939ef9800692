"""`feature_importance`: SAGE (Covert, Lundberg and Lee, 2020), with rows as cases."""

from collections.abc import Callable, Sequence
from typing import Any

import joblib
import numpy as np
from attrs import evolve, frozen

from apportion import ConfigError, Floats, Ints, Masks, Result, Subject, attribute

from ..alignment import has_index, index_conflict
from .functions import function_of
from .mean_prediction import Model
from .mixtures import Stack
from .partitioner import Features, Groups

_ROWS_AT_ONCE = 2**14
_LEAST_PROBABILITY = 1e-12
_CALLS_PER_ROW_AND_FEATURE, _DEFAULT_CALLS = 3, (2_000, 20_000)
Loss = Callable[[Any, Floats], Floats]


def feature_importance(
    model: Any,
    X: Any,
    y: Any,
    background: Any,
    *,
    loss: str | Loss | None = None,
    groups: Groups | None = None,
    feature_names: Sequence[str] | None = None,
    fingerprint: str | None = None,
    **settings: Any,
) -> Result:
    """Each feature's share of the fall in mean loss, from knowing none of them to knowing all.

    An unknown feature is averaged out of the prediction over `background`. `model` is fitted, or
    a function of a table. `loss` is "log_loss" (the default for probabilities), "squared_error",
    or a function from (y, predictions) to a loss for each row. `settings` are those of
    `apportion.attribute`, and the budget counts one call for each coalition on each row.
    """
    names = None if feature_names is None else tuple(feature_names)
    partition = Features(groups, names).partition({"rows": X, "background": background}, None)
    stack, labels = partition.stack, np.asarray(y)
    if labels.shape[:1] != (stack.rows,):
        raise ConfigError(f"X has {stack.rows:,} rows, and y has shape {labels.shape}.")
    if conflict := index_conflict(X, y):
        raise ConfigError(f"The index of y is not that of X: {conflict}. Align them.")
    if any(label is None or label != label for label in labels.ravel().tolist()):
        raise ConfigError("y has a missing value.")
    predict, _ = function_of(model, margin=False)
    checked, others = Model(predict, _ROWS_AT_ONCE), np.arange(stack.rows, len(stack))
    mean = checked.in_batches(stack.data, others).mean(0)
    gains = _Gains(
        checked, stack, partition.owners, mean, *_scoring(model, labels, len(mean), loss)
    )
    if fingerprint is not None:
        # The mean prediction tells a retrained model from the one that first had the name.
        losses = gains.loss(gains.labels, np.tile(mean, (stack.rows, 1))).astype("f4")
        fingerprint = joblib.hash((fingerprint, stack.data, partition.owners, labels, losses))
    wanted = _CALLS_PER_ROW_AND_FEATURE * stack.rows * len(partition.players)
    defaults: dict[str, Any] = {"budget": int(np.clip(wanted, *_DEFAULT_CALLS))}
    rows = np.arange(stack.rows)
    result = attribute(
        gains,
        partition.players,
        cases=rows,
        vectorized=True,
        fingerprint=fingerprint,
        **defaults | settings,
    )
    assert result.cases is not None
    return evolve(
        result,
        cases=evolve(
            result.cases, labels=map(str, X.index if has_index(X) and X.ndim > 1 else rows)
        ),
        subject=Subject(
            noun="feature",
            title="Each feature's share of the fall in loss",
            base_title="Minus the loss with no feature",
            grand_title="Minus the model's loss",
            rank_by="value",
        ),
    )


@frozen(eq=False)
class _Gains:
    """Minus the loss of each row's mean prediction, given its own coalition."""

    model: Model
    stack: Stack
    owners: Ints
    mean: Floats
    loss: Loss
    labels: Any

    def __call__(self, masks: Masks, rows: Ints) -> Floats:
        stack, kept = self.stack, masks[:, self.owners]
        predictions, others = (
            np.tile(self.mean, (len(rows), 1)),
            np.arange(stack.rows, len(stack)),
        )
        if (is_grand := kept.all(1)).any():
            predictions[is_grand] = self.model.in_batches(stack.data, rows[is_grand])
        mixed, step = np.flatnonzero(kept.any(1) & ~is_grand), _ROWS_AT_ONCE // len(others) + 1
        for start in range(0, len(mixed), step):
            some = mixed[start : start + step]
            replies = self.model(stack.mix(kept[some], rows[some], others))
            predictions[some] = replies.reshape(len(some), len(others), -1).mean(1)
        return -np.asarray(self.loss(self.labels[rows], predictions), float)


def _scoring(model: Any, labels: Any, width: int, loss: str | Loss | None) -> tuple[Loss, Any]:
    """The loss, and the labels in the form that it reads."""
    if callable(loss):
        return (lambda y, p: loss(y, p[:, 0] if width == 1 else p)), labels
    is_flat, classes = labels.size == len(labels), list(getattr(model, "classes_", ()))
    if loss is None and classes and width == 1:
        raise ConfigError("This classifier gives no probabilities. Give a function as the loss.")
    if loss == "log_loss" or (loss is None and is_flat and width > 1):
        classes = classes or list(range(max(width, 2)))
        positions = {label: at for at, label in enumerate(classes)}
        if unknown := [label for label in labels.ravel().tolist() if label not in positions]:
            raise ConfigError(f"y has {unknown[0]!r}, which is none of the model's classes.")
        return _log_loss, np.array([positions[label] for label in labels.ravel().tolist()])
    if loss not in (None, "squared_error"):
        raise ConfigError(f"The loss is log_loss, squared_error or a function, not {loss!r}.")
    if labels.dtype.kind not in "biuf" or labels.size != len(labels) * width:
        raise ConfigError(
            f"For squared error, y needs {width} number(s) a row, as the model gives."
        )
    return _squared_error, labels.reshape(len(labels), width)


def _log_loss(classes: Ints, chances: Floats) -> Floats:
    if chances.min() < -1e-6 or chances.max() > 1 + 1e-6:
        raise ConfigError("log_loss needs probabilities, and the model gives other numbers.")
    chances = np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances
    return np.asarray(-np.log(chances[np.arange(len(classes)), classes].clip(_LEAST_PROBABILITY)))


def _squared_error(targets: Floats, predictions: Floats) -> Floats:
    return np.asarray(((targets - predictions) ** 2).sum(1))
