"""The output heads: what the network's last layer stands for."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING, Callable, NamedTuple

if TYPE_CHECKING:
    from wavenet.config.params import ModelParams


STEP_OF_16_BITS = 2.0**-15
LOWEST_LOG_SCALE = -11.0  # Half a step: digital silence would drive a scale down without end.
LOWEST_FRAME_LOG_SCALE = -5.0  # In deviations of the channel.
LOWEST_MEL_SCALE = 0.05  # Likewise. A band that is empty must not take over the loss.
FLOW_CLOCK = 4  # Values that tell a flow its time: the sines and cosines of two frequencies.


class Draw(IntEnum):
    """The branches of `draw_sample` in `generation/kernel/drawing.py`."""

    CODE = 0
    LOGISTIC_MIXTURE = 1
    GAUSSIAN = 2
    FRAME = 3  # Not there: the samplers of frames draw a whole one at once.


class Head(NamedTuple):
    """The loss and the draw are named, not imported: one needs TensorFlow, the other numba."""

    width: Callable[[ModelParams], int]  # Of the network's last layer.
    loss: str  # A function in `network/heads.py`, unless its task brings its own.
    draw: Draw
    choices: Callable[[ModelParams], int]  # The codes or components that a draw chooses among.
    is_continuous: bool  # It describes values, such as 16-bit amplitudes, not mu-law codes.


HEADS = {
    "softmax": Head(
        width=lambda params: params.quantization_channels,
        loss="softmax_loss",
        draw=Draw.CODE,
        choices=lambda params: params.quantization_channels,
        is_continuous=False,
    ),
    "logistic": Head(
        width=lambda params: 3 * params.mixture_components,
        loss="logistic_mixture_loss",
        draw=Draw.LOGISTIC_MIXTURE,
        choices=lambda params: params.mixture_components,
        is_continuous=True,
    ),
    "gaussian": Head(
        width=lambda params: 2,
        loss="gaussian_loss",
        draw=Draw.GAUSSIAN,
        choices=lambda params: 1,
        is_continuous=True,
    ),
}

FRAME_HEAD = Head(
    width=lambda params: 3 * params.mixture_components * params.target_channels,
    loss="gaussian_mixture_loss",
    draw=Draw.FRAME,
    choices=lambda params: params.mixture_components,
    is_continuous=True,
)

# Each band's mean, then each one's log scale, the logit of the end, and the flow's context. A model
# that says text adds the depth of its pitch's harmonics in each band.
FLOW_HEAD = Head(
    width=lambda params: (2 + params.says_text) * params.target_channels + 1 + params.flow_channels,
    loss="",
    draw=Draw.FRAME,
    choices=lambda params: 1,
    is_continuous=True,
)
