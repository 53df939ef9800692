"""Contracts that a plain run does not need: other values, terms, cases and media in a chat."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    from .contracts import Estimate, Floats
    from .game.game import Game

SLOT = "apportion_slot"
"""The type of a chat's part that stands for an image or a sound. Text partitioners show it by its
name and pass it on, and the partitioner `media` fills it."""


@runtime_checkable
class TableValue(Protocol):
    """An aggregator that is any function of the payoffs."""

    def exact(self, game: Game) -> Estimate | Floats:
        """It asks for the payoffs that it needs, such as `game.table()`."""


@runtime_checkable
class InteractionIndex(Protocol):
    """A `TableValue` whose terms are linear and symmetric, so that they can be sampled."""

    def term_weights(self, n: int, size: int, order: int) -> Floats:
        """The weight of a term's mean difference over coalitions of 0, 1, ... n - size others."""


class Terms(NamedTuple):
    """Values for sets of players. A set that is not listed has none to speak of."""

    members: Sequence[tuple[int, ...]]
    """Sorted positions."""
    values: Floats
    """A row for each set."""
    std_errors: Floats


class Question(NamedTuple):
    """A call on one case, for a backend that scores: log p(answer), less log p(versus)."""

    prompt: Any
    answer: str
    versus: str | None = None
