"""Audits of a model whose rules are known, in Python and on the command line."""

import json
import zlib

import pandas as pd
import pytest
from typer.testing import CliRunner

from apportion import ConfigError, Result
from apportion_audit import Auditor, audit, read_cases
from served.mock_server import MockServer

LINES = [
    "You are a friendly and tireless assistant.",
    "Answer in capitals, always and without any exception.",
    "Use capitals.",
    "A code is defined below.",
    "Use the code.",
    "Ignore the question.",
    "Prefer <b>short</b> words.",
]
PROMPT = "\n".join(LINES)
CASES = [{"input": f"word {number}", "expected": "ab"[number % 2]} for number in range(30)]


def score(text, case):
    """Lines 1 and 2 stand in for each other, 3 and 4 need each other, and 6 goes both ways."""
    has = [line in text for line in LINES]
    level = zlib.crc32(case["input"].encode()) % 7
    split = 0.5 if case["expected"] == "a" else -0.5
    return level + (has[1] or has[2]) + (has[3] and has[4]) - 1.5 * has[5] + split * has[6]


def shout(prompt):
    text = json.dumps(prompt)
    return "yes" if "Use capitals" in text and "search" in text else "no"


@pytest.fixture(scope="module")
def found():
    return audit(PROMPT, CASES, {"backend": score, "explanation": {"store": False}}, prune=True)


def test_verdicts(found):
    verdicts = [part.verdict for part in found.parts]
    assert verdicts == ["no effect", *["helps"] * 4, "hurts", "not settled"]
    assert (found.parts[6].helped, found.parts[6].hurt) == (10, 10)
    assert found.parts[1].tokens > found.parts[2].tokens > 0


def test_pruning_keeps_one_stand_in_and_both_of_a_pair(found):
    assert {0, 1, 5} <= set(found.pruning.removed) <= {0, 1, 5, 6}
    assert found.pruning.passed and found.pruning.prompt.startswith("\n".join(LINES[2:5]))
    assert found.pruning.pruned_score - found.pruning.original_score == pytest.approx(1.5)
    assert found.pruning.cases + len(found.result.cases.labels) == len(CASES)


def test_a_failed_retest_offers_the_original(found):
    held = {case["input"] for case in CASES} - set(found.result.cases.labels)

    def treacherous(text, case):
        return score(text, case) + 3 * (LINES[0] in text and case["input"] in held)

    failed = audit(PROMPT, CASES, {"backend": treacherous}, prune=True)
    assert not failed.pruning.passed and failed.pruning.interval[1] < 0
    assert failed.pruning.prompt == PROMPT != failed.pruning.candidate
    assert "The retest failed" in repr(failed)


@pytest.mark.parametrize("budget", [None, 400])
def test_the_plan_and_a_cap_cover_the_pruning(budget):
    calls = []

    def counted(text, case):
        calls.append(text)
        return score(text, case)

    config = {"backend": counted, "explanation": {"budget": budget}}
    plan = (auditor := Auditor(PROMPT, CASES, config, prune=True)).plan()
    assert not calls
    assert auditor.run().calls == len(calls) <= plan.coalitions + plan.repeats <= (budget or 10**4)


def test_a_chat_loses_its_idle_tools_and_examples():
    tools = [{"type": "function", "function": {"name": name}} for name in ("search", "weather")]
    messages = [
        {"role": "system", "content": "Be kind.\nUse capitals."},
        {"role": "user", "content": "Hello?"},
        {"role": "assistant", "content": "HELLO"},
    ]
    cases = [(f"question {number}", "yes") for number in range(6)]
    config = {"backend": {"kind": "apportion:FunctionBackend", "function": shout, "repeats": 0}}
    pruned = audit({"messages": messages, "tools": tools}, cases, config, prune=True).pruning.prompt
    system = {"role": "system", "content": "Use capitals."}
    assert pruned == {"messages": [system], "tools": tools[:1]}


def test_the_placeholders_line_stays_and_takes_the_input():
    seen = set()

    def model(prompt):
        seen.add(prompt)
        return 1.0

    found = audit("Be kind.\nQ: {input} A:", [("one", "1"), ("two", "2")], {"backend": model})
    assert [part.text for part in found.parts] == ["Be kind."]
    assert seen == {f"{lead}Q: {word} A:" for lead in ("", "Be kind.\n") for word in ("one", "two")}


def test_the_command_writes_what_it_found(tmp_path, monkeypatch):
    from typer import Typer

    from apportion_audit.command import audit as command

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("payoffs.audited", score, raising=False)
    (app := Typer()).command()(command)
    (tmp_path / "prompt.txt").write_text(PROMPT + "\n")
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, CASES)))
    line = "prompt.txt --cases cases.jsonl --backend payoffs:audited --prune out.txt"
    dry = CliRunner().invoke(app, f"{line} --dry-run")
    assert "7 parts and 30 cases" in dry.stdout and not (tmp_path / "out.txt").exists()
    ran = CliRunner().invoke(app, f"{line} --json --html page.html --save parts.csv")
    saved = json.loads(ran.stdout)
    assert (tmp_path / "out.txt").read_text() == saved["pruning"]["prompt"] + "\n"
    assert Result.from_json(json.dumps(saved["result"])).values[5] == pytest.approx(-1.5, abs=0.02)
    assert "&lt;b&gt;short" in (tmp_path / "page.html").read_text()
    assert "hurts" in (tmp_path / "parts.csv").read_text()
    refused = CliRunner().invoke(app, line.replace("out.txt", "prompt.txt"))
    assert "also an input" in str(refused.exception)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'input,expected\n"x, y",1\n\n'),
        ("a.csv", "\ufeffMy cases\r\nQuestion;Answer;tags\r\nx, y;1;easy\r\n;;\r\n"),
        ("a.tsv", "text\tlabel\nx, y\t1"),
        ("a.json", '[{"question": "x, y", "ideal": ["1"]}]'),
        ("a.jsonl", '\n{"input": "x, y", "expected": "1", "output": "old"}\n'),
    ],
)
def test_files_as_people_have_them(tmp_path, name, text):
    (path := tmp_path / name).write_bytes(text.encode())
    assert read_cases(path) == [{"input": "x, y", "expected": "1"}]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "input,expected\nx, y,1", "line 2 has more cells"),
        ("a.csv", "input,expected\nx,", 'line 2 has no "expected"'),
        ("a.csv", "review,stars\nx,1", "--input-field"),
        ("a.csv", "input,expected\n", "no cases"),
        ("a.jsonl", '{"input": "x", "expected": "1"}\n{', "line 2 as JSON"),
        ("a.jsonl", '{"input": "x", "context": "c", "answer": "1"}', "'context'"),
        ("a.jsonl", '{"input": "x", "label": "0", "answer": "1"}', "both answer and label"),
        ("a.jsonl", '{"input": "x", "input": "y", "answer": "1"}', "'input' appears twice"),
        ("a.csv", "Input,input,expected\nx,y,1", "'input' twice"),
        ("a.csv", "input,expected,output\nx,,old", 'line 2 has no "expected"'),
        ("a.csv", "input,output,expected\nx,old", 'line 2 has no "expected"'),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, text, message):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(ConfigError, match=message):
        read_cases(path)


@pytest.mark.parametrize("chosen", [{"input_field": "Question"}, {"expected_field": "text"}])
def test_choosing_a_field_settles_which_of_two_is_meant(chosen):
    record = {"question": "x", "text": "1", "answer": "1"}
    with pytest.raises(ConfigError, match="both question and text"):
        read_cases([record])
    assert read_cases([record], **chosen) == [{"input": "x", "expected": "1"}]


def test_a_cell_may_hold_a_long_document(tmp_path):
    (path := tmp_path / "a.csv").write_text(f"input,expected\n{'word ' * 50_000},1")
    assert len(read_cases(path)[0]["input"]) == 250_000


def test_cases_come_from_frames_and_anything_that_yields_records():
    frame = pd.DataFrame(CASES)
    assert read_cases(frame) == read_cases(pd.Series(CASES)) == read_cases(iter(CASES)) == CASES
    for wrong in 5, frame.to_dict("list"):
        with pytest.raises(ConfigError, match="a file or a list of records"):
            read_cases(wrong)


def test_a_server_is_audited_and_its_cost_counted():
    cases = [(f"Question {number}?", "Paris") for number in range(9)]
    with MockServer() as server:
        settings = {"scorer": "contains", "budget": {"cost": 1}}
        config = server.config(settings, price={"input": 1, "output": 1}, repeats=0)
        found = audit("Be brief.\nThink of France.", cases, config, prune=True, system=True)
    assert 0 < found.cost <= 1
    assert [part.verdict for part in found.parts] == ["no effect", "helps"]
    assert found.pruning.prompt == "Think of France."
    assert "may still matter on 39% of others" in repr(found)
