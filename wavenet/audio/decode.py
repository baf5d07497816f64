"""Audio files to mono float32 at the model's rate, block by block in bounded memory."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterator

import numpy as np
import soundfile
import soxr

from wavenet.errors import InputError
from wavenet.files import require_file

_BLOCK_FRAMES = 2**16
_SOURCE_RATES = (100, 3_072_000)


class DecodeError(InputError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"cannot read {path} as audio: {reason}. Convert it to WAV or FLAC.")
        self.reason = reason


class _ForwardOnly(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Else soundfile seeks after each read, which fails in a FLAC file of unknown length.
        return False


def _mono_blocks(source: soundfile.SoundFile, path: Path) -> Iterator[np.ndarray]:
    # Read until it runs dry: a header's length may be missing or wrong.
    while True:
        block = source.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)
        if not len(block):
            return
        if not np.isfinite(block).all():
            raise DecodeError(path, "it holds NaN or infinite samples")
        yield block.mean(axis=1)


def decode_blocks(path: Path, sample_rate: int) -> Iterator[np.ndarray]:
    try:
        # As bytes, a name that is not valid Unicode still opens.
        with _ForwardOnly(str(path) if os.name == "nt" else os.fsencode(path)) as source:
            if not _SOURCE_RATES[0] <= source.samplerate <= _SOURCE_RATES[1]:
                raise DecodeError(path, f"its sample rate of {source.samplerate} Hz is implausible")
            if source.samplerate == sample_rate:
                yield from _mono_blocks(source, path)
                return
            resampler = soxr.ResampleStream(source.samplerate, sample_rate, 1)
            for block in _mono_blocks(source, path):
                yield resampler.resample_chunk(block)
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    except soundfile.LibsndfileError as error:
        reason = error.error_string.replace("Error : ", "").rstrip(".")
        raise DecodeError(path, reason or "the decoder failed") from error
    except TypeError as error:  # soundfile's answer to a name that ends in .raw
        raise DecodeError(path, "it has no header") from error


def require_mono(audio: np.ndarray, name: str) -> np.ndarray:
    """Audio that a Python caller gave."""
    audio = np.asarray(audio)
    if audio.ndim == 2 and audio.shape[1] == 1:
        audio = audio[:, 0]
    if audio.ndim != 1 or audio.dtype.kind != "f" or not np.isfinite(audio).all():
        raise InputError(
            f"{name} must be one channel of finite floats, about -1 to 1, "
            f"but it is {audio.dtype} of shape {list(audio.shape)}, or holds NaN."
        )
    return audio


def read_audio(path: Path, sample_rate: int) -> np.ndarray:
    audio = np.concatenate(
        [np.zeros(0, np.float32), *decode_blocks(require_file(path), sample_rate)]
    )
    if not len(audio):
        raise DecodeError(path, "it holds no samples")
    return audio
