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
    slope_feature: Ints
    """Shape (nodes, terms): the features in a linear leaf's formula, and then -1. The leaf's path
    splits on each, and lets no missing value through."""
    slope: Floats
    roots: Ints


class JointTree(NamedTuple):
    """A symmetric tree with splits on combinations of columns.

    Terms add up to words. Word 0 is a leaf's number. Each other word is a combination's key, and
    turns one bit of that number over if it is among its `keys`.
    """

    feature: Ints
    threshold: Floats
    """A term is its factor if the feature is above this. For NaN, it is the factor times it."""
    word: Ints
    factor: Ints
    bits: Ints
    keys: Sequence[Ints]
    leaves: Floats


class Reading(NamedTuple):
    """A model's trees, and how it hands them a table."""

    forest: Forest
    split_inputs: Callable[[Any, Ints], Floats]
    """From a table to the numbers that splits compare, with a row for each feature asked for."""
    moves_columns: bool = False
    """The features are not the table's own columns in their order."""
    precision: type = np.float64
    """What the model adds its leaves up in."""
    joint_trees: Sequence[JointTree] = ()


class Unreadable(Exception):
    """These trees have no closed form. The message says why."""


def forest_of(trees: Sequence[dict[str, Any]]) -> Forest:
    """Each tree gives the fields of its nodes, root first. One value may stand for all its nodes.

    `categories` maps the nodes that split on them to the codes that go left, and `slopes` maps
    linear leaves to their features and slopes.
    """
    sizes = np.array([len(tree["left"]) for tree in trees])
    roots = sizes.cumsum() - sizes

    def joined(name: str, kind: type, default: int | None = None) -> Any:
        parts: Any = [tree.get(name, default) for tree in trees]
        is_by_tree = not np.ndim(parts[0])
        whole = np.repeat(parts, sizes) if is_by_tree else np.concatenate(parts)
        return whole.astype(kind, copy=False)

    def by_node(name: str) -> dict[int, Any]:
        pairs = zip(roots, trees, strict=True)
        return {root + at: each for root, tree in pairs for at, each in tree.get(name, {}).items()}

    left, right, offsets = joined("left", np.int64), joined("right", np.int64), roots.repeat(sizes)
    listed, formulas = by_node("categories"), by_node("slopes")
    width = 1 + max((codes.max(initial=0) for codes in listed.values()), default=0)
    category_row, categories_left = np.full(len(left), -1), np.zeros((len(listed), width), bool)
    for row, (node, codes) in enumerate(listed.items()):
        category_row[node], categories_left[row, codes] = row, True
    shape = len(left), max((len(features) for features, _ in formulas.values()), default=0)
    slope_feature, slope = np.full(shape, -1), np.zeros(shape)
    for node, (features, slopes) in formulas.items():
        slope_feature[node, : len(features)], slope[node, : len(features)] = features, slopes
    return Forest(
        left=np.where(left < 0, -1, left + offsets),
        right=np.where(left < 0, -1, right + offsets),
        feature=joined("feature", np.int64),
        threshold=joined("threshold", np.float64),
        missing_left=joined("missing_left", bool, False),
        category_row=category_row,
        hash_seed=joined("hash_seed", np.int64, -1),
        output=joined("output", np.int64, 0),
        value=np.ascontiguousarray(joined("value", np.float64).reshape(len(left), -1)),
        categories_left=categories_left,
        slope_feature=slope_feature,
        slope=slope,
        roots=roots,
    )


def codes_in(words: Ints) -> Ints:
    """Those in a bitset of 32-bit words."""
    return np.flatnonzero(words[:, None] >> np.arange(32, dtype=words.dtype) & 1)


def places_in(ordered: Ints, wanted: Ints) -> Ints:
    """Where each wanted key is, or -1."""
    after = ordered.searchsorted(wanted, "right")
    return np.where(after > ordered.searchsorted(wanted), after - 1, -1)
