"""Wide steps: how the fast recipe follows the batch, and which batch ends a run soonest.

A step's width is its number of chunks, over all towers and workers, as a multiple of the batch that
the recipe or the preset was tuned for. docs/performance.md has the evidence.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from wavenet.config.architecture import Architecture
from wavenet.config.options import TrainOptions
from wavenet.system.arrays import ceil_div

WIDTHS = (1, 2, 4, 8, 16)  # Nothing wider has been measured.
# The batch stays as it was tuned if the user sets any of these, as they suit only one batch.
TIED_TO_THE_BATCH = {
    *("batch_size", "sample_size", "learning_rate", "muon_learning_rate", "momentum"),
    *("num_steps", "warmup_steps", "short_context_steps", "checkpoint_every"),
}

# At this width, a run needs twice the samples. It is the critical batch of arXiv 1812.06162.
_CRITICAL_WIDTH = 8
_MOST_DECAY = 0.99  # The option must be under 1.
_FEWEST_STEPS = 130  # In a run that is widened unasked.
_FEWEST_STEPS_IN_AN_EPOCH = 8


class _Cost(NamedTuple):
    """Roughly what a step costs on one core or one GPU."""

    serial_samples: int  # The part that cannot be shared takes as long as this many samples.
    rate: float  # Weights times samples, in a second.


_CORE = _Cost(450, 1.6e10)
_GPU = _Cost(65_536, 2e12)  # A card pays for each of a step's thousand launches.
# Seconds for a chunk. Python holds each worker's reader to about one core.
_READING_AUDIO, _READING_MELS = 2e-4, 6e-4


class Hardware(NamedTuple):
    on_gpu: bool = False
    cores: int = 1  # Of all the workers together.
    workers: int = 1


def share_of_steps(width: float) -> float:
    """Return the share of the tuned number of steps in which wider ones reach the same loss."""
    return (_CRITICAL_WIDTH / width + 1) / (_CRITICAL_WIDTH + 1)


def trains_with_muon(options: TrainOptions) -> bool:
    """Only Muon's wider steps have been measured. It does not train the speakers' vectors."""
    return options.optimizer == "muon" and not options.new_speakers_only


def widened(tuned: TrainOptions, width: float) -> dict[str, Any]:
    """Return the options that follow the width."""
    if width <= 1 or not trains_with_muon(tuned):
        return {}
    # Muon's rate and its decay rise alike, so that the weights decay as much over the whole run.
    # Adam's rate is best left as it is.
    share = share_of_steps(width)
    gain = share**-0.5
    rates = {
        "muon_learning_rate": tuned.muon_learning_rate * gain,
        "muon_weight_decay": min(tuned.muon_weight_decay * gain, _MOST_DECAY),
        "momentum": 1 - (1 - tuned.momentum) / gain**0.5,
    }
    counts = ("num_steps", "short_context_steps", "warmup_steps", "decay_steps")
    return {
        **{name: float(f"{value:.3g}") for name, value in rates.items()},
        **{name: math.ceil(getattr(tuned, name) * share) for name in counts},
    }


def quickest_width(tuned: TrainOptions, hardware: Hardware, model: Architecture, epoch: int) -> int:
    """Return the width that reaches the tuned run's loss soonest, with `epoch` chunks of audio.

    It comes from a model and not from a clock, so one command always makes the same run on one
    machine.
    """
    reading = _READING_MELS if model.params.predicts_mels else _READING_AUDIO
    chunk = tuned.sample_size or TrainOptions.sample_size
    cost, processors = _CORE, hardware.cores
    if hardware.on_gpu:
        cost, processors = _GPU, tuned.num_towers * hardware.workers

    def step_seconds(width: int) -> float:
        chunks = width * tuned.batch_size
        samples = cost.serial_samples + ceil_div(chunks, processors) * chunk
        return max(samples * model.parameter_count / cost.rate, chunks * reading / hardware.workers)

    def is_sound(width: int) -> bool:
        steps = tuned.num_steps * share_of_steps(width)
        if tuned.time_budget:
            steps = min(steps, float(tuned.time_budget) / step_seconds(width))
        has_audio = epoch >= _FEWEST_STEPS_IN_AN_EPOCH * width * tuned.batch_size
        return width == 1 or (round(steps) >= _FEWEST_STEPS and has_audio)

    return min(filter(is_sound, WIDTHS), key=lambda w: share_of_steps(w) * step_seconds(w))
