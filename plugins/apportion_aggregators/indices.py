"""Interaction indices that are no semivalue's own."""

from fractions import Fraction
from math import comb

import numpy as np
from attrs import frozen

from apportion import Estimate, Game, Problem

from .dividends import DividendIndex, listed_terms

_CELLS_AT_ONCE = 2**24


@frozen
class FaithShap(DividendIndex):
    """The terms of the polynomial that best fits the game, with Shapley's weights.

    Tsai, Yeh and Ravikumar (2023).
    """

    def share(self, size: int, whole: int, order: int) -> Fraction:
        if whole <= order:
            return Fraction(whole == size)
        return Fraction(
            (-1) ** (order - size) * size * comb(order, size) * comb(whole - 1, order),
            (order + size) * comb(whole + order - 1, order + size),
        )


@frozen
class FaithBanzhaf(DividendIndex):
    """The terms of the polynomial that best fits the game, with every coalition alike.

    Tsai, Yeh and Ravikumar (2023).
    """

    def share(self, size: int, whole: int, order: int) -> Fraction:
        if whole <= order:
            return Fraction(whole == size)
        signed = (-1) ** (order - size) * comb(whole - size - 1, order - size)
        return Fraction(signed, 2 ** (whole - size))


@frozen
class ShapleyTaylor(DividendIndex):
    """Dividends below the order; the largest terms share all the rest.

    Sundararajan, Dhamdhere and Agarwal (2020).
    """

    def share(self, size: int, whole: int, order: int) -> Fraction:
        return Fraction(1, comb(whole, size)) if size == order else Fraction(whole == size)


@frozen
class Moebius(DividendIndex):
    """What each coalition earns beyond its subsets. It needs no coalition above the order."""

    def share(self, size: int, whole: int, order: int) -> Fraction:
        return Fraction(whole == size)

    def exact_calls(self, problem: Problem) -> int:
        n = problem.n
        return sum(comb(n, size) for size in range(min(problem.order, n) + 1)) + (problem.order < n)

    def exact(self, game: Game) -> Estimate:
        n, members = game.n, listed_terms(game.n, game.order)
        payoffs, step = [], _CELLS_AT_ONCE // n + 1
        for start in range(0, len(members), step):
            masks = np.zeros((len(some := members[start : start + step]), n), bool)
            for mask, term in zip(masks, some, strict=True):
                mask[list(term)] = True
            payoffs.append(game(masks))
        dividends = np.concatenate(payoffs) - game.ends()[0]
        # Player by player, each coalition that holds it loses what it has without it.
        rows = {term: row for row, term in enumerate(members)}
        steps: list[list[tuple[int, int]]] = [[] for _ in range(n)]
        for row, term in enumerate(members[n:], n):
            for at, player in enumerate(term):
                steps[player].append((row, rows[term[:at] + term[at + 1 :]]))
        for pairs in filter(None, steps):
            holding, without = np.transpose(pairs)
            dividends[holding] -= dividends[without]
        return self._estimate(game, dividends[:n], members, dividends)
