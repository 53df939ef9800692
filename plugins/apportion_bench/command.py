"""`apportion bench`."""

import sys
from contextlib import ExitStack, redirect_stdout
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import yaml
from attrs import asdict
from typer import Argument, Option

import apportion
from apportion import BackendError, Config, ConfigError
from apportion.cli import console, flags, merge_config, read_input, say

from . import plots
from .benchmark import Benchmark
from .catalog import FORMULAS, STORED_GAMES, load_game
from .deletion import Curves, deletion_curves
from .games import BenchGame
from .rows import literal, suffix_of
from .scores import Scores, check_goal
from .sources import DEFAULT_MAX_PLAYERS, live_game, precompute
from .trials import plan_trials

_DEFAULT_ESTIMATORS = {1: "auto,leverage,kernel,permutation", 2: "auto,kernel,permutation"}


def bench(
    game: Annotated[
        str | None,
        Argument(help="A name from --list, a .csv table, a saved .npz, or module:function."),
    ] = None,
    estimators: Annotated[
        str | None, Option(help="With commas: names, module:attribute or {kind: NAME, option: 1}.")
    ] = None,
    budgets: Annotated[
        str | None, Option(help="With commas: counts (200), fractions (0.2) or a player (8n).")
    ] = None,
    seeds: Annotated[int | None, Option(min=1, help="How many: 5, or 3 for --deletion.")] = None,
    aggregator: flags.Aggregator = None,
    order: flags.Order = None,
    unions: flags.Unions = None,
    metric: Annotated[str, Option(help="What to plot and recommend by.")] = "nmse",
    target: Annotated[float, Option(help="The value of the metric to reach.")] = 0.01,
    top_k: Annotated[int, Option(min=1, help="k for precision_at_k and the top-k drop.")] = 5,
    faithfulness: Annotated[bool, Option("--faithfulness", help="Add that metric.")] = False,
    cheap: Annotated[bool, Option("--cheap", help="Tell estimators that calls are cheap.")] = False,
    deletion: Annotated[
        bool, Option("--deletion", help="Deletion curves, which need no exact values.")
    ] = False,
    players: Annotated[int | None, Option(help="How many, for module:function.")] = None,
    vectorized: Annotated[bool, Option("--vectorized", help="The function takes masks.")] = False,
    text: Annotated[str | None, Option(help="Your own prompt, in place of GAME.")] = None,
    file: Annotated[Path | None, Option(help="The prompt: text, or .json for messages.")] = None,
    config: Annotated[Path | None, Option(help="As for `apportion explain`.")] = None,
    backend: flags.Backend = None,
    model: Annotated[str | None, Option(help="A hub name, folder or server's model.")] = None,
    base_url: Annotated[str | None, Option(help="An OpenAI-compatible server.")] = None,
    answer: Annotated[str | None, Option(help="By default, the model's own answer.")] = None,
    scorer: flags.Scorer = None,
    partitioner: flags.Partitioner = None,
    output: Annotated[int, Option(help="Which column, if payoffs are vectors.")] = 0,
    max_players: Annotated[
        int, Option(help="Refuse to precompute over 2^this coalitions.")
    ] = DEFAULT_MAX_PLAYERS,
    save_game: Annotated[Path | None, Option(help="Write the whole table as .npz.")] = None,
    out: Annotated[Path | None, Option(help="Write every row to a .csv or .json file.")] = None,
    plot: Annotated[Path | None, Option(help="Draw a .png, .svg or .pdf file.")] = None,
    json: flags.Json = False,
    list_games: Annotated[bool, Option("--list", help="Show the games and stop.")] = False,
) -> None:
    """Compare estimators on a game, and say which one to use with how many calls."""
    if list_games:
        _list_games()
        return
    if sum(given is not None for given in (game, text, file)) != 1:
        raise ConfigError("Name one game (see --list), or give a prompt with --text or --file.")
    if deletion and (order not in (None, 1) or unions or faithfulness or save_game):
        raise ConfigError(
            "--order, --unions, --faithfulness and --save-game do not go with --deletion."
        )
    check_goal(metric, target)
    _check_files(out, plot, save_game, [game, file, config])

    options = flags.given(model=model, base_url=base_url, answer=answer)
    settings = flags.given(partitioner=partitioner, scorer=scorer)
    if game is not None and (config or backend or options or settings):
        raise ConfigError("The flags for a model need a prompt: give it with --text or --file.")
    if game in FORMULAS and players is not None:
        game, players = f"{game}:{players}", None
    if (players is not None or vectorized) != _names_function(game) or (vectorized and not players):
        raise ConfigError("A function is given as module:function together with --players N.")
    if output and game is not None and players is None:
        raise ConfigError("--output is for a function or a prompt: this game has one payoff.")
    settings |= flags.given(aggregator=aggregator, order=order, unions=unions)
    merged = merge_config(config, backend, options, **settings)
    aggregator, order = merged.explanation.aggregator, merged.explanation.order
    is_semivalue = apportion.is_semivalue(apportion.build("aggregator", aggregator), order)

    plan: dict[str, Any] = {
        "estimators": _listed(
            estimators or (_DEFAULT_ESTIMATORS[order] if is_semivalue and not deletion else "auto")
        ),
        "budgets": budgets.replace(",", " ").split() if budgets else None,
        "seeds": seeds or (3 if deletion else 5),
    }
    # A slip in the plan must show before a table is paid for.
    plan_trials(1, **plan | {"budgets": plan["budgets"] if budgets else [2]})

    # What a backend prints must not mix with the result.
    with redirect_stdout(sys.stderr), ExitStack() as stack:
        groups = merged.explanation.unions
        if game is not None and players is None:
            played = load_game(game)
        else:
            source, merged = _own_game(game, players, vectorized, text, file, merged)
            named: dict[str, Any] = {"name": game or (file.stem if file else "prompt")}
            named["output"] = output
            if not is_semivalue:
                groups = apportion.Job(source, merged).problem.unions
            if deletion:
                played = stack.enter_context(live_game(source, merged, **named))
            else:
                played = precompute(source, merged, max_players=max_players, progress=True, **named)
        if save_game:
            played.save(save_game)
            say(f"Wrote {save_game}")
        plan |= {"k": top_k, "progress": True}
        rows: Curves | Scores
        if deletion:
            rows = deletion_curves(played, aggregator=aggregator, cheap=cheap, **plan)
        else:
            benchmark = Benchmark(played, aggregator, order, cheap=cheap, unions=groups)
            rows = benchmark.run(faithfulness=faithfulness or metric == "faithfulness", **plan)
    _report(rows, metric, target, json, out, plot)


def _names_function(game: str | None) -> bool:
    module, _, attribute = (game or "").partition(":")
    return module not in FORMULAS and attribute.replace(".", "_").isidentifier()


def _own_game(
    function: str | None,
    players: int | None,
    vectorized: bool,
    text: str | None,
    file: Path | None,
    config: Config,
) -> tuple[Any, Config]:
    if function is None or players is None:
        return read_input(file) if file else text, config
    payoff = apportion.build("backend", function)
    wanted = {name: getattr(config.explanation, name) for name in ("aggregator", "order", "unions")}
    return apportion.function_config(payoff, players, vectorized=vectorized, **wanted)


def _check_files(
    out: Path | None, plot: Path | None, save_game: Path | None, inputs: list[str | Path | None]
) -> None:
    for path, formats in ((out, ("csv", "json")), (plot, plots.FORMATS), (save_game, ("npz",))):
        if path:
            suffix_of(path, formats)
            apportion.check_writable(path, inputs)
    if plot:
        apportion.require("matplotlib", "plot")


def _listed(estimators: str) -> Any:
    try:
        return yaml.safe_load(f"[{estimators}]")
    except (yaml.YAMLError, RecursionError) as error:
        raise ConfigError(
            "--estimators is a list with commas, such as 'auto,{kind: mc, option: value}'."
        ) from error


def _report(
    rows: Curves | Scores,
    metric: str,
    target: float,
    as_json: bool,
    out: Path | None,
    plot: Path | None,
) -> None:
    """Printing comes first, so that a file that fails loses nothing."""
    advice = rows.recommend(target, metric) if isinstance(rows, Scores) else None
    if as_json:
        fields = {"rows": rows.records(), "recommendation": advice and asdict(advice)}
        print(dumps(fields, allow_nan=False))
    elif isinstance(rows, Scores):
        console().print(rows.summary(metric))
        verdict = advice or f"No setting has a {metric} for every seed, so none is recommended."
        console().print(literal(f"\n{verdict}"))
    else:
        console().print(rows)
    if out:
        rows.save(out)
        say(f"Wrote {out}")
    if plot:
        if isinstance(rows, Scores):
            rows.plot(plot, metric)
        else:
            rows.plot(plot)
        say(f"Wrote {plot}")
    estimated = [row for row in rows if row["estimator"] != "random"]
    if not any(row["status"] == "ok" for row in estimated):
        refused = all(row["status"] == "unsupported" for row in estimated)
        raise (ConfigError if refused else BackendError)(f"No run succeeded. {rows[0]['error']}")


def _list_games() -> None:
    games: list[BenchGame] = [load_game(name) for name in STORED_GAMES]
    for game in sorted(games, key=lambda game: game.n):
        print(f"{game.name:22}{game.n:4}  {game.about}")
    for family, make in FORMULAS.items():
        print(f"{family + ':N':22}{'N':>4}  {make(8).about}")
