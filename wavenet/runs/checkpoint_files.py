"""The files of a run's checkpoints: publishing, pruning and setting aside. Hold the run's lock.

A checkpoint is written and synced in a staging folder, and its index is moved out last. So a
part that stands alone, with no index left in staging, is damage rather than an unfinished save.
"""

from __future__ import annotations

import logging
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Container, Iterator, Sequence

from wavenet.runs.directory import DAMAGED_FOLDER, STATE_FILE, RunDirectory
from wavenet.system.files import move_aside, remove_leftovers, write_text
from wavenet.system.filesystem import sync

log = logging.getLogger(__name__)


_STATE = re.compile(rb'(?:[a-z_]+: (?:"[^\n\0]*"|[0-9.e+]+)\r?\n?)+')


def _publish(run: RunDirectory, step: int) -> None:
    for path in reversed(run.staging.checkpoint_paths(step)):
        os.replace(path, run.path / path.name)
        sync(run.path)


@contextmanager
def staged(run: RunDirectory, step: int) -> Iterator[Path]:
    """Give the prefix to write to. When the block ends, the checkpoint is in place and synced."""
    run.staging.path.mkdir(exist_ok=True)
    try:
        yield run.staging.prefix(step)
        for path in (*run.staging.checkpoint_paths(step), run.staging.path):
            sync(path)
        _publish(run, step)
    finally:
        finish_interrupted_save(run)


def finish_interrupted_save(run: RunDirectory) -> None:
    for step in run.staging.steps():
        if run.checkpoint_paths(step):  # Publishing had begun, so all of it is whole and synced.
            _publish(run, step)
    shutil.rmtree(run.staging.path, ignore_errors=True)


def _write_state(run: RunDirectory) -> None:
    """List the checkpoints for other tools. We go by the files, as a moved list goes stale."""
    names = [run.prefix(step).name for step in run.steps()]
    lines = [f'model_checkpoint_path: "{name}"\n' for name in names[-1:]]
    lines += [f'all_model_checkpoint_paths: "{name}"\n' for name in names]
    write_text(run.path / STATE_FILE, "".join(lines), durable=True)


def prune(run: RunDirectory, newest: int, protected: Container[int]) -> None:
    """Keep the `newest` (0: all) and the protected."""
    oldest_kept = run.steps()[-newest:][0] if newest else 0
    for step in run.steps(partial=True):
        if step < oldest_kept and step not in protected:
            for path in run.checkpoint_paths(step):
                path.unlink()
    _write_state(run)


def set_damage_aside(run: RunDirectory, steps: Sequence[int]) -> None:
    """Move these checkpoints, and a garbled list of checkpoints, to a new folder."""
    remove_leftovers(run.path)
    paths = [path for step in steps for path in run.checkpoint_paths(step)]
    state = run.path / STATE_FILE
    if state.is_file() and not _is_state(state):
        log.warning(f"{state} is garbled. It only lists the checkpoints, and is written anew.")
        paths.append(state)
    if paths:
        folder = move_aside(paths, run.path / DAMAGED_FOLDER)
        log.warning(f"moved the damaged files to {folder}.")
        if run.steps():
            _write_state(run)


def _is_state(path: Path) -> bool:
    return path.stat().st_size < 2**26 and _STATE.fullmatch(path.read_bytes()) is not None
