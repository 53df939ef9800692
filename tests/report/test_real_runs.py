"""Renderers on what real runs give, through Python and the command line."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

import apportion
from apportion_tabular import explain_features

CHANNELS = Path(__file__).parents[2] / "docs" / "examples" / "channels.csv"


def solve(folder, *flags):
    command = [Path(sys.executable).with_name("apportion"), "solve", CHANNELS, *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_command_line_saves_a_page_and_a_plot(tmp_path):
    run = solve(
        tmp_path, "--html", "a.html", "--save", "a.svg", "--renderer", "{kind: bars, top: 2}"
    )
    assert run.returncode == 0
    assert "Share" in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "largest 2 of 3 players" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_plot_with_the_wrong_suffix_is_refused_before_the_run(tmp_path):
    run = solve(tmp_path, "--save", "a.html", "--renderer", "waterfall")
    assert (run.returncode, run.stdout) == (2, "")
    assert ".png, .svg or .pdf" in run.stderr


def test_the_page_names_the_method_and_convergence_needs_a_trace(tmp_path):
    def run(**settings):
        return apportion.attribute(lambda s: sum(s) ** 2, 9, estimator="mc", budget=80, **settings)

    page = run()._repr_html_()
    for name, text in (("Estimator", "mc"), ("Seed", 0)):
        assert re.search(f"<span>{name}<.*<bdi>{text}</bdi>", page)
    with pytest.raises(apportion.ConfigError, match="trace=True"):
        run().save(tmp_path / "a.png", "convergence")
    run(trace=True).save(tmp_path / "a.png", "convergence")
    assert (tmp_path / "a.png").stat().st_size


@pytest.mark.parametrize("plot", ["svg", "waterfall", "heatmap", "interactions"])
def test_rows_with_several_classes(tmp_path, plot):
    rows, labels = load_iris(return_X_y=True, as_frame=True)
    model = LogisticRegression(max_iter=500).fit(rows, labels)
    result = explain_features(model.predict_proba, rows[::15], rows[::50], order=2)
    saved = apportion.Result.from_json(result.to_json())
    saved.save(tmp_path / "a.svg", plot)
    assert "petal length (cm)" in (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert saved._repr_html_() == result._repr_html_()


def test_a_question_about_a_file_is_cited_and_a_saved_result_is_shown_again(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "apportion", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "own.py").write_text(
        "import apportion\n"
        "class Model:\n"
        "    def prepare(self, task):\n"
        "        def evaluate(texts):\n"
        "            return [[2.0 * ('Ada' in text and 'Who?' in text)] for text in texts]\n"
        "        return apportion.Evaluator(evaluate, answer='Ada.', parts=['Ada.'])\n"
    )
    (tmp_path / "notes.txt").write_text("It is very wet here. The keeper is Ada.\n")
    flags = ["--backend", "own:Model", "--partitioner", "sentences", "--cite", "--save", "a.json"]
    printed = run("explain", "Who?", "--file", "notes.txt", *flags).stdout
    assert printed.startswith("Ada.\n    [1] 2.000  The keeper is Ada.\n\nThe payoff is")
    assert run("report", "a.json", "--cite").stdout == printed
    assert "give no text" in run("explain", "Who?", "--file", "a.json", *flags[:2]).stderr
    solve(tmp_path, "--save", "table.json")
    uncited = run("report", "table.json", "--cite")
    assert "Citations need" in uncited.stderr and "Shapley values, exact" in uncited.stdout
