"""Training rows, or the sources that they came from, as players."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import narwhals
import numpy as np
from attrs import field, frozen

from apportion import ConfigError, Ints, Partition, Subject, Task, require

from ..alignment import has_index, index_conflict, is_positional

TRAINING_DATA = Subject(
    noun="training item",
    title="What the training data is worth",
    base_title="Score with no data",
    rank_by="value",
)


@frozen(eq=False)
class Dataset:
    """Inputs and targets in the containers that the user gave them in."""

    inputs: Any
    targets: Any

    @classmethod
    def of(cls, pair: Any, name: str) -> Dataset:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ConfigError(f"The {name} must be a pair (X, y).")
        try:
            inputs, targets = require("sklearn.utils", "tabular").indexable(*pair)
            dataset = cls(inputs, targets)
            is_empty = len(dataset) == 0
        except (TypeError, ValueError) as error:
            raise ConfigError(f"The {name} must be a pair (X, y) of one length: {error}") from error
        if is_empty:
            raise ConfigError(f"The {name} has no rows.")
        dataset.check_index(targets, f"y in the {name}")
        return dataset

    def check_index(self, column: Any, name: str) -> None:
        """Refuses a value for each row whose index disagrees with that of X, or else of y."""
        other, rows = ("X", self.inputs) if has_index(self.inputs) else ("y", self.targets)
        if conflict := index_conflict(column, rows):
            raise ConfigError(
                f"The index of {name} is not that of {other}: {conflict}. Align it with "
                f".loc[{other}.index], or pass .to_numpy() to pair the rows by position."
            )

    def __len__(self) -> int:
        return int(self.inputs.shape[0] if hasattr(self.inputs, "shape") else len(self.inputs))

    def take(self, rows: Ints) -> tuple[Any, Any]:
        """Copies, since a model may write to what it is given."""
        from sklearn.utils import _safe_indexing  # documented as public, despite its name

        targets = None if self.targets is None else _safe_indexing(self.targets, rows)
        return _safe_indexing(self.inputs, rows), targets


@frozen(eq=False)
class DataPartition(Partition):
    train: Dataset = field(kw_only=True)
    owners: Ints = field(kw_only=True)
    """Each row's player."""


@frozen
class TrainingData:
    """The rows of (X, y), or the sources of {name: (X, y)}; an absent one is not trained on."""

    sources: Any = field(default=None, repr=False)
    """A label for each row, or {name: positions of rows}."""

    def partition(self, source: Any, backend: Any) -> DataPartition:
        if isinstance(source, Mapping):
            if self.sources is not None or not source:
                raise ConfigError("Give either {name: (X, y)}, or (X, y) and sources.")
            parts = [Dataset.of(pair, f"source {name!r}") for name, pair in source.items()]
            train = Dataset(_joined([p.inputs for p in parts]), _joined([p.targets for p in parts]))
            owners: Ints = np.arange(len(parts)).repeat([len(part) for part in parts])
            return DataPartition(tuple(source), train=train, owners=owners)
        train = Dataset.of(source, "training data")
        if self.sources is None:
            labels = train.inputs.index if has_index(train.inputs) else range(len(train))
            return DataPartition(tuple(labels), train=train, owners=np.arange(len(train)))
        read = _by_positions if isinstance(self.sources, Mapping) else _by_labels
        players, owners = read(self.sources, train)
        return DataPartition(players, train=train, owners=owners)


def training_data_of(task: Task, test: Any) -> tuple[DataPartition, Dataset]:
    """A backend's training data, and test data that has been checked against it."""
    if not isinstance(task.partition, DataPartition):
        raise ConfigError("This backend needs the partitioner `training_data`.")
    checked = Dataset.of(test, "test data")
    _check_alike(task.partition.train, checked)
    return task.partition, checked


def _check_alike(train: Dataset, test: Dataset) -> None:
    parts = (train, test)
    widths = [part.inputs.shape[1] for part in parts if getattr(part.inputs, "ndim", 0) == 2]
    if len(set(widths)) > 1:
        raise ConfigError(
            f"The training data has {widths[0]} columns, and the test data {widths[1]}."
        )
    own, other = (list(getattr(part.inputs, "columns", ())) for part in parts)
    if own != other and set(own) == set(other):
        raise ConfigError("The test data has the training data's columns in another order.")
    labels = [np.ravel(part.take(np.arange(1))[1]).tolist()[0] for part in parts]
    if isinstance(labels[0], str) != isinstance(labels[1], str):
        raise ConfigError(
            f"Training labels are like {labels[0]!r}, but test labels like {labels[1]!r}."
        )


def _by_labels(sources: Any, train: Dataset) -> tuple[list[Hashable], Ints]:
    rows = len(train)
    train.check_index(sources, "sources")
    several = isinstance(sources, Iterable) and not isinstance(sources, str)
    labels = np.asarray(list(sources) if several else [], object)
    if labels.shape != (rows,):
        raise ConfigError(f"sources must have a label for each of the {rows} training rows.")
    places: dict[Hashable, int] = {}
    owners = np.empty(rows, int)
    for row, label in enumerate(labels):
        if str(label) in ("None", "nan", "<NA>", "NaT") and not isinstance(label, str):
            raise ConfigError(f"Training row {row} has no source.")
        name = label.item() if isinstance(label, np.generic) else label
        owners[row] = places.setdefault(name, len(places))
    return list(places), owners


def _by_positions(sources: Mapping[Hashable, Any], train: Dataset) -> tuple[list[Hashable], Ints]:
    owners, counts = np.zeros(len(train), int), np.zeros(len(train), int)
    has_labels = has_index(train.inputs) and not is_positional(train.inputs.index)
    for player, (name, positions) in enumerate(sources.items()):
        if np.asarray(positions).dtype == bool:
            train.check_index(positions, f"the source {name!r}")
        elif has_labels and isinstance(positions, require("pandas", "tabular").Index):
            raise ConfigError(
                f"The source {name!r} is an index, and the labels of X's index are not positions. "
                "Pass X.index.get_indexer(labels), or a groupby's .indices in place of .groups."
            )
        try:
            owners[np.asarray(positions)] = player
        except IndexError as error:
            raise ConfigError(
                f"The source {name!r} must list positions of rows: {error}"
            ) from error
        counts[np.asarray(positions)] += 1
    if (counts != 1).any():
        row = (counts != 1).argmax()
        raise ConfigError(f"Training row {row} is in {counts[row]} sources. It must be in one.")
    return list(sources), owners


def _joined(parts: list[Any]) -> Any:
    first = parts[0]
    if first is None:
        return None
    if has_index(first):
        if len({frozenset(getattr(part, "columns", ())) for part in parts}) > 1:
            raise ConfigError("The sources do not all have the same columns.")
        return require("pandas", "tabular").concat(parts, ignore_index=True)
    if narwhals.dependencies.is_into_dataframe(first):
        return narwhals.concat([narwhals.from_native(part) for part in parts]).to_native()
    try:
        if hasattr(first, "tocsr"):
            return require("scipy.sparse", "tabular").vstack(parts, format="csr")
        return [row for p in parts for row in p] if type(first) is list else np.concatenate(parts)
    except ValueError as error:
        raise ConfigError(f"The sources do not fit together: {error}") from error
