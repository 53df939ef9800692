"""The page, driven in headless Chromium."""

import numpy as np
import pytest
from attrs import evolve

from apportion_report.page import renderers
from report import samples


def styles(scope, name, selector="[data-player]"):
    script = "(all, name) => all.map(e => getComputedStyle(e).getPropertyValue(name))"
    return scope.locator(selector).evaluate_all(script, name)


def numbers(scope, column=".ap-value"):
    texts = scope.locator(f".ap-ranking {column}").all_text_contents()
    return [float(text.replace("−", "-").replace(",", "").lstrip("<")) for text in texts]


def assert_shows(scope, result):
    tints = np.array(styles(scope, "--v"), float)
    np.testing.assert_allclose(tints, result.values / np.abs(result.values).max(), atol=1e-3)
    order = result.ranking[: len(numbers(scope))]
    step = np.abs(result.values).max() / 1000
    np.testing.assert_allclose(numbers(scope), result.values[order], atol=step)
    np.testing.assert_allclose(numbers(scope, ".ap-error"), result.std_errors[order], atol=step)
    dotted = [line == "underline" for line in styles(scope, "text-decoration-line")]
    assert dotted == list(~result.settled)


def token(scope, position):
    return scope.locator(f'[data-part="{position}"]')


def test_selecting_a_token_recolours_the_input_and_clearing_restores_it(show):
    result = samples.small()
    page = show(result)
    assert_shows(page, result)
    before = styles(page, "background-color")
    token(page, 1).click()
    assert styles(page, "background-color") != before
    assert_shows(page, result.for_span(1))
    page.get_by_role("button", name="Clear").click()
    assert styles(page, "background-color") == before


def test_a_sentence_a_drag_and_a_shift_click_select_several_tokens(show):
    result = samples.small()
    page = show(result)
    token(page, 1).drag_to(token(page, 2))
    assert_shows(page, result.for_span("Seine"))
    token(page, 5).click(modifiers=["Shift"])
    assert_shows(page, result.for_span("Seine. It is"))
    page.get_by_role("button", name="Sentence").click()
    assert_shows(page, result)
    token(page, 6).click()
    assert_shows(page, result.for_span("It is long."))
    assert "“It is long.”" in page.locator(".ap-subject").text_content()


def test_the_keyboard_reaches_tokens_and_tips(show):
    result = samples.small()
    page = show(result)
    token(page, 0).focus()
    for key in ("ArrowRight", "Enter", "Shift+ArrowRight", "Tab", "ArrowRight"):
        page.keyboard.press(key)
    chosen = result.for_span("Seine")
    assert_shows(page, chosen)
    tip = page.get_by_role("tooltip").inner_text()
    assert tip.startswith("river")
    assert f"{abs(chosen.values[1]):.3f}" in tip
    assert f"at most {chosen.std_errors[1]:.3f}" in tip


def test_hovering_gives_the_value_and_its_error(show):
    result = samples.small()
    page = show(result)
    page.locator('[data-player="4"]').hover()
    tip = page.get_by_role("tooltip").inner_text()
    assert f"{result.values[4]:+.3f}" in tip
    assert f"standard error {result.std_errors[4]:.3f}" in tip


def test_markup_stays_text(show):
    result = samples.marked_up()
    page = show(result)
    token(page, 0).drag_to(token(page, 2))
    page.locator('[data-player="1"]').hover()
    assert page.evaluate("window.ran") is None
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1
    written = "".join(segment.text for segment in result.segments)
    assert page.locator(".ap-input").text_content() == written.replace("\x1b", "\\x1b")
    assert samples.MARKUP[1] in page.get_by_role("tooltip").inner_text()


def test_reports_in_one_notebook_do_not_clash(show):
    result, marked_up = samples.small(), samples.marked_up()
    cells = [result._repr_html_(), marked_up._repr_html_(), result._repr_html_()]
    page = show("<section><button>Run</button></section>" + "".join(cells))
    first, second, third = page.locator(".apportion").all()
    token(third, 1).click()
    assert_shows(first, result)
    assert_shows(second, marked_up)
    assert_shows(third, result.for_span(1))
    assert page.evaluate("window.ran") is None
    assert styles(page, "margin-top", "body > section") == ["0px"]


def test_the_page_reads_without_scripts(show):
    page = show(samples.small(), java_script_enabled=False)
    assert page.locator(".ap-input").inner_text() == "Which river runs through Paris?"
    assert len(numbers(page)) == 5
    assert not page.locator(".ap-reset").is_visible()


@pytest.mark.parametrize("name", samples.SAMPLES)
def test_the_script_redraws_what_python_drew_and_it_fits_a_phone(show, name):
    page = show(samples.SAMPLES[name](), viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    if (order := page.locator(".ap-order")).count():
        chart = page.locator(".ap-ranking .ap-chart")
        before = chart.inner_text(), styles(chart, "width", ".ap-bar")
        order.dispatch_event("change")
        assert (chart.inner_text(), styles(chart, "width", ".ap-bar")) == before


def test_dark_mode_follows_the_system_on_a_page_and_the_theme_in_a_notebook(show):
    result, white = samples.table(), ["rgb(255, 255, 255)"]
    cell = result._repr_html_()
    backgrounds = [
        styles(page, "background-color", ".apportion") == white
        for page in (
            show(result),
            show(result, color_scheme="dark"),
            show(cell, color_scheme="dark"),
            show(f'<body data-jp-theme-light="false">{cell}'),
        )
    ]
    assert backgrounds == [True, False, True, False]


def test_right_to_left_lines_start_at_the_right(show):
    page = show(samples.arabic())
    lefts = [mark.bounding_box()["x"] for mark in page.locator("[data-player]").all()]
    assert lefts[0] > lefts[1] > 640 > lefts[-1] > lefts[-2]


def test_half_a_character_is_selected_with_its_other_half(show):
    result = samples.cjk()
    page = show(result)
    page.get_by_role("button", name="纳").click()
    assert_shows(page, result.for_span("纳"))


def test_a_run_for_a_span_opens_on_it_and_still_offers_the_whole_answer(show):
    result = samples.small()
    page = show(result.for_span("Seine"))
    assert_shows(page, result.for_span("Seine"))
    token(page, 0).drag_to(token(page, 7))
    assert_shows(page, result.for_span(slice(None)))


def test_a_long_input_scrolls_to_the_source_of_a_token(show):
    result = samples.long_text(2000, 30)
    values = result.parts.values.copy()
    values[1900, 3] = 1e4
    result = evolve(result, parts=evolve(result.parts, values=values))
    page = show(result)
    token(page, 3).click()
    assert_shows(page, result.for_span(3))
    frame, mark = (page.locator(x).bounding_box() for x in (".ap-input", '[data-player="1900"]'))
    assert frame["y"] < mark["y"] < frame["y"] + frame["height"]
    page.get_by_role("button", name="Show more").click()
    assert len(numbers(page)) == 100


def test_a_long_input_opens_on_its_source_with_the_ranking_in_sight(show):
    page = show(samples.needle())
    frame, mark = (page.locator(x).bounding_box() for x in (".ap-input", '[data-player="70"]'))
    assert frame["y"] < mark["y"] < frame["y"] + frame["height"] - mark["height"]
    assert page.locator('[data-row="70"]').bounding_box()["y"] < 720 - 28


@pytest.mark.parametrize("margin", [3, 25])
def test_a_drag_that_starts_beside_the_answer_selects(show, margin):
    result = samples.small()
    page = show(result)
    first, last = (token(page, at).bounding_box() for at in (0, 2))
    middle = first["y"] + first["height"] / 2
    page.mouse.move(first["x"] - margin, middle)
    page.mouse.down()
    page.mouse.move(last["x"] + last["width"] - 1, middle, steps=4)
    page.mouse.up()
    page.get_by_text("“The Seine”").wait_for()
    assert_shows(page, result.for_span("The Seine"))
    page.keyboard.press("Escape")
    assert_shows(page, result)
    assert page.evaluate("getSelection().isCollapsed")


def test_a_finger_selects_a_stretch_by_two_taps_or_by_a_drag(show):
    result = samples.small()
    page = show(result, has_touch=True, is_mobile=True, viewport={"width": 360, "height": 700})
    page.get_by_role("button", name="Range").tap()
    token(page, 4).tap()
    token(page, 6).tap()
    assert_shows(page, result.for_span("It is long"))
    screen = page.context.new_cdp_session(page)
    for kind, at in (("touchStart", 0), ("touchMove", 1), ("touchMove", 2)):
        box = token(page, at).bounding_box()
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.get_by_text("“The Seine”").wait_for()
    assert_shows(page, result.for_span("The Seine"))


def test_the_keyboard_reaches_the_ranking_and_escape_works_from_there(show):
    result = samples.small()
    page = show(result)
    token(page, 1).click()
    page.get_by_label("Order").focus()
    for key in ("Tab", "ArrowDown"):
        page.keyboard.press(key)
    second = result.for_span(1).ranking[1]
    assert page.get_by_role("tooltip").inner_text().startswith(result.players[second])
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.dataset.player") == str(second)
    page.keyboard.press("Escape")
    assert_shows(page, result)


def test_every_row_and_class_can_be_chosen_apart(show):
    result = samples.features(200, list("abcdefghij"))
    page = show(result)
    page.get_by_label("Order").select_option("position")
    page.get_by_label("Row", exact=True).select_option(label="row 199")
    np.testing.assert_allclose(numbers(page), np.abs(result.values[:, -10:]).mean(1), atol=0.01)
    assert not page.locator(".ap-base").is_visible()
    page.get_by_label("Output").select_option(label="i")
    np.testing.assert_allclose(numbers(page), result.values[:, -2], atol=0.01)
    assert page.locator(".ap-base").inner_text() == "152.00"
    region = result.subject.feature_values[199][4]
    assert page.locator(".ap-ranking .ap-names").nth(4).text_content() == f"region = {region}"
    page.get_by_label("Row", exact=True).select_option(index=0)
    np.testing.assert_allclose(numbers(page), np.abs(result.values[:, 8::10]).mean(1), atol=0.01)
    assert page.locator(".ap-ranking .ap-names").nth(4).text_content() == "region"


def test_one_row_is_named_beside_the_menu_of_its_outputs(show):
    page = show(samples.features(5, ["no", "yes"]).select(row=3))
    assert page.locator(".ap-showing .ap-controls").inner_text().startswith("row 3")


def test_rows_past_the_limit_still_count_in_the_means(show, monkeypatch):
    monkeypatch.setattr(renderers, "PAGE_CELLS", 7 * 3 * 11)
    result = samples.features(50, ["no", "yes"])
    page = show(result)
    assert "the first 10 of 50 rows" in page.locator(".ap-note").inner_text()
    page.get_by_label("Order").select_option("position")
    np.testing.assert_allclose(numbers(page), result.importance, atol=0.01)
    page.get_by_label("Output").select_option(label="yes")
    page.get_by_label("Row", exact=True).select_option(label="row 9")
    np.testing.assert_allclose(numbers(page), result.values[:, 19], atol=0.01)


@pytest.mark.parametrize("normalizer", ["abs_sum", "min_max"])
def test_a_normalizers_column_follows_the_selection_and_the_output(show, normalizer):
    result = samples.small().normalized(normalizer)
    page = show(result)
    token(page, 1).click()
    chosen = result.for_span(1)
    np.testing.assert_allclose(numbers(page, ".ap-extra"), chosen.values[chosen.ranking], atol=1e-3)
    result = samples.classes().normalized(normalizer)
    page = show(result)
    assert len(numbers(page, ".ap-extra")) == 4
    page.get_by_label("Output").select_option(label="glad")
    page.get_by_label("Order").select_option("position")
    np.testing.assert_allclose(numbers(page, ".ap-extra"), result.values[:, 2], atol=1e-3)


@pytest.mark.parametrize("width", [360, 1280])
def test_long_names_can_be_read_and_never_hide_a_features_value(show, width):
    names = [f"{'the yearly income of the household ' * 4}{at}" for at in range(7)]
    result = evolve(samples.with_pairs(samples.features(1)), players=names)
    page = show(result, viewport={"width": width, "height": 700})
    is_cut = "all => all.some(e => e.scrollWidth > e.clientWidth)"
    assert not page.locator(".ap-suffix, .ap-term .ap-name").evaluate_all(is_cut)
    assert page.locator(".ap-term .ap-name").first.inner_text() in names
    page.locator('[data-row="4"]').hover()
    assert page.get_by_role("tooltip").inner_text().startswith(f"{names[4]} = south")


def test_hatching_has_a_key_wherever_it_is_drawn(show):
    for errors, is_shown in (([0.1, 5], True), ([0.1, 0.1], False)):
        page = show(samples.result_of("ab", [3, 1], np.array(errors)))
        assert page.get_by_text("sign not settled").is_visible() == is_shown


def test_a_span_is_marked_where_it_is_even_if_its_text_repeats(show):
    result = samples.small()
    for span, marked in ((result.for_span("Seine"), [1, 2]), (result.for_span(".", 2), [7])):
        lines = styles(show(span), "text-decoration-line", "[data-part]")
        assert [at for at, line in enumerate(lines) if line == "underline"] == marked


def test_a_contrast_is_never_called_the_whole_answer(show):
    page = show(samples.with_pairs(samples.contrast()))
    assert page.locator(".ap-second [data-part]").all_text_contents() == ["30", " days"]
    token(page, 1).click()
    token(page, 2).click(modifiers=["Shift"])
    assert page.locator(".ap-selection").inner_text() == "“days” against “30”"
    page.get_by_role("button", name="Clear").click()
    assert page.locator(".ap-selection").inner_text() == "the whole contrast"
    assert "whole answer" not in page.locator("main").inner_text()


def test_a_footnote_shows_its_sentence_and_its_source(show):
    result = samples.needle()
    page = show(result)
    assert [each.players for each in result.citations()] == [(70,), (5,), ()]
    claims = [" ".join(x.split()) for x in page.locator(".ap-claim").all_inner_texts()]
    assert claims[1:] == [
        "It rained. 2 Sentence 5 is about the harbour. +3.000",
        "Goodbye. No settled source",
    ]
    page.locator(".ap-marker").nth(1).click()
    assert_shows(page, result.for_span("It rained."))
    assert page.evaluate("document.activeElement.dataset.footnote") == "2"
    assert page.evaluate("document.activeElement.dataset.player") == "5"
