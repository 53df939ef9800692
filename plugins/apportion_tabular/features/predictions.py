"""The backend for a prediction's features."""

import json
import sys
from functools import partial
from importlib.util import find_spec
from typing import Any

import joblib
import numpy as np
from attrs import field, frozen, validators

from apportion import REPEATS, Axis, ConfigError, Evaluator, Floats, Subject, Task, label_text

from .containers import rows_of
from .functions import function_of, library_of, owner_of, steps_of
from .mean_prediction import MeanPrediction, Model, is_multi_label, shown_classes
from .mixtures import Stack
from .partitioner import FeaturePartition

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 2**14, 2**21
_ROWS_BETWEEN_REPORTS = 2**19
_PROBE_ROWS, _CHEAP_PROBE_ROWS = 16, 256
# Relative to the largest prediction. Threads add in any order, which moves the last bits.
_ROUNDING = 1e-12


@frozen
class Predictions:
    """A model's mean prediction over background rows, for the partitioner `features`."""

    predict: Any
    """A function of a table, or a fitted model: its `predict_proba`, or else its `predict`."""
    trees: bool = True
    """Offer exact values from a model's trees."""
    margin: bool | None = field(default=None, kw_only=True)
    """Explain the score before its link. By default, for XGBoost's, LightGBM's and CatBoost's
    classifiers and boosters."""
    fingerprint: str | None = None
    """A name for this version of the model, which turns the store on."""
    batch_size: int | None = field(default=None, validator=validators.optional(validators.gt(0)))
    """The most rows that the model gets at once."""
    cheap: bool = True
    """Predictions are fast enough that a quick estimator beats a frugal one."""
    repeats: int | None = field(default=None, validator=validators.optional(validators.ge(0)))
    """Coalitions to repeat. By default a few, if the same rows twice get other predictions."""

    def default_budget(self, n: int) -> int:
        return 1 << n if n <= 10 else 512

    def prepare(self, task: Task) -> Evaluator:
        partition = task.partition
        if not isinstance(partition, FeaturePartition):
            raise ConfigError("The backend `predictions` needs the partitioner `features`.")
        stack, (predict, is_margin) = partition.stack, function_of(self.predict, self.margin)
        at_once = self.batch_size or min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // stack.data.shape[1] + 1)
        model = Model(predict, at_once)
        names, positive, notes = _outputs(model, stack)
        scale = _scale(predict, bool(names)) if is_margin else "prediction"
        if is_margin:
            notes.append(f"Values are on the scale of the model's {scale}.")
        width = max(1, len(names))
        shortcut = None
        is_boosted = library_of(owner_of(predict)[0]) and find_spec("sklearn")
        if self.trees and (is_boosted or "sklearn" in sys.modules):
            from .trees.shortcut import find_shortcut

            shortcut, advice = find_shortcut(model, partition, width)
            notes += advice
        repeats = self.repeats
        if repeats is None:
            repeats = REPEATS if not shortcut and _is_random(model, stack, self.cheap) else 0
        fingerprint = None
        if self.fingerprint is not None:
            identity = (self.fingerprint, stack.data, stack.rows, partition.owners, names)
            fingerprint = joblib.hash(identity, "sha1")
            fingerprint += "" if repeats else _change(task, fingerprint, model, stack)
        background = np.arange(stack.rows, len(stack))
        known = shortcut.predictions if shortcut else None
        return Evaluator(
            MeanPrediction(model, stack, partition.owners, width, background, repeats > 0, known),
            fingerprint=fingerprint,
            repeats=repeats,
            axes=[
                _row_axis(task.input["rows"], stack.rows),
                *([Axis("output", names)] if names else []),
            ],
            batch_size=_ROWS_BETWEEN_REPORTS // (stack.rows * stack.background) + 1,
            cheap=self.cheap,
            closed_form=shortcut,
            notes=notes,
            details={"scale": scale},
            subject=Subject(
                noun="feature",
                title=f"What each feature adds to the {scale}",
                base_title="Baseline",
                grand_title=scale.capitalize(),
                main_output=positive,
                feature_values=_feature_values(partition),
            ),
        )


def _row_axis(rows: Any, count: int) -> Axis:
    """Rows are known by their pandas index, or else by position."""
    keys = list(range(count))
    if hasattr(rows, "iloc") and rows.ndim == 2:
        keys = rows.index.tolist()
    elif hasattr(rows, "iloc") and rows.name is not None:
        keys = [rows.name.item() if isinstance(rows.name, np.generic) else rows.name]
    labels = (f"row {key}" if isinstance(key, int) else label_text(key) for key in keys)
    return Axis("row", labels, keys)


def _scale(predict: Any, has_outputs: bool) -> str:
    """What a margin is called."""
    model = steps_of(owner_of(predict)[0])[1]
    if hasattr(model, "save_config"):
        loss = json.loads(model.save_config())["learner"]["objective"]["name"]
    elif hasattr(model, "get_all_params"):
        loss = model.get_all_params().get("loss_function")
    else:
        loss = getattr(model, "objective_", None) or getattr(model, "objective", None)
        loss = loss or getattr(model, "params", {}).get("objective")
    is_logistic = loss in ("binary:logistic", "reg:logistic", "binary", "Logloss", "CrossEntropy")
    return "log-odds" if is_logistic and not has_outputs else "margin"


def _probe(model: Model, stack: Stack, count: int) -> Floats:
    return model.in_batches(stack.data, np.arange(count) % len(stack))


def _agree(first: Floats, second: Floats) -> bool:
    largest = np.abs(first[np.isfinite(first)]).max(initial=0)
    return np.allclose(first, second, rtol=0, atol=_ROUNDING * largest, equal_nan=True)


def _is_random(model: Model, stack: Stack, cheap: bool) -> bool:
    count = _CHEAP_PROBE_ROWS if cheap else _PROBE_ROWS
    return not _agree(_probe(model, stack, count), _probe(model, stack, count))


def _change(task: Task, fingerprint: str, model: Model, stack: Stack) -> str:
    """Nothing for the model that first had this fingerprint, and a digest for any other.

    One name is easily given to a retrained model, or to another method of the same one.
    """
    now = _probe(model, stack, _PROBE_ROWS)
    first = task.remember(f"predictions {fingerprint}", lambda: json.dumps(now.tolist()))
    return "" if _agree(np.array(json.loads(first)), now) else joblib.hash(now.astype("f4"), "sha1")


def _outputs(model: Model, stack: Stack) -> tuple[list[str], str | None, list[str]]:
    """A name for each output if there are several, the positive class, and notes."""
    # Two rows, since many models drop the first axis of a single one.
    table = rows_of(stack.data, np.array([0, len(stack) - 1]))
    reply = model.predict(table)
    numbers = Model(lambda _: reply, 2)(np.zeros(2))
    (owner, method), width = owner_of(model.predict), numbers.shape[1]
    classes = getattr(owner, "classes_", None)
    classes = () if classes is None else classes
    gives_labels = method == "predict" and not isinstance(model.predict, partial)
    if width == 1:
        warning = "These are values of a mean class label. predict_proba has more meaning."
        return [], None, [warning] if gives_labels and len(classes) > 2 else []
    if is_multi_label(reply):
        counts = [part.shape[1] for part in reply]
        classes = classes if len(classes) == len(counts) else [range(count) for count in counts]
        names = [
            f"label {label}" + f" = {classes[label][at]}" * (count != 2)
            for label, count in enumerate(counts)
            for at in shown_classes(count)
        ]
        return names, None, []
    labels = getattr(reply, "columns", () if gives_labels else classes)
    names = [str(label) for label in (labels if len(labels) == width else range(width))]
    is_binary = width == 2 and numbers.min() >= 0 and np.allclose(numbers.sum(1), 1)
    has_two_classes = width == len(classes) == 2 and not gives_labels
    return names, names[1] if (is_binary and not gives_labels) or has_two_classes else None, []


def _feature_values(partition: FeaturePartition) -> list[list[Any]]:
    stack, sizes = partition.stack, np.bincount(partition.owners)
    firsts = np.unique(partition.owners, return_index=True)[1]
    if stack.is_numeric and sizes.max() == 1:  # only for speed
        return list(stack.array[: stack.rows, firsts].tolist())
    shown = stack.shown()
    columns = [
        shown[first] if size == 1 else [None] * stack.rows
        for first, size in zip(firsts, sizes, strict=True)
    ]
    return [list(row) for row in zip(*columns, strict=True)]
