"""Which player each token of a prompt belongs to, whatever the partitioner and the template."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from apportion import Ints, Masks, Partition

type _Spans = Iterator[tuple[int, int, int]]
"""A player, and where some of its characters start and end."""

# A rendering for each player takes time that grows with the square of their number.
_MOST_RENDERINGS = 2000


def token_owners(
    partition: Partition, text_of: Callable[[Masks], str], offsets: Sequence[tuple[int, int]]
) -> Ints:
    """A token belongs to the player that has its last character. -1 is fixed."""
    n = len(partition.players)
    whole = text_of(np.ones(n, bool))
    find = _by_search if n > _MOST_RENDERINGS and partition.segments else _by_removal
    # Tokens that a tokenizer adds have no characters, and take the last place.
    owners = np.full(len(whole) + 1, -1)
    # A player that leaves in several pieces spans others, which keep what is theirs.
    spans = find(partition, whole, text_of)
    for player, start, end in sorted(spans, key=lambda span: span[1] - span[2]):
        owners[start:end] = player
    return owners[[end - 1 if end > 0 else -1 for _, end in offsets]]


def _by_removal(partition: Partition, whole: str, text_of: Callable[[Masks], str]) -> _Spans:
    """What leaves with each player, such as a message's role or a document's heading."""
    own_texts = {player: text.strip() for text, player in partition.segments}
    players, end = np.arange(len(partition.players)), 0
    for player in players.tolist():
        start, end = _removed(whole, text_of(players != player), own_texts.get(player, ""), end)
        yield player, start, end


def _by_search(partition: Partition, whole: str, text_of: Callable[[Masks], str]) -> _Spans:
    """Each player's own text alone, in reading order from where the fixed beginning ends."""
    empty = text_of(np.zeros(len(partition.players), bool))
    head = shared_length(_characters(whole), _characters(empty))
    texts = [(text.strip(), player) for text, player in partition.segments if player is not None]
    # The first player may begin as the text after the last does, and so reach into the head.
    end = max(0, head - len(texts[0][0]))
    for text, player in texts:
        if (start := whole.find(text, end)) >= 0:
            yield player, start, (end := start + len(text))


def _characters(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le"), "<i4")


def _removed(whole: str, without: str, own_text: str, after: int) -> tuple[int, int]:
    """The stretch of `whole` that is gone or changed."""
    first, second = _characters(whole), _characters(without)
    start, from_end = shared_length(first, second), shared_length(first[::-1], second[::-1])
    size, earliest = len(whole) - len(without), len(without) - from_end
    if size <= 0 or earliest > start:
        return start, max(start, len(whole) - from_end)
    # Where neighbours begin or end alike, several cuts give this text. One holds the player's own.
    for begin in (max(after, earliest), earliest):
        if own_text and (at := whole.find(own_text, begin, start + size)) >= 0:
            start = max(earliest, at + len(own_text) - size)
            break
    return start, start + size


def shared_length(first: Ints, second: Ints) -> int:
    """Of the longest common beginning."""
    length = min(len(first), len(second))
    return int(np.append(first[:length] != second[:length], True).argmax())
