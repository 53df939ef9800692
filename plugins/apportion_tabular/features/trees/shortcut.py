"""Decides whether a prediction function is a sum over leaves, and if so offers exact values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen
from sklearn import compose, impute, pipeline, preprocessing

from apportion import Aggregator, Estimate, Floats, Ints, is_efficient

from ..containers import rows_of
from ..functions import function_of, gives_margin, library_of, owner_of, steps_of, transformed
from ..mean_prediction import Model
from ..partitioner import FeaturePartition
from .forest import Forest, JointTree, Reading, Unreadable
from .scikit_trees import ADDITIVE_METHOD, is_additive, read_scikit

# Each column that these give depends on one column that they take.
_COLUMN_BY_COLUMN = (
    impute.MissingIndicator,
    impute.SimpleImputer,
    preprocessing.Binarizer,
    preprocessing.KBinsDiscretizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
    preprocessing.TargetEncoder,
)
_CHECKED_COALITIONS, _CHECKED_BACKGROUND = 64, 4
_CHECKED_AT_ONCE = 2**10  # rows, which then stay in the processor's cache
_ROUNDING = 1e-9  # relative to the largest prediction


def find_shortcut(
    model: Model, partition: FeaturePartition, outputs: int
) -> tuple[TreeValues | None, list[str]]:
    """The closed form if there is one, or else a note if one was near."""
    owner, method = owner_of(model.predict)
    steps, last = steps_of(owner)
    library = library_of(last)
    if not (library or type(last) in ADDITIVE_METHOD) or not all(map(_works_by_column, steps)):
        return None, []
    is_margin = gives_margin(model.predict)
    advice = " With margin=True, the model's margin is exact."
    if library and method == "predict_proba":
        return None, [
            f"Probabilities are no sum of trees, so their values come from calls.{advice}"
        ]
    if not library and not is_additive(last, method):
        better = ADDITIVE_METHOD[type(last)]
        note = f"This model's {better}, unlike its {method}, has exact values from trees."
        return None, [note] if is_additive(last, better) else []
    try:
        table = transformed(steps, rows_of(partition.stack.data, np.arange(len(partition.stack))))
        reading = _read(last, library, is_margin, table)
        shortcut = _Reader(reading, steps, partition).read(table, outputs)
        if checked := shortcut.checked(model, reading.precision):
            return checked, []
        reason = f"as read, they do not match {method}"
    except Unreadable as error:
        reason = str(error)
    except ImportError as error:
        reason = f"reading them needs apportion[tabular] ({error})"
    except Exception as error:  # Any release of a library may change how it keeps its trees.
        reason = f"reading them failed ({type(error).__name__})"
    if not library or is_margin or not _differs_from_margin(model, owner, partition):
        advice = ""
    return None, [f"The values come from {method}, and not from the trees: {reason}.{advice}"]


def _differs_from_margin(model: Model, owner: Any, partition: FeaturePartition) -> bool:
    margin, row = evolve(model, predict=function_of(owner, True)[0]), np.zeros(2, int)
    data = partition.stack.data
    return not np.array_equal(model.in_batches(data, row), margin.in_batches(data, row))


def _read(model: Any, library: str | None, is_margin: bool, table: Any) -> Reading:
    if library is None:
        return read_scikit(model)
    if library == "catboost":
        from .catboost_trees import read_catboost

        return read_catboost(model, table)
    if library == "lightgbm":
        from .lightgbm_trees import read_lightgbm

        return read_lightgbm(model, is_margin)
    from .xgboost_trees import read_xgboost

    return read_xgboost(model)


def _works_by_column(step: Any) -> bool:
    if type(step) is pipeline.Pipeline:
        return all(_works_by_column(member) for _, member in step.steps)
    if type(step) is compose.ColumnTransformer:
        return all(_works_by_column(member) for _, member, _ in step.transformers_)
    if type(step) is preprocessing.FunctionTransformer:
        return step.func is None or isinstance(step.func, np.ufunc)
    return isinstance(step, str | None) or type(step) in _COLUMN_BY_COLUMN


@frozen(eq=False)
class TreeValues:
    """An `Evaluator.closed_form` for trees behind column-by-column steps."""

    forest: Forest
    joint_trees: Sequence[JointTree]
    columns: Floats
    """What the splits see of the stack, with a row for each feature that they use."""
    owners: Ints
    """The player behind each of those features."""
    partition: FeaturePartition
    outputs: int
    rounding: Floats | float = 0
    """For each row and output, what the model's own rounding adds to the sum of the values."""
    predictions: Floats | None = None
    """For each row of the stack, once they are checked."""

    def checked(self, model: Model, precision: type) -> TreeValues | None:
        """None unless the leaves add up to the predictions, on every row and on some mixtures."""
        from .joint import joint_leaves
        from .walks import leaf_sums

        if (self.forest.output + self.forest.value.shape[1]).max() > self.outputs:
            return None
        stack, rng = self.partition.stack, np.random.default_rng(0)
        kept = rng.random((_CHECKED_COALITIONS, len(self.partition.players))) < 0.5
        rows = rng.integers(stack.rows, size=_CHECKED_COALITIONS)
        others = rng.integers(stack.rows, len(stack), size=_CHECKED_BACKGROUND)
        own, other = self.columns[:, rows, None], self.columns[:, None, others]
        mixed = np.where(kept.T[self.owners, :, None], own, other)
        columns = np.hstack([self.columns, mixed.reshape(len(mixed), rows.size * others.size)])
        mixtures = stack.mix(kept[:, self.partition.owners], rows, others)
        predicted = np.concatenate([model.in_batches(stack.data), model.in_batches(mixtures)])
        sums = np.zeros_like(predicted)
        for start in range(0, len(sums), _CHECKED_AT_ONCE):
            some = slice(start, start + _CHECKED_AT_ONCE)
            leaf_sums(self.forest, np.ascontiguousarray(columns[:, some]), sums[some])
        for tree in self.joint_trees:
            sums += joint_leaves(tree, columns)
        # Boosting starts from a constant, which no value depends on.
        gaps, additions = predicted - sums, len(self.forest.roots)
        tolerance = max(_ROUNDING, np.finfo(precision).eps * (8 + 2 * additions**0.5))
        if not np.ptp(gaps, axis=0).max() <= tolerance * np.abs([predicted, sums]).max():
            return None
        rounding = gaps[: stack.rows] - gaps[stack.rows : len(stack)].mean(0)
        return evolve(self, rounding=rounding, predictions=predicted[: len(stack)])

    def __call__(self, aggregator: Aggregator, order: int) -> Estimate | None:
        from .leaves import forest_index

        n, rows = len(self.partition.players), self.partition.stack.rows

        def index(size: int) -> Floats:
            shape = (*[n] * size, rows, self.outputs)
            found = forest_index(
                self.forest, self.joint_trees, self.owners, self.columns, aggregator, shape
            )
            return found.reshape(*shape[:size], -1)

        values = index(1)
        if is_efficient(aggregator, n):
            sizes = np.abs(values).sum(0)
            values += np.ravel(self.rounding) * np.abs(values) / np.where(sizes > 0, sizes, 1)
        if order == 1:
            return Estimate(values, np.zeros_like(values), method="trees")
        pairs = index(2)
        return Estimate(values, np.zeros_like(values), pairs, np.zeros_like(pairs), "trees")


@frozen(eq=False)
class _Reader:
    """Follows a table through the steps to the trees' splits."""

    reading: Reading
    steps: list[Any]
    partition: FeaturePartition

    def read(self, table: Any, outputs: int) -> TreeValues:
        """`table` is the stack after the steps."""
        from .joint import check_size

        forest, joint = self.reading.forest, self.reading.joint_trees
        features = [forest.feature[forest.left >= 0], *(tree.feature for tree in joint)]
        used = np.flatnonzero(np.bincount(np.concatenate(features)))
        places = np.full(used.max(initial=0) + 2, -1)  # and so -1 stays -1
        places[used] = np.arange(len(used))
        forest = forest._replace(
            feature=places.take(forest.feature, mode="clip"),
            slope_feature=places[forest.slope_feature],
        )
        joint = [tree._replace(feature=places[tree.feature]) for tree in joint]
        columns = self.reading.split_inputs(table, used)
        check_size(joint, owners := self._owners(columns, used))
        return TreeValues(forest, joint, columns, owners, self.partition, outputs)

    def _owners(self, columns: Floats, used: Ints) -> Ints:
        """The player behind each feature that the splits use."""
        stack, owners = self.partition.stack, self.partition.owners
        if not len(used) or not (self.steps or self.reading.moves_columns):
            return owners[used]

        def differs(found: Floats) -> Any:
            return (found != columns[:, :1]) & ~(np.isnan(found) & np.isnan(columns[:, :1]))

        # Steps add, drop and reorder columns. So take a row where a feature differs from the
        # first row's, and ask which halves of the players bring that difference with them.
        witnesses, features = differs(columns).argmax(1), np.arange(len(used))
        rows, places = np.unique(witnesses, return_inverse=True)
        found = np.zeros(len(used), int)
        for bit in range(int(owners.max()).bit_length()):
            kept = np.tile(owners >> bit & 1 == 1, (len(rows), 1))
            mixed = transformed(self.steps, stack.mix(kept, rows, np.zeros(1, int)))
            probed = self.reading.split_inputs(mixed, used)
            found |= differs(probed)[features, places] << bit
        return found
