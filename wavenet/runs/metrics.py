"""Reading `metrics.jsonl`, which may be very long, and may be growing."""

from __future__ import annotations

import json
import math
import mmap
import re
from array import array
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple

import numpy as np

_STEPS_IN_THE_LOSS = 50  # One step's loss is mostly the luck of its batch.
_SECONDS = re.compile(rb'"seconds": ?([0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?)')


class Standing(NamedTuple):
    """Where a run stood after one of its steps."""

    steps: int
    seconds: float  # Spent in those steps.
    loss: float | None  # The mean of the last few.
    held_out_loss: float | None  # If this very step was scored.


class Curve(NamedTuple):
    """Arrays of one length."""

    steps: np.ndarray
    seconds: np.ndarray
    losses: np.ndarray

    def smoothed(self, most_points: int) -> Curve:
        """Means of neighbouring points."""
        groups = np.array_split(np.column_stack(self), min(len(self.steps), most_points))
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
        seconds = number_in(rows[-1], "total_seconds")
        if seconds is None:  # An earlier release wrote it.
            seconds = sum(map(float, _SECONDS.findall(text, 0, end)))
    losses = [row["loss"] for row in rows if number_in(row, "loss") is not None]
    return Standing(
        steps=rows[-1]["step"] + 1,
        seconds=seconds,
        loss=sum(losses) / len(losses) if losses else None,
        held_out_loss=number_in(rows[-1], "validation_loss"),
    )


def latest_held_out_loss(path: Path) -> tuple[int, float] | None:
    """The last step that was scored, and its loss."""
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
