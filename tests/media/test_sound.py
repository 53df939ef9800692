"""Sounds in every ordinary form, and silencing their windows, bands and words."""

import json
import pickle

import numpy as np
import pytest
import soundfile
from openai.types.audio import TranscriptionVerbose

import apportion
from apportion import ConfigError
from media.clips import RATE, decoded, split, tone, without


def energy(samples):
    return float((np.asarray(samples, float) ** 2).sum())


def test_energy_is_found_in_its_window():
    samples = np.concatenate([0 * tone(), tone(), 0 * tone(seconds=1.5)])
    settings = {"partitioner": {"kind": "windows", "seconds": 1}}
    result = apportion.explain((samples, RATE), {"backend": energy, "explanation": settings})
    assert result.players == ("0 to 1 s", "1 to 2 s", "2 to 3 s", "3 to 3.5 s")
    assert result.values / energy(samples) == pytest.approx([0, 1, 0, 0], abs=0.005)


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg"])
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (44100, 2)])
def test_files_keep_their_rate_and_channels(tmp_path, suffix, rate, channels):
    samples = np.column_stack([tone(rate=rate)] * channels).squeeze()
    soundfile.write(path := tmp_path / f"sound.{suffix}", samples, rate)
    partition = split(path)
    assert len(partition.players) == 10
    heard = pickle.loads(pickle.dumps(without(partition, 0, 1)))
    assert (heard.shape, heard.sampling_rate) == (samples.shape, rate)
    assert energy(heard) / energy(samples) == pytest.approx(0.8, abs=0.05)


def test_arrays_keep_their_type_and_layout():
    integers = (np.stack([tone(), tone(600)]) * 2**15).astype("i2")
    for source in ((integers, RATE), (RATE, integers), {"array": integers, "sampling_rate": RATE}):
        heard = without(split(source), 9)
        assert heard.dtype == integers.dtype
        assert np.array_equal(heard[:, :7200], integers[:, :7200])
        assert not heard[:, 7280:].any()


def test_silence_has_fades_and_what_is_present_is_untouched():
    heard = without(split((np.ones(RATE), RATE), "windows", seconds=0.25), 1, 2)
    assert (heard[:2000] == 1).all() and (heard[6000:] == 1).all()
    assert not heard[2080:5920].any()
    assert np.abs(np.diff(heard)).max() < 0.025


def test_bands_part_two_tones():
    low, high = tone(300), tone(2000)
    partition = split((low + high, RATE), "bands", edges=[1000])
    assert partition.players == ("0 to 1,000 Hz", "1,000 to 4,000 Hz")
    assert energy(without(partition, 0) - high) < energy(high) / 1000
    assert not without(partition, 0, 1).any()
    tiles = split((low + high, RATE), "bands", edges=[1000], seconds=0.5)
    assert tiles.players[1] == "0 to 0.5 s, 1,000 to 4,000 Hz"
    assert energy(without(tiles, 1) - low - high * (np.arange(RATE) >= 4000)) < energy(high) / 100


TIMES = [("one", 0.2, 0.4), ("two", 0.45, 0.6)]


@pytest.mark.parametrize(
    "timestamps",
    [
        TIMES,
        {"segments": [{"words": [{"word": f" {w}", "start": a, "end": b} for w, a, b in TIMES]}]},
        {"text": "one two", "chunks": [{"text": w, "timestamp": (a, b)} for w, a, b in TIMES]},
    ],
)
def test_words_take_their_own_time_and_some_of_the_pause(timestamps, tmp_path):
    (path := tmp_path / "words.json").write_text(json.dumps(timestamps))
    for kind, given in (("words", timestamps), ("spoken_words", path)):
        partition = split((np.ones(RATE), RATE), kind, timestamps=given)
        assert partition.players == ("one", "two")
        for player, expected in enumerate([(0.1, 0.425), (0.425, 0.7)]):
            changed = np.flatnonzero(without(partition, player) < 1) / RATE
            assert changed[[0, -1]] == pytest.approx(expected, abs=0.001)


def test_a_word_of_no_length_goes_with_its_neighbour():
    times = [("It", 0, 0.3), ("is", 0.3, 0.3), ("late", 0.3, 1), ("now", 1, 1)]
    words = [{"word": word, "start": start, "end": end} for word, start, end in times]
    reply = TranscriptionVerbose(duration=1, language="en", text="It is late now", words=words)
    partition = split((np.ones(RATE), RATE), "spoken_words", timestamps=reply, fade=0)
    assert partition.players == ("It", "is late now")
    assert without(partition, 1).sum() == 0.3 * RATE


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (tone(), {}, "needs its rate"),
        ((tone()[:0], RATE), {}, "empty"),
        ((tone(), 2), {}, "too long"),
        (b"RIFF", {"kind": "windows"}, "as WAV, FLAC"),
        ((tone(), RATE), {"kind": "windows", "seconds": 1e-6}, "too many"),
        ((tone(), RATE), {"kind": "bands", "edges": [5000]}, "between 0 and 4000"),
        ((tone(), RATE), {"kind": "words", "timestamps": [("a", 200, 400)]}, "in seconds"),
        ((tone(), RATE), {"kind": "words", "timestamps": TIMES[::-1]}, "in order"),
        ((tone(), RATE), {"kind": "words", "timestamps": [{"word": "2014"}]}, "must be like.*2014"),
        ((tone(), RATE), {"kind": "words", "timestamps": {"segments": [{}]}}, "lists no word"),
    ],
)
def test_bad_input_is_named(source, options, message):
    with pytest.raises(ConfigError, match=message):
        split(source, **options)


def test_a_sound_that_is_too_loud_is_clipped_for_a_server():
    [message] = without(split((np.tile([1.5, -1.5], RATE), RATE)), form="prompt")
    assert decoded(message["content"][0])[:2] == pytest.approx([1, -1], abs=0.001)
