"""LightGBM's trees, from its text format. treelite drops linear leaves and `zero_as_missing`."""

from typing import Any

import numpy as np

from apportion import Floats, Ints

from .forest import Reading, codes_in, forest_of
from .inputs import chosen, coded

_ZERO = float(np.float32(1e-35))  # LightGBM takes anything up to this size for zero
# The parts of a split's `decision_type`.
_ON_CATEGORIES, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


def read_lightgbm(model: Any, is_margin: bool) -> Reading:
    booster = getattr(model, "booster_", model)
    header, *blocks = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")
    width, outputs = booster.num_feature(), booster.num_model_per_iteration()
    forest = forest_of(
        [_tree(block, width) | {"output": at % outputs} for at, block in enumerate(blocks)]
    )
    if "\naverage_output\n" in header and not is_margin:
        share = outputs / len(blocks)
        forest = forest._replace(value=forest.value * share, slope=forest.slope * share)

    def split_inputs(table: Any, features: Ints) -> Floats:
        """Past the table's own columns, each comes again with its zeros as missing values."""
        columns = chosen(coded(table, booster.pandas_categorical or []), features % width)
        is_zero = np.abs(columns) <= _ZERO
        return np.where(is_zero, np.where(features < width, 0, np.nan)[:, None], columns)

    return Reading(forest, split_inputs, moves_columns=forest.feature.max() >= width)


def _tree(block: str, width: int) -> dict[str, Any]:
    """The splits come first, and then the leaves."""
    fields = dict(line.split("=") for line in block.splitlines() if "=" in line)

    def read(name: str, kind: type = float) -> Any:
        return np.fromstring(fields.get(name, ""), kind, sep=" ")

    kinds, thresholds, values = read("decision_type", int), read("threshold"), read("leaf_value")
    on_categories, splits = kinds & _ON_CATEGORIES > 0, len(kinds)
    # With no kind of missing value, NaN is taken for zero.
    has_missing = kinds & (_ZERO_IS_MISSING | _NAN_IS_MISSING) > 0
    missing_left = np.where(has_missing, kinds & _DEFAULT_LEFT > 0, thresholds >= 0)
    zero_is_missing = (kinds & _ZERO_IS_MISSING > 0) & ~on_categories
    children = np.array([read("left_child", int), read("right_child", int)])
    nodes = np.full((5, splits + len(values)), -1.0)
    nodes[:, :splits] = [
        *np.where(children < 0, splits + ~children, children),
        read("split_feature", int) + width * zero_is_missing,
        thresholds,
        missing_left & ~on_categories,
    ]
    tree: dict[str, Any] = {"value": np.concatenate([np.zeros(splits), values])}
    if on_categories.any():
        bitsets = np.split(read("cat_threshold", int), read("cat_boundaries", int)[1:])
        tree["categories"] = {
            node: codes_in(bitsets[int(thresholds[node])]) for node in np.flatnonzero(on_categories)
        }
    if fields.get("is_linear") == "1":
        ends = read("num_features", int).cumsum()
        features, slopes = read("leaf_features", int), read("leaf_coeff")
        formulas = zip(
            read("leaf_const"), np.split(features, ends), np.split(slopes, ends), strict=False
        )
        nodes = _with_linear_leaves(tree, nodes, dict(enumerate(formulas, splits)))
    return tree | dict(
        zip(("left", "right", "feature", "threshold", "missing_left"), nodes, strict=True)
    )


def _with_linear_leaves(
    tree: dict[str, Any], nodes: Floats, formulas: dict[int, tuple[float, Ints, Floats]]
) -> Floats:
    """A leaf keeps its plain value if its formula lacks an input, so splits first ask for each."""
    rows, values, tree["slopes"] = nodes.T.tolist(), tree["value"].tolist(), {}
    for node, (constant, features, slopes) in formulas.items():
        plain, leaf = values[node], rows[node]
        for feature in features:
            rows[node], node = [len(rows), len(rows) + 1, feature, np.inf, False], len(rows)
            rows += [leaf, leaf]
            values += [plain, plain]
        values[node], tree["slopes"][node] = constant, (features, slopes)
    tree["value"] = values
    return np.array(rows, float).T
