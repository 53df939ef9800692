"""What the core does to every estimator's estimates."""

from typing import Any

import numpy as np
from attrs import evolve

from ..contracts import Aggregator, Estimate, Floats, Masks
from ..errors import ConfigError
from ..extra_contracts import Terms
from ..game.game import Game
from ..game.semivalues import is_efficient, noise_gain

_MAX_PLAYERS_CHECKED = 1000


def complete(estimate: Any, game: Game) -> Estimate:
    """A checked copy, with NaN for unknown errors. A bare array stands for its values."""
    if not isinstance(estimate, Estimate):
        estimate = Estimate(estimate)
    shape: tuple[int, ...] = (game.n, len(game.ends()[0]))

    def shaped(name: str, shape: tuple[int, ...]) -> Floats:
        given = getattr(estimate, name)
        array = np.full(shape, np.nan) if given is None else np.array(given, float)
        if array.shape != shape and (*array.shape, 1) != shape:
            raise ConfigError(f"The estimator gave {name} of shape {array.shape}, not {shape}.")
        if name in ("values", "interactions") and not np.isfinite(array).all():
            raise ConfigError(f"The estimator gave {name} that are missing or not finite.")
        return array.reshape(shape)

    shapes = {"values": shape, "std_errors": shape}
    if (
        game.order > 1
        and estimate.terms is None
        and (estimate.interactions is None or game.order > 2)
    ):
        raise ConfigError(f"The estimator gave no interactions or terms of order {game.order}.")
    if estimate.total_errors is not None:
        shapes["total_errors"] = (len(game.unions), shape[1])
    if game.order == 2 and estimate.terms is None:
        shapes |= dict.fromkeys(("interactions", "interaction_errors"), (game.n, *shape))
    arrays = {name: shaped(name, shape) for name, shape in shapes.items()}
    terms = estimate.terms if game.order > 1 else None
    if terms is not None:
        members = [tuple(sorted(map(int, term))) for term in terms.members]
        terms = Terms(members, *(np.reshape(each, (-1, shape[1])) for each in terms[1:]))
        if len(terms.values) != len(members) or not np.isfinite(terms.values).all():
            raise ConfigError("The estimator gave terms whose values are missing or not finite.")
    checked = {"interactions": None, "interaction_errors": None, **arrays, "terms": terms}
    completed: Estimate = evolve(estimate, **checked)
    return completed


def errors_of(estimate: Estimate) -> Floats:
    assert estimate.std_errors is not None, "only completed estimates get here"
    return estimate.std_errors


def add_up(estimate: Estimate, game: Game, semivalue: Aggregator | None) -> Estimate:
    """Make Shapley values sum to v(all) - v(empty), moving the least certain ones most.

    Every output gets the same shares, so that the parts of an answer still add up.
    """
    if semivalue is None or not is_efficient(semivalue, game.n):
        return estimate
    empty, grand = game.ends()
    errors, gap = errors_of(estimate), grand - empty - estimate.values.sum(0)
    if not errors.any() and (np.abs(gap) <= 1e-6 * np.abs(estimate.values).sum(0)).all():
        return estimate
    known = np.nan_to_num(errors)
    shares = ((known / known.max()) ** 2).sum(1) if known.any() else np.ones(game.n)
    shift = np.outer(shares / shares.sum(), gap)
    moved = np.abs(shift) > 1e-9 * np.abs(estimate.values).sum(0)
    errors = np.where(moved, np.maximum(errors, np.abs(shift)), errors)
    return evolve(estimate, values=estimate.values + shift, std_errors=errors)


def has_blind_spot(masks: Masks) -> bool:
    """Whether some two players are never both present, never both absent, or never the one
    without the other, although the sample is large enough to show each.

    A table that was cut short in binary order is like that. A fit cannot know its error there.
    Twins, which always come and go together, do not count: a fit widens their errors itself.
    """
    n = masks.shape[1]
    if not 2 < n <= _MAX_PLAYERS_CHECKED:
        return False
    present, others = masks[masks.any(1) & ~masks.all(1)].astype(np.float32), ~np.eye(n, dtype=bool)
    absent = 1 - present
    alone = present.T @ absent
    twins = (alone == 0) & (alone.T == 0)
    for counts, checked in (
        (present.T @ present, others),
        (absent.T @ absent, others),
        (alone, others & ~twins),
    ):
        if not counts[checked].all() and counts[others].mean() > 8 + 2 * np.log(n):
            return True
    return False


def with_noise_of_the_sample(estimate: Estimate, game: Game, noise: Floats) -> Estimate:
    """An estimator may take noise for structure. But a value is a difference of two means, and a
    pair's of four, so it cannot be surer than the noise of so many coalitions allows."""
    least = 2 * np.nan_to_num(noise) * np.sqrt((1 - game.spent / 2**game.n) / game.spent)
    pairs = estimate.interaction_errors
    return evolve(
        estimate,
        std_errors=np.maximum(errors_of(estimate), least),
        interaction_errors=None if pairs is None else np.maximum(pairs, 2 * least),
    )


def with_noise(estimate: Estimate, semivalue: Aggregator | None, noise: Floats) -> Estimate:
    """Widen errors by what a random backend would leave even in the full table.

    Where the noise is not known, or what it does to this value, no error may be zero.
    """
    n = len(estimate.values)
    if not noise.any():
        return estimate

    def widened(errors: Any, gain: Floats | float | None) -> Any:
        if errors is None:
            return None
        if gain is None or np.isnan(noise).any():
            return np.where(errors > 0, errors, np.nan)
        return np.hypot(errors, noise * gain)

    def gain(order: int) -> float | None:
        if semivalue is None:
            return None
        return noise_gain(semivalue, n, order) if n >= order else 0.0

    unit, terms = estimate.unit_noise or Estimate(estimate.values), estimate.terms
    if terms:
        terms = terms._replace(std_errors=widened(terms[2], unit.terms and unit.terms.std_errors))
    return evolve(
        estimate,
        std_errors=widened(estimate.std_errors, gain(1) if semivalue else unit.std_errors),
        interaction_errors=widened(estimate.interaction_errors, gain(2)),
        total_errors=widened(estimate.total_errors, unit.total_errors),
        terms=terms,
    )
