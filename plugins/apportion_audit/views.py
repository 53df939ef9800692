"""An audit for a terminal, a spreadsheet and a browser. They share their sentences."""

import csv
import io
import json
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from attrs import astuple, fields_dict
from jinja2 import Environment, PackageLoader
from rich.console import Console, Group
from rich.table import Column, Table
from rich.text import Text

from apportion import Z_95, printable, single_line, spreadsheet_safe

from .findings import Audit, Part, Pruning

_STYLES = {"helps": "color(208)", "hurts": "bold color(33)", "no effect": "dim", "not settled": ""}


def as_file(prompt: Any) -> str:
    text = prompt if isinstance(prompt, str) else json.dumps(prompt, indent=2, ensure_ascii=False)
    return text + "\n"


def for_terminal(audit: Audit) -> Group:
    numbers = (Column(name, justify="right", no_wrap=True) for name in ("value", "error", "tokens"))
    table = Table(
        Column("#", style="dim", justify="right", no_wrap=True),
        Column("part", no_wrap=True, overflow="ellipsis", ratio=1),
        *numbers,
        Column("verdict", no_wrap=True),
        Column("cases +/-", justify="right", no_wrap=True),
        *[Column("", no_wrap=True)] * bool(audit.pruning),
        box=None,
        pad_edge=False,
        padding=(0, 1, 0, 1),
        expand=True,
    )
    for row in _rows(audit):
        part = row["part"]
        cells = row["at"], single_line(part.text), row["value"], row["error"], part.tokens
        verdict, cases = Text(part.verdict, _STYLES[part.verdict]), f"{part.helped}/{part.hurt}"
        cut = ["cut" * row["is_cut"]] * bool(audit.pruning)
        table.add_row(*(Text(str(cell)) for cell in cells), verdict, cases, *cut)
    pruned = [Text(line) for line in [*_about_pruning(audit), ""]] if audit.pruning else []
    return Group(table, Text(), *pruned, *(Text(printable(line), "dim") for line in _footer(audit)))


def as_text(audit: Audit) -> str:
    console = Console(file=io.StringIO(), width=100, color_system=None, force_jupyter=False)
    with console.capture() as capture:
        console.print(for_terminal(audit))
    return "\n".join(map(str.rstrip, capture.get().splitlines()))


def as_csv(audit: Audit) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["position", *fields_dict(Part), *["cut"] * bool(audit.pruning)])
    for row in _rows(audit):
        name, *numbers = astuple(row["part"])
        cut = [row["is_cut"]] * bool(audit.pruning)
        writer.writerow([row["at"], spreadsheet_safe(name), *numbers, *cut])
    return text.getvalue()


def as_page(audit: Audit) -> str:
    environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
    environment.filters["printable"] = printable
    pruning = audit.pruning
    return environment.get_template("page.html").render(
        audit=audit,
        number=partial(_number, audit),
        rows=list(_rows(audit)),
        margin=50 * audit.margin / _reach(audit),
        about_pruning=list(_about_pruning(audit)),
        prompt=as_file(pruning.prompt) if pruning else None,
        footer=list(_footer(audit)),
    )


def _reach(audit: Audit) -> float:
    """The largest number that the scale must hold."""
    ends = [abs(part.value) + Z_95 * _known(part.error) for part in audit.parts]
    return max(*ends, audit.margin) or 1


def _known(error: float) -> float:
    return 0 if math.isnan(error) else error


def _number(audit: Audit, number: float, sign: str = "") -> str:
    digits = max(0, 2 - math.floor(math.log10(min(_reach(audit), 10 * audit.margin or math.inf))))
    return "?" if math.isnan(number) else f"{number:{sign}z.{digits}f}"


def _rows(audit: Audit) -> Iterator[dict[str, Any]]:
    """In the prompt's own order. Places on the scale are in percent, with zero at 50."""
    pruning, scale, cases = audit.pruning, 50 / _reach(audit), audit.result.cases
    assert cases is not None
    for at, part in enumerate(audit.parts):
        known = [(v, k) for v, k in zip(cases.values[at], cases.labels, strict=True) if v == v]
        extremes = [min(known), max(known)] if known else []
        yield {
            "at": at,
            "part": part,
            "value": _number(audit, part.value, "+"),
            "error": _number(audit, part.error),
            "is_cut": bool(pruning and pruning.passed and at in pruning.removed),
            "centre": 50 + scale * part.value,
            "half_width": scale * Z_95 * _known(part.error),
            "extremes": [(_number(audit, value, "+"), label) for value, label in extremes],
        }


def _about_pruning(audit: Audit) -> Iterator[str]:
    if (pruning := audit.pruning) is None:
        return
    if not pruning.removed:
        yield "No part could go without a loss. Keep the original."
        return
    saving = (
        f"{len(pruning.removed)} of {len(audit.parts)} parts and {pruning.tokens_saved:,} of "
        f"{pruning.original_tokens:,} tokens"
    )
    yield f"Pruning cut {saving}." if pruning.passed else f"Pruning would have cut {saving}."
    low, high = (_number(audit, end, "+") for end in pruning.interval)
    yield (
        f"On {pruning.cases:,} cases that played no part in that, the original scores "
        f"{_number(audit, pruning.original_score)} and the pruned prompt "
        f"{_number(audit, pruning.pruned_score)}: a change of {low} to {high} (95%)."
    )
    yield _retest_outcome(pruning, audit.margin)


def _retest_outcome(pruning: Pruning, margin: float) -> str:
    low, high = pruning.interval
    if not pruning.passed:
        cause = "is worse" if high < 0 else f"may lose more than {margin:g}; more cases would tell"
        return f"The retest failed: the pruned prompt {cause}. Keep the original."
    if low == high:
        return (
            f"The retest passed with no difference between cases, though {pruning.cases:,} can "
            f"miss a loss on up to {_unseen_share(pruning.cases):.0%} of new ones."
        )
    return f"The retest passed: any loss is under the margin of {margin:g}."


def _unseen_share(cases: int) -> float:
    """The 95% bound on the chance of what none of these cases showed."""
    return float(1 - 0.05 ** (1 / cases))


def _footer(audit: Audit) -> Iterator[str]:
    result = audit.result
    assert result.cases is not None
    base, grand = (_number(audit, float(end)) for end in (result.base_value, result.grand_value))
    yield (
        f"A score is {audit.payoff}. Over {len(result.cases.labels):,} cases its mean is {base} "
        f"with no part and {grand} with all."
    )
    yield (
        "Errors are for new cases like these. Verdicts are at 95%, and no effect means within "
        f"{audit.margin:g}. Cases +/- counts those that a part surely helps and hurts."
    )
    if any(part.value == part.error == 0 for part in audit.parts):
        share = _unseen_share(len(result.cases.labels))
        yield f"A part that changed none of these cases may still matter on {share:.0%} of others."
    cost = "" if audit.cost is None else f", at a cost of {audit.cost:,.4f}"
    yield f"{audit.calls:,} calls paid{cost}; {result.stop_reason}."
    yield from audit.notes
