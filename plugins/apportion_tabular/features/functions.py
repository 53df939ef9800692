"""From what a user calls a model to a function of a table."""

import sys
from functools import partial
from typing import Any

import numpy as np

from apportion import ConfigError

_MARGIN_OPTIONS: dict[str, dict[str, Any]] = {
    "xgboost": {"output_margin": True},
    "lightgbm": {"raw_score": True},
    "catboost": {"prediction_type": "RawFormulaVal"},
}


def library_of(model: Any) -> str | None:
    """The boosting library that a model is from."""
    name = type(model).__module__.partition(".")[0]
    return name if name in _MARGIN_OPTIONS else None


def owner_of(predict: Any) -> tuple[Any, str]:
    """The model that a function is a method of, and that method's name."""
    while isinstance(predict, partial):
        if predict.func in (_booster_predict, _margin):
            return predict.args[0], "predict"
        predict = predict.func
    return getattr(predict, "__self__", None), getattr(predict, "__name__", "")


def gives_margin(predict: Any) -> bool:
    return isinstance(predict, partial) and predict.func is _margin


def steps_of(model: Any) -> tuple[list[Any], Any]:
    """The transformers and the last model inside scikit-learn's pipelines and searches."""
    steps = []
    while type(model).__module__.startswith("sklearn."):
        if type(model).__name__ in ("GridSearchCV", "RandomizedSearchCV"):
            model = model.best_estimator_
        elif type(model).__name__ == "Pipeline":
            *earlier, model = (step for _, step in model.steps)
            steps += [step for step in earlier if not isinstance(step, str | None)]
        else:
            break
    return steps, model


def transformed(steps: list[Any], table: Any) -> Any:
    for step in steps:
        table = step.transform(table)
    return table


def function_of(model: Any, margin: bool | None = None) -> tuple[Any, bool]:
    """The function to explain, and whether it gives the margin."""
    last = steps_of(model)[1]
    library = library_of(last)
    if margin is None:
        is_booster = type(last).__name__ in ("Booster", "CatBoost")
        margin = bool(library) and (is_booster or hasattr(last, "predict_proba"))
    if margin and library:
        return partial(_margin, model), True
    if margin and not hasattr(model, "decision_function"):
        raise ConfigError("margin=True needs a boosted model, or one with a decision_function.")
    if margin:
        return model.decision_function, True
    booster = getattr(model, "__self__", model)
    if _is_xgboost_booster(booster) and getattr(model, "__name__", "predict") == "predict":
        return partial(_booster_predict, booster), False
    for method in ("predict_proba", "predict"):
        if hasattr(model, method):
            return getattr(model, method), False
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        return partial(_forward, model), False
    if not callable(model):
        raise ConfigError(f"predict must be a function or a model, not {type(model).__name__}.")
    return model, False


def _is_xgboost_booster(model: Any) -> bool:
    return library_of(model) == "xgboost" and type(model).__name__ == "Booster"


def _margin(model: Any, table: Any) -> Any:
    steps, last = steps_of(model)
    predict = partial(_booster_predict, last) if _is_xgboost_booster(last) else last.predict
    return predict(transformed(steps, table), **_MARGIN_OPTIONS[library_of(last) or ""])


def _booster_predict(booster: Any, table: Any, **options: Any) -> Any:
    names = None if hasattr(table, "columns") else booster.feature_names
    matrix = sys.modules["xgboost"].DMatrix(table, feature_names=names, enable_categorical=True)
    return booster.predict(matrix, **options)


def _forward(module: Any, table: Any) -> Any:
    """In evaluation mode, or batch norm would mix the rows and learn from them."""
    torch, inputs = sys.modules["torch"], np.array(table)
    modes = {part: part.training for part in module.modules()}
    weight = next((p for p in module.parameters() if p.is_floating_point()), torch.empty(0))
    takes_ids = inputs.dtype.kind in "iu" and any(isinstance(m, torch.nn.Embedding) for m in modes)
    tensor = torch.as_tensor(inputs).to(weight.device, None if takes_ids else weight.dtype)
    try:
        with torch.no_grad():
            return module.eval()(tensor).cpu().double()
    finally:
        for part, mode in modes.items():
            part.training = mode
