"""What one cell of a payoff table can say: in or out, a number, or a list of members."""

import math
import re
import unicodedata
from functools import lru_cache

_IN = "true t yes y x ✓ ✔ in on wahr ja vrai oui verdadero verdadeiro vero waar sí si sim"
_OUT = "false f no n - ✗ ✘ out off falsch nein faux non falso onwaar nee não"
_FLAGS = dict.fromkeys(_IN.split(), True) | dict.fromkeys(_OUT.split(), False)
_BIT = re.compile(r"([01])(?:[.,]0+)?(?:e[+-]?0+)?")
_NOBODY = {"", "∅", "ø", "-", "–", "—", "none", "empty", "nobody", "empty set", "set()"}
_BRACKETED = re.compile(r"\{[^{}]*\}|\[[^\[\]]*\]|\([^()]*\)")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")

_PLAIN = re.compile(r"-?[0-9]{1,99}(?:\.[0-9]{1,2}|\.[0-9]{4,})?")  # most cells, and only for speed
_CURRENCY = re.compile(r"^([+(-]?)[$€£¥₹] ?| ?[$€£¥₹](?=\)?$)")
_SIGNS = str.maketrans("−–’，．％－", "--',.%-")
_NUMBER = {
    mark: re.compile(
        rf"([+-]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}([{other}' ])(?:\d{{2,3}}\2)*\d{{3}})"
        rf"(?:[{mark}]\d*)?(?<!,)(?:e[+-]?\d+)?)( ?%)?"
    )
    for mark, other in (".,", ",.")
}


def tidy(cell: str) -> str:
    """The text as it looks: no invisible characters, odd spacing or detached accents."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)).split())


def key(cell: str) -> str:
    """Names with the same key are the same name."""
    return tidy(cell).casefold()


def quote(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else cell[:57] + "...")


@lru_cache(1024)
def flag(cell: str) -> bool | None:
    """Whether a cell marks its player as in or out, or None if it does neither."""
    return bit[1] == "1" if (bit := _BIT.fullmatch(word := key(cell))) else _FLAGS.get(word)


def readings(cell: str) -> tuple[float, float]:
    """The number in a cell if the decimal mark is a point, and if it is a comma; or else NaN."""
    if _PLAIN.fullmatch(cell):
        return float(cell), math.nan if "." in cell else float(cell)
    text, has_currency = _CURRENCY.subn(r"\1", key(cell).translate(_SIGNS), 1)
    # Accountants write a dash for zero, and a loss in brackets.
    text = "0" if has_currency and text == "-" else re.sub(r"^\((.*)\)$", r"-\1", text)

    def read(mark: str) -> float:
        if not (form := _NUMBER[mark].fullmatch(text)):
            return math.nan
        number = float(form[1].replace(form[2] or "_", "").replace(mark, "."))
        return number / (100 if form[3] else 1) if math.isfinite(number) else math.nan

    return read("."), read(",")


def is_number(cell: str) -> bool:
    return not all(map(math.isnan, readings(cell)))


def members(cell: str, joiner: str) -> list[str]:
    """The names in `Ava + Ben` or `{'Ava', 'Ben'}`, as written."""
    text, padding = tidy(cell), " "
    if _BRACKETED.fullmatch(text):
        text, padding = text[1:-1].strip().removesuffix(","), " '\""
    return [] if text.casefold() in _NOBODY else [n.strip(padding) for n in text.split(joiner)]
