"""Where a command's result goes."""

import sys
from collections.abc import Sequence
from json import dumps, loads
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from ..errors import ConfigError
from ..files import check_writable, plain
from ..labels import printable
from ..registry.adapters import AdaptedRenderer, adapt

if TYPE_CHECKING:
    from ..result.result import Result
    from ..run.planning import Plan


def say(message: str) -> None:
    """A line on standard error, whatever characters it holds."""
    print(printable(message), file=sys.stderr)


def console() -> Console:
    """Standard output, where no text is read as markup."""
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")
    return Console(markup=False, emoji=False, highlight=False)


class Output:
    """Checks its files and renderers when made, which should be before any call is paid for.

    It refuses to write over `inputs`.
    """

    def __init__(
        self,
        *,
        json: bool = False,
        cite: bool = False,
        html: Path | None = None,
        save: Path | Sequence[Path] | None = None,
        renderer: object = None,
        inputs: Sequence[str | Path | None] = (),
    ) -> None:
        self.json, self.cite = json, cite
        paths = [save] if isinstance(save, Path) else list(save or ())
        if renderer and not paths:
            raise ConfigError("--renderer needs --save FILE.")
        wanted = [(path, renderer or path.suffix[1:]) for path in paths]
        self.files = []
        for path, name in [*wanted, *([(html, "html")] if html else [])]:
            check_writable(path, inputs)
            if not name:
                raise ConfigError(f"{path} needs a suffix, such as .json, or use --renderer.")
            drawer = adapt(AdaptedRenderer, name)
            if drawer.check and path is not html:
                drawer.check(path.suffix[1:].lower())
            self.files.append((path, drawer))

    @property
    def needs_history(self) -> bool:
        return any(drawer.needs_history for _, drawer in self.files)

    def emit(self, result: Result) -> None:
        """Printing comes first, so that a file that fails loses nothing."""
        if self.json:
            print(dumps(as_record(result, cite=self.cite)))
        else:
            console().print(_citations(result) if self.cite else result)
        for path, drawer in self.files:
            result.save(path, drawer.component)
            say(f"Wrote {path}")


def _citations(result: Result) -> Any:
    try:
        return adapt(AdaptedRenderer, "citations").component.view(result)
    except ConfigError as error:
        say(str(error))  # The values are paid for, and must still be printed.
        return result


def as_record(result: Result, *, cite: bool) -> dict[str, Any]:
    """What `--json` prints."""
    record: dict[str, Any] = loads(result.to_json())
    try:
        return record | ({"citations": plain(result.citations())} if cite else {})
    except ConfigError as error:
        say(str(error))  # The values are paid for, and must still be printed.
        return record | {"citations": None}


def cost_of(plans: Sequence[Plan]) -> str:
    """Their total, in words."""
    most, expected, repeats, tokens, money = (
        sum(getattr(plan, name) or 0 for plan in plans)
        for name in ("coalitions", "expected", "repeats", "tokens", "cost")
    )
    words = f"{most:,} coalitions"
    if expected < most:
        words = f"about {expected:,} coalitions if the sources are clear. At most {words}"
    words += f" and up to {repeats:,} repeated calls" * bool(repeats)
    words += f", about {tokens:,} input tokens" * bool(tokens)
    return words + f", costing up to about {money:,.{2 if money >= 1 else 4}f}" * bool(money)
