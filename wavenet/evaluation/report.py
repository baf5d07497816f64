"""One HTML page that needs no network and runs no script."""

from __future__ import annotations

import base64
import html
import io
from typing import Sequence

import numpy as np
from matplotlib.figure import Figure

from wavenet.audio.mel import MelSettings, log_mels
from wavenet.audio.wav import wav_bytes
from wavenet.errors import printable
from wavenet.evaluation.scores import Clip, Evaluation, RunScore
from wavenet.evaluation.tables import Table, caveats, tables
from wavenet.training.reporting.metrics import METRICS_FILE, loss_figure
from wavenet.training.reporting.pictures import frames_figure

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'">
<title>WaveNet evaluation</title>
<style>
body { font: 15px/1.4 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em }
td, th { padding: .15em .8em; text-align: left; overflow-wrap: anywhere }
.number { text-align: right; font-variant-numeric: tabular-nums }
thead th { border-bottom: 1px solid }
figure { display: inline-block; width: 23em; margin: 0 .8em 1em 0; vertical-align: top }
figure > * { width: 100%; display: block; overflow-wrap: anywhere }
</style>
<h1>WaveNet evaluation</h1>
"""


def _text(value: str) -> str:
    return html.escape(printable(value))


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _image(figure: Figure, description: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return f'<img alt="{description}" src="{_data_url("image/png", buffer.getvalue())}">'


def _table(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        kinds = ["label" if i < table.labels else "number" for i in range(len(cells))]
        parts = [f'<{tag} class="{k}">{_text(cell)}</{tag}>' for k, cell in zip(kinds, cells)]
        return f"<tr>{''.join(parts)}</tr>"

    body = "".join(row(cells, "td") for cells in table.rows[1:])
    return f"<table><thead>{row(table.rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


def _player(caption: str, audio: np.ndarray, rate: int) -> str:
    settings = MelSettings(
        rate, bands=80, hop=200, window=800, fft=2048, lowest=0, highest=rate / 2
    )
    mels = log_mels([audio], settings)
    figure = Figure(figsize=(4.6, 1.9), tight_layout=True)
    axes = figure.add_subplot(xlabel="seconds", ylabel="mel band")
    extent = (0, len(audio) / rate, 0, mels.shape[1])
    axes.imshow(mels.T, "magma", aspect="auto", origin="lower", vmin=-10, vmax=1, extent=extent)
    player = f'<audio controls src="{_data_url("audio/wav", wav_bytes(audio, rate))}"></audio>'
    picture = _image(figure, "Spectrogram")
    return f"<figure><figcaption>{_text(caption)}</figcaption>{picture}{player}</figure>"


def _figure(caption: str, signal: np.ndarray, clip: Clip, rate: int) -> str:
    if signal.ndim == 1:
        return _player(caption, signal, rate)
    assert clip.original is not None
    picture = _image(frames_figure(signal, clip.original, inches=(4.6, 2.4)), "Frames")
    return f"<figure><figcaption>{_text(caption)}</figcaption>{picture}</figure>"


def _clips(runs: Sequence[RunScore]) -> list[str]:
    rows: dict[str, list[str]] = {}
    for run in runs:
        for clip in run.clips:
            row = rows.setdefault(clip.title, [])
            if not row and clip.original is not None:
                row.append(_figure("Original", clip.original, clip, run.sample_rate))
            row.append(_figure(run.name, clip.generated, clip, run.sample_rate))
    return [f"<h3>{_text(title)}</h3>{''.join(row)}" for title, row in rows.items()]


def _curves(runs: Sequence[RunScore]) -> list[str]:
    logs = [(each.name, each.model.run.path / METRICS_FILE) for each in runs if each.model.run]
    return [
        f"<figure><figcaption>{_text(name)}</figcaption>"
        f"{_image(loss_figure(path, (4.6, 3)), 'Loss by step')}</figure>"
        for name, path in logs
        if path.is_file()
    ]


def report_page(runs: Sequence[RunScore]) -> str:
    summary = Evaluation.of(runs).as_dict()
    overall, *details = tables(summary)
    sections = {
        overall.title: [_table(overall), *(f"<p>{_text(line)}</p>" for line in caveats(summary))],
        "Training": _curves(runs),
        "Audio": _clips([run for run in runs if not run.model.architecture.params.predicts_frames]),
        "Frames": _clips([run for run in runs if run.model.architecture.params.predicts_frames]),
        **{table.title: [_table(table)] for table in details},
    }
    body = [f"<h2>{title}</h2>{''.join(parts)}\n" for title, parts in sections.items() if parts]
    return _HEAD + "".join(body) + "</html>\n"
