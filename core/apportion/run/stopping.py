"""Rules that end a run when its estimate is good enough, and the trace that they read."""

import numpy as np
from attrs import evolve

from ..config.settings import Settings, Stop
from ..contracts import Estimate, Floats
from ..game.game import Game
from ..game.sampling import coalitions_of_size, with_complements
from ..game.uncertainty import Z_95
from ..result.metrics import Checkpoint
from .finishing import errors_of

_BURN_IN_PER_PLAYER = 4
_CHECK_GROWTH = 1.1  # closer checks share so many samples that their rankings must agree
_FRESH_SHARE = 0.25
_RULES = ("std_error", "top_k", "rank_correlation")


class Watcher:
    """Looks at estimates along the way.

    Of many looks, one will pass a rule by luck, and an adaptive estimator looks only where it
    expects to learn. So a rule must hold twice, with a round of random coalitions in between.
    """

    def __init__(self, game: Game, settings: Settings, *, adaptive: bool) -> None:
        self._game, self._stop, self._keeps_trace = game, settings.stop or Stop(), settings.trace
        self._adaptive, self._seed = adaptive, settings.seed
        self._columns = slice(1) if game.has_parts else slice(None)
        self._history: list[Checkpoint] = []
        self._candidate: Checkpoint | None = None
        """The last check, if a rule held there."""

    @property
    def is_due(self) -> bool:
        last = self._history[-1].evaluations if self._history else 0
        return self._game.watched and self._game.spent >= _CHECK_GROWTH * last

    def check(self, estimate: Estimate) -> str | None:
        """The rule that ends the run now, if any."""
        if self._stop.reads_estimates:
            estimate = self._with_unseen_effects(estimate)
        self._history.append(latest := self._checkpoint(estimate))
        rule, candidate = self._rule_that_holds(estimate), self._candidate
        # A ranking that agrees with the last one has just been through a round of its own.
        is_tested = rule == "rank_correlation" and not self._adaptive
        if is_tested or (rule and candidate and not _has_jumped(candidate, latest)):
            return rule
        self._candidate = latest if rule and self._draw_fresh_round() else None
        return None

    def close(self, final: Estimate, reason: str) -> Estimate:
        """The final estimate, with the errors that a rule saw if one ended the run."""
        if reason in _RULES:
            return self._with_unseen_effects(final)
        if self._keeps_trace:
            earlier = [check for check in self._history if check.evaluations < self._game.spent]
            self._history = [*earlier, self._checkpoint(final)]
        return final

    def trace(self) -> tuple[Checkpoint, ...]:
        return tuple(self._history) if self._keeps_trace else ()

    def _with_unseen_effects(self, estimate: Estimate) -> Estimate:
        """By the rule of three, m coalitions can miss an effect that 3 in m of all have.

        It is taken to be as large as the payoffs' range, and moves a value by chance times size.
        """
        game = self._game
        if game.closed_form and not errors_of(estimate).any():
            return estimate
        chance = 3 / game.spent * (1 - game.spent / 2**game.n)
        errors = np.hypot(errors_of(estimate), chance * game.payoff_range())
        return evolve(estimate, std_errors=errors)

    def _draw_fresh_round(self) -> bool:
        """For an adaptive estimator, pairs of any size. False if the budget has no room."""
        game, rng = self._game, np.random.default_rng([self._seed, self._game.spent])
        pairs = int(_FRESH_SHARE * game.spent / 2) + 1
        if self._adaptive:
            if game.remaining < 4 * pairs:
                return False
            masks = coalitions_of_size(rng, game.n, rng.integers(1, game.n, pairs, endpoint=True))
            game(with_complements(masks))
        return True

    def _checkpoint(self, estimate: Estimate) -> Checkpoint:
        values, errors = estimate.values[:, self._columns], errors_of(estimate)[:, self._columns]
        summary = values[:, 0] if values.shape[1] == 1 else np.abs(values).mean(1)
        return Checkpoint(self._game.spent, summary, errors.mean(1))

    def _rule_that_holds(self, estimate: Estimate) -> str | None:
        """An unknown error never satisfies a rule."""
        stop, n, (*earlier, latest) = self._stop, self._game.n, self._history
        if latest.evaluations < (_BURN_IN_PER_PLAYER * n if stop.burn_in is None else stop.burn_in):
            return None
        if stop.std_error and (errors_of(estimate)[:, self._columns] <= stop.std_error).all():
            return "std_error"
        if stop.top_k and n > 1 and _top_is_settled(latest, min(int(stop.top_k), n - 1)):
            return "top_k"
        agreement = _rank_correlation(earlier[-1].values, latest.values) if earlier else -1
        if stop.rank_correlation and agreement >= stop.rank_correlation - 1e-12:
            return "rank_correlation"
        return None


def _has_jumped(before: Checkpoint, after: Checkpoint) -> bool:
    """Whether values moved by more than the earlier errors allowed for."""
    moves = np.abs(after.values - before.values) / np.maximum(before.std_errors, 1e-300)
    return bool(moves.max() > 1 + np.sqrt(2 * np.log(2 * len(moves))))


def _top_is_settled(check: Checkpoint, k: int) -> bool:
    sizes, errors = np.abs(check.values), check.std_errors
    top, rest = np.split(np.argsort(-sizes), [k])
    return all(
        (sizes[player] - sizes[rest] > Z_95 * np.hypot(errors[player], errors[rest])).all()
        for player in top
    )


def _rank_correlation(before: Floats, after: Floats) -> float:
    """Spearman's. Values that are all equal have no ranking to agree on."""
    first, second = _centred_ranks(before), _centred_ranks(after)
    scale = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / scale) if scale else -1.0


def _centred_ranks(values: Floats) -> Floats:
    # Rounding keeps noise in the last bits from ranking equal values.
    scaled = np.round(values / (np.abs(values).max() or 1), 10)
    _, groups, counts = np.unique(scaled, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[groups]
    return np.asarray(ranks - ranks.mean())
