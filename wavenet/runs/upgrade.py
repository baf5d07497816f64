"""All that is known of older stored forms. It is applied as a run or an export is opened.

Runs and exports share one version. 2 added `mel_format` and frames as targets. 3 changed some
defaults, and lists the audio that was trained on in each checkpoint. 4 gave the front end its
versions and the vocoder its kind, and names a changed network.
"""

from __future__ import annotations

import json
import logging
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping

import numpy as np

from wavenet.config.architecture import FRONT_END
from wavenet.config.heads import PULSE_VOCODER
from wavenet.config.options import DataOptions
from wavenet.config.params import ModelParams
from wavenet.config.speakers import Speakers
from wavenet.data.audio_corpus import AudioCorpus
from wavenet.data.dataset import Loader, load_dataset
from wavenet.data.identity import Spans, corpus_spans, spans_from_json
from wavenet.data.table import choose_columns, read_table
from wavenet.errors import InputError
from wavenet.system.arrays import json_array
from wavenet.system.files import read_json_object

log = logging.getLogger(__name__)

FORMAT_VERSION = 4
VOCODER_METADATA = "vocoder/metadata"
VOCODER_WEIGHTS = "vocoder/weights"  # End to end, in their `layout`.
WAVENET, NOISE, PULSES = "wavenet", "noise", PULSE_VOCODER  # The kinds of vocoder.
TRAINED_ON_FILE = "trained_on.json"  # Version 2's list of the audio that a run was trained on.

# How runs behaved before each of these options existed, where today's default differs.
_BEFORE_VERSION_3 = {
    "recipe": "classic",
    "remove_offset": False,
    "stop_overfitting": False,
    "whole_context_every": 0,
}
_FRONT_END_BEFORE_VERSION_4 = {
    "aligned_corpus": "",
    "rules_version": 1,
    "mends_ipa": False,
    "features_version": 1,
}
_HABITS_BEFORE_VERSION_4 = [1.5, 0.0, 0.0]  # `spread`, `comma` and `rise` of each speaker.
_SECONDS = re.compile(rb'"seconds": ?([0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?)')


def upgrade_record(values: dict[str, Any], path: Path) -> dict[str, Any]:
    """Bring the contents of the `run.json` at `path` to today's form."""
    version = _readable(values.setdefault("format_version", 1), path)
    if version < 3:
        values["options"] = _upgrade_options(values["options"])
        values["scored_heard_audio"] = _scored_heard_audio(values["options"], path.parent)
    if version < 4:
        _name_the_recipe(values["params"].get("training", {}))
    if values["speakers"] is not None:
        values["speakers"].setdefault("classic_rows", values.get("classic_rows", 0))
    if values["pieces"] is not None and "multiple" in values["pieces"]:
        values["pieces"]["slots"] = values["pieces"].pop("multiple")
    if "balanced_split" in values["options"]:
        values["options"]["splits_by_name"] = not values["options"].pop("balanced_split")
    return values


def upgrade_parts(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Bring a voice's front end and vocoder to today's form. Their readers report any damage."""
    upgraded = dict(tensors)
    defaults: dict[str, Mapping[str, Any]] = {FRONT_END: _FRONT_END_BEFORE_VERSION_4}
    if VOCODER_WEIGHTS in tensors:  # Noise was stored as a WaveNet whose weights are all 0.
        defaults[VOCODER_METADATA] = {"kind": WAVENET if tensors[VOCODER_WEIGHTS].any() else NOISE}
    for name, own in defaults.items():
        with suppress(KeyError, TypeError, ValueError):
            upgraded[name] = json_array({**own, **json.loads(tensors[name].tobytes())})
    with suppress(KeyError, TypeError, ValueError):
        front_end = json.loads(upgraded[FRONT_END].tobytes())
        for habits in front_end["prosody"]["speakers"]:
            habits += _HABITS_BEFORE_VERSION_4[len(habits) - 2 :]
        upgraded[FRONT_END] = json_array(front_end)
    return upgraded


def upgrade_metadata(values: dict[str, Any], path: Path) -> dict[str, Any]:
    """Bring the metadata of the export at `path` to today's form."""
    version = _readable(values["format_version"], path)
    values = {"history": {}, "classic_rows": 0, "trained_on": None, "network": None, **values}
    if version < 3 and values["history"].get("options"):
        values["history"]["options"] = _upgrade_options(values["history"]["options"])
    values["history"].get("options", {}).pop("balanced_split", None)
    if version < 4:
        _name_the_recipe(values["params"].get("training", {}))
    return values


def _readable(version: int, path: Path) -> int:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, but this release reads up to "
            f"{FORMAT_VERSION}. Upgrade tf-wavenet."
        )
    return version


def _upgrade_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Add what makes a run resume as its own release would have."""
    upgraded = {**_BEFORE_VERSION_3, **options}
    if options.get("validation_split"):
        upgraded["splits_by_name"] = True
        upgraded.setdefault("validation_by", "files")  # Version 1 had no other way.
    return upgraded


def _name_the_recipe(training: dict[str, Any]) -> None:
    """Before version 4, parameters with one of these options meant the classic recipe."""
    if training.keys() & {"optimizer", "momentum", "learning_rate", "batch_size", "sample_size"}:
        training.setdefault("recipe", "classic")


def _scored_heard_audio(options: Mapping[str, Any], run: Path) -> bool:
    """Return whether a run shows that it trained on its held-out audio, as one then could."""
    if options.get("validation_dir"):
        held_out = Path(options["validation_dir"])
        return Path(str(options.get("data_dir"))) in (held_out, *held_out.parents)
    if not options.get("validation_split"):
        return False
    with suppress(OSError, ValueError, AttributeError), open(
        run / "metrics.jsonl", "rb"
    ) as metrics:
        first = json.loads(metrics.readline())
        if first.get("step") == 0 and "validation_loss" not in first:
            return True  # The split came with a resume.
    if options.get("restore_from"):
        source = Path(options["restore_from"])
        with suppress(InputError, OSError, KeyError, TypeError):
            parent = read_json_object((source if source.is_dir() else source.parent) / "run.json")
            its = _upgrade_options(parent["options"])
            return options.get("data_dir") == its.get("data_dir") and (
                options["validation_split"] > (its.get("validation_split") or 0)
                or options.get("validation_by") != its.get("validation_by")
            )
    return False


def total_seconds(row: Mapping[str, Any], metrics: Any, end: int) -> float:
    """Return the time up to a `row` that ends at byte `end` of `metrics`. Version 1 lacks it."""
    total = row.get("total_seconds")
    if isinstance(total, (int, float)):
        return total
    return sum(map(float, _SECONDS.findall(metrics, 0, end)))


def audio_trained_on(run: Path, params: ModelParams, options: DataOptions) -> Spans | None:
    """Return the audio behind a checkpoint that lists none: from its run's list, or its corpus."""
    with suppress(InputError, TypeError, ValueError):
        return spans_from_json(read_json_object(run / TRAINED_ON_FILE, 1024))
    with suppress(InputError):
        # It trained on all of --data_dir, even where that held --validation_dir.
        options = replace(options, validation_dir=None)
        return corpus_spans(load_dataset(Loader(AudioCorpus), options, params, None).training)
    return None


def label_columns(
    options: DataOptions, speakers: Speakers | None, run_version: int | None
) -> str | None:
    """Return a model's `--label_columns`. Version 1 took the column "label", or else the second.

    Its speakers live on in exports, which have no `run_version`, and in the runs of version 2.
    """
    if (run_version or 0) >= 3 or options.label_columns or not (options.labels and speakers):
        return options.label_columns
    path = Path(options.labels)
    table = read_table(path, None)

    def holds_the_speakers(column: int) -> bool:
        values = {row.cells[column] for row in table.rows if len(row.cells) > column}
        stored = sum(speakers.lookup(value) is not None for value in values)
        return stored > 0 and 2 * stored >= min(len(values), len(speakers.ids))

    former = table.header.index("label") if "label" in table.header else 1
    file = 0
    with suppress(InputError):
        usual = choose_columns(table, None, path)
        if holds_the_speakers(usual.speaker):
            return None
        file = 0 if usual.file == former else usual.file
    if not holds_the_speakers(former):
        return None
    log.warning(
        f"the model's speakers are the values in column {former + 1} of {path}, so that column "
        "is used. --label_columns chooses another."
    )
    return f"{file + 1},{former + 1}"
