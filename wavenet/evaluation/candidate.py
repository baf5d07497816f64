"""Scoring one model: its loss, and for a vocoder how well it copies each file."""

from __future__ import annotations

import logging
import zlib
from dataclasses import dataclass
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from wavenet.corpus.chunks import track_of
from wavenet.corpus.dataset import load_held_out
from wavenet.corpus.labels import derive_labels
from wavenet.corpus.options import CorpusOptions
from wavenet.corpus.recordings import Corpus, Recording
from wavenet.corpus.report import warn_of_files
from wavenet.errors import InputError
from wavenet.evaluation import opinion
from wavenet.evaluation.free_frames import compare_free_frames
from wavenet.evaluation.options import EvaluateOptions
from wavenet.evaluation.scores import Clip, FileScore, RunScore
from wavenet.features.frames import mel_settings
from wavenet.features.given_frames import own_format
from wavenet.runtime.arithmetic import ceil_div
from wavenet.runtime.machine import usable_cores
from wavenet.runtime.progress import explained_if_slow, progress_bar
from wavenet.sampling.sampler import Sampler
from wavenet.spec.mel_formats import OWN
from wavenet.spec.options import options_of
from wavenet.storage.stored_model import StoredModel
from wavenet.tasks import sampler_of

log = logging.getLogger(__name__)

_COPIES_SHOWN = 8
_SECONDS_OF_A_COPY_SHOWN = 10
# For a model that has no frames to follow.
_FREE_CLIPS = 3
_SECONDS_OF_A_FREE_CLIP = 2
_STREAMS_A_CORE = 4


@dataclass(frozen=True)
class Candidate:
    name: str
    model: StoredModel
    corpus: Corpus

    @classmethod
    def prepare(cls, name: str, model: StoredModel, given: Mapping[str, Any]) -> Candidate:
        """Audio is trimmed and scaled as in the model's training, unless `given` says otherwise."""
        if model.architecture.gc_channels and model.speakers is None:
            raise InputError(
                f"{model.path} is conditioned on vectors, which a corpus does not supply."
            )
        record = model.run.read_record() if model.run else None
        trained = record.options if record else {}
        inherited = ["silence_threshold", "normalize_peak"]
        if "labels" not in given:
            inherited.append("speaker_pattern")
        values = {key: trained[key] for key in inherited if key in trained}
        values.update({key: given[key] for key in options_of(CorpusOptions) if key in given})
        corpus = load_held_out(CorpusOptions(**values), model.architecture.params, model.speakers)
        warn_of_files(corpus)
        return cls(name, model, corpus)

    def score(self, options: EvaluateOptions) -> RunScore:
        from wavenet.evaluation.losses import summed_losses  # Imports TensorFlow.

        labels = self._labels()
        losses = summed_losses(self.model, self.corpus)
        files = [
            FileScore(recording.name, label, recording.length, nats)
            for recording, label, nats in zip(self.corpus.recordings, labels, losses)
        ]
        sampler = sampler_of(self.model, options.precision)
        clips: list[Clip] = []
        if self.corpus.params.predicts_frames:
            files, clips = compare_free_frames(self.model, sampler, self.corpus, files, options)
        elif self.corpus.params.has_frames:
            files, clips = self._compare_copies(sampler, files, options)
        elif options.report:
            clips = self._free_clips(sampler, labels, options)
        return RunScore(
            name=self.name,
            model=self.model,
            sample_rate=sampler.sample_rate,
            loss_of=_loss_of(self.corpus),
            files=files,
            clips=clips,
        )

    def _labels(self) -> list[str]:
        """The model's own, or else those that training would derive."""
        ids = self.model.speakers.ids if self.model.speakers else {}
        label_of = {row: label for label, row in ids.items()}
        derived, _ = derive_labels(self.corpus)
        recordings = self.corpus.recordings
        return [label_of.get(each.speaker, label) for each, label in zip(recordings, derived)]

    def _speaker(self, recording: Recording) -> int | None:
        return recording.speaker if self.model.speakers else None

    def _free_clips(
        self, sampler: Sampler, labels: list[str], options: EvaluateOptions
    ) -> list[Clip]:
        speakers: dict[str, int | None] = {"Free": None}
        if self.model.speakers:
            speakers = dict(zip(labels, map(self._speaker, self.corpus.recordings)))
        titles = list(speakers)[:_FREE_CLIPS]
        audio = sampler.generate_batch(
            _SECONDS_OF_A_FREE_CLIP * sampler.sample_rate,
            speakers=[speakers[title] for title in titles],
            seeds=[options.seed] * len(titles),
            temperature=options.temperature,
        )
        return [Clip(title, generated) for title, generated in zip(titles, audio)]

    def _compare_copies(
        self, sampler: Sampler, files: Sequence[FileScore], options: EvaluateOptions
    ) -> tuple[list[FileScore], list[Clip]]:
        """The files with their similarities, and the first few copies for the report."""
        rate = sampler.sample_rate
        shown = _SECONDS_OF_A_COPY_SHOWN * rate
        compared: list[FileScore] = []
        clips: list[Clip] = []
        bar = progress_bar(total=len(files), desc="Copying", unit="file", leave=False)
        with bar, explained_if_slow("copying the audio, and comparing the copies"):
            from wavenet.evaluation.similarity import Original  # librosa is slow to import.

            if not opinion.is_installed():
                log.info(opinion.HOW_TO_INSTALL)

            for file, (original, copy) in zip(files, self._copies(sampler, options)):
                similarity = Original(original, rate).compare(copy, rate)
                compared.append(file._replace(similarity=similarity))
                if len(clips) < _COPIES_SHOWN:
                    clips.append(Clip(file.name, generated=copy[:shown], original=original[:shown]))
                bar.update()
        return compared, clips

    def _copies(
        self, sampler: Sampler, options: EvaluateOptions
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The start of each untrimmed file, and what the vocoder makes of its frames."""
        corpus = self.corpus
        params = self.corpus.params
        at_once = _STREAMS_A_CORE * usable_cores()
        most_samples = max(round(min(options.seconds * params.sample_rate, 2**62)), 1)
        for first in range(0, len(corpus.recordings), at_once):
            batch = corpus.recordings[first : first + at_once]
            originals = []
            frames = []
            for recording in batch:
                samples = min(recording.file_length, most_samples)
                track = track_of(corpus, recording)
                assert track is not None
                originals.append(corpus.read_untrimmed(recording, 0, samples))
                frames.append(track.rows(0, ceil_div(samples, params.hop_length)))
            copies = sampler.generate_batch(
                conditions=frames,
                speakers=[self._speaker(recording) for recording in batch],
                seeds=[options.seed + first + index for index in range(len(batch))],
                temperature=options.temperature,
                refine=options.refine if params.local_condition == "mel" else None,
                mel_format=own_format(params),
            )
            for original, copy in zip(originals, copies):
                yield original, copy[: len(original)]


def _loss_of(corpus: Corpus) -> str:
    """What a loss on this corpus measures, in words."""
    params = corpus.params
    if params.predicts_frames:
        digests = zlib.crc32(b"".join(each.digest for each in corpus.recordings))
        return (
            f"the density of each value in {params.target_channels} channels, frames {digests:08x}"
        )
    head = f"a softmax of {params.quantization_channels}"
    if params.head.is_continuous:
        head = f"a {params.output} head"
    signal = "the waveform"
    if params.pre_emphasis:
        signal = f"the waveform with pre-emphasis {params.pre_emphasis:g}"
    if params.lpc_order:
        mels = "/".join(f"{value:g}" for value in mel_settings(params)[1:7])
        if params.mel_format != OWN:
            mels = params.mel_format
        if corpus.recordings[0].frame_file:
            checksums = [each.frame_file and each.frame_file.checksum for each in corpus.recordings]
            mels += f", given as {zlib.crc32(ascii(checksums).encode()):08x}"
        signal = f"the excitation of order {params.lpc_order} from mels {mels}"
    spans = ascii([(each.name, each.start, each.length, each.gain) for each in corpus.recordings])
    return f"{head} on {signal}, at {params.sample_rate} Hz, audio {zlib.crc32(spans.encode()):08x}"
