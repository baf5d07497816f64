"""Scoring one model: its loss, and for a vocoder how well it copies each file."""

from __future__ import annotations

import hashlib
import logging
from dataclasses import dataclass
from typing import Iterator, Sequence

import numpy as np

from wavenet.config.architecture import constant_channels
from wavenet.data.audio_corpus import track_of
from wavenet.data.corpus import Corpus, Recording
from wavenet.data.identity import CorpusSummary
from wavenet.data.labels import derive_labels
from wavenet.data.loss_measure import LossMeasure
from wavenet.data.schedule import ScoredDraw
from wavenet.evaluation.free_frames import compare_free_frames
from wavenet.evaluation.options import EvaluateOptions
from wavenet.evaluation.scores import Clip, FileScore, RunScore
from wavenet.features.given_frames import own_format
from wavenet.generation.sampler import Sampler
from wavenet.runs.stored_model import StoredModel
from wavenet.system.arrays import ceil_div
from wavenet.system.console import explained_if_slow, progress_bar
from wavenet.system.machine import usable_cores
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
    trained_on: list[str]  # The names of those recordings that the model has heard.
    most_samples: int  # The loss is of about this many, or of all if it is 0.

    def score(self, options: EvaluateOptions) -> RunScore:
        from wavenet.evaluation.losses import summed_losses  # Imports TensorFlow.

        labels = self._labels()
        draw = ScoredDraw(self.corpus, self.most_samples)
        if not draw.is_whole:
            log.info(
                f"The loss is of a fixed {draw.samples / self.corpus.samples:.1%} of that audio, "
                "as in training. --validation_samples 0 scores all of it."
            )
        losses = summed_losses(self.model, self.corpus, draw.chunks)
        files = [
            FileScore(recording.name, label, *losses.get(recording.name, (0, 0.0)))
            for recording, label in zip(self.corpus.recordings, labels)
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
            loss_measure=LossMeasure.on(
                self.corpus.params,
                CorpusSummary.of(self.corpus),
                self.most_samples,
                constant_channels(self.model.weights),
            ),
            files=files,
            trained_on=self.trained_on,
            clips=clips,
            audio_key=self._audio_key(),
        )

    def _audio_key(self) -> str:
        """A copy starts with its file, untrimmed, unless only the file's end is held out."""
        digest = hashlib.sha256()
        for each in self.corpus.recordings:
            share_skipped = each.start / each.file_length if each.withheld else 0
            digest.update(each.digest + f"{share_skipped:.2f}".encode())
        return digest.hexdigest()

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
        """Each beside the start of a real recording of its speaker."""
        real = {"Free generation": self.corpus.recordings[0]}
        if self.model.speakers:
            real = dict(list(dict(zip(labels, self.corpus.recordings)).items())[:_FREE_CLIPS])
        samples = _SECONDS_OF_A_FREE_CLIP * sampler.sample_rate
        audio = sampler.generate_batch(
            samples,
            speakers=[self._speaker(recording) for recording in real.values()],
            seeds=[options.seed] * len(real),
            temperature=options.temperature,
        )
        return [
            Clip(title, generated, self.corpus.read(recording, 0, min(samples, recording.length)))
            for (title, recording), generated in zip(real.items(), audio)
        ]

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
            from wavenet.audio.similarity import (  # librosa is slow to import.
                HOW_TO_INSTALL_DNSMOS,
                Original,
                has_dnsmos,
            )

            if not has_dnsmos():
                log.info(HOW_TO_INSTALL_DNSMOS)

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
        """The start of each untrimmed file or held-out end, and the vocoder's copy of it."""
        corpus = self.corpus
        params = self.corpus.params
        hop = params.hop_length
        at_once = _STREAMS_A_CORE * usable_cores()
        most_samples = max(round(min(options.seconds * params.sample_rate, 2**62)), 1)
        for first in range(0, len(corpus.recordings), at_once):
            batch = corpus.recordings[first : first + at_once]
            originals = []
            frames = []
            for recording in batch:
                skipped = ceil_div(recording.start, hop) if recording.withheld else 0
                skipped = min(skipped, (recording.file_length - 1) // hop)
                samples = min(recording.file_length - skipped * hop, most_samples)
                track = track_of(corpus, recording)
                assert track is not None
                originals.append(
                    corpus.read_untrimmed(recording, skipped * hop, skipped * hop + samples)
                )
                frames.append(track.rows(skipped, skipped + ceil_div(samples, hop)))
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
