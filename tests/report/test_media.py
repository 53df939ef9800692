"""Values over pictures and sounds, on the page and in plots."""

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import apportion
import apportion_report
from apportion_report.plots.canvas import LOWERS, RAISES
from media.clips import RATE, asking, noise, tone


class Senses:
    """Says "cat" for the picture's top right, and "purrs" for the sound's last quarter."""

    def prepare(self, task):
        def reply(chat):
            image, audio = (np.asarray(part[part["type"]]) for part in chat[0]["content"][:2])
            said = len(chat[0]["content"]) > 2
            return [3.0 * image[0, -1].any() - image[-1, 0].any(), said + 2.0 * audio[-500:].any()]

        return apportion.Evaluator(
            lambda chats: list(map(reply, chats)), answer="cat purrs", parts=["cat", " purrs"]
        )


@pytest.fixture
def result():
    chat = asking({"type": "image", "image": noise()}, {"type": "audio", "audio": (tone(), RATE)})
    chat[0]["content"].append({"type": "text", "text": "What?"})
    partitioner = {"kind": "media", "image": {"kind": "patches", "grid": 2, "fill": 0}}
    partitioner["audio"] = {"kind": "windows", "seconds": 0.25}
    settings = {"partitioner": partitioner, "estimator": "exact"}
    made = apportion.explain(chat, {"backend": Senses(), "explanation": settings})
    return apportion.Result.from_json(made.to_json())


def strength_at(page, figure, x, y):
    """Of the region under the pointer, at these shares of the figure's width and height."""
    drawing = page.locator(".ap-figure svg").nth(figure)
    box = drawing.bounding_box()
    drawing.hover(position={"x": x * box["width"], "y": y * box["height"]})
    return float(page.locator("path.ap-lit").evaluate("e => e.style.getPropertyValue('--v')"))


def test_selecting_a_word_shows_its_region_or_its_moment(result, show):
    page = show(result)
    before = page.locator(".ap-shares").inner_text()
    assert " ".join(before.split()) == "text +1.000 (20%) image +2.000 (40%) audio +2.000 (40%)"
    for word, seen, heard, share in ((0, 1, 0, "image +2.000 (100%)"), (1, 0, 1, "(67%)")):
        page.click(f'[data-part="{word}"]')
        assert strength_at(page, 0, 0.75, 0.25) == seen
        assert strength_at(page, 1, 0.9, 0.5) == heard
        assert strength_at(page, 0, 0.25, 0.25) == strength_at(page, 1, 0.1, 0.5) == 0
        assert share in page.locator(".ap-shares").inner_text()
    page.click(".ap-reset")
    assert page.locator(".ap-shares").inner_text() == before
    page.locator(".ap-figure path").first.focus()
    page.keyboard.press("ArrowRight")
    assert page.locator(".ap-tip .ap-name").inner_text() == "image, row 1, column 2"


def test_the_plot_tints_each_region_where_it_lies(result):
    ax = apportion_report.overlay(result.for_span("cat"), Figure().add_subplot())
    picture, sound = ax.child_axes[:2]
    for point, colour in (((30, 2), RAISES), ((2, 22), LOWERS)):
        [patch] = (each for each in picture.patches if each.get_path().contains_point(point))
        assert to_hex(patch.get_facecolor()) == colour and patch.get_facecolor()[3] > 0.2
    assert picture.get_ylim() == (24, 0) and sound.get_xlim() == (0, 1)
    assert "image 100%" in ax.get_title("left")


def test_a_picture_alone_is_saved_as_its_overlay(tmp_path):
    settings = {"partitioner": {"kind": "patches", "grid": 2}}
    result = apportion.explain(noise(), {"backend": np.std, "explanation": settings})
    result.save(tmp_path / "default.png")
    result.save(tmp_path / "overlay.png", "overlay")
    assert (tmp_path / "default.png").read_bytes() == (tmp_path / "overlay.png").read_bytes()
    with pytest.raises(apportion.ConfigError, match="no picture"):
        apportion.attribute(len, 2).save(tmp_path / "none.png", "overlay")
