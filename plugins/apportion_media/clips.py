"""What pictures and sounds have in common."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

from attrs import frozen

from apportion import Masks, Medium

type Kind = Literal["image", "audio"]


class Clip(Protocol):
    """A picture or a sound that has been read."""

    @property
    def nbytes(self) -> int: ...

    def for_function(self) -> Any:
        """A copy that `np.asarray` reads."""

    def for_model(self) -> dict[str, Any]:
        """A content part, as transformers writes one."""

    def as_file(self) -> tuple[str, bytes]:
        """A media type, and a file's contents."""

    def whole(self) -> Medium:
        """With one region, for player 0, that covers it."""


@frozen
class Split:
    """The players of one clip, numbered from 0."""

    labels: Sequence[str]
    without_absent: Callable[[Masks], Clip]
    medium: Medium
