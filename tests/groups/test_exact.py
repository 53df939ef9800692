"""Exact Owen values and terms, against their definitions."""

import numpy as np
import pytest

import apportion
from apportion import ConfigError, Result
from groups.definitions import INDICES, of_table, terms, winter

TABLE = np.random.default_rng(0).normal(size=2**7)
NESTED = {"a": [0, {"inner": [2, {"core": [5, 6]}]}], "b": {"only": [1, 4]}}


def never(coalition):
    raise AssertionError("A call was made.")


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("index", INDICES)
def test_terms_meet_their_definition(index, order):
    payoff = of_table(TABLE)
    result = apportion.attribute(payoff, 6, aggregator=index, order=order, repeats=0)
    assert result.terms == pytest.approx(terms(payoff, 6, index, order), abs=1e-6)
    assert result.values == pytest.approx(list(terms(payoff, 6, index, 1).values()), abs=1e-6)
    assert result.stopped_by == "exact"
    assert not any(result.term_errors.values())
    assert Result.from_json(result.to_json()).terms == result.terms
    if order == 2:
        assert result.interactions[4, 1] == result.terms[1, 4]


def test_terms_are_sparse_and_an_order_may_pass_the_players():
    result = apportion.attribute(lambda s: (0 in s) + 2 * (s >= {1, 2, 3}), 5, order=9)
    assert result.terms == pytest.approx({(0,): 1, (1, 2, 3): 2})


def test_moebius_pays_only_for_small_coalitions():
    sizes = []

    def payoff(coalition):
        sizes.append(len(coalition))
        return len(coalition) + 3 * (coalition >= {4, 17})

    result = apportion.attribute(payoff, 20, aggregator="moebius", order=2, repeats=0)
    assert np.bincount(sizes).tolist() == [1, 20, 190, *[0] * 17, 1]
    assert result.terms == {**{(player,): 1 for player in range(20)}, (4, 17): 3}


@pytest.mark.parametrize("estimator", ["auto", "exact"])
@pytest.mark.parametrize("unions", [{"a": [0, 3, 4], "b": [1, 6]}, {"all": range(7)}, NESTED])
def test_owen_values_meet_their_definition_and_pay_for_no_more(unions, estimator):
    asked = []

    def payoff(coalition):
        asked.append(coalition)
        return of_table(TABLE)(coalition)

    settings = {"unions": unions, "aggregator": "owen_value", "estimator": estimator}
    result = apportion.attribute(payoff, 7, repeats=0, **settings)
    values, needed = winter(of_table(TABLE), 7, [union.members for union in result.unions])
    assert result.values == pytest.approx(values)
    assert set(asked) == needed
    assert len(asked) == len(needed) == result.metrics.requested
    assert result.stopped_by == "exact"
    for union in result.unions:
        assert result.totals[union.name] == pytest.approx(values[list(union.members)].sum())
        assert result.total_errors[union.name] == 0
    assert apportion.attribute(payoff, 7, budget=len(needed), **settings).values == pytest.approx(
        values
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"aggregator": "owen_value", "unions": NESTED},
        {"aggregator": "faith_shap", "order": 3},
        {"unions": NESTED},
    ],
)
def test_errors_allow_for_a_random_payoff(settings):
    truth = apportion.attribute(of_table(TABLE), 7, repeats=0, **settings)
    rng, scores = np.random.default_rng(1), []
    for _ in range(12):
        noisy = apportion.attribute(
            lambda s: of_table(TABLE)(s) + rng.normal(), 7, repeats=30, **settings
        )
        scores += [(noisy.terms[t] - truth.terms[t]) / noisy.term_errors[t] for t in truth.terms]
        scores += [
            (noisy.totals[u] - truth.totals[u]) / noisy.total_errors[u] for u in truth.totals
        ]
    assert noisy.stopped_by == "table"
    assert 0.7 < np.std(scores) < 1.2


def test_unions_take_labels_or_positions_and_survive_saving():
    unions = {"x": {"first": ["a", 1]}, "y": {"first": "c"}}
    result = apportion.attribute(len, list("abcd"), unions=unions, normalizer="abs_sum")
    assert result.totals == pytest.approx(
        {"x": 0.5, "x / first": 0.5, "y": 0.25, "y / first": 0.25}
    )
    assert result.raw.totals["x"] == pytest.approx(2)
    again = Result.from_json(result.to_json())
    assert (again.unions, again.totals) == (result.unions, result.totals)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"unions": {"x": [0, 1], "y": [1, 2]}}, "may not overlap"),
        ({"unions": {"x": [0, 9]}}, "9, which is no player"),
        ({"unions": {"x": []}}, "no members"),
        ({"unions": [[0, 1]]}, "a mapping"),
        ({"aggregator": "owen_value"}, "needs `unions`"),
        ({"aggregator": "owen_value", "unions": {"x": [0]}, "order": 2}, "does not compute pairs"),
        ({"aggregator": "owen_value", "unions": {"x": [0]}, "estimator": "bayes"}, "cannot serve"),
        ({"aggregator": "faith_shap", "estimator": "kernel", "order": 2}, "cannot serve"),
        ({"order": 3, "estimator": "permutation"}, "terms of order 3"),
        ({"order": 3, "estimator": "exact", "budget": 10}, "needs at least 16"),
        ({"refine": "words"}, "nothing to refine"),
    ],
)
def test_refusals_come_before_any_call(settings, message):
    with pytest.raises(ConfigError, match=message):
        apportion.attribute(never, 4, **settings)


@pytest.mark.parametrize(
    ("n", "settings", "message"),
    [
        (22, {"order": 15, "budget": "100%"}, "more than 1,048,576 terms"),
        (400, {"order": 3, "aggregator": "moebius", "estimator": "exact"}, "limit|memory"),
        (30, {"order": 30}, "up to order 7"),
        (1001, {"order": 3}, "at most 1,000 players"),
    ],
)
def test_too_many_terms_are_refused_before_any_call(n, settings, message):
    with pytest.raises(ConfigError, match=message):
        apportion.attribute(never, n, **settings)


def test_given_rows_have_the_limits_of_sampled_ones():
    masks = np.tri(31, 30, -1, dtype=bool)
    with pytest.raises(ConfigError, match="up to order 7"):
        apportion.analyse(masks, masks.sum(1), 30, order=30)


def test_a_stored_run_gives_other_values_with_no_call():
    payoff, unions = of_table(TABLE), {"a": [0, 3, 4], "b": [1, 6]}
    run = apportion.attribute(payoff, 7, unions=unions, fingerprint="t").manifest["run"]
    owen = apportion.attribute(payoff, 7, unions=unions, aggregator="owen_value", fingerprint="t")
    assert apportion.reanalyse(run, aggregator="owen_value").values == pytest.approx(owen.values)
    assert apportion.reanalyse(owen.manifest["run"]).stopped_by == "exact"
    again = apportion.reanalyse(run, order=3, aggregator="moebius")
    assert again.terms == pytest.approx(terms(payoff, 7, "moebius", 3))
