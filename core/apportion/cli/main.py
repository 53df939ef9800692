"""Finds the command, and turns errors into a message and an exit code."""

import sys
from collections.abc import Sequence

import typer

from ..errors import ApportionError, Interrupted
from ..registry.describe import describe
from ..registry.discovery import Offer
from ..registry.lookup import offers

_PLUGINS = Offer("command", "plugins", "apportion.cli.plugins:plugins", "apportion")
"""The core's one command, which must work when every plugin is broken."""


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        # On Windows, typer would expand $HOME, ~ and * in the user's text.
        _application(arguments[0])(arguments, prog_name="apportion", windows_expand_args=False)
    except ApportionError as error:
        from .output import say

        say(f"Error: {error}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(Interrupted.exit_code)


def _application(wanted: str) -> typer.Typer:
    """Only the wanted command is imported; the others are there to be listed."""
    # Plain help, because loading rich's formatter takes longer than all the rest.
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_root)
    if wanted == _PLUGINS.name or (not wanted.startswith("-") and _is_plugin(wanted)):
        from ..registry.adapters import AdaptedCommand, adapt

        command = adapt(AdaptedCommand, _PLUGINS.target if wanted == _PLUGINS.name else wanted)
        if command.subcommands:
            app.add_typer(command.subcommands, name=wanted)
        else:
            app.command(wanted)(command.component)
        return app
    for offer in sorted([_PLUGINS, *offers("command")], key=lambda offer: offer.name):
        summary = describe(offer).summary
        app.command(offer.name, help=summary, short_help=summary)(lambda: None)
    return app


def _is_plugin(name: str) -> bool:
    return any(name in (o.name, f"{o.distribution}:{o.name}") for o in offers("command"))


def _show_version(asked: bool) -> None:
    if asked:
        import importlib.metadata

        print(importlib.metadata.version("apportion"))
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Who earned an outcome: Shapley and Banzhaf values of an expensive black box."""
