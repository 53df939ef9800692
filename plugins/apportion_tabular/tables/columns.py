"""Reads whole columns: payoffs, marks of who is in, and lists of members."""

import re
from functools import cache, lru_cache
from itertools import chain

import numpy as np

from apportion import Floats, Masks

from .cells import flag, key, members, quote, readings
from .sheet import Sheet, check_limit

_ARROW = re.compile(r"[-=]?>+|→")
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def read_payoffs(sheet: Sheet, column: int, decimal: str | None) -> Floats:
    """The whole column settles the decimal mark."""
    texts = sheet.cells[:, column]
    if all(text.lower() in _TRUTHS for text in texts):
        return np.array([_TRUTHS[text.lower()] for text in texts])
    point, comma = np.fromiter(map(lru_cache(readings), texts), (float, 2), len(texts)).T
    no_point, no_comma = np.isnan(point), np.isnan(comma)

    def refuse(is_wrong: Masks, problem: str) -> None:
        sheet.refuse(is_wrong, lambda row: f"the payoff {quote(texts[row])} {problem}")

    refuse(no_point & no_comma, "is not a finite number. If it is unknown, delete the row.")
    if decimal:
        refuse(no_point if decimal == "point" else no_comma, f"has no decimal {decimal}.")
    elif no_comma.any():
        other = f"{quote(texts[no_comma.argmax()])} on line {sheet.lines[no_comma.argmax()]}"
        refuse(no_point, f"has a decimal comma, but {other} has a decimal point.")
    elif not no_point.any():
        # Those who write 1.234 for a thousand and more do not split their cells with commas.
        is_open = (point != comma) & [sheet.separator != "," or "," in text for text in texts]
        both = f"{point[is_open.argmax()]:g} or {comma[is_open.argmax()]:g}"
        refuse(is_open, f"could be {both}. Say which with --decimal point or --decimal comma.")
    return np.asarray(comma if decimal == "comma" or no_point.any() else point)


def check_split_decimals(sheet: Sheet, value: int) -> None:
    """An unquoted 120,5 spills into the spare column after it, and must not pass for a remark."""
    payoffs, spare = sheet.cells.T[value : value + 2]
    if sheet.separator == "," and not all(spare) and all(t.lstrip("-").isdigit() for t in payoffs):
        sheet.refuse(
            np.array([text.isdigit() for text in spare]),
            lambda row: (
                f"{quote(spare[row])} under {quote(sheet.names[value + 1])} may be the "
                "payoff's decimals. Put a number with a comma in quotes, or remove that column."
            ),
        )


def _check_size(sheet: Sheet, players: int) -> None:
    check_limit(sheet.source.name, "players", players)
    check_limit(sheet.source.name, "rows times players", len(sheet.lines) * players)


def check_flags(sheet: Sheet, columns: list[int]) -> None:
    _check_size(sheet, len(columns))
    firsts = {key(sheet.names[column]): column for column in reversed(columns)}
    for column in columns:
        name, texts = sheet.names[column], sheet.cells[:, column].tolist()
        if not name or firsts[key(name)] != column:
            problem = f"is named {quote(name)} too" if name else "has no name"
            raise sheet.error(f"column {column + 1} {problem}.")
        marks = {text: flag(text) for text in dict.fromkeys(texts)}
        for text, mark in marks.items():
            # A blank is "out" where members are ticked, and a gap where "out" is spelt out.
            if mark is None and (text or False in marks.values()):
                cell = f"{quote(text)} under {quote(name)}"
                raise sheet.error(f"{cell} is neither in nor out. Write 1 or 0.", texts.index(text))


def read_members(sheet: Sheet, column: int, journeys: bool) -> tuple[list[str], Masks]:
    texts = [_ARROW.sub(">", text) if journeys else text for text in sheet.cells[:, column]]
    marks = ">" * journeys + ("+,;|&" if len(set(texts)) > 2 else "+")  # a lone "Smith, J." is one
    joiner = next((mark for mark in marks if any(mark in text for text in texts)), "+")
    players: dict[str, tuple[int, str]] = {}

    @cache
    def position(name: str) -> int:
        found = players.setdefault(name.casefold(), (len(players), name))[0]
        _check_size(sheet, len(players))
        return found

    @lru_cache(2**16)
    def positions(text: str) -> tuple[int, ...]:
        found = tuple(set(map(position, names := members(text, joiner))))
        if "" in names or (len(found) < len(names) and not journeys):
            problem = "has a member with no name" if "" in names else "names a member twice"
            raise sheet.error(f"{quote(text)} {problem}.", texts.index(text))
        return found

    rows = list(map(positions, texts))
    if not players:
        raise sheet.error("no coalition has a member.")
    masks, owners = np.zeros((len(rows), len(players)), bool), np.arange(len(rows), dtype=np.int32)
    masks[owners.repeat(list(map(len, rows))), np.fromiter(chain(*rows), np.int16)] = True
    return [name for _, name in players.values()], masks
