"""Which case meets which coalition.

In each round a case gets one coalition and its complement, and shares them with a block of other
cases. Effects that differ in sign between cases cancel within a block, and a model that caches
prefixes reads the prompt once for all of it.
"""

import heapq
import math

import numpy as np
from numpy.random import Generator

from apportion import Floats, Ints, Masks, with_complements

from ..threads import on_one_thread
from .kernels import USUAL_VARIANCES, covariances
from .quadrature import Quadrature

LEAST_BLOCK = 4
_NOISE = 0.1  # of a block's mean, as a share of the usual variances
_ENDS_WEIGHT = 3
_CROWDED_CASE = 0.3


@on_one_thread
def informative_coalitions(rule: Quadrature, pairs: int) -> Masks:
    """The two ends, then the pairs that most cut the values' variance, each after the other."""
    masks, half = rule.masks, len(rule.masks) // 2
    kinds = covariances(masks, masks, np.ones(masks.shape[1]))
    kernel = np.tensordot(USUAL_VARIANCES, [*kinds], 1)
    differences = kernel[:, :half] - kernel[:, half:]
    among, with_values = differences[:half] - differences[half:], rule.weights[:-2] @ differences
    variances, explained = among.diagonal() + _NOISE, np.zeros((min(pairs, half), half))
    chosen: list[int] = []
    for row in explained:
        gains = (with_values**2).sum(0) / variances.clip(_NOISE)
        gains[chosen] = -1
        # Rounded, so that a tie goes the same way on every machine.
        chosen.append(best := int(gains.round(12).argmax()) if chosen else 0)
        spread = variances[best] ** 0.5
        row[:] = (among[best] - explained[:, best] @ explained) / spread
        with_values -= np.outer(with_values[:, best] / spread, row)
        variances -= row**2
    return with_complements(masks[chosen])


def dealt(order: Ints, blocks: int, rng: Generator) -> Ints:
    """A block for each case. Neighbours in `order` part, so that each block has all kinds."""
    hands = rng.permuted(np.tile(np.arange(blocks), (math.ceil(len(order) / blocks), 1)), axis=1)
    return np.asarray(hands.ravel()[np.argsort(order)])


def most_doubtful(chances: Floats, known: Masks, count: int, rng: Generator) -> tuple[Ints, Ints]:
    """The (cases, coalitions) of calls whose pass is most in doubt, spread over both."""
    doubts = chances * (1 - chances) * rng.uniform(0.8, 1.2, chances.shape) * ~known
    doubts[:, :2] *= _ENDS_WEIGHT
    by_case, by_coalition = known.sum(1) + 1.0, known.sum(0) + 1.0

    def best_case(coalition: int) -> tuple[float, int, int]:
        scores = doubts[:, coalition] / by_case**_CROWDED_CASE / by_coalition[coalition]
        return -float(scores.max()), int(scores.argmax()), coalition

    queue, chosen = sorted(map(best_case, range(known.shape[1]))), list[tuple[int, int]]()
    while len(chosen) < min(count, known.size - int(known.sum())):
        _, case, coalition = heapq.heappop(queue)
        chosen.append((case, coalition))
        doubts[case, coalition] = 0
        by_case[case] += 1
        by_coalition[coalition] += 1
        heapq.heappush(queue, best_case(coalition))
    cases, coalitions = np.reshape(chosen, (-1, 2)).T.astype(int)
    return cases, coalitions
