"""The numbers that the page's script needs to redraw it for a part of the answer or an output."""

import base64
from typing import Any

import numpy as np
from attrs import frozen

from apportion import Floats, Parts, Result

from .answer import answer_of, pieces_of
from .views import (
    View,
    as_columns,
    main_output,
    output_labels,
    output_names,
    payoffs_of,
    row_count,
    view_of,
)
from .wording import output_name

MAX_CELLS = 500_000
"""Players times choices. It holds a page's numbers to about 5 MB."""
MAX_OUTPUTS = 1_000
DOUBLE_PRECISION_CELLS = 50_000


@frozen(eq=False)
class Choice:
    """Something that the reader can select."""

    label: str
    view: View
    payoffs: tuple[float, float] | None
    """v(empty) and v(all), which a mean over outputs lacks."""


def _room(result: Result) -> int:
    return max(1, MAX_CELLS // len(result.players))


def answer_pieces(result: Result) -> Parts | None:
    if result.parts is None or not result.parts.labels:
        return None
    return pieces_of(result.parts, answer_of(result), _room(result))


def piece_choices(pieces: Parts) -> list[Choice]:
    return [
        Choice(
            label,
            View(pieces.values[:, i], pieces.std_errors[:, i], np.zeros(1, int)),
            (float(pieces.base_values[i]), float(pieces.grand_values[i])),
        )
        for i, label in enumerate(pieces.labels)
    ]


def _output_choice(result: Result, label: str, view: View) -> Choice:
    base, grand = (float(payoffs[view.columns[0]]) for payoffs in payoffs_of(result))
    return Choice(label, view, None if view.is_mean else (base, grand))


def first_choice(result: Result) -> Choice:
    """What the page opens on."""
    view = view_of(result)
    if main := main_output(result):
        return _output_choice(
            result, output_name(main) + ": mean over all rows" * view.is_mean, view
        )
    over = "rows" if row_count(result) > 1 else "outputs"
    return _output_choice(result, f"Mean over all {over}" if view.is_mean else "", view)


def output_choices(result: Result) -> list[Choice]:
    """Each output averaged over the rows, and then single columns while there is room."""
    if (width := as_columns(result.values).shape[1]) == 1:
        return []
    # Half the room is left for the values of the features.
    room, labels = min(MAX_OUTPUTS, 1 + _room(result) // 2), output_labels(result)
    names = output_names(result)[: room // 2] if row_count(result) > 1 else []
    return [
        _output_choice(result, f"{output_name(name)}: mean over all rows", view_of(result, name))
        for name in names
    ] + [
        _output_choice(result, output_name(labels[column]), view_of(result, column))
        for column in range(min(width, room - len(names)))
    ]


def packed(choices: list[Choice]) -> dict[str, Any]:
    """Values and errors as base64 floats, a choice after another, in units of its own scale."""
    scales = np.array([choice.view.scale for choice in choices])
    size = 8 if len(choices) * len(choices[0].view.values) <= DOUBLE_PRECISION_CELLS else 4

    def encode(rows: list[Floats]) -> str:
        scaled = np.array(rows) / scales[:, None]
        return base64.b64encode(scaled.astype(f"<f{size}").tobytes()).decode()

    return {
        "floatBytes": size,
        "scales": scales.tolist(),
        "values": encode([choice.view.values for choice in choices]),
        "errors": encode([choice.view.errors for choice in choices]),
        "payoffs": [choice.payoffs for choice in choices],
    }
