"""Finding an answer among the tokens that a server echoes.

Servers spell whitespace in several ways and may drop it, so only other characters are compared.
A token's place is the count of the answer's visible characters up to its end.
"""

import bisect
import itertools
import re
from collections.abc import Sequence

Scored = Sequence[tuple[str, object]]
"""Tokens and what the server gave as their log-probabilities."""

NO_LOG_PROBABILITIES = "it does not give the log-probabilities of a prompt's tokens"

_VISIBLE = re.compile(r"[^\s▁ĠĊ]")
_MARKER = -9999
_UNDECODED = "\ufffd"
_MOST_BYTES = 4


class Unscorable(Exception):
    """The reply does not hold the answer's log-probabilities."""


def split_answer(answer: str, scored: Scored) -> list[str]:
    """The answer cut where its tokens end. Tokens with no visible text join the next."""
    ends = [match.end() for match in _VISIBLE.finditer(answer)]
    places = sorted(_answer_tokens(answer, scored))
    cuts = [0, *(ends[place - 1] for place in places[:-1]), len(answer)]
    return [answer[start:end] for start, end in itertools.pairwise(cuts)]


def score_parts(parts: Sequence[str], scored: Scored) -> list[float]:
    """A log-probability for each part. A token counts for the part that it ends in."""
    ends = list(itertools.accumulate(len(_visible(part)) for part in parts))
    totals = [0.0] * len(parts)
    for place, number in _answer_tokens("".join(parts), scored).items():
        totals[bisect.bisect_left(ends, place)] += number
    return totals


def text_before(answer: str, scored: Scored) -> str:
    """The visible characters that lead up to the answer."""
    echoed = "".join(token for token, _ in _with_whole_characters(answer, scored))
    return _visible(echoed).removesuffix(_visible(answer))


def _answer_tokens(answer: str, scored: Scored) -> dict[int, float]:
    """The place and log-probability of each token of the answer, which must come last."""
    left = _visible(answer)
    place, found = len(left), dict[int, float]()
    for token, number in reversed(_with_whole_characters(answer, scored)):
        text = _visible(token)
        # The leading bytes of a character come as tokens with no text.
        if not left and (token or answer[0].isascii()):
            break
        if not left.endswith(text):
            raise Unscorable("the tokens that it echoes do not spell the answer")
        if not isinstance(number, int | float) or not number > _MARKER:
            raise Unscorable(f"it gave {number} in place of a log-probability for {token!r}")
        place = len(left) if text else place
        found[place] = found.get(place, 0.0) + number
        left = left.removesuffix(text)
    if left or not found:
        raise Unscorable(NO_LOG_PROBABILITIES)
    return found


def _with_whole_characters(answer: str, scored: Scored) -> Scored:
    """SGLang decodes each token alone, so part of a character comes as U+FFFD.

    The characters behind a run of those go to its last token, and the others are left empty.
    """
    if answer.isascii():
        return scored
    tail = scored[-_MOST_BYTES * (len(answer) + 1) :]
    characters = list("".join(token for token, _ in tail))
    for start, end, text in _undecoded_runs("".join(characters), answer):
        characters[start:end] = [*[""] * (end - start - 1), text]
    repaired, start = [], 0
    for token, number in tail:
        text = "".join(characters[start : (start := start + len(token))])
        repaired.append((text if _visible(text) or _UNDECODED not in token else "", number))
    return [*scored[: -len(tail)], *repaired]


def _undecoded_runs(echoed: str, answer: str) -> list[tuple[int, int, str]]:
    """Where the answer's runs of U+FFFD lie, and what each stands for. A search from the end."""
    waiting: list[tuple[int, int, list[tuple[int, int, str]]]] = [(len(echoed), len(answer), [])]
    tried = set()
    while waiting:
        at, left, runs = waiting.pop()
        splits_a_word = _skip_space(echoed, at) < at and _skip_space(answer, left) == left
        at, left = _skip_space(echoed, at), _skip_space(answer, left)
        if not left:
            return runs
        if not at or splits_a_word or (at, left) in tried:
            continue
        tried.add((at, left))
        if echoed[at - 1] == _UNDECODED:
            start = len(echoed[:at].rstrip(_UNDECODED))
            for cut in range(max(0, left - (at - start)), left):  # The fewest are tried first.
                if not any(map(str.isascii, text := answer[cut:left])):
                    waiting.append((start, cut, [*runs, (start, at, text)]))
        elif echoed[at - 1] == answer[left - 1]:
            waiting.append((at - 1, left - 1, runs))
    return []


def _skip_space(text: str, end: int) -> int:
    while end and not _VISIBLE.match(text[end - 1]):
        end -= 1
    return end


def _visible(text: str) -> str:
    return "".join(_VISIBLE.findall(text))
