"""The task of predicting the next mel frame of audio, which a vocoder then plays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from wavenet.config.options import EvaluateOptions
from wavenet.data.dataset import Dataset
from wavenet.data.mel_corpus import MelCorpus
from wavenet.tasks import sound
from wavenet.tasks.task import Findings, LossMeasure, Preview, Trial

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler

_CHECKED_SECONDS = 12
_CLIP_SECONDS = 4


class VoiceTask(sound.SoundTask):
    corpus_type = MelCorpus
    loss_per = "value"
    how_to_sound_better = (
        "Train for longer, as with --time_budget 15m, on more audio, or on one kind of sound."
    )

    def describe_loss(self, given_frames: str = "", constant: Sequence[int] = ()) -> LossMeasure:
        return sound.mel_loss_measure(self.params)

    def preview(self, sampler: Sampler, dataset: Dataset, seconds: float, turn: int) -> Preview:
        return sound.free_preview(_utterances, sampler, dataset.training, seconds, turn)

    def score(self, trial: Trial) -> Findings:
        return sound.free_findings(_utterances, trial)


def _utterances(
    sampler: Sampler, labels: Sequence[Any], min_samples: int, options: EvaluateOptions
) -> list[np.ndarray]:
    """Return utterances as they end by themselves: pauses between them would count as quiet."""
    rate = sampler.sample_rate
    longest = max(min_samples, _CLIP_SECONDS * rate)
    clips: list[np.ndarray] = []
    while len(clips) < len(labels) or sum(map(len, clips)) < _CHECKED_SECONDS * rate:
        blocks = sampler.stream(
            speaker=labels[len(clips) % len(labels)],
            seed=options.seed + len(clips),
            temperature=options.temperature,
            refine=options.refine,
            block_size=longest,
        )
        clips.append(next(blocks))
    return clips
