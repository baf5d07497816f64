"""The session loop: step, record, score, save."""

from __future__ import annotations

from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Iterator, Sequence

from wavenet.config.recipes import FAST
from wavenet.system.console import explained_if_slow
from wavenet.system.signals import Interrupts
from wavenet.system.tf_compat import open_session, tensorflow_errors_explained, tf
from wavenet.training.agreement import agreed_plan
from wavenet.training.callbacks import Callback, Notifier
from wavenet.training.checkpointing import Checkpointer, restore
from wavenet.training.clock import Clock
from wavenet.training.cluster import Cluster
from wavenet.training.devices import Devices
from wavenet.training.messages import WaitingWatch, announce_plan, announce_run, announce_use
from wavenet.training.pieces import max_lanes
from wavenet.training.preparation import PreparedRun
from wavenet.training.recorder import Recorder
from wavenet.training.result import Outcome, TrainResult
from wavenet.training.step import STEPS_READ_AHEAD, Stopped, Trainer
from wavenet.training.validation import DivergenceWatch, Validation

_STEPS_IN_MEMORY = STEPS_READ_AHEAD + 2  # Beside those that wait, one is read and one runs.


def train_loop(
    run: PreparedRun, trainer: Trainer, started: float, callbacks: Sequence[Callback] = ()
) -> TrainResult:
    """Train until the last step, a signal, the time limit or overfitting."""
    held_out = run.dataset.validation
    validation = Validation(trainer, held_out) if held_out else None
    watch = DivergenceWatch(trainer)
    waiting = WaitingWatch(run)
    clock = Clock(run, trainer, validation, started)
    checkpointer = Checkpointer(run, trainer, watch, validation)
    recorder = Recorder(run, trainer, clock.limit, clock.end_of_budget)
    notifier = Notifier(callbacks if trainer.cluster.is_chief else ())

    outcome = loss = held_out_loss = None
    with trainer.interrupts.held(), closing(recorder), checkpointer.until_the_end():
        try:
            while outcome is None:
                step = trainer.progress.steps
                with recorder.tracing(step) as trace:
                    result = trainer.step(trace, with_norms=recorder.is_detailed(step))
                loss = result.loss
                recorder.record_step(result, trace)
                watch.observe(result)
                waiting.observe(result)
                clock.after_step(result, recorder.extras_seconds)

                num_steps = trainer.options.num_steps
                if step + 1 == num_steps:
                    outcome = Outcome.FINISHED
                elif clock.is_out_of_time():
                    outcome = Outcome.OUT_OF_TIME
                if outcome or step in clock.timetable.checkpoints(num_steps):
                    with clock.timing_a_checkpoint():
                        held_out_loss = validation.loss() if validation else None
                        recorder.record_held_out_loss(step, held_out_loss)
                        if checkpointer.save(held_out_loss, is_last=bool(outcome)):
                            recorder.record_checkpoint()
                    if not outcome and trainer.cluster.any(checkpointer.ends_for_overfitting()):
                        outcome = Outcome.OVERFITTED
                else:
                    checkpointer.save_if_overdue()
                notifier.catch_up(recorder.last_row, checkpointer.newest)
                extras = partial(recorder.record_plot_and_clips, step, force=bool(outcome))
                trainer.interrupts.attempt(extras)
        except Stopped:
            outcome = Outcome.STOPPED
            checkpointer.save()  # First, as a scheduler may not wait for the score.
            newest_loss = checkpointer.score_the_newest()
            held_out_loss = held_out_loss if newest_loss is None else newest_loss
            recorder.record_stop(newest_loss)
            notifier.catch_up(recorder.last_row, checkpointer.newest)

    waiting.judge()
    announce_use(trainer)
    checkpointer.announce_overfitting()
    ended = TrainResult.of(run.directory, outcome, trainer.progress.steps, loss, held_out_loss)
    return replace(ended, sound=None if outcome is Outcome.STOPPED else recorder.sound)


@contextmanager
def open_trainer(
    run: PreparedRun, devices: Devices, cluster: Cluster, interrupts: Interrupts
) -> Iterator[Trainer]:
    """Build and restore a trainer, whose graph is the default one inside. This writes nothing."""
    options = run.options
    params = run.architecture.params
    announce_run(run, devices)
    devices = replace(devices, max_lanes=max_lanes(options.batch_size, options.sample_size))
    with tensorflow_errors_explained(), tf.Graph().as_default(), ExitStack() as cleanup:
        with explained_if_slow("building the graph"):
            sess = cleanup.enter_context(open_session(devices.session_config()))
            grouped = options.recipe == FAST  # Its chunks are too short to be worth a call each.
            plan = devices.plan_pieces(sess, params, options.piece_size, run.record.pieces, grouped)
            plan = agreed_plan(cluster, plan, options.piece_size)
            trainer = Trainer(run, sess, devices, plan, cluster, interrupts)
            cleanup.callback(trainer.close)
        queued_chunks = _STEPS_IN_MEMORY * options.batch_size * devices.towers
        devices.require_room(params, trainer.reader.schedule.longest_chunk, queued_chunks)
        announce_plan(trainer)
        with explained_if_slow("setting the weights"):
            trainer.start_at(restore(trainer, run))
        yield trainer
