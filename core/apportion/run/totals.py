"""Errors for the unions' totals, where the estimator gives none of its own."""

import numpy as np

from ..contracts import Floats
from ..game.game import Game

_MOST_PLAYERS, _MOST_ROWS = 512, 4096


def total_errors(errors: Floats, game: Game, *, adds_up: bool, noise: Floats | float) -> Floats:
    """From the players' (n, k) errors and two things that tie them together.

    Players that were mostly present together are hard to tell apart, so their errors cancel as
    those of a regression would. And values that must add up can only be wrong against each other.
    """
    if not errors.any():
        return np.zeros((len(game.unions), errors.shape[1]))
    unit = np.nan_to_num(errors).max(0).clip(1e-300)
    known, correlation = np.nan_to_num(errors) / unit, _correlation(game)
    with_sum, whole = np.zeros_like(known), np.ones(errors.shape[1])
    if adds_up:
        with_sum = known if correlation is None else correlation @ known
        whole = (known * with_sum).sum(0).clip(1e-300)
    # Knowing the sum shrinks each error, and the players' own errors have counted that already.
    spread = known / np.sqrt((1 - with_sum**2 / whole).clip(1e-6))
    variances = []
    for union in game.unions:
        own = spread[members := list(union.members)]
        tied = own if correlation is None else correlation[np.ix_(members, members)] @ own
        variance = (own * tied).sum(0) - (own * with_sum[members]).sum(0) ** 2 / whole
        is_all = adds_up and len(members) == game.n
        variances.append(0 * unit if is_all else variance + 0 * errors[members].sum(0))
    # The noise of the empty and the grand coalition moves all players alike.
    shares = np.array([[(len(union.members) - 1) / max(game.n - 1, 1)] for union in game.unions])
    sampled = unit * np.sqrt(np.clip(variances, 0, None))
    return np.asarray(np.hypot(sampled, adds_up * shares * 2**0.5 * noise))


def _correlation(game: Game) -> Floats | None:
    if game.n > _MOST_PLAYERS:
        return None
    masks, _ = game.seen(slice(None, None, game.spent // _MOST_ROWS | 1))
    centred = masks - masks.mean(0)
    covariance = np.linalg.inv(centred.T @ centred + np.eye(game.n))
    scale = covariance.diagonal() ** 0.5
    return np.asarray(covariance / np.outer(scale, scale))
