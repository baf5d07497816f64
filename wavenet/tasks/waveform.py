"""The task of predicting the next sample of a waveform, or of its excitation."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, Iterator, Sequence, cast

import numpy as np

from wavenet.config.options import EvaluateOptions
from wavenet.config.params import ModelParams
from wavenet.data.audio_corpus import AudioCorpus
from wavenet.data.dataset import Dataset
from wavenet.system.arrays import ceil_div
from wavenet.system.console import explained_if_slow, progress_bar
from wavenet.system.machine import streams_at_once
from wavenet.tasks import sound
from wavenet.tasks.task import Clip, Findings, LossMeasure, Preview, Trial

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler

log = logging.getLogger(__name__)

_AFFORDABLE_MULTIPLICATIONS = 3e10
_GRAPHS_SHARE = 0.25  # Of those, as the graph is slower than the compiled sampler.
_CHECKED_CLIPS = 4
_CHECKED_CLIP_SECONDS = 2
_COPIES_SHOWN = 8
_COPY_SECONDS_SHOWN = 10


class WaveformTask(sound.SoundTask):
    corpus_type = AudioCorpus
    loss_per = "sample"
    how_to_sound_better = (
        "Waveform models need hours of training to sound like speech. For a voice in minutes, "
        "train anew with --wavenet_params voice, or piano for music."
    )

    def describe_loss(self, given_frames: str = "", constant: Sequence[int] = ()) -> LossMeasure:
        params = self.params
        distribution = f"a choice among {params.quantization_channels:,} levels"
        if params.head.is_continuous:
            distribution = f"a {params.output} distribution over 16-bit levels"
        signal = _describe_signal(params, given_frames)
        return LossMeasure(signal, distribution, f"{params.sample_rate:,} Hz")

    def preview(self, sampler: Sampler, dataset: Dataset, seconds: float, turn: int) -> Preview:
        """Generate a clip for each of the next few speakers, always from the same conditions."""
        if not self.params.has_frames:
            return sound.free_preview(_free_clips, sampler, dataset.training, seconds, turn)
        labels = sound.labels_in_turn(sampler, turn)
        samples = max(int(seconds * sampler.sample_rate), 1)
        samples = min(samples, _affordable_samples(sampler) // len(labels))
        corpus = cast(AudioCorpus, dataset.validation or dataset.training)
        recording, hop = corpus.recordings[0], self.params.hop_length
        first = recording.start // hop
        track = corpus.track(recording)
        frames = track and track.part(first, first + samples // hop + 1)
        stop = min(first * hop + samples, recording.file_length)
        original = corpus.read_untrimmed(recording, first * hop, stop)
        clips = [
            Clip(s or "", sampler.generate(samples, speaker=s, seed=0, condition=frames), original)
            for s in labels
        ]
        return sound.preview_of(clips, sampler.sample_rate)

    def score(self, trial: Trial) -> Findings:
        """Compare a vocoder's copy with each file. Any other model generates freely."""
        if not self.params.has_frames:
            return sound.free_findings(_free_clips, trial)
        recordings = trial.corpus.recordings
        rate = self.params.sample_rate
        shown = _COPY_SECONDS_SHOWN * rate
        scores = []
        clips: list[Clip] = []
        with explained_if_slow("copying the audio, and comparing the copies"):
            from wavenet.audio.similarity import HOW_TO_INSTALL_DNSMOS, Original, has_dnsmos

            if not has_dnsmos():
                log.info(HOW_TO_INSTALL_DNSMOS)
            bar = progress_bar(iterable=recordings, desc="Copying", unit="file", leave=False)
            for recording, (original, copy) in zip(bar, _copies(trial)):
                scores.append(Original(original, rate).compare(copy, rate))
                if len(clips) < _COPIES_SHOWN:
                    clips.append(Clip(recording.name, copy[:shown], original[:shown]))
        return Findings(scores, clips)


def _affordable_samples(sampler: Sampler) -> int:
    """Return how many a few seconds' work makes: a large model gets shorter clips."""
    share = 1 if sampler.is_compiled else _GRAPHS_SHARE
    return int(share * _AFFORDABLE_MULTIPLICATIONS / sampler.architecture.parameter_count)


def _free_clips(
    sampler: Sampler, labels: Sequence[Any], min_samples: int, options: EvaluateOptions
) -> list[np.ndarray]:
    """Return a few seconds' work in clips of [time], for the labels in turn."""
    affordable = _affordable_samples(sampler)
    samples = max(min_samples, _CHECKED_CLIP_SECONDS * sampler.sample_rate)
    rounds = max(
        min(ceil_div(_CHECKED_CLIPS, len(labels)), affordable // (samples * len(labels))), 1
    )
    speakers = list(labels) * rounds
    clips = sampler.generate_batch(
        min(samples, affordable // len(speakers)),
        speakers=speakers,
        seeds=range(options.seed, options.seed + len(speakers)),
        temperature=options.temperature,
    )
    return list(clips)


def _describe_signal(params: ModelParams, given_frames: str) -> str:
    if params.pre_emphasis:
        return f"the waveform with its treble raised by a pre-emphasis of {params.pre_emphasis:g}"
    if not params.lpc_order:
        return "the waveform"
    details = [sound.describe_mels(params), f"order {params.lpc_order}"]
    if params.fill_high_band:
        details.append("high band filled")
    if given_frames:
        details.append(f"given as {given_frames}")
    return f"the detail that its mels leave open ({', '.join(details)})"


def _copies(trial: Trial) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the start of each untrimmed file or held-out end, and the vocoder's copy of it."""
    corpus = cast(AudioCorpus, trial.corpus)
    options = trial.options
    hop = corpus.params.hop_length
    longest = max(corpus.params.samples_in(options.seconds), 1)
    at_once = streams_at_once()
    for first in range(0, len(corpus.recordings), at_once):
        batch = corpus.recordings[first : first + at_once]
        originals = []
        conditions = []
        for recording in batch:
            skipped = ceil_div(recording.start, hop) if recording.withheld else 0
            skipped = min(skipped, (recording.file_length - 1) // hop)
            stop = min(recording.file_length, skipped * hop + longest)
            originals.append(corpus.read_untrimmed(recording, skipped * hop, stop))
            track = corpus.track(recording)
            conditions.append(track and track.part(skipped, ceil_div(stop, hop)))
        copies = trial.sampler.generate_batch(
            conditions=conditions,
            speakers=[trial.speaker(recording) for recording in batch],
            seeds=[options.seed + first + index for index in range(len(batch))],
            temperature=options.temperature,
            refine=options.refine if corpus.params.local_condition == "mel" else None,
        )
        for original, copy in zip(originals, copies):
            yield original, copy[: len(original)]
