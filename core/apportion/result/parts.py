"""Values for the pieces of an answer: choosing some of them, and citing their sources."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve, field, frozen

from ..contracts import Floats, Ints, Masks
from ..errors import ConfigError
from ..labels import as_tuple
from ..registry.adapters import build

if TYPE_CHECKING:
    from .result import Result

type Span = str | int | slice | Iterable[int]
_LEAST_SHARE_CITED = 0.1  # of the strongest source: with small errors, everyone has some effect


def as_floats(values: Any) -> Floats:
    return np.asarray(values, float)


@frozen(eq=False)
class Parts:
    """Values for each piece of the answer. The pieces join into the answer."""

    labels: tuple[str, ...] = field(converter=as_tuple)
    values: Floats = field(converter=as_floats)
    std_errors: Floats = field(converter=as_floats)
    base_values: Floats = field(converter=as_floats)
    grand_values: Floats = field(converter=as_floats)

    @cached_property
    def offsets(self) -> Ints:
        """Where each piece starts in the answer, and where the last ends."""
        return _offsets(self.labels)

    def between(self, start: int, end: int) -> range:
        """The positions of the pieces that overlap a stretch of the answer."""
        return _between(self.offsets, start, end)


@frozen
class Citation:
    """A sentence, which is `answer[start:end]`, and its sources, strongest first."""

    text: str
    start: int
    end: int
    players: tuple[int, ...]
    """Positions in `result.players`."""
    values: tuple[float, ...]
    ids: tuple[Any, ...]
    """The id that the input gave each source, or None."""


def for_span[R: Result](result: R, span: Span, occurrence: int | None) -> R:
    if (parts := result.parts) is None:
        raise ConfigError("This result has no values for parts of an answer.")
    chosen = select_parts(parts.labels, span, occurrence)
    values, errors = parts.values[:, chosen].sum(1), parts.std_errors[:, chosen].sum(1)
    totals = [[each[list(u.members)].sum() for u in result.unions] for each in (values, errors)]
    return evolve(
        result,
        values=values,
        std_errors=errors,
        union_values=totals[0] or None,
        union_errors=totals[1] or None,
        sparse_terms=None,
        refined=result.refined and result.refined.for_span(np.flatnonzero(chosen)),
        base_value=parts.base_values[chosen].sum(),
        grand_value=parts.grand_values[chosen].sum(),
        span="".join(parts.labels[position] for position in np.flatnonzero(chosen)),
        interactions=None,
        interaction_errors=None,
        normalizer="identity",
        raw_values=None,
        history=(),
    ).normalized(result.normalizer)


def select_parts(labels: tuple[str, ...], span: Span, occurrence: int | None = None) -> Masks:
    """Which parts overlap the text `span`, or are at its positions."""
    if not isinstance(span, str):
        chosen = np.zeros(len(labels), bool)
        try:
            chosen[list(span) if isinstance(span, Iterable) else span] = True
        except IndexError as error:
            raise ConfigError(f"The answer has {len(labels)} parts: {error}") from error
        return chosen
    answer = "".join(labels)
    starts = [found.start() for found in re.finditer(re.escape(span), answer)] if span else []
    if not starts:
        raise ConfigError(f"The span {span!r} is not in the answer {answer!r}.")
    if occurrence is None and len(starts) == 1:
        occurrence = 1
    if occurrence is None or not 1 <= occurrence <= len(starts):
        raise ConfigError(
            f"The answer has {span!r} {len(starts)} time{'s' * (len(starts) > 1)}. Give more of "
            f"its text, or an occurrence from 1 to {len(starts)}."
        )
    start = starts[occurrence - 1]
    return select_parts(labels, _between(_offsets(labels), start, start + len(span)))


def _offsets(labels: tuple[str, ...]) -> Ints:
    return np.cumsum([0, *map(len, labels)])


def _between(offsets: Ints, start: int, end: int) -> range:
    # A part with no text is the start of a character that the next part completes.
    first = min(offsets.searchsorted(start), offsets.searchsorted(start, "right") - 1)
    return range(first, offsets[:-1].searchsorted(end))


def sentences_of(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends, as the partitioner `sentences` finds them."""
    # "?" for half of a surrogate pair keeps the offsets.
    valid, start = text.encode(errors="replace").decode(), 0
    if valid.strip():
        for piece, player in build("partitioner", "sentences").partition(valid, None).segments:
            if player is not None:
                yield start, start + len(piece)
            start += len(piece)


def cite(result: Result) -> list[Citation]:
    answer, parts, raw = result.answer or "", result.parts, result.raw
    sentences = list(sentences_of(answer))
    if not sentences or raw.values.ndim > 1 or (parts is None and len(sentences) > 1):
        raise ConfigError(
            "Citations need an answer whose tokens were scored, as hf and scoring servers give. "
            "For a server that only generates, score its answer with a local model."
        )
    citations = []
    for start, end in sentences:
        own = raw
        if parts:
            own = raw.for_span(inside := parts.between(start, end))
            # A sentence is also the whole answer less the rest, which bounds a long one better.
            from_rest = raw.std_errors + np.delete(parts.std_errors, inside, 1).sum(1)
            own = own if raw.span else evolve(own, std_errors=np.fmin(own.std_errors, from_rest))
        is_source = own.settled & (own.values > _LEAST_SHARE_CITED * np.abs(own.values).max())
        players = tuple(int(player) for player in own.ranking if is_source[player])
        ids = tuple(result.subject.ids[at] if result.subject.ids else None for at in players)
        values = tuple(float(own.values[at]) for at in players)
        citations.append(Citation(answer[start:end], start, end, players, values, ids))
    return citations
