"""Tells a server that has another model from one that is merely random.

If the model is the same, an earlier reply to a prompt is one more draw like any fresh one, and is
seldom the odd one out among them. If it is another, the earlier reply is the odd one for prompt
after prompt. So prompts are asked again, one at a time, until the count says which.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
from attrs import Factory, define

from apportion import Reply

MOST_WITNESSES = 16
_DRAWS, _LEAST_DRAWS_IN_ALL = 3, 12
# Batching alone moves log-probabilities a little, and sooner or later a long reply's wording.
_ROUNDING, _RELATIVE_ROUNDING, _WORDS_COMPARED = 0.1, 0.02, 40
_SMOOTHING = 0.25
_ODD_DISTANCE = 1.4
"""Times the distance between fresh replies."""
_CERTAIN, _LIKELY, _AGAINST = 8, 5, 2
"""An odd reply counts 1, and a usual one among replies that vary counts 2 against."""


@define
class Witness:
    """A request, with the replies that it got earlier and those that it gets now."""

    ask: Callable[[], Reply]
    earlier: Sequence[Reply]
    fresh: list[Reply] = Factory(list)

    def draw(self, count: int) -> list[Reply]:
        while len(self.fresh) < count:
            self.fresh.append(self.ask())
        return self.fresh

    def repeats_itself(self) -> bool:
        return any(not _distance(self.draw(1)[0], reply) for reply in self.earlier)

    def compare(self, draws: int) -> tuple[bool, bool]:
        """Whether the earlier replies stand out from fresh ones, and whether those vary."""
        fresh = self.draw(draws)
        among = list(itertools.starmap(_distance, itertools.combinations(fresh, 2)))
        gaps = ([_distance(old, new) for new in fresh] for old in self.earlier)
        return all(_stands_out(distances, among) for distances in gaps), any(among)


def has_changed(witnesses: Sequence[Witness], *, glance: int, enough: int) -> bool:
    """No, if the first `glance` witnesses say what they said before. Otherwise they are counted.

    On a server that never differs from itself, `enough` odd replies decide it.
    """
    doubted = next((each for each in witnesses[:glance] if not each.repeats_itself()), None)
    if doubted is None:
        return False
    draws = max(_DRAWS, _LEAST_DRAWS_IN_ALL // len(witnesses))
    evidence, is_steady = 0, True
    for witness in [doubted, *(each for each in witnesses if each is not doubted)]:
        is_odd, varies = witness.compare(_DRAWS)
        if is_odd and not varies:  # With few witnesses, more draws give randomness time to show.
            is_odd, varies = witness.compare(draws)
        is_steady = is_steady and not varies
        if is_odd:
            evidence += min(len(witness.earlier), 2)
        elif varies:
            evidence -= _AGAINST
        if not 0 <= evidence < _CERTAIN:
            break
    return evidence >= (enough if is_steady else _LIKELY)


def _stands_out(distances: Sequence[float], among_fresh: Sequence[float]) -> bool:
    """It is like no fresh reply though two of those are alike, or it is far from them all."""
    if not min(among_fresh):
        return min(distances) > 0
    return fmean(distances) > _ODD_DISTANCE * fmean(among_fresh)


def _distance(one: Reply, other: Reply) -> float:
    if isinstance(one, str) and isinstance(other, str):
        first, second = _phrases(one), _phrases(other)
        return math.log((len(first | second) + _SMOOTHING) / (len(first & second) + _SMOOTHING))
    old, new = np.asarray(one, float), np.asarray(other, float)
    rounding = _ROUNDING + _RELATIVE_ROUNDING * np.abs(old + new) / 2
    return float(np.maximum(np.abs(old - new) - rounding, 0).sum())


def _phrases(text: str) -> set[object]:
    words = text.split()[:_WORDS_COMPARED]
    return {*words, *itertools.pairwise(words)}
