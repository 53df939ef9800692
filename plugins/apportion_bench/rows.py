"""Rows of a benchmark: grouping them, and writing them out."""

import csv
import io
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

import apportion
from apportion import ConfigError, Floats

from .trials import Row

if TYPE_CHECKING:
    import pandas


@frozen
class Cell:
    """One estimator at one budget, over the seeds."""

    estimator: str
    budget: int
    fraction: float | None
    rows: Sequence[Row]

    @property
    def problems(self) -> list[Row]:
        return [row for row in self.rows if row["status"] != "ok"]

    @property
    def setting(self) -> str:
        """The budget as it was asked for."""
        return str(self.budget if self.fraction is None else self.fraction)

    def samples(self, column: str) -> Floats:
        """The column in the runs that succeeded, where it is defined."""
        numbers = np.array([row[column] for row in self.rows if row["status"] == "ok"], float)
        return np.compress(~np.isnan(numbers), numbers)

    def mean(self, column: str) -> float:
        numbers = self.samples(column)
        return float(numbers.mean()) if len(numbers) else math.nan


@frozen(repr=False)
class Rows:
    """A sequence of dictionaries with the same keys."""

    rows: Sequence[Row]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> Row:
        return self.rows[position]

    def __repr__(self) -> str:
        console = Console(file=(text := io.StringIO()), width=100, color_system=None)
        console.print(self)
        return text.getvalue().rstrip()

    def cells(self) -> list[Cell]:
        groups = defaultdict(list)
        for row in self.rows:
            groups[row["estimator"], row["budget"], row["fraction"]].append(row)
        return [Cell(*key, rows) for key, rows in groups.items()]

    def means(self, column: str) -> dict[tuple[str, float], float]:
        """A column's mean over the seeds, keyed by estimator and by count or fraction."""
        numeric = [name for name, value in self.rows[0].items() if isinstance(value, int | float)]
        if column not in numeric:
            raise ConfigError(f"Unknown column {column!r}. {apportion.suggest(column, numeric)}")
        return {
            (cell.estimator, cell.fraction or cell.budget): cell.mean(column)
            for cell in self.cells()
        }

    def to_frame(self) -> pandas.DataFrame:
        frame: pandas.DataFrame = apportion.require("pandas", "tabular").DataFrame(list(self.rows))
        return frame

    def records(self) -> list[Row]:
        """The rows with None for every number that is not finite."""
        return [apportion.plain(row) for row in self.rows]

    def to_json(self) -> str:
        return json.dumps(self.records(), allow_nan=False)

    def to_csv(self) -> str:
        """No text in it is read as a formula by a spreadsheet."""
        writer = csv.writer(text := io.StringIO())
        writer.writerow(self.rows[0])
        writer.writerows(map(_csv_field, row.values()) for row in self.records())
        return text.getvalue()

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .csv or a .json file."""
        is_csv = suffix_of(path, ("csv", "json")) == "csv"
        apportion.write_file(path, self.to_csv() if is_csv else self.to_json())

    def _table(self, what: str, columns: Sequence[str]) -> list[RenderableType]:
        """A heading, the mean of each column in each cell, and why any runs have no result."""
        first, reasons = self.rows[0], defaultdict[tuple[str, str, str], list[str]](list)
        table = Table("estimator", box=None, pad_edge=False)
        for name in ("budget", "calls", *columns, "runs"):
            table.add_column(name, justify="right", overflow="fold")
        for cell in self.cells():
            means = [_shown(cell.mean(column)) for column in columns]
            done = len(cell.rows) - len(cell.problems)
            runs = f"{done}/{len(cell.rows)}" if cell.problems else str(done)
            calls = f"{cell.mean('calls'):.0f}" if done else "-"
            table.add_row(literal(cell.estimator), cell.setting, calls, *means, runs)
            for row in cell.problems[:1]:
                reasons[cell.estimator, row["status"], row["error"]].append(cell.setting)
        notes = [
            literal(f"{estimator} at {', '.join(budgets)}: {status}. {error}")
            for (estimator, status, error), budgets in reasons.items()
        ]
        heading = f"{first['game']}, {first['n_players']} players: {what}"
        return [literal(heading), table, *notes]


def literal(text: str) -> Text:
    """Text that a terminal shows as it is."""
    return Text(apportion.printable(text))


def suffix_of(path: str | PathLike[str], valid: Sequence[str]) -> str:
    if (suffix := Path(path).suffix[1:].lower()) not in valid:
        raise ConfigError(f"The name {path} must end in .{' or .'.join(valid)}.")
    return suffix


def _csv_field(value: Any) -> Any:
    return apportion.spreadsheet_safe(value) if isinstance(value, str) else value


def _shown(number: float) -> str:
    return "-" if math.isnan(number) else f"{number:.3g}"
