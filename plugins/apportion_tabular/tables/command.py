"""`apportion solve`."""

from pathlib import Path
from typing import Annotated

import typer

from apportion.cli import Output, flags


def solve(
    table: Annotated[
        Path,
        typer.Argument(
            help="A CSV file or workbook with a row for each coalition: a 0/1 column for each "
            "player, or members joined by + in one column; and a column of payoffs.",
            metavar="GAME.csv",
        ),
    ],
    value: Annotated[
        str | None,
        typer.Option(help="The column of payoffs, if several could be.", metavar="NAME"),
    ] = None,
    decimal: Annotated[
        str | None,
        typer.Option(help="point or comma, if a payoff such as 1,234 could be read both ways."),
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(help="A workbook's sheet; by default the first.", metavar="NAME")
    ] = None,
    journeys: Annotated[
        bool,
        typer.Option("--journeys", help="Rows are paths (mail > search) or exact channel sets."),
    ] = False,
    empty: Annotated[
        float | None, typer.Option(help="The payoff of no player, if no row has it.", metavar="V")
    ] = None,
    duplicates: Annotated[
        str | None, typer.Option(help="mean: average a coalition's rows, with errors.")
    ] = None,
    aggregator: flags.Aggregator = None,
    estimator: flags.Estimator = None,
    order: flags.Order = None,
    unions: flags.Unions = None,
    seed: flags.Seed = None,
    json: flags.Json = False,
    html: flags.Html = None,
    save: flags.Save = None,
    renderer: flags.Renderer = None,
) -> None:
    """Values from a table of payoffs: exact if it is full, else estimated."""
    from . import game

    output = Output(json=json, html=html, save=save, renderer=renderer, inputs=[table])
    reading = flags.given(value=value, decimal=decimal, sheet=sheet, empty=empty)
    reading |= flags.given(journeys=journeys, duplicates=duplicates)
    settings = flags.given(aggregator=aggregator, estimator=estimator, order=order, seed=seed)
    output.emit(game.solve(table, **reading, **settings, unions=unions))
