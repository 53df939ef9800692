"""Scorers that look for the very words."""

import re

from attrs import Attribute, field, frozen

from .words import folded_words, shared_share


@frozen
class Overlap:
    """The share of words that the text and the answer have in common (F1), from 0 to 1."""

    def __call__(self, text: str, answer: str) -> float:
        return shared_share(folded_words(text), folded_words(answer))


@frozen
class Contains:
    """1 if the text has the answer's words in a row, or those of the option `text`; else 0."""

    text: str | None = field(default=None)

    @text.validator
    def _has_words(self, attribute: Attribute[str | None], text: str | None) -> None:
        if text is not None and not folded_words(text):
            raise ValueError("text is blank, so every reply would contain it")

    def __call__(self, text: str, answer: str) -> float:
        # Whole words, so that "no" is not found in "know", nor "4" in "42".
        found, wanted = (" ".join(folded_words(each)) for each in (text, self.text or answer))
        return float(f" {wanted} " in f" {found} ")


@frozen
class Matches:
    """1 if a regular expression is found in the text; else 0."""

    pattern: str = field()
    ignore_case: bool = False

    @pattern.validator
    def _compiles(self, attribute: Attribute[str], pattern: str) -> None:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error

    def __call__(self, text: str, answer: str) -> float:
        return float(bool(re.search(self.pattern, text, re.IGNORECASE if self.ignore_case else 0)))
