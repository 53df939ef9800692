import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import compose, datasets, ensemble, impute, pipeline, preprocessing, tree
from sklearn.model_selection import GridSearchCV

import apportion
from apportion_tabular import explain_features
from apportion_tabular.features.trees import leaves, scikit_trees

# From shapiq's benchmark example, recomputed through `predict`.
DIABETES = [0.2748, -1.5375, 30.1054, 12.3698, -1.4082, 1.6525, 1.0961, 2.2693, 26.3574, -2.5867]
SMALL = {"n_estimators": 4, "random_state": 0}


class Triangular:
    """Size probabilities that are no mixture of binomials."""

    def size_probabilities(self, n):
        weights = np.arange(n) % 3 + 1.0
        return weights / weights.sum()


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(200, 6))
    return inputs, inputs[:, 0] * inputs[:, 1] + np.sin(2 * inputs[:, 2:]).sum(1)


def check_against_enumeration(predict, rows, background, **options):
    quick = explain_features(predict, rows, background, order=2, **options)
    slow = explain_features(predict, rows, background, order=2, estimator="exact", **options)
    assert (quick.manifest["method"], slow.manifest["method"]) == ("trees", "exact")
    assert quick.metrics.executed == 2
    assert quick.stopped_by == "exact"
    np.testing.assert_allclose(quick.values, slow.values, atol=1e-9)
    np.testing.assert_allclose(quick.interactions, slow.interactions, atol=1e-9)


@pytest.mark.parametrize(("estimator", "calls"), [("exact", 1024), ("auto", 2)])
def test_published_diabetes_values(estimator, calls):
    inputs, targets = datasets.load_diabetes(return_X_y=True)
    model = ensemble.RandomForestRegressor(20, max_depth=6, random_state=0).fit(inputs, targets)
    result = explain_features(model.predict, inputs[0], inputs[:50], estimator=estimator)
    assert result.metrics.executed == calls
    assert result.base_value == pytest.approx(141.45209826)
    assert result.values == pytest.approx(DIABETES, abs=6e-5)
    assert result.base_value + result.values.sum() == pytest.approx(model.predict(inputs[:1])[0])


@pytest.mark.parametrize(
    ("model", "method", "outputs"),
    [
        (tree.DecisionTreeRegressor(random_state=0), "predict", "one"),
        (tree.DecisionTreeRegressor(min_samples_split=999), "predict", "one"),
        (tree.ExtraTreeClassifier(random_state=0), "predict_proba", 3),
        (ensemble.RandomForestRegressor(**SMALL), "predict", "two"),
        (ensemble.RandomForestClassifier(**SMALL, class_weight="balanced"), "predict_proba", 3),
        (ensemble.ExtraTreesRegressor(**SMALL), "predict", "one"),
        (ensemble.GradientBoostingRegressor(**SMALL, loss="huber"), "predict", "one"),
        (ensemble.GradientBoostingRegressor(**SMALL, init="zero"), "predict", "one"),
        (ensemble.GradientBoostingClassifier(**SMALL), "decision_function", 2),
        (ensemble.GradientBoostingClassifier(**SMALL), "decision_function", 3),
        (ensemble.HistGradientBoostingRegressor(max_iter=4), "predict", "one"),
        (ensemble.HistGradientBoostingClassifier(max_iter=4), "decision_function", 3),
    ],
)
def test_each_kind_of_model(data, model, method, outputs):
    inputs, signal = data
    targets = {"one": signal, "two": np.c_[signal, signal**2]}.get(outputs)
    model.fit(inputs, np.floor(signal) % outputs if targets is None else targets)
    # Nothing rescales Banzhaf values to add up, so no error can hide.
    check_against_enumeration(
        getattr(model, method), inputs[:3], inputs[2:12], aggregator="banzhaf"
    )


@pytest.mark.parametrize("aggregator", ["shapley", Triangular()])
@pytest.mark.parametrize("groups", [None, {"a": [0, 3], "b": [5, 1]}, {"all": range(6)}])
def test_any_aggregator_and_groups(data, aggregator, groups):
    model = ensemble.RandomForestRegressor(**SMALL).fit(*data)
    check_against_enumeration(
        model, data[0][:3], data[0][3:9], aggregator=aggregator, groups=groups
    )


def test_inputs_are_rounded_as_predict_rounds_them():
    model = tree.DecisionTreeRegressor().fit([[0, 0], [1, 0]], [0, 1])
    assert model.predict([[0.5 + 1e-12, 0]]) == 0
    result = explain_features(model, [0.5 + 1e-12, 0], [1.0, 1.0], aggregator="banzhaf")
    assert result.values.tolist() == [-1, 0]


@pytest.mark.parametrize(
    "model",
    [ensemble.RandomForestRegressor(**SMALL), ensemble.HistGradientBoostingRegressor(max_iter=5)],
)
def test_missing_values(data, model):
    inputs = np.where(np.random.default_rng(1).random((200, 6)) < 0.3, np.nan, data[0])
    check_against_enumeration(model.fit(inputs, data[1]), inputs[:4], inputs[4:14])


@pytest.fixture(scope="module")
def frame(data):
    rng = np.random.default_rng(2)
    table = pd.DataFrame(data[0][:, :2].copy(), columns=["age", "income"])
    table["town"] = pd.Categorical(rng.choice(list("abcde"), 200))
    table["job"] = pd.Categorical(rng.choice(["cook", "pilot", "nurse"], 200))
    table.loc[::7, "income"] = np.nan
    return table, data[1] + 3 * table.town.isin(["b", "d"]) * (1 + (table.job == "cook"))


def test_native_categories_and_one_never_seen(frame):
    table, targets = frame
    model = ensemble.HistGradientBoostingRegressor(max_iter=6, min_samples_leaf=5)
    rows = table[:4].assign(town=pd.Categorical(["b", "z", None, "a"]))
    check_against_enumeration(model.fit(table, targets), rows, table[4:20])


@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_pipelines_that_work_column_by_column(frame, sparse_threshold):
    table, targets = frame
    numbers = pipeline.make_pipeline(
        impute.SimpleImputer(add_indicator=True), preprocessing.StandardScaler()
    )
    prepare = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["job", "town"]),
        (numbers, ["income"]),
        remainder="passthrough",
        sparse_threshold=sparse_threshold,
    )
    model = pipeline.make_pipeline(prepare, ensemble.RandomForestRegressor(**SMALL))
    search = GridSearchCV(model, {"randomforestregressor__max_depth": [8]}, cv=2)
    check_against_enumeration(search.fit(table, targets).predict, table[:3], table[3:15])


class Squared(tree.DecisionTreeRegressor):
    def predict(self, X):
        return super().predict(X) ** 2


@pytest.mark.parametrize(
    "model",
    [
        Squared(),
        pipeline.make_pipeline(preprocessing.Normalizer(), tree.DecisionTreeRegressor()),
        ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=3),
        ensemble.GradientBoostingRegressor(**SMALL, init=Squared(max_depth=2)),
        ensemble.GradientBoostingClassifier(**SMALL),
    ],
)
def test_what_is_no_sum_of_leaves_goes_through_predict(data, model):
    result = explain_features(model.fit(data[0], data[1] > 0), data[0][0], data[0][1:5])
    assert result.manifest["method"] == "exact"
    if isinstance(model, ensemble.GradientBoostingClassifier):
        assert "decision_function" in result.notes[0]


def test_a_path_through_a_hundred_features():
    model = tree.DecisionTreeRegressor(random_state=0).fit(np.eye(101, 100), np.arange(101) == 100)
    assert model.get_depth() == 100
    result = explain_features(model, np.zeros(100), np.tril(np.ones((100, 100)))[[0, 79]])
    assert result.values == pytest.approx(np.r_[0.5 + 1 / 160, [1 / 160] * 79, [0] * 20])


def test_rows_and_leaves_in_many_parts(data, monkeypatch):
    monkeypatch.setattr(leaves, "_ROWS_AT_ONCE", 4)
    monkeypatch.setattr(leaves, "_TREES_AT_ONCE", 1)
    model = ensemble.ExtraTreesRegressor(2, max_depth=5, random_state=0).fit(*data)
    check_against_enumeration(model, data[0][:6], data[0][6:15])


@pytest.mark.parametrize(
    ("nodes_for_a_meeting", "rows_for_branches"), [(0, 1e9), (1e9, 0), (1e9, 1e9)]
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_each_way_down_the_trees(frame, monkeypatch, nodes_for_a_meeting, rows_for_branches):
    monkeypatch.setattr(leaves, "_NODES_FOR_A_MEETING", nodes_for_a_meeting)
    monkeypatch.setattr(leaves, "_ROWS_FOR_BRANCHES", rows_for_branches)
    table, targets = frame
    forest = ensemble.RandomForestClassifier(**SMALL, categorical_features=[2, 3])
    boosted = ensemble.HistGradientBoostingClassifier(max_iter=3)
    for predict in (
        forest.fit(table, targets > 1).predict_proba,
        boosted.fit(table, np.floor(targets) % 3).decision_function,
        ensemble.HistGradientBoostingRegressor(max_iter=2, min_samples_leaf=5).fit(*frame).predict,
    ):
        check_against_enumeration(predict, table[:5], table[3:20], aggregator="banzhaf")
    test_a_path_through_a_hundred_features()


@pytest.mark.parametrize(("width", "order"), [(20_000, 1), (300, 2)])
def test_more_features_than_a_sample_could_serve(width, order):
    words = sparse.eye_array(3, width, format="csr")
    model = tree.DecisionTreeRegressor().fit(words, [6, 0, 0])
    result = explain_features(model, words[[0]], words, order=order)
    assert result.values == pytest.approx(np.r_[4, np.zeros(width - 1)])


def test_too_many_pairs_are_refused():
    inputs = np.random.default_rng(0).normal(size=(400, 300))
    model = tree.DecisionTreeRegressor(max_depth=2).fit(inputs, inputs[:, 0])
    with pytest.raises(apportion.ConfigError, match="in parts"):
        explain_features(model, inputs, inputs[0], order=2)
    words = sparse.eye_array(2000, 10_000, format="csr")
    with pytest.raises(apportion.ConfigError, match="in parts"):
        explain_features(lambda _: 1 / 0, words, words[[0]])


@pytest.mark.parametrize(
    "kind",
    [
        tree.DecisionTreeRegressor,
        ensemble.RandomForestRegressor,
        ensemble.RandomForestClassifier,
        ensemble.ExtraTreesRegressor,
    ],
)
@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_forests_that_split_on_categories(frame, kind, coded):
    table, targets = frame
    rows = table[:4].assign(town=pd.Categorical(["b", "z", None, "a"]))
    if coded:
        table = table.assign(town=table.town.cat.codes * 10, job=table.job.cat.codes).to_numpy()
        rows = table[:4]
    model = kind(max_depth=5, random_state=0, categorical_features=[2, 3])
    check_against_enumeration(model.fit(table, targets > 1), rows, table[4:20])


@pytest.mark.parametrize(
    "misread",
    [lambda forest: forest._replace(threshold=forest.threshold + 0.3), lambda forest: forest.gone],
)
def test_trees_that_are_misread_are_not_used(data, monkeypatch, misread):
    model = ensemble.RandomForestRegressor(**SMALL).fit(*data)
    right = explain_features(model, data[0][:2], data[0][2:9])
    read = scikit_trees.forest_of
    monkeypatch.setattr(scikit_trees, "forest_of", lambda trees: misread(read(trees)))
    result = explain_features(model, data[0][:2], data[0][2:9])
    assert result.manifest["method"] == "exact"
    np.testing.assert_allclose(result.values, right.values, atol=1e-9)
