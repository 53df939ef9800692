"""Many players of whom any one is enough."""

import numpy as np
import pytest

import apportion
from apportion_estimators.sparse.substitutes import Substitutes
from made_up_answers import Answer, relative_error

N = 40
MEMBERS = np.arange(N) % 4 == 1
EXACT = MEMBERS / MEMBERS.sum()


def any_member(masks):
    return 1.0 * masks[:, MEMBERS].any(1)


def run(payoff=any_member, **settings):
    return apportion.attribute(payoff, N, vectorized=True, repeats=0, **settings)


def repeated(n, *counts, lone=False, seed=0):
    """An answer with sets of these sizes, and the members of each."""
    order = np.random.default_rng(seed).permutation(n)
    sets = np.split(order, np.cumsum(counts))[:-1]
    sources = [(any, each) for each in sets] + [(all, order[-1:])] * lone
    return Answer(n, sources, weak=0.005, seed=seed), sets


def holds(result, exact):
    return abs(result.values - exact) <= 1.96 * result.std_errors


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "count"), [(40, 9), (120, 16), (200, 33)])
def test_the_default_finds_every_member_with_small_coalitions(n, count, seed):
    answer, [members] = repeated(n, count, seed=seed)
    result, exact = answer.explain(seed=seed), answer.token_values().sum(1)
    assert result.stopped_by == "settled"
    assert set(result.ranking[:count]) == set(members)
    assert answer.error(result) < 0.04 and holds(result, exact).mean() >= 0.95
    assert result.metrics.evaluated < 2 * n
    assert np.sum(answer.calls) < 30 * n
    assert result.parts.values.sum(1) == pytest.approx(result.values)


def test_two_sets_and_a_lone_source_each_keep_their_tokens():
    answer, sets = repeated(100, 10, 12, lone=True)
    result = answer.explain()
    assert result.stopped_by == "settled" and result.metrics.evaluated < 250
    assert relative_error(result.parts.values, answer.token_values()) < 0.03
    for token, members in zip((0, 2), sets, strict=True):
        assert set(result.for_span(token).ranking[: len(members)]) == set(members)


def test_a_larger_budget_extends_a_smaller_one_and_errors_hold_on_the_way():
    samples = [[]]
    for budget in (17, 20, 31, 47, 70, 120):
        answer, _ = repeated(N, 9)
        result = answer.explain(budget=budget)
        assert len(answer.calls) == budget
        assert answer.calls[: len(samples[-1])] == samples[-1]
        assert holds(result, answer.token_values().sum(1)).mean() >= 0.75
        samples.append(answer.calls)
    assert answer.error(result) < 0.02


def test_a_yes_or_no_payoff():
    result = run()
    assert result.manifest["method"].startswith("screening")
    assert result.stopped_by == "settled" and result.metrics.evaluated < 3 * N
    assert relative_error(result.values, EXACT) < 1e-3 and holds(result, EXACT).all()


@pytest.mark.parametrize(("unit", "origin"), [(1, 100), (-1, 0), (1e-200, 0), (1e200, 0)])
def test_unit_and_origin_do_not_matter(unit, origin):
    plain, moved = run(budget=36), run(lambda masks: unit * any_member(masks) + origin, budget=36)
    assert moved.values / unit == pytest.approx(plain.values, abs=1e-6)
    assert moved.std_errors / abs(unit) == pytest.approx(plain.std_errors, abs=1e-6)


def test_watching_changes_nothing_and_reanalysis_finds_the_set_again():
    result = run(budget=70, fingerprint="any")
    assert (run(budget=70, trace=True).values == result.values).all()
    assert relative_error(apportion.reanalyse(result.manifest["run"]).values, EXACT) < 0.01


def test_a_stopping_rule_can_end_the_run():
    result = run(budget=1000, stop={"std_error": 0.02})
    assert result.stopped_by == "std_error" and holds(result, EXACT).all()


@pytest.mark.parametrize(
    "payoff",
    [
        lambda masks: 1.0 * (masks[:, MEMBERS].sum(1) >= 2),
        lambda masks: 1 - 0.3 ** masks[:, MEMBERS].sum(1),
    ],
    ids=["two are needed", "each adds less"],
)
def test_a_game_that_only_looks_like_it_still_converges(payoff):
    exact = EXACT * payoff(np.ones((1, N), bool))
    result = run(payoff, budget=12 * N)
    assert relative_error(result.values, exact) < 0.02 and holds(result, exact).mean() >= 0.9


@pytest.mark.parametrize("name", ["shapley", {"kind": "beta_shapley", "alpha": 4, "beta": 1}])
def test_the_values_of_a_doubtful_set_are_exact_for_its_own_game(name):
    n, aggregator = 10, apportion.build("aggregator", name)
    game = apportion.Game(lambda masks: 2.0 * masks[:, :6].any(1, keepdims=True), n, 20)
    game(apportion.coalitions_of_size(np.random.default_rng(0), n, [1, 1, 2, 2, 5, 5, 6]))
    found = Substitutes.of(game, aggregator, 0)
    assert found.doubts.max() > 0.05
    exact = apportion.exact_estimate(found.payoffs(apportion.all_coalitions(n)), aggregator)
    assert found.values == pytest.approx(exact.values, abs=1e-9)


@pytest.mark.parametrize(("count", "spread"), [(37, 0.03), (81, 0.003)])
def test_errors_hold_where_every_player_also_has_an_effect_of_its_own(count, spread):
    n = 130
    own = spread * np.random.default_rng(0).normal(size=n)
    result = apportion.attribute(
        lambda masks: masks[:, :count].any(1) + masks @ own, n, vectorized=True, budget=220
    )
    assert holds(result, own + (np.arange(n) < count) / count).mean() >= 0.9
