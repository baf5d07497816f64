"""A run directory: its record of itself, its lock, and finding its checkpoints."""

from __future__ import annotations

import json
import os
import re
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Iterator

import filelock

from wavenet.config import ModelParams, parse_params
from wavenet.errors import InputError
from wavenet.files import read_json_object, write_text
from wavenet.params_file import ChosenParams
from wavenet.speakers import Speakers

RECORD_FILE = "run.json"
FORMAT_VERSION = 1
_PREFIX = "model.ckpt"
_PART_SUFFIX = re.compile(r"\.(index|meta|data-[0-9]+-of-[0-9]+)$")


@dataclass(frozen=True)
class Best:
    """The checkpoint with the lowest loss on the held-out audio that has this fingerprint."""

    step: int
    loss: float
    fingerprint: int


@dataclass(frozen=True)
class RunRecord:
    params: ModelParams
    options: dict[str, Any]
    speakers: Speakers | None
    pieces: dict[str, Any] | None = None
    best: Best | None = None
    inherited_until: int = -1  # Checkpoints up to this step are another tool's, and are kept.


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    def read_record(self) -> RunRecord | None:
        path = self.path / RECORD_FILE
        if not path.is_file():
            return None
        values = read_json_object(path)
        version = values.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, but this release reads up to "
                f"{FORMAT_VERSION}. Upgrade tf-wavenet."
            )
        try:
            return RunRecord(
                parse_params(values["params"], str(path)),
                dict(values["options"]),
                values["speakers"] and Speakers(**values["speakers"]),
                values["pieces"],
                values["best"] and Best(**values["best"]),
                values["inherited_until"],
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is not a whole run record ({error!r}). Restore it from a backup, or "
                "move it away and give the run's flags again."
            ) from error

    def write_record(self, record: RunRecord) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION, **asdict(record)}, indent=2)
        write_text(self.path / RECORD_FILE, text + "\n", durable=True)

    def stored_params(self, record: RunRecord | None) -> ChosenParams | None:
        return ChosenParams(record.params, f"the run in {self.path}") if record else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system drops the lock when its holder dies."""
        lock = filelock.FileLock(str(self.path / ".lock"))
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout as error:
            raise InputError(
                f"another trainer is using {self.path}. Stop it, or choose another --logdir."
            ) from error
        try:
            yield
        finally:
            lock.release()

    def prefix(self, step: int) -> Path:
        return self.path / f"{_PREFIX}-{step}"

    def steps(self) -> list[int]:
        """From the files themselves: the `checkpoint` file goes stale when a run is moved."""
        names = os.listdir(self.path) if self.path.is_dir() else []
        # TensorFlow before 0.12 wrote a checkpoint as one file without a suffix.
        matches = (re.fullmatch(rf"{re.escape(_PREFIX)}-([0-9]+)(\.index)?", n) for n in names)
        return sorted({int(match.group(1)) for match in matches if match})

    def files_of(self, step: int) -> list[Path]:
        """The index comes first: without it, a half-deleted checkpoint is not seen as one."""
        paths = self.path.glob(f"{_PREFIX}-{step}.*")
        return sorted(paths, key=lambda path: path.suffix != ".index")


def find_checkpoint(given: str | os.PathLike) -> Path:
    """The prefix meant by a run directory, `RUN/best`, a prefix or one of a checkpoint's files."""
    path = Path(given)
    if path.name == "best" and not path.exists():
        run = RunDirectory(path.parent)
        record = run.read_record()
        if record is None or record.best is None:
            raise InputError(
                f"{run.path} has no best checkpoint. Only a run with --validation_dir or "
                "--validation_split has one; give the run's folder for its newest."
            )
        path = run.prefix(record.best.step)
    if path.name in ("checkpoint", RECORD_FILE) and path.is_file():
        path = path.parent
    if path.is_dir():
        return _newest_in(path)
    prefix = Path(_PART_SUFFIX.sub("", str(path)))
    if Path(f"{prefix}.index").is_file() or prefix.is_file():
        return prefix
    raise InputError(
        f"there is no checkpoint at {given}. Give a run's folder, or a prefix such as "
        f"RUN/{_PREFIX}-100."
    )


def _newest_in(folder: Path) -> Path:
    run = RunDirectory(folder)
    steps = run.steps()
    if steps:
        return run.prefix(steps[-1])
    otherwise_named = list(folder.glob("*.index"))
    if otherwise_named:
        return max(otherwise_named, key=os.path.getmtime).with_suffix("")
    below = [path for depth in ("*", "*/*") for path in folder.glob(f"{depth}/{_PREFIX}-*.index")]
    fix = (
        f"Did you mean {max(below, key=os.path.getmtime).parent}?"
        if below
        else f"Give a folder that holds {_PREFIX}-* files."
    )
    raise InputError(f"there is no checkpoint in {folder}. {fix}")
