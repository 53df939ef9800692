"""Tells how far a run has got."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..game.budget import MAX_CELLS

type Progress = bool | Callable[[int], None]
"""Whether to show a bar, or a function to call with each new count of coalitions."""


@contextmanager
def reporting(
    progress: Progress, expected: int, most: int
) -> Iterator[Callable[[int], None] | None]:
    """The bar runs to the count that is expected, and to the most only once that is passed."""
    if callable(progress) or not progress:
        yield progress if callable(progress) else None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    clock = TimeRemainingColumn(elapsed_when_finished=True)
    columns = BarColumn(), MofNCompleteColumn(), "coalitions", clock
    with Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=expected if most < MAX_CELLS else None)
        longer = most if most < MAX_CELLS else None
        yield lambda done: bar.update(
            task, completed=done, total=None if done < expected else longer
        )
        bar.update(task, total=bar.tasks[0].completed)
