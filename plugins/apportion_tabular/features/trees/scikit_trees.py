"""scikit-learn's trees."""

from typing import Any

import numpy as np
from sklearn import dummy, ensemble, tree

from apportion import Floats, Ints

from ..mean_prediction import shown_classes
from .forest import Reading, codes_in, forest_of
from .inputs import chosen

_BY_BITSET, _BY_HASH = 1, 2  # values of scikit-learn's `Tree.split_kind`
_AVERAGED = {
    tree.DecisionTreeRegressor: "predict",
    tree.ExtraTreeRegressor: "predict",
    ensemble.RandomForestRegressor: "predict",
    ensemble.ExtraTreesRegressor: "predict",
    tree.DecisionTreeClassifier: "predict_proba",
    tree.ExtraTreeClassifier: "predict_proba",
    ensemble.RandomForestClassifier: "predict_proba",
    ensemble.ExtraTreesClassifier: "predict_proba",
}
_BOOSTED = {
    ensemble.GradientBoostingRegressor: "predict",
    ensemble.GradientBoostingClassifier: "decision_function",
}
_BINNED = {
    ensemble.HistGradientBoostingRegressor: "predict",
    ensemble.HistGradientBoostingClassifier: "decision_function",
}
ADDITIVE_METHOD: dict[type, str] = _AVERAGED | _BOOSTED | _BINNED
"""The method that is a sum over leaves. Subclasses may predict otherwise, and are not here."""


def is_additive(model: Any, method: str) -> bool:
    if ADDITIVE_METHOD.get(type(model)) != method:
        return False
    if type(model) in _BOOSTED:
        start = type(model.init_)
        return start in (str, dummy.DummyRegressor) or model.init is None
    if type(model) in _BINNED:
        return method != "predict" or type(model._loss.link).__name__ == "IdentityLink"
    return True


def read_scikit(model: Any) -> Reading:
    if type(model) in _BINNED:
        trees = [
            _binned_tree(predictor) | {"output": output}
            for stage in model._predictors
            for output, predictor in enumerate(stage)
        ]
    elif type(model) in _BOOSTED:
        trees = [
            _exact_tree(member.tree_) | {"output": output}
            for (_, output), member in np.ndenumerate(model.estimators_)
        ]
    else:
        trees = [_exact_tree(member.tree_) for member in getattr(model, "estimators_", [model])]
    forest = forest_of(trees)
    values = forest.value
    if type(model) in _BOOSTED:
        values = values * model.learning_rate
    elif type(model) in _AVERAGED:
        values = values / len(trees)
        if len(counts := np.ravel(getattr(model, "n_classes_", 0))) > 1:
            shown = [(label, at) for label, n in enumerate(counts) for at in shown_classes(n)]
            values = values.take([label * max(counts) + at for label, at in shown], axis=1)

    def split_inputs(table: Any, features: Ints) -> Floats:
        if type(model) in _BINNED or getattr(model, "is_categorical_", None) is not None:
            return chosen(model._preprocess_X(table, reset=False), features)
        # Exact splitters round their inputs to float32, and keep thresholds in float64.
        return chosen(table, features).astype(np.float32).astype(float)

    moves_columns = getattr(model, "_preprocessor", None) is not None
    return Reading(forest._replace(value=values), split_inputs, moves_columns)


def _exact_tree(nodes: Any) -> dict[str, Any]:
    kinds, words = nodes.split_kind, nodes._left_cat_bitset
    return {
        "left": nodes.children_left,
        "right": nodes.children_right,
        "feature": nodes.feature,
        "threshold": nodes.threshold,
        "missing_left": nodes.missing_go_to_left,
        "value": nodes.value,
        "categories": {at: codes_in(words[at]) for at in np.flatnonzero(kinds == _BY_BITSET)},
        "hash_seed": np.where(kinds == _BY_HASH, words[:, 0].astype(np.int64), -1),
    }


def _binned_tree(predictor: Any) -> dict[str, Any]:
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    by_category = np.flatnonzero(nodes["is_categorical"])
    return {
        "left": np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
        "right": nodes["right"],
        "feature": nodes["feature_idx"],
        "threshold": nodes["num_threshold"],
        "missing_left": nodes["missing_go_to_left"],
        "categories": {at: codes_in(bitsets[nodes["bitset_idx"][at]]) for at in by_category},
        "value": nodes["value"],
    }
