"""What follows from an aggregator's size probabilities."""

import numpy as np

from ..contracts import Aggregator, Estimate, Floats, Masks
from ..errors import ConfigError

MAX_NODES = 16  # beyond this the moment matrix of `mixing_rule` is too ill-conditioned


def log_binomials(n: int) -> Floats:
    """log C(n, k) for k = 0 .. n, at any n."""
    k = np.arange(1, n + 1)
    return np.concatenate([[0.0], np.cumsum(np.log((n - k + 1) / k))])


def is_efficient(aggregator: Aggregator, n: int) -> bool:
    """Whether values add up to v(all) - v(empty), as only Shapley's do."""
    return bool(np.abs(np.asarray(aggregator.size_probabilities(n)) * n - 1).max() < 1e-9)


def all_coalitions(n: int, start: int = 0, stop: int | None = None) -> Masks:
    """Rows `start` to `stop` of the full table, where bit i of a row's number is player i."""
    numbers = np.arange(start, 2**n if stop is None else min(stop, 2**n), dtype="<u8")
    octets = numbers.view(np.uint8).reshape(-1, 8)[:, : (n + 7) // 8]
    bits = np.unpackbits(octets.ravel(), bitorder="little").reshape(len(numbers), -1)
    return bits[:, :n].view(bool)


def mixing_rule(aggregator: Aggregator, nodes: int = MAX_NODES) -> tuple[Floats, Floats]:
    """A Gauss rule (t, weights) for the law of t, the chance that each other player is present.

    Size probabilities are the moments of that law in the Bernstein basis. The rule's nodes are
    the eigenvalues of multiplication by t (Golub and Welsch, 1969). It is exact up to degree
    2 * nodes - 1, and has fewer nodes if the law has fewer points: one, for Banzhaf.
    """
    degree = min(nodes, MAX_NODES) - 1
    own, index = log_binomials(degree), np.arange(degree + 1)

    def moments(power: int) -> Floats:
        """E[t ** power * B_i(t) * B_j(t)]."""
        top, size = 2 * degree + power, index[:, None] + index + power
        chances = np.asarray(aggregator.size_probabilities(top + 1))
        return np.asarray(np.exp(own[:, None] + own - log_binomials(top)[size]) * chances[size])

    gram = moments(0)
    spread, axes = np.linalg.eigh(gram)
    kept = spread > 1e-13 * spread[-1]
    basis = axes[:, kept] / np.sqrt(spread[kept])
    t, vectors = np.linalg.eigh(basis.T @ moments(1) @ basis)
    t, weights = t.clip(0, 1), (gram.sum(0) @ basis @ vectors) ** 2
    rebuilt = weights @ (np.exp(own) * t[:, None] ** index * (1 - t[:, None]) ** index[::-1])
    if not np.allclose(rebuilt, aggregator.size_probabilities(degree + 1), atol=1e-6):
        raise ConfigError(
            "This estimator needs an aggregator whose size probabilities are one mixture of "
            "binomials at every n, and this aggregator's are not."
        )
    return t, weights / weights.sum()


def exact_estimate(table: Floats, aggregator: Aggregator, order: int = 1) -> Estimate:
    """Exact values from the (2 ** n, k) payoffs of `all_coalitions(n)`.

    A coalition's weight in an index depends only on its size and on how many of the index's
    players it holds. So each index is a signed sum of a few weighted sums over members.
    """
    n, k = len(table).bit_length() - 1, table.shape[1]
    sizes = np.bitwise_count(np.arange(2**n, dtype=np.uint32))

    def weighted(by_size: Floats) -> Floats:
        product: Floats = table - table[0]
        product *= by_size[sizes][:, None]
        return product

    weight = np.pad(_coalition_weights(aggregator, n), 1)
    inside, outside = weight[:-1], weight[1:]
    values = _member_sums(weighted(inside + outside)) - weighted(outside).sum(0)
    if order == 1:
        return Estimate(values, np.zeros_like(values))

    pairs = np.zeros((n, n, k))
    if n > 1:
        weight = np.pad(_coalition_weights(aggregator, n - 1), 2)
        both, one, neither = weight[:-2], weight[1:-1], weight[2:]
        alone = _member_sums(weighted(one + neither))
        pairs += weighted(neither).sum(0) - alone - alone[:, None]
        together = weighted(both + 2 * one + neither)
        for player in reversed(range(1, n)):
            absent, present = together.reshape(2, -1, k)
            shared = _member_sums(present)
            pairs[player, :player] += shared
            pairs[:player, player] += shared
            together = absent + present
        pairs[np.diag_indices(n)] = 0
    return Estimate(values, np.zeros_like(values), pairs, np.zeros_like(pairs))


def noise_gain(aggregator: Aggregator, n: int, order: int = 1) -> float:
    """The standard deviation of an exact index when each payoff has unit noise of its own."""
    others = n - order + 1
    squares = _coalition_weights(aggregator, others) @ aggregator.size_probabilities(others)
    return float(np.sqrt(2**order * squares))


def top_order_terms(table: Floats) -> Floats:
    """The n + 1 Walsh coefficients of highest order, scaled so that unit noise has variance 1.

    Noise shows in every coefficient alike, and a game's own effects least in these.
    """
    parity = 1 - 2.0 * (np.bitwise_count(np.arange(len(table), dtype=np.uint32)) % 2)
    signed = (table - table[0]) * parity[:, None]
    total = signed.sum(0)
    return np.asarray(np.vstack([total, total - 2 * _member_sums(signed)]) / len(table) ** 0.5)


def _coalition_weights(aggregator: Aggregator, n: int) -> Floats:
    return np.asarray(aggregator.size_probabilities(n) * np.exp(-log_binomials(n - 1)))


def _member_sums(table: Floats) -> Floats:
    """For each player, the sum of the rows that hold it. Folding makes this linear in the table."""
    sums = []
    while len(table) > 1:
        absent, present = table.reshape(2, -1, table.shape[1])
        sums.append(present.sum(0))
        table = absent + present
    return np.array(sums[::-1])
