"""The factor model on tables whose values are known."""

import numpy as np
import pytest

import apportion
from apportion_estimators.cases.quadrature import quadrature
from case_tables import mixed_kinds, on_every_case, solved, values_of


def errors(table, estimate, seeds):
    truth = values_of(table).mean(1)
    results = [estimate(seed) for seed in seeds]
    misses = np.array([result.values - truth for result in results])
    inside = np.abs(misses) <= 1.96 * np.array([result.std_errors for result in results])
    return (misses**2).sum(1).mean(), inside.mean()


@pytest.mark.parametrize(("passes", "seeds"), [(False, range(5)), (True, range(2))])
def test_it_halves_the_error_of_scoring_every_case(passes, seeds):
    table = mixed_kinds(11, n=9, cases=24)
    table = 1.0 * (table > 0) if passes else table
    own, coverage = errors(table, lambda seed: solved(table, 12 * 24, seed), seeds)
    crossed, _ = errors(table, lambda seed: on_every_case(table, 12, seed), range(6))
    assert own < crossed / 2 and coverage >= 0.85


def test_intervals_for_new_cases_hold_the_populations_mean():
    population, rng = mixed_kinds(12, n=8, cases=600), np.random.default_rng(0)
    truth, inside = values_of(population).mean(1), []
    for seed in range(8):
        result = solved(population[:, rng.choice(600, 20)], 300, seed)
        inside.append(np.abs(result.values - truth) <= 1.96 * result.new_case_errors)
    assert np.mean(inside) >= 0.88


def test_cases_that_were_not_called_have_no_values_and_widen_the_errors():
    table = mixed_kinds(13, n=8, cases=600)
    result = solved(table, 640, 0)
    is_called, each = result.cases.calls > 0, values_of(table)
    assert np.isnan(result.cases.values[:, ~is_called]).all() and is_called.sum() == 80
    misses = np.abs(result.cases.values - each)[:, is_called]
    assert (misses <= 1.96 * result.cases.std_errors[:, is_called]).mean() > 0.9
    assert (np.abs(result.values - each.mean(1)) < 3 * result.std_errors).all()


@pytest.mark.parametrize("passes", [False, True])
def test_the_unit_and_origin_do_not_matter(passes):
    table = mixed_kinds(11, n=5, cases=8)
    table = 1.0 * (table > 0) if passes else table
    plain = solved(table, 64, 0)
    for unit, origin in (1e100, 0), (1e-200, 0), (1, 100):
        moved = solved(unit * table + origin, 64, 0)
        assert moved.values / unit == pytest.approx(plain.values, abs=1e-6)
        assert moved.std_errors / unit == pytest.approx(plain.std_errors, abs=1e-6)


@pytest.mark.parametrize("constant", [0.0, 1e6])
def test_payoffs_that_never_change_settle_nothing(constant):
    result = solved(np.full((256, 12), constant), 150, 0)
    assert not result.settled.any() and np.abs(result.values).max() < 1e-9
    assert result.grand_value == pytest.approx(constant)


@pytest.mark.parametrize("name", ["shapley", "banzhaf"])
def test_the_quadrature_is_exact_for_a_table_and_for_additive_games(name):
    aggregator, rng = apportion.build("aggregator", name), np.random.default_rng(0)
    rule, table = quadrature(aggregator, 6, 64, rng), rng.normal(size=(64, 1))
    exact = apportion.exact_estimate(table, aggregator).values
    assert rule.weights[:-2] @ table[rule.masks @ 2 ** np.arange(6)] == pytest.approx(exact)
    rule, effects = quadrature(aggregator, 40, 512, rng), rng.normal(size=40)
    assert rule.weights @ (rule.masks @ effects + 3) == pytest.approx(
        [*effects, 3, effects.sum() + 3]
    )
