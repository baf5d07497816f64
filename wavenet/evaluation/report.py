"""One HTML page that needs no network and runs no script. It answers: which is better, and why."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import Sequence

import jinja2

from wavenet.errors import printable
from wavenet.evaluation.scores import Evaluation, RunScore
from wavenet.evaluation.tables import MARK, caveats, sound_lines, tables, verdict_on
from wavenet.runs.differences import differing_names, flat_settings, format_setting
from wavenet.runs.metrics import METRICS_FILE, Curves, read_curves
from wavenet.runs.plots import as_png, curves_figure, run_colour
from wavenet.runs.stored_model import StoredModel
from wavenet.system.console import format_duration
from wavenet.tasks import task_for

_DOTS_PER_INCH = 160


def report_page(runs: Sequence[RunScore], evaluation: Evaluation) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, finalize=_shown)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text())
    curves = [_read_curves(run.model) for run in runs]
    return template.render(
        names=[run.name for run in runs],
        verdict=verdict_on(evaluation),
        differences=_differences([run.model for run in runs]),
        tables=tables(evaluation),
        caveats=caveats(evaluation),
        sounds=sound_lines(evaluation),
        legend=[
            (scores.name + (MARK if scores.loss_caveat else ""), run_colour(index))
            for index, scores in enumerate(evaluation.runs)
            if curves[index]
        ],
        curves=_draw_curves(runs, curves),
        clips=_draw_clips(runs),
    )


def _shown(value: object) -> object:
    """Escape control characters, which HTML would pass on."""
    return printable(value) if type(value) is str and not value.isprintable() else value


def _differences(models: Sequence[StoredModel]) -> dict[str, list[str]]:
    """Return each model's value for the settings in which they differ."""
    are_all_runs = all(model.run for model in models)  # An export has no whole paths to compare.
    settings = []
    for model in models:
        history = model.history()
        options = model.record.options if model.record and are_all_runs else history.options
        own = flat_settings(model.params, options)
        if history.step is not None:
            own["steps made"] = history.step + 1
        if history.seconds is not None:
            own["training time"] = format_duration(history.seconds)
        settings.append(own)
    return {
        name: [format_setting(own[name]) if name in own else "-" for own in settings]
        for name in differing_names(settings)
    }


def _read_curves(model: StoredModel) -> Curves | None:
    path = model.run.path / METRICS_FILE if model.run else None
    curves = read_curves(path) if path and path.is_file() else None
    return curves if curves and curves.training else None


def _draw_curves(runs: Sequence[RunScore], curves: list[Curves | None]) -> dict[str, bytes]:
    units = [task_for(run.model.params).loss_unit for run, own in zip(runs, curves) if own]
    return {
        f"Loss against {axis}": as_png(curves_figure(curves, unit, axis == "time"), _DOTS_PER_INCH)
        for unit in units[:1]
        for axis in ("steps", "time")
    }


def _draw_clips(runs: Sequence[RunScore]) -> dict[str, dict[str, list[tuple]]]:
    """Return a section for each task, and in it a row for each clip, led by the real recording."""
    highest_hertz = max(run.model.params.sample_rate for run in runs) / 2
    sections: dict[str, dict[str, list[tuple]]] = {}
    for run in runs:
        task = task_for(run.model.params)
        for clip in run.clips:
            row = sections.setdefault(task.clips_title, {}).setdefault(clip.title, [])
            shown = [("Real recording", clip.original), (run.name, clip.generated)]
            for caption, signal in shown[1:] if row else shown:
                figure, wav = task.show(signal, clip.original, highest_hertz)
                row.append((caption, as_png(figure, _DOTS_PER_INCH), wav))
    return sections
