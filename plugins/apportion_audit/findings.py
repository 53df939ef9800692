"""What an audit found."""

import json
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from attrs import asdict, field, frozen

from apportion import Z_95, ConfigError, Result, plain, write_file

type Verdict = Literal["helps", "hurts", "no effect", "not settled"]
SUFFIXES = (".json", ".csv", ".html")


def verdict_for(value: float, error: float, margin: float) -> Verdict:
    """By where the 95% interval lies. An unknown error settles nothing."""
    reach = Z_95 * error
    if abs(value) + reach <= margin:
        return "no effect"
    if abs(value) > reach:
        return "helps" if value > 0 else "hurts"
    return "not settled"


@frozen(kw_only=True)
class Part:
    """A line, a message or a tool of the prompt."""

    text: str
    value: float
    error: float
    """The standard error for new cases like these, which the verdict rests on."""
    tokens: int
    """What the whole prompt would lose without it."""
    verdict: Verdict
    helped: int
    """Cases that it surely helps."""
    hurt: int


@frozen(kw_only=True)
class Pruning:
    """The shortest prompt found, and how it did on cases that played no part in finding it."""

    prompt: Any
    """The one to use: `candidate` if that passed, and else the original."""
    candidate: Any
    removed: tuple[int, ...]
    """The positions of the parts that the candidate lacks."""
    passed: bool
    cases: int
    original_score: float
    pruned_score: float
    interval: tuple[float, float]
    """95%, for the pruned score less the original's."""
    original_tokens: int
    tokens_saved: int


@frozen(kw_only=True, repr=False)
class Audit:
    """A verdict on each part of a prompt. `result` has the values behind them, case by case."""

    parts: tuple[Part, ...]
    margin: float
    """A change in the mean score that is too small to matter."""
    payoff: str
    """What a score is, in words."""
    pruning: Pruning | None
    calls: int
    """Paid for, with those of pruning."""
    cost: float | None
    notes: tuple[str, ...]
    result: Result = field(eq=False)

    def to_json(self) -> str:
        """One line. An unknown error is null, and `Result.from_json` reads the key "result"."""
        own = plain(asdict(self, recurse=False, filter=lambda each, _: each.name != "result"))
        return json.dumps(own | {"result": json.loads(self.result.to_json())})

    def save(self, path: str | PathLike[str]) -> None:
        """As .json, .csv or an .html page."""
        from . import views

        writers = dict(zip(SUFFIXES, (Audit.to_json, views.as_csv, views.as_page), strict=True))
        write_file(path, writers[suffix_of(path)](self))

    def __rich__(self) -> Any:
        from .views import for_terminal

        return for_terminal(self)

    def __repr__(self) -> str:
        from .views import as_text

        return as_text(self)


def suffix_of(path: str | PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise ConfigError(f"An audit is saved as .json, .csv or .html, and {path} is none of them.")
    return suffix
