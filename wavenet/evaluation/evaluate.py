"""Scoring one model: its loss, and for a vocoder how well it copies each file."""

from __future__ import annotations

import logging
import zlib
from dataclasses import dataclass, replace
from typing import Any, Iterator, Mapping, NamedTuple

import numpy as np

from wavenet.corpus.chunks import track_of
from wavenet.corpus.dataset import DataOptions, load_held_out
from wavenet.corpus.labels import derive_labels
from wavenet.corpus.recordings import Corpus, Recording
from wavenet.errors import InputError
from wavenet.evaluation.scores import Example, FileScore, RunScore
from wavenet.features.frames import mel_settings
from wavenet.runtime.machine import usable_cores
from wavenet.runtime.progress import progress_bar
from wavenet.sampling.sampler import Sampler
from wavenet.storage.stored_model import StoredModel

log = logging.getLogger(__name__)

_EXAMPLES = 8
_EXAMPLE_SECONDS = 10
_FREE_EXAMPLES, _FREE_SECONDS = 3, 2  # For a model that has no frames to follow.


class Settings(NamedTuple):
    seconds: float  # Of each file, for a vocoder to copy.
    temperature: float
    seed: int
    precision: str
    with_examples: bool


def _loss_of(corpus: Corpus) -> str:
    p = corpus.params
    head = (
        f"a softmax of {p.quantization_channels}" if p.output == "softmax" else f"a {p.output} head"
    )
    signal = "the waveform"
    if p.pre_emphasis:
        signal = f"the waveform with pre-emphasis {p.pre_emphasis:g}"
    if p.lpc_order:
        mels = "/".join(f"{value:g}" for value in mel_settings(p)[1:])
        signal = f"the excitation of order {p.lpc_order} from mels {mels}"
    spans = ascii([(r.name, r.start, r.length, r.gain) for r in corpus.recordings])
    return f"{head} on {signal}, at {p.sample_rate} Hz, audio {zlib.crc32(spans.encode()):08x}"


@dataclass(frozen=True)
class Candidate:
    name: str
    model: StoredModel
    corpus: Corpus

    @classmethod
    def prepare(cls, name: str, model: StoredModel, data_flags: Mapping[str, Any]) -> Candidate:
        """Audio is trimmed and scaled as in the model's training, unless a flag says otherwise."""
        if model.architecture.gc_channels and model.speakers is None:
            raise InputError(
                f"{model.path} is conditioned on vectors, which a corpus does not supply."
            )
        record = model.run.read_record() if model.run else None
        trained = record.options if record else {}
        same: dict[str, Any] = {
            k: trained[k] for k in ("silence_threshold", "normalize_peak") if k in trained
        }
        options = replace(DataOptions(**same), **data_flags)
        corpus = load_held_out(options, model.architecture.params, model.speakers)
        for file in corpus.skipped:
            log.warning(f"skipped {file}")
        return cls(name, model, corpus)

    def score(self, settings: Settings) -> RunScore:
        from wavenet.evaluation.losses import summed_losses  # Imports TensorFlow.

        recordings, rate = self.corpus.recordings, self.corpus.params.sample_rate
        labels, losses = self._labels(), summed_losses(self.model, self.corpus)
        files = [FileScore(r.name, s, r.length, n) for r, s, n in zip(recordings, labels, losses)]
        sampler = Sampler.of(self.model, settings.precision)
        examples = []
        if self.corpus.params.has_frames:
            from wavenet.evaluation.similarity import Original  # librosa is slow to import.

            for i, (original, copy) in enumerate(self._copies(sampler, settings)):
                files[i] = files[i]._replace(likeness=Original(original, rate).compare(copy, rate))
                if i < _EXAMPLES:
                    shown = slice(_EXAMPLE_SECONDS * rate)
                    examples.append(Example(files[i].name, copy[shown], original[shown]))
        elif settings.with_examples:
            examples = self._free_examples(sampler, labels, settings)
        return RunScore(self.name, self.model, rate, _loss_of(self.corpus), files, examples)

    def _labels(self) -> list[str]:
        """The model's own, or else those that training would derive."""
        ids = self.model.speakers.ids if self.model.speakers else {}
        label_of = {row: label for label, row in ids.items()}
        derived, _ = derive_labels(self.corpus)
        return [label_of.get(r.speaker, own) for r, own in zip(self.corpus.recordings, derived)]

    def _free_examples(
        self, sampler: Sampler, labels: list[str], settings: Settings
    ) -> list[Example]:
        speakers = dict(zip(labels, map(self._speaker, self.corpus.recordings)))
        chosen = (
            list(speakers.items())[:_FREE_EXAMPLES] if self.model.speakers else [("Free", None)]
        )
        clips = sampler.generate_batch(
            _FREE_SECONDS * sampler.sample_rate,
            speakers=[speaker for _, speaker in chosen],
            seeds=[settings.seed] * len(chosen),
            temperature=settings.temperature,
        )
        return [Example(title, clip) for (title, _), clip in zip(chosen, clips)]

    def _speaker(self, recording: Recording) -> int | None:
        return recording.speaker if self.model.speakers else None

    def _copies(
        self, sampler: Sampler, settings: Settings
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The start of each untrimmed file, and what the vocoder makes of its frames."""
        corpus, params, at_once = self.corpus, self.corpus.params, 4 * usable_cores()
        most = max(round(min(settings.seconds * params.sample_rate, 2**62)), 1)
        with progress_bar(
            total=len(corpus.recordings), desc="Copying", unit="file", leave=False
        ) as bar:
            for first in range(0, len(corpus.recordings), at_once):
                batch = corpus.recordings[first : first + at_once]
                originals = [corpus.read_untrimmed(r, 0, min(r.file_length, most)) for r in batch]
                tracks = [track_of(corpus, recording) for recording in batch]
                copies = sampler.generate_batch(
                    conditions=[
                        t.rows(0, -(-len(audio) // params.hop_length))
                        for t, audio in zip(tracks, originals)
                        if t
                    ],
                    speakers=[self._speaker(recording) for recording in batch],
                    seeds=[settings.seed + first + i for i in range(len(batch))],
                    temperature=settings.temperature,
                )
                for original, copy in zip(originals, copies):
                    yield original, copy[: len(original)]
                    bar.update()
