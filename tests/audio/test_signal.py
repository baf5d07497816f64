"""Mels, linear prediction and pitch."""

import numpy as np
import pytest
from scipy import signal

from wavenet.audio.mel import log_mels
from wavenet.config.mel_formats import MelSettings
from wavenet.config.params import ModelParams
from wavenet.features.excitation import (
    HEADROOM,
    Synthesis,
    analyse,
    emphasis_filters,
    filters_from_mels,
    synthesise,
)
from wavenet.features.frames import Track
from wavenet.features.pitch import pitch_from_mels

SETTINGS = MelSettings(16000, 80, 160, 640, 1024, 0, 8000)


def noise(samples):
    return np.random.RandomState(0).normal(0, 0.02, samples).astype(np.float32)


@pytest.mark.parametrize("settings", [SETTINGS, MelSettings(22050, 64, 256, 1024, 1024, 55, 7600)])
def test_mels_are_librosas_centred_on_each_hop(settings):
    import librosa

    rate, bands, hop, window, fft, lowest, highest, *_ = settings
    audio = noise(20 * hop)
    spectrum = librosa.stft(
        np.pad(audio, (fft - hop) // 2), n_fft=fft, hop_length=hop, win_length=window, center=False
    )
    filters = librosa.filters.mel(sr=rate, n_fft=fft, n_mels=bands, fmin=lowest, fmax=highest)
    expected = np.log(filters @ np.abs(spectrum)).T
    np.testing.assert_allclose(log_mels([audio], settings), expected, atol=1e-4)


@pytest.mark.tf1
@pytest.mark.parametrize("samples, frames", [(1, 1), (1599, 10), (1600, 10), (1601, 11)])
def test_mels_do_not_depend_on_the_blocks(samples, frames):
    whole = log_mels([noise(samples)], SETTINGS)
    assert whole.shape == (frames, 80)
    np.testing.assert_array_equal(log_mels(np.array_split(noise(samples), 23), SETTINGS), whole)


@pytest.mark.tf1
def test_prediction_whitens_a_resonance_and_synthesis_undoes_it():
    audio = signal.lfilter([1], [1, -1.6, 0.9], noise(16000))
    mels = np.pad(log_mels([audio], SETTINGS), ((1, 1), (0, 0)), "edge")
    filters = filters_from_mels(mels, SETTINGS, 32)
    excitation = analyse(filters, np.pad(audio, (32, 0)))
    assert np.corrcoef(excitation, noise(16000))[0, 1] > 0.9
    assert excitation.std() * HEADROOM == pytest.approx(1, abs=0.2)
    np.testing.assert_allclose(synthesise(filters, excitation, np.zeros(32)), audio, atol=1e-6)


def test_pre_emphasis_subtracts_a_share_of_the_last_sample():
    audio, filters = noise(101), emphasis_filters(0.9, 100)
    emphasised = analyse(filters, audio)
    np.testing.assert_allclose(emphasised, audio[1:] - 0.9 * audio[:-1], atol=1e-7)
    np.testing.assert_allclose(synthesise(filters, emphasised, audio[:1]), audio[1:], atol=1e-6)


@pytest.mark.parametrize("hertz", [105, 140, 220, 330, 440])
def test_pitch_is_read_from_the_mels_of_a_voiced_sound(hertz):
    phase = 2 * np.pi * hertz * np.arange(4000) / 16000
    voice = sum(np.sin(k * phase) / (3 * k) for k in range(1, 15)) + noise(4000) / 10
    voiced, unvoiced = (
        pitch_from_mels(log_mels([a], SETTINGS)[3:-3], SETTINGS) for a in (voice, noise(4000))
    )
    np.testing.assert_allclose(voiced.hertz, hertz, rtol=0.02)
    assert voiced.voicing.min() > 0.8 and np.median(unvoiced.voicing) < 0.6


def test_a_peak_beyond_full_scale_is_clipped_without_disturbing_the_filter():
    params = ModelParams(local_condition="mel", lpc_order=32)
    audio = signal.lfilter(*signal.butter(4, 0.1), 40 * noise(4000))
    track = Track.from_array(params, log_mels([audio], params.mel_settings))
    excitation = np.random.RandomState(1).normal(0, 1 / HEADROOM, 4000)
    quiet, loud = (Synthesis(params, track, np.zeros(0)).filter(k * excitation) for k in (0.1, 2))
    assert np.abs(quiet).max() < 1 < 20 * np.abs(quiet).max()
    np.testing.assert_allclose(loud, np.clip(20 * quiet, -1, 1), atol=1e-5)
