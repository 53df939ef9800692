"""The default scorer: shared words, which count only while the facts agree."""

from difflib import SequenceMatcher

from attrs import frozen

from ..conversation import split_calls
from .statement import Statement, read_statement, stem
from .vocabulary import ALTERNATIVES, FILLERS, NEGATING_PREFIXES
from .words import shared_share

_LEFT_BY_A_CONTRADICTION = 0.02
# A longer answer makes several claims, and a contradiction is taken to spoil only one of them.
_TERMS_IN_A_CLAIM = 25
_ALTERNATIVES = [set(map(stem, group)) for group in ALTERNATIVES]


@frozen
class Agreement:
    """Shared content words, from 0 to 1; about 0 with another number, name, negation or call."""

    def __call__(self, text: str, answer: str) -> float:
        if wanted := split_calls(answer)[1]:
            _, made = split_calls(text)
            return sum(call in made for call in wanted) / len(wanted)
        said, meant = read_statement(text), read_statement(answer)
        facts = meant.numbers | meant.names
        kept = len(facts.intersection(said.sequence)) / len(facts) if facts else 1.0
        claims = max(1.0, len(meant.terms) / _TERMS_IN_A_CLAIM)
        left: float = _LEFT_BY_A_CONTRADICTION ** (_contradictions(said, meant) / claims)
        return shared_share(said.terms, meant.terms) * kept * left


def _contradictions(said: Statement, meant: Statement) -> int:
    """How often the text has something else in the place of one of the answer's facts."""
    lost, new = set(meant.sequence) - set(said.sequence), set(said.sequence) - set(meant.sequence)
    # "Paris is the capital" shows no name for certain, yet "It is Lyon" contradicts it.
    names = meant.names | (meant.likely_names if meant.numbers else meant.possible_names)
    other_names = said.names | (said.possible_names if meant.names & lost else set())
    kinds = [(meant.numbers, said.numbers), (names, other_names)]
    kinds += [(group, group) for group in _ALTERNATIVES]
    return (
        sum(min(len(ours & lost), len(theirs & new)) for ours, theirs in kinds)
        + _swapped_in_place(
            said, meant, meant.possible_names & lost, (said.possible_names | said.names) & new
        )
        + _prefixed(lost, new)
        + _prefixed(new, lost)
        + _denials(said, meant)
        + _denials(meant, said)
        + ({said.verdict, meant.verdict} == {"yes", "no"})
    )


def _swapped_in_place(said: Statement, meant: Statement, lost: set[str], new: set[str]) -> int:
    """Possible names that gave way to others, in a text that is otherwise much the same."""
    if not (lost and new):
        return 0
    matcher = SequenceMatcher(None, meant.sequence, said.sequence, autojunk=False)
    if matcher.ratio() < 0.5:
        return 0
    return sum(
        bool(lost.intersection(meant.sequence[a:b]) and new.intersection(said.sequence[c:d]))
        for change, a, b, c, d in matcher.get_opcodes()
        if change == "replace" and max(b - a, d - c) <= 2
    )


def _prefixed(terms: set[str], others: set[str]) -> int:
    """Terms whose opposite is among the others: "safe" and "unsafe"."""
    long = (term for term in terms if len(term) > 2 and term not in FILLERS)
    return sum(any(prefix + term in others for prefix in NEGATING_PREFIXES) for term in long)


def _denials(one: Statement, other: Statement) -> int:
    """Clauses in which `one` denies terms that `other` affirms, and mostly does not deny."""
    denied_too = set[str]().union(*other.denied)
    terms = set(one.terms) & set(other.terms)
    shared = [clause & terms for clause in one.denied]
    return sum(
        len(clause - denied_too - one.affirmed) > len(clause & denied_too) for clause in shared
    )
