"""The task of saying text: predicting mel frames from phones, for a vocoder to play."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Sequence, cast

from wavenet.audio.sound_check import SoundCheck, measure_sound
from wavenet.audio.speech_distance import speech_distance
from wavenet.data.corpus import Corpus
from wavenet.data.dataset import Dataset, Loader, Start
from wavenet.data.text_corpus import TextCorpus
from wavenet.errors import InputError
from wavenet.runs.plots import alignment_figure, as_png
from wavenet.tasks.sound import SoundTask, mel_loss_measure, preview_of
from wavenet.tasks.task import Clip, Findings, LossMeasure, Measured, Preview, Trial

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler


_SENTENCES_LOGGED = 3
_SENTENCES_SHOWN = 8
_MEASURED_SECONDS = 240
_PREVIEW_SECONDS = 4  # Of each sentence, if there is a choice. Long ones would hold the run up.


class TextTask(SoundTask):
    corpus_type = TextCorpus
    loss_per = "value"
    clips_title = "Sentences"
    how_to_generate = 'Listen with: {command} --text "Nobody recorded this sentence."'
    how_to_sound_better = "Train for longer, or on more sentences."

    def loader(self, start: Start = Start()) -> Loader:  # noqa: B008
        from wavenet.data.text_loader import TextLoader

        return TextLoader(self.params, start)

    def describe_loss(self, given_frames: str = "", constant: Sequence[int] = ()) -> LossMeasure:
        return mel_loss_measure(self.params, " from their phones and pitch")

    def preview(self, sampler: Sampler, dataset: Dataset, seconds: float, turn: int) -> Preview:
        """Say the same few held-out sentences, and show how the first one's recording aligns."""
        from wavenet.runs.events import image_summary

        corpus = cast(TextCorpus, dataset.validation or dataset.training)
        wanted = self.params.samples_in(_PREVIEW_SECONDS)
        by_fit = sorted(corpus.recordings, key=lambda each: abs(each.length - wanted))
        corpus = replace(corpus, recordings=by_fit)
        clips = _said(sampler, corpus, _SENTENCES_LOGGED, seed=0)
        summary = preview_of(clips, sampler.sample_rate).summary
        name = corpus.recordings[0].name
        utterance, durations, _ = corpus.deliveries[name]
        figure = alignment_figure(corpus.whole_mels(name), utterance.phones, durations.sum(axis=1))
        summary.MergeFrom(image_summary({"alignment": as_png(figure)}, width=1200, height=300))
        return Preview(summary, _sound_check(clips, sampler.sample_rate))

    def score(self, trial: Trial) -> Findings:
        """Say the first few transcripts, to be played beside their recordings."""
        options = trial.options
        clips = _said(
            trial.sampler,
            cast(TextCorpus, trial.corpus),
            _SENTENCES_SHOWN,
            seed=options.seed,
            temperature=options.temperature,
            refine=options.refine,
        )
        sound = _sound_check(clips, trial.sampler.sample_rate)
        return Findings(self.speech_distances(trial.sampler, trial.corpus), clips, sound)

    def speech_distances(self, sampler: Sampler, corpus: Corpus) -> list[Measured]:
        """Say the first few minutes' transcripts, and compare each with its recording."""
        corpus = cast(TextCorpus, corpus)
        measured: list[Measured] = [{} for _ in corpus.recordings]
        frames_left = self.params.samples_in(_MEASURED_SECONDS)
        for recording, own in zip(corpus.recordings, measured):
            speaker = recording.speaker if sampler.architecture.gc_channels else None
            with suppress(InputError):  # A stray foreign letter must not cost the others.
                said = sampler.mels(corpus.transcripts[recording.name].text, speaker=speaker)
                recorded = corpus.whole_mels(recording.name)
                distance = speech_distance(said, recorded, self.params.mel_settings)
                own["speech_distance"] = (distance, len(recorded))
                frames_left -= len(recorded)
            if frames_left <= 0:
                break
        return measured


def _said(sampler: Sampler, corpus: TextCorpus, most: int, **settings: Any) -> list[Clip]:
    """Say the first transcripts that the voice can read, each as its own speaker."""
    from wavenet.generation.voice.loudness import at_usual_loudness

    clips: list[Clip] = []
    for recording in corpus.recordings:
        text = corpus.transcripts[recording.name].text
        speaker = recording.speaker if sampler.architecture.gc_channels else None
        try:
            generated = sampler.generate(text=text, speaker=speaker, **settings)
        except InputError:  # A stray foreign letter must not cost the others.
            if recording is corpus.recordings[-1] and not clips:
                raise
            continue
        recorded = at_usual_loudness(corpus.whole_audio(recording.name))
        clips.append(Clip(f"{recording.name}: {text}", generated, recorded))
        if len(clips) == most:
            break
    return clips


def _sound_check(clips: Sequence[Clip], rate: int) -> SoundCheck:
    _, generated, recorded = zip(*clips)
    return SoundCheck(measure_sound(generated, rate), measure_sound(recorded, rate))
