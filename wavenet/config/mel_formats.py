"""Mel formats: all that decides which frames a recording has, ours and other tools'."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from wavenet.system.arrays import ceil_div

OWN = "own"  # The format that a model's other parameters describe.


class MelSettings(NamedTuple):
    """Logarithms of mel magnitudes, under a periodic Hann window. The defaults are our own."""

    sample_rate: int
    bands: int
    hop: int
    window: int
    fft: int
    lowest: float
    highest: float
    is_htk: bool = False  # HTK's scale and peaks of 1, in place of Slaney's and equal areas.
    is_centred: bool = False  # Frame k is centred on k x hop, in place of (k + 1/2) x hop.
    is_reflected: bool = False  # The recording's ends are mirrored, in place of silence.
    log_base: float = math.e
    floor: float = 1e-5
    added_power: float = 0.0  # Under the root of each magnitude.

    @property
    def bin_frequencies(self) -> np.ndarray:
        return np.fft.rfftfreq(self.fft, 1 / self.sample_rate)

    @property
    def first_centre(self) -> float:
        """Of frame 0, in hops."""
        return 0.0 if self.is_centred else 0.5

    def span(self, first: int, stop: int) -> tuple[int, int]:
        """Return start and stop of the samples that frames `first` to `stop` are computed from."""
        lead = self.window // 2 if self.is_centred else (self.window - self.hop) // 2
        return first * self.hop - lead, (stop - 1) * self.hop - lead + self.window

    def frame_count(self, samples: int) -> int:
        if self.is_centred:
            return 1 + samples // self.hop
        if self.is_reflected:
            return max(samples // self.hop, 1)
        return ceil_div(samples, self.hop)

    def natural_logarithms(self, frames: np.ndarray) -> np.ndarray:
        return frames.astype(np.float64) * math.log(self.log_base)

    def frames_of_magnitudes(self, mels: np.ndarray) -> np.ndarray:
        return (np.log(np.maximum(mels, self.floor)) / math.log(self.log_base)).astype(np.float32)


_COMMON = MelSettings(
    22_050, bands=80, hop=256, window=1024, fft=1024, lowest=0, highest=8_000, is_reflected=True
)
_AT_24_KHZ = _COMMON._replace(sample_rate=24_000, bands=100, highest=12_000)
_BASE_10 = _COMMON._replace(lowest=80, highest=7_600, is_centred=True, log_base=10, floor=1e-10)

MEL_FORMATS = {
    "hifigan": _COMMON._replace(added_power=1e-9),
    "tacotron2": _COMMON._replace(is_centred=True),
    "bigvgan24k": _AT_24_KHZ._replace(added_power=1e-9),
    "vocos": _AT_24_KHZ._replace(is_htk=True, is_centred=True, floor=1e-7),
    "speecht5": _BASE_10._replace(sample_rate=16_000),
    "parallelwavegan": _BASE_10,
    "parallelwavegan24k": _BASE_10._replace(sample_rate=24_000, hop=300, window=1200, fft=2048),
}
MEL_FORMAT_NAMES = (OWN, *MEL_FORMATS)
MEL_TARGETS = ("mel", "tts")  # The kinds of model that predict mels.


def format_parameters(name: str, target: str | None = None) -> dict[str, Any]:
    """Return the parameters that a format fixes: a vocoder's, unless the `target` is mels."""
    settings = MEL_FORMATS[name]
    as_condition = {"local_condition": "mel", "lc_channels": settings.bands}
    return {
        **({"target_channels": settings.bands} if target in MEL_TARGETS else as_condition),
        "sample_rate": settings.sample_rate,
        "hop_length": settings.hop,
        "window_length": settings.window,
        "fft_size": settings.fft,
        "mel_fmin": settings.lowest,
        "mel_fmax": settings.highest,
    }
