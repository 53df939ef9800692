"""Tables that are neither arrays nor pandas' frames: sparse matrices, and polars and its kin."""

from collections.abc import Hashable, Mapping
from typing import Any

import narwhals
import numpy as np
from attrs import frozen
from scipy import sparse

from apportion import ConfigError, Ints, Masks

from . import mixtures
from .mixtures import Stack, as_cell, check_shape, check_widths


def stack(rows: Any, background: Any) -> Stack:
    """The rows to explain above the background, in the container that the model is to get."""
    rows, background = map(from_tensor, (rows, background))
    if sparse.issparse(rows) or sparse.issparse(background):
        return _stack_sparse(rows, background)
    if is_other_frame(rows) or is_other_frame(background):
        return _stack_frames(rows, background)
    return mixtures.stack(rows, background)


def from_tensor(data: Any) -> Any:
    return data.detach().cpu().numpy() if hasattr(data, "detach") else data


def is_other_frame(data: Any) -> bool:
    return not hasattr(data, "iloc") and narwhals.dependencies.is_into_dataframe(data)


def rows_of(table: Any, rows: Ints) -> Any:
    """A copy of some rows of any table."""
    if is_other_frame(table):
        return narwhals.from_native(table)[rows].to_native()
    return table.take(rows, axis=0) if hasattr(table, "iloc") else table[rows]


@frozen(eq=False)
class SparseStack(Stack):
    def mix(self, kept: Masks, rows: Ints, others: Ints) -> Any:
        """Entry by entry, since a zero that is stored and one that is not differ to XGBoost."""
        own = self.data[rows.repeat(len(others))].tocoo()
        other = self.data[np.tile(others, len(rows))].tocoo()
        stays = kept[own.row // len(others), own.col]
        joins = ~kept[other.row // len(others), other.col]
        entries, row, column = (
            np.concatenate([getattr(own, part)[stays], getattr(other, part)[joins]])
            for part in ("data", "row", "col")
        )
        return type(self.data)((entries, (row, column)), shape=own.shape)

    @property
    def names(self) -> None:
        return None

    def shown(self) -> list[list[Any]]:
        return list(self.data[: self.rows].toarray().T.tolist())


def _stack_sparse(rows: Any, background: Any) -> Stack:
    kind = (
        sparse.csr_matrix if any(map(sparse.isspmatrix, (rows, background))) else sparse.csr_array
    )
    parts = []
    for part, name in ((rows, "rows"), (background, "background")):
        part = part if sparse.issparse(part) else np.asarray(part)
        check_shape(part.shape, name)
        parts.append(kind(part.reshape(-1, part.shape[-1])))
    check_widths(parts[0].shape[1], parts[1].shape[1])
    return SparseStack(kind(sparse.vstack(parts)), parts[0].shape[0], None)


@frozen(eq=False)
class FrameStack(Stack):
    def mix(self, kept: Masks, rows: Ints, others: Ints) -> Any:
        frame = narwhals.from_native(self.data)
        columns = {
            name: frame[name][np.where(kept[:, place, None], rows[:, None], others).ravel()]
            for place, name in enumerate(frame.columns)
        }
        return narwhals.from_dict(columns).to_native()

    @property
    def names(self) -> list[Hashable]:
        return list(narwhals.from_native(self.data).columns)

    def shown(self) -> list[list[Any]]:
        columns = narwhals.from_native(self.data).head(self.rows).iter_columns()
        return [list(map(as_cell, column.to_list())) for column in columns]


def _stack_frames(rows: Any, background: Any) -> Stack:
    lead = narwhals.from_native(rows if is_other_frame(rows) else background)
    own, other = _frame(rows, lead, "rows"), _frame(background, lead, "background")
    if odd := sorted(set(own.columns) ^ set(other.columns)):
        raise ConfigError(f"The rows and the background do not share the columns {odd[:10]}.")
    pairs = {name: _one_type(own[name], other[name], lead.schema[name]) for name in lead.columns}
    parts = [narwhals.from_dict({n: pair[side] for n, pair in pairs.items()}) for side in (0, 1)]
    return FrameStack(narwhals.concat(parts).to_native(), len(own), None)


def _frame(data: Any, lead: Any, name: str) -> Any:
    """A frame of the leading one's library."""
    frame: Any = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.DataFrame):
        check_shape(frame.shape, name)
        if frame.implementation == lead.implementation:
            return frame
        columns = frame.to_dict(as_series=False)
    elif isinstance(data, Mapping) or hasattr(data, "iloc"):
        columns = {column: [cell] for column, cell in data.items()}
    else:
        check_shape((cells := np.asarray(data, object)).shape, name)
        check_widths(len(lead.columns), cells.shape[-1])
        columns = dict(zip(lead.columns, np.atleast_2d(cells).T.tolist(), strict=True))
    return narwhals.from_dict(columns, backend=lead.implementation)


def _one_type(own: Any, other: Any, kind: Any) -> tuple[Any, Any]:
    """Both in the leading type, unless that would lose a fraction."""
    try:
        cast = own.cast(kind), other.cast(kind)
        if kind.is_integer() and ((cast[0] != own).any() or (cast[1] != other).any()):
            return own.cast(narwhals.Float64), other.cast(narwhals.Float64)
    except narwhals.exceptions.NarwhalsError as error:
        raise ConfigError(f"The column {own.name!r} is not {kind} in both tables.") from error
    return cast
