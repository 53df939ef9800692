"""Owen values and terms from fewer calls than exact ones need."""

import numpy as np
import pytest

import apportion
from apportion import Hierarchy, all_coalitions, read_unions
from apportion_bench import load_game, rule_game
from apportion_estimators.bayes.kernel import Kernel
from apportion_estimators.bayes.prior import Prior
from apportion_estimators.bayes.rules import Rules
from apportion_estimators.bayes.terms import signs
from apportion_estimators.groups import estimator
from apportion_estimators.groups.owen import OwenGoal
from apportion_estimators.groups.terms import TermsGoal
from groups.definitions import INDICES

NESTED = {"a": [0, {"inner": [2, 5]}], "b": [1, 4]}
FOREST = load_game("diabetes_forest")
OWEN = {"aggregator": "owen_value", "unions": {"a": range(4), "b": [4, {"c": range(5, 9)}]}}
TERMS = {"aggregator": "faith_shap", "order": 3}


def run(game, n, **settings):
    return apportion.attribute(game, n, vectorized=True, **{"repeats": 0} | settings)


def misses(result, truth):
    found = result.terms
    errors = np.array([found[term] - truth.terms.get(term, 0) for term in found])
    covered = np.mean(np.abs(errors) <= 1.96 * np.array([*result.term_errors.values()]))
    return errors @ errors / sum(value**2 for value in truth.terms.values()), covered


@pytest.mark.parametrize("name", [*INDICES, "owen_value"])
def test_closed_forms_equal_sums_over_the_table(name):
    n, rng, unions = 6, np.random.default_rng(0), read_unions(NESTED, range(6))
    is_owen, x = name == "owen_value", signs(all_coalitions(n))
    index = apportion.build("aggregator", name)
    goal = OwenGoal(Hierarchy.of(unions, n)) if is_owen else TermsGoal(index, n, 3)
    prior = Prior(rng.normal(size=n), np.zeros(n), goal.tuning)
    rules = Rules(rng.integers(-1, 2, (3, n)) * 1.0, np.ones(3))
    kernel = goal.kernel(prior.kernel(rng.normal(size=prior.size)).plus([rules]))
    settings = {"aggregator": name, "unions": unions, "order": 1 if is_owen else 3}
    exact = apportion.analyse(x > 0, np.eye(2**n), n, **settings)
    wanted = np.array([*exact.terms.values(), *(exact.totals.values() if is_owen else ())])
    blocks, gram = goal.blocks(kernel)[not is_owen :], kernel.gram(x)
    covariance = np.hstack([kernel.index_covariance(x, block) for block in blocks])
    assert covariance == pytest.approx(gram @ wanted.T, abs=1e-6)
    variances = np.hstack([kernel.index_variance(block) for block in blocks])
    assert variances == pytest.approx(np.diag(wanted @ gram @ wanted.T), abs=1e-6)


@pytest.mark.parametrize("name", INDICES)
def test_the_few_points_of_a_term_serve_many_players(name):
    n, index = 60, apportion.build("aggregator", name)
    rule = Rules(np.r_[np.ones(5), -np.ones(4), np.zeros(n - 9)][None], np.ones(1))
    truth = rule_game(rule.literals, [1]).exact(index, 3).terms
    truth = dict(zip(truth.members, truth.values[:, 0], strict=True))
    for block in TermsGoal(index, n, 3).blocks(Kernel((rule,), None))[1:]:
        expected = [truth.get(tuple(term), 0) for term in block.members.tolist()]
        assert rule.index_covariance(rule.literals, block)[0] == pytest.approx(expected, abs=1e-9)


def test_owen_coalitions_come_as_often_as_is_said():
    goal = OwenGoal(Hierarchy.of(read_unions(NESTED, range(6)), 6))
    counts = np.bincount(apportion.pack(goal.draw(40_000, np.random.default_rng(0))), minlength=64)
    chances = np.exp(goal.log_chances(all_coalitions(6)))
    assert counts / 40_000 == pytest.approx(chances, abs=0.005)
    assert not counts[chances < 1e-9].any()


@pytest.mark.parametrize(("settings", "budget"), [(OWEN, 60), (TERMS, 160)])
def test_estimates_are_close_add_up_and_have_errors_that_hold(settings, budget):
    truth = run(FOREST, 10, estimator="exact", **settings)
    result = run(FOREST, 10, budget=budget, fingerprint="forest", **settings)
    error, covered = misses(result, truth)
    assert result.metrics.evaluated == budget
    assert error < 0.03
    assert covered >= 0.9
    assert sum(result.terms.values()) == pytest.approx(result.grand_value - result.base_value)
    for name, total in truth.totals.items():
        assert abs(result.totals[name] - total) <= 3 * result.total_errors[name]
    assert misses(apportion.reanalyse(result.manifest["run"]), truth)[0] < 0.05


@pytest.mark.parametrize("stop", [None, {"std_error": 1e-9}])
def test_sampled_owen_values_pay_for_no_coalition_that_they_do_not_need(stop):
    asked = {None: set(), 50: set()}
    for budget, seen in asked.items():

        def game(masks, seen=seen):
            seen.update(apportion.pack(masks).tolist())
            return FOREST(masks)

        run(game, 10, budget=budget, stop=budget and stop, **OWEN)
    assert len(asked[50]) == 50
    assert asked[50] < asked[None]


def test_one_triple_is_found_among_additive_players_and_little_else_is_listed():
    effects = np.random.default_rng(0).normal(size=40)
    result = run(lambda m: m @ effects + 2 * m[:, [3, 11, 38]].all(1), 40, order=3, budget=300)
    assert result.terms[3, 11, 38] == pytest.approx(2, abs=0.02)
    assert len(result.terms) < 60


@pytest.mark.parametrize(("settings", "budget"), [(OWEN, 170), (TERMS, 900)])
def test_calls_past_the_models_rows_still_lower_the_error(settings, budget, monkeypatch):
    monkeypatch.setattr(estimator, "_MOST_ROWS", 40)
    truth = run(FOREST, 10, estimator="exact", **settings)
    few, many = (run(FOREST, 10, budget=each, **settings) for each in (40, budget))
    assert many.metrics.evaluated == budget
    assert misses(many, truth)[0] < misses(few, truth)[0] / 2
    assert misses(many, truth)[1] >= 0.8


@pytest.mark.parametrize("settings", [OWEN, TERMS])
@pytest.mark.parametrize("budget", [2, 3, 9])
def test_tiny_budgets_and_several_outputs(settings, budget):
    result = run(lambda m: np.outer(FOREST(m), [1, -2, 0]), 10, budget=budget, **settings)
    assert result.values[:, 1] == pytest.approx(-2 * result.values[:, 0])
    assert not result.values[:, 2].any()
    assert not (result.std_errors[:, 0] == 0).any()


def test_a_random_payoff_widens_the_errors_of_sampled_terms():
    rng, truth = np.random.default_rng(0), run(lambda m: m @ np.arange(20.0), 20, budget=50)
    noisy = apportion.attribute(lambda s: sum(s) + rng.normal(), 20, order=3, budget=150)
    assert misses(noisy, truth)[1] >= 0.9
