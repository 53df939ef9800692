"""Any library's trees in one form: flat arrays of nodes whose leaves add up."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from apportion import Floats, Ints, Masks


class Forest(NamedTuple):
    """An entry for each node of every tree."""

    left: Ints
    """The child for numbers up to the threshold, or -1 at a leaf."""
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Masks
    category_row: Ints
    """A row of `categories_left` for a split on categories, or else -1."""
    hash_seed: Ints
    """For a split that sends categories left by their hash, as extra trees do; or else -1."""
    output: Ints
    """The output that the first column of `value` adds to."""
    value: Floats
    """Shape (nodes, outputs), or (nodes, 1) if each tree serves one output."""
    categories_left: Masks
    """By a category's code. Any other code goes right."""
    roots: Ints


class Reading(NamedTuple):
    """A model's trees, and how it hands them a table."""

    forest: Forest
    split_inputs: Callable[[Any], Any]
    """From a table to the numbers that the splits compare, which may be sparse."""
    moves_columns: bool = False
    """Those are not the table's own columns in their order."""
    precision: type = np.float64
    """What the model adds its leaves up in."""


class Unreadable(Exception):
    """These trees have no closed form. The message says why."""


def forest_of(trees: Sequence[dict[str, Any]]) -> Forest:
    """Each tree gives the fields of its nodes, root first, and `categories`, which maps the nodes
    that split on them to the codes that go left. One value may stand for all of a tree's nodes."""
    sizes = np.array([len(tree["left"]) for tree in trees])
    roots = sizes.cumsum() - sizes

    def joined(name: str, kind: type, default: int | None = None) -> Any:
        parts: Any = [tree.get(name, default) for tree in trees]
        is_by_tree = not np.ndim(parts[0])
        return (np.repeat(parts, sizes) if is_by_tree else np.concatenate(parts)).astype(kind)

    left, right, offsets = joined("left", np.int64), joined("right", np.int64), roots.repeat(sizes)
    listed = {
        root + node: np.asarray(codes, int)
        for root, tree in zip(roots, trees, strict=True)
        for node, codes in tree.get("categories", {}).items()
    }
    width = 1 + max((codes.max(initial=0) for codes in listed.values()), default=0)
    category_row, categories_left = np.full(len(left), -1), np.zeros((len(listed), width), bool)
    for row, (node, codes) in enumerate(listed.items()):
        category_row[node], categories_left[row, codes] = row, True
    return Forest(
        left=np.where(left < 0, -1, left + offsets),
        right=np.where(left < 0, -1, right + offsets),
        feature=joined("feature", np.int64),
        threshold=joined("threshold", np.float64),
        missing_left=joined("missing_left", bool),
        category_row=category_row,
        hash_seed=joined("hash_seed", np.int64, -1),
        output=joined("output", np.int64, 0),
        value=np.ascontiguousarray(joined("value", np.float64).reshape(len(left), -1)),
        categories_left=categories_left,
        roots=roots,
    )
