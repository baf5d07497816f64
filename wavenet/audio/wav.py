"""Writing mono 16-bit WAV."""

from __future__ import annotations

import io
import struct
from typing import BinaryIO

import numpy as np

MOST_SAMPLES = (2**32 - 1 - 36) // 2  # The header counts bytes in 32 bits.


def _header(sample_rate: int, samples: int) -> bytes:
    pcm, channels, bytes_a_sample = 1, 1, 2
    bytes_a_second = bytes_a_sample * sample_rate
    data_bytes = bytes_a_sample * samples
    format_ = struct.pack("<HHIIHH", pcm, channels, sample_rate, bytes_a_second, bytes_a_sample, 16)
    riff = struct.pack("<4sI4s", b"RIFF", 36 + data_bytes, b"WAVE")
    format_chunk = struct.pack("<4sI", b"fmt ", len(format_)) + format_
    return riff + format_chunk + struct.pack("<4sI", b"data", data_bytes)


class WavWriter:
    """Appends audio so that the file is a valid WAV after every `write`.

    A pipe cannot be rewound, so there the header claims the greatest length, as is usual.
    """

    def __init__(self, file: BinaryIO, sample_rate: int, rewind: bool = True) -> None:
        self.samples = 0
        self._file, self._sample_rate = file, sample_rate
        self._rewind = rewind and file.seekable()
        self._put(_header(sample_rate, 0 if self._rewind else MOST_SAMPLES))

    def _put(self, data: bytes) -> None:
        while data:  # An unbuffered pipe may take only a part.
            data = data[self._file.write(data) :]

    def write(self, audio: np.ndarray) -> None:
        self._put(np.clip(np.rint(audio * 32768), -32768, 32767).astype("<i2").tobytes())
        self.samples += len(audio)
        if self._rewind:
            self._file.seek(0)
            self._put(_header(self._sample_rate, self.samples))
            self._file.seek(0, io.SEEK_END)
        self._file.flush()


def wav_bytes(audio: np.ndarray, sample_rate: int) -> bytes:
    buffer = io.BytesIO()
    WavWriter(buffer, sample_rate).write(audio)
    return buffer.getvalue()
