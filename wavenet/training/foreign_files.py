"""Protecting the files that a run finds in its folder, under names that it needs."""

from __future__ import annotations

import logging
from pathlib import Path

from wavenet.errors import listing
from wavenet.runs.directory import FOREIGN_FOLDER, REWRITTEN_FILES, STATE_FILE, RunDirectory
from wavenet.runs.output_gate import OutputGate
from wavenet.system.files import move_aside
from wavenet.training.preparation import PreparedRun

log = logging.getLogger(__name__)


def _rewritten_files(directory: RunDirectory) -> list[Path]:
    return [directory.path / name for name in REWRITTEN_FILES if (directory.path / name).exists()]


def require_inputs_spared(run: PreparedRun) -> None:
    present = _rewritten_files(run.directory)
    gate = OutputGate()
    gate.protect("the --labels", [run.options.labels])
    gate.protect("the --wavenet_params", [run.params_file])
    gate.protect("one of the recordings", run.dataset.files if present else ())
    if run.start_from is not None and not run.first_step:
        gate.protect("part of the --restore_from model", run.start_from.files)
    for path in present:
        gate.require_spared(path, "--logdir")


def make_room(run: PreparedRun) -> None:
    """Refuse to write over this command's inputs, and set aside another tool's files."""
    require_inputs_spared(run)
    directory = run.directory
    if directory.read_record() is not None:
        return
    present = _rewritten_files(directory)
    # Classic checkpoints come with their list, which is rewritten to include ours.
    foreign = [path for path in present if not (path.name == STATE_FILE and run.first_step)]
    if foreign:
        folder = move_aside(foreign, directory.path / FOREIGN_FOLDER)
        names = listing([path.name for path in foreign], most=len(foreign))
        log.warning(f"this run did not write {names}, and needs their names. Moved to {folder}.")
