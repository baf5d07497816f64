"""The vocoder that has no network."""

import numpy as np
import pytest

from tests.helpers import vowel
from wavenet.audio.mel import log_mels
from wavenet.audio.sound_check import measure_sound
from wavenet.config.mel_formats import MEL_FORMATS
from wavenet.config.params_file import read_params
from wavenet.features.pulses import Pulses

pytestmark = pytest.mark.tf1
FORMATS = {**MEL_FORMATS, "piano": read_params("piano").params.mel_settings}


def copy_of(audio, hertz, settings, passes=12):
    mels = log_mels([audio], settings)
    log_pitch = np.full(len(mels), np.log(hertz))
    copy = Pulses(settings).audio(mels, log_pitch, passes, np.random.default_rng(0))
    assert copy.dtype == np.float32 and len(copy) == len(mels) * settings.hop
    errors = settings.natural_logarithms(log_mels([copy], settings)[: len(mels)] - mels)
    return copy, np.abs(errors[4:-4]).mean()


@pytest.mark.parametrize("hertz", [65, 230])
@pytest.mark.parametrize("name", FORMATS)
def test_a_vowel_keeps_its_pitch_and_level_and_refinement_brings_its_mels(name, hertz):
    rate = FORMATS[name].sample_rate
    hertz = max(hertz, FORMATS[name].lowest + 10)  # The mels say nothing of what is lower.
    audio = vowel(rate, hertz, rate)
    copy, error = copy_of(audio, hertz, FORMATS[name])
    assert measure_sound([copy], rate).pitch_median == pytest.approx(hertz, rel=0.02)
    assert copy.std() == pytest.approx(audio.std(), rel=0.2)
    assert error < min(0.2, copy_of(audio, hertz, FORMATS[name], passes=0)[1] / 2)


def test_a_hiss_gets_no_pitch():
    hiss = np.diff(np.random.default_rng(1).normal(0, 0.02, 22_051))
    assert measure_sound([copy_of(hiss, 120, FORMATS["hifigan"])[0]], 22_050).voiced_share == 0
