"""The page is complete as HTML, and interactive where scripts run."""

from collections.abc import Iterable

from attrs import frozen

from apportion import Result

from .context import context_of
from .document import fill
from .many import entries_in, page_of_many

# The most values to hold for choosing. A notebook keeps every output in its file, so it has less.
PAGE_CELLS = 2_000_000
NOTEBOOK_CELLS = 500_000


@frozen
class Page:
    """One self-contained page that works offline."""

    def render(self, result: Result, suffix: str) -> str:
        return fill("one.html", **context_of(result, PAGE_CELLS), place="page")

    def render_lines(self, lines: Iterable[str]) -> str:
        """One page for many results, from their lines of JSON."""
        return page_of_many(entries_in(lines, "The results"))


@frozen
class Notebook:
    """The page as a fragment, which can share a document with others."""

    def render(self, result: Result, suffix: str) -> str:
        return fill("fragment.html", **context_of(result, NOTEBOOK_CELLS), place="notebook")
