import csv
import json
import sys

import pytest

from apportion.cli.main import main

MODULE = """
calls = []

def squares(members):
    calls.append(members)
    return sum(members) ** 2

def sizes(masks):
    return masks.sum(1) ** 2

def cats(text):
    print("chatter")
    calls.append(text)
    return text.count("cat") * len(text)

cats.fingerprint = "cats"
"""


@pytest.fixture
def bench(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder, and gives its exit code, output and messages."""
    (tmp_path / "own_game.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main(["bench", *line.split(), *more])
        return stop.value.code, *capsys.readouterr()

    yield run
    sys.modules.pop("own_game", None)


def calls():
    return sys.modules["own_game"].calls if "own_game" in sys.modules else []


def test_a_stored_game(bench, tmp_path):
    code, out, _ = bench(
        "diabetes_forest --estimators kernel,leverage,odd,permutation,svarm "
        "--budgets 40,320 --seeds 2 --out rows.csv --plot errors.png"
    )
    assert code == 0
    assert "For nmse <= 0.01, use" in out
    with (tmp_path / "rows.csv").open() as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["ok"] * 20
    assert (tmp_path / "errors.png").stat().st_size > 10_000


def test_json_with_options_and_fractions(bench):
    estimators = "exact, {kind: mc, include_minimal_masks: true}"
    line = "comparison --players 8 --budgets 0.25,1.0 --seeds 1 --json --target 1e-20"
    printed = json.loads(bench(line, "--estimators", estimators)[1])
    assert [(row["estimator"], row["calls"]) for row in printed["rows"][2:]] == [
        ("mc(include_minimal_masks=True)", 64),
        ("mc(include_minimal_masks=True)", 256),
    ]
    assert printed["recommendation"]["reached"]


def test_pairs_with_the_default_estimators(bench):
    rows = json.loads(bench("voting:4,3,2,1,1,1 --order 2 --seeds 1 --json")[1])["rows"]
    assert {(row["status"], row["scored_orders"]) for row in rows} == {("ok", "1-2")}


def test_a_function_can_be_saved_as_a_game(bench):
    plan = "--estimators permutation --budgets 20 --seeds 1 --json"
    first = json.loads(bench(f"own_game:squares --players 6 --save-game g.npz {plan}")[1])
    second = json.loads(bench(f"g.npz {plan}")[1])
    assert len(calls()) == 64
    assert first["rows"][0]["mse"] == second["rows"][0]["mse"] > 0
    assert bench(f"own_game:sizes --players 6 --vectorized {plan}")[0] == 0


@pytest.mark.parametrize(
    "game",
    [
        ["own_game:squares", "--players", "5"],
        ["--backend", "own_game:cats", "--partitioner", "words", "--text", "a cat sat on it"],
    ],
)
def test_owen_values_of_your_own_game(bench, game):
    line = "--aggregator owen_value --budgets 32 --seeds 1 --json"
    [row] = json.loads(bench(line, *game, "--unions", "{x: [0, 1, 2], y: [3, 4]}")[1])["rows"]
    assert (row["status"], row["calls"], row["sse"]) == ("ok", 20, pytest.approx(0))


def test_owen_values_without_unions_are_refused_before_any_call(bench):
    code, _, err = bench("own_game:squares --players 5 --aggregator owen_value")
    assert (code, calls()) == (2, [])
    assert "unions" in err


def test_a_stored_game_has_no_other_output(bench):
    assert "one payoff" in bench("wine_mlp --output 1")[2]


def test_a_prompt_is_paid_for_once(bench):
    line = "--backend own_game:cats --partitioner words --estimators leverage --json --text"
    for _ in range(2):
        printed = json.loads(bench(line, "my cat sat on a mat")[1])
    assert printed["rows"][0]["n_players"] == 6
    assert len(calls()) == 64


def test_a_long_prompt_needs_deletion_curves(bench, tmp_path):
    (tmp_path / "long.txt").write_text(" ".join([f"w{i}" for i in range(30)] + ["cat"]))
    line = "--backend own_game:cats --partitioner words --file long.txt --estimators leverage"
    code, _, err = bench(line)
    assert (code, calls()) == (2, [])
    assert "--deletion" in err
    code, out, _ = bench(f"{line} --deletion --seeds 1 --plot curves.pdf --out rows.json")
    assert code == 0
    assert all(word in out for word in ("drop_5", "loo", "random"))
    top = json.loads((tmp_path / "rows.json").read_text())[0]
    assert top["drop_1"] == top["drop_31"] > 0


def test_the_list_of_games(bench):
    assert {"wine_mlp", "airport:N"} <= set(bench("--list")[1].split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--estimators kernal", "Did you mean 'kernel'"),
        ("--estimators {kind", "list with commas"),
        ("--budgets lots", "budget"),
        ("--budgets ,", "at least one"),
        ("--aggregator shapely", "Did you mean 'shapley'"),
        ("--order 0", "order"),
        ("--metric rmse", "Did you mean"),
        ("--target nan", "target"),
        ("--out rows.xlsx", ".csv or .json"),
        ("--plot missing/plot.png", "folder"),
        ("--deletion --order 2", "--deletion"),
        ("--model gpt2", "--text"),
        ("--text hello", "one game"),
    ],
)
def test_slips_are_refused_before_any_call(bench, flags, message):
    code, _, err = bench(f"own_game:squares --players 5 {flags}")
    assert (code, calls()) == (2, [])
    assert message in err


def test_a_function_needs_its_players(bench):
    assert "--players" in bench("own_game:squares")[2]


def test_rows_are_kept_when_no_run_succeeds(bench, tmp_path):
    code, _, err = bench("wine_mlp --estimators exact --budgets 50 --out rows.csv")
    assert code == 2
    assert "No run succeeded" in err
    assert (tmp_path / "rows.csv").read_text().count("unsupported") == 5


def test_an_input_is_never_overwritten(bench, tmp_path):
    (table := tmp_path / "game.csv").write_text(text := "coalition,value\n,0\nA,1\nB,1\nA+B,3\n")
    assert bench("game.csv --seeds 1 --out rows.csv")[0] == 0
    assert bench("game.csv --seeds 1 --out", str(table))[0] == 2
    assert table.read_text() == text
