"""Other tools' mels, made by librosa from each tool's published convention."""

from typing import NamedTuple

import librosa
import numpy as np


class Convention(NamedTuple):
    rate: int
    bands: int
    lowest: float
    highest: float
    centred: bool
    floor: float = 1e-5
    log: object = np.log
    htk: bool = False
    hop: int = 256
    window: int = 1024
    fft: int = 1024


CONVENTIONS = {
    "hifigan": Convention(22050, 80, 0, 8000, centred=False),
    "tacotron2": Convention(22050, 80, 0, 8000, centred=True),
    "bigvgan24k": Convention(24000, 100, 0, 12000, centred=False),
    "vocos": Convention(24000, 100, 0, 12000, centred=True, floor=1e-7, htk=True),
    "speecht5": Convention(16000, 80, 80, 7600, centred=True, floor=1e-10, log=np.log10),
    "parallelwavegan": Convention(22050, 80, 80, 7600, centred=True, floor=1e-10, log=np.log10),
    "parallelwavegan24k": Convention(
        24000, 80, 80, 7600, True, 1e-10, np.log10, hop=300, window=1200, fft=2048
    ),
}


def reference_mels(audio, name):
    """[bands, frames] of audio at the convention's rate."""
    tool = CONVENTIONS[name]
    padded = np.pad(audio, tool.fft // 2 if tool.centred else (tool.fft - tool.hop) // 2, "reflect")
    sizes = {"n_fft": tool.fft, "hop_length": tool.hop, "win_length": tool.window}
    power = np.abs(librosa.stft(padded, center=False, **sizes)) ** 2
    filters = librosa.filters.mel(
        sr=tool.rate,
        n_fft=tool.fft,
        n_mels=tool.bands,
        fmin=tool.lowest,
        fmax=tool.highest,
        htk=tool.htk,
        norm=None if tool.htk else "slaney",
    )
    mels = filters @ np.sqrt(power + (0 if tool.centred else 1e-9))
    return tool.log(np.maximum(mels, tool.floor)).astype(np.float32)
