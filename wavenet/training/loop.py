"""The training loop."""

from __future__ import annotations

import logging
import shlex
import signal
import sys
import time
from contextlib import ExitStack, suppress
from typing import Any, Callable

from wavenet.errors import WaveNetError
from wavenet.parallel.cluster import Cluster
from wavenet.parallel.devices import Devices
from wavenet.parallel.towers import Abandoned
from wavenet.runtime.interrupts import Interrupts
from wavenet.runtime.progress import progress_bar
from wavenet.runtime.tf_compat import tf
from wavenet.training.divergence import Diverged
from wavenet.training.preparation import PreparedRun
from wavenet.training.reporting.announcement import announce
from wavenet.training.reporting.recorder import ChiefRecorder, Recorder
from wavenet.training.trainer import StepResult, Trainer

log = logging.getLogger(__name__)


def train(
    run: PreparedRun, devices: Devices, cluster: Cluster, interrupts: Interrupts, started: float
) -> None:
    """`started` is the `time.monotonic()` from which `--time_limit` counts."""
    announce(run, devices)
    deadline = started + (run.options.time_limit or float("inf"))
    with tf.Graph().as_default(), ExitStack() as cleanup:
        trainer = Trainer(run, devices, cluster, lambda: interrupts.received is not None, cleanup)
        log.info(f"Pieces of up to {trainer.towers.plan.size:,} samples")
        recorder = Recorder()
        if cluster.is_chief:
            recorder = ChiefRecorder(run, trainer, cleanup)
            log.info(f"Watch with: tensorboard --logdir {shlex.quote(str(run.directory.path))}")
        with interrupts.held():
            done = _run_steps(
                run,
                trainer,
                recorder,
                interrupts,
                lambda: cluster.any(time.monotonic() >= deadline),
            )
    if cluster.is_chief:
        _say_what_next(run, done)


def _say_what_next(run: PreparedRun, done: int) -> None:
    folder = shlex.quote(str(run.directory.path))
    if done < run.options.num_steps:
        log.info(f"Stopped after {done:,} steps. Resume with: wavenet train --logdir {folder}")
    else:
        speakers = run.dataset.speakers
        speaker = f" --speaker {shlex.quote(next(iter(speakers.ids)))}" if speakers else ""
        log.info(f"Finished {done:,} steps. Listen with: wavenet generate {folder}{speaker}")


def _run_steps(
    run: PreparedRun,
    trainer: Trainer,
    recorder: Recorder,
    interrupts: Interrupts,
    out_of_time: Callable[[], bool],
) -> int:
    """Returns how many steps the run has made in all."""
    options, done = run.options, run.first_step
    try:
        with progress_bar(sys.stdout, total=options.num_steps, initial=done, unit="step") as bar:
            for step in range(run.first_step, options.num_steps):
                with recorder.observing(step) as trace:
                    result = trainer.step(step, trace)
                done = step + 1
                _show(step, result, bar)

                is_last, saves, held_out = False, False, None
                try:
                    trainer.watch.observe(step, result.loss, result.applied)
                    is_last = done == options.num_steps or out_of_time()
                    saves = is_last or step % options.checkpoint_every == 0
                    held_out = trainer.held_out_loss() if saves else None
                finally:  # The step is made, whatever stops the rest.
                    recorder.record_step(step, result, trace, held_out)
                if saves and not recorder.save(step, held_out) and is_last:
                    raise Diverged("the loss exploded in the last steps")
                if not interrupts.received:
                    recorder.illustrate(step, force=is_last)
                if is_last:
                    break
    except Abandoned:
        if not interrupts.received:
            log.info("Another worker was told to stop.")
            interrupts.received = signal.SIGTERM
        recorder.save(done - 1)
        recorder.plot()
    except Diverged:
        raise
    except Exception:
        with suppress(WaveNetError, OSError):  # The first error is the one to report.
            recorder.save(done - 1)
        raise
    return done


def _show(step: int, result: StepResult, bar: Any) -> None:
    speed = f"{result.samples / result.seconds:,.0f} samples/s"
    if bar.disable:
        log.info(f"step {step} - loss = {result.loss:.3f}, ({result.seconds:.3f} sec/step) {speed}")
    bar.set_postfix_str(f"loss = {result.loss:.3f}, {speed}", refresh=False)
    bar.update()
