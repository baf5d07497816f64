"""The task of predicting the next sample of a waveform, or of its excitation."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, Iterator, Sequence, cast

import numpy as np

from wavenet.audio.encode import wav_bytes
from wavenet.config.mel_formats import OWN
from wavenet.config.params import ModelParams
from wavenet.data.audio_corpus import AudioCorpus
from wavenet.data.dataset import Dataset
from wavenet.data.example import Example
from wavenet.generation.audio_files import write_audio_files
from wavenet.generation.outputs import Request
from wavenet.runs.plots import spectrogram_figure
from wavenet.system.arrays import ceil_div
from wavenet.system.console import explained_if_slow, progress_bar
from wavenet.system.machine import streams_at_once
from wavenet.tasks.task import Clip, LossMeasure, Measured, Task, Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wavenet.generation.sampler import Sampler
    from wavenet.model import SummedLoss, WaveNetModel
    from wavenet.network.layers import Shortcuts
    from wavenet.network.weights import Weights


log = logging.getLogger(__name__)

_SPEAKERS_PER_PREVIEW = 3
_PREVIEW_MULTIPLICATIONS = 3e10  # A few seconds' work: a large model gets shorter clips.
_COPIES_SHOWN = 8
_COPY_SECONDS_SHOWN = 10
_FREE_CLIPS = 3
_FREE_CLIP_SECONDS = 2


class AudioTask(Task):
    corpus_type = AudioCorpus
    loss_per = "sample"
    clips_title = "Audio"
    how_to_generate = "Listen with: {command}"

    def summed_loss(
        self, model: WaveNetModel, piece: Example, weights: Weights, shortcuts: Shortcuts
    ) -> SummedLoss:
        return model.sum_losses(model.piece_losses(piece, weights, shortcuts), piece.length)

    def describe_loss(self, given_frames: str = "", constant: Sequence[int] = ()) -> LossMeasure:
        params = self.params
        distribution = f"a choice among {params.quantization_channels:,} levels"
        if params.head.is_continuous:
            distribution = f"a {params.output} distribution over 16-bit levels"
        signal = _describe_signal(params, given_frames)
        return LossMeasure(signal, distribution, f"{params.sample_rate:,} Hz")

    def sampler_type(self, is_compiled: bool = True) -> type[Sampler]:
        if is_compiled:
            from wavenet.generation.sampler import Sampler

            return Sampler
        from wavenet.generation.graph_sampler import GraphSampler

        return GraphSampler

    def write_outputs(self, request: Request) -> None:
        write_audio_files(request)

    def preview(self, sampler: Sampler, dataset: Dataset, seconds: float, turn: int) -> Any:
        """Generate a clip for each of the next few speakers, always from the same conditions."""
        from wavenet.runs.events import audio_summary

        labels: list[Any] = list(sampler.speakers) or [None]
        at_once = min(len(labels), _SPEAKERS_PER_PREVIEW)
        affordable = _PREVIEW_MULTIPLICATIONS / sampler.architecture.parameter_count / at_once
        samples = int(min(seconds * sampler.sample_rate, affordable))
        corpus = dataset.validation or dataset.training
        first = corpus.recordings[0].start // self.params.hop_length
        track = corpus.track(corpus.recordings[0])
        condition = track and track.part(first, first + samples // self.params.hop_length + 1)
        clips = {}
        for index in range(turn * at_once, (turn + 1) * at_once):
            label = labels[index % len(labels)]
            tag = "generated" if label is None else f"generated/{label}"
            clips[tag] = sampler.generate(samples, speaker=label, seed=0, condition=condition)
        return audio_summary(clips, sampler.sample_rate)

    def score(self, trial: Trial) -> tuple[list[Measured], list[Clip]]:
        """Compare a vocoder's copy with each file. Any other model generates freely."""
        recordings = trial.corpus.recordings
        if not self.params.has_frames:
            return [{} for _ in recordings], _free_clips(trial) if trial.options.report else []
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
        return scores, clips

    def show(
        self, signal: np.ndarray, real: np.ndarray, highest_hertz: float
    ) -> tuple[Figure, bytes | None]:
        rate = self.params.sample_rate
        return spectrogram_figure(signal, rate, highest_hertz), wav_bytes(signal, rate)


def _describe_signal(params: ModelParams, given_frames: str) -> str:
    if params.pre_emphasis:
        return f"the waveform with its treble raised by a pre-emphasis of {params.pre_emphasis:g}"
    if not params.lpc_order:
        return "the waveform"
    mels = params.mel_format
    if mels == OWN:
        mels = (
            f"{params.lc_channels} bands from {params.mel_fmin:g} to {params.highest_mel:g} Hz, "
            f"hop {params.hop_length}, window {params.window_length}, FFT {params.fft_size}"
        )
    details = [mels, f"order {params.lpc_order}"]
    if params.fill_high_band:
        details.append("high band filled")
    if given_frames:
        details.append(f"given as {given_frames}")
    return f"the detail that its mels leave open ({', '.join(details)})"


def _free_clips(trial: Trial) -> list[Clip]:
    """Generate a few clips, each beside the start of a real recording of its speaker."""
    corpus = trial.corpus
    real = {"Free generation": corpus.recordings[0]}
    if trial.model.speakers:
        real = dict(list(dict(zip(trial.labels, corpus.recordings)).items())[:_FREE_CLIPS])
    samples = _FREE_CLIP_SECONDS * corpus.params.sample_rate
    audio = trial.sampler.generate_batch(
        samples,
        speakers=[trial.speaker(recording) for recording in real.values()],
        seeds=[trial.options.seed] * len(real),
        temperature=trial.options.temperature,
    )
    return [
        Clip(title, generated, corpus.read(recording, 0, min(samples, recording.length)))
        for (title, recording), generated in zip(real.items(), audio)
    ]


def _copies(trial: Trial) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the start of each untrimmed file or held-out end, and the vocoder's copy of it."""
    corpus = cast(AudioCorpus, trial.corpus)
    options = trial.options
    hop = corpus.params.hop_length
    longest = max(corpus.params.steps_in(options.seconds), 1)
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
