"""What a kind of model must provide."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Dict, NamedTuple, Sequence, Tuple

import numpy as np

from wavenet.audio.sound_check import SoundCheck
from wavenet.config.options import EvaluateOptions
from wavenet.config.params import ModelParams
from wavenet.data.corpus import Corpus, Recording
from wavenet.data.dataset import Dataset, Loader, Start
from wavenet.data.identity import CorpusSummary
from wavenet.generation.outputs import Request
from wavenet.runs.stored_model import StoredModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wavenet.generation.sampler import Sampler

# The scores of one file, by their names in `Scores`: each a value and its weight in a mean.
Measured = Dict[str, Tuple[float, float]]


def weighted_means(files: Sequence[Measured]) -> dict[str, float]:
    """Return the mean of each score over the files that have it."""
    means = {}
    for name in {name for file in files for name in file}:
        values, weights = zip(*(file[name] for file in files if name in file))
        means[name] = float(np.average(values, weights=weights))
    return means


class Clip(NamedTuple):
    """Two signals of [time, *sample_shape] for the report."""

    title: str
    generated: np.ndarray
    original: np.ndarray  # What was copied, or else a real recording of the same speaker.


class Findings(NamedTuple):
    """What `evaluate` learns from a model's generation."""

    measured: list[Measured]  # For each recording.
    clips: list[Clip]
    sound: SoundCheck | None = None


class Preview(NamedTuple):
    summary: Any  # For TensorBoard.
    sound: SoundCheck | None = None


class Trial(NamedTuple):
    """A model that is to be scored by what it generates, and the corpus to compare that with."""

    model: StoredModel
    sampler: Sampler
    corpus: Corpus
    labels: list[str]  # The speaker of each recording.
    options: EvaluateOptions

    def speaker(self, recording: Recording) -> int | None:
        return recording.speaker if self.model.speakers else None


class LossMeasure(NamedTuple):
    """What a loss measures, in phrases for users. Two losses compare only if it is the same."""

    signal: str
    distribution: str
    rate: str
    audio: str = ""  # Anything that tells one corpus from another.
    draw: int = 0  # The `validation_samples` that were scored of it, or 0 for all.

    def describe(self) -> str:
        audio = f"{self.audio}/{self.draw}" if self.draw else self.audio
        return f"{self.signal} at {self.rate}, as {self.distribution}, on the audio {audio}"

    def difference_from(self, other: LossMeasure) -> str:
        """Complete the sentence "Its loss does not compare, as it ..."."""
        reasons = []
        if self.signal != other.signal:
            reasons.append(f"predicts {self.signal}, not {other.signal}")
        if self.distribution != other.distribution:
            reasons.append(f"gives {self.distribution}, not {other.distribution}")
        if self.rate != other.rate:
            reasons.append(f"works at {self.rate}, not {other.rate}")
        elif self.audio != other.audio:  # At another rate, the same audio has other samples.
            reasons.append("is scored on other audio (or the same, cut or scaled differently)")
        elif self.draw != other.draw:
            reasons.append(f"has --validation_samples {self.draw}, not {other.draw}")
        return "; ".join(reasons)


class Task(ABC):
    """One kind of model: its examples, outputs, pictures, scores and units."""

    corpus_type: ClassVar[type[Corpus]]  # It reads the examples.
    loss_per: ClassVar[str]  # The loss is in nats per one of these.
    clips_title: ClassVar[str]  # Of their section in the report.
    how_to_generate: ClassVar[str]  # A run's last line, around its `{command}`.
    how_to_sound_better: ClassVar[str] = ""  # For a model that fails the sound check.

    def __init__(self, params: ModelParams) -> None:
        self.params = params

    @property
    def loss_unit(self) -> str:
        return f"nats per {self.loss_per}"

    @abstractmethod
    def describe_loss(self, given_frames: str = "", constant: Sequence[int] = ()) -> LossMeasure:
        """Describe the loss, given a digest of any conditions and the unscored channels."""

    @abstractmethod
    def write_outputs(self, request: Request) -> None:
        """Make the files of `wavenet generate`."""

    @abstractmethod
    def preview(self, sampler: Sampler, dataset: Dataset, seconds: float, turn: int) -> Preview:
        """Show what a run generates, for the `turn`-th time."""

    @abstractmethod
    def score(self, trial: Trial) -> Findings:
        """Measure what the model generates, and keep a few clips for the report."""

    @abstractmethod
    def show(
        self, signal: np.ndarray, real: np.ndarray, highest_hertz: float
    ) -> tuple[Figure, bytes | None]:
        """Return a picture of a clip's signal and, if it can be heard, a WAV file of it."""

    def speech_distances(self, sampler: Sampler, corpus: Corpus) -> list[Measured]:
        """Return the `speech_distance` of each recording, if the model says text."""
        return []

    def loader(self, start: Start = Start()) -> Loader:  # noqa: B008
        """Return what loads a dataset for a model of this kind. Each dataset needs its own."""
        return Loader(self.corpus_type)

    def loss_measure(
        self, corpus: CorpusSummary, draw: int, constant: Sequence[int]
    ) -> LossMeasure:
        """Say what the loss on a `draw` of that many samples of the corpus measures."""
        measure = self.describe_loss(corpus.frames_digest, constant)
        return measure._replace(audio=corpus.digest, draw=draw if draw < corpus.samples else 0)
