"""Audio files to mono float32 at the model's rate, block by block in bounded memory.

The rule: a file gives all of its audio, or its `DecodeReport` says why not, or it raises.
"""

from __future__ import annotations

import io
import itertools
import logging
import os
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Callable, Iterator

import numpy as np
import soundfile
import soxr

from wavenet.audio import containers, ffmpeg, mp3
from wavenet.audio.silence import INAUDIBLE, is_large_offset
from wavenet.config import checks
from wavenet.errors import InputError, printable
from wavenet.system.arrays import SlidingBuffer
from wavenet.system.files import require_file

log = logging.getLogger(__name__)


LARGEST_SAMPLE = 2.0**32  # Some tools store integer samples as floats.
_PLAUSIBLE_PEAK = 4
_BLOCK_VALUES = 2**17
_LOWEST_RATE = 100
_HIGHEST_RATE = 3_072_000
_NEGLIGIBLE_SECONDS = 0.02  # Of a difference in length.
_UNKNOWN_LENGTH = 2**62

_VALUES_TO_JUDGE_BY = 2**22  # 47 s of a CD.


class DecodeError(InputError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"cannot read {path} as audio: {reason}. Convert it to WAV or FLAC.")
        self.reason = reason


@dataclass
class DecodeReport:
    """Filled in as a file is decoded."""

    warning: str = ""  # What the user should know of this file.
    wants_ffmpeg: bool = False  # It would have given more.


class _ForwardOnly(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Else soundfile seeks after each read, which fails in a FLAC file of unknown length.
        return False


def decode_blocks(path: Path, sample_rate: int, report: DecodeReport) -> Iterator[np.ndarray]:
    """Yield a file's mono samples at `sample_rate`, and fill in the `report`."""
    try:
        parts = containers.split_joined(path)
    except OSError as error:
        raise DecodeError(path, str(error.strerror)) from error
    if len(parts) > 1:
        report.warning = f"it is {len(parts)} files joined end to end, which were all read"
    for part in parts:
        with _as_file(path, part) as file:
            yield from _Decoding(file, path, sample_rate, report).blocks()


@contextmanager
def _as_file(path: Path, part: containers.Part, header: bytes = b"") -> Iterator[Path]:
    if part == (0, path.stat().st_size) and not header:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "part")
        with open(path, "rb") as source, open(copy, "wb") as target:
            target.write(header)
            source.seek(part.start)
            for position in range(part.start, part.stop, 2**20):
                target.write(source.read(min(2**20, part.stop - position)))
        yield copy


class _Decoding:
    """One whole `file`, which errors call `name`."""

    def __init__(self, file: Path, name: Path, sample_rate: int, report: DecodeReport) -> None:
        self._file = file
        self._name = name
        self._sample_rate = sample_rate
        self._report = report
        self._seconds_read = 0.0

    def blocks(self) -> Iterator[np.ndarray]:
        try:
            yield from self._with_libsndfile_if_whole()
            return
        except soundfile.LibsndfileError as error:
            reason = error.error_string.replace("Error : ", "").rstrip(".") or "the decoder failed"
        except TypeError:  # soundfile's answer to a name that ends in .raw
            reason = "it has no header"
        if self._seconds_read:
            raise DecodeError(self._name, f"it is cut short or damaged ({reason})")
        if not ffmpeg.is_installed():
            raise DecodeError(self._name, f"{reason}; installing ffmpeg may help")
        yield from self._with_ffmpeg(reason)

    def _with_libsndfile_if_whole(self) -> Iterator[np.ndarray]:
        with _open_sound(self._file) as sound:
            unsized = containers.unsized_samples(self._file, sound)
            if unsized is not None:
                with open(self._file, "rb") as file:
                    read = _raw_reader(file, unsized, sound)
                    yield from self._mono_at_our_rate(read, sound.samplerate, sound.channels)
                return

            is_length_known = sound.frames < _UNKNOWN_LENGTH
            claimed = sound.frames / sound.samplerate if is_length_known else 0.0
            has_frames = sound.subtype in ("MPEG_LAYER_II", "MPEG_LAYER_III")
            streams = list(mp3.streams(self._file)) if has_frames else []
            held = containers.seconds_held(self._file, sound)
            if streams:
                held = mp3.seconds_held(self._file, streams)
            stops_early = is_length_known and held > claimed + _NEGLIGIBLE_SECONDS
            if (stops_early or not sound.frames) and ffmpeg.is_installed():
                yield from self._with_ffmpeg("its header has no true length", held)
            elif streams and (stops_early or len(streams) > 1):
                yield from self._stream_by_stream(streams)
            else:
                self._report.wants_ffmpeg |= stops_early
                yield from self._mono_at_our_rate(_reader(sound), sound.samplerate, sound.channels)
            if containers.is_cut_or_damaged(self._file, sound):
                self._report.warning = (
                    f"it is cut short or damaged, and gave {self._seconds_read:,.2f} s"
                )
            is_a_guess = sound.format == "MP3" and not mp3.has_index(self._file)
            self._warn_if_under(held if is_a_guess else max(held, claimed))
            is_short = self._seconds_read < held - _NEGLIGIBLE_SECONDS
            if is_short and sound.subtype == "MPEG_LAYER_II" and not ffmpeg.is_installed():
                # This layer has no index that could tell libsndfile its true length.
                raise DecodeError(self._name, "its bitrate changes, so it needs ffmpeg")

    def _stream_by_stream(self, streams: list[mp3.Stream]) -> Iterator[np.ndarray]:
        """Read an MP3 in runs that have true indexes, as libsndfile stops where one says."""
        for stream in streams:
            part = containers.Part(stream.start, stream.stop)
            with _as_file(self._file, part, stream.prefix) as file, _open_sound(file) as sound:
                yield from self._mono_at_our_rate(_reader(sound), sound.samplerate, sound.channels)

    def _warn_if_under(self, expected_seconds: float) -> None:
        if self._seconds_read < expected_seconds - _NEGLIGIBLE_SECONDS:
            advice = "; installing ffmpeg may help" if self._report.wants_ffmpeg else ""
            self._report.warning = (
                f"only {self._seconds_read:,.2f} s could be read, but it seems to hold "
                f"{expected_seconds:,.2f} s{advice}"
            )

    def _with_ffmpeg(self, why: str, seconds_held: float = 0.0) -> Iterator[np.ndarray]:
        try:
            with ffmpeg.converted(self._file) as output:
                yield from self._mono_at_our_rate(output.read, output.sample_rate, output.channels)
        except ffmpeg.FfmpegFailed as error:
            reason = f"{why}, and ffmpeg fails on it too ({printable(str(error))})"
            raise DecodeError(self._name, reason) from error
        if output.complaint and seconds_held <= 0:  # Where the length is known, that tells better.
            self._report.warning = (
                f"{self._seconds_read:,.2f} s were read, but it is damaged and may have held more "
                f"({printable(output.complaint)})"
            )

    def _mono_at_our_rate(
        self, read: Callable[[int], np.ndarray], rate: int, channels: int
    ) -> Iterator[np.ndarray]:
        if not _LOWEST_RATE <= rate <= _HIGHEST_RATE:
            raise DecodeError(self._name, f"its sample rate of {rate} Hz is implausible")
        frames = max(_BLOCK_VALUES // max(channels, self._sample_rate // rate), 1)
        blocks = mono_blocks(self._checked_blocks(read, frames, rate))
        if rate == self._sample_rate:
            yield from blocks
            return
        resampler = soxr.ResampleStream(rate, self._sample_rate, 1)
        yield from map(resampler.resample_chunk, blocks)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)

    def _checked_blocks(
        self, read: Callable[[int], np.ndarray], frames: int, rate: int
    ) -> Iterator[np.ndarray]:
        while True:
            block = read(frames)
            if not len(block):
                return
            if not np.isfinite(block).all():
                raise DecodeError(self._name, "it holds NaN or infinite samples")
            if np.abs(block).max() > LARGEST_SAMPLE:
                raise DecodeError(self._name, "its samples are implausibly large")
            self._seconds_read += len(block) / rate
            yield block


def _open_sound(path: Path) -> soundfile.SoundFile:
    name = os.path.abspath(path)  # To libsndfile, a bare "-" is the standard input.
    # As bytes, a name that is not valid Unicode still opens.
    return _ForwardOnly(name if os.name == "nt" else os.fsencode(name))


def _reader(sound: soundfile.SoundFile) -> Callable[[int], np.ndarray]:
    """Return a reader that stops at the claimed length: FLAC's decoder fails on what follows."""
    remaining = sound.frames

    def read(frames: int) -> np.ndarray:
        nonlocal remaining
        block = sound.read(min(frames, remaining), dtype="float32", always_2d=True)
        remaining -= len(block)
        return block

    return read


def _raw_reader(
    file: BinaryIO, samples: containers.Part, like: soundfile.SoundFile
) -> Callable[[int], np.ndarray]:
    """Read these bytes as samples in the encoding of `like`."""
    bytes_per_frame = containers.SUBTYPE_BYTES[like.subtype] * like.channels
    endian = "BIG" if file.read(4) == b"RIFX" else "LITTLE"
    file.seek(samples.start)

    def read(frames: int) -> np.ndarray:
        data = io.BytesIO(file.read(min(frames * bytes_per_frame, samples.stop - file.tell())))
        encoding = (like.samplerate, like.channels, like.subtype, endian, "RAW")
        with soundfile.SoundFile(data, "r", *encoding) as block:
            return block.read(dtype="float32", always_2d=True)

    return read


def fitting_gain(peak: float) -> float:
    """Return the gain that brings a float file back within full scale."""
    return 1 / max(peak, 1)


class AudioFile:
    """A file that can be read in flat memory, levelled as a corpus's files are.

    Its length, gain and offset are known once `raw_blocks` has been read to its end.
    """

    def __init__(self, path: Path, sample_rate: int) -> None:
        self.path = require_file(path)
        self.sample_rate = sample_rate
        self.length = 0
        self.gain = 1.0
        self.offset = 0.0

    @classmethod
    def measure(cls, path: Path, sample_rate: int) -> AudioFile:
        file = cls(path, sample_rate)
        for _ in file.raw_blocks():
            pass
        return file

    def raw_blocks(self) -> Iterator[np.ndarray]:
        """Yield the samples as decoded. At their end, refuse an empty file, and log any warning."""
        report = DecodeReport()
        peak = total = 0.0
        for block in decode_blocks(self.path, self.sample_rate, report):
            self.length += len(block)
            peak = max(peak, float(np.abs(block).max(initial=0)))
            total += float(block.sum(dtype=np.float64))
            yield block
        if not self.length:
            raise DecodeError(self.path, report.warning or "it holds no samples")
        if report.warning:
            log.warning(f"{printable(str(self.path))}: {report.warning}.")
        self.gain = fitting_gain(peak)
        if is_large_offset(total / self.length, peak, self.length):
            self.offset = total / self.length

    def levelled(self, raw: np.ndarray) -> np.ndarray:
        return (raw - np.float32(self.offset)) * np.float32(self.gain)

    def blocks(self) -> Iterator[np.ndarray]:
        return map(self.levelled, decode_blocks(self.path, self.sample_rate, DecodeReport()))

    def tail(self, samples: int) -> np.ndarray:
        audio = SlidingBuffer(np.zeros(0, np.float32))
        for block in self.blocks():
            audio.append(block)
            audio.forget_before(self.length - samples)
        return audio.read(audio.start, audio.length)


def read_audio(path: Path, sample_rate: int) -> np.ndarray:
    """Return a whole file as [samples]."""
    file = AudioFile(path, sample_rate)
    return file.levelled(np.concatenate(list(file.raw_blocks())))


def mono_blocks(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the mean of each [time, channels] block or, if they cancel, the loudest channel."""
    held: list[np.ndarray] = []
    for block in blocks:
        if block.shape[1] == 1 or not (held or np.abs(block).max() > INAUDIBLE):
            yield block.mean(axis=1)
            continue
        held.append(block)
        if len(held) * block.size >= _VALUES_TO_JUDGE_BY:
            break
    if not held:
        return
    energies = sum(np.einsum("tc,tc->c", block, block) for block in held)
    mixed = sum(np.square(block.mean(axis=1)).sum() for block in held)
    # Unrelated channels keep 1 / channels of their mean energy. This is 10 dB under that.
    cancels = mixed < 0.1 * np.mean(energies) / held[0].shape[1]
    for block in itertools.chain(held, blocks):
        yield block[:, np.argmax(energies)].copy() if cancels else block.mean(axis=1)


def mono_audio(value: Any, name: str) -> np.ndarray:
    audio = checks.copied_array(value, name)
    if audio.ndim == 2 and audio.shape[1] == 1:
        audio = audio[:, 0]
    if audio.ndim != 1 or audio.dtype.kind != "f" or not is_moderate(audio):
        raise InputError(
            f"{name} must be one channel of finite floats, about -1 to 1, "
            f"but it is {audio.dtype} of shape {list(audio.shape)}, or holds NaN or huge values."
        )
    peak = float(np.abs(audio).max(initial=0))
    if peak > _PLAUSIBLE_PEAK:
        raise InputError(
            f"{name} reaches {peak:,.0f}, but audio runs from -1 to 1. If it holds 16-bit values, "
            "divide them by 32768."
        )
    return audio if audio.dtype in (np.float32, np.float64) else audio.astype(np.float64)


def is_moderate(values: np.ndarray) -> bool:
    return float(np.abs(values.astype(np.float64)).max(initial=0)) <= LARGEST_SAMPLE
