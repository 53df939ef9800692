"""The tables of docs/choosing.md. It runs in the project's own environment and takes no timings."""

import argparse
from collections import defaultdict

import numpy as np
from printing import header, row
from scipy.stats import gmean

import apportion
from apportion_bench import STORED_GAMES, Benchmark, load_game

ESTIMATORS = ["auto", "odd", "leverage", "kernel", "svarm", "neyman_cc", "complementary"]
ESTIMATORS += ["permutation", "mc", "loo"]
PER_PLAYER = (4, 8, 16)
SMALL = 12


def table(title, heading, rows):
    print(f"\n### {title}")
    header(*heading)
    for cells in rows:
        row(*cells)


def measure(games, estimators, per_player, seeds, **problem):
    """Cells by estimator and calls a player: one for each game, unless a run had no result."""
    cells = defaultdict(list)
    for game in games:
        budgets = [count * game.n for count in per_player]
        for cell in Benchmark(game, **problem).run(estimators, budgets, seeds, k=3).cells():
            if not cell.problems:
                cells[cell.estimator, cell.budget // game.n].append(cell)
    return cells


def typical(cells, games):
    if len(cells) < len(games):
        return "-"
    return f"{gmean([cell.mean('nmse') for cell in cells]):.2g}"


def share(cells, column):
    return f"{np.mean([np.nan_to_num(cell.mean(column)) for cell in cells]):.0%}"


def values(games, seeds):
    cells = measure(games, ESTIMATORS, PER_PLAYER, seeds)
    heading = [f"nmse at {count}n" for count in PER_PLAYER]
    rows = [
        [
            f"`{name}`",
            *(typical(cells[name, count], games) for count in PER_PLAYER),
            share(cells[name, 8], "precision_at_k"),
            share(cells[name, 16], "coverage"),
        ]
        for name in ESTIMATORS
    ]
    table("Shapley values", ["estimator", *heading, "top 3 at 8n", "coverage at 16n"], rows)

    rows = [
        [f"`{game.name}`", game.n]
        + [f"{cells['auto', count][at].mean('relative_l1'):.1%}" for count in PER_PLAYER]
        for at, game in enumerate(games)
    ]
    table("Relative L1 of auto", ["game", "n", *(f"{count}n" for count in PER_PLAYER)], rows)


def other_indices(games, seeds):
    names = ["auto", "leverage", "kernel", "svarm", "permutation", "mc"]
    banzhaf = measure(games, names, [16], seeds, aggregator="banzhaf")
    pairs = measure(games, names, [16], seeds, order=2)
    rows = [
        [f"`{name}`", typical(banzhaf[name, 16], games), typical(pairs[name, 16], games)]
        for name in names
    ]
    table(f"nmse at 16n, {len(games)} games", ["estimator", "Banzhaf", "k-SII, order 2"], rows)


def costs():
    rows = []
    for n in (8, 12, 20, 100, 1000):
        planned = apportion.plan(*apportion.function_config(len, n)).coalitions
        everything = f"{2**n:,}" if n <= 20 else f"2^{n}"
        rows.append([f"{n:,}", f"{n + 2:,}", f"{4 * n:,}", f"{planned:,}", everything])
    table("Calls", ["players", "`loo`", "4n", "the default", "`exact`"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--max-players", type=int, default=100)
    arguments = parser.parse_args()
    stored = sorted(map(load_game, STORED_GAMES), key=lambda game: game.n)
    chosen = [game for game in stored if game.n <= arguments.max_players]
    values(chosen, arguments.seeds)
    other_indices([game for game in chosen if game.n <= SMALL], arguments.seeds)
    costs()
