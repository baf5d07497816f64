"""The session loop."""

from __future__ import annotations

import math
import time
from contextlib import closing, nullcontext
from functools import partial
from typing import Any

from wavenet.parallel.cluster import Cluster
from wavenet.parallel.devices import Devices
from wavenet.parallel.lanes import Stopped
from wavenet.runtime.interrupts import Interrupts
from wavenet.runtime.progress import explained_if_slow
from wavenet.training.checkpointing import Checkpointer, ChiefCheckpointer
from wavenet.training.divergence import DivergenceWatch
from wavenet.training.pace import measure_pace
from wavenet.training.preparation import PreparedRun
from wavenet.training.reporting.announcement import announce_use
from wavenet.training.reporting.recorder import ChiefRecorder, Recorder
from wavenet.training.result import Outcome, TrainResult
from wavenet.training.session import open_trainer
from wavenet.training.time_budget import fit_to_budget, timing_seconds
from wavenet.training.validation import validation_of


def train_loop(
    run: PreparedRun, devices: Devices, cluster: Cluster, interrupts: Interrupts, started: float
) -> TrainResult:
    """Train until the last step, a signal, or the time limit. `started` is a `time.monotonic()`."""
    options = run.options
    deadline = started + (float(options.time_limit) or math.inf)
    with open_trainer(run, devices, cluster, interrupts) as trainer:
        watch = DivergenceWatch(trainer)
        validation = validation_of(run, cluster)
        if run.needs_timing:
            with explained_if_slow("timing a few steps for --time_budget"):
                pace = measure_pace(run, trainer, validation, cluster, timing_seconds(options))
            run = fit_to_budget(run, pace, cluster, spent=time.monotonic() - started)
            options = trainer.options = run.options
            trainer.start_reader()
        if cluster.is_chief:
            checkpointer: Checkpointer = ChiefCheckpointer(run, trainer, watch, validation)
            recorder: Recorder = ChiefRecorder(run, trainer, deadline)
        else:
            checkpointer = Checkpointer()
            recorder = Recorder(run, deadline)

        # Step, record, validate, save.
        outcome = Outcome.FINISHED
        with interrupts.held(), closing(recorder), checkpointer.until_the_end():
            try:
                for step in range(run.first_step, options.num_steps):
                    with _explained_if_first(step, run), recorder.tracing(step) as trace:
                        result = trainer.step(trace, with_norms=recorder.is_detailed(step))
                    recorder.record_step(result, trace)
                    watch.observe(result)

                    if step + 1 < options.num_steps and cluster.any(time.monotonic() >= deadline):
                        outcome = Outcome.OUT_OF_TIME
                    is_last = step + 1 == options.num_steps or outcome is Outcome.OUT_OF_TIME
                    if is_last or step % options.checkpoint_every == 0:
                        held_out_loss = validation.loss(trainer) if validation else None
                        recorder.record_held_out_loss(step, held_out_loss)
                        if checkpointer.save(held_out_loss, is_last):
                            recorder.record_checkpoint()
                    interrupts.attempt(partial(recorder.record_plot_and_clips, step, force=is_last))
                    if is_last:
                        break
            except Stopped:
                outcome = Outcome.STOPPED
                checkpointer.save()
                recorder.record_stop()
    announce_use(trainer)
    return TrainResult.of(
        run.directory, outcome, trainer.progress.steps, recorder.loss, recorder.held_out_loss
    )


def _explained_if_first(step: int, run: PreparedRun) -> Any:
    if step > run.first_step:
        return nullcontext()
    return explained_if_slow("making the first step, which includes TensorFlow's set-up")
