"""CatBoost's trees, from its JSON export."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import narwhals
import numpy as np
from scipy import sparse

from apportion import Floats

from .forest import Reading, Unreadable, forest_of


def read_catboost(model: Any) -> Reading:
    with TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        saved = json.loads(path.read_bytes())
    splits = _Splits(model, saved["features_info"])
    if "oblivious_trees" in saved:
        trees = [_symmetric(tree, at, splits) for at, tree in enumerate(saved["oblivious_trees"])]
    else:
        trees = [_nested(tree, splits) for tree in saved["trees"]]
    forest = forest_of(trees)
    forest = forest._replace(value=forest.value * saved["scale_and_bias"][0])
    return Reading(forest, splits.inputs, moves_columns=True)


class _Splits:
    """The numeric features, and then a column of 0 and 1 for each split on categories.

    Those splits compare hashes and target statistics. But in a symmetric tree each outcome is a
    bit of the leaf's index, so CatBoost itself can be asked.
    """

    def __init__(self, model: Any, features: dict[str, Any]) -> None:
        self._model, self._numeric = model, features.get("float_features", [])
        self._places: dict[int, int] = {}
        self._bits: list[tuple[int, int]] = []
        self._numbers = {each["feature_index"]: at for at, each in enumerate(self._numeric)}
        # The export numbers splits in this order: borders, one-hot values, target statistics.
        first = sum(len(each.get("borders") or ()) for each in self._numeric)
        first += sum(
            len(each.get("values", ())) for each in features.get("categorical_features", ())
        )
        statistics = [each for each in features.get("ctrs", ()) for _ in each["borders"]]
        self._joint = {at for at, each in enumerate(statistics, first) if len(each["elements"]) > 1}

    def read(self, split: dict[str, Any], bit: tuple[int, int] | None) -> tuple[int, float, bool]:
        """The column, the threshold and whether a missing value goes left."""
        if split["split_type"] == "FloatFeature":
            at = self._numbers[split["float_feature_index"]]
            is_lowest = self._numeric[at]["nan_value_treatment"] != "AsTrue"
            return at, float(np.float32(split["border"])), is_lowest
        if split["split_type"] not in ("OneHotFeature", "OnlineCtr"):
            raise Unreadable("they split on text or embeddings")
        if bit is None:
            raise Unreadable("they split on categories, and grow_policy is not SymmetricTree")
        if (number := split["split_index"]) in self._joint:
            raise Unreadable("they split on several columns at once, unlike max_ctr_complexity=1")
        if number not in self._places:
            self._places[number] = len(self._numeric) + len(self._bits)
            self._bits.append(bit)
        return self._places[number], 0.5, True

    def inputs(self, table: Any) -> Floats:
        places = [each["flat_feature_index"] for each in self._numeric]
        if sparse.issparse(table):
            numbers = table.tocsr()[:, places].toarray()
        elif hasattr(table, "columns"):
            frame, names = narwhals.from_native(table), self._model.feature_names_
            if set(names) <= set(frame.columns):  # CatBoost finds columns by name
                places = [frame.columns.index(names[place]) for place in places]
            columns = [frame[:, place].cast(narwhals.Float64).to_numpy() for place in places]
            numbers = np.reshape(columns, (len(places), len(frame))).T
        else:
            numbers = np.asarray(table)[:, places]
        if not self._bits:
            return np.asarray(numbers, np.float32)
        trees, levels = np.transpose(self._bits)
        outcomes = self._model.calc_leaf_indexes(table)[:, trees] >> levels & 1
        return np.hstack([np.asarray(numbers, np.float32), outcomes.astype(np.float32)])


def _symmetric(tree: dict[str, Any], number: int, splits: _Splits) -> dict[str, Any]:
    """As a heap, with the last split at the root, so that the leaves stay in their order."""
    levels = [splits.read(split, (number, at)) for at, split in enumerate(tree["splits"] or ())]
    inner, nodes = 2 ** len(levels) - 1, np.arange(2 ** (len(levels) + 1) - 1)
    by_node = np.repeat([*levels[::-1], (0, 0, 0)], 2 ** np.arange(len(levels) + 1), axis=0)
    leaves = np.reshape(tree["leaf_values"], (inner + 1, -1))
    return dict(zip(("feature", "threshold", "missing_left"), by_node.T, strict=True)) | {
        "left": np.where(nodes < inner, 2 * nodes + 1, -1),
        "right": 2 * nodes + 2,
        "value": np.vstack([np.zeros((inner, leaves.shape[1])), leaves]),
    }


def _nested(root: dict[str, Any], splits: _Splits) -> dict[str, Any]:
    nodes, rows = [root], []
    for node in nodes:
        if "split" in node:
            rows.append((len(nodes), len(nodes) + 1, *splits.read(node["split"], None)))
            nodes += [node["left"], node["right"]]
        else:
            rows.append((-1, -1, 0, 0, False))
    blank = np.zeros_like(nodes[-1]["value"])
    names = "left", "right", "feature", "threshold", "missing_left"
    values = np.array([node.get("value", blank) for node in nodes], float)
    return dict(zip(names, np.transpose(rows), strict=True)) | {"value": values}
