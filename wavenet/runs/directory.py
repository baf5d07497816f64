"""A run directory: its record of itself, its lock, and finding its checkpoints."""

from __future__ import annotations

import json
import os
import re
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Iterator

from wavenet.config.params import ModelParams, parse_params
from wavenet.config.params_file import PARAMS_FILE, ChosenParams
from wavenet.config.settings import from_json
from wavenet.config.speakers import Speakers
from wavenet.data.identity import CorpusSummary
from wavenet.errors import InputError
from wavenet.runs.metrics import METRICS_FILE, latest_held_out_loss
from wavenet.runs.upgrade import FORMAT_VERSION, TRAINED_ON_FILE, upgrade_record
from wavenet.system.files import read_json_object, write_text
from wavenet.system.filesystem import AlreadyLocked, exclusive_lock, is_locked

RECORD_FILE = "run.json"
STATE_FILE = "checkpoint"
PLOT_FILE = "loss.png"
TIMELINE_FILE = "timeline.trace"
TIMELINES_FOLDER = "timelines"
SPEAKER_VECTORS_FILE = "speaker_vectors.tsv"
SPEAKER_LABELS_FILE = "speaker_labels.tsv"
PROJECTOR_FILE = "projector_config.pbtxt"
# What a run writes over as it goes.
REWRITTEN_FILES = (
    RECORD_FILE,
    STATE_FILE,
    METRICS_FILE,
    PLOT_FILE,
    TIMELINE_FILE,
    SPEAKER_VECTORS_FILE,
    SPEAKER_LABELS_FILE,
    PROJECTOR_FILE,
)
DAMAGED_FOLDER = "damaged"
FOREIGN_FOLDER = "set-aside"
FOLDERS_SET_ASIDE = (DAMAGED_FOLDER, FOREIGN_FOLDER)
_LOCK_FILE = ".lock"
_MAX_SLOTS = 65_536
_CLEARLY_WORSE = 0.02  # In nats. Averaged weights of neighbouring steps differ by less.
_PREFIX = "model.ckpt"
_PART = r"\.(?:index|meta|data-[0-9]+-of-[0-9]+)"
_RUN_FILE = re.compile(rf"{re.escape(_PREFIX)}-[0-9]+({_PART})?|events\.out\.tfevents\..*")


@dataclass(frozen=True)
class Best:
    """The checkpoint with the lowest loss on the held-out audio that has this fingerprint."""

    step: int
    loss: float
    fingerprint: int


@dataclass(frozen=True)
class PiecePlan:
    """How steps are cut into pieces. It sets the order of sums, so an exact resume keeps it."""

    size: int  # Most targets in a piece.
    slots: int = 1  # Each has its own queue and accumulator, and an equal share of a step.
    batched: bool = False  # It is a GPU's: short pieces run side by side.
    grouped: bool = False  # It is a CPU's, but short pieces run side by side too.
    few_shapes: bool = False  # Pieces are padded for XLA, which compiles each shape.

    def __post_init__(self) -> None:
        if self.size < 1 or not 1 <= self.slots <= _MAX_SLOTS:
            raise ValueError("its piece plan is out of range")

    @property
    def has_streams(self) -> bool:
        return self.batched or self.grouped


@dataclass(frozen=True)
class RunRecord:
    params: ModelParams
    options: dict[str, Any]
    speakers: Speakers | None
    pieces: PiecePlan | None = None
    best: Best | None = None
    inherited_until: int = -1  # Checkpoints up to this step are another tool's, and are kept.
    new_rows: tuple[int, ...] = ()  # The speakers that `new_speakers_only` trains.
    training_data: CorpusSummary | None = None
    held_out_data: CorpusSummary | None = None
    is_open: bool = False  # A trainer has begun, and has not said how it ended.
    failure: str | None = None  # The error that ended the last trainer.
    is_overfitted: bool = False  # True if the last trainer stopped because the run overfitted.
    same_data_since: int = 0  # The step from which the training and held-out audio are today's.
    constant_channels: tuple[int, ...] = ()  # Of predicted frames. The loss leaves them out.
    workers: int = 0  # Of the last trainer. 0 if that is not known.
    scored_heard_audio: bool = False  # True if it trained on its own held-out audio.
    network: dict[str, Any] | None = None  # A changed network, as `Variant.as_json` gives it.
    fitted: tuple[str, ...] = ()  # The recipe's options that nobody chose, and that suit the batch.
    format_version: int = FORMAT_VERSION  # As it was read.

    @property
    def holds_audio_out(self) -> bool:
        return bool(self.options.get("validation_dir") or self.options.get("validation_split"))


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    def read_record(self) -> RunRecord | None:
        path = self.path / RECORD_FILE
        if not path.is_file():
            return None
        try:
            values = upgrade_record(read_json_object(path), path)
            values["params"] = parse_params(values["params"], str(path))
            return from_json(RunRecord, values)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{path} is not a whole run record ({error!r}). Restore it from a backup. Or "
                "move it away and give the run's flags again, which loses its speakers' labels."
            ) from error

    def write_record(self, record: RunRecord) -> None:
        values = {**asdict(record), "format_version": FORMAT_VERSION}
        write_text(self.path / RECORD_FILE, json.dumps(values, indent=2) + "\n", durable=True)

    def stored_params(self, record: RunRecord | None) -> ChosenParams | None:
        return ChosenParams(record.params, f"the run in {self.path}") if record else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(exclusive_lock(self.path / _LOCK_FILE))
            except AlreadyLocked as error:
                raise self._in_use() from error
            yield

    def require_unused(self) -> None:
        if self.is_in_use():
            raise self._in_use()

    def _in_use(self) -> InputError:
        return InputError(
            f"another trainer is using {self.path}. Stop it, or choose another --logdir."
        )

    def is_in_use(self) -> bool:
        """Return whether a trainer has the lock."""
        return is_locked(self.path / _LOCK_FILE)

    def overfitted_loss(self, record: RunRecord | None) -> float | None:
        """Return the latest held-out loss, if it is clearly worse than the best checkpoint's."""
        latest = latest_held_out_loss(self.path / METRICS_FILE)
        if record is None or record.best is None or latest is None:
            return None
        if record.params.predicts_mels and not record.options.get("stop_overfitting"):
            return None  # Its sound goes on improving while that loss rises.
        step, loss = latest
        is_later = step > record.best.step and step >= record.same_data_since
        return loss if is_later and loss > record.best.loss + _CLEARLY_WORSE else None

    def is_run(self) -> bool:
        """Return whether this is one of our runs, or a folder of classic checkpoints."""
        return os.path.isfile(self.path / RECORD_FILE) or bool(self.steps(partial=True))

    def holds(self, name: str) -> bool:
        """Return whether this is a run, and a file of this name is, or may become, part of it."""
        if not _is_run_file(name):
            return False
        return (self.path / _LOCK_FILE).exists() or bool(self.steps(partial=True))

    def files(self) -> list[Path]:
        """Return the files that it `holds`, if it is a run."""
        return [path for path in self.path.glob("*") if _is_run_file(path.name)]

    def prefix(self, step: int) -> Path:
        return self.path / f"{_PREFIX}-{step}"

    @property
    def staging(self) -> RunDirectory:
        """Where a checkpoint is until it is whole."""
        return RunDirectory(self.path / ".saving")

    def steps(self, partial: bool = False) -> list[int]:
        """Return the steps whose checkpoints have their index or, if `partial`, any part at all."""
        # TensorFlow before 0.12 wrote a checkpoint as one file without a suffix.
        part = _PART if partial else r"\.index"
        pattern = re.compile(rf"{re.escape(_PREFIX)}-([0-9]+)({part})?")
        try:
            matches = list(map(pattern.fullmatch, os.listdir(self.path)))
        except (FileNotFoundError, NotADirectoryError):
            return []
        found = {int(match.group(1)) for match in matches if match}
        return sorted(found - set(self.staging.steps()) if partial else found)

    def checkpoint_paths(self, step: int) -> list[Path]:
        """Return a checkpoint's files, the index first: without it, the rest is no checkpoint."""
        own = re.compile(f"{re.escape(self.prefix(step).name)}({_PART})?")
        paths = [path for path in self.path.glob(f"{_PREFIX}-*") if own.fullmatch(path.name)]
        return sorted(paths, key=lambda path: path.suffix != ".index")


def _is_run_file(name: str) -> bool:
    name = name.lower()  # Some file systems do not tell the cases apart.
    return name in (*REWRITTEN_FILES, TRAINED_ON_FILE, PARAMS_FILE, _LOCK_FILE) or bool(
        _RUN_FILE.fullmatch(name)
    )


def checkpoint_step(prefix: Path) -> int:
    return int(prefix.name.rpartition("-")[2])


def is_last(path: Path) -> bool:
    """Return whether it is `RUN/last`, the name of a run's newest weights."""
    return path.name == "last" and names_weights(path)


def names_weights(path: Path) -> bool:
    """Return whether it is a name like `RUN/best` or `RUN/model.ckpt-9`, and no run of its own."""
    is_reserved = path.name in ("best", "last") or path.name.startswith(f"{_PREFIX}-")
    return is_reserved and RunDirectory(path.parent).is_run() and not RunDirectory(path).is_run()


def find_checkpoint(given: str | os.PathLike) -> Path:
    """Return the prefix meant by `RUN/best`, a prefix or one of a checkpoint's files.

    `RUN` and `RUN/last` give the folder: which checkpoint is sound shows only on reading them.
    """
    path = Path(given)
    if path.name == "best" and (names_weights(path) or not path.exists()):
        run = RunDirectory(path.parent)
        record = run.read_record()
        if record is None or record.best is None:
            raise InputError(
                f"{run.path} has no best checkpoint. Only a run that has scored held-out "
                "audio has one; give the run's folder for its newest."
            )
        return run.prefix(record.best.step)
    if is_last(path) or (path.name in (STATE_FILE, RECORD_FILE) and path.is_file()):
        path = path.parent
    if path.is_dir():
        return path if RunDirectory(path).steps(partial=True) else _otherwise_named(path)
    prefix = Path(re.sub(f"{_PART}$", "", str(path)))
    if Path(f"{prefix}.index").is_file() or prefix.is_file():
        return prefix
    raise InputError(
        f"there is no checkpoint at {given}. Give a run's folder, or a prefix such as "
        f"RUN/{_PREFIX}-100."
    )


def _otherwise_named(folder: Path) -> Path:
    indices = list(folder.glob("*.index"))
    if indices:
        return max(indices, key=os.path.getmtime).with_suffix("")
    below = [*folder.glob(f"*/{_PREFIX}-*.index"), *folder.glob(f"*/*/{_PREFIX}-*.index")]
    fix = f"Give a folder that holds {_PREFIX}-* files."
    if below:
        fix = f"Did you mean {max(below, key=os.path.getmtime).parent}?"
    raise InputError(f"there is no checkpoint in {folder}. {fix}")
