"""What the tasks that make audio share: its files, its pictures, and checking free generation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Sequence, cast

import numpy as np

from wavenet.audio.encode import wav_bytes
from wavenet.audio.sound_check import SoundCheck, measure_sound
from wavenet.config.mel_formats import OWN
from wavenet.config.options import EvaluateOptions
from wavenet.config.params import ModelParams
from wavenet.data.audio_corpus import AudioCorpus
from wavenet.data.corpus import Chunk, Corpus, Recording
from wavenet.data.schedule import draw_chunks
from wavenet.generation.audio_files import write_audio_files
from wavenet.generation.outputs import Request
from wavenet.runs.plots import as_png, spectrogram_figure, spectrogram_pair
from wavenet.tasks.task import Clip, Findings, LossMeasure, Preview, Task, Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wavenet.generation.sampler import Sampler

_SPEAKERS_AT_ONCE = 3
_EXCERPTS = 32
_EXCERPT_SECONDS = 4

# It returns clips of [time] for the labels in turn, each of at least that many samples if it can.
FreeClips = Callable[["Sampler", Sequence[Any], int, EvaluateOptions], "list[np.ndarray]"]


class SoundTask(Task):
    clips_title = "Audio"
    how_to_generate = "Listen with: {command}"

    def write_outputs(self, request: Request) -> None:
        write_audio_files(request)

    def show(
        self, signal: np.ndarray, real: np.ndarray, highest_hertz: float
    ) -> tuple[Figure, bytes | None]:
        rate = self.params.sample_rate
        return spectrogram_figure(signal, rate, highest_hertz), wav_bytes(signal, rate)


def labels_in_turn(sampler: Sampler, turn: int) -> list[Any]:
    """Return the next few speakers, so that a run's previews show them all in time."""
    known: list[Any] = list(sampler.speakers) or [None]
    at_once = min(len(known), _SPEAKERS_AT_ONCE)
    return [known[index % len(known)] for index in range(turn * at_once, (turn + 1) * at_once)]


def preview_of(clips: Sequence[Clip], rate: int, sound: SoundCheck | None = None) -> Preview:
    """Set each generated clip beside its recording, and beside the spectrograms of both."""
    from wavenet.runs.events import audio_summary, image_summary

    audio, pictures = {}, {}
    for title, generated, recorded in clips:
        tag = f"generated/{title}" if title else "generated"
        audio.update({tag: generated, f"{tag}/recording": recorded})
        pictures[f"{tag}/spectrograms"] = as_png(spectrogram_pair(generated, recorded, rate))
    summary = audio_summary(audio, rate)
    summary.MergeFrom(image_summary(pictures, width=800, height=250))
    return Preview(summary, sound)


def free_preview(
    free_clips: FreeClips, sampler: Sampler, corpus: Corpus, seconds: float, turn: int
) -> Preview:
    labels = labels_in_turn(sampler, turn)
    samples = max(int(seconds * sampler.sample_rate), 1)
    generated = free_clips(sampler, labels, samples, EvaluateOptions())
    clips = [
        Clip(label or "", own[:samples], _excerpts(sampler, corpus, [label], seconds, 1)[0])
        for label, own in zip(labels, generated)
    ]
    sound = _check_sound(generated, sampler, corpus, labels)
    return preview_of(clips, sampler.sample_rate, sound)


def free_findings(free_clips: FreeClips, trial: Trial) -> Findings:
    """Generate for the first few speakers, and set each one's clip beside a recording."""
    corpus = cast(AudioCorpus, trial.corpus)
    ids = trial.sampler.speakers
    real: dict[Any, Recording] = {None: corpus.recordings[0]}
    if trial.model.speakers:
        label_of = {row: label for label, row in ids.items()}
        by_speaker = {label_of.get(r.speaker, r.speaker): r for r in corpus.recordings}
        real = dict(list(by_speaker.items())[:_SPEAKERS_AT_ONCE])
    generated = free_clips(trial.sampler, list(real), 0, trial.options)
    sound = _check_sound(generated, trial.sampler, corpus, list(real))
    shown = corpus.params.samples_in(max(map(len, generated)) / trial.sampler.sample_rate)
    clips = [
        Clip(
            "Free generation" if label is None else str(label),
            own,
            corpus.audio(Chunk(r, 0, min(shown, r.length))),
        )
        for (label, r), own in zip(real.items(), generated)
    ]
    return Findings([{} for _ in corpus.recordings], clips, sound)


def _check_sound(
    clips: Sequence[np.ndarray], sampler: Sampler, corpus: Corpus, labels: Sequence[Any]
) -> SoundCheck:
    """Set generated clips beside the recordings of the same speakers."""
    rate = sampler.sample_rate
    recorded = _excerpts(sampler, corpus, labels, _EXCERPT_SECONDS, _EXCERPTS)
    return SoundCheck(measure_sound(clips, rate), measure_sound(recorded, rate))


def _excerpts(
    sampler: Sampler, corpus: Corpus, labels: Sequence[Any], seconds: float, count: int
) -> list[np.ndarray]:
    """Return real audio of these speakers, or of any if the corpus lacks them."""
    theirs = corpus.only_speakers([sampler.speakers.get(label, label) for label in labels])
    length = max(corpus.params.samples_in(seconds), 1)
    chunks = draw_chunks(theirs if theirs.recordings else corpus, length, count)
    return list(map(cast(AudioCorpus, corpus).audio, chunks))


def mel_loss_measure(params: ModelParams, given: str = "") -> LossMeasure:
    """Describe the loss of a model that predicts mels from what is `given`."""
    signal = f"levelled mel frames ({describe_mels(params)}){given}"
    return LossMeasure(signal, "a Gaussian for each band", params.describe_rate())


def describe_mels(params: ModelParams) -> str:
    if params.mel_format != OWN:
        return params.mel_format
    bands = (
        f"{params.mel_settings.bands} bands from {params.mel_fmin:g} to {params.highest_mel:g} Hz"
    )
    return f"{bands}, hop {params.hop_length}, window {params.window_length}, FFT {params.fft_size}"
