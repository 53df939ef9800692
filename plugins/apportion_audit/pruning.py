"""Looks for a shorter prompt that is as good.

Values only say what to try first. Every removal is scored for real, given what has gone already,
so the last of several parts that stand in for each other stays, and so do parts that need each
other.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from apportion import Z_95, ConfigError, Floats, Ints, Masks, student_factor

from .findings import Part

LEAST_CASES = 6
MOST_SEARCH_CASES, _MOST_RETEST_CASES = 64, 256
_RETEST_SHARE = 1 / 3
_MINOR_SHARE = 0.15
"""Of the largest value. Any text moves a real model a little, and that does not earn it a place
in a prompt that is as good as the original without it."""
_PASSES = 2  # a part that was needed may no longer be, once others have gone


def most_trials(n: int) -> int:
    """The whole prompt, a block of idle parts, and each part in each pass."""
    return 2 + _PASSES * n


def split(cases: Sequence[Mapping[str, Any]], seed: int) -> tuple[Ints, Ints]:
    """Cases to choose on, in random order, and cases to retest on.

    Both get their share of each expected answer, and copies of an input stay together.
    """
    rng, copies = np.random.default_rng(seed), dict[str, list[int]]()
    for number, case in enumerate(cases):
        copies.setdefault(json.dumps(case["input"], default=str), []).append(number)
    if len(copies) < LEAST_CASES:
        raise ConfigError(
            f"Pruning needs at least {LEAST_CASES} different cases, since a third are kept for "
            f"the retest, and there are {len(copies)}."
        )
    groups = [*copies.values()]
    shuffled = [groups[at] for at in rng.permutation(len(groups))]
    shuffled.sort(key=lambda group: str(cases[group[0]]["expected"]))
    count = min(round(_RETEST_SHARE * len(groups)), _MOST_RETEST_CASES)
    held = set(((np.arange(count) + rng.random()) * len(groups) / count).astype(int).tolist())
    others = [at for number, group in enumerate(shuffled) if number not in held for at in group]
    return rng.permutation(others), np.sort([shuffled[number][0] for number in held])


def interval(differences: Floats, count: int | None = None) -> tuple[float, float]:
    """95%, for the mean of `count` such differences: by default, of these."""
    count = count or len(differences)
    reach = Z_95 * student_factor(count - 1) * differences.std(ddof=1) / count**0.5
    return float(differences.mean() - reach), float(differences.mean() + reach)


def search(
    scores: Callable[[Masks], Floats],
    parts: Sequence[Part],
    margin: float,
    trials: int,
    retest_cases: int,
) -> Masks:
    """The parts to keep. `scores` gives a coalition's on each case, at most `trials` times."""
    kept = np.ones(len(parts), bool)
    original = best = scores(kept)
    tried, path = {kept.tobytes()}, []
    for leaving in _removals(parts):
        trial = kept.copy()
        trial[leaving] = False
        if trial.tobytes() in tried or len(tried) >= trials:
            continue
        tried.add(trial.tobytes())
        new = scores(trial)
        # Against the best so far, or what one harmful part frees would be spent on useful ones.
        losses, bound = best - new, interval(new - original, retest_cases)[0]
        allowed = max(margin / 2, losses.std(ddof=1) / len(losses) ** 0.5)
        if bound >= -margin and all(parts[at].verdict != "helps" for at in leaving):
            allowed = max(allowed, _MINOR_SHARE * max(abs(part.value) for part in parts))
        if losses.mean() <= allowed:
            kept, best = trial, new if new.mean() > best.mean() else best
            path.append((bound, trial))
    # There is only one retest, so it goes to the shortest prompt that is likely to pass.
    likely = [trial for bound, trial in path if bound >= -margin]
    return likely[-1] if likely else max(path, key=lambda step: step[0], default=(0, kept))[1]


def _removals(parts: Sequence[Part]) -> Iterator[list[int]]:
    """Harmful parts, then all idle ones at once, then each by its value for a token."""
    order = sorted(range(len(parts)), key=lambda at: parts[at].value / max(parts[at].tokens, 1))
    harmful = [at for at in order if parts[at].verdict == "hurts"]
    yield from ([at] for at in harmful)
    yield [at for at in order if parts[at].verdict == "no effect"]
    yield from ([at] for at in order if at not in harmful)
    yield from ([at] for at in order * (_PASSES - 1))
