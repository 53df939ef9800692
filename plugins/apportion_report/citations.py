"""Each sentence of an answer with its sources, as text."""

from collections.abc import Iterator

from attrs import frozen
from rich.console import Group, RenderableType
from rich.text import Text

from apportion import Result, single_line

from .terminal import footer
from .wording import number, one_line

_SOURCE_WIDTH = 100


@frozen
class Citations:
    """Each sentence of the answer with the players that it came from, as text."""

    def render(self, result: Result, suffix: str) -> str:
        return "".join(f"{line.plain}\n" for line in _lines(result))

    def view(self, result: Result) -> RenderableType:
        """With what the run cost, and each source on one line."""
        return Group(*_lines(result), Text(), *footer(result))


def _lines(result: Result) -> Iterator[Text]:
    citations = result.citations()
    scale = max((value for each in citations for value in each.values), default=1)
    for each in citations:
        yield Text(single_line(each.text), "bold")
        for player, value, own_id in zip(each.players, each.values, each.ids, strict=True):
            name = f"[{player}]" if own_id is None else f"[{player}: {single_line(own_id)}]"
            source = one_line(single_line(result.players[player]), _SOURCE_WIDTH)
            line = f"    {name} {number(value, scale, plain=True)}  {source}"
            yield Text(line, no_wrap=True, overflow="ellipsis")
        if not each.players:
            yield Text("    no settled source", "dim")
