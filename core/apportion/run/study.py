"""Ask and tell: payoffs that come from elsewhere, later.

A study keeps no state but the store. Each question replays the run from its seed, and stops at
the first coalitions that have no payoff yet. So it works with any estimator, in any process.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from ..contracts import Masks
from ..errors import ConfigError
from ..payoffs.functions import function_config
from ..payoffs.replies import BadReply, name_coalition
from ..result.result import Result
from ..store.keys import digest
from .job import Job


class _Unknown(BaseException):
    """Carries coalitions out through the estimator."""

    def __init__(self, masks: Masks) -> None:
        self.masks = masks


def _ask_for(masks: Masks) -> None:
    raise _Unknown(masks)


class Study:
    """A game whose payoffs you supply. The same name and players open the same study.

    It takes the settings of `attribute`.
    """

    def __init__(self, name: str, players: int | Iterable[Hashable], **settings: Any) -> None:
        self.name = name
        self.players, self._config = function_config(
            _ask_for,
            players,
            vectorized=True,
            fingerprint=f"study {name}",
            batch_size=2**30,
            **{**settings, "n_jobs": 1, "repeats": 0},
        )
        self._positions = {player: position for position, player in enumerate(self.players)}
        if len(self._positions) < len(self.players):
            raise ConfigError("A study's players must have different names.")
        chosen = self._config.explanation
        if not chosen.store or (chosen.stop and chosen.stop.seconds) or settings.get("repeats"):
            raise ConfigError("A study needs the store, and cannot have a time limit or repeats.")
        self._job().plan()

    def _job(self) -> Job:
        return Job(self.players, self._config)

    def ask(self) -> list[frozenset[Hashable]]:
        """The coalitions that are needed next; none when the study is finished."""
        try:
            self._job().solve()
        except _Unknown as unknown:
            return [frozenset(compress(self.players, row)) for row in unknown.masks.tolist()]
        return []

    def tell(
        self, coalitions: Sequence[Iterable[Hashable]], payoffs: Any, *, replace: bool = False
    ) -> None:
        """Store a payoff for each coalition, in any order and as few at a time as you like.

        Changing a payoff that was told before takes `replace`. After an error nothing is stored.
        """
        payoffs = list(payoffs)
        if len(coalitions) != len(payoffs):
            raise ConfigError(f"There are {len(coalitions)} coalitions but {len(payoffs)} payoffs.")
        masks = np.zeros((len(coalitions), len(self.players)), bool)
        for mask, coalition in zip(masks, coalitions, strict=True):
            try:
                mask[[self._positions[player] for player in coalition]] = True
            except KeyError as error:
                raise ConfigError(f"{error} is not a player of this study.") from None
        with (job := self._job()).open():
            calls = job.calls
            assert calls.store is not None
            keys, example = calls.keys.of(masks), digest("example", calls.keys.scope.hex())
            told = calls.store.get([*keys, example])
            if example in told:
                calls.form.check(told[example])  # so that all payoffs have one shape
            for key, mask, payoff in zip(keys, masks, payoffs, strict=True):
                try:
                    reply = told[example] = calls.form.check(payoff)
                    if not replace and not np.array_equal(told.get(key, reply), reply):
                        raise BadReply(f"{reply} after {told[key]}; pass replace=True to change it")
                except BadReply as problem:
                    where = name_coalition(self.players, mask)
                    raise ConfigError(f"For {where}, you gave {problem}.") from None
                told[key] = reply
            calls.store.put(told.items(), calls.keys.scope)

    def result(self) -> Result:
        """The result, once `ask` has nothing left."""
        try:
            return self._job().solve()
        except _Unknown as unknown:
            raise ConfigError(
                f"The study still needs payoffs: `ask` has {len(unknown.masks)} coalitions."
            ) from None
