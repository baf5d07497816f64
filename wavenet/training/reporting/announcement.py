"""The lines that a run prints as it starts and ends."""

from __future__ import annotations

import logging
import shlex

from wavenet.corpus import report
from wavenet.errors import count
from wavenet.parallel.devices import Devices
from wavenet.runtime.tf_compat import tf
from wavenet.storage.run_directory import PiecePlan
from wavenet.training.preparation import PreparedRun

log = logging.getLogger(__name__)


def announce_run(run: PreparedRun, devices: Devices) -> None:
    params = run.architecture.params
    speakers = run.dataset.speakers
    log.info(f"TensorFlow {tf.__version__}, training on {devices.describe()}")
    log.info(f"Parameters from {run.params_source}")
    log.info(
        f"Model: {count(len(params.dilations), 'layer')}, "
        f"{run.architecture.parameter_count:,} parameters, receptive field "
        f"{params.receptive_field} samples ({params.receptive_field / params.sample_rate:.3f} s)"
    )
    for line in report.summary_lines(run.dataset):
        log.info(line)
    report.warn_of_files(run.dataset.training, run.dataset.validation)
    if speakers is not None:
        log.info(f"Detected --gc_cardinality={speakers.cardinality}")
        log.info(f"Speakers: {speakers.describe(most=10)}")


def announce_plan(plan: PiecePlan, threads: int) -> None:
    log.info(f"Pieces of up to {plan.size:,} samples")
    if plan.slots < threads:
        log.info(
            f"To resume exactly, the run keeps to {count(plan.slots, 'piece')} at once, where "
            f"{threads} would fit. Another --piece_size makes it plan anew."
        )


def announce_end(run: PreparedRun, steps: int) -> None:
    folder = shlex.quote(str(run.directory.path))
    if steps < run.options.num_steps:
        log.info(f"Stopped after {steps:,} steps. Resume with: wavenet train --logdir {folder}")
        return
    command = f"wavenet generate {folder}"
    if run.dataset.speakers is not None:
        command += f" --speaker {shlex.quote(next(iter(run.dataset.speakers.ids)))}"
    if run.architecture.params.local_condition != "none":
        command += " --condition FILE"
    log.info(f"Finished {steps:,} steps. Listen with: {command}")
