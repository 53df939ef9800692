"""Spoken words and their times, as aligners and recognisers write them."""

import json
import math
import os
import reprlib
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from apportion import read_text

from .parts import fields_of

_EXAMPLE = '{"word": "no", "start": 0.1, "end": 0.4}'


class Word(NamedTuple):
    text: str
    start: float
    end: float


def read_words(given: Any) -> tuple[Word, ...]:
    """From a list, a recogniser's whole reply, or a JSON file of either."""
    if isinstance(given, str | os.PathLike):
        try:
            given = json.loads(read_text(given))
        except json.JSONDecodeError as error:
            raise ValueError(f"{given} is not JSON: {error}") from error
    if not (words := tuple(map(_word, _items(given)))):
        raise ValueError(
            f"timestamps lists no word such as {_EXAMPLE}. Ask the recogniser for each word's times"
        )
    for first, second in pairwise(words):
        if second.start < first.start:
            raise ValueError(
                f"timestamps must be in order, but {second.text!r} at {second.start:g} s follows "
                f"{first.text!r} at {first.start:g} s"
            )
    return words


def _items(given: Any) -> Iterable[Any]:
    if not (reply := fields_of(given)):
        return given if isinstance(given, Iterable) else ()
    if listed := reply.get("words") or reply.get("chunks"):
        return list(listed)
    segments = map(fields_of, reply.get("segments") or ())
    return [word for segment in segments for word in segment.get("words") or ()]


def _word(item: Any) -> Word:
    try:
        if isinstance(item, Mapping) or hasattr(item, "start"):
            fields = item._asdict() if hasattr(item, "_asdict") else fields_of(item)
            text = fields["word" if "word" in fields else "text"]
            start, end = fields.get("timestamp") or (fields["start"], fields["end"])
        else:
            text, start, end = item
        # transformers leaves out the end of a last word that was cut off.
        word = Word(str(text).strip(), float(start), math.inf if end is None else float(end))
    except KeyError, TypeError, ValueError:
        word = None
    if word is None or not 0 <= word.start <= word.end:
        raise ValueError(
            f"each of the timestamps must be like {_EXAMPLE}, with its start before its end, and "
            f"one is {reprlib.repr(item)}"
        )
    return word
