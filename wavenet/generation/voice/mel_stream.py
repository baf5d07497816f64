"""Drawing mel frames along the flow of `network/flow.py`, and making them ready for a vocoder."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Iterable, Iterator, Mapping

import numpy as np

from wavenet.audio.mel import rms_of_frames
from wavenet.audio.silence import SPEAKING_LEVEL
from wavenet.config.architecture import FLOW, TARGET_LOG_DEVIATION, TARGET_MEAN
from wavenet.config.heads import LOWEST_MEL_SCALE
from wavenet.config.params import ModelParams
from wavenet.generation.arguments import Stream

if TYPE_CHECKING:
    from wavenet.generation.moments import FrameStreams
    from wavenet.generation.sources import Predictor

_FLOW_STEPS = 4
_ANGLES = np.arange(_FLOW_STEPS) * math.pi / 2 / _FLOW_STEPS
_CLOCKS = np.column_stack([wave(turns * _ANGLES) for turns in (2, 4) for wave in (np.sin, np.cos)])
_LARGEST_SCORE = 4  # Keeps a model that runs away within what audio can be.
_LEAST_HAZARD = 0.02  # Smaller chances of an end would add up, and cut a word short.
_LOUDEST = 0.8 * SPEAKING_LEVEL  # Few frames of a levelled recording are louder.
_CONTRAST_BANDS = 25  # Wider than a formant.


class MelHead:
    """From rows of the network's outputs to frames."""

    def __init__(self, params: ModelParams, weights: Mapping[str, np.ndarray]) -> None:
        self._params = params
        self._flow = [weights[f"{FLOW}/{name}"] for name in ("input", "layers", "output")]
        self.mean = weights[TARGET_MEAN]
        self.deviation = np.exp(weights[TARGET_LOG_DEVIATION])

    def noise(
        self, frames: int, random: np.random.Generator, temperature: float, top_p: float
    ) -> np.ndarray:
        """Return the [frames, bands] from which the flow starts."""
        noise = np.zeros((frames, self._params.target_channels), np.float32)
        uniforms = random.random(noise.size)
        if temperature:
            from wavenet.generation.kernel.drawing import draw_normals  # Imports numba.

            draw_normals(uniforms, top_p, noise.ravel())
        return min(temperature, _LARGEST_SCORE) * noise

    def frames(
        self,
        outputs: np.ndarray,
        noise: np.ndarray,
        ripple: np.ndarray | None,
        least_depths: np.ndarray | float = -np.inf,
    ) -> np.ndarray:
        """Return [frames, bands]. A model that says text needs the `ripple` of each one's pitch."""
        bands, settings = self._params.target_channels, self._params.mel_settings
        means, log_scales = outputs[:, :bands], outputs[:, bands : 2 * bands]
        context = outputs[:, 2 * bands + 1 :][:, : self._params.flow_channels]
        if ripple is not None:
            means = means + np.maximum(outputs[:, -bands:], least_depths) * ripple
        softplus = np.maximum(log_scales, 0) + np.log1p(np.exp(-np.abs(log_scales)))
        scores = means + (LOWEST_MEL_SCALE + softplus) * self._carried(noise, context)
        scores = np.fmin(np.fmax(scores, -_LARGEST_SCORE), _LARGEST_SCORE)  # Also for NaN.
        frames = self.mean + self.deviation * scores
        excess = np.maximum(rms_of_frames(frames, settings) / _LOUDEST, 1)
        return frames - (np.log(excess) / math.log(settings.log_base)).astype(np.float32)[:, None]

    def _carried(self, position: np.ndarray, context: np.ndarray) -> np.ndarray:
        """Follow the flow from noise to standard scores, by Euler's method."""
        first, layers, last = self._flow
        bands = position.shape[1]
        for clock in _CLOCKS.astype(np.float32) @ first[bands:]:
            hidden = context + clock + position @ first[:bands]
            for layer in layers:
                hidden += np.maximum(hidden, 0) @ layer
            position = position + float(_ANGLES[1]) * (hidden @ last)
        return position


class MelStream:
    """One stream of [bands] frames, each of which may be its utterance's last."""

    def __init__(self, predictor: Predictor, stream: Stream) -> None:
        self._head = MelHead(predictor.params, predictor.weights)
        self._frames: FrameStreams = predictor.start([stream])

    def feed(self, frames: np.ndarray) -> None:
        self._frames.feed(frames[None])

    def next_frame(
        self, random: np.random.Generator, temperature: float, top_p: float
    ) -> tuple[np.ndarray, bool]:
        """Draw a frame, and return it with whether the utterance has ended."""
        frame, end_logit = self.advance(self._head.noise(1, random, temperature, top_p)[0], None)
        hazard = (1 + math.tanh(end_logit / 2)) / 2
        return frame, random.random() < hazard - _LEAST_HAZARD

    def advance(self, noise: np.ndarray, ripple: np.ndarray | None) -> tuple[np.ndarray, float]:
        """Make a frame of this noise, feed it back, and return it with the logit of an end."""
        outputs = self._frames.predict_next()
        frames = self._head.frames(outputs, noise[None], ripple)
        self._frames.push(frames)
        return frames[0], outputs[0, 2 * len(noise)]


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


def sharpened(frames: np.ndarray, mean: np.ndarray, contrast: float) -> np.ndarray:
    """Restore the contrast between bands that a model's doubt blurs away, and keep the power.

    What the `mean` frame has too, such as the edge of a telephone's band, stays as it is.
    """
    sharp = frames + contrast * ((frames - mean) @ _detail(len(mean)))
    top = frames.max(axis=-1, keepdims=True)
    before, after = (np.exp(2 * (x - top)).sum(axis=-1, keepdims=True) for x in (frames, sharp))
    return sharp + np.log(before / after) / 2


@lru_cache(maxsize=8)
def _detail(bands: int) -> np.ndarray:
    """Return the matrix that takes from each band the mean of the bands around it."""
    same = np.eye(bands, dtype=np.float32)
    around = np.arange(bands)[:, None] + np.arange(_CONTRAST_BANDS) - _CONTRAST_BANDS // 2
    return same - same.take(around, axis=1, mode="clip").mean(axis=2)
