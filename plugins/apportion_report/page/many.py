"""One page for many results: a line for each, which opens into its report."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from apportion import ConfigError, Result, file_errors, label_text, write_file

from ..views import view_of
from ..wording import number, one_line
from . import facts
from .context import context_of
from .document import fill

MAX_ENTRIES = 20_000
MAX_REPORT_CHARACTERS = 100_000_000
"""Of all reports together. Later results have their line only."""
CELLS_EACH = 100_000
MAX_RECURRING = 5
_WIDTH = 160


class Entry(NamedTuple):
    name: str
    outcome: Result | str
    """A result, or the error that took its place."""


class Line(NamedTuple):
    name: str
    asked: str = ""
    answer: str = ""
    strongest: str = ""
    value: str = ""
    is_unsure: bool = False
    error: str = ""
    report: str = ""


def save_page(
    results: Iterable[Result] | Mapping[Any, Result] | str | PathLike[str],
    path: str | PathLike[str],
) -> None:
    """Write one page for results: a list, a mapping from their names, or a .jsonl file of them."""
    if isinstance(results, str | PathLike):
        with (
            file_errors("read", results),
            Path(results).expanduser().open(encoding="utf-8-sig") as file,
        ):
            page = page_of_many(entries_in(file, str(results)))
    else:
        page = page_of_many(_named([results] if isinstance(results, Result) else results))
    write_file(path, page)


def _named(results: Iterable[Result] | Mapping[Any, Result]) -> Iterator[Entry]:
    for name, result in results.items() if isinstance(results, Mapping) else enumerate(results, 1):
        if not isinstance(result, Result):
            raise ConfigError(f"Item {name} is a {type(result).__name__}, not a Result.")
        yield Entry(label_text(name), result)


def entries_in(lines: Iterable[str], where: str) -> Iterator[Entry]:
    """Each line is a result's JSON, with what `apportion explain` adds for a .jsonl."""
    for position, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            record = json.loads(text)
            failed = "error" in record and "values" not in record
            outcome = str(record["error"]) if failed else Result.from_json(text)
        except (ValueError, TypeError, RecursionError, ConfigError) as error:
            raise ConfigError(f"{where} has no result on line {position}. {error}") from error
        name = record.get("line", position) if record.get("id") is None else record["id"]
        yield Entry(label_text(name), outcome)


def page_of_many(entries: Iterable[Entry]) -> str:
    """Results are taken one at a time, so that a large file is never in memory."""
    lines, room = list[Line](), MAX_REPORT_CHARACTERS
    totals, inputs_with = facts.Totals(), Counter[str]()
    entries = iter(entries)
    for name, outcome in islice(entries, MAX_ENTRIES):
        if isinstance(outcome, str):
            lines.append(Line(name, error=outcome))
            continue
        report = ""
        if room > 0:
            report = fill("report.html", **context_of(outcome, CELLS_EACH), place="list")
            room -= len(report)
        lines.append(_line(name, outcome.raw, report))
        totals.add(outcome)
        inputs_with.update({one_line(label_text(player), _WIDTH) for player in outcome.players})
    if not lines:
        raise ConfigError("There are no results to show.")
    wins = Counter(line.strongest for line in lines if line.strongest and not line.is_unsure)
    return fill(
        "many.html",
        lines=lines,
        failures=sum(bool(line.error) for line in lines),
        without_report=sum(not (line.error or line.report) for line in lines),
        is_cut=next(entries, None) is not None,
        totals=totals,
        recurring=[
            (name, times, inputs_with[name])
            for name, times in wins.most_common(MAX_RECURRING)
            if times > 1
        ],
    )


def _line(name: str, result: Result, report: str) -> Line:
    view = view_of(result)
    best = int(view.strongest(1)[0])
    answer = result.span or result.answer or ""
    answer += "" if result.versus is None else f", and not {result.versus}"
    value = view.values[best]
    return Line(
        name,
        _asked(result),
        answer and one_line(answer, _WIDTH),
        one_line(label_text(result.players[best]), _WIDTH) if value else "",
        number(value, view.scale, signed=not view.is_mean),
        bool(view.unsure[best]),
        report=report,
    )


def _asked(result: Result) -> str:
    """The input's last line, which is where a question usually stands."""
    text = "".join(segment.text for segment in result.segments).strip()
    if not text:
        return facts.summary(result)[0]
    last = text.rpartition("\n")[2]
    return one_line(last if len(last) < _WIDTH else f"…{last[-_WIDTH // 2 :]}", _WIDTH)
