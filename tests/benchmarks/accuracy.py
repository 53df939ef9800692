"""The default estimator's error, interval coverage and own time, against shapiq.

Errors are compared with shapiq 1.8.0's recorded ones, in the project's own environment:

    python tests/benchmarks/accuracy.py            # games of up to 16 players
    python tests/benchmarks/accuracy.py --all      # all thirteen games
    python tests/benchmarks/accuracy.py --published
    python tests/benchmarks/accuracy.py --held-out # games that the prior was not chosen on

Times are side by side with ShaplEIG's where `shapiq[shapleig]` is installed:

    python tests/benchmarks/accuracy.py --times
"""

import argparse
import time
from pathlib import Path

import numpy as np
from printing import header, row

import apportion
from apportion_bench import STORED_GAMES, comparison, load_game, peer_errors

HELD_OUT = sorted(Path(__file__).with_name("held_out").glob("*.npz"))
PUBLISHED_VALUES = {40: 1.02, 80: 0.233, 160: 0.0641, 320: 0.0137, 640: 0.00738}
PUBLISHED_PAIRS = {200: 0.362, 600: 0.0456}


def run(game, budget, **settings):
    """With no repeats, so that the budget buys as many coalitions as the peers' does."""
    return apportion.attribute(
        game, game.n, budget=budget, vectorized=True, repeats=0, store=False, **settings
    )


def measure(game, budget, seeds, aggregator="shapley", estimator="auto"):
    """Mean relative squared error, coverage of 95% intervals, and stated over real error."""
    truth = game.exact(aggregator).values[:, 0]
    settings = {"aggregator": aggregator, "estimator": estimator}
    results = [run(game, budget, seed=seed, **settings) for seed in range(seeds)]
    misses = np.array([result.values - truth for result in results])
    errors = np.array([result.std_errors for result in results])
    squared = max((misses**2).sum(1).mean(), 1e-12 * (truth @ truth))
    covered = np.mean(abs(misses) <= 1.96 * errors + 1e-9 * abs(truth).max())
    return squared / (truth @ truth), covered, np.sqrt((errors**2).sum(1).mean() / squared)


def summary(ratios):
    return np.exp(np.log(ratios).mean()), np.median(ratios), min(ratios)


def against_peers(games, seeds):
    header("times lower than the best fast peer", "players", "4n", "8n", "16n", "32n", "coverage")
    fast, every, coverages, widths = [], [], [], []
    for game in games:
        covered = []
        for budget, peers in sorted(peer_errors(game.name).items()):
            error, share, width = measure(game, budget, seeds)
            fast.append(min(e for peer, e in peers.items() if peer != "ShaplEIG") / error)
            if "ShaplEIG" in peers:
                every.append(min(peers.values()) / error)
            covered.append(share)
            widths.append(width)
        coverages.append(np.mean(covered))
        row(game.name, game.n, *fast[-len(covered) :], coverages[-1])
    header("times lower squared error than", "geometric mean", "median", "worst cell")
    row("the best fast peer", *summary(fast))
    row("the best of those and ShaplEIG", *summary(every))
    header("coverage", "on the worst game", "median of stated over real error")
    row(np.mean(coverages), min(coverages), np.median(widths))


def held_out(seeds):
    header("times lower than the better of leverage and odd", "4n", "8n", "16n", "coverage")
    ratios, coverages, widths = [], [], []
    for path in HELD_OUT:
        game = load_game(path)
        for budget in 4 * game.n, 8 * game.n, 16 * game.n:
            error, covered, width = measure(game, budget, seeds)
            others = (measure(game, budget, seeds, estimator=name) for name in ("leverage", "odd"))
            ratios.append(min(other[0] for other in others) / error)
            coverages.append(covered)
            widths.append(width)
        row(path.stem, *ratios[-3:], np.mean(coverages[-3:]))
    header("geometric mean", "median", "worst cell", "coverage", "stated over real error")
    row(*summary(ratios), np.mean(coverages), np.median(widths))


def against_published(games, seeds):
    header("figure", "calls", "ours", "best published")
    eight = comparison(8)
    truth = eight.exact().values[:, 0]
    misses = [abs(run(eight, 20, seed=seed).values - truth).sum() for seed in range(10)]
    row("eight players, relative L1", 20, np.mean(misses) / truth.sum(), 0.349)
    forest = load_game("diabetes_forest")
    truth, upper = run(forest, 2**forest.n, order=2), np.triu_indices(forest.n)
    for budget, best in PUBLISHED_VALUES.items():
        mse = measure(forest, budget, 10)[0] * np.mean(truth.values**2)
        row("diabetes, mse", budget, mse, best)
    for budget, best in PUBLISHED_PAIRS.items():
        results = (run(forest, budget, order=2, seed=seed) for seed in range(3))
        misses = [(result.interactions - truth.interactions)[upper] for result in results]
        row("diabetes, mse of k-SII", budget, np.mean(np.square(misses)), best)

    header("Banzhaf: times lower than leverage", "geometric mean", "median", "worst", "coverage")
    for each in 4, 8, 16:
        ours, theirs = (
            np.array([measure(game, each * game.n, seeds, "banzhaf", name) for game in games])
            for name in ("auto", "leverage")
        )
        row(f"{each}n", *summary(theirs[:, 0] / ours[:, 0]), ours[:, 1].mean())


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def times():
    small, large = load_game("chat_words"), load_game("sparse_rules")
    run(small, 48)
    header("estimator", "players", "evaluations", "seconds")
    row("auto", small.n, 192, np.median([seconds(run, small, 192) for _ in range(5)]))
    row("auto", large.n, 1600, seconds(run, large, 1600))
    try:
        from shapiq import ShaplEIG

        peer = ShaplEIG(small.n, random_state=0, show_progress=False)
    except ImportError:
        row("ShaplEIG", small.n, 192, "not installed")
    else:
        row("ShaplEIG", small.n, 192, seconds(peer.approximate, 192, small))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for flag in "--all", "--published", "--held-out", "--times":
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    games = [game for game in map(load_game, STORED_GAMES) if options.all or game.n <= 16]
    if options.times:
        times()
    elif options.held_out:
        held_out(options.seeds)
    else:
        (against_published if options.published else against_peers)(games, options.seeds)


if __name__ == "__main__":
    main()
