"""What `wavenet.train` returns."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from wavenet.audio.sound_check import SoundCheck
from wavenet.runs.directory import RunDirectory


class Outcome(str, Enum):
    FINISHED = "finished"  # The run has made `num_steps`.
    OUT_OF_TIME = "out of time"  # `time_limit` ended it.
    STOPPED = "stopped"  # A signal ended it, on this worker or on another.
    OVERFITTED = "overfitted"  # Its held-out loss was clearly rising.
    DRY_RUN = "dry run"  # Nothing was trained or written.


@dataclass(frozen=True)
class Estimate:
    """What a dry run expects of the real one."""

    num_steps: int
    steps_an_epoch: float
    epochs: float  # In `num_steps`.
    seconds: float  # From the command to its end, whatever `time_limit` says.
    peak_memory: int  # Bytes of the host's.
    disk: int  # Bytes in the run directory, at its fullest.


@dataclass(frozen=True)
class TrainResult:
    logdir: Path
    outcome: Outcome
    steps: int  # In total, with those before a resume.
    checkpoint: Path | None  # The prefix of the newest one in `logdir`.
    best_checkpoint: Path | None  # The one with the lowest held-out loss.
    loss: float | None  # Of the last step that this call made.
    validation_loss: float | None  # The last that this call measured.
    estimate: Estimate | None = None  # Of a dry run.
    sound: SoundCheck | None = None  # Of its last clips, if it generates freely.

    @classmethod
    def of(
        cls,
        directory: RunDirectory,
        outcome: Outcome,
        steps: int,
        loss: float | None = None,
        validation_loss: float | None = None,
    ) -> TrainResult:
        saved = [step for step in directory.steps() if step < steps]
        record = directory.read_record()
        return cls(
            logdir=directory.path,
            outcome=outcome,
            steps=steps,
            checkpoint=directory.prefix(saved[-1]) if saved else None,
            best_checkpoint=directory.prefix(record.best.step) if record and record.best else None,
            loss=loss,
            validation_loss=validation_loss,
        )
