"""Values from trees for many rows, so that a row is not handled again at every leaf.

Trees are cut into branches of a few splits. To a branch, a row is only the players that it fails on
the way there and its outcome at each split. The distinct rows of that kind are few, and they alone
walk a small copy of the branch.
"""

import numpy as np

from apportion import Floats, Ints

from .compiling import compiled
from .forest import Forest
from .hashing import FREE, free_table, place_of
from .walks import add_tree_indices, descend, slot_of

MAX_SPLITS = 7
MAX_PLAYERS_ON_A_PATH = 62 - MAX_SPLITS


def branches_of(forest: Forest, levels: list[Ints]) -> tuple[Ints, Ints]:
    """The top of each branch, and each node's parent. `levels` has the splits at each depth."""
    below, parents = np.zeros_like(forest.left), np.full_like(forest.left, -1)
    for splits in reversed(levels):
        left, right = forest.left[splits], forest.right[splits]
        below[splits], parents[left], parents[right] = (
            1 + below[left] + below[right],
            splits,
            splits,
        )
    is_top = (below <= MAX_SPLITS) & (parents >= 0) & (below[parents] > MAX_SPLITS)
    is_top[forest.roots] = (below[forest.roots] > 0) & (below[forest.roots] <= MAX_SPLITS)
    return np.flatnonzero(is_top), parents


@compiled
def add_branch_values(
    forest: Forest,
    tops: Ints,
    parents: Ints,
    owners: Ints,
    columns: Floats,
    chances: Floats,
    values: Floats,
) -> None:
    """Adds to `values`, of shape (n, outputs, rows), the sums over the background."""
    rows, count = values.shape[2], columns.shape[1]
    keys, players = np.zeros((2, 1, count), np.int64), np.zeros(64, np.int64)
    table, groups = free_table(count), np.zeros(count, np.uint32)
    group_at, distinct = np.zeros(len(table), np.uint32), np.zeros(count, np.int64)
    for top in tops:
        # A key has a bit for each player on the way, and then one for each split of the branch.
        keys[0], node, width, turn = 0, top, 0, 0
        while parents[node] >= 0:
            split = parents[node]
            slot = slot_of(players, width, owners[forest.feature[split]])
            is_left = forest.left[split] == node
            descend(forest, split, is_left, slot, columns, keys[turn], keys[1 - turn])
            node, width, turn = split, max(width, slot + 1), 1 - turn
        copy, nodes = _copy(forest, top, width)
        slots, bits = np.arange(len(nodes)), width
        for at in range(width, len(nodes)):
            if copy.left[at] >= 0:
                descend(forest, nodes[at], True, bits, columns, keys[turn], keys[1 - turn])
                slots[bits] = slot_of(players, width, owners[forest.feature[nodes[at]]])
                copy.feature[at], width = bits, max(width, slots[bits] + 1)
                bits, turn = bits + 1, 1 - turn

        found, own_groups, own_keys, sizes = 0, 0, keys[turn, 0], np.zeros(count)
        for start, stop in ((0, rows), (rows, count)):
            table[:], own_groups = FREE, found
            for row in range(start, stop):
                key = own_keys[row]
                place = place_of(table, key)
                if table[place] == FREE:
                    table[place], group_at[place], distinct[found] = key, found, key
                    found += 1
                groups[row] = group_at[place]
        for row in range(rows, count):
            sizes[groups[row]] += 1
        sizes[:own_groups] = 1
        outcomes = np.empty((bits, found))
        for bit in range(bits):
            for group in range(found):
                outcomes[bit, group] = distinct[group] >> bit & 1

        earned = np.zeros((own_groups, width, 1, forest.value.shape[1]))
        add_tree_indices(copy, copy.roots, slots, outcomes, sizes[:found], bits, chances, earned)
        for slot in range(width):
            for output in range(earned.shape[3]):
                total = values[players[slot], forest.output[top] + output]
                by_group = earned[:, slot, 0, output]
                for row in range(rows):
                    total[row] += by_group[groups[row]]


@compiled
def _copy(forest: Forest, top: int, width: int) -> tuple[Forest, Ints]:
    """A chain of one split for each player on the way, then the branch, then a leaf worth 0.

    Its features are the bits of a key. Also gives the forest's node behind each of the branch's.
    """
    size = width + 2 * MAX_SPLITS + 2
    nodes, feature, none = np.full(size, top), np.arange(size), np.full(size, -1)
    left, right, value = none.copy(), none.copy(), np.zeros((size, forest.value.shape[1]))
    at, end = 0, width + 1
    while at < end:
        if at < width:
            left[at], right[at] = at + 1, size - 1
        elif forest.left[nodes[at]] >= 0:
            nodes[end], nodes[end + 1] = forest.left[nodes[at]], forest.right[nodes[at]]
            left[at], right[at], end = end, end + 1, end + 2
        else:
            for output in range(value.shape[1]):
                value[at, output] = forest.value[nodes[at], output]
        at += 1
    zeros, halves, never = np.zeros(size, np.int64), np.full(size, 0.5), np.zeros(size, np.bool_)
    unused = forest.categories_left, forest.slope_feature, forest.slope
    copy = Forest(left, right, feature, halves, never, none, none, zeros, value, *unused, zeros[:1])
    return copy, nodes
