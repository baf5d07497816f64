"""The task of predicting the next sample of a waveform, or of its excitation."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, ClassVar, Iterator, Sequence, cast

import numpy as np

from wavenet.audio.encode import wav_bytes
from wavenet.audio.sound_check import SoundCheck, measure_sound
from wavenet.config.mel_formats import OWN
from wavenet.config.options import EvaluateOptions
from wavenet.config.params import ModelParams
from wavenet.data.audio_corpus import AudioCorpus
from wavenet.data.corpus import Chunk, Corpus, Recording
from wavenet.data.dataset import Dataset
from wavenet.data.example import Example
from wavenet.data.schedule import draw_chunks
from wavenet.generation.audio_files import write_audio_files
from wavenet.generation.outputs import Request
from wavenet.runs.plots import spectrogram_figure
from wavenet.system.arrays import ceil_div
from wavenet.system.console import explained_if_slow, progress_bar
from wavenet.system.machine import streams_at_once
from wavenet.tasks.task import Clip, Findings, LossMeasure, Preview, Task, Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wavenet.generation.sampler import Sampler
    from wavenet.model import SummedLoss, WaveNetModel
    from wavenet.network.layers import Shortcuts
    from wavenet.network.weights import Weights


log = logging.getLogger(__name__)

_SPEAKERS_AT_ONCE = 3
_AFFORDABLE_MULTIPLICATIONS = 3e10
_CHECKED_CLIPS = 4
_CHECKED_CLIP_SECONDS = 2
_EXCERPTS = 32
_EXCERPT_SECONDS = 4
_COPIES_SHOWN = 8
_COPY_SECONDS_SHOWN = 10


class AudioTask(Task):
    corpus_type: ClassVar[type[Corpus]] = AudioCorpus
    loss_per = "sample"
    clips_title = "Audio"
    how_to_generate = "Listen with: {command}"
    how_to_sound_better = (
        "A model of the waveform needs hours, and the speech preset the fewest. For a voice in "
        "minutes, train anew with --wavenet_params voice, or piano for music."
    )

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

    def preview(self, sampler: Sampler, dataset: Dataset, seconds: float, turn: int) -> Preview:
        """Generate a clip for each of the next few speakers, always from the same conditions."""
        from wavenet.runs.events import audio_summary

        known: list[Any] = list(sampler.speakers) or [None]
        at_once = min(len(known), _SPEAKERS_AT_ONCE)
        labels = [
            known[index % len(known)] for index in range(turn * at_once, (turn + 1) * at_once)
        ]
        samples = max(int(seconds * sampler.sample_rate), 1)
        sound = None
        if self.params.has_frames:
            samples = min(samples, self.affordable_samples(sampler) // at_once)
            corpus = dataset.validation or dataset.training
            first = corpus.recordings[0].start // self.params.hop_length
            track = corpus.track(corpus.recordings[0])
            frames = track and track.part(first, first + samples // self.params.hop_length + 1)
            clips = [sampler.generate(samples, speaker=s, seed=0, condition=frames) for s in labels]
        else:
            clips, sound = self.check_sound(sampler, dataset.training, labels, samples)
        tags = ["generated" if label is None else f"generated/{label}" for label in labels]
        shown = {tag: clip[:samples] for tag, clip in zip(tags, clips)}
        return Preview(audio_summary(shown, sampler.sample_rate), sound)

    def affordable_samples(self, sampler: Sampler) -> int:
        """Return how many a few seconds' work makes: a large model gets shorter clips."""
        return int(_AFFORDABLE_MULTIPLICATIONS / sampler.architecture.parameter_count)

    def check_sound(
        self,
        sampler: Sampler,
        corpus: Corpus,
        labels: Sequence[Any],
        min_samples: int,
        options: EvaluateOptions = EvaluateOptions(),  # noqa: B008
    ) -> tuple[list[np.ndarray], SoundCheck]:
        """Generate clips, first one for each label, and set them beside those speakers' audio."""
        rate = sampler.sample_rate
        clips = self.free_clips(sampler, labels, min_samples, options)
        theirs = corpus.only_speakers([sampler.speakers.get(label, label) for label in labels])
        length = self.params.steps_in(_EXCERPT_SECONDS)
        chunks = draw_chunks(theirs if theirs.recordings else corpus, length, _EXCERPTS)
        recorded = map(cast(AudioCorpus, corpus).audio, chunks)
        return clips, SoundCheck(measure_sound(clips, rate), measure_sound(recorded, rate))

    def free_clips(
        self, sampler: Sampler, labels: Sequence[Any], min_samples: int, options: EvaluateOptions
    ) -> list[np.ndarray]:
        """Return a few seconds' work in clips of [time], for the labels in turn."""
        affordable = self.affordable_samples(sampler)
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

    def score(self, trial: Trial) -> Findings:
        """Compare a vocoder's copy with each file. Any other model generates freely."""
        if self.params.has_frames:
            return self._score_copies(trial)
        corpus = cast(AudioCorpus, trial.corpus)
        ids = trial.sampler.speakers
        real: dict[Any, Recording] = {None: corpus.recordings[0]}
        if trial.model.speakers:
            label_of = {row: label for label, row in ids.items()}
            by_speaker = {label_of.get(r.speaker, r.speaker): r for r in corpus.recordings}
            real = dict(list(by_speaker.items())[:_SPEAKERS_AT_ONCE])
        generated, sound = self.check_sound(trial.sampler, corpus, list(real), 0, trial.options)
        shown = self.params.steps_in(max(map(len, generated)) / trial.sampler.sample_rate)
        clips = [
            Clip(
                "Free generation" if label is None else str(label),
                own,
                corpus.audio(Chunk(r, 0, min(shown, r.length))),
            )
            for (label, r), own in zip(real.items(), generated)
        ]
        return Findings([{} for _ in corpus.recordings], clips, sound)

    def _score_copies(self, trial: Trial) -> Findings:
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

    def show(
        self, signal: np.ndarray, real: np.ndarray, highest_hertz: float
    ) -> tuple[Figure, bytes | None]:
        rate = self.params.sample_rate
        return spectrogram_figure(signal, rate, highest_hertz), wav_bytes(signal, rate)


def describe_mels(params: ModelParams) -> str:
    if params.mel_format != OWN:
        return params.mel_format
    bands = (
        f"{params.mel_settings.bands} bands from {params.mel_fmin:g} to {params.highest_mel:g} Hz"
    )
    return f"{bands}, hop {params.hop_length}, window {params.window_length}, FFT {params.fft_size}"


def _describe_signal(params: ModelParams, given_frames: str) -> str:
    if params.pre_emphasis:
        return f"the waveform with its treble raised by a pre-emphasis of {params.pre_emphasis:g}"
    if not params.lpc_order:
        return "the waveform"
    details = [describe_mels(params), f"order {params.lpc_order}"]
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
