"""The exported model: one `.npz` of plain arrays and its history, with no TensorFlow or pickle."""

from __future__ import annotations

import json
import os
import re
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple

import numpy as np

from wavenet.config.architecture import FRONT_END, Variant
from wavenet.config.options import PATH_OPTIONS
from wavenet.config.params import ModelParams, parse_params
from wavenet.config.settings import from_json
from wavenet.config.speakers import Speakers
from wavenet.data.identity import CorpusSummary, Spans, spans_from_json
from wavenet.errors import InputError
from wavenet.runs.directory import RunDirectory, RunRecord
from wavenet.runs.metrics import METRICS_FILE, read_standing
from wavenet.runs.output_gate import drafted
from wavenet.runs.upgrade import FORMAT_VERSION, VOCODER_METADATA, upgrade_metadata
from wavenet.system.arrays import json_array
from wavenet.system.files import SIGNS_OF_DAMAGE, read_arrays, require_file

# How a model's audio is trimmed and scaled. A checkpoint holds these, in case it leaves its run.
READING_OPTIONS = ("silence_threshold", "normalize_peak", "remove_offset")

EXPORT_SUFFIX, PIPER_SUFFIX = ".npz", ".onnx"
METADATA_TENSOR = "training/metadata"  # In our checkpoints.
_METADATA = "metadata"  # Every other array is a weight, or belongs to a part of a voice.
# With what our own reading of the file and its metadata raises.
_SIGNS_OF_DAMAGE = (*SIGNS_OF_DAMAGE, AttributeError, KeyError, OSError)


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


def read_history(
    run: RunDirectory, record: RunRecord | None, prefix: Path | None, averaged: bool = False
) -> History:
    """Return a run's history up to this checkpoint, or without one only its data and options."""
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
    for name in PATH_OPTIONS:
        if options.get(name):
            path = Path(str(options[name]))
            says_little = path.name in ("best", "last") or path.name.startswith("model.ckpt")
            options[name] = f"{path.parent.name}/{path.name}" if says_little else path.name
    return options


class Metadata(NamedTuple):
    """What weights cannot tell of themselves. Our checkpoints hold it too, with less history."""

    params: ModelParams
    speakers: Speakers
    history: History = History()
    trained_on: Spans | None = None  # None if it is not known.
    variant: Variant | None = None

    def as_array(self, **more: Any) -> np.ndarray:
        values = {
            "format_version": FORMAT_VERSION,
            "params": asdict(self.params),
            "speakers": self.speakers.ids,
            "classic_rows": self.speakers.classic_rows,
            "history": asdict(self.history),
            "trained_on": self.trained_on,
            "network": self.variant and self.variant.as_json(),
        }
        return json_array({**values, **more})

    @classmethod
    def from_array(cls, array: np.ndarray, path: Path) -> Metadata:
        with _damage_explained(path):
            values = upgrade_metadata(json.loads(array.tobytes()), path)
            seen = values["trained_on"]
            return cls(
                params=parse_params(values["params"], str(path)),
                speakers=Speakers(values["speakers"], classic_rows=values["classic_rows"]),
                history=from_json(History, values["history"]),
                trained_on=None if seen is None else spans_from_json(seen),
                variant=Variant.from_json(values["network"]),
            )


def write_exported(path: Path, metadata: Metadata, weights: Mapping[str, np.ndarray]) -> None:
    with drafted(path) as draft, open(draft, "wb") as file:
        np.savez(file, **{_METADATA: metadata.as_array()}, **weights)  # type: ignore[arg-type]


def read_exported(path: Path) -> tuple[Metadata, dict[str, np.ndarray]]:
    with _damage_explained(path):
        weights = read_arrays(require_file(path))
        if _METADATA not in weights:
            raise ValueError("it has no metadata")
        metadata = Metadata.from_array(weights.pop(_METADATA), path)
        numbers = weights.keys() - {VOCODER_METADATA, FRONT_END}
        if any(weights[name].dtype != np.float32 for name in numbers):
            raise ValueError("its weights are not float32")
        return metadata, weights


@contextmanager
def _damage_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not an exported model ({error}). "
            "Make it again with `wavenet export`."
        ) from error
