"""One page for many results, from Python and from the command line."""

import json
import subprocess
import sys

import pytest

from apportion import ConfigError
from apportion_report import save_page
from apportion_report.page import many
from report import samples
from report.test_browser import assert_shows, token

LINES = [{"id": "<b>q1</b>", "input": "red fox"}, "", {"input": "a red hen"}, {"input": ""}]


def run(folder, line):
    (folder / "own.py").write_text("def payoff(text):\n    return 2.0 * ('red' in text)\n")
    (folder / "in.jsonl").write_text("\n".join(each and json.dumps(each) for each in LINES))
    (folder / "array.jsonl").write_text(json.dumps(LINES, indent=2))
    command = [sys.executable, "-m", "apportion", *line.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def lines_of(page):
    return [
        " ".join(text.split()) for text in page.locator(".ap-entry > .ap-line").all_text_contents()
    ]


def test_a_jsonl_gives_one_page_with_or_without_out_and_again_from_its_results(tmp_path, show):
    explain = "explain --file in.jsonl --backend own:payoff"
    assert len(run(tmp_path, f"{explain} --html a.html").stdout.splitlines()) == 3
    run(tmp_path, f"{explain} --out out.jsonl")
    assert "2 done before" in run(tmp_path, f"{explain} --out out.jsonl --save b.html").stderr
    assert run(tmp_path, "report out.jsonl --html c.html").returncode == 0
    for name in "abc":
        page = show(tmp_path / f"{name}.html")
        first, second, failed = lines_of(page)
        assert (first, second) == ("<b>q1</b> red fox red +2.000", "3 a red hen red +2.000")
        assert failed.startswith("4 Failed. The input has nothing to remove")
        assert page.locator(".ap-chart").first.inner_text().split()[-4:] == ["red", "2", "of", "2"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("explain --file in.jsonl --backend own:payoff --save a.png", "--html"),
        ("explain --file in.jsonl --backend own:payoff --out a --html a", "a file each"),
        ("explain --file array.jsonl --backend own:payoff", "one input a line"),
        ("report in.jsonl --html a.html", "in.jsonl has no result on line 1"),
    ],
)
def test_what_cannot_be_one_page_is_refused(tmp_path, line, words):
    ran = run(tmp_path, line)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert words in ran.stderr


def test_each_report_works_alone_and_the_list_can_be_filtered(tmp_path, show):
    results = {name: make() for name, make in samples.SAMPLES.items()}
    save_page(results, tmp_path / "all.html")
    page = show(tmp_path / "all.html", viewport={"width": 360, "height": 700})
    assert len(lines_of(page)) == len(results)
    page.get_by_label("Filter").fill("ONERROR")
    assert page.locator(".ap-found").inner_text() == "1 found"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    report = page.locator(".ap-report[data-ready]")
    token(report, 2).click()
    assert_shows(report, results["markup"].for_span(2))
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_page_says_what_it_has_no_room_for(tmp_path, monkeypatch):
    monkeypatch.setattr(many, "MAX_ENTRIES", 3)
    monkeypatch.setattr(many, "MAX_REPORT_CHARACTERS", 1)
    save_page([samples.table()] * 4, tmp_path / "all.html")
    page = (tmp_path / "all.html").read_text(encoding="utf-8")
    assert "the last 2 results cannot be opened" in page and "holds no more" in page
    for wrong, words in (([], "no results"), ([{}], "Item 1 is a dict")):
        with pytest.raises(ConfigError, match=words):
            save_page(wrong, tmp_path / "none.html")
