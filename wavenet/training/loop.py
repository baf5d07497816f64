"""The session loop."""

from __future__ import annotations

import math
import time
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from typing import Any

from wavenet.audio_reader import AudioReader
from wavenet.parallel.cluster import Cluster
from wavenet.parallel.devices import Devices
from wavenet.parallel.lanes import Lanes, Stopped
from wavenet.runtime.interrupts import Interrupts
from wavenet.runtime.progress import explained_if_slow
from wavenet.runtime.tf_compat import tf
from wavenet.training.checkpointing import Checkpointer, ChiefCheckpointer
from wavenet.training.divergence import DivergenceWatch
from wavenet.training.graph import STEPS_IN_MEMORY, build_training_graph
from wavenet.training.preparation import PreparedRun
from wavenet.training.recipes import FAST
from wavenet.training.reporting.announcement import announce_plan
from wavenet.training.reporting.recorder import ChiefRecorder, Recorder
from wavenet.training.result import Outcome, TrainResult
from wavenet.training.state import restore
from wavenet.training.time_budget import fit_to_budget
from wavenet.training.trainer import Trainer
from wavenet.training.validation import Validation


def train_loop(
    run: PreparedRun, devices: Devices, cluster: Cluster, interrupts: Interrupts, started: float
) -> TrainResult:
    """Train until the last step, a signal, or the time limit. `started` is a `time.monotonic()`."""
    options = run.options
    deadline = started + (float(options.time_limit) or math.inf)
    params = run.architecture.params
    with tf.Graph().as_default(), ExitStack() as cleanup:
        # Open the session, and build the graph for what its devices can hold.
        with explained_if_slow("building the graph"):
            sess = cleanup.enter_context(tf.Session(config=devices.session_config()))
            grouped = options.recipe == FAST  # Its chunks are too short to be worth a call each.
            plan = devices.plan_pieces(sess, params, options.piece_size, run.record.pieces, grouped)
            coord = tf.train.Coordinator()
            graph = build_training_graph(run, devices, plan, coord)
            threads = devices.threads_per_tower(params, plan.size)
            lanes = cleanup.enter_context(closing(Lanes(sess, graph.towers, params, plan, threads)))
        queued_chunks = STEPS_IN_MEMORY * options.batch_size * devices.towers
        devices.require_room(params, graph.reader.schedule.longest_chunk, queued_chunks)
        announce_plan(plan, threads * devices.towers)

        # Restore.
        with explained_if_slow("setting the weights"):
            progress = restore(sess, graph, run, cluster)

        # Start the reader.
        trainer = Trainer(sess, graph, lanes, options, progress, cluster, interrupts.has_received)
        cleanup.callback(_stop_reading, coord, graph.reader)
        trainer.start_reader()

        watch = DivergenceWatch(trainer)
        validation = None
        if run.dataset.validation is not None:
            validation = Validation(run.dataset.validation, options.validation_samples, cluster)
        if run.needs_timing:
            with explained_if_slow("timing a few steps for --time_budget"):
                run = fit_to_budget(run, trainer, validation, cluster, started)
            options = run.options
        if cluster.is_chief:
            checkpointer: Checkpointer = ChiefCheckpointer(run, trainer, watch, validation)
            recorder: Recorder = ChiefRecorder(run, trainer, deadline)
        else:
            checkpointer = Checkpointer()
            recorder = Recorder(run, deadline)

        # Step, record, validate, save.
        outcome = Outcome.FINISHED
        with interrupts.held(), closing(recorder), checkpointer.saving_on_failure():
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
    return TrainResult.of(
        run.directory, outcome, trainer.progress.steps, recorder.loss, recorder.held_out_loss
    )


def _explained_if_first(step: int, run: PreparedRun) -> Any:
    if step > run.first_step:
        return nullcontext()
    return explained_if_slow("making the first step, which includes TensorFlow's set-up")


def _stop_reading(coord: Any, reader: AudioReader) -> None:
    coord.request_stop()
    for thread in reader.threads:
        thread.join(timeout=5)  # One stuck on a dead disk is a daemon, and is left behind.
