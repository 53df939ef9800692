import itertools
import math

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression

import apportion
import apportion_bench as bench
from apportion import ConfigError
from estimators.known import Beta

DIABETES = [0.2748, -1.5375, 30.1054, 12.3698, -1.4082, 1.6525, 1.0961, 2.2693, 26.3574, -2.5867]


def random_rules(n):
    rng = np.random.default_rng(n)
    return bench.rule_game(rng.integers(-1, 2, (12, n)), rng.normal(size=12))


FORMULAS = {
    "comparison": bench.comparison,
    "voting": bench.voting,
    "quota": lambda n: bench.voting([3, 0, 9, 3, 1, 2, 2][:n], quota=3),
    "airport": bench.airport,
    "tied costs": lambda n: bench.airport([2.5, 0, 2.5, 7, 1, 7, 3][:n]),
    "unanimity": lambda n: bench.unanimity(n, range(0, n, 2)),
    "rules": random_rules,
}


@pytest.mark.parametrize("aggregator", ["shapley", "banzhaf", Beta(1, 4)])
@pytest.mark.parametrize("n", [1, 2, 3, 7])
@pytest.mark.parametrize("family", FORMULAS)
def test_closed_forms_equal_enumeration(family, n, aggregator):
    game = FORMULAS[family](n)
    closed = game.closed_form(apportion.build("aggregator", aggregator), 2)
    enumerated = game.precomputed().exact(aggregator, 2)
    np.testing.assert_allclose(closed.values, enumerated.values, atol=1e-12)
    np.testing.assert_allclose(closed.interactions, enumerated.interactions, atol=1e-12)


def test_enumeration_is_the_mean_over_all_orders():
    game, total = random_rules(5).precomputed(), np.zeros(5)
    for order in itertools.permutations(range(5)):
        total[list(order)] += np.diff(game(np.argsort(order) < np.arange(6)[:, None]))
    np.testing.assert_allclose(bench.Benchmark(game).values, total / math.factorial(5), atol=1e-12)


def test_published_values():
    assert bench.Benchmark("comparison:8").values == pytest.approx(1.9 * np.arange(1, 9))
    assert bench.Benchmark("comparison:5").values == pytest.approx(1.6 * np.arange(1, 6))
    assert bench.Benchmark("diabetes_forest").values == pytest.approx(DIABETES, abs=5e-5)
    assert bench.Benchmark("unanimity:20").values == pytest.approx([0.05] * 20)
    assert bench.Benchmark("airport:1,2,3").values == pytest.approx([1 / 3, 5 / 6, 11 / 6])
    security_council = bench.Benchmark(bench.voting([7] * 5 + [1] * 10, quota=39))
    assert security_council.values[[0, -1]] == pytest.approx([421 / 2145, 4 / 2145])


@pytest.mark.parametrize(
    "name", [*bench.STORED_GAMES, "comparison:10000", "airport:1100", "unanimity:1100", "voting:60"]
)
def test_shapley_values_add_up(name):
    game = bench.load_game(name)
    empty, grand = game([[False] * game.n, [True] * game.n])
    assert game.exact().values.sum() == pytest.approx(grand - empty)


def test_every_stored_game_has_recorded_peers():
    assert len(bench.STORED_GAMES) == 13
    for name in bench.STORED_GAMES:
        assert bench.peer_errors(name)[8 * bench.load_game(name).n]["LeverageSHAP"] > 0


def test_huge_voting_weights_fall_back_on_the_table():
    assert bench.Benchmark(bench.voting([2e12, 1e12, 1e12])).values == pytest.approx(
        [2 / 3, 1 / 6, 1 / 6]
    )


def test_a_function_is_paid_for_once():
    calls = []

    def payoff(members):
        calls.append(members)
        return len(members) ** 2 + ("c" in members)

    benchmark = bench.Benchmark(bench.function_game(payoff, list("abcdef")))
    benchmark.run(["leverage", "permutation"], [20, 40], seeds=2)
    assert len(calls) == len(set(calls)) == 64
    assert benchmark.values == pytest.approx([6, 6, 7, 6, 6, 6])


def test_a_prompt_is_precomputed_through_the_store():
    calls = []

    def count_cats(text):
        calls.append(text)
        return text.count("cat")

    backend = apportion.FunctionBackend(count_cats, fingerprint="cats")
    config = {"backend": backend, "explanation": {"partitioner": "words", "budget": 4}}
    for _ in range(2):
        game = bench.precompute("the cat sat down", config)
    assert len(calls) == 16
    assert game.players == ("the", "cat", "sat", "down")
    assert bench.Benchmark(game).values == pytest.approx([0, 1, 0, 0])


def test_a_large_function_is_refused_before_any_call():
    with pytest.raises(ConfigError, match="max_players"):
        bench.function_game(lambda _: pytest.fail("called"), 15)
    with pytest.raises(ConfigError, match="deletion"):
        bench.function_game(lambda _: pytest.fail("called"), 200, max_players=200)


def test_unions_may_name_a_games_players():
    game = bench.table_game(np.arange(8) == 7, list("abc"))
    values = game.exact("owen_value", unions={"x": ["a", "b"]}).values[:, 0]
    assert values == pytest.approx([0.25, 0.25, 0.5])


def test_one_output_of_several():
    def payoff(masks):
        return masks @ np.array([[1, 10], [2, 20]])

    game = bench.function_game(payoff, 2, vectorized=True, output=1)
    assert bench.Benchmark(game).values == pytest.approx([10, 20])
    with pytest.raises(ConfigError, match="from 0 to 1"):
        bench.function_game(payoff, 2, vectorized=True, output=2)


def test_tables_from_files(tmp_path):
    rows = ["coalition,value", ",1", "Ava,0", "Ben,1", "Cat,1", "Ava+Ben,1", "Ava+Cat,1"]
    (path := tmp_path / "three.csv").write_text("\n".join([*rows, "Ben+Cat,2", "Ava+Ben+Cat,2"]))
    game = bench.load_game(path)
    game.save(tmp_path / "three.npz")
    saved = bench.load_game(tmp_path / "three.npz")
    assert saved.players == game.players == ("Ava", "Ben", "Cat")
    assert bench.Benchmark(saved).values == pytest.approx([-1 / 3, 2 / 3, 2 / 3])
    path.write_text("\n".join([*rows, "Ava+Ben+Cat,2"]))
    with pytest.raises(ConfigError, match="Ben"):
        bench.load_game(path)


def test_values_from_trees_are_the_published_ones():
    X, y = load_diabetes(return_X_y=True)
    forest = RandomForestRegressor(n_estimators=20, max_depth=6, random_state=0).fit(X, y)
    game = bench.feature_game(forest, X[0], X[:50])
    assert bench.Benchmark(game).values == pytest.approx(DIABETES, abs=5e-5)
    np.testing.assert_allclose(game.table(), bench.load_game("diabetes_forest").table())
    line = LinearRegression().fit(X, y)
    exact = bench.Benchmark(bench.feature_game(line, X[0], X[:5])).values
    assert exact == pytest.approx(line.coef_ * (X[0] - X[:5].mean(0)))


def test_trees_give_exact_values_past_any_table():
    X, y = load_breast_cancer(return_X_y=True)
    forest = RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, y)
    game = bench.feature_game(forest, X[0], X[15:25], output=1)
    [row] = bench.Benchmark(game).run("leverage", [1500], seeds=1)
    assert row["n_players"] == 30
    assert row["nmse"] < 0.01


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bench.load_game("diabetes_forrest"), "Did you mean 'diabetes_forest'"),
        (lambda: bench.load_game("comparison"), "comparison:8"),
        (lambda: bench.load_game("comparison:0"), "1 to 10,000"),
        (lambda: bench.load_game("airport:99999999999999"), "1 to 10,000"),
        (lambda: bench.load_game("airport:1,nan"), "numbers from 0"),
        (lambda: bench.load_game("voting:1.5,2"), "whole"),
        (lambda: bench.voting([1, 2], quota=4), "quota"),
        (lambda: bench.unanimity(3, [3]), "0 to 2"),
        (lambda: bench.table_game([0, 1, 2]), "2 \\*\\* n"),
        (lambda: bench.table_game([0, 1, np.nan, 2]), "number 2"),
        (lambda: bench.table_game(["a", "b"]), "list of numbers"),
        (lambda: bench.comparison(5)([[1, 0]]), "shape"),
        (lambda: bench.unanimity(10_000).exact(order=3), "1,048,576 terms"),
        (lambda: bench.comparison(30).exact(order=3), "deletion"),
        (lambda: bench.rule_game([[2, 0]], [1]), "-1, 0 and 1"),
        (lambda: bench.load_game("sparse_rules").table(), "deletion"),
    ],
)
def test_bad_games_are_refused(make, message):
    with pytest.raises(ConfigError, match=message):
        make()


def test_an_archive_that_is_no_game_is_refused(tmp_path):
    (path := tmp_path / "game.npz").write_text("not an archive")
    with pytest.raises(ConfigError, match="not a saved game"):
        bench.load_game(path)
    np.savez(path, players=np.array([{}], object), table=[0, 1])
    with pytest.raises(ConfigError, match="not a saved game"):
        bench.load_game(path)
