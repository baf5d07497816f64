"""Audio from a sentence's mels and pitch, with no network.

Pulses at the pitch, and noise, are filtered to the mels' envelope. Refinement then brings the
spectrum closer to the mels. Every stage is an array operation on the whole sentence.
"""

from __future__ import annotations

import numpy as np

from wavenet.audio.mel import band_edges, filterbank
from wavenet.audio.stft import Stft
from wavenet.config.mel_formats import MelSettings
from wavenet.system.arrays import arange, ceil_div, interpolation

_ENVELOPE_HERTZ = 90  # The deviation of the Gaussian that smooths the harmonics away.
_PULSES_END = (4_000, 5_000)  # Hertz. Between these, noise takes over from the pulses.
# A frame is voiced if its bands under 1 kHz are this many nats louder than those over 3 kHz.
_LOW, _HIGH = 1_000, 3_000
_UNVOICED, _VOICED = -0.5, 0.5
_AUDIBLE = 4.5  # Nats under the loudest frame.
_FILTERS_IN_A_FRAME = 2
_MOMENTUM = 0.85
_STEP_SIZE = 1.25
_FLOOR = 1e-5


class Pulses:
    def __init__(self, settings: MelSettings) -> None:
        self._settings = settings
        self._stft = Stft(settings.window, settings.hop, settings.fft, -settings.span(0, 1)[0])
        covered = settings.bin_frequencies <= settings.highest  # Refinement leaves the other bins.
        self._filters = filterbank(settings)[covered].astype(np.float32)
        centres = band_edges(settings)[1:-1]
        self._to_bins = interpolation(centres, settings.bin_frequencies) * covered

        # Filtering has shorter windows, which keep a plosive sharp.
        hop = max(settings.hop // _FILTERS_IN_A_FRAME, 1)
        self._short = Stft(4 * hop, hop, 4 * hop, lead=3 * hop // 2)
        hertz = np.fft.rfftfreq(4 * hop, 1 / settings.sample_rate)
        near = np.exp(-0.5 * ((centres[:, None] - centres) / _ENVELOPE_HERTZ) ** 2)
        # The mels of white noise, whose magnitudes have Rayleigh's distribution.
        white = self._filters.sum(axis=0) * np.sqrt(np.pi / 4 * np.sum(self._stft.window**2))
        self._smoothing = (near / near.sum(axis=0) / white[:, None]).astype(np.float32)
        self._to_log_gains = interpolation(centres, hertz)
        self._to_phases = _minimum_phases(self._to_log_gains)
        self._pulse_shares = np.interp(hertz, _PULSES_END, [1, 0]).astype(np.float32)
        ranges = np.column_stack([centres < _LOW, centres >= min(_HIGH, centres[-1])])
        self._to_low_and_high = (ranges / ranges.sum(axis=0)).astype(np.float32)

    def audio(
        self,
        mels: np.ndarray,
        log_pitch: np.ndarray | None,
        passes: int,
        random: np.random.Generator,
    ) -> np.ndarray:
        """Return the audio of [frames, bands] of log-mels. Without a pitch, all of it is noise."""
        magnitudes = np.exp(self._settings.natural_logarithms(mels)).astype(np.float32)
        noise = random.standard_normal(mels.shape[0] * self._settings.hop, np.float32)
        pulses = None if log_pitch is None else self._pulse_train(log_pitch)
        audio = self._refined(self._filtered(pulses, noise, magnitudes), magnitudes, passes)
        return np.clip(audio, -1, 1)

    def _pulse_train(self, log_pitch: np.ndarray) -> np.ndarray:
        """Return [time] of band-limited pulses, with the power of white noise at each frequency."""
        settings = self._settings
        cycles = np.exp(self._between_frames(log_pitch, 1)) / settings.sample_rate
        turns = np.cumsum(cycles)
        angles = (np.pi * (turns - np.rint(turns))).astype(np.float32) + 1e-12
        cycles = cycles.astype(np.float32)
        harmonics = np.floor(0.45 / cycles)
        # Dirichlet's kernel is the sum of that many cosines.
        return np.sqrt(cycles) * (np.sin((2 * harmonics + 1) * angles) / np.sin(angles) - 1)

    def _filtered(
        self, pulses: np.ndarray | None, noise: np.ndarray, mels: np.ndarray
    ) -> np.ndarray:
        envelopes = np.log(mels @ self._smoothing + 1e-12)
        envelopes = self._between_frames(envelopes, self._short.hop).astype(np.float32)
        spectra = self._short.spectra(noise)
        if pulses is not None:
            low, high = np.hsplit(envelopes @ self._to_low_and_high, 2)
            voicing = np.clip((low - high - _UNVOICED) / (_VOICED - _UNVOICED), 0, 1)
            voicing *= low > low.max() - _AUDIBLE  # A room's rumble has that slope too.
            shares = voicing * self._pulse_shares
            phases = envelopes @ self._to_phases
            rung = self._short.spectra(pulses) * (np.cos(phases) + 1j * np.sin(phases))
            spectra = np.sqrt(shares) * rung + np.sqrt(1 - shares) * spectra
        audio = self._short.audio(spectra * np.exp(envelopes @ self._to_log_gains))
        return audio[: noise.shape[0]]

    def _refined(self, audio: np.ndarray, mels: np.ndarray, passes: int) -> np.ndarray:
        """Correct each band's level and keep the phases, with momentum as fast Griffin-Lim has."""
        velocity = np.zeros_like(audio)
        for _ in range(passes):
            spectra = self._stft.spectra(audio)
            found = np.abs(spectra[:, : len(self._filters)]) @ self._filters
            ratios = (mels + _FLOOR) / (found + _FLOOR)
            change = self._stft.audio((_STEP_SIZE * (ratios - 1)) @ self._to_bins * spectra)
            velocity *= _MOMENTUM
            velocity += change
            audio += change
            audio += _MOMENTUM * velocity
        return audio

    def _between_frames(self, values: np.ndarray, hop: int) -> np.ndarray:
        """Interpolate [frames, ...] to a row for every `hop` samples."""
        settings, last = self._settings, values.shape[0] - 1
        samples = (arange(ceil_div((last + 1) * settings.hop, hop)) + 0.5) * hop
        places = np.clip(samples / settings.hop - settings.first_centre, 0, last)
        before = places.astype(int)
        steps = np.concatenate([values[1:], values[-1:]]) - values
        shares = (places - before).reshape(-1, *[1] * (values.ndim - 1))
        return values[before] + steps[before] * shares


def _minimum_phases(log_gains: np.ndarray) -> np.ndarray:
    """Return the phases of the filters with these [rows, bins] of gains that ring soonest."""
    cepstra = np.fft.irfft(log_gains)
    cepstra[:, cepstra.shape[1] // 2 :] = 0
    return 2 * np.fft.rfft(cepstra).imag.astype(np.float32)
