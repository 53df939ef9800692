"""What the core does with cases, whichever estimator runs."""

import numpy as np
import pandas
import polars
import pytest

import apportion
from apportion import BackendError, ConfigError, Result, attribute, explain
from apportion.payoffs.cases import with_case

N = 6
CASES = [{"id": f"c{at}", "lean": lean} for at, lean in enumerate(np.linspace(-1, 2, 11))]
LEANS = np.array([case["lean"] for case in CASES])
BY_CASE = np.zeros((N, len(CASES)))
BY_CASE[0], BY_CASE[1], BY_CASE[2:4] = LEANS, -2, 0.5 * LEANS**2
TRUTH = BY_CASE.mean(1)
# The first covers the table, the second is run on the mean game, and the third call by call.
BUDGETS = [2**N * 11, 400, 130]


def payoff(members, case):
    lean = case["lean"]
    return lean * (0 in members) - 2 * (1 in members) + lean**2 * ({2, 3} <= members) + 3 * lean


class Counted:
    def __init__(self, fails_at=None):
        self.count, self.fails_at = 0, fails_at

    def __call__(self, members, case):
        self.count += 1
        if self.count == self.fails_at:
            raise RuntimeError("down")
        return payoff(members, case)


def test_a_full_budget_gives_exact_signed_means_and_each_cases_own():
    result = attribute(payoff, N, cases=CASES, budget=2**N * 11 + 8)
    assert result.stopped_by == "exact" and not result.std_errors.any()
    assert result.values == pytest.approx(TRUTH)
    assert result.cases.values == pytest.approx(BY_CASE)
    spread = BY_CASE.std(1, ddof=1) / 11**0.5 * apportion.student_factor(10)
    assert result.new_case_errors == pytest.approx(spread, abs=1e-9)
    assert (result.cases.helped[0], result.cases.hurt[0], result.cases.hurt[1]) == (7, 4, 11)
    again = Result.from_json(result.to_json())
    assert again.cases.labels[0] == "c0" and again.new_case_errors == pytest.approx(spread)


@pytest.mark.parametrize("budget", [*BUDGETS, 30])
@pytest.mark.parametrize("estimator", ["auto", "permutation", "leverage"])
def test_the_budget_counts_calls_and_the_errors_hold(budget, estimator):
    counted = Counted()
    result = attribute(counted, N, cases=CASES, budget=budget, estimator=estimator)
    assert counted.count == result.metrics.executed <= budget
    assert result.cases.calls.sum() == result.metrics.evaluated
    assert not (np.abs(result.values - TRUTH) > 4 * result.std_errors + 1e-9).any()
    assert result.values.sum() == pytest.approx(result.grand_value - result.base_value)


def test_the_default_budget_does_not_grow_with_the_cases():
    names, config = apportion.function_config(payoff, 12)
    plans = [apportion.plan(names, config, cases=CASES * times) for times in (30, 3000)]
    assert plans[1].coalitions <= plans[0].coalitions * 1.05 < 2000
    assert plans[0].players == names


def test_replies_are_stored_by_what_a_case_holds():
    settings = {"fingerprint": "v1", "estimator": "exact", "budget": "100%", "repeats": 0}
    attribute(payoff, N, cases=CASES, **settings)
    counted, more = Counted(), [{"lean": 9.0}, *CASES[::-1], *CASES[:6]]
    result = attribute(counted, N, cases=more, **settings)
    assert counted.count == 2**N
    assert result.cases.values[0] == pytest.approx([case["lean"] for case in more])


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_failed_run_resumes_and_is_analysed_again(budget):
    settings = {"cases": CASES, "budget": budget, "repeats": 0}
    with pytest.raises(BackendError, match=r"coalition \{.*\} on cases\[\d+\]") as failure:
        attribute(Counted(fails_at=100), N, **settings)
    counted = Counted()
    result = attribute(counted, N, resume=failure.value.run, **settings)
    assert counted.count == result.metrics.evaluated - 99
    again = apportion.reanalyse(result.manifest["run"], aggregator="banzhaf")
    assert again.values == pytest.approx(TRUTH, abs=0.15)
    assert again.cases.labels == result.cases.labels and again.metrics.executed == 0


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_random_payoff_is_not_called_exact(budget):
    rng = np.random.default_rng(0)
    result = attribute(lambda s, c: payoff(s, c) + rng.normal(), N, cases=CASES, budget=budget)
    assert (result.std_errors > 0.01).all()
    assert (np.abs(result.values - TRUTH) < 4 * result.std_errors).all()


def test_vectorized_payoffs_and_workers_give_the_same_values():
    def vectorized(masks, leans):
        return leans * (masks[:, 0] + 3) - 2 * masks[:, 1] + leans**2 * masks[:, 2:4].all(1)

    alone = attribute(payoff, N, cases=CASES, budget=400)
    spread = attribute(vectorized, N, cases=LEANS, budget=400, vectorized=True, n_jobs=2)
    assert spread.values == pytest.approx(alone.values, abs=1e-4)


@pytest.mark.parametrize("copies", [1, 30])
def test_a_stopping_rule_ends_the_run(copies):
    rule = {"stop": {"std_error": 0.25}, "budget": 3000, "trace": True}
    result = attribute(payoff, 10, cases=CASES * copies, **rule)
    assert result.stopped_by == "std_error" and result.metrics.evaluated < 2500
    assert result.std_errors.max() <= 0.25 and result.history


def test_pairs_and_unions_are_means_too():
    result = attribute(payoff, N, cases=CASES, budget="100%", order=2, unions={"both": [2, 3]})
    assert result.interactions[2, 3] == pytest.approx((LEANS**2).mean())
    assert result.totals["both"] == pytest.approx((LEANS**2).mean())


def test_generated_text_is_scored_against_each_cases_answer():
    def model(prompt):
        return prompt.split()[-1].upper() if "Shout." in prompt else "no"

    model.fingerprint = "shouts"
    cases = [{"input": word, "expected": word.upper()} for word in ("ab", "cd", "ef")]
    scoring = {"scorer": lambda text, answer: text == answer, "partitioner": "lines"}
    result = explain("Be kind.\nShout.", {"backend": model, "explanation": scoring}, cases=cases)
    assert result.values == pytest.approx([0, 1])
    again = apportion.reanalyse(result.manifest["run"], scorer=lambda t, a: 2.0 * (t == a))
    assert again.values == pytest.approx([0, 2])
    with pytest.raises(ConfigError, match=r'cases\[1\] has no "expected"'):
        explain("A.", {"backend": model, "explanation": scoring}, cases=[cases[0], "x"])


def test_a_function_of_two_arguments_gets_the_case():
    config = {"backend": lambda text, case: case * ("b" in text)}
    result = explain("a b", config | {"explanation": {"partitioner": "words"}}, cases=[1, 3])
    assert result.values == pytest.approx([0, 2])


@pytest.mark.parametrize(
    ("cases", "message"), [([], "no cases"), ("abc", "a list, not str"), (5, "a list, not int")]
)
def test_bad_cases_are_refused(cases, message):
    with pytest.raises(ConfigError, match=message):
        attribute(payoff, N, cases=cases)


def test_a_vector_is_refused():
    with pytest.raises(BackendError, match="one number"):
        attribute(lambda members, case: [1, 2], N, cases=CASES)


class Priced:
    price, takes_cases, repeats = apportion.Price(input=1e6), True, 0

    def most_tokens(self, call):
        return 1, 0

    def evaluate(self, calls):
        return [payoff({int(word) for word in text.split()}, case) for text, case in calls]


@pytest.mark.parametrize("estimator", ["auto", "permutation"])
def test_a_cap_on_cost_ends_the_run_with_an_estimate(estimator):
    settings = {"partitioner": "words", "estimator": estimator}
    settings["budget"] = {"cost": 330, "evaluations": 1000}
    config = {"backend": Priced(), "explanation": settings}
    result = explain("0 1 2 3 4 5 6 7", config, cases=[{"lean": x} for x in np.linspace(-1, 2, 33)])
    assert result.stopped_by == "cost"
    assert result.metrics.cost <= 330 and abs(result.values[1] + 2) < 3 * result.std_errors[1]


@pytest.mark.parametrize("budget", [500, 300])
def test_ctrl_c_gives_the_estimate_so_far(budget):
    counted = Counted()

    def interrupted(members, case):
        if counted.count == 280:
            raise KeyboardInterrupt
        return counted(members, case)

    with pytest.raises(apportion.Interrupted) as stop:
        attribute(interrupted, N, cases=CASES, budget=budget)
    assert stop.value.result.stopped_by == "interrupted" and stop.value.run
    assert stop.value.result.values == pytest.approx(TRUTH, abs=0.3)


def test_reports_show_the_signs_and_both_errors(tmp_path):
    result = attribute(payoff, N, cases=CASES, budget="100%")
    rows = [line.split() for line in repr(result).splitlines()[1 : N + 1]]
    assert rows[-1][:2] == ["1", "1"] and "0/11" in rows[-1] and "for new cases" in repr(result)
    for name, text in ("a.csv", "new_case_error"), ("a.html", "the mean of 11 cases"):
        result.save(tmp_path / name)
        assert text in (tmp_path / name).read_text()


@pytest.mark.parametrize("library", [pandas, polars])
def test_a_frames_rows_are_cases_and_a_blank_cell_is_no_answer(library):
    rows = [{"input": "ab", "expected": "AB", "versus": "no"}, {"input": "cd", "expected": "CD"}]
    config = {
        "backend": lambda prompt: prompt.split()[-1].upper() if "Shout." in prompt else "NaN",
        "explanation": {"scorer": lambda text, answer: text == answer, "partitioner": "lines"},
    }
    result = explain("Be kind.\nShout.", config, cases=library.DataFrame(rows))
    assert result.values == pytest.approx([0, 1])


def test_a_player_without_a_value_on_a_case_hides_no_other_players():
    cases = apportion.CaseValues(["a"], [[2], [np.nan], [-2]], [[0.1], [np.nan], [0.1]], [9])
    assert (cases.helped.tolist(), cases.hurt.tolist()) == ([1, 0, 0], [0, 0, 1])


@pytest.mark.parametrize(
    "prompt",
    [
        lambda text: [{"role": "user", "content": text}],
        lambda text: [{"role": "user", "content": [{"type": "text", "text": text}]}],
        lambda text: {"system": text, "messages": [{"role": "user", "content": "Go."}]},
    ],
)
def test_a_cases_input_takes_the_placeholders_place_in_any_form_of_chat(prompt):
    assert with_case(prompt("Q: {input}"), {"input": "why?"}) == prompt("Q: why?")


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_errors_for_new_cases_follow_the_unit(budget, unit):
    plain = attribute(payoff, N, cases=CASES, budget=budget)
    scaled = attribute(lambda s, case: unit * payoff(s, case), N, cases=CASES, budget=budget)
    assert scaled.new_case_errors[0] / unit == pytest.approx(plain.new_case_errors[0], rel=0.1)
