"""What `wavenet runs` prints: a table for each group, or JSON."""

from __future__ import annotations

from typing import Any, Sequence

from wavenet.errors import printable
from wavenet.experiments.differences import majority_values, settings_in_words
from wavenet.experiments.ranking import Group, RankedRun
from wavenet.runtime.text_table import aligned
from wavenet.runtime.units import in_hours_and_minutes

FORMAT_VERSION = 1
_MOST_IN_EVERY_ROW = 4
_NOTHING_HELD_OUT = (
    "Not ranked, as they hold no audio out. Train with --validation_split, or score them with "
    "`wavenet evaluate`."
)


def as_dict(groups: Sequence[Group]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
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
        "training_loss": status.training_loss,
        "steps": status.steps,
        "num_steps": status.num_steps,
        "seconds": status.seconds,
        "state": status.state.value,
        "failure": status.failure,
        "differences": run.differences,
    }


def as_text(groups: Sequence[Group]) -> str:
    paragraphs = []
    for group in groups:
        has_differences = any(run.differences for run in group.runs)
        header = ["", "run", "held-out", "training", "steps", "time", "state"]
        rows = [[*header, "options that differ" if has_differences else ""]]
        usual = _usual_settings(group)
        rows += [_row(run, usual) for run in group.runs]
        lines = [_title(group, groups[0]), *aligned(rows, number_columns=(0, 2, 3, 4, 5))]
        if usual:
            lines.append(f"Unless its row says otherwise, a run has {settings_in_words(usual)}")
        lines += [
            f"{printable(str(status.directory.path))} failed: {printable(status.failure)}"
            for status in (run.status for run in group.runs)
            if status.failure
        ]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def _usual_settings(group: Group) -> dict[str, Any]:
    """Else one run of another recipe would put a dozen options into every row."""
    differences = [run.differences for run in group.runs]
    return majority_values(differences) if max(map(len, differences)) > _MOST_IN_EVERY_ROW else {}


def _title(group: Group, first: Group) -> str:
    if group.measure is None or first.measure is None:
        return _NOTHING_HELD_OUT
    if group is not first:
        reason = group.measure.difference_from(first.measure)
        return f"These losses do not compare with the first table's, as each run here {reason}."
    record = group.runs[0].status.record
    assert record is not None
    audio = f", on {record.held_out_data.describe()}" if record.held_out_data else ""
    return f"By best held-out loss{audio}. In {record.params.loss_unit}; lower is better."


def _row(run: RankedRun, usual: dict[str, Any]) -> list[str]:
    status = run.status
    steps = f"{status.steps:,}"
    if status.num_steps and status.steps < status.num_steps:
        steps += f" of {status.num_steps:,}"
    unusual = {
        name: value for name, value in run.differences.items() if (name, value) not in usual.items()
    }
    losses = (status.held_out_loss, status.training_loss)
    return [
        str(run.rank or ""),
        printable(str(status.directory.path)),
        *("-" if loss is None else f"{loss:.4f}" for loss in losses),
        steps,
        "-" if status.seconds is None else in_hours_and_minutes(status.seconds),
        status.state.value,
        settings_in_words(unusual),
    ]
