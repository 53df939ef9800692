import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import apportion
from served.mock_server import generate


def scorer(kind, **options):
    return apportion.build("scorer", {"kind": kind, **options})


@pytest.mark.parametrize(
    ("text", "answer", "score"),
    [
        ("Paris.", "Paris", 1),
        ("**PARIS**", "_paris_", 1),
        ("It’s café", "it's cafe\u0301", 1),
        ("It is Paris", "Paris", 0.5),
        ("no no no", "no", 0.5),
        ("Paris \ud83d", "Paris", 1),
        ("London", "Paris", 0),
        ("", "Paris", 0),
        ("我喜欢巴黎。", "巴黎", 0.5),
        ("3.5", "5.3", 0),
        ("-5", "5", 0),
        ("🙂 −5", "🙂 -5", 1),
        ("1990-1995", "1990 1995", 1),
        ("👍", "👎", 0),
        (">", "<", 0),
    ],
)
def test_overlap(text, answer, score):
    assert scorer("overlap")(text, answer) == score


@settings(derandomize=True, deadline=None)
@given(st.text(), st.text())
def test_overlap_is_a_symmetric_share(text, answer):
    overlap = scorer("overlap")
    assert 0 <= overlap(text, answer) == overlap(answer, text) <= overlap(text, text) == 1


@pytest.mark.parametrize(
    ("text", "answer", "score"),
    [
        ("It is the\nSeine, I think.", "The Seine.", 1),
        ("The river Seine", "The Seine", 0),
        ("I know", "no", 0),
        ("42", "4", 0),
        ("4.5", "4", 0),
        ("It is Paris's river", "Paris", 1),
        ("我喜欢巴黎", "巴黎", 1),
        ("", "Paris", 0),
    ],
)
def test_contains(text, answer, score):
    assert scorer("contains")(text, answer) == score
    assert scorer("contains", text=answer)(text, "ignored") == score


def test_matches():
    assert scorer("matches", pattern=r"^Yes\b")("Yes, it is", "") == 1
    assert scorer("matches", pattern=r"^Yes\b")("yes, it is", "") == 0
    assert scorer("matches", pattern=r"^Yes\b", ignore_case=True)("yes, it is", "") == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"kind": "matches", "pattern": "("}, "not a regular expression"),
        ({"kind": "matches"}, "pattern"),
        ({"kind": "contains", "text": " "}, "blank"),
    ],
)
def test_bad_scorers_are_refused_before_any_call(server, spec, message):
    with pytest.raises(apportion.ConfigError, match=message):
        apportion.explain("capital France", server.config({"scorer": spec}))
    assert not server.requests


def test_an_embedding_model_that_cannot_load_is_refused_before_any_call(server, tmp_path):
    spec = {"kind": "embedding", "model": str(tmp_path)}
    with pytest.raises(apportion.ConfigError, match="cannot be loaded"):
        apportion.explain("capital France", server.config({"scorer": spec}))
    assert not server.requests


def test_embeddings_see_meaning_where_overlap_sees_none():
    embedding, answer = scorer("embedding"), "A physician treated the child."

    assert embedding("The doctor cared for a kid.", answer) > 0.6
    assert embedding("Stock markets fell sharply.", answer) < 0.2
    assert (embedding(answer, answer), embedding(" ", answer)) == (1, 0)


def test_embeddings_read_past_the_models_window():
    embedding, answer = scorer("embedding"), "A physician treated the child."
    opening = "Stock markets fell sharply. " * 60

    assert embedding(opening + answer * 60, answer) > embedding(opening * 2, answer) + 0.2


async def generate_later(text):
    return generate(text)


@pytest.mark.parametrize("function", [generate, generate_later])
def test_a_users_own_function_and_scorer(function):
    explanation = {"scorer": lambda text, answer: len(text) / len(answer)}
    result = apportion.explain("capital France", {"backend": function, "explanation": explanation})
    np.testing.assert_allclose(result.values, [5 / 15, 6 / 15])


def test_a_function_with_options_needs_no_kind():
    config = {"backend": {"function": generate, "fingerprint": "capitals"}}
    first, again = (apportion.explain("capital France", config) for _ in range(2))
    assert first.metrics.executed > again.metrics.executed == 0
