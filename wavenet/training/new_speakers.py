"""`--new_speakers_only`: which rows of the speaker table are trained, and on which audio."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Sequence

from wavenet.data.dataset import Dataset
from wavenet.errors import InputError, count
from wavenet.runs.stored_model import StoredModel

log = logging.getLogger(__name__)


def new_rows(model: StoredModel, dataset: Dataset, earlier: Sequence[int]) -> tuple[int, ...]:
    """Those of the speakers whom `model` lacks, and the `earlier` ones of a resumed run."""
    if model.speakers is None:
        raise InputError(
            f"--new_speakers_only needs a model with speakers, and {model.path} has none. "
            "Leave it out."
        )
    known = set(model.speakers.ids.values()).union(range(model.speakers.unlabelled_rows))
    heard = {recording.speaker for recording in dataset.training.recordings}
    rows = heard - known.difference(earlier)
    if not rows:
        raise InputError(
            f"--new_speakers_only finds no new speaker in {dataset.training.root}: {model.path} "
            "has a row for each. Give the new voice a label of its own, or leave the flag out."
        )
    return tuple(sorted(rows))


def only_of_speakers(dataset: Dataset, rows: Sequence[int]) -> Dataset:
    """The others' audio could teach these rows nothing, and its loss could not change."""
    training = dataset.training.of_speakers(rows)
    left_out = len(dataset.training.recordings) - len(training.recordings)
    if left_out:
        log.info(f"Leaving out {count(left_out, 'file')} of known speakers.")
    validation = dataset.validation and dataset.validation.of_speakers(rows)
    if validation is not None and not validation.recordings:
        raise InputError(
            "none of the held-out audio is by a new speaker, so its loss could not change. Hold "
            "out some of theirs, such as with --validation_split and --validation_by time."
        )
    return replace(dataset, training=training, validation=validation)
