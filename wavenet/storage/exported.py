"""The exported model: one `.npz` file of plain arrays, which needs no TensorFlow and no pickle."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Mapping, NamedTuple

import numpy as np

from wavenet.errors import InputError
from wavenet.runtime.archives import SIGNS_OF_DAMAGE, read_arrays
from wavenet.runtime.files import require_file
from wavenet.spec.params import ModelParams, parse_params
from wavenet.spec.speakers import Speakers
from wavenet.storage.history import History
from wavenet.storage.output_gate import drafted

SUFFIX = ".npz"
FORMAT_VERSION = 2
_METADATA = "metadata"  # UTF-8 JSON, as bytes. Every other array is a weight.
# With what our own reading of the file and its metadata raises.
_SIGNS_OF_DAMAGE = (*SIGNS_OF_DAMAGE, AttributeError, KeyError, OSError)


class Exported(NamedTuple):
    params: ModelParams
    speakers: Speakers
    weights: Mapping[str, np.ndarray]
    history: History = History()


def write_exported(path: Path, model: Exported) -> None:
    metadata = {
        "format_version": model.params.format_version,
        "params": asdict(model.params),
        "speakers": model.speakers.ids,
        "classic_rows": model.speakers.classic_rows,
        "history": asdict(model.history),
    }
    arrays = {_METADATA: np.frombuffer(json.dumps(metadata).encode(), np.uint8), **model.weights}
    with drafted(path) as draft, open(draft, "wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read_exported(path: Path) -> Exported:
    try:
        arrays = read_arrays(require_file(path))
        if _METADATA not in arrays:
            raise ValueError("it has no metadata")
        metadata = json.loads(arrays.pop(_METADATA).tobytes())
        if metadata["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {metadata['format_version']}, but this release reads "
                f"up to {FORMAT_VERSION}. Upgrade tf-wavenet."
            )
        # Earlier releases wrote no "classic_rows" or "history", and pass over them.
        speakers = Speakers(metadata["speakers"], classic_rows=metadata.get("classic_rows", 0))
        history = History.from_json(metadata.get("history", {}))
        if any(array.dtype != np.float32 for array in arrays.values()):
            raise ValueError("its weights are not float32")
        return Exported(parse_params(metadata["params"], str(path)), speakers, arrays, history)
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not an exported model ({error}). "
            "Make it again with `wavenet export`."
        ) from error
