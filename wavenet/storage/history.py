"""How a model came to be: read from its run, and carried along by its exports."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Mapping

from wavenet.corpus.summary import CorpusSummary
from wavenet.storage.metrics import read_standing
from wavenet.storage.run_directory import METRICS_FILE, RunDirectory, RunRecord

# How a model's audio is trimmed and scaled. A checkpoint holds these, in case it leaves its run.
READING_OPTIONS = ("silence_threshold", "normalize_peak", "remove_offset")
# Of these options, a history keeps only the last part.
_PATHS = ("data_dir", "validation_dir", "features_dir", "labels", "cache_dir", "restore_from")


@dataclass(frozen=True)
class History:
    """What is not known is None. It holds names but no paths, as exports get shared."""

    run: str | None = None
    checkpoint: str | None = None
    step: int | None = None  # The last that was made, counting from 0.
    averaged: bool = False  # The weights are their moving average.
    seconds: float | None = None  # Spent in steps.
    training_loss: float | None = None
    held_out_loss: float | None = None
    training_data: CorpusSummary | None = None
    held_out_data: CorpusSummary | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> History:
        def optional(key: str, kind: Callable[[Any], Any]) -> Any:
            return None if values.get(key) is None else kind(values[key])

        return cls(
            run=optional("run", str),
            checkpoint=optional("checkpoint", str),
            step=optional("step", int),
            averaged=bool(values.get("averaged")),
            seconds=optional("seconds", float),
            training_loss=optional("training_loss", float),
            held_out_loss=optional("held_out_loss", float),
            training_data=CorpusSummary.from_json(values.get("training_data")),
            held_out_data=CorpusSummary.from_json(values.get("held_out_data")),
            options=dict(values.get("options", {})),
        )


def history_of(
    run: RunDirectory, record: RunRecord | None, prefix: Path | None, averaged: bool = False
) -> History:
    """Up to this checkpoint. A run that has none yet has only its data and options."""
    numbered = prefix and re.search(r"-([0-9]+)$", prefix.name)
    step = int(numbered.group(1)) if numbered else None
    standing = None if step is None else read_standing(run.path / METRICS_FILE, step)
    held_out_loss = standing.held_out_loss if standing else None
    if record and step is not None and step < record.same_data_since:
        # It was scored on other audio. Only the best has been scored again.
        held_out_loss = record.best.loss if record.best and record.best.step == step else None
    return History(
        run=os.path.basename(os.path.abspath(run.path)),
        checkpoint=prefix.name if prefix else None,
        step=step,
        averaged=averaged,
        seconds=standing.seconds if standing else None,
        training_loss=standing.loss if standing else None,
        held_out_loss=held_out_loss,
        training_data=record.training_data if record else None,
        held_out_data=record.held_out_data if record else None,
        options=_options_without_paths(record) if record else {},
    )


def _options_without_paths(record: RunRecord) -> dict[str, Any]:
    options = dict(record.options)
    for name in _PATHS:
        if options.get(name):
            path = Path(str(options[name]))
            says_little = path.name in ("best", "last") or path.name.startswith("model.ckpt")
            options[name] = f"{path.parent.name}/{path.name}" if says_little else path.name
    return options
