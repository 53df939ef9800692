"""Values from trees that split on combinations of columns, which no walk can take apart.

One such tree involves only a few players, so its game is enumerated. For each coalition, rows that
agree inside it are handled once, and so are background rows that agree outside it.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from apportion import Floats, Ints, all_coalitions

from .compiling import compiled
from .forest import JointTree, Unreadable, places_in
from .hashing import FREE, GOLDEN, free_table, place_of

MAX_COALITIONS = 2**11
"""The mean for a tree. Past that, sampling the whole model is much quicker."""
MAX_PLAYERS = 16

_PAYOFFS_AT_ONCE, _PAIRS_AT_ONCE, _BACKGROUND_AT_ONCE = 2**22, 2**29, 2**13


def check_size(trees: Sequence[JointTree], owners: Ints) -> None:
    sizes = [len(set(owners[tree.feature])) for tree in trees]
    if sizes and (max(sizes) > MAX_PLAYERS or np.exp2(sizes).mean() > MAX_COALITIONS):
        raise Unreadable(
            f"they split on combinations of columns, with up to {max(sizes)} columns in a tree, "
            "which are too many to enumerate"
        )


def joint_leaves(tree: JointTree, columns: Floats) -> Floats:
    """The leaf that each row reaches."""
    leaf, *words = _words(tree, columns, np.zeros_like(tree.feature))[0]
    for word, bit, keys in zip(words, tree.bits, tree.keys, strict=True):
        leaf = leaf ^ bit * (places_in(keys, word) >= 0)
    return np.asarray(tree.leaves[leaf])


def add_joint_index(
    tree: JointTree, owners: Ints, columns: Floats, chances: Floats, index: Floats
) -> None:
    """Adds to `index`, as `walks.add_tree_indices` does for other trees."""
    players, slots = np.unique(owners[tree.feature], return_inverse=True)
    rows, order = len(index), 1 + (index.shape[2] > 1)
    if len(players) < order:
        return
    words = _words(tree, columns, slots)
    # One more word stands for all the others when rows are compared.
    salts = np.cumprod(np.full(words.shape[1], GOLDEN))
    words = np.concatenate([words, (salts @ words)[:, None]], axis=1)
    whole = words[:, -1].sum(0)
    _, own, places = np.unique(whole[:rows], return_index=True, return_inverse=True)
    _, others, counts = np.unique(whole[rows:], return_index=True, return_counts=True)

    terms = np.array(list(combinations(range(len(players)), order)))
    masks = all_coalitions(len(players))
    inside = masks[:, terms].sum(2).T
    joined = masks.sum(1) - inside
    weights = (-1) ** (order - inside) * chances[joined + 2, len(players) - order - joined + 2]

    table = _key_table(np.concatenate([keys + at for at, keys in enumerate(tree.keys)]))
    width, outputs = min(len(others), _BACKGROUND_AT_ONCE), tree.leaves.shape[1]
    step = min(_PAYOFFS_AT_ONCE // outputs, _PAIRS_AT_ONCE // width) // len(masks) + 1
    found = np.zeros((len(own), len(terms), outputs))
    for start in range(0, len(own), step):
        part = own[start : start + step]
        payoffs = np.zeros((len(masks), len(part), outputs))
        for first in range(0, len(others), width):
            some = slice(first, first + width)
            both = words.take(np.concatenate([part, rows + others[some]]), axis=2)
            _add_payoffs(both, counts[some], table, tree.bits, tree.leaves, payoffs)
        found[start : start + step] = np.tensordot(weights, payoffs, 1).swapaxes(0, 1)
    index[:, players[terms[:, 0]], players[terms[:, -1]] * (order - 1)] += found[places]


def _words(tree: JointTree, columns: Floats, slots: Ints) -> Ints:
    """What each player adds to each word, for each row. Sums wrap around, as hashes do."""
    words = np.zeros((slots.max() + 1, len(tree.bits) + 1, columns.shape[1]), np.int64)
    for slot, feature, threshold, word, factor in zip(slots, *tree[:4], strict=True):
        seen = columns[feature]
        words[slot, word] += factor * (
            seen.astype(np.int64) if np.isnan(threshold) else seen > threshold
        )
    return words


@compiled
def _key_table(keys: Ints) -> Ints:
    table = free_table(len(keys))
    for key in keys:
        table[place_of(table, key)] = key
    return table


@compiled
def _add_payoffs(
    words: Ints, counts: Ints, table: Ints, bits: Ints, leaves: Floats, payoffs: Floats
) -> None:
    """Adds each coalition's sums over the background, whose rows are last and have `counts`."""
    rows, count = payoffs.shape[1], words.shape[2]
    sums = words.sum(0)
    sums[:, :rows] = 0
    seen = free_table(max(rows, len(counts)))
    first_with, others = np.zeros_like(seen), np.zeros((len(bits) + 1, len(counts)), np.int64)
    sizes, reached = np.zeros(len(counts)), np.zeros(len(counts), np.int64)
    coalition = 0
    for step in range(1, len(payoffs) + 1):
        seen[:], groups = FREE, 0
        for row in range(rows, count):
            place = place_of(seen, sums[-1, row])
            if seen[place] == FREE:
                seen[place], first_with[place], sizes[groups] = sums[-1, row], groups, 0
                for word in range(len(others)):
                    others[word, groups] = sums[word, row]
                groups += 1
            sizes[first_with[place]] += counts[row - rows]

        seen[:] = FREE
        totals = np.zeros((rows, leaves.shape[1]))
        for row in range(rows):
            place = place_of(seen, sums[-1, row])
            if seen[place] == FREE:
                seen[place], first_with[place] = sums[-1, row], row
                for other in range(groups):
                    reached[other] = sums[0, row] + others[0, other]
                for at in range(len(bits)):
                    own, bit = sums[at + 1, row] + at, bits[at]
                    for other in range(groups):
                        key = own + others[at + 1, other]
                        reached[other] ^= bit * (table[place_of(table, key)] == key)
                for output in range(leaves.shape[1]):
                    total = 0.0
                    for other in range(groups):
                        total += sizes[other] * leaves[reached[other], output]
                    totals[row, output] = total
            for output in range(leaves.shape[1]):
                payoffs[coalition, row, output] += totals[first_with[place], output]

        # In Gray's order, one player joins or leaves at each step.
        player = 0
        while not step >> player & 1 and player < len(words) - 1:
            player += 1
        coalition ^= 1 << player
        sign = 1 if coalition >> player & 1 else -1
        for word in range(len(sums)):
            for row in range(count):
                sums[word, row] += (sign if row < rows else -sign) * words[player, word, row]
