"""The scores as tables, with a column for each model."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from wavenet.errors import printable
from wavenet.evaluation.measures import MEASURES, Measure
from wavenet.evaluation.scores import Evaluation, ModelScores, Scores
from wavenet.runtime.text_table import aligned

MARK = "*"


class Cell(NamedTuple):
    value: float | None
    is_marked: bool  # It is a loss that does not compare with the unmarked ones.
    is_best: bool

    def __str__(self) -> str:
        return "-" if self.value is None else f"{self.value:.3f}{MARK if self.is_marked else ''}"


class Row(NamedTuple):
    title: str
    direction: str
    cells: list[Cell]


class Table(NamedTuple):
    title: str
    parts: dict[str, list[Row]]  # By speaker or file. The overall table has one, with no name.


def tables(evaluation: Evaluation) -> list[Table]:
    models = evaluation.runs

    def by_label(scores: list[dict[str, Scores]]) -> dict[str, list[Row]]:
        labels = dict.fromkeys(label for own in scores for label in own)
        return {label: _rows([own.get(label) for own in scores], models) for label in labels}

    return [
        Table("Overall", {"": _rows(models, models)}),
        Table("By speaker", by_label([model.speakers for model in models])),
        Table("By file", by_label([model.files for model in models])),
    ]


def _rows(scores: Sequence[Scores | None], models: Sequence[ModelScores]) -> list[Row]:
    """One for each measure that any model has."""
    are_frames = all(model.generation_error is not None for model in models)
    rows = []
    for measure in MEASURES:
        values = [getattr(own, measure.key, None) for own in scores]
        is_scored = any(own is not None and own.samples for own in scores)
        if (measure.is_loss and is_scored) or any(value is not None for value in values):
            title = measure.title.replace("/sample", "/value") if are_frames else measure.title
            rows.append(Row(title, measure.direction, _cells(measure, values, models)))
    return rows


def _cells(
    measure: Measure, values: list[float | None], models: Sequence[ModelScores]
) -> list[Cell]:
    marks = [measure.is_loss and model.loss_caveat is not None for model in models]
    competes = [not mark and not model.trained_on for mark, model in zip(marks, models)]
    rivals = [value for value, may in zip(values, competes) if value is not None and may]
    has_a_best = measure.higher_is_better is not None and len(set(rivals)) > 1
    if len({model.audio_key for model, value in zip(models, values) if value is not None}) > 1:
        has_a_best &= measure.is_loss  # The marks have seen to that one.
    best = measure.best_of(rivals) if has_a_best else None
    return [
        Cell(value, mark, has_a_best and may and value == best)
        for value, mark, may in zip(values, marks, competes)
    ]


def caveats(evaluation: Evaluation) -> list[str]:
    return [
        f"{MARK} The loss of {printable(model.name)} is {printable(model.loss_caveat)}."
        for model in evaluation.runs
        if model.loss_caveat
    ]


def as_text(evaluation: Evaluation) -> str:
    """The widest view comes last, where it stays on the screen."""
    names = [printable(model.name) for model in evaluation.runs]
    lines = []
    for table in reversed(tables(evaluation)):
        rows = [["", "", *names, ""]]
        for label, own_rows in table.parts.items():
            for row in own_rows:
                shown = printable(label) if row is own_rows[0] else ""
                rows.append([shown, row.title, *map(str, row.cells), row.direction])
        lines += ["", table.title, *aligned(rows, number_columns=range(2, 2 + len(names)))]
    return "\n".join(lines + caveats(evaluation))
