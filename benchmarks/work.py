"""Counting the arithmetic of training: two operations for each multiply-add, in three passes."""

from __future__ import annotations

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.config.options import TrainOptions
from wavenet.config.params import ModelParams
from wavenet.config.recipes import fast_recipe
from wavenet.data.example import Example, with_short_context
from wavenet.runs.directory import PiecePlan
from wavenet.system.arrays import num_elements
from wavenet.training.pieces import choose_size, cut, max_lanes

_WHOLE_STEPS = 0.19  # One in ten, and all of the last tenth.


def operations_per_sample(params: ModelParams) -> int:
    """For one target, without its context or the optimiser. Looking a code up counts nothing."""
    shapes = Architecture(params).shapes
    del shapes[f"wavenet/dilated_stack/layer{len(params.dilations) - 1}/dense"]  # It is unused.
    if not params.scalar_input:
        del shapes["wavenet/causal_layer/filter"]
    return 6 * sum(num_elements(shape) for shape in shapes.values() if len(shape) > 1)


def _operations(params: ModelParams, piece: Example) -> float:
    streams, targets = piece.targets.shape
    spans = (params.filter_width - 1) * np.array(params.dilations)
    context = np.minimum(piece.inputs.shape[1] - targets, spans.sum() - spans.cumsum()).sum()
    layer = (2 * params.filter_width + 1) * params.residual_channels * params.dilation_channels
    return streams * (targets * operations_per_sample(params) + 6 * layer * context)


def busiest_share(params: ModelParams, cores: int) -> float:
    """Return the fast recipe's work for the busiest of that many cores, over that for one."""
    recipe = fast_recipe(params, on_gpu=False)
    audio = np.zeros(params.receptive_field + recipe.sample_size, np.float32)
    whole = Example(
        audio[:-1], audio[params.receptive_field :], recipe.sample_size, 0, audio[:0], 0
    )
    short = with_short_context(whole, TrainOptions.short_context)

    def busiest(lanes: int, example: Example) -> float:
        plan = PiecePlan(choose_size(params, 2**40, on_gpu=False), lanes, grouped=True)
        slots = cut([example] * recipe.batch_size, plan, params)
        return max(sum(_operations(params, piece) for piece in pieces) for pieces in slots)

    def per_step(lanes: int) -> float:
        return _WHOLE_STEPS * busiest(lanes, whole) + (1 - _WHOLE_STEPS) * busiest(lanes, short)

    return per_step(min(cores, max_lanes(recipe.batch_size, recipe.sample_size))) / per_step(1)
