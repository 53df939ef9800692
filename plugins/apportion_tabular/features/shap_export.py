"""A result in the form that shap's plots take."""

import math
from typing import Any

import numpy as np

from apportion import ConfigError, Result


def to_shap(result: Result, *, pairs: bool | None = None) -> Any:
    """A `shap.Explanation` of shape (rows, features), or (rows, features, outputs).

    If the result has pairs, features come twice, as in shap's interaction values: each row of a
    matrix adds up to a value. `pairs=False` gives the values alone.
    """
    try:
        import shap
    except ImportError as error:
        raise ConfigError(f"This needs shap ({error}). Run pip install shap") from error

    n, rows, names = len(result.players), len(result.axis("row")) or 1, list(result.axis("output"))
    shape = (rows, len(names)) if names else (rows,)

    def by_row(values: Any) -> Any:
        return np.moveaxis(values.reshape(n, *shape), 0, 1)

    values, errors = by_row(result.values), by_row(result.std_errors)
    if pairs and result.interactions is None:
        raise ConfigError("This result has no pairs. Run with order=2.")
    if pairs is not False and result.interactions is not None:
        halves = np.where(np.eye(n), 1, 0.5)[:, :, None]
        values, errors = (
            np.moveaxis((np.reshape(each, (n, n, -1)) * halves).reshape(n, n, *shape), 2, 0)
            for each in (result.interactions, np.asarray(result.interaction_errors))
        )

    cells = result.subject.feature_values or [[None] * n]
    shown = np.array([[math.nan if c is None else c for c in row] for row in cells], object)
    has_text = any(isinstance(cell, str) for cell in shown.flat)
    return shap.Explanation(
        values=values,
        base_values=np.reshape(result.base_value, shape),
        data=shown if has_text else shown.astype(float),
        feature_names=[str(player) for player in result.players],
        output_names=names or None,
        error_std=errors,
    )
