"""Drawing mel frames along the flow of `network/flow.py`, and making them ready for a vocoder."""

from __future__ import annotations

import math
from typing import Iterable, Iterator

import numpy as np

from wavenet.audio.mel import rms_of_frames
from wavenet.audio.silence import SPEAKING_LEVEL
from wavenet.config.architecture import FLOW
from wavenet.config.heads import LOWEST_MEL_SCALE
from wavenet.generation.arguments import Stream
from wavenet.generation.kernel.drawing import draw_normals
from wavenet.generation.moments import FrameStreams
from wavenet.generation.sources import Predictor
from wavenet.system.arrays import product

_FLOW_STEPS = 4
_ANGLES = np.arange(_FLOW_STEPS) * math.pi / 2 / _FLOW_STEPS
_CLOCKS = np.column_stack([wave(turns * _ANGLES) for turns in (2, 4) for wave in (np.sin, np.cos)])
_LARGEST_SCORE = 4  # Keeps a model that runs away within what audio can be.
_LEAST_HAZARD = 0.02  # Smaller chances of an end would add up, and cut a word short.
_LOUDEST = 0.8 * SPEAKING_LEVEL  # Few frames of a levelled recording are louder.
_CONTRAST_BANDS = 25  # Wider than a formant.


class MelStream:
    """One stream of [bands] frames, each of which may be its utterance's last."""

    def __init__(self, predictor: Predictor, stream: Stream) -> None:
        self._params = predictor.params
        self._frames: FrameStreams = predictor.start([stream])
        self._flow = [predictor.weights[f"{FLOW}/{name}"] for name in ("input", "layers", "output")]

    def feed(self, frames: np.ndarray) -> None:
        self._frames.feed(frames[None])

    def next_frame(
        self,
        random: np.random.Generator,
        temperature: float,
        top_p: float,
        ripple: np.ndarray | None = None,
    ) -> tuple[np.ndarray, bool]:
        """Draw a frame, feed it back, and return it with whether the utterance has ended.

        A model that says text needs the [bands] of `ripple` of the frame's pitch.
        """
        bands = self._params.target_channels
        outputs = self._frames.predict_next()[0]
        means, log_scales = outputs[: 2 * bands].reshape(2, bands)
        end_logit = outputs[2 * bands]
        context = outputs[2 * bands + 1 :][: self._params.flow_channels]
        if ripple is not None:
            means = means + outputs[-bands:] * ripple
        noise = np.empty(bands, np.float32)
        draw_normals(random.random(bands), top_p, noise)
        scores = self._carried(min(temperature, _LARGEST_SCORE) * noise, context)
        scores = means + (LOWEST_MEL_SCALE + np.logaddexp(0, log_scales)) * scores
        scores = np.fmin(np.fmax(scores, -_LARGEST_SCORE), _LARGEST_SCORE)  # Also for NaN.
        frame = self._frames.in_units(scores)
        settings = self._params.mel_settings
        excess = float(rms_of_frames(frame, settings)) / _LOUDEST
        frame -= math.log(max(excess, 1), settings.log_base)
        self._frames.push(frame[None])
        hazard = (1 + math.tanh(end_logit / 2)) / 2
        return frame, random.random() < hazard - _LEAST_HAZARD

    def _carried(self, noise: np.ndarray, context: np.ndarray) -> np.ndarray:
        """Follow the flow from [bands] of noise to standard scores, by Euler's method."""
        first, layers, last = self._flow
        position = noise[None]
        for clock in _CLOCKS:
            hidden = context + product(np.append(position, clock)[None].astype(np.float32), first)
            for layer in layers:
                hidden += product(np.maximum(hidden, 0), layer)
            position = position + _ANGLES[1] * product(hidden, last)
        return position[0]


def polished(
    frames: Iterable[np.ndarray], mean: np.ndarray, contrast: float, smoothing: float
) -> Iterator[np.ndarray]:
    """Yield each of the [bands] frames with sharper peaks, and that share of each neighbour."""
    before = own = None
    for after in frames:
        if own is not None:
            yield sharpened(own + smoothing * (before + after - 2 * own), mean, contrast)
        before, own = after if own is None else own, after
    if own is not None:
        yield sharpened(own + smoothing * (before - own), mean, contrast)


def sharpened(frame: np.ndarray, mean: np.ndarray, contrast: float) -> np.ndarray:
    """Restore the contrast between bands that a model's doubt blurs away, and keep the power.

    What the `mean` frame has too, such as the edge of a telephone's band, stays as it is.
    """
    own = frame - mean
    padded = own.take(range(-(_CONTRAST_BANDS // 2), len(own) + _CONTRAST_BANDS // 2), mode="clip")
    smooth = np.convolve(padded, np.full(_CONTRAST_BANDS, 1 / _CONTRAST_BANDS), "valid")
    sharp = frame + contrast * (own - smooth)
    return sharp + (np.logaddexp.reduce(2 * frame) - np.logaddexp.reduce(2 * sharp)) / 2
