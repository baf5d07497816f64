"""The lines that a run prints as it starts and ends."""

from __future__ import annotations

import logging
import shlex
import shutil

from wavenet.config.recipes import CLASSIC
from wavenet.data.dataset import summary_lines, warn_of_files
from wavenet.errors import count
from wavenet.runs.directory import PiecePlan, RunDirectory, RunRecord
from wavenet.system import machine
from wavenet.system.console import aligned, in_binary_units, in_hours_and_minutes
from wavenet.system.files import nearest_existing
from wavenet.system.tf_compat import tf
from wavenet.training.devices import Devices
from wavenet.training.preparation import PreparedRun
from wavenet.training.result import Estimate, Outcome, TrainResult
from wavenet.training.trainer import Trainer

log = logging.getLogger(__name__)


MIN_EPOCHS_TO_OVERFIT = 2


def announce_run(run: PreparedRun, devices: Devices) -> None:
    params = run.architecture.params
    speakers = run.dataset.speakers
    log.info(f"TensorFlow {tf.__version__}, training on {devices.describe()}")
    log.info(f"Parameters from {run.params_source}")
    log.info(
        f"Model: {count(len(params.dilations), 'layer')}, "
        f"{run.architecture.parameter_count:,} parameters, receptive field "
        f"{params.receptive_field} {params.step_noun}s "
        f"({params.receptive_field / params.steps_a_second:.3f} s)"
    )
    for line in summary_lines(run.dataset):
        log.info(line)
    warn_of_files(run.dataset.training, run.dataset.validation)
    if speakers is not None:
        log.info(f"Detected --gc_cardinality={speakers.cardinality}")
        log.info(f"Speakers: {speakers.describe(most=10)}")
    log.info(_recipe_line(run))
    if run.options.stop_overfitting and run.dataset.validation is None:
        log.info("Without held-out audio, the run cannot tell when it overfits.")


def _recipe_line(run: PreparedRun) -> str:
    options = run.options
    recipe = f"Recipe: {options.recipe}, {run.merged.why_this_recipe}"
    if options.recipe == CLASSIC:
        return f"{recipe}. A new run with --recipe fast reaches a low loss many times sooner."
    steps = "steps" if run.needs_timing else count(options.num_steps, "step")
    return (
        f"{recipe}: {steps} of {options.batch_size} x {options.sample_size:,} "
        f"{run.architecture.params.step_noun}s, with {options.optimizer}."
    )


def announce_plan(plan: PiecePlan, threads: int) -> None:
    log.info(f"Pieces of up to {plan.size:,} samples")
    if plan.slots < threads:
        log.info(
            f"To resume exactly, the run keeps to {count(plan.slots, 'piece')} at once, where "
            f"{threads} would fit. Another --piece_size makes it plan anew."
        )


def announce_epoch(trainer: Trainer) -> None:
    log.info(f"An epoch is {_rounded_count(trainer.steps_an_epoch)} steps")


def announce_use(trainer: Trainer) -> None:
    memory = in_binary_units(machine.peak_memory())
    log.info(f"Epochs so far: {_rounded_count(trainer.epochs)}. Peak memory: {memory}.")


def announce_estimate(run: PreparedRun, estimate: Estimate, devices: Devices) -> None:
    steps = f"{estimate.num_steps:,}"
    if run.first_step:
        steps += f", of which {run.first_step:,} are made"
    time = in_hours_and_minutes(estimate.seconds)
    limit = float(run.options.time_limit)
    if 0 < limit < estimate.seconds:
        time += f", but --time_limit stops it after {in_hours_and_minutes(limit)}"
    memory = f"{in_binary_units(estimate.peak_memory)} of {in_binary_units(machine.total_memory())}"
    if devices.on_gpu:
        memory += ", on the host; the pieces are sized to fit each GPU"
    free = shutil.disk_usage(nearest_existing(run.directory.path)).free
    rows = [
        ["Steps", steps],
        ["Steps in an epoch", _rounded_count(estimate.steps_an_epoch)],
        ["Epochs", _rounded_count(estimate.epochs)],
        ["Time to finish", time],
        ["Peak memory", memory],
        ["Peak disk", f"{in_binary_units(estimate.disk)} of {in_binary_units(free)} free"],
    ]
    log.info(
        "\n".join(["Dry run: no run was written. A real one would take about:", *aligned(rows)])
    )
    if estimate.disk > free:
        log.warning("the run will not fit on its disk. Lower --max_checkpoints, or make room.")


def _rounded_count(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def announce_overfitting(directory: RunDirectory, record: RunRecord | None, epochs: float) -> None:
    """Say so, if the run's latest held-out loss is clearly worse than its best."""
    loss = directory.overfitted_loss(record)
    if loss is None or record is None or record.best is None:
        return
    rise = (
        f"held-out loss was {record.best.loss:.4f} at step {record.best.step}, and has risen to "
        f"{loss:.4f}. {directory.path} now stands for the weights of that step."
    )
    if epochs >= MIN_EPOCHS_TO_OVERFIT:
        log.info(f"The run overfits: its {rise} More audio would help, and more time would not.")
    else:
        log.info(f"The {rise}")


def announce_end(run: PreparedRun, result: TrainResult) -> None:
    steps = result.steps
    folder = shlex.quote(str(run.directory.path))
    if result.outcome not in (Outcome.FINISHED, Outcome.OVERFITTED):
        how = "the same command" if run.record.workers > 1 else f"wavenet train --logdir {folder}"
        log.info(f"Stopped after {steps:,} steps. Resume with: {how}")
        return
    command = f"wavenet generate {folder}"
    if run.dataset.speakers is not None:
        ids = run.dataset.speakers.ids
        new = [label for label, row in ids.items() if row in run.record.new_rows]
        command += f" --speaker {shlex.quote((new or list(ids))[0])}"
    if run.architecture.params.local_condition != "none":
        command += " --condition FILE"
    end = f"Finished {steps:,} steps."
    if result.outcome is Outcome.OVERFITTED:
        end = f"Ended early, after {steps:,} steps (see --stop_overfitting)."
    if run.architecture.params.predicts_frames:
        log.info(f"{end} Generate with: {command} --wav_out_path frames.npy")
    else:
        log.info(f"{end} Listen with: {command}")
