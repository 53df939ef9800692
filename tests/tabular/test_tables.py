import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import apportion
from apportion import ConfigError
from apportion_tabular import read_table, solve
from apportion_tabular.tables import sheet

INPUTS = Path(__file__).parent / "inputs"
CHANNELS, THREE = ((INPUTS / n).read_text() for n in ("channels.csv", "three_players.csv"))
CHANNEL_VALUES = {"search": 145.5, "social": 77.5, "email": 32.5}
THREE_VALUES = {"ava": -1 / 3, "ben": 2 / 3, "cat": 2 / 3}


def by_name(result):
    return dict(zip(map(str.lower, result.players), result.values, strict=True))


def each_line(text, change):
    return "\n".join(change(line, number) for number, line in enumerate(text.splitlines()))


def with_flags(present, absent):
    return re.sub("([01]),", lambda match: (absent, present)[int(match[1])] + ",", CHANNELS)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("channels.csv", CHANNEL_VALUES),
        ("channels_spreadsheet.csv", CHANNEL_VALUES),
        ("three_players.csv", THREE_VALUES),
    ],
)
def test_the_samples(name, values):
    result = solve(INPUTS / name)
    assert by_name(result) == pytest.approx(values)
    assert (result.stopped_by, result.details["missing"]) == ("exact", 0)


WAYS_TO_SAVE = {
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs": lambda t: t.replace(",", "\t"),
    "spaces": lambda t: t.replace(",", " , ").replace("+", " + "),
    "old Mac line ends": lambda t: t.replace("\n", "\r"),
    "capitals": str.upper,
    "a title with a comma": lambda t: "Revenue, by mix\n\n" + t,
    "export details": lambda t: "sep=,\nYear,2024\n# by: me\n" + t,
    "two header rows": lambda t: "Details,Values\n" + t,
    "empty rows": lambda t: t.replace("\n", "\n,,\n \n"),
    "a trailing separator": lambda t: t.replace("\n", ",\n"),
    "an empty first column": lambda t: each_line(t, lambda line, _: "," + line),
    "a pandas index": lambda t: each_line(t, lambda line, n: f"{n - 1 if n else ''},{line}"),
    "columns reversed": lambda t: each_line(t, lambda line, _: ",".join(line.split(",")[::-1])),
    "remarks": lambda t: each_line(t, lambda line, n: line + (",checked" if n else ",Remarks")),
    "a remark on an empty row": lambda t: (
        t.replace("value\n", "value,Remarks\n") + "," * t.splitlines()[0].count(",") + ",later"
    ),
    "another column name": lambda t: t.replace("value", "Gewinn").replace("coalition", "Wer"),
    "a total": lambda t: t + "Total" + "," * t.splitlines()[0].count(",") + "900\n",
    "two exports joined": lambda t: t + t,
    "a code fence": lambda t: f"```csv\n{t}```\n",
    "Markdown": lambda t: each_line(
        t, lambda line, n: f"| {line.replace(',', ' | ')} |" + "\n|---|--:|" * (n == 0)
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_ways_to_save_a_table(saved, way):
    for text, values in ((CHANNELS, CHANNEL_VALUES), (THREE, THREE_VALUES)):
        assert by_name(solve(saved(WAYS_TO_SAVE[way](text)))) == pytest.approx(values)


@pytest.mark.parametrize(
    "marks", [("x", ""), ("Yes", "no"), ("1.0", "0.0"), ("WAHR", "FALSCH"), ("✓", "-")]
)
def test_ways_to_mark_members(saved, marks):
    assert by_name(solve(saved(with_flags(*marks)))) == pytest.approx(CHANNEL_VALUES)


@pytest.mark.parametrize(
    ("cells", "players"),
    [
        (["(none)", "Zoë", "BEN", "ben+zoe\u0308"], ("Zoë", "BEN")),
        (["{}", "{a}", "{b}", "{a, b}"], ("a", "b")),
        (["()", "('a',)", "('b',)", "('a', 'b')"], ("a", "b")),
        (["∅", "1", "2", "1+2"], ("1", "2")),
        (["-", "x", "y", "x+y"], ("x", "y")),
        (["", "R&D", "Smith, J.", "R&D + Smith, J."], ("R&D", "Smith, J.")),
    ],
)
def test_ways_to_list_members(saved, cells, players):
    rows = [f'"{cell}",{value}' for cell, value in zip(cells, (0, 1, 2, 5), strict=True)]
    result = solve(saved("\n".join(["coalition,value", *rows])))
    assert (result.players, result.values.tolist()) == (players, [2, 3])


def test_players_with_confusing_names(saved):
    assert solve(saved("0,1,value\n0,0,0\n1,0,0\n0,1,0\n1,1,1")).values.tolist() == [0.5, 0.5]
    assert solve(saved("team,value\n,0\nBP,1\nBP+Total,5\nTotal,2")).values.tolist() == [2, 3]
    assert solve(saved("coalition,value\n,0\nA;7,1")).players == ("A;7",)
    factors = saved("Value,Size,Return\n0,0,0\n1,0,1\n0,1,2\n1,1,5")
    with pytest.raises(ConfigError, match=r"line 1: .*--value"):
        solve(factors)
    assert by_name(solve(factors, value="return")) == {"value": 2, "size": 3}


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1\u202f234,5 €", 1234.5),
        ("1'234.5", 1234.5),
        ("1.234.567", 1234567),
        ("12,34,567", 1234567),
        ("0,125", 0.125),
        ("−2,5E-03", -0.0025),
        ("($40.50)", -40.5),
        ("-$.5", -0.5),
        ("12.5%", 0.125),
        ("１２", 12),
    ],
)
def test_ways_to_write_a_number(saved, cell, number):
    assert read_table(saved(f"coalition;value\n;0\na;{cell}")).payoffs.tolist() == [0, number]


def test_a_mark_that_could_be_either(saved):
    path = saved("coalition;value\n;0\na;1.234")
    with pytest.raises(ConfigError, match=r"line 3: .*'1\.234' could be 1\.234 or 1234.*--decimal"):
        read_table(path)
    assert [read_table(path, decimal=d).payoffs[1] for d in ("point", "comma")] == [1.234, 1234]
    assert read_table(saved("coalition;value\n;0,5\na;1.234")).payoffs[1] == 1234
    assert read_table(saved("coalition,value\n,0\na,1.234")).payoffs[1] == 1.234


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CHANNELS + "1,0,0,99", "line 10: .* 99.0 here, but 120.5 on line 3"),
        (each_line(CHANNELS, lambda line, _: line.rpartition(",")[0]), "line 5: .* 'email' is 1"),
        (THREE + "ben + ava,7", "line 10: .* on line 6"),
        (CHANNELS.replace("0,0,0,0\n", ""), "line 1: .* empty coalition"),
        (CHANNELS.replace("1,1,1,255.5", ""), "line 6: .* grand coalition"),
        (THREE.replace("Ava+Cat", "Ava+Catt"), "'Catt', who first appears on line 7"),
        *[
            (CHANNELS.replace("60", cell), "line 4: the payoff")
            for cell in (
                "",
                "n/a",
                "nan",
                "inf",
                "1e999",
                "#DIV/0!",
                "6 0",
                "6_0",
                "1.2.3",
                "--6",
                '"6,"',
            )
        ],
        (THREE.replace("Ava,0", "Ava,n/a"), "line 3: the payoff"),
        (CHANNELS.replace("120.5", "120,5"), "line 3: more cells"),
        (CHANNELS.replace("value", "value,note").replace(".", ","), "line 3: '5' under 'note'"),
        (CHANNELS.replace("120.5", '"120,5"'), "line 3: .* on line 6 has a decimal point"),
        (CHANNELS.replace("0,1,0", "0,2,0"), "line 4: '2' under 'social'"),
        (CHANNELS.replace("0,1,0", "0,,0"), "line 4: '' under 'social'"),
        (CHANNELS.replace("email", "Search"), "line 1: column 3 is named 'Search' too"),
        (THREE.replace("Ava+Cat", "Ava+ava"), "line 7: .* twice"),
        (THREE.replace("Ava+Cat", "Ava+"), "line 7: .* no name"),
        (THREE.replace("Ava,0", '"Ava,0'), "line 3"),
        (CHANNELS.partition("\n")[2], "line 1: .* no header"),
        (THREE.partition("\n")[2], "line 1: .* no header"),
        ("coalition,value\n", "no rows"),
        ("\n", "is empty"),
    ],
)
def test_errors_name_the_line(saved, text, message):
    with pytest.raises(ConfigError, match=message):
        read_table(saved(text))


@pytest.mark.parametrize("limit", sheet.LIMITS)
def test_limits(monkeypatch, limit):
    monkeypatch.setitem(sheet.LIMITS, limit, 1)
    for name in ("channels.csv", "three_players.csv"):
        with pytest.raises(ConfigError, match=f"limit of 1 {limit}"):
            read_table(INPUTS / name)


def test_a_partial_table_is_estimated_and_not_filled_with_zeros(saved):
    rng = np.random.default_rng(0)
    masks, weights = apportion.all_coalitions(8), np.arange(1.0, 9)
    payoffs = 100 + masks @ weights + 0.025 * (masks @ weights) ** 2
    rows = np.c_[masks, payoffs][np.r_[0, 255, rng.choice(np.arange(1, 255), 78, replace=False)]]
    text = io.StringIO()
    np.savetxt(text, rows, delimiter=",", header="a,b,c,d,e,f,g,h,value")
    result = solve(saved(text.getvalue()))
    assert result.players == tuple("abcdefgh")
    assert "176 of 256 coalitions are missing" in result.notes[0]
    assert result.values == pytest.approx(1.9 * weights, rel=0.03)
    assert (result.std_errors > 0).all()


def test_a_table_as_a_game(saved):
    config = {"backend": "table", "explanation": {"partitioner": "table", "estimator": "loo"}}
    assert apportion.explain(saved(CHANNELS), config).values.tolist() == [180.5, 105, 45]
    with pytest.raises(ConfigError, match=r"no row for social\+email"):
        apportion.explain(saved(CHANNELS.replace("0,1,1,75\n", "")), config)


def run_without_extras(*arguments):
    script = (
        "import sys; sys.modules.update(pandas=None, sklearn=None);"
        "from apportion.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "solve", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_command_needs_no_extra(saved):
    done = run_without_extras(INPUTS / "channels.csv", "--aggregator", "banzhaf", "--json")
    assert json.loads(done.stdout)["values"] == pytest.approx([143, 75, 30])
    failed = run_without_extras(saved(CHANNELS.replace("60", "sixty")))
    assert (failed.returncode, failed.stdout) == (2, "")
    assert "line 4" in failed.stderr and "Traceback" not in failed.stderr


def test_the_command_never_overwrites_its_table(saved):
    path = saved(CHANNELS)
    assert run_without_extras(path, "--save", path).returncode == 2
    assert path.read_text() == CHANNELS


def with_column(text, place, cells, name="checked"):
    def insert(line, number):
        row = line.split(",")
        return ",".join(
            [*row[:place], cells.split(",")[number - 1] if number else name, *row[place:]]
        )

    return each_line(text, insert)


@pytest.mark.parametrize(
    ("place", "cells"),
    [
        *[(place, "no,yes,no,yes,yes,no,no,yes") for place in (0, 3, 4)],
        (4, "0,1,0,1,1,0,0,1"),
        (4, "yes,yes,yes,yes,yes,yes,yes,yes"),
        (4, ",x,,,,,,x"),
    ],
)
def test_a_yes_or_no_remark_is_no_player(saved, place, cells):
    text = with_column(CHANNELS, place, cells)
    for table in (text, with_column(text, 5, "no,no,no,no,yes,no,no,yes", "paid")):
        assert by_name(solve(saved(table))) == pytest.approx(CHANNEL_VALUES)
        assert "'checked'" in read_table(saved(table)).notes[0]


def test_a_column_that_may_be_a_remark_or_a_player(saved):
    partial = with_column(CHANNELS, 4, "no,yes,no,yes,yes,no,no,yes").splitlines()
    for text in ("\n".join(partial[:3] + partial[4:]), with_column(CHANNELS, 3, "0,1,0,0,0,0,0,1")):
        with pytest.raises(ConfigError, match="'checked' may be a player or a remark"):
            solve(saved(text))
    apart = each_line(CHANNELS, lambda line, _: "{0},{1},{3},{2}".format(*line.split(",")))
    assert by_name(solve(saved(apart))) == pytest.approx(CHANNEL_VALUES)
    half_factorial = with_column(CHANNELS, 3, "0,1,1,1,0,0,0,1")
    assert len(read_table(saved(half_factorial)).players) == 4
