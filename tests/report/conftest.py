import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def browser():
    """Closed after each module, since playwright holds the thread's event loop while it runs."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed.")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result, a file or HTML. A request, script error or console message fails the test."""
    contexts, faults = [], []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    def open_page(content, **options):
        path = tmp_path / f"page{len(contexts)}.html"
        if isinstance(content, Path):
            path = content
        elif isinstance(content, str):
            path.write_text(f'<!doctype html><meta charset="utf-8">{content}', encoding="utf-8")
        else:
            content.save(path)
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.route(lambda url: url != path.as_uri(), refuse)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
