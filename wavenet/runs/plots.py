"""Pictures of losses, audio and frames. They hold no user's text, which is set beside them."""

from __future__ import annotations

import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from wavenet.runs.metrics import Curve, Curves, read_curves
from wavenet.system.console import TIME_UNITS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_COLOURS = "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #7f7f7f #bcbd22 #17becf"
_MAX_POINTS = 300
_DEVIATIONS_SHOWN = 3
_MAX_PLOTTED_POINTS = 1_000
_MAX_DOTS = 30
_SHARE_IN_A_WINDOW = 0.15
_WIDEST_LINEAR_RATIO = 20  # Between the longest run and the shortest.
_WINDOW_SECONDS = 0.032
_MAX_COLUMNS = 800
_QUIETEST_DECIBELS = -100
_PAIR_TITLES = ("Generated", "A real recording")


def new_figure(inches: tuple[float, float]) -> Figure:
    """Return an empty figure. Only this imports matplotlib, which is slow to load."""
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
    """Draw [frames, channels] in deviations of the `real` ones, as channels differ in units."""
    deviation = real.std(axis=0)
    scores = (frames - real.mean(axis=0)) / np.where(deviation > 0, deviation, 1)
    figure = new_figure(inches)
    axes = figure.add_subplot(xlabel="frame", ylabel="channel")
    image = axes.imshow(scores.T, "RdBu_r", aspect="auto", origin="lower")
    image.set_clim(-_DEVIATIONS_SHOWN, _DEVIATIONS_SHOWN)
    figure.colorbar(image, ax=axes, label="deviations")
    return figure


def alignment_figure(mels: np.ndarray, phones: np.ndarray, durations: np.ndarray) -> Figure:
    """Draw mels of [frames, bands], divided among phones that each last some frames."""
    figure = new_figure((12, 3))
    axes = figure.add_subplot(ylabel="band")
    axes.imshow(
        mels.T, "magma", aspect="auto", origin="lower", extent=(0, len(mels), 0, len(mels.T))
    )
    ends = np.cumsum(durations)
    axes.vlines(ends[:-1], 0, len(mels.T), "white", linewidth=0.5)
    axes.set_xticks(ends - durations / 2)
    axes.set_xticklabels(phones)
    return figure


def loss_figure(path: Path, unit: str) -> Figure:
    figure = new_figure((8, 4.5))
    axes = figure.add_subplot(xlabel="step", ylabel=unit)
    for label, curve in zip(("training", "held out"), read_curves(path)):
        if curve is not None:
            steps, _, losses = curve.smoothed(_MAX_PLOTTED_POINTS)
            axes.plot(steps, losses, ".-" if len(steps) < 100 else "-", label=label)
            axes.legend()
    axes.grid(alpha=0.3)
    return figure


def as_png(figure: Figure, dots_per_inch: int = 100) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=dots_per_inch)
    return png.getvalue()


def run_colour(index: int) -> str:
    colours = _COLOURS.split()
    return colours[index % len(colours)]


def curves_figure(runs: Sequence[Curves | None], unit: str, against_time: bool) -> Figure:
    """Draw each run's losses in the colour of its index. One that is None is left out."""
    drawn = {index: run for index, run in enumerate(runs) if run and run.training}
    lines = {index: _moving_mean(run.training) for index, run in drawn.items() if run.training}
    longest = max(line.seconds[-1] for line in lines.values())
    label, divisor = next((each for each in TIME_UNITS if longest >= 3 * each[1]), TIME_UNITS[-1])

    def positions(curve: Curve) -> np.ndarray:
        return curve.seconds / divisor if against_time else curve.steps + 1

    figure = new_figure((4.6, 3.3))
    axes = figure.add_subplot(
        xlabel=f"{label} of training" if against_time else "steps", ylabel=unit
    )
    for index, line in lines.items():
        axes.plot(positions(line), line.losses, color=run_colour(index), linewidth=1.2)
        held_out = drawn[index].held_out
        if held_out is not None:
            dots = held_out.smoothed(_MAX_DOTS)
            axes.plot(
                positions(dots),
                dots.losses,
                "o",
                color=run_colour(index),
                markersize=5,
                markeredgecolor="white",
            )
    ends = [positions(line)[-1] for line in lines.values()]
    if max(ends) > _WIDEST_LINEAR_RATIO * min(ends):
        axes.set_xscale("log")
    # The first losses, or one run's explosion, would flatten all that follows.
    lowest = axes.dataLim.ymin
    highest = max(np.min(line.losses[: len(line.losses) // 8 + 1]) for line in lines.values())
    if highest > lowest:
        span = highest - lowest
        axes.set_ylim(lowest - 0.05 * span, min(highest + 0.3 * span, axes.get_ylim()[1]))
    keys = axes.plot([], [], "-", [], [], "o", color="grey")
    axes.legend(keys, ["training, smoothed", "held out"], frameon=False)
    axes.grid(alpha=0.3)
    return figure


def _moving_mean(curve: Curve) -> Curve:
    """Smooth a curve, with a window that narrows to nothing at the start, where losses plunge."""
    coarse = curve.smoothed(_MAX_POINTS)
    points = np.arange(len(coarse.losses))
    reach = np.minimum(points // 3, round(_SHARE_IN_A_WINDOW * len(points) / 2))
    losses = [
        coarse.losses[point - own : point + own + 1].mean() for point, own in zip(points, reach)
    ]
    return coarse._replace(losses=np.array(losses))


def spectrogram_figure(audio: np.ndarray, rate: int, highest_hertz: float) -> Figure:
    figure = new_figure((4.0, 2.2))
    _draw_spectrogram(figure.add_subplot(), audio, rate, highest_hertz)
    return figure


def spectrogram_pair(generated: np.ndarray, recorded: np.ndarray, rate: int) -> Figure:
    figure = new_figure((8, 2.5))
    for axes, title, audio in zip(figure.subplots(1, 2), _PAIR_TITLES, (generated, recorded)):
        axes.set_title(title)
        _draw_spectrogram(axes, audio, rate, rate / 2)
    return figure


def _draw_spectrogram(axes: Any, audio: np.ndarray, rate: int, highest_hertz: float) -> None:
    """Draw a spectrogram in which a sine at full scale is 0 dB."""
    window = np.hanning(max(round(_WINDOW_SECONDS * rate), 8))
    hop = max(len(window) // 4, len(audio) // _MAX_COLUMNS)
    padded = np.pad(audio, (len(window) // 2, len(window)))
    starts = np.arange(0, max(len(audio), 1), hop)
    spectra = np.fft.rfft(padded[starts[:, None] + np.arange(len(window))] * window)
    decibels = 20 * np.log10(2 * np.abs(spectra) / window.sum() + 1e-10)

    axes.set(xlabel="seconds", ylabel="Hz")
    extent = (0, max(len(audio), 1) / rate, 0, rate / 2)
    image = axes.imshow(decibels.T, "magma", aspect="auto", origin="lower", extent=extent)
    image.set_clim(_QUIETEST_DECIBELS, 0)
    axes.set_ylim(0, highest_hertz)
    axes.figure.colorbar(image, ax=axes, label="dB")
