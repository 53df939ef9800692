"""A text's words, in any script."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from icu4py.breakers import WordBreaker

_MINUS_SIGN = re.compile(r"(?<![\w-])-(?=\d)")
_PLAIN_MARKS = str.maketrans({"’": "'", "−": "-", "_": " "})


def encodable(text: str) -> str:
    """A reply cut off inside an emoji may end in half of one, which no tokenizer takes."""
    return text.encode(errors="ignore").decode()


def words(text: str) -> list[str]:
    """Words, numbers and symbols such as emoji. Punctuation counts only alone."""
    text = unicodedata.normalize("NFKC", encodable(text)).translate(_PLAIN_MARKS)
    signs = {match.start() for match in _MINUS_SIGN.finditer(text)}
    found, marks, start = [], [], 0
    for piece in WordBreaker(text, ""):
        if any(char.isalnum() or unicodedata.category(char) == "So" for char in piece):
            found.append(("-" if start - 1 in signs else "") + piece.removesuffix("'s"))
        elif not piece.isspace():
            marks.append(piece)
        start += len(piece)
    return found or marks


def folded_words(text: str) -> list[str]:
    return words(unicodedata.normalize("NFKC", text).casefold())


def shared_share(first: Iterable[str], second: Iterable[str]) -> float:
    """F1: twice the items in common, over all the items."""
    one, other = Counter(first), Counter(second)
    total = one.total() + other.total()
    return 2 * (one & other).total() / total if total else 1.0
