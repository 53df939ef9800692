"""`apportion runs`."""

import time
from json import dumps
from pathlib import Path
from typing import Annotated, Any

from rich.cells import cell_len, set_cell_size
from typer import Argument, Context, Option, Typer

from apportion import ConfigError, Result, Store, reanalyse, single_line
from apportion.cli import Output, console, flags, say

RunId = Annotated[str, Argument(help="A run's id, or the start of it.")]
Model = Annotated[str | None, Option(help="Only runs whose model's name holds this.")]
InputId = Annotated[
    str | None, Option("--id", "--input-id", help="Only runs of the input with this id.")
]
app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def runs(
    context: Context, model: Model = None, id: InputId = None, json: flags.Json = False
) -> None:
    """List, show, export, reanalyse and delete stored runs."""
    if context.invoked_subcommand is None:
        list_runs(model, id, json)


runs.subcommands = app  # type: ignore[attr-defined]


@app.command("list")
def list_runs(model: Model = None, id: InputId = None, json: flags.Json = False) -> None:
    """List the runs, newest first."""
    with Store() as store:
        stored = [
            run
            for run in store.runs()
            if (model or "").casefold() in str(run.model or "").casefold()
            and (id is None or (run.input_id is not None and str(run.input_id) == id))
        ]
    if json:
        print(dumps([run._asdict() for run in stored]))
    elif not stored:
        say(f"There are no {'such ' * bool(model or id)}runs in {store.path}.")
    else:
        lines: list[tuple[str, ...]] = [
            ("id", "started", "status", "coalitions", "model", "input id", "input")
        ]
        for run in stored:
            started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started))
            cells = run.id, started, run.status, run.evaluated, run.model, run.input_id, run.label
            lines.append(tuple("" if cell is None else single_line(cell) for cell in cells))
        columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
        widths, screen = [max(map(cell_len, column)) for column in columns], console()
        for row in zip(*columns, strict=True):
            line = "  ".join(map(set_cell_size, row, widths, strict=False)).rstrip()
            # A terminal cuts the input short; a pipe gets all of it.
            fits: dict[str, Any] = (
                {"no_wrap": True, "overflow": "ellipsis"} if screen.is_terminal else {}
            )
            screen.print(line, soft_wrap=not fits, **fits)


@app.command()
def show(
    run: RunId,
    cite: flags.Cite = False,
    json: flags.Json = False,
    html: flags.Html = None,
    save: flags.Save = None,
    renderer: flags.Renderer = None,
) -> None:
    """Print a run's result."""
    Output(json=json, cite=cite, html=html, save=save, renderer=renderer).emit(_result(run))


@app.command()
def export(
    run: RunId,
    file: Annotated[Path | None, Argument(help="By default, JSON on standard output.")] = None,
    renderer: flags.Renderer = None,
) -> None:
    """Write a run's result to a file, in the format that its suffix names."""
    if file:
        _result(run).save(file, renderer)
        say(f"Wrote {file}")
    else:
        print(_result(run).to_json())


@app.command("reanalyse")
def reanalyse_run(
    run: RunId,
    aggregator: flags.Aggregator = None,
    span: flags.Span = None,
    occurrence: flags.Occurrence = None,
    scorer: flags.Scorer = None,
    estimator: flags.Estimator = None,
    order: flags.Order = None,
    unions: flags.Unions = None,
    cite: flags.Cite = False,
    json: flags.Json = False,
    html: flags.Html = None,
    save: flags.Save = None,
    renderer: flags.Renderer = None,
) -> None:
    """Compute other values from a run's replies, with no model call."""
    output = Output(json=json, cite=cite, html=html, save=save, renderer=renderer)
    settings = flags.given(aggregator=aggregator, span=span, scorer=scorer, order=order)
    settings |= flags.given(estimator=estimator, occurrence=occurrence, unions=unions)
    output.emit(reanalyse(run, **settings))


@app.command()
def delete(
    ids: Annotated[list[str] | None, Argument(help="Runs' ids, or the starts of them.")] = None,
    everything: Annotated[bool, Option("--all", help="Erase the whole store.")] = False,
) -> None:
    """Erase runs, and the paid replies that no other run uses."""
    if bool(ids) == everything:
        raise ConfigError("Name the runs to delete, or pass --all.")
    with Store() as store:
        if ids:
            store.delete(*ids)
        else:
            store.clear()
    say("Deleted.")


def _result(run: str) -> Result:
    with Store() as store:
        return Result.from_json(store.record(run).result)
