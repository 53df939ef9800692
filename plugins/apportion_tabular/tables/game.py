"""Values from a payoff table, and a table as a game for any estimator."""

import math
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, field, fields_dict, frozen

import apportion
from apportion import ConfigError, Evaluator, Floats, Masks, Partition, Result, Subject, Task, pack

from .duplicates import with_scatter
from .journeys import Journeys
from .reader import Reader, Table

_AMOUNTS = Subject(as_shares=True)
_MOST_COALITIONS_OF_JOURNEYS = 2**12  # by default, for a value that has no closed form


def read_table(path: Any, **options: Any) -> Table:
    """Read a CSV file, a workbook or a DataFrame.

    The options are `value`, `decimal`, `sheet`, `journeys`, `empty` and `duplicates`.
    """
    reader: Reader = apportion.build("partitioner", {"kind": "table", **options})
    return reader.read(path)


def solve(path: Any, **settings: Any) -> Result:
    """Exact values from a full table or from journeys, or an estimate from a partial table.

    `path` may be a DataFrame. `settings` are those of `read_table` and of `apportion.analyse`.
    """
    options = {name: settings.pop(name) for name in fields_dict(Reader) if name in settings}
    table = read_table(path, **options)
    if table.has_journeys:
        budget = min(2 ** len(table.players), _MOST_COALITIONS_OF_JOURNEYS)
        settings = {"budget": budget, **settings, "partitioner": "table"}
        return apportion.explain(table, {"backend": "table", "explanation": settings})
    result = apportion.analyse(table.masks, table.payoffs, table.players, **settings)
    if table.errors is not None:
        result = with_scatter(result, table.masks, table.payoffs, table.errors, settings)
    notes = list(table.notes)
    if table.missing:
        n, rows = len(table.players), len(table.masks)
        missing = f"{table.missing:,} of {2**n:,}" if n < 64 else f"All but {rows:,} of 2^{n}"
        notes.append(
            f"{missing} coalitions {'is' if table.missing == 1 else 'are'} missing. "
            f"The values are estimated from the {rows:,} that are there."
        )
    return evolve(result, subject=_AMOUNTS, notes=[*notes, *result.notes], details=_details(table))


def _details(table: Table) -> dict[str, Any]:
    # A count past 2 ** 1024 is no number to most JSON readers.
    return {"missing": table.missing if len(table.players) < 1024 else math.inf}


@frozen(eq=False)
class TablePartition(Partition):
    table: Table = field(kw_only=True)


@frozen
class TablePlayers(Reader):
    """The players of a payoff table, whose path or frame is the input."""

    takes_path: ClassVar[bool] = True

    def partition(self, source: Any, backend: Any) -> TablePartition:
        table = source if isinstance(source, Table) else self.read(source)
        return TablePartition(table.players, table=table)


@frozen
class TablePayoffs:
    """Looks payoffs up in the file that the partitioner `table` has read."""

    def prepare(self, task: Task) -> Evaluator:
        if not isinstance(task.partition, TablePartition):
            raise ConfigError("The backend `table` needs the partitioner `table`.")
        table = task.partition.table
        if table.errors is not None:
            raise ConfigError("Means have errors, which only `apportion solve` allows for.")
        declared: dict[str, Any] = {"subject": _AMOUNTS, "details": _details(table)}
        if table.has_journeys:
            game = Journeys.of(table.masks, table.payoffs)
            notes = [*table.notes, "A set of channels is worth the journeys that lie within it."]
            declared |= {"closed_form": game.closed_form, "notes": notes}
            return Evaluator(game, cheap=True, is_lookup=True, **declared)
        keys = pack(table.masks)
        order = keys.argsort()

        def look_up(masks: Masks) -> Floats:
            wanted = pack(masks)
            rows = order.take(keys.searchsorted(wanted, sorter=order), mode="clip")
            if (absent := keys[rows] != wanted).any():
                names = "+".join(table.players[i] for i in np.flatnonzero(masks[absent.argmax()]))
                raise ConfigError(
                    f"The table has no row for {names}. "
                    "`apportion solve` estimates values from a partial table."
                )
            return table.payoffs[rows]

        return Evaluator(look_up, batch_size=2**16, parallel=False, notes=table.notes, **declared)
