"""A sound: reading it from any ordinary form, and giving it to each kind of backend."""

import io
from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import soundfile
from attrs import evolve, frozen
from numpy.typing import NDArray

from apportion import ConfigError, Medium, Region

from .drawing import spectrogram, waveform
from .files import is_file, name_of, opened
from .image import rectangle

MAX_SECONDS = 1200
MAX_SAMPLES = 120_000_000
_MOST_CHANNELS = 8


class Sound(np.ndarray):
    """What a function gets for a file: an array of samples that knows its `sampling_rate`."""

    sampling_rate: int | None = None

    def __array_finalize__(self, source: Any) -> None:
        self.sampling_rate = getattr(source, "sampling_rate", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __reduce__(self) -> Any:
        return _sound, (np.asarray(self), self.sampling_rate)


def _sound(samples: NDArray[Any], rate: int | None) -> Sound:
    sound = samples.view(Sound)
    sound.sampling_rate = rate
    return sound


@frozen(eq=False)
class Recording:
    samples: NDArray[Any]
    """Shape (frames, channels), in the type that was given."""
    rate: int
    layout: str = "tc"
    """The axes of the user's array: "t", "tc" or "ct"."""

    @classmethod
    def read(cls, given: Any, fetch: bool) -> Self:
        if is_file(given):
            given = _read_file(given, fetch)
        if isinstance(given, Mapping) and "array" in given:
            given = given["array"], given.get("sampling_rate")
        if isinstance(given, tuple) and len(given) == 2:
            # scipy's reader and Gradio put the rate first.
            given, own = given[::-1] if isinstance(given[0], Real) else given
        else:
            own = getattr(given, "sampling_rate", None)
        array = np.asarray(given)
        is_sound = array.ndim == 1 or (array.ndim == 2 and min(array.shape) <= _MOST_CHANNELS)
        if not is_sound or array.dtype.kind not in "if":
            raise ConfigError(
                "A sound is a file, or an array of floats or signed integers with up to "
                f"{_MOST_CHANNELS} channels. This has the shape {array.shape} and the type "
                f"{array.dtype}."
            )
        if not isinstance(own, Real) or not float(own) >= 1:
            raise ConfigError("An array of samples needs its rate: give the pair (samples, rate).")
        if not array.size or not np.isfinite(array).all():
            raise ConfigError("The sound is empty, or has samples that are not finite.")
        layout = "t" if array.ndim == 1 else "ct" if len(array) < array.shape[1] else "tc"
        samples = array.T if layout == "ct" else array.reshape(len(array), -1)
        _check_length(len(samples), samples.shape[1], int(float(own)))
        return cls(samples, int(float(own)), layout)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def nbytes(self) -> int:
        return self.samples.nbytes

    def with_samples(self, samples: NDArray[Any]) -> Self:
        if (dtype := self.samples.dtype).kind == "i" and samples.dtype != dtype:
            samples = samples.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return evolve(self, samples=samples.astype(dtype, copy=False))

    def for_function(self) -> Sound:
        samples = {"t": self.samples[:, 0], "tc": self.samples, "ct": self.samples.T}[self.layout]
        return _sound(samples.copy(), self.rate)

    def for_model(self) -> dict[str, Any]:
        return {"type": "audio", "audio": self._mono(), "sampling_rate": self.rate}

    def as_file(self) -> tuple[str, bytes]:
        file = io.BytesIO()
        soundfile.write(file, self._floats(), self.rate, "PCM_16", format="WAV")
        return "audio/wav", file.getvalue()

    def whole(self) -> Medium:
        return self.medium([Region(0, [rectangle(0, 0, self.seconds, self.rate / 2)])])

    def medium(self, regions: list[Region], by_frequency: bool = False) -> Medium:
        size = self.seconds, self.rate / 2
        if by_frequency:
            return Medium("audio", "spectrogram", size, spectrogram(self._mono()), regions)
        return Medium("audio", "waveform", size, waveform(self._mono()), regions)

    def _floats(self) -> NDArray[np.float32]:
        if (dtype := self.samples.dtype).kind == "f":
            return self.samples.astype(np.float32, copy=False)
        return self.samples.astype(np.float32) / -np.float32(np.iinfo(dtype).min)

    def _mono(self) -> NDArray[np.float32]:
        # A mean along so short an axis takes ten times as long.
        channels = self.samples.shape[1]
        return self._floats() @ np.full(channels, 1 / channels, np.float32)


def _read_file(given: Any, fetch: bool) -> tuple[NDArray[Any], int]:
    with opened(given, fetch) as file:
        try:
            with soundfile.SoundFile(file) as sound:
                _check_length(sound.frames, sound.channels, sound.samplerate)
                return sound.read(dtype="float32"), sound.samplerate
        except soundfile.LibsndfileError as error:
            raise ConfigError(
                f"Cannot read {name_of(given)} as WAV, FLAC, MP3 or OGG: {error.error_string}"
            ) from error


def _check_length(frames: int, channels: int, rate: int) -> None:
    if frames > MAX_SECONDS * rate or frames * channels > MAX_SAMPLES:
        raise ConfigError(
            f"The sound is too long: {frames / rate:,.0f} seconds, in {frames * channels:,} "
            f"samples. The limits are {MAX_SECONDS:,} and {MAX_SAMPLES:,}. Cut it."
        )
