"""`--dry_run`: doing a little of all that a run does, to say what the whole will cost."""

from __future__ import annotations

import math
import time
from dataclasses import replace

from wavenet.system import machine
from wavenet.system.arrays import ceil_div
from wavenet.system.console import explained_if_slow
from wavenet.system.signals import Interrupts
from wavenet.training.clock import announce_budget, budget_left
from wavenet.training.cluster import Cluster
from wavenet.training.devices import Devices
from wavenet.training.pace import Timetable, measure_pace, undone
from wavenet.training.preparation import PreparedRun
from wavenet.training.recorder import DETAIL_EVERY, seconds_between_extras
from wavenet.training.rehearsal import rehearse_chores
from wavenet.training.result import Estimate
from wavenet.training.session import open_trainer
from wavenet.training.trainer import StepResult, Trainer
from wavenet.training.validation import validation_of

_TIMING_SECONDS = 6
_STEPS_SEARCHED = 200  # For the one that needs most memory.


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
        timetable = Timetable.of(trainer, validation)
        chores = rehearse_chores(run, trainer)

    options = run.options
    pace = pace._replace(checkpoint=pace.checkpoint + chores.checkpoint.seconds)
    overhead = start_up + chores.once.seconds + chores.plot_and_clips.seconds
    if run.needs_timing:
        left = budget_left(timetable, pace, run.first_step) - overhead
        num_steps = max(timetable.steps_within(left, pace, run.first_step), run.first_step + 1)
        options = replace(options, num_steps=num_steps)
        announce_budget(pace, num_steps, run.first_step)
    steps = options.num_steps - run.first_step
    seconds = timetable.seconds(pace, run.first_step, options.num_steps)
    checkpoints = timetable.count_checkpoints(run.first_step, options.num_steps)
    if options.max_checkpoints:
        # One more while it is being written, and perhaps the best.
        checkpoints = min(checkpoints, options.max_checkpoints + 1 + (validation is not None))
    clips = 1 + seconds // seconds_between_extras(chores.plot_and_clips.seconds)
    disk = (
        chores.once.size + checkpoints * chores.checkpoint.size + clips * chores.plot_and_clips.size
    )
    disk += (
        steps * chores.plain_step_size + ceil_div(steps, DETAIL_EVERY) * chores.detailed_step_size
    )
    return Estimate(
        num_steps=options.num_steps,
        steps_an_epoch=trainer.steps_an_epoch,
        epochs=options.num_steps / trainer.steps_an_epoch,
        seconds=overhead + seconds,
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
