"""Audio files to mono float32 at the model's rate, block by block in bounded memory."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterator

import numpy as np
import soundfile
import soxr

from wavenet.audio import ffmpeg
from wavenet.audio.downmix import mono_blocks
from wavenet.errors import InputError
from wavenet.runtime.files import require_file

_BLOCK_VALUES = 2**17
_LARGEST_SAMPLE = 2.0**32  # Some tools store integer samples as floats.
_SOURCE_RATES = (100, 3_072_000)


class DecodeError(InputError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"cannot read {path} as audio: {reason}. Convert it to WAV or FLAC.")
        self.reason = reason


class _ForwardOnly(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Else soundfile seeks after each read, which fails in a FLAC file of unknown length.
        return False


def _checked_blocks(source: soundfile.SoundFile, frames: int, path: Path) -> Iterator[np.ndarray]:
    # Read until it runs dry: a header's length may be missing or wrong.
    while True:
        block = source.read(frames, dtype="float32", always_2d=True)
        if not len(block):
            return
        if not np.isfinite(block).all():
            raise DecodeError(path, "it holds NaN or infinite samples")
        if np.abs(block).max() > _LARGEST_SAMPLE:
            raise DecodeError(path, "its samples are implausibly large")
        yield block


def _decoded(file: str | bytes | int, sample_rate: int, path: Path) -> Iterator[np.ndarray]:
    with _ForwardOnly(file) as source:
        rate = source.samplerate
        if not _SOURCE_RATES[0] <= rate <= _SOURCE_RATES[1]:
            raise DecodeError(path, f"its sample rate of {rate} Hz is implausible")
        frames = max(_BLOCK_VALUES // max(source.channels, sample_rate // rate), 1)
        blocks = mono_blocks(_checked_blocks(source, frames, path))
        if rate == sample_rate:
            yield from blocks
            return
        resampler = soxr.ResampleStream(rate, sample_rate, 1)
        yield from map(resampler.resample_chunk, blocks)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def decode_blocks(path: Path, sample_rate: int) -> Iterator[np.ndarray]:
    has_begun = False
    try:
        name = os.path.abspath(path)  # To libsndfile, a bare "-" is the standard input.
        # As bytes, a name that is not valid Unicode still opens.
        for block in _decoded(name if os.name == "nt" else os.fsencode(name), sample_rate, path):
            has_begun = True
            yield block
        return
    except soundfile.LibsndfileError as error:
        reason = error.error_string.replace("Error : ", "").rstrip(".") or "the decoder failed"
    except TypeError:  # soundfile's answer to a name that ends in .raw
        reason = "it has no header"
    if has_begun:
        raise DecodeError(path, f"it is cut short or damaged ({reason})")
    if not ffmpeg.is_installed():
        raise DecodeError(path, f"{reason}; installing ffmpeg may help")
    try:
        with ffmpeg.converted(path) as pipe:
            # A copy, as libsndfile closes what it is given, even when it fails.
            yield from _decoded(os.dup(pipe), sample_rate, path)
    except (soundfile.LibsndfileError, ffmpeg.FfmpegFailed) as error:
        raise DecodeError(path, f"{reason}, and ffmpeg fails on it too") from error


def fitting_gain(peak: float) -> float:
    """A float file can go beyond full scale, where it would be clipped."""
    return 1 / max(peak, 1)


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
    return audio * np.float32(fitting_gain(float(np.abs(audio).max())))
