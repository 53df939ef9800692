"""Exact Shapley values for K nearest neighbours (Jia et al., 2019, arXiv 1908.08619).

For each test row, each of a subset's K nearest rows casts 1/K of a vote. Whether the j-th nearest
row votes is a small game in which the nearer rows are all alike, so its values have a closed form.
One sort and a running sum add those games up.
"""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from apportion import (
    Aggregator,
    ConfigError,
    Estimate,
    Evaluator,
    Floats,
    Ints,
    Masks,
    Task,
    is_efficient,
    require,
)

from .models import has_classes, last_step
from .training_data import TRAINING_DATA, Dataset, training_data_of

_DISTANCES_AT_ONCE = 2**18
_FEWEST_ROWS_AT_ONCE = 16
_NARROW = 16  # columns. Up to here, differences are about as quick as dot products, and exact.


def is_plain_vote(model: Any) -> bool:
    neighbors = require("sklearn.neighbors", "tabular")
    return type(model) is neighbors.KNeighborsClassifier and model.weights in ("uniform", None)


@frozen(eq=False, slots=False)
class NeighbourGame:
    """The share of the votes that go to the right label, or minus the squared error."""

    train: Dataset
    test: Dataset
    owners: Ints
    k: int
    metric: dict[str, Any]
    has_classes: bool
    """Targets are the classes' numbers, or else amounts less the training mean."""

    def __call__(self, masks: Masks) -> Floats:
        empty, grand = ~masks.any(1), masks.all(1)
        payoffs = np.where(grand, self._whole[1], self._base)
        if len(others := np.flatnonzero(~empty & ~grand)):
            payoffs[others] = 0
            for order, wanted in self._rankings():
                for at in others:
                    present = masks[at, self.owners][order]
                    voters = order[present].reshape(len(order), -1)[:, : self.k]
                    payoffs[at] += self._payoff(self.train.targets[voters], wanted)
        return payoffs

    def closed_form(self, aggregator: Aggregator, order: int) -> Estimate | None:
        if order > 1 or not is_efficient(aggregator, len(self.owners)):
            return None
        values = self._whole[0][:, None]
        return Estimate(values, np.zeros_like(values), method="knn")

    def seconds(self, subsets: int) -> float:
        """A rough time, from a few test rows."""
        few = evolve(self, test=Dataset(*self.test.take(np.arange(min(32, len(self.test))))))
        players, started = self.owners.max() + 1, time.perf_counter()
        few(np.ones((1, players), bool))
        once = time.perf_counter() - started
        few(np.tile(np.arange(players) % 2 == 0, (4, 1)))
        each = (time.perf_counter() - started - once) / 4
        return (once + each * (subsets - 2)) * len(self.test) / len(few.test)

    @property
    def _base(self) -> float:
        return self._payoff(np.zeros((len(self.test), 0)), self.test.targets[:, None])

    @cached_property
    def _whole(self) -> tuple[Floats, float]:
        """Each row's Shapley value, and the payoff of all rows."""
        values, grand = np.zeros(len(self.train)), 0.0
        by_rank: Floats
        for order, wanted in self._rankings():
            ranked = self.train.targets[order]
            grand += self._payoff(ranked[:, : self.k], wanted)
            if self.has_classes:
                by_rank = _single_votes(ranked == wanted, self.k) / self.k
            else:
                votes: Floats = ranked / self.k
                by_rank = _single_votes(votes * (2 * wanted - votes), self.k)
                by_rank = by_rank - 2 * _pairs_of_votes(votes, self.k)
            values += np.bincount(order.ravel(), by_rank.ravel(), len(values))
        return values / len(self.test), grand

    def _payoff(self, votes: Floats, wanted: Floats) -> float:
        if self.has_classes:
            return float((votes == wanted).sum() / self.k / len(self.test))
        return -float(((votes.sum(1, keepdims=True) / self.k - wanted) ** 2).sum() / len(self.test))

    def _rankings(self) -> Iterator[tuple[Ints, Floats]]:
        """For a block of test rows: the training rows from near to far, and the right answers."""
        from sklearn.metrics import pairwise_distances

        n = len(self.train)
        step = max(_FEWEST_ROWS_AT_ONCE, _DISTANCES_AT_ONCE // n)
        positions, low_bits = np.arange(n), (1 << n.bit_length()) - 1
        for start in range(0, len(self.test), step):
            block = slice(start, start + step)
            found = pairwise_distances(self.test.inputs[block], self.train.inputs, **self.metric)
            # Floats of one sign sort as their bits do. With its position in a distance's last
            # bits, a plain sort gives the order, and a tie goes to the earlier row.
            keys = np.abs(found, dtype=np.float64).view(np.int64)
            keys &= ~low_bits
            keys |= positions
            keys.sort(axis=1)
            keys &= low_bits
            yield keys, self.test.targets[block, None]


def _from_farther(amounts: Floats) -> Floats:
    """For each rank, the sum over the later ones."""
    sums = np.zeros_like(amounts)
    np.cumsum(amounts[:, :0:-1], axis=1, out=sums[:, :-1][:, ::-1])
    return sums


def _single_votes(worth: Any, k: int) -> Floats:
    """The values of the game in which each row that votes adds its `worth`."""
    rank = np.arange(1.0, worth.shape[1] + 1)
    own = np.minimum(k, rank) / rank
    crowding = ((rank <= k) - own) / np.maximum(rank - 1, 1)
    return np.asarray(worth * own + _from_farther(worth * crowding))


def _pairs_of_votes(votes: Floats, k: int) -> Floats:
    """The same where each two rows that vote add their product. The farther one's rank counts."""
    rank = np.arange(1.0, votes.shape[1] + 1)
    room = np.minimum(k, rank) - 1
    own = room * (room + 1) / (2 * rank * np.maximum(rank - 1, 1))
    crowding = np.where(rank > k, -2 * own, 0) / np.maximum(rank - 2, 1)
    nearer = votes.cumsum(1) - votes
    as_member = votes * (nearer * own + _from_farther(votes * (own - crowding)))
    return np.asarray(as_member + _from_farther(votes * nearer * crowding))


@frozen(kw_only=True)
class Neighbours:
    """The vote of each test row's nearest training rows, for the partitioner `training_data`."""

    model: Any = None
    """It may end a pipeline. Any but a nearest-neighbour model stands for 5 neighbours."""
    test: Any = field(repr=False)
    """A pair (X, y)."""

    def prepare(self, task: Task) -> Evaluator:
        partition, test = training_data_of(task, self.test)
        train, by_class = partition.train, has_classes(self.model, partition.train)
        model, inputs = last_step(self.model, train, test)
        if not (hasattr(model, "kneighbors") and hasattr(model, "weights")):
            model = require("sklearn.neighbors", "tabular").KNeighborsClassifier()
        if model.weights not in ("uniform", None):
            raise ConfigError('method="knn" needs weights="uniform". Use method="refit".')
        try:
            check_array = require("sklearn.utils", "tabular").check_array
            own, other = (check_array(x, accept_sparse="csr", dtype=np.float64) for x in inputs)
        except (TypeError, ValueError) as error:
            raise ConfigError(
                "Distances need numbers with none missing. Pass a pipeline that encodes, imputes "
                f"and scales the columns: {error}"
            ) from error
        targets = np.concatenate([np.ravel(part.targets) for part in (train, test)])
        if by_class:
            targets = np.unique(targets, return_inverse=True)[1].astype(np.int32)
        else:
            targets = targets.astype(float) - targets[: len(train)].astype(float).mean()
        game = NeighbourGame(
            Dataset(own, targets[: len(train)]),
            Dataset(other, targets[len(train) :]),
            partition.owners,
            int(model.n_neighbors),
            _metric(model, own, other),
            by_class,
        )
        payoff = "the share of the right label among" if by_class else "minus the squared error of"
        by_row = np.array_equal(partition.owners, np.arange(len(train)))
        return Evaluator(
            game,
            cheap=True,
            closed_form=game.closed_form if by_row else None,
            subject=TRAINING_DATA,
            notes=[f"The score is {payoff} each test row's {game.k} nearest training rows."],
        )


def _metric(model: Any, *inputs: Any) -> dict[str, Any]:
    metric = {"metric": model.metric, **(model.metric_params or {})}
    if model.metric == "minkowski":
        metric.setdefault("p", model.p)
        if len(metric) == 2 and metric["p"] in (1, 2):
            metric = {"metric": "manhattan" if metric["p"] == 1 else "euclidean"}
    if metric == {"metric": "euclidean"} and all(isinstance(x, np.ndarray) for x in inputs):
        # Dot products lose the distances between rows that lie far from zero, as dates do.
        own = inputs[0]
        is_far = np.abs(own.mean(0)).max() > 100 * own.std(0).max()
        return {"metric": "sqeuclidean"} if own.shape[1] <= _NARROW or is_far else metric
    return metric
