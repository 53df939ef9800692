"""Finds the separator and the header of a table, and reads the rows below it."""

import csv
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from apportion import ConfigError, Ints, Masks

from .cells import is_number, key, quote, tidy
from .sources import Text

MAX_LINES = 1_100_000
"""Room for the full table of 20 players."""
MAX_COLUMNS = 10_100
MAX_CELLS = 30_000_000

VALUE_NAMES = {"value", "values", "payoff", "payoffs", "worth", "v", "v(s)"}
COALITION_NAMES = {"coalition", "coalitions", "members", "players", "subset", "set", "team", "s"}
COALITION_NAMES |= {"path", "paths", "journey", "journeys", "channels"}

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 60, 2**19


class Record(NamedTuple):
    line: int
    cells: list[str]


@frozen(eq=False)
class Column:
    """Each distinct text once, so that a million rows need few look-ups."""

    name: str
    texts: list[str]
    codes: Ints
    """For each row, the position of its text."""

    def first_row(self, code: int) -> int:
        return int((self.codes == code).argmax())

    def filled(self) -> Masks:
        return np.array([bool(text) for text in self.texts])[self.codes]


@frozen(eq=False)
class Sheet:
    """The cells below the header, and the line that each row starts on."""

    path: str
    separator: str
    header_line: int
    columns: list[Column]
    lines: Ints

    def error(self, message: str, row: int | None = None) -> ConfigError:
        """An error at a row, or at the header."""
        return _error(self.path, self.header_line if row is None else self.lines[row], message)

    def keeping(self, rows: Masks | slice) -> Sheet:
        columns = [_column(c.name, c.texts, c.codes[rows]) for c in self.columns]
        return evolve(self, columns=columns, lines=self.lines[rows])


def read_sheet(source: Text, value: str | None = None) -> Sheet:
    """`value` is the name of the payoffs' column, if the user gave one."""
    path, text = source.name, source.text
    if text.count("\n") > MAX_LINES:
        raise ConfigError(f"{path} has more than {MAX_LINES:,} lines, the limit for a table.")
    separator, header = _find_header(source, {key(value)} if value else VALUE_NAMES)
    if text.count(separator) > MAX_CELLS:
        raise ConfigError(f"{path} has more than {MAX_CELLS:,} cells, the limit for a table.")
    names = [tidy(cell) for cell in header.cells]
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes it
    while not names[-1]:
        names.pop()
    if (width := len(names)) > MAX_COLUMNS:
        raise _error(path, header.line, f"more than {MAX_COLUMNS:,} columns, the limit.")

    code_of: defaultdict[str, int] = defaultdict(count().__next__)
    codes, lines = array("i"), array("i")
    for line, cells in _records(path, text, separator):
        if line <= header.line or cells == header.cells:
            continue
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                hint = " Put a number with a comma in quotes." if separator == "," else ""
                raise _error(path, line, f"more cells than the header's {width}.{hint}")
            cells = cells[:width] + [""] * (width - len(cells))
        codes.extend(map(code_of.__getitem__, cells))
        lines.append(line)
        if len(codes) > MAX_CELLS:
            raise _error(path, line, f"more than {MAX_CELLS:,} cells, the limit for a table.")
    if not lines:
        raise _error(path, header.line, "there are no rows below this header.")
    texts, grid = list(code_of), np.asarray(codes).reshape(-1, width)
    columns = [_column(name, texts, grid[:, place]) for place, name in enumerate(names)]
    return Sheet(path, separator, header.line, columns, np.asarray(lines))


def _error(path: object, line: int, message: str) -> ConfigError:
    return ConfigError(f"{path}, line {line}: {message}")


def _column(name: str, texts: list[str], codes: Ints) -> Column:
    used = np.unique(codes)
    positions = used.searchsorted(codes).astype(np.min_scalar_type(len(used)))
    return Column(name, [texts[code].strip() for code in used.tolist()], positions)


def _records(path: str, text: str, separator: str) -> Iterator[Record]:
    """Rows that say something: not empty ones, rules, comments or code fences."""
    lines = (match[0] for match in re.finditer(".*\n?", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            said = "".join(cells).strip()
            remark = said.startswith(("#", "```")) and said == cells[0].strip()
            if said.strip("-:= \t\xa0\x1a") and not remark:
                yield Record(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise _error(path, line, f"{error}. Is a quotation mark left open?") from error


def _find_header(source: Text, value_names: set[str]) -> tuple[str, Record]:
    """The separator and the row that look most like a header with a table below it."""
    path, text, found, failure = source.name, source.text, [], None
    for separator in source.separators:
        try:
            rows = list(islice(_records(path, text[:_SAMPLE_CHARACTERS], separator), _SAMPLE_ROWS))
        except ConfigError as error:
            failure = error
            continue
        numbers_above = False
        for place, row in enumerate(rows):
            if len(names := set(map(key, row.cells[: MAX_COLUMNS + 1])) - {""}) < 2:
                numbers_above |= len(row.cells) > 1 and any(map(is_number, names))
                continue
            known = bool(names & value_names) + bool(names & COALITION_NAMES)
            numbers = any(map(is_number, names))
            # Players may be numbered, and export details above the header may hold numbers.
            plain = not numbers and not numbers_above
            if plain or (names & value_names and (len(names) > 2 or not numbers)):
                below = [len(other.cells) for other in rows[place + 1 :]]
                split = sum(width > 1 for width in below) * 2 >= len(below)
                fits = len(row.cells) in below
                found.append(((split, known, fits, len(names)), separator, row))
            numbers_above |= numbers
    if found:
        return max(found, key=lambda candidate: candidate[0])[1:]
    if not text.strip():
        raise ConfigError(f"{path} is empty.")
    start = text.lstrip()[:200].splitlines()[0]
    raise failure or _error(
        path,
        text[: len(text) - len(text.lstrip())].count("\n") + 1,
        f"found {quote(start)} and no header. A table starts with a line such as "
        "coalition,value or search,social,value, split by commas, semicolons, tabs or bars.",
    )
