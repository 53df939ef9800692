"""A table as the numbers that splits compare, with a row for each feature."""

from collections.abc import Sequence
from typing import Any

import narwhals
import numpy as np
from scipy import sparse

from apportion import Floats, Ints


def chosen(numbers: Any, features: Ints) -> Floats:
    """Some columns of an array or a sparse matrix, as rows."""
    if sparse.issparse(numbers):
        return np.ascontiguousarray(sparse.csc_array(numbers)[:, features].toarray().T, float)
    return np.ascontiguousarray(np.asarray(numbers).T[features], float)


def coded(table: Any, categories: Sequence[Sequence[Any]]) -> Any:
    """Numbers, with each category as its position among those of its column in training."""
    if not hasattr(table, "columns"):
        return table
    columns, known = [], iter(categories)
    for column in narwhals.from_native(table).iter_columns():
        if column.dtype in (narwhals.Categorical, narwhals.Enum):
            names = next(known, None) or column.cat.get_categories().to_list()
            codes = {name: code for code, name in enumerate(names)}
            columns.append([codes.get(item, np.nan) for item in column.to_list()])
        else:
            columns.append(column.cast(narwhals.Float64).to_numpy())
    return np.array(columns, float).T
