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
}
_LOSSES = ("nats_per_sample", "bits_per_sample")


class Table(NamedTuple):
    title: str
    labels: int  # How many of the first columns are not numbers.
    rows: list[list[str]]  # The header is first.


def _rows(groups: list[Mapping[str, Any]], comparable: bool) -> list[list[str]]:
    return [
        [
            title + ("" if comparable or key not in _LOSSES else " *"),
            *("-" if group.get(key) is None else f"{group[key]:.3f}" for group in groups),
        ]
        for key, title in _MEASURES.items()
        if any(key in group for group in groups)
    ]


def tables(summary: Mapping[str, Any]) -> list[Table]:
    runs, comparable = summary["runs"], summary["losses_comparable"]
    names = [printable(run["name"]) for run in runs]
    found = [Table("Overall", 1, [["", *names], *_rows(runs, comparable)])]
    for title, key in (("By speaker", "speakers"), ("By file", "files")):
        rows = [["", "", *names]]
        for label in dict.fromkeys(label for run in runs for label in run[key]):
            measures = _rows([run[key].get(label, {}) for run in runs], comparable)
            rows += [["" if i else printable(label), *row] for i, row in enumerate(measures)]
        found.append(Table(title, 2, rows))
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
