"""Compiled walks down a forest.

Mix a row with a background row. For each player on a leaf's path, either both pass the player's
splits, or one fails. If both fail, no mixture reaches the leaf. Otherwise it is reached just when
the a players that the background row fails are in the coalition, and the b players that the row
fails are out. Such a game has values in closed form, which depend on a and b alone.

At a leaf, a row is only the bit pattern of the players that it fails, and each pattern is handled
once. So cost grows with rows plus background, as in Woodelf, and only patterns meet in pairs.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from apportion import Floats, Ints

from .compiling import compiled, inlined
from .forest import Forest
from .hashing import GOLDEN

type _Work = tuple[Ints, Ints, Ints, Floats, Floats]
"""Memory that each leaf uses anew."""

trailing_zeros: Any = numbers.trailing_zeros


@compiled
def count_ones(bits: int) -> int:
    """The compiler makes one instruction of this."""
    count = 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count


@compiled
def number_goes_left(number: float, threshold: float, missing_left: bool) -> bool:
    return (number <= threshold) | ((number != number) & missing_left)


@compiled
def category_goes_left(forest: Forest, node: int, code: float) -> bool:
    if code != code:
        return bool(forest.missing_left[node])
    if forest.hash_seed[node] >= 0:  # Chris Wellons's lowbias32, as scikit-learn routes them
        mixed = forest.hash_seed[node] ^ int(code)
        mixed = (mixed ^ mixed >> 16) * 0x7FEB352D & 0xFFFFFFFF
        mixed = (mixed ^ mixed >> 15) * 0x846CA68B & 0xFFFFFFFF
        return bool((mixed ^ mixed >> 16) & 1)
    table = forest.categories_left
    return bool(0 <= code < table.shape[1] and table[forest.category_row[node], int(code)])


@compiled
def leaf_sums(forest: Forest, columns: Floats, sums: Floats) -> None:
    """Adds the leaves that each row reaches to `sums`. `columns` has a row for each feature."""
    nodes, moving = np.zeros((2, len(sums)), np.uint64)
    has_categories = forest.category_row.max() >= 0 or forest.hash_seed.max() >= 0
    for root in forest.roots:
        # All rows take one step at a time, so that no step waits for the one before.
        count = len(sums) * (forest.left[root] >= 0)
        for row in range(len(sums)):
            nodes[row], moving[row] = root, row
        while count:
            so_far, count = count, 0
            for at in range(so_far):
                mover = moving[at]
                split = nodes[mover]
                seen, threshold = columns[forest.feature[split], mover], forest.threshold[split]
                is_left = number_goes_left(seen, threshold, forest.missing_left[split])
                if has_categories and max(forest.category_row[split], forest.hash_seed[split]) >= 0:
                    is_left = category_goes_left(forest, int(split), seen)
                child = forest.right[split] + is_left * (forest.left[split] - forest.right[split])
                nodes[mover], moving[count] = child, mover
                count += forest.left[child] >= 0
        for row, node in enumerate(nodes):
            for output in range(forest.value.shape[1]):
                sums[row, forest.output[node] + output] += forest.value[node, output]
            for term in range(forest.slope.shape[1]):
                feature, slope = forest.slope_feature[node, term], forest.slope[node, term]
                if feature >= 0:
                    sums[row, forest.output[node]] += slope * columns[feature, row]


@compiled
def add_tree_indices(
    forest: Forest,
    roots: Ints,
    owners: Ints,
    columns: Floats,
    counts: Floats,
    depth: int,
    chances: Floats,
    index: Floats,
) -> None:
    """Adds to `index` the sums over the background, which follows its rows in `columns`.

    Its shape is (rows, n, 1, outputs) for values. For pairs it is (rows, n, n, outputs), and each
    leaf adds to one side of the diagonal. `counts` weigh the rows, and are 1 for linear leaves.
    """
    rows, count, most = len(index), columns.shape[1], min(depth, index.shape[1])
    failures = np.zeros((depth + 2, most // 64 + 1, count), np.int64)
    players, weights = np.zeros(most + 1, np.int64), np.ones((2, count))
    scratch, table = np.zeros((5, count), np.int64), np.zeros(8 * count, np.int64)
    members, credit = np.zeros((count, most + 1), np.int64), np.zeros((most + 1, most + 1))
    for row in range(count):
        weights[0, row] = counts[row]
    work = scratch, table, members, credit, weights
    # A step down: the split, whether to its left, the child's depth and the players above.
    steps = np.zeros((2 * depth + 2, 4), np.int64)
    for root in roots:
        node, level, width, waiting = root, 0, 0, 0
        while True:
            if forest.left[node] >= 0:
                for side in range(2):
                    step = steps[waiting + side]
                    step[0], step[1], step[2], step[3] = node, side, level + 1, width
                waiting += 2
            elif width and (forest.value[node].any() or forest.slope.size):
                leaf = forest.value[node], forest.output[node], players[:width]
                _add_leaf(leaf, failures[level], chances, index, work)
                # A slope times an input is two leaves: it is the row's, or the background's.
                for half in range(2 * forest.slope.shape[1]):
                    feature = forest.slope_feature[node, half // 2]
                    if feature < 0:
                        break
                    slot, below = slot_of(players, width, owners[feature]), failures[level + 1]
                    for row in range(count):
                        for word in range(len(below)):
                            below[word, row] = failures[level, word, row]
                        if (row < rows) == half % 2:
                            weights[0, row] = columns[feature, row]
                        else:
                            below[slot >> 6, row] |= 1 << (slot & 63)
                    slope = forest.slope[node, half // 2 : half // 2 + 1]
                    _add_leaf((slope, leaf[1], leaf[2]), below, chances, index, work)
                    weights[0] = 1
            if not waiting:
                break
            waiting -= 1
            split, side, level, width = steps[waiting]
            slot = slot_of(players, width, owners[forest.feature[split]])
            width = max(width, slot + 1)
            descend(forest, split, side == 1, slot, columns, failures[level - 1], failures[level])
            node = forest.left[split] if side else forest.right[split]


@inlined
def slot_of(players: Ints, width: int, player: int) -> int:
    """The player's place among the first `width`, or else the next, which it then takes."""
    players[width], slot = player, 0
    while players[slot] != player:
        slot += 1
    return slot


@inlined
def descend(
    forest: Forest, split: int, is_left: bool, slot: int, columns: Floats, above: Ints, below: Ints
) -> None:
    """The rows that go the other way fail the player in this slot."""
    seen, threshold = columns[forest.feature[split]], forest.threshold[split]
    missing_left, bit = forest.missing_left[split], 1 << (slot & 63)
    for word in range(len(above)):
        old, new = above[word], below[word]
        if word != slot >> 6:
            for row in range(len(seen)):
                new[row] = old[row]
        elif forest.category_row[split] >= 0 or forest.hash_seed[split] >= 0:
            for row in range(len(seen)):
                new[row] = old[row] | bit * (
                    category_goes_left(forest, split, seen[row]) != is_left
                )
        else:
            for row in range(len(seen)):
                fails = number_goes_left(seen[row], threshold, missing_left) != is_left
                new[row] = old[row] | (bit if fails else 0)


@compiled
def _group(patterns: Ints, start: int, stop: int, width: int, work: _Work, groups: int) -> int:
    """Groups the rows that have one pattern, after the `groups` so far. Returns how many there are.

    Each has its pattern, its total weight and its last row, and each row links to the one before.
    """
    scratch, table, _, _, weights = work
    pattern, last, before, weight, size = scratch[0], scratch[1], scratch[2], weights[0], weights[1]
    bits = 1
    while 1 << bits < 4 * (stop - start) and bits < width:
        bits += 1
    for place in range(1 << bits):
        table[place] = -1
    for row in range(start, stop):
        own = place = patterns[row]
        if bits < width:
            place = (own * GOLDEN >> (64 - bits)) & ((1 << bits) - 1)
            while table[place] >= 0 and pattern[table[place]] != own:
                place = (place + 1) & ((1 << bits) - 1)
        group = table[place]
        # Past 64 players, this word is not all of a pattern.
        if group < 0 or width > 64:
            group, groups = groups, groups + 1
            table[place], pattern[group], size[group], last[group] = group, own, 0, -1
        before[row], last[group] = last[group], row
        size[group] += weight[row]
    return groups


@compiled
def _add_leaf(
    leaf: tuple[Floats, int, Ints],
    failures: Ints,
    chances: Floats,
    index: Floats,
    work: _Work,
) -> None:
    (value, output, players), has_pairs = leaf, index.shape[2] > 1
    scratch, _, members, credit, weights = work
    pattern, last, before, met, failed = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    weight, size, alone, width = weights[0], weights[1], credit[-1], len(players)
    own_groups = _group(failures[0], 0, len(index), width, work, 0)
    groups = _group(failures[0], len(index), failures.shape[1], width, work, own_groups)
    for group in range(groups):
        failed[group] = -1

    for own in range(own_groups):
        meetings, bits = 0, pattern[own]
        for start in range(own_groups, groups, 64):
            # Without a branch, the processor tests several patterns at a time.
            some, meets = pattern[start : min(start + 64, groups)], 0
            for at in range(len(some)):
                meets |= int(some[at] & bits == 0) << at
            while meets:
                met[meetings] = start + trailing_zeros(meets)
                meets, meetings = meets & (meets - 1), meetings + 1
        for word in range(1, (width + 63) >> 6):
            so_far, meetings, bits = meetings, 0, failures[word, last[own]]
            for at in range(so_far):
                met[meetings] = met[at]
                meetings += failures[word, last[met[at]]] & bits == 0
        if not meetings:
            continue

        # List the slots that each of these groups fails, once for the leaf.
        met[meetings] = own
        for at in range(meetings + 1):
            group = met[at]
            if failed[group] < 0:
                found, row = 0, last[group]
                for word in range((width + 63) >> 6):
                    bits = failures[word, row]
                    while bits:
                        members[group, found] = 64 * word + trailing_zeros(bits)
                        bits, found = bits & (bits - 1), found + 1
                failed[group] = found

        # `chances` is offset by 2. Of a pair, `alone` is for one that is needed with one left out.
        b, left_out = failed[own], 0.0
        for first in range(width):
            alone[first] = 0
            for second in range(first * has_pairs):
                credit[first, second] = 0
        for at in range(meetings):
            other = met[at]
            a, count = failed[other], size[other]
            left_out += count * chances[a + 2, b + 1 - has_pairs]
            share = count * chances[a + 1, b + 2 - has_pairs]
            for first in range(a):
                alone[members[other, first]] += share
            if has_pairs:
                share = count * chances[a, b + 2]
                for first in range(a):
                    for second in range(first):
                        credit[members[other, first], members[other, second]] += share
        for first in range(b):
            slot = members[own, first]
            if not has_pairs:
                alone[slot] = -left_out
                continue
            for second in range(width):
                credit[max(slot, second), min(slot, second)] -= alone[second]
            for second in range(first):
                credit[slot, members[own, second]] += left_out

        for column in range(len(value)):
            row, to = last[own], output + column
            while row >= 0 and value[column] != 0:
                worth = value[column] * weight[row]
                for first in range(width):
                    if not has_pairs:
                        index[row, players[first], 0, to] += worth * alone[first]
                        continue
                    for second in range(first):
                        earned = worth * credit[first, second]
                        index[row, players[first], players[second], to] += earned
                row = before[row]
