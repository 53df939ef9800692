"""The page in a stock Firefox, which Playwright cannot drive and Mozilla's Marionette can."""

import shutil
import socket

import numpy as np
import pytest

import apportion_report
from report import samples

marionette = pytest.importorskip("marionette_driver.marionette")
from marionette_driver.keys import Keys  # noqa: E402
from marionette_driver.wait import Wait  # noqa: E402


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed.")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    log = str(tmp_path_factory.mktemp("firefox") / "gecko.log")
    client = marionette.Marionette(bin=program, port=port, headless=True, gecko_log=log)
    try:
        client.start_session()
        client.set_window_rect(width=1100, height=900)
        yield client
    finally:
        client.cleanup()


class Page:
    def __init__(self, firefox, path):
        self.firefox = firefox
        firefox.navigate(path.as_uri())

    def one(self, selector):
        return self.firefox.find_element("css selector", selector)

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.firefox.execute_script(script, [selector])

    def drag(self, start, end, offset=0):
        mouse = self.firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(offset, 0, origin=self.one(start)).pointer_down()
        mouse.pointer_move(0, 0, 50, self.one(end)).pointer_up().perform()

    def wait_for(self, result):
        def is_shown(_):
            tints = self.each("[data-player]", "+e.style.getPropertyValue('--v')")
            return np.allclose(tints, result.values / np.abs(result.values).max(), atol=1e-3)

        Wait(self.firefox, timeout=20).until(is_shown)


@pytest.fixture
def show(firefox, tmp_path):
    def open_page(result):
        result.save(tmp_path / "page.html")
        return Page(firefox, tmp_path / "page.html")

    return open_page


def test_the_mouse_and_the_keyboard_select_and_clear(show):
    result = samples.small()
    page = show(result)
    colours = page.each("[data-player]", "getComputedStyle(e).backgroundColor")
    assert len(set(colours)) == 5
    page.drag('[data-part="1"]', '[data-part="2"]')
    page.wait_for(result.for_span("Seine"))
    page.one("[data-row]").send_keys(Keys.ESCAPE)
    page.wait_for(result)
    page.one('[data-part="5"]').send_keys(Keys.ARROW_RIGHT + Keys.ENTER)
    page.wait_for(result.for_span(" long"))
    page.one(".ap-reset").click()
    first = '[data-part="0"]'
    page.drag(first, '[data-part="2"]', offset=-int(page.one(first).rect["width"] / 2 + 3))
    page.wait_for(result.for_span("The Seine"))


@pytest.mark.parametrize("name", ["markup", "rows_and_classes", "table", "tiny", "normalized"])
def test_the_script_redraws_what_python_drew(show, name):
    page = show(samples.SAMPLES[name]())
    rows = ".ap-ranking tr", "[e.textContent, e.querySelector('.ap-bar')?.offsetWidth]"
    before = page.each(*rows)
    assert page.each(".ap-order", "e.dispatchEvent(new Event('change'))")
    assert page.each(*rows) == before
    assert before[1][1] > 100
    assert not page.each("img", "1")


def test_a_long_input_opens_on_its_source_and_a_list_opens_its_reports(show, firefox, tmp_path):
    page = show(samples.needle())
    frame, mark = (page.one(x).rect for x in (".ap-input", '[data-player="70"]'))
    assert frame["y"] < mark["y"] < frame["y"] + frame["height"]
    apportion_report.save_page([samples.small()], tmp_path / "all.html")
    page = Page(firefox, tmp_path / "all.html")
    page.one("summary").click()
    Wait(firefox, timeout=20).until(lambda _: page.each("[data-ready]", "1"))
    page.one('[data-part="1"]').click()
    page.wait_for(samples.small().for_span(1))
