"""Callbacks: the user's own code, which is told of each step and each checkpoint."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence


class Callback:
    """Override either method, and give an instance to `wavenet.train(callbacks=[...])`.

    `metrics` is the step's row of `metrics.jsonl`. If a method raises, the run is saved and ends.
    In a cluster, only the chief calls them.
    """

    def on_step(self, step: int, metrics: dict[str, Any]) -> None:
        """Called after each step, once any held-out loss has been measured."""

    def on_checkpoint(self, step: int, path: Path, metrics: dict[str, Any]) -> None:
        """Called after `on_step` if that step was saved. `path` is the checkpoint's prefix."""


class Notifier:
    """Tells the callbacks of each step and each checkpoint once."""

    def __init__(self, callbacks: Sequence[Callback]) -> None:
        self._callbacks = callbacks
        self._told_step: int | None = None
        self._told_checkpoint: Path | None = None

    def catch_up(self, row: Mapping[str, Any], checkpoint: Path | None) -> None:
        """Take the last step's `row`, and the newest checkpoint that this process has written."""
        step = row.get("step")
        for callback in self._callbacks if step is not None else ():
            if step != self._told_step:
                callback.on_step(row["step"], dict(row))
            if checkpoint is not None and checkpoint != self._told_checkpoint:
                callback.on_checkpoint(row["step"], checkpoint, dict(row))
        self._told_step, self._told_checkpoint = step, checkpoint
