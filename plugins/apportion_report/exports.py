"""Results as data files."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from apportion import ConfigError, Result, label_text, printable, spreadsheet_safe

from .views import as_columns, output_labels

# A spreadsheet that splits on semicolons or tabs starts new cells inside ours.
_POSSIBLE_CELL = re.compile(r'[^;\t\n"][^;\t\n]*')


@frozen
class Json:
    """The whole result, which `Result.from_json` reads back."""

    def render(self, result: Result, suffix: str) -> str:
        return result.to_json() + "\n"


@frozen(kw_only=True)
class Csv:
    """A row for each player, term or union and each output, safe to open in a spreadsheet."""

    parts: bool = False
    """A row for each player and token of the answer instead."""

    def render(self, result: Result, suffix: str) -> bytes:
        file = io.StringIO()
        csv.writer(file).writerows(_part_rows(result) if self.parts else _all_rows(result))
        text = file.getvalue()
        # Excel needs the mark to read UTF-8, and other readers are better off without it.
        return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _text_cell(label: object) -> object:
    if isinstance(label, int | float | np.number):
        return label
    text = printable(label_text(label))
    return spreadsheet_safe(_POSSIBLE_CELL.sub(lambda cell: spreadsheet_safe(cell[0]), text))


def _long_form(
    result: Result, keys: list[tuple[object, ...]], *tables: np.ndarray
) -> Iterator[list[object]]:
    for position, player in enumerate(map(_text_cell, result.players)):
        lines = [as_columns(table)[position].tolist() for table in tables]
        for key, *numbers in zip(keys, *lines, strict=True):
            yield [position, player, *key, *("" if x != x else x for x in numbers)]


def _rows(result: Result) -> Iterator[list[object]]:
    tables = {"value": result.values, "std_error": result.std_errors}
    if result.new_case_errors is not None:
        tables["new_case_error"] = result.new_case_errors
    if result.raw_values is not None:
        tables["raw_value"] = result.raw_values
    several = result.values.ndim > 1
    yield ["position", "player", *["output"] * several, *tables]
    keys: list[tuple[object, ...]] = [(_text_cell(label),) for label in output_labels(result)]
    yield from _long_form(result, keys if several else [()], *tables.values())


def _all_rows(result: Result) -> Iterator[list[object]]:
    """The players, then any terms, unions and finer levels, told apart by a last column."""
    heading, *players = _rows(result)
    has_terms = result.sparse_terms is not None or result.interactions is not None
    # A text's own unions are there unasked, and must not change the file of a plain run.
    settings = result.manifest.get("config", {}).get("explanation", {})
    has_unions = settings.get("unions") or result.index == "owen_value"
    if not (has_terms or has_unions or result.refined):
        yield from (heading, *players)
        return
    yield [*heading, "kind"]
    yield from ([*row, "player"] for row in players)
    outputs = [[_text_cell(label)] for label in output_labels(result)]

    def rows(
        members: Sequence[int], name: str, value: Any, error: Any, kind: str
    ) -> Iterator[list[object]]:
        numbers = zip(np.ravel(value).tolist(), np.ravel(error).tolist(), strict=True)
        for output, (x, e) in zip(outputs, numbers, strict=True):
            row = [" & ".join(map(str, members)), _text_cell(name)]
            row += [*output * (result.values.ndim > 1), x, "" if e != e else e]
            yield [*row, *[""] * (len(heading) - len(row)), kind]

    for term, value in result.terms.items() if has_terms else ():
        name = " & ".join(label_text(result.players[player]) for player in term)
        yield from rows(term, name, value, result.term_errors[term], "term")
    totals, errors = result.totals, result.total_errors
    for name, members, _ in result.unions if has_unions else ():
        yield from rows(members, name, totals[name], errors[name], "union")
    level, depth = result.refined, 1
    while level:
        for at, player in enumerate(map(label_text, level.players)):
            yield from rows(
                [at], player, level.values[at], level.std_errors[at], f"refined {depth}"
            )
        level, depth = level.refined, depth + 1


def _part_rows(result: Result) -> Iterator[list[object]]:
    if (parts := result.parts) is None:
        raise ConfigError("This result has no values for parts of an answer.")
    yield ["position", "player", "part_position", "part", "value", "std_error"]
    keys: list[tuple[object, ...]] = list(enumerate(map(_text_cell, parts.labels)))
    yield from _long_form(result, keys, parts.values, parts.std_errors)
