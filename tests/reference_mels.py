"""Other tools' mels, made by librosa from each tool's published convention."""

from typing import NamedTuple

import librosa
import numpy as np

HOP = 256
FFT = 1024


class Convention(NamedTuple):
    rate: int
    bands: int
    lowest: float
    highest: float
    centred: bool
    floor: float = 1e-5
    log: object = np.log
    htk: bool = False


CONVENTIONS = {
    "hifigan": Convention(22050, 80, 0, 8000, centred=False),
    "tacotron2": Convention(22050, 80, 0, 8000, centred=True),
    "bigvgan24k": Convention(24000, 100, 0, 12000, centred=False),
    "vocos": Convention(24000, 100, 0, 12000, centred=True, floor=1e-7, htk=True),
    "speecht5": Convention(16000, 80, 80, 7600, centred=True, floor=1e-10, log=np.log10),
    "parallelwavegan": Convention(22050, 80, 80, 7600, centred=True, floor=1e-10, log=np.log10),
}


def reference_mels(audio, name):
    """[bands, frames] of audio at the convention's rate."""
    tool = CONVENTIONS[name]
    padded = np.pad(audio, FFT // 2 if tool.centred else (FFT - HOP) // 2, "reflect")
    power = np.abs(librosa.stft(padded, n_fft=FFT, hop_length=HOP, center=False)) ** 2
    filters = librosa.filters.mel(
        sr=tool.rate,
        n_fft=FFT,
        n_mels=tool.bands,
        fmin=tool.lowest,
        fmax=tool.highest,
        htk=tool.htk,
        norm=None if tool.htk else "slaney",
    )
    mels = filters @ np.sqrt(power + (0 if tool.centred else 1e-9))
    return tool.log(np.maximum(mels, tool.floor)).astype(np.float32)
