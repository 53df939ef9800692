"""`explain_features` against shap, and its peak memory. Needs apportion[tabular] and shap.

    python tests/benchmarks/tabular.py [--quick]
    python tests/benchmarks/tabular.py --trees  # with shapiq, woodelf-explainer and the boosters

Each of shap's model-agnostic explainers gets 500 evaluations a row, the permutation explainer's
default. Apportion gets the smallest budget on a ladder that matches the lower of their errors.
"""

import argparse
import resource
import subprocess
import sys
import time
import warnings
from functools import partial

import numpy as np
from sklearn import datasets, ensemble, neural_network, preprocessing
from threadpoolctl import threadpool_limits

from apportion_tabular import explain_features

BUDGETS = (128, 160, 200, 256, 320, 400, 512, 1024)
TREE_SIZES = [(20, 100), (2000, 1000), (10_000, 3000)]
MEMORY_CASES = {
    "10,000 rows, 30 features, 10 background rows": (10_000, 30, 10, None),
    "1 row, 300 features, 20,000 background rows, 640 coalitions": (1, 300, 20_000, 640),
}


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def error(values, truth):
    return ((values - truth) ** 2).sum() / (truth**2).sum()


def against_explainers(name, predict, rows, background, truth):
    import shap

    permutation = shap.PermutationExplainer(predict, background, seed=0)
    kernel = shap.KernelExplainer(predict, background)
    peers = {
        "shap permutation": lambda x: permutation(x, max_evals=500, silent=True).values,
        "shap kernel": lambda x: kernel.shap_values(x, nsamples=500, l1_reg=False, silent=True),
    }
    measured = {}
    for peer, explain in peers.items():
        explain(rows[:1])  # compiles
        values, seconds = timed(explain, rows)
        measured[peer] = (500, error(values, truth), seconds)
    target = min(found for _, found, _ in measured.values())
    quickest = min(seconds for _, _, seconds in measured.values())
    explain_features(predict, rows[:1], background, trees=False)
    for budget in BUDGETS:
        result, seconds = timed(
            explain_features, predict, rows, background, budget=budget, trees=False
        )
        measured["Apportion, equal error"] = (budget, error(result.values.T, truth), seconds)
        if error(result.values.T, truth) <= target:
            break
    result, seconds = timed(explain_features, predict, rows, background, trees=False)
    measured["Apportion, default"] = (512, error(result.values.T, truth), seconds)
    for method, (calls, found, seconds) in measured.items():
        print(
            f"| {name} | {method} | {calls} | {found:.1e} | {seconds:.2f} "
            f"| {quickest / seconds:.1f}x |"
        )


def against_tree_explainer(rows, background, train):
    import shap

    print("\n| exact values from trees | shap (s) | Apportion (s) | largest difference |")
    print("|---|---|---|---|")
    for name, model in {
        "boosting, 100 trees of depth 3": ensemble.GradientBoostingRegressor(random_state=0),
        "forest, 100 full trees": ensemble.RandomForestRegressor(random_state=0),
    }.items():
        explainer, setup = timed(shap.TreeExplainer, model.fit(*train), background)
        theirs, seconds = timed(explainer.shap_values, rows, check_additivity=False)
        ours, own = timed(explain_features, model, rows, background)
        gap = np.abs(ours.values.T - theirs).max()
        print(f"| {name} | {setup + seconds:.2f} | {own:.2f} | {gap:.0e} |")


def tree_models():
    """Each with its number of training rows, and how many of the sizes there is time for."""
    import lightgbm
    import xgboost

    forest = partial(ensemble.RandomForestRegressor, random_state=0)
    return {
        "XGBoost, 100 trees of depth 6": (xgboost.XGBRegressor(n_jobs=1), 3000, 3),
        "LightGBM, defaults": (lightgbm.LGBMRegressor(n_jobs=1, verbose=-1), 3000, 3),
        "forest, 30 trees of depth 8": (forest(30, max_depth=8), 3000, 3),
        "forest, 3 full trees": (forest(3), 3000, 3),
        "forest, 10 full trees": (forest(10), 3000, 2),
        "forest, 3 full trees from 30,000 rows": (forest(3), 30_000, 1),
    }


def by_shap(model, rows, background):
    import shap

    masker = shap.maskers.Independent(background, max_samples=len(background))
    return shap.TreeExplainer(model, masker).shap_values(rows, check_additivity=False)


def by_shapiq(model, rows, background):
    import shapiq

    explainer = shapiq.TreeExplainer(
        model, mode="interventional", reference_dataset=background, max_order=1, index="SV"
    )
    return np.array([each.get_n_order_values(1) for each in explainer.explain_X(rows)])


def by_woodelf(model, rows, background):
    import pandas as pd
    from woodelf import WoodelfExplainer

    rows, background = (pd.DataFrame(each).add_prefix("x") for each in (rows, background))
    return WoodelfExplainer(model, background).shap_values(rows, verbose=False)


def cpu_seconds(explain, model, rows, background, runs):
    """The least of a few runs, each from the fitted model to the values."""
    times = []
    for _ in range(runs):
        started = time.process_time()
        values = explain(model, rows, background)
        times.append(time.process_time() - started)
    return values, min(times)


def against_exact_peers(sizes):
    """shap and shapiq take a time for each row, so theirs is scaled up from 20 rows (~)."""
    inputs, targets = datasets.make_friedman1(max(map(sum, sizes)) + 30_000, 30, random_state=0)
    inputs = inputs.astype(np.float32).astype(float)
    print("| CPU seconds | rows x background | shap | shapiq | Woodelf | Apportion | gap to shap |")
    print("|---|---|---|---|---|---|---|")
    for name, (model, trained_on, most_sizes) in tree_models().items():
        model.fit(inputs[-trained_on:], targets[-trained_on:])
        # Few and many rows have kernels of their own, which this compiles or loads.
        for count in (2, 1000):
            explain_features(model, inputs[:count], inputs[count : 2 * count])
        for count, others in sizes[:most_sizes]:
            rows, background = inputs[:count], inputs[count : count + others]
            runs, cells = 5 if count <= 20 else 1, []
            for peer in (by_shapiq, by_shap):
                theirs, seconds = cpu_seconds(peer, model, rows[:20], background, runs)
                if count > 20:
                    one = cpu_seconds(peer, model, rows[:1], background, 1)[1]
                    seconds = one + (seconds - one) * (count - 1) / 19
                cells.insert(0, f"{seconds:.3f}" if count <= 20 else f"~{seconds:.0f}")
            cells.append(f"{cpu_seconds(by_woodelf, model, rows, background, 1)[1]:.2f}")
            ours, seconds = cpu_seconds(explain_features, model, rows, background, runs)
            assert ours.manifest["method"] == "trees", ours.notes
            cells += [f"{seconds:.3f}", f"{np.abs(ours.values.T[:20] - theirs).max():.0e}"]
            print(f"| {name} | {count:,} x {others:,} | {' | '.join(cells)} |", flush=True)


def peak_memory(rows, features, background, budget):
    rng = np.random.default_rng(0)
    data, weights = rng.normal(size=(rows + background, features)), rng.normal(size=features)
    explain_features(lambda t: np.tanh(t @ weights), data[:rows], data[rows:], budget=budget)
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="10 rows, and no memory table")
    parser.add_argument("--trees", action="store_true", help="only exact values, against peers")
    parser.add_argument("--memory", choices=MEMORY_CASES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.memory:
        print(f"| {options.memory} | {peak_memory(*MEMORY_CASES[options.memory]):.2f} |")
        return
    if options.trees:
        warnings.simplefilter("ignore")
        with threadpool_limits(1):
            against_exact_peers(TREE_SIZES[:1] if options.quick else TREE_SIZES)
        return
    if not options.quick:
        # First, because a child's peak starts from its parent's.
        print("| memory | peak (GB) |\n|---|---|", flush=True)
        for case in MEMORY_CASES:
            subprocess.run([sys.executable, __file__, "--memory", case], check=True)

    warnings.simplefilter("ignore")
    inputs, labels = datasets.load_breast_cancer(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    inputs, labels = preprocessing.scale(inputs)[order], labels[order]
    rows, background = inputs[: 10 if options.quick else 100], inputs[100:200]
    train = (inputs[100:], labels[100:])
    forest = ensemble.RandomForestRegressor(20, max_depth=6, random_state=0).fit(*train)
    network = neural_network.MLPClassifier((32,), max_iter=300, random_state=0).fit(*train)

    def chance(table):
        return network.predict_proba(table)[:, 1]

    print(f"\n{len(rows)} rows, 30 features, 100 background rows\n")
    print("| model | method | evaluations a row | relative squared error | seconds | speed-up |")
    print("|---|---|---|---|---|---|")
    exact = explain_features(forest, rows, background).values.T
    against_explainers("forest", forest.predict, rows, background, exact)
    reference = explain_features(chance, rows, background, budget=8000, seed=1).values.T
    against_explainers("network", chance, rows, background, reference)
    against_tree_explainer(rows, background, train)


if __name__ == "__main__":
    main()
