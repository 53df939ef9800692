"""Finds the separator and the header of a table, and reads the rows below it."""

import csv
import re
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from apportion import ConfigError, Ints, Masks

from .cells import is_number, key, quote, tidy

LIMITS = {"bytes": 2**27, "lines": 1_100_000, "cells": 30_000_000, "columns": 10_100}
LIMITS |= {"players": 10_000, "rows times players": 2**28}
VALUE_NAMES = {"value", "values", "payoff", "payoffs", "worth", "v", "v(s)"}
COALITION_NAMES = {"coalition", "coalitions", "members", "players", "subset", "set", "team", "s"}
COALITION_NAMES |= {"path", "paths", "journey", "journeys", "channels"}

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 60, 2**19


def check_limit(name: object, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise ConfigError(f"{name} is past the limit of {LIMITS[what]:,} {what} for a table.")


class Text(NamedTuple):
    name: str
    text: str
    separators: str = "\t;|,"
    """Those that may split the cells. On a tie the comma loses, since it may be a decimal mark."""
    notes: tuple[str, ...] = ()

    def error(self, line: int, message: str) -> ConfigError:
        return ConfigError(f"{self.name}, line {line}: {message}")


class Sheet(NamedTuple):
    source: Text
    separator: str
    header_line: int
    names: list[str]
    cells: Any
    """An array of texts, of shape (rows, columns)."""
    lines: Ints

    def error(self, message: str, row: Any = None) -> ConfigError:
        """An error at a row, or at the header."""
        return self.source.error(self.header_line if row is None else self.lines[row], message)

    def refuse(self, is_wrong: Masks, message: Callable[[Any], str]) -> None:
        """Raises an error about the first row that is wrong, if there is one."""
        if is_wrong.any():
            raise self.error(message(is_wrong.argmax()), is_wrong.argmax())

    def keeping(self, rows: Masks | slice) -> Sheet:
        return self._replace(cells=self.cells[rows], lines=self.lines[rows])


def read_sheet(source: Text, value: str | None) -> Sheet:
    """`value` is the name of the payoffs' column, if the user gave one."""
    check_limit(source.name, "lines", source.text.count("\n"))
    separator, header_line, header = _find_header(source, {key(value)} if value else VALUE_NAMES)
    names = [tidy(header[0]).removeprefix("# "), *map(tidy, header[1:])]  # numpy.savetxt's "# "
    while not names[-1]:
        names.pop()
    check_limit(source.name, "columns", width := len(names))
    check_limit(source.name, "cells", source.text.count(separator))
    cells, lines = list[str](), []
    for line, row in _records(source, separator):
        if line > header_line and row != header:
            if "".join(row[width:]).strip():
                hint = " Put a number with a comma in quotes." if separator == "," else ""
                raise source.error(line, f"more cells than the header's {width}.{hint}")
            cells += map(sys.intern, map(str.strip, row[:width] + [""] * (width - len(row))))
            lines.append(line)
            check_limit(source.name, "cells", len(cells))
    if not lines:
        raise source.error(header_line, "there are no rows below this header.")
    grid = np.fromiter(cells, object, len(cells)).reshape(-1, width)
    return Sheet(source, separator, header_line, names, grid, np.array(lines))


def _records(source: Text, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Rows that say something, with their lines: not empty ones, rules, comments or code fences."""
    lines = (match[0] for match in re.finditer(".*\n?", source.text))
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            said = "".join(cells).strip()
            is_comment = said.startswith(("#", "```")) and said == cells[0].strip()
            if said.strip("-:= \t\xa0\x1a") and not is_comment:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise source.error(line, f"{error}. Is a quotation mark left open?") from error


def _find_header(source: Text, value_names: set[str]) -> tuple[str, int, list[str]]:
    """The separator and the row that look most like a header with a table below it."""
    sample, found, failure = source._replace(text=source.text[:_SAMPLE_CHARACTERS]), [], None
    for separator in source.separators:
        try:
            rows, numbers_above = list(islice(_records(sample, separator), _SAMPLE_ROWS)), False
        except ConfigError as error:
            rows, failure = [], error
        for place, (line, cells) in enumerate(rows):
            names = set(map(key, cells[: LIMITS["columns"] + 1])) - {""}
            numbers = len(cells) > 1 and any(map(is_number, names))
            numbers_above |= numbers
            # Players may be numbered, and export details above the header may hold numbers.
            names_payoffs = names & value_names and (len(names) > 2 or not numbers)
            if len(names) > 1 and (names_payoffs or not numbers_above):
                below = [len(other) for _, other in rows[place + 1 :]]
                splits = sum(width > 1 for width in below) * 2 >= len(below)
                known = bool(names & value_names) + (has_members := bool(names & COALITION_NAMES))
                score = splits, known, len(cells) in below, len(names), has_members
                found.append((score, separator, line, cells))
    if found:
        return max(found, key=lambda candidate: candidate[0])[1:]
    if not (start := re.search(r"\S.*", source.text)):
        raise ConfigError(f"{source.name} is empty.")
    raise failure or source.error(
        source.text.count("\n", 0, start.start()) + 1,
        f"found {quote(start[0])} and no header. A table starts with a line such as "
        "coalition,value or search,social,value, split by commas, semicolons, tabs or bars.",
    )
