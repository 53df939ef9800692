"""Values from payoffs that are already known: a table's, or a stored run's."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from ..config.settings import Config
from ..errors import ConfigError, StoreError
from ..game.cases import CaseCode
from ..payoffs.functions import PlayerSets, player_names
from ..payoffs.replies import as_numbers, name_coalition
from ..payoffs.tables import KnownReplies
from ..result.result import Result
from ..store.keys import KEY_BYTES
from ..store.store import Store
from .case_job import job_for
from .job import Job

_FOR_NEW_CALLS = {"partitioner", "budget", "stop", "n_jobs", "store", "resume", "refine"}
_CARRIED_OVER = ("aggregator", "scorer", "span", "order", "normalizer", "seed")
_DECLARED = ("answer", "versus", "outputs", "axes", "subject", "details")


def analyse(
    masks: ArrayLike, payoffs: ArrayLike, players: int | Iterable[Hashable], **settings: Any
) -> Result:
    """Values from boolean (m, n) coalitions and their (m,) or (m, k) payoffs, with no call.

    A full table gives exact values, and any other an estimate with errors. The empty and the
    grand coalition must be there.
    """
    names, rows, numbers = player_names(players), np.asarray(masks), as_numbers(payoffs)
    is_boolean = rows.dtype == bool or np.isin(rows, (0, 1)).all()
    if rows.shape[1:] != (len(names),) or not rows.size or not is_boolean:
        raise ConfigError(f"Coalitions must be a boolean array of shape (m, {len(names)}).")
    if numbers is None or numbers.shape[:1] != rows.shape[:1] or numbers.ndim > 2:
        raise ConfigError(f"Payoffs must be numbers of shape ({len(rows)},) or ({len(rows)}, k).")
    if not (is_finite := np.isfinite(numbers).reshape(len(rows), -1).all(1)).all():
        name = name_coalition(names, rows[is_finite.argmin()])
        raise ConfigError(f"The payoff of {name} is not finite.")
    table = KnownReplies(rows.astype(bool, copy=False), numbers)
    return _job(names, table, settings).fit(table.masks)


def reanalyse(run: str, **settings: Any) -> Result:
    """A stored run with another `aggregator`, `span`, `scorer` or `order`, with no model call.

    `run` is `result.manifest["run"]`, or the start of an id from `apportion runs`.
    """
    with Store() as store:
        record = store.record(run)
        repeats = json.loads(record.repeats)
        keys = [record.keys[at : at + KEY_BYTES] for at in range(0, len(record.keys), KEY_BYTES)]
        again = [(row, bytes.fromhex(key)) for row, key in repeats or ()]
        replies = store.get(wanted := keys + [key for _, key in again])
    if missing := set(wanted) - replies.keys():
        raise StoreError(f"The store lacks {len(missing)} replies of this run. Run it again.")
    old = Result.from_json(record.result)
    used = old.manifest["config"]["explanation"]
    carried = {name: used[name] for name in _CARRIED_OVER}
    carried["unions"] = old.unions
    if used["span"] is not None and "span" not in settings:
        carried["occurrence"] = used.get("occurrence") or 1
    packed = np.frombuffer(record.masks, np.uint8).reshape(len(keys), -1)
    cases, width = None, len(old.players)
    if old.cases:
        answers = old.cases.answers or [(None, None)] * len(old.cases.labels)
        named = zip(old.cases.labels, answers, strict=True)
        cases = [{"id": label, "expected": own, "versus": other} for label, (own, other) in named]
        width += CaseCode(width, len(cases)).bits
        old = evolve(old, answer=answers[0][0])
    table = KnownReplies(
        np.unpackbits(packed, axis=1, count=width).view(bool),
        np.array(
            [replies[key] for key in keys], object if isinstance(replies[keys[0]], str) else float
        ),
        {name: getattr(old, name) for name in _DECLARED}
        | {"parts": old.parts.labels if old.parts else ()},
    )
    repeated = None if repeats is None else [(row, replies[key]) for row, key in again]
    new = _job(old.players, table, carried | settings, cases).fit(table.masks, repeated)
    return evolve(
        new,
        segments=old.segments,
        notes=dict.fromkeys(old.notes + new.notes),
        manifest={**new.manifest, "reanalysed": old.manifest},
    )


def _job(
    players: Sequence[Hashable], table: KnownReplies, settings: Mapping[str, Any], cases: Any = None
) -> Job:
    if unused := settings.keys() & _FOR_NEW_CALLS:
        raise ConfigError(f"The setting {min(unused)!r} has no use when the payoffs are given.")
    config = Config(table, {**settings, "partitioner": PlayerSets(vectorized=True)})
    return job_for(players, config, cases)
