"""Counts and errors from the documentation of mllm-shap and shapiq, and Hugh Chen's example."""

import numpy as np
import pytest

import apportion
from apportion import Budget, ConfigError
from apportion_bench import comparison, load_game
from estimators.known import SAMPLERS, Recorder, from_table, network, run

SINGLETONS_FIRST = {"kind": "mc", "include_minimal_masks": True}

# Mean relative L1 errors of mc, complementary and neyman_cc in mllm-shap.
CEILINGS = [
    (8, 8, (0.399, 0.317, 0.317)),
    (8, 12, (0.393, 0.317, 0.317)),
    (8, 16, (0.371, 0.317, 0.317)),
    (8, 20, (0.349, 0.373, 0.539)),
    (8, 0.1, (0.289, 0.288, 0.373)),
    (8, 0.2, (0.134, 0.373, 0.188)),
    (8, 0.3, (0.086, 0.239, 0.122)),
    (8, 0.5, (0.044, 0.095, 0.066)),
    (8, 0.75, (0.018, 0.047, 0.028)),
    (5, 0.1, (0.283, 0.200, 0.200)),
    (5, 0.2, (0.283, 0.200, 0.200)),
    (5, 0.3, (0.230, 0.200, 0.200)),
    (5, 0.4, (0.143, 0.200, 0.200)),
    (5, 0.5, (0.083, 0.219, 0.219)),
]
# shapiq's mean squared errors on the diabetes forest, by budget.
VALUE_ERRORS = {
    "kernel": {40: 4.14, 80: 1.00, 160: 0.387, 320: 0.118, 640: 0.0437},
    "leverage": {40: 1.02, 80: 0.233, 160: 0.113, 320: 0.0370, 640: 0.0141},
    "odd": {40: 2.44, 80: 0.603, 160: 0.0641, 320: 0.0137, 640: 0.00738},
    "permutation": {40: 4.28, 80: 1.78, 160: 0.934, 320: 0.527, 640: 0.203},
    "svarm": {40: 63.9, 80: 20.6, 160: 5.60, 320: 1.29, 640: 0.438},
}
K_SII_ERRORS = {
    "kernel": {200: 0.362, 600: 0.0456},
    "permutation": {200: 9.44, 600: 2.49},
    "svarm": {200: 140, 600: 1.76},
}


def comparison_values(n):
    return {8: 1.9, 5: 1.6}[n] * np.arange(1, n + 1)


@pytest.mark.parametrize("n", [5, 8])
def test_exact_values_of_the_comparison_game(n):
    result = run(comparison(n), n, "exact")
    assert result.values == pytest.approx(comparison_values(n))
    assert result.metrics.executed == 2**n
    assert not result.std_errors.any()


@pytest.mark.parametrize("estimator", ["exact", *SAMPLERS])
def test_three_players(estimator):
    payoff = from_table(np.array([1.0, 0, 1, 1, 1, 1, 2, 2]))
    assert run(payoff, 3, estimator).values == pytest.approx([-1 / 3, 2 / 3, 2 / 3])


@pytest.mark.parametrize(
    ("estimator", "counts"),
    [
        ("mc", [6, 25, 102, 409]),
        ("complementary", [14, 24, 102, 408]),
        ("neyman_cc", [14, 24, 102, 408]),
    ],
)
def test_counts_at_a_tenth_of_the_table(estimator, counts):
    for n, count in zip([6, 8, 10, 12], counts, strict=True):
        metrics = run(network(n), n, estimator, Budget(fraction=0.1)).metrics
        assert metrics.requested == metrics.executed == count


@pytest.mark.parametrize(
    ("estimator", "floor"),
    [
        ("exact", 512),
        (SINGLETONS_FIRST, 11),
        ("complementary", 20),
        ("neyman_cc", 20),
        ("loo", 11),
        ("svarm", 20),
        ("permutation", 18),
    ],
)
def test_floors(estimator, floor):
    payoff = Recorder(network(9))
    with pytest.raises(ConfigError, match=f"at least {floor} "):
        run(payoff, 9, estimator, floor - 1)
    assert not payoff.batches
    assert run(payoff, 9, estimator, floor).metrics.executed == floor


@pytest.mark.parametrize("estimator", ["mc", "leverage", "kernel", "odd"])
def test_two_evaluations_give_an_equal_split_of_unknown_error(estimator):
    result = run(comparison(8), 8, estimator, 2)
    assert result.values == pytest.approx([68.4 / 8] * 8)
    assert np.isnan(result.std_errors).all()


@pytest.mark.parametrize("estimator", [SINGLETONS_FIRST, "complementary", "neyman_cc", "svarm"])
def test_no_spread_across_seeds_is_not_taken_for_accuracy(estimator):
    one, other = (run(network(8), 8, estimator, Budget(fraction=0.01), seed=s) for s in (0, 1))
    assert one.values == pytest.approx(other.values)
    assert np.isnan(one.std_errors).all()


@pytest.mark.parametrize("estimator", SAMPLERS)
@pytest.mark.parametrize("trace", [False, True])
def test_the_whole_table_gives_exact_values(estimator, trace):
    result = run(network(7), 7, estimator, Budget(fraction=1.0), trace=trace)
    assert result.values == pytest.approx(run(network(7), 7, "exact").values, abs=1e-12)
    assert not result.std_errors.any()


@pytest.mark.parametrize(("n", "budget", "ceilings"), CEILINGS)
def test_error_ceilings(n, budget, ceilings):
    truth, floors = comparison_values(n), (n + 2, 2 * n + 2, 2 * n + 2)
    estimators = SINGLETONS_FIRST, "complementary", "neyman_cc"
    for estimator, floor, ceiling in zip(estimators, floors, ceilings, strict=True):
        offer = Budget(fraction=budget) if budget < 1 else max(budget, floor)
        runs = [run(comparison(n), n, estimator, offer, seed=seed).values for seed in range(10)]
        assert np.abs(runs - truth).sum(1).mean() / truth.sum() <= ceiling, estimator


def test_leave_one_out_is_labelled_and_not_made_to_add_up():
    result = run(comparison(8), 8, "loo", Budget(fraction=1.0))
    assert result.index == "loo"
    assert result.metrics.executed == 10
    assert result.values == pytest.approx(68.4 - comparison(8)(~np.eye(8, dtype=bool)))


@pytest.mark.parametrize("estimator", VALUE_ERRORS)
def test_values_on_the_diabetes_forest(estimator):
    game = load_game("diabetes_forest")
    truth = run(game, 10, "exact").values
    assert truth[:4] == pytest.approx([0.2748, -1.5375, 30.1054, 12.3698], abs=1e-4)
    for budget, published in VALUE_ERRORS[estimator].items():
        runs = [run(game, 10, estimator, budget, seed=seed).values for seed in range(10)]
        assert ((runs - truth) ** 2).mean() <= 1.25 * published, budget


@pytest.mark.parametrize("estimator", K_SII_ERRORS)
def test_k_sii_on_the_diabetes_forest(estimator):
    game, upper = load_game("diabetes_forest"), np.triu_indices(10)
    truth = apportion.attribute(game, 10, estimator="exact", order=2, vectorized=True).interactions
    for budget, published in K_SII_ERRORS[estimator].items():
        runs = [run(game, 10, estimator, budget, seed=seed, order=2) for seed in range(3)]
        errors = [(result.interactions - truth)[upper] for result in runs]
        assert np.square(errors).mean() <= 1.25 * published, budget
