"""How players, numbers and titles are written, on the page and in plots."""

import math
import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from apportion import Result, label_text, printable

MINUS = "\N{MINUS SIGN}"
# For an aggregator's name, those of its values and of its terms.
_INDICES = {
    "data_oob": ("Data-OOB", "Data-OOB"),
    "shapley": ("Shapley", "k-SII"),
    "owen_value": ("Owen", "Owen"),
    "faith_shap": ("Shapley", "Faith-Shap"),
    "faith_banzhaf": ("Banzhaf", "Faith-Banzhaf"),
    "shapley_taylor": ("Shapley", "Shapley-Taylor"),
}


def one_line(text: str, width: int) -> str:
    """`text` on a line of at most `width` columns, where a CJK character takes two."""
    line = " ".join(text.split()) or text.replace("\n", "↵").replace("\t", "⇥").strip()
    line = printable(line) or "␣"
    if len(line) <= (width if line.isascii() else width // 2):
        return line
    used = 0
    for position, character in enumerate(line):
        used += 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
        if used > width:
            return line[: position - 1].rstrip() + "…"
    return line


def player_names(result: Result, width: int) -> list[str]:
    """Short labels. Those that repeat get their position, so that each names one player."""
    names = [one_line(label_text(player), width) for player in result.players]
    uses = Counter(names)
    return [f"{name} [{i}]" if uses[name] > 1 else name for i, name in enumerate(names)]


def feature_value(value: Any, width: int) -> str:
    """What follows a feature's name, such as " = 52"."""
    if value is None:
        return ""
    is_fraction = isinstance(value, float | np.floating) and not float(value).is_integer()
    if is_fraction:
        value = f"{value:.4g}" if abs(value) < 1000 else f"{value:.1f}"
    elif isinstance(value, float | np.floating):
        value = f"{value:.15g}"
    return f" = {one_line(str(value), width)}"


def number(value: float, scale: float, *, signed: bool = True, plain: bool = False) -> str:
    """`value` to the fourth digit of `scale`, so that a column lines up. numbers.js matches it.

    Amounts under a million keep their cents, and a value too small for the column keeps its first
    digit. `plain` is for a terminal: ASCII, with no commas or plus.
    """
    if not math.isfinite(value):
        return "unknown"
    if abs(value) <= 1e-12 * scale:
        return "0"
    size, decimals = abs(value), _decimals(scale)
    if decimals is not None and size <= 0.5 * 10.0**-decimals:
        decimals = -math.floor(math.log10(size)) if size >= 1e-6 else None
    if decimals is None:
        text = re.sub(r"e([+-])0", r"e\1", f"{size:.2e}")
    else:
        text = f"{size:{'' if plain else ','}.{decimals}f}"
    minus, plus = ("-", "") if plain else (MINUS, "+" * signed)
    return (minus if value < 0 else plus) + text


def _decimals(scale: float) -> int | None:
    """None where an exponent reads better."""
    if not 1e-4 <= scale < 1e12:
        return None
    return max(2 * (scale < 1e6), 3 - math.floor(math.log10(scale)))


def error_text(error: float, scale: float, *, plain: bool = False) -> str:
    """A small error must not read as none."""
    decimals = _decimals(scale)
    if decimals is not None and 1e-12 * scale < error <= 0.5 * 10.0**-decimals:
        return f"<{10.0**-decimals:.{decimals}f}"
    return number(error, scale, signed=False, plain=plain)


def money(amount: float) -> str:
    return number(amount, max(amount, 0.01), signed=False)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def output_name(name: str, axis: str = "output") -> str:
    """A class called "2" needs a noun."""
    return f"{axis.capitalize()} {name}" if name.lstrip("-").isdigit() else one_line(name, 60)


def value_name(result: Result) -> str:
    """Such as "Shapley value"."""
    return (
        f"{'Leave-one-out' if result.index == 'loo' else index_name(result, of_terms=False)} value"
    )


def index_name(result: Result, *, of_terms: bool = True) -> str:
    if result.index in _INDICES:
        return _INDICES[result.index][of_terms]
    index = one_line(result.index, 40).replace("_", " ")
    return index[:1].upper() + index[1:]


def unit_of(result: Result) -> str:
    """What the budget counts."""
    return "call" if result.cases else "coalition"
