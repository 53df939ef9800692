"""Games by name: the stored ones, the formulas, and files."""

import csv
from collections import defaultdict
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

import apportion
from apportion import ConfigError

from . import synthetic
from .games import MAX_TABLE_PLAYERS, BenchGame, table_game
from .sources import file_game

_DATA = Path(__file__).with_name("data")
_MAX_ARCHIVE_BYTES = 9 * 2**MAX_TABLE_PLAYERS

STORED_GAMES = tuple(sorted(path.stem for path in _DATA.glob("*.npz")))
FORMULAS: dict[str, Callable[[Any], BenchGame]] = {
    "comparison": synthetic.comparison,
    "voting": synthetic.voting,
    "airport": synthetic.airport,
    "unanimity": synthetic.unanimity,
}


def load_game(name: str | PathLike[str]) -> BenchGame:
    """A stored game, a formula such as "airport:30" or "voting:4,3,2,1", or a file.

    A file is a payoff table as `apportion solve` reads it, or an .npz from `BenchGame.save`.
    """
    if name in STORED_GAMES:
        return _archived(_DATA / f"{name}.npz")
    family, _, numbers = str(name).partition(":")
    if family in FORMULAS:
        return _formula(family, numbers)
    if (path := Path(name).expanduser()).is_file():
        return _archived(path) if path.suffix.lower() == ".npz" else file_game(path)
    known = [*STORED_GAMES, *(f"{family}:N" for family in FORMULAS)]
    raise ConfigError(f"There is no game or file {str(name)!r}. {apportion.suggest(name, known)}")


def peer_errors(name: str) -> dict[int, dict[str, float]]:
    """shapiq 1.8.0's recorded mean nmse on a stored game, by budget and estimator."""
    errors: dict[int, dict[str, float]] = defaultdict(dict)
    for row in csv.DictReader(apportion.read_text(_DATA / "peers.csv").splitlines()):
        if row["game"] == name:
            errors[int(row["budget"])][row["estimator"]] = float(row["nmse"])
    if not errors:
        raise ConfigError(
            f"Nothing is recorded for {name!r}. {apportion.suggest(name, STORED_GAMES)}"
        )
    return dict(errors)


def _formula(family: str, numbers: str) -> BenchGame:
    takes_list = family in ("voting", "airport")
    try:
        if takes_list and "," in numbers:
            return FORMULAS[family]([float(number) for number in numbers.split(",")])
        return FORMULAS[family](int(numbers))
    except ValueError as error:
        listed = f", or a number for each, as in {family}:4,3,2,1" if takes_list else ""
        raise ConfigError(
            f"This game needs a count of players, as in {family}:8{listed}."
        ) from error


def _archived(path: Path) -> BenchGame:
    try:
        with ZipFile(path) as packed:
            if sum(entry.file_size for entry in packed.infolist()) > _MAX_ARCHIVE_BYTES:
                raise ConfigError(f"{path} is larger than a table of {MAX_TABLE_PLAYERS} players.")
        with np.load(path) as archive:
            players, about = archive["players"].tolist(), str(archive.get("about", ""))
            if "rules" in archive:
                rules, coefficients = archive["rules"], archive["coef"]
                return synthetic.rule_game(
                    rules, coefficients, players, name=path.stem, about=about
                )
            return table_game(archive["table"], players, name=path.stem, about=about)
    except (BadZipFile, KeyError, MemoryError, OSError, TypeError, ValueError) as error:
        raise ConfigError(f"{path} is not a saved game: {error}") from error
