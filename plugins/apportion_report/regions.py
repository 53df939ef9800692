"""Players that lie in pictures and sounds: their outlines for the page, and modalities' shares."""

from typing import NamedTuple

import numpy as np

from apportion import Floats, Medium, Result

_BOX = 1000
_MOST_TICKS = 8


class Figure(NamedTuple):
    medium: Medium
    aspect: float
    paths: list[tuple[int, str]]
    """Each player's, in a box of 1000 by 1000."""
    ticks: list[tuple[float, str]]
    """Along a sound: a percentage of its length, and the time there."""


def aspect_of(medium: Medium) -> float:
    """Width over height."""
    return {"waveform": 5, "spectrogram": 2.5}.get(medium.kind) or medium.size[0] / medium.size[1]


def figure(medium: Medium) -> Figure:
    is_image, paths = medium.kind == "image", []
    for player, outlines in medium.regions:
        rings = (np.array(ring, float) * _BOX / medium.size for ring in outlines)
        upright = (ring if is_image else (0, _BOX) + ring * (1, -1) for ring in rings)
        points = (" ".join(f"{number:g}" for number in ring.round(1).flat) for ring in upright)
        paths.append((int(player), "".join(f"M{each}Z" for each in points)))
    return Figure(medium, aspect_of(medium), paths, [] if is_image else _ticks(medium.size[0]))


def _ticks(seconds: float) -> list[tuple[float, str]]:
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(seconds / _MOST_TICKS))
    times = np.arange(0, 0.95 * seconds, steps[steps * _MOST_TICKS >= seconds][0])
    return [(round(100 * time / seconds, 2), f"{time:g} s") for time in times]


def modalities(result: Result) -> dict[str, list[int]]:
    """The players of text, of images and of sound, if there are several of these."""
    found: dict[str, list[int]] = {}
    for medium in result.subject.media:
        name = "image" if medium.kind == "image" else "audio"
        found.setdefault(name, []).extend(region.player for region in medium.regions)
    named = {union.name: list(union.members) for union in result.unions if union.parent is None}
    # A part that was not read, such as an address, has no picture. Its union still holds it.
    found |= {name: named[name] for name in ("image", "audio") if found and name in named}
    text = sorted(set(range(len(result.players))).difference(*found.values()))
    found = {"text": text, **found} if text else found
    return found if len(found) > 1 else {}


def shares(members: dict[str, list[int]], values: Floats) -> list[tuple[str, float, float]]:
    """Each modality's total, and its share of the totals' sizes. report.js matches it."""
    totals = {name: float(values[players].sum()) for name, players in members.items()}
    size = sum(map(abs, totals.values())) or 1
    return [(name, total, abs(total) / size) for name, total in totals.items()]
