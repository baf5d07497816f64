"""Where one run stands, read from a few of its files."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from wavenet.storage.metrics import Standing, read_standing
from wavenet.storage.run_directory import METRICS_FILE, RunDirectory, RunRecord

_KILLED = "it ended without saving: it was killed, or its machine went down."
_NOTHING = Standing(steps=0, seconds=0.0, loss=None, held_out_loss=None)


class State(str, Enum):
    RUNNING = "running"
    STOPPED = "stopped"
    FINISHED = "finished"
    FAILED = "failed"


@dataclass(frozen=True)
class RunStatus:
    directory: RunDirectory
    record: RunRecord | None  # A folder of classic checkpoints has none.
    state: State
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
            state = State.RUNNING
        elif num_steps is not None and saved_steps >= num_steps:
            state = State.FINISHED
        elif record is not None and (record.failure or record.is_open):
            state = State.FAILED
            failure = record.failure or _KILLED
        else:
            state = State.STOPPED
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
        """That of its best checkpoint."""
        return self.record.best.loss if self.record and self.record.best else None

    @property
    def best_step(self) -> int | None:
        return self.record.best.step if self.record and self.record.best else None
