"""XGBoost's trees, read through treelite."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import treelite
from scipy import sparse

from apportion import Floats, Ints

from .forest import Forest, Reading, forest_of
from .inputs import chosen, coded

_CATEGORY_SPLIT = 2  # treelite's `node_type`
_FIELDS = {
    "left": "cleft",
    "right": "cright",
    "feature": "split_index",
    "threshold": "threshold",
    "missing_left": "default_left",
    "value": "leaf_value",
}


def read_xgboost(model: Any) -> Reading:
    booster = whole = model.get_booster() if hasattr(model, "get_booster") else model
    # After early stopping a wrapper predicts with the best round, and a bare booster with all.
    if booster is not model and (best := booster.attr("best_iteration")) is not None:
        booster = booster[: int(best) + 1]
    categories = []
    if "c" in (whole.feature_types or ()):
        saved = json.loads(whole.save_raw("json"))
        categories = _taken_categories(saved, whole.feature_types)
        if booster is not whole:
            _taken_categories(saved := json.loads(booster.save_raw("json")), ())
        forest = _read(treelite.frontend.from_xgboost_json(json.dumps(saved)))
    else:
        forest = _read(treelite.frontend.from_xgboost(booster))

    def split_inputs(table: Any, features: Ints) -> Floats:
        numbers = chosen(coded(table, categories), features).astype(np.float32)
        is_missing = numbers == np.float32(getattr(model, "missing", np.nan))
        if sparse.issparse(table):
            stored = sparse.csr_array(table, copy=True)
            stored.data[:] = 1
            is_missing |= chosen(stored, features) == 0
        return np.where(is_missing, np.nan, numbers).astype(float)

    # Its splits ask "under", and ours "up to".
    forest = forest._replace(threshold=np.nextafter(forest.threshold, -np.inf))
    return Reading(forest, split_inputs, precision=np.float32)


def _read(model: Any) -> Forest:
    header = model.get_header_accessor().get_field
    outputs = header("class_id").clip(0) + header("target_id").clip(0)
    width, trees = int(header("leaf_vector_shape").prod()), []
    for number, output in enumerate(outputs):
        get = model.get_tree_accessor(number).get_field
        # Copies, since the arrays are views of the model's memory.
        tree = {ours: get(theirs).copy() for ours, theirs in _FIELDS.items()} | {"output": output}
        if width > 1:
            places = get("leaf_vector_begin").astype(int)[:, None] + np.arange(width)
            tree["value"] = get("leaf_vector").take(places, mode="clip")
        if len(codes := get("category_list").copy()):
            nodes = np.flatnonzero(get("node_type") == _CATEGORY_SPLIT)
            starts, ends = get("category_list_begin"), get("category_list_end")
            tree["categories"] = {node: codes[starts[node] : ends[node]] for node in nodes}
            turned = nodes[get("category_list_right_child")[nodes].astype(bool)]
            tree["left"][turned], tree["right"][turned] = (
                tree["right"][turned],
                tree["left"][turned],
            )
            tree["missing_left"][turned] = tree["missing_left"][turned] == 0
        trees.append(tree)
    return forest_of(trees)


def _taken_categories(saved: dict[str, Any], kinds: Sequence[str]) -> list[list[Any]]:
    """Those that each categorical column had in training, which XGBoost keeps from 3.1 on.

    They are taken out of the saved model, since treelite refuses one that has them.
    """
    trees = saved["learner"]["gradient_booster"]
    columns = trees.get("gbtree", trees)["model"].pop("cats", {}).get("enc", [])
    found = []
    for column, kind in zip(columns, kinds, strict=False):
        if kind == "c" and "offsets" in column:
            text = bytes(byte % 256 for byte in column["values"])
            found.append(
                [text[a:b].decode(errors="replace") for a, b in pairwise(column["offsets"])]
            )
        elif kind == "c":
            found.append(column["values"])
    return found
