"""A column of payoffs as numbers. The whole column settles the decimal mark."""

from typing import Literal

import numpy as np

from apportion import Floats, Masks

from .cells import quote, readings
from .sheet import Column, Sheet

type Decimal = Literal["point", "comma"]


def read_payoffs(sheet: Sheet, column: Column, decimal: Decimal | None) -> Floats:
    words = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
    if all(text.lower() in words for text in column.texts):
        return np.array([words[text.lower()] for text in column.texts])[column.codes]
    both = np.fromiter(map(readings, column.texts), (float, 2), len(column.texts))
    point, comma = both[column.codes].T

    def cell(row: int) -> str:
        return quote(column.texts[column.codes[row]])

    def first(wrong: Masks) -> int | None:
        return int(wrong.argmax()) if wrong.any() else None

    if (row := first(np.isnan(point) & np.isnan(comma))) is not None:
        raise sheet.error(
            f"the payoff {cell(row)} is not a finite number. If it is unknown, delete the row.", row
        )
    if decimal is not None:
        payoffs: Floats = point if decimal == "point" else comma
        if (row := first(np.isnan(payoffs))) is not None:
            raise sheet.error(f"{cell(row)} is not a number with a decimal {decimal}.", row)
        return payoffs
    with_comma, with_point = first(np.isnan(point)), first(np.isnan(comma))
    if with_comma is not None and with_point is not None:
        raise sheet.error(
            f"{cell(with_comma)} has a decimal comma, but {cell(with_point)} on line "
            f"{sheet.lines[with_point]} has a decimal point.",
            with_comma,
        )
    if with_comma is None and with_point is None:
        # Those who write 1.234 for a thousand and more do not split their cells with commas.
        settled = [sheet.separator == "," and "," not in text for text in column.texts]
        if (row := first((point != comma) & ~np.array(settled)[column.codes])) is not None:
            raise sheet.error(
                f"{cell(row)} could be {point[row]:g} or {comma[row]:g}. "
                "Say which with --decimal point or --decimal comma.",
                row,
            )
    return np.asarray(point if with_comma is None else comma)
