"""Groups the tokens of an answer into sentences, or into as many pieces as there is room for."""

from typing import Any

import numpy as np

from apportion import Ints, Parts, Result, sentences_of


def answer_of(result: Result) -> str:
    """The text that the parts spell, up to any rival's."""
    whole = "".join(result.parts.labels) if result.parts else ""
    return whole.removesuffix(result.versus or "")


def sentence_starts(parts: Parts, answer: str) -> Ints:
    """The position of the first part of each sentence. What follows `answer` is its rival."""
    rival = "".join(parts.labels)[len(answer) :]
    letters = [start for start, _ in sentences_of(answer)][1:]
    letters += [len(answer)] * bool(rival) + [len(answer) + at for at, _ in sentences_of(rival)][1:]
    starts = np.searchsorted(parts.offsets[1:], letters, side="right")
    return np.unique(np.append(starts, 0))


def rival_start(parts: Parts, answer: str) -> int:
    """The position of the first part that is not the answer's."""
    return int(np.searchsorted(parts.offsets[1:], len(answer), side="right"))


def _joined(parts: Parts, starts: Ints) -> Parts:
    ends = [*starts[1:], len(parts.labels)]
    labels: list[Any] = ["".join(parts.labels[a:b]) for a, b in zip(starts, ends, strict=True)]
    return Parts(
        labels,
        # Summed errors are an upper bound, as in `Result.for_span`.
        *(
            np.add.reduceat(array, starts, axis=-1)
            for array in (parts.values, parts.std_errors, parts.base_values, parts.grand_values)
        ),
    )


def pieces_of(parts: Parts, answer: str, limit: int) -> Parts:
    """At most `limit` pieces: tokens if they fit, else sentences or runs of them."""
    # A part with no text is the start of a character that the next part completes.
    offsets, firsts = np.unique(parts.offsets[:-1], return_index=True)
    parts = _joined(parts, firsts[(offsets < parts.offsets[-1]) | (firsts == 0)])
    if (size := len(parts.labels)) <= limit:
        return parts
    sentences = sentence_starts(parts, answer)
    if len(sentences) > limit:
        return _joined(parts, sentences[:: -(-len(sentences) // limit)])
    # Cut inside sentences with the room that is left, so that one long sentence is not one piece.
    step = -(-size // (limit - len(sentences))) if len(sentences) < limit else size
    ends = [*sentences[1:], size]
    cuts = [np.arange(start, end, step) for start, end in zip(sentences, ends, strict=True)]
    return _joined(parts, np.concatenate(cuts))
