import csv
import json

import numpy as np
import pytest

import apportion
import apportion_bench as bench
from apportion import ConfigError, Estimate

COLUMNS = (
    "game n_players index order estimator budget fraction seed status error runtime_s calls "
    "scored_orders mse mae sse sae nmse relative_l1 kendall_tau spearman precision_at_k "
    "kendall_tau_at_k coverage"
)


def shuffles(game, aggregator, rng):
    mean = apportion.RunningMean()
    for count in game.rounds(game.n - 1):
        mean.add(apportion.marginals_along(game, apportion.permutations(rng, game.n, count)))
        yield mean.estimate()


def breaks(game, aggregator, rng):
    game.ends()
    raise ValueError("=1+1 [bold]\x1b[31m https://user:secret@example.org/")


@pytest.fixture(scope="module")
def diabetes():
    return bench.Benchmark("diabetes_forest")


@pytest.fixture
def scores(diabetes):
    return diabetes.run(["leverage", "permutation"], [40, 160, 640], seeds=3)


def test_a_row_is_what_attribute_gives(diabetes, scores):
    assert len(scores) == 18
    row = scores[-2]
    assert list(row) == COLUMNS.split()
    result = apportion.attribute(
        diabetes.game, 10, vectorized=True, estimator="permutation", budget=640, seed=1, repeats=0
    )
    assert (row["estimator"], row["budget"], row["seed"]) == ("permutation", 640, 1)
    assert row["calls"] == result.metrics.executed
    assert row["mse"] == pytest.approx(np.mean((result.values - diabetes.values) ** 2))


def test_no_row_is_dropped(diabetes):
    rows = diabetes.run(["exact", breaks, shuffles], [100], seeds=[7])
    assert [row["status"] for row in rows] == ["unsupported", "failed", "ok"]
    assert "1024" in rows[0]["error"].replace(",", "")
    assert all(list(row) == COLUMNS.split() for row in rows)
    assert "secret" not in rows.to_json()
    assert "\x1b" not in repr(rows)
    assert rows.recommend(1).estimator == "shuffles"


def test_a_registered_estimator_takes_part(diabetes):
    apportion.register("estimator", "bench_test_shuffles", shuffles)
    assert diabetes.run("bench_test_shuffles", [300], seeds=1)[0]["nmse"] < 0.05


def test_each_run_gets_a_new_estimator(diabetes):
    class Once:
        used = False

        def __call__(self, game, aggregator, rng):
            assert not self.used
            self.used = True
            yield Estimate(np.zeros((game.n, 1)))

    assert {row["status"] for row in diabetes.run([Once()], [20, 30], seeds=2)} == {"ok"}


def test_budgets_of_every_kind():
    rows = bench.Benchmark("comparison:5").run("complementary", [0.1, "50%", "4n", 1.0, 13], 1)
    assert [(row["budget"], row["fraction"], row["calls"]) for row in rows] == [
        (3, 0.1, 12),
        (16, 0.5, 16),
        (20, None, 20),
        (32, 1.0, 32),
        (13, None, 12),
    ]
    assert rows[3]["nmse"] < 1e-20
    assert rows[3]["coverage"] == 1


def test_pairs_are_scored_as_k_sii():
    benchmark = bench.Benchmark("diabetes_forest", order=2)
    exact, sampled, _, refused = benchmark.run(
        ["kernel", "loo"], [1024, 200], seeds=1, faithfulness=True
    )
    result = apportion.attribute(
        benchmark.game, 10, vectorized=True, estimator="kernel", budget=200, order=2, repeats=0
    )
    assert sampled["mse"] == pytest.approx(
        (np.triu(result.interactions - benchmark.interactions) ** 2).sum() / 55
    )
    assert (exact["scored_orders"], refused["status"]) == ("1-2", "unsupported")
    assert exact["nmse"] < 1e-20


def test_pairs_rebuild_a_quadratic_game_and_values_do_not():
    first, second = (
        bench.Benchmark("comparison:6", order=order).run("exact", [1.0], 1, faithfulness=True)[0]
        for order in (1, 2)
    )
    assert first["faithfulness"] < 0.99
    assert second["faithfulness"] == pytest.approx(1)


def test_banzhaf_is_scored_against_banzhaf():
    [row] = bench.Benchmark("voting:4,3,2,1", "banzhaf").run("exact", [16], 1)
    assert (row["index"], row["sse"]) == ("banzhaf", pytest.approx(0))


def test_the_recommendation_is_the_cheapest_that_reaches_the_target(scores):
    means, calls = scores.means("nmse"), scores.means("calls")
    for target in means.values():
        advice = scores.recommend(target)
        assert advice.reached
        assert advice.calls == min(calls[key] for key, mean in means.items() if mean <= target)
    closest = scores.recommend(1e-30)
    assert (closest.reached, closest.mean) == (False, min(means.values()))
    assert "Nothing reached" in str(closest)
    assert scores.recommend(0.9, "kendall_tau").mean >= 0.9


def test_nothing_is_recommended_if_nothing_ran(diabetes):
    assert diabetes.run("exact", [50], 1).recommend() is None


def test_files_hold_every_row_and_no_formula(tmp_path):
    game = bench.table_game(bench.comparison(5).table(), name="=cmd()")
    rows = bench.Benchmark(game).run({"@mine": "leverage", "-x": "exact"}, [12], 2)
    rows.save(tmp_path / "rows.csv")
    rows.save(tmp_path / "rows.JSON")
    written = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    assert [(row["game"], row["estimator"]) for row in written[::2]] == [
        ("'=cmd()", "'@mine"),
        ("'=cmd()", "'-x"),
    ]
    assert (float(written[0]["mse"]), written[-1]["mse"]) == (rows[0]["mse"], "")
    assert json.loads((tmp_path / "rows.JSON").read_text()) == rows.records()
    assert rows.to_frame().shape == (4, len(COLUMNS.split()))


def test_the_plot_shows_means_and_keeps_text_as_text(diabetes, tmp_path):
    rows = diabetes.run({r"_$\oops$": "leverage", "exact": "exact"}, [160, 40], seeds=4)
    figure = rows.plot(tmp_path / "plot.png", "mse")
    [line] = figure.axes[0].lines
    assert list(line.get_xdata()) == [40, 160]
    assert line.get_ydata()[0] == pytest.approx(rows.means("mse")[r"_$\oops$", 40])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [r"_$\oops$"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimators": ["levrage"]}, "Did you mean 'leverage'"),
        ({"estimators": []}, "at least one"),
        ({"estimators": [lambda *_: 1, lambda *_: 2]}, "one name"),
        ({"budgets": ["many"]}, "budget"),
        ({"budgets": [-3]}, "at least 1|budget"),
        ({"seeds": 0}, "at least one"),
        ({"seeds": 10**12}, "at most"),
        ({"seeds": [-1]}, "Seeds"),
        ({"seeds": 2.5}, "Seeds"),
        ({"budgets": [{"cost": 5}]}, "a count, a fraction"),
        ({"k": 0}, "k must"),
        ({"k": "3"}, "k must"),
    ],
)
def test_a_bad_plan_is_refused(diabetes, arguments, message):
    with pytest.raises(ConfigError, match=message):
        diabetes.run(**arguments)


def test_one_estimator_needs_no_list_and_numpys_integers_serve(diabetes):
    rows = diabetes.run(apportion.build("estimator", "mc"), np.int64(30), np.int64(2))
    assert [(row["status"], row["seed"]) for row in rows] == [("ok", 0), ("ok", 1)]


def test_a_game_with_no_term_is_scored():
    [row] = bench.Benchmark(bench.table_game(np.zeros(32)), order=3).run("auto", [32], 1)
    assert (row["status"], row["sse"]) == ("ok", 0)


def test_a_crash_before_any_call_is_no_refusal(diabetes):
    [row] = diabetes.run([lambda *_: 1 / 0], [50], seeds=1)
    assert (row["status"], row["calls"]) == ("failed", 0)
    assert "ZeroDivisionError" in row["error"]
