"""Checks that what a backend gives is a payoff."""

import math
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..config.settings import Settings
from ..contracts import Evaluator, Floats, Masks, Reply
from ..errors import ConfigError
from ..result.parts import select_parts

_NAMES_SHOWN = 12


class BadReply(Exception):
    """What is wrong with one reply. The caller knows its coalition."""


def as_numbers(reply: Any) -> Floats | None:
    """A new array of floats, or None if `reply` holds anything but real numbers."""
    with suppress(TypeError, ValueError, OverflowError, RuntimeError):
        array = np.asarray(reply)
        if array.dtype.kind in "biuf" or (
            array.dtype == object and str not in map(type, array.flat)
        ):
            return array.astype(float)
    return None


def name_coalition(players: Sequence[object], mask: Masks) -> str:
    members = np.flatnonzero(mask)
    names = [repr(players[member])[:40] for member in members[:_NAMES_SHOWN]]
    if len(members) > _NAMES_SHOWN:
        names.append(f"and {len(members) - _NAMES_SHOWN} more")
    return f"the coalition {{{', '.join(names)}}}" if names else "the empty coalition {}"


class ReplyForm:
    """Learns the form of the first reply, and holds the others to it."""

    def __init__(self, evaluator: Evaluator, settings: Settings, *, may_be_text: bool) -> None:
        self.parts, labels = evaluator.parts, evaluator.parts or evaluator.outputs
        self.shape: tuple[int, ...] | None = (len(labels),) if labels else None
        """That of a reply in numbers: () or (k,)."""
        self.may_be_text = (may_be_text or evaluator.answer is not None) and not labels
        self.is_text = False
        self._counted: slice | Masks = slice(None)
        if settings.span is not None:
            if not self.parts:
                raise ConfigError(
                    "The setting `span` needs a backend that scores each token of the answer, "
                    "and no scorer."
                )
            self._counted = select_parts(self.parts, settings.span, settings.occurrence)
        elif settings.occurrence:
            raise ConfigError("The setting `occurrence` says which `span` is meant: give one.")

    def check(self, reply: Any) -> Reply:
        """A float, a vector of floats or text."""
        if isinstance(reply, float) and self.shape == () and math.isfinite(reply):
            return reply
        if isinstance(reply, str) and self.may_be_text and self.shape is None:
            self.is_text = True
            return reply
        if self.is_text:
            raise BadReply(f"{reprlib.repr(reply)} where other replies were text")
        numbers = as_numbers(reply)
        if numbers is None or not np.isfinite(numbers).all():
            raise BadReply(f"{reprlib.repr(reply)}, which is not a finite number")
        if numbers.ndim > 1 or not numbers.size:
            raise BadReply(f"shape {numbers.shape}, where a payoff is one number or one vector")
        if self.shape not in (None, numbers.shape):
            raise BadReply(f"shape {numbers.shape}, where other payoffs have shape {self.shape}")
        self.shape = numbers.shape
        return numbers if numbers.ndim else float(numbers)

    def to_payoffs(self, replies: Iterator[Any]) -> Iterator[Any]:
        return ((rows, self.with_total(got)) for rows, got in replies) if self.parts else replies

    def with_total(self, replies: Floats) -> Floats:
        """The parts of an answer get their total as a first column."""
        if not self.parts:
            return replies
        return np.concatenate([replies[..., self._counted].sum(-1, keepdims=True), replies], -1)

    def as_replies(self, payoffs: Floats) -> Floats:
        """The replies that gave these (m, k) payoffs."""
        return payoffs[:, bool(self.parts) :] if self.shape else payoffs[:, 0]
