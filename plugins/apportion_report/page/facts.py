"""What was run and what it cost, as rows of text."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from attrs import define, field

from apportion import Result

from ..views import row_count
from ..wording import count, money, one_line, unit_of, value_name

MAX_SETTINGS = 200
MAIN_SETTINGS = {
    "Model": "config.backend.model",
    "Backend": "config.backend.kind",
    "Partitioner": "config.explanation.partitioner.kind",
    "Scorer": "config.explanation.scorer.kind",
    "Estimator": "method",
    "Seed": "config.explanation.seed",
}


def title(result: Result) -> str:
    if result.versus is not None:
        return "Why this answer and not that one"
    if result.segments or result.subject.media:
        return "Where the answer came from" if result.answer else "What each part of the input adds"
    return result.subject.title or f"What each {result.subject.noun} contributes"


def summary(result: Result) -> list[str]:
    rows = row_count(result)
    coalitions = count(result.metrics.evaluated, unit_of(result))
    is_exact = result.stopped_by == "exact" and not result.std_errors.any()
    return [
        f"{value_name(result)}s of {count(len(result.players), result.subject.noun)}",
        *[count(rows, "row")] * (rows > 1),
        *([f"the mean of {count(len(result.cases.labels), 'case')}"] if result.cases else []),
        "exact" if is_exact else f"estimated from {coalitions}",
    ]


def _duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def costs(result: Result) -> list[tuple[str, str]]:
    metrics, units = result.metrics, f"{unit_of(result).capitalize()}s"
    return [
        (f"{units} planned", f"{metrics.requested:,}"),
        (f"{units} used", f"{metrics.evaluated:,}"),
        ("Calls paid for", f"{metrics.executed:,}"),
        *([("Drafts", f"{metrics.drafts:,}")] if metrics.drafts else []),
        *([] if metrics.cost is None else [("Cost", money(metrics.cost))]),
        *((_heading(name), f"{amount:,}") for name, amount in metrics.usage.items()),
        *([("Noise between repeats", f"{metrics.noise:.3g}")] if metrics.noise else []),
        ("Time", _duration(metrics.seconds)),
    ]


@define
class Totals:
    """Over many results."""

    models: Counter[str] = field(factory=Counter)
    calls: int = 0
    seconds: float = 0
    cost: float | None = None

    def add(self, result: Result) -> None:
        backend = result.manifest.get("config", {}).get("backend", {})
        self.models[one_line(str(backend.get("model") or backend.get("kind") or "?"), 80)] += 1
        self.calls += result.metrics.executed
        self.seconds += result.metrics.seconds
        if result.metrics.cost is not None:
            self.cost = (self.cost or 0) + result.metrics.cost

    def in_words(self) -> list[str]:
        models = [name for name, _ in self.models.most_common() if name != "?"]
        cost = [] if self.cost is None else [f"a cost of {money(self.cost)}"]
        words = [f"{count(self.calls, 'call')} paid", *cost, _duration(self.seconds)]
        return [*models[:3], *["and others"] * (len(models) > 3), *words]


def _heading(key: str) -> str:
    return one_line(key, 60).replace("_", " ").capitalize()


def _flattened(mapping: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in mapping.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def settings(result: Result) -> list[tuple[str, str]]:
    """The manifest, with dotted keys."""
    rows = islice(_flattened(result.manifest), MAX_SETTINGS)
    return [(one_line(key, 80), _text(value)) for key, value in rows]


def _text(value: Any) -> str:
    return one_line(value if isinstance(value, str) else json.dumps(value, default=str), 300)


def method(result: Result) -> list[tuple[str, str]]:
    """The few settings that a reader asks about first."""
    known = dict(_flattened(result.manifest))
    rows = [(name, _text(known[key])) for name, key in MAIN_SETTINGS.items() if key in known]
    # The core's own wrappers around a function are nothing that the user chose.
    rows = [(name, text) for name, text in rows if not text.startswith("apportion.")]
    return [*rows, ("Stopped because", one_line(result.stop_reason, 200))]
