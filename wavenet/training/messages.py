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
_STEPS_TO_JUDGE_WAITING = 5
_SECONDS_TO_JUDGE_WAITING = 5
_SHORTEST_WAIT_TO_MENTION = 0.5  # Seconds, over all the steps that are judged together.


class StepBar:
    """Shows the steps: as a bar on a terminal, and otherwise as lines."""

    def __init__(self, run: PreparedRun, num_steps: int, deadline: float) -> None:
        self._deadline = deadline
        self._noun = run.architecture.params.sample_noun
        self._log_every = run.options.log_every
        self._step_ends: deque[float] = deque(maxlen=_STEPS_IN_THE_PACE)
        # With a time limit, the total waits until there is a pace to judge it by.
        self.total = num_steps if math.isinf(deadline) else None
        self._bar = progress_bar(
            sys.stdout, total=self.total, initial=run.first_step, unit="step", leave=not run.is_dry
        )
        self.close = self._bar.close

    def show(self, result: StepResult, num_steps: int) -> None:
        loss = f"loss = {result.loss:.3f}"
        speed = f"{result.samples / result.seconds:,.0f} {self._noun}s/s, epoch {result.epochs:.2f}"
        is_due = result.step % (self._log_every or 1) == 0 or result.step + 1 == num_steps
        if is_due and (self._bar.disable or self._log_every):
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


class WaitingWatch:
    """Warns once if the steps spend most of their time waiting for the reader."""

    def __init__(self, run: PreparedRun) -> None:
        self._first_step = run.first_step
        self._reads_arrays = "npy" in (run.record.params.target, run.record.params.local_condition)
        self._steps: list[StepResult] = []
        self._seconds = 0.0
        self._has_warned = False

    def observe(self, result: StepResult) -> None:
        if result.step != self._first_step:  # That one includes TensorFlow's set-up.
            self._steps.append(result)
            self._seconds += result.seconds
        if self._seconds >= _SECONDS_TO_JUDGE_WAITING:
            self.judge()

    def judge(self) -> None:
        """Judge the steps since the last time, if they are enough."""
        if len(self._steps) < _STEPS_TO_JUDGE_WAITING:
            return
        waited = sum(step.data_seconds for step in self._steps)
        if waited > max(self._seconds / 2, _SHORTEST_WAIT_TO_MENTION) and not self._has_warned:
            fix = "Give --cache_dir a folder on a fast local disk, as audio is read from the cache"
            if self._reads_arrays:
                fix = "Move the .npy files, and any --cache_dir, to a fast local disk"
            log.warning(
                f"training mostly waits for data: {waited / self._seconds:.0%} of the time in the "
                f"last {len(self._steps)} steps. {fix}. If the disk is fast already, stop other "
                "programs that use the cores."
            )
            self._has_warned = True
        self._steps, self._seconds = [], 0.0


def announce_run(run: PreparedRun, devices: Devices) -> None:
    params = run.architecture.params
    speakers = run.dataset.speakers
    log.info(f"TensorFlow {tf.__version__}, training on {devices.describe()}")
    log.info(f"Parameters from {run.chosen.source}")
    log.info(
        f"Model: {count(len(params.dilations), 'layer')}, "
        f"{run.architecture.parameter_count:,} weights, receptive field "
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
        log.info(f"Speakers: {speakers.describe(most=10)}")
        log.info(f"Detected --gc_cardinality={speakers.cardinality}")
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
    steps = "Each step" if run.needs_timing else f"Each of {count(options.num_steps, 'step')}"
    size = count(options.sample_size, run.architecture.params.sample_noun)
    chunks = count(options.batch_size * options.num_towers * run.record.workers, "chunk")
    return f"{recipe}. {steps} takes {chunks} of {size}, with the {options.optimizer} optimiser."


def announce_plan(trainer: Trainer) -> None:
    plan = trainer.lanes.plan
    threads = trainer.threads * len(trainer.towers)
    size = count(plan.size, trainer.model.params.sample_noun)
    log.info(f"To limit the memory, at most {size} are computed at once (see --piece_size)")
    if plan.slots < threads:
        log.info(
            f"To resume exactly, the run keeps to {count(plan.slots, 'piece')} at once, where "
            f"{threads} would fit. Another --piece_size makes it plan anew."
        )
    steps = _rounded_count(trainer.steps_per_epoch)
    log.info(f"Steps in an epoch, which is one pass over the recordings: {steps}")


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
    if 0 < number < 0.01:
        return "under 0.01"
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def announce_end(run: PreparedRun, result: TrainResult, network: type | str | None) -> None:
    steps = count(result.steps, "step")
    folder = shlex.quote(str(run.directory.path))
    if network is not None:
        spelt = network if isinstance(network, str) else network_name(network)
        folder += f" --network {shlex.quote(spelt)}"
    task = task_for(run.architecture.params)
    if result.sound is not None:
        is_demo = run.options.demo
        advice = "Raise --num_steps to train on." if is_demo else task.how_to_sound_better
        log.info(f"The model makes {result.sound.describe(is_music=is_demo)}")
        if not result.sound.passes:
            log.info(advice)
    if result.outcome not in (Outcome.FINISHED, Outcome.OVERFITTED):
        how = "the same command" if run.record.workers > 1 else f"wavenet train --logdir {folder}"
        log.info(f"Stopped after {steps}. Resume with: {how}")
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
    end = f"Finished {steps}."
    if result.outcome is Outcome.OVERFITTED:
        end = f"Ended early, after {steps} (see --stop_overfitting)."
    log.info(f"{end} {task.how_to_generate.format(command=command)}")
