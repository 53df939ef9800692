"""The file that `--out` names: what in it is done, and whether that still holds."""

import inspect
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from apportion import Components, ConfigError, Job, check_writable, digest, file_errors, write_file

_ADVICE = "Choose a new file: stored replies are not paid for again."


def own_sources(components: Components) -> list[str]:
    """The code of the components that are the user's own, which have no version to go by."""
    sources = []
    for each in components:
        for part in (each.component, getattr(each.component, "function", None)):
            module = inspect.getmodule(part if inspect.isroutine(part) else type(part))
            if module and not module.__name__.startswith("apportion") and not each.offer.version:
                with suppress(OSError, TypeError):
                    sources.append(Path(inspect.getfile(module)).read_bytes().hex())
    return sources


def tidy(out: Path, numbers: Mapping[str, int], *, keep_errors: bool) -> dict[str, Any]:
    """Put the file in the order of `numbers`, without torn lines. Returns its records by key."""
    check_writable(out)
    if not out.is_file():
        return {}
    kept = {}
    with file_errors("read", out), out.open(encoding="utf-8-sig") as file:
        for text in filter(str.strip, file):
            try:
                record = json.loads(text)
                key, failed = record["key"], "error" in record
            except ValueError, TypeError, KeyError:
                if '{"line": '.startswith(text[:9]) and not text.endswith("\n"):
                    continue
                raise ConfigError(f"{out} holds something other than results.") from None
            if key not in numbers and not failed:
                raise ConfigError(
                    f"{out} holds results for other inputs or settings, or other code. {_ADVICE}"
                )
            if key in numbers and (keep_errors or not (failed or record["stopped_by"] == "cost")):
                kept[key] = record | {"line": numbers[key]}
    ordered = sorted(kept.values(), key=lambda record: record["line"])
    write_file(out, "".join(f"{json.dumps(record)}\n" for record in ordered))
    return kept


def refuse_if_stale(out: Path, finished: Iterable[tuple[Job, Mapping[str, Any]]]) -> None:
    """The first finished line stands for all: it must have the backend that there is now."""
    if (first := next(iter(finished), None)) is None:
        return
    job, record = first
    fingerprint = job.evaluator.fingerprint
    is_same = record["manifest"].get("fingerprint") == (fingerprint and digest(fingerprint).hex())
    # With no fingerprint to go by, a payoff that is not random must at least come out the same.
    if is_same and fingerprint is None and not record["metrics"]["noise"]:
        with job.open(2) as game:
            if job.text:
                is_same = job.text.answer == record["answer"]
            ends = np.array([record["base_value"], record["grand_value"]]).reshape(2, -1)
            is_same &= np.allclose(np.array(game.ends())[:, : ends.shape[1]], ends)
    if not is_same:
        raise ConfigError(f"{out} holds results from another version of the backend. {_ADVICE}")
