"""The coalitions that a run has seen and their payoffs, with no Python object for each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..contracts import Floats, Ints, Masks

Keys = NDArray[Any]
DENSE_PLAYERS = 24


def pack(masks: Masks) -> Keys:
    """One sortable key a row. Up to 64 players, it is the row's number in the full table."""
    count, n = masks.shape
    width = next((size for size in (1, 2, 4, 8) if n <= 8 * size), (n + 7) // 8)
    if n != 8 * width:
        # Packing one flat array is many times faster than packing short rows.
        padded = np.zeros((count, 8 * width), bool)
        padded[:, :n] = masks
        masks = padded
    return np.packbits(masks, bitorder="little").view(f"<u{width}" if width <= 8 else f"S{width}")


def first_occurrences(masks: Masks) -> Ints:
    """The rows that repeat no earlier one, in order."""
    return np.sort(np.unique(pack(masks), return_index=True)[1])


def unpack(keys: Keys, n: int) -> Masks:
    octets = keys.view(np.uint8).reshape(len(keys), keys.itemsize)
    return np.unpackbits(octets, axis=1, count=n, bitorder="little").view(bool)


def sizes_of(keys: Keys) -> Ints:
    if keys.dtype.kind == "u":
        return np.bitwise_count(keys).astype(int)
    octets = np.bitwise_count(keys.view(np.uint8)).reshape(len(keys), keys.itemsize)
    return np.asarray(np.einsum("ij->i", octets, dtype=np.int32))


class _DenseIndex:
    """A slot for every coalition."""

    def __init__(self, n: int) -> None:
        self._slots = np.zeros(2**n, np.int32)

    def find(self, keys: Keys) -> Ints:
        return self._slots.take(keys) - 1

    def add(self, keys: Keys, rows: Ints) -> None:
        self._slots.put(keys, rows + 1)


class _SortedIndex:
    """Sorted runs of keys, merged as they grow alike, so that many small batches stay cheap."""

    def __init__(self) -> None:
        self._runs: list[tuple[Keys, Ints]] = []

    def find(self, keys: Keys) -> Ints:
        found = np.full(len(keys), -1)
        for known, rows in self._runs:
            at = np.searchsorted(known, keys).clip(max=len(known) - 1)
            found = np.where(known[at] == keys, rows[at], found)
        return found

    def add(self, keys: Keys, rows: Ints) -> None:
        while self._runs and len(self._runs[-1][0]) <= 2 * len(keys):
            older_keys, older_rows = self._runs.pop()
            keys, rows = np.concatenate([older_keys, keys]), np.concatenate([older_rows, rows])
        order = keys.argsort(kind="stable")
        self._runs.append((keys[order], rows[order]))


class Ledger:
    """Distinct coalitions in the order in which they were asked for."""

    def __init__(self, n: int) -> None:
        self._index = _DenseIndex(n) if n <= DENSE_PLAYERS else _SortedIndex()
        self._keys = pack(np.zeros((0, n), bool))
        self._payoffs: Floats = np.zeros((0, 1))
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def keys(self) -> Keys:
        return self._keys[: self._count]

    @property
    def payoffs(self) -> Floats:
        return self._payoffs[: self._count]

    def find(self, keys: Keys) -> Ints:
        """The row of each key, or -1."""
        return self._index.find(keys)

    def unknown(self, keys: Keys) -> Keys:
        """The keys that are not here yet, each once, in the order given."""
        keys = keys[self.find(keys) < 0]
        if (keys[1:] > keys[:-1]).all():
            return keys
        return keys[np.sort(np.unique(keys, return_index=True)[1])]

    def add(self, keys: Keys, payoffs: Floats) -> None:
        start, stop = self._count, self._count + len(keys)
        if stop > len(self._keys):
            room = 1 << (stop - 1).bit_length()
            grown_keys = np.empty(room, self._keys.dtype)
            grown_payoffs = np.empty((room, payoffs.shape[1]))
            grown_keys[:start], grown_payoffs[:start] = self.keys, self.payoffs
            self._keys, self._payoffs = grown_keys, grown_payoffs
        self._keys[start:stop], self._payoffs[start:stop] = keys, payoffs
        self._index.add(keys, np.arange(start, stop))
        self._count = stop
