"""`metrics.jsonl`, and `loss.png` drawn from it."""

from __future__ import annotations

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

import numpy as np

from wavenet.runtime.files import replacing
from wavenet.storage.run_directory import METRICS_FILE, PLOT_FILE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PLOTTED_POINTS = 1_000


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    with open(path, "rb") as file:
        for line in file:
            with suppress(ValueError, KeyError, TypeError):  # A kill can tear the last line.
                row = json.loads(line)
                yield {**row, "step": int(row["step"])}


def _line(row: dict[str, float]) -> bytes:
    finite = {key: value if math.isfinite(value) else None for key, value in row.items()}
    return json.dumps(finite).encode() + b"\n"


def loss_figure(path: Path, inches: tuple[float, float] = (8, 4.5)) -> Figure:
    from matplotlib.figure import Figure  # Slow to import, and not needed at start-up.

    curves: dict[str, list[tuple[int, float]]] = {"loss": [], "validation_loss": []}
    for row in _rows(path):
        for key, points in curves.items():
            if row.get(key) is not None:
                points.append((row["step"], row[key]))
    figure = Figure(figsize=inches, tight_layout=True)
    axes = figure.add_subplot(xlabel="step", ylabel="nats per sample")
    for label, points in zip(("training", "held out"), curves.values()):
        if points:
            groups = np.array_split(np.array(points), min(len(points), _MOST_PLOTTED_POINTS))
            steps, losses = np.transpose([group.mean(axis=0) for group in groups])
            axes.plot(steps, losses, ".-" if len(steps) < 100 else "-", label=label)
            axes.legend()
    axes.grid(alpha=0.3)
    return figure


class MetricsLog:
    def __init__(self, folder: Path, first_step: int) -> None:
        """Drops the lines from `first_step` on: those steps were lost, and will be redone."""
        self._path = folder / METRICS_FILE
        self._last_row: dict[str, float] = {}
        self._last_row_at = 0
        self._path.touch()
        with replacing(self._path) as file:
            for row in _rows(self._path):
                if row["step"] < first_step:
                    file.write(json.dumps(row).encode() + b"\n")

    def append(self, **row: float) -> None:
        with open(self._path, "ab") as file:
            self._last_row = row
            self._last_row_at = file.tell()
            file.write(_line(row))

    def add_to_last_row(self, **values: float) -> None:
        with open(self._path, "r+b") as file:
            file.seek(self._last_row_at)
            file.write(_line({**self._last_row, **values}))  # Longer, so it covers the old line.

    def plot(self) -> None:
        with replacing(self._path.with_name(PLOT_FILE)) as file:
            loss_figure(self._path).savefig(file, format="png")
