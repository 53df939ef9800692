"""A forest's values and pair interactions, as a sum over its leaves, in bounded memory."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from apportion import Aggregator, Floats, Ints

from ...chances import joining_chances
from .forest import Forest, JointTree
from .joint import MAX_PLAYERS, add_joint_index
from .meetings import MAX_PLAYERS_ON_A_PATH, add_tree_values
from .walks import add_tree_indices

_ROWS_AT_ONCE = 2**13
_CELLS_AT_ONCE = 2**23
_TREES_AT_ONCE = 16  # Ctrl-C is only heard between compiled calls
_NODES_FOR_A_MEETING = 50  # measured: a meeting costs as much as grouping a row at so many nodes


def forest_index(
    forest: Forest,
    joint_trees: Sequence[JointTree],
    owners: Ints,
    columns: Floats,
    aggregator: Aggregator,
    shape: tuple[int, ...],
) -> Floats:
    """Values of shape (n, rows, outputs), or pairs of shape (n, n, rows, outputs).

    `columns` has a row for each feature: the rows' values, and then the background's. `owners`
    has each feature's player.
    """
    order, n, (rows, outputs) = len(shape) - 2, shape[0], shape[-2:]
    if order > n:
        return np.zeros(shape)
    depth, count = _depth(forest), columns.shape[1]
    chances = joining_chances(aggregator, n - order + 1, min(n, max(depth, MAX_PLAYERS)))
    index = np.zeros((rows, n, n ** (order - 1), outputs))
    step = min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // (depth + 1) // (min(n, depth) // 64 + 1) + 1)
    for own, other in product(range(0, rows, step), range(rows, count, step)):
        part = index[own : own + step]
        both = np.hstack([columns[:, own : own + len(part)], columns[:, other : other + step]])
        meets = order == 1 and _suits_meetings(
            forest, n, depth, len(part), both.shape[1] - len(part)
        )
        add = add_tree_values if meets else add_tree_indices
        for start in range(0, len(forest.roots), _TREES_AT_ONCE):
            roots = forest.roots[start : start + _TREES_AT_ONCE]
            add(forest, roots, owners, both, depth, chances, part)
    for tree in joint_trees:
        add_joint_index(tree, owners, columns, chances, index)
    index /= count - rows
    return np.moveaxis(index + index.swapaxes(1, 2) if order == 2 else index, 0, 2).reshape(shape)


def _suits_meetings(forest: Forest, n: int, depth: int, rows: int, others: int) -> bool:
    nodes, meetings = len(forest.left) / len(forest.roots), rows * others
    return (
        meetings * _NODES_FOR_A_MEETING < nodes * (rows + others)
        and meetings * depth * forest.value.shape[1] <= _CELLS_AT_ONCE
        and min(n, depth) <= MAX_PLAYERS_ON_A_PATH
        and not forest.slope.size
    )


def _depth(forest: Forest) -> int:
    nodes, depth = forest.roots, 0
    while len(splits := nodes[forest.left[nodes] >= 0]):
        nodes, depth = np.concatenate([forest.left[splits], forest.right[splits]]), depth + 1
    return depth
