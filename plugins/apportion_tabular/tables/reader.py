"""Turns a sheet into coalitions and payoffs, or says which line is wrong."""

from typing import Any, Literal

import numpy as np
from attrs import frozen

from apportion import ConfigError, Floats, Masks, pack

from .cells import flag, key, quote
from .columns import check_flags, check_split_decimals, read_members, read_payoffs
from .duplicates import means_of
from .layout import Layout, find_players
from .sheet import Sheet, Text, read_sheet
from .sources import text_of

_JOINING = " Members are joined by +, as in 1+2. For paths such as a > b, use --journeys."
_TOTALS = {"total", "totals", "sum", "grand total"}


@frozen(eq=False)
class Table:
    """Distinct coalitions and their payoffs; or distinct sets of channels and their totals."""

    players: tuple[str, ...]
    masks: Masks
    payoffs: Floats
    notes: tuple[str, ...] = ()
    errors: Floats | None = None
    """The standard errors of payoffs that are means."""
    has_journeys: bool = False

    @property
    def missing(self) -> int:
        """How many coalitions have no row."""
        return 0 if self.has_journeys else (1 << len(self.players)) - len(self.masks)


@frozen
class Reader:
    value: str | None = None
    """The column that holds the payoffs."""
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    journeys: bool = False
    """Rows are paths or exact sets of channels, and what they converted."""
    empty: float | None = None
    """The payoff of the empty coalition, if no row has it."""
    duplicates: Literal["mean"] | None = None

    def read(self, source: Any) -> Table:
        if self.journeys and (self.duplicates or self.empty is not None):
            raise ConfigError(
                "Journeys add up and need no empty row: leave out duplicates and empty."
            )
        if not np.isfinite(self.empty or 0):
            raise ConfigError(f"empty must be a finite number, not {self.empty}.")
        text = text_of(source, self.sheet)
        sheet, layout, notes = self._rows(text)
        payoffs = read_payoffs(sheet, layout.value, self.decimal)
        players, masks = self._members(sheet, layout)
        notes = [*layout.notes(bool(self.value)), *text.notes, *notes]
        _, firsts, coalitions = np.unique(pack(masks), return_index=True, return_inverse=True)
        order, earlier = firsts.argsort(), firsts[coalitions]
        worth: Floats = payoffs[firsts]
        errors = np.zeros_like(worth)
        if self.journeys:
            totals = np.bincount(coalitions, payoffs)[order].astype(float)
            return Table(tuple(players), masks[firsts[order]], totals, tuple(notes), None, True)
        if self.duplicates:
            worth, errors = means_of(coalitions, payoffs)
        else:
            name = quote(sheet.names[layout.value])
            sheet.refuse(
                payoffs != payoffs[earlier],
                lambda row: (
                    f"this coalition's {name} is {payoffs[row]} here, but {payoffs[earlier[row]]} "
                    f"on line {sheet.lines[earlier[row]]}. To average them, use --duplicates mean."
                ),
            )
        _check_ends(sheet, players, masks, payoffs, self.empty)
        if errors.any():
            notes.append(
                f"Payoffs are means of {len(masks):,} rows, and errors allow for their scatter."
            )
        masks, worth, errors = masks[firsts[order]], worth[order], errors[order]
        if self.empty is not None and masks.any(1).all():
            masks = np.pad(masks, ((0, 1), (0, 0)))
            worth, errors = np.append(worth, self.empty), np.append(errors, 0)
        return Table(tuple(players), masks, worth, tuple(notes), errors if errors.any() else None)

    def _rows(self, text: Text) -> tuple[Sheet, Layout, list[str]]:
        """The rows that count, what their columns are, and notes."""
        sheet, notes = read_sheet(text, self.value), []
        if _ends_with_total(sheet):
            notes.append(f"Line {sheet.lines[-1]} is a total, and was left out.")
            sheet = sheet.keeping(slice(-1))
        layout = Layout(sheet, self.value, self.journeys)
        if not all(sheet.cells[:, layout.value]):
            # A row with nothing but a remark or a row number is an empty row.
            used = [layout.value, *(layout.flags if layout.members is None else [layout.members])]
            sheet = sheet.keeping((sheet.cells[:, used] != "").any(1))
            layout = Layout(sheet, self.value, self.journeys)
        if layout.value + 1 not in (layout.members, *layout.flags, len(sheet.names)):
            check_split_decimals(sheet, layout.value)
        return sheet, layout, notes

    def _members(self, sheet: Sheet, layout: Layout) -> tuple[list[str], Masks]:
        if layout.members is not None:
            return read_members(sheet, layout.members, self.journeys)
        marks = {c: np.fromiter(map(flag, sheet.cells[:, c]), bool) for c in layout.flags}
        if not self.journeys:
            layout.flags = find_players(sheet, layout.value, marks)
        check_flags(sheet, layout.flags)
        masks = np.column_stack([marks[column] for column in layout.flags])
        return [sheet.names[column] for column in layout.flags], masks


def _ends_with_total(sheet: Sheet) -> bool:
    """Whether the last row is labelled as a sum, by a word that is not also a player's name."""
    *above, last = sheet.cells[:, (sheet.cells[-1] != "").argmax()]
    label = key(last).rstrip(":")
    return label in _TOTALS and bool(above) and not any(label in t.casefold() for t in above)


def _check_ends(
    sheet: Sheet, players: list[str], masks: Masks, payoffs: Floats, empty: float | None
) -> None:
    if (sizes := masks.sum(1)).max() < len(players):
        rarest = np.where(masks[sizes.argmax()], np.inf, masks.sum(0)).argmin()
        lines = sheet.lines[masks[:, rarest]]
        raise sheet.error(
            f"no row is the grand coalition of all {len(players)} players. This is the largest, "
            f"and it lacks {quote(players[rarest])}"
            + (f", who first appears on line {lines[0]}." if len(lines) else ".")
            + (_JOINING if sizes.max() == 1 else ""),
            sizes.argmax(),
        )
    if empty is not None:
        is_wrong = (sizes == 0) & (payoffs != empty)
        sheet.refuse(is_wrong, lambda r: f"the empty coalition is worth {payoffs[r]}, not {empty}.")
    elif sizes.min() > 0:
        raise sheet.error(
            "no row below this header is the empty coalition. Add one with no members, or give "
            "its payoff, as in --empty 0. If rows are exact sets of channels, use --journeys."
        )
