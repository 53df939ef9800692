"""Makes a backend ready for one input."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve

from ..config.settings import Settings
from ..contracts import Evaluator, Partition, Reply, Task
from ..errors import BackendError, blamed_on
from ..registry.adapters import AdaptedBackend
from ..store.keys import Draw, ReplyKeys, digest, set_up_scope
from ..store.store import Store
from .purchases import Bill


def prepare(
    backend: AdaptedBackend,
    source: Any,
    partition: Partition,
    bill: Bill,
    settings: Settings,
    wants_text: bool,
    cases: bool = False,
) -> Evaluator:
    # These open the store for themselves, since a backend may call them from any thread.
    def remember(key: str, compute: Callable[[], str]) -> str:
        if not settings.store:
            return compute()
        name, scope = digest("remembered", key), set_up_scope(partition.players)
        with Store() as store:
            if (text := store.get([name], scope).get(name)) is None:
                store.put([(name, text := compute())], scope)
        return str(text)

    def recall(fingerprint: str, inputs: Sequence[Any]) -> list[list[Reply]]:
        keys, digests = ReplyKeys(fingerprint, partition, by_mask=False), [*map(digest, inputs)]
        draws = [keys.of_digests(digests, draw) for draw in (Draw.FIRST, Draw.REPEAT, Draw.ANSWER)]
        with Store() as store:
            found = store.get([key for draw in draws for key in draw]) if settings.store else {}
        return [[found[key] for key in own if key in found] for own in zip(*draws, strict=True)]

    grand = np.ones((1, len(partition.players)), bool)
    whole = partition.inputs(grand)[0] if partition.render else source
    task = Task(
        input=whole,
        partition=partition,
        wants_text=wants_text,
        answers_vary=cases,
        remember=remember,
        recall=recall,
        count=partial(bill.add, backend, whole),
        affords=partial(bill.affords, backend),
    )
    with blamed_on("backend", BackendError):
        if backend.prepare:
            evaluator = backend.prepare(task)
        else:
            assert backend.evaluate is not None
            fingerprint = backend.current_fingerprint()
            evaluator = Evaluator(
                backend.evaluate, fingerprint=fingerprint, repeats=backend.repeats
            )
        if not isinstance(evaluator, Evaluator):
            raise TypeError("prepare must return an apportion.Evaluator")
    bill.kept_calls = 2 if evaluator.confirm else 0
    # What a plan has counted on, the run must do.
    is_forgotten = backend.repeats and evaluator.repeats == 0
    return evolve(evaluator, repeats=backend.repeats) if is_forgotten else evaluator
