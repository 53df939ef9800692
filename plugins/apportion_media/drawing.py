"""Pictures of a sound, in a grey that shows on light and dark pages."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .image import as_preview

_WIDTH, _HEIGHT, _GREY = 1200, 256, 112
_RANGE_DECIBELS = 70

type Samples = NDArray[np.float32]


def waveform(samples: Samples) -> str:
    starts = np.arange(_WIDTH) * len(samples) // _WIDTH
    extremes = np.array([each.reduceat(samples, starts) for each in (np.minimum, np.maximum)])
    low, high = extremes / (np.abs(extremes).max() or 1.0)
    levels, step = np.linspace(1.05, -1.05, _HEIGHT)[:, None], 2 / _HEIGHT
    return _drawn(((low - step <= levels) & (levels <= high + step)).astype(float), lossless=True)


def spectrogram(samples: Samples) -> str:
    window = np.hanning(2 * _HEIGHT)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, _HEIGHT), len(window))
    columns = frames[np.arange(_WIDTH) * len(samples) // _WIDTH]
    decibels = 20 * np.log10(np.abs(np.fft.rfft(columns * window)) + 1e-12)
    loudness = 1 + (decibels - max(decibels.max(), -120)) / _RANGE_DECIBELS
    return _drawn((16 * loudness.clip(0, 1).T[::-1]).round() / 16, lossless=False)


def _drawn(opacity: NDArray[np.float64], lossless: bool) -> str:
    layers = np.stack([np.full(opacity.shape, _GREY), 255 * opacity], -1).astype(np.uint8)
    return as_preview(Image.fromarray(layers).convert("RGBA"), lossless)
