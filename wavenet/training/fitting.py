"""Fitting a new run's batch, rates and length to its hardware and its corpus."""

from __future__ import annotations

import logging
import math
from dataclasses import replace
from typing import Any

from wavenet.config.options import MAX_STEPS, TrainOptions
from wavenet.config.recipes import FAST, FastRecipe
from wavenet.config.width import (
    TIED_ON_A_GPU,
    TIED_TO_THE_BATCH,
    Hardware,
    quickest_width,
    widened,
)
from wavenet.data.schedule import Schedule
from wavenet.system.arrays import ceil_div
from wavenet.training.preparation import PreparedRun

log = logging.getLogger(__name__)

_MAX_GPU_EPOCHS = 100
# A voice that has learnt its audio by heart speaks less clearly. These are epochs and fewest steps.
_MOST_FOR_A_VOICE = (100, 5_000)
_MOST_WITH_LITTLE = (40, 300)  # For a voice that starts from another, with very little audio.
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
    tuned = replace(options, batch_size=run.layers.tuned_batch)
    epoch = Schedule(run.dataset.training, tuned.sample_size, seed=0).epoch_length
    most_steps = _most_steps(run, hardware, epoch / tuned.batch_size)
    if "num_steps" not in chosen:
        steps = most_steps if tuned.time_budget else min(most_steps, tuned.num_steps)
        tuned = replace(tuned, num_steps=steps)

    towers = options.num_towers * hardware.workers
    if chosen.isdisjoint(TIED_ON_A_GPU if hardware.on_gpu else TIED_TO_THE_BATCH):
        width = quickest_width(tuned, hardware, run.architecture.parameter_count, epoch)
        options = replace(options, batch_size=ceil_div(width * tuned.batch_size, towers))
        if width > 1:
            log.info(
                f"Chose --batch_size {options.batch_size}, which should end the run soonest on "
                "this machine. The steps and the learning rates follow it."
            )
    following = widened(tuned, options.batch_size * towers / tuned.batch_size)
    following.setdefault("num_steps", tuned.num_steps)
    options = replace(options, **{k: v for k, v in following.items() if k not in chosen})
    if most_steps == MAX_STEPS:
        return replace(run, options=options)
    if options.time_budget:
        log.info(
            f"It trains for {options.num_steps:,} steps at most, as more would make the voice's "
            "words less clear."
        )
    return replace(run, options=options, max_steps=options.num_steps)


def _most_steps(run: PreparedRun, hardware: Hardware, steps_in_an_epoch: float) -> int:
    """Return how many steps of the tuned batch the corpus is good for, unless the user knows."""
    options, corpus = run.options, run.dataset.training
    if "num_steps" in run.layers.chosen_names:
        return MAX_STEPS
    if not options.time_budget:
        return math.ceil(_MAX_GPU_EPOCHS * steps_in_an_epoch) if hardware.on_gpu else MAX_STEPS
    if not corpus.params.says_text or run.layers.is_typed("time_budget"):
        return MAX_STEPS
    has_little = corpus.samples < corpus.params.samples_in(_VERY_LITTLE_AUDIO)
    epochs, steps = _MOST_WITH_LITTLE if has_little and options.restore_from else _MOST_FOR_A_VOICE
    return max(round(epochs * steps_in_an_epoch), steps)
