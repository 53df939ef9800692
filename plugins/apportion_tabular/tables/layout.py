"""Which columns of a sheet hold the payoffs, and which say who is in the coalition."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from apportion import Masks, pack

from .cells import flag, is_number, key, quote
from .sheet import COALITION_NAMES, VALUE_NAMES, Sheet

_ROW_LABELS = {"", "#", "id", "index", "row", "no", "no.", "nr", "unnamed: 0"}
_SAMPLE_ROWS = 1000
# With fewer, too many partial tables have a column that follows from the rest by chance.
_FEWEST_PLAYERS = 3


class Layout:
    """Columns by position: `value`, and either one of `members` or several `flags`."""

    def __init__(self, sheet: Sheet, value_name: str | None, journeys: bool) -> None:
        self._sheet, self._keys = sheet, list(map(key, sheet.names))
        step = len(sheet.lines) // _SAMPLE_ROWS + 1
        samples = (column[::step] if any(column[::step]) else column for column in sheet.cells.T)
        self._counts = [Counter(filter(None, sample)) for sample in samples]
        self._flag_shares = self._shares(lambda text: flag(text) is not None)
        self._joined_shares = self._shares(lambda t: ("+" in t or ">" in t) and not is_number(t))
        everything = range(len(sheet.names))
        free = [
            c for c in everything if self._keys[c] not in _ROW_LABELS or self._flag_shares[c] == 1
        ]
        self.value = self._value(value_name, free, journeys)
        others = [c for c in everything if c != self.value and self._counts[c]]
        flags = [c for c in others if self._flag_shares[c] > 0.5]
        self.members = self._members(others, flags)
        self.flags = [c for c in flags if c in free and self.members is None]
        if self.members is None and not self.flags:
            raise sheet.error(
                "no column says who is in each coalition. Give each player a column of 0 and 1, "
                "or list the members, as in Ava+Ben, in a column named coalition."
            )

    def notes(self, is_value_named: bool) -> list[str]:
        used = {self.value, self.members, *self.flags}
        unused = [
            c for c, name in enumerate(self._keys) if c not in used and name not in _ROW_LABELS
        ]
        notes = [f"Columns left out: {self._listed(unused)}."] if unused else []
        if not is_value_named and self._keys[self.value] not in VALUE_NAMES:
            notes.append(f"The payoffs are from the column {self._listed([self.value])}.")
        return notes

    def _shares(self, test: Callable[[str], bool]) -> list[float]:
        """For each column, the share of its filled cells that pass."""
        return [sum(n for t, n in c.items() if test(t)) / max(c.total(), 1) for c in self._counts]

    def _listed(self, columns: Iterable[int]) -> str:
        names = [quote(self._sheet.names[column]) for column in columns]
        return ", ".join(names[:10]) + " and more" * (len(names) > 10)

    def _value(self, name: str | None, free: list[int], journeys: bool) -> int:
        keys, flags, numbers = self._keys, self._flag_shares, self._shares(is_number)
        named = [c for c in range(len(keys)) if keys[c] in ({key(name)} if name else VALUE_NAMES)]
        if name and not named:
            listed = self._listed(range(len(keys)))
            raise self._sheet.error(f"there is no column {quote(name)} among {listed}.")
        free = [c for c in free if keys[c] not in COALITION_NAMES]
        numeric = [c for c in free if flags[c] < 1 and numbers[c] >= 0.5]
        numeric = [c for c in numeric if flags[c] <= 0.5] or numeric
        if journeys and self._members(list(range(len(keys))), []) is not None:
            numeric += [c for c in free if flags[c] == 1]  # whether a journey converted
        # A column of 0 and 1 may be a player that happens to be called "value" or "V".
        choices = [c for c in named if name or flags[c] < 1] or named + numeric
        if len(choices) > 1:
            listed = self._listed(choices)
            raise self._sheet.error(
                f"the payoffs could be in any of {listed}. Name one with --value."
            )
        return (choices or free or [len(keys) - 1])[-1]

    def _members(self, columns: list[int], flags: list[int]) -> int | None:
        joined = self._joined_shares
        for column in columns:
            if self._keys[column] in COALITION_NAMES and (
                joined[column] or flags in ([], [column])
            ):
                return column
        if len(columns) == 1 and self._flag_shares[columns[0]] < 1:
            return columns[0]
        best = max(columns, key=joined.__getitem__, default=None)
        return best if best is not None and len(flags) < 2 and joined[best] else None


def find_players(sheet: Sheet, value: int, marks: dict[int, Masks]) -> list[int]:
    """The yes-or-no columns that are no remarks, such as `checked`. Any doubt is an error."""

    def keys(columns: Iterable[int]) -> list[Any]:
        return list(pack(np.column_stack([marks[column] for column in columns])).tolist())

    if (found := len(set(keys(marks)))) == 2 ** len(marks):
        return list(marks)
    # A remark stands across the payoffs from most columns, or is marked in other words.
    most_are_earlier = 2 * sum(c < value for c in marks) >= len(marks)
    words = {
        c: {"1" if is_number(t) else key(t) for t in set(sheet.cells[:, c]) if t} for c in marks
    }
    uses = Counter(word for used in words.values() for word in used)
    usual = {word for word, columns in uses.items() if 2 * columns > len(marks)}
    players = [
        c for c in marks if (c < value) == most_are_earlier and (not usual or usual & words[c])
    ]
    doubted = []
    if players and (remarks := [c for c in marks if c not in players]):
        count = len(set(keys(players)))
        if len(set(zip(keys(players), sheet.cells[:, value], strict=True))) == count:
            if count == 2 ** len(players):
                return players
            doubted = remarks[:1]
    if not doubted and len(marks) > _FEWEST_PLAYERS and found == 2 ** (len(marks) - 1):
        doubted = [c for c in marks if len(set(keys(marks.keys() - {c}))) == found]
    if len(doubted) == 1:  # in a half-factorial design, every column follows from the rest
        raise sheet.error(
            f"the column {quote(sheet.names[doubted[0]])} may be a player or a remark, since the "
            "other columns settle every payoff. If it is a remark, remove it. If it is a player, "
            "list each row's members in one column, as in Ava+Ben."
        )
    return list(marks)
