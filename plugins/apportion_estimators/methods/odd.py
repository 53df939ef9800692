"""OddSHAP (Fumagalli et al., 2026).

A symmetric value depends only on the odd part of a game, so the regression takes in a few odd
Fourier terms besides the players. The paper finds them with boosted trees. Here they are found by
matching pursuit on the residuals, which needs no other library.
"""

import math
from collections.abc import Iterator

import numpy as np
from attrs import evolve, field, frozen, validators
from numpy.random import Generator

from apportion import Aggregator, Estimate, Floats, Game, Problem

from ..common import ROUNDING, batches
from ..regression.additive import Additive, regress
from ..sampling.sample import Sample
from ..sampling.spread import leverage_layers
from .base import Sampler, planned, require_symmetric

_LEADERS = 16
_MAX_TERMS = 200
_STAGES = 4

type Triple = tuple[int, ...]


@frozen(kw_only=True)
class Odd(Sampler):
    """OddSHAP: regression on complementary pairs, with the strongest three-player terms."""

    interaction_factor: int = field(default=10, validator=validators.ge(4))
    """Evaluations for each term of the regression. The players always have theirs."""

    def plan(self, problem: Problem) -> int:
        require_symmetric(problem, "OddSHAP")
        return planned(problem, paired=True)

    def sample(self, game: Game, aggregator: Aggregator, rng: Generator) -> Iterator[Estimate]:
        for _ in leverage_layers(game, aggregator, rng).rounds():
            yield self._pursue(game, Sample.of(game, aggregator))

    def _pursue(self, game: Game, sample: Sample) -> Estimate:
        additive = regress(sample)
        wanted = min((game.spent - 4 * game.n) // self.interaction_factor, _MAX_TERMS)
        triples: list[Triple] = []
        for stage in range(_STAGES):
            count = math.ceil((wanted - len(triples)) / (_STAGES - stage))
            if count <= 0 or np.abs(additive.fit.residuals).max() < ROUNDING:
                break
            triples += _strongest(game, additive, triples, count)
            additive = regress(sample, _control_variates(sample, triples))
        # Terms that were picked for matching the residuals make those look too small.
        tried = max(game.n * min(game.n, _LEADERS) ** 2 / 6, math.e * len(triples))
        luck = 2 * len(triples) * np.log(tried / max(len(triples), 1))
        optimism = np.exp(luck / max(len(sample.sizes) - game.n, 1))
        return evolve(additive, variances=additive.variances * optimism).estimate()


def _strongest(game: Game, additive: Additive, taken: list[Triple], count: int) -> list[Triple]:
    """The new triples that best match the residuals, of those with two leading players."""
    sample, n = additive.sample, game.n
    units = sample.scale / sample.scale.max()
    leaders = np.argsort(-np.abs(additive.values) @ units, kind="stable")[:_LEADERS]
    first, second = leaders[np.array(np.triu_indices(len(leaders), 1))]
    pull = game.steering_series(additive.fit.residuals * units) * additive.weights
    scores = np.zeros((len(first), n))
    for rows in batches(len(pull), n + len(first), 2**20):
        signs = 2.0 * sample.masks[rows] - 1
        scores += (signs[:, first] * signs[:, second] * pull[rows, None]).T @ signs
    found: list[Triple] = []
    for pair, third in zip(*np.divmod(np.argsort(-np.abs(scores), None), n), strict=True):
        triple = tuple(sorted({int(first[pair]), int(second[pair]), int(third)}))
        if len(triple) == 3 and triple not in taken and triple not in found:
            found.append(triple)
        if len(found) == count:
            break
    return found


def _control_variates(sample: Sample, triples: list[Triple]) -> Floats:
    """Each triple's parity, less the additive game with the same values."""
    share = sample.aggregator.size_probabilities(3) @ [1, -1, 1]
    signs = 2 * sample.masks[:, np.array(triples, int).reshape(-1, 3).T].astype(np.int8) - 1
    return np.asarray((signs.prod(1) - share * signs.sum(1)) / 2)
