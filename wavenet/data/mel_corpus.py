"""A corpus of audio, of which a model predicts the mel frames. Each file is levelled first."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Iterator, Mapping, Sequence, cast

import numpy as np

from wavenet.audio.decode import DecodeReport
from wavenet.audio.mel import log_mels_between
from wavenet.audio.silence import RELATIVE_THRESHOLD, SPEAKING_LEVEL
from wavenet.config.options import CorpusOptions
from wavenet.config.params import ModelParams
from wavenet.data.audio_corpus import AudioCorpus
from wavenet.data.cache import DecodedCache
from wavenet.data.corpus import AddNoise, Chunk, Corpus, Recording
from wavenet.data.example import Example, FlowTargets
from wavenet.data.frame_corpus import describe_gaussian_baseline, frames_after_context
from wavenet.data.schedule import draw_chunks
from wavenet.errors import count
from wavenet.system.arrays import ceil_div
from wavenet.system.console import explained_if_slow
from wavenet.system.cores import on_all_cores

LONGEST_UTTERANCE = 30  # Seconds. The end of a longer recording teaches nothing.
_FRAMES_AT_ONCE = 256
_MOMENT_SECONDS = 500


class MelCache(DecodedCache):
    """The frames of one whole recording, end to end, in an entry beside its decoded audio."""

    def __init__(self, corpus: AudioCorpus, recording: Recording) -> None:
        self.folder = corpus.cache.folder
        self.sample_rate = corpus.cache.sample_rate
        self._corpus = corpus
        self.recording = recording
        made_with = (corpus.params.mel_settings, recording.gain, recording.offset)
        key = hashlib.sha256(repr(made_with).encode()).hexdigest()[:16]
        self._path = f"{super()._entry_path(recording.path)}-{key}"

    def fill(self) -> None:
        if self.lookup(self.recording.path) is None:
            self.build(self.recording.path)

    def frames(self, start: int, stop: int) -> np.ndarray:
        """Return [frames, bands] of the untrimmed file."""
        bands = self._corpus.params.target_channels
        values = self.read(self.recording.path, self.recording.digest, start * bands, stop * bands)
        return values.reshape(-1, bands)

    def _decode(self, source: str, report: DecodeReport) -> Iterator[np.ndarray]:
        params = self._corpus.params
        read = partial(self._corpus.read_untrimmed, self.recording)
        samples = self.recording.file_length
        count = ceil_div(samples, params.hop_length)
        for first in range(0, count, _FRAMES_AT_ONCE):
            frames = range(first, min(first + _FRAMES_AT_ONCE, count))
            yield log_mels_between(read, samples, frames, params.mel_settings).ravel()

    def _entry_path(self, source: str) -> str:
        return self._path


@dataclass(frozen=True)
class MelCorpus(Corpus):
    """Its "samples" are frames. Its targets are `FlowTargets`."""

    source: AudioCorpus
    caches: Mapping[str, MelCache]  # By name. Each has the whole file, levelled, and in samples.
    takes_input_noise = True

    @classmethod
    def load(cls, root: Path, flag: str, options: CorpusOptions, params: ModelParams) -> Corpus:
        source = _without_room_tone(AudioCorpus.load(root, flag, options, params))
        levelled = [r._replace(gain=SPEAKING_LEVEL / r.loudest) for r in source.recordings]
        caches = {each.name: MelCache(source, each) for each in levelled}
        with explained_if_slow("computing mels"):
            on_all_cores("Computing mels", MelCache.fill, [*caches.values()])
        recordings = [_in_frames(each, params.hop_length) for each in levelled]
        return cls(root, params, recordings, source.skipped, source.passed_over, [], source, caches)

    def read(self, recording: Recording, start: int, stop: int) -> np.ndarray:
        cache = self.caches[recording.name]
        frames = cache.frames(recording.start + start, recording.start + stop)
        gain = recording.gain / cache.recording.gain
        return frames + math.log(gain, self.params.mel_settings.log_base)

    def audio(self, chunk: Chunk) -> np.ndarray:
        """Return [time] of the levelled audio that a chunk's frames stand for."""
        recording, start, stop = chunk
        span = ((recording.start + frame) * self.params.hop_length for frame in (start, stop))
        original = self.caches[recording.name].recording._replace(gain=recording.gain)
        return self.source.read_untrimmed(original, *span)

    def inputs_and_targets(self, chunk: Chunk, context: int) -> tuple[np.ndarray, np.ndarray]:
        inputs, frames = frames_after_context(self, chunk, context)
        recording = chunk.recording
        is_utterance = recording.length <= self.params.samples_in(LONGEST_UTTERANCE)
        is_last, time = np.zeros((2, len(frames), 1), np.float32)
        is_last[-1] = chunk.stop == recording.length and is_utterance and not recording.withheld
        targets = FlowTargets(frames, is_last, np.zeros_like(frames), time, self.ripple(chunk))
        return inputs, targets.joined()

    def ripple(self, chunk: Chunk) -> np.ndarray:
        """Return the `ripple` of a chunk's targets."""
        return np.zeros((chunk.stop - chunk.start, 0), np.float32)

    def training_noise(self, input_noise: float) -> AddNoise:
        """Return what roughens the input frames, and draws a point on each target's flow."""
        scales = np.append(input_noise * self.target_moments()[1], 0).astype(np.float32)

        def with_noise(example: Example, seed: Sequence[int]) -> Example:
            random = np.random.default_rng(seed)
            inputs, targets = example.inputs, FlowTargets.split(example.targets, self.params)
            roughness = random.standard_normal(inputs.shape, np.float32) * scales
            drawn = targets._replace(
                noise=random.standard_normal(targets.noise.shape, np.float32),
                time=random.random(targets.time.shape).astype(np.float32),
            )
            is_real = inputs[:, -1:]
            return example._replace(inputs=inputs + is_real * roughness, targets=drawn.joined())

        return with_noise

    def target_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """All bands share one deviation, so that an empty band's rounding counts for nothing."""
        chunks = draw_chunks(self, self.params.samples_in(1), _MOMENT_SECONDS)
        frames = np.concatenate([self.read(*chunk) for chunk in chunks])
        deviation = max(float(np.sqrt(frames.var(axis=0, dtype=np.float64).mean())), 1.0)
        return frames.mean(axis=0, dtype=np.float64), np.full(frames.shape[1], deviation)

    def describe(self) -> str:
        return f"{super().describe()}; {count(len(self.skipped), 'file')} skipped"

    def describe_baseline(self, name: str) -> str:
        return describe_gaussian_baseline(self, name)

    def describe_length(self, samples: int) -> str:
        return self.source.describe_length(samples * self.params.hop_length)


def _without_room_tone(corpus: Corpus) -> AudioCorpus:
    """Skip the empty takes, which levelling would turn into loud hiss."""
    limit = np.median([each.loudest for each in corpus.recordings]) * RELATIVE_THRESHOLD
    reason = "it is far quieter than the others, and never pauses, like an empty take"
    empty = {r.name: reason for r in corpus.recordings if r.loudest < limit and not r.trimmed}
    return cast(AudioCorpus, corpus).without(empty)


def _in_frames(recording: Recording, hop: int) -> Recording:
    start = recording.start // hop
    length = ceil_div(recording.start + recording.length, hop) - start
    trimmed = ceil_div(recording.file_length, hop) - length
    return recording._replace(start=start, length=length, trimmed=trimmed)
