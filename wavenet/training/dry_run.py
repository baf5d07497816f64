"""`--dry_run`: doing a little of all that a run does, to say what the whole will cost."""

from __future__ import annotations

import logging
import math
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from wavenet.runs.directory import RunDirectory
from wavenet.system import machine
from wavenet.system.console import explained_if_slow
from wavenet.system.files import folder_size
from wavenet.training.checkpointing import Checkpointer
from wavenet.training.clock import Timetable, announce_budget, measure_pace
from wavenet.training.messages import StepBar
from wavenet.training.preparation import PreparedRun
from wavenet.training.recorder import DETAIL_EVERY, Recorder, seconds_between_extras
from wavenet.training.result import Estimate
from wavenet.training.step import StepResult, Trainer
from wavenet.training.validation import DivergenceWatch, Validation

_TIMING_SECONDS = 6
_STEPS_SEARCHED = 200  # For the one that needs most memory.


class _Cost(NamedTuple):
    seconds: float
    size: int  # Bytes that stay in the run.


def dry_run(run: PreparedRun, trainer: Trainer, started: float) -> Estimate:
    """Estimate the cost of a run that would have `started` then, with its audio decoded."""
    held_out = run.dataset.validation
    validation = Validation(trainer, held_out) if held_out else None
    with explained_if_slow("timing a few steps"):
        start_up = time.monotonic() - started
        heaviest = _make_the_heaviest_step(trainer)
        pace = measure_pace(run, trainer, validation, _TIMING_SECONDS)
    start_up += max(heaviest.seconds - pace.whole_step, 0)
    timetable = Timetable.of(trainer, validation)
    with trainer.rehearsal(trainer.progress._replace(steps=0)):  # Step 0 is a detailed one.
        once, checkpoint, extras, bytes_per_step = _rehearse(run, trainer)

    options = run.options
    pace = pace._replace(checkpoint=pace.checkpoint + checkpoint.seconds)
    overhead = start_up + once.seconds + extras.seconds
    num_steps = options.num_steps
    if run.needs_timing:
        left = timetable.budget_left(pace, run.first_step) - overhead
        affordable = timetable.steps_within(left, pace, run.first_step, run.max_steps)
        num_steps = max(affordable, run.first_step + 1)
        announce_budget(pace, num_steps, run.first_step)
    seconds = timetable.seconds(pace, run.first_step, num_steps)
    checkpoints = timetable.count_checkpoints(run.first_step, num_steps)
    if options.max_checkpoints:
        # One more while it is being written, and perhaps the best.
        checkpoints = min(checkpoints, options.max_checkpoints + 1 + (validation is not None))
    clips = 1 + seconds // seconds_between_extras(extras.seconds)
    steps = num_steps - run.first_step
    disk = once.size + checkpoints * checkpoint.size + clips * extras.size
    disk += steps * bytes_per_step
    return Estimate(
        num_steps=num_steps,
        steps_an_epoch=trainer.steps_per_epoch,
        epochs=num_steps / trainer.steps_per_epoch,
        seconds=overhead + seconds,
        peak_memory=machine.peak_memory(),
        disk=int(disk),
    )


def _rehearse(run: PreparedRun, trainer: Trainer) -> tuple[_Cost, _Cost, _Cost, float]:
    """Record, save and draw in a scratch folder, with the run's own recorder and checkpointer.

    Returns the cost of what happens once, of a checkpoint, of the plot and clips, and a step's
    mean bytes.
    """
    with tempfile.TemporaryDirectory() as name, _unlogged():
        folder = Path(name)

        def measure(chore: Callable[[], object]) -> _Cost:
            size, started = folder_size(folder), time.monotonic()
            chore()
            seconds = time.monotonic() - started
            if trainer.cluster.is_chief:
                recorder.record_checkpoint()  # It flushes TensorBoard's file.
            return _Cost(seconds, folder_size(folder) - size)

        def step() -> None:
            number = trainer.progress.steps
            with recorder.tracing(number) as trace:
                result = trainer.step(trace, with_norms=recorder.is_detailed(number))
            recorder.record_step(result, trace)

        scratch = replace(run, directory=RunDirectory(folder), first_step=0)
        started = time.monotonic()
        checkpointer = Checkpointer(scratch, trainer, DivergenceWatch(trainer), None)
        with closing(Recorder(scratch, trainer)) as recorder:
            opening_seconds = time.monotonic() - started
            opening_size = folder_size(folder) + measure(lambda: None).size
            detailed = measure(step)
            first_save, plain = measure(checkpointer.save), measure(step)
            later_save = measure(checkpointer.save)
            extras = measure(lambda: recorder.record_plot_and_clips(0, force=True))
        building_the_saver = max(first_save.seconds - later_save.seconds, 0)
        once = _Cost(opening_seconds + building_the_saver, opening_size + 2 * detailed.size)
    checkpoint = _Cost(later_save.seconds, first_save.size)  # A later one may prune.
    kinds_of_step = 2 if recorder.traces.every and run.options.short_context_steps else 1
    share_detailed = min(kinds_of_step / (recorder.traces.every or DETAIL_EVERY), 1)
    return once, checkpoint, extras, plain.size + share_detailed * detailed.size


def _make_the_heaviest_step(trainer: Trainer) -> StepResult:
    """Make the heaviest of the steps ahead, which sets the run's peak of memory."""
    schedule = trainer.reader.schedule
    first = trainer.progress.position
    chunks = trainer.chunks_per_step

    def samples_from(position: int) -> int:
        step = map(schedule.chunk, range(position, position + chunks))
        return sum(chunk.stop - chunk.start for chunk in step)

    steps = min(_STEPS_SEARCHED, math.ceil(trainer.steps_per_epoch))
    heaviest = max(range(first, first + steps * chunks, chunks), key=samples_from)
    with trainer.rehearsal(trainer.progress._replace(position=heaviest), short_context_steps=0):
        return trainer.step(with_norms=True)


@contextmanager
def _unlogged() -> Iterator[None]:
    """Drop what this thread's recorder and checkpointer log. Other threads still log."""
    thread = threading.get_ident()

    def is_anothers(record: logging.LogRecord) -> bool:
        return record.thread != thread

    loggers = [logging.getLogger(each.__module__) for each in (Recorder, StepBar, Checkpointer)]
    for logger in loggers:
        logger.addFilter(is_anothers)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_anothers)
