import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import ensemble, linear_model

import apportion_report
from apportion import ConfigError, Result
from apportion_tabular import explain_features, to_shap
from apportion_tabular.features import attribution

X = np.random.default_rng(0).normal(size=(40, 3)).round(2).clip(0)
IDS = [f"c{700 - row}" for row in range(40)]
TOWNS = pd.DataFrame({"age": X[:, 0], "town": pd.Categorical(list("abcd") * 10)}, IDS)


def axes():
    return Figure(layout="constrained").add_subplot()


def chances(table):
    chance = 1 / (1 + np.exp(2 - table.age * (1 + (table.town == "b"))))
    return pd.DataFrame({"no": 1 - chance, "yes": chance})


@pytest.fixture(scope="module")
def binary():
    return explain_features(chances, TOWNS[:12], TOWNS[12:], order=2)


def test_rows_and_classes_are_selected_by_label(binary):
    alone = explain_features(chances, TOWNS.loc["c695"], TOWNS[12:], order=2)
    for result in (binary, Result.from_json(binary.to_json())):
        row = result.select(row="c695")
        assert (row.axes, row.outputs) == (alone.axes, ("no", "yes"))
        assert row.subject.feature_values == alone.subject.feature_values
        np.testing.assert_allclose(row.interactions, alone.interactions, atol=1e-12)
        one = result.select(row="c695", output="yes")
        assert one.grand_value == pytest.approx(chances(TOWNS).yes["c695"])
        assert one.values == pytest.approx(alone.values[:, 1])
        assert apportion_report.waterfall(one, axes()).get_title("left") == "c695: yes"
    assert binary.select(row=["c690", "c700"], output="no").outputs == ("c690", "c700")
    for labels in ({"row": 5}, {"row": []}, {"town": "a"}):
        with pytest.raises(ConfigError):
            binary.select(**labels)


def test_the_index_survives_blocks(monkeypatch):
    monkeypatch.setattr(attribution, "_PAYOFFS_AT_ONCE", 24)
    frame = pd.DataFrame(X, np.arange(40)[::-1], list("abc"))
    result = explain_features(lambda table: table.sum(axis=1), frame, [0, 0, 0])
    pd.testing.assert_frame_equal(result.to_frame("wide"), frame, check_index_type=False)
    assert result.select(row=37).values == pytest.approx(X[2])


def test_pairs_are_exported(binary):
    pairs = binary.select(output="yes").to_frame("pairs")
    assert pairs.iloc[1, :3].tolist() == ["age", "town", "c699"]
    assert pairs.value[1] == binary.interactions[0, 1, 3] != 0
    assert binary.to_frame("wide").loc[("c699", "yes"), "town"] == binary.values[1, 3]
    pytest.importorskip("shap")
    np.testing.assert_allclose(to_shap(binary).values.sum(2), to_shap(binary, pairs=False).values)


def test_the_positive_class_is_shown_everywhere(binary, tmp_path):
    for name in ("waterfall", "beeswarm", "bars", "interactions", "dependence"):
        assert "yes" in getattr(apportion_report, name)(binary, ax=axes()).get_title("left")
    binary.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<bdi>all rows, yes</bdi>" in page
    assert "<details open><summary><bdi>yes" in page
    assert "c699" in page and "stroke:#0072b2" in page


def test_dependence_and_the_colours_of_categories(binary, tmp_path):
    dots = apportion_report.dependence(binary, "age", axes()).collections[-1]
    wanted = zip(TOWNS.age[:12], binary.values[0, 1::2], strict=True)
    assert sorted(map(tuple, dots.get_offsets().tolist())) == sorted(wanted)
    assert len(np.unique(dots.get_facecolors(), axis=0)) == 4
    ticks = apportion_report.dependence(binary, "town", axes()).get_xticklabels()
    assert [tick.get_text() for tick in ticks] == list("abcd")
    assert "  ● b" in [text.get_text() for text in apportion_report.beeswarm(binary, axes()).texts]
    binary.save(tmp_path / "plot.svg", {"kind": "dependence", "feature": "town"})


def test_polars_reaches_the_model_with_its_types():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"n": [1, 2, 4], "town": ["a", "b", None]})
    frame = frame.cast({"town": polars.Categorical})

    def predict(table):
        assert table.schema["town"] == polars.Categorical
        return table["n"] + 10 * (table["town"] == "b").fill_null(False).cast(int)

    assert explain_features(predict, frame[1], frame[::2]).values.tolist() == [-0.5, 10]
    result = explain_features(predict, frame, {"town": "a", "n": 1.5})
    assert result.values.tolist() == [[-0.5, 0.5, 2.5], [0, 10, 0]]
    assert result.subject.feature_values[1] == [2, "b"]


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("model", [linear_model.Ridge(), ensemble.RandomForestRegressor(2)])
def test_sparse_matrices(kind, model):
    model.fit(X, X.prod(1) + X[:, 0])
    found, dense = (explain_features(model, f(X[:3]), f(X[3:9])) for f in (kind, np.asarray))
    np.testing.assert_allclose(found.values, dense.values, atol=1e-12)
    assert found.manifest["method"] == dense.manifest["method"]


def test_a_torch_module_is_evaluated_and_left_as_it_was():
    torch = pytest.importorskip("torch")
    layers = torch.nn.BatchNorm1d(3), torch.nn.Dropout(), torch.nn.Linear(3, 1)
    module = torch.nn.Sequential(*layers)
    result = explain_features(module, torch.tensor(X[0], requires_grad=True), X[1:])
    weights = layers[2].weight.detach().numpy()[0]
    assert result.values == pytest.approx(weights * (X[0] - X[1:].mean(0)), abs=1e-4)
    assert module.training and not layers[0].running_mean.any()


def test_a_multi_label_forest():
    labels = np.c_[X[:, 0] > 0, X[:, 1] > 0, np.arange(40) % 3]
    model = ensemble.RandomForestClassifier(3, random_state=0).fit(X, labels)
    result = explain_features(model, X[0], X[1:9])
    assert result.manifest["method"] == "trees"
    assert result.outputs[1:3] == ("label 1", "label 2 = 0")
    first, second, third = model.predict_proba(X[:1])
    assert result.base_value + result.values.sum(0) == pytest.approx(
        [first[0, 1], second[0, 1], *third[0]]
    )
