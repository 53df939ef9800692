"""Terms, totals and finer levels in the terminal, files, plots, bench and the commands."""

import csv
import io
import json

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import apportion
import apportion_report
from apportion import Result
from apportion.cli.main import main
from apportion_bench import Benchmark, airport, rule_game, table_game
from apportion_tabular import explain_features
from apportion_tabular.features import attribution
from groups.definitions import INDICES

NAMES = ["ann", "bob", "=cy", "<dee>"]
UNIONS = {"left": ["ann", {"inner": ["bob", "=cy"]}]}


def payoff(team):
    return ("<dee>" in team) + 6 * (team >= {"ann", "bob", "=cy"})


def rendered(result, name):
    return apportion.build("renderer", name).render(result, name)


def run(arguments):
    with pytest.raises(SystemExit) as ending:
        main(arguments)
    assert not ending.value.code


@pytest.fixture(scope="module")
def result():
    return apportion.attribute(payoff, NAMES, order=3, unions=UNIONS, aggregator="faith_shap")


def test_the_terminal_and_the_page_show_terms_and_totals(result):
    lines = [" ".join(line.split()) for line in repr(result).splitlines()]
    assert any(line.startswith("0,1,2 ann & bob & =cy 6.000") for line in lines)
    assert any(line.startswith("· inner 4.000") for line in lines)
    page = rendered(result, "html")
    assert all(words in page for words in ("Strongest terms (Faith-Shap)", "· inner", "+4.000"))
    assert "<dee>" not in page.partition("ap-data")[0]


def test_the_csv_and_the_frames_have_terms_and_totals(result):
    rows = list(csv.DictReader(io.StringIO(rendered(result, "csv").decode())))
    found = {(row["kind"], row["position"]): float(row["value"]) for row in rows}
    assert found["term", "0 & 1 & 2"] == pytest.approx(6)
    assert found["union", "1 & 2"] == pytest.approx(4)
    assert found["player", "0"] == pytest.approx(2)
    assert result.to_frame("terms").set_index("players").value.to_dict() == pytest.approx(
        {("<dee>",): 1, ("ann", "bob", "=cy"): 6}
    )
    assert result.to_frame("unions").value.tolist() == pytest.approx([6, 4])


def test_the_plot_has_a_dot_for_each_member(result):
    from matplotlib.figure import Figure

    ax = apportion_report.terms(result, Figure().add_subplot())
    assert [label.get_text() for label in ax.get_yticklabels()] == NAMES[:3]
    assert ax.lines[0].get_ydata().tolist() == [0, 1, 2]
    assert ax.child_axes[0].patches[0].get_height() == pytest.approx(6)


@pytest.mark.parametrize("order", [2, 3])
def test_an_additive_game_has_no_interactions_to_show(order):
    result = apportion.attribute(lambda s: [len(s), 0], 4, order=order, aggregator="moebius")
    assert "&" not in rendered(result, "csv").decode()
    assert len(result.to_frame("terms")) == 8
    assert rendered(Result.from_json(result.to_json()), "html")


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize("is_airport", [False, True])
def test_bench_knows_the_terms_of_rules(index, is_airport):
    rng = np.random.default_rng(0)
    game = airport(6) if is_airport else rule_game(rng.integers(-1, 2, (6, 7)), rng.normal(size=6))
    closed, listed = (Benchmark(each, index, 3) for each in (game, table_game(game.table())))
    assert {t: v for t, v in closed.terms.items() if abs(v) > 1e-9} == pytest.approx(listed.terms)
    assert closed.values == pytest.approx(listed.values)


@pytest.mark.parametrize("settings", [{"order": 3}, {"aggregator": "owen_value"}])
def test_bench_scores_what_is_served_and_marks_the_rest(settings):
    benchmark = Benchmark("diabetes_forest", **settings, unions={"a": range(5)})
    few, every, refused, _ = benchmark.run(["auto", "kernel"], [40, 1024], seeds=1).rows
    assert every["nmse"] < 1e-20 < few["nmse"] < 0.5
    assert refused["status"] == "unsupported"


def test_features_in_blocks_of_rows_keep_their_terms_and_totals(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(40, 4))
    model = DecisionTreeRegressor(max_depth=4, random_state=0).fit(rows, rows[:, :3].prod(1))
    settings = {"order": 3, "unions": {"first": [0, 1]}}
    whole = explain_features(model, rows[:3], rows[3:9], **settings)
    monkeypatch.setattr(attribution, "_PAYOFFS_AT_ONCE", 16)
    joined = explain_features(model, rows[:3], rows[3:9], **settings)
    assert joined.terms.keys() == whole.terms.keys()
    assert all(joined.terms[term] == pytest.approx(whole.terms[term]) for term in whole.terms)
    assert joined.totals["first"] == pytest.approx(whole.values[:2].sum(0))


def test_the_commands_take_unions_and_refine(tmp_path, capsys):
    table = tmp_path / "game.csv"
    table.write_text(
        "a,b,c,v\n"
        + "".join(f"{i & 1},{i >> 1 & 1},{i >> 2},{int(i == 7) * 8}\n" for i in range(8))
    )
    run(["solve", str(table), "--aggregator", "owen_value", "--unions", "{x: [a, b]}", "--json"])
    assert json.loads(capsys.readouterr().out)["values"] == pytest.approx([2, 2, 4])
    flags = [
        "--backend",
        "groups.test_text:knows",
        "--partitioner",
        "sentences",
        "--refine",
        "words",
    ]
    run(
        [
            "explain",
            "We open at ten. It takes fourteen days.",
            *flags,
            "--html",
            str(tmp_path / "a.html"),
        ]
    )
    shown = capsys.readouterr().out
    assert "smaller game" in shown
    assert "2 fourteen 3.000" in " ".join(shown.split())
    assert "Inside the strongest" in (tmp_path / "a.html").read_text()
