"""Scores of files, of groups of them, and of models. `Evaluation.as_dict` is the JSON format."""

from __future__ import annotations

import json
import math
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterable, NamedTuple, Sequence

import numpy as np

from wavenet.data.loss_measure import LossMeasure
from wavenet.errors import count
from wavenet.runs.stored_model import StoredModel

if TYPE_CHECKING:
    from wavenet.audio.similarity import Similarity

FORMAT_VERSION = 1


class FrameErrors(NamedTuple):
    """Squared errors in deviations of each channel: a mean over channels, summed over frames."""

    frames: int
    of_generation: float
    of_the_mean: float  # Of always giving the mean training frame.


class FileScore(NamedTuple):
    name: str
    speaker: str
    samples: int  # Those that were scored.
    nats: float  # Summed over the samples.
    similarity: Similarity | None = None
    errors: FrameErrors | None = None


class Clip(NamedTuple):
    """Audio, or [frames, channels], for the report."""

    title: str
    generated: np.ndarray
    original: np.ndarray  # What was copied, or else a real recording of the same speaker.


@dataclass(frozen=True)
class RunScore:
    """All that was measured and generated of one model."""

    name: str
    model: StoredModel
    sample_rate: int
    loss_measure: LossMeasure
    files: list[FileScore]
    trained_on: list[str]
    clips: list[Clip]
    audio_key: str = ""  # Equal for the same stretches of the same files, at any sample rate.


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

    def as_dict(self) -> dict[str, Any]:
        names = ["samples", "nats_per_sample", "bits_per_sample"]
        if self.mel_distance is not None:
            names += ["stoi", "mel_distance", "pitch_agreement"]
        if self.dnsmos is not None:
            names += ["dnsmos", "original_dnsmos"]
        if self.generation_error is not None:
            names += ["generation_error", "mean_frame_error"]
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
    trained_on: list[str] = field(default_factory=list)  # Those of `files` that it has heard.
    audio_key: str = ""  # Scores other than the loss compare only if this is the same.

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
            "format_version": FORMAT_VERSION,
            "losses_comparable": self.losses_comparable,
            "runs": [run.as_dict() for run in self.runs],
        }

    def as_json(self) -> str:
        return json.dumps(self.as_dict(), indent=2) + "\n"


def pooled_similarity(similarities: Sequence[Similarity]) -> dict[str, float | None]:
    """Pitch agreement counts all voiced frames. The others are means over files."""

    def mean_of(name: str) -> float | None:
        values = [getattr(each, name) for each in similarities if getattr(each, name) is not None]
        return float(np.mean(values)) if values else None

    voiced = sum(each.voiced_frames for each in similarities)
    matched = sum(each.matched_frames for each in similarities)
    return {
        **{name: mean_of(name) for name in ("stoi", "mel_distance", "dnsmos", "original_dnsmos")},
        "pitch_agreement": matched / voiced if voiced else None,
    }


def _pooled(files: Sequence[FileScore]) -> Scores:
    samples = sum(file.samples for file in files)
    nats = sum(file.nats for file in files) / samples if samples else math.nan
    errors = [file.errors for file in files if file.errors is not None]
    frames = sum(each.frames for each in errors)

    def root_mean(squares: Iterable[float]) -> float | None:
        return math.sqrt(sum(squares) / frames) if frames else None

    return Scores(
        generation_error=root_mean(each.of_generation for each in errors),
        mean_frame_error=root_mean(each.of_the_mean for each in errors),
        samples=samples,
        nats_per_sample=nats if math.isfinite(nats) else None,
        bits_per_sample=nats / math.log(2) if math.isfinite(nats) else None,
        **pooled_similarity([file.similarity for file in files if file.similarity is not None]),
    )


def _loss_caveat(run: RunScore, runs: Sequence[RunScore]) -> str | None:
    """None for the largest set of losses that compare. Where no two do, each gets one."""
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
        audio_key=run.audio_key,
        speakers={label: _pooled(files) for label, files in by_speaker.items()},
        files={file.name: _pooled([file]) for file in run.files},
    )
