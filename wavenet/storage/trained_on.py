"""The audio that a run has trained on, so that scoring it can draw a warning."""

from __future__ import annotations

import json
import logging

from wavenet.corpus.spans import Spans
from wavenet.errors import InputError
from wavenet.runtime.files import read_json_object, write_text
from wavenet.storage.run_directory import TRAINED_ON_FILE, RunDirectory

log = logging.getLogger(__name__)

_MOST_MEBIBYTES = 1024


def write_trained_on(run: RunDirectory, spans: Spans) -> None:
    write_text(run.path / TRAINED_ON_FILE, json.dumps(spans) + "\n")


def read_trained_on(run: RunDirectory) -> Spans | None:
    """None for a run that does not say. It is never worth an error."""
    path = run.path / TRAINED_ON_FILE
    if not path.is_file():
        return None
    try:
        values = read_json_object(path, _MOST_MEBIBYTES)
        return {digest: (int(start), int(stop)) for digest, (start, stop) in values.items()}
    except (InputError, TypeError, ValueError):
        log.warning(f"{path} is damaged. It only lists the audio that was trained on.")
        return None
