"""How often 95% intervals hold the exact value: for samplers, a random backend and Owen's package.

Needs the project's `dev` environment, and takes no timings.

    python tests/benchmarks/intervals.py
"""

import argparse
import runpy
from functools import partial
from pathlib import Path

import numpy as np
from printing import header, row

import apportion
from apportion_bench import STORED_GAMES, Benchmark, load_game

SAMPLERS = ["leverage", "kernel", "odd", "mc", "complementary", "neyman_cc", "svarm", "permutation"]
PROBLEMS = {
    "4n calls": (4, {}),
    "16n": (16, {}),
    "64n": (64, {}),
    "Banzhaf, 16n": (16, {"aggregator": "banzhaf"}),
    "pairs, 32n": (32, {"order": 2}),
}
MOST_PLAYERS_FOR_PAIRS = 30
OWEN_TESTS = Path(__file__).parents[2] / "plugins/apportion-owen/tests/test_samplers.py"
WORDS = np.array(["red", "green", "blue", "white", "black", "brown"])


def holds(result, truth):
    return np.mean(np.abs(result.values - truth) <= 1.96 * result.std_errors + 1e-12)


def sampler_cell(estimator, per_player, problem, count):
    shares, seeds = [], range(100, 100 + count)  # the errors were tuned on lower seeds
    for game in map(load_game, STORED_GAMES):
        if "order" not in problem or game.n <= MOST_PLAYERS_FOR_PAIRS:
            runs = Benchmark(game, **problem).run([estimator], [per_player * game.n], seeds)
            if any(run["status"] == "unsupported" for run in runs):
                return ""
            shares.append(np.mean([run["coverage"] for run in runs]))
    return f"{np.mean(shares):.0%} ({min(shares):.0%})"


def always_random(rng, _):
    return " ".join(rng.choice(WORDS, 3))


def rarely_random(rng, _):
    return "something else" if rng.random() < 0.1 else "red green blue"


MODELS = {
    "is a random choice of words each time": always_random,
    "is the same, but for 1 call in 10": rarely_random,
}


def noise_cell(model, words, budget, count):
    """Replies ignore the prompt, so every true value is 0."""
    shares = []
    for seed in range(5 * count // 2):
        reply = partial(model, np.random.default_rng(seed))
        backend = apportion.FunctionBackend(reply, answer="red green blue")
        config = {"backend": backend, "explanation": {"budget": budget, "seed": seed}}
        shares.append(holds(apportion.explain(" ".join("abcdefghijkl"[:words]), config), 0))
    return f"{np.mean(shares):.0%}"


def owen_cell(game, estimator, budget, count):
    truth = game.shapley()
    run = partial(apportion.attribute, game, len(truth), vectorized=True, budget=budget)
    results = [run(estimator=estimator, seed=seed) for seed in range(count)]
    error = np.mean([((result.values - truth) ** 2).sum() for result in results]) / (truth @ truth)
    return f"{error:.3f} ({np.mean([holds(result, truth) for result in results]):.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    count = parser.parse_args().seeds
    header("estimator", *PROBLEMS)
    for name in SAMPLERS:
        row(f"`{name}`", *(sampler_cell(name, *problem, count) for problem in PROBLEMS.values()))

    header("the reply", "5 words, every coalition", "12 words, budget 300")
    for name, model in MODELS.items():
        row(name, noise_cell(model, 5, None, count), noise_cell(model, 12, 300, count))

    header("estimator", "3,200 evaluations", "12,800 evaluations")
    game = runpy.run_path(str(OWEN_TESTS))["NearestNeighbour"]()
    for name in "owen", "antithetic_owen", "antithetic":
        row(f"`{name}`", *(owen_cell(game, name, budget, count) for budget in (3200, 12_800)))


if __name__ == "__main__":
    main()
