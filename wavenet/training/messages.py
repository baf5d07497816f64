"""What a run prints as it starts, steps and ends."""

from __future__ import annotations

import logging
import math
import shlex
import shutil
import sys
import time
from collections import deque

from wavenet.config.recipes import CLASSIC
from wavenet.data.dataset import summary_lines, warn_of_files
from wavenet.errors import count
from wavenet.network.choice import network_name
from wavenet.system import machine
from wavenet.system.console import aligned, format_bytes, format_duration, progress_bar
from wavenet.system.files import nearest_existing
from wavenet.system.tf_compat import tf
from wavenet.tasks import task_for
from wavenet.training.devices import Devices, why_not_fused
from wavenet.training.preparation import PreparedRun
from wavenet.training.result import Estimate, Outcome, TrainResult
from wavenet.training.step import StepResult, Trainer

log = logging.getLogger(__name__)


_STEPS_IN_THE_PACE = 200


class StepBar:
    """Shows the steps: as a bar on a terminal, and otherwise as a line for each."""

    def __init__(
        self, first_step: int, num_steps: int, deadline: float, noun: str, stays: bool = True
    ) -> None:
        self._deadline = deadline
        self._noun = noun
        self._step_ends: deque[float] = deque(maxlen=_STEPS_IN_THE_PACE)
        # With a time limit, the total waits until there is a pace to judge it by.
        self.total = num_steps if math.isinf(deadline) else None
        self._bar = progress_bar(
            sys.stdout, total=self.total, initial=first_step, unit="step", leave=stays
        )
        self.close = self._bar.close

    def show(self, result: StepResult, num_steps: int) -> None:
        loss = f"loss = {result.loss:.3f}"
        speed = f"{result.samples / result.seconds:,.0f} {self._noun}s/s, epoch {result.epochs:.2f}"
        if self._bar.disable:
            log.info(f"step {result.step} - {loss}, ({result.seconds:.3f} sec/step) {speed}")
        self._step_ends.append(time.monotonic())
        first, now = self._step_ends[0], self._step_ends[-1]
        if math.isinf(self._deadline):
            self.total = num_steps
        elif now > first:  # The run stops at its last step or its limit, whichever is sooner.
            pace = (now - first) / (len(self._step_ends) - 1)
            affordable = math.ceil(max(self._deadline - now, 0) / pace)
            self.total = min(result.step + 1 + affordable, num_steps)
        self._bar.total = self.total
        self._bar.set_postfix_str(f"{loss}, {speed}", refresh=False)
        self._bar.update()


def announce_run(run: PreparedRun, devices: Devices) -> None:
    params = run.architecture.params
    speakers = run.dataset.speakers
    log.info(f"TensorFlow {tf.__version__}, training on {devices.describe()}")
    log.info(f"Parameters from {run.chosen.source}")
    log.info(
        f"Model: {count(len(params.dilations), 'layer')}, "
        f"{run.architecture.parameter_count:,} parameters, receptive field "
        f"{params.receptive_field} {params.sample_noun}s "
        f"({params.receptive_field / params.samples_per_second:.3f} s)"
    )
    if run.architecture.variant:
        log.info(f"Network: {run.architecture.variant.name}")
    reason = why_not_fused(run.architecture)
    if reason and not devices.on_gpu:
        log.info(f"The graph runs in place of the fused stack, which is faster, as {reason}.")
    for line in summary_lines(run.dataset):
        log.info(line)
    warn_of_files(run.dataset.training, run.dataset.validation)
    if speakers is not None:
        log.info(f"Detected --gc_cardinality={speakers.cardinality}")
        log.info(f"Speakers: {speakers.describe(most=10)}")
    log.info(_recipe_line(run))
    earlier = run.directory.read_record()
    if earlier and earlier.workers not in (0, run.record.workers):
        log.info(
            f"Changing the workers from {earlier.workers} to {run.record.workers}, and the audio "
            f"in a step with them. `mpiexec -n {earlier.workers}` would keep it as it was."
        )
    if run.options.stop_overfitting and run.dataset.validation is None:
        log.info("Without held-out audio, the run cannot tell when it overfits.")


def _recipe_line(run: PreparedRun) -> str:
    options = run.options
    recipe = f"Recipe: {options.recipe}, {run.layers.why_this_recipe}"
    if options.recipe == CLASSIC:
        return f"{recipe}. A new run with --recipe fast reaches a low loss many times sooner."
    steps = "steps" if run.needs_timing else count(options.num_steps, "step")
    return (
        f"{recipe}: {steps} of {options.batch_size} x {options.sample_size:,} "
        f"{run.architecture.params.sample_noun}s, with {options.optimizer}."
    )


def announce_plan(trainer: Trainer) -> None:
    plan = trainer.lanes.plan
    threads = trainer.threads * len(trainer.towers)
    log.info(f"Pieces of up to {count(plan.size, trainer.model.params.sample_noun)}")
    if plan.slots < threads:
        log.info(
            f"To resume exactly, the run keeps to {count(plan.slots, 'piece')} at once, where "
            f"{threads} would fit. Another --piece_size makes it plan anew."
        )
    log.info(f"An epoch is {_rounded_count(trainer.steps_per_epoch)} steps")


def announce_use(trainer: Trainer) -> None:
    memory = format_bytes(machine.peak_memory())
    log.info(f"Epochs so far: {_rounded_count(trainer.epochs)}. Peak memory: {memory}.")


def announce_estimate(run: PreparedRun, estimate: Estimate, devices: Devices) -> None:
    steps = f"{estimate.num_steps:,}"
    if run.first_step:
        steps += f", of which {run.first_step:,} are made"
    duration = format_duration(estimate.seconds)
    limit = float(run.options.time_limit)
    if 0 < limit < estimate.seconds:
        duration += f", but --time_limit stops it after {format_duration(limit)}"
    memory = f"{format_bytes(estimate.peak_memory)} of {format_bytes(machine.total_memory())}"
    if devices.on_gpu:
        memory += ", on the host; the pieces are sized to fit each GPU"
    free = shutil.disk_usage(nearest_existing(run.directory.path)).free
    rows = [
        ["Steps", steps],
        ["Steps in an epoch", _rounded_count(estimate.steps_an_epoch)],
        ["Epochs", _rounded_count(estimate.epochs)],
        ["Time to finish", duration],
        ["Peak memory", memory],
        ["Peak disk", f"{format_bytes(estimate.disk)} of {format_bytes(free)} free"],
    ]
    log.info(
        "\n".join(["Dry run: no run was written. A real one would take about:", *aligned(rows)])
    )
    if estimate.disk > free:
        log.warning("the run will not fit on its disk. Lower --max_checkpoints, or make room.")


def _rounded_count(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def announce_end(run: PreparedRun, result: TrainResult, network: type | str | None) -> None:
    steps = result.steps
    folder = shlex.quote(str(run.directory.path))
    if network is not None:
        spelt = network if isinstance(network, str) else network_name(network)
        folder += f" --network {shlex.quote(spelt)}"
    task = task_for(run.architecture.params)
    if result.sound is not None:
        is_demo = run.options.demo
        advice = "Raise --num_steps to train on." if is_demo else task.how_to_sound_better
        verdict = f"The model makes {result.sound.describe(is_music=is_demo)}"
        log.info(verdict if result.sound.passes else f"{verdict} {advice}")
    if result.outcome not in (Outcome.FINISHED, Outcome.OVERFITTED):
        how = "the same command" if run.record.workers > 1 else f"wavenet train --logdir {folder}"
        log.info(f"Stopped after {steps:,} steps. Resume with: {how}")
        return
    command = f"wavenet generate {folder}"
    if run.dataset.speakers is not None:
        ids = run.dataset.speakers.ids
        new = [label for label, row in ids.items() if row in run.record.new_rows]
        command += f" --speaker {shlex.quote((new or list(ids))[0])}"
    if run.architecture.params.takes_frames:
        command += " --condition FILE"
    if run.options.demo:
        command += " --seconds 8"
    end = f"Finished {steps:,} steps."
    if result.outcome is Outcome.OVERFITTED:
        end = f"Ended early, after {steps:,} steps (see --stop_overfitting)."
    log.info(f"{end} {task.how_to_generate.format(command=command)}")
