"""The cache of decoded audio: one file for each recording and sample rate.

An entry is float32 samples, a CRC-32 for each block of them, the three float32 levels of each
frame, the decoder's warning, the source's path, and a footer. It is renamed into place when whole,
so runs share a cache without locks. Its modification time is that of its last use. Trimming, offset
and gain are applied on reading, so changing them decodes nothing.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
import struct
import threading
import time
import zlib
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Iterable, Iterator, NamedTuple

import numpy as np
import platformdirs

from wavenet.audio import ffmpeg, silence
from wavenet.audio.decode import DecodeError, DecodeReport, decode_blocks
from wavenet.audio.encode import is_generated
from wavenet.config.settings import PathLike
from wavenet.errors import WaveNetError
from wavenet.system.arrays import SlidingBuffer, ceil_div
from wavenet.system.files import SIGNS_OF_DAMAGE, make_folder, remove_leftovers, replacing

MAX_BYTES = 50 * 10**9
# Entries with this ending are archives that `derived.py` writes. One array names their corpus.
DERIVED, DERIVED_FROM = "-text", "corpus"
_FORMAT = "decoded-v3"
_EARLIER_FORMATS = ("decoded-v1", "decoded-v2")
_HOUR = 3600
_DAY = 24 * _HOUR
_LEVEL_BYTES = 12
_BLOCK = 16 * silence.HOP
_CRC = struct.Struct("<I")
_FOOTER = struct.Struct("<3q16s16sqfffII??")


class _Footer(NamedTuple):
    source_size: int
    source_mtime: int
    source_ctime: int
    source_digest: bytes
    samples_digest: bytes
    length: int
    lowest: float
    highest: float
    offset: float
    warning_bytes: int
    path_bytes: int
    wants_ffmpeg: bool
    is_generated: bool


@dataclass(frozen=True)
class Entry:
    digest: bytes  # Of the source file's bytes.
    samples_digest: bytes  # The same for the same audio in any lossless format.
    length: int
    lowest: float
    highest: float
    levels: silence.Levels
    warning: str
    is_generated: bool


def cache_folder(chosen: PathLike | None) -> Path:
    """Return `--cache_dir`, or its default."""
    default = os.environ.get("WAVENET_CACHE_DIR") or platformdirs.user_cache_dir("tf-wavenet")
    return Path(chosen or default)


class DecodedCache:
    def __init__(self, cache_dir: PathLike | None, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.folder = cache_folder(cache_dir) / _FORMAT

    def lookup(self, source: str) -> Entry | None:
        """Return the entry, unless it is missing, damaged, stale, or ffmpeg could better it."""
        stamp = _stamp(source)
        try:
            with open(self._entry_path(source), "rb", buffering=0) as file:
                footer = _read_footer(file)
                tail_start = 4 * (footer.length + ceil_div(footer.length, _BLOCK))
                tail_bytes = _LEVEL_BYTES * ceil_div(footer.length, silence.HOP)
                tail_bytes += footer.warning_bytes + footer.path_bytes
                if footer[:3] != stamp or file.tell() != tail_start + tail_bytes + _FOOTER.size:
                    return None
                file.seek(tail_start)
                tail = file.read()
                _mark_as_used(file)
        except (OSError, struct.error):
            return None
        if _CRC.pack(zlib.crc32(tail[: -_CRC.size])) != tail[-_CRC.size :]:
            return None
        if footer.wants_ffmpeg and ffmpeg.is_installed():
            return None
        return _entry(footer, tail)

    def build(self, source: str, cancelled: threading.Event | None = None) -> Entry:
        with suppress(OSError):  # `make_folder` explains any failure.
            self.folder.parent.mkdir(0o700, parents=True)
        make_folder(self.folder, "Choose another with --cache_dir.")
        try:
            self.folder.chmod(0o700)
            with replacing(Path(self._entry_path(source))) as file:
                os.chmod(file.name, 0o600)
                return self._write_entry(source, file, cancelled)
        except OSError as error:
            raise WaveNetError(
                f"cannot keep a private cache in {self.folder}: {error.strerror}. "
                "Make room, or choose another place with --cache_dir."
            ) from error

    def tidy(self) -> None:
        """Drop entries that are long unused, orphaned, or over the cap. Those in use stay."""
        for earlier in _EARLIER_FORMATS:  # Others could read the recordings in those.
            shutil.rmtree(self.folder.with_name(earlier), ignore_errors=True)
        remove_leftovers(self.folder, older_than=_DAY)  # Newer ones may be a live run's.
        entries = []
        for path in self.folder.glob("[0-9a-f]*-*"):
            with suppress(OSError):  # Another process may be tidying too.
                status = path.stat()
                entries.append((time.time() - status.st_mtime, status.st_size, str(path)))
        kept = 0
        for idle, size, name in sorted(entries):
            is_unwanted = idle > _DAY and (kept + size > MAX_BYTES or _is_orphan(name))
            if is_unwanted or idle > 30 * _DAY:
                with suppress(OSError):
                    os.unlink(name)
            else:
                kept += size

    def read(self, source: str, digest: bytes, start: int, stop: int) -> np.ndarray:
        """Return samples of the `source` that has this digest, and repair a bad entry."""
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

    def _decode(self, source: str, report: DecodeReport) -> Iterable[np.ndarray]:
        """Yield the float32 values to keep, in blocks of any length."""
        return decode_blocks(Path(source), self.sample_rate, report)

    def _entry_path(self, source: str) -> str:
        key = hashlib.sha256(os.fsencode(source)).hexdigest()[:32]
        return f"{self.folder}{os.sep}{key}-{self.sample_rate}"

    def _write_entry(self, source: str, file: BinaryIO, cancelled: threading.Event | None) -> Entry:
        size, mtime, ctime = _stamp(source)
        source_digest = _digest(source)
        report = DecodeReport()
        samples_digest = hashlib.sha256()
        checksums = bytearray()
        sums = bytearray()
        energies = bytearray()
        length = 0
        lowest, highest = np.inf, -np.inf
        for block in _even_blocks(self._decode(source, report)):
            if cancelled is not None and cancelled.is_set():
                raise CancelledError
            data = block.tobytes()
            file.write(data)
            samples_digest.update(data)
            checksums += _CRC.pack(zlib.crc32(data))
            sums += silence.hop_sums(block).tobytes()
            energies += silence.hop_sums(np.square(block, dtype=np.float64)).tobytes()
            length += len(block)
            lowest = min(lowest, float(block.min()))
            highest = max(highest, float(block.max()))
        if not length:
            raise DecodeError(Path(source), report.warning or "it holds no samples")

        levels = silence.Levels.from_hops(np.frombuffer(sums), np.frombuffer(energies), length)
        warning = report.warning.encode()
        path = os.fsencode(source)
        footer = _Footer(
            source_size=size,
            source_mtime=mtime,
            source_ctime=ctime,
            source_digest=source_digest,
            samples_digest=samples_digest.digest()[:16],
            length=length,
            lowest=lowest,
            highest=highest,
            offset=float(np.float32(levels.offset)),
            warning_bytes=len(warning),
            path_bytes=len(path),
            wants_ffmpeg=report.wants_ffmpeg,
            is_generated=is_generated(Path(source)),
        )
        tail = np.concatenate(levels[:3]).tobytes() + warning + path + _FOOTER.pack(*footer)
        file.write(checksums + tail + _CRC.pack(zlib.crc32(tail)))
        return _entry(footer, tail)

    def _read_verified(
        self, source: str, digest: bytes, start: int, stop: int
    ) -> np.ndarray | None:
        first_block = start // _BLOCK
        stop_block = ceil_div(stop, _BLOCK)
        first_sample = first_block * _BLOCK
        try:
            with open(self._entry_path(source), "rb") as file:
                footer = _read_footer(file)
                if footer.source_digest != digest or footer.length < stop:
                    return None
                file.seek(4 * first_sample)
                data = file.read(4 * (min(stop_block * _BLOCK, footer.length) - first_sample))
                file.seek(4 * (footer.length + first_block))
                checksums = file.read(4 * (stop_block - first_block))
                _mark_as_used(file)
        except (OSError, OverflowError, ValueError, struct.error):
            return None
        blocks = (data[at : at + 4 * _BLOCK] for at in range(0, len(data), 4 * _BLOCK))
        if b"".join(_CRC.pack(zlib.crc32(block)) for block in blocks) != checksums:
            return None
        return np.frombuffer(data, "<f4")[start - first_sample : stop - first_sample]


def _read_footer(file: BinaryIO) -> _Footer:
    file.seek(-_FOOTER.size - _CRC.size, os.SEEK_END)
    return _Footer(*_FOOTER.unpack(file.read(_FOOTER.size)))


def _mark_as_used(file: BinaryIO) -> None:
    with suppress(OSError):  # The cache may be read-only.
        if time.time() - os.fstat(file.fileno()).st_mtime > _HOUR / 6:
            os.utime(file.name)


def _is_orphan(entry_path: str) -> bool:
    """Return whether the entry's source is gone or has changed."""
    try:
        if entry_path.endswith(DERIVED):
            with np.load(entry_path) as arrays:
                return not os.path.exists(str(arrays[DERIVED_FROM]))
        with open(entry_path, "rb") as file:
            footer = _read_footer(file)
            file.seek(-footer.path_bytes - _FOOTER.size - _CRC.size, os.SEEK_END)
            return _stamp(os.fsdecode(file.read(footer.path_bytes))) != footer[:3]
    except (OSError, KeyError, struct.error, DecodeError, *SIGNS_OF_DAMAGE):
        return True


def _entry(footer: _Footer, tail: bytes) -> Entry:
    """Assemble an entry from its footer and its `tail`, which starts with the levels."""
    hops = ceil_div(footer.length, silence.HOP)
    rms, deviation, sums = np.frombuffer(tail, "<f4", 3 * hops).reshape(3, hops)
    return Entry(
        digest=footer.source_digest,
        samples_digest=footer.samples_digest,
        length=footer.length,
        lowest=footer.lowest,
        highest=footer.highest,
        levels=silence.Levels(rms, deviation, sums, footer.offset),
        warning=tail[_LEVEL_BYTES * hops :][: footer.warning_bytes].decode(),
        is_generated=footer.is_generated,
    )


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
    """Yield the same samples in blocks of `_BLOCK`, but for the last."""
    held = SlidingBuffer(np.zeros(0, "<f4"))
    for block in blocks:
        held.append(block)
        whole = held.length - held.length % _BLOCK
        yield from held.read(held.start, whole).reshape(-1, _BLOCK)
        held.forget_before(whole)
    if held.start < held.length:
        yield held.read(held.start, held.length)
