"""What `wavenet runs` prints: a table, or JSON."""

from __future__ import annotations

import shutil
import textwrap
from typing import Any, Mapping, Sequence

from wavenet.errors import printable
from wavenet.experiments.differences import majority_values, settings_in_words
from wavenet.experiments.ranking import Group, RankedRun
from wavenet.runtime.text_table import aligned
from wavenet.runtime.units import in_hours_and_minutes
from wavenet.spec.recipes import FastRecipe

FORMAT_VERSION = 1
_MOST_IN_EVERY_ROW = 4
_MOST_SETTINGS = 6
_OTHER_COLUMNS = 60  # Beside the run's name, in characters.
_STATE_WIDTH = 7  # What the longest state and a gap need beyond the header.
_NOT_RANKED = (
    "Not ranked, as they hold out no audio that they have never heard. `wavenet evaluate` scores "
    "them on any other."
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
    """One table, with a part for each group, wrapped to the terminal's width."""
    width = shutil.get_terminal_size((100, 0)).columns

    def wrapped(text: str, indent: str = "") -> list[str]:
        return textwrap.wrap(
            text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
        )

    header = ["", "run", "held-out", "training", "steps", "time", "state"]
    rows = [header, *(_row(run, width) for group in groups for run in group.runs)]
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
    """Else one run of another recipe would put a dozen options into every row."""
    differences = [run.differences for run in group.runs]
    return majority_values(differences) if max(map(len, differences)) > _MOST_IN_EVERY_ROW else {}


def _in_brief(settings: Mapping[str, Any]) -> str:
    """Of a long list, those that follow from the recipe are the first to go."""
    names = sorted(settings, key=lambda name: name in FastRecipe._fields)
    shown = {name: value for name, value in settings.items() if name in names[:_MOST_SETTINGS]}
    rest = len(settings) - len(shown)
    return settings_in_words(shown) + (f"  and {rest} more (see --json)" if rest else "")


def _title(groups: Sequence[Group], index: int) -> str:
    measure = groups[index].measure
    record = groups[index].runs[0].status.record
    if measure is None or record is None:
        return _NOT_RANKED
    audio = f", on {record.held_out_data.describe()}" if record.held_out_data else ""
    if measure.draw:
        audio += f" (a fixed {measure.draw:,} {record.params.step_noun}s)"
    title = f"By best held-out loss{audio}. In {record.params.loss_unit}; lower is better."
    if sum(group.measure is not None for group in groups) > 1:
        title = f"Group {index + 1}. {title}"
    # The nearest earlier group, since two groups may differ from the first in the same way.
    reasons = [measure.difference_from(each.measure) for each in groups[:index] if each.measure]
    if reasons:
        nearest = min(reversed(range(index)), key=lambda other: reasons[other].count(";"))
        title += f" It does not compare with group {nearest + 1}, as each run {reasons[nearest]}."
    return title


def _row(run: RankedRun, width: int) -> list[str]:
    status = run.status
    steps = f"{status.steps:,}"
    if status.num_steps and status.steps < status.num_steps:
        steps += f" of {status.num_steps:,}"
    name = printable(str(status.directory.path))
    room = max(width - _OTHER_COLUMNS, 20)
    losses = (status.held_out_loss, status.training_loss)
    return [
        str(run.rank or ""),
        name if len(name) <= room else f"...{name[3 - room :]}",
        *("-" if loss is None else f"{loss:.4f}" for loss in losses),
        steps,
        "-" if status.seconds is None else in_hours_and_minutes(status.seconds),
        status.state.value,
    ]
