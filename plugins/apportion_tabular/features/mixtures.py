"""Rows and background rows in one form, and the mixtures of them that a model is shown."""

import sys
import warnings
from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from attrs import frozen

from apportion import ConfigError, Ints, Masks, require


@frozen(eq=False)
class Stack:
    """The rows to explain, then the background rows: an array, or a DataFrame."""

    data: Any
    rows: int
    array: Any
    """`data` as an array, if all columns have one NumPy type. That mixes much faster."""

    def __len__(self) -> int:
        return int(self.data.shape[0])

    @property
    def background(self) -> int:
        return len(self) - self.rows

    @property
    def is_numeric(self) -> bool:
        return self.array is not None and self.array.dtype.kind in "biuf"

    @property
    def names(self) -> list[Hashable] | None:
        return None if self.data is self.array else list(self.data.columns)

    def mix(self, kept: Masks, rows: Ints, others: Ints) -> Any:
        """Each of `rows` with the columns that it has not `kept` from each of `others` in turn.

        The result is always new, since a model may write to what it is given.
        """
        if self.array is not None:
            mixed = np.where(kept[:, None], self.array[rows, None], self.array[others])
            mixed = mixed.reshape(-1, kept.shape[1])
            if self.data is self.array:
                return mixed
            return type(self.data)(mixed, columns=self.data.columns, copy=False)
        columns = {
            place: _taken(column, np.where(kept[:, place, None], rows[:, None], others).ravel())
            for place, (_, column) in enumerate(self.data.items())
        }
        return type(self.data)(columns, copy=False).set_axis(self.data.columns, axis=1)

    def shown(self) -> list[list[Any]]:
        """Each column of the rows to explain, as numbers or text."""
        if self.is_numeric:
            return list(self.array[: self.rows].T.tolist())
        if self.names is None:
            return [list(map(as_cell, column)) for column in self.data[: self.rows].T.tolist()]
        own = self.data.iloc[: self.rows]
        return [
            [
                None if is_missing else str(item) if column.dtype == "category" else as_cell(item)
                for item, is_missing in zip(column.tolist(), column.isna(), strict=True)
            ]
            for _, column in own.items()
        ]


def as_cell(item: Any) -> Any:
    item = item.item() if isinstance(item, np.generic) else item
    return item if isinstance(item, int | float | None) else str(item)


def stack(rows: Any, background: Any) -> Stack:
    """Either may be one row. Columns are matched by name where both have names."""
    if any(map(_is_labelled, (rows, background))):
        return _stack_frames(rows, background)
    own, other = _matrix(rows, "rows"), _matrix(background, "background")
    check_widths(own.shape[1], other.shape[1])
    if (own.dtype.kind in "US") != (other.dtype.kind in "US"):
        own = own.astype(object)
    elif own.dtype.kind == "f" and other.dtype.kind in "biuf":
        other = other.astype(own.dtype)  # a float32 network must not be fed float64
    data = np.concatenate([own, other])
    return Stack(data, len(own), data)


def _is_labelled(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    frames = (pandas.DataFrame, pandas.Series) if pandas else ()
    return isinstance(data, (Mapping, *frames))


def _matrix(data: Any, name: str) -> Any:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ConfigError(f"The {name} must all have the same number of columns.") from error
    if array.dtype == object and not array.ndim:
        raise ConfigError(
            f"The {name} must be an array, a frame or a sparse matrix, not {type(data).__name__}."
        )
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        array = np.asarray(data, object)  # or the numbers in a mixed list would become text
    check_shape(array.shape, name)
    return np.atleast_2d(array)


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) not in (1, 2) or 0 in shape:
        raise ConfigError(f"The {name} must be one row or a table of rows, not of shape {shape}.")


def check_widths(own: int, other: int) -> None:
    if own != other:
        raise ConfigError(f"The rows have {own} columns, and the background has {other}.")


def _frame(data: Any, name: str) -> Any:
    pandas = require("pandas", "tabular")
    if isinstance(data, Mapping):
        data = pandas.Series(data, dtype=object)
    if isinstance(data, pandas.Series):
        data = data.to_frame().T.infer_objects()
    elif not isinstance(data, pandas.DataFrame):
        data = pandas.DataFrame(_matrix(data, name)).infer_objects()
    check_shape(data.shape, name)
    return data.reset_index(drop=True)


def _stack_frames(rows: Any, background: Any) -> Stack:
    pandas = require("pandas", "tabular")
    own, other = _frame(rows, "rows"), _frame(background, "background")
    # A Series or an array has lost its columns' types, so a DataFrame sets them.
    rows_lead = isinstance(rows, pandas.DataFrame) or not _is_labelled(background)
    rows_lead |= _is_labelled(rows) and not isinstance(background, pandas.DataFrame)
    lead, led = (own, other) if rows_lead else (other, own)
    if not (_is_labelled(rows) and _is_labelled(background)):
        check_widths(own.shape[1], other.shape[1])
    elif not lead.columns.equals(led.columns):
        if odd := list(lead.columns.symmetric_difference(led.columns, sort=False)):
            raise ConfigError(f"The rows and the background do not share the columns {odd[:10]}.")
        if lead.columns.has_duplicates or led.columns.has_duplicates:
            raise ConfigError("Columns with the same name must come in the same order.")
        led = led[lead.columns]
    columns = {}
    for place in range(lead.shape[1]):
        pair = _one_type(lead.iloc[:, place], led.iloc[:, place])
        columns[place] = pandas.concat(pair if rows_lead else pair[::-1], ignore_index=True)
    data = pandas.DataFrame(columns).set_axis(lead.columns, axis=1)
    kind, *more = set(data.dtypes)
    is_plain = not more and isinstance(kind, np.dtype) and kind.kind in "biuf"
    return Stack(data, len(own), np.ascontiguousarray(data) if is_plain else None)


def _one_type(lead: Any, led: Any) -> tuple[Any, Any]:
    """The same column of both tables, in the type of the first if nothing is lost by that."""
    if lead.dtype == led.dtype:
        return lead, led
    if "category" in (lead.dtype.name, led.dtype.name):
        known = lead if lead.dtype.name == "category" else led
        for column in (lead, led):
            found = column.astype("category").cat.categories
            known = known.cat.add_categories(found[~found.isin(known.cat.categories)])
        return lead.astype(object).astype(known.dtype), led.astype(object).astype(known.dtype)
    with suppress(TypeError, ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        cast, there = led.astype(lead.dtype), led.notna()
        rounded = lead.dtype.kind == "f" and led.dtype.kind in "biuf"
        if rounded or (cast.notna().equals(there) and (cast[there] == led[there]).all()):
            return lead, cast
    return lead, led


def _taken(column: Any, rows: Ints) -> Any:
    """With the type named, since pandas would otherwise guess it anew for Python objects."""
    return type(column)(column.array.take(rows), dtype=column.dtype, copy=False)
