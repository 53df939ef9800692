import io

import numpy as np
import pytest
from attrs import evolve
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import apportion_report as plots
from apportion import ConfigError, Result, build
from apportion_report.plots.canvas import LOWERS, RAISES
from report import samples

# A missing glyph and a collapsed layout are both warnings.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture
def ax():
    return Figure().add_subplot()


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def render(result, kind, suffix="png", **options):
    return build("renderer", {"kind": kind, "dpi": 40, **options}).render(result, suffix)


def test_bars_are_ranked_with_intervals_and_hatched_where_unsettled(ax):
    result = samples.small()
    assert plots.bars(result, ax) is ax
    order = result.ranking
    assert names(ax) == [result.players[i] for i in order]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(result.values[order])
    assert [bar.get_hatch() is None for bar in ax.patches] == list(result.settled[order])
    lengths = [np.ptp(line[:, 0]) for line in ax.collections[0].get_segments()]
    assert lengths == pytest.approx(2 * 1.96 * result.std_errors[order])


def test_normalized_bars_keep_the_colour_of_the_raw_sign(ax):
    plots.bars(samples.result_of("ab", [3, -1]).normalized("min_max"), ax)
    assert [to_hex(bar.get_facecolor()) for bar in ax.patches] == [RAISES, LOWERS]
    assert [bar.get_width() for bar in ax.patches] == [1, 0]


def test_bars_of_data_show_both_ends(ax):
    result = samples.data()
    order = np.argsort(-result.values)
    assert names(plots.bars(result, ax, top=4)) == [str(i) for i in order[[0, 1, -2, -1]]]


@pytest.mark.parametrize("gap", [0, 7.5])
def test_a_waterfall_runs_from_the_base_to_the_grand_value(ax, gap):
    result = samples.features(1)
    result = evolve(result, grand_value=result.grand_value + gap)
    plots.waterfall(result, ax, top=3)
    ends = [bar.get_x() + bar.get_width() for bar in ax.patches]
    assert [bar.get_x() for bar in ax.patches[1:]] == pytest.approx(ends[:-1])
    assert (ends[0], ends[-1]) == pytest.approx((result.base_value, result.grand_value))
    assert names(ax)[4:-1] == ["4 others", *["not apportioned"] * bool(gap)]


@pytest.mark.parametrize("output", [5, "row 2 yes", -1])
def test_an_output_is_chosen_by_position_or_label(ax, output):
    result = samples.features(3, ["no", "yes"])
    plots.bars(result, ax, output=output)
    assert sorted(bar.get_width() for bar in ax.patches) == sorted(result.values[:, 5])
    assert f"region = {result.subject.feature_values[2][4]}" in names(ax)


def test_the_heat_map_holds_each_tokens_values_around_zero(ax):
    result = samples.small()
    mesh = plots.heatmap(result, ax).collections[0]
    np.testing.assert_array_equal(mesh.get_array(), result.parts.values)
    assert mesh.norm(0) == 0.5
    assert names(ax) == list(result.players)


def test_the_interaction_map_holds_each_pair_once(ax):
    result = samples.with_pairs(samples.small())
    cells = plots.interactions(result, ax).collections[0].get_array().compressed()
    np.testing.assert_array_equal(cells, result.interactions[np.tril_indices(5, -1)])


def test_a_beeswarm_colours_each_row_by_its_own_feature(ax):
    result = samples.features(50, ["no", "yes"])
    dots = plots.beeswarm(result, ax, top=1, output="no").collections[0]
    values = result.values[:, 0::2]
    feature = np.abs(values).mean(1).argmax()
    drawn = dots.get_offsets()[:, 0]
    assert sorted(drawn) == sorted(values[feature])
    rows = [list(values[feature]).index(value) for value in drawn]
    own = [result.subject.feature_values[row][feature] for row in rows]
    assert (np.diff(dots.get_array()[np.argsort(own)]) >= 0).all()


def test_a_beeswarm_keeps_the_payoffs_units_after_a_normalizer():
    result = samples.features(30)
    assert render(result.normalized("min_max"), "beeswarm") == render(result, "beeswarm")


def test_convergence_follows_the_history(ax):
    result = samples.with_history(samples.result_of(["_a", "b", "c"], [9, -5, 0.1]))
    plots.convergence(result, ax, top=2)
    assert list(ax.lines[1].get_ydata()) == [point.values[1] for point in result.history]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a", "b"]


def test_without_axes_a_plot_makes_a_pyplot_figure_and_a_renderer_does_not():
    pyplot.close("all")
    render(samples.table(), "bars")
    assert not pyplot.get_fignums()
    assert plots.bars(samples.table()).figure is pyplot.gcf()
    pyplot.close("all")


def test_labels_stay_as_written_and_repeats_stay_apart(ax):
    plots.bars(
        samples.result_of(["$x^$", "no", "no", "\x1b", " ", "\U000f0000"], range(6, 0, -1)), ax
    )
    ax.figure.savefig(io.BytesIO())
    assert names(ax)[:5] == ["$x^$", "no [1]", "no [2]", "\\x1b", "␣"]


@pytest.mark.parametrize("name", samples.SAMPLES)
def test_every_kind_of_result_has_a_plot_that_survives_json(name):
    result = samples.SAMPLES[name]()
    image = render(result, "png")
    assert image.startswith(b"\x89PNG")
    assert render(Result.from_json(result.to_json()), "png") == image


@pytest.mark.parametrize("kind", ["bars", "waterfall", "heatmap", "interactions", "convergence"])
def test_markup_stays_text_in_each_plot(kind):
    image = render(samples.with_history(samples.marked_up()), kind, "svg")
    assert b"<svg" in image
    assert b"<script" not in image


def test_the_fitting_plot_and_the_file_type(tmp_path):
    rows, row = samples.features(30), samples.features(1)
    assert render(rows, "png") == render(rows, "beeswarm")
    assert render(row, "png") == render(row, "bars")
    samples.cjk().save(tmp_path / "plot.PDF", renderer="waterfall")
    assert (tmp_path / "plot.PDF").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("heatmap", {}, "each token"),
        ("interactions", {}, "order=2"),
        ("convergence", {}, "exact"),
        ("beeswarm", {}, "several rows"),
        ("bars", {"output": "nope"}, "no output 'nope'"),
        ("bars", {"top": 0}, "top"),
        ("bars", {"suffix": "html"}, "not as '.html'"),
    ],
)
def test_a_plot_that_does_not_fit_says_why(kind, options, message):
    with pytest.raises(ConfigError, match=message):
        render(samples.table(), kind, **options)
