"""A result as a pandas frame."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import ConfigError, require

if TYPE_CHECKING:
    import pandas

    from .result import Result


def frame_of(result: Result, rows: str) -> pandas.DataFrame:
    makers = {"players": _frame_of_players, "pairs": _frame_of_pairs, "wide": _wide_frame}
    return makers[rows](result) if rows in makers else _frame_of_sets(result, rows)


def _frame_of_players(result: Result) -> pandas.DataFrame:
    n, width = len(result.players), len(result.outputs) or 1
    columns = {
        "position": np.repeat(np.arange(n), width),
        "player": [player for player in result.players for _ in range(width)],
        **({"output": result.outputs * n} if result.outputs else {}),
        "value": result.values.ravel(),
        "std_error": result.std_errors.ravel(),
        **({"new_case_error": result.new_case_errors} if result.cases else {}),
    }
    frame: pandas.DataFrame = require("pandas", "tabular").DataFrame(columns)
    return frame


def _frame_of_sets(result: Result, rows: str) -> pandas.DataFrame:
    sets: list[tuple[Any, ...]]
    if rows == "terms":
        names = [tuple(result.players[player] for player in term) for term in result.terms]
        numbers = result.terms.values(), result.term_errors.values()
        sets = list(zip(result.terms, names, *numbers, strict=True))
    elif rows == "unions":
        totals, errors = result.totals, result.total_errors
        sets = [(members, name, totals[name], errors[name]) for name, members, _ in result.unions]
    else:
        raise ConfigError(f"Rows are players, pairs, terms, unions or wide, not {rows!r}.")
    columns = ["positions", "players" if rows == "terms" else "union", "value", "std_error"]
    frame: pandas.DataFrame = require("pandas", "tabular").DataFrame(sets, columns=columns)
    if result.outputs:
        frame.insert(2, "output", [result.outputs] * len(frame))
        frame = frame.explode(["output", "value", "std_error"], ignore_index=True).infer_objects()
    return frame


def _frame_of_pairs(result: Result) -> pandas.DataFrame:
    """Every pair once, those that are 0 too."""
    if result.interactions is None or result.interaction_errors is None:
        raise ConfigError("This result has no pairs. Run with order=2.")
    above, width = np.triu_indices(len(result.players), 1), len(result.outputs) or 1
    first, second = ([result.players[at] for at in side.repeat(width)] for side in above)
    columns = {
        "first": first,
        "second": second,
        **({"output": result.outputs * len(above[0])} if result.outputs else {}),
        "value": result.interactions[above].ravel(),
        "std_error": result.interaction_errors[above].ravel(),
    }
    frame: pandas.DataFrame = require("pandas", "tabular").DataFrame(columns)
    return frame


def _wide_frame(result: Result) -> pandas.DataFrame:
    """A column for each player, under the index of the rows that were explained."""
    library = require("pandas", "tabular")
    axes = [axis for axis in result.axes if len(axis.labels) > 1 or axis.name == "row"]
    levels = [
        library.Index(
            [tuple(key) if isinstance(key, list) else key for key in axis.keys or axis.labels],
            tupleize_cols=len(axes) == 1,
        )
        for axis in axes
    ]
    if len(axes) > 1:
        levels = [library.MultiIndex.from_product(levels, names=[axis.name for axis in axes])]
    values = np.reshape(result.values, (len(result.players), -1)).T
    frame: pandas.DataFrame = library.DataFrame(values, *levels, columns=list(result.players))
    return frame
