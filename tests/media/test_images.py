"""Pictures in every ordinary form, their segments, and what covers an absent one."""

import json
import struct
import zlib

import numpy as np
import pytest
from matplotlib.path import Path
from PIL import Image
from scipy import ndimage

import apportion
from apportion import ConfigError
from media.clips import decoded, noise, png, split, without


def test_a_sum_of_pixels_is_shared_by_patch_row_by_row():
    pixels = noise(12, 18)
    result = apportion.explain(
        Image.fromarray(pixels),
        {
            "backend": lambda image: np.asarray(image, float).sum(),
            "explanation": {"partitioner": {"kind": "patches", "grid": [2, 3], "fill": 0}},
        },
    )
    assert result.values == pytest.approx(pixels.reshape(2, 6, 3, 6, 3).sum((1, 3, 4)).ravel())
    assert result.players[3] == "row 2, column 1"
    for same in (apportion.Result.from_json(result.to_json()), result):
        [medium] = same.subject.media
        assert (medium.kind, list(medium.size)) == ("image", [18, 12])
        assert np.ptp(medium.regions[5].outlines[0], axis=0).tolist() == [6, 6]


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("RGBA", (0, 0, 255, 0), "png", (255, 255, 255)),
        ("RGBA", (0, 0, 255, 255), "webp", (0, 0, 255)),
        ("LA", (0, 128), "png", (127, 127, 127)),
        ("L", 90, "jpg", (90, 90, 90)),
        ("1", 1, "bmp", (255, 255, 255)),
        ("P", (10, 200, 30), "gif", (10, 200, 30)),
        ("CMYK", (0, 255, 255, 0), "jpg", (255, 0, 0)),
        ("I;16", 257 * 100, "png", (100, 100, 100)),
        ("I;16", 200, "tiff", (1, 1, 1)),
        ("F", 0.5, "tiff", (128, 128, 128)),
    ],
)
def test_files_are_read_as_they_look(tmp_path, mode, colour, suffix, expected):
    Image.new(mode, (16, 8), colour).save(path := tmp_path / f"picture.{suffix}")
    with Image.open(path) as image:
        for source in (path, path.read_bytes(), image):
            assert np.allclose(without(split(source)), np.full((8, 16, 3), expected), atol=2)
    assert without(split(str(path), "patches")).size == (16, 8)


def test_a_transparent_colour_of_a_palette_is_white(tmp_path):
    Image.new("P", (8, 8), (0, 0, 0)).save(path := tmp_path / "a.png", transparency=0)
    assert np.min(without(split(path))) == 255


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noise()).save(path := tmp_path / "a.png", exif=exif)
    assert np.array_equal(without(split(path)), np.rot90(noise(), -1))


@pytest.mark.parametrize(
    "array",
    [
        noise(),
        noise()[..., 0] / 255,
        noise().astype("u2") * 257,
        np.moveaxis(noise() / 50 - 2, 2, 0).astype("f4"),
        np.dstack([noise(), noise()[..., :1]]),
    ],
)
@pytest.mark.parametrize("fill", ["blur", "mean", "grey", 0])
def test_a_function_gets_an_array_as_it_gave_it(array, fill):
    partition = split(array, "patches", grid=2, fill=fill)
    assert np.array_equal(without(partition), array)
    altered = without(partition, 1)
    assert (altered.shape, altered.dtype) == (array.shape, array.dtype)
    changed = altered != array
    changed = changed.any(0 if len(array) == 3 else 2) if array.ndim == 3 else changed
    assert changed[:12, 16:].mean() > 0.9
    assert changed.sum() == changed[:12, 16:].sum()


def test_what_stands_for_an_absent_segment():
    pixels = np.repeat(noise(4, 5), 40, 0).repeat(40, 1)

    def cover(**options):
        return without(split(pixels, "patches", grid=1, **options), 0).astype(float)

    assert np.abs(cover() - ndimage.gaussian_filter(pixels / 1, (20, 20, 0))).mean() < 2
    assert np.allclose(cover(fill="mean"), pixels.mean((0, 1)), atol=0.5)
    assert (cover(fill="#ff8000") == cover(fill=[255, 128, 0])).all()
    for bad in ("blurry", 300, [1, 2]):
        with pytest.raises(ConfigError, match="fill"):
            cover(fill=bad)


def test_superpixels_follow_edges_and_their_outlines_hold_their_pixels():
    rows, columns = np.mgrid[:90, :120]
    disc = np.hypot(rows - 40, columns - 50) < 30
    pixels = np.where(disc[..., None], [220, 30, 30], [30, 30, 200]).astype("u1")
    assert 35 <= len(split(pixels).players) <= 60
    partition = split(pixels, "superpixels", count=12, fill=0)
    assert not without(partition, *range(99)).any()
    for player, [outline] in partition.media[0].regions:
        gone = ~without(partition, player).any(2)
        assert not 0.1 < disc[gone].mean() < 0.9
        inside = Path(outline).contains_points(np.c_[columns.ravel(), rows.ravel()] + 0.5)
        assert np.array_equal(inside.reshape(gone.shape), gone)


def test_a_label_map_of_the_users(tmp_path):
    labels = np.tile(np.repeat([-1, 7, 3, 7], 8), (24, 1))
    partition = split(noise(), "label_map", labels=labels, names={"7": "cat"}, fill=0)
    assert partition.players == ("segment 3", "cat")
    assert np.array_equal(without(partition, 1).any(2), labels != 7)
    assert np.array_equal(without(partition, 0, 1).any(2), labels == -1)
    colours = np.array([[0, 0, 9], [0, 9, 0], [9, 0, 0]], "u1")[(labels + 1) // 4]
    (path := tmp_path / "map.png").write_bytes(png(colours))
    from_file = split(noise(), "label_map", labels=str(path), fill=0)
    assert np.array_equal(without(from_file, 2).any(2), labels != 7)
    with pytest.raises(ConfigError, match=r"image's shape \(24, 32\)"):
        split(noise(), "label_map", labels=labels.T)


@pytest.mark.parametrize("side", [9_000, 12_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(side):
    data = bytearray(png(noise()))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(ConfigError, match="too large"):
        split(bytes(data))


@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        (png(noise())[:900], "auto", "as an image: .*truncated"),
        (b"plain text", "auto", "as an image, .* or as sound"),
        ("no/such.png", "patches", "Cannot read no/such.png"),
        (np.zeros((9, 9, 9)), "auto", "1, 3 or 4 channels"),
        (np.full((9, 9), np.nan), "auto", "not finite"),
        (noise(3, 3), "patches", "finer"),
        (noise(), "words", "an image alone"),
        ([{"role": "user", "content": "Hello"}], "patches", "needs an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(source, kind, message):
    with pytest.raises(ConfigError, match=message):
        split(source, kind)


def test_the_store_keeps_hashes_and_serves_a_second_run(home):
    backend = {"kind": "function", "function": np.std, "fingerprint": "spread", "repeats": 0}
    config = {"backend": backend, "explanation": {"partitioner": {"kind": "patches", "grid": 3}}}
    first, second, other = (apportion.explain(noise(96, 96, seed), config) for seed in (0, 0, 1))
    assert [each.metrics.executed for each in (first, second, other)] == [256, 0, 256]
    assert sum(file.stat().st_size for file in home.iterdir()) < 256 * noise(96, 96).nbytes / 10
    again = apportion.reanalyse(first.manifest["run"], aggregator="banzhaf")
    assert json.dumps(again.subject.media) == json.dumps(first.subject.media)


def test_large_pictures_are_rendered_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr("apportion_media.together._BYTES_AT_ONCE", 5 * noise().nbytes)
    sizes = []

    class Backend:
        def evaluate(self, inputs):
            sizes.append(len(inputs))
            return list(map(np.std, inputs))

    settings = {"partitioner": {"kind": "patches", "grid": 2}}
    apportion.explain(noise(), {"backend": Backend(), "explanation": settings})
    assert max(sizes) == 5


@pytest.mark.parametrize("shape", [(3, 20_000), (70_000, 30)])
def test_a_very_thin_picture(shape):
    partition = split(np.zeros((*shape, 3), "u1"), "superpixels", count=4)
    assert decoded(without(partition, form="prompt")[0]["content"][0]).shape[:2] == shape
