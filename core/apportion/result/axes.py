"""A result's columns by the labels on their axes: choosing some, and joining results."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve

from ..contracts import Floats
from ..errors import ConfigError
from ..extra_contracts import Terms
from ..labels import Axis, column_labels, label_text
from .metrics import combined
from .normalizers import SCALED
from .terms import joined_terms

if TYPE_CHECKING:
    from .result import Result

_BY_COLUMN = "values", "raw_values", "base_value", "grand_value", *SCALED


def select_columns[R: Result](result: R, labels: Mapping[str, Any]) -> R:
    places, terms = _places_on(result.axes, labels), result.sparse_terms
    if not labels or not result.outputs:
        return result
    axes = [axis.at(own) for axis, own in zip(result.axes, places, strict=True)]
    grid = np.arange(len(result.outputs)).reshape([len(axis.labels) for axis in result.axes])
    columns = grid[np.ix_(*places)].ravel().squeeze()
    arrays = {name: getattr(result, name) for name in _BY_COLUMN}
    rows = dict(zip((axis.name for axis in axes), places, strict=True)).get("row", ())
    features = result.subject.feature_values
    return evolve(
        result,
        **{name: array[..., columns] for name, array in arrays.items() if array is not None},
        sparse_terms=terms and Terms(terms[0], terms[1][:, columns], terms[2][:, columns]),
        axes=axes,
        outputs=column_labels(axes),
        subject=evolve(result.subject, feature_values=features and [features[at] for at in rows]),
        refined=result.refined and result.refined.select(**labels),
        history=(),
    )


def join_columns[R: Result](results: Sequence[R], axis: str) -> R:
    last, names = results[-1], [each.name for each in results[-1].axes]

    def shared(result: R) -> object:
        others = [each for each in result.axes if each.name != axis]
        return result.players, result.index, result.normalizer, others, bool(result.axis(axis))

    if axis not in names or any(shared(result) != shared(last) for result in results):
        raise ConfigError(f"To be joined, results must differ only along their axis {axis!r}.")

    def joined(each: list[Floats]) -> Floats:
        pieces = []
        for result, own in zip(results, each, strict=True):
            array = np.expand_dims(own, () if result.outputs else -1)
            grid = [len(each.labels) for each in result.axes]
            pieces.append(array.reshape(*array.shape[:-1], *grid))
        whole = np.concatenate(pieces, names.index(axis) - len(names))
        return whole.reshape(*whole.shape[: -len(names)], math.prod(whole.shape[-len(names) :]))

    labels = [label for result in results for label in result.axis(axis)]
    keys = [key for result in results for key in result.axes[names.index(axis)].keys]
    whole = Axis(axis, labels, keys if len(keys) == len(labels) else ())
    axes = [whole if each.name == axis else each for each in last.axes]
    rows = [row for r in (results if axis == "row" else [last]) for row in r.subject.feature_values]
    arrays: dict[str, Any] = {
        name: joined([getattr(result, name) for result in results])
        for name in _BY_COLUMN
        if getattr(last, name) is not None
    }
    return evolve(
        last,
        **arrays,
        sparse_terms=last.sparse_terms and joined_terms(results, joined),
        axes=axes,
        outputs=column_labels(axes) or labels,
        subject=evolve(last.subject, feature_values=rows),
        metrics=combined([result.metrics for result in results]),
        notes=dict.fromkeys(note for result in results for note in result.notes),
        history=(),
    )


def _places_on(axes: tuple[Axis, ...], wanted: Mapping[str, Any]) -> list[list[int]]:
    """For each axis, the positions of the wanted labels or keys, or else all."""
    names = [axis.name for axis in axes]
    if unknown := wanted.keys() - names:
        raise ConfigError(f"This result has no axis {min(unknown)!r}. Its axes are {names}.")
    return [
        _places(axis, wanted[axis.name]) if axis.name in wanted else [*range(len(axis.labels))]
        for axis in axes
    ]


def _places(axis: Axis, wanted: Any) -> list[int]:
    known: dict[str, list[int]] = {}
    for at, (label, key) in enumerate(zip(axis.labels, axis.keys or axis.labels, strict=True)):
        for name in {label, label_text(key), label.removeprefix(f"{axis.name} ")}:
            known.setdefault(name, []).append(at)
    is_list = isinstance(wanted, Iterable) and not isinstance(wanted, str | tuple)
    names = [label_text(each) for each in (wanted if is_list else [wanted])]
    if (absent := [name for name in names if name not in known]) or not names:
        problem = f"There is no {axis.name} {absent[0]!r}" if names else "No label was given"
        raise ConfigError(f"{problem}. The labels begin {list(axis.labels[:8])}.")
    return [at for name in names for at in known[name]]
