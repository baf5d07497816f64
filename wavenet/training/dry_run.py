"""`--dry_run`: doing a little of all that a run does, in a scratch folder, to say what it costs."""

from __future__ import annotations

import io
import math
import tempfile
import time
from contextlib import closing, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Callable, NamedTuple

from wavenet.parallel.cluster import Cluster
from wavenet.parallel.devices import Devices
from wavenet.runtime import machine
from wavenet.runtime.files import folder_size
from wavenet.runtime.interrupts import Interrupts
from wavenet.runtime.progress import explained_if_slow
from wavenet.storage.run_directory import RunDirectory
from wavenet.training.checkpointing import ChiefCheckpointer
from wavenet.training.divergence import DivergenceWatch
from wavenet.training.pace import measure_pace, scheduled_checkpoints, undone
from wavenet.training.preparation import PreparedRun
from wavenet.training.reporting.recorder import DETAIL_EVERY, ChiefRecorder, seconds_between_extras
from wavenet.training.result import Estimate
from wavenet.training.session import open_trainer
from wavenet.training.time_budget import fit_to_budget
from wavenet.training.trainer import StepResult, Trainer
from wavenet.training.validation import validation_of

_TIMING_SECONDS = 6
_STEPS_SEARCHED = 200  # For the one that needs most memory.


class _Cost(NamedTuple):
    seconds: float
    size: int  # Bytes.


class _Chores(NamedTuple):
    """What a run does beside its steps."""

    once: _Cost  # The graph for TensorBoard, loading libraries, and the like.
    step: _Cost  # Of recording it.
    detailed_step: _Cost
    checkpoint: _Cost
    plot_and_clips: _Cost


def dry_run(
    run: PreparedRun, devices: Devices, cluster: Cluster, interrupts: Interrupts, started: float
) -> Estimate:
    """`started` is when a real run would have, which finds the audio decoded."""
    with open_trainer(run, devices, cluster, interrupts) as trainer:
        validation = validation_of(run, cluster)
        with explained_if_slow("timing a few steps"):
            start_up = time.monotonic() - started
            heaviest = _make_the_heaviest_step(trainer)
            pace = measure_pace(run, trainer, validation, cluster, _TIMING_SECONDS)
        start_up += max(heaviest.seconds - pace.whole_step, 0)
        if run.needs_timing:
            run = fit_to_budget(run, pace, cluster, spent=start_up)
        trainer.step()  # A checkpoint needs one.
        chores = _rehearse_chores(run, trainer, heaviest)

    options = run.options
    steps = options.num_steps - run.first_step
    pace = pace._replace(checkpoint=pace.checkpoint + chores.checkpoint.seconds)
    seconds = pace.seconds(options, run.first_step, options.num_steps)
    checkpoints = scheduled_checkpoints(options, run.first_step, options.num_steps)
    if options.max_checkpoints:
        # One more while it is being written, and perhaps the best.
        checkpoints = min(checkpoints, options.max_checkpoints + 1 + (validation is not None))
    clips = 1 + seconds // seconds_between_extras(chores.plot_and_clips.seconds)
    disk = (
        chores.once.size + checkpoints * chores.checkpoint.size + clips * chores.plot_and_clips.size
    )
    disk += steps * chores.step.size + steps // DETAIL_EVERY * chores.detailed_step.size
    return Estimate(
        num_steps=options.num_steps,
        steps_an_epoch=trainer.steps_an_epoch,
        epochs=options.num_steps / trainer.steps_an_epoch,
        seconds=start_up + chores.once.seconds + seconds + chores.plot_and_clips.seconds,
        peak_memory=machine.peak_memory(),
        disk=int(disk),
    )


def _make_the_heaviest_step(trainer: Trainer) -> StepResult:
    """Of those ahead. Where chunks differ in length, it sets the run's peak of memory."""
    schedule = trainer.graph.reader.schedule
    first = trainer.progress.position
    chunks = trainer.chunks_a_step

    def samples_from(position: int) -> int:
        step = map(schedule.chunk, range(position, position + chunks))
        return sum(chunk.stop - chunk.start for chunk in step)

    steps = min(_STEPS_SEARCHED, math.ceil(trainer.steps_an_epoch))
    heaviest = max(range(first, first + steps * chunks, chunks), key=samples_from)
    with undone(trainer, replace(trainer.options, short_context_steps=0)):
        trainer.progress = trainer.progress._replace(position=heaviest)
        trainer.start_reader()
        return trainer.step(with_norms=True)


def _rehearse_chores(run: PreparedRun, trainer: Trainer, result: StepResult) -> _Chores:
    """With the run's own recorder and checkpointer, whose lines would only mislead."""
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        scratch = replace(run, directory=RunDirectory(Path(folder)))
        started = time.monotonic()
        checkpointer = ChiefCheckpointer(scratch, trainer, DivergenceWatch(trainer), None)
        with closing(ChiefRecorder(scratch, trainer, deadline=math.inf)) as recorder:

            def cost_of(chore: Callable[[], object]) -> _Cost:
                recorder.record_checkpoint()  # It flushes TensorBoard's file.
                size = folder_size(Path(folder))
                begun = time.monotonic()
                chore()
                seconds = time.monotonic() - begun
                recorder.record_checkpoint()
                return _Cost(seconds, folder_size(Path(folder)) - size)

            def record(step: int, norms: dict[str, float]) -> None:
                recorder.record_step(replace(result, step=step, gradient_norms=norms), None)

            step = cost_of(lambda: record(run.first_step + 1, {}))
            detailed_step = cost_of(lambda: record(run.first_step, result.gradient_norms))
            first_checkpoint = cost_of(checkpointer.save)
            plot_and_clips = cost_of(lambda: recorder.record_plot_and_clips(0, force=True))
            seconds_once = time.monotonic() - started - plot_and_clips.seconds
            size_once = folder_size(Path(folder)) - first_checkpoint.size - plot_and_clips.size
            # The first save also built the saver.
            trainer.progress = trainer.progress._replace(steps=trainer.progress.steps + 1)
            checkpoint = cost_of(checkpointer.save)._replace(size=first_checkpoint.size)
    return _Chores(_Cost(seconds_once, size_once), step, detailed_step, checkpoint, plot_and_clips)
