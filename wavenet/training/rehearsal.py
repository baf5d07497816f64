"""What a run's chores cost: recording, saving and drawing, each done once in a scratch folder."""

from __future__ import annotations

import logging
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from wavenet.runs.directory import TIMELINE_FILE, RunDirectory
from wavenet.system.files import folder_size
from wavenet.training.checkpointing import ChiefCheckpointer
from wavenet.training.divergence import DivergenceWatch
from wavenet.training.preparation import PreparedRun
from wavenet.training.recorder import ChiefRecorder
from wavenet.training.trainer import Trainer

_FIRST_PLAIN_STEP = 3  # Those before it are detailed, profiled and traced.


class Cost(NamedTuple):
    seconds: float
    size: int  # Bytes that stay in the run.


class Chores(NamedTuple):
    once: Cost  # The record, the graph for TensorBoard, building the saver, and the like.
    plain_step_size: int
    detailed_step_size: int  # With the profile that follows it.
    checkpoint: Cost
    plot_and_clips: Cost


def rehearse_chores(run: PreparedRun, trainer: Trainer) -> Chores:
    """With the run's own recorder and checkpointer, whose lines would only mislead here."""
    with tempfile.TemporaryDirectory() as folder, _unlogged():
        # From step 0, so that it is known which steps are detailed.
        scratch = replace(run, directory=RunDirectory(Path(folder)), first_step=0, is_dry=True)
        trainer.progress = trainer.progress._replace(steps=0)
        started = time.monotonic()
        checkpointer = ChiefCheckpointer(
            scratch, trainer, DivergenceWatch(trainer, run.dataset.training), None
        )
        with closing(ChiefRecorder(scratch, trainer)) as recorder:
            stage = _Stage(Path(folder), trainer, recorder)
            opening = Cost(time.monotonic() - started, stage.size())
            steps = [stage.cost_of(stage.step) for _ in range(_FIRST_PLAIN_STEP)]
            first_save = stage.cost_of(checkpointer.save)
            plain_step = stage.cost_of(stage.step)
            later_save = stage.cost_of(checkpointer.save)
            plot_and_clips = stage.cost_of(lambda: recorder.record_plot_and_clips(0, force=True))
        timeline = Path(folder, TIMELINE_FILE)
        timeline_size = timeline.stat().st_size if timeline.exists() else 0
    building_the_saver = max(first_save.seconds - later_save.seconds, 0)
    return Chores(
        once=Cost(
            opening.seconds + building_the_saver, opening.size + steps[2].size + timeline_size
        ),
        plain_step_size=plain_step.size,
        detailed_step_size=steps[0].size + steps[1].size,
        checkpoint=Cost(later_save.seconds, first_save.size),  # A later one may prune.
        plot_and_clips=plot_and_clips,
    )


@contextmanager
def _unlogged() -> Iterator[None]:
    """Drop what this thread's recorder and checkpointer log. The rest of the program is heard."""
    thread = threading.get_ident()

    def is_anothers(record: logging.LogRecord) -> bool:
        return record.thread != thread

    loggers = [logging.getLogger(each.__module__) for each in (ChiefRecorder, ChiefCheckpointer)]
    for logger in loggers:
        logger.addFilter(is_anothers)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_anothers)


class _Stage(NamedTuple):
    folder: Path
    trainer: Trainer
    recorder: ChiefRecorder

    def size(self) -> int:
        """Without the timeline, which each trace replaces."""
        self.recorder.record_checkpoint()  # It flushes TensorBoard's file.
        return folder_size(self.folder) - sum(
            path.stat().st_size for path in self.folder.glob(TIMELINE_FILE)
        )

    def cost_of(self, chore: Callable[[], object]) -> Cost:
        size = self.size()
        started = time.monotonic()
        chore()
        return Cost(time.monotonic() - started, self.size() - size)

    def step(self) -> None:
        step = self.trainer.progress.steps
        with self.recorder.tracing(step) as trace:
            result = self.trainer.step(trace, with_norms=self.recorder.is_detailed(step))
        self.recorder.record_step(result, trace)
