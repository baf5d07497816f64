"""The exported model: one `.npz` file of plain arrays, which needs no TensorFlow and no pickle."""

from __future__ import annotations

import json
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple

import numpy as np

from wavenet.corpus.spans import Spans, spans_from_json
from wavenet.errors import InputError
from wavenet.runtime.archives import SIGNS_OF_DAMAGE, read_arrays
from wavenet.runtime.files import require_file
from wavenet.spec.params import ModelParams, parse_params
from wavenet.spec.speakers import Speakers
from wavenet.storage.history import History
from wavenet.storage.output_gate import drafted
from wavenet.storage.upgrade import upgraded_options

SUFFIX = ".npz"
FORMAT_VERSION = 3
METADATA_TENSOR = "training/metadata"  # In our checkpoints.
_METADATA = "metadata"  # Every other array is a weight.
# With what our own reading of the file and its metadata raises.
_SIGNS_OF_DAMAGE = (*SIGNS_OF_DAMAGE, AttributeError, KeyError, OSError)


class Metadata(NamedTuple):
    """What weights cannot tell of themselves. Our checkpoints hold it too, with less history."""

    params: ModelParams
    speakers: Speakers
    history: History = History()
    trained_on: Spans | None = None  # None if it is not known.

    def as_array(self) -> np.ndarray:
        """UTF-8 JSON, as bytes."""
        values = {
            "format_version": FORMAT_VERSION,
            "params": asdict(self.params),
            "speakers": self.speakers.ids,
            "classic_rows": self.speakers.classic_rows,
            "history": asdict(self.history),
            "trained_on": self.trained_on,
        }
        return np.frombuffer(json.dumps(values).encode(), np.uint8)

    @classmethod
    def from_array(cls, array: np.ndarray, path: Path) -> Metadata:
        with _damage_explained(path):
            values = json.loads(array.tobytes())
            version = values["format_version"]
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, but this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade tf-wavenet."
                )
            history = History.from_json(values.get("history", {}))
            if history.options:
                history = replace(history, options=upgraded_options(history.options, version))
            heard = values.get("trained_on")
            return cls(
                params=parse_params(values["params"], str(path)),
                speakers=Speakers(values["speakers"], classic_rows=values.get("classic_rows", 0)),
                history=history,
                trained_on=None if heard is None else spans_from_json(heard),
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
        if any(array.dtype != np.float32 for array in weights.values()):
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
