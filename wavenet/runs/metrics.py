"""`metrics.jsonl`: a line for each step. It may be very long, and may grow as it is read."""

from __future__ import annotations

import json
import math
import mmap
from array import array
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple

import numpy as np

from wavenet.runs.upgrade import total_seconds
from wavenet.system.files import replacing

_STEPS_IN_THE_LOSS = 50  # One step's loss is mostly the luck of its batch.
METRICS_FILE = "metrics.jsonl"


class Standing(NamedTuple):
    """Where a run stood after one of its steps."""

    steps: int
    seconds: float  # Spent in those steps.
    loss: float | None  # The mean of the last few.
    held_out_loss: float | None  # If this very step was scored.
    speech_distance: float | None = None  # Likewise, if the model says text.


class Curve(NamedTuple):
    """Arrays of one length."""

    steps: np.ndarray
    seconds: np.ndarray
    losses: np.ndarray

    def smoothed(self, max_points: int) -> Curve:
        """Return means of neighbouring points."""
        groups = np.array_split(np.column_stack(self), min(len(self.steps), max_points))
        return Curve(*np.transpose([group.mean(axis=0) for group in groups]))


class Curves(NamedTuple):
    training: Curve | None
    held_out: Curve | None


def parsed_rows(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with suppress(ValueError, KeyError, TypeError):  # A kill can tear the last line.
            row = json.loads(line)
            yield {**row, "step": int(row["step"])}


def number_in(row: dict[str, Any], key: str) -> float | None:
    value = row.get(key)
    return value if isinstance(value, (int, float)) and math.isfinite(value) else None


def read_curves(path: Path) -> Curves:
    points = {"loss": array("d"), "validation_loss": array("d")}
    seconds = 0.0
    with open(path, "rb") as file:
        for row in parsed_rows(file):
            seconds += number_in(row, "seconds") or 0
            for key, values in points.items():
                loss = number_in(row, key)
                if loss is not None:
                    values.extend((row["step"], seconds, loss))
    return Curves(
        *(Curve(*np.reshape(each, (-1, 3)).T) if each else None for each in points.values())
    )


def read_standing(path: Path, step: int | None = None) -> Standing | None:
    """After this step, or the last. Only the lines just before it are parsed."""
    if not path.is_file() or not path.stat().st_size:
        return None
    with _mapped(path) as text:
        end = len(text)
        if step is not None:
            start = text.rfind(b'{"step": %d,' % step)
            if start < 0:
                return None
            end = text.find(b"\n", start) + 1 or len(text)
        start = end
        for _ in range(_STEPS_IN_THE_LOSS):
            start = text.rfind(b"\n", 0, max(start - 1, 0)) + 1
        rows = list(parsed_rows(text[start:end].splitlines()))
        if not rows:
            return None
        seconds = total_seconds(rows[-1], text, end)
    losses = [row["loss"] for row in rows if number_in(row, "loss") is not None]
    return Standing(
        steps=rows[-1]["step"] + 1,
        seconds=seconds,
        loss=sum(losses) / len(losses) if losses else None,
        held_out_loss=number_in(rows[-1], "validation_loss"),
        speech_distance=number_in(rows[-1], "speech_distance"),
    )


def latest_held_out_loss(path: Path) -> tuple[int, float] | None:
    """Return the last step that was scored, and its loss."""
    if not path.is_file() or not path.stat().st_size:
        return None
    with _mapped(path) as text:
        found = text.rfind(b'"validation_loss"')
        text.seek(text.rfind(b"\n", 0, max(found, 0)) + 1)
        for row in parsed_rows([text.readline()] if found >= 0 else []):
            loss = number_in(row, "validation_loss")
            return row["step"], math.inf if loss is None else loss
    return None


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        yield text


class MetricsLog:
    def __init__(self, folder: Path, first_step: int) -> None:
        """Drop the lines from `first_step` on: those steps were lost, and will be redone."""
        self._path = folder / METRICS_FILE
        self.last_row: dict[str, float | None] = {}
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
            self.last_row = {}
            self._last_row_at = file.tell()
            file.write(self._line_with(row))

    def add_to_last_row(self, **values: float) -> None:
        with open(self._path, "r+b") as file:
            file.seek(self._last_row_at)
            file.write(self._line_with(values))  # Longer, so it covers the old line.

    def _line_with(self, values: dict[str, float]) -> bytes:
        self.last_row.update({key: x if math.isfinite(x) else None for key, x in values.items()})
        return json.dumps(self.last_row).encode() + b"\n"
