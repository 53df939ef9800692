"""A forest's values and pair interactions, as a sum over its leaves, in bounded memory."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from apportion import Aggregator, Floats, Ints

from ...chances import joining_chances
from . import branches, meetings
from .forest import Forest, JointTree
from .joint import MAX_PLAYERS, add_joint_index
from .walks import add_tree_indices

_ROWS_AT_ONCE = 2**15
_CELLS_AT_ONCE = 2**23
_TREES_AT_ONCE, _BRANCHES_AT_ONCE = 16, 128  # Ctrl-C is only heard between compiled calls
# Measured on boosted trees and forests. Each way down is exact, so these only choose the quickest.
_NODES_FOR_A_MEETING = 50  # a meeting costs as much as grouping a row at so many nodes
_ROWS_FOR_BRANCHES = 500  # with the background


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
    levels, count = _levels(forest), columns.shape[1]
    depth = len(levels)
    chances = joining_chances(aggregator, n - order + 1, min(n, max(depth, MAX_PLAYERS)))
    index = np.zeros((rows, n, n ** (order - 1), outputs))
    step = min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // (depth + 1) // (min(n, depth) // 64 + 1) + 1)
    for own, other in product(range(0, rows, step), range(rows, count, step)):
        part = index[own : own + step]
        both = np.hstack([columns[:, own : own + len(part)], columns[:, other : other + step]])
        _add_trees(forest, levels, owners, both, chances, part)
    for tree in joint_trees:
        add_joint_index(tree, owners, columns, chances, index)
    index /= count - rows
    return np.moveaxis(index + index.swapaxes(1, 2) if order == 2 else index, 0, 2).reshape(shape)


def _add_trees(
    forest: Forest, levels: list[Ints], owners: Ints, both: Floats, chances: Floats, index: Floats
) -> None:
    """By the quickest of three ways down the trees."""
    (rows, n, partners, outputs), count, depth = index.shape, both.shape[1], len(levels)
    nodes, met = len(forest.left) / len(forest.roots), rows * (count - rows)
    is_plain = (
        partners == 1 and not forest.slope.size and min(n, depth) <= branches.MAX_PLAYERS_ON_A_PATH
    )
    is_few = met * _NODES_FOR_A_MEETING < nodes * count and met * depth * outputs <= _CELLS_AT_ONCE
    if is_plain and not is_few and count >= _ROWS_FOR_BRANCHES:
        (tops, parents), values = branches.branches_of(forest, levels), np.zeros((n, outputs, rows))
        for some in _parts(tops, _BRANCHES_AT_ONCE):
            branches.add_branch_values(forest, some, parents, owners, both, chances, values)
        index[:, :, 0] += values.transpose(2, 0, 1)
        return
    for roots in _parts(forest.roots, _TREES_AT_ONCE):
        if is_plain and is_few:
            meetings.add_tree_values(forest, roots, owners, both, depth, chances, index)
        else:
            add_tree_indices(forest, roots, owners, both, np.ones(count), depth, chances, index)


def _parts(nodes: Ints, size: int) -> list[Ints]:
    return np.split(nodes, range(size, len(nodes), size))


def _levels(forest: Forest) -> list[Ints]:
    """The splits at each depth."""
    nodes, levels = forest.roots, []
    while len(splits := nodes[forest.left[nodes] >= 0]):
        nodes = np.concatenate([forest.left[splits], forest.right[splits]])
        levels.append(splits)
    return levels
