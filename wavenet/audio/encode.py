"""Writing audio files in the format that their extension names."""

from __future__ import annotations

import errno
import io
import os
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

import numpy as np
import soundfile

from wavenet.audio.names import is_audio_name
from wavenet.audio.wav import GENERATED_COMMENT, WavWriter, is_marked_wav, most_samples, quantised
from wavenet.errors import InputError, printable

_FFMPEGS_NAME = b"Lavf"

Write = Callable[[np.ndarray], None]

_CONTAINERS = {".wav": "WAV", ".wave": "WAV", ".flac": "FLAC", ".ogg": "OGG", ".mp3": "MP3"}
# libsndfile's names, by container and --sample_format.
_SUBTYPES = {
    "WAV": {"int16": "PCM_16", "int24": "PCM_24", "float32": "FLOAT"},
    "FLAC": {"int16": "PCM_16", "int24": "PCM_24"},
    "OGG": {"int16": "VORBIS"},
    "MP3": {"int16": "MPEG_LAYER_III"},
}


class Encoding(NamedTuple):
    container: str
    sample_format: str
    sample_rate: int

    @classmethod
    def for_name(cls, name: str, sample_format: str, sample_rate: int) -> Encoding:
        """A name with no extension of audio gets WAV."""
        suffix = Path(name).suffix.lower()
        if suffix not in _CONTAINERS and is_audio_name(name):
            raise InputError(
                f"cannot write {printable(suffix)} files. End --wav_out_path in .wav, .flac, .ogg "
                "or .mp3."
            )
        encoding = cls(_CONTAINERS.get(suffix, "WAV"), sample_format, sample_rate)
        if sample_format not in _SUBTYPES[encoding.container]:
            raise InputError(
                f"a {suffix} file cannot hold --sample_format {sample_format}. Use .wav."
            )
        try:
            encoding._open(io.BytesIO()).close()
        except soundfile.LibsndfileError as error:
            raise InputError(
                f"a {suffix} file cannot hold this model's rate of {sample_rate} Hz. Use .wav."
            ) from error
        return encoding

    @property
    def most_samples(self) -> int:
        return most_samples(self.sample_format) if self.container == "WAV" else 2**36 - 1

    @contextmanager
    def writing(self, path: Path) -> Iterator[Write]:
        """Gives a function that appends audio. The file may be renamed meanwhile."""
        with open(path, "wb") as file:
            if self.container == "WAV":
                yield WavWriter(file, self.sample_rate, True, self.sample_format).write
                return
            # libsndfile's encoders pass over a failed write, so they write through this.
            checked = _CheckedFile(file)
            with self._open(checked) as sound:
                sound.comment = GENERATED_COMMENT

                def write(audio: np.ndarray) -> None:
                    sound.write(self._for_libsndfile(audio))
                    checked.raise_any_error()

                yield write
            checked.raise_any_error()

    def _open(self, file: object) -> soundfile.SoundFile:
        subtype = _SUBTYPES[self.container][self.sample_format]
        return soundfile.SoundFile(file, "w", self.sample_rate, 1, subtype, format=self.container)

    def _for_libsndfile(self, audio: np.ndarray) -> np.ndarray:
        """FLAC gets the very integers that WAV would."""
        if self.container != "FLAC":
            return np.asarray(audio, np.float32)
        bits = 16 if self.sample_format == "int16" else 24
        return quantised(audio, bits) << (32 - bits)


class _CheckedFile:
    """Keeps the errors that would be lost in libsndfile's callbacks."""

    def __init__(self, file: io.BufferedWriter) -> None:
        self._file = file.raw
        self._error: OSError | None = None
        self.seek = self._file.seek
        self.tell = self._file.tell

    def write(self, data: bytes) -> int:
        try:
            if self._file.write(data) != len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            self._error = error
        return len(data)

    def raise_any_error(self) -> None:
        if self._error is not None:
            raise self._error


def is_generated(path: Path) -> bool:
    """Whether the file carries our mark, and no sign of an editor, which would copy that mark."""
    mark = GENERATED_COMMENT.encode()
    try:
        size = path.stat().st_size
        with open(path, "rb") as file:
            start = file.read(1024)
            file.seek(max(size - 128, 0))  # Where an MP3 has its tag.
            end = file.read(128)
    except OSError:
        return False
    if start.startswith(b"RIFF"):
        return is_marked_wav(start, size)
    return mark in start + end and _FFMPEGS_NAME not in start


def is_wav_or_empty(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(4) in (b"RIFF", b"")
