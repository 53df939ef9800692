"""Sets of 64-bit keys for compiled code, by open addressing."""

import numpy as np

from apportion import Ints

from .compiling import compiled, inlined

GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # Fibonacci hashing, in signed integers
FREE = -1


@compiled
def free_table(count: int) -> Ints:
    """With room for so many keys. Its size is a power of two."""
    size = 4
    while size < 4 * count:
        size *= 2
    return np.full(size, FREE)


@inlined
def place_of(table: Ints, key: int) -> int:
    """Where the key is, or where it would go."""
    place = (key * GOLDEN >> 32) & (len(table) - 1)
    while table[place] != key and table[place] != FREE:
        place = (place + 1) & (len(table) - 1)
    return place
