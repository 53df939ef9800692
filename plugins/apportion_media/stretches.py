"""A sound's stretches of time and bands of frequency, and silencing those that are absent."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from apportion import ConfigError, Floats, Masks, Region

from .clips import Split
from .image import rectangle
from .sound import Recording
from .timestamps import Word

MAX_PLAYERS = 4096
_USUAL_SECONDS = (0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 60)
_USUAL_WINDOWS = 32
_CROSSOVER_HERTZ = 40  # a sharper edge would ring for longer than a sound of speech lasts


class Stretch(NamedTuple):
    """From one frame up to another."""

    label: str
    start: int
    end: int


def windows(sound: Recording, seconds: float | None) -> list[Stretch]:
    frames, rate = len(sound.samples), sound.rate
    seconds = seconds or next(s for s in _USUAL_SECONDS if sound.seconds <= s * _USUAL_WINDOWS)
    if seconds * rate < 1 or sound.seconds / seconds > MAX_PLAYERS:
        raise ConfigError(f"Windows of {seconds:g} seconds are too many. Make them longer.")
    starts = (np.arange(np.ceil(sound.seconds / seconds)) * seconds * rate).round().astype(int)
    edges = [*starts[starts < frames].tolist(), frames]
    return [Stretch(f"{_time(a, rate)} to {_time(b, rate)} s", a, b) for a, b in pairwise(edges)]


def words(sound: Recording, spoken: Sequence[Word], margin: float) -> list[Stretch]:
    """Each takes up to `margin` of the pause on either side, since aligners cut words short."""
    if late := [word for word in spoken if word.start > sound.seconds]:
        raise ConfigError(
            f"The word {late[0].text!r} starts at {late[0].start:g} s, and the sound ends at "
            f"{sound.seconds:g} s. Timestamps are in seconds."
        )
    middles = [(min(word.end, after.end) + after.start) / 2 for word, after in pairwise(spoken)]
    bounds = np.maximum.accumulate([0, *middles, sound.seconds]).clip(max=sound.seconds).tolist()
    stretches, waiting = list[Stretch](), list[str]()
    for word, (earliest, latest) in zip(spoken, pairwise(bounds), strict=True):
        start = round(max(word.start - margin, earliest) * sound.rate)
        end = round(min(word.end + margin, latest) * sound.rate)
        # Whisper gives some words no time of their own. Each goes with the next one.
        waiting.append(word.text)
        if start < end:
            stretches.append(Stretch(" ".join(waiting), start, end))
            waiting = []
    if not stretches:
        raise ConfigError("None of the timestamps' words has any length.")
    last = stretches.pop()
    return [*stretches, last._replace(label=" ".join([last.label, *waiting]))]


def band_edges(sound: Recording, count: int, given: Sequence[float]) -> list[float]:
    """From 0 to the highest frequency. Unless they are given, they are even on the mel scale."""
    top = sound.rate / 2
    if given and not all(low < high for low, high in pairwise([0, *given, top])):
        raise ConfigError(f"The edges between bands must rise, and lie between 0 and {top:g} Hz.")
    even = (700 * ((1 + top / 700) ** (np.arange(1, count) / count) - 1)).round()
    return [0, *(given or np.unique(even[(even > 0) & (even < top)]).tolist()), top]


def by_time(sound: Recording, stretches: Sequence[Stretch], fade: float) -> Split:
    def without_absent(mask: Masks) -> Recording:
        samples = sound.samples.copy()
        _silence(samples, stretches, mask, round(fade * sound.rate))
        return sound.with_samples(samples)

    regions = _regions(sound, stretches, [0, sound.rate / 2])
    return Split([each.label for each in stretches], without_absent, sound.medium(regions))


def by_frequency(
    sound: Recording, edges: Sequence[float], seconds: float | None, fade: float
) -> Split:
    """With `seconds`, a player is one band in one window."""
    frames, rate, count = len(sound.samples), sound.rate, len(edges) - 1
    stretches = windows(sound, seconds) if seconds else [Stretch("", 0, frames)]
    if len(stretches) * count > MAX_PLAYERS:
        raise ConfigError(f"These bands and windows make over {MAX_PLAYERS:,} players.")
    # The padding keeps the end from ringing into the start.
    length = fft.next_fast_len(frames + 4 * rate // _CROSSOVER_HERTZ, real=True)
    spectrum = fft.rfft(sound.samples, length, axis=0)
    hertz = fft.rfftfreq(length, 1 / rate)

    def response(bands: Masks) -> Floats:
        """1 inside these bands and 0 outside, with a smooth step across each edge."""
        gain = np.full(len(hertz), bands[0], np.float32)
        for edge, step in zip(edges[1:-1], np.diff(bands.astype(int)).tolist(), strict=True):
            if step:
                low, high = hertz.searchsorted(edge + np.array([-0.5, 0.5]) * _CROSSOVER_HERTZ)
                gain[low:high] += step * _rise((hertz[low:high] - edge) / _CROSSOVER_HERTZ + 0.5)
                gain[high:] += step
        return gain[:, None]

    def without_absent(mask: Masks) -> Recording:
        if mask.all():
            return sound
        # Bands that are present at the same times need only one transform.
        patterns, which = np.unique(mask.reshape(-1, count).T, axis=0, return_inverse=True)
        total = np.zeros(sound.samples.shape, spectrum.real.dtype)
        for at in np.flatnonzero(patterns.any(1)):
            passed = spectrum * response(which == at)
            filtered = fft.irfft(passed, length, axis=0, overwrite_x=True)[:frames]
            _silence(filtered, stretches, patterns[at], round(fade * rate))
            total += filtered
        return sound.with_samples(total)

    bands = [f"{low:,.0f} to {high:,.0f} Hz" for low, high in pairwise(edges)]
    labels = [", ".join(filter(None, [each.label, band])) for each in stretches for band in bands]
    return Split(labels, without_absent, sound.medium(_regions(sound, stretches, edges), True))


def _time(frame: int, rate: int) -> str:
    return f"{round(frame / rate, 3):.7g}"


def _rise(position: Floats) -> Floats:
    """Smoothly from 0 at 0 to 1 at 1."""
    return np.asarray(np.sin(np.pi / 2 * position.clip(0, 1)) ** 2)


def _silence(samples: NDArray[Any], stretches: Sequence[Stretch], mask: Masks, fade: int) -> None:
    """In place. A fade of so many frames lies inside the silence, so what is present is intact."""
    for start, end in _absent(stretches, mask):
        length = min(fade, (end - start) // 4)
        rise = _rise((np.arange(length) + 0.5) / max(length, 1))[:, None]
        fades_out = samples[start : start + length] * rise[::-1] * (start > 0)
        fades_in = samples[end - length : end] * rise * (end < len(samples))
        samples[start:end] = 0
        samples[start : start + length], samples[end - length : end] = fades_out, fades_in


def _absent(stretches: Sequence[Stretch], mask: Masks) -> Iterator[tuple[int, int]]:
    """From where to where each silence lasts. Stretches that touch make one."""
    absent = [each for each, is_present in zip(stretches, mask, strict=True) if not is_present]
    starts, ends = {each.start for each in absent}, {each.end for each in absent}
    return zip(sorted(starts - ends), sorted(ends - starts), strict=True)


def _regions(
    sound: Recording, stretches: Sequence[Stretch], edges: Sequence[float]
) -> list[Region]:
    boxes = (
        rectangle(each.start / sound.rate, low, each.end / sound.rate, high)
        for each in stretches
        for low, high in pairwise(edges)
    )
    return [Region(player, [box]) for player, box in enumerate(boxes)]
