"""What a reader can choose: a part of the answer, or a row and an output. The script redraws."""

import base64
import math
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from apportion import Axis, Floats, Parts, Result

from ..views import as_columns, main_output, output_labels, payoffs_of
from ..wording import count, feature_value, output_name

MAX_LABELS = 50_000
"""A longer menu stalls a browser."""


class Menu(NamedTuple):
    """For one axis of the columns. The first option is the mean over all of its labels."""

    name: str
    options: list[str]
    chosen: int


@frozen(eq=False)
class Choices:
    """Arrays have a row for each choice. With menus, the last menu varies fastest."""

    values: Floats
    errors: Floats
    payoffs: Floats
    """v(empty) and v(all)."""
    menus: list[Menu] = field(factory=list)
    omissions: list[str] = field(factory=list)

    def packed(self, cells: int) -> dict[str, Any]:
        """Base64 floats. Each choice is in units of its own scale, which single precision needs."""
        scales = np.nan_to_num(np.abs(self.values)).max(1, keepdims=True)
        scales[scales == 0] = 1
        # Cents on large amounts need double precision, and a small table can spare the room.
        size = 8 if scales.max() >= 1e4 or self.values.size <= cells // 100 else 4
        return {
            "floatBytes": size,
            "scales": _encoded(scales, 8),
            "payoffs": _encoded(self.payoffs, 8),
            "values": _encoded(self.values / scales, size),
            "errors": _encoded(self.errors / scales, size) if self.errors.any() else "",
            "menus": [menu._asdict() for menu in self.menus],
        }


def _encoded(array: Floats, float_bytes: int) -> str:
    return base64.b64encode(array.astype(f"<f{float_bytes}").tobytes()).decode()


def of_answer(result: Result, pieces: Parts) -> Choices:
    """The result's own values, and then those of each piece."""
    tokens, omissions = result.parts.labels if result.parts else (), []
    if len(pieces.labels) < sum(map(bool, tokens)):
        omissions.append(
            f"To keep this page small, the answer's {len(tokens):,} tokens are selected in "
            f"{count(len(pieces.labels), 'piece')}. The JSON export has every token."
        )
    return Choices(
        np.vstack([result.values, pieces.values.T]),
        np.vstack([result.std_errors, pieces.std_errors.T]),
        np.column_stack(
            [
                np.append(result.base_value, pieces.base_values),
                np.append(result.grand_value, pieces.grand_values),
            ]
        ),
        omissions=omissions,
    )


def of_columns(result: Result, room: int) -> Choices:
    """Every column that there is room for, and the means over all of each axis."""
    axes = [axis for axis in result.axes if len(axis.labels) > 1]
    if not axes and as_columns(result.values).shape[1] > 1:
        axes = [Axis("output", output_labels(result))]
    sizes = [len(axis.labels) for axis in axes]
    kept = _labels_that_fit(sizes, room)
    tables = result.values, result.std_errors, np.array(payoffs_of(result))
    values, errors, payoffs = (_with_means(table, sizes, kept) for table in tables)
    return Choices(
        values,
        errors,
        payoffs,
        [_menu(result, axis, size) for axis, size in zip(axes, kept, strict=True)],
        [
            f"To keep this page small, the menu has the first {size:,} of "
            f"{count(len(axis.labels), axis.name)}. The means are over all of them. For another, "
            f"save result.select({axis.name}=...)."
            for axis, size in zip(axes, kept, strict=True)
            if size < len(axis.labels)
        ],
    )


def _labels_that_fit(sizes: list[int], room: int) -> list[int]:
    """The first axis, which holds the rows, is cut first."""
    kept = [min(size, MAX_LABELS) for size in sizes]
    for at, size in enumerate(kept):
        others = math.prod(each + 1 for each in kept) // (size + 1)
        kept[at] = min(size, max(1, room // others - 1))
    return kept


def _with_means(table: Floats, sizes: list[int], kept: list[int]) -> Floats:
    """A row for each choice. Along each axis, the mean of absolute values comes first."""
    signed = table.reshape(len(table), *sizes)
    grid = np.abs(signed)
    for axis, size in enumerate(kept, 1):
        grid = np.concatenate([grid.mean(axis, keepdims=True), grid.take(range(size), axis)], axis)
    grid[:, *[slice(1, None)] * len(kept)] = signed[:, *map(slice, kept)]
    return grid.reshape(len(table), -1).T


def _menu(result: Result, axis: Axis, size: int) -> Menu:
    labels = axis.labels[:size]
    main = main_output(result) if axis.name == "output" else None
    options = [f"Mean over all {axis.name}s", *(output_name(str(x), axis.name) for x in labels)]
    return Menu(axis.name.capitalize(), options, labels.index(main) + 1 if main in labels else 0)


def feature_values(result: Result, menus: list[Menu]) -> list[list[str]]:
    """What follows each name, such as " = 52", for each row on offer."""
    rows = next((len(menu.options) - 1 for menu in menus if menu.name == "Row"), 1)
    return [
        [feature_value(value, 60) for value in row] for row in result.subject.feature_values[:rows]
    ]
