"""`apportion explain`."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from apportion import JSON_LINES, ConfigError, Interrupted, Job, Plan, single_line
from apportion.cli import Output, console, cost_of, flags, merge_config, read_input, say, takes_path
from apportion.cli.flags import given

from .lines import explain_lines

_PLAYERS_SHOWN = 50
_MEDIA = {
    **dict.fromkeys((".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff"), "image"),
    **dict.fromkeys((".jfif", ".pgm", ".ppm", ".webp"), "image"),
    # Phones save these. The partitioner says which formats it reads instead.
    **dict.fromkeys((".heic", ".heif"), "image"),
    **dict.fromkeys((".aac", ".m4a"), "audio"),
    **dict.fromkeys((".aif", ".aiff", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".wav"), "audio"),
}


def explain(
    text: Annotated[
        str | None, Argument(help="The input, - for standard input, or a question about --file.")
    ] = None,
    file: Annotated[
        Path | None,
        Option(help="Text, an image or sound; .json for a chat or documents; .jsonl for many."),
    ] = None,
    config: Annotated[Path | None, Option(help="YAML, TOML or JSON. Flags override it.")] = None,
    backend: flags.Backend = None,
    model: Annotated[str | None, Option(help="A hub name, folder or server's model.")] = None,
    base_url: Annotated[str | None, Option(help="An OpenAI-compatible server.")] = None,
    answer: Annotated[str | None, Option(help="By default, the model's own answer.")] = None,
    versus: Annotated[str | None, Option(help="Another answer: why not this one?")] = None,
    span: flags.Span = None,
    occurrence: flags.Occurrence = None,
    scorer: flags.Scorer = None,
    partitioner: flags.Partitioner = None,
    estimator: flags.Estimator = None,
    aggregator: flags.Aggregator = None,
    budget: flags.Budget = None,
    order: flags.Order = None,
    unions: flags.Unions = None,
    refine: flags.Refine = None,
    seed: flags.Seed = None,
    normalizer: Annotated[str | None, Option(help="identity, abs_sum or min_max.")] = None,
    max_players: Annotated[int | None, Option(help="Refuse over 2^this coalitions.")] = None,
    tolerance: Annotated[float | None, Option(help="Stop at this standard error.")] = None,
    top_k: Annotated[int | None, Option(help="Stop when this many top players settle.")] = None,
    rank_correlation: Annotated[
        float | None, Option(help="Stop when the ranking agrees this well between checks.")
    ] = None,
    burn_in: Annotated[int | None, Option(help="Evaluations before those rules apply.")] = None,
    time_limit: Annotated[float | None, Option(help="Stop after this many seconds.")] = None,
    n_jobs: Annotated[int | None, Option(help="Workers for the backend.")] = None,
    store: Annotated[bool | None, Option(help="Keep paid replies (the default).")] = None,
    resume: Annotated[str | None, Option(help="The id that a failed run gave.")] = None,
    trace: Annotated[bool, Option("--trace", help="Keep the estimates along the way.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the cost; call nothing.")] = False,
    cite: flags.Cite = False,
    json: flags.Json = False,
    html: flags.Html = None,
    save: flags.Save = None,
    renderer: flags.Renderer = None,
    out: Annotated[Path | None, Option(help="For .jsonl: write and resume this file.")] = None,
) -> None:
    """Say which pieces of an input made a model's answer."""
    if text == "-" and file is None:
        text, file = None, Path("-")
    suffix = file.suffix.lower() if file else ""
    if text is None and file is None:
        raise ConfigError("Give the input either as text or with --file.")
    if text is not None and suffix in (".json", *JSON_LINES):
        raise ConfigError(f"{file} holds the whole input, so give no text beside it.")
    inputs = [file, config, text if text and os.path.isfile(text) else None]
    output = Output(json=json, cite=cite, html=html, save=save, renderer=renderer, inputs=inputs)
    if dry_run and output.files:
        raise ConfigError("A dry run has no result to write. Leave out --html and --save.")
    stop = given(std_error=tolerance, top_k=top_k, rank_correlation=rank_correlation)
    stop |= given(burn_in=burn_in, seconds=time_limit)
    settings = given(partitioner=partitioner, estimator=estimator, aggregator=aggregator)
    settings |= given(scorer=scorer, span=span, budget=budget, order=order, seed=seed)
    settings |= given(normalizer=normalizer, max_players=max_players, n_jobs=n_jobs, store=store)
    settings |= given(stop=stop or None, trace=trace or output.needs_history or None)
    settings |= given(occurrence=occurrence, resume=resume, unions=unions, refine=refine or None)
    options = given(model=model, base_url=base_url, answer=answer, versus=versus)
    merged = merge_config(config, backend, options, **settings)

    if file and suffix in JSON_LINES:
        pages = [path for path, drawer in output.files if drawer.offer.name == "html"]
        if len(pages) < len(output.files):
            raise ConfigError(
                "Many inputs give a line of JSON each: write them with --out, or as one page with "
                "--html."
            )
        if out and out.resolve() in map(Path.resolve, pages):
            raise ConfigError("The page and --out need a file each.")
        raise Exit(explain_lines(file, merged, out, pages, dry_run=dry_run, cite=cite))
    if out:
        raise ConfigError("--out is for a .jsonl file of many inputs. Use --save for one result.")
    if takes_path(merged):
        if file and text is not None:
            raise ConfigError("Give the input either as text or with --file.")
        source = file or text
    elif text and len(text.split()) == 1 and os.path.isfile(text):
        raise ConfigError(f"{text} is a file. To explain what it holds, use --file {text}.")
    else:
        source = _read_file(file, text) if file else text
    try:
        # What a backend prints must not mix with the result.
        with redirect_stdout(sys.stderr):
            job = Job(source, merged)
            if dry_run:
                plan = job.plan()
            else:
                result = job.solve(progress=True)
    except Interrupted as interruption:
        if interruption.result:
            output.emit(interruption.result)
        say(str(interruption))
        raise Exit(interruption.exit_code) from None
    if dry_run:
        _show_plan(plan, json)
    else:
        output.emit(result)


def _read_file(file: Path, question: str | None) -> Any:
    """With a question, an input that asks it of the file. Partitioners read media themselves."""
    kind = _MEDIA.get(file.suffix.lower())
    if question is None:
        return file if kind else read_input(file)
    if kind is None:
        return {"question": question, "documents": [read_input(file)]}
    parts = [{"type": kind, kind: file}, {"type": "text", "text": question}]
    return [{"role": "user", "content": parts}]


def _show_plan(plan: Plan, as_json: bool) -> None:
    if as_json:
        print(plan.to_json())
        return
    screen, n = console(), len(plan.players)
    for position, player in enumerate(plan.players[:_PLAYERS_SHOWN]):
        screen.print(f"{position:4} ", single_line(player), no_wrap=True, overflow="ellipsis")
    if n > _PLAYERS_SHOWN:
        screen.print(f"      and {n - _PLAYERS_SHOWN:,} more")
    screen.print(f"\n{n:,} players, {cost_of([plan])}. Nothing was scored.")
