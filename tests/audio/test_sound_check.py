"""The sound check, on signals whose truth is known and on real recordings."""

import numpy as np
import pytest

from tests.helpers import vowel
from wavenet.audio.decode import read_audio
from wavenet.audio.sound_check import SoundCheck, measure_sound
from wavenet.generation.watching import watched

RATE = 16_000


def speech(hertz=200, rate=RATE):
    """Syllables of 0.28 s, with pauses of 0.12 s."""
    syllable = np.append(vowel(rate * 28 // 100, hertz, rate), np.zeros(rate * 12 // 100))
    return np.tile(syllable, 8)


def noise(samples):
    return np.random.RandomState(0).normal(0, 0.05, samples)


@pytest.mark.parametrize("hertz, rate", [(80, 8_000), (125, 16_000), (200, 48_000)])
def test_it_measures_level_quiet_and_pitch_at_any_rate(hertz, rate):
    audio = speech(hertz, rate)
    sound = measure_sound([audio], rate)
    assert sound.level == pytest.approx(20 * np.log10(audio.std()), abs=0.1)
    assert (sound.quiet_share, sound.voiced_share) == pytest.approx((0.3, 0.7))
    assert sound.pitch_median == pytest.approx(hertz, rel=0.02)


@pytest.mark.parametrize(
    "audio, verdict",
    [
        (speech(210) / 3, "voice"),
        (speech() * 12, "noise"),
        (speech() / 100, "silence"),
        (np.zeros(RATE), "silence"),
        (np.full(RATE, 0.3), "silence"),
        (np.zeros(1), "silence"),
        (noise(RATE), "hiss"),
        (np.cumsum(noise(RATE)) / 10, "hiss"),  # Rumble has no pitch.
        (np.tile(vowel(640), 50), "drone"),
        (np.sign(speech()) * np.sin(np.arange(51_200) * np.pi / 2) / 10, "noise"),
    ],
)
def test_verdicts(audio, verdict):
    check = SoundCheck(measure_sound([audio], RATE), measure_sound([speech()], RATE))
    assert check.verdict == verdict and check.passes == (verdict == "voice")


def test_noise_passes_where_the_recordings_are_noise():
    first, second = (measure_sound([half], RATE) for half in noise(2 * RATE).reshape(2, -1))
    assert SoundCheck(first, second).made == "sound like the recordings"


@pytest.mark.parametrize("corpus", ["ljspeech", "kathleen", "vctk", "digits", "piano"])
def test_recordings_pass_and_noise_with_their_spectrum_is_hiss(real_data, corpus):
    paths = [p for p in (real_data / "audio" / corpus).rglob("*") if p.suffix in (".wav", ".flac")]
    paths = sorted(paths)[:: len(paths) // (100 if corpus == "digits" else 8) + 1]
    clips = [read_audio(path, RATE)[: 10 * RATE] for path in paths]
    recorded = measure_sound(clips[::2], RATE)
    assert SoundCheck(measure_sound(clips[1::2], RATE), recorded).passes

    bands = np.array_split(np.abs(np.fft.rfft(np.concatenate(clips))) ** 2, 8)
    shape = np.concatenate([np.full(len(band), band.mean() ** 0.5) for band in bands])
    hiss = np.fft.irfft(shape * np.exp(2j * np.pi * np.random.RandomState(0).rand(len(shape))))
    assert SoundCheck(measure_sound([hiss], RATE), recorded).verdict == "hiss"


def test_generation_is_watched_for_silence_and_for_being_stuck(caplog):
    rows = np.stack([speech(), speech() / 1000, np.tile(vowel(640), 80)]).astype(np.float32)
    blocks = np.array_split(rows, 7, axis=1)
    passed_on = watched(blocks, list("abc"), RATE, prime=np.zeros(0))
    np.testing.assert_array_equal(np.hstack(list(passed_on)), rows)
    list(watched([rows[1:2]], ["continued"], RATE, prime=rows[1]))
    silent, stuck = caplog.messages
    assert "of b are nearly silent" in silent and "of c are stuck" in stuck
