"""Copying, seeding and fitting a user's scikit-learn model."""

import copy
import io
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from apportion import ConfigError, require

from .training_data import Dataset

NOT_THE_DATA = (MemoryError, OSError)
"""Failures that say nothing about the rows, and so must not become their score."""


def fresh(model: Any) -> Any:
    try:
        return require("sklearn.base", "tabular").clone(model)
    except RuntimeError:  # CatBoost copies a list that it is given, which `clone` forbids
        return copy.deepcopy(model)


def seeded(model: Any, seed: int = 0) -> Any:
    """A copy with every open random state fixed, so that a subset has one score."""
    try:
        model = fresh(model)
    except TypeError as error:
        raise ConfigError(f"The model is not usable: {error}") from error
    for name, value in model.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            model.set_params(**{name: seed})
        elif hasattr(value, "get_n_splits") and getattr(value, "random_state", 0) is None:
            value.random_state = seed
    return model


def fit_quietly(model: Any, inputs: Any, targets: Any) -> Any:
    """LightGBM and CatBoost print as they go, which thousands of fits must not."""
    with redirect_stdout(io.StringIO()):
        return model.fit(inputs, targets)


def is_classifier(model: Any) -> bool:
    base = require("sklearn.base", "tabular")
    return hasattr(model, "__sklearn_tags__") and bool(base.is_classifier(model))


def has_classes(model: Any, train: Dataset) -> bool:
    """With no model, the targets decide."""
    if train.targets is None or getattr(train.targets, "shape", ())[1:] not in ((), (1,)):
        raise ConfigError("This method needs y, with one label or number for each row.")
    if require("pandas", "tabular").isna(np.asarray(train.targets)).any():
        raise ConfigError("y has a missing value. Leave its row out.")
    if model is not None:
        return is_classifier(model)
    kind = require("sklearn.utils.multiclass", "tabular").type_of_target(train.targets)
    return kind in ("binary", "multiclass")


def last_step(model: Any, train: Dataset, *others: Dataset) -> tuple[Any, list[Any]]:
    """A pipeline's own model, and the inputs that it sees once the steps are fitted to `train`."""
    inputs = [part.inputs for part in (train, *others)]
    while type(model) is require("sklearn.pipeline", "tabular").Pipeline:
        if len(model) > 1:
            steps = seeded(model[:-1])
            inputs = [
                steps.fit_transform(copy.deepcopy(inputs[0]), train.targets),
                *(steps.transform(copy.deepcopy(other)) for other in inputs[1:]),
            ]
        model = model[-1]
    return model, inputs
