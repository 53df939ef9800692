"""Owen and Winter values of a Gaussian process, for each player and each union.

A node's value is its mean gain when, in each union above it, the other children are present with
a chance t that is uniform. For a game that is a product over players, that mean is a product of
integrals, one for each level. Every part of the kernel is a sum of such games.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator
from numpy.typing import NDArray

from apportion import Estimate, Floats, Hierarchy, Ints, Masks

from ..bayes.kernel import Kernel
from ..bayes.product import Product
from ..bayes.rules import Rules, holding
from ..bayes.terms import Linear, Nugget, signs
from ..bayes.tuning import TUNING
from ..common import batches
from .goal import Reading, adding_up

type Numbers = NDArray[Any]
"""Real or complex."""
_CELLS_AT_ONCE = 2**17
_NEARLY_ZERO = 1e-150  # so that a factor can be divided out again


@frozen(eq=False)
class Nodes:
    """The players, then the unions."""

    tree: Hierarchy
    order = 1

    def __len__(self) -> int:
        return self.tree.root

    def __getitem__(self, chosen: slice) -> Nodes:
        """They are computed together, so a part would save nothing."""
        return self

    def values(self, absent: Numbers, present: Numbers) -> Numbers:
        """Of games that multiply a factor for each player: from (n, games) to (nodes, games)."""
        return self._means(np.array([absent, present]), np.array([-1, 1]), _single_rule)

    def variances(self, factors: Numbers) -> Numbers:
        """Under kernels that multiply, for each player, one of four factors: for absent from
        both coalitions, from the first, from the second and from neither."""
        return self._means(factors, np.array([1, -1, -1, 1]), _double_rule)

    def payoff_weights(self, x: Floats) -> Floats:
        """The weight of each coalition's payoff in each node's value."""
        blocks = (x[rows].T for rows in batches(len(x), len(self), _CELLS_AT_ONCE))
        return np.hstack([self.values(1.0 * (each < 0), 1.0 * (each > 0)) for each in blocks]).T

    @cached_property
    def _layers(self) -> list[tuple[Ints, Ints]]:
        """Unions of one depth and count of children, and those children. Parents come first."""
        children, depths = self.tree.children, {self.tree.root: 0}
        alike = defaultdict[tuple[int, int], list[int]](list)
        for node, own in children.items():
            depths |= dict.fromkeys(own, depths[node] + 1)
            alike[depths[node], len(own)].append(node)
        return [
            (np.array(nodes), np.array([children[node] for node in nodes]))
            for _, nodes in sorted(alike.items())
        ]

    def _means(
        self, factors: Numbers, signs: Numbers, rule: Callable[[int], tuple[Floats, Floats]]
    ) -> Numbers:
        tree = self.tree
        whole = np.ones((len(signs), tree.root + 1, factors.shape[2]), factors.dtype)
        whole[:, : tree.n] = factors
        for nodes, children in reversed(self._layers):
            whole[:, nodes] = whole[:, children].prod(2)
        around = np.ones_like(whole[0])
        for nodes, children in self._layers:
            own, others = whole[:, children], np.zeros_like(around[children])
            for chances, weight in zip(*rule(children.shape[1]), strict=True):
                means = np.tensordot(chances, own, 1)
                means[means == 0] = _NEARLY_ZERO
                others += weight * means.prod(1, keepdims=True) / means
            around[children] = around[nodes, None] * others
        return np.asarray(around * np.tensordot(signs, whole, 1))[:-1]


@cache
def _single_rule(children: int) -> tuple[Floats, Floats]:
    """Gauss's points, as the chances of absent and present, and their weights."""
    count = min((children + 1) // 2, math.ceil(2 * math.sqrt(children)) + 2, 32)
    roots, weights = np.polynomial.legendre.leggauss(count)
    return np.column_stack([1 - roots, 1 + roots]) / 2, weights / 2


@cache
def _double_rule(children: int) -> tuple[Floats, Floats]:
    chances, weights = _single_rule(children)
    return np.kron(chances, chances), np.kron(weights, weights)


@frozen(eq=False)
class UnionKernel(Kernel):
    """Its indices are `Nodes`. Its nugget is the same at all sizes, and no term is by size."""

    def index_covariance(self, x: Floats, indices: Any) -> Floats:
        nodes: Nodes = indices
        result = self.nugget.variance(x)[:, None] * nodes.payoff_weights(x)
        for term in self.terms:
            if isinstance(term, Product):
                result += _product_covariance(term, x, nodes)
            elif isinstance(term, Linear | Rules):
                features, variances, values = _features(term, nodes)
                result += (features(x) * variances) @ values
        return np.asarray(result)

    def index_variance(self, indices: Any) -> Floats:
        nodes: Nodes = indices
        same = np.array([1.0, 0, 0, 1])[:, None, None].repeat(nodes.tree.n, 1)
        result = np.exp(self.nugget.log_variances[0]) * nodes.variances(same)[:, 0]
        for term in self.terms:
            if isinstance(term, Product):
                frequencies, shares = term.waves()
                wave = np.exp(2 * np.outer(term.ridge, frequencies))
                both = np.exp(term.tilt)[:, None] + 0 * wave
                differ = np.exp(-np.exp(term.log_rates))[:, None]
                factors = np.array([1 / both, differ * wave, differ / wave, both])
                result += np.exp(term.level) * (nodes.variances(factors) @ shares).real
            elif isinstance(term, Linear | Rules):
                _, variances, values = _features(term, nodes)
                result += variances @ values**2
        return np.asarray(result)


def _product_covariance(term: Product, x: Floats, nodes: Nodes) -> Floats:
    differ, result = np.exp(-np.exp(term.log_rates))[:, None], np.zeros((len(nodes), len(x)))
    for rows in batches(len(x), len(nodes), _CELLS_AT_ONCE):
        when_absent, when_present = (np.where(side == x[rows].T, 1, differ) for side in (-1, 1))
        for frequency, share in zip(*term.waves(), strict=True):
            up = np.exp(term.tilt / 2 - frequency * term.ridge)[:, None]
            own = share * np.exp(term.level + x[rows] @ (term.tilt / 2 + frequency * term.ridge))
            result[:, rows] += (own * nodes.values(when_absent / up, when_present * up)).real
    return result.T


def _features(
    term: Linear | Rules, nodes: Nodes
) -> tuple[Callable[[Floats], Floats], Floats, Floats]:
    """Functions of coalitions, the variances of their weights, and their values."""
    if isinstance(term, Linear):
        members = nodes.tree.masks(range(len(nodes)))
        return np.asarray, np.exp(term.log_variances), 2.0 * members.T
    values = nodes.values(1.0 * (term.literals.T <= 0), 1.0 * (term.literals.T >= 0))
    return lambda x: holding(x, term.literals), term.variances, values.T


class OwenGoal:
    # Whole unions come and go, so a coalition's size says little, and one end is like the other.
    tuning = evolve(
        TUNING,
        size_level=-math.inf,
        size_effect_level=-math.inf,
        smooth_tilt=0.0,
        rough_tilt=0.0,
        nugget_level=-4.0,
    )

    def __init__(self, tree: Hierarchy) -> None:
        self._tree, self._nodes = tree, Nodes(tree)
        self.chosen_share = 1.0 if tree.n <= 256 else 0
        self._parents = np.full(tree.root + 1, tree.root)
        for node, children in tree.children.items():
            self._parents[children] = node

    def draw(self, count: int, rng: Generator) -> Masks:
        """A random node's coalitions, as often as they count in its value."""
        tree, rows = self._tree, np.arange(count)
        is_split, present = np.zeros((2, tree.root + 1, count), bool)
        nodes = above = rng.integers(tree.root, size=count)
        while (above != tree.root).any():
            is_split[above := self._parents[above], rows] = True
        for node, children in tree.children.items():
            coins = rng.random((len(children), count)) < rng.random(count)
            coins ^= (np.array(children)[:, None] == nodes) & (rng.random(count) < 0.5)
            present[children] = np.where(is_split[node], coins, present[node])
        return np.ascontiguousarray(present[: tree.n].T)

    def log_chances(self, masks: Masks) -> Floats:
        weights = np.abs(self._nodes.payoff_weights(signs(masks)))
        return np.asarray(np.log((weights.mean(1) / 2).clip(1e-300)))

    def kernel(self, learned: Kernel) -> Kernel:
        terms = tuple(term for term in learned.terms if isinstance(term, Product | Linear | Rules))
        levels = learned.nugget.log_variances
        return UnionKernel(terms, Nugget(np.full_like(levels, levels.mean())))

    def blocks(self, kernel: Kernel) -> list[Nodes]:
        return [self._nodes]

    def targets(self, kernel: Kernel, rng: Generator) -> list[Nodes]:
        return [self._nodes]

    def estimate(self, readings: list[Reading], total: Floats) -> Estimate:
        [(_, means, errors, gains)], n = readings, self._tree.n
        # The values add up, so a union of everyone is known.
        errors[n:] *= np.array([[len(members) < n] for members in self._tree.members[n:]])
        values = adding_up(means[:n], errors[:n], total)
        unit_noise = Estimate(values, gains[:n], total_errors=gains[n:])
        return Estimate(values, errors[:n], total_errors=errors[n:], unit_noise=unit_noise)
