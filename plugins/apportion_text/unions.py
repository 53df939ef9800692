"""The groups that a text's players fall into: words in sentences, in documents or messages."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from .breaks.spans import Span
from .passages import Passage

type Stretches = Callable[[str], Sequence[Span]]
"""The stretches of one text that are next larger than its players."""
_NAME_LENGTH = 60


def natural_unions(
    passages: Sequence[Passage],
    owned: Sequence[Sequence[tuple[int, int, int]]],
    stretches: Stretches,
) -> dict[str, Any]:
    """`owned` has the start, the end and the player of each piece of each passage."""
    uses: Counter[str] = Counter()

    def name(text: str) -> str:
        short = " ".join(text[: 4 * _NAME_LENGTH].split())
        short = short if len(short) <= _NAME_LENGTH else short[: _NAME_LENGTH - 1].rstrip() + "…"
        uses[short] += 1
        return short if uses[short] == 1 else f"{short} ({uses[short]})"

    used = [(passage, pieces) for passage, pieces in zip(passages, owned, strict=True) if pieces]
    unions: dict[str, Any] = {}
    for passage, pieces in used:
        spans = stretches(passage.text) if passage.kind == "text" else ()
        starts = [start for start, _ in spans]
        # A token may begin with the space before its sentence, so its end decides.
        homes = {player: max(bisect_right(starts, end - 1) - 1, 0) for _, end, player in pieces}
        groups = [(at, list(players)) for at, players in groupby(homes, homes.__getitem__)]
        if not 1 < len(groups) < len(homes):
            unions[name(passage.name or passage.text)] = list(homes)
            continue
        inner = unions if len(used) == 1 else {}
        if len(used) > 1:
            unions[name(passage.name or passage.text)] = inner
        inner |= {name(passage.text[slice(*spans[at])]): players for at, players in groups}
    return unions
