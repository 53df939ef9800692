"""CatBoost's trees, from its JSON export."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import narwhals
import numpy as np
from scipy import sparse

from apportion import Floats, Ints

from .catboost_statistics import Statistic, multipliers, statistics_of
from .forest import JointTree, Reading, Unreadable, forest_of

MAX_BYTES = 2**28
"""Of a model with categories. Its export takes several times as much memory."""

type _Feature = tuple[str, int, int]
"""number, hash or equals, with its column and any category's hash; or statistic, with its place."""


def read_catboost(model: Any, table: Any) -> Reading:
    """`table` has every category that will be asked about."""
    saved = _exported(model, table)
    splits, trees, joint_trees = _Splits(model, saved), [], []
    scale = saved["scale_and_bias"][0]
    for tree in saved.get("oblivious_trees", ()):
        levels = tree["splits"] or []
        leaves = scale * np.reshape(tree["leaf_values"], (2 ** len(levels), -1))
        if any(map(splits.is_joint, levels)):
            joint_trees.append(_joint(levels, leaves, splits))
        else:
            trees.append(_symmetric(levels, leaves, splits))
    trees += [_nested(tree, scale, splits) for tree in saved.get("trees", ())]
    forest = forest_of(trees or [_symmetric([], np.zeros((1, 1)), splits)])
    return Reading(forest, splits.inputs, moves_columns=True, joint_trees=joint_trees)


def _exported(model: Any, table: Any) -> Any:
    """Given a pool, the export lists the hash of each category in it."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unreadable("they split on text or embeddings")
    with TemporaryDirectory() as folder:
        path, pool = Path(folder, "model"), None
        if places := model.get_cat_feature_indices():
            model.save_model(str(path))
            if path.stat().st_size > MAX_BYTES:
                raise Unreadable(f"the model is larger than {MAX_BYTES:,} bytes")
            # Only the categories matter, but the pool must have the model's columns.
            names = [list(set(_categories(model, table, at))) for at in places]
            cells = np.zeros((max(map(len, names)), len(model.feature_names_)), object)
            for at, column in zip(places, names, strict=True):
                cells[: len(column), at] = column
            pool = catboost.Pool(cells, cat_features=places)
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _column(model: Any, table: Any, place: int) -> Any:
    if sparse.issparse(table):
        return table[:, [place]].toarray().ravel()
    if not hasattr(table, "columns"):
        return np.asarray(table)[:, place]
    frame, names = narwhals.from_native(table), model.feature_names_
    is_named = set(names) <= set(frame.columns)  # CatBoost then finds columns by name
    return (frame[names[place]] if is_named else frame[:, place]).to_numpy()


def _categories(model: Any, table: Any, place: int) -> list[str]:
    cells = _column(model, table, place).tolist()
    return [cell if isinstance(cell, str) else str(int(cell)) for cell in cells]


class _Splits:
    """Turns splits into thresholds on features, each of which depends on one column."""

    def __init__(self, model: Any, saved: dict[str, Any]) -> None:
        info, self._model = saved["features_info"], model
        self._numeric, self._categorical = (
            {each["feature_index"]: each for each in info.get(kind, ())}
            for kind in ("float_features", "categorical_features")
        )
        self._hashes = {each["value"]: each["hash"] for each in info.get("cat_features_hash", ())}
        self._features: dict[_Feature, int] = {}
        self._statistics = statistics_of(saved)
        # The export numbers splits in this order: borders, one-hot values, statistics' borders.
        first = sum(len(each.get("borders") or ()) for each in self._numeric.values())
        first += sum(len(each.get("values", ())) for each in self._categorical.values())
        places = [at for at, each in enumerate(info.get("ctrs", ())) for _ in each["borders"]]
        self._statistic_places = dict(enumerate(places, first))

    def statistic(self, split: dict[str, Any]) -> Statistic:
        return self._statistics[self._statistic_places[split["split_index"]]]

    def is_joint(self, split: dict[str, Any]) -> bool:
        return split["split_type"] == "OnlineCtr" and len(self.statistic(split).elements) > 1

    def read(self, test: dict[str, Any]) -> tuple[int, float]:
        """The feature and threshold of a split, or of an element of a combination."""
        threshold = float(np.float32(test.get("border", 0.5)))
        if "float_feature_index" in test:
            feature = "number", test["float_feature_index"], 0
        elif "value" in test:
            feature = "equals", test["cat_feature_index"], test["value"]
        elif "cat_feature_index" in test:
            feature, threshold = ("hash", test["cat_feature_index"], 0), np.nan
        elif self.is_joint(test):
            raise Unreadable("they split on several columns at once, and are not symmetric")
        else:
            feature = "statistic", self._statistic_places[test["split_index"]], 0
        return self._features.setdefault(feature, len(self._features)), threshold

    def inputs(self, table: Any, features: Ints) -> Floats:
        table = sparse.csc_array(table) if sparse.issparse(table) else table
        hashes = {}
        for index, each in self._categorical.items():
            names = _categories(self._model, table, each["flat_feature_index"])
            hashes[index] = np.array([self._hashes[name] for name in names], np.uint32).view(
                np.int32
            )

        def values(kind: str, index: int, category: int) -> Any:
            if kind == "number":
                each = self._numeric[index]
                numbers = _column(self._model, table, each["flat_feature_index"]).astype(np.float32)
                missing = np.inf if each["nan_value_treatment"] == "AsTrue" else -np.inf
                return np.where(np.isnan(numbers), missing, numbers)
            if kind == "statistic":
                statistic = self._statistics[index]
                column = hashes[statistic.elements[0]["cat_feature_index"]]
                return statistic.at(column * multipliers(1))
            return hashes[index] == category if kind == "equals" else hashes[index]

        known = list(self._features)
        found = [values(*known[feature]) for feature in features]
        return np.array(found, float).reshape(len(features), table.shape[0])


def _symmetric(levels: list[dict[str, Any]], leaves: Floats, splits: _Splits) -> dict[str, Any]:
    """As a heap, with the last split at the root, so that the leaves stay in their order."""
    inner, nodes = len(leaves) - 1, np.arange(2 * len(leaves) - 1)
    tests = [*map(splits.read, levels[::-1]), (0, 0.0)]
    features, thresholds = np.repeat(tests, 2 ** np.arange(len(tests)), axis=0).T
    return {
        "left": np.where(nodes < inner, 2 * nodes + 1, -1),
        "right": 2 * nodes + 2,
        "feature": features,
        "threshold": thresholds,
        "value": np.vstack([np.zeros((inner, leaves.shape[1])), leaves]),
    }


def _joint(levels: list[dict[str, Any]], leaves: Floats, splits: _Splits) -> JointTree:
    terms, lookups, unseen = [], [], 0
    for level, split in enumerate(levels):
        if not splits.is_joint(split):
            terms.append((*splits.read(split), 0, 1 << level))
            continue
        statistic, border = splits.statistic(split), np.float32(split["border"])
        lookups.append((1 << level, statistic.keys_across(border)))
        unseen |= int(statistic.unseen > border) << level
        factors = multipliers(len(statistic.elements))
        for element, factor in zip(statistic.elements, factors, strict=True):
            terms.append((*splits.read(element), len(lookups), factor))
    feature, threshold, word, factor = map(np.array, zip(*terms, strict=True))
    bits, keys = zip(*lookups, strict=True)
    leaves = leaves[np.arange(len(leaves)) ^ unseen]
    return JointTree(feature, threshold, word, factor, np.array(bits), keys, leaves)


def _nested(root: dict[str, Any], scale: float, splits: _Splits) -> dict[str, Any]:
    nodes, rows = [root], []
    for node in nodes:
        if "split" in node:
            rows.append((len(nodes), len(nodes) + 1, *splits.read(node["split"])))
            nodes += [node["left"], node["right"]]
        else:
            rows.append((-1, -1, 0, 0))
    blank = np.zeros_like(nodes[-1]["value"])
    values = scale * np.array([node.get("value", blank) for node in nodes], float)
    names = "left", "right", "feature", "threshold"
    return dict(zip(names, np.transpose(rows), strict=True)) | {"value": values}
