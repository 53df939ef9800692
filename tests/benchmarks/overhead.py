"""What the estimators cost on a nearly free game, beside shapiq and shap, and their memory.

It also checks exact values and interactions against shapiq's ExactComputer. Needs an environment
with apportion, shapiq, shap and lightgbm on Linux:

    python tests/benchmarks/overhead.py [--only agreement|speed|memory] [--quick]
"""

import argparse
import resource
import subprocess
import sys
import time
import warnings
from functools import partial

import numpy as np

import apportion

# Our estimator, shapiq's, the order, players, evaluations and the target for the ratio of times.
RACES = [
    ("leverage", "LeverageSHAP", 1, 100, 10_000, 3),
    ("leverage", "LeverageSHAP", 1, 1000, 20_000, 10),
    ("kernel", "KernelSHAP", 1, 100, 10_000, 2),
    ("odd", "OddSHAP", 1, 100, 10_000, 2),
    ("permutation", "PermutationSamplingSV", 1, 100, 10_000, 2),
    ("svarm", "SVARM", 1, 30, 5000, 2),
    ("kernel", "KernelSHAPIQ", 2, 20, 5000, 2),
    ("permutation", "PermutationSamplingSII", 2, 20, 5000, 2),
    ("svarm", "SVARMIQ", 2, 20, 5000, 2),
]
# The estimator, players, evaluations and the target in GB.
PEAKS = [("exact", 24, 2**24, 1), ("leverage", 10_000, 100_000, 4)]


def free_game(n):
    weights = np.random.default_rng(0).random(n, np.float32) * 4 / n
    return lambda masks: np.tanh(np.atleast_2d(masks) @ weights)


def ours(estimator, n, budget=None, order=1):
    return apportion.attribute(
        free_game(n), n, estimator=estimator, budget=budget, order=order, vectorized=True
    )


def best_seconds(run, allowance=2):
    """The best of up to 9 runs, which leaves out imports and compilation. Slow ones run once."""
    times = []
    while len(times) < 9 and (sum(times) < allowance or (len(times) < 3 and times[0] < 15)):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def theirs(name, n, budget, order):
    import shapiq

    options = {"max_order": 2, "index": "k-SII"} if order == 2 else {}
    if name.startswith("Kernel"):
        options["pairing_trick"] = True
    getattr(shapiq, name)(n=n, random_state=0, **options).approximate(budget, free_game(n))


def shap_exact(n):
    """The explainer is built once, since it keeps its table of coalitions between rows."""
    import shap

    explainer = shap.explainers.Exact(free_game(n), np.zeros((1, n), np.float32))
    explain = partial(explainer, np.ones((1, n), np.float32), max_evals=2**n, silent=True)
    explain()  # numba compiles on the first call
    return explain


def speed(quick):
    print(
        "| work | ours, ms | peer | peer, ms | times faster | target |\n|---|---|---|---|---|---|"
    )

    def race(work, own, peer, other, target):
        mine, rival = 1000 * best_seconds(own), 1000 * best_seconds(other)
        print(f"| {work} | {mine:.1f} | {peer} | {rival:.1f} | {rival / mine:.1f} | {target} |")

    race("`exact`, 16 players", partial(ours, "exact", 16), "shap Exact", shap_exact(16), 5)
    for estimator, peer, order, n, budget, target in RACES:
        if not quick or n <= 100:
            work = f"`{estimator}`, order {order}, {n:,} players, {budget:,} evaluations"
            own, other = (
                partial(f, name, n, budget, order)
                for f, name in ((ours, estimator), (theirs, peer))
            )
            race(work, own, f"shapiq {peer}", other, target)


def memory(quick):
    print("| work | peak, GB | target | seconds |\n|---|---|---|---|")
    for estimator, n, budget, target in [("exact", 18, 2**18, 1)] if quick else PEAKS:
        command = [sys.executable, __file__, "--peak", estimator, str(n), str(budget)]
        peak, seconds = subprocess.check_output(command, text=True).split()
        work = f"`{estimator}`, {n:,} players, {budget:,} evaluations"
        print(f"| {work} | {peak} | under {target} | {seconds} |")


def print_peak(estimator, n, budget):
    seconds = ours(estimator, int(n), int(budget)).metrics.seconds
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} {seconds:.1f}")


def largest_difference(n, index, aggregator, order):
    from shapiq import ExactComputer

    table, bits = np.random.default_rng(n).normal(size=2**n), 1 << np.arange(n)

    def game(masks):
        return table[np.atleast_2d(masks).astype(int) @ bits]

    expected = ExactComputer(game=game, n_players=n)(index, order)
    result = apportion.attribute(
        game, n, estimator="exact", aggregator=aggregator, order=order, vectorized=True
    )
    singles = result.interactions.diagonal() if index == "k-SII" else result.values
    gaps = [singles[i] - expected[i,] for i in range(n)]
    if order == 2:
        gaps += [result.interactions[j, i] - expected[j, i] for i in range(n) for j in range(i)]
    return np.abs(gaps).max()


def agreement(quick):
    print("| index | largest difference from ExactComputer, 3 to 9 players |\n|---|---|")
    for index, aggregator, order in [
        ("SV", "shapley", 1),
        ("BV", "banzhaf", 1),
        ("SII", "shapley", 2),
        ("k-SII", "shapley", 2),
        ("BII", "banzhaf", 2),
    ]:
        gap = max(largest_difference(n, index, aggregator, order) for n in range(3, 10))
        print(f"| {index} | {gap:.0e} |")
        if gap > 1e-9:
            raise SystemExit(f"{index} differs from shapiq's.")


def main():
    # Memory comes first: on Linux a child's peak starts from its parent's.
    parts = {"memory": memory, "agreement": agreement, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--quick", action="store_true", help="leave out the largest games")
    parser.add_argument("--peak", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peak:
        print_peak(*options.peak)
        return
    warnings.filterwarnings("ignore", module="shapiq")
    for name in [options.only] if options.only else parts:
        parts[name](options.quick)
        print(flush=True)


if __name__ == "__main__":
    main()
