import json

import numpy as np
import pytest
from attrs import frozen

import apportion
from apportion import ConfigError, Evaluator, Result, explain, reanalyse
from payoffs import Counting


def words(backend, **settings):
    return {"backend": backend, "explanation": {"partitioner": "words", **settings}}


@frozen
class Tokens:
    """An answer in two parts: one needs "red" and the other "fox"."""

    def prepare(self, task):
        def evaluate(texts):
            return [[float("red" in text), 2.0 * ("fox" in text)] for text in texts]

        return Evaluator(evaluate, fingerprint="t", answer="Red fox", parts=["Red", " fox"])


def test_identical_words_are_players_but_are_paid_for_once():
    backend = Counting(len)
    result = explain("no no no no no no", words(apportion.FunctionBackend(backend, repeats=0)))
    assert (len(result.players), result.metrics.executed, len(backend.calls)) == (6, 7, 7)
    assert len(result.to_frame()) == len(json.loads(result.to_json())["players"]) == 6


def test_parts_and_spans_come_from_the_same_calls():
    result = explain("a red fox", words(Tokens()))
    assert result.values == pytest.approx([0, 1, 2])
    assert result.for_span("fox").values == pytest.approx([0, 0, 2])
    again = explain("a red fox", words(Tokens(), span="Red"))
    assert (again.values.tolist(), again.metrics.executed) == (pytest.approx([0, 1, 0]), 0)
    assert reanalyse(result.manifest["run"], span="fox").values == pytest.approx([0, 0, 2])
    with pytest.raises(ConfigError, match="not in the answer"):
        explain("a red fox", words(Tokens(), span="dog"))


def test_stored_text_serves_another_scorer_and_aggregator():
    model = Counting(lambda text: "Paris" if "France" in text and "capital" in text else "no")
    backend = apportion.FunctionBackend(model, fingerprint="m")
    result = explain("capital of France", words(backend))
    paid = len(model.calls)
    assert (result.answer, result.metrics.executed, result.metrics.noise) == ("Paris", paid, 0)
    assert result.values == pytest.approx([0.5, 0, 0.5])
    other = reanalyse(
        result.manifest["run"], scorer=lambda text, _: len(text), aggregator="banzhaf"
    )
    assert other.values == pytest.approx([1.5, 0, 1.5])
    assert len(model.calls) == paid


def test_randomness_does_not_pass_for_attribution():
    settled = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        backend = apportion.FunctionBackend(lambda _, rng=rng: rng.normal(), repeats=8)
        result = explain("a b c d e", words(backend))
        assert result.stopped_by == "table"
        settled += result.settled.tolist()
    assert np.mean(settled) < 0.15


@pytest.mark.parametrize("budget", [4, 15, 16, 17, 40])
def test_repeats_stay_within_a_hard_budget(budget):
    model = Counting(str.upper)
    result = explain("a b c d", words(model, budget=budget))
    assert len(model.calls) == result.metrics.executed <= budget
    assert (result.metrics.noise is not None) or not (result.std_errors == 0).any()


def test_a_plan_calls_nothing():
    backend = Counting(len)
    plan = apportion.plan("a b c", words(backend))
    assert (plan.players, plan.coalitions, backend.calls) == (("a", "b", "c"), 8, [])


def test_the_manifest_repeats_the_run():
    text = "one two three four five six seven eight nine ten"
    first = explain(text, words("builtins:len", estimator="mc", budget=50, seed=3))
    again = explain(text, json.loads(first.to_json())["manifest"]["config"])
    np.testing.assert_array_equal(first.values, again.values)


def test_secrets_reach_no_manifest_or_store(home):
    @frozen
    class Remote:
        url: str
        api_key: str
        headers: dict[str, str]

        def prepare(self, task):
            return Evaluator(lambda texts: [len(t) for t in texts], fingerprint=repr(self))

    backend = Remote("http://me:hunter2@localhost/v1?k=hunter2", "hunter2", {"X": "hunter2"})
    result = explain("a b", words(backend))
    assert "hunter2" not in result.to_json()
    assert not any(b"hunter2" in file.read_bytes() for file in home.iterdir())


def test_a_result_survives_json():
    result = explain("a red fox", words(Tokens(), order=2, trace=True, normalizer="abs_sum"))
    assert np.abs(result.values).sum() == pytest.approx(1)
    assert Result.from_json(result.to_json()).to_json() == result.to_json()
    with pytest.raises(ConfigError, match="Upgrade"):
        Result.from_json('{"format_version": 99}')


def test_min_max_runs_from_zero_to_one():
    result = explain("a red fox", words(Tokens(), normalizer="min_max"))
    assert result.values == pytest.approx([0, 0.5, 1])


def test_text_stays_text_in_a_terminal():
    shown = repr(explain("[bold]x \x1b[2Jy :smile:", words(len)))
    assert "\x1b" not in shown
    assert "[bold]x" in shown and ":smile:" in shown


def test_tabulate_gives_the_table_in_order():
    players, payoffs = apportion.tabulate("red fox", words(Tokens()))
    assert (players, payoffs.tolist()) == (("red", "fox"), [[0], [1], [2], [3]])


def test_a_blank_own_answer_is_an_error():
    with pytest.raises(apportion.BackendError, match="blank"):
        explain("a b", words(lambda text: " "))


@pytest.mark.parametrize("budget", [None, 20, 34, 100])
def test_a_plan_counts_the_repeats(budget):
    config = words(apportion.FunctionBackend(str.upper, repeats=4), budget=budget)
    plan = apportion.plan("a b c d e", config)
    assert explain("a b c d e", config).metrics.executed == plan.coalitions + plan.repeats


def test_manifests_of_two_stored_functions_do_not_share_replies():
    results = [
        explain("a 7", words({"function": name, "fingerprint": name}))
        for name in ("builtins:len", "builtins:bool")
    ]
    for result in results:
        assert explain("a 7", result.manifest["config"]).values.tolist() == result.values.tolist()


def test_a_plain_function_takes_an_answer():
    def model(text):
        return "yes" if "b" in text else "no"

    model.fingerprint = "model"
    result = explain("a b", words({"kind": model, "answer": "no"}, scorer="contains"))
    assert (result.answer, result.values.round().tolist()) == ("no", [0, -1])
    assert explain("a b", words(model)).metrics.executed <= 1


def test_a_stored_run_renders_each_coalition_once():
    render = Counting(lambda mask: mask.tolist())

    class Bits:
        def partition(self, source, backend):
            return apportion.Partition(range(6), render)

    backend = apportion.FunctionBackend(sum, fingerprint="sum", repeats=0)
    explain("", {"backend": backend, "explanation": {"partitioner": Bits()}})
    assert len(render.calls) <= 2**6 + 4
