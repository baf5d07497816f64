"""The parameters of the head: what the network predicts, and what its last layer stands for."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from wavenet.config.checks import one_of, real, whole
from wavenet.config.mel_formats import MEL_TARGETS
from wavenet.config.settings import setting
from wavenet.config.stack import channels

TARGETS = ("audio", "npy", *MEL_TARGETS)  # Each names a task in `tasks/`.
NO_VOCODER = "none"
PULSE_VOCODER = "pulses"
QUANTUM_OF_16_BITS = 2.0**-15
LOWEST_LOG_SCALE = -11.0  # Half a 16-bit level: digital silence would drive a scale ever lower.
LOWEST_FRAME_LOG_SCALE = -5.0  # In deviations of the channel.
LOWEST_MEL_SCALE = 0.05  # In deviations. A band that is empty must not take over the loss.
FLOW_CLOCK = 4  # Values that tell a flow its time: the sines and cosines of two frequencies.


class Draw(IntEnum):
    """The branches of `draw_sample` in `generation/kernel/drawing.py`."""

    CODE = 0
    LOGISTIC_MIXTURE = 1
    GAUSSIAN = 2
    FRAME = 3  # It has no branch there, as a whole frame is drawn at once.


class Head(NamedTuple):
    """The distribution that the last layer stands for. `network/heads.py` has its loss."""

    width: int  # Of the network's last layer.
    draw: Draw
    choices: int  # The codes or components that a draw chooses among.

    @property
    def is_continuous(self) -> bool:
        """Whether it describes values, such as 16-bit amplitudes, and not mu-law codes."""
        return self.draw != Draw.CODE


@dataclass(frozen=True)
class HeadParams:
    target: str = setting("audio", one_of(*TARGETS))
    temperature: float = setting(1.0, real(0, 2))  # A default for generation.

    # To predict samples.
    output: str = setting("softmax", one_of("softmax", "logistic", "gaussian"))
    quantization_channels: int = setting(256, whole(2, 65_536))
    mixture_components: int = setting(10, whole(1, 256))
    signal_gain: float = setting(1.0, real(0.01, 1_000))
    pre_emphasis: float = setting(0.0, real(0, 0.999))

    # To predict frames, and mels among them.
    target_channels: int = setting(1, whole(1, 4_096))
    flow_channels: int = setting(256, channels)
    flow_layers: int = setting(2, whole(1, 64))
    contrast: float = setting(0.0, real(0, 2))  # Added to generated mels.
    frame_passes: int = setting(0, whole(0, 256))  # Over a sentence. 0 draws frames one by one.
    vocoder: str = setting("anyvoice", one_of("anyvoice", PULSE_VOCODER, NO_VOCODER))

    @property
    def sample_noun(self) -> str:
        """What the model predicts: "sample" or "frame". The code says sample for both."""
        return "sample" if self.target == "audio" else "frame"

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """The shape of what is predicted at once: [] for a sample, [channels] for a frame."""
        return (self.target_channels,) if self.sample_noun == "frame" else ()

    @property
    def predicts_mels(self) -> bool:
        return self.target in MEL_TARGETS

    @property
    def says_text(self) -> bool:
        return self.target == "tts"

    @property
    def head(self) -> Head:
        components = self.mixture_components
        if self.predicts_mels:
            # Each band's mean and log scale, the logit of the end, and the flow's context. A model
            # that says text adds the depth of its pitch's harmonics in each band.
            bands = (2 + self.says_text) * self.target_channels
            return Head(bands + 1 + self.flow_channels, Draw.FRAME, choices=1)
        if self.sample_shape:
            return Head(3 * components * self.target_channels, Draw.FRAME, components)
        return {
            "softmax": Head(self.quantization_channels, Draw.CODE, self.quantization_channels),
            "logistic": Head(3 * components, Draw.LOGISTIC_MIXTURE, components),
            "gaussian": Head(2, Draw.GAUSSIAN, choices=1),
        }[self.output]

    @property
    def output_levels(self) -> int:
        """How many values a sample can take. Blind guessing costs the logarithm of this."""
        return 2**16 if self.head.is_continuous else self.quantization_channels

    def head_problem(self) -> str | None:
        if self.contrast and not self.predicts_mels:
            return '"contrast" needs "target": "mel"'
        if self.frame_passes and not self.says_text:
            return '"frame_passes" needs "target": "tts"'
        if not self.sample_shape:
            return '"target_channels" needs "target": "npy"' if self.target_channels > 1 else None
        if self.pre_emphasis or self.signal_gain != 1:
            return f'"target": "{self.target}" has no audio for "pre_emphasis" or "signal_gain"'
        if self.output == "logistic":
            return f'"target": "{self.target}" always has its own Gaussians. Leave "output" out'
        return None
