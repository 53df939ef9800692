import json

import numpy as np
import pytest
from attrs import evolve, frozen

import apportion
from apportion import Axis, ConfigError, Estimate, Evaluator, Result, attribute, explain, testing

DOCUMENTS = [
    {"id": "returns", "text": "Returns take 14 days."},
    {"id": "post", "text": "Post is free."},
    {"id": "old", "text": "Returns took 30 days."},
]
SHOP = {"question": "How do returns work?", "documents": DOCUMENTS}


@frozen
class Scores:
    """Each part of the answer gains from the prompt's holding some text."""

    gains: tuple
    versus: str | None = None

    def prepare(self, task):
        parts = [part for part, *_ in self.gains]
        return Evaluator(
            lambda texts: [[g * (cue in text) for _, cue, g in self.gains] for text in texts],
            fingerprint=repr(self),
            answer="".join(parts).removesuffix(self.versus or ""),
            versus=self.versus,
            parts=parts,
        )


ANSWER = Scores(
    (
        ("It is", "", 0),
        (" 14", "14", 5),
        (" days.", "Post", 0.01),
        (" Post is", "Post", 3),
        (" free.", "14", 1),
        (" Have nice days.", "30", -1),
    )
)


@pytest.mark.parametrize("normalizer", ["identity", "abs_sum", "min_max"])
def test_signs_and_ranks_are_those_of_the_raw_values(normalizer):
    result = attribute(lambda S: -5 * (0 in S) + 2 * (1 in S) + 0.1, 3, normalizer=normalizer)
    assert result.settled.tolist() == [True, True, False]
    assert result.ranking.tolist() == [0, 1, 2]
    assert result.raw.values == pytest.approx([-5, 2, 0])


def test_a_span_that_the_answer_repeats_must_be_chosen():
    result = explain(SHOP, {"backend": ANSWER})
    with pytest.raises(ConfigError, match="2 times"):
        result.for_span("days")
    with pytest.raises(ConfigError, match="from 1 to 2"):
        result.for_span("days", 3)
    assert result.for_span("days", occurrence=2).values == pytest.approx([0, 0, -1])
    with pytest.raises(ConfigError, match="2 times"):
        explain(SHOP, {"backend": ANSWER, "explanation": {"span": "days"}})
    chosen = explain(SHOP, {"backend": ANSWER, "explanation": {"span": "days", "occurrence": 2}})
    assert apportion.reanalyse(chosen.manifest["run"]).values == pytest.approx([0, 0, -1])


def test_each_sentence_cites_its_sources(tmp_path):
    result = Result.from_json(explain(SHOP, {"backend": ANSWER}).to_json())
    cited = result.citations()
    assert [each.text for each in cited] == ["It is 14 days.", "Post is free.", "Have nice days."]
    assert all(result.answer[each.start : each.end] == each.text for each in cited)
    assert [each.players for each in cited] == [(0,), (1, 0), ()]
    assert (cited[1].ids, cited[1].values) == (("post", "returns"), pytest.approx((3, 1)))
    result.save(tmp_path / "cited.txt", "citations")
    assert "[0: returns] 5.000" in (tmp_path / "cited.txt").read_text()


def test_an_unsettled_source_is_not_cited():
    result = explain(SHOP, {"backend": ANSWER})
    parts = evolve(result.parts, std_errors=result.parts.std_errors + 0.4)
    unsure = evolve(result, parts=parts, std_errors=result.std_errors + 1)
    assert [each.players for each in unsure.citations()] == [(0,), (1,), ()]
    with pytest.raises(ConfigError, match="tokens were scored"):
        attribute(len, 2).citations()


def test_a_contrast_has_both_answers(tmp_path):
    backend = Scores(
        (("14", "14", 2), (" days", "", 0), ("30", "30", -3), (" days", "", 0)), "30 days"
    )
    result = explain(SHOP, {"backend": backend})
    assert (result.answer, result.versus) == ("14 days", "30 days")
    assert result.values == pytest.approx([2, 0, -3])
    assert [each.players for each in result.citations()] == [(0,)]
    assert "Versus: 30 days" in repr(result)
    result.save(tmp_path / "page.html")
    assert 'pre-wrap"><span data-part="2">30<' in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("words", [4, 12])
def test_a_result_keeps_what_was_said_without_the_strongest_players(words):
    def model(text):
        return " ".join(word for word in ("red", "fox") if word in text) or "nothing"

    prompt = " ".join(["red", "fox", *map(str, range(words - 2))])
    result = explain(prompt, {"backend": model, "explanation": {"budget": 60, "scorer": "overlap"}})
    said = Result.from_json(result.to_json()).said_without
    assert (said[0], said[1], len(said)) == ("fox", "red", 3)
    assert result.metrics.executed <= 60 and "Without 0: fox" in repr(result)


@pytest.mark.parametrize("details", [{"rows": [1, 2]}, {"kind": "data", "notes": 3}])
def test_details_belong_to_users(details, tmp_path):
    plain = attribute(len, 3)
    result = evolve(plain, details=details)
    assert repr(result) == repr(plain)
    result.save(tmp_path / "page.html")
    assert json.loads(result.to_json())["details"] == details


def grid(rows, classes):
    def payoff(members):
        return [len(members) ** 2 * (10 * row + kind) for row in rows for kind in classes]

    axes = [Axis("row", map(str, rows)), Axis("class", map(str, classes))]
    return evolve(attribute(payoff, 3, order=2), axes=axes, outputs=apportion.column_labels(axes))


def test_results_join_along_any_axis():
    whole = grid([1, 2, 3], [1, 2, 3])
    by_row = Result.join([grid([1], [1, 2, 3]), grid([2, 3], [1, 2, 3])], "row")
    by_class = Result.join([grid([1, 2, 3], [1, 2]), grid([1, 2, 3], [3])], "class")
    for joined in (by_row, by_class):
        assert (joined.axes, joined.outputs) == (whole.axes, whole.outputs)
        for name in ("values", "interactions", "grand_value"):
            np.testing.assert_allclose(getattr(joined, name), getattr(whole, name))
    with pytest.raises(ConfigError, match="differ only along"):
        Result.join([grid([1], [1, 2]), grid([2], [1, 3])])


def test_a_joined_result_has_the_whole_bill():
    def paid(row, **bill):
        result = grid([row], [1, 2])
        return evolve(result, metrics=evolve(result.metrics, **bill))

    first = paid(1, cost=2.0, usage={"prompt_tokens": 30, "retries": 1}, drafts=4)
    second = paid(2, cost=0.5, usage={"prompt_tokens": 10}, drafts=1)
    metrics = Result.join([first, second, paid(3)]).metrics
    assert (metrics.cost, metrics.drafts) == (2.5, 5)
    assert metrics.usage == {"prompt_tokens": 40, "retries": 1}
    assert Result.join([paid(1), paid(2)]).metrics.cost is None


@frozen
class Solo:
    """What each player is worth alone."""

    computes: str = "solo"

    def __call__(self, game, aggregator, rng):
        if game.covers_table:
            game.table()
        yield Estimate(game(np.eye(game.n, dtype=bool)) - game.ends()[0])


@pytest.mark.parametrize("budget", [None, 10])
def test_an_estimator_of_another_value_keeps_it(budget):
    result = attribute(lambda members: len(members) ** 2, 4, estimator=Solo(), budget=budget)
    assert (result.index, result.values.tolist()) == ("solo", [1, 1, 1, 1])


def test_the_kit_and_the_aggregator_respect_what_an_estimator_computes():
    testing.check_estimator(Solo())
    with pytest.raises(ConfigError, match="needs the aggregator banzhaf"):
        attribute(len, 4, estimator=Solo("banzhaf"))
