"""A payoff may be random, and "exact" is claimed only where it is known."""

import numpy as np
import pytest
from attrs import field, frozen

import apportion
from apportion import FunctionBackend, attribute, explain, reanalyse
from payoffs import Counting, curved, curved_rows


def holds(result, truth):
    return np.abs(result.values - truth) <= 1.96 * result.std_errors


def gaussian(rng):
    return lambda masks: masks[:, 0] + rng.normal(size=len(masks)), 1


def rare_slips(rng):
    return lambda masks: masks[:, 0] ^ (rng.random(len(masks)) < 0.05), 0.9


@pytest.mark.parametrize("kind", [gaussian, rare_slips])
@pytest.mark.parametrize(
    ("n", "budget"), [(5, None), (8, None), (8, 256), (8, 259), (11, 1.0), (10, 700)]
)
def test_intervals_hold_for_a_random_payoff(kind, n, budget):
    held = []
    for seed in range(40):
        payoff, first = kind(np.random.default_rng(seed))
        result = attribute(payoff, n, vectorized=True, budget=budget, seed=seed, cheap=True)
        held.append(holds(result, first * np.eye(n)[0]))
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize(("n", "budget"), [(9, 30), (12, 100)])
def test_the_default_estimator_does_not_take_noise_for_structure(n, budget):
    payoffs = [gaussian(np.random.default_rng(seed))[0] for seed in range(6)]
    results = [attribute(payoff, n, vectorized=True, budget=budget) for payoff in payoffs]
    assert np.mean([holds(result, np.eye(n)[0]) for result in results]) >= 0.9


@pytest.mark.parametrize("budget", [None, 30, 250, 256, 260, 300])
def test_a_deterministic_function_pays_at_most_eight_more_calls_within_the_cap(budget):
    payoff = Counting()
    result = attribute(payoff, 8, budget=budget, cheap=True)
    assert len(payoff.calls) - len(set(payoff.calls)) <= 8
    assert len(payoff.calls) == result.metrics.executed <= (budget or 264)
    assert (result.stopped_by == "exact") == (budget is None or budget > 256)


def test_with_no_room_to_repeat_only_the_user_can_vouch_for_a_function():
    unsure, vouched = (attribute(curved, 6, budget=64, repeats=repeats) for repeats in (None, 0))
    assert (unsure.stopped_by, vouched.stopped_by) == ("table", "exact")
    assert unsure.std_errors.all() and "repeats=0" in unsure.notes[0]


def test_rounding_is_no_randomness():
    rng = np.random.default_rng(0)
    result = attribute(lambda members: len(members) * (1 + 1e-15 * rng.normal()), 6)
    assert result.stopped_by == "exact"


def test_a_numeric_function_in_explain_may_be_random_too():
    rng = np.random.default_rng(0)
    result = explain("a b c d e f", {"backend": lambda text: ("a" in text) + rng.normal()})
    assert result.stopped_by == "table" and result.metrics.noise > 0.3


def test_leave_one_out_and_reanalysis_count_the_noise():
    payoff, _ = gaussian(np.random.default_rng(0))
    assert (attribute(payoff, 12, vectorized=True, estimator="loo").std_errors > 0.7).all()
    first = attribute(payoff, 6, vectorized=True, fingerprint="noisy")
    np.testing.assert_allclose(reanalyse(first.manifest["run"]).std_errors, first.std_errors)


@pytest.mark.parametrize("chance", [0.1, 0.05])
def test_errors_allow_for_text_that_changes_rarely(chance):
    held = []
    for seed in range(60):
        rng = np.random.default_rng(seed)

        def model(text, rng=rng):
            return "yes" if ("a" in text) != (rng.random() < chance) else "no"

        config = {"backend": FunctionBackend(model, answer="yes")}
        result = explain("a b c d e", config | {"explanation": {"scorer": "contains"}})
        assert result.stopped_by != "exact"
        held.append(holds(result, [1 - 2 * chance, 0, 0, 0, 0]))
    assert np.mean(held) >= 0.9


@frozen
class Lengths:
    repeats: int | None
    seen: list = field(factory=list, repr=False)

    def evaluate(self, texts):
        self.seen.extend(texts)
        return map(len, texts)


@pytest.mark.parametrize("repeats", [None, 0, 3, 8])
@pytest.mark.parametrize("budget", [None, 20, 34])
def test_plan_and_run_agree(repeats, budget):
    config = {"backend": (backend := Lengths(repeats)), "explanation": {"budget": budget}}
    plan = apportion.plan("a b c d e", config)
    explain("a b c d e", config)
    assert len(backend.seen) == plan.coalitions + plan.repeats
    assert budget or plan.repeats == (8 if repeats is None else repeats)


def test_a_stored_run_whose_function_is_gone_still_gives_its_values():
    first = attribute(curved_rows, 9, vectorized=True, fingerprint="f", repeats=0, budget=1.0)
    again = attribute(Counting(fail_at=0), 9, vectorized=True, fingerprint="f", budget=1.0)
    assert again.values.tolist() == first.values.tolist()
    assert again.stopped_by == "table"


@pytest.mark.parametrize("budget", [13, 22, 100])
def test_calls_that_leave_one_out_does_not_need_show_that_it_is_exact(budget):
    result = apportion.attribute(len, 10, estimator="loo", budget=budget)
    assert result.stopped_by == "exact" and result.metrics.executed <= budget
