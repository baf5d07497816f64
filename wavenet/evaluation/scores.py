"""Scores of files, of groups of them, and of models. `Evaluation.as_dict` is the JSON format."""

from __future__ import annotations

import json
import math
from collections import Counter
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from wavenet.audio.sound_check import SoundCheck
from wavenet.errors import count
from wavenet.runs.stored_model import StoredModel
from wavenet.tasks.task import Clip, LossMeasure, Measured, weighted_means

_JSON_VERSION = 1


class FileScore(NamedTuple):
    name: str
    speaker: str
    samples: int  # Those that were scored.
    nats: float  # Summed over the samples.
    measured: Measured  # What its task measured of generation.


@dataclass(frozen=True)
class RunScore:
    """All that was measured and generated of one model."""

    name: str
    model: StoredModel
    loss_measure: LossMeasure
    files: list[FileScore]
    trained_on: list[str]
    clips: list[Clip]
    loss_per: str = "sample"
    audio_key: str = ""  # Equal for the same stretches of the same files, at any sample rate.
    sound: SoundCheck | None = None


@dataclass(frozen=True)
class Scores:
    """A model's scores on some audio. One that cannot be measured is None.

    Those from `stoi` to `original_dnsmos` are a vocoder's. The errors are those of a model that
    predicts frames, whose `samples` are frames and whose loss is for each value.
    """

    samples: int
    nats_per_sample: float | None
    bits_per_sample: float | None
    stoi: float | None
    mel_distance: float | None
    pitch_agreement: float | None
    dnsmos: float | None
    original_dnsmos: float | None
    generation_error: float | None
    mean_frame_error: float | None
    speech_distance: float | None  # Of a voice that says text.

    def as_dict(self) -> dict[str, Any]:
        names = ["samples", "nats_per_sample", "bits_per_sample"]
        if self.mel_distance is not None:
            names += ["stoi", "mel_distance", "pitch_agreement"]
        if self.dnsmos is not None:
            names += ["dnsmos", "original_dnsmos"]
        if self.generation_error is not None:
            names += ["generation_error", "mean_frame_error"]
        if self.speech_distance is not None:
            names += ["speech_distance"]
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, repr=False)
class ModelScores(Scores):
    """One model's scores on all the audio, and on its parts."""

    name: str
    checkpoint: Path
    loss_of: str  # What the loss measures. Two losses compare only if this is the same.
    speakers: dict[str, Scores]
    files: dict[str, Scores]
    loss_caveat: str | None = None  # Why the loss does not compare with the other models'.
    trained_on: list[str] = field(default_factory=list)  # Those of `files` that it was trained on.
    audio_key: str = ""  # Scores other than the loss compare only if this is the same.
    loss_per: str = "sample"  # Or "value", for frames.
    sound: SoundCheck | None = None  # Of free generation, beside the audio that was scored.

    def __repr__(self) -> str:
        scores = super().as_dict().items()
        shown = [f"{key}={value:.4g}" for key, value in scores if isinstance(value, float)]
        return f"<ModelScores {self.name!r}: {', '.join([*shown, count(len(self.files), 'file')])}>"

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "checkpoint": str(self.checkpoint),
            "loss_of": self.loss_of,
            "loss_caveat": self.loss_caveat,
            "trained_on": self.trained_on,
            **super().as_dict(),
            **({"sound": self.sound.as_dict()} if self.sound else {}),
            "speakers": {label: scores.as_dict() for label, scores in self.speakers.items()},
            "files": {name: scores.as_dict() for name, scores in self.files.items()},
        }


@dataclass(frozen=True)
class Evaluation:
    """What `wavenet.evaluate` returns. `runs` is in the order of the models given."""

    runs: list[ModelScores]

    @classmethod
    def of(cls, runs: Sequence[RunScore]) -> Evaluation:
        return cls([_model_scores(run, _loss_caveat(run, runs)) for run in runs])

    @property
    def losses_comparable(self) -> bool:
        return len({run.loss_of for run in self.runs}) == 1

    def as_dict(self) -> dict[str, Any]:
        return {
            "format_version": _JSON_VERSION,
            "losses_comparable": self.losses_comparable,
            "runs": [run.as_dict() for run in self.runs],
        }

    def as_json(self) -> str:
        return json.dumps(self.as_dict(), indent=2) + "\n"


def _pooled(files: Sequence[FileScore]) -> Scores:
    samples = sum(file.samples for file in files)
    nats = sum(file.nats for file in files) / samples if samples else math.nan
    means = weighted_means([file.measured for file in files])
    # Errors are measured as mean squares, and shown as the roots of those.
    scores = {name: math.sqrt(x) if name.endswith("_error") else x for name, x in means.items()}
    if math.isfinite(nats):
        scores.update(nats_per_sample=nats, bits_per_sample=nats / math.log(2))
    return Scores(samples, *(scores.get(each.name) for each in fields(Scores)[1:]))


def _loss_caveat(run: RunScore, runs: Sequence[RunScore]) -> str | None:
    """Say why a loss does not compare with the largest set of those that do, or return None."""
    usual, members = Counter(each.loss_measure for each in runs).most_common(1)[0]
    if run.loss_measure == usual and (members > 1 or len(runs) == 1):
        return None
    others = (each for each in runs if each is not run)
    other = next(each for each in others if each.loss_measure == usual or members == 1)
    reason = run.loss_measure.difference_from(other.loss_measure)
    return f"not comparable with that of {other.name}, as it {reason}"


def _model_scores(run: RunScore, loss_caveat: str | None) -> ModelScores:
    by_speaker: dict[str, list[FileScore]] = {}
    for file in run.files:
        by_speaker.setdefault(file.speaker, []).append(file)
    return ModelScores(
        **asdict(_pooled(run.files)),
        name=run.name,
        checkpoint=run.model.path,
        loss_of=run.loss_measure.describe(),
        loss_caveat=loss_caveat,
        trained_on=run.trained_on,
        loss_per=run.loss_per,
        audio_key=run.audio_key,
        sound=run.sound,
        speakers={label: _pooled(files) for label, files in by_speaker.items()},
        files={file.name: _pooled([file]) for file in run.files},
    )
