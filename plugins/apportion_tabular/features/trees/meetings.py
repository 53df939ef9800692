"""Values from deep trees for few rows, which are seldom alike there, so grouping gains nothing.

Each row meets each background row, and the walk takes to a node only the meetings that can reach
it. So it skips most of a large tree. A meeting's credit flows back up, to the splits at which its
two rows first differed on a player, as in Lundberg et al. (2020).
"""

from typing import Any

import numpy as np

from apportion import Floats, Ints

from .compiling import compiled, inlined
from .forest import Forest
from .walks import category_goes_left, count_ones, number_goes_left, slot_of


@compiled
def add_tree_values(
    forest: Forest,
    roots: Ints,
    owners: Ints,
    columns: Floats,
    depth: int,
    chances: Floats,
    index: Floats,
) -> None:
    """As `walks.add_tree_indices`, for values alone, no linear leaves and 64 players a path."""
    rows, others, outputs = len(index), columns.shape[1] - len(index), forest.value.shape[1]
    # For each level and meeting: its two rows and its place a level up; and who must be in or out.
    places = np.empty((depth + 1, rows * others, 3), np.uint32)
    failed = np.empty((depth + 1, rows * others, 2), np.int64)
    # What the leaves below give to each player that must be in, and take from each that must not.
    credit = np.empty((depth + 1, outputs, rows * others, 2))
    for at in range(rows * others):
        places[0, at, 0], places[0, at, 1] = at // others, rows + at % others
    failed[0] = 0
    players, sent = np.zeros(depth + 1, np.int64), np.zeros(columns.shape[1])
    nodes, widths, counts, sides = np.zeros((4, depth + 1), np.int64)
    for root in roots:
        level, nodes[0], counts[0], sides[0] = 0, root, rows * others, 0
        while level or (sides[0] < 2 and forest.left[root] >= 0):
            node, count = nodes[level], counts[level]
            is_leaf = forest.left[node] < 0
            if is_leaf or sides[level] == 2:
                level -= 1
                player = owners[forest.feature[nodes[level]]]
                below, now, before = places[level + 1, :count], failed[level + 1], failed[level]
                for output in range(outputs):
                    earned, total = credit[level + 1, output], credit[level, output]
                    if is_leaf:
                        _credit_leaf(forest.value[node, output], now[:count], chances, earned)
                    values = index[:, player, 0, forest.output[node] + output]
                    _pass_up(below, now, before, earned, total, values)
                continue

            if not sides[level]:
                for output in range(outputs):
                    credit[level, output, :count] = 0
            is_left, seen = sides[level] == 0, columns[forest.feature[node]]
            threshold, missing_left = forest.threshold[node], forest.missing_left[node]
            if forest.category_row[node] >= 0 or forest.hash_seed[node] >= 0:
                for row in range(len(sent)):
                    sent[row] = not category_goes_left(forest, node, seen[row])
                seen, threshold = sent, 0.5
            slot = slot_of(players, widths[level], owners[forest.feature[node]])
            above, under = (
                (places[level, :count], failed[level]),
                (places[level + 1], failed[level + 1]),
            )
            kept = _follow(seen, threshold, missing_left, is_left, 1 << slot, above, under)
            sides[level] += 1
            if kept:
                width, level = max(widths[level], slot + 1), level + 1
                nodes[level] = forest.left[node] if is_left else forest.right[node]
                widths[level], counts[level], sides[level] = width, kept, 0


@inlined
def _follow(
    seen: Floats,
    threshold: float,
    missing_left: bool,
    is_left: bool,
    bit: int,
    above: tuple[Any, Ints],
    under: tuple[Any, Ints],
) -> int:
    """Copies down the meetings that can take this side of a split, and counts them."""
    (places, failed), (new_places, new_failed), kept = above, under, np.uint64(0)
    for at in range(len(places)):
        row, other = places[at, 0], places[at, 1]
        row_fails = number_goes_left(seen[row], threshold, missing_left) != is_left
        other_fails = number_goes_left(seen[other], threshold, missing_left) != is_left
        inside, outside = failed[at, 0] | bit * other_fails, failed[at, 1] | bit * row_fails
        new_places[kept, 0], new_places[kept, 1], new_places[kept, 2] = row, other, at
        new_failed[kept, 0], new_failed[kept, 1] = inside, outside
        kept += np.uint64(inside & outside == 0)
    return int(kept)


@inlined
def _credit_leaf(value: float, failed: Ints, chances: Floats, earned: Floats) -> None:
    for at in range(len(failed)):
        a, b = count_ones(failed[at, 0]), count_ones(failed[at, 1])
        earned[at, 0], earned[at, 1] = value * chances[a + 1, b + 2], value * chances[a + 2, b + 1]


@inlined
def _pass_up(
    places: Any, now: Ints, before: Ints, earned: Floats, total: Floats, values: Floats
) -> None:
    for at in range(len(places)):
        up, gain, loss = places[at, 2], earned[at, 0], earned[at, 1]
        total[up, 0] += gain
        total[up, 1] += loss
        is_new_in, is_new_out = now[at, 0] != before[up, 0], now[at, 1] != before[up, 1]
        values[places[at, 0]] += gain * is_new_in - loss * is_new_out
