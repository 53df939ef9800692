"""Saved notebooks in a real JupyterLab, which sanitises those that it does not trust."""

import json
import os
import subprocess
import sys
import time

import pytest

from report import samples

nbformat = pytest.importorskip("nbformat")
NO_DIALOGS = {
    "notebook-extension/tracker": {"autoStartDefaultKernel": True},
    "apputils-extension/notification": {"fetchNews": "false"},
}
RESULTS = [samples.features(20, ["no", "yes"]), samples.needle(), samples.marked_up()]


@pytest.fixture(scope="module")
def open_notebook(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jupyter")
    names = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    environment = os.environ | dict.fromkeys(names, str(folder))
    for name in ("saved", "trusted"):
        outputs = [
            nbformat.v4.new_output("display_data", {"text/html": result._repr_html_()})
            for result in RESULTS
        ]
        cell = nbformat.v4.new_code_cell(name, outputs=outputs)
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), folder / f"{name}.ipynb")
    for name, settings in NO_DIALOGS.items():
        path = folder / f"lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))
    sign = [
        sys.executable,
        "-c",
        "from nbformat.sign import TrustNotebookApp as A; A.launch_instance()",
    ]
    subprocess.run([*sign, "trusted.ipynb"], cwd=folder, env=environment, check=True)
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += ["--port=0", "--LabApp.extension_manager=readonly", "--LabApp.news_url=None"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            address = folder / f"jpserver-{server.pid}.json"
            while not (address.exists() and address.stat().st_size):
                assert server.poll() is None
                time.sleep(0.1)
            lab, page = json.loads(address.read_text()), browser.new_page()
            page.set_default_timeout(120_000)

            def open_named(name):
                page.goto(f"{lab['url']}doc/tree/{name}.ipynb?token={lab['token']}")
                reports = page.locator(".jp-Notebook:visible .apportion")
                reports.nth(len(RESULTS) - 1).wait_for()
                return page, reports.all()

            yield open_named
        finally:
            server.terminate()


def test_a_notebook_that_is_not_trusted_has_true_text_and_no_controls(open_notebook):
    page, (rows, needle, _) = open_notebook("saved")
    assert not page.locator(".apportion[data-ready], .jp-OutputArea style").count()
    assert not page.locator(".apportion :is(select, option, button, input)").count()
    text = rows.inner_text()
    assert "Values for all rows, all outputs" in text
    assert "Calls paid for: 241\n" in text
    assert not any(words in text for words in ("Baseline", "A dot", "Lines are", "Show more"))
    best = RESULTS[0].ranking[0]
    cells = rows.locator("tr").nth(1).inner_text().split()
    assert cells == [
        *RESULTS[0].players[best].split(),
        f"{RESULTS[0].importance[best]:.2f}",
        "0.80",
    ]
    text = needle.inner_text()
    assert not any(words in text for words in ("Click", "Means of", "Clear"))
    assert "[1] Sentence 70 is about the harbour." in text
    source = needle.locator(".ap-input span").nth(70)
    assert source.evaluate("e => getComputedStyle(e).backgroundColor").startswith("rgba(232")
    assert page.evaluate("window.ran") is None


def test_a_trusted_notebook_has_working_reports(open_notebook):
    page, (rows, needle, _) = open_notebook("trusted")
    rows.get_by_label("Row", exact=True).select_option(label="row 3")
    rows.get_by_label("Output").select_option(label="yes")
    assert rows.locator(".ap-base").inner_text() == "152.00"
    assert rows.locator(".ap-bar").first.bounding_box()["width"] > 50
    assert needle.locator(".ap-input").evaluate("e => e.scrollTop") > 0
    needle.locator('[data-part="1"]').click()
    assert needle.locator(".ap-selection").inner_text() == "“harbour”"
    needle.locator(".ap-title").click()
    page.keyboard.press("Escape")
    assert needle.locator(".ap-selection").inner_text() == "the whole answer"
    assert page.evaluate("window.ran") is None
