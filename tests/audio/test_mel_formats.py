import numpy as np
import pytest
import soxr

from tests.helpers import vowel
from tests.reference_mels import CONVENTIONS, reference_mels
from wavenet.audio.mel import log_mels
from wavenet.config.mel_formats import MEL_FORMATS
from wavenet.features.mel_conversion import MelConversion
from wavenet.features.pitch import pitch_from_mels

pytestmark = [pytest.mark.tf1, pytest.mark.parametrize("name", CONVENTIONS)]
HIFIGAN = MEL_FORMATS["hifigan"]


def syllables(rate):
    """The same second of sound at any rate."""
    audio = vowel(48000, 180, 48000) * np.sin(np.linspace(0.3, 3 * np.pi, 48000)) ** 2
    return soxr.resample(audio, 48000, rate).astype(np.float32)


@pytest.mark.parametrize("samples", [700, 5120, 70_001])
def test_each_format_is_its_tools_in_any_blocks(name, samples):
    audio = np.random.RandomState(0).normal(0, 0.1, samples).astype(np.float32)
    audio[samples // 2 : samples // 2 + 3000] = 0
    mels = log_mels([audio], MEL_FORMATS[name])
    np.testing.assert_allclose(mels, reference_mels(audio, name).T, atol=2e-3)
    np.testing.assert_array_equal(log_mels(np.array_split(audio, 13), MEL_FORMATS[name]), mels)


def test_pitch_is_read_from_each_format(name):
    settings = MEL_FORMATS[name]
    mels = log_mels([vowel(8000, 140, settings.sample_rate)], settings)
    assert np.median(pitch_from_mels(mels, settings).hertz) == pytest.approx(140, rel=0.02)


def test_conversion_keeps_duration_level_and_timing(name):
    given = reference_mels(syllables(CONVENTIONS[name].rate), name).T
    conversion = MelConversion(MEL_FORMATS[name], HIFIGAN)
    converted = np.vstack(list(conversion.convert_blocks([given])))
    assert abs(len(converted) * 256 / 22050 - 1) <= CONVENTIONS[name].hop / CONVENTIONS[name].rate

    wanted = log_mels([syllables(22050)], HIFIGAN)[:80]
    powers = [np.exp(2 * mels).sum(axis=1) for mels in (converted[:80], wanted)]
    assert abs(10 * np.log10(powers[0].sum() / powers[1].sum())) < 1
    middles = [np.average(np.arange(25), weights=each[:25]) for each in powers]
    assert middles[0] == pytest.approx(middles[1], abs=0.1)
    assert np.abs(converted[:80] - wanted)[:, 2:].mean() < 0.35

    one_by_one = np.vstack(list(conversion.convert_blocks(given[:, None])))
    np.testing.assert_array_equal(one_by_one, converted)
