"""Scores of files, and of groups of them. Their dictionaries are the format of `--json`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

import numpy as np

from wavenet.storage.stored_model import StoredModel

if TYPE_CHECKING:
    from wavenet.evaluation.similarity import Likeness

FORMAT_VERSION = 1


class FileScore(NamedTuple):
    name: str
    speaker: str
    samples: int
    nats: float  # Summed over the samples.
    likeness: Likeness | None = None


class Example(NamedTuple):
    """Audio for the report."""

    title: str
    generated: np.ndarray
    original: np.ndarray | None = None


def pooled_likeness(likenesses: Sequence[Likeness]) -> dict[str, float | None]:
    """STOI and mel distance are means over files. Pitch agreement counts all voiced frames."""
    stois = [each.stoi for each in likenesses if each.stoi is not None]
    voiced = sum(each.voiced_frames for each in likenesses)
    return {
        "stoi": float(np.mean(stois)) if stois else None,
        "mel_distance": float(np.mean([each.mel_distance for each in likenesses])),
        "pitch_agreement": sum(e.matched_frames for e in likenesses) / voiced if voiced else None,
    }


def _pooled(files: Sequence[FileScore]) -> dict[str, Any]:
    samples = sum(file.samples for file in files)
    nats = sum(file.nats for file in files) / samples
    likenesses = [file.likeness for file in files if file.likeness is not None]
    return {
        "samples": samples,
        "nats_per_sample": nats if math.isfinite(nats) else None,
        "bits_per_sample": nats / math.log(2) if math.isfinite(nats) else None,
        **(pooled_likeness(likenesses) if likenesses else {}),
    }


@dataclass(frozen=True)
class RunScore:
    name: str
    model: StoredModel
    sample_rate: int
    loss_of: str  # What the loss is the price of. Two losses compare only if this is the same.
    files: list[FileScore]
    examples: list[Example]

    def as_dict(self) -> dict[str, Any]:
        by_speaker: dict[str, list[FileScore]] = {}
        for file in self.files:
            by_speaker.setdefault(file.speaker, []).append(file)
        return {
            "name": self.name,
            "checkpoint": str(self.model.path),
            "loss_of": self.loss_of,
            **_pooled(self.files),
            "speakers": {label: _pooled(files) for label, files in by_speaker.items()},
            "files": {file.name: _pooled([file]) for file in self.files},
        }


def summarise(runs: Sequence[RunScore]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "losses_comparable": len({run.loss_of for run in runs}) == 1,
        "runs": [run.as_dict() for run in runs],
    }
