"""Loading a corpus: which files are usable, and which part of each."""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wavenet.audio import silence
from wavenet.audio.decode import DecodeError, fitting_gain
from wavenet.corpus.cache import DecodedCache, Entry
from wavenet.corpus.scan import SourceFile, find_audio
from wavenet.errors import InputError, count, printable
from wavenet.runtime.files import remove_leftovers
from wavenet.runtime.machine import usable_cores
from wavenet.runtime.progress import progress_bar
from wavenet.spec.params import ModelParams

_NORMALIZED_PEAK = 0.95
_A_DAY = 86_400


class FrameFile(NamedTuple):
    path: str
    length: int
    checksum: int


class Recording(NamedTuple):
    name: str
    path: str
    digest: bytes
    start: int  # In the decoded file, after the leading silence.
    length: int
    trimmed: int
    gain: float
    speaker: int = 0
    frame_file: FrameFile | None = None

    @property
    def file_length(self) -> int:
        return self.length + self.trimmed


class Skipped(NamedTuple):
    name: str
    reason: str
    loudest: float | None = None  # Frame RMS, if the file could be decoded.

    def __str__(self) -> str:
        return f"{printable(self.name)}: {self.reason}"


@dataclass(frozen=True)
class Corpus:
    root: Path
    cache: DecodedCache
    recordings: list[Recording]
    skipped: list[Skipped]
    params: ModelParams = field(default_factory=ModelParams)  # They say what a chunk holds.

    @property
    def samples(self) -> int:
        return sum(recording.length for recording in self.recordings)

    def read(self, recording: Recording, start: int, stop: int) -> np.ndarray:
        """Trimmed audio from `start` to `stop`. Before its beginning there is silence."""
        shift = recording.start
        audio = self.read_untrimmed(recording, shift + max(start, 0), shift + stop)
        return np.pad(audio, (max(-start, 0), 0))

    def read_untrimmed(self, recording: Recording, start: int, stop: int) -> np.ndarray:
        """The file's own samples, with silence around them."""
        first, last = max(start, 0), min(stop, recording.file_length)
        audio = self.cache.read(recording.path, recording.digest, first, last)
        return np.pad(audio * np.float32(recording.gain), (first - start, stop - last))


def load_corpus(
    root: Path,
    cache: DecodedCache,
    silence_threshold: float | None = None,
    normalize_peak: bool = False,
    flag: str = "--data_dir",
) -> Corpus:
    cancelled = threading.Event()

    def examine(file: SourceFile, may_decode: bool) -> Recording | Skipped | None:
        try:
            entry = cache.build(file.path, cancelled) if may_decode else cache.lookup(file.path)
        except DecodeError as error:
            return Skipped(file.name, error.reason)
        return None if entry is None else _trim(file, entry, silence_threshold, normalize_peak)

    files = find_audio(root, flag)
    results = [examine(file, may_decode=False) for file in files]
    missing = [i for i, result in enumerate(results) if result is None]
    if missing:
        remove_leftovers(cache.folder, older_than=_A_DAY)  # Newer ones may be a live run's.
        bar = progress_bar(total=len(missing), desc="Decoding", unit="file", leave=False)
        with ThreadPoolExecutor(usable_cores()) as pool, bar:
            decoded = pool.map(
                lambda i: None if cancelled.is_set() else examine(files[i], True), missing
            )
            try:
                for i, result in zip(missing, decoded):
                    results[i] = result
                    bar.update()
            finally:
                cancelled.set()
    recordings = [result for result in results if isinstance(result, Recording)]
    skipped = [result for result in results if isinstance(result, Skipped)]
    if not recordings:
        raise InputError(_why_nothing_is_left(root, skipped, silence_threshold))
    return Corpus(root, cache, recordings, skipped)


def _trim(
    file: SourceFile, entry: Entry, threshold: float | None, normalize_peak: bool
) -> Recording | Skipped:
    start, stop = silence.sounding_span(entry.rms, entry.length, threshold)
    if start == stop:
        loudest = float(entry.rms.max())
        if loudest < silence.INAUDIBLE:
            return Skipped(file.name, "it is silent", loudest)
        reason = f"it stays under --silence_threshold {threshold:g} (it reaches {loudest:.2g})"
        return Skipped(file.name, reason, loudest)
    gain = _NORMALIZED_PEAK / entry.peak if normalize_peak else fitting_gain(entry.peak)
    length = stop - start
    return Recording(file.name, file.path, entry.digest, start, length, entry.length - length, gain)


def _why_nothing_is_left(root: Path, skipped: list[Skipped], threshold: float | None) -> str:
    found = f"{root} has {count(len(skipped), 'audio file')}"
    levels = [file.loudest for file in skipped if file.loudest is not None]
    if not levels:
        return f"{found}, but none can be read ({skipped[0]}). Convert them to WAV or FLAC."
    if max(levels) < silence.INAUDIBLE:
        return f"{found}, but all that can be read are silent. Check how they were recorded."
    return (
        f"{found}, but --silence_threshold {threshold:g} leaves none (the loudest reaches "
        f"{max(levels):.2g}). Lower it, or omit it to trim relative to each file."
    )
