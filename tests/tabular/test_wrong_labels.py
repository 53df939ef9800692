import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, dummy, ensemble, linear_model, metrics, neighbors, pipeline, tree
from sklearn.preprocessing import StandardScaler

import apportion
from apportion_tabular import value_data


def flipped(rows, tests=100):
    X, y = datasets.make_classification(rows + tests, 6, class_sep=2, flip_y=0, random_state=0)
    wrong = np.arange(rows) % 10 == 0
    return (X[:rows], y[:rows] ^ wrong), (X[rows:], y[rows:]), wrong


@pytest.mark.parametrize("k", [1, 2, 3, 9])
@pytest.mark.parametrize("has_classes", [True, False])
@pytest.mark.parametrize("sources", [None, list("aabbcdd")])
def test_neighbours_give_the_values_of_the_definition(k, has_classes, sources):
    rng = np.random.default_rng(k)
    X, y = rng.integers(4, size=(11, 2)) + 1e9, rng.integers(3, size=11)  # with ties
    names, mean = np.array(sources or range(7)), y[:7].mean()

    def score(members):
        rows, total = np.flatnonzero(np.isin(names, list(members))), 0
        for x, wanted in zip(X[7:], y[7:], strict=True):
            votes = y[rows[((X[rows] - x) ** 2).sum(1).argsort(kind="stable")[:k]]]
            error = mean + (votes - mean).sum() / k - wanted
            total += (votes == wanted).sum() / k if has_classes else -(error**2)
        return total / 4

    model = neighbors.KNeighborsClassifier(k) if has_classes else neighbors.KNeighborsRegressor(k)
    result = value_data(model, (X[:7], y[:7]), (X[7:], y[7:]), method="knn", sources=sources)
    expected = apportion.attribute(score, np.unique(names).tolist(), repeats=0)
    np.testing.assert_allclose(result.values, expected.values, atol=1e-12)
    assert result.stopped_by == "exact"
    assert result.manifest["method"] == ("exact" if sources else "knn")


def test_neighbours_are_chosen_unless_another_game_is_asked_for():
    train, test, _ = flipped(70)
    model = neighbors.KNeighborsClassifier()
    for options, method in [({}, "knn"), ({"scoring": "f1"}, "refit"), ({"order": 2}, "refit")]:
        cost = value_data(model, train, test, dry_run=True, **options)
        assert (cost.method, cost.players, cost.fits > 0) == (method, 70, method == "refit")


@pytest.mark.parametrize("method", ["knn", "oob"])
def test_wrong_labels_come_last_under_their_index(method):
    (X, y), test, wrong = flipped(400)
    index = [f"c{row}" for row in range(400)]
    model = pipeline.make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(30))
    train = pd.DataFrame(X, index), pd.Series(np.array(["no", "yes"])[y], index)
    result = value_data(model, train, (test[0], np.array(["no", "yes"])[test[1]]), method=method)
    assert metrics.roc_auc_score(wrong, -result.values) > 0.95
    assert result.players == tuple(index)
    assert result.index == {"knn": "shapley", "oob": "data_oob"}[method]
    assert ("Shapley value" in repr(result).replace("not Shapley", "")) == (method == "knn")


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_row_is_scored_only_by_models_that_did_not_see_it():
    unique = (np.arange(30.0)[:, None], np.arange(30))
    assert not value_data(tree.DecisionTreeClassifier(), unique, method="oob").values.any()
    constant = dummy.DummyRegressor(strategy="constant", constant=2)
    result = value_data(constant, unique, method="oob", bags=20)
    assert result.values == pytest.approx(-((unique[1] - 2) ** 2))


def test_a_hundred_thousand_rows_take_little_memory():
    train, test, wrong = flipped(100_000, 200)
    tracemalloc.start()
    results = [
        value_data(None, train, test, method="knn"),
        value_data(linear_model.RidgeClassifier(), train, method="oob", bags=4),
    ]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6  # all the distances at once would take 160 MB
    assert all(metrics.roc_auc_score(wrong, -result.values) > 0.9 for result in results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "knm"}, "'knn'"),
        ({"method": "knn", "scoring": "f1"}, "scoring has no use"),
        ({"method": "knn", "test": None}, "test data"),
        ({"method": "knn", "model": neighbors.KNeighborsClassifier(weights="distance")}, "uniform"),
        ({"method": "oob", "aggregator": "banzhaf"}, "single rows"),
        ({"method": "oob", "train": ([[0], [1], [2]], [0.5, np.nan, 1])}, "missing value"),
        ({"method": "oob", "bags": 0}, "bags must"),
        ({"method": "oob", "model": linear_model.LogisticRegression(C=-1)}, "every bag"),
    ],
)
def test_bad_input(options, message):
    train, test, _ = flipped(20)
    with pytest.raises(apportion.ApportionError, match=message):
        value_data(**{"model": None, "train": train, "test": test} | options)
