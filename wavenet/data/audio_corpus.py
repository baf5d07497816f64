"""A corpus of audio: which files are usable, which part of each, and their padded examples."""

from __future__ import annotations

import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Sequence

import numpy as np

from wavenet.audio import mu_law, silence
from wavenet.audio.decode import DecodeError, fitting_gain
from wavenet.audio.mel import log_mels_between
from wavenet.config.options import CorpusOptions
from wavenet.config.params import ModelParams
from wavenet.data.cache import DecodedCache, Entry
from wavenet.data.corpus import Chunk, Corpus, Recording, Skipped
from wavenet.data.label_file import chosen_files
from wavenet.data.scan import SourceFile, find_audio
from wavenet.data.statistics import draw_seconds
from wavenet.errors import InputError, count, printable
from wavenet.features.frames import Track
from wavenet.system.arrays import pad_time
from wavenet.system.console import explained_if_slow, format_length, progress_bar
from wavenet.system.machine import usable_cores
from wavenet.system.tf_startup import import_tensorflow_if_wanted

_QUICK_DECODE_SECONDS = 0.3
_NORMALIZED_PEAK = 0.95


@dataclass(frozen=True)
class AudioCorpus(Corpus):
    cache: DecodedCache

    @classmethod
    def load(cls, root: Path, flag: str, options: CorpusOptions, params: ModelParams) -> Corpus:
        cache = DecodedCache(options.cache_dir, params.sample_rate)
        with explained_if_slow(f"reading the audio in {printable(str(root))}"):
            files, passed_over = chosen_files(find_audio(root, flag), root, flag, options)
            results = _examine_all(files, cache, options)
            cache.tidy()
        recordings = [result for result in results if isinstance(result, Recording)]
        skipped = [result for result in results if isinstance(result, Skipped)]
        if not recordings:
            raise InputError(_why_nothing_is_left(root, skipped, options.silence_threshold))
        return cls(root, params, recordings, skipped, passed_over, [], cache).without_ours()

    def inputs_and_targets(self, chunk: Chunk, context: int) -> tuple[np.ndarray, np.ndarray]:
        """Pad a chunk by `context`, the receptive field: with earlier audio, or else silence."""
        params = self.params
        recording = chunk.recording
        first = max(chunk.start - context, 0)
        signal = self.read(recording, first - params.filter_order, chunk.stop)
        if params.filter_order:
            # Imported here, so that most runs start without waiting for numba.
            from wavenet.features.excitation import to_excitation, with_high_band

            signal = to_excitation(signal, params, self.track(recording), recording.start + first)
            if params.fill_high_band:
                signal = with_high_band(signal, params, seed=[*recording.digest[:8], first % 2**32])
        leading_silence = first - (chunk.start - context)
        signal = pad_time(signal, leading_silence, 0)
        return signal[:-1], signal[context:]

    def read(self, recording: Recording, start: int, stop: int) -> np.ndarray:
        """Return [time] of the trimmed audio. Before its beginning there is silence."""
        shift = recording.start
        audio = self.read_untrimmed(recording, shift + max(start, 0), shift + stop)
        return pad_time(audio, max(-start, 0), 0)

    def read_untrimmed(self, recording: Recording, start: int, stop: int) -> np.ndarray:
        """Return [time] of the file's own samples, with silence around them."""
        first = max(start, 0)
        last = min(stop, recording.file_length)
        audio = self.cache.read(recording.path, recording.digest, first, last)
        audio = (audio - np.float32(recording.offset)) * np.float32(recording.gain)
        return pad_time(audio, first - start, stop - last)

    def audio(self, chunk: Chunk) -> np.ndarray:
        """Return [time] of what a chunk sounds like."""
        return self.read(*chunk)

    def track(self, recording: Recording) -> Track | None:
        """Compute mels as they are needed, unless they were given. A cache would save little."""
        if recording.frame_file or self.params.local_condition != "mel":
            return super().track(recording)
        settings = self.params.mel_settings
        read = partial(self.read_untrimmed, recording)

        def compute(first: int, stop: int) -> np.ndarray:
            return log_mels_between(read, recording.file_length, range(first, stop), settings)

        return Track(self.params, settings.frame_count(recording.file_length), compute)

    def describe(self) -> str:
        rate = self.params.sample_rate
        trimmed = sum(recording.trimmed for recording in self.recordings) / rate
        return (
            f"{super().describe()} at {rate} Hz; {trimmed:,.1f} s of silence trimmed; "
            f"{count(len(self.skipped), 'file')} skipped"
        )

    def describe_length(self, samples: int) -> str:
        return format_length(samples / self.params.sample_rate)

    def describe_baseline(self, name: str) -> str:
        return (
            f"On the {name} audio, a model that ignores earlier samples would have a loss of "
            f"{self.code_entropy():.3f}."
        )

    def code_entropy(self) -> float:
        """Return the loss, in nats, of a model that knows only how common each mu-law code is."""
        levels = self.params.quantization_channels
        counts = np.zeros(levels)
        for chunk in draw_seconds(self):
            _, targets = self.inputs_and_targets(chunk, context=0)
            counts += np.bincount(mu_law.encode(targets, levels), minlength=levels)
        shares = counts[counts > 0] / counts.sum()
        return float(-(shares * np.log(shares)).sum())


def _examine_all(
    files: Sequence[SourceFile], cache: DecodedCache, options: CorpusOptions
) -> list[Recording | Skipped | None]:
    """Trim each file, from the cache where it can be, and otherwise by decoding on all cores."""
    cancelled = threading.Event()

    def examine(file: SourceFile, may_decode: bool) -> Recording | Skipped | None:
        if cancelled.is_set():
            return None
        try:
            entry = cache.build(file.path, cancelled) if may_decode else cache.lookup(file.path)
        except DecodeError as error:
            return Skipped(file.name, file.path, error.reason)
        return None if entry is None else _trim(file, entry, options)

    results = [examine(file, may_decode=False) for file in files]
    missing = [index for index, result in enumerate(results) if result is None]
    if not missing:
        return results
    cache.tidy()  # It may make the room that decoding needs.
    bar = progress_bar(total=len(missing), desc="Decoding", unit="file", leave=False)
    with ThreadPoolExecutor(usable_cores()) as pool, bar:
        try:
            decoded = [pool.submit(examine, files[index], may_decode=True) for index in missing]
            # Not at once, so that a few bad files are still refused quickly.
            if wait(decoded, _QUICK_DECODE_SECONDS, FIRST_EXCEPTION).not_done:
                import_tensorflow_if_wanted()
            for index, future in zip(missing, decoded):
                results[index] = future.result()
                bar.update()
        finally:
            cancelled.set()
    return results


def _trim(file: SourceFile, entry: Entry, options: CorpusOptions) -> Recording | Skipped:
    threshold = options.silence_threshold
    if options.remove_offset:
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
        gain=_NORMALIZED_PEAK / peak if options.normalize_peak else fitting_gain(peak),
        samples_digest=entry.samples_digest,
        warning=entry.warning,
        has_offset=part.has_offset,
        is_generated=entry.is_generated,
        offset=offset,
        loudest=part.loudest,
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
