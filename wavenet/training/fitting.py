"""Fitting a new run's batch, rates and length to its hardware and its corpus."""

from __future__ import annotations

import logging
import math
from dataclasses import replace
from typing import Any

from wavenet.config.options import MAX_STEPS, TrainOptions
from wavenet.config.recipes import FAST, FastRecipe
from wavenet.config.width import (
    TIED_TO_THE_BATCH,
    Hardware,
    quickest_width,
    trains_with_muon,
    widened,
)
from wavenet.data.schedule import Schedule
from wavenet.system.arrays import ceil_div
from wavenet.training.preparation import PreparedRun

log = logging.getLogger(__name__)

_MAX_GPU_EPOCHS = 100
# A voice that has learnt its audio by heart speaks less clearly. One that starts from another
# voice, with very little audio, does so soonest.
_VOICE_EPOCHS, _FEWEST_VOICE_STEPS = 100, 5_000
_BRIEF_EPOCHS, _FEWEST_BRIEF_STEPS = 40, 300
_VERY_LITTLE_AUDIO = 15 * 60  # Seconds.


def fitted(run: PreparedRun, hardware: Hardware) -> PreparedRun:
    """Set the options that nobody has chosen, and print any that differ from the stored ones.

    The devices are chosen last, so that bad input does not wait for TensorFlow to load.
    """
    resolved = run.layers.resolve(hardware.on_gpu)
    if run.first_step:
        resolved = replace(resolved, num_steps=run.options.num_steps)
    run = replace(run, options=replace(run.options, **_recipes_values(resolved)))
    if resolved.recipe == FAST and not run.first_step:
        run = _widened(run, hardware)
    run.layers.print_changes(replace(resolved, **_recipes_values(run.options)))
    return run


def _recipes_values(options: TrainOptions) -> dict[str, Any]:
    return {name: getattr(options, name) for name in FastRecipe._fields}


def _widened(run: PreparedRun, hardware: Hardware) -> PreparedRun:
    options, chosen = run.options, run.layers.chosen_names
    tuned_batch, tuned_size = run.layers.tuned_step(hardware.on_gpu)
    epoch = Schedule(run.dataset.training, options.sample_size, seed=0).epoch_length
    most_steps = _most_steps(run, hardware, epoch / tuned_batch)
    is_open = "num_steps" in chosen or run.needs_timing
    steps = most_steps if is_open else min(most_steps, options.num_steps)
    tuned = replace(options, batch_size=tuned_batch, num_steps=steps)

    batch, towers = options.batch_size, options.num_towers * hardware.workers
    if _may_choose_the_batch(options, chosen, hardware):
        width = quickest_width(tuned, hardware, run.architecture, epoch)
        batch = ceil_div(width * tuned_batch, towers)
    if batch != options.batch_size:
        log.info(
            f"Chose --batch_size {batch}, which should end the run soonest on this machine. "
            "The steps and the learning rates follow it."
        )

    # A longer chunk adds little, as neighbouring samples teach much the same thing.
    fullness = min(options.sample_size / tuned_size, 1) if options.sample_size * tuned_size else 1
    following = widened(tuned, fullness * batch * towers / tuned_batch)
    following = {"batch_size": batch, "num_steps": steps, **following}
    following = {name: value for name, value in following.items() if name not in chosen}
    options = replace(options, **following)
    max_steps = MAX_STEPS if most_steps == MAX_STEPS else options.num_steps
    if run.needs_timing and max_steps < MAX_STEPS:
        log.info(
            f"It trains for {max_steps:,} steps at most, as more would make the voice's words "
            "less clear. --time_budget or --num_steps chooses another length."
        )
    names = {*FastRecipe._fields, "time_budget"} - chosen
    record = replace(run.record, fitted=tuple(sorted(names.union(run.record.fitted))))
    return replace(run, options=options, record=record, max_steps=max_steps)


def _may_choose_the_batch(options: TrainOptions, chosen: set[str], hardware: Hardware) -> bool:
    if hardware.on_gpu:  # The tuned batch would leave it idle.
        return "batch_size" not in chosen
    is_usual = trains_with_muon(options) and not options.decay_steps
    return is_usual and chosen.isdisjoint(TIED_TO_THE_BATCH)


def _most_steps(run: PreparedRun, hardware: Hardware, steps_in_an_epoch: float) -> int:
    """Return how many steps of the tuned batch the corpus is good for, unless the user knows."""
    options, corpus = run.options, run.dataset.training
    if "num_steps" in run.layers.chosen_names:
        return MAX_STEPS
    if not options.time_budget:
        return math.ceil(_MAX_GPU_EPOCHS * steps_in_an_epoch) if hardware.on_gpu else MAX_STEPS
    if not corpus.params.says_text or "time_budget" in run.layers.chosen_names:
        return MAX_STEPS
    if options.restore_from and corpus.samples < corpus.params.samples_in(_VERY_LITTLE_AUDIO):
        return max(round(_BRIEF_EPOCHS * steps_in_an_epoch), _FEWEST_BRIEF_STEPS)
    return max(round(_VOICE_EPOCHS * steps_in_an_epoch), _FEWEST_VOICE_STEPS)
