"""Replies that are generated text: which one is the answer, and what the others score."""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ..contracts import Floats
from ..errors import ApportionError, BackendError, CallFailed, ConfigError, Halt
from ..game.game import Game
from ..registry.adapters import AdaptedScorer, adapt
from ..registry.lookup import DEFAULT
from ..store.keys import Draw, digest, set_up_scope
from ..store.store import Store
from .calls import Calls
from .functions import call_each
from .purchases import Deliveries, Purchases
from .replies import as_numbers

EXAMPLES = 3
"""For this many of the strongest players, a result keeps what was said without each."""


class GeneratedText:
    """Makes `calls` give scores in place of text."""

    def __init__(
        self, calls: Calls, scorer: AdaptedScorer, answer: str, store: Store | None
    ) -> None:
        self._calls, self._scorer, self.answer = calls, scorer, answer
        if callable(scorer.fingerprint) and calls.bill.cap is not None:
            # Naming its model may take a call, which a limit on cost must allow for.
            for _ in calls.bill.batches(scorer, [("", "")]):
                calls.bill.add(scorer, ("", ""), None)
        self._fingerprint = scorer.current_fingerprint()
        scope = set_up_scope(calls.partition.players)
        self._scores = Purchases(None if self._fingerprint is None else store, scope)
        calls.to_payoffs = self._to_payoffs

    @classmethod
    def detect(
        cls, calls: Calls, scorer: AdaptedScorer | None, store: Store | None, is_random: bool
    ) -> GeneratedText | None:
        """Look at the reply to the whole input, which every run needs anyway.

        A random backend's reply would match itself too well, so its answer is another draw.
        """
        grand, answer = np.ones((1, len(calls.partition.players)), bool), calls.evaluator.answer
        if calls.form.may_be_text:
            [(_, first)] = calls.replies(grand)
        if not calls.form.is_text:
            if scorer:
                raise ConfigError(
                    "A scorer compares generated text, but this backend gives numbers."
                )
            return None
        if answer is None:
            [(_, answer)] = calls.replies(grand, Draw.ANSWER) if is_random else [(0, first)]
            if not answer.strip() and not scorer:
                raise BackendError("The model's own answer is blank. Give an answer.")
        return cls(calls, scorer or adapt(AdaptedScorer, DEFAULT), answer, store)

    def said_without(self, game: Game, values: Floats, room: int) -> dict[int, str]:
        """The reply to the whole input less each of the strongest players, in `room` new calls."""
        players = np.argsort(-np.abs(values), kind="stable")[:EXAMPLES]
        masks, said = np.arange(game.n) != players[:, None], dict[int, str]()
        is_new = ~game.knows(masks)
        asked = ~is_new | (is_new.cumsum() <= room)
        with suppress(Halt):
            for rows, reply in self._calls.replies(masks[asked]):
                said |= dict.fromkeys(np.atleast_1d(players[asked][rows]).tolist(), reply)
        return {player: said[player] for player in players.tolist() if player in said}

    def _to_payoffs(self, replies: Iterator[Any]) -> Iterator[Any]:
        for batch in self.batches(replies):
            scores = self.scores([(text, self.answer) for _, text in batch])
            if (versus := self._calls.evaluator.versus) is not None:
                scores -= self.scores([(text, versus) for _, text in batch])
            yield from zip((rows for rows, _ in batch), scores, strict=True)

    def batches(self, replies: Iterator[Any]) -> Iterable[list[Any]]:
        """A scorer that is worth storing is worth running on a whole batch at once."""
        is_slow = self._fingerprint is not None or self._scorer.is_async
        return [list(replies)] if is_slow else ([reply] for reply in replies)

    def scores(self, pairs: list[tuple[str, str]]) -> Floats:
        """Of each text against its answer."""
        keys = [digest("score", self._fingerprint, *pair) for pair in pairs]
        scores = np.empty(len(pairs))
        bought = self._scores.fetch(keys, lambda new: self._buy([pairs[at] for at in new]))
        for rows, score in bought:
            scores[rows] = score
        return scores

    def _buy(self, pairs: list[tuple[str, str]]) -> Deliveries:
        scorer, bill = self._scorer, self._calls.bill
        for batch in bill.batches(scorer, pairs):
            try:
                for at, score, usage in call_each(self._score, pairs[batch], scorer.concurrency):
                    bill.add(scorer, pair := pairs[batch.start + at], usage)
                    yield [(batch.start + at, _checked(score, pair[0]))]
            except CallFailed as failure:
                if isinstance(cause := failure.cause, ApportionError):
                    raise cause from None
                raise BackendError(f"The scorer failed: {type(cause).__name__}: {cause}") from cause

    def _score(self, pair: tuple[str, str]) -> Any:
        return self._scorer.component(*pair)


def _checked(given: Any, text: str) -> float:
    score = as_numbers(given)
    if score is None or score.size != 1 or not np.isfinite(score).all():
        raise BackendError(
            f"The scorer gave {reprlib.repr(given)} for {reprlib.repr(text)}, "
            "which is not a finite number."
        )
    return float(score.item())
