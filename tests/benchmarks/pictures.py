"""Remakes the pictures in docs/images from real runs.

Needs the project's `dev` environment, `chromium` on the path, and the demo's model.
"""

import io
import shutil
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import apportion
import apportion_report as plots
from apportion_tabular import explain_features

DOCS = Path(__file__).parents[2] / "docs"


def save_small(png, name):
    image = Image.open(io.BytesIO(png)).convert("RGB")
    path = DOCS / "images" / name
    image.save(path, optimize=True)
    print(f"Wrote {path}")


def screenshot(result):
    """The page down to the sixth row of its ranking."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        path = Path(folder, "report.html")
        result.save(path)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 960, "height": 760}, device_scale_factor=1.5)
        page.goto(path.as_uri())
        height = page.locator("[data-row]").nth(6).bounding_box()["y"]
        clip = {"x": 0, "y": 0, "width": 960, "height": height}
        return page.screenshot(clip=clip, full_page=True)


def gallery(answer):
    rows, target = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    predict = GradientBoostingRegressor(random_state=0).fit(rows, target).predict
    background = rows[::20]
    patient = explain_features(predict, rows[:1], background, order=2)
    sampled = explain_features(
        lambda table: predict(table), rows[:1], background, estimator="mc", budget=120, trace=True
    )
    figure = Figure(figsize=(14, 11), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.15, h_pad=0.08)
    panels = (
        (plots.bars, sampled),
        (plots.waterfall, patient),
        (plots.heatmap, answer),
        (plots.interactions, patient),
        (plots.beeswarm, explain_features(predict, rows, background)),
        (plots.convergence, sampled),
    )
    for (plot, result), panel in zip(panels, figure.subfigures(3, 2).flat, strict=True):
        panel.suptitle(plot.__name__, fontweight="bold")
        plot(result, panel.add_subplot())
    figure.savefig(file := io.BytesIO(), dpi=100)
    return file.getvalue()


def main():
    prompt = apportion.read_text(DOCS / "examples" / "demo.txt").rstrip("\n")
    answer = apportion.explain(prompt, DOCS / "examples" / "demo.yaml", progress=True)
    save_small(screenshot(answer), "report.png")
    save_small(gallery(answer), "plots.png")


if __name__ == "__main__":
    main()
