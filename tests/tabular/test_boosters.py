import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import compose, pipeline, preprocessing

from apportion import ConfigError
from apportion_tabular import explain_features
from apportion_tabular.features.trees import joint

xgboost, lightgbm, catboost = map(pytest.importorskip, ("xgboost", "lightgbm", "catboost"))

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(300, 3)).round(1), columns=["a", "b", "c"])
TABLE.insert(1, "town", pd.Categorical(RNG.choice(list("pqrstu"), 300)))
TABLE["shift"] = pd.Categorical(RNG.choice([10, 20], 300))
SIGNAL = TABLE.a * TABLE.b + TABLE.town.isin(["q", "t"]) * (TABLE.c + 2) + (TABLE["shift"] == 20)
TABLE.loc[::5, "a"] = np.nan
NUMBERS = TABLE[["a", "b", "c"]].to_numpy()
TARGETS = {"Regressor": SIGNAL, "two": SIGNAL > 1, "three": np.digitize(SIGNAL, [0.3, 1.5])}


def make(library, kind="Regressor", **options):
    kind = kind if kind == "Regressor" else "Classifier"
    if library == "xgboost":
        usual = {"n_estimators": 6, "enable_categorical": True, "n_jobs": 1}
        return getattr(xgboost, f"XGB{kind}")(**usual | options)
    if library == "lightgbm":
        usual = {"n_estimators": 6, "min_data_per_group": 5, "verbose": -1, "n_jobs": 1}
        return getattr(lightgbm, f"LGBM{kind}")(**usual | options)
    usual = {"n_estimators": 6, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return getattr(catboost, f"CatBoost{kind}")(**usual | options)


def check(model, rows, background, **options):
    quick, slow = (
        explain_features(model, rows, background, order=2, estimator=name, **options)
        for name in ("auto", "exact")
    )
    assert (quick.manifest["method"], quick.stopped_by) == ("trees", "exact"), quick.notes
    np.testing.assert_allclose(quick.values, slow.values, atol=5e-6)
    np.testing.assert_allclose(quick.interactions, slow.interactions, atol=5e-6)
    return quick


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
@pytest.mark.parametrize("kind", TARGETS)
def test_categories_and_missing_values(library, kind):
    options = {"cat_features": ["town", "shift"]} if library == "catboost" else {}
    model = make(library, kind, **options).fit(TABLE, TARGETS[kind])
    # The categories have other codes than in training.
    rows = TABLE[:4].assign(town=pd.Categorical(list("tqpu"), list("utsrqp")))
    result = check(model, rows, TABLE[4:16])
    scale = {"Regressor": "prediction", "two": "log-odds", "three": "margin"}[kind]
    assert result.details["scale"] == scale
    if kind == "two":
        chances = model.predict_proba(rows)[:, 1]
        assert 1 / (1 + np.exp(-result.grand_value)) == pytest.approx(chances, rel=1e-5)
        sampled = explain_features(model.predict_proba, rows, TABLE[4:16])
        assert sampled.select(output="True" if library != "xgboost" else 1).grand_value == (
            pytest.approx(chances)
        )


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_early_stopping_and_bare_boosters(library):
    model = make(library, n_estimators=30, learning_rate=0.9, early_stopping_rounds=3)

    def fit(table):
        held = {"eval_X": table[100:], "eval_y": SIGNAL[100:]}
        held = held if library == "lightgbm" else {"eval_set": [tuple(held.values())]}
        return model.fit(table[:100], SIGNAL[:100], **held)

    for table in (TABLE[["a", "b", "c"]], TABLE)[: 1 if library == "catboost" else 2]:
        check(fit(table), table[:3], table[3:12])
    fit(NUMBERS)
    check(model, NUMBERS[:3], NUMBERS[3:12], aggregator="banzhaf")
    if library != "catboost":
        booster = model.get_booster() if library == "xgboost" else model.booster_
        check(booster, NUMBERS[:3], NUMBERS[3:12])
        check(booster.predict, NUMBERS[:3], NUMBERS[3:12])


@pytest.mark.parametrize(
    ("library", "options"),
    [
        ("xgboost", {"rate_drop": 0.5}),
        ("xgboost", {"num_parallel_tree": 2, "missing": 0.0}),
        ("xgboost", {"objective": "count:poisson"}),
        ("lightgbm", {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}),
        ("catboost", {"grow_policy": "Lossguide", "nan_mode": "Max"}),
    ],
)
def test_other_ways_to_grow_trees(library, options):
    inputs = np.nan_to_num(NUMBERS) if "missing" in options else NUMBERS
    model = make(library, **options).fit(inputs, SIGNAL.abs())
    check(model, inputs[:3], inputs[3:12], margin=True if "objective" in options else None)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_targets(strategy):
    model = make("xgboost", multi_strategy=strategy).fit(NUMBERS, np.c_[SIGNAL, TABLE.c])
    check(model, NUMBERS[:3], NUMBERS[3:12])


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_pipelines_and_sparse_matrices(library):
    encode = (preprocessing.OneHotEncoder(), ["town", "shift"])
    steps = compose.make_column_transformer(encode, remainder="passthrough", sparse_threshold=1)
    model = pipeline.make_pipeline(steps, make(library, "two")).fit(TABLE, TARGETS["two"])
    check(model, TABLE[:3], TABLE[3:12])
    matrix = sparse.csr_matrix(np.nan_to_num(NUMBERS).clip(0))
    check(make(library).fit(matrix, SIGNAL), matrix[:3], matrix[3:12])


@pytest.mark.parametrize("kind", ["Regressor", "three"])
@pytest.mark.parametrize(
    "options",
    [
        {"linear_tree": True},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"min_child_samples": 200},
    ],
)
def test_lightgbms_linear_leaves_and_zeros(kind, options):
    table = TABLE.assign(b=TABLE.b.clip(lower=0), c=TABLE.c.where(TABLE.c.abs() > 0.5, 0))
    model = make("lightgbm", kind, learning_rate=0.5, **options).fit(table, TARGETS[kind])
    rows = table[:6].assign(c=[0, np.nan, 1e-40, 1, -1, 0])
    check(model, rows, table[4:24], aggregator="banzhaf")
    check(model, rows, table[4:24], groups=[["a", "c"]])


def test_zeros_that_a_sparse_matrix_leaves_out():
    matrix = sparse.csr_matrix(np.nan_to_num(NUMBERS).round())
    check(make("lightgbm", zero_as_missing=True).fit(matrix, SIGNAL), matrix[:5], matrix[5:20])


CATEGORIES = TABLE.assign(job=RNG.choice(["cook", "pilot", "né", "1"], 300), paid=TABLE.c > 0)
BY_PAIR = SIGNAL + 3 * ((CATEGORIES.town.cat.codes + CATEGORIES.job.str.len()) % 3)
COMBINING = {"cat_features": ["town", "shift", "job", "paid"], "max_ctr_complexity": 4}
COMBINING |= {"n_estimators": 30, "random_strength": 0, "model_size_reg": 0}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Regressor", {"max_ctr_complexity": None, "n_estimators": 200, "depth": 4}),
        ("Regressor", {"one_hot_max_size": 1, "nan_mode": "Max"}),
        ("Regressor", {"combinations_ctr": ["BinarizedTargetMeanValue", "Counter"]}),
        ("Regressor", {"combinations_ctr": ["Buckets"], "ctr_target_border_count": 3}),
        ("two", {}),
        ("three", {}),
    ],
)
def test_catboosts_combinations_of_columns(kind, options, monkeypatch):
    targets = {"Regressor": BY_PAIR, "two": BY_PAIR > 3, "three": np.digitize(BY_PAIR, [2, 5])}
    model = make("catboost", kind, **COMBINING | options).fit(CATEGORIES, targets[kind])
    rows = CATEGORIES[:4].assign(job=["cook", "unheard of", "né", "cook"])
    check(model, rows, CATEGORIES[4:24], aggregator="banzhaf")
    monkeypatch.setattr(joint, "_PAYOFFS_AT_ONCE", 1)
    monkeypatch.setattr(joint, "_BACKGROUND_AT_ONCE", 7)
    check(model, rows.iloc[:, [2, 1, 0, 3, 4, 5, 6]], CATEGORIES[4:24], groups=[["town", "a"]])
    monkeypatch.setattr(joint, "MAX_COALITIONS", 2)
    result = explain_features(model, rows, CATEGORIES[4:8])
    assert result.manifest["method"] == "exact"
    assert "combinations of columns" in result.notes[-1] and "margin=" not in result.notes[-1]


@pytest.mark.parametrize("policy", ["Depthwise", "Lossguide"])
def test_categories_in_trees_that_are_not_symmetric(policy):
    model = make("catboost", grow_policy=policy, cat_features=[1, 4, 5, 6])
    cells = CATEGORIES.astype({"paid": int}).to_numpy()
    check(model.fit(cells, BY_PAIR), cells[:3], cells[3:15])


def test_a_prediction_behind_a_link_goes_through_predict():
    model = make("xgboost", objective="count:poisson").fit(TABLE, SIGNAL.abs())
    result = explain_features(model, TABLE[:2], TABLE[2:60])
    assert result.manifest["method"] == "exact"
    assert "not from the trees" in result.notes[0] and "margin=True" in result.notes[0]
    with pytest.raises(ConfigError, match="not DMatrix"):
        explain_features(model, xgboost.DMatrix(NUMBERS), NUMBERS)
