"""A run's entry in the store, from which it can be listed, resumed and analysed again."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np

from ..contracts import Masks, Reply
from ..errors import ApportionError, ConfigError, Halt, Interrupted
from ..files import plain
from ..game.game import Game
from ..labels import single_line
from ..payoffs.calls import Calls
from ..payoffs.repeats import Noise
from ..result.result import Result
from ..store.keys import Draw, digest, set_up_scope
from ..store.store import Record, Store
from .manifest import manifest_of, what_changes_values

if TYPE_CHECKING:
    from .job import Job

_ID_LENGTH, _LABEL_LENGTH = 12, 80
_ROWS_AT_ONCE = 4096


class Recorder:
    """A backend with a fingerprint has every reply stored as it arrives.

    Without one, nothing says that a later run has the same backend. So replies are stored only if
    the run fails, under its id, and the user vouches for the backend by passing that to `resume`.
    """

    def __init__(self, job: Job, store: Store | None) -> None:
        self._job, self._store = job, store
        self.game: Game | None = None
        self.manifest = manifest_of(job.components)
        if job.id is not None:
            self.manifest["input_id"] = plain(job.id)
        fingerprint, resume = job.evaluator.fingerprint, job.settings.resume
        if resume and not store:
            raise ConfigError("The setting `resume` needs the store.")
        self._id = store.find(resume).id if store and resume else uuid4().hex[:_ID_LENGTH]
        self.reply_store = store if resume or fingerprint is not None else None
        # Masks do not show a backend's data, as rendered inputs do.
        stand_in = [self._id, job.input] if job.by_mask else [self._id]
        self.keys = job.keys_type(
            stand_in if fingerprint is None else fingerprint, job.partition, job.by_mask
        )
        if store and resume and store.scope_of(self._id) != self.keys.scope:
            raise ConfigError(f"The run {self._id} had another input, players or fingerprint.")
        if fingerprint is not None:
            self.manifest["fingerprint"] = digest(fingerprint).hex()
        if store and fingerprint is not None:
            # Running again is resuming, so the same work has the same id.
            work = what_changes_values(self.manifest)["explanation"], job.evaluator.answer, job.id
            self._id = digest(self.keys.scope.hex(), work, *job.variant).hex()[:_ID_LENGTH]

    def begin(self) -> None:
        if self.reply_store:
            partition = self._job.partition
            text = "".join(segment.text for segment in partition.segments[:_LABEL_LENGTH])
            label = single_line(text or partition.players[:_LABEL_LENGTH])[:_LABEL_LENGTH]
            scopes = self.keys.scope, set_up_scope(partition.players)
            self.manifest["run"] = self._id
            self.reply_store.begin_run(self._id, label, scopes, self.manifest)

    def end(self, result: Result, noise: Noise | None) -> None:
        if not (self.reply_store and self.game and "run" in self.manifest):
            return
        masks, _ = self.game.seen()
        rows = noise.rows if noise else []
        again = [key.hex() for key in self.keys.of(masks[rows], Draw.REPEAT)]
        record = Record(
            result.to_json(),
            np.packbits(masks, axis=1).tobytes(),
            b"".join(self._keys_of(masks)),
            json.dumps(list(zip(rows, again, strict=True)) if noise else None),
        )
        status = "interrupted" if result.stopped_by == "interrupted" else "done"
        self.reply_store.end_run(self._id, status, len(masks), record)

    @contextmanager
    def rescuing(self, calls: Calls) -> Iterator[None]:
        """Give an error the payoffs so far, and the id under which the store keeps them."""
        try:
            yield
        except Halt as halt:
            error = ConfigError(f"The limit on {halt.reason} was reached before any estimate.")
            raise self._with_what_was_paid(error, calls) from None
        except ApportionError as error:
            self._with_what_was_paid(error, calls)
            raise
        except KeyboardInterrupt as stop:
            result = stop.result if isinstance(stop, Interrupted) else None
            raise Interrupted(result, *self._rescue(calls)) from None

    def _with_what_was_paid(self, error: ApportionError, calls: Calls) -> ApportionError:
        error.paid = self.game.seen() if self.game else None
        error.run, advice = self._rescue(calls)
        if advice and self._job.evaluator.fingerprint is None:
            error.args = (f"{error}\n{advice}",)
        return error

    def _rescue(self, calls: Calls) -> tuple[str | None, str]:
        """The run's id and how to go on, if anything was paid for and could be stored."""
        is_free = self._job.evaluator.is_lookup or not (calls.bill.calls or self.reply_store)
        if self._store is None or is_free:
            return None, ""
        with suppress(Exception):  # The first failure is the one to report.
            if not self.reply_store:
                replies: Iterable[tuple[bytes, Reply]] = calls.purchases.known.items()
                if self.keys.by_mask and self.game:
                    masks, payoffs = self.game.seen()
                    replies = zip(self._keys_of(masks), calls.form.as_replies(payoffs), strict=True)
                self._store.put(replies, self.keys.scope)
                self.reply_store = self._store
            self.begin()
            if self._job.evaluator.fingerprint is not None:
                return self._id, "Run the same again to go on."
            how = f'resume="{self._id}" (--resume {self._id})'
            return self._id, f"What was paid for is stored. To go on, run it again with {how}."
        return None, ""

    def _keys_of(self, masks: Masks) -> Iterator[bytes]:
        step = min(_ROWS_AT_ONCE, self._job.partition.batch_size)
        for start in range(0, len(masks), step):
            yield from self.keys.of(masks[start : start + step])
