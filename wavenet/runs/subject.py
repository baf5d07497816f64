"""What the word after `wavenet inspect` names."""

from __future__ import annotations

import os
from enum import Enum
from pathlib import Path

from wavenet.audio.containers import is_audio_name
from wavenet.config.params_file import preset_names
from wavenet.data.scan import walk_files
from wavenet.runs.directory import RECORD_FILE, RunDirectory
from wavenet.runs.stored_model import packaged_model


class Subject(Enum):
    CORPUS = "corpus"
    MODEL = "model"
    PARAMETERS = "parameters"


def subject_of(name: str) -> Subject:
    """A folder of recordings goes before a preset or a packaged model of its name."""
    path = Path(name)
    run = RunDirectory(path)
    if run.is_run():
        return Subject.CORPUS if _is_its_own_corpus(run) else Subject.MODEL
    if packaged_model(name) or name in preset_names():
        if path.is_dir() and any(_is_data(file.name) for file in walk_files(name)):
            return Subject.CORPUS
        return Subject.MODEL if packaged_model(name) else Subject.PARAMETERS
    if path.is_dir():
        return Subject.MODEL if any(path.glob("*.data-*-of-*")) else Subject.CORPUS
    if path.suffix.lower() == ".json" and path.name != RECORD_FILE:
        return Subject.PARAMETERS
    is_checkpoint = ".ckpt" in path.name or os.path.isfile(f"{name}.index")
    is_part_of_a_run = path.name in ("best", "last", "checkpoint", RECORD_FILE)
    is_model = is_checkpoint or is_part_of_a_run or path.suffix.lower() in (".npz", ".index")
    return Subject.MODEL if is_model and not _is_data(name) else Subject.CORPUS


def _is_data(name: str) -> bool:
    return is_audio_name(name) or name.lower().endswith(".npy")


def _is_its_own_corpus(run: RunDirectory) -> bool:
    record = run.read_record()
    return record is not None and record.options.get("data_dir") == os.path.abspath(run.path)
