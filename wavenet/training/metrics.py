"""`metrics.jsonl`, and `loss.png` drawn from it."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

from wavenet.runs.directory import METRICS_FILE, PLOT_FILE
from wavenet.runs.metrics import number_in, parsed_rows, read_curves
from wavenet.system.files import replacing
from wavenet.training.pictures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_MOST_PLOTTED_POINTS = 1_000


def _line(row: dict[str, float]) -> bytes:
    finite = {key: value if math.isfinite(value) else None for key, value in row.items()}
    return json.dumps(finite).encode() + b"\n"


def loss_figure(path: Path, unit: str) -> Figure:
    figure = new_figure((8, 4.5))
    axes = figure.add_subplot(xlabel="step", ylabel=unit)
    for label, curve in zip(("training", "held out"), read_curves(path)):
        if curve is not None:
            steps, _, losses = curve.smoothed(_MOST_PLOTTED_POINTS)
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
        self._total_seconds = 0.0
        self._path.touch()
        with replacing(self._path) as file, open(self._path, "rb") as earlier:
            for row in parsed_rows(earlier):
                if row["step"] < first_step:
                    file.write(json.dumps(row).encode() + b"\n")
                    self._total_seconds += number_in(row, "seconds") or 0

    def append(self, **row: float) -> None:
        self._total_seconds += row["seconds"]
        row["total_seconds"] = self._total_seconds  # So that a reader needs only the last line.
        with open(self._path, "ab") as file:
            self._last_row = row
            self._last_row_at = file.tell()
            file.write(_line(row))

    def add_to_last_row(self, **values: float) -> None:
        with open(self._path, "r+b") as file:
            file.seek(self._last_row_at)
            file.write(_line({**self._last_row, **values}))  # Longer, so it covers the old line.

    def plot(self, unit: str) -> None:
        with replacing(self._path.with_name(PLOT_FILE)) as file:
            loss_figure(self._path, unit).savefig(file, format="png")
