"""Drawing mel frames along the flow of `network/flow.py`, and making them ready for a vocoder."""

from __future__ import annotations

import math
from typing import Iterable, Iterator, Mapping

import numpy as np

from wavenet.config.architecture import FLOW
from wavenet.config.heads import LOWEST_MEL_SCALE
from wavenet.generation.frame_sampler import FrameStreams
from wavenet.generation.kernel.drawing import draw_normals
from wavenet.generation.kernel.packing import PackedModel
from wavenet.generation.kernel.streams import Conditioning
from wavenet.system.arrays import product

_FLOW_STEPS = 8
_LARGEST_SCORE = 4  # Keeps a model that runs away within what audio can be.
_LEAST_HAZARD = 0.005  # Smaller chances of an end would add up, and cut a word short.
_CONTRAST = 0.3
_CONTRAST_BANDS = 9


class MelStream(FrameStreams):
    """One stream of [bands] frames, each of which may be its utterance's last."""

    def __init__(
        self, model: PackedModel, condition: Conditioning, weights: Mapping[str, np.ndarray]
    ) -> None:
        super().__init__(model, [condition], weights)
        self._flow = [weights[f"{FLOW}/{name}"] for name in ("input", "layers", "output")]

    def next_frame(
        self, random: np.random.Generator, temperature: float, top_p: float
    ) -> tuple[np.ndarray, bool]:
        """Draw a frame, feed it back, and return it with whether the utterance has ended."""
        bands = len(self._mean)
        outputs = np.split(self._predict_next()[0], np.cumsum([bands, bands, 1]))
        means, log_scales, end_logit, context = outputs
        noise = np.empty(bands, np.float32)
        draw_normals(random.random(bands), top_p, noise)
        scores = self._carried(min(temperature, _LARGEST_SCORE) * noise, context)
        scores = means + (LOWEST_MEL_SCALE + np.logaddexp(0, log_scales)) * scores
        scores = np.clip(np.nan_to_num(scores), -_LARGEST_SCORE, _LARGEST_SCORE)
        frame = self._mean + self._deviation * scores
        self._push(frame[None])
        hazard = (1 + math.tanh(end_logit[0] / 2)) / 2
        return frame, max(random.random(), _LEAST_HAZARD) < hazard and hazard > _LEAST_HAZARD

    def _carried(self, noise: np.ndarray, context: np.ndarray) -> np.ndarray:
        """Follow the flow from [bands] of noise to standard scores, by Euler's method."""
        first, layers, last = self._flow
        position = noise[None]
        step = math.pi / 2 / _FLOW_STEPS
        for angle in step * np.arange(_FLOW_STEPS):
            clock = [[wave(turns * angle) for turns in (2, 4) for wave in (math.sin, math.cos)]]
            hidden = context + product(np.hstack([position, clock]).astype(np.float32), first)
            for layer in layers:
                hidden += product(np.maximum(hidden, 0), layer)
            position = position + step * product(hidden, last)
        return position[0]


def sharpened(frame: np.ndarray) -> np.ndarray:
    """Raise the contrast between [bands], of which a model's doubt has blurred some away."""
    padded = np.pad(frame, _CONTRAST_BANDS // 2, "edge")
    smooth = np.convolve(padded, np.full(_CONTRAST_BANDS, 1 / _CONTRAST_BANDS), "valid")
    return frame + _CONTRAST * (frame - smooth)


def interpolated(frames: Iterable[np.ndarray], stride: int) -> Iterator[np.ndarray]:
    """Undo `strided`: yield [stride, bands] for each frame, on the lines to its neighbours."""
    places = (np.arange(stride)[:, None] + 0.5) / stride - 0.5
    to_before, to_after = np.maximum(-places, 0), np.maximum(places, 0)
    before = own = None
    for after in frames:
        if own is not None:
            yield own + to_before * (before - own) + to_after * (after - own)
        before, own = after if own is None else own, after
    if own is not None:
        yield own + to_before * (before - own)
