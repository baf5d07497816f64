"""Comparing models: tables with a column for each, and the verdict on which is best."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

from wavenet.errors import count, listing, printable
from wavenet.evaluation.scores import Evaluation, ModelScores, Scores
from wavenet.system.console import aligned

MARK = "*"

_TOO_CLOSE = 0.0005  # The tables would show the same figure.


class Measure(NamedTuple):
    key: str  # Its field in `Scores`.
    title: str
    higher_is_better: bool | None  # None for a baseline, which no model changes.
    is_loss: bool = False

    @property
    def direction(self) -> str:
        if self.higher_is_better is None:
            return "for reference"
        return f"{'higher' if self.higher_is_better else 'lower'} is better"

    def best(self, values: list[float]) -> float:
        return max(values) if self.higher_is_better else min(values)


LOSS = Measure("nats_per_sample", "nats/sample", higher_is_better=False, is_loss=True)
MEL_DISTANCE = Measure("mel_distance", "mel distance", higher_is_better=False)
DNSMOS = Measure("dnsmos", "DNSMOS", higher_is_better=True)
SPEECH_DISTANCE = Measure("speech_distance", "speech distance", higher_is_better=False)
MEASURES = (
    SPEECH_DISTANCE,
    LOSS,
    Measure("bits_per_sample", "bits/sample", higher_is_better=False, is_loss=True),
    Measure("stoi", "STOI", higher_is_better=True),
    MEL_DISTANCE,
    Measure("pitch_agreement", "pitch agreement", higher_is_better=True),
    DNSMOS,
    Measure("original_dnsmos", "originals' DNSMOS", higher_is_better=None),
    Measure("generation_error", "error of free generation", higher_is_better=False),
    Measure("mean_frame_error", "error of the mean frame", higher_is_better=None),
)


class Cell(NamedTuple):
    value: float | None
    is_marked: bool  # It is a loss that does not compare with the unmarked ones.
    is_best: bool

    def __str__(self) -> str:
        return "-" if self.value is None else f"{self.value:.3f}{MARK if self.is_marked else ''}"


class ScoreRow(NamedTuple):
    title: str
    direction: str
    cells: list[Cell]


class ScoreTable(NamedTuple):
    title: str
    parts: dict[str, list[ScoreRow]]  # By speaker or file. The overall table has one, with no name.


def tables(evaluation: Evaluation) -> list[ScoreTable]:
    models = evaluation.runs

    def by_label(scores: list[dict[str, Scores]]) -> dict[str, list[ScoreRow]]:
        labels = dict.fromkeys(label for own in scores for label in own)
        rows = {label: _rows([own.get(label) for own in scores], models) for label in labels}
        return {label: own for label, own in rows.items() if own}  # Not all files are scored.

    return [
        ScoreTable("Overall", {"": _rows(models, models)}),
        ScoreTable("By speaker", by_label([model.speakers for model in models])),
        ScoreTable("By file", by_label([model.files for model in models])),
    ]


def _rows(scores: Sequence[Scores | None], models: Sequence[ModelScores]) -> list[ScoreRow]:
    """Return a row for each measure that any model has."""
    per = "/" + " or ".join(dict.fromkeys(model.loss_per for model in models))
    rows = []
    for measure in MEASURES:
        values = [getattr(own, measure.key, None) for own in scores]
        is_scored = any(own is not None and own.samples for own in scores)
        if (measure.is_loss and is_scored) or any(value is not None for value in values):
            title = measure.title.replace("/sample", per)
            rows.append(ScoreRow(title, measure.direction, _cells(measure, values, models)))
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
    best = measure.best(rivals) if has_a_best else None
    return [
        Cell(value, mark, has_a_best and may and value == best)
        for value, mark, may in zip(values, marks, competes)
    ]


def sound_lines(evaluation: Evaluation) -> list[str]:
    """Say what each model that generates freely makes."""
    checked = [(model, model.sound) for model in evaluation.runs if model.sound]
    return [f"{_name(model)} makes {sound.describe()}" for model, sound in checked]


def caveats(evaluation: Evaluation) -> list[str]:
    return [
        f"{MARK} The loss of {printable(model.name)} is {printable(model.loss_caveat)}."
        for model in evaluation.runs
        if model.loss_caveat
    ]


def scores_text(evaluation: Evaluation) -> str:
    """Lay the tables out as text. The overall one is last, where it stays on the screen."""
    names = [printable(model.name) for model in evaluation.runs]
    lines = []
    for table in reversed(tables(evaluation)):
        rows = [["", "", *names, ""]]
        for label, own_rows in table.parts.items():
            for row in own_rows:
                shown = printable(label) if row is own_rows[0] else ""
                rows.append([shown, row.title, *map(str, row.cells), row.direction])
        lines += ["", table.title, *aligned(rows, number_columns=range(2, 2 + len(names)))]
    sounds = sound_lines(evaluation)
    return "\n".join(lines + caveats(evaluation) + (["", "Sound", *sounds] if sounds else []))


class Verdict(NamedTuple):
    headline: str
    reasons: list[str]  # Whole sentences.


def verdict_on(evaluation: Evaluation) -> Verdict:
    """Name the best model. One that fails the sound check is never called that."""
    models = evaluation.runs
    failing = {_name(m): m.sound.made for m in models if m.sound and not m.sound.passes}
    if len(models) == 1 and failing:
        return Verdict(f"{_name(models[0])} makes {failing[_name(models[0])]}", _cautions(models))
    others = [model for model in models if _name(model) not in failing]
    passing = [model for model in others if model.sound]
    if not (failing and passing):
        return _verdict_by_scores(models, failing)
    faults = [f"{name} makes {made}, so it is not ranked." for name, made in failing.items()]
    if len(others) == 1:
        headline = f"Only {_name(passing[0])} passes the sound check"
        return Verdict(headline, faults + _cautions(passing))
    headline, reasons = _verdict_by_scores(others, {})
    return Verdict(headline, reasons + faults)


def _verdict_by_scores(models: Sequence[ModelScores], failing: Mapping[str, str]) -> Verdict:
    """Rank by the measure that compares the most models, or by the first of several such."""
    if len(models) == 1:
        return Verdict(f"Scores of {_name(models[0])}", _cautions(models))
    decisive = (SPEECH_DISTANCE, LOSS, DNSMOS, MEL_DISTANCE)
    contests = [(measure, _ranked_models(models, measure)) for measure in decisive]
    measure, ranked = max(contests, key=lambda contest: len(contest[1]))
    if len(ranked) < 2:
        advice = "To compare them, give audio that none of them was trained on, as --data_dir."
        headline = "No winner: these models have no score that compares"
        return Verdict(headline, [*_cautions(models), advice])

    winner, second = ranked[:2]
    best = getattr(winner, measure.key)
    next_best = getattr(second, measure.key)
    title = "loss" if measure.is_loss else measure.title
    if abs(best - next_best) < _TOO_CLOSE:
        headline = f"{_name(winner)} and {_name(second)} are level"
        reasons = [f"Each has a {title} of {best:.3f}, where {measure.direction}."]
    else:
        headline = f"{_name(winner)} is best"
        if _name(winner) in failing:
            headline = f"{_name(winner)} has the best {title}, but makes {failing[_name(winner)]}"
        reasons = [
            f"Its {title} is {best:.3f}, against {next_best:.3f} for {_name(second)}; "
            f"{measure.direction}.",
            *_how_evenly(winner, second, measure),
            *_other_winners(models, winner, measure),
        ]
    unranked = [_name(model) for model in models if model not in ranked and not model.trained_on]
    if unranked:
        reasons.append(f"Not ranked, as their {title} does not compare: {listing(unranked)}.")
    return Verdict(headline, reasons + _cautions(models))


def _name(model: ModelScores) -> str:
    return printable(model.name)


def _ranked_models(models: Sequence[ModelScores], measure: Measure) -> list[ModelScores]:
    """Return the models whose values compare, from the best."""
    scored = [
        model
        for model in models
        if getattr(model, measure.key) is not None and not model.trained_on
    ]
    if measure.is_loss:
        rivals = [model for model in scored if model.loss_caveat is None]
    else:
        rivals = [model for model in scored if model.audio_key == scored[0].audio_key]
    return sorted(
        rivals, key=lambda m: getattr(m, measure.key), reverse=bool(measure.higher_is_better)
    )


def _how_evenly(winner: ModelScores, second: ModelScores, measure: Measure) -> list[str]:
    """Say on how many files the winner leads, as a lead on only some may be luck."""
    pairs = [
        [getattr(model.files.get(name), measure.key, None) for model in (winner, second)]
        for name in winner.files
    ]
    known = [(own, other) for own, other in pairs if own is not None and other is not None]
    if len(known) < 2:
        return []
    wins = sum(measure.best([own, other]) != other for own, other in known)
    return [f"It is the better of the two on {wins:,} of {count(len(known), 'file')}."]


def _other_winners(
    models: Sequence[ModelScores], winner: ModelScores, decisive: Measure
) -> list[str]:
    sentences = []
    for measure in MEASURES:
        if measure.higher_is_better is None or measure.is_loss or measure is decisive:
            continue
        ranked = _ranked_models(models, measure)
        if winner in ranked and getattr(ranked[0], measure.key) != getattr(winner, measure.key):
            sentences.append(f"But {_name(ranked[0])} has the best {measure.title}.")
    return sentences


def _cautions(models: Sequence[ModelScores]) -> list[str]:
    return [
        f"{_name(model)} was trained on {count(len(model.trained_on), 'file')} of these, "
        "which flatters it, so it is not ranked."
        for model in models
        if model.trained_on
    ]
