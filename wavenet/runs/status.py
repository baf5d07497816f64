"""Where one run stands, read from a few of its files."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from wavenet.errors import InputError
from wavenet.runs.directory import METRICS_FILE, RunDirectory, RunRecord
from wavenet.runs.metrics import Standing, read_standing

_KILLED = "it ended without saving: it was killed, or its machine went down."
_NOTHING = Standing(steps=0, seconds=0.0, loss=None, held_out_loss=None)


class RunState(str, Enum):
    RUNNING = "running"
    STOPPED = "stopped"
    FINISHED = "finished"
    OVERFITTED = "overfitted"
    FAILED = "failed"


@dataclass(frozen=True)
class RunStatus:
    directory: RunDirectory
    record: RunRecord | None  # A folder of classic checkpoints has none.
    state: RunState
    failure: str | None
    steps: int
    num_steps: int | None
    seconds: float | None  # Spent in steps.
    training_loss: float | None

    @classmethod
    def of(cls, directory: RunDirectory) -> RunStatus:
        # The lock is asked first: a trainer closes its record before it lets go of that.
        is_running = directory.is_in_use()
        record = directory.read_record()
        saved_steps = max(directory.steps(), default=-1) + 1
        standing = read_standing(directory.path / METRICS_FILE) or _NOTHING
        num_steps = record.options.get("num_steps") if record else None
        num_steps = num_steps if isinstance(num_steps, int) else None

        failure = None
        if is_running:
            state = RunState.RUNNING
        elif num_steps is not None and saved_steps >= num_steps:
            state = RunState.FINISHED
        elif record is not None and record.is_overfitted:
            state = RunState.OVERFITTED
        elif record is not None and (record.failure or record.is_open):
            state = RunState.FAILED
            failure = record.failure or _KILLED
        else:
            state = RunState.STOPPED
        return cls(
            directory=directory,
            record=record,
            state=state,
            failure=failure,
            steps=max(standing.steps, saved_steps),
            num_steps=num_steps,
            seconds=None if standing is _NOTHING else standing.seconds,
            training_loss=standing.loss,
        )

    @property
    def held_out_loss(self) -> float | None:
        """That of its best checkpoint, if the run still holds audio out."""
        record = self.record
        if record is None or record.best is None:
            return None
        holds_out = record.options.get("validation_dir") or record.options.get("validation_split")
        is_summarised = record.held_out_data or not record.training_data  # Version 1 has neither.
        is_sound = holds_out and is_summarised and not scored_heard_audio(self.directory, record)
        return record.best.loss if is_sound else None

    @property
    def best_step(self) -> int | None:
        return self.record.best.step if self.record and self.record.best else None


def scored_heard_audio(directory: RunDirectory, record: RunRecord) -> bool:
    """Whether a run from before version 3 shows that it trained on its held-out audio."""
    options = record.options
    if record.format_version >= 3:
        return False
    if options.get("validation_dir"):
        held_out = Path(options["validation_dir"])
        return Path(str(options.get("data_dir"))) in (held_out, *held_out.parents)
    if not options.get("validation_split"):
        return False
    first = read_standing(directory.path / METRICS_FILE, step=0)
    return bool(first and first.held_out_loss is None) or _held_out_more_than_its_parent(record)


def _held_out_more_than_its_parent(record: RunRecord) -> bool:
    """Whether it was restored from a run on the same folder, and split that another way."""
    own = record.options
    source = Path(str(own.get("restore_from")))
    with suppress(InputError, OSError, TypeError):
        parent = RunDirectory(source if source.is_dir() else source.parent).read_record()
        if own.get("restore_from") and parent:
            its = parent.options
            return own.get("data_dir") == its.get("data_dir") and (
                own["validation_split"] > (its.get("validation_split") or 0)
                or own.get("validation_by") != its.get("validation_by")
            )
    return False
