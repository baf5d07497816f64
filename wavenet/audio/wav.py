"""Writing mono WAV that is valid at every moment, to a file or a pipe."""

from __future__ import annotations

import io
import struct
from typing import BinaryIO

import numpy as np

BYTES_A_SAMPLE = {"int16": 2, "int24": 3, "float32": 4}
_MOST_BYTES = 2**32 - 1  # The header counts them in 32 bits.
_BYTES_UP_TO_THE_COMMENT = 36
_PCM = 1
_IEEE_FLOAT = 3


def most_samples(sample_format: str) -> int:
    room_for_the_header = 128
    return (_MOST_BYTES - room_for_the_header) // BYTES_A_SAMPLE[sample_format]


def quantised(audio: np.ndarray, bits: int) -> np.ndarray:
    """int32 values that fit in this many bits."""
    full_scale = 2 ** (bits - 1)
    return np.clip(np.rint(audio * full_scale), -full_scale, full_scale - 1).astype("<i4")


def _chunk(name: bytes, data: bytes) -> bytes:
    return name + struct.pack("<I", len(data)) + data + b"\0" * (len(data) % 2)


def _comment_chunk(comment: str) -> bytes:
    return _chunk(b"LIST", b"INFO" + _chunk(b"ICMT", comment.encode() + b"\0"))


def is_written_with_comment(start: bytes, size: int, comment: str) -> bool:
    """Whether a file that starts so is laid out just as `WavWriter` does it, with this comment."""
    before, found, after = start.partition(_comment_chunk(comment) + b"data")
    header_bytes = len(before) + len(found) + 4
    data_bytes = int.from_bytes(after[:4], "little")
    return (
        bool(found)
        and len(before) == _BYTES_UP_TO_THE_COMMENT
        and header_bytes + data_bytes == size
    )


class WavWriter:
    """Appends audio so that the file is a valid WAV after every `write`.

    A pipe cannot be rewound, so there the header claims the greatest length, as is usual.
    """

    def __init__(
        self,
        file: BinaryIO,
        sample_rate: int,
        rewind: bool = True,
        sample_format: str = "int16",
        comment: str = "",
    ) -> None:
        self.samples = 0
        self._file = file
        self._rewind = rewind and file.seekable()
        self._sample_format = sample_format
        self._width = BYTES_A_SAMPLE[sample_format]
        encoding = _IEEE_FLOAT if sample_format == "float32" else _PCM
        bytes_a_second = self._width * sample_rate
        layout = (encoding, 1, sample_rate, bytes_a_second, self._width, 8 * self._width)
        self._chunks = _chunk(b"fmt ", struct.pack("<HHIIHH", *layout))
        if comment:
            self._chunks += _comment_chunk(comment)
        self._put_header(0 if self._rewind else most_samples(sample_format))

    def write(self, audio: np.ndarray) -> None:
        if self._sample_format == "float32":
            self._put(audio.astype("<f4").tobytes())
        else:
            values = quantised(audio, bits=8 * self._width)
            self._put(values.view(np.uint8).reshape(-1, 4)[:, : self._width].tobytes())
        self.samples += len(audio)
        if self._rewind:
            self._file.seek(0)
            self._put_header(self.samples)
            self._file.seek(0, io.SEEK_END)
        self._file.flush()

    def _put_header(self, samples: int) -> None:
        data_bytes = samples * self._width
        header = b"WAVE" + self._chunks + b"data" + struct.pack("<I", data_bytes)
        self._put(b"RIFF" + struct.pack("<I", len(header) + data_bytes) + header)

    def _put(self, data: bytes) -> None:
        while data:  # An unbuffered pipe may take only a part.
            data = data[self._file.write(data) :]


def wav_bytes(audio: np.ndarray, sample_rate: int) -> bytes:
    buffer = io.BytesIO()
    WavWriter(buffer, sample_rate).write(audio)
    return buffer.getvalue()
