"""The sound check: what generated audio is like, beside the recordings that it should resemble.

It needs no network and no reference clip, so it can judge free generation of speech or music.
"""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any, Iterable, NamedTuple

import numpy as np

from wavenet.audio.mel import filterbank, hann_window
from wavenet.audio.periodicity import autocorrelations
from wavenet.config.mel_formats import MelSettings
from wavenet.system.arrays import pad_time, product

_FRAME_SECONDS = 0.04
_QUIET_DECIBELS = 35  # Under a clip's loudest frame.
_LOWEST_PITCH, _HIGHEST_PITCH = 60, 1_000
_PERIODIC = 0.6  # Of the normalised autocorrelation.
_NEARLY_THE_BEST = 0.9  # A period's multiples correlate as well as it does.
_BANDS = 20
_HIGHEST_BAND = 8_000
_SPECTRUM_DECIBELS = 50  # Bands that are further under the strongest count as empty.
_MOVEMENT_FRAMES = 5

_MAX_LEVEL_CHANGE = 20
_MAX_SPECTRUM_DISTANCE = 8
_MIN_VOICED_TO_COMPARE = 0.1  # Recordings with less are not pitched: drums, or rain.
_MIN_VOICED_RATIO = 0.5
_MIN_MOVEMENT_RATIO = 0.25


@dataclass(frozen=True)
class Sound:
    """Measures of some clips, from frames of 40 ms."""

    level: float  # RMS, in dB of full scale.
    quiet_share: float  # Of frames that are 35 dB under their clip's loudest.
    voiced_share: float  # Of frames that are not quiet, and are periodic. In music: pitched.
    pitch_low: float | None  # The 10th, 50th and 90th percentile of those frames, in hertz.
    pitch_median: float | None
    pitch_high: float | None
    movement: float  # How much a band changes in 0.2 s, in dB.
    spectrum: tuple[float, ...]  # The mean power in each band, in dB of the total.

    def figures(self) -> dict[str, float | None]:
        """Return the single numbers by name, with None for one that could not be measured."""
        values = {**asdict(self), "movement": None if math.isnan(self.movement) else self.movement}
        return {name: value for name, value in values.items() if name != "spectrum"}

    def describe(self) -> str:
        pitch = f" ({self.pitch_low:.0f} to {self.pitch_high:.0f} Hz)" if self.pitch_low else ""
        return (
            f"pitched {self.voiced_share:.0%} of the time{pitch}, quiet {self.quiet_share:.0%} of "
            f"the time, at a level of {self.level:.0f} dBFS"
        )


class SoundCheck(NamedTuple):
    generated: Sound
    recorded: Sound

    @property
    def spectrum_distance(self) -> float:
        """The RMS difference of the two long-term spectra, in dB, whatever their levels."""
        differences = np.subtract(self.generated.spectrum, self.recorded.spectrum)
        return float(np.sqrt(np.mean(differences**2)))

    @property
    def verdict(self) -> str:
        """One of "silence", "hiss", "drone", "noise" and "voice", which alone passes."""
        generated, recorded = self
        if generated.level < recorded.level - _MAX_LEVEL_CHANGE:
            return "silence"
        is_pitched = recorded.voiced_share >= _MIN_VOICED_TO_COMPARE
        if is_pitched and generated.voiced_share < _MIN_VOICED_RATIO * recorded.voiced_share:
            return "hiss"
        if generated.movement < _MIN_MOVEMENT_RATIO * recorded.movement:
            return "drone"
        blares = generated.level > recorded.level + _MAX_LEVEL_CHANGE
        return "noise" if blares or self.spectrum_distance > _MAX_SPECTRUM_DISTANCE else "voice"

    @property
    def passes(self) -> bool:
        return self.verdict == "voice"

    @property
    def made(self) -> str:
        """The verdict as it completes "The model makes ..."."""
        is_pitched = self.recorded.voiced_share >= _MIN_VOICED_TO_COMPARE
        return {
            "voice": "a voice (pitched sound)" if is_pitched else "sound like the recordings",
            "drone": "a drone that hardly changes",
            "noise": "sound unlike the recordings",
        }.get(self.verdict, self.verdict)

    def as_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "spectrum_distance": self.spectrum_distance,
            "generated": self.generated.figures(),
            "recorded": self.recorded.figures(),
        }

    def describe(self, is_music: bool = False) -> str:
        """Complete the sentence "The model makes ...", with the evidence."""
        made = "music like the recordings" if is_music and self.passes else self.made
        evidence = {
            "drone": f" Its spectrum changes by {self.generated.movement:.1f} dB in 0.2 s, and "
            f"theirs by {self.recorded.movement:.1f} dB.",
            "noise": f" The two average spectra are {self.spectrum_distance:.1f} dB apart.",
        }.get(self.verdict, "")
        return (
            f"{made}. Its audio is {self.generated.describe()}. "
            f"The recordings are {self.recorded.describe()}.{evidence}"
        )


def measure_sound(clips: Iterable[np.ndarray], sample_rate: int) -> Sound:
    """Measure clips of [time] together. Each is held whole, so keep them short."""
    size = max(round(_FRAME_SECONDS * sample_rate), 4)
    highest = min(_HIGHEST_BAND, sample_rate / 2)
    settings = MelSettings(sample_rate, _BANDS, size, size, size, lowest=0, highest=highest)
    powers, is_quiet, pitches, spectra, changes = [], [], [], [], []
    for clip in clips:
        whole = pad_time(clip.astype(np.float64), 0, max(size - len(clip), 0))
        frames = whole[: len(whole) // size * size].reshape(-1, size)
        frames = frames - frames.mean(axis=1, keepdims=True)  # An offset cannot be heard.
        powers.append(np.mean(frames**2, axis=1))
        is_quiet.append(_decibels(powers[-1]) <= _floor(powers[-1], _QUIET_DECIBELS))
        pitches.append(_pitches(frames[~is_quiet[-1]], sample_rate))
        bins = np.abs(np.fft.rfft(frames * hann_window(settings))) ** 2
        spectra.append(product(bins, filterbank(settings)))
        bands = np.maximum(_decibels(spectra[-1]), _floor(spectra[-1], _SPECTRUM_DECIBELS))
        changes.append(np.abs(bands[_MOVEMENT_FRAMES:] - bands[:-_MOVEMENT_FRAMES]))

    power, pitch, change = map(np.concatenate, (powers, pitches, changes))
    spectrum = np.concatenate(spectra).mean(axis=0)
    low, median, high = np.percentile(pitch, [10, 50, 90]).tolist() if len(pitch) else [None] * 3
    shape = np.maximum(_decibels(spectrum) - _decibels(spectrum.sum()), -_SPECTRUM_DECIBELS)
    return Sound(
        level=float(_decibels(power.mean())),
        quiet_share=float(np.concatenate(is_quiet).mean()),
        voiced_share=len(pitch) / len(power),
        pitch_low=low,
        pitch_median=median,
        pitch_high=high,
        movement=float(change.mean()) if len(change) else math.nan,
        spectrum=tuple(shape.tolist()),
    )


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, 1e-12))


def _floor(powers: np.ndarray, decibels: float) -> float:
    """Return the level that far under the largest power, but no lower than digital silence."""
    return float(_decibels(powers.max() * 10 ** (-decibels / 10)))


def _pitches(frames: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the hertz of those of [frames, time] that are periodic."""
    size = frames.shape[1]
    lags = np.arange(min(max(sample_rate // _LOWEST_PITCH + 2, 3), size))
    correlations = autocorrelations(frames, len(lags))
    before, own, after = correlations[:, :-2], correlations[:, 1:-1], correlations[:, 2:]
    # Rumble correlates at every short lag, so a peak counts only after a real dip.
    has_dipped = np.minimum.accumulate(own, axis=1) < 0
    is_peak = (own > before) & (own >= after) & has_dipped
    peaks = own * (is_peak & (lags[1:-1] >= sample_rate / _HIGHEST_PITCH))
    best = peaks.max(axis=1, keepdims=True, initial=0)
    periods = 1 + np.argmax(peaks >= _NEARLY_THE_BEST * best, axis=1)
    return sample_rate / periods[best[:, 0] > _PERIODIC]
