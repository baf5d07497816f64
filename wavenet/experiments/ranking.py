"""Finding runs, grouping those whose held-out losses compare, and ranking each group."""

from __future__ import annotations

import logging
import math
import os
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from wavenet.corpus.loss_measure import LossMeasure
from wavenet.errors import InputError, describe_error, listing, printable
from wavenet.experiments.differences import differing_names
from wavenet.experiments.status import RunStatus
from wavenet.storage.run_directory import FOLDERS_SET_ASIDE, RunDirectory, RunRecord
from wavenet.training.settings import settings_of

log = logging.getLogger(__name__)


class RankedRun(NamedTuple):
    rank: int | None  # From 1, if it has a held-out loss.
    status: RunStatus
    differences: dict[str, Any]


class Group(NamedTuple):
    measure: LossMeasure | None  # None for the runs that hold nothing out.
    runs: list[RankedRun]


def rank_runs(folders: Sequence[str]) -> list[Group]:
    """The largest group is first, and the runs that hold nothing out are last."""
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
    """One damaged run must not hide the others."""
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
    def warn(error: OSError) -> None:
        if not isinstance(error, NotADirectoryError):  # A shell's `runs/*` brings files too.
            log.warning(f"skipped the folder {printable(str(error.filename))}: {error.strerror}")

    for folder, subfolders, _ in os.walk(root, onerror=warn, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        run = RunDirectory(Path(folder))
        if run.is_run():
            subfolders[:] = [name for name in subfolders if name not in FOLDERS_SET_ASIDE]
            yield run


def _place(status: RunStatus) -> float:
    return math.inf if status.held_out_loss is None else status.held_out_loss


def _stored_measure(record: RunRecord) -> LossMeasure:
    assert record.held_out_data is not None
    most = record.options.get("validation_samples")
    return LossMeasure.on(
        record.params,
        record.held_out_data,
        most if isinstance(most, int) else 0,
        record.constant_channels,
    )


def _measure(status: RunStatus, by_fingerprint: Mapping[int, LossMeasure]) -> LossMeasure | None:
    record = status.record
    if record is None or (record.best is not None and status.held_out_loss is None):
        return None
    if record.held_out_data is not None:
        return _stored_measure(record)
    if record.best is None:
        return None
    # An earlier release stored only this fingerprint, which a later run may share.
    own = LossMeasure.of(record.params, f"{record.best.fingerprint:x}")
    later = by_fingerprint.get(record.best.fingerprint, own)
    return own._replace(audio=later.audio, draw=later.draw)


def _ranked(statuses: Sequence[RunStatus], leader: RunStatus) -> list[RankedRun]:
    """A run that is alone in its group shows how it differs from the `leader` of the first."""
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
    return settings_of(status.record.params, status.record.options) if status.record else {}
