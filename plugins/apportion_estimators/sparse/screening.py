"""Finds a large set of substitutes, and leaves the rest of the game to the sparse estimator.

The substitutes' game has exact values, and the rest is estimated from real payoffs. So a wrong
set costs calls, and biases nothing.
"""

from collections.abc import Generator as Yielding
from collections.abc import Iterator
from typing import Self

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from apportion import Aggregator, Estimate, Floats, Game

from .estimator import MOST_ROWS, SparseFirst, round_size, with_least_errors
from .stopping import judged, least_rows
from .substitutes import Substitutes
from .tuning import TUNING

_MOST_TESTS_PER_PLAYER = 2


@frozen
class Screening:
    """A game with no such set gets the very calls and estimates of `sparse`."""

    sparse: SparseFirst
    sets_left: int = 4

    def __call__(self, game: Game, aggregator: Aggregator, rng: Generator) -> Iterator[Estimate]:
        estimates = self.sparse(game, aggregator, rng)
        for estimate in estimates:
            if estimate.method == "sparse" and (found := self._find(game, aggregator)):
                break
            yield estimate
        else:
            return
        yield evolve(estimate, stopped_by=None)
        if resolved := (yield from self._test(game, aggregator, rng.spawn(1)[0], found)):
            yield from self._beside(resolved, game, aggregator, rng)
        elif game.remaining and not estimate.stopped_by:
            yield from estimates
        else:
            yield evolve(self.sparse.fit(game, aggregator, rng), stopped_by=estimate.stopped_by)

    def fit(self, game: Game, aggregator: Aggregator, rng: Generator) -> Estimate:
        if found := self._find(game, aggregator):
            return self._fit_beside(found, game, aggregator, rng)
        return self.sparse.fit(game, aggregator, rng)

    def _find(self, game: Game, aggregator: Aggregator) -> Substitutes | None:
        if not self.sets_left or game.spent < least_rows(game.n):
            return None
        found = Substitutes.find(game, aggregator)
        least = TUNING.screen if game.has_parts else TUNING.screen_without_parts
        if found and self._share(game, found, np.hypot(found.values, found.doubts)) > least:
            return found
        return None

    def _share(self, game: Game, found: Substitutes, part: Floats) -> float:
        """The norm of `part`, over a rough one of all of the game's values."""
        masks, payoffs = game.seen(slice(MOST_ROWS))
        usual = (payoffs - found.payoffs(masks))[masks.mean(1) >= TUNING.saturated_share]
        # Where each player is in half of the coalitions, effects have twice the payoffs' spread.
        others = 2 * (usual - usual.mean(0)) / len(usual) ** 0.5
        whole = np.vstack([found.values, found.doubts, others, *self.sparse.taken_out])
        top, bottom = (np.hypot.reduce(judged(x, game.has_parts), None) for x in (part, whole))
        return float(top / bottom) if bottom else 0.0

    def _test(
        self, game: Game, aggregator: Aggregator, rng: Generator, found: Substitutes
    ) -> Yielding[Estimate, None, Substitutes | None]:
        """Returns the set once its members are known, or None if it turns out to be no such set."""
        most = game.spent + _MOST_TESTS_PER_PLAYER * game.n
        while game.spent < most and game.remaining:
            if self._share(game, found, found.doubts) > TUNING.screened:
                tests = found.tests(rng)
            elif self._share(game, found, np.abs(found.values).max(0)[None]) > TUNING.screened:
                tests = found.checks()  # one wrong member would matter, and beliefs can be too sure
            else:
                break
            tests = tests[~game.knows(tests)][: min(round_size(game.spent), game.remaining)]
            if not len(tests):
                break
            game(tests)
            latest = Substitutes.of(game, aggregator, found.column) or self._find(game, aggregator)
            if latest is None:
                return None
            found = latest
            if game.watched:
                yield self._fit_beside(found, game, aggregator, np.random.default_rng(game.spent))
        return found

    def _beside(
        self, found: Substitutes, game: Game, aggregator: Aggregator, rng: Generator
    ) -> Iterator[Estimate]:
        rest, screened = _rest(game, found), game.spent
        for estimate in self._without(found)(rest, aggregator, rng):
            spent = game.spent
            yield _together(found, estimate, game, aggregator, screened)
            rest(game.seen(slice(spent, None))[0])  # a stopping rule's check also spends calls

    def _fit_beside(
        self, found: Substitutes, game: Game, aggregator: Aggregator, rng: Generator
    ) -> Estimate:
        estimate = self._without(found).fit(_rest(game, found), aggregator, rng)
        return _together(found, estimate, game, aggregator, game.spent)

    def _without(self, found: Substitutes) -> Self:
        sparse = evolve(self.sparse, taken_out=(*self.sparse.taken_out, found.values))
        return evolve(self, sparse=sparse, sets_left=self.sets_left - 1)


def _rest(game: Game, found: Substitutes) -> Game:
    """The game less the substitutes' own, with the coalitions so far that say much about it."""
    masks = game.seen()[0]
    is_small = masks.mean(1) < TUNING.small_share
    # A sentence alone does not act as it does in a context, and would mislead a sparse fit.
    usual = np.count_nonzero(~is_small)
    if usual <= MOST_ROWS and (game.has_parts or len(masks) > MOST_ROWS):
        masks = masks[~is_small | (is_small.cumsum() <= 1 + TUNING.small_share * usual)]
    rest = Game(
        lambda some: game(some) - found.payoffs(some),
        game.n,
        len(masks) + game.remaining,
        budget_is_default=game.budget_is_default,
        watched=game.watched,
        has_parts=game.has_parts,
    )
    rest(masks)
    return rest


def _together(
    found: Substitutes, rest: Estimate, game: Game, aggregator: Aggregator, screened: int
) -> Estimate:
    """Rows past the first `screened` gradually show the rest what the set has wrong."""
    assert rest.std_errors is not None
    own = np.hypot(found.doubts, found.differences) * (screened / game.spent) ** 0.5
    errors = np.hypot(own, np.where(np.isnan(rest.std_errors) & (own > 0), 0, rest.std_errors))
    method = f"screening, then {(rest.method or 'leverage').removeprefix('screening, then ')}"
    estimate = evolve(rest, values=rest.values + found.values, std_errors=errors, method=method)
    return with_least_errors(estimate, game, aggregator)
