"""A result in a terminal. Colour adds to it, but a pipe or NO_COLOR loses no fact."""

import io
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from attrs import evolve, frozen
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from apportion import Floats, Ints, Masks, Result, printable, single_line

from .groups import Sets, interactions_of, totals_of
from .inputs import Stretch, stretches_of
from .views import View, as_columns, main_output, names_in, row_count, view_of
from .wording import error_text, index_name, money, number, unit_of

MAX_ROWS = 20
MAX_PAIRS = 5
MAX_TERMS = 10
MAX_OUTPUT_COLUMNS = 3
MAX_CHARACTERS = 2_000
_MAX_WIDTH, _BAR_CELLS = 120, 12


@frozen
class Terminal:
    """The table that commands print, as text."""

    def render(self, result: Result, suffix: str) -> str:
        console = Console(file=io.StringIO(), width=80, color_system=None, force_jupyter=False)
        with console.capture() as capture:
            console.print(self.view(result))
        return capture.get()

    def view(self, result: Result) -> RenderableType:
        return _Screen(result)


@frozen
class _Screen:
    result: Result

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = min(options.max_width, _MAX_WIDTH)
        for block in _blocks(self.result, width, options.ascii_only):
            # Wrapped here, so that no line ends in spaces.
            for line in block.wrap(console, width, tab_size=4):
                line.rstrip()
                yield line


def _blocks(result: Result, width: int, ascii_only: bool) -> Iterator[Text]:
    n, gap = len(result.players), Text()
    for name, text in (("Answer", result.answer), ("Versus", result.versus), ("Span", result.span)):
        if text is not None:
            yield Text.assemble((f"{name}: ", "bold"), _shortened(text.strip(), MAX_CHARACTERS))
    if result.answer is not None:
        yield gap
    # After a normalizer, only the raw values say which way a player pushes.
    players = _Rows(as_columns(result.values), as_columns(result.std_errors), view_of(result.raw))
    if result.segments:
        yield from (_tinted_input(result, players), gap)

    order, top = players.ranking, MAX_ROWS
    if result.subject.rank_by == "value" and not players.raw.is_mean:
        order, top = np.argsort(-players.raw.values, kind="stable"), MAX_ROWS // 2
    shown = order if n <= MAX_ROWS else np.append(order[:top], order[n - MAX_ROWS + top :])
    first_column = view_of(result, 0 if row_count(result) == 1 else None)
    titles = names_in(result, first_column, [single_line(player) for player in result.players])
    names = [("#", "player"), *((str(i), titles[i]) for i in shown)]
    lines = _table(result, players, shown, names, "value", width, ascii_only)
    if n > MAX_ROWS:
        lines.insert(
            top + 1, Text(f"... and {n - MAX_ROWS:,} more, which a saved .csv lists", "dim")
        )
    yield from (*lines, gap)
    is_marked = players.unsure[shown].any()

    for heading, names, sets in _groups(result, width, ascii_only):
        rows = _Rows(as_columns(sets.values), as_columns(sets.errors), sets.view)
        every = np.arange(len(sets.members))
        yield from (*_table(result, rows, every, names, heading, width, ascii_only), gap)
        is_marked |= rows.unsure.any()
    for player, said in result.said_without.items():
        yield Text.assemble((f"Without {player}: ", "bold"), _shortened(single_line(said), 200))
    yield from [gap] * bool(result.said_without)
    yield from footer(result, is_marked=bool(is_marked))
    if result.refined:
        yield from (gap, Text("Inside the strongest players:", "bold"), gap)
        yield from _blocks(
            evolve(result.refined, answer=None, versus=None, span=None), width, ascii_only
        )


def _groups(
    result: Result, width: int, ascii_only: bool
) -> Iterator[tuple[str, list[tuple[str, str]], Sets]]:
    """For interactions and for unions: a heading, the rows' names, and their numbers."""
    top = MAX_PAIRS if result.interactions is not None else MAX_TERMS
    if sets := interactions_of(result, top):
        is_pairs = result.interactions is not None
        names = [
            ("#", "strongest pairs" if is_pairs else f"strongest terms ({index_name(result)})")
        ]
        for term in sets.members:
            room = max(8, (width - 48) // len(term))
            labels = (_cut(single_line(result.players[i]), room, ascii_only) for i in term)
            names.append((",".join(map(str, term)), " & ".join(labels)))
        yield "interaction", names, sets
    if totals := totals_of(result, MAX_TERMS):
        names = [("", "unions"), *(("", single_line(name)) for name in totals[0])]
        names = [(place, name.replace("· ", ". ") if ascii_only else name) for place, name in names]
        yield "total", names, totals[1]


@frozen
class _Rows:
    """Arrays with a row for each player or pair, and a column for each output."""

    values: Floats
    errors: Floats
    raw: View

    @property
    def strength(self) -> Floats:
        """From -1 to 1. Several outputs give their mean absolute value."""
        return np.asarray(np.nan_to_num(self.raw.values / self.raw.scale))

    @property
    def ranking(self) -> Ints:
        return self.raw.strongest(len(self.values))

    @property
    def unsure(self) -> Masks:
        return self.raw.unsure

    def shades(self, strength: float) -> tuple[int, int]:
        """A strong and a pale colour of the 256, which show on light and dark backgrounds."""
        return (98, 183) if self.raw.is_mean else (33, 117) if strength < 0 else (208, 222)


def _shortened(text: str, limit: int) -> str:
    if len(text) > limit:
        start, end = text[: limit // 2].rsplit(" ", 1)[0], text[-limit // 2 :].split(" ", 1)[-1]
        text = f"{start} [...] {end}"
    return printable(text)


def _tinted_input(result: Result, players: _Rows) -> Text:
    """A long input is cut down to its strongest players and a little of what is around them."""
    strengths, unsure = players.strength, players.unsure
    is_long = sum(len(piece) for piece, _ in result.segments) > MAX_CHARACTERS
    kept = set(players.ranking[: 8 if is_long else None].tolist())
    text, between = Text(), []
    stretches = list(stretches_of(result))
    # In a chat only speakers start a line, so that no message can pass for several.
    indent = "  " * any(stretch.is_speaker for stretch in stretches)
    for stretch, following in pairwise([*stretches, Stretch("")]):
        piece, player = stretch.text.replace("\n", f"\n{indent}"), stretch.player
        piece = piece.removesuffix(indent) if following.is_speaker else piece
        if player is None or player not in kept:
            between.append(piece)
            continue
        text.append(_shortened("".join(between), 60 if is_long else MAX_CHARACTERS))
        between = []
        (strong, pale), size = players.shades(strengths[player]), abs(strengths[player])
        # A pale background would be the brightest thing on a dark screen: the weak get none.
        if unsure[player] or size < 0.04:
            style = ""
        elif size < 0.25:
            style = f"color({strong})"
        else:
            style = f"color(16) on color({pale if size < 0.6 else strong})"
        text.append(_shortened(piece, 200 if is_long else MAX_CHARACTERS), style)
    text.append(_shortened("".join(between), 60 if is_long else MAX_CHARACTERS))
    text.rstrip()
    return text


def _cut(text: str, width: int, ascii_only: bool) -> str:
    if cell_len(text) <= width:
        return text
    line, dots = Text(text[: 4 * width]), "..." if ascii_only else "…"
    line.truncate(width - len(dots))
    return line.plain.rstrip() + dots


def _table(
    result: Result,
    rows: _Rows,
    shown: Ints,
    names: list[tuple[str, str]],
    heading: str,
    width: int,
    ascii_only: bool,
) -> list[Text]:
    """A line for each of `names`, the first of which is the headings'. Numbers are never cut."""
    values, errors = rows.values[shown], rows.errors[shown]
    if values.shape[1] == 1:
        numbers = [(heading, values[:, 0])]
    elif values.shape[1] <= MAX_OUTPUT_COLUMNS and result.outputs:
        labels = (_cut(single_line(label), 12, ascii_only) for label in result.outputs)
        numbers = list(zip(labels, values.T, strict=True))
    else:
        numbers = [(f"mean |{heading}|", np.abs(values).mean(1))]
    scale = max(float(np.abs(np.nan_to_num(column)).max()) for _, column in numbers) or 1
    columns = [
        [title, *(number(x, scale, plain=True) for x in column)] for title, column in numbers
    ]
    if errors.any():
        title = "std error" if errors.shape[1] == 1 else "mean error"
        columns.append([title, *(error_text(error, scale, plain=True) for error in errors.mean(1))])
    if result.cases and result.new_case_errors is not None and heading == "value":
        new, helped, hurt = result.new_case_errors, result.cases.helped, result.cases.hurt
        columns.append(["for new cases", *(error_text(new[i], scale, plain=True) for i in shown)])
        columns.append(["cases +/-", *(f"{helped[i]}/{hurt[i]}" for i in shown)])
    columns = [_aligned(column) for column in ([place for place, _ in names], *columns)]
    room = width - sum(cell_len(column[0]) + 2 for column in columns) - 2
    cells = _BAR_CELLS if room >= 32 else 0
    name_width = max(6, min(max(cell_len(name) for _, name in names), room - cells - 1))

    strengths = rows.strength[shown]
    low, high = strengths.min(initial=0), strengths.max(initial=0)
    lengths = np.round(strengths * cells / ((high - low) or 1)).astype(int)
    zero = -lengths.min(initial=0)
    bars = [Text()]
    for length, strength, unsure in zip(lengths, strengths, rows.unsure[shown], strict=True):
        bar = ("#:" if ascii_only else "▇░")[int(unsure)] * abs(length)
        start = f"{' ?' if unsure else '  '} " + " " * (zero + min(length, 0))
        bars.append(Text.assemble(start, (bar, f"color({rows.shades(strength)[0]})")))
    lines = []
    for (_, name), bar, place, *figures in zip(names, bars, *columns, strict=True):
        name = _cut(name, name_width, ascii_only)
        name += " " * (name_width - cell_len(name))
        lines.append(Text.assemble((place, "dim"), "  ", "  ".join([name, *figures]), bar))
        lines[-1].rstrip()
    lines[0].stylize("bold")
    return lines


def _aligned(column: list[str]) -> list[str]:
    width = max(map(cell_len, column))
    return [" " * (width - cell_len(cell)) + cell for cell in column]


def footer(result: Result, *, is_marked: bool = False) -> Iterator[Text]:
    metrics, lines = result.metrics, []
    if is_marked:
        lines.append("? marks a sign that is not settled at 95%.")
    if np.size(result.base_value) == 1:
        base, grand = (np.ravel(payoff)[0] for payoff in (result.base_value, result.grand_value))
        scale = max(abs(grand - base), abs(grand) * 1e-9) or 1
        lines.append(
            f"The payoff is {number(base, scale, plain=True)} with no player "
            f"and {number(grand, scale, plain=True)} with all."
        )
    elif (rows := row_count(result)) > 1:
        lines.append(f"Over {rows:,} rows.")
    if main := main_output(result):
        lines.append(f"Ranked for the output {main}.")
    if result.cases:
        lines.append(
            f"Means over {len(result.cases.labels):,} cases. Cases +/- counts those that a player "
            "surely helps and hurts."
        )
    name = f"{index_name(result, of_terms=False)} values"
    if result.normalizer != "identity":
        name += f" ({result.normalizer})"
    if result.stopped_by == "exact":
        caveat = " but for noise in the payoffs" if result.std_errors.any() else ""
        lines.append(f"{name}, exact{caveat}.")
    else:
        method = result.manifest.get("method", "an estimator")
        lines.append(f"{name} estimated by {method}; {result.stop_reason}.")
    counts = {
        f"{unit_of(result)}s": metrics.evaluated,
        "calls paid": metrics.executed,
        **metrics.usage,
    }
    counts |= {"drafts": metrics.drafts} if metrics.drafts else {}
    costs = [f"{amount:,} {what.replace('_', ' ')}" for what, amount in counts.items()]
    costs += [] if metrics.cost is None else [f"a cost of {money(metrics.cost)}"]
    lines.append(", ".join([*costs, f"{metrics.seconds:.1f} s."]))
    yield from (Text(printable(line), "dim") for line in lines)
    yield from (Text(printable(str(note))) for note in result.notes)
