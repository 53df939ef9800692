"""Sparse fits for a game's first calls, which then give way to a general estimator."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from apportion import Aggregator, Estimate, Floats, Game, Masks

from ..sampling.bounds import with_bounded_errors
from .design import may_lack_a_member, propose, splitting
from .errors import estimate_of
from .fit import SparseFit, fit_to
from .stopping import Progress, least_rows, usual_rows
from .tuning import TUNING

MIN_PLAYERS = 20
MOST_ROWS = 256
_MOST_CELLS = 2**24  # outputs * rows * (rows + players): a sweep's largest arrays
_MOST_WORK = 2**31  # that times rows: a sweep's arithmetic
_NEGLIGIBLE = 0.01


class General(Protocol):
    def __call__(
        self, game: Game, aggregator: Aggregator, rng: Generator
    ) -> Iterator[Estimate]: ...

    def fit(self, game: Game, aggregator: Aggregator, rng: Generator) -> Estimate: ...


@frozen
class SparseFirst:
    """No round depends on the budget, so a larger budget extends a smaller one's sample."""

    general: Callable[[], General]
    """It is made only if a run gets that far."""
    taken_out: tuple[Floats, ...] = ()
    """The values of each set of substitutes that was subtracted from the game."""

    def __call__(self, game: Game, aggregator: Aggregator, rng: Generator) -> Iterator[Estimate]:
        if _capacity(game) < least_rows(game.n):
            yield from self.general()(game, aggregator, rng)
            return
        earlier = None
        for estimate, is_tested in self._estimates(game, aggregator, rng):
            progress = Progress.of(estimate, game.spent, game.has_parts, self.taken_out)
            if game.budget_is_default and is_tested and progress.bears_out(earlier):
                yield evolve(estimate, stopped_by="settled")
                return
            yield estimate
            earlier = progress

    def fit(self, game: Game, aggregator: Aggregator, rng: Generator) -> Estimate:
        rows = min(game.spent, _capacity(game))
        if rows < min(game.spent, least_rows(game.n)):
            return self.general().fit(game, aggregator, rng)
        chosen = 2 + rng.spawn(1)[0].choice(game.spent - 2, rows - 2, replace=False)
        fit = fit_to(*game.seen(np.r_[0, 1, np.sort(chosen)]), aggregator, has_parts=game.has_parts)
        sparse = self._estimate(fit, game, aggregator)
        if game.spent <= (handover := _handover(game, sparse)):
            return sparse
        return _blend(sparse, self.general().fit(game, aggregator, rng), game, handover)[0]

    def _estimates(
        self, game: Game, aggregator: Aggregator, rng: Generator
    ) -> Iterator[tuple[Estimate, bool]]:
        """Each with whether the rules that it rests on have been tested."""
        # The general estimator gets `rng` unused, and so draws what it would have drawn alone.
        own = rng.spawn(1)[0]
        drafts, capacity = _fit_to_drafts(game, aggregator, own), _capacity(game)

        def refit() -> SparseFit | None:
            masks, payoffs = game.seen(slice(capacity))
            return fit_to(masks, payoffs, aggregator, has_parts=game.has_parts, drafts=drafts)

        game(splitting(game.n, 0, TUNING.opening, own)[: game.remaining])
        while True:
            fit = refit()
            sparse, seen = self._estimate(fit, game, aggregator), game.seen()[0]
            rules = fit.model.strong_rules() if fit else []
            yield sparse, not any(may_lack_a_member(rule, seen) for rule in rules)
            if not game.remaining:
                return
            if (left := _handover(game, sparse) - game.spent) > 0:
                count = min(round_size(game.spent), left, game.remaining)
                game(_next_round(fit, seen, count, own))
            elif game.has_parts or game.spent > 1.5 * game.n or (paired := game.knows(~seen)).all():
                break
            else:  # The search found little, and the general estimators learn most from pairs.
                game(~seen[~paired][: game.remaining])

        share, handover, rows = 1.0, game.spent, game.spent
        for general in self.general()(_watched_if_default(game), aggregator, rng):
            if share > _NEGLIGIBLE and rows < min(game.spent, capacity):
                sparse, rows = self._estimate(refit(), game, aggregator), game.spent
            estimate, share = _blend(sparse, general, game, handover)
            yield estimate, True

    def _estimate(self, fit: SparseFit | None, game: Game, aggregator: Aggregator) -> Estimate:
        estimate = estimate_of(fit, (game.n, len(game.ends()[0])), self.taken_out)
        return with_least_errors(estimate, game, aggregator)


def with_least_errors(estimate: Estimate, game: Game, aggregator: Aggregator) -> Estimate:
    """A floor for smooth games that seem to fit perfectly. A model's tokens never do."""
    return estimate if game.has_parts else with_bounded_errors(estimate, game, aggregator)


def _capacity(game: Game) -> int:
    """The most rows that a sparse fit holds."""
    rows, outputs = np.arange(MOST_ROWS + 1), len(game.ends()[0])
    cells = outputs * rows * (rows + game.n)
    return int(rows[(cells <= _MOST_CELLS) & (cells * rows <= _MOST_WORK)].max())


def _handover(game: Game, sparse: Estimate) -> int:
    """The rows after which the general estimator chooses better coalitions."""
    n = game.n
    if game.has_parts or Progress.of(sparse, game.spent, False).is_clear(TUNING.promising):
        rows = TUNING.late_handover * n
    else:
        rows = min(max(n / 2, usual_rows(n)), TUNING.search_rows * math.log2(n))
    return min(math.ceil(rows), _capacity(game))


def _watched_if_default(game: Game) -> Game:
    """An estimator that nobody watches gives one estimate, too late to stop on."""
    if game.watched or not game.budget_is_default:
        return game
    view = Game(game, game.n, game.budget, watched=True, has_parts=game.has_parts)
    view(game.seen()[0])
    return view


def round_size(rows: int) -> int:
    return max(2, math.ceil(TUNING.growth * rows))


def _next_round(fit: SparseFit | None, seen: Masks, count: int, rng: Generator) -> Masks:
    if fit is None:
        return splitting(seen.shape[1], len(seen) - 2, count, rng)
    return propose(fit.model, count, rng)


def _fit_to_drafts(game: Game, aggregator: Aggregator, rng: Generator) -> SparseFit | None:
    """The same search on drafts, until they are clear or have cost a few real calls."""
    n, cost = game.n, game.draft_cost
    if cost is None or cost > TUNING.dearest_draft:
        return None
    most = min(TUNING.calls_for_drafts / max(cost, 1e-9), TUNING.most_drafts, _capacity(game))
    masks = np.vstack([game.seen(slice(2))[0], splitting(n, 0, least_rows(n), rng)])
    drafts = game.draft(masks)
    while fit := fit_to(masks, drafts, aggregator, has_parts=game.has_parts):
        progress = Progress.of(estimate_of(fit, fit.values.shape), len(masks), game.has_parts)
        if len(masks) >= most or progress.is_clear(TUNING.draft_slack):
            break
        more = propose(fit.model, 2 * round_size(len(masks)), rng)
        masks, drafts = np.vstack([masks, more]), np.vstack([drafts, game.draft(more)])
    return fit


def _blend(
    sparse: Estimate, general: Estimate, game: Game, handover: int
) -> tuple[Estimate, float]:
    """Weigh two estimates by their errors, with one share for all outputs, and return that too.

    They come from the same rows, so their errors do not cancel, and the better gets more than its
    precision alone would earn. The general one fades in, as its first errors are untested.
    """
    errors = np.array([sparse.std_errors, general.std_errors])
    sizes = np.hypot.reduce(np.nan_to_num(errors[:, :, :1] if game.has_parts else errors), (1, 2))
    if game.is_full or not sizes[0]:
        return general, float(not game.is_full)
    if np.isnan(errors[1]).all():
        return sparse, 1.0
    favour = TUNING.favour if game.has_parts else 1
    weights = (sizes[::-1] * [favour, 1] / sizes.max()) ** TUNING.sharpness
    weights *= handover, game.spent - handover
    share = float(weights[0] / weights.sum())
    if share <= _NEGLIGIBLE:
        return general, share
    values = share * sparse.values + (1 - share) * general.values
    errors = np.where(np.isnan(errors), errors[::-1], errors)
    mixed = share * errors[0] + (1 - share) * errors[1]
    return Estimate(values, mixed, method=f"sparse and {general.method or 'leverage'}"), share
