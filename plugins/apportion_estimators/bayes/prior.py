"""Which kernels are plausible before any payoff is seen.

Every field of every term is a centre plus a weighted sum of standard normal latents. Fields that
share a latent learn from each other. The likelihood sets the overall scale, so only ratios of
variances matter.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from apportion import Floats

from .kernel import Kernel
from .product import Product
from .terms import BySize, Linear, Nugget
from .tuning import TUNING, Tuning

# Fields are clipped to these, so that no exponential overflows.
_LOG_VARIANCES = (-28.0, 8.0)
_LOG_RATES = (-16, 2.5)
_RIDGE_WEIGHTS = (-3, 3)
_MOST_TILT = 12
_MAX_PLAYERS_FOR_RIDGE = 128  # its waves, and so its cost, grow with the players


@frozen(eq=False)
class Latent:
    """A standard normal that moves a field. Fields that list the same object share it."""

    weights: ArrayLike
    """How far it moves each entry of the field."""
    per_entry: bool = False
    """Each entry has a normal of its own, in place of one for all."""


class Field(NamedTuple):
    centre: Floats
    limits: tuple[float, float]
    information: float
    """Roughly what one payoff tells about one entry. It only sets the length of steps."""
    latents: list[Latent]


def _layout(
    effects: Floats, unidentified: Floats, tuning: Tuning
) -> list[tuple[Callable[..., Any], list[Field]]]:
    """Each term and its fields.

    `effects`, the latest values, say who matters and which way. They come from the same payoffs
    as the likelihood, so `unidentified`, the share of each that no payoff shows, must stay free.
    """
    n, root = len(effects), len(effects) ** 0.5
    effects = effects if effects.any() else np.ones(n)
    hidden = unidentified * (effects @ effects) / (1 - unidentified).sum()
    length = np.sqrt(effects @ effects + hidden.sum())
    direction, hidden = effects / length, hidden / length**2
    strength = np.log(direction**2 + hidden + tuning.least_strength / n)
    strength -= strength.mean()
    # The more players there are, the more the interactions gather on the strong ones.
    relevance = min(tuning.relevance_growth * np.log(n), tuning.most_relevance) * strength
    relevance -= np.log(np.exp(relevance).mean())
    importance = Latent(tuning.player_spread, per_entry=True)

    def by_player() -> list[Latent]:
        return [importance, Latent(tuning.relevance_spread * strength)]

    def level(centre: float) -> Field:
        return Field(np.array([centre]), _LOG_VARIANCES, 0.05, [Latent(tuning.level_spread)])

    def variances(centre: float, information: float, own: float) -> Field:
        latents = [Latent(tuning.level_spread), Latent(own, per_entry=True), *by_player()]
        return Field(centre + relevance, _LOG_VARIANCES, information, latents)

    def product(height: float, rate: float, tilt: float, *, ridged: bool = False) -> list[Field]:
        rates = [
            Latent(tuning.rate_spread),
            Latent(tuning.own_rate_spread, per_entry=True),
            Latent(np.linspace(-tuning.position_spread, tuning.position_spread, n)),
            *by_player(),
        ]
        tilts = [
            Latent(tuning.tilt_spread / n),
            Latent(tuning.own_tilt_spread / root, per_entry=True),
            Latent(tuning.value_tilt_spread * direction),
        ]
        weights = [
            Latent(tuning.ridge_spread / root),
            Latent(np.sqrt(tuning.own_ridge_variance / n + hidden / 2), per_entry=True),
            Latent(tuning.ridge_length_spread * direction),
        ]
        ridge = tuning.ridge_length * direction * ridged
        return [
            level(height),
            Field(np.log(rate / n) + relevance, _LOG_RATES, 0.1 / n, rates),
            Field(np.full(n, tilt / n), (-_MOST_TILT / root, _MOST_TILT / root), 0.1, tilts),
            Field(ridge, _RIDGE_WEIGHTS, 0.3, weights if ridged else []),
        ]

    sides, ridged = np.linspace(-1, 1, n + 1), n <= _MAX_PLAYERS_FOR_RIDGE
    by_size = [Latent(tuning.nugget_spread), Latent(sides), Latent(sides**2)]
    return [
        (Product, product(tuning.smooth_level, tuning.smooth_rate, tuning.smooth_tilt)),
        (Product, product(tuning.rough_level, tuning.rough_rate, tuning.rough_tilt)),
        (Product, product(tuning.ridge_level, tuning.ridge_rate, 0.0, ridged=ridged)),
        (Linear, [variances(tuning.linear_level - np.log(n), 0.0, tuning.linear_spread)]),
        (BySize, [level(tuning.size_level), variances(tuning.size_effect_level, 0.02 / n, 0.0)]),
        (Nugget, [Field(np.full(n + 1, tuning.nugget_level), _LOG_VARIANCES, 0.05 / n, by_size)]),
    ]


class Prior:
    """Turns latents into kernels. Their weights are a sparse matrix, kept as coordinates."""

    def __init__(self, effects: Floats, unidentified: Floats, tuning: Tuning = TUNING) -> None:
        self._layout = _layout(effects, unidentified, tuning)
        fields = [field for _, own in self._layout for field in own]
        counts = [len(field.centre) for field in fields]
        ends = np.cumsum(counts)
        self._slices = [slice(end - count, end) for end, count in zip(ends, counts, strict=True)]
        self._centre = np.concatenate([field.centre for field in fields])
        self._low, self._high = np.repeat([field.limits for field in fields], counts, axis=0).T

        self.size = 0
        starts: dict[Latent, int] = {}
        rows, columns, entries = [], [], []
        for field, where, count in zip(fields, self._slices, counts, strict=True):
            for latent in field.latents:
                if latent not in starts:
                    starts[latent] = self.size
                    self.size += count if latent.per_entry else 1
                rows.append(where.start + np.arange(count))
                columns.append(starts[latent] + np.arange(count) * latent.per_entry)
                entries.append(np.broadcast_to(latent.weights, count))
        self._rows, self._columns, self._entries = map(np.concatenate, (rows, columns, entries))
        information = np.repeat([field.information for field in fields], counts)[self._rows]
        self._information = np.bincount(self._columns, self._entries**2 * information)

    def spreads(self, rows: int) -> Floats:
        """A guess at each latent's standard deviation after so many payoffs."""
        return np.asarray((1 + 2 * rows * self._information) ** -0.5)

    def kernel(self, latents: Floats) -> Kernel:
        flat = self._fields(latents).clip(self._low, self._high)
        pieces = (flat[where] for where in self._slices)
        *terms, nugget = (term(*(next(pieces) for _ in own)) for term, own in self._layout)
        return Kernel(tuple(terms), nugget)

    def energy(self, latents: Floats, x: Floats, y: Floats) -> tuple[float, Floats]:
        """The negative log posterior of the latents, and its gradient."""
        misfit, by_field = self.kernel(latents).negative_log_likelihood(x, y)
        flat = self._fields(latents)
        by_field *= (flat > self._low) & (flat < self._high)
        by_latent = np.bincount(self._columns, self._entries * by_field[self._rows])
        return misfit + float(latents @ latents) / 2, by_latent + latents

    def _fields(self, latents: Floats) -> Floats:
        moves = self._entries * latents[self._columns]
        return np.asarray(self._centre + np.bincount(self._rows, moves, len(self._centre)))
