"""What a text says, as far as its surface shows: terms, numbers, names and negations."""

import functools
import re
from collections.abc import Iterator
from decimal import Decimal

from attrs import Factory, define

from . import vocabulary
from .words import words

_SENTENCE_END = re.compile(r"(?<![.!?])[.!?]++[*_\"')\]]*+(?:\s+|$)|[。！？\n]")
_NUMBERING = re.compile(r"^[ \t#*]*+\d{1,2}[.)] (?=\D)|(?<=\S) ?\[\d{1,2}\](?=[.\s\[]|$)", re.M)
_THOUSANDS_MARK = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_NUMERAL = re.compile(r"(-?\d{1,24}(?:\.\d{1,24})?)(?:st|nd|rd|th|([a-z]+))?")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|(?<!s)s)$")
_ONE_AS_PRONOUN = re.compile(r"\bone (?=of\b)|(?<=\bno) one\b|(?<=\bthe) one\b", re.IGNORECASE)


@define
class Statement:
    """Words are without case or ending, and numbers are in one spelling."""

    sequence: list[str] = Factory(list)
    """Every word but the negations, in order."""
    terms: list[str] = Factory(list)
    """The words that carry content; all of them, in a text that has no such word."""
    numbers: set[str] = Factory(set)
    names: set[str] = Factory(set)
    possible_names: set[str] = Factory(set)
    """Terms whose case tells nothing: they open a sentence, or the text has no capitals."""
    likely_names: set[str] = Factory(set)
    """Those of them with a capital, and without a common word's ending as "Returns" has."""
    affirmed: set[str] = Factory(set)
    denied: list[set[str]] = Factory(list)
    """The words of each clause that has a negation."""
    verdict: str | None = None
    """An opening "yes" or "no"."""


@functools.lru_cache(maxsize=64)
def read_statement(text: str) -> Statement:
    statement, has_capitals = Statement(), text != text.lower()
    plain = text.translate(vocabulary.SIGNS)
    for noise in _NUMBERING, _THOUSANDS_MARK, _ONE_AS_PRONOUN, vocabulary.NO_NEGATION:
        plain = noise.sub("", plain)
    for sentence in _SENTENCE_END.split(plain):
        clauses = filter(None, map(words, vocabulary.CLAUSE_END.split(sentence)))
        for place, clause in enumerate(clauses):
            _read_clause(statement, clause, opens=place == 0, has_capitals=has_capitals)
    statement.terms = statement.terms or statement.sequence
    return statement


def _read_clause(
    statement: Statement, clause: list[str], *, opens: bool, has_capitals: bool
) -> None:
    if not statement.sequence and [word.casefold() for word in clause] in (["yes"], ["no"]):
        statement.verdict = clause[0].casefold()
        statement.sequence.append(statement.verdict)
        statement.terms.append(statement.verdict)
        return
    # Japanese endings are cut into several words, so the clause is searched whole as well.
    said, is_denied = [], bool(vocabulary.NEGATING_PART.search("".join(clause)))
    for place, word in enumerate(_with_numbers(clause)):
        folded = str(word).casefold()
        if folded in vocabulary.NEGATIONS or vocabulary.NEGATING_PART.search(folded):
            is_denied = True
            if folded in vocabulary.NEGATIONS or folded.endswith("n't"):
                continue
        if isinstance(word, Decimal):
            term = f"{word.normalize():f}"
            statement.numbers.add(term)
        else:
            term = stem(folded)
            _classify(
                statement,
                word,
                starts=opens and place == 0,
                has_capitals=has_capitals,
                follows_mark=place == 0 and len(clause) > 1,
            )
        said.append(term)
        if folded not in vocabulary.FILLERS or (term in statement.names and word != folded):
            statement.terms.append(term)
    statement.sequence += said
    if is_denied:
        statement.denied.append(set(said))
    else:
        statement.affirmed.update(said)


def stem(word: str) -> str:
    return _ENDING.sub("", word.casefold())


def _classify(
    statement: Statement, word: str, *, starts: bool, has_capitals: bool, follows_mark: bool
) -> None:
    """A capital shows a name, unless it starts a sentence, or a common word after a colon."""
    folded, term = word.casefold(), stem(word)
    is_common = folded in vocabulary.FILLERS or folded in vocabulary.OPENERS
    if any(map(str.isdigit, word)):  # 3.12.1, B52
        statement.numbers.add(term)
    elif is_common:
        if word.istitle() and not (starts or follows_mark or folded == "i"):  # in May, answer A
            statement.names.add(term)
    elif word[1:] != word[1:].lower() or (word[0].isupper() and not starts):  # also NASA, iPhone
        statement.names.add(term)
    elif not (has_capitals and word.islower()):
        statement.possible_names.add(term)
        if word[0].isupper() and not folded.endswith(("s", "ing", "ed")):
            statement.likely_names.add(term)


def _with_numbers(clause: list[str]) -> Iterator[str | Decimal]:
    """The words, with "14", "14.0", "14th" and "fourteen" as one and the same number."""
    parts: list[Decimal] = []  # of the number being read: 2000 and 300 for "two thousand three..."
    for word in clause:
        folded = word.casefold()
        if parts and folded in vocabulary.MULTIPLIERS:
            scale = vocabulary.MULTIPLIERS[folded]
            smaller = sum((part for part in parts if part < scale), Decimal())
            parts = [*(part for part in parts if part >= scale), smaller * scale]
            continue
        value = vocabulary.NUMBERS.get(folded)
        adds_on = value is not None and parts and parts[-1] % 10 == 0 and parts[-1] > max(value, 10)
        if parts and not adds_on:
            yield sum(parts, Decimal())
            parts = []
        if value is not None:
            parts.append(Decimal(value))
        elif not (numeral := _NUMERAL.fullmatch(folded)):
            yield word
        elif numeral[2]:  # 5kg
            yield from (Decimal(numeral[1]), numeral[2])
        else:
            parts.append(Decimal(numeral[1]))
    if parts:
        yield sum(parts, Decimal())
