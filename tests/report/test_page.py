import re
import subprocess
import sys

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from apportion import Parts, Result, build
from apportion_report.answer import pieces_of
from report import samples


def page_of(result):
    return build("renderer", "html").render(result, "html")


def text_of(result):
    page = re.sub(r"<(style|script)>.*?</\1>", "", page_of(result), flags=re.S)
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())


@pytest.mark.parametrize("name", samples.SAMPLES)
def test_a_saved_result_gives_the_same_page(name):
    result = samples.SAMPLES[name]()
    assert page_of(Result.from_json(result.to_json())) == page_of(result)


def test_the_page_says_what_was_run_and_what_it_cost():
    text = text_of(samples.small(stopped_by="time", notes=["Mind the gap."]))
    for words in ("Calls paid for : 241", "Estimator : bayes", "stopped early", "Mind the gap."):
        assert words in text


def test_pairs_are_listed_strongest_first():
    result = samples.with_pairs(samples.small())
    first, second = np.unravel_index(np.abs(np.triu(result.interactions, 1)).argmax(), (5, 5))
    pair = f"{result.players[first]} &amp; {result.players[second]}"
    assert f"Interaction Std. error {pair}" in text_of(result)
    assert "Strongest pairs" not in text_of(samples.small())


def test_a_table_has_shares_only_where_values_add_up():
    assert "Search +52,000.00 65.0%" in text_of(samples.table())
    assert "%" not in text_of(evolve(samples.table(), grand_value=1e5, index="banzhaf"))


def test_a_small_value_beside_a_large_one_keeps_its_size():
    assert "a +12,500.40 b +0.40 c −0.0004 d +3.00e-7" in text_of(samples.SAMPLES["cents"]())
    assert "a +12,500,000 b +0.4 c 0" in text_of(samples.result_of("abc", [12.5e6, 0.4, 0]))


def test_data_lists_its_lowest_values():
    result = samples.data()
    assert text_of(result).split("Lowest values")[1].split("Std. error")[1].split()[0] == str(
        result.values.argmin()
    )


@pytest.mark.parametrize("normalizer", ["abs_sum", "min_max"])
def test_a_normalizer_adds_a_column_and_changes_no_colour(normalizer):
    result = samples.small()
    normalized = result.normalized(normalizer)
    marks = [re.findall("<span data-player.*?>", page_of(x)) for x in (result, normalized)]
    assert len(marks[0]) == 5
    assert marks[0] == marks[1]
    assert f"{result.std_errors[4]:.3f} {normalized.values[4]:+.3f}" in text_of(normalized)


@pytest.mark.parametrize(
    ("make", "megabytes", "is_cut"),
    [
        (samples.small, 0.06, False),
        (lambda: samples.long_text(100, 500), 1.2, False),
        (lambda: samples.long_text(10_000, 500), 7, True),
        (lambda: samples.features(10_000), 2.5, False),
    ],
)
def test_pages_stay_small_and_say_what_they_leave_out(make, megabytes, is_cut):
    page = page_of(make())
    assert len(page.encode()) < megabytes * 1e6
    assert ("To keep this page small" in page) == is_cut


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.text("Aa .。\n\ud800", max_size=3), min_size=1), st.integers(1, 8))
def test_pieces_keep_the_whole_answer_and_every_value(labels, limit):
    values = np.arange(2.0 * len(labels)).reshape(2, -1)
    pieces = pieces_of(Parts(labels, values, values, values[0], values[1]), "".join(labels), limit)
    assert len(pieces.labels) <= limit
    assert "".join(pieces.labels) == "".join(labels)
    assert all(pieces.labels) or not any(labels)
    np.testing.assert_allclose(pieces.values.sum(1), values.sum(1))


def test_the_page_and_exports_need_no_extra(tmp_path):
    (tmp_path / "in.json").write_text(samples.features(20).to_json())
    script = """
import sys
sys.modules.update(matplotlib=None, pandas=None)
import apportion
result = apportion.Result.from_json(open("in.json").read())
for name in ("out.html", "out.csv", "out.json", "out.png"):
    result.save(name)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert {path.suffix for path in tmp_path.glob("out.*")} == {".html", ".csv", ".json"}
    assert b"Install apportion[plot]" in run.stderr
