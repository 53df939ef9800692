"""The report page: complete as HTML, and interactive where scripts run."""

import base64
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from attrs import frozen

from apportion import Result, printable

from . import charts, choices, facts, regions
from .answer import answer_of, rival_start, sentence_starts
from .views import View, as_columns, names_in, row_count
from .wording import count, index_name, number, one_line, player_names, value_name

SHOW_ALL_UP_TO = 25
FIRST_ROWS = 15
NAME_WIDTH = 140
_ROLE = re.compile(r"^([A-Za-z][\w .-]{0,60}:)(?= )", re.MULTILINE | re.ASCII)


@frozen
class Page:
    """One self-contained page that works offline."""

    def render(self, result: Result, suffix: str) -> str:
        digest = hashlib.sha256(_asset("report.js").encode()).digest()
        return _fill("page.html", result, script_hash=base64.b64encode(digest).decode())


@frozen
class Notebook:
    """The page as a fragment, which can share a document with others."""

    def render(self, result: Result, suffix: str) -> str:
        return _fill("report.html", result)


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        asset=_asset, number=number, count=count, facts=facts, split_roles=_ROLE.split
    )
    environment.filters.update(printable=printable, one_line=one_line)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


def _fill(template: str, result: Result, **more: str) -> str:
    return _environment().get_template(template).render(_context(result), **more)


def _context(given: Result) -> dict[str, Any]:
    # Signs and sums mean nothing after some normalizers, so those values get a column of their own.
    result = given.raw
    first, pieces = choices.first_choice(result), choices.answer_pieces(result)
    others = choices.piece_choices(pieces) if pieces else choices.output_choices(result)
    view, n, answer = first.view, len(result.players), answer_of(result)
    plain_names = player_names(result, NAME_WIDTH)
    names = names_in(result, view, plain_names)
    shown = n if n <= SHOW_ALL_UP_TO else FIRST_ROWS
    # Training data is valued to find the best and the worst, so its two ends are kept apart.
    by_sign = result.subject.rank_by == "value" and not view.is_mean
    order = np.argsort(-view.values, kind="stable") if by_sign else view.strongest(n)
    extra_title, extras = _extra_column(given, first)
    modalities = regions.modalities(result)
    return {
        "result": result,
        "figures": list(map(regions.figure, result.subject.media)),
        "shares": regions.shares(modalities, view.values),
        "first": first,
        "noun": result.subject.noun,
        "value_name": value_name(result),
        "is_exact": not np.any([choice.view.errors for choice in (first, *others)]),
        "tints": charts.tints(view),
        "pieces": pieces and pieces.labels,
        "rival_start": pieces and rival_start(pieces, answer),
        "said_without": [(plain_names[at], text) for at, text in result.said_without.items()],
        "outputs": () if pieces else [choice.label for choice in others],
        "notes": [*result.notes, *_omissions(result, others)],
        "by_sign": by_sign,
        "ranking": charts.player_chart(view, order[:shown], names),
        "lowest": by_sign and shown < n and charts.player_chart(view, order[::-1][:10], names),
        "terms": charts.term_chart(result, plain_names),
        "index_name": index_name(result),
        "unions": charts.union_chart(result, NAME_WIDTH),
        "finer": list(charts.finer_charts(result, NAME_WIDTH)),
        "swarms": list(charts.swarms(result, plain_names)),
        "extra_title": extra_title,
        "extras": extras,
        "data": {
            **choices.packed([first, *others]),
            "names": plain_names,
            "featureValues": _feature_suffixes(result, [first, *others]),
            "sentences": sentence_starts(pieces, answer).tolist() if pieces else [],
            "extras": extras,
            "modalities": list(modalities.values()),
            "isSpan": result.span is not None,
        },
    }


def _feature_suffixes(result: Result, offered: list[choices.Choice]) -> list[list[str]] | None:
    """What follows each name, such as " = 52", for each choice."""
    if not len(result.subject.feature_values):
        return None
    blanks = [""] * len(result.players)
    return [names_in(result, choice.view, blanks) for choice in offered]


def _extra_column(given: Result, first: choices.Choice) -> tuple[str, list[str]]:
    if first.payoffs is None:
        return "", []
    if given.raw_values is not None:
        return given.normalizer, [number(value, 1) for value in given.values.ravel().tolist()]
    if given.subject.as_shares and _are_shares(first.view, *first.payoffs):
        shares = first.view.values / first.view.values.sum()
        return "Share", [f"{share:z.1%}".replace("-", "\N{MINUS SIGN}") for share in shares]
    return "", []


def _are_shares(view: View, base: float, grand: float) -> bool:
    total = grand - base
    return abs(total) > view.scale / 10 and bool(np.isclose(view.values.sum(), total, atol=0))


def _omissions(result: Result, offered: list[choices.Choice]) -> Iterator[str]:
    if result.parts is not None:
        if len(offered) < sum(map(bool, result.parts.labels)):
            yield (
                f"To keep this page small, the answer's {len(result.parts.labels):,} tokens are "
                f"selected in {count(len(offered), 'piece')}. The JSON export has every token."
            )
        return
    width = as_columns(result.values).shape[1]
    if 0 < (singles := sum(not choice.view.is_mean for choice in offered)) < width:
        what = "rows' outputs" if width > row_count(result) > 1 else "rows"
        yield (
            f"To keep this page small, the menu has the first {singles:,} of {width:,} "
            f"{what if row_count(result) > 1 else 'outputs'}. The means are over all of them."
        )
