import io
import json

import numpy as np
import pandas as pd
import pytest

import apportion
from apportion import ConfigError
from apportion_tabular import read_table, solve
from tabular.test_tables import CHANNEL_VALUES, CHANNELS, THREE, by_name, with_flags

FRAME = pd.read_csv(io.StringIO(CHANNELS))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("name", ["Zoë", "Müller", "José", "Œuvre", "é"])
def test_excels_encodings(tmp_path, encoding, name):
    text = f"coalition;value\r\n; $-   \r\n{name}; $(1,234.50)\r\nb;2 €\r\n{name}+b; $ 7.00 \r\n"
    (path := tmp_path / "game.csv").write_bytes(text.encode(encoding))
    table = read_table(path)
    assert (table.players, table.payoffs.tolist()) == ((name, "b"), [0, -1234.5, 2, 7])


@pytest.mark.parametrize("name", ["检索", "поиск", "∅∅", "🔎", "a★§¶", "ǅ"])
def test_utf8_is_never_taken_for_another_encoding(saved, name):
    for text in (with_flags("✓", "✗"), CHANNELS, "coalition,value\n∅,0\nsearch,1"):
        assert read_table(saved(text.replace("search", name))).players[0] == name


def test_workbooks(tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(path := tmp_path / "game.xlsx") as book:
        FRAME.to_excel(book, sheet_name="May", startrow=2, startcol=1, index=False)
        FRAME.assign(value=FRAME.value / 100).to_excel(book, sheet_name="June")
        FRAME.replace(60, "n/a").to_excel(book, sheet_name="July", startrow=2)
    assert by_name(solve(path)) == pytest.approx(CHANNEL_VALUES)
    assert "'May'" in solve(path).notes[0]
    assert solve(path, sheet="June").values[0] == pytest.approx(1.455)
    for sheet, message in (("July", "'July', line 6: the payoff"), ("Jnue", "July, June, May")):
        with pytest.raises(ConfigError, match=message):
            solve(path, sheet=sheet)
    FRAME.replace({0: None, 1: "x"}).fillna({"value": 0}).assign(
        email=["#REF!", None, None, "x", None, "x", "x", "x"]
    ).to_excel(path, index=False)
    with pytest.raises(ConfigError, match="line 2: '#REF!' under 'email'"):
        solve(path)
    path.write_text(CHANNELS)
    with pytest.raises(ConfigError, match="as a workbook"):
        solve(path)


def test_frames():
    polars = pytest.importorskip("polars")
    sets = FRAME.iloc[:, :3].apply(lambda row: frozenset(row.index[row == 1]), axis=1)
    for frame in (
        FRAME[::-1],
        FRAME.set_index(["search", "social", "email"]),
        polars.read_csv(io.StringIO(CHANNELS)),
        pd.DataFrame({"coalition": sets, "value": FRAME.value}),
    ):
        assert by_name(solve(frame)) == pytest.approx(CHANNEL_VALUES)


@pytest.mark.parametrize("aggregator", ["shapley", "banzhaf"])
def test_journeys_give_the_values_of_the_definition(saved, aggregator):
    rng = np.random.default_rng(0)
    paths = [rng.choice(list("abcde"), rng.integers(5)).tolist() for _ in range(40)]
    amounts = rng.integers(2, size=40)
    rows = [f"{' > '.join(path)},{amount}" for path, amount in zip(paths, amounts, strict=True)]
    options = {"order": 2, "aggregator": aggregator}
    result = solve(saved("\n".join(["path,converted", *rows])), journeys=True, **options)
    expected = apportion.attribute(
        lambda kept: amounts @ [kept.issuperset(path) for path in paths], result.players, **options
    )
    assert (result.stopped_by, result.base_value) == ("exact", expected.base_value)
    np.testing.assert_allclose(result.values, expected.values)
    np.testing.assert_allclose(result.interactions, expected.interactions, atol=1e-12)


def test_journeys_over_many_channels_and_as_exact_sets(saved):
    rows = [f"c{i} -> c{(i + 1) % 300} -> c{i},4" for i in range(300)]
    result = solve(saved("\n".join(["journey,sales", *rows])), journeys=True)
    assert result.values == pytest.approx(np.full(300, 4))
    for text in ("a,b,sales\n1,0,3\n1,1,4\n1,0,2", "Details,Values\nchannels,sales\na,5\nb+a,4"):
        assert by_name(solve(saved(text), journeys=True)) == pytest.approx({"a": 7, "b": 2})


@pytest.mark.parametrize("members", ["12", "1 > 2"])
def test_other_ways_to_join_members_get_advice(saved, members):
    with pytest.raises(ConfigError, match=r"joined by \+.*--journeys"):
        solve(saved(f"coalition,value\n1,1\n2,2\n{members},5"))


def test_a_payoff_for_the_empty_coalition(saved):
    path = saved(CHANNELS.replace("0,0,0,0\n", ""))
    with pytest.raises(ConfigError, match="--empty 0"):
        solve(path)
    assert by_name(solve(path, empty=0)) == pytest.approx(CHANNEL_VALUES)
    with pytest.raises(ConfigError, match=r"line 2: .* worth 1\.0, not 0"):
        solve(saved(THREE), empty=0)


def test_the_errors_of_means_hold():
    rng, weeks, truth = np.random.default_rng(0), pd.concat([FRAME] * 4), [145.5, 77.5, 32.5]
    scores = []
    for _ in range(60):
        noisy = weeks.assign(value=weeks.value * rng.normal(1, 0.1, 32))
        result = solve(noisy, duplicates="mean", order=2)
        scores.append((result.values - truth) / result.std_errors)
    assert result.stopped_by == "table" and result.interaction_errors.all()
    assert np.mean(np.abs(scores) < 1.96) > 0.9 and np.std(scores) > 0.6
    with pytest.raises(ConfigError, match="--duplicates mean"):
        solve(noisy)
    partial = solve(noisy.drop(3), duplicates="mean")
    assert (partial.std_errors > 1).all()


@pytest.mark.parametrize("flag", [[], ["--file"]])
def test_the_backend_on_the_command_line(saved, flag, capsys, monkeypatch):
    from apportion.cli.main import main

    command = ["--backend", "table", "--partitioner", "table", "--estimator", "loo", "--json"]
    monkeypatch.setattr("sys.argv", ["apportion", "explain", *flag, str(saved(CHANNELS)), *command])
    with pytest.raises(SystemExit) as ended:
        main()
    assert not ended.value.code
    assert json.loads(capsys.readouterr().out)["values"] == [180.5, 105, 45]
