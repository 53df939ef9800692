"""The Owen value (1977), and for nested unions the Winter value (1989).

Players join in a random order in which each union stays together. So the children of a union
play a game among themselves, in which every union that does not hold them is whole or absent.
"""

from typing import ClassVar

import numpy as np
from attrs import frozen

from apportion import (
    ConfigError,
    Estimate,
    Floats,
    Game,
    Hierarchy,
    Masks,
    Problem,
    all_coalitions,
    exact_estimate,
    log_binomials,
)

from .values import Shapley

_CELLS_AT_ONCE = 2**24


@frozen
class OwenValue:
    """Shapley values among `unions`, then within each, to any depth."""

    follows_unions: ClassVar[bool] = True
    """Tells estimators that this is the value of random orders that keep each union together."""

    def exact_calls(self, problem: Problem) -> int:
        if not problem.unions:
            raise ConfigError(
                "The Owen value needs `unions`, and this input has none of its own. Without "
                "unions it is the Shapley value."
            )
        tree = Hierarchy.of(problem.unions, problem.n)
        contexts, count = {tree.root: 1}, 2
        for node, children in tree.children.items():
            # With all or none of the children, a coalition belongs to the game one level up.
            count += contexts[node] * (2 ** len(children) - 2)
            contexts |= dict.fromkeys(children, contexts[node] * 2 ** (len(children) - 1))
        return count

    def exact(self, game: Game) -> Estimate:
        tree, n = Hierarchy.of(game.unions, game.n), game.n
        values, gains = np.zeros((2, tree.root, len(game.ends()[0])))
        waiting = [(tree.root, np.zeros((1, n), bool), np.ones(1))]
        while waiting:
            node, contexts, chances = waiting.pop()
            blocks = tree.masks(children := tree.children[node])
            table = _mean_table(game, blocks, contexts, chances)
            values[children] = exact_estimate(table, Shapley()).values
            by_size = np.exp(-log_binomials(len(children) - 1)) / len(children)
            gains[children] = np.sqrt(2 * (chances @ chances) * by_size.mean())
            for at, child in enumerate(children):
                if child in tree.children:
                    siblings = all_coalitions(len(children))
                    siblings = siblings[~siblings[:, at]]
                    joined = (contexts[:, None] | siblings @ blocks).reshape(-1, n)
                    weights = np.outer(chances, by_size[siblings.sum(1)]).ravel()
                    waiting.append((child, joined, weights))
        unit_noise = Estimate(values[:n], gains[:n], total_errors=gains[n:])
        return Estimate(values[:n], total_errors=0 * gains[n:], unit_noise=unit_noise)


def _mean_table(game: Game, blocks: Masks, contexts: Masks, chances: Floats) -> Floats:
    """The payoff of each coalition of `blocks`, as a mean over who else is present."""
    rows, pieces = max(1, _CELLS_AT_ONCE // game.n), []
    for start in range(0, 2 ** len(blocks), rows):
        inside = all_coalitions(len(blocks), start, start + rows) @ blocks
        step, sums = max(1, rows // len(inside)), []
        for at in range(0, len(contexts), step):
            masks = contexts[at : at + step, None] | inside
            payoffs = game(masks.reshape(-1, game.n)).reshape(*masks.shape[:2], -1)
            sums.append(np.tensordot(chances[at : at + step], payoffs, 1))
        pieces.append(np.sum(sums, axis=0))
    return np.concatenate(pieces)
