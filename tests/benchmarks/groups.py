"""Owen values and terms of order 3: error and coverage at equal calls, against shap and shapiq.

Errors are compared with the peers' recorded ones, in the project's own environment:

    python tests/benchmarks/groups.py owen         # against shap's PartitionExplainer
    python tests/benchmarks/groups.py terms        # against shapiq's best estimator in each cell
    python tests/benchmarks/groups.py held-out     # coverage on games that nothing was chosen on
    python tests/benchmarks/groups.py totals       # coverage of unions' totals of Shapley values

These need shapiq 1.8.0, shap, lightgbm and xgboost 3.1.3:

    python tests/benchmarks/groups.py exact        # exact terms against shapiq's, orders 2 to 4
    python tests/benchmarks/groups.py triple       # one triple among 30 and 200; times ProxySPEX

groups_peers.py records the peers' errors.
"""

import argparse
import csv
import itertools
import signal
import time
import warnings
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from accuracy import HELD_OUT

import apportion
from apportion_bench import STORED_GAMES, Benchmark, load_game

RECORD = Path(__file__).with_name("groups_peers.csv")
NAMES = {"shapley": "k-SII", "faith_shap": "FSII", "shapley_taylor": "STII", "banzhaf": "BII"}
EXACT_NAMES = NAMES | {"faith_banzhaf": "FBII", "moebius": "Moebius"}
MOST_PLAYERS_FOR_TOTALS = 14


def run(game, n, **settings):
    return apportion.attribute(game, n, vectorized=True, repeats=0, store=False, **settings)


def halves(start, stop):
    """A balanced binary hierarchy, which is the kind that shap takes."""
    middle = (start + stop) // 2
    sides = (start, middle), (middle, stop)
    return [a if b - a == 1 else {f"{a}-{b}": halves(a, b)} for a, b in sides]


def in_threes(n):
    return {f"from {at}": range(at, min(at + 3, n)) for at in range(0, n, 3)}


@cache
def true_terms(name, index):
    return Benchmark(name, index, 3).terms


def true_owen(game, unions):
    return run(game, game.n, aggregator="owen_value", unions=unions, estimator="exact")


def nmse(truth, found):
    """Over the terms of one to three players."""
    keys = (truth.keys() | found.keys()) - {()}
    misses = sum((truth.get(key, 0) - found.get(key, 0)) ** 2 for key in keys)
    return max(misses / sum(value**2 for value in truth.values()), 1e-12)


def coverage(truth, found, errors):
    slack = 1e-9 * max(map(abs, truth.values()))
    return np.mean([abs(truth.get(k, 0) - v) <= 1.96 * errors[k] + slack for k, v in found.items()])


def best_peers(indices, games):
    errors = defaultdict(lambda: defaultdict(list))
    for row in csv.DictReader(RECORD.read_text().splitlines()):
        if row["index"] in indices and row["game"] in games:
            cell = row["game"], row["index"], int(row["budget"])
            errors[cell][row["estimator"]].append(float(row["nmse"]))
    return {cell: min((np.mean(e), name) for name, e in by.items()) for cell, by in errors.items()}


def measure(name, index, budget, seeds, unions=None):
    game = load_game(name)
    truth = true_owen(game, unions).terms if unions else true_terms(name, index)
    settings = {
        "aggregator": index,
        "budget": budget,
        "unions": unions,
        "order": 1 if unions else 3,
    }
    results = [run(game, game.n, seed=seed, **settings) for seed in range(seeds)]
    covered = np.mean([coverage(truth, result.terms, result.term_errors) for result in results])
    return np.mean([nmse(truth, result.terms) for result in results]), covered


def compare(indices, games, seeds):
    ratios, covered = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for (name, index, budget), (theirs, peer) in best_peers(indices, games).items():
        unions = {"all": halves(0, load_game(name).n)} if index == "owen_value" else None
        ours, share = measure(name, index, budget, seeds, unions)
        ratios[index].append(theirs / ours)
        covered[index][name].append(share)
        print(
            f"{name:22}{index:15}{budget:5} {ours:8.1e}{theirs / ours:9.1f}x {peer:19}{share:.2f}"
        )
    for index, each in ratios.items():
        by_game = [np.mean(cells) for cells in covered[index].values()]
        print(
            f"{index}: the peer's error over ours, median {np.median(each):.1f}, geometric mean "
            f"{np.exp(np.log(each).mean()):.1f}, worst {min(each):.2f}, at least 2 in "
            f"{sum(ratio >= 2 for ratio in each)} of {len(each)}; "
            f"coverage {np.mean(by_game):.2f}, worst game {min(by_game):.2f}"
        )


def held_out(seeds):
    for index in ("owen_value", "shapley", "faith_shap"):
        by_game = []
        for path in HELD_OUT:
            n, is_owen = load_game(path).n, index == "owen_value"
            unions, shares = (in_threes(n), (3, 6)) if is_owen else (None, (8, 24))
            by_game.append(np.mean([measure(path, index, k * n, seeds, unions)[1] for k in shares]))
        print(f"{index}: coverage {np.mean(by_game):.2f}, worst game {min(by_game):.2f}")


def totals(names, seeds):
    games = [game for game in map(load_game, names) if game.n <= MOST_PLAYERS_FOR_TOTALS]
    for estimator in ("auto", "leverage", "permutation"):
        covered, widths = [], []
        for game in games:
            values, half = game.exact().values[:, 0], game.n // 2
            unions = {"first half": in_threes(half), "second half": range(half, game.n)}
            settings = {"unions": unions, "estimator": estimator, "budget": 8 * game.n}
            results = [run(game, game.n, seed=seed, **settings) for seed in range(seeds)]
            truth = [values[list(union.members)].sum() for union in results[0].unions]
            misses = np.array([result.union_values - truth for result in results])
            errors = np.array([result.union_errors for result in results])
            covered.append(np.mean(abs(misses) <= 1.96 * errors + 1e-9))
            widths.append(np.sqrt((errors**2).sum() / (misses**2).sum()))
        print(
            f"{estimator}: coverage {np.mean(covered):.2f}, worst game {min(covered):.2f}; "
            f"stated over real error, median {np.median(widths):.2f}"
        )


def exact():
    import shapiq

    game = load_game("diabetes_forest")
    computer = shapiq.ExactComputer(game, game.n)
    for (index, name), order in itertools.product(EXACT_NAMES.items(), (2, 3, 4)):
        theirs = computer(name, order).dict_values
        ours = run(game, game.n, aggregator=index, order=order, estimator="exact").terms
        gap = max(abs(v - ours.get(k, 0)) for k, v in theirs.items() if 0 < len(k) <= order)
        print(f"{name:8} order {order}: differs by {gap / np.abs(game.table()).max():.0e}")


def triple(limit=25):
    """ProxySPEX has its defaults, which search a grid, and is stopped at `limit` CPU seconds."""
    from shapiq.approximator import ProxySPEX

    def give_up(*_):
        raise KeyboardInterrupt  # The grid search would swallow any other exception.

    signal.signal(signal.SIGPROF, give_up)
    for n, budget in (30, 600), (200, 3000):
        rng = np.random.default_rng(n)
        effects, members = rng.normal(size=n), tuple(sorted(rng.permutation(n)[:3].tolist()))

        def game(masks, effects=effects, members=members):
            return masks @ effects + 2.0 * masks[:, members].all(1)

        for name in ("Apportion", "ProxySPEX"):
            start, cpu = time.perf_counter(), time.process_time()
            try:
                if name == "Apportion":
                    terms = run(game, n, order=3, budget=budget).terms
                else:
                    proxy = ProxySPEX(n=n, max_order=3, random_state=0)
                    proxy.proxy_model.estimator.set_params(verbose=-1)
                    signal.setitimer(signal.ITIMER_PROF, limit)
                    terms = proxy.approximate(budget, game).dict_values
                    signal.setitimer(signal.ITIMER_PROF, 0)
                others = [abs(v) for k, v in terms.items() if len(k) > 1 and k != members]
                found = f"{terms.get(members, 0):.3f} for 2, and next {max(others, default=0):.3f}"
            except KeyboardInterrupt:
                found = "stopped"
            seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
            print(f"{n} players, {name}: {found}; {seconds:.1f} s, {cpu:.1f} of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=["owen", "terms", "held-out", "totals", "exact", "triple"])
    parser.add_argument("--seeds", type=int, help="by default 1, and 4 for totals")
    parser.add_argument("--games", nargs="+", default=STORED_GAMES)
    parser.add_argument("--indices", nargs="+", default=list(NAMES))
    given = parser.parse_args()
    seeds = given.seeds or (4 if given.part == "totals" else 1)
    warnings.simplefilter("ignore")
    {
        "owen": lambda: compare(["owen_value"], given.games, seeds),
        "terms": lambda: compare(given.indices, given.games, seeds),
        "held-out": lambda: held_out(seeds),
        "totals": lambda: totals(given.games, seeds),
        "exact": exact,
        "triple": triple,
    }[given.part]()
