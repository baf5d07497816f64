"""The scores as tables of text, with a column for each run."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from wavenet.errors import printable

_MEASURES = {
    "nats_per_sample": "nats/sample",
    "bits_per_sample": "bits/sample",
    "stoi": "STOI",
    "mel_distance": "mel distance",
    "pitch_agreement": "pitch agreement",
    "dnsmos": "DNSMOS",
    "original_dnsmos": "originals' DNSMOS",
    "generation_error": "error of free generation",
    "mean_frame_error": "error of the mean frame",
}
_LOSSES = ("nats_per_sample", "bits_per_sample")


class Table(NamedTuple):
    title: str
    labels: int  # How many of the first columns are not numbers.
    rows: list[list[str]]  # The header is first.


def _rows(scores_by_run: list[Mapping[str, Any]], comparable: bool) -> list[list[str]]:
    """A row for each measure that any run has: its title, and each run's value."""
    rows = []
    are_frames = all("generation_error" in scores for scores in scores_by_run)
    for key, measure in _MEASURES.items():
        title = measure.replace("/sample", "/value") if are_frames else measure
        if any(key in scores for scores in scores_by_run):
            mark = " *" if key in _LOSSES and not comparable else ""
            values = [scores.get(key) for scores in scores_by_run]
            rows.append([title + mark] + ["-" if v is None else f"{v:.3f}" for v in values])
    return rows


def tables(summary: Mapping[str, Any]) -> list[Table]:
    runs = summary["runs"]
    comparable = summary["losses_comparable"]
    names = [printable(run["name"]) for run in runs]
    found = [Table("Overall", labels=1, rows=[["", *names], *_rows(runs, comparable)])]
    for title, key in (("By speaker", "speakers"), ("By file", "files")):
        rows = [["", "", *names]]
        for label in dict.fromkeys(label for run in runs for label in run[key]):
            first, *others = _rows([run[key].get(label, {}) for run in runs], comparable)
            rows.append([printable(label), *first])
            rows += [["", *row] for row in others]
        found.append(Table(title, labels=2, rows=rows))
    return found


def caveats(summary: Mapping[str, Any]) -> list[str]:
    if summary["losses_comparable"]:
        return []
    lines = [f"{printable(run['name'])}: {run['loss_of']}" for run in summary["runs"]]
    return ["* These losses are not comparable, as they measure different things.", *lines]


def as_text(summary: Mapping[str, Any]) -> str:
    """The widest view comes last, where it stays on the screen."""
    lines = []
    for table in reversed(tables(summary)):
        widths = [max(map(len, column)) for column in zip(*table.rows)]
        lines += ["", table.title]
        for row in table.rows:
            cells = [
                cell.ljust(width) if i < table.labels else cell.rjust(width)
                for i, (cell, width) in enumerate(zip(row, widths))
            ]
            lines.append("  " + "  ".join(cells))
    return "\n".join(lines + caveats(summary))
