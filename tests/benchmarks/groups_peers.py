"""Adds the runs that groups_peers.csv lacks, the cheapest first. It is slow.

It needs shapiq 1.8.0, shap, lightgbm and xgboost 3.1.3:

    python tests/benchmarks/groups_peers.py [--seeds N] [--games NAME ...]
"""

import argparse
import csv
import itertools
import warnings

import numpy as np

from apportion_bench import STORED_GAMES, load_game
from groups import NAMES, RECORD, halves, nmse, true_owen, true_terms

OWEN_CALLS_PER_PLAYER = (2, 4, 8, 16)
TERMS_CALLS_PER_PLAYER = (8, 32)


def by_shap(game, budget):
    """Its values, and the distinct coalitions that they took."""
    import shap

    n, seen, linkage = game.n, set(), []

    def link(start, stop):
        if stop - start == 1:
            return start
        sides = link(start, (start + stop) // 2), link((start + stop) // 2, stop)
        linkage.append([*sides, stop - start, stop - start])
        return n + len(linkage) - 1

    def model(rows):
        seen.update(map(bytes, rows > 0.5))
        return game(rows > 0.5)

    link(0, n)
    masker = shap.maskers.Partition(np.zeros((1, n)), clustering=np.array(linkage, float))
    found = shap.PartitionExplainer(model, masker)(np.ones((1, n)), max_evals=budget, silent=True)
    return {(player,): value for player, value in enumerate(found.values[0])}, len(seen)


def by_shapiq(game, budget, seed):
    """(estimator, index, terms) for each of its estimators that can hold the game."""
    import shapiq
    from shapiq.approximator import ProxySHAP, ProxySPEX
    from shapiq.game_theory.moebius_converter import MoebiusConverter

    n, dividends = game.n, {}

    class Keeping(ProxySPEX):
        """Its fit is the same for every index."""

        def _process_moebius(self, moebius_transform):
            dividends.update(moebius_transform)
            return super()._process_moebius(moebius_transform)

    Keeping(n=n, max_order=3, random_state=seed).approximate(budget, game)
    fitted = shapiq.InteractionValues(
        dividends, index="Moebius", min_order=0, max_order=n, n_players=n, baseline_value=0
    )
    for index, name in NAMES.items():
        yield "ProxySPEX", index, MoebiusConverter(fitted)(name, 3).dict_values
        others = [ProxySHAP]
        if n <= 14:
            own = {"k-SII": [shapiq.KernelSHAPIQ], "FSII": [shapiq.RegressionFSII]}
            others += [shapiq.SVARMIQ, *own.get(name, [])]
        for estimator in others:
            kind = {} if estimator is shapiq.RegressionFSII else {"index": name}
            try:
                built = estimator(n=n, max_order=3, random_state=seed, **kind)
            except ValueError:
                continue  # It does not serve this index.
            yield estimator.__name__, index, built.approximate(budget, game).dict_values


def missing_rows(recorded, games, seeds):
    """(game, index, budget, peer, seed, error) for each run."""
    for game in games:
        if [game.name, "owen_value"] not in (row[:2] for row in recorded):
            exact = true_owen(game, {"all": halves(0, game.n)}).terms
            for found, calls in (by_shap(game, k * game.n) for k in OWEN_CALLS_PER_PLAYER):
                if (error := nmse(exact, found)) > 1e-12:
                    yield game.name, "owen_value", calls, "PartitionExplainer", 0, error
    cells = sorted((k * game.n, game.name) for game in games for k in TERMS_CALLS_PER_PLAYER)
    for seed, (budget, name) in itertools.product(range(seeds), cells):
        if [name, "shapley", str(budget), "ProxySPEX", str(seed)] not in (r[:5] for r in recorded):
            # A cell's rows are written together, since the first marks it as done.
            runs = list(by_shapiq(load_game(name), budget, seed))
            for peer, index, found in runs:
                yield name, index, budget, peer, seed, nmse(true_terms(name, index), found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--games", nargs="+", default=STORED_GAMES)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    recorded = list(csv.reader(RECORD.read_text().splitlines()))
    with RECORD.open("a", buffering=1, newline="") as file:
        for *run, error in missing_rows(recorded, [*map(load_game, given.games)], given.seeds):
            csv.writer(file, lineterminator="\n").writerow([*run, f"{error:.4g}"])
