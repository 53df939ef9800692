"""A game to measure estimators on, and its exact values."""

import io
from collections.abc import Callable, Hashable, Sequence
from os import PathLike
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

import apportion
from apportion import Aggregator, ConfigError, Estimate, Floats, InteractionIndex, Masks

from .closed_forms import exact_terms

MAX_TABLE_PLAYERS = 24
MAX_PAIR_PLAYERS = 2000
_ROWS_AT_ONCE = 2**14

type ClosedForm = Callable[[Aggregator, int], Estimate | None]


@frozen(eq=False, repr=False)
class BenchGame:
    """Named players and one payoff for each coalition."""

    name: str
    players: Sequence[Hashable]
    payoff: Callable[[Masks], Floats]
    closed_form: ClosedForm | None = None
    """Exact values for an aggregator and an order. Without it they come from the whole table."""
    about: str = ""
    closed_terms: Callable[[InteractionIndex, int], Estimate] | None = None
    """Likewise for terms above pairs, and for an index that is no semivalue's."""

    @property
    def n(self) -> int:
        return len(self.players)

    def __call__(self, masks: ArrayLike) -> Floats:
        """Payoffs of shape (m,) for a boolean (m, n) array."""
        if (rows := np.asarray(masks, bool)).shape[-1:] != (self.n,):
            raise ConfigError(f"Coalitions must have shape (m, {self.n}), not {rows.shape}.")
        return self.payoff(rows)

    def __repr__(self) -> str:
        return f"<BenchGame {self.name!r}, {self.n} players>"

    def exact(self, aggregator: Any = "shapley", order: int = 1, unions: Any = None) -> Estimate:
        """Exact values of shape (n, 1), with pair interactions of shape (n, n, 1) or terms."""
        order = apportion.Settings(order=order).order
        if order == 2 and self.n > MAX_PAIR_PLAYERS:
            raise ConfigError(f"Exact pairs are limited to {MAX_PAIR_PLAYERS:,} players.")
        built = apportion.build("aggregator", aggregator)
        if not apportion.is_semivalue(built, order):
            return self._exact_terms(built, order, unions)
        known = self.closed_form and self.closed_form(built, order)
        return known or apportion.exact_estimate(self.table()[:, None], built, order)

    def _exact_terms(self, aggregator: Any, order: int, unions: Any) -> Estimate:
        if self.closed_terms and isinstance(aggregator, InteractionIndex):
            return self.closed_terms(aggregator, order)
        if not hasattr(aggregator, "exact_calls"):  # so it reads the whole table
            check_table_size(self.n, MAX_TABLE_PLAYERS)
        result = apportion.attribute(
            self,
            self.n,
            estimator="exact",
            aggregator=aggregator,
            order=order,
            unions=None if unions is None else apportion.read_unions(unions, self.players),
            vectorized=True,
            repeats=0,
            store=False,
        )
        return exact_terms(result.values, result.terms)

    def table(self) -> Floats:
        """All 2 ** n payoffs, where bit i of the index says that player i is present."""
        check_table_size(self.n, MAX_TABLE_PLAYERS)
        blocks = range(0, 2**self.n, _ROWS_AT_ONCE)
        return np.concatenate(
            [self(apportion.all_coalitions(self.n, at, at + _ROWS_AT_ONCE)) for at in blocks]
        )

    def precomputed(self) -> BenchGame:
        """The same game as a look-up table, so that later runs cost nothing."""
        return table_game(self.table(), self.players, name=self.name, about=self.about)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole table as an .npz file that `load_game` reads."""
        buffer, players = io.BytesIO(), [str(player) for player in self.players]
        np.savez_compressed(buffer, players=players, table=self.table(), about=self.about)
        apportion.write_file(path, buffer.getvalue())


def table_game(
    table: ArrayLike,
    players: Sequence[Hashable] | None = None,
    *,
    name: str = "table",
    about: str = "",
) -> BenchGame:
    """A game from all 2 ** n payoffs, where bit i of the index says that player i is present."""
    try:
        payoffs = np.array(table, float)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"A table must be a list of numbers: {error}") from error
    n = payoffs.size.bit_length() - 1 if players is None else len(players)
    if n < 1 or payoffs.shape != (2**n,):
        raise ConfigError(
            f"A table has one payoff for each of the 2 ** n coalitions, but this has shape "
            f"{payoffs.shape}" + ("." if players is None else f" for {n} players.")
        )
    if not (finite := np.isfinite(payoffs)).all():
        raise ConfigError(f"Payoff number {finite.argmin()} of the table is not finite.")
    bits = 1 << np.arange(n)
    labels = range(n) if players is None else tuple(players)
    return BenchGame(name, labels, lambda masks: payoffs[masks @ bits], about=about)


def check_table_size(n: int, max_players: int) -> None:
    if n > min(max_players, MAX_TABLE_PLAYERS):
        way_out = "Raise max_players (--max-players), or use" if n <= MAX_TABLE_PLAYERS else "Use"
        raise ConfigError(
            f"Exact values for {n} players take 2 ** {n} calls, and the limit is "
            f"{min(max_players, MAX_TABLE_PLAYERS)} players. {way_out} deletion curves "
            f"(--deletion), which need no exact values."
        )
