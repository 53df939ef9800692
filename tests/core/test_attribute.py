import asyncio
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import apportion
from apportion import BackendError, Budget, ConfigError, attribute
from payoffs import Counting, curved, curved_rows


def orders(game, aggregator, rng):
    mean = apportion.RunningMean()
    while True:
        mean.add(apportion.marginals_along(game, apportion.permutations(rng, game.n, 1)))
        yield mean.estimate()


def test_three_named_players():
    worth = {"": 1, "A": 0, "B": 1, "C": 1, "AB": 1, "AC": 1, "BC": 2, "ABC": 2}
    result = attribute(lambda members: worth["".join(sorted(members))], ["A", "B", "C"])
    assert result.values == pytest.approx([-1 / 3, 2 / 3, 2 / 3])
    assert (result.base_value, result.grand_value, result.stopped_by) == (1, 2, "exact")
    assert not result.std_errors.any()


def test_one_player_and_boolean_payoffs():
    assert attribute(lambda members: 3 + 2 * len(members), 1).values == [2]
    assert attribute(lambda members: len(members) == 2, 2).values.tolist() == [0.5, 0.5]
    assert attribute(lambda rows: rows.all(1), 2, vectorized=True).values.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("players", "options", "message"),
    [
        (0, {}, "no players"),
        ([], {}, "no players"),
        ("abc", {}, "count or a list"),
        (10**12, {}, "limit"),
        (["a", "a"], {}, "twice"),
        (30, {"estimator": "exact"}, "max_players"),
        (5000, {"budget": Budget(fraction=0.5)}, "max_players"),
        (50_000, {}, "budget of at most"),
        (5, {"estimator": "exact", "budget": 31}, "32"),
        (5, {"estimator": "exact", "budget": 0.5}, "32"),
        (5, {"estimator": lambda game: None}, "estimator failed: TypeError"),
        (5, {"estimator": lambda game, *_: game([range(5)])}, "other than 0 and 1"),
        (5, {"budget": 1}, "at least 2"),
        (5, {"budget": -3}, "at least 1"),
        (5, {"budget": 2.5}, "count such as"),
        (5, {"budget": True}, "count such as"),
        (5, {"estimater": "mc"}, "Did you mean 'estimator'"),
        (5, {"estimator": "exatc"}, "Did you mean 'exact'"),
        (5, {"estimator": {"kind": "mc", "minimal": 1}}, "include_minimal_masks"),
        (5, {"estimator": orders, "order": 2}, "pairs"),
        (5, {"order": 0}, "at least 1"),
        (5, {"seed": -1}, "seed"),
        (5, {"normalizer": "abssum"}, "abs_sum"),
        (5, {"stop": {"std_error": 0}}, "above 0"),
        (5, {"aggregator": 3}, "no aggregator"),
    ],
)
def test_bad_settings_are_refused_before_any_call(players, options, message):
    payoff = Counting()
    with pytest.raises(ConfigError, match=message):
        attribute(payoff, players, **options)
    assert not payoff.calls


@pytest.mark.parametrize("bad", [np.nan, np.inf, None, [1, 2], "3", 1j, [[1]]])
def test_a_bad_payoff_names_its_coalition_and_keeps_the_rest(bad):
    def payoff(members):
        return bad if members == {"a", "c"} else float(len(members))

    with pytest.raises(BackendError, match=r"\{'a', 'c'\}") as caught:
        attribute(payoff, ["a", "b", "c"], fingerprint="f")
    masks, payoffs = caught.value.paid
    assert len(masks) >= 2
    assert payoffs[:, 0].tolist() == masks.sum(1).tolist()
    mended = attribute(len, ["a", "b", "c"], fingerprint="f", repeats=0)
    assert mended.metrics.executed == 8 - len(masks)


@pytest.mark.parametrize("fingerprint", [None, "f"])
def test_a_batch_with_one_nan_keeps_its_other_payoffs(fingerprint):
    def payoff(rows):
        return np.where((rows == [1, 0, 1]).all(1), np.nan, 1.0)

    with pytest.raises(BackendError, match=r"\{0, 2\}") as caught:
        attribute(payoff, 3, vectorized=True, fingerprint=fingerprint)
    assert len(caught.value.paid[0]) == 7


@pytest.mark.parametrize("payoff", [np.sum, lambda rows: rows.sum(1)[1:], lambda rows: None])
def test_a_batch_of_the_wrong_length(payoff):
    with pytest.raises(BackendError, match="a payoff for each of"):
        attribute(payoff, 3, vectorized=True)


def test_an_exception_names_its_coalition_and_cause():
    with pytest.raises(BackendError, match=r"empty coalition.*ZeroDivisionError") as caught:
        attribute(lambda members: 1 / len(members), 3)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(0, 200), st.sampled_from(["leverage", "mc", orders]))
def test_calls_are_counted_distinct_and_within_the_budget(n, spare, estimator):
    payoff, budget = Counting(), n + 2 + spare
    result = attribute(payoff, n, estimator=estimator, budget=budget, repeats=0)
    assert len(payoff.calls) == len(set(payoff.calls)) == result.metrics.executed <= budget
    assert result.values.sum() == pytest.approx(result.grand_value - result.base_value)


def test_a_payoff_may_change_its_argument():
    def vandal(rows):
        payoffs = curved_rows(rows)
        rows[:] = True
        return payoffs

    results = [attribute(f, 12, vectorized=True, budget=60) for f in (vandal, curved_rows)]
    np.testing.assert_array_equal(results[0].values, results[1].values)


def test_vector_payoffs_give_a_column_each():
    result = attribute(lambda members: [curved(members), 2 * len(members)], 5)
    np.testing.assert_allclose(result.values[:, 0], attribute(curved, 5).values)
    np.testing.assert_allclose(result.values[:, 1], 2)
    assert result.to_frame().shape == (10, 5)


def test_an_endless_sampler_ends_on_a_small_game():
    result = attribute(curved, 4, estimator=orders, budget=10**6)
    np.testing.assert_allclose(result.values, attribute(curved, 4).values)


def test_an_estimator_that_never_calls_ends():
    result = attribute(curved, 30, estimator=lambda *_: itertools.repeat(np.zeros(30)), repeats=0)
    assert (result.metrics.executed, result.stopped_by) == (2, "finished")


@pytest.mark.parametrize("values", [np.zeros(3), np.full(12, np.nan)])
def test_a_broken_estimate_is_refused(values):
    with pytest.raises(ConfigError, match="The estimator gave values"):
        attribute(curved, 12, estimator=lambda *_: iter([values]))


def test_async_payoffs_overlap_even_inside_a_running_loop():
    running = [0, 0]

    async def payoff(members):
        running[0] += 1
        running[1] = max(running)
        await asyncio.sleep(0.02)
        running[0] -= 1
        return curved(members)

    async def notebook():
        return attribute(payoff, 5)

    np.testing.assert_array_equal(asyncio.run(notebook()).values, attribute(curved, 5).values)
    assert 1 < running[1] <= 8


@pytest.mark.parametrize("vectorized", [False, True])
def test_workers_do_not_change_the_result(vectorized):
    def near(argument):
        return np.sqrt(argument @ np.arange(1.0, 13)) if vectorized else sum(argument) ** 0.5

    serial, spread = (attribute(near, 12, vectorized=vectorized, n_jobs=j) for j in (1, 2))
    np.testing.assert_array_equal(serial.values, spread.values)


def test_a_failure_on_a_worker_names_its_coalition_and_keeps_the_others():
    with pytest.raises(BackendError, match=r"\{0, 1, 2\}.*ZeroDivision") as caught:
        attribute(lambda members: 1 / (members != {0, 1, 2}), 5, n_jobs=2)
    assert len(caught.value.paid[0]) > 4


def test_pairs_on_the_diagonal_make_k_sii():
    result = attribute(lambda members: {0, 1} <= members, 3, order=2)
    np.testing.assert_allclose(result.interactions, [[0, 1, 0], [1, 0, 0], [0, 0, 0]], atol=1e-12)


def test_the_bar_of_a_run_that_settles_early_ends_full(capsys):
    result = apportion.attribute(lambda team: 7 in team, 200, progress=True, repeats=0)
    count = result.metrics.evaluated
    assert count < result.metrics.requested and f"{count}/{count}" in capsys.readouterr().err
