"""One HTML page that needs no network and runs no script. It answers: which is better, and why."""

from __future__ import annotations

import base64
import html
import io
from pathlib import Path
from typing import TYPE_CHECKING, Iterable, Sequence

import numpy as np

from wavenet.audio.encode import wav_bytes
from wavenet.errors import printable
from wavenet.evaluation.figures import colour_of, curves_figure, spectrogram_figure
from wavenet.evaluation.scores import Clip, Evaluation, RunScore
from wavenet.evaluation.tables import MARK, ScoreTable, caveats, tables, verdict_on
from wavenet.runs.differences import differing_names, setting_in_words, settings_of
from wavenet.runs.directory import METRICS_FILE
from wavenet.runs.metrics import Curves, read_curves
from wavenet.system.console import in_hours_and_minutes
from wavenet.training.pictures import frames_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'">
<title>WaveNet evaluation</title>
"""
_DOTS_AN_INCH = 160


def report_page(runs: Sequence[RunScore], evaluation: Evaluation) -> str:
    verdict = verdict_on(evaluation)
    names = [run.name for run in runs]
    overall, *details = tables(evaluation)
    predict_frames = [run for run in runs if run.model.architecture.params.predicts_frames]
    predict_audio = [run for run in runs if not run.model.architecture.params.predicts_frames]
    sections = {
        "What differs": _differences(runs),
        "Scores": _scores(overall, names) + _paragraphs(caveats(evaluation)),
        "Training": _curves(runs, evaluation),
        "Audio": _clips(predict_audio),
        "Frames": _clips(predict_frames),
        **{table.title: _scores(table, names) for table in details},
    }
    style = Path(__file__).with_suffix(".css").read_text()
    parts = [
        f"{_HEAD}<style>\n{style}</style>",
        '<p class="quiet">WaveNet evaluation</p>',
        f"<h1>{_text(verdict.headline)}</h1>",
        _paragraphs([" ".join(verdict.reasons)]),
        *(f"<h2>{title}</h2>{body}" for title, body in sections.items() if body),
        "</html>\n",
    ]
    return "\n".join(parts)


def _text(value: str) -> str:
    """All that a user could have written passes through this."""
    return html.escape(printable(value))


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{_text(text)}</p>" for text in texts if text)


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _image(figure: Figure, description: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DOTS_AN_INCH)
    return f'<img alt="{description}" src="{_data_url("image/png", buffer.getvalue())}">'


def _table(names: Sequence[str], rows: Iterable[str]) -> str:
    header = "".join(f'<th scope="col">{_text(name)}</th>' for name in ("", *names))
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    table = f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="table">{table}</div>'


def _scores(table: ScoreTable, names: Sequence[str]) -> str:
    rows = []
    for label, own_rows in table.parts.items():
        if label:
            rows.append(f'<th scope="rowgroup" colspan="{len(names) + 1}">{_text(label)}</th>')
        for row in own_rows:
            cells = [
                f'<td class="best">{cell}</td>' if cell.is_best else f"<td>{cell}</td>"
                for cell in row.cells
            ]
            title = f'<th scope="row">{_text(row.title)} <small>{row.direction}</small></th>'
            rows.append(title + "".join(cells))
    return _table(names, rows)


def _differences(runs: Sequence[RunScore]) -> str:
    if len(runs) == 1:
        return ""
    are_all_runs = all(run.model.run for run in runs)  # An export has no whole paths to compare.
    settings = []
    for run in runs:
        history = run.model.history()
        record = run.model.record
        if record is not None and are_all_runs:
            own = settings_of(record.params, record.options)
        else:
            own = settings_of(run.model.architecture.params, history.options)
        if history.step is not None:
            own["steps made"] = history.step + 1
        if history.seconds is not None:
            own["training time"] = in_hours_and_minutes(history.seconds)
        settings.append(own)
    rows = []
    for name in differing_names(settings):
        values = [setting_in_words(own[name]) if name in own else "-" for own in settings]
        cells = "".join(f"<td>{_text(value)}</td>" for value in values)
        rows.append(f'<th scope="row">{_text(name)}</th>{cells}')
    if not rows:
        return _paragraphs(["Nothing that these models record."])
    return _table([run.name for run in runs], rows)


def _curves_of(run: RunScore) -> Curves | None:
    path = run.model.run.path / METRICS_FILE if run.model.run else None
    curves = read_curves(path) if path and path.is_file() else None
    return curves if curves and curves.training else None


def _curves(runs: Sequence[RunScore], evaluation: Evaluation) -> str:
    curves = [_curves_of(run) for run in runs]
    drawn = {index: run for index, run in enumerate(runs) if curves[index]}
    if not drawn:
        return ""
    legend = "".join(
        f'<li><span class="swatch" style="background: {colour_of(index)}"></span>'
        f"{_text(run.name)}{MARK if evaluation.runs[index].loss_caveat else ''}</li>"
        for index, run in drawn.items()
    )
    unit = next(iter(drawn.values())).model.architecture.params.loss_unit
    figures = "".join(
        f"<figure>{_image(curves_figure(curves, unit, against_time), description)}</figure>"
        for against_time, description in (
            (False, "Loss against steps"),
            (True, "Loss against time"),
        )
    )
    return f'<ul class="legend">{legend}</ul><div class="figures wide">{figures}</div>'


def _clips(runs: Sequence[RunScore]) -> str:
    """A row for each file or speaker, which starts with the real recording."""
    highest_hertz = max((run.sample_rate / 2 for run in runs), default=0)

    def figure(caption: str, signal: np.ndarray, clip: Clip, rate: int) -> str:
        if signal.ndim == 1:
            picture = _image(spectrogram_figure(signal, rate, highest_hertz), "Spectrogram")
            picture += (
                f'<audio controls src="{_data_url("audio/wav", wav_bytes(signal, rate))}"></audio>'
            )
        else:
            picture = _image(frames_figure(signal, clip.original, inches=(4.6, 2.4)), "Frames")
        return f"<figure><figcaption>{_text(caption)}</figcaption>{picture}</figure>"

    rows: dict[str, list[str]] = {}
    for run in runs:
        for clip in run.clips:
            if clip.title not in rows:
                rows[clip.title] = [figure("Real recording", clip.original, clip, run.sample_rate)]
            rows[clip.title].append(figure(run.name, clip.generated, clip, run.sample_rate))
    return "".join(
        f'<h3>{_text(title)}</h3><div class="figures">{"".join(row)}</div>'
        for title, row in rows.items()
    )
