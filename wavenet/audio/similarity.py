"""How similar a vocoder's copy is to the original."""

from __future__ import annotations

import warnings
from importlib.util import find_spec

import librosa
import numpy as np
import pystoi
import soxr

from wavenet.audio.mel import log_mels
from wavenet.config.mel_formats import MelSettings

# Fixed, so that the scores of models with other rates and frames compare.
RATE = 16_000
MELS = MelSettings(RATE, bands=80, hop=200, window=800, fft=1024, lowest=0, highest=RATE / 2)
_SHORTEST_FOR_STOI = 0.4  # Seconds.

HOW_TO_INSTALL_DNSMOS = (
    "For DNSMOS, a score that hears phase, install the extra: pip install '.[mos]'"
)


def _pitch(audio: np.ndarray) -> np.ndarray:
    return librosa.pyin(audio, fmin=60, fmax=500, sr=RATE, frame_length=1024, resolution=0.25)[0]


def _stoi(original: np.ndarray, copy: np.ndarray) -> float | None:
    if len(original) < _SHORTEST_FOR_STOI * RATE:
        return None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        score = float(pystoi.stoi(original, copy, RATE))
    return None if any("Not enough" in str(warning.message) for warning in caught) else score


class Original:
    def __init__(self, audio: np.ndarray, sample_rate: int) -> None:
        self.audio = self._resampled(audio, sample_rate)
        self.pitch = _pitch(self.audio)  # In hertz; NaN where it is unvoiced.
        self._mels = log_mels([self.audio], MELS)

    @staticmethod
    def _resampled(audio: np.ndarray, rate: int) -> np.ndarray:
        audio = audio if rate == RATE else soxr.resample(audio, rate, RATE)
        return np.pad(audio, (0, max(MELS.window - len(audio), 0)))

    def compare(
        self, copy: np.ndarray, sample_rate: int, with_opinion: bool = True
    ) -> dict[str, tuple[float, float]]:
        """Return each score that can be measured, with its weight in a mean over files."""
        copy = self._resampled(copy, sample_rate)[: len(self.audio)]
        copy = np.pad(copy, (0, len(self.audio) - len(copy)))
        scores = {
            "stoi": _stoi(self.audio, copy),
            "mel_distance": float(np.abs(log_mels([copy], MELS) - self._mels).mean()),
            "dnsmos": predicted_opinion(copy) if with_opinion else None,
            "original_dnsmos": predicted_opinion(self.audio) if with_opinion else None,
        }
        weighted = {name: (score, 1.0) for name, score in scores.items() if score is not None}
        voiced = ~np.isnan(self.pitch)
        if voiced.any():
            ratios = np.nan_to_num(_pitch(copy)[voiced]) / self.pitch[voiced]
            weighted["pitch_agreement"] = (float((abs(ratios - 1) <= 0.1).mean()), len(ratios))
        return weighted


def has_dnsmos() -> bool:
    return all(find_spec(package) for package in ("speechmos", "onnxruntime"))


def predicted_opinion(audio: np.ndarray) -> float | None:
    """Return DNSMOS for audio at `RATE`: from 1 to 5, on the scale of ITU-T P.808."""
    if not has_dnsmos():
        return None
    from speechmos import dnsmos

    return float(dnsmos.run(np.clip(audio, -1, 1), RATE)["p808_mos"])
