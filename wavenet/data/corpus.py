"""Loading a corpus: which files are usable, and which part of each."""

from __future__ import annotations

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Callable, Container, NamedTuple, Sequence, Union

import numpy as np

from wavenet.audio import silence
from wavenet.audio.decode import DecodeError, fitting_gain
from wavenet.config.params import ModelParams
from wavenet.data.cache import DecodedCache, Entry
from wavenet.data.scan import Found, SourceFile, find_audio
from wavenet.errors import InputError, count, printable
from wavenet.features.given_frames import GivenFrames
from wavenet.system.console import progress_bar
from wavenet.system.machine import usable_cores

_NORMALIZED_PEAK = 0.95


class FrameFile(NamedTuple):
    path: str
    length: int  # As it is stored, before any conversion.
    checksum: int
    given: GivenFrames
    bands_first: bool | None
    samples: int  # Of its audio, at its own rate.
    doubt: str | None = None  # Why it seems not to be in its format.


class Recording(NamedTuple):
    name: str
    path: str
    digest: bytes  # Of the file's bytes.
    start: int  # In the decoded file, after the leading silence.
    length: int
    trimmed: int  # At both ends together.
    gain: float
    speaker: int = 0
    frame_file: FrameFile | None = None
    samples_digest: bytes = b""
    warning: str = ""  # The decoder's.
    has_offset: bool = False  # One that stays in what is read.
    is_generated: bool = False
    withheld: int = 0  # Samples that are on the other side of a split by time.
    offset: float = 0.0  # It is taken from each sample, before the gain.

    @property
    def file_length(self) -> int:
        return self.length + self.trimmed + self.withheld


class Skipped(NamedTuple):
    name: str
    path: str
    reason: str
    loudest: float | None = None  # Frame RMS, if the file could be decoded.

    def __str__(self) -> str:
        return f"{printable(self.name)}: {self.reason}"


Examined = Union[Recording, Skipped]


@dataclass(frozen=True)
class Corpus:
    root: Path
    cache: DecodedCache
    recordings: list[Recording]
    skipped: list[Skipped]
    params: ModelParams = field(default_factory=ModelParams)  # They say what an example holds.
    passed_over: Counter[str] = field(default_factory=Counter)
    unlabelled: list[Recording] = field(default_factory=list)  # By no speaker that is known.

    @property
    def samples(self) -> int:
        return sum(recording.length for recording in self.recordings)

    @property
    def files(self) -> list[str]:
        """The paths of all that was read for it, used or not."""
        recordings = self.recordings + self.unlabelled
        frames = [each.frame_file.path for each in recordings if each.frame_file]
        return [each.path for each in recordings] + [each.path for each in self.skipped] + frames

    def of_speakers(self, rows: Container[int]) -> Corpus:
        return replace(self, recordings=[each for each in self.recordings if each.speaker in rows])

    def without_ours(self) -> Corpus:
        """Skip what we generated, unless that is all: such a folder was named on purpose."""
        recorded = [each for each in self.recordings if not each.is_generated]
        reason = "we generated it. To use such files, name a folder that holds no others"
        ours = [Skipped(r.name, r.path, reason) for r in self.recordings if r.is_generated]
        return replace(self, recordings=recorded, skipped=self.skipped + ours) if recorded else self

    def describe_length(self, samples: int) -> str:
        seconds = samples / self.cache.sample_rate
        return f"{seconds / 3600:.2f} hours ({seconds:,.1f} s)"

    def describe(self) -> str:
        rate = self.cache.sample_rate
        trimmed = sum(recording.trimmed for recording in self.recordings) / rate
        return (
            f"{count(len(self.recordings), 'file')}, {self.describe_length(self.samples)} at "
            f"{rate} Hz; {trimmed:,.1f} s of silence trimmed; {len(self.skipped)} skipped"
        )

    def read(self, recording: Recording, start: int, stop: int) -> np.ndarray:
        """Trimmed audio from `start` to `stop`. Before its beginning there is silence."""
        shift = recording.start
        audio = self.read_untrimmed(recording, shift + max(start, 0), shift + stop)
        return np.pad(audio, (max(-start, 0), 0))

    def read_untrimmed(self, recording: Recording, start: int, stop: int) -> np.ndarray:
        """The file's own samples, with silence around them."""
        first = max(start, 0)
        last = min(stop, recording.file_length)
        audio = self.cache.read(recording.path, recording.digest, first, last)
        audio = (audio - np.float32(recording.offset)) * np.float32(recording.gain)
        return np.pad(audio, (first - start, stop - last))


def load_corpus(
    root: Path,
    cache: DecodedCache,
    silence_threshold: float | None = None,
    normalize_peak: bool = False,
    remove_offset: bool = False,
    found: Found | None = None,
) -> Corpus:
    """Load the files that were `found`, or else all audio under `root`."""

    def trim(file: SourceFile, entry: Entry) -> Examined:
        return _trim(file, entry, silence_threshold, normalize_peak, remove_offset)

    found = found or find_audio(root, "--data_dir")
    results = _examine_all(found.files, cache, trim)
    cache.tidy()
    recordings = [result for result in results if isinstance(result, Recording)]
    skipped = [result for result in results if isinstance(result, Skipped)]
    if not recordings:
        raise InputError(_why_nothing_is_left(root, skipped, silence_threshold))
    return Corpus(root, cache, recordings, skipped, passed_over=found.passed_over).without_ours()


def _examine_all(
    files: Sequence[SourceFile], cache: DecodedCache, trim: Callable[[SourceFile, Entry], Examined]
) -> list[Examined | None]:
    """From the cache where it can, and otherwise by decoding on all cores."""
    cancelled = threading.Event()

    def examine(file: SourceFile, may_decode: bool) -> Examined | None:
        if cancelled.is_set():
            return None
        try:
            entry = cache.build(file.path, cancelled) if may_decode else cache.lookup(file.path)
        except DecodeError as error:
            return Skipped(file.name, file.path, error.reason)
        return None if entry is None else trim(file, entry)

    results = [examine(file, may_decode=False) for file in files]
    missing = [index for index, result in enumerate(results) if result is None]
    if not missing:
        return results
    cache.tidy()  # It may make the room that decoding needs.
    bar = progress_bar(total=len(missing), desc="Decoding", unit="file", leave=False)
    with ThreadPoolExecutor(usable_cores()) as pool, bar:
        try:
            decoded = pool.map(lambda index: examine(files[index], may_decode=True), missing)
            for index, result in zip(missing, decoded):
                results[index] = result
                bar.update()
        finally:
            cancelled.set()
    return results


def _trim(
    file: SourceFile,
    entry: Entry,
    threshold: float | None,
    normalize_peak: bool,
    remove_offset: bool,
) -> Examined:
    if remove_offset:
        part, offset = silence.without_offset(entry.levels, entry.length, threshold)
    else:
        part, offset = silence.sounding_part(entry.levels, entry.length, threshold), 0.0
    if part.start == part.stop:
        if part.loudest > silence.INAUDIBLE:
            reason = (
                f"it stays under --silence_threshold {threshold:g} (it reaches {part.loudest:.2g})"
            )
        elif part.has_offset:
            reason = f"it is silent, but for a constant offset of {entry.levels.offset:.2g}"
        else:
            reason = "it is silent"
        return Skipped(file.name, file.path, reason, part.loudest)
    length = part.stop - part.start
    peak = max(entry.highest - offset, offset - entry.lowest)
    return Recording(
        name=file.name,
        path=file.path,
        digest=entry.digest,
        start=part.start,
        length=length,
        trimmed=entry.length - length,
        gain=_NORMALIZED_PEAK / peak if normalize_peak else fitting_gain(peak),
        samples_digest=entry.samples_digest,
        warning=entry.warning,
        has_offset=part.has_offset,
        is_generated=entry.is_generated,
        offset=offset,
    )


def _why_nothing_is_left(root: Path, skipped: list[Skipped], threshold: float | None) -> str:
    found = f"{root} has {count(len(skipped), 'audio file')}"
    levels = [file.loudest for file in skipped if file.loudest is not None]
    if not levels and root.is_file():
        return f"cannot read {root} as audio: {skipped[0].reason}. Give WAV or FLAC, or a folder."
    if not levels:
        return f"{found}, but none can be read ({skipped[0]}). Convert them to WAV or FLAC."
    if threshold is None or max(levels) <= silence.INAUDIBLE:
        return f"{found}, but all that can be read are silent. Check how they were recorded."
    return (
        f"{found}, but --silence_threshold {threshold:g} leaves none (the loudest reaches "
        f"{max(levels):.2g}). Lower it, or omit it to trim relative to each file."
    )
