"""The session loop."""

from __future__ import annotations

from contextlib import closing, nullcontext
from functools import partial
from typing import Any

from wavenet.system.console import explained_if_slow
from wavenet.system.signals import Interrupts
from wavenet.training.checkpointing import Checkpointer, ChiefCheckpointer
from wavenet.training.clock import Clock
from wavenet.training.cluster import Cluster
from wavenet.training.devices import Devices
from wavenet.training.divergence import DivergenceWatch
from wavenet.training.lanes import Stopped
from wavenet.training.messages import announce_overfitting, announce_use
from wavenet.training.preparation import PreparedRun
from wavenet.training.recorder import ChiefRecorder, Recorder
from wavenet.training.result import Outcome, TrainResult
from wavenet.training.session import open_trainer
from wavenet.training.validation import validation_of


def train_loop(
    run: PreparedRun, devices: Devices, cluster: Cluster, interrupts: Interrupts, started: float
) -> TrainResult:
    """Train until the last step, a signal, the time limit or overfitting."""
    with open_trainer(run, devices, cluster, interrupts) as trainer:
        watch = DivergenceWatch(trainer, run.dataset.training)
        validation = validation_of(run, cluster)
        clock = Clock(run, trainer, validation, cluster, started)
        run = run.with_options(num_steps=trainer.options.num_steps)
        if cluster.is_chief:
            checkpointer: Checkpointer = ChiefCheckpointer(run, trainer, watch, validation)
            recorder: Recorder = ChiefRecorder(run, trainer, clock.limit, clock.end_of_budget)
        else:
            checkpointer = Checkpointer()
            recorder = Recorder(run, trainer, clock.limit)

        # Step, record, score, save.
        outcome = None
        with interrupts.held(), closing(recorder), checkpointer.until_the_end():
            try:
                while outcome is None:
                    step = trainer.progress.steps
                    with _explained_if_first(step, run), recorder.tracing(step) as trace:
                        result = trainer.step(trace, with_norms=recorder.is_detailed(step))
                    recorder.record_step(result, trace)
                    watch.observe(result)
                    clock.after_step(result, recorder.extras_seconds)

                    num_steps = trainer.options.num_steps
                    if step + 1 == num_steps:
                        outcome = Outcome.FINISHED
                    elif clock.is_out_of_time():
                        outcome = Outcome.OUT_OF_TIME
                    if outcome or step in clock.timetable.checkpoints(num_steps):
                        with clock.timing_a_checkpoint():
                            held_out_loss = validation.loss(trainer) if validation else None
                            recorder.record_held_out_loss(step, held_out_loss)
                            if checkpointer.save(held_out_loss, is_last=bool(outcome)):
                                recorder.record_checkpoint()
                        if not outcome and cluster.any(checkpointer.ends_for_overfitting()):
                            outcome = Outcome.OVERFITTED
                    else:
                        checkpointer.save_if_overdue()
                    interrupts.attempt(partial(recorder.record_plot_and_clips, step, bool(outcome)))
            except Stopped:
                outcome = Outcome.STOPPED
                checkpointer.save()  # First, as a scheduler may not wait for the score.
                recorder.record_stop(checkpointer.score_the_newest())
    announce_use(trainer)
    if cluster.is_chief:
        announce_overfitting(run.directory, run.directory.read_record(), trainer.epochs)
    return TrainResult.of(
        run.directory, outcome, trainer.progress.steps, recorder.loss, recorder.held_out_loss
    )


def _explained_if_first(step: int, run: PreparedRun) -> Any:
    if step > run.first_step:
        return nullcontext()
    return explained_if_slow("making the first step, which includes TensorFlow's set-up")
