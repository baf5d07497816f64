"""Real and generated frames as pictures, for a model that predicts them."""

from __future__ import annotations

import io
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Mapping

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.data.audio_corpus import conditions_of
from wavenet.data.dataset import Dataset
from wavenet.tasks import task_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


FRAMES_SHOWN = 1_000
_FEWEST_FRAMES_SHOWN = 200
_DEVIATIONS_SHOWN = 3


def new_figure(inches: tuple[float, float]) -> Figure:
    """Only this imports matplotlib, which is slow to load and not needed at start-up."""
    # A notebook passes on a backend that may not be installed here. That would fail the import,
    # though files need no backend.
    backend = None if "matplotlib" in sys.modules else os.environ.pop("MPLBACKEND", None)
    try:
        import matplotlib.figure
    finally:
        if backend is not None:
            os.environ["MPLBACKEND"] = backend
    if backend:
        with suppress(ValueError):
            matplotlib.rcParams["backend"] = backend  # For the program's own plots.
    return matplotlib.figure.Figure(figsize=inches, tight_layout=True)


def frames_figure(frames: np.ndarray, real: np.ndarray, inches: tuple[float, float]) -> Figure:
    """Both are [frames, channels]. `real` sets the colours, as channels differ in their units."""
    deviation = real.std(axis=0)
    scores = (frames - real.mean(axis=0)) / np.where(deviation > 0, deviation, 1)
    figure = new_figure(inches)
    axes = figure.add_subplot(xlabel="frame", ylabel="channel")
    image = axes.imshow(scores.T, "RdBu_r", aspect="auto", origin="lower")
    image.set_clim(-_DEVIATIONS_SHOWN, _DEVIATIONS_SHOWN)
    figure.colorbar(image, ax=axes, label="deviations")
    return figure


class Pictures:
    """Of the start of one file, held out if any is, and of free generation for its conditions."""

    def __init__(self, architecture: Architecture, dataset: Dataset, seconds: float) -> None:
        self._architecture = architecture
        self._dataset = dataset
        asked = seconds * architecture.params.steps_a_second
        self._frames = int(np.clip(asked, _FEWEST_FRAMES_SHOWN, FRAMES_SHOWN))

    def summary(self, weights: Mapping[str, np.ndarray]) -> bytes:
        """A serialised image summary."""
        from wavenet.runs.events import image_summary  # Slow to import, and not always needed.

        corpus = self._dataset.validation or self._dataset.training
        recording = corpus.recordings[0]
        real = corpus.read(recording, 0, min(self._frames, recording.length))
        speakers = self._dataset.speakers
        sampler = task_of(corpus.params).sampler(self._architecture, weights, speakers)
        generated = sampler.generate(
            len(real),
            speaker=recording.speaker if speakers else None,
            condition=conditions_of(corpus, recording, len(real)),
            seed=0,
        )
        images = {}
        for tag, frames in (("frames/real", real), ("frames/generated", generated)):
            png = io.BytesIO()
            frames_figure(frames, real, inches=(8, 3)).savefig(png, format="png", dpi=100)
            images[tag] = png.getvalue()
        return image_summary(images, width=800, height=300).SerializeToString()
