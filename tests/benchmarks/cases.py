"""The figures of docs/cases.md, and the time of an audit on hf.

    python tests/benchmarks/cases.py [errors] [new] [many] [sage] [speed] [--seeds N]

`sage` needs the package sage-importance, and `speed`, the only part that is timed, apportion[hf].
reviews.npz holds SmolLM2-135M-Instruct's margin for the right label on 32 invented,
model-labelled reviews, under each subset of a prompt's 9 lines.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

import apportion

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from case_tables import mixed_kinds, on_every_case, solved, values_of  # noqa: E402

REVIEWS = np.load(HERE / "reviews.npz")
MARGINS = REVIEWS["margins"].astype(float)
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def error(values, truth):
    """Squared and relative, averaged over runs."""
    return ((np.array(values) - truth) ** 2).sum(-1).mean() / (truth @ truth)


def coverage(results, truth, errors="std_errors"):
    return np.mean([abs(r.values - truth) <= 1.96 * getattr(r, errors) for r in results])


def with_passes(tables):
    for name, table in tables.items():
        yield f"{name}, margins", table
        yield f"{name}, passes", 1.0 * (table > 0)


def errors(seeds):
    print("table | calls a case | every case, by auto | cases | coverage")
    for name, table in with_passes({"reviews": MARGINS, "three kinds": mixed_kinds(101)}):
        truth = values_of(table).mean(1)
        for each in (6, 12, 24, 48, 96):
            own = [solved(table, each * table.shape[1], seed) for seed in seeds]
            crossed = [on_every_case(table, each, seed).values for seed in seeds]
            both = error(crossed, truth), error([result.values for result in own], truth)
            print(f"{name} | {each} | {both[0]:.2g} | {both[1]:.2g} | {coverage(own, truth):.0%}")


def new(seeds):
    print("table | coverage for new cases, from 32 drawn ones at 12 calls each")
    tables = {"reviews": MARGINS, "three kinds": mixed_kinds(102, cases=1200)}
    for name, table in with_passes(tables):
        drawn = (np.random.default_rng(seed).choice(table.shape[1], 32) for seed in seeds)
        own = [solved(table[:, cases], 384, seed) for seed, cases in zip(seeds, drawn, strict=True)]
        print(f"{name} | {coverage(own, values_of(table).mean(1), 'new_case_errors'):.0%}")


def many(seeds):
    print("1,200 cases and 1,500 calls | the best subset (its size) | cases | coverage")
    rng = np.random.default_rng(0)
    first, shares = rng.integers(32, size=1200), rng.random(1200)
    same_label = first // 16 * 16 + rng.integers(16, size=1200)
    blends = shares * MARGINS[:, first] + (1 - shares) * MARGINS[:, same_label]
    tables = {"blends of reviews": blends, "three kinds": mixed_kinds(102, cases=1200)}
    for name, table in with_passes(tables):
        truth, subsets = values_of(table).mean(1), {}
        for size in (15, 30, 50, 75, 125):
            parts = ((table[:, rng.choice(1200, size, replace=False)], seed) for seed in seeds)
            values = [on_every_case(part, 1500 // size, seed).values for part, seed in parts]
            subsets[size] = error(values, truth)
        own, size = [solved(table, 1500, seed) for seed in seeds], min(subsets, key=subsets.get)
        found = error([result.values for result in own], truth)
        print(f"{name} | {subsets[size]:.2g} ({size}) | {found:.2g} | {coverage(own, truth):.0%}")


class Counted:
    def __init__(self, predict):
        self.predict_rows, self.rows = predict, 0

    def __call__(self, table):
        self.rows += len(table)
        return self.predict_rows(table)


def sage_problems():
    from sklearn import datasets, ensemble, linear_model, preprocessing

    X, y = datasets.load_diabetes(return_X_y=True)
    boosting = ensemble.GradientBoostingRegressor(n_estimators=30, random_state=0)
    yield (
        "diabetes, boosting",
        boosting.fit(X[:240], y[:240]).predict,
        X[240:],
        y[240:],
        X[:8],
        "mse",
    )
    X, y = datasets.load_breast_cancer(return_X_y=True)
    X = preprocessing.scale(X[:, :11])
    predict = linear_model.LogisticRegression().fit(X[::2], y[::2]).predict_proba
    yield "cancer, logistic", predict, X[1::2], y[1::2], X[:512:64], "cross entropy"


def sage(seeds):
    """The peer's error falls as 1 over its predictions, which gives the count for equal error."""
    import sage as peer

    from apportion_tabular import feature_importance

    print("problem | predictions | error | the peer's predictions for that error, as a multiple")
    for name, predict, X, y, background, loss in sage_problems():
        truth = feature_importance(predict, X, y, background, budget="100%").values
        products = {}
        for kind, length in (
            (peer.PermutationEstimator, "n_permutations"),
            (peer.KernelEstimator, "n_samples"),
        ):
            counted, runs = Counted(predict), []
            for seed in range(4 * len(seeds)):
                estimator = kind(peer.MarginalImputer(counted, background), loss, random_state=seed)
                count = 1024 if length == "n_permutations" else 8192
                options = {length: count, "batch_size": 256, "detect_convergence": False}
                runs.append(estimator(X, y, bar=False, **options).values)
            products[kind.__name__] = error(runs, truth) * counted.rows / len(runs)
        for budget in (1000, 3000, 10_000):
            counted = Counted(predict)
            runs = [
                feature_importance(counted, X, y, background, budget=budget, seed=seed).values
                for seed in seeds
            ]
            rows, found = counted.rows / len(runs), error(runs, truth)
            times = ", ".join(
                f"{k} {product / found / rows:.1f}x" for k, product in products.items()
            )
            print(f"{name} | {rows:,.0f} | {found:.2g} | {times}")


def speed(seeds):
    prompt = "\n".join(line.replace("\n", " ") for line in REVIEWS["players"])
    pairs = list(zip(REVIEWS["cases"].tolist(), REVIEWS["expected"].tolist(), strict=True))
    cases = [{"input": text.replace("\n", " "), "expected": label} for text, label in pairs]
    seconds, values = {}, []
    for name, tree in ("prefix tree", True), ("padded batches", False):
        backend = {"kind": "hf", "model": MODEL, "chat": False, "prefix_tree": tree}
        settings = {"partitioner": "lines", "store": False, "budget": 320}
        config = {"backend": backend, "explanation": settings}
        warm_up = [{"input": "One.", "expected": " Two"}]
        apportion.explain("Load the model.", config, cases=warm_up)
        started = time.perf_counter()
        values.append(apportion.explain(prompt, config, cases=cases).values)
        seconds[name] = time.perf_counter() - started
        print(f"{name} | {seconds[name]:.1f} s")
    ratio = seconds["padded batches"] / seconds["prefix tree"]
    print(f"{ratio:.1f}x less time; values differ by {abs(values[0] - values[1]).max():.1g}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (errors, new, many, sage, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, help="by default 4, and 3 for sage")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](range(arguments.seeds or (3 if name == "sage" else 4)))
        print(flush=True)
