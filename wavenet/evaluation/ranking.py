"""`wavenet runs`: grouping runs whose held-out losses compare, and ranking each group."""

from __future__ import annotations

import logging
import math
import os
import shutil
import textwrap
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from wavenet.config.recipes import FastRecipe
from wavenet.data.scan import walk_folders
from wavenet.errors import InputError, describe_error, listing, printable
from wavenet.runs.differences import (
    differing_names,
    flat_settings,
    format_settings,
    majority_values,
)
from wavenet.runs.directory import FOLDERS_SET_ASIDE, RunDirectory, RunRecord
from wavenet.runs.metrics import METRICS_FILE, Standing, read_standing
from wavenet.system.console import aligned, format_duration
from wavenet.tasks import task_for
from wavenet.tasks.task import LossMeasure

log = logging.getLogger(__name__)


_JSON_VERSION = 1
_MAX_IN_EVERY_ROW = 4
_MAX_SETTINGS = 6
_OTHER_COLUMNS = 60  # Beside the run's name, in characters.
_STATE_WIDTH = 7  # What the longest state and a gap need beyond the header.
_NOT_RANKED = (
    "Not ranked, as they hold out no audio that they were not trained on. `wavenet evaluate` "
    "scores them on any other."
)

_BY_SPEECH = "a speech distance"
_KILLED = "it ended without saving: it was killed, or its machine went down."
_NOTHING = Standing(steps=0, seconds=0.0, loss=None, held_out_loss=None)


class RunState(str, Enum):
    RUNNING = "running"
    STOPPED = "stopped"
    FINISHED = "finished"
    OVERFITTED = "overfitted"
    FAILED = "failed"


@dataclass(frozen=True)
class RunStatus:
    directory: RunDirectory
    record: RunRecord | None  # A folder of classic checkpoints has none.
    state: RunState
    failure: str | None
    steps: int
    num_steps: int | None
    seconds: float | None  # Spent in steps.
    training_loss: float | None
    speech_distance: float | None  # Of the checkpoint that the run's name stands for.

    @classmethod
    def of(cls, directory: RunDirectory) -> RunStatus:
        # The lock is asked first: a trainer closes its record before it lets go of that.
        is_running = directory.is_in_use()
        record = directory.read_record()
        saved_steps = max(directory.steps(), default=-1) + 1
        standing = read_standing(directory.path / METRICS_FILE) or _NOTHING
        num_steps = record.options.get("num_steps") if record else None
        num_steps = num_steps if isinstance(num_steps, int) else None

        failure = None
        if is_running:
            state = RunState.RUNNING
        elif num_steps is not None and saved_steps >= num_steps:
            state = RunState.FINISHED
        elif record is not None and record.is_overfitted:
            state = RunState.OVERFITTED
        elif record is not None and (record.failure or record.is_open):
            state = RunState.FAILED
            failure = record.failure or _KILLED
        else:
            state = RunState.STOPPED
        used = saved_steps - 1
        if record and record.best and directory.overfitted_loss(record) is not None:
            used = record.best.step
        scored = read_standing(directory.path / METRICS_FILE, used) or _NOTHING
        return cls(
            directory=directory,
            record=record,
            state=state,
            failure=failure,
            steps=max(standing.steps, saved_steps),
            num_steps=num_steps,
            seconds=None if standing is _NOTHING else standing.seconds,
            training_loss=standing.loss,
            speech_distance=scored.speech_distance,
        )

    @property
    def held_out_loss(self) -> float | None:
        """That of its best checkpoint, if the run holds out audio that it was not trained on."""
        record = self.record
        if record is None or record.best is None or record.scored_heard_audio:
            return None
        found_none = record.training_data and not record.held_out_data
        return record.best.loss if record.holds_audio_out and not found_none else None

    @property
    def best_step(self) -> int | None:
        return self.record.best.step if self.record and self.record.best else None


class RankedRun(NamedTuple):
    rank: int | None  # From 1, if it has a held-out loss.
    status: RunStatus
    differences: dict[str, Any]


class Group(NamedTuple):
    measure: LossMeasure | None  # None for the runs that hold nothing out.
    runs: list[RankedRun]


def rank_runs(folders: Sequence[str]) -> list[Group]:
    """Group and rank runs. The largest group is first, and those with no held-out loss last."""
    statuses = _read_all(folders)
    by_fingerprint = {
        record.best.fingerprint: _stored_measure(record)
        for record in (each.record for each in statuses)
        if record and record.best and record.held_out_data
    }
    members: dict[LossMeasure | None, list[RunStatus]] = {}
    for status in sorted(statuses, key=_place):
        members.setdefault(_measure(status, by_fingerprint), []).append(status)
    measures = sorted(members, key=lambda measure: (measure is None, -len(members[measure])))
    leader = members[measures[0]][0]
    return [Group(measure, _ranked(members[measure], leader)) for measure in measures]


def _read_all(folders: Sequence[str]) -> list[RunStatus]:
    """Read the status of every run under the folders, and pass over a damaged one."""
    statuses = []
    seen: set[str] = set()
    for folder in folders:
        if not os.path.exists(folder):
            raise InputError(f"there is no folder {printable(folder)}. Check the path.")
        for run in _runs_under(folder, seen):
            try:
                statuses.append(RunStatus.of(run))
            except (InputError, OSError) as error:
                log.warning(f"leaving out {printable(str(run.path))}: {describe_error(error)}")
    if not statuses:
        raise InputError(
            f"found no run in {listing([printable(each) for each in folders])}. Give a run's "
            "--logdir, or any folder above it."
        )
    return statuses


def _runs_under(root: str, seen: set[str]) -> Iterator[RunDirectory]:
    # A shell's `runs/*` brings files too.
    for folder, subfolders, _ in walk_folders(root, seen) if os.path.isdir(root) else ():
        run = RunDirectory(Path(folder))
        if run.is_run():
            subfolders[:] = [name for name in subfolders if name not in FOLDERS_SET_ASIDE]
            yield run


def _place(status: RunStatus) -> float:
    if status.held_out_loss is None:
        return math.inf
    return status.speech_distance or status.held_out_loss


def _stored_measure(record: RunRecord) -> LossMeasure:
    assert record.held_out_data is not None
    draw = record.options.get("validation_samples")
    draw = draw if isinstance(draw, int) else 0
    return task_for(record.params).loss_measure(
        record.held_out_data, draw, record.constant_channels
    )


def _measure(status: RunStatus, by_fingerprint: Mapping[int, LossMeasure]) -> LossMeasure | None:
    record = status.record
    if record is None or (record.best is not None and status.held_out_loss is None):
        return None
    if record.held_out_data is not None:
        measure = _stored_measure(record)
        return measure._replace(distribution=_BY_SPEECH) if status.speech_distance else measure
    if record.best is None:
        return None
    # It does not describe its held-out audio, but a run with the same fingerprint may.
    own = task_for(record.params).describe_loss()._replace(audio=f"{record.best.fingerprint:x}")
    other = by_fingerprint.get(record.best.fingerprint, own)
    return own._replace(audio=other.audio, draw=other.draw)


def _ranked(statuses: Sequence[RunStatus], leader: RunStatus) -> list[RankedRun]:
    """Rank a group. A run that is alone shows how it differs from the overall `leader`."""
    settings = [_settings(status) for status in statuses]
    names = differing_names(settings if len(settings) > 1 else [*settings, _settings(leader)])
    return [
        RankedRun(
            rank=None if status.held_out_loss is None else rank,
            status=status,
            differences={name: own[name] for name in names if name in own},
        )
        for rank, (status, own) in enumerate(zip(statuses, settings), 1)
    ]


def _settings(status: RunStatus) -> dict[str, Any]:
    return flat_settings(status.record.params, status.record.options) if status.record else {}


def ranking_json(groups: Sequence[Group]) -> dict[str, Any]:
    return {
        "format_version": _JSON_VERSION,
        "groups": [
            {
                "loss_of": group.measure.describe() if group.measure else None,
                "runs": [_run_as_dict(run) for run in group.runs],
            }
            for group in groups
        ],
    }


def _run_as_dict(run: RankedRun) -> dict[str, Any]:
    status = run.status
    return {
        "rank": run.rank,
        "path": str(status.directory.path),
        "held_out_loss": status.held_out_loss,
        "best_step": status.best_step,
        **({"speech_distance": status.speech_distance} if status.speech_distance else {}),
        "training_loss": status.training_loss,
        "steps": status.steps,
        "num_steps": status.num_steps,
        "seconds": status.seconds,
        "state": status.state.value,
        "failure": status.failure,
        "differences": run.differences,
    }


def ranking_text(groups: Sequence[Group]) -> str:
    """Return one table, with a part for each group, wrapped to the terminal's width."""
    width = shutil.get_terminal_size((100, 0)).columns

    def wrapped(text: str, indent: str = "") -> list[str]:
        return textwrap.wrap(
            text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
        )

    header = ["", "run", "held-out", "training", "steps", "time", "state"]
    rows = [header, *(_table_row(run, width) for group in groups for run in group.runs)]
    table = iter(aligned(rows, number_columns=(0, 2, 3, 4, 5)))
    header_line = next(table)
    lines = []
    for index, group in enumerate(groups):
        lines += ["", *wrapped(_title(groups, index))] if index else wrapped(_title(groups, 0))
        lines += [] if index else [header_line]
        usual = _usual_settings(group)
        for run in group.runs:
            row = next(table)
            unusual = _in_brief(
                {k: v for k, v in run.differences.items() if (k, v) not in usual.items()}
            )
            if len(header_line) + len(unusual) + _STATE_WIDTH <= width:
                lines.append(f"{row:{len(header_line) + _STATE_WIDTH}}{unusual}".rstrip())
            else:
                lines += [row, *wrapped(unusual, " " * 7)]
        if usual:
            lines += wrapped(f"Unless its row says otherwise, a run has {_in_brief(usual)}")
        for status in (run.status for run in group.runs if run.status.failure):
            lines += wrapped(printable(f"{status.directory.path} failed: {status.failure}"))
    return "\n".join(lines)


def _usual_settings(group: Group) -> dict[str, Any]:
    """Return the settings that most runs share, if they would crowd every row."""
    differences = [run.differences for run in group.runs]
    return majority_values(differences) if max(map(len, differences)) > _MAX_IN_EVERY_ROW else {}


def _in_brief(settings: Mapping[str, Any]) -> str:
    """Put a few settings into words. Those that follow from the recipe are left out first."""
    names = sorted(settings, key=lambda name: name in FastRecipe._fields)
    shown = {name: value for name, value in settings.items() if name in names[:_MAX_SETTINGS]}
    rest = len(settings) - len(shown)
    return format_settings(shown) + (f"  and {rest} more (see --json)" if rest else "")


def _title(groups: Sequence[Group], index: int) -> str:
    measure = groups[index].measure
    record = groups[index].runs[0].status.record
    if measure is None or record is None:
        return _NOT_RANKED
    audio = f", on {record.held_out_data.describe()}" if record.held_out_data else ""
    if measure.draw and measure.distribution != _BY_SPEECH:
        audio += f" (a fixed {measure.draw:,} {record.params.sample_noun}s)"
    unit = task_for(record.params).loss_unit
    title = f"By best held-out loss{audio}. In {unit}; lower is better."
    if measure.distribution == _BY_SPEECH:
        title = (
            f"By held-out speech distance{audio}: how far the voice's sentences are from the "
            "recordings. In dB; lower is better. It does not compare with the training loss."
        )
    if sum(group.measure is not None for group in groups) > 1:
        title = f"Group {index + 1}. {title}"
    # The nearest earlier group, since two groups may differ from the first in the same way.
    reasons = [measure.difference_from(each.measure) for each in groups[:index] if each.measure]
    if reasons:
        nearest = min(reversed(range(index)), key=lambda other: reasons[other].count(";"))
        title += f" It does not compare with group {nearest + 1}, as each run {reasons[nearest]}."
    return title


def _table_row(run: RankedRun, width: int) -> list[str]:
    status = run.status
    steps = f"{status.steps:,}"
    if status.num_steps and status.steps < status.num_steps:
        steps += f" of {status.num_steps:,}"
    name = printable(str(status.directory.path))
    room = max(width - _OTHER_COLUMNS, 20)
    losses = (status.speech_distance or status.held_out_loss, status.training_loss)
    return [
        str(run.rank or ""),
        name if len(name) <= room else f"...{name[3 - room :]}",
        *("-" if loss is None else f"{loss:.4f}" for loss in losses),
        steps,
        "-" if status.seconds is None else format_duration(status.seconds),
        status.state.value,
    ]
