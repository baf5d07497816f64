"""The cache of decoded audio: one memory-mapped file for each recording and sample rate.

An entry is float32 samples, a CRC-32 for each block of them, the float32 RMS of each
frame, and a footer. It is renamed into place when whole, so runs share a cache without locks.
Trimming and gain are applied on reading, so changing them decodes nothing.
"""

from __future__ import annotations

import hashlib
import mmap
import os
import stat
import struct
import threading
import zlib
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator

import numpy as np
import platformdirs

from wavenet.audio import silence
from wavenet.audio.decode import DecodeError, decode_blocks
from wavenet.errors import WaveNetError
from wavenet.runtime.arithmetic import ceil_div
from wavenet.runtime.files import make_folder, replacing

_FORMAT = "decoded-v1"
_BLOCK = 16 * silence.HOP
# The source's size, mtime and ctime; its digest; the number of samples; their peak.
_FOOTER = struct.Struct("<3q16sqf")
_CRC = struct.Struct("<I")


def default_cache_dir() -> Path:
    return Path(os.environ.get("WAVENET_CACHE_DIR") or platformdirs.user_cache_dir("tf-wavenet"))


@dataclass(frozen=True)
class Entry:
    digest: bytes  # Of the source file's bytes.
    length: int
    peak: float
    rms: np.ndarray  # Of the frames by which silence is trimmed.


def _stamp(path: str) -> tuple[int, int, int]:
    try:
        status = os.stat(path)
    except OSError as error:
        raise DecodeError(Path(path), str(error.strerror)) from error
    if not stat.S_ISREG(status.st_mode):  # Opening a named pipe would hang.
        raise DecodeError(Path(path), "it is not a regular file")
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(path: str) -> bytes:
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            for data in iter(lambda: file.read(2**20), b""):
                digest.update(data)
    except OSError as error:
        raise DecodeError(Path(path), str(error.strerror)) from error
    return digest.digest()[:16]


def _even_blocks(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    held = np.zeros(0, "<f4")
    for block in blocks:
        held = np.concatenate([held, block])
        whole = len(held) - len(held) % _BLOCK
        yield from held[:whole].reshape(-1, _BLOCK)
        held = held[whole:]
    if len(held):
        yield held


class DecodedCache:
    def __init__(self, cache_dir: Path | None, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.folder = (cache_dir or default_cache_dir()) / _FORMAT

    def _entry_path(self, source: str) -> str:
        key = hashlib.sha256(os.fsencode(source)).hexdigest()[:32]
        return f"{self.folder}{os.sep}{key}-{self.sample_rate}"

    def lookup(self, source: str) -> Entry | None:
        """The entry, unless it is missing, damaged, or older than its source."""
        stamp = _stamp(source)
        try:
            with open(self._entry_path(source), "rb", buffering=0) as file:
                end = file.seek(-_FOOTER.size - _CRC.size, os.SEEK_END)
                footer = file.read()
                *stored_stamp, digest, length, peak = _FOOTER.unpack_from(footer)
                hops, blocks = ceil_div(length, silence.HOP), ceil_div(length, _BLOCK)
                if tuple(stored_stamp) != stamp or end != 4 * (length + blocks + hops):
                    return None
                file.seek(end - 4 * hops)
                rms = file.read(4 * hops)
        except OSError:
            return None
        if _CRC.pack(zlib.crc32(rms + footer[: _FOOTER.size])) != footer[_FOOTER.size :]:
            return None
        return Entry(digest, length, peak, np.frombuffer(rms, "<f4"))

    def build(self, source: str, cancelled: threading.Event | None = None) -> Entry:
        stamp, digest = _stamp(source), _digest(source)
        make_folder(self.folder, "Choose another with --cache_dir.")
        length, peak, checksums, energies = 0, 0.0, bytearray(), bytearray()
        try:
            with replacing(Path(self._entry_path(source))) as file:
                for block in _even_blocks(decode_blocks(Path(source), self.sample_rate)):
                    if cancelled is not None and cancelled.is_set():
                        raise CancelledError
                    data = block.tobytes()
                    file.write(data)
                    checksums += _CRC.pack(zlib.crc32(data))
                    energies += silence.hop_energies(block).tobytes()
                    length, peak = length + len(block), max(peak, float(np.abs(block).max()))
                if not length:
                    raise DecodeError(Path(source), "it holds no samples")
                rms = silence.frame_rms(np.frombuffer(energies, "<f4"), length).astype("<f4")
                tail = rms.tobytes() + _FOOTER.pack(*stamp, digest, length, peak)
                file.write(checksums + tail + _CRC.pack(zlib.crc32(tail)))
        except OSError as error:
            raise WaveNetError(
                f"cannot write to the cache in {self.folder}: {error.strerror}. "
                "Make room, or choose another place with --cache_dir."
            ) from error
        return Entry(digest, length, peak, rms)

    def read(self, source: str, digest: bytes, start: int, stop: int) -> np.ndarray:
        """Samples of the version of `source` that has this digest. Repairs a bad entry."""
        samples = self._read_verified(source, digest, start, stop)
        if samples is None:
            try:
                self.build(source)
            except DecodeError as error:
                raise WaveNetError(
                    f"{source} is gone from the cache and can no longer be read: {error.reason}. "
                    "Put it back, or resume to train without it."
                ) from error
            samples = self._read_verified(source, digest, start, stop)
        if samples is None:
            raise WaveNetError(f"{source} changed during the run. Resume to train on it as it is.")
        return samples

    def _read_verified(
        self, source: str, digest: bytes, start: int, stop: int
    ) -> np.ndarray | None:
        first, last = start // _BLOCK, ceil_div(stop, _BLOCK)
        try:
            # Mapped only for this read, so that resident memory does not grow with the corpus.
            with open(self._entry_path(source), "rb") as file:
                view = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            with view:
                *_, stored_digest, length, _ = _FOOTER.unpack(
                    view[-_FOOTER.size - _CRC.size : -_CRC.size]
                )
                data = view[4 * first * _BLOCK : 4 * min(last * _BLOCK, length)]
                checksums = view[4 * (length + first) : 4 * (length + last)]
        except (OSError, ValueError, struct.error):
            return None
        blocks = (data[i : i + 4 * _BLOCK] for i in range(0, len(data), 4 * _BLOCK))
        actual = b"".join(_CRC.pack(zlib.crc32(block)) for block in blocks)
        if stored_digest != digest or length < stop or actual != checksums:
            return None
        return np.frombuffer(data, "<f4")[start - first * _BLOCK : stop - first * _BLOCK]
